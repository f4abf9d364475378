//! What one process gave.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use super::Failure;
use crate::model::names::Named;

/// What each line of the timing protocol begins with.
pub const MARKER: &str = "@wasmdig ";

/// How the processes of one benchmark share the machine.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    IntoStaticStr,
    VariantArray,
    clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Method {
    /// All are alive at once, and take turns of about a millisecond on one core
    Turns,
    /// Each runs to its end before the next begins
    Sequential,
    /// Whole programs run at once on one core and are timed by processor time; others take turns
    Together,
}

impl Method {
    /// The name of the one method in `used`, or `mixed`.
    pub fn label(used: impl IntoIterator<Item = Self>) -> &'static str {
        let mut used = used.into_iter();
        let first = used.next().unwrap_or(Self::Sequential);
        if used.all(|other| other == first) {
            first.name()
        } else {
            "mixed"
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
    /// In a series of another measure than `time`, that measure's cost.
    pub ns_per_op: f64,
    pub cold_ns: Option<f64>,
    pub settled: bool,
    /// The step of the last digit, if the program printed its time as text.
    pub tick_ns: Option<f64>,
    pub metrics: BTreeMap<String, f64>,
    /// What stands for its standard output, where no `expect` checks that.
    pub output: Option<String>,
}

impl Timing {
    /// What `output` begins with if it is the result of an export, and not a digest.
    pub const RESULT: &str = "result ";
    /// The metric for a runtime's peak memory with the smallest module.
    pub const IDLE_BYTES: &str = "idle_bytes";
    /// The metric for how often a program printed its time, where that was more than once.
    pub const TIMES_PRINTED: &str = "wasmdig.times_printed";
    /// The metric for the size of what a compile step wrote.
    pub const SIZE_BYTES: &str = "size_bytes";
    /// The metric for a process's mean time per call over its median, where that is far above 1.
    pub const MEAN_OVER_MEDIAN: &str = "wasmdig.mean_over_median";
    /// The metric for how much slower than the best a process's placement was when it was tried again.
    pub const SLOW_AGAIN: &str = "wasmdig.slow_again";
    /// The metric for the share of the time in which the load generator was at work.
    pub const GENERATOR_BUSY: &str = "generator_busy";
    /// The same share while requests were sent at a fixed rate.
    pub const GENERATOR_BUSY_AT_RATE: &str = "generator_busy_at_rate";
    /// From this share on, the server may have waited for the generator.
    pub const GENERATOR_LIMIT: f64 = 0.85;
    /// The metric for the requests that got no good reply.
    pub const FAILED_REQUESTS: &str = "errors";
    pub const REQUESTS_PER_S: &str = "requests_per_s";
    pub const P50_NS: &str = "p50_ns";
    pub const P99_NS: &str = "p99_ns";
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub wall_ns: i64,
    pub cpu_ns: i64,
    pub max_rss_kib: i64,
}

impl Usage {
    /// The usage of two processes of which one ran after the other.
    pub fn then(self, other: Self) -> Self {
        Self {
            wall_ns: self.wall_ns + other.wall_ns,
            cpu_ns: self.cpu_ns + other.cpu_ns,
            max_rss_kib: self.max_rss_kib.max(other.max_rss_kib),
        }
    }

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
    pub method: Method,
    pub outcome: Result<Timing, Failure>,
    pub usage: Option<Usage>,
    pub batches: Vec<Batch>,
}

impl Sample {
    /// A failure that is known before any process. `module` is a benchmark's name and its program.
    pub fn refusal(engine: i64, module: Option<(&str, i64)>, failure: Failure) -> Self {
        Self {
            engine,
            benchmark: module.map(|(benchmark, _)| benchmark.to_owned()),
            module: module.map(|(_, module)| module),
            round: 0,
            slot: Slot::Main,
            method: Method::Sequential,
            outcome: Err(failure),
            usage: None,
            batches: Vec::new(),
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.outcome.as_ref().err()
    }
}
