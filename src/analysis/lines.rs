//! Trend lines: a figure per version, per date, from year to year, and the steps along them.

use std::collections::BTreeSet;

use super::{
    benchmarks,
    cohort::{Basis, Cohort, DatedVersion, Member, year_before},
    figures::{ByVersion, Change, Figures, Slowdown, Step, Trend, YearOverYear},
    point::{CellResult, Part, Time},
    stats::{Estimate, Verdict, median},
    steps,
};
use crate::model::{
    names::some_of,
    pin::LOCAL,
    record::{EngineIdentity, Failure, Status},
};

/// A release this many times off its neighbours probably ran in the wrong mode.
const IMPLAUSIBLE: f64 = 5.0;

pub fn add<'a>(cohort: &Cohort<'a>, calendar: &[DatedVersion<'a>], figures: &mut Figures) {
    let members: Vec<&Member> = cohort.runtimes().collect();
    for line in members.chunk_by(|a, b| a.place.line == b.place.line) {
        let basis = cohort.basis(line.iter().copied());
        let measured: Vec<(&Member, Estimate)> = line
            .iter()
            .filter_map(|member| Some((*member, basis.slowdown(member, Time::Steady)?)))
            .collect();
        let rows: Vec<ByVersion> = line
            .iter()
            .enumerate()
            .map(|(index, member)| by_version(cohort, &basis, member, index + 1, &measured))
            .collect();
        let dated_versions: Vec<&DatedVersion> = calendar
            .iter()
            .filter(|dated_version| dated_version.member.place.line == line[0].place.line)
            .collect();
        for dated_version in &dated_versions {
            figures.trend.extend(
                rows.iter()
                    .find(|row| row.place == dated_version.member.place)
                    .map(|row| Trend {
                        point: row.clone(),
                        when: dated_version.when(),
                    }),
            );
            figures.year_over_year.extend(
                year_before(dated_version.date, dated_versions.iter(), |dated_version| {
                    dated_version.date
                })
                .map(|before| year_over_year(cohort, before, dated_version)),
            );
        }
        figures.steps.extend(find_steps(&basis, &measured));
        figures.by_version.extend(rows);
    }
}

fn flags(cohort: &Cohort, member: &Member, measured: &[(&Member, Estimate)]) -> Vec<String> {
    let mut flags = Vec::new();
    for flag in benchmarks::FLAGS {
        let flagged = member.point.cells().filter(|(part, name, cell)| {
            benchmarks::flags(cohort.series, part, name, cell).contains(&flag)
        });
        let names: Vec<&String> = flagged
            .map(|(_, name, _)| name)
            .filter(|name| !cohort.series.aside.contains_key(*name))
            .collect();
        if !names.is_empty() {
            flags.push(format!("{flag}: {}", some_of(&names, 3)));
        }
    }
    if let Some(index) = measured
        .iter()
        .position(|(other, _)| other.place == member.place)
    {
        let neighbours = [index.checked_sub(1), Some(index + 1)]
            .into_iter()
            .filter_map(|other| measured.get(other?));
        let offs: Vec<f64> = neighbours
            .map(|(_, other)| measured[index].1.log - other.log)
            .collect();
        // Of a pair that disagree, the slow one is the suspect.
        let (slow, fast) = (
            offs.iter().all(|off| *off >= IMPLAUSIBLE.ln()),
            offs.len() == 2 && offs.iter().all(|off| *off <= -IMPLAUSIBLE.ln()),
        );
        if !offs.is_empty() && (slow || fast) {
            flags.push("five times off its neighbours: probably a mode error".to_owned());
        } else if index > 0 && offs[0] >= IMPLAUSIBLE.ln() {
            // A changed default spoils every later release too, so that none of them stands out.
            flags.push(
                "five times slower than the release before: probably a mode error".to_owned(),
            );
        }
        let sources: BTreeSet<&str> = measured
            .iter()
            .map(|(other, _)| other.place.source.as_str())
            .collect();
        if sources.len() > 1 {
            flags.push(format!(
                "its line mixes sources: {}",
                Vec::from_iter(sources).join(", ")
            ));
        }
    }
    flags
}

/// Why a member has no figure.
pub fn no_figure(cohort: &Cohort, member: &Member) -> Option<Failure> {
    let reference_failure = || {
        let (name, failure) = member
            .point
            .parts
            .iter()
            .flat_map(|part| part.reference.iter())
            .find_map(|(name, cell)| Some((name, cell.outcome.as_ref().err()?)))?;
        Some(Failure::new(
            failure.status,
            format!(
                "the reference, {}, failed {name}: {}",
                cohort.series.reference, failure.message
            ),
        ))
    };
    member.point.failure().or_else(reference_failure)
}

fn by_version<'a>(
    cohort: &Cohort<'a>,
    basis: &Basis<'a>,
    member: &Member<'a>,
    position: usize,
    measured: &[(&Member, Estimate)],
) -> ByVersion {
    let (point, names) = (&member.point, basis.names(member));
    let ((figure, coverage), cold) = (
        basis.figure(member),
        Slowdown::of(basis.slowdown(member, Time::Cold)),
    );
    let failure = no_figure(cohort, member).filter(|_| figure.slowdown.is_none());
    let starved = member.completed.is_some() && names.is_empty();
    let typical = |value: &dyn Fn(&Part, &String, &CellResult) -> Option<f64>| {
        median(
            point
                .cells()
                .filter(|(_, name, _)| names.contains(name.as_str()))
                .filter_map(|(part, name, cell)| value(part, name, cell)),
        )
    };
    let modules = |member: &Member| {
        member
            .point
            .parts
            .iter()
            .map(|part| (part.engine.id(), part.modules.clone()))
            .collect::<Vec<_>>()
    };
    let simpler = cohort.members.iter().filter(|other| {
        other.place.version == member.place.version
            && other.place.line.feature_set < member.place.line.feature_set
    });
    let same_as = simpler
        .into_iter()
        .find(|other| figure.slowdown.is_some() && modules(other) == modules(member));
    let run = &point.first().run;
    let missing: Vec<String> = (1..=run.shards)
        .filter(|shard| !point.parts.iter().any(|part| part.run.shard == *shard))
        .map(|shard| format!("{shard}/{}", run.shards))
        .collect();
    let joined = |items: Vec<String>, by| Some(items.join(by)).filter(|text| !text.is_empty());
    ByVersion {
        place: member.place.clone(),
        released: point.first().engine.released,
        position,
        figure,
        coverage,
        status: failure
            .as_ref()
            .map_or(Status::Ok, |failure| failure.status),
        message: failure
            .map(|failure| failure.message)
            .or(starved.then(|| "each benchmark was failed by some version on its line".into())),
        left_out: joined(
            cohort
                .left_out(&names)
                .into_iter()
                .map(str::to_owned)
                .collect(),
            ", ",
        )
        .filter(|_| figure.slowdown.is_some()),
        cold_slowdown: cold.slowdown,
        cold_low: cold.low,
        cold_high: cold.high,
        compile_ns: typical(&|part, name, _| Some(part.compilations.get(name)?.compile_ns as f64)),
        size_bytes: typical(&|part, name, _| Some(part.compilations.get(name)?.size_bytes as f64)),
        max_rss_kib: typical(&|_, _, cell| cell.outcome.as_ref().ok()?.max_rss_kib),
        same_as: same_as.map(|other| other.place.line.feature_set),
        flags: joined(flags(cohort, member, measured), "; "),
        rounds: point
            .parts
            .iter()
            .map(|part| part.run.rounds)
            .min()
            .unwrap_or_default(),
        hosts: point
            .parts
            .iter()
            .map(|part| &part.run.host)
            .collect::<BTreeSet<_>>()
            .len(),
        missing_shards: joined(missing, ", ")
            .filter(|_| member.place.source != EngineIdentity::NO_SOURCE),
        run_id: point
            .parts
            .iter()
            .map(|part| part.run.run_id.clone())
            .max()
            .unwrap_or_default(),
    }
}

fn year_over_year<'a>(
    cohort: &Cohort<'a>,
    before: &DatedVersion<'a>,
    after: &DatedVersion<'a>,
) -> YearOverYear {
    let (old, new) = (before.member, after.member);
    let basis = cohort.basis([old, new]);
    let mut change = Change::of(basis.over(new, old));
    // One release standing in on both dates would read as "same", which nothing has shown.
    let hollow = old.place == new.place && before.wanted != after.wanted;
    let note = match [before, after].into_iter().find(|dated_version| {
        dated_version.is_distant() || (hollow && dated_version.when().stand_in)
    }) {
        _ if change.ratio.is_none() => None,
        Some(dated_version) => {
            change.verdict = None;
            Some(format!(
                "no verdict, as {} stands in for {}",
                dated_version.member.version, dated_version.wanted
            ))
        }
        None if old.place == new.place => Some("no new release".to_owned()),
        None => (old.place.source != new.place.source)
            .then(|| format!("from {} and {}", old.place.source, new.place.source)),
    };
    YearOverYear {
        line: new.place.line.clone(),
        year: after.date.year(),
        from_as_of: before.date,
        as_of: after.date,
        from_version: old.place.version.clone(),
        to_version: new.place.version.clone(),
        change,
        coverage: basis.coverage(&basis.shared(old, new)),
        note,
    }
}

fn find_steps<'a>(basis: &Basis<'a>, measured: &[(&Member<'a>, Estimate)]) -> Vec<Step> {
    // A local build has no place in the order of releases.
    let measured: Vec<_> = measured
        .iter()
        .filter(|(member, _)| member.place.source != LOCAL)
        .collect();
    let logs: Vec<f64> = measured.iter().map(|(_, estimate)| estimate.log).collect();
    let variance = median(measured.iter().map(|(_, estimate)| estimate.variance)).unwrap_or(0.0);
    let step = |index: usize| {
        let (before, after) = (measured[index - 1].0, measured[index].0);
        let (from_version, to_version) =
            (before.place.version.clone(), after.place.version.clone());
        Step {
            line: after.place.line.clone(),
            from_version,
            to_version,
            released: after.point.first().engine.released,
            change: Change::of(basis.over(after, before)),
        }
    };
    steps::find(&logs, variance)
        .into_iter()
        .map(step)
        .filter(|step| matches!(step.change.verdict, Some(Verdict::Faster | Verdict::Slower)))
        .collect()
}
