//! One process's batches reduced to one time per call.

use crate::{
    analysis::stats::{mean, median},
    model::record::{Batch, Timing},
};

/// A batch shorter than this is mostly the clock's step.
pub const SHORTEST_BATCH_NS: f64 = 100_000.0;
/// Times within this factor of the last ones count as settled.
const SETTLED: f64 = 1.1;
/// A mean that is this many times the median is more than a few interrupts would make it.
const UNEVEN: f64 = 1.5;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Steady {
    pub ns_per_op: f64,
    /// False if the times were still falling when the process ended.
    pub settled: bool,
    /// The mean of the times whose median `ns_per_op` is.
    mean_ns: f64,
}

impl Steady {
    /// The metric of a process in which a few batches took much of the time, as they do where a
    /// program collects garbage now and then. Time that it spent waiting for a core does not count.
    pub fn unevenness(&self, batches: &[Batch], cpu_ns: i64) -> Option<(String, f64)> {
        let wall_ns: f64 = batches.iter().map(|batch| batch.1).sum();
        let factor = self.mean_ns / self.ns_per_op * (cpu_ns as f64 / wall_ns).min(1.0);
        (factor >= UNEVEN).then(|| (Timing::MEAN_OVER_MEDIAN.to_owned(), factor))
    }
}

/// The median time per call once warm, or `None` if no batch was long enough to time.
pub fn settle(cold_ns: f64, batches: &[Batch], warmup_ns: f64) -> Option<Steady> {
    let mut elapsed = cold_ns;
    let mut timed = Vec::new();
    for &Batch(count, ns) in batches {
        if ns >= SHORTEST_BATCH_NS {
            timed.push((elapsed, ns / count as f64));
        }
        elapsed += ns;
    }
    // A program that ignores the warm-up it was asked for still has its later half judged.
    let first_warm = timed
        .iter()
        .position(|(began, _)| *began >= warmup_ns)
        .unwrap_or(timed.len() / 2);
    let times: Vec<f64> = timed[first_warm..].iter().map(|(_, time)| *time).collect();
    level(&times)
}

/// The median of some times per call, from the first that is near their final level.
pub fn level(times: &[f64]) -> Option<Steady> {
    let tail = (times.len() / 4).max(3).min(times.len());
    let level = median(times[times.len() - tail..].iter().copied())?;
    let start = times.iter().position(|time| *time <= level * SETTLED)?;
    Some(Steady {
        ns_per_op: median(times[start..].iter().copied())?,
        settled: times.len() < 6 || start <= times.len() * 2 / 3,
        mean_ns: mean(&times[start..]),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn batches(ms: impl IntoIterator<Item = f64>) -> Vec<Batch> {
        ms.into_iter().map(|ms| Batch(1000, ms * 1e6)).collect()
    }

    #[test]
    fn a_slow_first_tier_is_dropped_even_when_it_is_most_of_the_run() {
        let run = batches([5.0; 20].into_iter().chain([1.0; 12]));
        assert_eq!(
            settle(0.0, &run, 0.0),
            Some(Steady {
                ns_per_op: 1000.0,
                settled: true,
                mean_ns: 1000.0
            })
        );
    }

    #[test]
    fn warm_up_and_spikes_do_not_move_the_value() {
        let run = batches([0.5, 0.5, 0.5, 0.5, 1.0, 9.0, 1.0, 1.0, 7.0]);
        assert_eq!(settle(1e6, &run, 3e6).unwrap().ns_per_op, 1000.0);
    }

    #[test]
    fn long_batches_make_a_process_uneven_unless_it_was_waiting_for_a_core() {
        let run = batches([1.0, 1.0, 9.0, 1.0].repeat(5));
        let steady = settle(0.0, &run, 0.0).unwrap();
        let factor = |cpu_ms: i64| Some(steady.unevenness(&run, cpu_ms * 1_000_000)?.1);
        assert_eq!([factor(70), factor(20)], [Some(3.0), None]);
    }

    #[test]
    fn times_that_keep_falling_are_flagged() {
        let run = batches((0..20).map(|i| 100.0 * 0.9f64.powi(i)));
        assert!(!settle(0.0, &run, 0.0).unwrap().settled);
    }

    #[test]
    fn batches_near_the_clock_step_give_no_time() {
        assert_eq!(settle(0.0, &[Batch(1, 0.0), Batch(1, 2000.0)], 0.0), None);
    }
}
