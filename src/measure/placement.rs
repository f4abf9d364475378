//! Where a program's code lies, which can move its time by a tenth or more. Each round runs another
//! *placement* of the module, so a figure is the mean over placements and its interval covers them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::{
    context::Settings,
    plan::{BenchmarkPlan, Cell, Plan},
    pool::{Order, Process, ProcessPool},
    turns, visit,
};
use crate::{
    analysis::stats::{PHASES, WILD_RATIO, every_nth, median},
    engine::{compile::Prepared, launch::Launch},
    model::record::{Caveat, Kind, Method, Sample, Slot, Timing},
    suite::{
        adapt::{self, MAX_PLACEMENTS},
        manifest::Blob,
        module::{self, Module},
        spec::Clock,
    },
    sys::{host, parallel, progress::Size, workspace::Workspace},
};

/// The seconds of compiling that further placements may take. A comparison has [`PHASES`] of them
/// whatever they take.
const SURVEY_BUDGET_S: f64 = 10.0;
const COMPARISON_BUDGET_S: f64 = 60.0;
/// Two placements are said to differ from this ratio of their times on.
const NOTABLE: f64 = 1.04;

const UNSHIFTED: &str = "it refused the module once that was shifted, so its interval leaves out \
                         where its code lies";

/// What a cell runs in each placement.
#[derive(Clone, Default)]
pub struct Placements {
    /// The module to shift. None if the cell has only one placement.
    module: Option<Module>,
    /// What compiling it once took.
    compile_s: f64,
    /// Those after the first, which is the module as it is.
    shifted: Vec<Launch>,
}

impl Placements {
    /// Pads would add to a time that includes compiling, a step that only translates would be
    /// repeated for nothing, and a script loads its modules itself. A tiering JIT would compile other
    /// code, as V8 and JavaScriptCore inline more in a module with a large share of small functions.
    pub fn of(prepared: &Prepared, clock: Clock) -> Self {
        let launch = &prepared.launch;
        let can_move = launch.is_precompiled()
            || (matches!(launch, Launch::Wasm { .. })
                && !launch.is_prepared()
                && launch.script().is_none()
                && clock != Clock::Process);
        let is_tiering = launch.recipe().warmup_ms.unwrap_or(0) > 0;
        let compile_ns = prepared.compilation.as_ref().map(|one| one.compile_ns);
        Self {
            module: (can_move && !is_tiering).then(|| prepared.module.clone()),
            compile_s: compile_ns.unwrap_or(0) as f64 / 1e9,
            shifted: Vec::new(),
        }
    }

    fn number_in(&self, round: u32) -> usize {
        round.saturating_sub(1) as usize % (self.shifted.len() + 1)
    }

    /// What runs in a round, unless that is the module as it is.
    pub fn in_round(&self, round: u32) -> Option<&Launch> {
        self.shifted.get(self.number_in(round).checked_sub(1)?)
    }
}

/// How many placements a run of this kind can afford, if each takes `compile_s`.
fn affordable(kind: Kind, compile_s: f64) -> Option<u32> {
    let (budget_s, least) = match kind {
        Kind::Run => (SURVEY_BUDGET_S, 0),
        _ => (COMPARISON_BUDGET_S, PHASES),
    };
    let count = (1.0 + budget_s / compile_s).min(MAX_PLACEMENTS.into()) as u32;
    Some((count - count % PHASES).max(least)).filter(|count| *count > 0)
}

/// The value of a new run's [`placements`](crate::model::record::Run::placements).
pub fn limit(plan: &Plan, kind: Kind, settings: &Settings) -> Option<u32> {
    let main_cells = plan.cells().filter(|cell| cell.slot == Slot::Main);
    let compile_s = main_cells.map(|cell| cell.placements.compile_s).sum();
    let usual = match plan.cells().any(|cell| cell.placements.module.is_some()) {
        false => Some(0),
        // Rounds that share placements could not reach a precision.
        true if settings.precision.is_some() && kind != Kind::Run => Some(MAX_PLACEMENTS),
        true if settings.is_watched => affordable(Kind::Compare, compile_s),
        true => affordable(kind, compile_s),
    };
    settings
        .placements
        .or(usual)
        .filter(|_| settings.measure.phase().is_run())
}

/// A cell's launches up to the placement `count`, or none if its engine refuses one.
fn shift(workspace: &Workspace, cell: &Cell, count: u32) -> Result<Option<Vec<Launch>>> {
    let mut shifted = cell.placements.shifted.clone();
    let (Some(engine), Some(module)) = (&cell.runtime, &cell.placements.module) else {
        return Ok(Some(shifted));
    };
    cell.check_files(true)?;
    let bytes = fs_err::read(&module.path)?;
    for placement in shifted.len() as u32 + 1..count {
        let blob = Blob::of(adapt::shifted(&bytes, placement)?);
        let mut moved = module.clone();
        moved.path = module::frozen(&workspace.cache, &blob, "module.wasm")?;
        moved.facts.sha256 = blob.sha256;
        match engine.prepare(workspace, &moved)? {
            Ok(prepared) => shifted.push(prepared.launch),
            Err(_) => return Ok(None),
        }
    }
    Ok(Some(shifted))
}

/// What is said of figures that have fewer placements than rounds.
fn limit_in_words(limit: Option<u32>, rounds: u32) -> Option<String> {
    match limit? {
        1 => Some("of one exact binary, so its interval leaves out where its code lies".to_owned()),
        count if count < rounds => Some(format!(
            "its interval is over {count} placements, and only more --placements narrow it much"
        )),
        _ => None,
    }
}

/// Gives every cell a placement for each round, up to the `limit`, and a caveat if it has fewer.
pub fn prepare(
    workspace: &Workspace,
    plan: &mut Plan,
    limit: Option<u32>,
    rounds: u32,
) -> Result<Vec<Caveat>> {
    let count = limit.unwrap_or(1).min(rounds);
    let lacks_some = |cell: &&Cell| {
        let Placements {
            module, shifted, ..
        } = &cell.placements;
        cell.slot == Slot::Main && module.is_some() && shifted.len() + 1 < count as usize
    };
    let cells: Vec<&Cell> = plan.cells().filter(lacks_some).collect();
    let compiles = cells.iter().any(|cell| cell.launch.is_precompiled());
    let size = match compiles {
        true => Size::Steps(cells.len() as u64),
        false => Size::UsuallyBrief,
    };
    let progress = workspace.progress.task("compiling placements", size);
    let made = parallel::try_map(&cells, host::threads(), |cell| {
        let shifted = shift(workspace, cell, count)?;
        progress.advance(1);
        Ok((cell.key(), shifted))
    })?;
    let made: BTreeMap<_, _> = made.into_iter().collect();
    let mut caveats = BTreeSet::new();
    for cell in plan.cells_mut() {
        match made.get(&cell.key()) {
            Some(Some(shifted)) => cell.placements.shifted.clone_from(shifted),
            Some(None) => {
                cell.placements = Placements::default();
                caveats.insert(cell.caveat(UNSHIFTED.to_owned()));
            }
            None => {}
        }
        if cell.placements.module.is_some() {
            caveats.extend(limit_in_words(limit, rounds).map(|text| cell.caveat(text)));
        }
    }
    Ok(caveats.into_iter().collect())
}

/// The rounds in which a cell did best and worst beside the others of its benchmark, if their ratio
/// is at least `least`.
fn extreme_rounds(cell: &Cell, samples: &[&Sample], least: f64) -> Option<[u32; 2]> {
    let log = |sample: &Sample| Some(sample.outcome.as_ref().ok()?.ns_per_op.ln());
    let beside_others = |own: &&Sample| {
        let others = samples.iter().filter(|other| {
            (other.round, other.slot) == (own.round, Slot::Main) && !cell.gave(other)
        });
        let level = median(others.filter_map(|other| log(other)));
        Some((log(own)? - level.unwrap_or(0.0), own.round))
    };
    let own = samples.iter().filter(|sample| cell.gave(sample));
    let mut rounds: Vec<(f64, u32)> = own.map(beside_others).collect::<Option<_>>()?;
    rounds.sort_by(|one, other| one.0.total_cmp(&other.0));
    let (best, worst) = (rounds.first()?, rounds.last()?);
    let placement = |round| cell.placements.number_in(round);
    let differ = placement(best.1) != placement(worst.1);
    (differ && worst.0 - best.0 >= least.ln()).then_some([best.1, worst.1])
}

/// A cell's best and worst placements, run against each other afresh.
pub struct Retrial<'a> {
    pub cell: &'a Cell,
    /// The round of its worst placement.
    pub round: u32,
    /// Of the best and the worst alternately: two of each in turns, or three out of them.
    pub processes: Vec<Process>,
    /// The least ratio that counts as a gap.
    least: f64,
}

impl Retrial<'_> {
    /// The worst placement's time over the best one's, if every try showed a gap.
    pub fn gap(&self) -> Option<f64> {
        let time = |process: &Process| Some(process.sample.outcome.as_ref().ok()?.ns_per_op);
        let times: Vec<f64> = self.processes.iter().map(time).collect::<Option<_>>()?;
        let [fast, slow] = &every_nth(&times, 2)[..] else {
            return None;
        };
        // Whatever else befalls a process only slows it.
        let best = |times: &[f64]| times.iter().copied().fold(f64::INFINITY, f64::min);
        let is_clear = fast.iter().all(|fast| best(slow) / fast >= self.least);
        is_clear.then(|| best(slow) / best(fast))
    }
}

fn tried_again(
    pool: &ProcessPool,
    cell: &Cell,
    rounds: [u32; 2],
    in_turns: bool,
) -> Result<Vec<Process>> {
    let order = |folder: usize| Order {
        cell,
        folder,
        round: rounds[folder % 2],
        warmup_ns: 0,
    };
    let orders = [0, 1, 2, 3, 4, 5].map(order);
    let random = &mut fastrand::Rng::with_seed(rounds[0].into());
    match in_turns {
        true => turns::run_group(pool, &orders[..4], u64::MAX, random),
        false => visit::run_apart(pool, &orders, random),
    }
}

/// Rounds differ for many reasons, so the two that differ most only name the suspects, which are
/// then measured against each other afresh. Out of turns only a wide gap can be told from noise.
pub fn retrials<'a>(
    pool: &ProcessPool,
    benchmark: &'a BenchmarkPlan,
    samples: &[&Sample],
) -> Result<Vec<Retrial<'a>>> {
    let is_moved = |cell: &&Cell| cell.slot == Slot::Main && !cell.placements.shifted.is_empty();
    // An interrupted command may have found some already.
    let is_new = |cell: &&Cell| {
        let own = samples.iter().filter(|sample| cell.gave(sample));
        let mut timings = own.flat_map(|sample| &sample.outcome);
        !timings.any(|timing| timing.metrics.contains_key(Timing::SLOW_AGAIN))
    };
    let mut retrials = Vec::new();
    for cell in benchmark.cells.iter().filter(is_moved).filter(is_new) {
        let in_turns = benchmark.method == Method::Turns && !cell.is_apart;
        let least = if in_turns { NOTABLE } else { WILD_RATIO };
        if let Some(rounds) = extreme_rounds(cell, samples, least) {
            retrials.push(Retrial {
                cell,
                round: rounds[1],
                processes: tried_again(pool, cell, rounds, in_turns)?,
                least,
            });
        }
    }
    Ok(retrials)
}

/// Says that placement alone moves a cell by `ratio`. Builds share their benchmark's name, so each
/// goes by its file's.
pub fn caveat(plan: &Plan, cell: &Cell, ratio: f64) -> Caveat {
    let of_cell = plan.modules.iter().filter(|one| one.module == cell.module);
    let mut builds = of_cell.filter_map(|used| plan.sides.as_ref()?.build(used.feature_set));
    let name = builds.next().map_or(cell.task.name(), String::as_str);
    let engine = cell.label();
    let percent = (ratio - 1.0) * 100.0;
    cell.caveat(format!(
        "placement alone moves {name} on {engine} by {percent:.0}%"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comparison_always_has_placements_and_a_survey_only_cheap_ones() {
        let both = |compile_s| [Kind::Run, Kind::Compare].map(|kind| affordable(kind, compile_s));
        assert_eq!(both(0.0), [Some(64), Some(64)]);
        assert_eq!(both(1.0), [Some(8), Some(60)]);
        assert_eq!(both(4.0), [None, Some(16)]);
        assert_eq!(both(500.0), [None, Some(4)]);
    }
}
