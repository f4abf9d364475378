//! Trend lines: a figure per version, per date, from year to year, and the steps along them.

use std::collections::BTreeSet;

use super::{
    basis::Basis,
    calendar::{DatedPoint, year_before},
    cell::{CellResult, Time},
    changes,
    cohort::Cohort,
    figures::{ByVersion, Change, Figures, Slowdown, Step, Trend, YearOverYear},
    flags,
    measurement::Measurement,
    point::Point,
    stats::{Estimate, median},
    steps,
};
use crate::model::{
    feature::FeatureSet,
    pin::LOCAL,
    record::{EngineIdentity, Status},
};

/// A release this many times off its neighbours probably ran in the wrong mode.
const IMPLAUSIBLE: f64 = 5.0;

/// One runtime in one mode on one feature set.
struct TrendLine<'a> {
    cohort: &'a Cohort<'a>,
    basis: Basis<'a>,
    /// The points that have a figure, in the order of their versions.
    measured: Vec<(&'a Point, Estimate)>,
}

pub fn add<'a>(cohort: &'a Cohort<'a>, calendar: &[DatedPoint<'a>], figures: &mut Figures) {
    for points in cohort.lines() {
        let line = TrendLine::new(cohort, &points);
        let rows: Vec<ByVersion> = points
            .iter()
            .zip(1..)
            .map(|(point, position)| line.row(point, position))
            .collect();
        let dates = calendar
            .iter()
            .filter(|dated| dated.point.place.line == points[0].place.line);
        for dated in dates.clone() {
            let row = rows.iter().find(|row| row.place == dated.point.place);
            figures.trend.extend(row.map(|row| Trend {
                point: row.clone(),
                when: dated.when(),
            }));
            let before = year_before(dated.date, dates.clone(), |other| other.date);
            figures
                .year_over_year
                .extend(before.map(|before| year_over_year(cohort, before, dated)));
        }
        figures.steps.extend(line.steps());
        figures.by_version.extend(rows);
    }
}

fn year_over_year(cohort: &Cohort, before: &DatedPoint, after: &DatedPoint) -> YearOverYear {
    let basis = Basis::of(cohort, [before.point, after.point]);
    let names = basis.shared(before.point, after.point);
    let ratio = basis.over(after.point, before.point);
    let mut change = Change::of(ratio.map(|ratio| ratio.estimate));
    let mut notes = Vec::new();
    if let Some(ratio) = ratio {
        notes.extend(flags::of_stand_ins(before, after));
        if after.hides_change_from(before) {
            change.verdict = None;
        } else if before.point.place == after.point.place {
            notes.push("no new release".to_owned());
        } else {
            let (judged, caveats) = changes::judged(before.point, after.point, &basis, ratio);
            change = judged;
            notes.extend(caveats);
        }
    }
    YearOverYear {
        line: after.point.place.line.clone(),
        year: after.date.year(),
        from_as_of: before.date,
        as_of: after.date,
        from_version: before.point.place.version.clone(),
        to_version: after.point.place.version.clone(),
        change,
        coverage: basis.coverage(&names),
        note: flags::joined(notes),
    }
}

fn comma_list(items: &[impl AsRef<str>]) -> Option<String> {
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    (!items.is_empty()).then(|| items.join(", "))
}

impl<'a> TrendLine<'a> {
    fn new(cohort: &'a Cohort<'a>, points: &[&'a Point]) -> Self {
        let basis = Basis::of(cohort, points.iter().copied());
        let with_figure = |point: &&'a Point| Some((*point, basis.slowdown(point, Time::Steady)?));
        let measured = points.iter().filter_map(with_figure).collect();
        Self {
            cohort,
            basis,
            measured,
        }
    }

    /// The measured points on either side of the one at `index`.
    fn neighbours(&self, index: usize) -> impl Iterator<Item = &(&'a Point, Estimate)> {
        let indexes = [index.checked_sub(1), Some(index + 1)];
        indexes
            .into_iter()
            .filter_map(|other| self.measured.get(other?))
    }

    fn implausibility(&self, index: usize) -> Option<&'static str> {
        let limit = IMPLAUSIBLE.ln();
        let own = self.measured[index].1.log;
        let gaps: Vec<f64> = self
            .neighbours(index)
            .map(|(_, other)| own - other.log)
            .collect();
        // Of a pair that disagree, the slow one is the suspect.
        let is_slow = !gaps.is_empty() && gaps.iter().all(|gap| *gap >= limit);
        let is_fast = gaps.len() == 2 && gaps.iter().all(|gap| *gap <= -limit);
        if is_slow || is_fast {
            return Some("five times off its neighbours: probably a mode error");
        }
        // A changed default spoils every later release too, so that none of them stands out.
        (index > 0 && gaps[0] >= limit)
            .then_some("five times slower than the release before: probably a mode error")
    }

    /// Says so if the line's points differ in some respect.
    fn mixture(&self, what: &str, value: impl Fn(&'a Point) -> Option<&'a str>) -> Option<String> {
        let values: BTreeSet<&str> = self
            .measured
            .iter()
            .filter_map(|(point, _)| value(point))
            .collect();
        (values.len() > 1).then(|| {
            format!(
                "its line mixes {what}: {}",
                Vec::from_iter(values).join(", ")
            )
        })
    }

    fn flags(&self, point: &Point) -> Vec<String> {
        let mut flags = flags::of_figure(point, &self.basis, &self.cohort.counted);
        if let Some(index) = self
            .measured
            .iter()
            .position(|(other, _)| other.place == point.place)
        {
            let doubt = self
                .implausibility(index)
                .filter(|_| self.cohort.series.measure.is_time());
            flags.extend(doubt.map(str::to_owned));
            flags.extend(self.mixture("sources", |other| Some(&other.place.source)));
            flags.extend(self.mixture("methods", |other| other.method()));
            // Figures that are scaled to one run are as good as from that run.
            let is_unlinked =
                |other: &&Point| point.anchor().is_none() || point.anchor() != other.anchor();
            let neighbours = self
                .neighbours(index)
                .map(|(other, _)| *other)
                .filter(is_unlinked);
            flags.extend(flags::of_earlier_run(
                point,
                neighbours,
                "the version beside it",
            ));
        }
        flags
    }

    /// A simpler feature set whose modules are the same bytes.
    fn same_as(&self, point: &Point) -> Option<FeatureSet> {
        let modules = |point: &'_ Point| {
            let cells = point.cells();
            Vec::from_iter(cells.map(|(from, name, _)| (from.id.0, from.modules[name])))
        };
        let is_simpler = |other: &&Point| {
            other.version == point.version
                && other.place.line.feature_set < point.place.line.feature_set
        };
        let mut simpler = self.cohort.points.iter().filter(is_simpler);
        Some(
            simpler
                .find(|other| modules(other) == modules(point))?
                .place
                .line
                .feature_set,
        )
    }

    fn row(&self, point: &Point, position: usize) -> ByVersion {
        let basis = &self.basis;
        let names = basis.names(point);
        let has_figure = !names.is_empty();
        let cold = Slowdown::of(basis.slowdown(point, Time::Cold));
        let failure = point.failure(&self.cohort.counted).filter(|_| !has_figure);
        let is_starved = !has_figure && !point.completed(&self.cohort.counted).is_empty();
        let starved =
            is_starved.then(|| "each benchmark was failed by some version on its line".to_owned());
        let typical = |value: fn(&Measurement, &String, &CellResult) -> Option<f64>| {
            let cells = point
                .cells()
                .filter(|(_, name, _)| names.contains(name.as_str()));
            median(cells.filter_map(|(from, name, cell)| value(from, name, cell)))
        };
        let runs = point.runs();
        let missing: Vec<String> = point
            .missing_shards()
            .iter()
            .map(|shard| format!("{shard}/{}", runs[0].shards))
            .collect();
        ByVersion {
            place: point.place.clone(),
            released: point.engine().released,
            position,
            figure: basis.figure(point),
            scaled_by: point.scale().map(|scale| scale.factor),
            coverage: basis.coverage(&names),
            status: failure
                .as_ref()
                .map_or(Status::Ok, |failure| failure.status),
            message: failure.map(|failure| failure.message).or(starved),
            left_out: comma_list(&basis.left_out(point)).filter(|_| has_figure),
            cold_slowdown: cold.slowdown,
            cold_low: cold.low,
            cold_high: cold.high,
            compile_ns: typical(|from, name, _| {
                Some(from.compilations.get(name)?.compile_ns as f64)
            }),
            size_bytes: typical(|from, name, _| {
                Some(from.compilations.get(name)?.size_bytes as f64)
            }),
            max_rss_kib: typical(|_, _, cell| cell.values()?.max_rss_kib),
            same_as: self.same_as(point).filter(|_| has_figure),
            flags: flags::joined(self.flags(point)),
            rounds: runs.iter().map(|run| run.rounds).min().unwrap_or_default(),
            hosts: runs
                .iter()
                .map(|run| &run.host)
                .collect::<BTreeSet<_>>()
                .len(),
            missing_shards: comma_list(&missing)
                .filter(|_| point.place.source != EngineIdentity::NO_SOURCE),
            run_id: point.main_run().run_id.clone(),
            method: point.method().map(str::to_owned),
        }
    }

    fn step(&self, before: &Point, after: &Point) -> Option<Step> {
        let ratio = self.basis.over(after, before)?;
        let (change, notes) = changes::judged(before, after, &self.basis, ratio);
        change.verdict?.is_change().then(|| Step {
            line: after.place.line.clone(),
            from_version: before.place.version.clone(),
            to_version: after.place.version.clone(),
            released: after.engine().released,
            change,
            note: flags::joined(notes),
        })
    }

    fn steps(&self) -> Vec<Step> {
        // A local build has no place in the order of releases, and an incomplete mean is off the level.
        let has_place =
            |point: &Point| point.place.source != LOCAL && self.basis.pending(point).is_empty();
        let (points, estimates): (Vec<&Point>, Vec<Estimate>) = self
            .measured
            .iter()
            .copied()
            .filter(|(point, _)| has_place(point))
            .unzip();
        let logs: Vec<f64> = estimates.iter().map(|estimate| estimate.log).collect();
        let variance = median(estimates.iter().map(|estimate| estimate.variance)).unwrap_or(0.0);
        let places = steps::find(&logs, variance).into_iter();
        places
            .filter_map(|index| self.step(points[index - 1], points[index]))
            .collect()
    }
}
