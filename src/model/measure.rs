//! The things that can be measured of a benchmark.

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

/// What a series holds. Each is stored as a cost, so that lower is better for all of them.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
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
    clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Measure {
    /// The time of the benchmark's work
    #[default]
    Time,
    /// The time of the ahead-of-time compile step
    Compile,
    /// The peak memory of that step
    CompileMemory,
    /// The size of what that step writes
    Size,
    /// The size of the .wasm file itself
    WasmSize,
    /// From starting the process to the guest's first instruction
    Startup,
    /// From the .wasm file to the first result, with compilation wherever it happens
    Total,
    /// The peak memory while running
    Memory,
    /// The requests a second that a server answers
    Throughput,
    /// A server's median latency at a fixed rate
    P50,
    /// Its 99th percentile
    P99,
}

/// The processes that a measure is read from. Measures of one phase can share them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Phase {
    /// None at all, as the module itself has the answer.
    File,
    Compile,
    Start,
    FirstResult,
    Run,
}

impl Phase {
    /// Whether it takes a module as the user gave it, and not as it is adapted to be timed.
    pub fn is_of_file(self) -> bool {
        matches!(self, Self::File | Self::Compile)
    }

    /// Whether its processes run the benchmark's work, in the way that `--method` says.
    pub fn is_run(self) -> bool {
        self == Self::Run
    }

    /// Whether its processes come to the benchmark's work at all.
    pub fn does_the_work(self) -> bool {
        matches!(self, Self::FirstResult | Self::Run)
    }
}

/// What a measure's values are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quantity {
    Nanoseconds,
    Bytes,
    /// Stored as the nanoseconds of one request.
    RequestsPerSecond,
}

impl Measure {
    pub fn is_time(&self) -> bool {
        *self == Self::Time
    }

    pub fn phase(self) -> Phase {
        match self {
            Self::Compile | Self::CompileMemory | Self::Size => Phase::Compile,
            Self::WasmSize => Phase::File,
            Self::Startup => Phase::Start,
            Self::Total => Phase::FirstResult,
            Self::Time | Self::Memory | Self::Throughput | Self::P50 | Self::P99 => Phase::Run,
        }
    }

    pub fn quantity(self) -> Quantity {
        match self {
            Self::CompileMemory | Self::Size | Self::WasmSize | Self::Memory => Quantity::Bytes,
            Self::Throughput => Quantity::RequestsPerSecond,
            _ => Quantity::Nanoseconds,
        }
    }

    /// Whether only an HTTP server has it.
    pub fn is_of_servers(self) -> bool {
        matches!(self, Self::Throughput | Self::P50 | Self::P99)
    }

    /// Whether it says how fast the work is done, so that copies and advice can be judged by it.
    pub fn is_speed(self) -> bool {
        matches!(self, Self::Time | Self::Throughput)
    }

    /// Of the measures that share processes, the first to be taken decides their warm-up. Only speed
    /// shows whether a JIT has settled, so it sorts first.
    pub fn order_of_taking(self) -> impl Ord {
        (!self.is_speed(), self)
    }

    pub fn is_latency(self) -> bool {
        matches!(self, Self::P50 | Self::P99)
    }

    pub fn depends_on_runtime(self) -> bool {
        self.phase() != Phase::File
    }

    /// Whether a native build has it.
    pub fn applies_to_native(self) -> bool {
        self.phase().does_the_work()
    }

    /// The value that a stored cost stands for.
    pub fn value_of(self, cost: f64) -> f64 {
        match self.quantity() {
            Quantity::RequestsPerSecond => 1e9 / cost,
            Quantity::Nanoseconds | Quantity::Bytes => cost,
        }
    }

    /// The unit of its values, as the views spell it.
    pub fn unit(self) -> &'static str {
        match self.quantity() {
            Quantity::Nanoseconds => "ns",
            Quantity::Bytes => "bytes",
            Quantity::RequestsPerSecond => "requests/s",
        }
    }
}
