//! What a bisection measures at each step, and what it finds.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use super::{
    caveat::Caveat,
    cell::{Time, mean_ratio, paired, pairs, passed_by_all},
    comparison::Comparison,
    figure::Coverage,
    figure::Ratio,
    measurement::RunResults,
    search::Midpoint,
};
use crate::model::record::{ConfigurationId, EngineIdentity, Series, Status};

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

/// A change in speed, between two releases, that the step does not account for.
pub struct Further {
    pub from: String,
    pub to: String,
    pub ratio: Ratio,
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
    /// The changes before and after the step.
    pub further: Vec<Further>,
    /// Whether a source, and not only the runtime, changes at the step. No release is then named.
    pub is_step_of_source: bool,
    pub link: Option<String>,
    /// More about `after`, if the search was among commits.
    pub commit: Option<FoundCommit>,
}

pub struct FoundCommit {
    pub hash: String,
    pub subject: String,
    /// Whether it is the commit at which the histories of the two ends part.
    pub is_fork: bool,
    /// If it is a merge, those of its parents that the search has not measured.
    pub merged: Vec<String>,
    /// Where the builds of `before` and `after` are kept.
    pub programs: [PathBuf; 2],
}

impl Finding {
    /// How much of the whole change in speed the step is, in logs.
    pub fn share(&self) -> Option<f64> {
        let share = self.step.as_ref()?.cost()?.log / self.whole.cost()?.log;
        Some(share).filter(|_| self.change != Difference::Outcome)
    }

    /// Whether the step, measured afresh, shows the change that the ends showed.
    pub fn is_confirmed(&self) -> bool {
        self.step.as_ref().is_some_and(|step| match self.change {
            Difference::Outcome => !step.changed_outcomes().is_empty(),
            _ => step.change().verdict == self.whole.change().verdict,
        })
    }

    /// What bears on the step, or with none on the comparison of the ends.
    pub fn caveats(&self) -> &[Caveat] {
        &self.step.as_ref().unwrap_or(&self.whole).caveats
    }
}

impl RunResults {
    /// Where the middle one of three configurations lies between the others. None unless all three
    /// completed most of the benchmarks.
    pub fn midpoint(&self, series: &Series, ids: [ConfigurationId; 3]) -> Option<Midpoint> {
        let [first, middle, last] = ids.map(|id| Some(&self.measurement(id)?.cells));
        let [first, middle, last] = [first?, middle?, last?];
        let on_ends = passed_by_all(&[first, last], series.counted());
        let names = passed_by_all(&[middle], on_ends.iter().copied());
        if !Coverage::of(names.len(), on_ends.len()).is_enough() {
            return None;
        }
        let against_both = [pairs(middle, first, &names)?, pairs(middle, last, &names)?].concat();
        Some(Midpoint {
            offset: mean_ratio(&against_both, Time::Steady)?,
            gap: paired(last, first, &names, Time::Steady)?.log,
        })
    }

    /// For each benchmark, whether it worked. None if the engine could not be had or started, or if
    /// chance had a hand in one of them.
    pub fn works(&self, id: ConfigurationId, benchmarks: &[String]) -> Option<Vec<bool>> {
        let measurement = self.measurement(id)?;
        let works = |name: &String| {
            let is_flaky = measurement
                .cells
                .get(name)
                .is_some_and(|cell| cell.flake.is_some());
            match measurement.failure_on(name).map(|failure| failure.status) {
                Some(Status::Unavailable | Status::CannotStart | Status::Interrupted) => None,
                status => (!is_flaky).then_some(status.is_none()),
            }
        };
        benchmarks.iter().map(works).collect()
    }
}
