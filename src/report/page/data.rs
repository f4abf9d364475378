//! All that the page's script is given. `script/types.d.ts` describes it from the other side.
//!
//! Figures come already worded, so that the page and the terminal cannot differ. Their numbers
//! serve only to place marks and to be copied.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{
    chart::{self, BestBuilds, Level, Spot, Style, Timeline},
    pairs::{self, Pairs},
    scale::{Tick, Units},
    texts::Texts,
};
use crate::{
    analysis::Amount,
    model::{
        measure::{Measure, Quantity},
        names::Named,
    },
    report::{
        comparison,
        document::{Cell, Number, Tool, View},
        measures,
        sections::{
            self,
            benchmarks::{name_cell, own_caveats, time_cell},
            outline::{Labelled, Medium, Outline, figure_cell},
            overview,
            subject::Subject,
        },
        words,
    },
};

/// A value and the ends of its interval, to six digits.
type Mark = [Option<f64>; 3];

fn mark(amount: Option<Amount>) -> Mark {
    let ends = amount.map(|one| [Some(one.value), one.low(), one.high()]);
    ends.unwrap_or_default()
        .map(|end| end.map(words::to_six_digits))
}

/// One benchmark on one version: its mark, its figure or failure, its time, and its caveats.
#[derive(Serialize)]
struct Value(Mark, String, Option<TimeCell>, Vec<usize>);

/// The two fields of a cell that a time has. A page may hold a hundred thousand of these.
#[derive(Serialize)]
struct TimeCell {
    text: String,
    number: Option<Number>,
}

/// A version's figure as a chart draws it.
#[derive(Serialize)]
struct Point {
    engine: String,
    version: String,
    mark: Mark,
    figure: Cell,
    /// Its figure, for a chart.
    label: String,
    /// The rest of what a chart says when it is pointed at.
    facts: Vec<String>,
    spots: Vec<Spot>,
}

#[derive(Serialize)]
struct ChartVersion {
    #[serde(flatten)]
    point: Point,
    values: Vec<Option<Value>>,
}

/// The chart of the best builds, which has its own dates.
#[derive(Serialize)]
struct BestChart {
    ticks: Vec<Tick>,
    caption: String,
    all: Vec<Point>,
}

/// The versions of a view that have a figure, for its charts and tools.
#[derive(Serialize)]
struct Versions {
    meaning: String,
    time_title: &'static str,
    /// That of the marks, as a cell's number spells it.
    unit: &'static str,
    units: Units,
    higher_is_better: bool,
    level: Option<Level>,
    /// The native build's values, in a series in which it is not the reference.
    native: Option<Vec<Option<Value>>>,
    ticks: Vec<Tick>,
    caption: &'static str,
    benchmarks: Vec<Cell>,
    /// Line by line, oldest first.
    all: Vec<ChartVersion>,
    /// The indexes of those that are set side by side, best first.
    current: Vec<usize>,
    pairs: Pairs,
}

/// A view, with what the reader chooses it by.
#[derive(Serialize)]
struct PageView {
    suite: String,
    measure: Measure,
    measure_name: String,
    features: &'static str,
    #[serde(flatten)]
    view: View,
    versions: Option<Versions>,
    best: Option<BestChart>,
}

#[derive(Serialize)]
pub struct Page {
    /// How each runtime that has a figure is drawn.
    styles: BTreeMap<String, Style>,
    verdicts: Vec<Cell>,
    views: Vec<PageView>,
    caveats: Texts,
}

fn facts(version: &Labelled) -> Vec<String> {
    let change = version.line.change_to(version).map(|one| {
        let change = Cell::verdict(one.change.ratio()).whole();
        format!("From {}: {change}", one.from.version)
    });
    let released = version.released.map(|date| format!(", released {date}"));
    let origin = format!(
        "From {}{}",
        version.key.source,
        released.unwrap_or_default()
    );
    change.into_iter().chain([origin]).collect()
}

fn point(version: &Labelled, timeline: &Timeline, facts: Vec<String>) -> Point {
    Point {
        engine: version.engine.clone(),
        version: version.label.clone(),
        mark: mark(version.figure.amount),
        figure: figure_cell(version),
        label: chart::label(version),
        facts,
        spots: timeline.spots(version),
    }
}

fn best_chart(subject: &Subject) -> BestChart {
    let best = BestBuilds::of(&subject.results);
    let all = best.labelled();
    let timeline = Timeline::of(&all.iter().collect::<Vec<_>>());
    BestChart {
        ticks: timeline.scale.ticks(),
        caption: format!("{} {}", best.key(), timeline.caption()),
        all: (all.iter().map(|one| point(one, &timeline, Vec::new()))).collect(),
    }
}

fn values(outline: &Outline, version: &Labelled, caveats: &mut Texts) -> Vec<Option<Value>> {
    let value = |name: &String| {
        let result = version.benchmarks.get(name)?;
        let figure = match result.amount {
            Some(amount) => measures::amount(amount),
            None => words::no_figure(result.status),
        };
        let caveats = caveats.indexes(own_caveats(result));
        Some(Value(
            mark(result.amount),
            figure,
            time_cell(result).map(|Cell { text, number, .. }| TimeCell { text, number }),
            caveats,
        ))
    };
    outline.series.benchmarks.iter().map(value).collect()
}

/// None if no version has a figure.
fn versions(outline: &Outline, pairs: Pairs, caveats: &mut Texts) -> Option<Versions> {
    let measured: Vec<&Labelled> = outline.measured().collect();
    measured.first()?;
    let timeline = Timeline::of(&measured);
    let all = measured.iter().map(|version| ChartVersion {
        point: point(version, &timeline, facts(version)),
        values: values(outline, version, caveats),
    });
    let index_of = |version: &Labelled| measured.iter().position(|one| one.key == version.key);
    let measure = outline.series.measure;
    let benchmarks = outline.series.benchmarks.iter();
    Some(Versions {
        all: all.collect(),
        meaning: outline.meaning(),
        time_title: outline.time_title(),
        unit: measures::unit(measure),
        units: chart::units(measure),
        higher_is_better: measure.quantity() == Quantity::RequestsPerSecond,
        level: chart::level(outline),
        native: (outline.native_with_figure()).map(|native| values(outline, native, caveats)),
        ticks: timeline.scale.ticks(),
        caption: timeline.caption(),
        benchmarks: benchmarks.map(|name| name_cell(outline, name)).collect(),
        current: outline.current().into_iter().filter_map(index_of).collect(),
        pairs,
    })
}

impl Page {
    /// It has a view for each feature set of each subject.
    pub fn of(subjects: &[Subject]) -> Self {
        let mut caveats = Texts::default();
        let mut engines = BTreeSet::new();
        let mut views = Vec::new();
        for subject in subjects {
            let measure = subject.results.series.measure;
            let page_view = |features, view: View, versions| PageView {
                suite: subject.title.clone(),
                measure,
                measure_name: words::capitalised(measures::name(measure)),
                features,
                best: (view.sections.iter())
                    .any(|section| matches!(section.tool, Some(Tool::Best)))
                    .then(|| best_chart(subject)),
                view,
                versions,
            };
            if subject.is_comparison() {
                views.push(page_view("", comparison::view(subject), None));
                continue;
            }
            let outlines = Outline::all(subject, true);
            for (outline, pairs) in outlines.iter().zip(pairs::of(&outlines, &mut caveats)) {
                engines.extend(outline.measured().map(|one| one.engine.clone()));
                let mut view = sections::view(outline, Medium::Page);
                let overviews = [overview::every_measure, overview::every_host];
                let overviews = overviews.map(|section| section(outline, subjects));
                let after_ranking = usize::from(outline.ranking.is_some());
                let place = after_ranking..after_ranking;
                view.sections.splice(place, overviews.into_iter().flatten());
                views.push(page_view(
                    outline.set.name(),
                    view,
                    versions(outline, pairs, &mut caveats),
                ));
            }
        }
        Self {
            styles: engines.into_iter().zip((0..).map(Style::number)).collect(),
            verdicts: pairs::verdicts(),
            views,
            caveats,
        }
    }
}
