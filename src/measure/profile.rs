//! Running a cell under `perf`, and giving each of the guest's functions its time.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{
    plan::Cell,
    pool::{Order, ProcessPool},
};
use crate::{
    analysis::profile::{OUTSIDE, Times},
    engine::launch::Launch,
    manifest::text::Pattern,
    model::record::{Batch, Method, Sample},
    runtime::recipe::Recipe,
    suite::names::FunctionNames,
    sys::perf::{Hit, PERIOD_NS, Perf},
};

/// Enough for some 600 hits in each process.
const BUDGET_NS: u64 = 300_000_000;
/// Writing its map slows a compiler, so it gets this many times its usual warm-up.
const WARM_UPS: u64 = 2;

/// A cell whose runtime has been told to write a map of its code.
pub struct Profiled {
    cell: Cell,
    function: Pattern,
    names: FunctionNames,
}

/// The calls that were made after the warm-up, and how long they took in all.
fn steady_part(batches: &[Batch], cold_ns: f64, warmup_ns: f64) -> (u64, f64) {
    let mut elapsed = cold_ns;
    let (mut calls, mut steady_ns) = (0, 0.0);
    for Batch(count, ns) in batches {
        if elapsed >= warmup_ns {
            calls += count;
            steady_ns += ns;
        }
        elapsed += ns;
    }
    (calls, steady_ns)
}

/// A hit, with the index of the guest's function that it fell in.
type Located<'a> = (&'a Hit, Option<u32>);

/// The hits of the guest's thread in the last `span_ns` before it left the guest's code for good.
fn last_hits(hits: Vec<Located>, span_ns: f64) -> Vec<Located> {
    let Some(&(last, _)) = hits.iter().rfind(|(_, function)| function.is_some()) else {
        return Vec::new();
    };
    let span = last.at_ns - span_ns..=last.at_ns;
    let is_inside = |(hit, _): &Located| hit.thread == last.thread && span.contains(&hit.at_ns);
    hits.into_iter().filter(is_inside).collect()
}

impl Profiled {
    pub fn new(mut cell: Cell, names: FunctionNames) -> Result<Self> {
        let profiling = cell.launch.recipe().profile.clone().unwrap_or_default();
        if let Some(reason) = profiling.unsupported.filter(|reason| !reason.is_empty()) {
            bail!(reason);
        }
        let (Some(function), Launch::Wasm { recipe, .. }) = (profiling.function, &mut cell.launch)
        else {
            bail!("its manifest names no way to have it write a map of its code for `perf`");
        };
        Arc::<Recipe>::make_mut(recipe)
            .flags
            .extend(profiling.flags);
        let task = Arc::make_mut(&mut cell.task);
        task.budget_ns = task.budget_ns.max(BUDGET_NS);
        Ok(Self {
            cell,
            function,
            names,
        })
    }

    /// Whether its times are of the whole process, as it does not repeat its work.
    pub fn is_one_shot(&self) -> bool {
        self.cell.task.is_one_shot()
    }

    fn index_of(&self, hit: &Hit) -> Option<u32> {
        let caught = self.function.regex.captures(hit.symbol.as_ref()?)?;
        caught.get(1)?.as_str().parse().ok()
    }

    fn name(&self, function: Option<u32>) -> String {
        let Some(index) = function else {
            return OUTSIDE.to_owned();
        };
        let name = self.names.get(&index).cloned();
        name.unwrap_or_else(|| format!("function[{index}]"))
    }

    /// Runs one process, whose answer is checked as in any measurement.
    pub fn run(&self, pool: &ProcessPool, perf: &Perf) -> Result<Times> {
        let warmup_ns = u64::from(self.cell.warmup_ms()) * 1_000_000 * WARM_UPS;
        let order = Order {
            cell: &self.cell,
            folder: 0,
            round: 0,
            warmup_ns,
        };
        let mut loaded = pool.load(order, 0, Method::Sequential)?;
        loaded.job = perf.recording(loaded.job)?;
        let finished = loaded.job.run()?;
        // Reading the hits also removes the runtime's map, so it comes before any failure.
        let hits = perf.hits();
        let Sample {
            outcome, batches, ..
        } = pool
            .judge(order, loaded, &finished, Method::Sequential)?
            .sample;
        let timing = outcome.map_err(|failure| anyhow!("{failure}"))?;
        let hits = hits?;

        let mut located = hits
            .iter()
            .map(|hit| (hit, self.index_of(hit)))
            .collect::<Vec<_>>();
        let mut calls = 1;
        if !self.is_one_shot() {
            let cold_ns = timing.cold_ns.unwrap_or(0.0);
            let (steady_calls, steady_ns) = Some(steady_part(&batches, cold_ns, warmup_ns as f64))
                .filter(|(calls, _)| *calls > 0)
                .context(
                    "it made no call after its warm-up; give it {warmup_ns} and {budget_ns}",
                )?;
            located = last_hits(located, steady_ns);
            calls = steady_calls;
        }
        ensure!(
            located.iter().any(|(_, function)| function.is_some()),
            "`perf` never met it in a function of the guest. Give the guest more work; if it has \
             enough, the runtime wrote no map of its code"
        );
        let mut times = BTreeMap::new();
        for (_, function) in located {
            *times.entry(self.name(function)).or_default() += PERIOD_NS as f64 / calls as f64;
        }
        Ok(times)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_calls_after_the_warm_up_count() {
        let batches = [Batch(1, 6.0), Batch(2, 4.0), Batch(4, 8.0)];
        assert_eq!(steady_part(&batches, 5.0, 10.0), (6, 12.0));
    }

    #[test]
    fn start_up_other_threads_and_the_exit_are_left_out() {
        let hits = [(1, 1.0), (1, 7.0), (2, 8.0), (1, 9.0), (1, 10.0), (1, 11.0)];
        let hits = hits.map(|(thread, at_ns)| Hit {
            thread,
            at_ns,
            symbol: None,
        });
        let functions = [Some(0), Some(0), None, None, Some(1), None];
        let kept = last_hits(hits.iter().zip(functions).collect(), 4.0);
        assert_eq!(
            kept.iter().map(|(hit, _)| hit.at_ns).collect::<Vec<_>>(),
            [7.0, 9.0, 10.0]
        );
    }
}
