//! The stored configurations that a new one is measured beside, so that every change that the views
//! show is taken within one run.

use std::collections::{BTreeMap, BTreeSet};

use super::stored::CellSet;
use crate::{
    analysis::are_a_year_apart,
    model::{
        date::Date,
        pin::LOCAL,
        record::{ConfigurationId, Dated},
    },
};

fn are_on_one_line(one: &CellSet, other: &CellSet) -> bool {
    (&one.engine.runtime, &one.engine.mode, one.feature_set)
        == (&other.engine.runtime, &other.engine.mode, other.feature_set)
}

/// The versions just below and just above `new` on its line. A local build has no place there.
fn adjacent<'a>(new: &CellSet, all: impl Iterator<Item = &'a CellSet>) -> Vec<&'a CellSet> {
    let own = new.engine.ordered_version();
    let line = all.filter(|other| are_on_one_line(new, other) && other.engine.source != LOCAL);
    let by_version: BTreeMap<_, _> = line
        .map(|other| (other.engine.ordered_version(), other))
        .collect();
    let below = by_version.iter().rfind(|(version, _)| **version < own);
    let above = by_version.iter().find(|(version, _)| **version > own);
    below
        .into_iter()
        .chain(above)
        .map(|(_, other)| *other)
        .collect()
}

fn dates_of(cells: &CellSet, dates: &[Dated]) -> Vec<Date> {
    let id = cells.id();
    let own = dates
        .iter()
        .filter(|dated| (dated.engine, dated.feature_set) == id);
    own.map(|dated| dated.as_of).collect()
}

/// For each benchmark of the `new` configurations that none of those `beside` them has, a `measured`
/// one that has. Its answer is what theirs are held to, where no reference gives one. One of the
/// `selected` engines is preferred, since it can be had.
pub fn witnesses(
    new: &[CellSet],
    beside: &[CellSet],
    measured: &[CellSet],
    selected: &[i64],
) -> Vec<CellSet> {
    let mut unwitnessed: BTreeSet<&String> = new.iter().flat_map(|one| &one.benchmarks).collect();
    unwitnessed.retain(|name| !beside.iter().any(|one| one.benchmarks.contains(*name)));
    let mut candidates = measured.to_vec();
    candidates.sort_by_key(|one| !selected.contains(&one.engine.id()));
    for candidate in &mut candidates {
        candidate.remove(new);
        candidate.benchmarks.retain(|name| unwitnessed.remove(name));
    }
    candidates.retain(|one| !one.benchmarks.is_empty());
    candidates
}

/// The `measured` configurations that a `new` one is compared with: the next version on either
/// side, the versions of a year before and after, and the same version on other feature sets. Each
/// comes with the benchmarks that it shares with the new ones.
pub fn neighbours(new: &[CellSet], measured: &[CellSet], dates: &[Dated]) -> Vec<CellSet> {
    let mut found: BTreeMap<ConfigurationId, CellSet> = BTreeMap::new();
    for one in new {
        let own_dates = dates_of(one, dates);
        let is_a_year_off = |other: &CellSet| {
            let is_a_year_from =
                |date: &Date| own_dates.iter().any(|own| are_a_year_apart(*own, *date));
            are_on_one_line(one, other) && dates_of(other, dates).iter().any(is_a_year_from)
        };
        let adjacent: BTreeSet<ConfigurationId> = adjacent(one, measured.iter().chain(new))
            .into_iter()
            .map(CellSet::id)
            .collect();
        let is_beside = |other: &&CellSet| {
            other.engine.id() == one.engine.id()
                || adjacent.contains(&other.id())
                || is_a_year_off(other)
        };
        for other in measured.iter().filter(is_beside) {
            let empty = || CellSet {
                benchmarks: BTreeSet::new(),
                ..other.clone()
            };
            let shared = one.benchmarks.intersection(&other.benchmarks).cloned();
            found
                .entry(other.id())
                .or_insert_with(empty)
                .benchmarks
                .extend(shared);
        }
    }
    found.values_mut().for_each(|cells| cells.remove(new));
    found
        .into_values()
        .filter(|cells| !cells.benchmarks.is_empty())
        .collect()
}
