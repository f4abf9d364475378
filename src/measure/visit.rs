//! One visit to a benchmark: a process for each of its cells, with failures tried again at once.

use std::collections::{BTreeMap, VecDeque};

use anyhow::Result;

use super::{
    phases::{self, Action},
    pool::{Order, Process, ProcessPool},
    schedule::shuffled,
    tiering,
};
use crate::{
    engine::failure::MAX_ATTEMPTS,
    model::record::{Method, Slot, Status},
};

/// A timeout is dear to repeat, but one alone may be the machine's doing.
const MAX_TIMEOUTS: usize = 2;

/// The processes of a visit, in the order in which they ran.
#[derive(Clone, Default)]
pub struct Visit {
    pub processes: Vec<Recorded>,
}

#[derive(Clone)]
pub struct Recorded {
    pub process: Process,
    /// False if another process of its cell takes its place.
    pub counts: bool,
}

/// A cell that still lacks its sample.
struct Pending<'a> {
    order: Order<'a>,
    failures: Vec<Status>,
}

impl<'a> Pending<'a> {
    fn new(order: Order<'a>) -> Self {
        Self {
            order,
            failures: Vec::new(),
        }
    }

    /// Whether this process failed and the cell deserves another. Interruptions are counted apart,
    /// so that they never help a failure of its own to stand.
    fn tries_again_after(&mut self, process: &Process) -> bool {
        let Some(failure) = process.sample.failure() else {
            return false;
        };
        self.failures.push(failure.status);
        let count = |kind: Status| {
            self.failures
                .iter()
                .filter(|status| **status == kind)
                .count()
        };
        let interruptions = count(Status::Interrupted);
        let own = self.failures.len() - interruptions;
        interruptions < MAX_ATTEMPTS && own < MAX_ATTEMPTS && count(Status::Timeout) < MAX_TIMEOUTS
    }

    /// Whether this process, which ran alone, ended before its JIT had finished, and the cell gets
    /// another with a longer warm-up.
    fn warms_up_longer_after(&mut self, process: &mut Process) -> bool {
        let Order {
            cell, warmup_ns, ..
        } = self.order;
        let (Ok(timing), Some(usage)) = (&mut process.sample.outcome, process.sample.usage) else {
            return false;
        };
        // A program that ends sooner than it was asked to would not use a longer warm-up.
        let warms_up = matches!(cell.action, Action::Run)
            && !cell.task.is_one_shot()
            && cell.slot != Slot::Copies
            && (1..usage.wall_ns).contains(&(warmup_ns as i64));
        // A script's own threads cannot be told from a compiler's.
        let script = cell.launch.script();
        let has_threads = script.is_some_and(|one| one.starter_of_threads.is_some());
        if !warms_up || has_threads || !tiering::compiled_throughout(usage) {
            return false;
        }
        timing.settled = false;
        self.order.warmup_ns *= 4;
        self.order.warmup_ns <= u64::from(cell.warmup_ms()) * 1_000_000 * tiering::MAX_WARMUPS
    }
}

/// The cell that every group shares, so that groups can be set beside each other.
struct Anchor<'a> {
    pending: Pending<'a>,
    /// Its time in the first group, and the place of that process in the visit.
    first: Option<(f64, usize)>,
}

/// What a group's anchor means for the rest of that group.
enum Anchoring {
    /// Their times, multiplied by this, are on the scale of the first group.
    Scale(f64),
    /// It failed, and they must run again beside its next attempt.
    Repeat,
    /// It has failed for good.
    Lost,
}

impl Visit {
    fn record(&mut self, process: Process, counts: bool) {
        self.processes.push(Recorded { process, counts });
    }

    /// Runs the cells one after another, in the order given.
    pub fn sequential(pool: &ProcessPool, orders: &[Order]) -> Result<Self> {
        let mut visit = Self::default();
        for order in orders {
            let mut pending = Pending::new(*order);
            loop {
                let mut process = phases::run(pool, pending.order)?;
                let again = pending.tries_again_after(&process)
                    || pending.warms_up_longer_after(&mut process);
                visit.record(process, !again);
                if !again {
                    break;
                }
            }
        }
        Ok(visit)
    }

    fn record_anchor(&mut self, anchor: &mut Anchor, process: Process) -> Anchoring {
        let (anchoring, counts) = match (&process.sample.outcome, anchor.first) {
            (Ok(timing), None) => {
                anchor.first = Some((timing.ns_per_op, self.processes.len()));
                (Anchoring::Scale(1.0), true)
            }
            (Ok(timing), Some((first_ns, _))) => {
                (Anchoring::Scale(first_ns / timing.ns_per_op), false)
            }
            (Err(_), _) if anchor.pending.tries_again_after(&process) => (Anchoring::Repeat, false),
            (Err(_), first) => {
                if let Some((_, place)) = first {
                    self.processes[place].counts = false;
                }
                (Anchoring::Lost, true)
            }
        };
        self.record(process, counts);
        anchoring
    }

    /// Runs the cells in groups. `run_group` is given all that are left and either are all measured
    /// apart or are not, and runs as many of the first as it can. The first cell runs in every
    /// group, and a cell that is tried again runs in a later group beside it.
    pub fn in_groups(
        orders: &[Order],
        mut run_group: impl FnMut(&[Order]) -> Result<Vec<Process>>,
    ) -> Result<Self> {
        let mut visit = Self::default();
        let mut queue: VecDeque<Pending> = orders.iter().copied().map(Pending::new).collect();
        let mut anchor = queue.pop_front().map(|pending| Anchor {
            pending,
            first: None,
        });
        while !queue.is_empty() || anchor.as_ref().is_some_and(|anchor| anchor.first.is_none()) {
            let is_apart = |pending: &Pending| pending.order.cell.is_apart;
            let alike = queue
                .iter()
                .take_while(|one| is_apart(one) == is_apart(&queue[0]));
            let waiting = anchor.iter().map(|anchor| &anchor.pending).chain(alike);
            let orders: Vec<Order> = waiting.map(|pending| pending.order).collect();
            let mut group = run_group(&orders)?.into_iter();
            let anchoring = match &mut anchor {
                Some(anchor) => visit.record_anchor(anchor, group.next().expect("it is the first")),
                None => Anchoring::Lost,
            };
            anchor = anchor.filter(|_| !matches!(anchoring, Anchoring::Lost));
            for mut process in group {
                let mut pending = queue.pop_front().expect("each process came from the queue");
                let sample = &mut process.sample;
                // A guest that was asked to take turns and ran alone did not meet the anchor.
                let met_anchor = is_apart(&pending) || sample.method != Method::Sequential;
                if let (Anchoring::Scale(scale), Ok(timing), true) =
                    (&anchoring, &mut sample.outcome, met_anchor)
                {
                    timing.ns_per_op *= scale;
                }
                let lacks_anchor = matches!(anchoring, Anchoring::Repeat) && sample.outcome.is_ok();
                let again = lacks_anchor || pending.tries_again_after(&process);
                visit.record(process, !again);
                queue.extend(again.then_some(pending));
            }
        }
        Ok(visit)
    }
}

/// Runs a group whose cells cannot take turns: one after another, in a shuffled order. Gives their
/// processes in the order of `orders`.
pub fn run_apart(
    pool: &ProcessPool,
    orders: &[Order],
    random: &mut fastrand::Rng,
) -> Result<Vec<Process>> {
    let mut processes = BTreeMap::new();
    for index in shuffled(orders.len(), random) {
        let mut pending = Pending::new(orders[index]);
        let mut process = phases::run(pool, pending.order)?;
        while pending.warms_up_longer_after(&mut process) {
            process = phases::run(pool, pending.order)?;
        }
        processes.insert(index, process);
    }
    Ok(processes.into_values().collect())
}
