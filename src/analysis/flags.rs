//! Which flags one benchmark's samples raise.

use std::collections::BTreeMap;

use super::{
    caveat::{Caveat, Flag},
    cell::CellResult,
    measurement::Measurement,
};
use crate::model::{
    measure::Measure,
    record::{EngineIdentity, Status, Timing},
};

/// No peak reads below the size of the fork that its program was started from, which is under this.
const FLOOR_KIB: f64 = 8192.0;

/// Whether the generator was at work so much of the time that the server may have waited for it.
pub fn is_generator_bound(cell: &CellResult) -> bool {
    let busy = cell
        .values()
        .and_then(|values| values.metrics.get(Timing::GENERATOR_BUSY));
    busy.is_some_and(|share| *share >= Timing::GENERATOR_LIMIT)
}

pub fn of_cell(from: &Measurement, name: &str, cell: &CellResult) -> Vec<Flag> {
    let reference = from.reference.get(name);
    let slowdown = reference.and_then(|reference| cell.over(reference));
    // Wasm that beats native this clearly is probably skipping work.
    let beats_native = from.reference_is_native() && slowdown.is_some_and(|one| one.ratio() < 0.5);
    let flake = cell.flake.as_ref().map(|failure| failure.status);
    let values = cell.values();
    let peak_kib = values.and_then(|values| values.max_rss_kib);
    let is_memory = matches!(
        from.series.measure,
        Measure::Memory | Measure::CompileMemory
    );
    let is_reference_bound = slowdown.is_some()
        && !is_generator_bound(cell)
        && reference.is_some_and(|reference| is_generator_bound(reference));
    let flags = [
        (
            Flag::Flaky,
            flake.is_some_and(|status| status != Status::WrongOutput),
        ),
        (Flag::SometimesWrong, flake == Some(Status::WrongOutput)),
        (Flag::NeverSteady, values.is_some_and(|v| v.never_steady)),
        (Flag::WildRound, values.is_some_and(|v| v.wild_rounds > 0)),
        (Flag::Uneven, values.is_some_and(|v| v.is_uneven)),
        (
            Flag::NearFloor,
            is_memory && peak_kib.is_some_and(|kib| kib < FLOOR_KIB),
        ),
        (
            Flag::LastPrinted,
            from.series.measure.is_time()
                && values.is_some_and(|v| v.metrics.contains_key(Timing::TIMES_PRINTED)),
        ),
        (Flag::BeatsNative, beats_native),
        (Flag::GeneratorBound, is_generator_bound(cell)),
        (Flag::ReferenceBound, is_reference_bound),
        (
            Flag::FailedRequests,
            values.is_some_and(|v| v.failed_requests),
        ),
    ];
    flags
        .into_iter()
        .filter_map(|(flag, is_raised)| is_raised.then_some(flag))
        .collect()
}

/// A caveat for each flag that any benchmark has, which names those benchmarks.
pub fn gathered<'a>(raised: impl Iterator<Item = (&'a String, Flag)>) -> Vec<Caveat> {
    let mut by_flag: BTreeMap<Flag, Vec<String>> = BTreeMap::new();
    for (name, flag) in raised {
        by_flag.entry(flag).or_default().push(name.clone());
    }
    let caveat = |(flag, names)| Caveat::Flagged(flag, names);
    by_flag.into_iter().map(caveat).collect()
}

/// The sources of two builds of one runtime, if they differ.
pub fn other_sources(before: &EngineIdentity, after: &EngineIdentity) -> Option<[String; 2]> {
    let differ = before.runtime == after.runtime && before.source != after.source;
    differ.then(|| [before.source.clone(), after.source.clone()])
}
