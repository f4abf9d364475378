//! Absolute figures from different runs, put on one scale.
//!
//! Other work on the machine makes everything in a run slower, and a series with no reference has
//! nothing to divide that out by. But each run repeats the stored versions next to its new ones,
//! and those show how much slower it was. Each runtime's figures are scaled to its quietest run.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    cell::{Cells, Time, paired, passed_by_all},
    measurement::{Measurement, RunResults, Scale, constant_cells},
    stats::{ALPHA, Estimate},
};
use crate::model::record::Series;

/// A host, a runtime and a mode. Load does not slow two runtimes alike, as when one uses threads.
type Group<'a> = (&'a str, &'a str, &'a str);

fn group_key(measurement: &Measurement) -> Group<'_> {
    let Measurement { run, engine, .. } = measurement;
    (&run.host, &engine.runtime, &engine.mode)
}

/// How much slower `later` was than `earlier`, by the configurations that both have.
fn link(series: &Series, earlier: &[&Measurement], later: &[&Measurement]) -> Option<Estimate> {
    let ratio = |new: &&Measurement| {
        let old = earlier.iter().find(|old| old.id == new.id)?;
        let benchmarks = series.benchmarks.iter().map(String::as_str);
        let names = passed_by_all(&[&old.cells, &new.cells], benchmarks);
        let level = |one: &Measurement| paired(&one.cells, &one.reference, &names, Time::Steady);
        Some(level(new)?.over(level(old)?))
    };
    let ratios: Vec<Estimate> = later.iter().filter_map(ratio).collect();
    let weight = 1.0 / ratios.len() as f64;
    let terms: Vec<_> = ratios.into_iter().map(|ratio| (weight, ratio)).collect();
    (!terms.is_empty()).then(|| Estimate::sum(&terms))
}

/// Each run that a chain of shared configurations links to `start`, by its index, with how much
/// slower it was. Each is reached by as few links as can be.
fn linked(
    series: &Series,
    runs: &[Vec<&Measurement>],
    start: usize,
) -> Vec<(usize, Option<Estimate>)> {
    let mut found = vec![(start, None)];
    let mut is_found = vec![false; runs.len()];
    is_found[start] = true;
    let mut next = 0;
    while let Some(&(from, so_far)) = found.get(next) {
        for (index, run) in runs.iter().enumerate() {
            if !is_found[index]
                && let Some(step) = link(series, &runs[from], run)
            {
                let whole =
                    so_far.map_or(step, |so_far| Estimate::sum(&[(1.0, so_far), (1.0, step)]));
                found.push((index, Some(whole)));
                is_found[index] = true;
            }
        }
        next += 1;
    }
    found
}

/// The reference and the scale for each run of one group, by the run's id.
fn scales(series: &Series, runs: &[Vec<&Measurement>]) -> BTreeMap<i64, (Arc<Cells>, Scale)> {
    let run = |index: usize| &runs[index][0].run;
    let log = |slower: Option<Estimate>| slower.map_or(0.0, |slower| slower.log);
    let mut scales = BTreeMap::new();
    for start in 0..runs.len() {
        if scales.contains_key(&run(start).id) {
            continue;
        }
        let group = linked(series, runs, start).into_iter();
        let quietest = group.min_by(|one, other| log(one.1).total_cmp(&log(other.1)));
        let quietest = quietest.map_or(start, |(index, _)| index);
        for (index, slower) in linked(series, runs, quietest) {
            let slack = slower
                .and_then(|slower| slower.margin(ALPHA))
                .unwrap_or(0.0);
            let reference = constant_cells(series, log(slower), slack, run(index));
            let scale = Scale {
                to_run: run(quietest).id,
                factor: log(slower).exp(),
            };
            scales.insert(run(index).id, (Arc::new(reference), scale));
        }
    }
    scales
}

/// The runs with their figures on one scale, which a series that has a reference is on already.
pub fn on_one_scale(series: &Series, runs: Vec<RunResults>) -> Vec<RunResults> {
    if series.has_reference() {
        return runs;
    }
    let mut groups: BTreeMap<Group, Vec<Vec<&Measurement>>> = BTreeMap::new();
    for one in runs.iter().flat_map(|run| &run.measurements) {
        let of_group = groups.entry(group_key(one)).or_default();
        match of_group
            .last_mut()
            .filter(|last| last[0].run.id == one.run.id)
        {
            Some(last) => last.push(one),
            None => of_group.push(vec![one]),
        }
    }
    let of_group = |(key, runs): (_, Vec<_>)| (key, scales(series, &runs));
    let scales: BTreeMap<Group, _> = groups.into_iter().map(of_group).collect();
    let scaled = |one: &Arc<Measurement>| {
        let (reference, scale) = &scales[&group_key(one)][&one.run.id];
        let mut scaled = Measurement::clone(one);
        scaled.reference = reference.clone();
        scaled.scale = Some(*scale);
        Arc::new(scaled)
    };
    let run = |results: &RunResults| RunResults {
        run: results.run.clone(),
        measurements: results.measurements.iter().map(scaled).collect(),
    };
    runs.iter().map(run).collect()
}
