//! A run, and all that is stored with it.

use serde::{Deserialize, Serialize};

use super::{ConfigurationId, EngineIdentity, Failure, Sample, Slot};
use crate::model::{
    date::Date,
    digest::Sha256,
    feature::{Feature, FeatureSet},
    selection::Shard,
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: i64,
    /// Begins with the time by the machine's clock.
    pub run_id: String,
    /// Its place among the runs, by when it last began or finished. It follows the clock's
    /// milliseconds, but never goes back when the clock does.
    pub ordinal: i64,
    pub series: String,
    pub host: String,
    /// A digest of everything that it set out to measure.
    pub plan: String,
    pub rounds: u32,
    pub precision: Option<f64>,
    /// How many of the rounds were the pilot that chose the rest, if there was a precision.
    pub pilot_rounds: Option<u32>,
    /// The rounds that it would have had if its first ones had shown no clear change.
    pub planned_rounds: Option<u32>,
    /// After how many rounds the placements of its code repeat: 0 if it had no code that could be
    /// moved, and none if it could not afford to move any.
    pub placements: Option<u32>,
    /// How many benchmarks it visited at once, of those that allow it.
    pub jobs: u32,
    /// `turns`, `sequential` or `mixed`.
    pub method: String,
    /// Whether every benchmark that could take turns did.
    pub turns_allowed: bool,
    pub timeout_s: f64,
    pub seed: u32,
    pub shard: u32,
    pub shards: u32,
    pub snapshot: Option<String>,
    pub started_at: String,
    pub finished_at: Option<String>,
    pub wasmdig_version: String,
    /// The kernel, governor, load and the like, as JSON.
    pub host_state: String,
    pub purpose: Option<Purpose>,
    /// Its [`Sides`], as JSON.
    pub sides: Option<String>,
}

/// Why a run was made, where it is one of several that a command makes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Purpose {
    /// It compares the two ends of a bisection.
    Ends,
    /// It places one candidate of a bisection.
    Step,
    /// It measures afresh the pair that a bisection has found.
    Confirm,
    /// It gives a measure that was not asked for, but without which a table would be unfair.
    Companion,
}

/// The configurations that a run compares, each with the first, and the names of their files if they
/// are builds of one module. Any after the second come last, as earlier releases stored only two.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sides(
    ConfigurationId,
    ConfigurationId,
    #[serde(default)] Option<Vec<String>>,
    #[serde(default)] Vec<ConfigurationId>,
);

impl Sides {
    /// There must be two `ids` or more.
    pub fn new(ids: &[ConfigurationId], builds: Option<Vec<String>>) -> Self {
        Self(ids[0], ids[1], builds, ids[2..].to_vec())
    }

    pub fn first(&self) -> ConfigurationId {
        self.0
    }

    pub fn later(&self) -> Vec<ConfigurationId> {
        [&[self.1], &self.3[..]].concat()
    }

    /// The name of the file that has this label, if the sides are builds.
    pub fn build(&self, label: FeatureSet) -> Option<&String> {
        let place = FeatureSet::BUILDS.iter().position(|one| *one == label)?;
        self.2.as_ref()?.get(place)
    }
}

impl Run {
    pub fn compared(&self) -> Option<Sides> {
        serde_json::from_str(self.sides.as_deref()?).ok()
    }
    /// A moment as `started_at` and `finished_at` give it.
    pub fn time_text(moment: jiff::Timestamp) -> String {
        moment.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
    }

    pub fn shard(&self) -> Shard {
        Shard {
            index: self.shard,
            count: self.shards,
        }
    }
}

/// A configuration that a run measures.
#[derive(Debug, Clone)]
pub struct Participant {
    pub engine: EngineIdentity,
    pub feature_set: FeatureSet,
    /// Whether it had a figure already, and is there only to be measured beside a new one.
    pub is_neighbour: bool,
}

impl Participant {
    pub fn id(&self) -> ConfigurationId {
        (self.engine.id(), self.feature_set)
    }
}

/// What an engine's recipe says against its figure for a benchmark, or with none for all of them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Caveat {
    pub engine: i64,
    pub benchmark: Option<String>,
    /// The one program that it concerns, if not those of all feature sets.
    pub module: Option<i64>,
    pub text: String,
}

/// The program that a benchmark has on a feature set.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModuleUse {
    pub feature_set: FeatureSet,
    pub benchmark: String,
    pub module: i64,
    pub sha256: Sha256,
    pub needs: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Compilation {
    pub engine: i64,
    pub module: i64,
    pub compile_ns: i64,
    pub size_bytes: i64,
}

#[derive(Debug, Clone)]
pub struct Probe {
    pub engine: i64,
    pub feature: Feature,
    pub refusal: Option<String>,
}

/// The version that stood for a runtime on a date.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dated {
    pub host: String,
    pub engine: i64,
    pub runtime: String,
    pub mode: String,
    pub feature_set: FeatureSet,
    pub as_of: Date,
    pub wanted_version: String,
}

/// A run with what it stored, less the samples' batches.
#[derive(Debug, Clone, Default)]
pub struct RunData {
    pub run: Run,
    pub participants: Vec<Participant>,
    pub modules: Vec<ModuleUse>,
    pub compilations: Vec<Compilation>,
    pub caveats: Vec<Caveat>,
    pub samples: Vec<Sample>,
    /// The processes that failed and were then run again.
    pub retried: Vec<Sample>,
}

impl RunData {
    /// What kept an engine from running at all.
    pub fn failure_of(&self, engine: i64) -> Option<&Failure> {
        let mut samples = self.samples.iter();
        samples
            .find(|sample| sample.engine == engine && sample.benchmark.is_none())?
            .failure()
    }

    /// The configuration that runs a second time as the control.
    pub fn control(&self) -> Option<ConfigurationId> {
        let sample = self
            .samples
            .iter()
            .find(|sample| sample.slot == Slot::Control)?;
        let builds_it = |participant: &&Participant| {
            let mut modules = self
                .modules
                .iter()
                .filter(|used| used.feature_set == participant.feature_set);
            participant.engine.id() == sample.engine
                && modules.any(|used| Some(used.module) == sample.module)
        };
        let candidates = self.participants.iter().filter(builds_it);
        candidates
            .min_by_key(|one| one.is_neighbour)
            .map(Participant::id)
    }
}
