//! Figures of single benchmarks: times, failures, metrics, advice and scaling.

use super::{
    cell::{CellResult, Time},
    cohort::Cohort,
    figures::{Advice, ByBenchmark, Change, FailureRow, Figures, Metric, Scaling, Slowdown},
    flags,
    measurement::Measurement,
    point::Point,
};
use crate::model::record::{Failure, Pair, Series};

pub fn add_failures(cohort: &Cohort, figures: &mut Figures) {
    for point in &cohort.points {
        let row =
            |from: &Measurement, benchmark: Option<&String>, failure: &Failure, flaky| FailureRow {
                place: point.place.clone(),
                benchmark: benchmark.cloned(),
                status: failure.status,
                message: failure.message.clone(),
                flaky,
                run_id: from.run.run_id.clone(),
                measure: cohort.series.measure,
            };
        if let Some(from) = point.failed_start() {
            figures.failures.extend(
                from.failure
                    .iter()
                    .map(|failure| row(from, None, failure, false)),
            );
        }
        for (from, name, cell) in point.cells() {
            let failure = from.failure_on(name).or(cell.flake.as_ref());
            figures.failures.extend(
                failure.map(|failure| row(from, Some(name), failure, cell.flake.is_some())),
            );
        }
    }
}

/// One benchmark of a point.
struct Entry<'a> {
    point: &'a Point,
    from: &'a Measurement,
    name: &'a String,
    cell: &'a CellResult,
}

impl Entry<'_> {
    fn row(&self, series: &Series) -> ByBenchmark {
        let Self {
            from, name, cell, ..
        } = *self;
        let aside = series
            .aside
            .get(name)
            .map(|reason| format!("kept out of the mean: {reason}"));
        let mut flags = flags::of_cell(from, name, cell);
        flags.extend(aside.as_deref());
        let copies = from.copies.get(name);
        if copies.is_some_and(|copies| flags::is_generator_bound(copies)) {
            flags.push(flags::COPIES_BOUND);
        }
        if cell.outcome.is_ok() {
            flags.extend(from.caveats(&[name.as_str()].into()));
        }
        ByBenchmark {
            place: self.point.place.clone(),
            benchmark: name.clone(),
            status: cell.status(),
            ns_per_op: cell.ns(Time::Steady),
            cold_ns: cell.ns(Time::Cold),
            max_rss_kib: cell.values().and_then(|values| values.max_rss_kib),
            figure: Slowdown::of(
                from.reference
                    .get(name)
                    .and_then(|reference| cell.over(reference)),
            ),
            flags: flags::joined(flags),
        }
    }

    fn metrics(&self) -> impl Iterator<Item = Metric> {
        let metrics = self
            .cell
            .values()
            .into_iter()
            .flat_map(|values| &values.metrics);
        metrics.map(|(metric, value)| Metric {
            place: self.point.place.clone(),
            benchmark: self.name.clone(),
            metric: metric.clone(),
            value: *value,
        })
    }

    fn scaling(&self, series: &Series) -> Option<Scaling> {
        let together = self.from.copies.get(self.name)?;
        let scaling = Change::of(self.cell.over(together));
        Some(Scaling {
            place: self.point.place.clone(),
            benchmark: self.name.clone(),
            copies: series.copies,
            ops_per_s: 1e9 / together.ns(Time::Steady)?,
            scaling: scaling.ratio,
            low: scaling.low,
            high: scaling.high,
        })
    }
}

/// Both benchmarks of a pair are taken from one run.
fn advice(point: &Point, pair: &Pair) -> Option<Advice> {
    let from_run = |from: &Measurement| {
        let before = from.cells.get(&pair.before)?;
        let after = from.cells.get(&pair.after)?;
        Some(Advice {
            place: point.place.clone(),
            advice: pair.name.clone(),
            before_ns: before.ns(Time::Steady)?,
            after_ns: after.ns(Time::Steady)?,
            change: Change::of(after.over(before)),
        })
    };
    [&pair.before, &pair.after]
        .into_iter()
        .find_map(|name| from_run(point.in_force(name)?))
}

pub fn add_details(cohort: &Cohort, figures: &mut Figures) {
    let series = cohort.series;
    for point in &cohort.points {
        for (from, name, cell) in point.cells() {
            let entry = Entry {
                point,
                from,
                name,
                cell,
            };
            figures.by_benchmark.push(entry.row(series));
            figures.metrics.extend(entry.metrics());
            figures.scaling.extend(entry.scaling(series));
        }
        figures
            .advice
            .extend(series.pairs.iter().filter_map(|pair| advice(point, pair)));
    }
}
