//! A comparison as the rows of CSV and JSON.

use serde::Serialize;

use crate::{
    analysis::{Caveat, Coverage, Ratio, comparison::Comparison},
    model::{
        measure::{Measure, Quantity},
        record::Status,
    },
    report::table::Table,
};

const FIELDS: &str = "a, b, benchmark, ratio, low, high, verdict, benchmarks, benchmarks_total, \
    cold_ratio, a_ns, b_ns, a_status, b_status, a_stand_in, b_stand_in, run_id, caveats, \
    measure, a_value, b_value, unit";

/// A comparison with the names of its sides.
pub struct NamedComparison<'a> {
    pub names: [&'a str; 2],
    /// The version that each side stands in for, if it is a stand-in.
    pub stands_for: &'a [Option<String>; 2],
    pub comparison: &'a Comparison,
}

/// A row of the flat formats. The overall row has no `benchmark`.
#[derive(Clone, Default, Serialize)]
struct FlatRow<'a> {
    a: &'a str,
    b: &'a str,
    a_stand_in: bool,
    b_stand_in: bool,
    run_id: &'a str,
    benchmark: Option<&'a str>,
    #[serde(flatten)]
    change: Ratio,
    #[serde(flatten)]
    coverage: Option<Coverage>,
    cold_ratio: Option<f64>,
    a_ns: Option<f64>,
    b_ns: Option<f64>,
    a_status: Option<Status>,
    b_status: Option<Status>,
    caveats: Option<String>,
    measure: Measure,
    a_value: Option<f64>,
    b_value: Option<f64>,
    unit: &'a str,
}

impl NamedComparison<'_> {
    /// The overall row, and then a row per benchmark.
    pub fn rows(&self, run_id: &str) -> Table {
        let comparison = self.comparison;
        let [a, b] = self.names;
        let [a_stand_in, b_stand_in] = self.stands_for.each_ref().map(Option::is_some);
        let measure = comparison.measure;
        let ns = |cost: Option<f64>| cost.filter(|_| measure.quantity() != Quantity::Bytes);
        let value = |cost: Option<f64>| Some(measure.value_of(cost?));
        let common = FlatRow {
            measure,
            unit: measure.unit(),
            a,
            b,
            a_stand_in,
            b_stand_in,
            run_id,
            ..FlatRow::default()
        };
        let overall = FlatRow {
            change: comparison.change(),
            coverage: Some(comparison.coverage),
            cold_ratio: Ratio::of(comparison.cold).ratio,
            caveats: Caveat::column(&comparison.caveats),
            ..common.clone()
        };
        let each = comparison.details.iter().map(|detail| FlatRow {
            benchmark: Some(&detail.benchmark),
            change: detail.change.in_terms_of(measure),
            a_ns: ns(detail.ns[0]),
            b_ns: ns(detail.ns[1]),
            a_value: value(detail.ns[0]),
            b_value: value(detail.ns[1]),
            a_status: Some(detail.status(0)),
            b_status: Some(detail.status(1)),
            caveats: Caveat::column(&detail.caveats),
            ..common.clone()
        });
        Table::of(FIELDS, std::iter::once(overall).chain(each))
    }

    /// The rows for a comparison of two builds, with its runtime. Most have one benchmark, and then
    /// no overall row.
    pub fn summary_row(&self, run_id: &str) -> Table {
        let (engine, _) = &self.comparison.sides[0];
        let mut table = self.rows(run_id);
        if self.comparison.details.len() == 1 {
            table.rows.remove(0);
        }
        table
            .columns
            .splice(..0, ["runtime", "version", "mode"].map(str::to_owned));
        for row in &mut table.rows {
            row.splice(
                ..0,
                [&engine.runtime, &engine.version, &engine.mode].map(|text| text.as_str().into()),
            );
        }
        table
    }
}
