//! Whole programs, which cannot take turns, run at the same time on one core. The kernel then
//! switches between them every few milliseconds, so each meets the same machine. A program that ends
//! early is started again until the slowest has ended, and each is timed by its processor time.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;

use super::{
    phases,
    pool::{Order, Process, ProcessPool},
};
use crate::{
    analysis::stats::mean,
    model::record::Method,
    sys::{parallel, process::Supervisor},
};

/// The most programs that share the core. Each makes the others take longer.
const MAX_PROGRAMS: usize = 6;

/// Goes with every figure that was measured in this way.
pub const CAVEAT: &str = "timed by processor time on one core, which leaves out waiting and \
    counts a runtime's helper threads";

struct Group<'a> {
    pool: &'a ProcessPool<'a>,
    size: u32,
    core: usize,
    /// How many programs have not yet ended once.
    unfinished: AtomicUsize,
}

impl Group<'_> {
    fn run_once(&self, supervisor: &mut Supervisor, order: Order) -> Result<Process> {
        let mut loaded = self.pool.load(order, 0, Method::Together)?;
        loaded.job.core = Some(self.core);
        loaded.job.timeout *= self.size;
        let finished = supervisor.run(&loaded.job)?;
        self.pool.judge(order, loaded, &finished, Method::Together)
    }

    /// Gives a program's first process with the mean time of all that had company to their end, or
    /// else its first failure.
    fn run_while_others_do(&self, order: Order) -> Result<Process> {
        let cpu_ns =
            |process: &Process| process.sample.usage.map(|usage| usage.cpu_ns.max(1) as f64);
        let started = Supervisor::start()
            .and_then(|mut supervisor| Ok((self.run_once(&mut supervisor, order)?, supervisor)));
        self.unfinished.fetch_sub(1, Ordering::SeqCst);
        let (mut first, mut supervisor) = started?;
        let mut times = Vec::from_iter(cpu_ns(&first));
        let has_company = || self.unfinished.load(Ordering::SeqCst) > 0;
        while first.sample.outcome.is_ok() && has_company() {
            let again = self.run_once(&mut supervisor, order)?;
            if again.sample.outcome.is_err() {
                return Ok(again);
            }
            times.extend(cpu_ns(&again).filter(|_| has_company()));
        }
        if let Ok(timing) = &mut first.sample.outcome {
            timing.ns_per_op = mean(&times);
        }
        Ok(first)
    }
}

/// Runs the first few of `orders` as one group, and gives their processes in that order.
pub fn run_group(
    pool: &ProcessPool,
    orders: &[Order],
    random: &mut fastrand::Rng,
) -> Result<Vec<Process>> {
    let orders = &orders[..orders.len().min(MAX_PROGRAMS)];
    // The trials run one by one, so the first program's sets the answer. One that fails now does so
    // again in the group.
    for order in orders {
        phases::failed_trial(pool, *order)?;
    }
    let group = Group {
        pool,
        size: orders.len() as u32,
        core: random.usize(..),
        unfinished: orders.len().into(),
    };
    // Every program must start even after an error, or the others would wait for it for ever.
    let processes = parallel::map(orders, orders.len(), |order| {
        group.run_while_others_do(*order)
    });
    processes.into_iter().collect()
}
