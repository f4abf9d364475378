//! Which benchmark and which function account for a change.

use super::{
    code::Contrast,
    comparison::{Comparison, Detail},
    profile::{FunctionTime, OUTSIDE, Profile},
};

/// Why a function is the one that is shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Named,
    /// Its time clearly changed, and by the most.
    ChangedMost,
    /// Its time moved furthest in the way of the change, but not beyond doubt.
    MovedMost,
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
}

/// 1 if a ratio is clearly up, −1 if it is clearly down.
fn direction(change: super::Ratio) -> Option<f64> {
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

/// The function whose code is most likely to show why a benchmark changed. It ran on both sides.
pub fn function_of(profile: &Profile, detail: &Detail) -> Option<(String, Choice)> {
    let has_code =
        |row: &&FunctionTime| row.function.as_deref() != Some(OUTSIDE) && !row.ns.contains(&0.0);
    let rows = || profile.functions.iter().filter(has_code);
    let direction = direction(detail.change);
    let movement = |row: &&FunctionTime| {
        let difference = row.difference_ns();
        direction.map_or(difference.abs(), |direction| direction * difference)
    };
    let moved = || rows().filter(|row| movement(row) > 0.0);
    let by_movement = |a: &&FunctionTime, b: &&FunctionTime| movement(a).total_cmp(&movement(b));
    let furthest = moved().max_by(by_movement);
    let (row, choice) = match furthest {
        Some(row) if row.change.is_clear() => (row, Choice::ChangedMost),
        Some(row) if direction.is_some() => (row, Choice::MovedMost),
        _ => (rows().next()?, Choice::Hottest),
    };
    Some((row.function.clone()?, choice))
}
