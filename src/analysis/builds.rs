//! Across feature sets and across runtimes: best builds and rankings.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    cohort::{Basis, Cohort, DatedVersion, Member, year_before},
    figures::{AsOf, BestBuild, ByFeatureSet, Change, Figures, Ranking},
    lines::no_figure,
    stats::{ALPHA, Estimate, Verdict},
};
use crate::model::{date::Date, names::Named, record::Status};

/// What a ranking of each runtime's best build is called, beside those of the feature sets.
const BEST: &str = "best";

type Entrants<'a> = BTreeMap<(Option<Date>, &'static str), Vec<(&'a Member<'a>, AsOf)>>;

pub fn add<'a>(cohort: &'a Cohort<'a>, calendar: &[DatedVersion<'a>], figures: &mut Figures) {
    let mut families: BTreeMap<_, Vec<&Member>> = BTreeMap::new();
    for member in cohort.runtimes() {
        families
            .entry((&member.place.line.runtime, &member.place.line.mode))
            .or_default()
            .push(member);
    }
    let mut resolved_runtimes = Entrants::new();
    for dated_version in calendar {
        resolved_runtimes
            .entry((
                Some(dated_version.date),
                dated_version.member.place.line.feature_set.name(),
            ))
            .or_default()
            .push((dated_version.member, dated_version.when()));
    }
    for family in families.values_mut() {
        family.sort_by_key(|member| {
            (
                &member.version,
                &member.place.source,
                member.place.line.feature_set,
            )
        });
        add_family(cohort, family, calendar, figures, &mut resolved_runtimes);
    }
    for ((_, build), mut resolved_runtimes) in resolved_runtimes {
        let basis = cohort.basis(resolved_runtimes.iter().map(|(member, _)| *member));
        // One that lacks a shard covers other benchmarks than the rest.
        let fullest = resolved_runtimes
            .iter()
            .map(|(member, _)| basis.names(member))
            .max_by_key(|names| names.len());
        resolved_runtimes.retain(|(member, _)| Some(basis.names(member)) == fullest);
        let row = |(member, when): (&Member<'a>, AsOf)| {
            let (figure, coverage) = basis.figure(member);
            figure.slowdown.map(|slowdown| {
                (
                    slowdown,
                    Ranking {
                        place: member.place.clone(),
                        when,
                        build: build.to_owned(),
                        rank: 0,
                        figure,
                        coverage,
                    },
                )
            })
        };
        let mut rows: Vec<_> = resolved_runtimes.into_iter().filter_map(row).collect();
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        figures.ranking.extend(
            rows.into_iter()
                .zip(1..)
                .map(|((_, row), rank)| Ranking { rank, ..row }),
        );
    }
}

/// The simplest build that no other significantly beats. `builds` are simplest first.
fn best<'a>(basis: &Basis<'a>, builds: &[&'a Member<'a>]) -> Option<&'a Member<'a>> {
    let measured: Vec<&Member> = builds
        .iter()
        .copied()
        .filter(|member| !basis.names(member).is_empty())
        .collect();
    let beats = |rival: &Member<'a>, member: &Member<'a>| {
        basis
            .over(rival, member)
            .is_some_and(|ratio| ratio.verdict(ALPHA) == Verdict::Faster)
    };
    measured
        .iter()
        .copied()
        .find(|member| !measured.iter().any(|rival| beats(rival, member)))
}

fn on_set_of<'a>(builds: &[&'a Member<'a>], other: &Member) -> Option<&'a Member<'a>> {
    builds
        .iter()
        .copied()
        .find(|member| member.place.line.feature_set == other.place.line.feature_set)
}

/// One runtime in one mode, by version and then feature set.
fn add_family<'a>(
    cohort: &Cohort<'a>,
    family: &[&'a Member<'a>],
    calendar: &[DatedVersion<'a>],
    figures: &mut Figures,
    resolved_runtimes: &mut Entrants<'a>,
) {
    let basis = cohort.basis(family.iter().copied());
    let mut winners: Vec<(&[&Member], &Member, Option<&DatedVersion>)> = Vec::new();
    for builds in
        family.chunk_by(|a, b| (&a.version, &a.place.source) == (&b.version, &b.place.source))
    {
        let dated_versions: BTreeMap<Date, &DatedVersion> = calendar
            .iter()
            .filter(|dated_version| {
                builds
                    .iter()
                    .any(|member| std::ptr::eq(*member, dated_version.member))
            })
            .map(|dated_version| (dated_version.date, dated_version))
            .collect();
        for member in builds {
            let (figure, coverage) = basis.figure(member);
            let status = no_figure(cohort, member)
                .filter(|_| figure.slowdown.is_none())
                .map_or(Status::Ok, |failure| failure.status);
            figures.by_feature_set.push(ByFeatureSet {
                place: member.place.clone(),
                status,
                figure,
                coverage,
            });
            if dated_versions.is_empty() {
                resolved_runtimes
                    .entry((None, member.place.line.feature_set.name()))
                    .or_default()
                    .push((member, AsOf::default()));
            }
        }
        let Some(winner) = best(&basis, builds) else {
            continue;
        };
        winners.extend(
            dated_versions
                .values()
                .map(|dated_version| (builds, winner, Some(*dated_version))),
        );
        winners.extend(dated_versions.is_empty().then_some((builds, winner, None)));
    }
    // Feature sets measured at different times may give one date several versions or sources.
    let merit = |(builds, _, dated_version): &(&[&Member], _, Option<&DatedVersion>)| {
        dated_version.map(|dated_version| (!dated_version.when().stand_in, builds.len()))
    };
    winners.sort_by_key(|one| {
        (
            one.2.map(|dated_version| dated_version.date),
            Reverse(merit(one)),
        )
    });
    winners.dedup_by(|one, other| {
        one.2
            .zip(other.2)
            .is_some_and(|(one, other)| one.date == other.date)
    });
    for (builds, winner, dated_version) in &winners {
        let when = dated_version.map(DatedVersion::when).unwrap_or_default();
        resolved_runtimes
            .entry((when.as_of, BEST))
            .or_default()
            .push((winner, when.clone()));
        let dated = winners
            .iter()
            .filter_map(|(builds, winner, dated_version)| {
                Some((*builds, *winner, (*dated_version)?))
            });
        let before = dated_version.and_then(|dated_version| {
            year_before(dated_version.date, dated, |(.., dated_version)| {
                dated_version.date
            })
        });
        let old = before.map(|(_, old, _)| old);
        // This year's version on last year's feature set parts the two causes of a gain. A feature
        // that last year's version was never tried on is no gain.
        let halfway = before
            .and_then(|(earlier, old, _)| on_set_of(earlier, winner).and(on_set_of(builds, old)));
        let change = Change::of(old.and_then(|old| basis.over(winner, old)));
        let judged = halfway.is_some()
            && before
                .zip(*dated_version)
                .is_some_and(|((_, old, before), after)| {
                    !before.is_distant()
                        && !after.is_distant()
                        && (old.version != winner.version || before.wanted == after.wanted)
                });
        let (figure, coverage) = basis.figure(winner);
        figures.best_builds.push(BestBuild {
            place: winner.place.clone(),
            when,
            figure,
            coverage,
            from_version: old.map(|old| old.place.version.clone()),
            from_feature_set: old.map(|old| old.place.line.feature_set),
            ratio: change.ratio,
            ratio_low: change.low,
            ratio_high: change.high,
            verdict: change.verdict.filter(|_| judged),
            runtime_ratio: halfway
                .zip(old)
                .and_then(|(halfway, old)| basis.over(halfway, old))
                .map(Estimate::ratio),
            feature_ratio: halfway
                .and_then(|halfway| basis.over(winner, halfway))
                .map(Estimate::ratio),
        });
    }
}
