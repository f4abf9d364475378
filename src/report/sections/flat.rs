//! The report for programs, as rows of CSV or JSON. They are the rows of the views.

use serde_json::json;

use super::subject::Subject;
use crate::{
    analysis::{AsOf, Results, VersionResult},
    report::table::Table,
    store::views::{self, Fields},
};

/// What `report` gives: the fields of `trend`, and then those that `measure_trend` adds.
const OF_REPORT: &str = "host, series, suite, reference, runtime, mode, feature_set, version, source, \
    released, position, slowdown, low, high, benchmarks, benchmarks_total, status, message, \
    left_out, cold_slowdown, cold_low, cold_high, compile_ns, size_bytes, max_rss_kib, same_as, \
    flags, rounds, hosts, missing_shards, run_id, method, as_of, year, stand_in, wanted_version, \
    measure, value, unit, idle, from_version, ratio, ratio_low, ratio_high, verdict";

/// What `run` and `backfill` give.
pub const OF_RUN: &str = "runtime, mode, as_of, year, version, stand_in, wanted_version, released, \
    source, feature_set, status, slowdown, low, high, benchmarks, benchmarks_total, \
    cold_slowdown, cold_low, cold_high, compile_ns, size_bytes, max_rss_kib, same_as, flags, \
    left_out, message, rounds, hosts, missing_shards, suite, reference, series, host, run_id, \
    reproduced, method, measure, value, unit, idle";

/// A version on one date.
pub fn row(results: &Results, version: &VersionResult, when: &AsOf) -> Fields {
    views::row([
        views::series_fields(results).into(),
        views::version_fields(results.series.measure, version).into(),
        json!(when),
    ])
}

/// Line by line, a row for each date, and then one for each version that stands for no date.
fn rows_of(results: &Results) -> Vec<Fields> {
    let mut rows = Vec::new();
    for line in results
        .lines
        .iter()
        .filter(|line| results.has_figures(line))
    {
        let dated = line.calendar().into_values();
        rows.extend(dated.map(|(version, when)| row(results, version, when)));
        let undated = line.versions.iter().filter(|one| one.dates.is_empty());
        rows.extend(undated.map(|version| row(results, version, &AsOf::default())));
    }
    rows
}

/// Comparisons are only ever shown among themselves, and give the rows of the view `comparisons`.
pub fn rows(subjects: &[Subject]) -> Table {
    let all = subjects.iter().map(|subject| &subject.results);
    if subjects.iter().any(Subject::is_comparison) {
        let rows = all.flat_map(|results| {
            let runs = results.runs.iter();
            runs.flat_map(|run| views::comparison_rows(&results.series, run))
        });
        return Table::of_all_fields(rows.collect());
    }
    Table::of(OF_REPORT, all.flat_map(rows_of))
}
