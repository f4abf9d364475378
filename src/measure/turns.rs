//! A group of live processes that take turns on one core, so that each meets the same machine.

use std::{cmp::Reverse, path::Path, time::Duration};

use anyhow::Result;

use super::{
    outcome::too_short,
    patience,
    plan::Cell,
    polish::polish,
    pool::{Loaded, Order, Process, ProcessPool},
    protocol::Report,
    schedule::shuffled,
    steady::{self, SHORTEST_BATCH_NS},
    tiering::WarmUp,
};
use crate::{
    analysis::stats::median,
    model::record::{Batch, Failure, MARKER, Method, Status, Timing},
    sys::{
        host,
        process::{Answer, Exchange, Held, Supervisor, tells_thread_times},
        workspace::Workspace,
    },
};

/// The most processes that are alive at once.
const MAX_GUESTS: usize = 16;
/// A turn lasts as long as the slowest guest's call, within these bounds. Turns of equal length
/// lose equal shares to the caches that the turn before has left cold.
const MIN_TURN_NS: f64 = 1e6;
const MAX_TURN_NS: f64 = 4e6;
/// Warming up goes in steps of at most this, as a JIT's first tier misleads about a call's length.
const WARMUP_STEP_NS: f64 = 25e6;
/// A guest whose clock stands still would otherwise never finish warming up.
const MAX_WARMUP_STEPS: usize = 1000;
const MAX_PASSES: f64 = 2000.0;

/// Programs with more data than this push each other out of the caches. Four that each walked 4 MiB
/// took five times as long in turns as alone.
const MAX_MEMORY_BYTES: u64 = 2 << 20;
/// A first call that takes longer than this is not waited for just to learn the size of its data.
const SIZING_TIMEOUT: Duration = Duration::from_secs(10);

/// Whether a program can take turns, which shows in its holding the text of the `ready` line.
pub fn speaks_turns(program: &Path) -> Result<bool> {
    let ready = format!("{MARKER}ready");
    Ok(memchr::memmem::find(&fs_err::read(program)?, ready.as_bytes()).is_some())
}

/// Whether a cell's program, started once, says that it has too much data to take turns.
pub fn is_too_large(workspace: &Workspace, cell: &Cell) -> Result<bool> {
    let pool = ProcessPool::new(workspace, 1, SIZING_TIMEOUT)?;
    let order = Order {
        cell,
        folder: 0,
        round: 0,
        warmup_ns: 0,
    };
    let mut supervisor = pool.supervisor(0);
    let loaded = pool.load(order, 0, Method::Turns)?;
    let (child, _) = supervisor.hold(&loaded.job, "ready")?;
    let report = Report::parse(&supervisor.status(child)?.marked);
    supervisor.release(child, "0\n")?;
    Ok(report.memory_bytes > Some(MAX_MEMORY_BYTES))
}

/// A live process.
struct Player<'a> {
    order: Order<'a>,
    loaded: Loaded,
    child: Held,
    /// False if it ran to its end without asking for a turn.
    was_ready: bool,
    /// False once it has ended or has answered with nonsense.
    is_playing: bool,
    /// Set once it has reported another number of calls than it was asked to make.
    miscounted: bool,
    /// Its latest batch, or at first its cold call.
    latest: Batch,
    /// The time of a call in the last earlier batch that was long enough to tell.
    earlier_ns_per_call: Option<f64>,
    batches: usize,
    spent_ns: f64,
    warm_up: WarmUp,
    /// Its turn in each pass, or none where it sat the pass out.
    turns: Vec<Option<Batch>>,
}

impl Player<'_> {
    fn latest_ns_per_call(&self) -> f64 {
        self.latest.1 / self.latest.0 as f64
    }

    /// The faster of two readings, as one that met a stall would make every turn too short.
    fn ns_per_call(&self) -> f64 {
        let earlier = self.earlier_ns_per_call.unwrap_or(f64::INFINITY);
        self.latest_ns_per_call().min(earlier)
    }

    /// The cold call may have built a table or compiled, so it counts only if it fills any turn.
    fn latest_tells_speed(&self) -> bool {
        match self.batches {
            0 => self.latest.1 >= MAX_TURN_NS,
            _ => self.latest.1 >= MIN_TURN_NS / 2.0,
        }
    }

    /// As many calls as should take `ns`.
    fn calls_for(&self, ns: f64) -> u64 {
        // A batch too short for the clock says little about how many calls would fit.
        let most = self.latest.0.saturating_mul(100).min(1 << 40);
        ((ns / self.ns_per_call()).round() as u64).clamp(1, most)
    }

    fn ask_for(&self, calls: u64) -> Exchange {
        let expected_ns = calls as f64 * self.ns_per_call();
        Exchange {
            child: self.child,
            input: format!("{calls}\n"),
            until: "batch".to_owned(),
            wait: patience::wait_for(expected_ns, self.loaded.job.timeout),
        }
    }

    fn hear(&mut self, answer: &Answer, calls: u64) -> Option<Batch> {
        let batch = Report::parse(answer).batches.pop();
        self.miscounted |= batch.is_some_and(|batch| batch.0 != calls);
        self.is_playing &= batch.is_some();
        if self.latest_tells_speed() {
            self.earlier_ns_per_call = Some(self.latest_ns_per_call());
        }
        self.latest = batch?;
        self.batches += 1;
        self.spent_ns += self.latest.1;
        batch
    }

    /// How long its next warm-up step should be, or none if it is warm and its speed is known.
    fn warmup_step_ns(&self) -> Option<f64> {
        let left_ns = self.warm_up.goal_ns - self.spent_ns;
        let is_sized = self.earlier_ns_per_call.is_some() && self.latest_tells_speed();
        (self.is_playing && (left_ns > 0.0 || !is_sized))
            .then(|| left_ns.clamp(MIN_TURN_NS, WARMUP_STEP_NS))
    }
}

/// Starts processes one at a time, so that each makes its cold call alone, until the group is full.
fn start<'a>(
    pool: &ProcessPool,
    supervisor: &mut Supervisor,
    orders: &[Order<'a>],
    max_kib: u64,
) -> Result<Vec<Player<'a>>> {
    let mut players = Vec::new();
    let mut resident_kib = 0;
    for order in orders.iter().take(MAX_GUESTS) {
        if players.len() >= 2 && resident_kib > max_kib {
            break;
        }
        let loaded = pool.load(*order, 0, Method::Turns)?;
        pool.watch(order.cell, supervisor);
        let (child, answer) = supervisor.hold(&loaded.job, "ready")?;
        let status = supervisor.status(child)?;
        resident_kib += status.resident_kib.unwrap_or(0);
        let cold_ns = Report::parse(&status.marked).cold_ns.unwrap_or(0.0);
        players.push(Player {
            order: *order,
            loaded,
            child,
            was_ready: answer.is_some(),
            is_playing: answer.is_some(),
            miscounted: false,
            latest: Batch(1, cold_ns),
            earlier_ns_per_call: None,
            batches: 0,
            spent_ns: cold_ns,
            warm_up: WarmUp::new(order.warmup_ns, tells_thread_times()),
            turns: Vec::new(),
        });
    }
    Ok(players)
}

/// Nothing is timed yet, so as many warm up at once as there are cores.
fn warm_up(pool: &ProcessPool, supervisor: &mut Supervisor, players: &mut [Player]) -> Result<()> {
    let at_once = host::threads();
    for _ in 0..MAX_WARMUP_STEPS * players.len() {
        let mut cold: Vec<(&mut Player, u64)> = players
            .iter_mut()
            .filter_map(|player| {
                let calls = player.calls_for(player.warmup_step_ns()?);
                Some((player, calls))
            })
            .collect();
        if cold.is_empty() {
            break;
        }
        // Those with most left to do go first, so that all finish together.
        let left_ns = |player: &Player| player.warm_up.goal_ns - player.spent_ns;
        cold.sort_by(|(one, _), (other, _)| left_ns(other).total_cmp(&left_ns(one)));
        cold.truncate(at_once);
        let _shared = pool.share_machine();
        let exchanges = cold
            .iter()
            .map(|(player, calls)| player.ask_for(*calls))
            .collect();
        for ((player, calls), answer) in cold
            .into_iter()
            .zip(supervisor.exchange_at_once(exchanges)?)
        {
            player.hear(&answer, calls);
            if player.warm_up.wants_threads(player.spent_ns) {
                let threads = supervisor.status(player.child)?.threads;
                player.warm_up.see_threads(player.spent_ns, threads);
            }
        }
    }
    Ok(())
}

/// How long a turn is, and how many turns each guest takes, given the time of each one's call.
///
/// The second fastest guest sets the number of passes, so that every pass compares two guests at
/// least. A guest whose calls are too slow for that many turns takes only those that fill its
/// budget, and so costs the others none of theirs.
fn share_out(ns_per_call: &[f64], budget_ns: f64) -> (f64, Vec<usize>) {
    let slowest_ns = ns_per_call.iter().copied().fold(0.0, f64::max);
    let turn_ns = slowest_ns.clamp(MIN_TURN_NS, MAX_TURN_NS);
    let to_fill_budget = |ns: &f64| (budget_ns / turn_ns.max(*ns)).ceil().min(MAX_PASSES) as usize;
    let turns: Vec<usize> = ns_per_call.iter().map(to_fill_budget).collect();
    let mut most_first = turns.clone();
    most_first.sort_by_key(|count| Reverse(*count));
    let passes = most_first.into_iter().take(2).min().unwrap_or(0);
    let turns = turns.into_iter().map(|count| count.min(passes));
    (turn_ns, turns.collect())
}

/// Gives the players their turns pass by pass, in an order that is shuffled anew.
fn play(
    supervisor: &mut Supervisor,
    players: &mut [Player],
    random: &mut fastrand::Rng,
) -> Result<()> {
    let mut playing: Vec<&mut Player> = players.iter_mut().filter(|one| one.is_playing).collect();
    let Some(first) = playing.first() else {
        return Ok(());
    };
    let ns_per_call: Vec<f64> = playing.iter().map(|one| one.ns_per_call()).collect();
    let (turn_ns, turns) = share_out(&ns_per_call, first.order.cell.task.budget_ns as f64);
    let passes = turns.iter().copied().max().unwrap_or(0);
    let mut sequence = Vec::new();
    for pass in 0..passes {
        // A player with fewer turns than there are passes has them evenly spread.
        let is_due = |index: &usize| (pass * turns[*index]) % passes < turns[*index];
        let due = shuffled(playing.len(), random).into_iter().filter(is_due);
        sequence.extend(due.map(|index| (pass, index)));
    }

    let calls: Vec<u64> = playing.iter().map(|one| one.calls_for(turn_ns)).collect();
    let exchanges = sequence
        .iter()
        .map(|(_, index)| playing[*index].ask_for(calls[*index]))
        .collect();
    let answers = supervisor.exchange(exchanges, Some(random.usize(..)))?;
    for player in &mut playing {
        player.turns = vec![None; passes];
    }
    for ((pass, index), answer) in sequence.into_iter().zip(answers) {
        playing[index].turns[pass] = playing[index].hear(&answer, calls[index]);
    }
    Ok(())
}

/// Lets a player end and judges its process. Also gives its turns, if they are to give its time.
fn finish(
    pool: &ProcessPool,
    supervisor: &mut Supervisor,
    player: Player,
) -> Result<(Process, Option<Vec<Option<Batch>>>)> {
    let finished = supervisor.release(player.child, "0\n")?;
    let method = if player.was_ready || !finished.succeeded() {
        Method::Turns
    } else {
        Method::Sequential
    };
    let mut process = pool.judge(player.order, player.loaded, &finished, method)?;
    let outcome = &mut process.sample.outcome;
    if outcome.is_err() || !player.was_ready {
        return Ok((process, None));
    }
    if !player.is_playing {
        *outcome = Err(Failure::new(
            Status::Crash,
            "it ended before its turns were over",
        ));
    } else if player.miscounted {
        let message = "it reported another number of calls than its turn asked for";
        *outcome = Err(Failure::new(Status::WrongOutput, message));
    } else if median(player.turns.iter().flatten().map(|turn| turn.1)) < Some(SHORTEST_BATCH_NS) {
        *outcome = Err(too_short());
    }
    if let Ok(timing) = outcome {
        timing.settled = !player.warm_up.was_cut_short;
    }
    let turns = outcome.is_ok().then_some(player.turns);
    Ok((process, turns))
}

/// Runs the first of `orders` as one group, as many as fit in `max_kib` of memory and at least
/// two. Gives their processes in that order.
pub fn run_group(
    pool: &ProcessPool,
    orders: &[Order],
    max_kib: u64,
    random: &mut fastrand::Rng,
) -> Result<Vec<Process>> {
    let supervisor = &mut pool.supervisor(0);
    let start = |supervisor: &mut Supervisor| start(pool, supervisor, orders, max_kib);
    // A JIT's cold call takes twice as long if its compiler's threads have no core of their own.
    let mut players = if orders.iter().any(|order| order.cell.warmup_ms() > 0) {
        pool.with_whole_machine(supervisor, start)?
    } else {
        let _shared = pool.share_machine();
        start(supervisor)?
    };
    warm_up(pool, supervisor, &mut players)?;
    let _shared = pool.share_machine();
    play(supervisor, &mut players, random)?;
    let finished = players
        .into_iter()
        .map(|player| finish(pool, supervisor, player));
    let mut finished: Vec<_> = finished.collect::<Result<_>>()?;

    let per_call = |turn: &Option<Batch>| turn.map(|Batch(calls, ns)| ns.max(1.0) / calls as f64);
    let (samples, times): (Vec<_>, Vec<Vec<_>>) = finished
        .iter_mut()
        .filter_map(|(process, turns)| {
            let times = turns.as_ref()?.iter().map(per_call).collect();
            Some((&mut process.sample, times))
        })
        .unzip();
    for ((sample, own), steady) in samples.into_iter().zip(&times).zip(polish(&times)) {
        let (Ok(timing), Some(usage), Some(steady)) = (&mut sample.outcome, sample.usage, steady)
        else {
            unreachable!("each has ended well and has had a turn");
        };
        timing.ns_per_op = steady.ns_per_op;
        timing.settled &= steady.settled;
        // The polish would take long turns that several guests share for the machine's doing.
        let own = steady::level(&own.iter().flatten().copied().collect::<Vec<_>>());
        timing.metrics.remove(Timing::MEAN_OVER_MEDIAN);
        let unevenness = own.and_then(|own| own.unevenness(&sample.batches, usage.cpu_ns));
        timing.metrics.extend(unevenness);
    }
    Ok(finished.into_iter().map(|(process, _)| process).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_guest_takes_fewer_turns_and_leaves_the_others_theirs() {
        let turns = |ms: &[f64]| {
            let ns: Vec<f64> = ms.iter().map(|ms| ms * 1e6).collect();
            share_out(&ns, 50e6).1
        };
        assert_eq!(turns(&[0.1, 0.3]), [50, 50]);
        assert_eq!(turns(&[1.0, 7.0]), [8, 8]);
        assert_eq!(turns(&[1.0, 3.0, 7.0, 200.0]), [13, 13, 8, 1]);
        assert_eq!(turns(&[200.0]), [1]);
    }
}
