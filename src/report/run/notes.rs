//! The notes under the table of `run` and `backfill`: what its cells have no room for.

use std::collections::{BTreeMap, BTreeSet};

use super::{Summary, rows::STAND_IN_MARK};
use crate::{
    analysis::{measure_rows::MeasureRow, stats::Verdict},
    model::{
        feature::FeatureSet,
        names::some_of,
        record::{EngineIdentity, NATIVE, Status},
    },
    report::{
        measures,
        words::{self, CAVEAT_MARK},
    },
};

/// With more reasons than this for one kind of failure, they are left to the view `failures`. A
/// version that cannot be had is common, and its reason is seldom news.
fn max_reasons(status: Status) -> usize {
    match status {
        Status::Unavailable | Status::Unsupported => 2,
        _ => 6,
    }
}

/// Notes, each said once with all the versions that it is about.
#[derive(Default)]
struct Notes<'a>(Vec<(String, Vec<&'a MeasureRow>)>);

impl<'a> Notes<'a> {
    fn add(&mut self, point: &'a MeasureRow, note: impl Into<String>) {
        let note = note.into();
        match self.0.iter_mut().find(|(known, _)| *known == note) {
            Some((_, points)) => points.push(point),
            None => self.0.push((note, vec![point])),
        }
    }
}

/// The parts of a `flags` or `note` column.
fn parts(column: &Option<String>) -> impl Iterator<Item = &str> {
    column.iter().flat_map(|text| text.split("; "))
}

fn coverage_note(point: &MeasureRow) -> Option<String> {
    if let Some(shards) = &point.missing_shards {
        return Some(format!("partial, until shard {shards} is merged in"));
    }
    let names: Vec<&str> = point.left_out.as_ref()?.split(", ").collect();
    Some(format!(
        "the mean leaves out {}, which a version on the line or the reference failed",
        some_of(&names, 4)
    ))
}

impl Summary {
    /// Some versions by runtime, as `a 1.0 and 2.0, b`. A runtime's name alone stands for all of
    /// its versions, if there are several.
    fn names(&self, points: &[&MeasureRow]) -> String {
        let key = |point: &MeasureRow| (point.place.version.clone(), point.place.line.feature_set);
        let mut by_runtime: BTreeMap<String, Vec<&MeasureRow>> = BTreeMap::new();
        for point in points {
            by_runtime
                .entry(words::line(&point.place.line))
                .or_default()
                .push(point);
        }
        let of_runtime = |(name, points): (String, Vec<&MeasureRow>)| {
            let all = self
                .points()
                .filter(|point| words::line(&point.place.line) == name);
            let all: BTreeSet<(String, FeatureSet)> = all.map(key).collect();
            let named: BTreeSet<(String, FeatureSet)> = points.iter().copied().map(key).collect();
            if name == NATIVE || (all.len() > 1 && named == all) {
                return name;
            }
            let label = |point: &&MeasureRow| {
                let (version, set) = key(point);
                let is_whole = all.difference(&named).all(|(other, _)| *other != version);
                if is_whole {
                    version
                } else {
                    format!("{version} on {set}")
                }
            };
            let mut labels: Vec<String> = points.iter().map(label).collect();
            labels.dedup();
            format!("{name} {}", words::versions(&labels))
        };
        Vec::from_iter(by_runtime.into_iter().map(of_runtime)).join(", ")
    }

    fn lines(&self, mark: &str, notes: Notes) -> Vec<String> {
        let line =
            |(note, points): (String, Vec<_>)| format!("{mark}{}: {note}", self.names(&points));
        notes.0.into_iter().map(line).collect()
    }

    /// A line for each kind of failure that has left versions without a figure.
    fn missing(&self) -> Vec<String> {
        let mut by_status: BTreeMap<Status, Notes> = BTreeMap::new();
        for point in self.points().filter(|point| point.amount.value.is_none()) {
            let reason = words::brief(point.message.as_deref().unwrap_or_default());
            by_status
                .entry(point.status)
                .or_default()
                .add(point, reason);
        }
        let has_figures = self.shown().next().is_some();
        let mut lines = Vec::new();
        for (status, Notes(reasons)) in by_status {
            let kind = words::no_figure(status);
            if reasons.len() <= max_reasons(status) || !has_figures {
                for (reason, points) in reasons {
                    lines.push(format!(
                        "No figure for {}: {kind}: {reason}",
                        self.names(&points)
                    ));
                }
                continue;
            }
            let points: Vec<_> = reasons.into_iter().flat_map(|(_, points)| points).collect();
            lines.push(format!(
                "No figure for {}: {kind}. The view `failures` says why; {}",
                self.names(&points),
                words::remedy(status).unwrap_or_default()
            ));
        }
        let unborn = self.rows.iter().filter(|(_, trend)| trend.is_none());
        let unborn: BTreeMap<_, _> = unborn
            .filter_map(|(asked, _)| Some((&asked.runtime, asked.as_of?)))
            .collect();
        let unborn = Vec::from_iter(
            unborn
                .iter()
                .map(|(name, date)| format!("{name} by {date}")),
        );
        lines.extend(
            (!unborn.is_empty()).then(|| format!("No release yet (n/a): {}", unborn.join(", "))),
        );
        lines
    }

    fn stand_ins(&self) -> Option<String> {
        let stand_ins = self.shown().filter(|trend| trend.when.stand_in);
        let mut pairs: Vec<String> = stand_ins
            .filter_map(|trend| {
                let wanted = trend.when.wanted_version.as_ref()?;
                Some(format!(
                    "{} {} for {wanted}",
                    words::line(&trend.point.place.line),
                    trend.point.place.version
                ))
            })
            .collect();
        pairs.dedup();
        (!pairs.is_empty()).then(|| {
            format!(
                "{STAND_IN_MARK} Stands in for a version that cannot be had: {}",
                some_of(&pairs, 8)
            )
        })
    }

    /// What the marks in the table and in the sentences above it refer to.
    fn caveats(&self, total: Option<&Self>) -> Vec<String> {
        let mut notes = Notes::default();
        for trend in self.shown() {
            let place = &trend.point.place;
            let ends_here = self
                .changes
                .iter()
                .filter(|row| (&row.line, &row.to_version) == (&place.line, &place.version));
            let changes = ends_here.chain(self.change_to(trend));
            let own: Vec<&str> = parts(&trend.point.flags).collect();
            let of_line = || {
                self.shown()
                    .filter(|other| other.point.place.line == place.line)
            };
            // A change repeats the caveats of its two versions.
            let is_said = |part: &&str| {
                let mut flags = of_line().flat_map(|other| parts(&other.point.flags));
                flags.any(|flag| part.ends_with(flag))
            };
            let of_changes = changes
                .flat_map(|row| parts(&row.note))
                .filter(|part| !is_said(part));
            for caveat in own.into_iter().chain(of_changes) {
                notes.add(&trend.point, caveat);
            }
        }
        let totals = total.iter().flat_map(|total| total.shown());
        for point in totals.map(|trend| &trend.point).chain(self.native()) {
            parts(&point.flags).for_each(|caveat| notes.add(point, caveat));
        }
        self.lines(&format!("{CAVEAT_MARK} "), notes)
    }

    /// What the figures do not cover.
    fn gaps(&self) -> Vec<String> {
        let mut notes = Notes::default();
        for point in self.shown().map(|trend| &trend.point) {
            if let Some(other) = point.same_as {
                let own = point.place.line.feature_set;
                notes.add(
                    point,
                    format!("{own} builds to the same bytes as {other}, so it was measured once"),
                );
            }
            coverage_note(point)
                .into_iter()
                .for_each(|note| notes.add(point, note));
            let mut failed: BTreeMap<Status, Vec<&String>> = BTreeMap::new();
            for failure in self
                .figures
                .failures
                .iter()
                .filter(|one| one.place == point.place)
            {
                failed
                    .entry(failure.status)
                    .or_default()
                    .extend(&failure.benchmark);
            }
            for (status, names) in failed {
                notes.add(
                    point,
                    format!(
                        "{status} on {}; see the view `failures`",
                        some_of(&names, 4)
                    ),
                );
            }
        }
        let mut lines = self.lines("", notes);
        let aside: Vec<&String> = self.series.aside.keys().collect();
        if !aside.is_empty() {
            let names = some_of(&aside, 4);
            lines.push(format!(
                "Stored but kept out of the mean: {names}; the view `by_benchmark` says why"
            ));
        }
        lines
    }

    fn sources(&self) -> Option<String> {
        let mut by_source: BTreeMap<&str, Vec<&MeasureRow>> = BTreeMap::new();
        for point in self
            .points()
            .filter(|point| point.place.source != EngineIdentity::NO_SOURCE)
        {
            by_source
                .entry(&point.place.source)
                .or_default()
                .push(point);
        }
        let of_source = |(source, points): (&&str, &Vec<&MeasureRow>)| match by_source.len() {
            1 => (*source).to_owned(),
            _ => {
                let names =
                    BTreeSet::from_iter(points.iter().map(|point| &point.place.line.runtime));
                format!("{source} ({})", some_of(&Vec::from_iter(names), 8))
            }
        };
        let sources = Vec::from_iter(by_source.iter().map(of_source));
        let sets = BTreeSet::from_iter(self.shown().map(|one| one.point.place.line.feature_set));
        let set = sets
            .first()
            .filter(|_| sets.len() == 1)
            .map(|set| format!("Feature set: {set}. "));
        let coverage = self.shown().next()?.point.coverage;
        let coverage = (!self.has_partial_figures())
            .then(|| format!("Benchmarks: {}. ", words::coverage(coverage)));
        let facts = String::from_iter(coverage.into_iter().chain(set));
        Some(format!("{facts}Sources: {}", sources.join(", ")))
    }

    fn controls(&self) -> Vec<String> {
        let runs: BTreeSet<&String> = self.points().map(|point| &point.run_id).collect();
        let controls = self
            .figures
            .controls
            .iter()
            .filter(|one| runs.contains(&one.run_id));
        controls
            .map(|control| {
                let change = words::change(control.change.in_terms_of(self.series.measure));
                format!(
                    "Control, {} against itself: {change}",
                    control.configuration
                )
            })
            .collect()
    }

    pub(super) fn notes(&self, total: Option<&Self>) -> Vec<String> {
        let mut changes = self.shown().filter_map(|trend| self.change_to(trend));
        let is_unclear = changes.any(|row| row.change.verdict == Some(Verdict::Inconclusive));
        let mut lines = Vec::from_iter(total.map(|_| measures::WHY_TOTAL.to_owned()));
        lines.extend(self.missing());
        lines.extend(self.stand_ins());
        lines.extend(self.caveats(total));
        lines.extend(self.gaps());
        lines.extend(is_unclear.then(|| words::INCONCLUSIVE.to_owned()));
        let is_rough = self.shown().any(|trend| trend.point.amount.low.is_none());
        lines.extend(is_rough.then(|| "One round gives no interval, and so no verdict".to_owned()));
        lines.extend(self.sources());
        lines.extend(self.controls());
        lines
    }
}
