//! Timing one process, or several copies at once, and judging what came of it.

pub mod context;
pub mod experiment;
mod outcome;
mod protocol;
pub mod schedule;
pub mod session;
#[cfg(test)]
mod simulations;
pub mod steady;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};

use self::outcome::Check;
use crate::{
    engine::launch::{Guest, Launch},
    manifest::template::Vars,
    model::record::{Sample, Slot, Timing, Usage},
    runtime::{
        recipe::{Recipe, Topic},
        supplier::Supplier,
    },
    suite::{
        build,
        manifest::{Benchmark, IN_SOURCE},
        module,
        spec::Clock,
        workload::Workload,
    },
    sys::{
        files, parallel,
        process::{End, Job, Supervisor},
        workspace::Workspace,
    },
};

/// Copies must overlap for most of their time, or their throughput would be overstated.
const COPIES_BUDGET_NS: u64 = 500_000_000;

/// Not `/`, under which some runtimes keep new files in memory whatever is mapped there.
const SCRATCH: &str = "/scratch";

/// A benchmark with its files in place.
pub struct Task {
    benchmark: Benchmark,
    guest: Guest,
    check: Check,
    budget_ns: u64,
}

impl Task {
    pub fn new(supplier: &Supplier, workload: &Workload, benchmark: &Benchmark) -> Result<Self> {
        let (suite, keys) = (&workload.suite, &benchmark.keys);
        let file =
            |name: &String| match name.strip_prefix(IN_SOURCE).zip(suite.spec.source.as_ref()) {
                Some((inner, source)) => Ok(build::source_folder(supplier, source)?.join(inner)),
                None => module::frozen(&supplier.workspace.cache, &suite.files[name], "input"),
            };
        let mut guest = Guest {
            env: keys.env.clone().unwrap_or_default(),
            stdin: keys.stdin.as_ref().map(file).transpose()?,
            ..Guest::default()
        };
        for (host, path) in benchmark.dirs() {
            let host = suite.base.join(host);
            ensure!(
                host.is_dir(),
                "the benchmark `{}` preopens {}, which is not a folder",
                benchmark.name,
                host.display()
            );
            guest.dirs.push((host.canonicalize()?, path.to_owned()));
        }
        if !guest.dirs.is_empty() && keys.scratch != Some(true) {
            let root = guest
                .dirs
                .iter()
                .find(|(_, path)| path == "." || path == "/");
            guest.native_cwd = Some(root.map_or(
                Path::new(".").join(&suite.base).canonicalize()?,
                |(host, _)| host.clone(),
            ));
        }
        let check = Check::new(
            benchmark,
            keys.expect.as_ref().map(file).transpose()?.as_deref(),
        )?;
        Ok(Self {
            benchmark: benchmark.clone(),
            guest,
            check,
            budget_ns: workload.budget_ns(),
        })
    }

    pub fn name(&self) -> &str {
        &self.benchmark.name
    }

    /// What the recipe says against figures of this kind of benchmark.
    pub fn caveats(&self, recipe: &Recipe) -> Vec<String> {
        let concerns = |topic: &Topic| match topic {
            Topic::Files => {
                self.benchmark.keys.scratch == Some(true) || !self.guest.dirs.is_empty()
            }
            Topic::Process => self.benchmark.clock() == Clock::Process,
        };
        recipe
            .caveats
            .iter()
            .filter(|(topic, text)| concerns(topic) && !text.is_empty())
            .map(|(_, text)| text.clone())
            .collect()
    }

    pub fn guest(&self, scratch: &Path, warmup_ns: u64, budget_ns: u64) -> Result<Guest> {
        let vars = Vars::default()
            .with("name", self.name())
            .with("warmup_ns", warmup_ns.to_string())
            .with("budget_ns", budget_ns.to_string());
        let mut guest = Guest {
            args: vars.expand_all(self.benchmark.keys.args.as_deref().unwrap_or_default())?,
            ..self.guest.clone()
        };
        if self.benchmark.keys.scratch == Some(true) {
            guest
                .dirs
                .insert(0, (scratch.to_owned(), SCRATCH.to_owned()));
        }
        Ok(guest)
    }
}

/// One benchmark on one engine in one slot: what is run once a round.
#[derive(Clone)]
pub struct Cell {
    pub task: Arc<Task>,
    pub launch: Launch,
    pub engine: i64,
    pub module: i64,
    pub slot: Slot,
}

/// The jobs of a cell at one warm-up, ready to be run again and again.
pub struct Loaded {
    pub jobs: Vec<Job>,
    pub warmup_ns: u64,
}

/// Supervisors and scratch folders for up to so many processes at once.
pub struct ProcessPool {
    places: Vec<(std::sync::Mutex<Supervisor>, PathBuf)>,
    timeout: Duration,
    _stage: tempfile::TempDir,
}

impl ProcessPool {
    pub fn new(workspace: &Workspace, copies: u32, timeout: Duration) -> Result<Self> {
        let stage = workspace.cache.stage()?;
        let place = |index: u32| {
            let scratch = stage.path().join(index.to_string());
            fs_err::create_dir(&scratch)?;
            Ok((Supervisor::start()?.into(), scratch))
        };
        Ok(Self {
            places: (0..copies).map(place).collect::<Result<_>>()?,
            timeout,
            _stage: stage,
        })
    }

    pub fn load(&self, workspace: &Workspace, cell: &Cell, warmup_ns: u64) -> Result<Loaded> {
        let (copies, budget_ns) = if cell.slot == Slot::Copies {
            (self.places.len(), cell.task.budget_ns.max(COPIES_BUDGET_NS))
        } else {
            (1, cell.task.budget_ns)
        };
        let job = |(_, scratch): &(_, PathBuf)| {
            let job = cell.launch.job(
                workspace,
                &cell.task.guest(scratch, warmup_ns, budget_ns)?,
                scratch,
                self.timeout,
            )?;
            Ok(Job {
                marker: Some(protocol::MARKER.to_owned()),
                digest_stdout: cell.task.check.reads_output(),
                ..job
            })
        };
        Ok(Loaded {
            jobs: self.places[..copies]
                .iter()
                .map(job)
                .collect::<Result<_>>()?,
            warmup_ns,
        })
    }

    pub fn run(&self, cell: &Cell, loaded: &Loaded, round: u32) -> Result<Sample> {
        let places: Vec<_> = self.places.iter().zip(&loaded.jobs).collect();
        let all = parallel::try_map(&places, places.len(), |((supervisor, _), job)| {
            supervisor.lock().expect("no holder panics").run(job)
        })?;
        let mut judged = Vec::new();
        for (((_, scratch), _), finished) in places.iter().zip(&all) {
            if let End::NotStarted(cause) = &finished.end {
                let twin = matches!(cell.launch, Launch::Native(_)).then(|| format!("; otherwise check that the native twin of `{}` is a program for this machine", cell.task.name()));
                bail!(
                    "{cause}. If the cache was deleted or the program moved, run the same command again{}",
                    twin.unwrap_or_default()
                );
            }
            finished.check_disk()?;
            if fs_err::read_dir(scratch)?.next().is_some() {
                files::remove(scratch).context("a benchmark left files that cannot be removed")?;
                fs_err::create_dir(scratch)?;
            }
            judged.push(cell.task.check.judge(
                &cell.launch.recipe(),
                finished,
                loaded.warmup_ns as f64,
            ));
        }
        let (outcomes, mut batches): (Vec<_>, Vec<_>) = judged.into_iter().unzip();
        let outcome = outcomes
            .into_iter()
            .collect::<Result<Vec<_>, _>>()
            .map(|mut timings| match timings.len() {
                1 => timings.remove(0),
                _ => together(&timings),
            });
        let usage = all
            .iter()
            .map(|finished| finished.usage)
            .reduce(Usage::beside);
        let benchmark = Some(cell.task.name().to_owned());
        Ok(Sample {
            engine: cell.engine,
            benchmark,
            module: Some(cell.module),
            round,
            slot: cell.slot,
            outcome,
            usage,
            batches: batches.swap_remove(0),
        })
    }
}

/// Copies that ran at once, as the time per call of all of them together.
fn together(timings: &[Timing]) -> Timing {
    let ns_per_op = timings
        .iter()
        .map(|timing| timing.ns_per_op.recip())
        .sum::<f64>()
        .recip();
    Timing {
        ns_per_op,
        settled: timings.iter().all(|timing| timing.settled),
        ..Timing::default()
    }
}
