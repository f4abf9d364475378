//! A replay of a snapshot, set against the run that it repeats.

use std::sync::Arc;

use serde::Serialize;

use super::{
    cell::{Names, Time, paired, passed_by_all},
    figure::{Coverage, Ratio},
    measurement::{Measurement, RunResults},
    point::VersionKey,
    stats::{Estimate, Verdict},
};
use crate::model::{
    feature::FeatureSet,
    record::{NATIVE, Series},
    version::Version,
};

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
    pub change: Ratio,
    pub reproduced: &'static str,
}

impl Repeat {
    fn of(then: &Measurement, now: &Measurement, series: &Series) -> Self {
        let mut tried: Names = series.counted().into_iter().collect();
        tried.retain(|name| now.cells.contains_key(*name));
        let sides = [&then.cells, &then.reference, &now.cells, &now.reference];
        let names = passed_by_all(&sides, tried.iter().copied());
        let slowdown = |one: &Measurement| {
            paired(&one.cells, &one.reference, &names, Time::Steady)
                .filter(|_| Coverage::of(names.len(), tried.len()).is_enough())
        };
        let original = slowdown(then);
        let replay = slowdown(now);
        let change = Ratio::of(
            replay
                .zip(original)
                .map(|(replay, original)| replay.over(original)),
        );
        let passed = |one: &Measurement| {
            passed_by_all(&[&one.cells], series.benchmarks.iter().map(String::as_str))
        };
        let reproduced = match change.verdict {
            _ if passed(then) != passed(now) => "no: other benchmarks failed",
            None => "same failure",
            Some(Verdict::Same) => "yes",
            Some(Verdict::Inconclusive) if change.low.is_some() => "yes, within noise",
            Some(Verdict::Inconclusive) => "unknown: too few rounds",
            Some(_) => "no",
        };
        Self {
            runtime: now.engine.runtime.clone(),
            version: now.engine.version.clone(),
            mode: now.engine.mode.clone(),
            feature_set: now.feature_set,
            original: original.map(Estimate::ratio),
            replay: replay.map(Estimate::ratio),
            change,
            reproduced,
        }
    }

    pub fn is_of(&self, VersionKey { line, version, .. }: &VersionKey) -> bool {
        (&self.runtime, &self.mode, self.feature_set, &self.version)
            == (&line.runtime, &line.mode, line.feature_set, version)
    }

    pub fn key(&self) -> (String, String, FeatureSet, Version) {
        (
            self.runtime.clone(),
            self.mode.clone(),
            self.feature_set,
            Version::new(&self.version),
        )
    }
}

impl RunResults {
    /// For each configuration in both runs, its slowdown in this one over that in `original`.
    pub fn against(&self, original: &Self, series: &Series) -> Vec<Repeat> {
        let key = |one: &Measurement| (one.engine.label(), one.feature_set);
        let repeat = |now: &Arc<Measurement>| {
            let then = original
                .measurements
                .iter()
                .find(|then| key(then) == key(now))?;
            Some(Repeat::of(then, now, series))
        };
        let runtimes = self
            .measurements
            .iter()
            .filter(|one| one.engine.runtime != NATIVE);
        let mut repeats: Vec<Repeat> = runtimes.clone().filter_map(repeat).collect();
        // The reference is 1× in any run, so alone it shows nothing.
        let is_reference = |one: &Arc<Measurement>| Some(one.id) == series.reference_point;
        if runtimes
            .filter(|one| repeat(one).is_some())
            .all(is_reference)
        {
            for alone in repeats
                .iter_mut()
                .filter(|one| one.reproduced.starts_with("yes"))
            {
                alone.change = Ratio::default();
                alone.reproduced = "unknown: only the reference ran";
            }
        }
        repeats
    }
}
