//! The changes between any two versions that the page holds, and their compact form.
//!
//! Their number grows with the square of the versions, so a large series keeps the pairs that are
//! most likely to be asked for.

use std::collections::BTreeMap;

use serde::Serialize;

use super::texts::Texts;
use crate::{
    analysis::{Caveat, Change, Ratio, Route, VersionResult, stats::Verdict},
    model::names::Named,
    report::{document::Cell, sections::outline::Outline, words},
};

/// How many changes of single benchmarks a series may add to the page, at about 30 bytes each.
/// That is enough for every pair among 30 versions of 100 benchmarks.
const MAX_CHANGES: usize = 54_000;
/// What a pair takes besides its benchmarks, counted in changes.
const OVERHEAD: usize = 20;

/// By the indexes of the two among a view's measured versions, as `3-7`. A pair that has no
/// benchmark in common is none.
pub type Pairs = BTreeMap<String, Option<Pair>>;

/// A change in tenths of a percent, and then the ends of its interval.
#[derive(Serialize)]
#[serde(untagged)]
enum Tenths {
    NoInterval([i64; 1]),
    VeryWide(i64, (), ()),
    Whole([i64; 3]),
}

/// Where there are two of a thing, the first is for the later index over the earlier.
#[derive(Serialize)]
pub struct Pair {
    overall: [Cell; 2],
    coverage: String,
    route: Route,
    caveats: Vec<usize>,
    /// For each benchmark.
    changes: [Vec<Option<Tenths>>; 2],
    /// A digit for each benchmark, which is an index into [`verdicts`].
    verdicts: [String; 2],
    /// The benchmarks on which the two never ran in one run.
    across_runs: Vec<usize>,
    /// The benchmarks whose change placement could explain.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unplaced: Vec<usize>,
}

/// The verdicts as they are worded and coloured. The last is the lack of one.
pub fn verdicts() -> Vec<Cell> {
    let cell = |verdict: Option<Verdict>| Cell {
        text: words::verdict(verdict).to_owned(),
        ..Cell::verdict(Ratio {
            verdict,
            ..Ratio::default()
        })
    };
    let all = Verdict::ALL.iter().copied().map(Some);
    all.chain([None]).map(cell).collect()
}

fn digit(ratio: &Ratio) -> char {
    let mut all = Verdict::ALL.iter();
    let index = all.position(|known| Some(*known) == ratio.verdict);
    char::from(b'0' + index.unwrap_or(Verdict::ALL.len()) as u8)
}

fn tenths(ratio: &Ratio) -> Option<Tenths> {
    let (value, round) = (ratio.ratio?, words::tenths_of_a_percent);
    Some(match ratio.low.zip(ratio.high) {
        Some((low, high)) if words::is_very_wide(low, high) => {
            Tenths::VeryWide(round(value), (), ())
        }
        Some((low, high)) => Tenths::Whole([value, low, high].map(round)),
        None => Tenths::NoInterval([round(value)]),
    })
}

impl Pair {
    fn of(from: &VersionResult, to: &VersionResult, texts: &mut Texts) -> Option<Self> {
        let overall = Change::between(from, to)?;
        let each = Change::on_each_benchmark(from, to);
        let ratios = |ratio: fn(&Change) -> Ratio| -> Vec<Ratio> {
            let all = each.iter().map(|change| change.as_ref().map(ratio));
            all.map(Option::unwrap_or_default).collect()
        };
        let both_ways = [ratios(Change::ratio), ratios(|one| one.reversed().ratio())];
        let is_across = |index: &usize| {
            each[*index]
                .as_ref()
                .is_some_and(|one| one.route != Route::Together)
        };
        let is_unplaced = |index: &usize| {
            let mut caveats = each[*index].iter().flat_map(|one| &one.caveats);
            caveats.any(|caveat| *caveat == Caveat::OnePlacement)
        };
        Some(Self {
            unplaced: (0..each.len()).filter(is_unplaced).collect(),
            overall: [overall.ratio(), overall.reversed().ratio()].map(Cell::verdict),
            coverage: words::coverage(overall.coverage),
            route: overall.route,
            caveats: texts.indexes(words::caveats(&overall.caveats)),
            changes: both_ways
                .each_ref()
                .map(|all| all.iter().map(tenths).collect()),
            verdicts: both_ways.map(|all| all.iter().map(digit).collect()),
            across_runs: (0..each.len()).filter(is_across).collect(),
        })
    }
}

/// Every pair of a view's measured versions, each with how far it is from being needed. Those at 0
/// are always kept: neighbours, the ends of a line, and the versions that are ranked.
fn candidates(outline: &Outline) -> Vec<(usize, [usize; 2])> {
    let versions: Vec<_> = outline.measured().collect();
    let current = outline.current();
    let is_current: Vec<bool> = (versions.iter())
        .map(|version| current.iter().any(|one| one.key == version.key))
        .collect();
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
pub fn of(outlines: &[Outline], texts: &mut Texts) -> Vec<Pairs> {
    let mut wanted = Vec::new();
    for (view, outline) in outlines.iter().enumerate() {
        let each = candidates(outline).into_iter();
        wanted.extend(each.map(|(remoteness, ends)| (remoteness, view, ends)));
    }
    wanted.sort_unstable();
    let benchmarks = outlines
        .first()
        .map_or(0, |one| one.series.benchmarks.len());
    let needed = wanted.partition_point(|(remoteness, ..)| *remoteness == 0);
    wanted.truncate(needed.max(MAX_CHANGES / (benchmarks + OVERHEAD)));
    let versions: Vec<Vec<_>> = outlines
        .iter()
        .map(|one| one.measured().collect())
        .collect();
    let mut all: Vec<Pairs> = outlines.iter().map(|_| Pairs::new()).collect();
    for (_, view, [first, second]) in wanted {
        let pair = Pair::of(versions[view][first], versions[view][second], texts);
        all[view].insert(format!("{first}-{second}"), pair);
    }
    all
}
