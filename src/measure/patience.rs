//! How long a process is waited for, so that a runtime that hangs does not hold up the others.
//!
//! `--timeout` has to suit the slowest honest process. Where it is known how long the work should
//! take, a process that is far over that is given up much sooner.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use crate::model::record::{Sample, Status, Timing};

/// A process is overdue once it has taken this many times what was expected of it.
const OVERDUE_FACTOR: f64 = 100.0;
/// Every process gets this long, and this share of the timeout, to start and compile in.
const MIN_WAIT: Duration = Duration::from_secs(10);
const TIMEOUT_SHARE: u32 = 30;
/// The share that counts of a process's time outside its batches. Most often that is its start, for
/// which [`MIN_WAIT`] allows, but it may be a long set-up.
const UNTIMED_SHARE: f64 = 0.1;

/// How long to wait for work that should take `expected_ns`.
pub fn wait_for(expected_ns: f64, timeout: Duration) -> Duration {
    let overdue = Duration::try_from_secs_f64(expected_ns * OVERDUE_FACTOR / 1e9);
    let least = MIN_WAIT.max(timeout / TIMEOUT_SHARE);
    overdue.unwrap_or(timeout).max(least).min(timeout)
}

/// How long the work of a process that ended well is taken to be. A printed time or a rate says
/// nothing of that, so with no batches it is the whole process.
fn work_ns(sample: &Sample, timing: &Timing) -> f64 {
    let wall_ns = sample.usage.map_or(0.0, |usage| usage.wall_ns as f64);
    let batches_ns: f64 = sample.batches.iter().map(|batch| batch.1).sum();
    let untimed_ns = match sample.batches[..] {
        [] => wall_ns,
        _ => (wall_ns - batches_ns) * UNTIMED_SHARE,
    };
    let call_ns = timing.ns_per_op.max(timing.cold_ns.unwrap_or(0.0));
    call_ns.max(untimed_ns)
}

/// What the processes of a run have shown so far about how long the next should take.
#[derive(Default)]
pub struct Patience {
    /// The longest work that any engine has completed, by benchmark.
    longest_work_ns: HashMap<String, f64>,
    /// The engines that have run out of time.
    late_engines: HashSet<i64>,
}

impl Patience {
    pub fn add(&mut self, sample: &Sample) {
        match (&sample.outcome, &sample.benchmark) {
            (Ok(timing), Some(benchmark)) => {
                let longest = self.longest_work_ns.entry(benchmark.clone()).or_default();
                *longest = longest.max(work_ns(sample, timing));
            }
            (Err(failure), _) if failure.status == Status::Timeout => {
                self.late_engines.insert(sample.engine);
            }
            _ => {}
        }
    }

    /// An engine gets the whole of `timeout` until it has once run out of time. After that it is
    /// waited for only until it is overdue beside the engines that have completed the benchmark.
    pub fn timeout(&self, engine: i64, benchmark: &str, timeout: Duration) -> Duration {
        let is_late = self.late_engines.contains(&engine);
        let overdue = self.overdue(benchmark, timeout).filter(|_| is_late);
        overdue.unwrap_or(timeout)
    }

    /// When a process of this benchmark is overdue, if that is known to be before its timeout.
    pub fn overdue(&self, benchmark: &str, timeout: Duration) -> Option<Duration> {
        let longest_ns = self.longest_work_ns.get(benchmark)?;
        Some(wait_for(*longest_ns, timeout)).filter(|overdue| *overdue < timeout)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::record::{Batch, Failure, Usage};

    const TIMEOUT: Duration = Duration::from_secs(300);

    #[test]
    fn the_wait_follows_the_work_and_stays_within_the_timeout() {
        for (expected_s, timeout, wait) in [
            (0.001, 300, 10),
            (0.001, 3000, 100),
            (0.5, 300, 50),
            (60.0, 300, 300),
            (0.001, 3, 3),
            (f64::INFINITY, 300, 300),
        ] {
            let found = wait_for(expected_s * 1e9, Duration::from_secs(timeout));
            assert_eq!(found.as_secs(), wait, "{expected_s} s within {timeout} s");
        }
    }

    #[test]
    fn an_engine_gets_the_whole_timeout_only_until_it_has_used_it_up() {
        let timed_out = Sample::refusal(1, Some(("a", 0)), Failure::new(Status::Timeout, ""));
        let completed = Sample {
            engine: 2,
            outcome: Ok(Timing {
                ns_per_op: 0.2e9,
                ..Timing::default()
            }),
            ..timed_out.clone()
        };
        let mut patience = Patience::default();
        patience.add(&completed);
        assert_eq!(patience.timeout(1, "a", TIMEOUT), TIMEOUT);
        patience.add(&timed_out);
        assert_eq!(patience.timeout(1, "a", TIMEOUT).as_secs(), 20);
        assert_eq!(patience.timeout(2, "a", TIMEOUT), TIMEOUT);
        assert_eq!(patience.timeout(1, "unseen", TIMEOUT), TIMEOUT);
    }

    #[test]
    fn a_process_is_not_overdue_for_taking_as_long_as_the_others_around_a_short_call() {
        let overdue_s = |wall_s: i64, batches: Vec<Batch>| {
            let mut patience = Patience::default();
            patience.add(&Sample {
                outcome: Ok(Timing {
                    ns_per_op: 5e4,
                    ..Timing::default()
                }),
                usage: Some(Usage {
                    wall_ns: wall_s * 1_000_000_000,
                    ..Usage::default()
                }),
                batches,
                ..Sample::refusal(1, Some(("a", 0)), Failure::new(Status::Timeout, ""))
            });
            let overdue = patience.overdue("a", TIMEOUT);
            overdue.map(|overdue| overdue.as_secs_f64().round())
        };
        assert_eq!(overdue_s(15, Vec::new()), None);
        assert_eq!(overdue_s(2, Vec::new()), Some(200.0));
        assert_eq!(overdue_s(16, vec![Batch(20_000, 1e9)]), Some(150.0));
        assert_eq!(overdue_s(16, vec![Batch(320_000, 16e9)]), Some(10.0));
    }
}
