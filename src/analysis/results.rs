//! The tree of results of one series on one host. Every view, table, chart and page is drawn from it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use super::{
    builds::Family,
    calendar::{AsOf, Calendar},
    caveat::Caveat,
    comparison::Comparison,
    hosts,
    line::Line,
    measurement::{Control, RunResults},
    point::{Point, VersionKey, points_of},
    ranking::Ranking,
    scale,
    version::VersionResult,
};
use crate::model::{
    date::Date,
    feature::FeatureSet,
    record::{Dated, Run, Series},
};

/// Versions that stand for no date were asked for by name. Up to this many all compete.
const MAX_NAMED: usize = 12;

#[derive(Debug, Clone)]
pub struct Results {
    pub series: Series,
    /// A host's name, or the names of the hosts whose shards add up, joined by `+`.
    pub host: String,
    /// By runtime, mode and feature set. The native build has a line too.
    pub lines: Vec<Line>,
    /// The runs that count, oldest first.
    pub runs: Vec<RunSummary>,
    /// The dates whose stand-in has given way to the version that was wanted, with that engine's id.
    pub successors: Vec<(Dated, i64)>,
    /// Whether its versions were chosen by name, so that all of them compete.
    pub are_named: bool,
}

#[derive(Debug, Clone)]
pub struct RunSummary {
    pub run: Arc<Run>,
    pub control: Option<Control>,
    /// What a run of `compare` or `bisect` found.
    pub comparison: Option<Comparison>,
}

/// The ranking of one date, or with none that of the versions that stood for no date.
pub struct DatedRanking<'a> {
    /// None if each runtime is ranked on its best build.
    pub feature_set: Option<FeatureSet>,
    pub ranking: Ranking<'a>,
    /// The date of each entrant, in their order.
    pub dates: Vec<AsOf>,
}

/// Each version that was had on several feature sets learns which simpler one has its bytes.
fn find_same_builds(lines: &mut [Line]) {
    for index in 0..lines.len() {
        let (earlier, [line, ..]) = lines.split_at_mut(index) else {
            break;
        };
        let mut simpler: HashMap<&str, Vec<&VersionResult>> = HashMap::new();
        let family = earlier.iter().filter(|other| is_one_family(other, line));
        for other in family.flat_map(|other| &other.versions) {
            simpler.entry(&other.key.version).or_default().push(other);
        }
        for version in line.versions.iter_mut().filter(|one| one.has_figure()) {
            let mut others = simpler.get(&*version.key.version).into_iter().flatten();
            let twin = others.find(|other| other.has_modules_of(version));
            version.same_as = twin.map(|twin| twin.key.line.feature_set);
        }
    }
}

fn is_one_family(one: &Line, other: &Line) -> bool {
    (&one.id.runtime, &one.id.mode) == (&other.id.runtime, &other.id.mode)
}

fn lines_of(points: Vec<Point>, dates: Vec<Vec<AsOf>>) -> Vec<Line> {
    let mut by_line: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (point, dates) in points.into_iter().zip(dates) {
        let line = by_line.entry(point.key.line.clone());
        line.or_default().push((point, dates));
    }
    let mut lines: Vec<Line> = by_line.into_values().map(Line::new).collect();
    find_same_builds(&mut lines);
    lines
}

/// A ranking for each date of `entries`. A runtime that has no figure for a date enters with that
/// of its latest earlier date, so that adding a date to one runtime drops no other.
fn by_date<'a>(
    feature_set: Option<FeatureSet>,
    entries: Vec<(&'a VersionResult, AsOf)>,
) -> Vec<DatedRanking<'a>> {
    let mut by_date: BTreeMap<Option<Date>, Vec<_>> = BTreeMap::new();
    for entry in entries.into_iter().filter(|(one, _)| one.point.has_mean()) {
        by_date.entry(entry.1.as_of).or_default().push(entry);
    }
    let mut latest = BTreeMap::new();
    let mut rankings = Vec::new();
    for (date, mut entries) in by_date {
        if date.is_some() {
            for (version, when) in entries {
                let line = &version.key.line;
                latest.insert((&line.runtime, &line.mode), (version, when));
            }
            entries = latest.values().cloned().collect();
        }
        let versions: Vec<_> = entries.iter().map(|(version, _)| *version).collect();
        let whens: BTreeMap<_, _> = entries.iter().map(|(one, when)| (&one.key, when)).collect();
        let mut ranking = Ranking::of(&versions);
        let mut dates = Vec::new();
        for entrant in &mut ranking.entrants {
            let when = whens[&entrant.version.key];
            let earlier = when.as_of.filter(|_| when.as_of != date);
            entrant
                .figure
                .caveats
                .extend(earlier.map(Caveat::EarlierDate));
            dates.push(AsOf {
                as_of: date,
                year: date.map(Date::year),
                ..when.clone()
            });
        }
        rankings.push(DatedRanking {
            feature_set,
            ranking,
            dates,
        });
    }
    rankings
}

impl Results {
    /// The results of a series on each host. `runs` are its counted ones, and both they and `dates`
    /// are oldest first.
    pub fn of(series: &Series, runs: Vec<RunResults>, dates: &[Dated]) -> Vec<Self> {
        let runs = scale::on_one_scale(series, runs);
        let measurements = runs.iter().flat_map(|run| &run.measurements);
        let engines = measurements
            .map(|one| (one.id.0, one.engine.clone()))
            .collect();
        let summary = |results: &RunResults| RunSummary {
            run: results.run.clone(),
            control: results.control(series),
            comparison: results.own_comparison(series),
        };
        let of_host = |(host, mut runs): (String, Vec<RunResults>)| {
            if !series.has_reference() {
                RunResults::hold_to_one_answer(&mut runs);
            }
            let points = points_of(&runs);
            let calendar = Calendar::of(&points, dates, &engines);
            Self {
                lines: lines_of(points, calendar.dates),
                runs: runs.iter().map(summary).collect(),
                successors: calendar.successors,
                ..Self::empty(series, &host)
            }
        };
        hosts::grouped(runs).into_iter().map(of_host).collect()
    }

    /// The results of a series that has no finished run on this host.
    pub fn empty(series: &Series, host: &str) -> Self {
        Self {
            series: series.clone(),
            host: host.to_owned(),
            lines: Vec::new(),
            runs: Vec::new(),
            successors: Vec::new(),
            are_named: false,
        }
    }

    /// Drops the runtimes' versions that `keep` refuses, and lets it alter the dates of the others.
    /// No figure changes.
    pub fn only(mut self, mut keep: impl FnMut(&mut VersionResult) -> bool) -> Self {
        for line in self.lines.iter_mut().filter(|line| !line.id.is_native()) {
            line.retain(&mut keep);
        }
        self.lines.retain(|line| !line.versions.is_empty());
        self
    }

    /// The lines of all but the native build.
    pub fn runtimes(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(|line| !line.id.is_native())
    }

    /// Whether a line has figures of its own, which the native build lacks where it is the reference.
    pub fn has_figures(&self, line: &Line) -> bool {
        !(line.id.is_native() && self.series.has_reference())
    }

    pub fn version(&self, key: &VersionKey) -> Option<&VersionResult> {
        let line = self.lines.iter().find(|line| line.id == key.line)?;
        line.versions.iter().find(|version| version.key == *key)
    }

    /// The feature sets of its runtimes. The one with the most figures comes first, as a report's
    /// headline is about that one, and `baseline` wins a tie.
    pub fn feature_sets(&self) -> Vec<FeatureSet> {
        let mut counts: BTreeMap<FeatureSet, usize> = BTreeMap::new();
        for line in self.runtimes() {
            *counts.entry(line.id.feature_set).or_default() += line.measured().count();
        }
        let mut sets: Vec<FeatureSet> = counts.keys().copied().collect();
        let precedence = |set: &FeatureSet| (counts[set], *set == FeatureSet::Baseline);
        let usual = sets.iter().copied().rev().max_by_key(precedence);
        sets.sort_by_key(|set| Some(*set) != usual);
        sets
    }

    /// The versions that compete on a feature set: all that were asked for by name, or else each
    /// runtime's newest that has a figure.
    pub fn entrants(&self, set: FeatureSet) -> Vec<&VersionResult> {
        let lines = || self.runtimes().filter(|line| line.id.feature_set == set);
        let all: Vec<_> = lines().flat_map(Line::measured).collect();
        let are_few_and_undated =
            all.len() <= MAX_NAMED && all.iter().all(|one| one.as_of().is_none());
        if self.are_named || are_few_and_undated {
            return all;
        }
        lines().filter_map(Line::newest).collect()
    }

    /// Whether it holds the times of programs from their start to their end.
    pub fn times_whole_programs(&self) -> bool {
        let measured = self.runtimes().flat_map(Line::measured);
        let cells = measured.flat_map(|version| version.point.cells());
        let mut timed = cells.filter_map(|(_, _, cell)| cell.values());
        self.series.measure.is_time() && timed.all(|values| values.is_whole_process)
    }

    /// Whether some of those programs were compiled ahead, and others while they were timed. Then
    /// `total` is the fair measure.
    pub fn mixes_compilation(&self) -> bool {
        let measured = self.runtimes().flat_map(Line::measured);
        let kinds: BTreeSet<bool> = measured
            .map(|one| one.extras.compile_ns.is_some())
            .collect();
        kinds.len() > 1 && self.times_whole_programs()
    }

    /// Each runtime and mode with all its feature sets.
    pub fn families(&self) -> impl Iterator<Item = Family<'_>> {
        let families = self.lines.chunk_by(is_one_family);
        families
            .filter(|lines| !lines[0].id.is_native())
            .map(Family::of)
    }

    /// The rankings of each date, on each feature set and on each runtime's best build.
    pub fn rankings(&self) -> Vec<DatedRanking<'_>> {
        let versions = || self.runtimes().flat_map(|line| &line.versions);
        let engine = |version: &VersionResult| version.point.latest().id.0;
        let dated = versions().filter(|one| one.as_of().is_some());
        let dated_engines: BTreeSet<i64> = dated.map(engine).collect();
        let mut by_build: BTreeMap<Option<FeatureSet>, Vec<_>> = BTreeMap::new();
        for version in versions() {
            let entries = by_build
                .entry(Some(version.key.line.feature_set))
                .or_default();
            entries.extend(version.dates.iter().map(|when| (version, when.clone())));
            if !dated_engines.contains(&engine(version)) {
                entries.push((version, AsOf::default()));
            }
        }
        let best_builds = self.families().flat_map(|family| family.best_builds());
        by_build.insert(
            None,
            best_builds.map(|best| (best.version, best.when)).collect(),
        );
        let of_build = |(set, entries)| by_date(set, entries);
        by_build.into_iter().flat_map(of_build).collect()
    }
}
