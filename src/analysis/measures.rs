//! A series' figures restated in the views that hold every measure.
//!
//! Trend lines are computed alike for all measures, as slowdowns. With no reference, a slowdown is
//! the measure's cost itself.

use std::collections::BTreeMap;

use super::{
    changes::Ends,
    figures::{ByVersion, ConfigurationKey, Figures},
    measure_rows::{Amount, ChangeKind, ChangeRow, MeasureByBenchmark, MeasureRow, MeasureTrend},
    stats::median,
};
use crate::model::record::{Series, Timing};

fn version_row(series: &Series, figures: &Figures, point: &ByVersion) -> MeasureRow {
    let ConfigurationKey {
        line,
        version,
        source,
    } = &point.place;
    let from_before = figures.changes.iter().find(|row| {
        row.kind == ChangeKind::Version
            && (&row.to_version, &row.to_source, &row.line) == (version, source, line)
    });
    let change = from_before.map(|row| row.change).unwrap_or_default();
    let idle = figures
        .metrics
        .iter()
        .filter(|row| row.metric == Timing::IDLE_BYTES && row.place == point.place);
    MeasureRow {
        place: point.place.clone(),
        amount: Amount::of(series, point.figure),
        idle: median(idle.map(|row| row.value)).filter(|_| !series.measure.is_time()),
        released: point.released,
        position: point.position,
        coverage: point.coverage,
        status: point.status,
        message: point.message.clone(),
        left_out: point.left_out.clone(),
        same_as: point.same_as,
        flags: point.flags.clone(),
        missing_shards: point.missing_shards.clone(),
        run_id: point.run_id.clone(),
        from_version: from_before.map(|row| row.from_version.clone()),
        ratio: change.ratio,
        ratio_low: change.low,
        ratio_high: change.high,
        verdict: change.verdict,
        scaled_by: point.scaled_by,
    }
}

fn years_and_steps(series: &Series, figures: &Figures) -> Vec<ChangeRow> {
    let measured = figures
        .year_over_year
        .iter()
        .filter(|year| year.change.ratio.is_some());
    let years = measured.map(|year| {
        let ends = Ends {
            line: &year.line,
            versions: [&year.from_version, &year.to_version],
            dates: [Some(year.from_as_of), Some(year.as_of)],
        };
        ChangeRow::new(
            series.measure,
            ChangeKind::Year,
            ends,
            year.change,
            year.coverage,
            year.note.clone(),
        )
    });
    let steps = figures.steps.iter().filter_map(|step| {
        let is_its = |row: &&ChangeRow| {
            (row.kind, &row.to_version, &row.line)
                == (ChangeKind::Version, &step.to_version, &step.line)
        };
        Some(ChangeRow {
            kind: ChangeKind::Step,
            from_version: step.from_version.clone(),
            change: step.change.in_terms_of(series.measure),
            note: step.note.clone(),
            ..figures.changes.iter().find(is_its)?.clone()
        })
    });
    years.chain(steps).collect()
}

/// Fills the views of every measure. The views of slowdowns keep the rows of `time` alone.
pub fn restate(series: &Series, mut figures: Figures) -> Figures {
    figures.changes.extend(years_and_steps(series, &figures));
    let points = figures.by_version.iter();
    figures.measures = points
        .map(|point| version_row(series, &figures, point))
        .collect();
    let by_place: BTreeMap<_, _> = figures
        .measures
        .iter()
        .map(|row| (&row.place, row))
        .collect();
    let dated = figures.trend.iter().map(|row| MeasureTrend {
        point: by_place[&row.point.place].clone(),
        when: row.when.clone(),
    });
    figures.measure_trend = dated.collect();
    let benchmarks = figures.by_benchmark.iter().map(|row| MeasureByBenchmark {
        place: row.place.clone(),
        benchmark: row.benchmark.clone(),
        status: row.status,
        amount: Amount::of(series, row.figure),
        flags: row.flags.clone(),
    });
    figures.measures_by_benchmark = benchmarks.collect();
    if series.measure.is_time() {
        return figures;
    }
    if !series.measure.is_speed() {
        figures.metrics.clear();
        figures.advice.clear();
    }
    Figures {
        metrics: figures.metrics,
        advice: figures.advice,
        scaling: figures.scaling,
        measures: figures.measures,
        measure_trend: figures.measure_trend,
        measures_by_benchmark: figures.measures_by_benchmark,
        changes: figures.changes,
        comparisons: figures.comparisons,
        failures: figures.failures,
        controls: figures.controls,
        dates: figures.dates,
        ..Figures::default()
    }
}
