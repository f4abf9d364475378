//! Figures of single benchmarks: times, failures, metrics, advice and scaling.

use super::{
    cohort::Cohort,
    figures::{Advice, ByBenchmark, Change, FailureRow, Figures, Metric, Scaling, Slowdown},
    point::{CellResult, Part, Time},
    stats::Estimate,
};
use crate::model::record::{Failure, NATIVE, Series, Status};

const FLAKY: &str = "flaky";
const NEVER_STEADY: &str = "never steady";
const SUSPECT: &str = "under half of native's time";
pub const FLAGS: [&str; 3] = [FLAKY, NEVER_STEADY, SUSPECT];

pub fn ratio(over: &CellResult, under: &CellResult) -> Option<Estimate> {
    let rounds = over
        .logs(Time::Steady)?
        .iter()
        .zip(under.logs(Time::Steady)?);
    Estimate::of_rounds(&rounds.map(|(over, under)| over - under).collect::<Vec<_>>())
}

fn slowdown(part: &Part, name: &str, cell: &CellResult) -> Option<Estimate> {
    ratio(cell, part.reference.get(name)?)
}

pub fn flags(series: &Series, part: &Part, name: &str, cell: &CellResult) -> Vec<&'static str> {
    // Wasm that beats native this clearly is probably skipping work.
    let suspect = series.reference == NATIVE
        && slowdown(part, name, cell).is_some_and(|slowdown| slowdown.ratio() < 0.5);
    let never_steady = cell
        .outcome
        .as_ref()
        .is_ok_and(|values| values.never_steady);
    FLAGS
        .into_iter()
        .zip([cell.flaky, never_steady, suspect])
        .filter(|(_, raised)| *raised)
        .map(|(flag, _)| flag)
        .collect()
}

pub fn add_failures(cohort: &Cohort, figures: &mut Figures) {
    for member in &cohort.members {
        let row = |part: &Part, benchmark: Option<&String>, failure: &Failure, flaky| FailureRow {
            place: member.place.clone(),
            benchmark: benchmark.cloned(),
            status: failure.status,
            message: failure.message.clone(),
            flaky,
            run_id: part.run.run_id.clone(),
        };
        figures.failures.extend(
            member
                .point
                .parts
                .iter()
                .find_map(|part| Some(row(part, None, part.failure.as_ref()?, false))),
        );
        figures
            .failures
            .extend(member.point.cells().filter_map(|(part, name, cell)| {
                Some(row(
                    part,
                    Some(name),
                    cell.outcome.as_ref().err()?,
                    cell.flaky,
                ))
            }));
    }
}

pub fn add_details(cohort: &Cohort, figures: &mut Figures) {
    let series = cohort.series;
    for member in &cohort.members {
        let place = || member.place.clone();
        for (part, name, cell) in member.point.cells() {
            let values = cell.outcome.as_ref().ok();
            let aside = series
                .aside
                .get(name)
                .map(|reason| format!("kept out of the mean: {reason}"));
            let flags: Vec<&str> = flags(series, part, name, cell)
                .into_iter()
                .chain(aside.as_deref())
                .collect();
            figures.by_benchmark.push(ByBenchmark {
                place: place(),
                benchmark: name.clone(),
                status: cell
                    .outcome
                    .as_ref()
                    .err()
                    .map_or(Status::Ok, |failure| failure.status),
                ns_per_op: cell.ns(Time::Steady),
                cold_ns: cell.ns(Time::Cold),
                max_rss_kib: values.and_then(|values| values.max_rss_kib),
                figure: Slowdown::of(slowdown(part, name, cell)),
                flags: (!flags.is_empty()).then(|| flags.join("; ")),
            });
            let metric = |(metric, value): (&String, &f64)| Metric {
                place: place(),
                benchmark: name.clone(),
                metric: metric.clone(),
                value: *value,
            };
            figures.metrics.extend(
                values
                    .into_iter()
                    .flat_map(|values| &values.metrics)
                    .map(metric),
            );
            if let Some((together, ns)) = part
                .copies
                .get(name)
                .and_then(|together| Some((together, together.ns(Time::Steady)?)))
            {
                let Change {
                    ratio: scaling,
                    low,
                    high,
                    ..
                } = Change::of(ratio(cell, together));
                figures.scaling.push(Scaling {
                    place: place(),
                    benchmark: name.clone(),
                    copies: series.copies,
                    ops_per_s: 1e9 / ns,
                    scaling,
                    low,
                    high,
                });
            }
        }
        for (part, pair) in member
            .point
            .parts
            .iter()
            .flat_map(|part| series.pairs.iter().map(move |pair| (part, pair)))
        {
            let advice = || {
                let (before, after) = (part.cells.get(&pair.before)?, part.cells.get(&pair.after)?);
                let (before_ns, after_ns) = (before.ns(Time::Steady)?, after.ns(Time::Steady)?);
                Some(Advice {
                    place: place(),
                    advice: pair.name.clone(),
                    before_ns,
                    after_ns,
                    change: Change::of(ratio(after, before)),
                })
            };
            figures.advice.extend(advice());
        }
    }
}
