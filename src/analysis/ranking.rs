//! Across runtimes: who is fastest on each date, on each feature set and on their best builds.

use std::collections::BTreeMap;

use super::{
    basis::Basis,
    builds::Winner,
    calendar::DatedPoint,
    cohort::Cohort,
    figures::{AsOf, Figures, Ranking},
    flags,
    point::Point,
};
use crate::model::{date::Date, names::Named};

/// What a ranking of each runtime's best build is called, beside those of the feature sets.
const BEST: &str = "best";

struct Entrant<'a> {
    point: &'a Point,
    when: AsOf,
}

pub fn add<'a>(
    cohort: &'a Cohort<'a>,
    calendar: &[DatedPoint<'a>],
    winners: &[Winner<'a>],
    figures: &mut Figures,
) {
    let mut rankings: BTreeMap<(Option<Date>, &str), Vec<Entrant>> = BTreeMap::new();
    let mut enter = |build, point, when: AsOf| {
        rankings
            .entry((when.as_of, build))
            .or_default()
            .push(Entrant { point, when })
    };
    for dated in calendar {
        enter(
            dated.point.place.line.feature_set.name(),
            dated.point,
            dated.when(),
        );
    }
    // A version that stood for no date is ranked among the others that stood for none.
    let has_date = |point: &Point| {
        calendar
            .iter()
            .any(|dated| dated.point.latest().id.0 == point.latest().id.0)
    };
    for point in cohort.runtimes().filter(|point| !has_date(point)) {
        enter(point.place.line.feature_set.name(), point, AsOf::default());
    }
    for winner in winners {
        enter(
            BEST,
            winner.point,
            winner.dated.map(|dated| dated.when()).unwrap_or_default(),
        );
    }
    for ((_, build), entrants) in rankings {
        figures.ranking.extend(rank(cohort, build, entrants));
    }
}

fn rank(cohort: &Cohort, build: &str, mut entrants: Vec<Entrant>) -> Vec<Ranking> {
    entrants.retain(|entrant| !entrant.point.completed(&cohort.counted).is_empty());
    // One that lacks a shard covers other benchmarks than the rest.
    let tried = |entrant: &Entrant| {
        let mut names = cohort.counted.clone();
        names.retain(|name| entrant.point.in_force(name).is_some());
        names
    };
    let fullest = entrants.iter().map(tried).max_by_key(|names| names.len());
    entrants.retain(|entrant| Some(tried(entrant)) == fullest);

    let points = || entrants.iter().map(|entrant| entrant.point);
    let basis = Basis::strict(cohort, points());
    let row = |Entrant { point, when }: &Entrant| {
        let names = basis.names(point);
        let mut flags = flags::of_figure(point, &basis, &cohort.counted);
        flags.extend(flags::of_earlier_run(
            point,
            points(),
            "another in this ranking",
        ));
        if points().any(|other| basis.names(other) != names) {
            flags
                .push("its mean covers other benchmarks than another's in this ranking".to_owned());
        }
        let row = Ranking {
            place: point.place.clone(),
            when: when.clone(),
            build: build.to_owned(),
            rank: 0,
            figure: basis.figure(point),
            coverage: basis.coverage(&names),
            flags: flags::joined(flags),
        };
        Some((row.figure.slowdown?, row))
    };
    let mut rows: Vec<(f64, Ranking)> = entrants.iter().filter_map(row).collect();
    rows.sort_by(|(one, _), (other, _)| one.total_cmp(other));
    rows.into_iter()
        .zip(1..)
        .map(|((_, row), rank)| Ranking { rank, ..row })
        .collect()
}
