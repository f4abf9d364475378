//! The report: which sections a series gets, and in what order. `text` and `page` write them out.

mod builds;
mod charts;
mod details;
mod failures;
pub mod model;
mod operations;
mod outline;
mod provenance;
pub mod text;
mod verdicts;
mod years;

use self::{
    model::{Chapter, Curves},
    outline::Outline,
};
use super::{table::Table, words};
use crate::{
    analysis::figures::{AsOf, FeatureSupport, Figures, RunRow, Trend},
    model::record::{Host, NATIVE, Series},
};

pub const TITLE: &str = "WebAssembly runtimes over time";

/// All that the database holds on one series on one host.
pub struct Subject {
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
    traits.extend((series.selection == "quick").then(|| "quick".to_owned()));
    traits.extend(
        (series.selection == "some").then(|| words::count(series.benchmarks.len(), "benchmark")),
    );
    traits.extend((series.copies > 1).then(|| format!("{} copies", series.copies)));
    if traits.is_empty() {
        series.suite.clone()
    } else {
        format!("{} ({})", series.suite, traits.join(", "))
    }
}

impl Subject {
    /// Drops the runtimes and modes that are not `wanted`. The figures of the others do not change.
    pub fn narrow(&mut self, wanted: impl Fn(&str, &str) -> bool) {
        let keep = |runtime: &str, mode: &str| runtime == NATIVE || wanted(runtime, mode);
        let figures = &mut self.figures;
        macro_rules! narrow {
            ($($view:ident)+ => $line:tt) => { $(narrow!($view $line);)+ };
            ($view:ident [$($line:tt)+]) => { figures.$view.retain(|row| keep(&row.$($line)+.runtime, &row.$($line)+.mode)) };
        }
        narrow!(by_version best_builds by_feature_set ranking by_benchmark failures metrics advice scaling => [place.line]);
        narrow!(year_over_year steps => [line]);
        narrow!(trend => [point.place.line]);
        self.support.retain(|row| keep(&row.runtime, &row.mode));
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
        (
            title,
            charts::slowdown(&outline, &Vec::from_iter(outline.leading())),
        )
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
            provenance::caveats(outline),
            provenance::section(outline),
        ]);
        sections.retain(|section| !section.panels.is_empty());
        let lead = format!(
            "Measured on {}. A slowdown is time over that of {}, as a geometric mean over benchmarks, so lower is better. \
             Brackets hold 95% intervals, and \"n of N\" is how many benchmarks a figure covers.",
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

/// For programs: the rows of `trend`, and those of `by_version` that stand for no date.
pub fn rows(subjects: &[Subject]) -> Table {
    let mut rows: Vec<Trend> = Vec::new();
    for outline in subjects.iter().map(Outline::of) {
        for track in &outline.tracks {
            rows.extend(track.dates.iter().copied().cloned());
            rows.extend(track.undated().map(|point| Trend {
                point: point.clone(),
                when: AsOf::default(),
            }));
        }
    }
    Table::of_all_fields(rows)
}
