//! The rows of the views that hold every measure. Field names are column names.

use serde::{Deserialize, Serialize};

use super::{
    figures::{AsOf, Change, ConfigurationKey, Coverage, Line, Slowdown, rows},
    stats::Verdict,
};
use crate::model::{
    date::Date,
    feature::FeatureSet,
    measure::Measure,
    record::{Kind, Purpose, Series, Status},
};

/// A measure's value with its 95% interval.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Amount {
    pub measure: Measure,
    pub value: Option<f64>,
    pub unit: String,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

impl Amount {
    /// The unit of `time`, which is taken over the reference's.
    pub const SLOWDOWN: &str = "slowdown";

    /// `figure` is a cost over the reference's, or over 1 in a series with no reference.
    pub(super) fn of(series: &Series, figure: Slowdown) -> Self {
        let measure = series.measure;
        let value = |cost: Option<f64>| Some(measure.value_of(cost?));
        let ends = value(figure.low).zip(value(figure.high));
        let unit = if measure.is_time() {
            Self::SLOWDOWN
        } else {
            measure.unit()
        };
        Self {
            measure,
            value: value(figure.slowdown),
            unit: unit.to_owned(),
            low: ends.map(|(one, other)| one.min(other)),
            high: ends.map(|(one, other)| one.max(other)),
        }
    }
}

/// Which two versions of a line a change is between.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    /// The first and the last that have a figure.
    Span,
    /// Those of two dates a year apart.
    Year,
    /// Two that have figures, with none between them that has.
    Version,
    /// Two such versions, at which the level of a long line shifts.
    Step,
}

rows! {
    /// One version's figure, and its change from the measured version before it.
    MeasureRow in "measures" {
        #[serde(flatten)] pub place: ConfigurationKey,
        #[serde(flatten)] pub amount: Amount,
        /// For `memory`, the peak with the smallest module.
        pub idle: Option<f64>,
        pub released: Option<Date>,
        pub position: usize,
        #[serde(flatten)] pub coverage: Coverage,
        pub status: Status,
        pub message: Option<String>,
        pub left_out: Option<String>,
        pub same_as: Option<FeatureSet>,
        pub flags: Option<String>,
        pub missing_shards: Option<String>,
        pub run_id: String,
        pub from_version: Option<String>,
        pub ratio: Option<f64>,
        pub ratio_low: Option<f64>,
        pub ratio_high: Option<f64>,
        pub verdict: Option<Verdict>,
        /// How much slower its run was than its runtime's quietest, to which it is scaled.
        pub scaled_by: Option<f64>,
    }

    MeasureTrend in "measure_trend" {
        #[serde(flatten)] pub point: MeasureRow,
        #[serde(flatten)] pub when: AsOf,
    }

    MeasureByBenchmark in "measures_by_benchmark" {
        #[serde(flatten)] pub place: ConfigurationKey,
        pub benchmark: String,
        pub status: Status,
        #[serde(flatten)] pub amount: Amount,
        pub flags: Option<String>,
    }

    /// The later version's value over the earlier one's.
    ChangeRow in "changes" {
        #[serde(flatten)] pub line: Line,
        pub measure: Measure,
        pub kind: ChangeKind,
        pub from_version: String,
        pub to_version: String,
        /// It tells two builds of one version apart, and is not stored.
        #[serde(skip)] pub to_source: String,
        /// The dates that the versions stood for, or else their release dates.
        pub from_date: Option<Date>,
        pub to_date: Option<Date>,
        #[serde(flatten)] pub change: Change,
        /// The ratio for one year at the same pace, if the dates are about a year or more apart.
        pub yearly_ratio: Option<f64>,
        pub yearly_low: Option<f64>,
        pub yearly_high: Option<f64>,
        #[serde(flatten)] pub coverage: Coverage,
        pub note: Option<String>,
    }

    /// B's value over A's in one run. The overall row has no `benchmark`.
    ComparisonRow in "comparisons" {
        pub host: String,
        pub series: String,
        pub suite: String,
        pub run_id: String,
        pub started_at: String,
        pub kind: Kind,
        pub purpose: Option<Purpose>,
        pub measure: Measure,
        pub a: String,
        pub b: String,
        pub a_feature_set: FeatureSet,
        pub b_feature_set: FeatureSet,
        pub benchmark: Option<String>,
        #[serde(flatten)] pub change: Change,
        pub a_value: Option<f64>,
        pub b_value: Option<f64>,
        pub unit: String,
        pub benchmarks: Option<usize>,
        pub benchmarks_total: Option<usize>,
        pub note: Option<String>,
    }
}
