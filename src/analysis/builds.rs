//! Across feature sets: each version's builds side by side, and the best of them.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    basis::Basis,
    calendar::{DatedPoint, year_before},
    cohort::Cohort,
    figures::{BestBuild, ByFeatureSet, Change, Figures},
    flags,
    point::Point,
    stats::{ALPHA, Verdict},
};
use crate::model::{date::Date, feature::FeatureSet, record::Status};

/// The best build of a version, on a date if it stood for its runtime then.
#[derive(Clone)]
pub struct Winner<'a> {
    pub point: &'a Point,
    pub dated: Option<DatedPoint<'a>>,
    /// All the version's builds, simplest first.
    builds: Vec<&'a Point>,
}

impl<'a> Winner<'a> {
    fn date(&self) -> Option<Date> {
        self.dated.map(|dated| dated.date)
    }

    /// Its version's build on the feature set that `other` won with.
    fn on_set_of(&self, other: &Self) -> Option<&'a Point> {
        let feature_set = other.point.place.line.feature_set;
        self.builds
            .iter()
            .copied()
            .find(|build| build.place.line.feature_set == feature_set)
    }
}

/// One runtime in one mode, with all its versions and feature sets.
struct Family<'a> {
    cohort: &'a Cohort<'a>,
    basis: Basis<'a>,
}

/// Adds the rows of `by_feature_set` and `best_builds`, and gives the best builds.
pub fn add<'a>(
    cohort: &'a Cohort<'a>,
    calendar: &[DatedPoint<'a>],
    figures: &mut Figures,
) -> Vec<Winner<'a>> {
    let mut families: BTreeMap<_, Vec<&Point>> = BTreeMap::new();
    for point in cohort.runtimes() {
        let line = &point.place.line;
        families
            .entry((&line.runtime, &line.mode))
            .or_default()
            .push(point);
    }
    let mut all = Vec::new();
    for points in families.values_mut() {
        let build = |point: &&'a Point| (&point.version, &point.place.source);
        points.sort_by_key(|point| (build(point), point.place.line.feature_set));
        let family = Family {
            cohort,
            basis: Basis::of(cohort, points.iter().copied()),
        };
        let mut winners = Vec::new();
        for builds in points.chunk_by(|one, other| build(one) == build(other)) {
            figures
                .by_feature_set
                .extend(builds.iter().map(|point| family.row(point, builds)));
            winners.extend(family.winners(builds, calendar));
        }
        keep_one_a_date(&mut winners);
        figures.best_builds.extend(
            winners
                .iter()
                .map(|winner| family.best_build(winner, &winners)),
        );
        all.extend(winners);
    }
    all
}

/// Feature sets that were measured at different times may give one date several versions.
fn keep_one_a_date(winners: &mut Vec<Winner>) {
    let merit = |winner: &Winner| {
        winner
            .dated
            .map(|dated| (!dated.is_stand_in(), winner.builds.len()))
    };
    winners.sort_by_key(|winner| (winner.date(), Reverse(merit(winner))));
    winners.dedup_by(|one, other| one.date().is_some() && one.date() == other.date());
}

impl<'a> Family<'a> {
    fn measured(&self, builds: &[&'a Point]) -> Vec<&'a Point> {
        builds
            .iter()
            .copied()
            .filter(|point| !self.basis.names(point).is_empty())
            .collect()
    }

    fn row(&self, point: &Point, builds: &[&'a Point]) -> ByFeatureSet {
        let names = self.basis.names(point);
        let failure = point
            .failure(&self.cohort.counted)
            .filter(|_| names.is_empty());
        let mut flags = flags::of_figure(point, &self.basis, &self.cohort.counted);
        if !names.is_empty() {
            flags.extend(flags::of_earlier_run(
                point,
                self.measured(builds),
                "another feature set",
            ));
        }
        ByFeatureSet {
            place: point.place.clone(),
            status: failure.map_or(Status::Ok, |failure| failure.status),
            figure: self.basis.figure(point),
            coverage: self.basis.coverage(&names),
            flags: flags::joined(flags),
        }
    }

    /// The simplest build that no other significantly beats. `builds` are simplest first.
    fn best(&self, builds: &[&'a Point]) -> Option<&'a Point> {
        let mut measured = self.measured(builds);
        // A component has another WASI, and is no better or worse build of the same program.
        if measured.len() > 1 {
            measured.retain(|point| point.place.line.feature_set != FeatureSet::Wasip2);
        }
        let beats = |rival: &Point, point: &Point| {
            let ratio = self.basis.over(rival, point);
            ratio.is_some_and(|ratio| ratio.estimate.verdict(ALPHA) == Verdict::Faster)
        };
        measured
            .iter()
            .copied()
            .find(|point| !measured.iter().any(|rival| beats(rival, point)))
    }

    /// A version's best build on each of its dates, or once if it has none.
    fn winners(&self, builds: &[&'a Point], calendar: &[DatedPoint<'a>]) -> Vec<Winner<'a>> {
        let Some(point) = self.best(builds) else {
            return Vec::new();
        };
        let own = calendar
            .iter()
            .filter(|dated| builds.iter().any(|build| std::ptr::eq(*build, dated.point)));
        let dates: BTreeMap<Date, DatedPoint> = own.map(|dated| (dated.date, *dated)).collect();
        let winner = |dated| Winner {
            point,
            dated,
            builds: builds.to_vec(),
        };
        if dates.is_empty() {
            return vec![winner(None)];
        }
        dates.into_values().map(Some).map(winner).collect()
    }

    fn best_build(&self, winner: &Winner<'a>, all: &[Winner<'a>]) -> BestBuild {
        let mut row = BestBuild {
            place: winner.point.place.clone(),
            when: winner.dated.map(|dated| dated.when()).unwrap_or_default(),
            figure: self.basis.figure(winner.point),
            coverage: self.basis.coverage(&self.basis.names(winner.point)),
            from_version: None,
            from_feature_set: None,
            ratio: None,
            ratio_low: None,
            ratio_high: None,
            verdict: None,
            runtime_ratio: None,
            feature_ratio: None,
            flags: flags::joined(flags::of_figure(
                winner.point,
                &self.basis,
                &self.cohort.counted,
            )),
            note: None,
        };
        let dated = all.iter().filter_map(|other| Some((other, other.dated?)));
        if let Some(now) = winner.dated
            && let Some((earlier, then)) = year_before(now.date, dated, |(_, then)| then.date)
        {
            self.add_gain(&mut row, earlier, winner);
            row.verdict = row.verdict.filter(|_| !now.hides_change_from(&then));
            row.note = flags::joined(flags::of_stand_ins(&then, &now).into_iter().chain(row.note));
        }
        row
    }

    fn add_gain(&self, row: &mut BestBuild, old: &Winner<'a>, new: &Winner<'a>) {
        let ratio_of = |over, under| Some(self.basis.over(over, under)?.estimate.ratio());
        // This year's version on last year's feature set parts the two causes of a gain. A feature
        // that last year's version was never tried on is no gain.
        let halfway = old.on_set_of(new).and(new.on_set_of(old));
        let ratio = self.basis.over(new.point, old.point);
        let change = Change::of(ratio.map(|ratio| ratio.estimate));
        let names = self.basis.shared(old.point, new.point);
        row.from_version = Some(old.point.place.version.clone());
        row.from_feature_set = Some(old.point.place.line.feature_set);
        row.ratio = change.ratio;
        row.ratio_low = change.low;
        row.ratio_high = change.high;
        row.verdict = change.verdict.filter(|_| halfway.is_some());
        row.runtime_ratio = halfway.and_then(|halfway| ratio_of(halfway, old.point));
        row.feature_ratio = halfway.and_then(|halfway| ratio_of(new.point, halfway));
        row.note = ratio
            .and_then(|ratio| flags::joined(flags::of_change(old.point, new.point, &names, ratio)));
    }
}
