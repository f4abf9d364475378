//! The keys of a suite manifest.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    manifest::text::Pattern,
    model::{
        digest::Sha256,
        feature::FeatureSet,
        record::{Aggregate, Pair},
    },
};

/// Where a benchmark's time comes from.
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
    clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Clock {
    Process,
    Protocol,
    Pattern,
}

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
    clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Ps,
    Ns,
    Us,
    Ms,
    S,
}

impl Unit {
    pub fn in_ns(self) -> f64 {
        match self {
            Self::Ps => 1e-3,
            Self::Ns => 1.0,
            Self::Us => 1e3,
            Self::Ms => 1e6,
            Self::S => 1e9,
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SuiteTable {
    pub format: u32,
    pub name: String,
    pub description: Option<String>,
    pub names: Option<Vec<String>>,
    pub quick: Option<Vec<String>>,
    pub features: Option<Vec<FeatureSet>>,
    pub rounds: Option<std::num::NonZeroU32>,
    pub budget_ms: Option<std::num::NonZeroU32>,
    pub aggregate: Option<Aggregate>,
    pub inputs: Option<Vec<String>>,
    #[serde(default)]
    pub defaults: BenchmarkTable,
    #[serde(default)]
    pub benchmark: BTreeMap<String, BenchmarkTable>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pair: Vec<Pair>,
    pub source: Option<CrateFile>,
    pub build: Option<BuildTable>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub option: BTreeMap<String, BuildOption>,
}

/// The keys of `[defaults]` and of each `[benchmark.NAME]`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BenchmarkTable {
    pub module: Option<String>,
    pub native: Option<String>,
    pub sources: Option<Vec<String>>,
    pub program: Option<String>,
    pub args: Option<Vec<String>>,
    pub env: Option<BTreeMap<String, String>>,
    pub stdin: Option<String>,
    pub dirs: Option<Vec<String>>,
    pub scratch: Option<bool>,
    pub expect: Option<String>,
    pub timing: Option<Clock>,
    pub pattern: Option<Pattern>,
    pub unit: Option<Unit>,
    pub aside: Option<String>,
    pub exclude: Option<String>,
    /// Whether a program that can take turns does. By default it depends on its files and data.
    pub turns: Option<bool>,
}

impl BenchmarkTable {
    pub fn or(self, defaults: &Self) -> Self {
        macro_rules! each {
            ($($key:ident)+) => { Self { $($key: self.$key.or_else(|| defaults.$key.clone())),+ } };
        }
        each!(module native sources program args env stdin dirs scratch expect timing
            pattern unit aside exclude turns)
    }
}

/// An archive inside a crate.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CrateFile {
    #[serde(rename = "crate")]
    pub name: String,
    pub version: String,
    pub file: String,
    pub sha256: Sha256,
}

/// Flags by target: `native`, `wasm`, or a feature set.
pub type Flags = BTreeMap<String, Vec<String>>;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct BuildTable {
    pub library: Vec<Vec<String>>,
    pub program: Option<Vec<Vec<String>>>,
    pub command: Option<Vec<String>>,
    pub native: Option<bool>,
    pub flags: Flags,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BuildOption {
    #[serde(default)]
    pub description: String,
    pub flags: Flags,
}
