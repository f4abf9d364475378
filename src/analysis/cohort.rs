//! Which runs give which figures: the points of one series on one host, or of one sharded snapshot.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use super::{
    figures::{AsOf, ConfigurationKey, Coverage, Line, Slowdown},
    point::{Names, Part, Point, RunResults, Time},
    stats::Estimate,
};
use crate::model::{
    date::{Date, days_between},
    record::{Aggregate, Dated, EngineIdentity, NATIVE, Run, Series},
    version::Version,
};

/// How far from 365 days apart two dates may be and still make a year.
const YEAR_SLACK_DAYS: i64 = 15;

pub struct Member<'a> {
    pub place: ConfigurationKey,
    pub version: Version,
    pub point: Point,
    /// None if it gets no figure.
    pub completed: Option<Names<'a>>,
}

pub struct Cohort<'a> {
    pub series: &'a Series,
    counted: Names<'a>,
    /// By line, and then by version.
    pub members: Vec<Member<'a>>,
}

/// A date on which a member stood for its runtime.
pub struct DatedVersion<'a> {
    pub member: &'a Member<'a>,
    pub date: Date,
    pub wanted: Version,
}

impl DatedVersion<'_> {
    pub fn when(&self) -> AsOf {
        AsOf::new(
            Some(self.date),
            &self.member.place.version,
            Some(self.wanted.as_str()),
        )
    }

    /// A stand-in from another major version says little about the year that it stands in for.
    pub fn is_distant(&self) -> bool {
        !self.wanted.same_major(&self.member.version)
    }
}

/// The one of `items` that is nearest to a year before `date`.
pub fn year_before<T>(
    date: Date,
    items: impl Iterator<Item = T>,
    date_of: impl Fn(&T) -> Date,
) -> Option<T> {
    let off = |item: &T| (days_between(date_of(item), date) - 365).abs();
    items
        .filter(|item| off(item) <= YEAR_SLACK_DAYS)
        .min_by_key(off)
}

/// The name under which each run's figures stand, by its id. Hosts are never pooled, but a set of
/// shards of one snapshot adds up, under all its hosts' names, unless one host ran every shard itself.
fn labels(runs: &[&Run]) -> HashMap<i64, String> {
    let are_siblings =
        |one: &Run, other: &Run| (&one.snapshot, one.shards) == (&other.snapshot, other.shards);
    let mut sets: Vec<Vec<&Run>> = Vec::new();
    let mut labels = HashMap::new();
    for run in runs {
        let own = runs
            .iter()
            .filter(|other| are_siblings(run, other) && other.host == run.host);
        if run.snapshot.is_none()
            || own.map(|other| other.shard).collect::<BTreeSet<_>>().len() == run.shards as usize
        {
            labels.insert(run.id, run.host.clone());
            continue;
        }
        // It joins a set in which its host has run this shard, or else the latest that lacks the shard.
        let latest_with = |host: Option<&String>| {
            sets.iter().rposition(|set| {
                are_siblings(run, set[0])
                    && set
                        .iter()
                        .find(|one| one.shard == run.shard)
                        .map(|one| &one.host)
                        == host
            })
        };
        match latest_with(Some(&run.host)).or_else(|| latest_with(None)) {
            Some(index) => sets[index].push(run),
            None => sets.push(vec![run]),
        }
    }
    for set in sets {
        let label = Vec::from_iter(
            set.iter()
                .map(|run| run.host.as_str())
                .collect::<BTreeSet<_>>(),
        )
        .join("+");
        labels.extend(set.iter().map(|run| (run.id, label.clone())));
    }
    labels
}

pub fn cohorts<'a>(series: &'a Series, runs: &[RunResults]) -> Vec<Cohort<'a>> {
    let labels = labels(&Vec::from_iter(runs.iter().filter_map(RunResults::run)));
    let id = series.id();
    // For each place, the ways in which it was split, each with the latest run of each shard.
    type Splits = BTreeMap<(u32, Option<String>, i64), BTreeMap<u32, Arc<Part>>>;
    let mut places: BTreeMap<(Line, Version, String), Splits> = BTreeMap::new();
    for run in runs {
        let Some(host) = run.run().map(|run| &labels[&run.id]) else {
            continue;
        };
        for part in &run.parts {
            let EngineIdentity {
                runtime,
                mode,
                source,
                ..
            } = part.engine.clone();
            let (suite, reference) = (series.suite.clone(), series.reference.clone());
            let line = Line {
                host: host.clone(),
                series: id.clone(),
                suite,
                reference,
                runtime,
                mode,
                feature_set: part.feature_set,
            };
            let split = (part.run.shards, part.run.snapshot.clone(), part.engine.id());
            places
                .entry((line, part.engine.ordered_version(), source))
                .or_default()
                .entry(split)
                .or_default()
                .insert(part.run.shard, part.clone());
        }
    }
    let obtained: BTreeSet<(Line, Version)> = places
        .keys()
        .filter(|key| key.2 != EngineIdentity::NO_SOURCE)
        .map(|key| (key.0.clone(), key.1.clone()))
        .collect();

    let counted: Names = series.counted().into_iter().collect();
    let mut by_host: BTreeMap<String, Vec<Member>> = BTreeMap::new();
    for ((line, version, source), splits) in places {
        if source == EngineIdentity::NO_SOURCE
            && obtained.contains(&(line.clone(), version.clone()))
        {
            continue;
        }
        let merit = |((shards, ..), parts): &((u32, _, _), BTreeMap<u32, Arc<Part>>)| {
            (
                parts.len() == *shards as usize,
                parts.values().all(|part| part.failure.is_none()),
                parts.values().map(|part| part.run.run_id.clone()).max(),
            )
        };
        let Some((_, parts)) = splits.into_iter().max_by_key(merit) else {
            continue;
        };
        let point = Point {
            parts: parts.into_values().collect(),
        };
        let place = ConfigurationKey {
            line,
            version: version.to_string(),
            source,
        };
        by_host
            .entry(place.line.host.clone())
            .or_default()
            .push(Member {
                completed: point.completed(&counted),
                place,
                version,
                point,
            });
    }
    by_host
        .into_values()
        .map(|members| Cohort {
            series,
            counted: counted.clone(),
            members,
        })
        .collect()
}

/// The benchmarks that a group of members is compared on.
pub struct Basis<'a> {
    common: Names<'a>,
    aggregate: Aggregate,
    total: usize,
}

impl<'a> Basis<'a> {
    pub fn names(&self, member: &Member<'a>) -> Names<'a> {
        match (&member.completed, self.aggregate) {
            (None, _) => Names::new(),
            (Some(own), Aggregate::Own) => own.clone(),
            (Some(own), Aggregate::Common) => own & &self.common,
        }
    }

    pub fn slowdown(&self, member: &Member<'a>, time: Time) -> Option<Estimate> {
        member.point.slowdown(&self.names(member), time)
    }

    pub fn figure(&self, member: &Member<'a>) -> (Slowdown, Coverage) {
        (
            Slowdown::of(self.slowdown(member, Time::Steady)),
            self.coverage(&self.names(member)),
        )
    }

    pub fn coverage(&self, names: &Names) -> Coverage {
        Coverage {
            benchmarks: names.len(),
            benchmarks_total: self.total,
        }
    }

    /// A ratio between two members is always over benchmarks that both have.
    pub fn shared(&self, one: &Member<'a>, other: &Member<'a>) -> Names<'a> {
        &self.names(one) & &self.names(other)
    }

    pub fn over(&self, member: &Member<'a>, other: &Member<'a>) -> Option<Estimate> {
        member.point.over(&other.point, &self.shared(member, other))
    }
}

impl<'a> Cohort<'a> {
    /// Members that get no figure do not shrink the others' set, and nor do shards that are missing.
    pub fn basis<'m>(&self, members: impl IntoIterator<Item = &'m Member<'a>>) -> Basis<'a>
    where
        'a: 'm,
    {
        let mut common = self.counted.clone();
        for (point, completed) in members
            .into_iter()
            .filter_map(|member| Some((&member.point, member.completed.as_ref()?)))
        {
            common.retain(|name| {
                completed.contains(name)
                    || !point
                        .parts
                        .iter()
                        .any(|part| part.cells.contains_key(*name))
            });
        }
        Basis {
            common,
            aggregate: self.series.aggregate,
            total: self.counted.len(),
        }
    }

    pub fn left_out(&self, names: &Names) -> Vec<&'a str> {
        self.counted
            .iter()
            .copied()
            .filter(|name| !names.contains(name))
            .collect()
    }

    /// The members that are runtimes, as the native build is only the reference.
    pub fn runtimes(&self) -> impl Iterator<Item = &Member<'a>> {
        self.members
            .iter()
            .filter(|member| member.place.line.runtime != NATIVE)
    }

    /// Who stood for each line on each date, by line and then date. `dates` are oldest first.
    pub fn calendar(
        &'a self,
        dates: &[Dated],
        engines: &HashMap<i64, &EngineIdentity>,
    ) -> Vec<DatedVersion<'a>> {
        let mut dated_versions = BTreeMap::new();
        for dated in dates {
            let engine = engines.get(&dated.engine);
            // The version that was wanted takes its stand-in's place, by whichever command it was measured.
            let is_wanted = |member: &Member| {
                member.place.version == dated.wanted_version && member.completed.is_some()
            };
            let fits = |member: &&Member| {
                let ConfigurationKey { line, version, .. } = &member.place;
                (&line.runtime, &line.mode, line.feature_set)
                    == (&dated.runtime, &dated.mode, dated.feature_set)
                    && (is_wanted(member)
                        || engine.is_some_and(|engine| engine.version == *version))
                    && (line.host == dated.host
                        || member
                            .point
                            .parts
                            .iter()
                            .any(|part| part.run.host == dated.host))
            };
            let merit = |member: &&Member| {
                (
                    is_wanted(member),
                    engine.is_some_and(|engine| engine.source == member.place.source),
                )
            };
            if let Some(member) = self.members.iter().filter(fits).max_by_key(merit) {
                dated_versions.insert(
                    (&member.place.line, dated.as_of),
                    DatedVersion {
                        member,
                        date: dated.as_of,
                        wanted: Version::new(&dated.wanted_version),
                    },
                );
            }
        }
        dated_versions.into_values().collect()
    }
}
