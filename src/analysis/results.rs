//! The tree of results of one series on one host. Every view, table, chart and page is drawn from it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
    sync::Arc,
};

use super::{
    builds::Family,
    calendar::{AsOf, Calendar},
    comparison::Comparison,
    hosts,
    line::Line,
    measurement::{Control, RunResults},
    point::{Point, VersionKey, points_of},
    scale,
    version::VersionResult,
};
use crate::model::{
    feature::FeatureSet,
    record::{Dated, Run, Series},
};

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
    /// The results of `total` for the same work, if these are the times of whole programs.
    pub total: Option<Rc<Self>>,
}

#[derive(Debug, Clone)]
pub struct RunSummary {
    pub run: Arc<Run>,
    pub control: Option<Control>,
    /// What a run of `compare` or `bisect` found: each later side against the first.
    pub comparisons: Vec<Comparison>,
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
            comparisons: results.own_comparisons(series),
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
            total: None,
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

    /// The run that gives most of a version's benchmarks.
    pub fn run_of(&self, version: &VersionResult) -> Option<&Run> {
        let mut runs = self.runs.iter().map(|one| &*one.run);
        runs.find(|run| run.run_id == version.origin.run_id)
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
}
