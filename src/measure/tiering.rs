//! Telling that a JIT is still compiling, which a guest's times alone do not show.
//!
//! An interpreter's main loop can take a JIT a second to optimise, and until then its times are
//! level and ten times too long. But the compiler has threads of its own, whose work can be seen.
//!
//! The threads are read one by one. The processor time of the whole process would miss a compiler
//! that has to share the guest's core, as it must on a busy machine.

use crate::{
    model::record::Usage,
    sys::{
        host,
        process::{ThreadTimes, tells_thread_times},
    },
};

/// The threads are judged over this much of the guest's work, as a compiler works in bursts.
const WINDOW_NS: f64 = 100e6;
/// Other threads that work more than this share of the busiest one's time are still compiling.
const QUIET_SHARE: f64 = 0.1;
/// A warm-up is drawn out to at most this many times its usual length.
pub const MAX_WARMUPS: u64 = 16;
/// The share of a whole process's life, its start included, that other threads may work for.
const QUIET_SHARE_OF_LIFE: f64 = 0.5;

fn is_compiling(before: &ThreadTimes, after: &ThreadTimes) -> bool {
    let worked = |(id, ns): (_, &u64)| ns.saturating_sub(before.get(id).copied().unwrap_or(0));
    let times = after.iter().map(worked).collect::<Vec<_>>();
    let busiest = times.iter().copied().max().unwrap_or(0);
    (times.iter().sum::<u64>() - busiest) as f64 > QUIET_SHARE * busiest as f64
}

/// Whether a process that ran alone had a compiler at work beside it for most of its life.
pub fn compiled_throughout(usage: Usage) -> bool {
    (usage.cpu_ns - usage.wall_ns) as f64 > QUIET_SHARE_OF_LIFE * usage.wall_ns as f64
}

/// What goes with a JIT's figure if its compiler's work cannot be seen on this machine. Out of
/// turns, that work shows only as a second core in use.
pub fn caveat(takes_turns: bool) -> Option<&'static str> {
    let is_seen = if takes_turns {
        tells_thread_times()
    } else {
        host::threads() > 1
    };
    (!is_seen)
        .then_some("its JIT may not have finished compiling, which this machine does not show")
}

/// The warm-up of a guest that takes turns. It goes on for as long as the runtime is compiling.
pub struct WarmUp {
    /// How much work the guest is to do, as far as is known yet.
    pub goal_ns: f64,
    limit_ns: f64,
    /// The threads' times as the last window of the warm-up began.
    window: Option<ThreadTimes>,
    is_over: bool,
    /// Whether it was ended by its limit, with the compiler still at work.
    pub was_cut_short: bool,
}

impl WarmUp {
    /// Where the threads cannot be seen, it lasts as long as any may.
    pub fn new(usual_ns: u64, sees_threads: bool) -> Self {
        let limit_ns = (usual_ns * MAX_WARMUPS) as f64;
        Self {
            goal_ns: if sees_threads {
                usual_ns as f64
            } else {
                limit_ns
            },
            limit_ns,
            window: None,
            is_over: usual_ns == 0 || !sees_threads,
            was_cut_short: false,
        }
    }

    /// Whether it needs to see the threads, now that the guest has worked for this long.
    pub fn wants_threads(&self, spent_ns: f64) -> bool {
        let early_by = if self.window.is_some() {
            0.0
        } else {
            WINDOW_NS
        };
        !self.is_over && spent_ns >= self.goal_ns - early_by
    }

    pub fn see_threads(&mut self, spent_ns: f64, threads: ThreadTimes) {
        if let Some(before) = &self.window {
            let is_busy = is_compiling(before, &threads);
            self.was_cut_short = is_busy && spent_ns >= self.limit_ns;
            self.is_over = !is_busy || self.was_cut_short;
        }
        if !self.is_over {
            self.goal_ns = spent_ns + WINDOW_NS;
            self.window = Some(threads);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The milliseconds for which a guest warms up, if its compiler works for `compiling_ms`.
    fn warm_up(usual_ms: u64, compiling_ms: u64) -> (u64, bool) {
        let mut warm_up = WarmUp::new(usual_ms * 1_000_000, true);
        let mut spent_ms = 0;
        while spent_ms as f64 * 1e6 < warm_up.goal_ns {
            spent_ms += 25;
            if warm_up.wants_threads(spent_ms as f64 * 1e6) {
                let threads = [(1, spent_ms), (2, spent_ms.min(compiling_ms))];
                let threads = threads.map(|(id, ms)| (id, ms * 1_000_000));
                warm_up.see_threads(spent_ms as f64 * 1e6, threads.into());
            }
        }
        (spent_ms, warm_up.was_cut_short)
    }

    #[test]
    fn a_warm_up_lasts_until_the_compiler_has_been_quiet_for_a_while() {
        assert_eq!(warm_up(0, 900), (0, false));
        assert_eq!(warm_up(300, 150), (300, false));
        assert_eq!(warm_up(300, 900), (1000, false));
        assert_eq!(warm_up(300, 60_000), (4800, true));
    }

    #[test]
    fn a_warm_up_whose_threads_cannot_be_seen_is_the_longest() {
        let warm_up = WarmUp::new(300_000_000, false);
        assert_eq!(warm_up.goal_ns, 4.8e9);
        assert!(!warm_up.wants_threads(4.8e9));
    }

    #[test]
    fn a_process_that_used_two_cores_for_most_of_its_life_was_still_compiling() {
        let usage = |cpu_ns| Usage {
            wall_ns: 400,
            cpu_ns,
            max_rss_kib: 0,
        };
        assert!(compiled_throughout(usage(750)));
        assert!(!compiled_throughout(usage(480)));
    }
}
