//! The report: which sections a series gets, and in what order. `text` and `page` write them out.

pub mod benchmarks;
mod builds;
mod compared;
mod details;
mod failures;
pub mod flat;
mod gaps;
pub mod model;
mod opening;
pub mod outline;
mod provenance;
pub mod text;
mod versions;

use std::collections::{BTreeMap, BTreeSet};

use self::{
    model::{Section, Tool, View},
    outline::Outline,
};
use super::{measures, words};
use crate::{
    analysis::figures::{ConfigurationKey, FeatureSupport, Figures, RunRow},
    model::{
        feature::FeatureSet,
        record::{Host, Kind, NATIVE, Series},
    },
};

/// All that a report shows of one series on one host.
pub struct StoredSeries {
    pub title: String,
    pub series: Series,
    /// Several, if the series was measured in shards.
    pub hosts: Vec<Host>,
    pub figures: Figures,
    /// The series of `total` for the same work, if this one is of `time`.
    pub total: Option<(Series, Figures)>,
    pub runs: Vec<RunRow>,
    /// What the recipes of its runs say against their figures.
    pub caveats: BTreeSet<String>,
    pub support: Vec<FeatureSupport>,
    /// What its suite is, where the suite says so.
    pub about: Option<String>,
    /// What each benchmark does, where its suite says so.
    pub descriptions: BTreeMap<String, String>,
    /// Every runtime that has a figure in the report on this host, in this series or another.
    pub engines: BTreeSet<String>,
    /// Whether its versions were asked for by name, so that each of them is ranked.
    pub has_named_versions: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    Text,
    Page,
}

/// The suite, and what sets this series apart from its others.
pub fn title(series: &Series) -> String {
    let mut traits = series.options.clone();
    traits.extend(series.arguments.clone());
    match series.selection.as_str() {
        "quick" => traits.push("quick".to_owned()),
        "some" => traits.push(words::count(series.benchmarks.len(), "benchmark")),
        _ => {}
    }
    if series.copies > 1 {
        traits.push(format!("{} copies", series.copies));
    }
    if traits.is_empty() {
        series.suite.clone()
    } else {
        format!("{} ({})", series.suite, traits.join(", "))
    }
}

impl StoredSeries {
    /// Drops the versions that are not `wanted`. The figures of the others do not change.
    pub fn narrow(&mut self, wanted: impl Fn(&ConfigurationKey) -> bool) {
        let keep = |place: &ConfigurationKey| place.line.runtime == NATIVE || wanted(place);
        let figures = &mut self.figures;
        figures.measures.retain(|row| keep(&row.place));
        figures.measure_trend.retain(|row| keep(&row.point.place));
        figures.measures_by_benchmark.retain(|row| keep(&row.place));
        figures.best_builds.retain(|row| keep(&row.place));
        figures.by_feature_set.retain(|row| keep(&row.place));
        figures.failures.retain(|row| keep(&row.place));
        let places = figures.measures.iter().map(|row| &row.place);
        let kept = BTreeSet::from_iter(places.map(|place| (&place.line, &place.version)));
        figures.changes.retain(|row| {
            let ends = [&row.from_version, &row.to_version];
            ends.iter()
                .all(|version| kept.contains(&(&row.line, version)))
        });
    }

    pub fn is_comparison(&self) -> bool {
        self.series.kind != Kind::Run
    }

    /// Its feature sets. The one with the most figures comes first, and baseline wins a tie.
    pub fn feature_sets(&self) -> Vec<FeatureSet> {
        let mut counts: BTreeMap<FeatureSet, usize> = BTreeMap::new();
        for row in &self.figures.measures {
            if row.place.line.runtime != NATIVE {
                let count = counts.entry(row.place.line.feature_set).or_default();
                *count += usize::from(row.amount.value.is_some());
            }
        }
        let mut sets = Vec::from_iter(counts.keys().copied());
        let merit = |set: &FeatureSet| (counts[set], *set == FeatureSet::Baseline);
        let usual = sets.iter().copied().rev().max_by_key(merit);
        sets.sort_by_key(|set| Some(*set) != usual);
        sets
    }

    /// Where it was measured, as a sentence.
    pub fn machine(&self) -> String {
        match &self.hosts[..] {
            [host] => format!("Measured on {}.", host.cpu),
            hosts => format!("Measured on {}.", words::count(hosts.len(), "host")),
        }
    }

    /// Its title and its measure.
    pub fn heading(&self) -> String {
        format!("{}: {}", self.title, measures::name(self.series.measure))
    }

    /// The view of a series that `compare` or `bisect` made.
    pub fn comparison(&self) -> View {
        compared::view(self)
    }
}

impl Outline<'_> {
    /// What its figures are, as a sentence.
    pub fn meaning(&self) -> String {
        words::capitalised(&measures::meaning(self.series)) + "."
    }

    fn lead(&self) -> String {
        let mean = match self.series.counted().len() {
            0 | 1 => String::new(),
            count => format!(" Each figure is a geometric mean of up to {count} benchmarks."),
        };
        format!(
            "{}{mean} Brackets hold 95% intervals. The {} build.",
            self.meaning(),
            self.set
        )
    }

    fn page_sections(&self) -> Vec<Section> {
        let tool = |tool, title: &str, lead: &str| Section {
            tool: Some(tool),
            ..Section::new(title, lead, None)
        };
        let mut sections = vec![opening::ranking_table(self), versions::changes(self)];
        if self.measured().nth(1).is_some() {
            let lead = "Each benchmark's change from A to B, the greatest gain first.";
            sections.push(tool(Tool::Compare, "Compare two versions", lead));
        }
        if self.series.benchmarks.len() > 1 {
            sections.push(benchmarks::table(self));
            let lead = "One benchmark on every version that has a figure.";
            sections.extend(
                self.measured()
                    .next()
                    .map(|_| tool(Tool::History, "One benchmark's history", lead)),
            );
        }
        sections.extend(benchmarks::sections(self));
        sections.extend(builds::sections(self));
        sections.extend([
            versions::in_full(self),
            details::in_passing(self),
            details::support(self),
            failures::section(self, Medium::Page).folded(),
            provenance::section(self),
        ]);
        sections
    }

    /// The first has no title, as it is the table of the answer.
    fn text_sections(&self) -> Vec<Section> {
        let mut sections = vec![versions::in_brief(self), versions::years(self)];
        if benchmarks::are_worth_printing(self) {
            sections.push(benchmarks::table(self));
        }
        sections.extend(benchmarks::sections(self));
        sections.extend(builds::sections(self));
        sections.push(failures::section(self, Medium::Text));
        sections
    }

    pub fn view(&self, medium: Medium) -> View {
        let mut sections = match medium {
            Medium::Page => self.page_sections(),
            Medium::Text => self.text_sections(),
        };
        sections.retain(|section| !section.is_empty());
        View {
            title: self.stored.heading(),
            lead: self.lead(),
            machine: self.stored.machine(),
            ranking: opening::ranking(self),
            answer: opening::sentences(self),
            steps: opening::steps(self),
            notes: gaps::notes(self, medium),
            sections,
        }
    }
}
