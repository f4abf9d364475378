//! The report for programs, as rows of CSV or JSON.

use serde_json::{Value, json};

use super::{StoredSeries, outline::by_place};
use crate::{
    analysis::{figures::AsOf, measure_rows::MeasureRow},
    report::table::Table,
};

/// The fields of `trend`, and then those that `measure_trend` adds.
const FIELDS: &str = "host, series, suite, reference, runtime, mode, feature_set, version, source, \
    released, position, slowdown, low, high, benchmarks, benchmarks_total, status, message, \
    left_out, cold_slowdown, cold_low, cold_high, compile_ns, size_bytes, max_rss_kib, same_as, \
    flags, rounds, hosts, missing_shards, run_id, method, as_of, year, stand_in, wanted_version, \
    measure, value, unit, idle, from_version, ratio, ratio_low, ratio_high, verdict";

/// Line by line, a row for each date, and then one for each version that stands for no date.
fn rows_of(stored: &StoredSeries) -> Vec<Value> {
    let figures = &stored.figures;
    let dates = by_place(&figures.measure_trend, |row| &row.point.place);
    let slowdowns = by_place(&figures.by_version, |row| &row.place);
    let undated = AsOf::default();
    let mut rows = Vec::new();
    for row in &figures.measures {
        match dates.get(&row.place) {
            Some(dates) => rows.extend(dates.iter().map(|dated| (row, &dated.when))),
            None => rows.push((row, &undated)),
        }
    }
    rows.sort_by_key(|(row, when)| {
        (
            &row.place.line,
            when.as_of.is_none(),
            when.as_of,
            row.position,
        )
    });
    let fields = |(row, when): (&MeasureRow, &AsOf)| {
        let slowdown = slowdowns.get(&row.place).map(|rows| rows[0]);
        let parts = [json!(row), json!(when), json!(slowdown)];
        parts
            .iter()
            .filter_map(Value::as_object)
            .flatten()
            .map(|(name, value)| (name, value.clone()))
            .collect()
    };
    rows.into_iter().map(fields).collect()
}

/// Comparisons are only ever shown among themselves, and give the rows of the view `comparisons`.
pub fn rows(all_series: &[StoredSeries]) -> Table {
    if all_series.iter().any(StoredSeries::is_comparison) {
        let rows = all_series
            .iter()
            .flat_map(|stored| &stored.figures.comparisons);
        return Table::of_all_fields(rows.collect());
    }
    Table::of(FIELDS, all_series.iter().flat_map(rows_of))
}
