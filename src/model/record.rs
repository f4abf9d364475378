//! What is stored: the identities that a result belongs to, runs, and samples.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::{Display, IntoStaticStr, VariantArray};

use super::{
    date::Date,
    digest::Sha256,
    feature::{Feature, FeatureSet},
    pin::LOCAL,
    selection::Shard,
    version::Version,
};
use crate::model::names::Named;

/// The runtime name of the native build.
pub const NATIVE: &str = "native";

/// How a process, or the attempt to get to one, ended. Only `ok` has a time.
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
pub enum Status {
    Ok,
    Unavailable,
    CannotStart,
    Unsupported,
    CompileError,
    Crash,
    WrongOutput,
    Timeout,
    BelowResolution,
}

impl std::str::FromStr for Status {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        Self::named("status", text)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{status}: {message}")]
pub struct Failure {
    pub status: Status,
    pub message: String,
}

impl Failure {
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
        }
    }
}

/// One build of a runtime, driven in one way.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct EngineIdentity {
    pub runtime: String,
    pub version: String,
    pub mode: String,
    /// `none` if it could not be obtained.
    pub source: String,
    pub sha256: Option<Sha256>,
    /// A digest of the recipe and launchers in force.
    pub recipe: String,
    pub released: Option<Date>,
}

impl EngineIdentity {
    pub const NO_SOURCE: &str = "none";

    pub fn native() -> Self {
        let native = || NATIVE.to_owned();
        Self {
            runtime: native(),
            version: native(),
            mode: native(),
            source: native(),
            sha256: None,
            recipe: String::new(),
            released: None,
        }
    }

    /// The release date is a fact about the build, not part of it: two lists may disagree on it.
    pub fn id(&self) -> i64 {
        Sha256::of_value(&(
            &self.runtime,
            &self.version,
            &self.mode,
            &self.source,
            &self.sha256,
            &self.recipe,
        ))
        .id()
    }

    pub fn ordered_version(&self) -> Version {
        if self.source == LOCAL {
            Version::label(&self.version)
        } else {
            Version::new(&self.version)
        }
    }

    pub fn label(&self) -> String {
        if self.runtime == NATIVE {
            NATIVE.to_owned()
        } else {
            format!("{}@{}:{}", self.runtime, self.version, self.mode)
        }
    }
}

/// An engine, by id, on a feature set: the thing that gets a figure.
pub type ConfigurationId = (i64, FeatureSet);

/// The command that made a series. Only `run` series have trends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Run,
    Compare,
    Bisect,
}

/// Which benchmarks a mean covers: those that all compared points completed, or each point's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aggregate {
    Common,
    Own,
}

/// Two benchmarks that do one job without and with a piece of advice.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pair {
    pub name: String,
    pub before: String,
    pub after: String,
}

/// What may be compared.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Series {
    pub kind: Kind,
    pub suite: String,
    /// A digest of all that decides the selected benchmarks' work.
    pub build: Sha256,
    pub options: Vec<String>,
    /// `all`, `quick` or `some`.
    pub selection: String,
    pub benchmarks: Vec<String>,
    /// Benchmarks kept out of every mean, with the reason.
    pub aside: BTreeMap<String, String>,
    pub pairs: Vec<Pair>,
    pub aggregate: Aggregate,
    pub copies: u32,
    /// `native`, or `NAME@VERSION:MODE`.
    pub reference: String,
    /// Which build of the reference, and on which feature set, when it is not native.
    pub reference_point: Option<ConfigurationId>,
}

impl Series {
    /// The layout of this key is frozen, because stored history is filed under it. A new field
    /// may enter it only while it differs from its default.
    pub fn id(&self) -> String {
        let Self {
            kind,
            suite,
            build,
            options,
            selection,
            benchmarks,
            aside,
            pairs,
            aggregate,
            copies,
            reference,
            reference_point,
        } = self;
        let pairs: Vec<_> = pairs
            .iter()
            .map(
                |Pair {
                     name,
                     before,
                     after,
                 }| json!({ "name": name, "before": before, "after": after }),
            )
            .collect();
        let key = json!({
            "kind": kind,
            "suite": suite,
            "build": build,
            "options": options,
            "selection": selection,
            "benchmarks": benchmarks,
            "aside": aside,
            "pairs": pairs,
            "aggregate": aggregate,
            "copies": copies,
            "reference": reference,
            "reference_point": reference_point,
        });
        Sha256::of_value(&key).as_str()[..12].to_owned()
    }

    /// Whether it is another build of the same selection.
    pub fn rebuilds(&self, other: &Self) -> bool {
        (&self.suite, &self.benchmarks, &self.options, self.copies)
            == (
                &other.suite,
                &other.benchmarks,
                &other.options,
                other.copies,
            )
            && self.build != other.build
    }

    pub fn reference_id(&self) -> ConfigurationId {
        self.reference_point
            .unwrap_or_else(|| (EngineIdentity::native().id(), FeatureSet::Native))
    }

    /// The benchmarks that may enter a mean.
    pub fn counted(&self) -> Vec<&str> {
        self.benchmarks
            .iter()
            .map(String::as_str)
            .filter(|name| !self.aside.contains_key(*name))
            .collect()
    }
}

/// A machine's hardware, which a new kernel or host name does not change.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Host {
    pub host: String,
    pub cpu: String,
    pub cores: u32,
    pub memory_gib: u32,
    pub platform: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: i64,
    /// Begins with the time, so it sorts by age.
    pub run_id: String,
    pub series: String,
    pub host: String,
    /// A digest of everything it set out to measure, by which it is resumed.
    pub plan: String,
    pub rounds: u32,
    pub precision: Option<f64>,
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
}

impl Run {
    pub fn shard(&self) -> Shard {
        Shard {
            index: self.shard,
            count: self.shards,
        }
    }
}

/// Why a configuration was run: for its figure, again as the control, or as several copies at once.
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
pub enum Slot {
    Main,
    Control,
    Copies,
}

impl std::str::FromStr for Slot {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        Self::named("slot", text)
    }
}

/// A number of calls, and the nanoseconds that they took together.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Batch(pub u64, pub f64);

/// What a process that ended well reported.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Timing {
    pub ns_per_op: f64,
    pub cold_ns: Option<f64>,
    pub settled: bool,
    pub metrics: BTreeMap<String, f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub wall_ns: i64,
    pub cpu_ns: i64,
    pub max_rss_kib: i64,
}

impl Usage {
    /// The usage of two processes that ran at the same time.
    pub fn beside(self, other: Self) -> Self {
        Self {
            wall_ns: self.wall_ns.max(other.wall_ns),
            cpu_ns: self.cpu_ns + other.cpu_ns,
            max_rss_kib: self.max_rss_kib + other.max_rss_kib,
        }
    }
}

/// One process run. Round 0 holds failures known before any process: with a benchmark they concern
/// that module, and without one the whole engine.
#[derive(Debug, Clone, PartialEq)]
pub struct Sample {
    pub engine: i64,
    pub benchmark: Option<String>,
    pub module: Option<i64>,
    pub round: u32,
    pub slot: Slot,
    pub outcome: Result<Timing, Failure>,
    pub usage: Option<Usage>,
    pub batches: Vec<Batch>,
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

/// A run with all that it stored, less superseded samples and batches.
#[derive(Debug, Clone)]
pub struct RunData {
    pub run: Run,
    pub points: Vec<(EngineIdentity, FeatureSet)>,
    pub modules: Vec<ModuleUse>,
    pub compilations: Vec<Compilation>,
    pub samples: Vec<Sample>,
}
