//! The times of several guests' turns, reduced to one time per call for each guest.
//!
//! The turns of one pass follow each other within milliseconds, so they meet the same machine. In
//! logarithms, a turn is then its guest's level, plus its pass's effect, plus noise. Tukey's median
//! polish separates the two, and is not moved by a turn that an interrupt has hit. For two guests
//! their ratio comes out as the median of their ratios in each pass.

use super::steady::{self, Steady};
use crate::analysis::stats::median;

const SWEEPS: usize = 4;

/// `times[guest][pass]` is a time per call, or none if the guest sat that pass out.
pub fn polish(times: &[Vec<Option<f64>>]) -> Vec<Option<Steady>> {
    let logs: Vec<Vec<Option<f64>>> = times
        .iter()
        .map(|turns| turns.iter().map(|ns| ns.map(f64::ln)).collect())
        .collect();
    let mut effects = vec![0.0; logs.first().map_or(0, Vec::len)];
    for _ in 0..SWEEPS {
        let level = |turns: &Vec<_>| median(without_effects(turns, &effects)).unwrap_or(0.0);
        let levels: Vec<f64> = logs.iter().map(level).collect();
        for (pass, effect) in effects.iter_mut().enumerate() {
            let residuals = logs
                .iter()
                .zip(&levels)
                .filter_map(|(turns, level)| Some(turns[pass]? - level));
            *effect = median(residuals).unwrap_or(0.0);
        }
    }
    let typical = median(effects.iter().copied()).unwrap_or(0.0);
    let in_a_typical_pass = |turns: &Vec<_>| {
        let cleared = without_effects(turns, &effects);
        let times: Vec<f64> = cleared.map(|log| (log + typical).exp()).collect();
        steady::level(&times)
    };
    logs.iter().map(in_a_typical_pass).collect()
}

/// The logarithm of each turn that a guest had, less the effect of that turn's pass.
fn without_effects(turns: &[Option<f64>], effects: &[f64]) -> impl Iterator<Item = f64> {
    let turns = turns.iter().zip(effects);
    turns.filter_map(|(log, effect)| Some((*log)? - effect))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn levels(times: &[Vec<Option<f64>>]) -> Vec<f64> {
        polish(times)
            .into_iter()
            .map(|steady| steady.unwrap().ns_per_op)
            .collect()
    }

    #[test]
    fn a_machine_that_changes_speed_and_a_spike_do_not_move_the_ratios() {
        let speeds = [1.0, 1.6, 1.6, 1.1, 1.5, 1.0, 1.2];
        let turns = |ns: f64| speeds.map(|speed| Some(ns * speed)).to_vec();
        let mut times = [100.0, 250.0, 300.0, 9000.0].map(turns);
        times[1][3] = Some(2000.0);
        // The slow guest plays only once, while the machine is slow too.
        times[3] = vec![None, None, times[3][2], None, None, None, None];
        let levels = levels(&times);
        assert!((levels[1] / levels[0] - 2.5).abs() < 1e-9, "{levels:?}");
        assert!((levels[2] / levels[0] - 3.0).abs() < 1e-9, "{levels:?}");
        assert!((levels[3] / levels[0] - 90.0).abs() < 1e-9, "{levels:?}");
    }

    #[test]
    fn a_guest_that_is_still_getting_faster_is_not_settled() {
        let falling = (0..20)
            .map(|pass| Some(100.0 * 0.9f64.powi(pass)))
            .collect();
        let steady = polish(&[vec![Some(50.0); 20], vec![Some(70.0); 20], falling]);
        let settled: Vec<bool> = steady.iter().map(|one| one.unwrap().settled).collect();
        assert_eq!(settled, [true, true, false]);
    }
}
