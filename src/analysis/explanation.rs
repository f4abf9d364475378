//! Which benchmark and which function account for a change.

use std::collections::BTreeSet;

use super::{
    code::Contrast,
    comparison::{Comparison, Detail},
    figure::Ratio,
    profile::{FunctionTime, OUTSIDE, Profile},
};

/// A function that accounts for less of a change than this is not named as its place.
const MIN_PART_OF_CHANGE: f64 = 0.1;

/// Why a function is the one that is shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Named,
    /// Its time clearly changed, and by the most.
    ChangedMost,
    /// Its time moved furthest in the way of the change, but not beyond doubt.
    MovedMost,
    /// It calls the function that changed most, which one side does not run as one of its own.
    Caller,
    Hottest,
}

pub struct Explanation {
    /// The benchmark that is explained.
    pub detail: Detail,
    /// Where its time goes, or why no samples could be taken.
    pub profile: Result<Profile, String>,
    pub is_one_shot: bool,
    /// None if no function of the guest ran on both sides.
    pub function: Option<(String, Choice)>,
    /// The function's code, or the sides that gave none.
    pub code: Result<Contrast, Vec<usize>>,
    /// If the sides have different modules, the functions of both whose Wasm code differs.
    pub changed_in_wasm: Option<BTreeSet<String>>,
}

/// 1 if a ratio is clearly up, −1 if it is clearly down.
fn direction(change: Ratio) -> Option<f64> {
    Some(change.ratio.filter(|_| change.is_clear())?.ln().signum())
}

/// The benchmark that changed most. One that clearly changed as the whole did comes first.
pub fn benchmark_of(comparison: &Comparison) -> Option<&Detail> {
    let movers = comparison.movers();
    let whole = direction(comparison.change());
    let goes_along = |detail: &Detail| {
        let own = detail.change.ratio.map(|ratio| ratio.ln().signum());
        whole.is_none() || own == whole
    };
    let rank = |detail: &&Detail| (!goes_along(detail), !detail.change.is_clear());
    // A benchmark that its suite keeps out of the mean is no mover, but may be asked for alone.
    let timed = || {
        comparison
            .details
            .iter()
            .find(|it| it.change.ratio.is_some())
    };
    movers.into_iter().min_by_key(rank).or_else(timed)
}

/// The function whose code is most likely to show why a benchmark changed. `calls` says whether a
/// function calls another on one of the sides.
pub fn function_of(
    profile: &Profile,
    change: Ratio,
    calls: impl Fn(usize, &str, &str) -> bool,
) -> Option<(String, Choice)> {
    let name = |row: &FunctionTime| row.function.clone().unwrap_or_default();
    let of_guest = || profile.functions.iter().filter(|row| name(row) != OUTSIDE);
    // A function that one side has inlined shows nothing, while its caller shows it all.
    if let Some(callee) = profile.biggest_change()
        && let Some(side) = callee.absent_side()
    {
        let is_caller = |row: &&FunctionTime| {
            let has_its_time = row.ns[side] >= callee.ns[1 - side] * MIN_PART_OF_CHANGE;
            has_its_time && calls(1 - side, &name(row), &name(callee))
        };
        let callers = of_guest().filter(is_caller);
        if let Some(caller) = callers.max_by(|a, b| a.ns[side].total_cmp(&b.ns[side])) {
            return Some((name(caller), Choice::Caller));
        }
    }
    let on_both = || of_guest().filter(|row| row.absent_side().is_none() && !row.ns.contains(&0.0));
    let direction = direction(change);
    let movement = |row: &FunctionTime| {
        let difference = row.difference_ns();
        direction.map_or(difference.abs(), |direction| direction * difference)
    };
    let least = profile.whole.difference_ns().abs() * MIN_PART_OF_CHANGE;
    let moved = on_both().filter(|row| movement(row) > least);
    let (row, choice) = match moved.max_by(|a, b| movement(a).total_cmp(&movement(b))) {
        Some(row) if row.change.is_clear() => (row, Choice::ChangedMost),
        Some(row) if direction.is_some() => (row, Choice::MovedMost),
        _ => (on_both().next()?, Choice::Hottest),
    };
    Some((name(row), choice))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::{profile::Times, stats::Verdict};

    /// The choice where B is clearly faster, and only `outer` calls `inner`.
    fn chosen(functions: &[(&str, f64, f64)]) -> (String, Choice) {
        let rounds = |side: usize| {
            let times = |noise: f64| -> Times {
                let time = |(name, a, b): &(&str, _, _)| (name.to_string(), [a, b][side] * noise);
                functions.iter().map(time).collect()
            };
            [0.9, 1.0, 1.1].map(times).to_vec()
        };
        let change = Ratio {
            ratio: Some(0.5),
            verdict: Some(Verdict::Faster),
            ..Ratio::default()
        };
        let calls = |_, caller: &str, callee: &str| [caller, callee] == ["outer", "inner"];
        function_of(&Profile::of(&[rounds(0), rounds(1)], 6), change, calls).unwrap()
    }

    #[test]
    fn the_function_moved_in_the_way_of_the_change() {
        let functions = [
            ("worse", 100.0, 500.0),
            ("one", 400.0, 100.0),
            ("two", 300.0, 100.0),
        ];
        assert_eq!(chosen(&functions), ("one".into(), Choice::ChangedMost));
    }

    #[test]
    fn the_caller_stands_for_a_function_that_one_side_has_inlined() {
        for left in [0.0, 2.0] {
            let functions = [
                ("inner", 600.0, left),
                ("outer", 500.0, 600.0),
                ("hot", 900.0, 880.0),
            ];
            assert_eq!(chosen(&functions), ("outer".into(), Choice::Caller));
        }
    }

    #[test]
    fn a_caller_that_took_up_none_of_the_time_has_not_inlined_it() {
        let functions = [
            ("inner", 600.0, 0.0),
            ("outer", 5.0, 5.0),
            ("hot", 90.0, 90.0),
        ];
        assert_eq!(chosen(&functions), ("hot".into(), Choice::Hottest));
    }

    #[test]
    fn a_function_is_not_blamed_for_a_change_outside_the_guest() {
        let functions = [
            (OUTSIDE, 900.0, 100.0),
            ("hot", 500.0, 500.0),
            ("cold", 40.0, 20.0),
        ];
        assert_eq!(chosen(&functions), ("hot".into(), Choice::Hottest));
    }
}
