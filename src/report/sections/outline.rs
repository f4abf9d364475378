//! The results on one feature set, arranged for showing: labelled versions, the best line first.

use std::ops::Deref;

use super::subject::Subject;
use crate::{
    analysis::{Line, Ranking, Results, VersionKey, VersionResult},
    model::{feature::FeatureSet, names::some_of, record::Series},
    report::{document::Cell, measures, words},
};

/// Follows a version that only ever stood in for another.
pub const STAND_IN: &str = "*";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    Text,
    Page,
}

/// A version with the names that it is shown under.
#[derive(Clone)]
pub struct Labelled<'a> {
    pub result: &'a VersionResult,
    pub line: &'a Line,
    /// Its runtime and mode. It is empty for the native build, which no filter hides.
    pub engine: String,
    /// Its version, marked if it is a stand-in on any date, and with its source if it has two.
    pub label: String,
}

impl Deref for Labelled<'_> {
    type Target = VersionResult;

    fn deref(&self) -> &VersionResult {
        self.result
    }
}

impl<'a> Labelled<'a> {
    /// The versions of a line, oldest first.
    pub fn all_of(line: &'a Line) -> Vec<Self> {
        let engine = if line.id.is_native() {
            String::new()
        } else {
            words::line(&line.id)
        };
        let mut all = Vec::new();
        for twins in line
            .versions
            .chunk_by(|a, b| a.key.version == b.key.version)
        {
            for result in twins {
                let mut label = result.key.version.clone();
                if result.dates.iter().any(|when| when.stand_in) {
                    label += STAND_IN;
                }
                if twins.len() > 1 {
                    label += &format!(" ({})", result.key.source);
                }
                all.push(Self {
                    result,
                    line,
                    engine: engine.clone(),
                    label,
                });
            }
        }
        all
    }

    pub fn name(&self) -> String {
        format!("{} {}", self.engine, self.label).trim().to_owned()
    }

    /// Its name, with its version in smaller print.
    pub fn name_cell(&self) -> Cell {
        match self.engine.as_str() {
            "" => self.name().into(),
            engine => Cell::from(engine).with(&self.label),
        }
    }
}

/// A version's figure with all that bears on it, or why it has none.
pub fn figure_cell(version: &VersionResult) -> Cell {
    let figure = &version.figure;
    let Some(amount) = figure.amount else {
        return Cell::absent(words::no_figure(version.status));
    };
    let mut caveats = words::caveats(&figure.caveats);
    if version.origin.missing_shards.is_empty() && !figure.left_out.is_empty() {
        caveats.push(format!(
            "a mean of {} benchmarks, without {}",
            words::coverage(figure.coverage),
            some_of(&figure.left_out, 4)
        ));
    }
    if amount.interval.is_none() {
        caveats.push("one round gives no interval".to_owned());
    }
    Cell::amount(amount).with_caveats(caveats)
}

/// Some versions by runtime, from `all` that are shown. A runtime's name alone stands for all of
/// its versions, if it has several.
pub fn names(all: &[Labelled], is_named: impl Fn(&Labelled) -> bool) -> String {
    let mut names = Vec::new();
    for line in all.chunk_by(|one, other| one.key.line == other.key.line) {
        let runtime = words::line(&line[0].key.line);
        let named = line.iter().filter(|one| is_named(one));
        match named.map(|one| &one.key.version).collect::<Vec<_>>() {
            versions if versions.is_empty() => {}
            versions if versions.len() == line.len() && line.len() > 1 => names.push(runtime),
            versions => names.push(format!("{runtime} {}", words::versions(&versions))),
        }
    }
    names.join(", ")
}

pub struct Outline<'a> {
    pub subject: &'a Subject,
    pub results: &'a Results,
    pub series: &'a Series,
    pub set: FeatureSet,
    /// Line by line, oldest first. The lines are in the order of the ranking, and then by name.
    pub versions: Vec<Labelled<'a>>,
    /// The native build, if it ran. Where it is the reference, its figure is not shown.
    pub native: Option<Labelled<'a>>,
    /// None unless several versions compete.
    pub ranking: Option<Ranking<'a>>,
    /// Whether the ranking is of `total`, because `time` would be unfair.
    pub is_ranked_by_total: bool,
}

impl<'a> Outline<'a> {
    /// An outline for each feature set, or for the first alone, which the headline is about.
    pub fn all(subject: &'a Subject, every_set: bool) -> Vec<Self> {
        let sets = subject.results.feature_sets().into_iter();
        let sets = sets.take(if every_set { usize::MAX } else { 1 });
        sets.map(|set| Self::of(subject, set)).collect()
    }

    pub fn of(subject: &'a Subject, set: FeatureSet) -> Self {
        let results = &subject.results;
        let mut entrants = results.entrants(set);
        entrants.retain(|_| results.series.measure.depends_on_runtime());
        let by_total = results.by_total(&entrants);
        let is_ranked_by_total = by_total.is_some();
        let ranking = by_total.unwrap_or_else(|| Ranking::of(&entrants));
        let mut lines: Vec<&Line> = results.runtimes().collect();
        lines.retain(|line| line.id.feature_set == set);
        lines.sort_by_key(|line| {
            let mut ranked = ranking.entrants.iter();
            let rank = ranked.position(|one| one.version.key.line == line.id);
            rank.unwrap_or(usize::MAX)
        });
        let native = results.lines.iter().find(|line| line.id.is_native());
        Self {
            subject,
            results,
            series: &results.series,
            set,
            versions: lines.into_iter().flat_map(Labelled::all_of).collect(),
            native: native.and_then(|line| Labelled::all_of(line).pop()),
            is_ranked_by_total,
            ranking: (ranking.entrants.len() > 1).then_some(ranking),
        }
    }

    /// What its figures are, as a sentence.
    pub fn meaning(&self) -> String {
        words::capitalised(&measures::meaning(self.series)) + "."
    }

    /// The title of a benchmark's times. A program that prints a rate has the time of one of the
    /// things that it counts, which is not how long it ran.
    pub fn time_title(&self) -> &'static str {
        if self.results.times_whole_programs() {
            "Time"
        } else {
            "Time per operation"
        }
    }

    /// Which build its figures are of, as a sentence that follows another.
    pub fn build(&self) -> String {
        match self.set {
            FeatureSet::Custom => String::new(),
            set => format!(" The {set} build."),
        }
    }

    /// The versions of each line.
    pub fn lines(&self) -> impl Iterator<Item = &[Labelled<'a>]> {
        self.versions
            .chunk_by(|one, other| one.key.line == other.key.line)
    }

    /// The versions that have a figure, line by line.
    pub fn measured(&self) -> impl Iterator<Item = &Labelled<'a>> {
        self.versions.iter().filter(|one| one.has_figure())
    }

    /// The native build, in a series in which it has a figure of its own.
    pub fn native_with_figure(&self) -> Option<&Labelled<'a>> {
        let native = self.native.as_ref()?;
        (native.has_figure() && self.results.has_figures(native.line)).then_some(native)
    }

    /// The versions that are ranked, best first.
    pub fn ranked(&self) -> Vec<&Labelled<'a>> {
        let entrants = self.ranking.iter().flat_map(|ranking| &ranking.entrants);
        let find = |key: &VersionKey| self.versions.iter().find(|one| one.key == *key);
        entrants.filter_map(|one| find(&one.version.key)).collect()
    }

    /// The versions that are set side by side: those that are ranked, and then each other line's
    /// newest that has a figure, or else a value on any benchmark.
    pub fn current(&self) -> Vec<&Labelled<'a>> {
        let mut current = self.ranked();
        for line in self.lines() {
            if current.iter().all(|one| one.engine != line[0].engine) {
                let newest = line.iter().rfind(|one| one.has_figure());
                current.extend(newest.or_else(|| line.iter().rfind(|one| one.has_any_value())));
            }
        }
        current
    }
}
