//! Which versions compete and on which measure, for a report and for the view `ranking` alike.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    calendar::AsOf, caveat::Caveat, figure::Figure, line::Line, point::VersionKey,
    ranking::Ranking, results::Results, version::VersionResult,
};
use crate::model::{date::Date, feature::FeatureSet};

/// Versions that stand for no date were asked for by name. Up to this many all compete.
const MAX_NAMED: usize = 12;

/// A version's place in the ranking of a date, or with none in that of a report.
pub struct Place<'a> {
    /// None if each runtime is ranked on its best build.
    pub feature_set: Option<FeatureSet>,
    pub version: &'a VersionResult,
    pub when: AsOf,
    pub rank: usize,
    pub figure: Figure,
}

/// A version, and a date that it stood for.
type Entry<'a> = (&'a VersionResult, AsOf);

fn engine_of(version: &VersionResult) -> (&String, &String) {
    (&version.key.line.runtime, &version.key.line.mode)
}

fn keys<'a>(versions: impl Iterator<Item = &'a VersionResult>) -> BTreeSet<&'a VersionKey> {
    versions.map(|version| &version.key).collect()
}

impl Results {
    /// Those of `all` that compete in a report: all that were asked for by name, or else each
    /// runtime's newest.
    fn competing<'a>(&self, mut all: Vec<&'a VersionResult>) -> Vec<&'a VersionResult> {
        let are_few_and_undated =
            all.len() <= MAX_NAMED && all.iter().all(|one| one.as_of().is_none());
        if self.are_named || are_few_and_undated {
            return all;
        }
        all.sort_by_cached_key(|one| one.point.engine().ordered_version());
        let newest: BTreeMap<_, _> = all.into_iter().map(|one| (engine_of(one), one)).collect();
        newest.into_values().collect()
    }

    /// The versions that compete on a feature set.
    pub fn entrants(&self, set: FeatureSet) -> Vec<&VersionResult> {
        let lines = self.runtimes().filter(|line| line.id.feature_set == set);
        self.competing(lines.flat_map(Line::measured).collect())
    }

    /// A version's result for `total`, if that has a figure.
    pub fn total_of(&self, version: &VersionResult) -> Option<&VersionResult> {
        let total = self.total.as_ref()?.version(&version.key)?;
        total.has_figure().then_some(total)
    }

    /// The ranking by `total`, where one by `time` would be unfair and all have that figure.
    pub fn by_total(&self, versions: &[&VersionResult]) -> Option<Ranking<'_>> {
        let totals: Option<Vec<_>> = versions.iter().map(|one| self.total_of(one)).collect();
        Some(Ranking::of(&totals.filter(|_| self.mixes_compilation())?))
    }

    /// One ranking, on `date`. Its figures are those of `time`, whatever its ranks go by.
    fn places_on<'a>(
        &'a self,
        feature_set: Option<FeatureSet>,
        date: Option<Date>,
        entries: &[Entry<'a>],
    ) -> Vec<Place<'a>> {
        let versions: Vec<_> = entries.iter().map(|(version, _)| *version).collect();
        let whens: BTreeMap<_, _> = entries.iter().map(|(one, when)| (&one.key, when)).collect();
        let (by_time, by_total) = (Ranking::of(&versions), self.by_total(&versions));
        let on_measure = match by_total {
            Some(_) => Some(Caveat::RankedByTotal),
            None => self
                .mixes_compilation()
                .then_some(Caveat::CompilingNotCounted),
        };
        let mut places = Vec::new();
        for ranked in &by_total.as_ref().unwrap_or(&by_time).entrants {
            let key = &ranked.version.key;
            let Some(timed) = by_time.entrants.iter().find(|one| one.version.key == *key) else {
                continue;
            };
            let mut figure = timed.figure.clone();
            let earlier = whens[key].as_of.filter(|own| Some(*own) != date);
            figure.caveats.extend(earlier.map(Caveat::EarlierDate));
            figure.caveats.extend(on_measure.clone());
            places.push(Place {
                feature_set,
                version: timed.version,
                when: AsOf {
                    as_of: date,
                    year: date.map(Date::year),
                    ..whens[key].clone()
                },
                rank: 1 + ranked.behind.len(),
                figure,
            });
        }
        places
    }

    /// A ranking for each date of `entries`, and one with no date for the `current` versions, unless
    /// they are those of the last date. A runtime that has no figure for a date enters with that of
    /// its latest earlier date, so that adding a date to one runtime drops no other.
    fn places_among<'a>(
        &'a self,
        feature_set: Option<FeatureSet>,
        entries: Vec<Entry<'a>>,
        current: Vec<&'a VersionResult>,
    ) -> Vec<Place<'a>> {
        let mut by_date: BTreeMap<Date, Vec<_>> = BTreeMap::new();
        for (version, when) in entries {
            if let Some(date) = when.as_of.filter(|_| version.point.has_mean()) {
                by_date.entry(date).or_default().push((version, when));
            }
        }
        let mut latest = BTreeMap::new();
        let mut places = Vec::new();
        for (date, entries) in by_date {
            latest.extend(entries.into_iter().map(|entry| (engine_of(entry.0), entry)));
            let entries: Vec<_> = latest.values().cloned().collect();
            places.extend(self.places_on(feature_set, Some(date), &entries));
        }
        if keys(latest.values().map(|entry| entry.0)) != keys(current.iter().copied()) {
            let undated: Vec<_> = current
                .into_iter()
                .map(|one| (one, AsOf::default()))
                .collect();
            places.extend(self.places_on(feature_set, None, &undated));
        }
        places
    }

    /// Every ranking, on each feature set and on each runtime's best build.
    pub fn places(&self) -> Vec<Place<'_>> {
        let mut places = Vec::new();
        for set in self.feature_sets() {
            let lines = self.runtimes().filter(|line| line.id.feature_set == set);
            let mut entries = Vec::new();
            for version in lines.flat_map(|line| &line.versions) {
                entries.extend(version.dates.iter().map(|when| (version, when.clone())));
            }
            places.extend(self.places_among(Some(set), entries, self.entrants(set)));
        }
        let best_builds = self.families().flat_map(|family| family.best_builds());
        let entries: Vec<_> = best_builds.map(|best| (best.version, best.when)).collect();
        let each_once: BTreeMap<_, _> = entries.iter().map(|(one, _)| (&one.key, *one)).collect();
        let current = self.competing(each_once.into_values().collect());
        places.extend(self.places_among(None, entries, current));
        places
    }
}
