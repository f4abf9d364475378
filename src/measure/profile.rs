//! Running a cell under `perf`, and giving each of the guest's functions its time and its code.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use anyhow::{Context, Result, anyhow, ensure};

use super::{
    plan::Cell,
    pool::{Order, ProcessPool},
};
use crate::{
    analysis::{
        code::listing::Body,
        profile::{OUTSIDE, Times},
    },
    engine::launch::{Guest, Launch},
    model::record::{Batch, Method, Sample},
    runtime::recipe::Profiling,
    suite::{names::Functions, script},
    sys::{
        code::{self, Place, Symbol},
        files,
        perf::{Hit, PERIOD_NS, Perf, run_unsampled},
        workspace::Workspace,
    },
};

/// Enough for some 600 hits in each process.
const BUDGET_NS: u64 = 300_000_000;
/// Writing its map slows a compiler, so it gets this many times its usual warm-up.
const WARM_UPS: u64 = 2;

/// A cell whose runtime has been told to write a map of its code, and to give up that code.
pub struct Profiled {
    cell: Cell,
    pub profiling: Profiling,
    pub functions: Functions,
    /// Holds the module, if it had to be compiled again.
    out: tempfile::TempDir,
}

/// What one process showed.
pub struct Recording {
    /// Empty if it ran without `perf`.
    pub times: Times,
    /// The code of the guest's functions, each with its index.
    pub bodies: Vec<(u32, Body)>,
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

/// Takes out the time in which a script's results were checked, as its clock stood still for that.
fn cut_out_checks(hits: &mut Vec<Hit>) {
    let mut cut_ns = 0.0;
    hits.retain_mut(|hit| {
        let is_check = hit.symbol.iter().any(|one| script::is_check(&one.name));
        cut_ns += if is_check { PERIOD_NS as f64 } else { 0.0 };
        hit.at_ns -= cut_ns;
        !is_check
    });
}

impl Profiled {
    pub fn new(workspace: &Workspace, mut cell: Cell, functions: Functions) -> Result<Self> {
        let out = workspace.cache.stage()?;
        if let Some(engine) = &cell.runtime {
            engine.add_profiling(workspace, &mut cell.launch, out.path())?;
        }
        let task = Arc::make_mut(&mut cell.task);
        task.budget_ns = task.budget_ns.max(BUDGET_NS);
        Ok(Self {
            profiling: cell.launch.recipe().profile.clone().unwrap_or_default(),
            cell,
            functions,
            out,
        })
    }

    /// Whether its times are of the whole process, as it does not repeat its work.
    pub fn is_one_shot(&self) -> bool {
        self.cell.task.is_one_shot()
    }

    fn warmup_ns(&self) -> u64 {
        u64::from(self.cell.warmup_ms()) * 1_000_000 * WARM_UPS
    }

    /// What its guest is given, with `scratch` as its own folder and `folder` for each of the user's.
    pub fn guest(&self, scratch: &Path, folder: &Path) -> Result<Guest> {
        let task = &self.cell.task;
        let folders = vec![folder; task.preopened.len()];
        task.guest(scratch, &folders, self.warmup_ns(), task.budget_ns)
    }

    /// What the manifest's pattern catches of a symbol, if that is a function of the guest's.
    fn caught<'a>(&self, symbol: &'a str) -> Option<&'a str> {
        let caught = self.profiling.function.as_ref()?.regex.captures(symbol)?;
        Some(caught.iter().skip(1).flatten().next()?.as_str())
    }

    /// The function that each hit fell in. A script's modules are not known, so its functions are
    /// numbered here, and their names in the map are given too.
    fn locate<'a>(&self, hits: &'a [Hit]) -> (Vec<Located<'a>>, Vec<&'a str>) {
        let mut script_names = Vec::new();
        let mut function_of = |hit: &'a Hit| {
            let symbol = &hit.symbol.as_ref()?.name;
            if self.cell.launch.script().is_none() {
                return self.index_of(symbol);
            }
            let name = self.caught(symbol)?;
            let known = script_names.iter().position(|known| *known == name);
            Some(known.unwrap_or_else(|| {
                script_names.push(name);
                script_names.len() - 1
            }) as u32)
        };
        let located = hits.iter().map(|hit| (hit, function_of(hit))).collect();
        (located, script_names)
    }

    fn index_of(&self, symbol: &str) -> Option<u32> {
        let group = self.caught(symbol)?;
        let exported = || self.functions.exports.get(group).copied();
        group.parse().ok().or_else(exported)
    }

    /// The code of the guest's functions, which a process that ran in `scratch` has left.
    fn symbols(&self, scratch: &Path) -> Result<Vec<Symbol>> {
        let (Some(place), Launch::Wasm { vars, .. }) = (&self.profiling.code, &self.cell.launch)
        else {
            return Ok(Vec::new());
        };
        let vars = vars.clone().with("scratch", files::text_of(scratch)?);
        let is_wanted = |name: &str| self.index_of(name).is_some();
        code::read(Path::new(&vars.expand(place)?), &is_wanted)
    }

    /// Each symbol with the hits that fell in it. Code of another size is not the code that ran.
    fn bodies(&self, symbols: Vec<Symbol>, hits: &[Located]) -> Vec<(u32, Body)> {
        let mut by_function: BTreeMap<u32, Vec<&Hit>> = BTreeMap::new();
        for (hit, function) in hits {
            if let Some(function) = function {
                by_function.entry(*function).or_default().push(hit);
            }
        }
        let body = |Symbol { name, place, bytes }| {
            let function = self.index_of(&name)?;
            let mut start = match place {
                Place::Address(start) | Place::Offset(start) => Some(start),
                Place::Unknown => None,
            };
            let mut samples = Vec::new();
            for hit in by_function.get(&function).into_iter().flatten() {
                let mapped = hit.symbol.as_ref()?;
                let is_elsewhere = matches!(place, Place::Address(own) if own != mapped.start);
                if mapped.size == bytes.len() as u64 && !is_elsewhere {
                    start = Some(mapped.start);
                    samples.push((hit.address - mapped.start) as usize);
                }
            }
            let body = Body {
                symbol: name,
                start,
                bytes,
                samples,
            };
            Some((function, body))
        };
        symbols.into_iter().filter_map(body).collect()
    }

    /// Runs one process, whose answer is checked as in any measurement.
    pub fn run(&self, pool: &ProcessPool, perf: Option<&Perf>) -> Result<Recording> {
        let warmup_ns = self.warmup_ns();
        let order = Order {
            cell: &self.cell,
            folder: 0,
            round: 0,
            warmup_ns,
        };
        let mut loaded = pool.load(order, 0, Method::Sequential)?;
        let finished = match perf {
            Some(perf) => {
                loaded.job = perf.recording(loaded.job)?;
                loaded.job.run()?
            }
            None => run_unsampled(&loaded.job, &self.out.path().join("process"))?,
        };
        // Judging a process empties its folder, and reading the hits removes the runtime's map, so
        // both readings come before any failure.
        let symbols = self.symbols(&loaded.job.cwd);
        let hits = perf.map(|perf| perf.hits(symbols.as_deref().unwrap_or_default()));
        let Sample {
            outcome, batches, ..
        } = pool
            .judge(order, loaded, &finished, Method::Sequential)?
            .sample;
        let timing = outcome.map_err(|failure| anyhow!("{failure}"))?;
        let Some(mut hits) = hits.transpose()? else {
            return Ok(Recording {
                times: Times::new(),
                bodies: self.bodies(symbols?, &[]),
            });
        };

        cut_out_checks(&mut hits);
        let (mut located, script_names) = self.locate(&hits);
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
        let bodies = self.bodies(symbols?, &located);
        ensure!(
            located.iter().any(|(_, function)| function.is_some()),
            "`perf` never met it in a function of the guest. Give the guest more work; if it has \
             enough, the runtime wrote no map of its code"
        );
        let mut times = Times::new();
        for (_, function) in located {
            let name = match function.map(|index| (index, script_names.get(index as usize))) {
                None => OUTSIDE.to_owned(),
                Some((index, None)) => self.functions.name(index),
                Some((_, Some(&""))) => "(anonymous)".to_owned(),
                Some((_, Some(name))) => (*name).to_owned(),
            };
            *times.entry(name).or_default() += PERIOD_NS as f64 / calls as f64;
        }
        Ok(Recording { times, bodies })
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
            address: 0,
        });
        let functions = [Some(0), Some(0), None, None, Some(1), None];
        let kept = last_hits(hits.iter().zip(functions).collect(), 4.0);
        assert_eq!(
            kept.iter().map(|(hit, _)| hit.at_ns).collect::<Vec<_>>(),
            [7.0, 9.0, 10.0]
        );
    }
}
