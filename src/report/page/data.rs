//! All that the page's script is given. `script/types.d.ts` describes it from the other side.
//!
//! Figures come already worded, so that the page and the terminal cannot differ. Their numbers
//! serve only to place marks.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use super::{
    chart::{self, Level, Spot, Style, Timeline, Units},
    pairs::{self, Compare, Pairs},
    scale::Tick,
};
use crate::{
    analysis::measure_rows::{Amount, ChangeKind},
    model::{
        feature::FeatureSet,
        measure::{Measure, Quantity},
        names::Named,
    },
    report::{
        measures,
        sections::{
            Medium, StoredSeries,
            benchmarks::{Times, name_cell, own_caveats},
            model::{GridCell, View},
            outline::{Outline, Shown, TrendLine},
        },
        words,
    },
};

/// Texts that many figures share, each kept once.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Texts {
    all: Vec<String>,
    #[serde(skip)]
    known: BTreeMap<String, usize>,
}

impl Texts {
    pub fn indexes(&mut self, texts: &[String]) -> Vec<usize> {
        let index = |text: &String| {
            *self.known.entry(text.clone()).or_insert_with(|| {
                self.all.push(text.clone());
                self.all.len() - 1
            })
        };
        texts.iter().map(index).collect()
    }
}

/// A value and the ends of its interval, as exactly as a chart can show them.
type Mark = [Option<f64>; 3];

fn mark(amount: &Amount) -> Mark {
    [amount.value, amount.low, amount.high].map(|value| format!("{:.3e}", value?).parse().ok())
}

/// One benchmark on one version: its mark, its figure or failure, its time, and its caveats.
#[derive(Serialize)]
struct Value(Mark, String, Option<String>, Vec<usize>);

#[derive(Serialize)]
struct Version {
    engine: String,
    version: String,
    mark: Mark,
    figure: GridCell,
    /// Its figure, for a chart.
    label: String,
    /// The rest of what a chart says when it is pointed at.
    facts: Vec<String>,
    spots: Vec<Spot>,
    values: Vec<Option<Value>>,
}

/// The versions of a view that have a figure, for its charts and tools.
#[derive(Serialize)]
struct Versions {
    meaning: String,
    units: Units,
    higher_is_better: bool,
    level: Option<Level>,
    /// The native build's values, in a series in which it is not the reference.
    native: Option<Vec<Option<Value>>>,
    ticks: Vec<Tick>,
    caption: &'static str,
    benchmarks: Vec<GridCell>,
    /// Line by line, oldest first.
    all: Vec<Version>,
    /// The indexes of those that are set side by side, best first.
    current: Vec<usize>,
    pairs: Pairs,
}

#[derive(Serialize)]
struct Choice {
    suite: String,
    measure: Measure,
    measure_name: String,
    features: &'static str,
    #[serde(flatten)]
    view: View,
    versions: Option<Versions>,
}

#[derive(Serialize)]
pub struct Page {
    /// How each runtime that has a figure is drawn.
    styles: BTreeMap<String, Style>,
    verdicts: Vec<GridCell>,
    views: Vec<Choice>,
    caveats: Texts,
}

fn facts(line: &TrendLine, shown: &Shown) -> Vec<String> {
    let row = shown.row;
    let mut facts = Vec::new();
    if let Some(before) = line.change_to(ChangeKind::Version, shown) {
        facts.push(format!(
            "From {}: {}",
            before.from_version,
            GridCell::change(before.change).whole()
        ));
    }
    let released = row
        .released
        .map_or(String::new(), |date| format!(", released {date}"));
    facts.push(format!("From {}{released}", row.place.source));
    facts
}

impl Default for Page {
    fn default() -> Self {
        Self {
            styles: BTreeMap::new(),
            verdicts: pairs::verdicts(),
            views: Vec::new(),
            caveats: Texts::default(),
        }
    }
}

impl Page {
    fn values(&mut self, outline: &Outline, times: &Times, shown: &Shown) -> Vec<Option<Value>> {
        let value = |name: &String| {
            let row = shown.benchmarks.get(name.as_str())?;
            let figure = match row.amount.value {
                Some(_) => measures::amount(&row.amount),
                None => words::no_figure(row.status),
            };
            let caveats = self.caveats.indexes(&own_caveats(row));
            Some(Value(
                mark(&row.amount),
                figure,
                times.time(shown.place(), name),
                caveats,
            ))
        };
        outline.series.benchmarks.iter().map(value).collect()
    }

    fn versions(&mut self, outline: &Outline, pairs: Pairs) -> Versions {
        let measured = Vec::from_iter(outline.measured());
        let timeline = Timeline::of(&measured);
        let times = Times::of(outline);
        let mut all = Vec::new();
        for line in &outline.lines {
            all.extend(line.measured().map(|shown| Version {
                engine: shown.engine.clone(),
                version: shown.version.clone(),
                mark: mark(&shown.row.amount),
                figure: shown.figure(),
                label: chart::label(shown),
                facts: facts(line, shown),
                spots: timeline.spots(shown),
                values: self.values(outline, &times, shown),
            }));
        }
        let index_of = |shown: &Shown| measured.iter().position(|one| one.place() == shown.place());
        let measure = outline.series.measure;
        Versions {
            meaning: outline.meaning(),
            units: chart::units(measure),
            higher_is_better: measure.quantity() == Quantity::RequestsPerSecond,
            level: chart::level(outline),
            native: outline
                .native
                .as_ref()
                .map(|native| self.values(outline, &times, native)),
            ticks: timeline.scale.ticks(),
            caption: timeline.caption(),
            benchmarks: outline
                .series
                .benchmarks
                .iter()
                .map(|name| name_cell(outline, name))
                .collect(),
            all,
            current: outline.current().into_iter().filter_map(index_of).collect(),
            pairs,
        }
    }

    fn push(
        &mut self,
        stored: &StoredSeries,
        set: Option<FeatureSet>,
        view: View,
        versions: Option<Versions>,
    ) {
        let measure = stored.series.measure;
        self.views.push(Choice {
            suite: stored.title.clone(),
            measure,
            measure_name: words::capitalised(measures::name(measure)),
            features: set.map_or("", FeatureSet::name),
            view,
            versions,
        });
    }

    pub fn add_comparison(&mut self, stored: &StoredSeries) {
        self.push(stored, None, stored.comparison(), None);
    }

    /// Adds a view for each of `outlines`, which are of one series.
    pub fn add(&mut self, outlines: &[Outline], compare: Box<Compare>) -> Result<()> {
        let all_pairs = pairs::of(outlines, compare, &mut self.caveats)?;
        for (outline, pairs) in outlines.iter().zip(all_pairs) {
            let versions = outline
                .measured()
                .next()
                .map(|_| self.versions(outline, pairs));
            self.push(
                outline.stored,
                Some(outline.set),
                outline.view(Medium::Page),
                versions,
            );
        }
        let mut engines = BTreeSet::from_iter(std::mem::take(&mut self.styles).into_keys());
        engines.extend(
            outlines
                .iter()
                .flat_map(Outline::measured)
                .map(|shown| shown.engine.clone()),
        );
        self.styles = engines.into_iter().zip((0..).map(Style::number)).collect();
        Ok(())
    }
}
