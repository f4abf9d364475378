//! The caveats that go with a figure or with a change, as the columns `flags` and `note` give them.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    basis::Basis,
    calendar::DatedPoint,
    cell::{CellResult, Names},
    measurement::Measurement,
    point::{Point, Ratio},
    stats::MIN_CHANGE,
};
use crate::model::{
    measure::Measure,
    names::some_of,
    record::{EngineIdentity, Timing},
};

const FLAKY: &str = "flaky";
const NEVER_STEADY: &str = "never steady";
const NEAR_FLOOR: &str = "near the floor of memory readings";
const SUSPECT: &str = "under half of native's time";
pub const GENERATOR_BOUND: &str = "limited by the load generator";
pub const COPIES_BOUND: &str = "held back by the load generator as several copies";
const REFERENCE_BOUND: &str = "set against a reference that the load generator limited";
pub const FAILED_REQUESTS: &str = "without some requests, which failed";
const OTHER_OUTPUT: &str = "unlike the reference in its output";
const MEASURED_APART: &str = "measured in different runs, whose difference the interval leaves out";

/// No peak reads below the size of the fork that its program was started from, which is under this.
const FLOOR_KIB: f64 = 8192.0;

/// The texts as one column, which is null if there are none.
pub fn joined(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    let texts: Vec<String> = texts
        .into_iter()
        .map(|text| text.as_ref().to_owned())
        .collect();
    (!texts.is_empty()).then(|| texts.join("; "))
}

/// Whether the generator was at work so much of the time that the server may have waited for it.
pub(super) fn is_generator_bound(cell: &CellResult) -> bool {
    let busy = cell
        .values()
        .and_then(|values| values.metrics.get(Timing::GENERATOR_BUSY));
    busy.is_some_and(|share| *share >= Timing::GENERATOR_LIMIT)
}

pub fn of_cell(from: &Measurement, name: &str, cell: &CellResult) -> Vec<&'static str> {
    let reference = from.reference.get(name);
    let slowdown = reference.and_then(|reference| cell.over(reference));
    let other_output = reference.and_then(|reference| cell.output_unlike(reference));
    // Wasm that beats native this clearly is probably skipping work.
    let is_suspect = from.reference_is_native && slowdown.is_some_and(|one| one.ratio() < 0.5);
    let never_steady = cell.values().is_some_and(|values| values.never_steady);
    let peak_kib = cell.values().and_then(|values| values.max_rss_kib);
    let is_near_floor = matches!(from.measure, Measure::Memory | Measure::CompileMemory)
        && peak_kib.is_some_and(|kib| kib < FLOOR_KIB);
    let flags = [
        (FLAKY, cell.flake.is_some()),
        (NEVER_STEADY, never_steady),
        (NEAR_FLOOR, is_near_floor),
        (SUSPECT, is_suspect),
        (GENERATOR_BOUND, is_generator_bound(cell)),
        (
            REFERENCE_BOUND,
            slowdown.is_some()
                && !is_generator_bound(cell)
                && reference.is_some_and(|reference| is_generator_bound(reference)),
        ),
        (
            FAILED_REQUESTS,
            cell.values().is_some_and(|values| values.failed_requests),
        ),
        (OTHER_OUTPUT, other_output.is_some()),
    ];
    flags
        .into_iter()
        .filter_map(|(flag, is_raised)| is_raised.then_some(flag))
        .collect()
}

pub fn failed_control(ratio: f64) -> String {
    let percent = (ratio - 1.0) * 100.0;
    let digits = if percent.abs() < 0.1 { 2 } else { 1 };
    format!(
        "the run's control differed from itself by {percent:+.digits$}%, so intervals may be too narrow"
    )
}

/// Each flag that any of the cells has, with their benchmarks.
pub fn of_cells<'c>(
    cells: impl Iterator<Item = (&'c Measurement, &'c String, &'c CellResult)>,
) -> Vec<String> {
    let mut raised: BTreeMap<&str, Vec<&String>> = BTreeMap::new();
    for (from, name, cell) in cells {
        for flag in of_cell(from, name, cell) {
            raised.entry(flag).or_default().push(name);
        }
    }
    raised
        .into_iter()
        .map(|(flag, names)| format!("{flag}: {}", some_of(&names, 3)))
        .collect()
}

fn of_point(point: &Point, names: &Names) -> Vec<String> {
    of_cells(
        point
            .cells()
            .filter(|(_, name, _)| names.contains(name.as_str())),
    )
}

/// What bears on a point's mean, wherever that is shown.
pub fn of_figure(point: &Point, basis: &Basis, counted: &Names) -> Vec<String> {
    let mut flags = of_point(point, counted);
    let names = basis.names(point);
    let pending = basis.pending(point);
    if !names.is_empty() && !pending.is_empty() {
        flags.push(format!(
            "incomplete until measured again: {}",
            some_of(&pending, 3)
        ));
    }
    flags.extend(point.caveats(&names).into_iter().map(str::to_owned));
    let controls = point
        .shares(&names)
        .into_iter()
        .filter_map(|(from, _)| from.failed_control);
    flags.extend(controls.take(1).map(failed_control));
    let scales = point
        .shares(&names)
        .into_iter()
        .filter_map(|(from, _)| from.scale);
    let factor = scales.map(|scale| scale.factor).reduce(f64::max);
    flags.extend(
        factor
            .filter(|factor| *factor >= 1.0 + MIN_CHANGE)
            .map(|factor| {
                format!("scaled down to its quietest run, as its own ran {factor:.2} times slower")
            }),
    );
    flags
}

/// Marks a figure that is shown beside `others`, if one of those is from a later run. The machine
/// may have been in another state then, which neither interval shows.
pub fn of_earlier_run<'p>(
    point: &Point,
    others: impl IntoIterator<Item = &'p Point>,
    what: &str,
) -> Option<String> {
    let own = point.main_run();
    let mut runs = others.into_iter().map(Point::main_run);
    runs.any(|other| other.ordinal > own.ordinal)
        .then(|| format!("from an earlier run than {what}"))
}

/// Two builds from different sources differ in how they were built, and not only in version.
pub fn of_sources(before: &EngineIdentity, after: &EngineIdentity) -> Option<String> {
    let differ = before.runtime == after.runtime && before.source != after.source;
    differ.then(|| format!("from {} and {}", before.source, after.source))
}

/// What bears on the ratio of two points over `names`.
pub fn of_change(before: &Point, after: &Point, names: &Names, ratio: Ratio) -> Vec<String> {
    let mut notes = Vec::from_iter(of_sources(before.engine(), after.engine()));
    notes.extend((!ratio.side_by_side).then(|| MEASURED_APART.to_owned()));
    for point in [before, after] {
        let flags = of_point(point, names).into_iter();
        notes.extend(flags.map(|flag| format!("{} is {flag}", point.version)));
    }
    notes.extend(ratio.failed_control.map(failed_control));
    let caveats: BTreeSet<&str> = &before.caveats(names) | &after.caveats(names);
    notes.extend(caveats.into_iter().map(str::to_owned));
    notes
}

/// Says when two dates' versions are not the ones that the dates call for.
pub fn of_stand_ins(before: &DatedPoint, after: &DatedPoint) -> Option<String> {
    let stand_ins = [before, after]
        .into_iter()
        .filter(|dated| dated.is_stand_in());
    let mut texts: Vec<String> = stand_ins
        .map(|dated| format!("{} stands in for {}", dated.point.version, dated.wanted))
        .collect();
    texts.dedup();
    let lead = if after.hides_change_from(before) {
        "no verdict, as "
    } else {
        ""
    };
    (!texts.is_empty()).then(|| format!("{lead}{}", texts.join(" and ")))
}
