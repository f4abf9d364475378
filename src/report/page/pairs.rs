//! The changes between any two versions that the page holds, and their compact form.
//!
//! Their number grows with the square of the versions, so a large series keeps the pairs that are
//! most likely to be asked for.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::data::Texts;
use crate::{
    analysis::{
        figures::{Change, ConfigurationKey},
        pairs::{BothWays, Route, VersionPair},
        stats::Verdict,
    },
    model::names::Named,
    report::{
        sections::{model::GridCell, outline::Outline},
        words,
    },
};

/// How many changes of single benchmarks a series may add to the page, at about 11 bytes each.
/// That is enough for every pair among 50 versions of 100 benchmarks.
const MAX_CHANGES: usize = 150_000;
/// What a pair takes besides its benchmarks, counted in changes.
const OVERHEAD: usize = 20;
/// A logarithm is written as a whole number of these parts of 1.
const PARTS: f64 = 1e4;

/// Gives the changes between each two versions, in the order asked.
pub type Compare<'c> =
    dyn FnOnce(&[[&ConfigurationKey; 2]]) -> Result<Vec<Option<VersionPair>>> + 'c;

/// By the indexes of the two among a view's measured versions, as `3-7`. A pair that has no
/// benchmark in common is none.
pub type Pairs = BTreeMap<String, Option<Pair>>;

/// Where there are two of a thing, the first is for the later index over the earlier.
#[derive(Serialize)]
pub struct Pair {
    overall: [GridCell; 2],
    coverage: String,
    route: &'static str,
    caveats: Vec<usize>,
    /// For each benchmark, the logarithm of its ratio, and half the width of its interval.
    logs: Vec<Option<i32>>,
    margins: Vec<Option<i32>>,
    /// A digit for each benchmark, which is an index into [`verdicts`].
    verdicts: [String; 2],
    /// The benchmarks on which the two never ran in one run.
    across_runs: Vec<usize>,
}

/// The verdicts as they are worded and coloured. The last is the lack of one.
pub fn verdicts() -> Vec<GridCell> {
    let cell = |verdict: Option<Verdict>| GridCell {
        text: words::verdict(verdict).to_owned(),
        ..GridCell::change(Change {
            verdict,
            ..Change::default()
        })
    };
    Verdict::ALL
        .iter()
        .copied()
        .map(Some)
        .chain([None])
        .map(cell)
        .collect()
}

fn digit(change: Option<Change>) -> String {
    let verdict = change.and_then(|change| change.verdict);
    let index = Verdict::ALL
        .iter()
        .position(|known| Some(*known) == verdict);
    index.unwrap_or(Verdict::ALL.len()).to_string()
}

impl Pair {
    fn of(pair: &VersionPair, texts: &mut Texts) -> Self {
        let each = || pair.benchmarks.iter().copied();
        let parts = |ratio: f64| (ratio.ln() * PARTS).round() as i32;
        let margin = |change: Change| Some(parts(change.high? / change.ratio?));
        let digits =
            |side: fn(BothWays) -> Change| each().map(|one| digit(one.map(side))).collect();
        let is_across = |one: Option<BothWays>| one.is_some_and(|one| one.route != Route::Together);
        Self {
            overall: [pair.overall.forward, pair.overall.backward].map(GridCell::change),
            coverage: words::coverage(pair.coverage),
            route: match pair.overall.route {
                Route::Together => "together",
                Route::Chained => "chained",
                Route::Apart => "apart",
            },
            caveats: texts.indexes(&pair.notes),
            logs: each().map(|one| one?.forward.ratio.map(parts)).collect(),
            margins: each().map(|one| margin(one?.forward)).collect(),
            verdicts: [digits(|one| one.forward), digits(|one| one.backward)],
            across_runs: each()
                .enumerate()
                .filter(|(_, one)| is_across(*one))
                .map(|(index, _)| index)
                .collect(),
        }
    }
}

/// Every pair of a view's measured versions, each with how far it is from being needed. Those at 0
/// are always kept: neighbours, the ends of a line, and the versions that are ranked.
fn candidates(outline: &Outline) -> Vec<(usize, [usize; 2])> {
    let versions = Vec::from_iter(outline.measured());
    let current = outline.current();
    let is_current = Vec::from_iter(
        versions
            .iter()
            .map(|shown| current.iter().any(|one| one.place() == shown.place())),
    );
    let starts_line =
        |index: usize| index == 0 || versions[index - 1].engine != versions[index].engine;
    let mut pairs = Vec::new();
    for second in 0..versions.len() {
        for first in 0..second {
            let remoteness = match versions[first].engine == versions[second].engine {
                _ if is_current[first] && is_current[second] => 0,
                true if first + 1 == second || (starts_line(first) && is_current[second]) => 0,
                true if is_current[second] => 1,
                true => second - first,
                false => usize::MAX,
            };
            pairs.push((remoteness, [first, second]));
        }
    }
    pairs
}

/// The pairs of each of `outlines`, which are of one series.
pub fn of(outlines: &[Outline], compare: Box<Compare>, texts: &mut Texts) -> Result<Vec<Pairs>> {
    let mut wanted = Vec::new();
    for (view, outline) in outlines.iter().enumerate() {
        wanted.extend(
            candidates(outline)
                .into_iter()
                .map(|(remoteness, ends)| (remoteness, view, ends)),
        );
    }
    wanted.sort_unstable();
    let size = outlines
        .first()
        .map_or(0, |outline| outline.series.benchmarks.len())
        + OVERHEAD;
    let needed = wanted.partition_point(|(remoteness, ..)| *remoteness == 0);
    wanted.truncate(needed.max(MAX_CHANGES / size));
    let places = Vec::from_iter(
        outlines
            .iter()
            .map(|outline| Vec::from_iter(outline.measured().map(|shown| shown.place()))),
    );
    let keys = Vec::from_iter(
        wanted
            .iter()
            .map(|(_, view, ends)| ends.map(|index| places[*view][index])),
    );
    let found = if keys.is_empty() {
        Vec::new()
    } else {
        compare(&keys)?
    };
    let mut all = Vec::from_iter(outlines.iter().map(|_| Pairs::new()));
    for ((_, view, [first, second]), pair) in wanted.into_iter().zip(found) {
        all[view].insert(
            format!("{first}-{second}"),
            pair.map(|pair| Pair::of(&pair, texts)),
        );
    }
    Ok(all)
}
