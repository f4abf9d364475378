//! What the page's chart and the image share: where each version stands in time, and how a runtime
//! is drawn.

use std::collections::BTreeSet;

use serde::Serialize;

use super::scale::{TimeScale, Units};
use crate::{
    analysis::{Results, VersionResult},
    model::{
        date::Date,
        measure::{Measure, Quantity},
    },
    report::{
        sections::{
            builds::BEST_BUILD,
            outline::{Labelled, Outline, figure_cell},
        },
        words,
    },
};

/// Each colour on a light and on a dark ground. The hues are Okabe and Ito's, which stay apart
/// under the common kinds of colour blindness.
const COLOURS: [[&str; 2]; 8] = [
    ["#0072b2", "#4a9be0"],
    ["#d55e00", "#f0803c"],
    ["#009e73", "#2cc59a"],
    ["#c2629a", "#e08fbd"],
    ["#d99400", "#f0b429"],
    ["#3fa5df", "#9bd6fa"],
    ["#3b4048", "#d3d8de"],
    ["#8a7d00", "#e6dc5a"],
];
/// The marks that tell runtimes apart without colour. Their number shares no factor with that of
/// the colours, so a colour that is used again has another shape.
const SHAPES: [&str; 7] = [
    "M-4.2 0a4.2 4.2 0 1 0 8.4 0a4.2 4.2 0 1 0-8.4 0",
    "M-3.8-3.8h7.6v7.6h-7.6z",
    "M0-5L4.9 3.7H-4.9z",
    "M0-5.3L5.3 0L0 5.3L-5.3 0z",
    "M0 5L4.9-3.7H-4.9z",
    "M-1.6-5h3.2v3.4h3.4v3.2h-3.4v3.4h-3.2v-3.4h-3.4v-3.2h3.4z",
    "M-4.2-4.4H4.2L1 0L4.2 4.4H-4.2L-1 0z",
];

#[derive(Clone, Copy, Serialize)]
pub struct Style {
    pub colours: [&'static str; 2],
    pub shape: &'static str,
}

impl Style {
    pub fn number(index: usize) -> Self {
        Self {
            colours: COLOURS[index % COLOURS.len()],
            shape: SHAPES[index % SHAPES.len()],
        }
    }
}

pub fn units(measure: Measure) -> Units {
    const KIB: f64 = 1024.0;
    match measure.quantity() {
        _ if measure.is_time() => &[(1.0, "×")],
        Quantity::Nanoseconds => &[(1.0, " ns"), (1e3, " µs"), (1e6, " ms"), (1e9, " s")],
        Quantity::Bytes => &[(1.0, " B"), (KIB, " KiB"), (KIB * KIB, " MiB")],
        Quantity::RequestsPerSecond => &[(1.0, "/s"), (1e3, "k/s")],
    }
}

/// The level that figures are set against, which is drawn as a dashed line.
#[derive(Serialize)]
pub struct Level {
    pub name: String,
    pub value: f64,
}

pub fn level(outline: &Outline) -> Option<Level> {
    if outline.series.has_reference() {
        return Some(Level {
            name: outline.series.reference.clone(),
            value: 1.0,
        });
    }
    let native = outline.native_with_figure()?;
    Some(Level {
        name: native.name(),
        value: native.figure.amount?.value,
    })
}

/// A version's figure at the end of its line. It says so if it covers fewer benchmarks than it might.
pub fn label(labelled: &Labelled) -> String {
    let figure = figure_cell(labelled);
    let coverage = labelled.figure.coverage;
    let mark = if figure.caveats.is_empty() {
        ""
    } else {
        words::CAVEAT_MARK
    };
    let partial = coverage
        .is_partial()
        .then(|| format!(" on {}", words::coverage(coverage)));
    format!("{}{mark}{}", figure.text, partial.unwrap_or_default())
}

/// Each runtime's best builds, as the points of one line.
pub struct BestBuilds<'a> {
    results: &'a Results,
    lines: Vec<Vec<VersionResult>>,
}

impl<'a> BestBuilds<'a> {
    pub fn of(results: &'a Results) -> Self {
        let mut lines: Vec<_> = results.families().map(|one| one.best_versions()).collect();
        lines.retain(|line| !line.is_empty());
        Self { results, lines }
    }

    /// Runtime by runtime, oldest first. Each label names its feature set.
    pub fn labelled(&self) -> Vec<Labelled<'_>> {
        let all: Vec<Labelled> = self.results.runtimes().flat_map(Labelled::all_of).collect();
        let mut labelled = Vec::new();
        for best in self.lines.iter().flatten() {
            let own = all.iter().find(|one| one.key == best.key);
            labelled.extend(own.map(|own| Labelled {
                result: best,
                label: format!("{} on {}", own.label, best.key.line.feature_set),
                ..own.clone()
            }));
        }
        labelled
    }

    /// Says which build each point is of, since a chart has room to label only the last.
    pub fn key(&self) -> String {
        let mut sentences = vec![format!("The best build: {}", BEST_BUILD.to_lowercase())];
        for line in &self.lines {
            let stretches = line.chunk_by(|one, other| one.key.line == other.key.line);
            let each: Vec<String> = stretches
                .map(|all| {
                    format!(
                        "{} from {}",
                        all[0].key.line.feature_set, all[0].key.version
                    )
                })
                .collect();
            let engine = words::line(&line[0].key.line);
            sentences.push(format!("For {engine} it is {}.", words::and(&each)));
        }
        sentences.join(" ")
    }
}

/// One of the positions of a version along the axis of time.
#[derive(Serialize)]
pub struct Spot {
    /// From 0 to 1.
    pub at: f64,
    pub date: Option<Date>,
    pub stand_in: bool,
    /// A line to a version with no date would claim an order in time that nothing shows.
    pub is_joined: bool,
}

/// Versions stand at their as-of dates if all have one, and else at their release dates.
pub struct Timeline<'a> {
    by_as_of: bool,
    pub scale: TimeScale<'a>,
}

impl<'a> Timeline<'a> {
    pub fn of(versions: &[&'a Labelled]) -> Self {
        let by_as_of = versions.iter().all(|labelled| !labelled.dates.is_empty());
        let mut points = Vec::new();
        for labelled in versions {
            let version = labelled.key.version.as_str();
            points.extend(
                dates(labelled, by_as_of)
                    .into_iter()
                    .map(|(date, _)| (date, version)),
            );
        }
        Self {
            by_as_of,
            scale: TimeScale::over(points.into_iter()),
        }
    }

    pub fn spots(&self, labelled: &Labelled) -> Vec<Spot> {
        let spot = |(date, stand_in): (Option<Date>, bool)| Spot {
            at: self.scale.at(date, &labelled.key.version),
            date,
            stand_in,
            is_joined: date.is_some() || !self.scale.has_dates(),
        };
        dates(labelled, self.by_as_of)
            .into_iter()
            .map(spot)
            .collect()
    }

    pub fn caption(&self) -> &'static str {
        match (self.by_as_of, self.scale.has_dates()) {
            (true, _) => "The latest release on each date.",
            (false, true) => "By release date.",
            (false, false) => "By version.",
        }
    }
}

/// A version's dates, each with whether it stood in for another then.
fn dates(labelled: &Labelled, by_as_of: bool) -> BTreeSet<(Option<Date>, bool)> {
    if by_as_of {
        labelled
            .dates
            .iter()
            .map(|when| (when.as_of, when.stand_in))
            .collect()
    } else {
        [(labelled.released, false)].into()
    }
}
