//! The rows of the summary views. `analysis` computes them, the database keeps them, and reports
//! only format them. Field names are column names, and so part of the public interface.

use serde::{Deserialize, Deserializer, Serialize};

use super::{
    measure_rows::*,
    stats::{ALPHA, Estimate, Verdict},
};
use crate::model::{
    date::Date,
    feature::FeatureSet,
    measure::{Measure, Quantity},
    record::Status,
};

/// A row that is read from the view called `VIEW`.
pub trait Row: Serialize + serde::de::DeserializeOwned {
    const VIEW: &str;
}

macro_rules! rows {
    ($($(#[$meta:meta])* $name:ident in $view:literal { $($fields:tt)* })+) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        pub struct $name { $($fields)* }

        impl $crate::analysis::figures::Row for $name {
            const VIEW: &str = $view;
        }
    )+};
}

pub(super) use rows;

/// SQLite has no booleans.
fn from_integer<'de, D: Deserializer<'de>>(column: D) -> Result<bool, D::Error> {
    Ok(i64::deserialize(column)? != 0)
}

/// The points of one trend line.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Line {
    pub host: String,
    pub series: String,
    pub suite: String,
    pub reference: String,
    pub runtime: String,
    pub mode: String,
    pub feature_set: FeatureSet,
}

/// A line at one version.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ConfigurationKey {
    #[serde(flatten)]
    pub line: Line,
    pub version: String,
    pub source: String,
}

/// Time over the reference's, with its 95% interval.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Slowdown {
    pub slowdown: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

/// One time over another, with its interval.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub ratio: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub verdict: Option<Verdict>,
}

/// A mean covers `benchmarks` of the `benchmarks_total` that count.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    pub benchmarks: usize,
    pub benchmarks_total: usize,
}

impl Change {
    pub fn at(estimate: Option<Estimate>, alpha: f64) -> Self {
        let (low, high) = estimate
            .and_then(|estimate| estimate.interval(alpha))
            .unzip();
        Self {
            ratio: estimate.map(Estimate::ratio),
            low,
            high,
            verdict: estimate.map(|estimate| estimate.verdict(alpha)),
        }
    }

    pub fn of(estimate: Option<Estimate>) -> Self {
        Self::at(estimate, ALPHA)
    }

    /// A change in cost as a change in the measure's own values, with its own words.
    pub fn in_terms_of(self, measure: Measure) -> Self {
        match measure.quantity() {
            Quantity::Nanoseconds => self,
            Quantity::RequestsPerSecond => Self {
                ratio: self.ratio.map(f64::recip),
                low: self.high.map(f64::recip),
                high: self.low.map(f64::recip),
                ..self
            },
            Quantity::Bytes => {
                let verdict = self.verdict.map(|verdict| match verdict {
                    Verdict::Faster => Verdict::Smaller,
                    Verdict::Slower => Verdict::Larger,
                    other => other,
                });
                Self { verdict, ..self }
            }
        }
    }

    pub fn excludes_one(&self) -> bool {
        self.low.is_some_and(|low| low > 1.0) || self.high.is_some_and(|high| high < 1.0)
    }
}

impl Slowdown {
    pub fn of(estimate: Option<Estimate>) -> Self {
        let Change {
            ratio, low, high, ..
        } = Change::of(estimate);
        Self {
            slowdown: ratio,
            low,
            high,
        }
    }
}

/// When a version stood for its runtime, and for which version if not itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AsOf {
    pub as_of: Option<Date>,
    pub year: Option<i16>,
    #[serde(deserialize_with = "from_integer")]
    pub stand_in: bool,
    pub wanted_version: Option<String>,
}

impl AsOf {
    /// With nothing else `wanted`, a version stands for itself.
    pub fn new(as_of: Option<Date>, version: &str, wanted: Option<&str>) -> Self {
        let wanted = wanted.unwrap_or(version);
        Self {
            as_of,
            year: as_of.map(Date::year),
            stand_in: wanted != version,
            wanted_version: Some(wanted.to_owned()),
        }
    }
}

rows! {
    ByVersion in "by_version" {
        #[serde(flatten)]
        pub place: ConfigurationKey,
        pub released: Option<Date>,
        /// Its place in its line, oldest first, since versions do not sort as text.
        pub position: usize,
        #[serde(flatten)]
        pub figure: Slowdown,
        #[serde(flatten)]
        pub coverage: Coverage,
        /// `ok` if there is a figure, else the most common failure.
        pub status: Status,
        pub message: Option<String>,
        pub left_out: Option<String>,
        pub cold_slowdown: Option<f64>,
        pub cold_low: Option<f64>,
        pub cold_high: Option<f64>,
        /// Medians over the benchmarks of the figure.
        pub compile_ns: Option<f64>,
        pub size_bytes: Option<f64>,
        pub max_rss_kib: Option<f64>,
        /// A simpler feature set whose modules are the same bytes.
        pub same_as: Option<FeatureSet>,
        pub flags: Option<String>,
        pub rounds: u32,
        pub hosts: usize,
        pub missing_shards: Option<String>,
        /// The run that gives most of its benchmarks.
        pub run_id: String,
        /// `turns`, `sequential` or `mixed`.
        pub method: Option<String>,
        /// It is a column of the view `measures` only.
        #[serde(skip)]
        pub scaled_by: Option<f64>,
    }

    Trend in "trend" {
        #[serde(flatten)]
        pub point: ByVersion,
        #[serde(flatten)]
        pub when: AsOf,
    }

    YearOverYear in "year_over_year" {
        #[serde(flatten)]
        pub line: Line,
        pub year: i16,
        pub from_as_of: Date,
        pub as_of: Date,
        pub from_version: String,
        pub to_version: String,
        #[serde(flatten)]
        pub change: Change,
        #[serde(flatten)]
        pub coverage: Coverage,
        pub note: Option<String>,
    }

    /// The simplest feature set of a version that no other beats, and where its gain over the
    /// year before came from: `ratio` is `runtime_ratio` times `feature_ratio`.
    BestBuild in "best_builds" {
        #[serde(flatten)]
        pub place: ConfigurationKey,
        #[serde(flatten)]
        pub when: AsOf,
        #[serde(flatten)]
        pub figure: Slowdown,
        #[serde(flatten)]
        pub coverage: Coverage,
        pub from_version: Option<String>,
        pub from_feature_set: Option<FeatureSet>,
        pub ratio: Option<f64>,
        pub ratio_low: Option<f64>,
        pub ratio_high: Option<f64>,
        pub verdict: Option<Verdict>,
        pub runtime_ratio: Option<f64>,
        pub feature_ratio: Option<f64>,
        pub flags: Option<String>,
        pub note: Option<String>,
    }

    /// A version on each feature set, over the benchmarks that all of them completed.
    ByFeatureSet in "by_feature_set" {
        #[serde(flatten)]
        pub place: ConfigurationKey,
        pub status: Status,
        #[serde(flatten)]
        pub figure: Slowdown,
        #[serde(flatten)]
        pub coverage: Coverage,
        pub flags: Option<String>,
    }

    Ranking in "ranking" {
        #[serde(flatten)]
        pub place: ConfigurationKey,
        #[serde(flatten)]
        pub when: AsOf,
        /// The feature set that all rows of this ranking share, or `best`.
        pub build: String,
        pub rank: usize,
        #[serde(flatten)]
        pub figure: Slowdown,
        #[serde(flatten)]
        pub coverage: Coverage,
        pub flags: Option<String>,
    }

    ByBenchmark in "by_benchmark" {
        #[serde(flatten)]
        pub place: ConfigurationKey,
        pub benchmark: String,
        pub status: Status,
        pub ns_per_op: Option<f64>,
        pub cold_ns: Option<f64>,
        pub max_rss_kib: Option<f64>,
        #[serde(flatten)]
        pub figure: Slowdown,
        pub flags: Option<String>,
    }

    FailureRow in "failures" {
        #[serde(flatten)]
        pub place: ConfigurationKey,
        /// None if it concerns the whole version.
        pub benchmark: Option<String>,
        pub status: Status,
        pub message: String,
        #[serde(deserialize_with = "from_integer")]
        pub flaky: bool,
        pub run_id: String,
        pub measure: Measure,
    }

    Step in "steps" {
        #[serde(flatten)]
        pub line: Line,
        pub from_version: String,
        pub to_version: String,
        pub released: Option<Date>,
        #[serde(flatten)]
        pub change: Change,
        pub note: Option<String>,
    }

    Metric in "metrics" {
        #[serde(flatten)]
        pub place: ConfigurationKey,
        pub benchmark: String,
        pub metric: String,
        pub value: f64,
    }

    /// The time with a piece of advice followed, over the time without.
    Advice in "advice" {
        #[serde(flatten)]
        pub place: ConfigurationKey,
        pub advice: String,
        pub before_ns: f64,
        pub after_ns: f64,
        #[serde(flatten)]
        pub change: Change,
    }

    /// The throughput of several copies at once; `scaling` is that over one copy's.
    Scaling in "scaling" {
        #[serde(flatten)]
        pub place: ConfigurationKey,
        pub benchmark: String,
        pub copies: u32,
        pub ops_per_s: f64,
        pub scaling: Option<f64>,
        pub low: Option<f64>,
        pub high: Option<f64>,
    }

    /// A configuration against itself in one run.
    Control in "controls" {
        pub series: String,
        pub run_id: String,
        pub configuration: String,
        #[serde(flatten)]
        pub change: Change,
    }

    /// The engine whose samples carry a date. It has no view of its own, but dates `results`.
    DateRow in "dates" {
        pub series: String,
        pub host: String,
        pub engine: i64,
        pub feature_set: FeatureSet,
        pub as_of: Date,
    }

    FeatureSupport in "feature_support" {
        pub host: String,
        pub runtime: String,
        pub version: String,
        pub mode: String,
        pub source: String,
        pub released: Option<Date>,
        pub feature: String,
        #[serde(deserialize_with = "from_integer")]
        pub supported: bool,
        pub message: Option<String>,
    }

    RunRow in "runs" {
        pub run_id: String,
        pub kind: String,
        pub series: String,
        pub suite: String,
        pub selection: String,
        pub host: String,
        /// `complete`, `incomplete` or `excluded`.
        pub state: String,
        pub started_at: String,
        pub rounds: u32,
        pub shard: String,
        pub samples: u64,
        pub control: Option<f64>,
        pub control_low: Option<f64>,
        pub control_high: Option<f64>,
        pub warnings: Option<String>,
        pub excluded_because: Option<String>,
        pub snapshot: Option<String>,
        pub wasmdig_version: String,
        pub host_state: String,
        pub measure: Measure,
    }
}

impl RunRow {
    /// Its warnings, which are stored one to a line.
    pub fn each_warning(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().flat_map(|warnings| warnings.lines())
    }
}

/// Something to do with each summary's rows, such as storing or loading them.
pub trait Visitor {
    fn visit<T: Row>(&mut self, rows: &mut Vec<T>) -> anyhow::Result<()>;
}

macro_rules! summaries {
    ($($view:ident: $row:ty,)+) => {
        /// Every summary of one series.
        #[derive(Debug, Clone, Default, PartialEq)]
        pub struct Figures {
            $(pub $view: Vec<$row>,)+
        }

        impl Figures {
            pub fn visit(&mut self, visitor: &mut impl Visitor) -> anyhow::Result<()> {
                $(visitor.visit(&mut self.$view)?;)+
                Ok(())
            }
        }
    };
}

summaries! {
    by_version: ByVersion,
    trend: Trend,
    year_over_year: YearOverYear,
    best_builds: BestBuild,
    by_feature_set: ByFeatureSet,
    ranking: Ranking,
    by_benchmark: ByBenchmark,
    failures: FailureRow,
    steps: Step,
    metrics: Metric,
    advice: Advice,
    scaling: Scaling,
    controls: Control,
    dates: DateRow,
    measures: MeasureRow,
    measure_trend: MeasureTrend,
    measures_by_benchmark: MeasureByBenchmark,
    changes: ChangeRow,
    comparisons: ComparisonRow,
}
