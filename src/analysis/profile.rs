//! Where one side's time goes, and how that differs from the other's.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    figure::Ratio,
    stats::{ALPHA, Estimate, mean},
};

/// What stands in the place of a name for the time that no function of the guest took.
pub const OUTSIDE: &str = "(outside the guest)";

/// A function with less of the time than this on every side is a stray sample or two.
const MIN_SHARE: f64 = 0.002;

/// A function with this much of one side's time, and none of the other's, has clearly changed.
const CLEAR_SHARE: f64 = 0.05;

/// A function that is inlined at its hot calls may still take this much of its time at the others.
const ABSENT_RATIO: f64 = 0.02;

/// The nanoseconds that each function took of one call, in one process.
pub type Times = BTreeMap<String, f64>;

/// One function, or all of them together.
#[derive(Debug, Clone, PartialEq)]
pub struct FunctionTime {
    pub function: Option<String>,
    /// Its mean time in one call, on each side.
    pub ns: Vec<f64>,
    /// Its part of each side's time, from 0 to 1.
    pub shares: Vec<f64>,
    /// The second side over the first. It has no ratio if a round never met the function.
    pub change: Ratio,
}

impl FunctionTime {
    /// The side that all but never runs it, if it matters on the other, as when one side inlines it.
    pub fn absent_side(&self) -> Option<usize> {
        let most = self.ns.iter().copied().fold(0.0, f64::max);
        let matters = self.shares.iter().any(|share| *share >= CLEAR_SHARE);
        let absent = self.ns.iter().position(|ns| *ns <= most * ABSENT_RATIO);
        absent.filter(|_| matters)
    }

    /// How much longer the second side took, in nanoseconds.
    pub fn difference_ns(&self) -> f64 {
        self.ns[self.ns.len() - 1] - self.ns[0]
    }
}

pub struct Profile {
    pub whole: FunctionTime,
    /// The hottest functions, from the hottest on.
    pub functions: Vec<FunctionTime>,
}

fn row(sides: &[Vec<Times>], function: Option<&str>, alpha: f64) -> FunctionTime {
    let total = |times: &Times| times.values().sum::<f64>();
    let of = |times: &Times| match function {
        Some(name) => times.get(name).copied().unwrap_or(0.0),
        None => total(times),
    };
    let mean_of = |rounds: &[Times], value: &dyn Fn(&Times) -> f64| {
        mean(&rounds.iter().map(value).collect::<Vec<_>>())
    };
    let estimate = match sides {
        [a, b] => {
            let logs = a.iter().zip(b).map(|(a, b)| (of(b) / of(a)).ln());
            Estimate::of_rounds(&logs.collect::<Vec<_>>())
        }
        _ => None,
    };
    let share = |rounds: &Vec<Times>| mean_of(rounds, &of) / mean_of(rounds, &total);
    FunctionTime {
        function: function.map(str::to_owned),
        ns: sides.iter().map(|rounds| mean_of(rounds, &of)).collect(),
        shares: sides.iter().map(share).collect(),
        change: Ratio::at(estimate, alpha),
    }
}

impl Profile {
    /// From each side's rounds. The intervals of the `top` functions hold all together, so that one
    /// of many does not seem to have changed by chance.
    pub fn of(sides: &[Vec<Times>], top: usize) -> Self {
        let names: BTreeSet<_> = sides.iter().flatten().flat_map(Times::keys).collect();
        let alpha = ALPHA / top.min(names.len()).max(1) as f64;
        let mut functions: Vec<_> = names
            .iter()
            .map(|name| row(sides, Some(name), alpha))
            .collect();
        let heat = |row: &FunctionTime| row.ns.iter().copied().fold(0.0, f64::max);
        functions.sort_by(|a, b| heat(b).total_cmp(&heat(a)));
        let is_stray = |row: &FunctionTime| row.shares.iter().all(|share| *share < MIN_SHARE);
        if !functions.iter().all(is_stray) {
            functions.retain(|row| !is_stray(row));
        }
        functions.truncate(top);
        Self {
            whole: row(sides, None, ALPHA),
            functions,
        }
    }

    /// Of the functions that clearly changed, the one whose time changed most.
    pub fn biggest_change(&self) -> Option<&FunctionTime> {
        let has_changed = |row: &&FunctionTime| {
            row.absent_side().is_some() || row.change.verdict.is_some_and(|it| it.is_change())
        };
        let size = |row: &FunctionTime| row.difference_ns().abs();
        let changed = self.functions.iter().filter(has_changed);
        changed.max_by(|a, b| size(a).total_cmp(&size(b)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rounds(functions: &[(&str, f64)]) -> Vec<Times> {
        let round = |noise: f64| {
            functions
                .iter()
                .map(|(name, ns)| (name.to_string(), ns * noise))
                .collect::<Times>()
        };
        [0.9, 1.0, 1.1].map(round).into()
    }

    #[test]
    fn the_function_that_changed_is_found_though_another_is_hotter() {
        let a = rounds(&[("hot", 600.0), ("moved", 100.0), ("cold", 1.0)]);
        let b = rounds(&[("hot", 600.0), ("moved", 300.0), ("new", 100.0)]);
        let profile = Profile::of(&[a, b], 3);
        let names: Vec<_> = profile
            .functions
            .iter()
            .flat_map(|row| &row.function)
            .collect();
        assert_eq!(names, ["hot", "moved", "new"]);
        let moved = profile.biggest_change().unwrap();
        assert_eq!(moved.function.as_deref(), Some("moved"));
        assert!((moved.change.ratio.unwrap() - 3.0).abs() < 1e-9);
        assert!((moved.shares[1] - 0.3).abs() < 1e-9);
        assert_eq!(
            profile.functions[2].change.verdict, None,
            "one side never ran it"
        );
    }

    #[test]
    fn a_function_that_only_one_side_runs_is_a_change() {
        let a = rounds(&[("run", 500.0)]);
        let b = rounds(&[("run", 500.0), ("mix", 500.0)]);
        let profile = Profile::of(&[a, b], 3);
        let moved = profile.biggest_change().unwrap();
        assert_eq!(moved.function.as_deref(), Some("mix"));
    }

    #[test]
    fn a_flat_profile_keeps_its_hottest_functions() {
        let names: Vec<_> = (0..1000).map(|index| format!("f{index}")).collect();
        let flat: Vec<_> = names.iter().map(|name| (name.as_str(), 1.0)).collect();
        assert_eq!(Profile::of(&[rounds(&flat)], 3).functions.len(), 3);
    }
}
