//! Across feature sets: each version's builds side by side, and the best of them on each date.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    basis::Basis,
    calendar::{AsOf, year_before},
    caveat::{Beside, Caveat},
    change::Change,
    figure::Figure,
    line::Line,
    stats::Verdict,
    version::VersionResult,
};
use crate::model::{date::Date, feature::FeatureSet, record::Status};

/// One runtime in one mode, with all its versions and feature sets.
pub struct Family<'a> {
    basis: Basis,
    /// For each version, oldest first, its builds, simplest first.
    pub versions: Vec<Vec<&'a VersionResult>>,
}

/// A version's simplest build that no other clearly beats, on a date that it stood for if any.
pub struct BestBuild<'a> {
    pub version: &'a VersionResult,
    pub when: AsOf,
    pub figure: Figure,
    pub gain: Option<Gain<'a>>,
}

/// The change from the best build of a year before.
pub struct Gain<'a> {
    pub from: &'a VersionResult,
    pub change: Change,
    /// The two factors of its ratio: that from the newer runtime, and that from other features.
    pub by_runtime: Option<f64>,
    pub by_feature: Option<f64>,
}

/// A best build with all the builds of its version.
#[derive(Clone)]
struct Winner<'f, 'a> {
    best: &'a VersionResult,
    when: AsOf,
    builds: &'f [&'a VersionResult],
}

impl<'a> Winner<'_, 'a> {
    /// Its version's build on the feature set that `other` won with.
    fn on_set_of(&self, other: &Self) -> Option<&'a VersionResult> {
        let mut builds = self.builds.iter().copied();
        builds.find(|build| build.key.line.feature_set == other.best.key.line.feature_set)
    }
}

impl<'a> Family<'a> {
    /// `lines` are those of one runtime and mode, simplest feature set first.
    pub(super) fn of(lines: &'a [Line]) -> Self {
        let mut versions: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for build in lines.iter().flat_map(|line| &line.versions) {
            let release = (build.point.engine().ordered_version(), &build.key.source);
            versions.entry(release).or_default().push(build);
        }
        Self {
            basis: Basis::of(versions.values().flatten().map(|build| &*build.point)),
            versions: versions.into_values().collect(),
        }
    }

    fn measured(&self, builds: &[&'a VersionResult]) -> Vec<&'a VersionResult> {
        let mut measured = builds.to_vec();
        measured.retain(|build| !self.basis.names(&build.point).is_empty());
        measured
    }

    /// The figure of one of a version's `builds`, on the benchmarks that the whole family completed.
    pub fn figure(&self, build: &VersionResult, builds: &[&'a VersionResult]) -> (Figure, Status) {
        let mut figure = self.basis.figure(&build.point);
        if figure.amount.is_none() {
            let failure = build.point.failure();
            return (figure, failure.map_or(Status::Ok, |failure| failure.status));
        }
        let others = self.measured(builds).into_iter().map(|other| &*other.point);
        let earlier_run = build.point.earlier_run(others, Beside::OtherBuild);
        figure.caveats.extend(earlier_run);
        (figure, Status::Ok)
    }

    fn best(&self, builds: &[&'a VersionResult]) -> Option<&'a VersionResult> {
        let mut measured = self.measured(builds);
        if let [only] = measured[..] {
            return Some(only);
        }
        // A component has another WASI, and is no better or worse build of the same program.
        measured.retain(|build| build.key.line.feature_set != FeatureSet::Wasip2);
        let beats = |rival: &VersionResult, build: &VersionResult| {
            let verdict = Change::on(&self.basis, build, rival).and_then(|one| one.verdict());
            verdict.is_some_and(Verdict::is_better)
        };
        let mut candidates = measured.iter().copied();
        candidates.find(|build| !measured.iter().any(|rival| beats(rival, build)))
    }

    /// The best builds of the versions that stood for no date, and then that of each date.
    pub fn best_builds(&self) -> Vec<BestBuild<'a>> {
        let mut undated = Vec::new();
        let mut dated: BTreeMap<Date, Winner> = BTreeMap::new();
        for builds in &self.versions {
            let Some(best) = self.best(builds) else {
                continue;
            };
            let winner = |when| Winner { best, when, builds };
            let dates = builds.iter().flat_map(|build| &build.dates);
            let dates: BTreeMap<Date, &AsOf> =
                dates.filter_map(|when| Some((when.as_of?, when))).collect();
            undated.extend(dates.is_empty().then(|| winner(AsOf::default())));
            for (date, when) in dates {
                // Feature sets that were measured at different times may give one date several
                // versions. The wanted version comes first, and then the one with most builds.
                let precedence = |one: &Winner| (!one.when.stand_in, one.builds.len());
                let new = winner(when.clone());
                if dated
                    .get(&date)
                    .is_none_or(|known| precedence(&new) > precedence(known))
                {
                    dated.insert(date, new);
                }
            }
        }
        let best_build = |winner: &Winner<'_, 'a>| {
            let earlier = winner.when.as_of.and_then(|date| year_before(date, &dated));
            BestBuild {
                version: winner.best,
                when: winner.when.clone(),
                figure: self.basis.figure(&winner.best.point),
                gain: earlier.and_then(|earlier| self.gain(earlier, winner)),
            }
        };
        undated
            .iter()
            .chain(dated.values())
            .map(best_build)
            .collect()
    }

    /// Each version's best build as a point of one line, oldest first: with the figure that the
    /// family is compared on, and the dates on which it was the best.
    pub fn best_versions(&self) -> Vec<VersionResult> {
        let all = self.best_builds();
        let set_of = |build: &VersionResult| build.key.line.feature_set;
        let winning_sets: BTreeSet<_> = all.iter().map(|best| set_of(best.version)).collect();
        let best_version = |builds: &Vec<&'a VersionResult>| {
            let is_own = |best: &&BestBuild| builds.iter().any(|one| one.key == best.version.key);
            let best = all.iter().find(is_own)?.version;
            let (mut figure, _) = self.figure(best, builds);
            // A line that drops where a feature set was first tried would pass for a gain.
            let untried = winning_sets.iter().copied();
            let untried = untried.filter(|set| builds.iter().all(|build| set_of(build) != *set));
            figure.caveats.extend(untried.map(Caveat::NotTriedOn));
            let dates = all.iter().filter(is_own).map(|best| best.when.clone());
            Some(VersionResult {
                figure,
                dates: dates.filter(|when| when.as_of.is_some()).collect(),
                ..best.clone()
            })
        };
        self.versions.iter().filter_map(best_version).collect()
    }

    fn gain<'f>(&self, old: &Winner<'f, 'a>, new: &Winner<'f, 'a>) -> Option<Gain<'a>> {
        let ratio = |from, to| Change::on(&self.basis, from, to)?.ratio().ratio;
        // This year's version on last year's feature set parts the two causes of a gain. A feature
        // that last year's version was never tried on is no gain.
        let halfway = old.on_set_of(new).and(new.on_set_of(old));
        let mut change = Change::on(&self.basis, old.best, new.best)?;
        change.has_verdict &= halfway.is_some();
        Some(Gain {
            from: old.best,
            change: change.between_dates([(old.best, &old.when), (new.best, &new.when)]),
            by_runtime: halfway.and_then(|halfway| ratio(old.best, halfway)),
            by_feature: halfway.and_then(|halfway| ratio(halfway, new.best)),
        })
    }
}
