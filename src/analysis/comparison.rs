//! Two configurations side by side: in one run, at a step of a search, or across two runs.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use super::{
    benchmarks,
    figures::{Change, Coverage},
    point::{Cells, Names, Part, Point, RunResults, Time, paired, passed, round_logs},
    stats::{ALPHA, Estimate, Verdict, mean},
};
use crate::model::{
    feature::FeatureSet,
    record::{ConfigurationId, EngineIdentity, Failure, NATIVE, Series, Status},
    version::Version,
};

/// One benchmark of a comparison.
#[derive(Debug, Clone)]
pub struct Detail {
    pub benchmark: String,
    pub ns: [Option<f64>; 2],
    pub failures: [Option<Failure>; 2],
    /// Its interval is widened for the number of benchmarks compared (Bonferroni).
    pub change: Change,
    pub aside: bool,
    pub flaky: bool,
}

/// The time of the second configuration over that of the first.
#[derive(Debug, Clone)]
pub struct Comparison {
    pub overall: Option<Estimate>,
    pub cold: Option<Estimate>,
    pub coverage: Coverage,
    pub details: Vec<Detail>,
}

impl Comparison {
    /// The benchmarks that the first ran and the second did not.
    pub fn broken(&self) -> Vec<&str> {
        self.details
            .iter()
            .filter(|detail| matches!(detail.failures, [None, Some(_)]))
            .map(|detail| detail.benchmark.as_str())
            .collect()
    }

    /// The benchmarks that ran on one side only, each with whether that is the first.
    pub fn changed_outcomes(&self) -> BTreeMap<String, bool> {
        let changed = self.details.iter().filter(|detail| {
            !detail.flaky && detail.failures[0].is_some() != detail.failures[1].is_some()
        });
        changed
            .map(|detail| (detail.benchmark.clone(), detail.failures[0].is_none()))
            .collect()
    }

    /// Whether the second side is slower beyond doubt, and by at least `share`.
    pub fn is_slower_by(&self, share: f64) -> bool {
        self.overall.is_some_and(|one| {
            one.ratio() >= 1.0 + share && one.interval(ALPHA).is_some_and(|(low, _)| low > 1.0)
        })
    }

    /// The benchmarks whose times changed, most first.
    pub fn movers(&self) -> Vec<&Detail> {
        let size = |detail: &&Detail| detail.change.ratio.map_or(0.0, |ratio| ratio.ln().abs());
        let mut moved: Vec<&Detail> = self
            .details
            .iter()
            .filter(|detail| detail.change.ratio.is_some() && !detail.aside)
            .collect();
        moved.sort_by(|a, b| size(b).total_cmp(&size(a)));
        moved
    }
}

/// What differs between the ends of a bisection.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Difference {
    Faster,
    Slower,
    Outcome,
    None,
    Inconclusive,
}

/// What a bisection found.
pub struct Finding {
    pub change: Difference,
    pub from: EngineIdentity,
    pub to: EngineIdentity,
    /// `to` over `from`.
    pub whole: Comparison,
    pub before: EngineIdentity,
    pub after: EngineIdentity,
    /// `after` over `before`, measured afresh. None if the ends do not differ.
    pub step: Option<Comparison>,
    /// The releases between the two, each with why it was not placed.
    pub between: Vec<(String, &'static str)>,
    pub link: Option<String>,
}

impl Finding {
    /// How much of the whole change in speed the step is, in logs.
    pub fn share(&self) -> Option<f64> {
        let share = self.step.as_ref()?.overall?.log / self.whole.overall?.log;
        Some(share).filter(|_| self.change != Difference::Outcome)
    }
}

fn status(part: &Part, benchmark: &str) -> Option<Failure> {
    part.failure
        .clone()
        .or_else(|| part.cells.get(benchmark)?.outcome.as_ref().err().cloned())
}

impl RunResults {
    pub fn compare(&self, series: &Series, ids: [ConfigurationId; 2]) -> Option<Comparison> {
        let [first, second] = [self.part(ids[0])?, self.part(ids[1])?];
        // Where the two are one and the same, the second side is the first one's control slot.
        let other = |(name, cell): (&String, _)| {
            let same = first
                .cells
                .get(name)
                .is_some_and(|own| Arc::ptr_eq(own, cell));
            (
                name.clone(),
                first
                    .control
                    .get(name)
                    .filter(|_| same)
                    .unwrap_or(cell)
                    .clone(),
            )
        };
        let sides: [&Cells; 2] = [&first.cells, &second.cells.iter().map(other).collect()];
        let both = &passed(sides[0]) & &passed(sides[1]);
        let counted = series.counted();
        let names = &both & &counted.iter().copied().collect();
        let detail = |name: &String| {
            let cells = sides.map(|side| side.get(name));
            let ratio = cells[1]
                .zip(cells[0])
                .and_then(|(over, under)| benchmarks::ratio(over, under));
            let failures = [
                status(first, name),
                second
                    .failure
                    .clone()
                    .or_else(|| cells[1]?.outcome.as_ref().err().cloned()),
            ];
            let change = Change::at(ratio, ALPHA / both.len().max(1) as f64);
            Detail {
                benchmark: name.clone(),
                ns: cells.map(|cell| cell?.ns(Time::Steady)),
                failures,
                change,
                aside: series.aside.contains_key(name),
                flaky: cells.iter().flatten().any(|cell| cell.flaky),
            }
        };
        let most = names.len() * 2 >= counted.len();
        let [overall, cold] = [Time::Steady, Time::Cold]
            .map(|time| paired(sides[1], sides[0], &names, time).filter(|_| most));
        Some(Comparison {
            overall,
            cold,
            coverage: Coverage {
                benchmarks: names.len(),
                benchmarks_total: counted.len(),
            },
            details: series.benchmarks.iter().map(detail).collect(),
        })
    }

    /// How far `middle` lies from halfway between the ends, and the gap from one end to the other.
    /// None unless all three completed most of the benchmarks.
    pub fn offset(
        &self,
        series: &Series,
        [first, middle, last]: [ConfigurationId; 3],
    ) -> Option<(Estimate, f64)> {
        let [first, middle, last] = [
            &self.part(first)?.cells,
            &self.part(middle)?.cells,
            &self.part(last)?.cells,
        ];
        let ends = &(&passed(first) & &passed(last)) & &series.counted().into_iter().collect();
        let names = &ends & &passed(middle);
        let (from_first, from_last) = (
            round_logs(middle, first, &names, Time::Steady)?,
            round_logs(middle, last, &names, Time::Steady)?,
        );
        let offsets: Vec<f64> = from_first
            .iter()
            .zip(&from_last)
            .map(|(a, b)| (a + b) / 2.0)
            .collect();
        (names.len() * 2 >= ends.len()).then_some((
            Estimate::of_rounds(&offsets)?,
            mean(&from_first) - mean(&from_last),
        ))
    }

    /// For each benchmark, whether it worked. None if the engine could not be had or started, or if
    /// one of them is flaky.
    pub fn works(&self, id: ConfigurationId, benchmarks: &[String]) -> Option<Vec<bool>> {
        let part = self.part(id).filter(|part| {
            part.failure
                .as_ref()
                .is_none_or(|failure| failure.status == Status::Unsupported)
        })?;
        benchmarks
            .iter()
            .map(|name| {
                (!part.cells.get(name).is_some_and(|cell| cell.flaky))
                    .then(|| status(part, name).is_none())
            })
            .collect()
    }

    /// For each configuration in both runs, its slowdown in this one over that in `original`.
    pub fn against(&self, original: &Self, series: &Series) -> Vec<Repeat> {
        let counted: Names = series.counted().into_iter().collect();
        let repeat = |part: &Arc<Part>| {
            let same = |other: &&Arc<Part>| {
                (other.engine.label(), other.feature_set) == (part.engine.label(), part.feature_set)
            };
            let [then, now] = [original.parts.iter().find(same)?, part].map(|part| Point {
                parts: vec![part.clone()],
            });
            let names = then
                .completed(&counted)
                .zip(now.completed(&counted))
                .map(|(then, now)| &then & &now)
                .unwrap_or_default();
            let [before, after] = [&then, &now].map(|point| point.slowdown(&names, Time::Steady));
            let change = Change::of(after.zip(before).map(|(after, before)| after.over(before)));
            let outcomes_differ = passed(&then.first().cells) != passed(&now.first().cells);
            let reproduced = match change.verdict {
                _ if outcomes_differ => "no: other benchmarks failed",
                None => "same failure",
                Some(Verdict::Same) => "yes",
                Some(Verdict::Inconclusive) if change.low.is_some() => "yes, within noise",
                Some(Verdict::Inconclusive) => "unknown: too few rounds",
                Some(_) => "no",
            };
            let (runtime, version, mode) = (
                part.engine.runtime.clone(),
                part.engine.version.clone(),
                part.engine.mode.clone(),
            );
            let [original, replay] = [before, after].map(|slowdown| slowdown.map(Estimate::ratio));
            Some(Repeat {
                runtime,
                version,
                mode,
                feature_set: part.feature_set,
                original,
                replay,
                change,
                reproduced,
            })
        };
        self.parts
            .iter()
            .filter(|part| part.engine.runtime != NATIVE)
            .filter_map(repeat)
            .collect()
    }
}

/// A configuration's slowdown in a replay, against the run that it repeats.
#[derive(Debug, Clone, Serialize)]
pub struct Repeat {
    pub runtime: String,
    pub version: String,
    pub mode: String,
    pub feature_set: FeatureSet,
    pub original: Option<f64>,
    pub replay: Option<f64>,
    #[serde(flatten)]
    pub change: Change,
    pub reproduced: &'static str,
}

impl Repeat {
    pub fn key(&self) -> (String, String, FeatureSet, Version) {
        (
            self.runtime.clone(),
            self.mode.clone(),
            self.feature_set,
            Version::new(&self.version),
        )
    }
}
