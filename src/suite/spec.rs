//! The keys of a suite manifest.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{adapt::ImportedClock, http::HttpTable, manifest::split_dir};
use crate::{
    manifest::text::Pattern,
    model::{
        digest::Sha256,
        feature::FeatureSet,
        record::{Aggregate, Pair},
    },
    runtime::tool::NpmPackage,
    sys::redact::{Redactor, has_private_path},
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
    /// The load generator's, for a benchmark that has an `http` table.
    #[serde(skip)]
    #[value(skip)]
    Http,
}

/// The unit of the time, or of the rate per second, that a program prints.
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
    #[serde(rename = "ops/s")]
    #[value(name = "ops/s")]
    Operations,
    #[serde(rename = "kops/s")]
    #[value(name = "kops/s")]
    KiloOperations,
    #[serde(rename = "Mops/s")]
    #[value(name = "Mops/s")]
    MegaOperations,
    #[serde(rename = "B/s")]
    #[value(name = "B/s")]
    Bytes,
    #[serde(rename = "kB/s")]
    #[value(name = "kB/s")]
    Kilobytes,
    #[serde(rename = "MB/s")]
    #[value(name = "MB/s")]
    Megabytes,
    #[serde(rename = "GB/s")]
    #[value(name = "GB/s")]
    Gigabytes,
    #[serde(rename = "KiB/s")]
    #[value(name = "KiB/s")]
    Kibibytes,
    #[serde(rename = "MiB/s")]
    #[value(name = "MiB/s")]
    Mebibytes,
    #[serde(rename = "GiB/s")]
    #[value(name = "GiB/s")]
    Gibibytes,
}

impl Unit {
    /// The unit that a program means by this text. A rate in `b/s` may be one of bits, and has none.
    pub fn of_printed(text: &str) -> Option<Self> {
        if text.contains("b/s") {
            return None;
        }
        let text = text.to_lowercase().replace(['µ', 'μ'], "u");
        let second = ["seconds", "second", "secs", "sec"].into_iter();
        let text = second.fold(text, |text, word| text.replace(word, "s"));
        let prefixes = [("pico", "p"), ("nano", "n"), ("micro", "u"), ("milli", "m")].into_iter();
        let text = prefixes.fold(text, |text, (word, letter)| text.replace(word, letter));
        clap::ValueEnum::from_str(&text, true).ok()
    }

    /// A printed time in nanoseconds. A rate becomes the time of one operation or one byte, so that
    /// lower is faster whatever the unit.
    pub fn to_ns(self, value: f64) -> f64 {
        let of_rate = |scale: f64| 1e9 / (value * scale);
        match self {
            Self::Ps => value * 1e-3,
            Self::Ns => value,
            Self::Us => value * 1e3,
            Self::Ms => value * 1e6,
            Self::S => value * 1e9,
            Self::Operations | Self::Bytes => of_rate(1.0),
            Self::KiloOperations | Self::Kilobytes => of_rate(1e3),
            Self::MegaOperations | Self::Megabytes => of_rate(1e6),
            Self::Gigabytes => of_rate(1e9),
            Self::Kibibytes => of_rate(1024.0),
            Self::Mebibytes => of_rate(1024f64.powi(2)),
            Self::Gibibytes => of_rate(1024f64.powi(3)),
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
    /// The variables, headers, arguments and inputs that results and snapshots may show.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub public: Vec<String>,
    #[serde(default)]
    pub defaults: BenchmarkTable,
    #[serde(default)]
    pub benchmark: BTreeMap<String, BenchmarkTable>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pair: Vec<Pair>,
    pub source: Option<CrateFile>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sources: BTreeMap<String, WholeCrate>,
    pub build: Option<BuildTable>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub option: BTreeMap<String, BuildOption>,
}

/// The keys of `[defaults]` and of each `[benchmark.NAME]`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BenchmarkTable {
    /// What one operation does, in a line, for readers of a report.
    pub description: Option<String>,
    pub module: Option<String>,
    pub native: Option<String>,
    /// A call of one of the module's functions, such as `triangle(100)`.
    pub invoke: Option<String>,
    /// A call that is made once, before those of `invoke`.
    pub setup: Option<String>,
    pub stub_imports: Option<bool>,
    pub clocks: Option<Vec<ImportedClock>>,
    /// For a script, the npm packages that wasmdig fetches for it.
    pub packages: Option<Vec<NpmPackage>>,
    pub sources: Option<Vec<String>>,
    pub program: Option<String>,
    pub args: Option<Vec<String>>,
    pub env: Option<BTreeMap<String, String>>,
    pub stdin: Option<String>,
    pub dirs: Option<Vec<String>>,
    pub scratch: Option<bool>,
    pub expect: Option<String>,
    pub expect_status: Option<u8>,
    /// The lines of output, and the paths of written files, that may differ for good reason.
    pub ignore_output: Option<Pattern>,
    pub timing: Option<Clock>,
    pub pattern: Option<Pattern>,
    pub unit: Option<Unit>,
    pub aside: Option<String>,
    pub exclude: Option<String>,
    /// Whether a program that can take turns does. By default it depends on its files and data.
    pub turns: Option<bool>,
    /// Makes the benchmark a server.
    pub http: Option<HttpTable>,
}

impl BenchmarkTable {
    /// The same keys with a name in place of each private value, which `redactor` learns.
    pub fn redacted(mut self, redactor: &mut Redactor) -> Self {
        redactor.begin_benchmark();
        for (name, value) in self.env.iter_mut().flatten() {
            *value = redactor.value(name, value);
        }
        if let Some(http) = &mut self.http {
            http.request = http.request.as_ref().map(|line| redactor.request(line));
            for header in http.headers.iter_mut().flatten() {
                *header = redactor.header(header);
            }
        }
        self.args = self.args.map(|args| redactor.arguments(&args));
        if let Some(regex) = self.ignore_output.clone().map(String::from)
            && (has_private_path(regex.trim_start_matches('^'))
                || redactor.without_values(&regex) != regex)
        {
            self.ignore_output = redactor.value("ignore_output", &regex).try_into().ok();
        }
        for dir in self.dirs.iter_mut().flatten() {
            let (host, guest) = split_dir(dir);
            if has_private_path(guest) {
                *dir = format!("{host}::{}", redactor.value("dir", guest));
            }
        }
        self
    }

    pub fn or(mut self, defaults: &Self) -> Self {
        self.http = self
            .http
            .map(|own| own.or(defaults.http.clone().unwrap_or_default()));
        macro_rules! each {
            ($($key:ident)+) => { Self { $($key: self.$key.or_else(|| defaults.$key.clone())),+ } };
        }
        each!(description module native invoke setup stub_imports clocks packages sources program args env stdin dirs
            scratch expect expect_status ignore_output timing pattern unit aside exclude turns http)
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

/// A crate that is unpacked as `source/NAME`. The digest is that of its `.crate` file.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WholeCrate {
    #[serde(rename = "crate")]
    pub name: String,
    pub version: String,
    pub sha256: Sha256,
    /// The only programs whose builds read it. Without the key, every build does.
    pub programs: Option<Vec<String>>,
}

impl WholeCrate {
    pub fn names_program(&self, program: &str) -> bool {
        self.programs.iter().flatten().any(|name| name == program)
    }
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
    /// The folder of WIT by which each module is made a `wasi:http/proxy` component.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wit: Option<String>,
    pub flags: Flags,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BuildOption {
    #[serde(default)]
    pub description: String,
    pub flags: Flags,
}
