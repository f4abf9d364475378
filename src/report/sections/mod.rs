//! The report: which sections a series gets, and in what order. `text` and `page` write them out.

mod advice;
mod builds;
mod caveats;
mod charts;
mod details;
mod failures;
pub mod model;
mod operations;
mod outline;
mod provenance;
mod ranking;
mod shown;
pub mod text;
mod verdicts;
mod years;

use self::{
    model::{Chapter, Curves},
    outline::Outline,
};
use super::{table::Table, words};
use crate::{
    analysis::figures::{AsOf, FeatureSupport, Figures, Line, RunRow, Trend},
    model::record::{Host, NATIVE, Series},
};

pub const TITLE: &str = "WebAssembly runtimes over time";

/// All that the database holds on one series on one host.
pub struct StoredSeries {
    pub title: String,
    pub series: Series,
    /// Several, if the series was measured in shards.
    pub hosts: Vec<Host>,
    pub figures: Figures,
    pub runs: Vec<RunRow>,
    pub support: Vec<FeatureSupport>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    Text,
    Page,
}

/// The suite, and what sets this series apart from its others.
pub fn title(series: &Series) -> String {
    let mut traits = series.options.clone();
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
    /// Drops the runtimes and modes that are not `wanted`. The other figures do not change.
    pub fn narrow(&mut self, wanted: impl Fn(&str, &str) -> bool) {
        let is_kept = |runtime: &str, mode: &str| runtime == NATIVE || wanted(runtime, mode);
        let keep = |line: &Line| is_kept(&line.runtime, &line.mode);
        let figures = &mut self.figures;
        figures.by_version.retain(|row| keep(&row.place.line));
        figures.best_builds.retain(|row| keep(&row.place.line));
        figures.by_feature_set.retain(|row| keep(&row.place.line));
        figures.ranking.retain(|row| keep(&row.place.line));
        figures.by_benchmark.retain(|row| keep(&row.place.line));
        figures.failures.retain(|row| keep(&row.place.line));
        figures.metrics.retain(|row| keep(&row.place.line));
        figures.advice.retain(|row| keep(&row.place.line));
        figures.scaling.retain(|row| keep(&row.place.line));
        figures.year_over_year.retain(|row| keep(&row.line));
        figures.steps.retain(|row| keep(&row.line));
        figures.trend.retain(|row| keep(&row.point.place.line));
        self.support.retain(|row| is_kept(&row.runtime, &row.mode));
    }

    pub fn machines(&self) -> String {
        match &self.hosts[..] {
            [host] => host.cpu.clone(),
            hosts => words::count(hosts.len(), "host"),
        }
    }

    /// The main chart, with a title that lets it stand alone.
    pub fn trend_chart(&self) -> (String, Curves) {
        let outline = Outline::of(self);
        let title = format!(
            "{}, {} build, on {}",
            title(&self.series),
            outline.usual_set,
            self.machines()
        );
        let chart = charts::slowdown(&outline, &Vec::from_iter(outline.leading()));
        (title, chart)
    }

    pub fn chapter(&self, medium: Medium) -> Chapter {
        let outline = &Outline::of(self);
        let mut sections = vec![verdicts::section(outline)];
        sections.extend(years::sections(outline));
        sections.extend(builds::sections(outline));
        sections.extend(operations::sections(outline));
        if medium == Medium::Page {
            sections.extend(details::sections(outline));
        }
        sections.extend([
            failures::section(outline),
            caveats::section(outline),
            provenance::section(outline),
        ]);
        sections.retain(|section| !section.panels.is_empty());
        let lead = format!(
            "Measured on {}. A slowdown is time over that of {}, as a geometric mean over \
             benchmarks, so lower is better. Brackets hold 95% intervals, and \"n of N\" is how \
             many benchmarks a figure covers.",
            self.machines(),
            outline.reference
        );
        Chapter {
            title: self.title.clone(),
            lead,
            sections,
        }
    }
}

/// The report for programs. It holds the rows of `trend`, and those of `by_version` that stand for
/// no date.
pub fn rows(all_series: &[StoredSeries]) -> Table {
    let mut rows: Vec<Trend> = Vec::new();
    for outline in all_series.iter().map(Outline::of) {
        for trend in &outline.trends {
            rows.extend(trend.dates.iter().copied().cloned());
            rows.extend(trend.undated().map(|point| Trend {
                point: point.clone(),
                when: AsOf::default(),
            }));
        }
    }
    Table::of_all_fields(rows)
}
