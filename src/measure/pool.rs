//! The supervisors and scratch folders that a run's processes use.

use std::{path::PathBuf, sync::Mutex, time::Duration};

use anyhow::{Result, bail};

use super::{patience::Patience, plan::Cell};
use crate::{
    engine::{
        flags::Need,
        launch::{Launch, Listen},
    },
    model::record::{Failure, MARKER, Method, Sample, Slot, Status, Timing, Usage},
    store::Command,
    suite::adapt::TURNS_VARIABLE,
    sys::{
        files, parallel,
        process::{End, Finished, Job, Supervisor},
        workspace::Workspace,
    },
};

/// Copies must overlap for most of their time, or their throughput would be overstated.
const COPIES_BUDGET_NS: u64 = 500_000_000;

/// A cell's part in one round.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub cell: &'a Cell,
    /// The number of its scratch folder, which no other cell of its benchmark has.
    pub folder: usize,
    pub round: u32,
    pub warmup_ns: u64,
}

/// A sample, with the command that gave it.
#[derive(Clone)]
pub struct Process {
    pub sample: Sample,
    pub command: Command,
}

/// A job, with the scratch folder that it is given.
pub struct Loaded {
    pub job: Job,
    scratch: PathBuf,
    /// What its guest needs that its runtime is given flags for.
    needs: Vec<Need>,
}

pub struct ProcessPool<'a> {
    pub workspace: &'a Workspace,
    /// One for each copy.
    supervisors: Vec<Mutex<Supervisor>>,
    pub timeout: Duration,
    patience: Mutex<Patience>,
    stage: tempfile::TempDir,
}

impl<'a> ProcessPool<'a> {
    pub fn new(workspace: &'a Workspace, copies: u32, timeout: Duration) -> Result<Self> {
        let supervisors = (0..copies).map(|_| Supervisor::start().map(Mutex::new));
        Ok(Self {
            workspace,
            supervisors: supervisors.collect::<Result<_>>()?,
            timeout,
            patience: Mutex::default(),
            stage: workspace.cache.stage()?,
        })
    }

    pub fn supervisor(&self, copy: usize) -> std::sync::MutexGuard<'_, Supervisor> {
        self.supervisors[copy].lock().expect("no holder panics")
    }

    fn patience(&self) -> std::sync::MutexGuard<'_, Patience> {
        self.patience.lock().expect("no holder panics")
    }

    /// An empty folder. One that a guest has left in a state that resists removal is moved aside.
    fn scratch(&self, folder: usize, copy: usize) -> Result<PathBuf> {
        // Names of one length keep the environments, and so the stacks' alignment, alike.
        let scratch = self.stage.path().join(format!("{folder:04}-{copy:03}"));
        if std::fs::read_dir(&scratch).is_ok_and(|mut entries| entries.next().is_none()) {
            return Ok(scratch);
        }
        if files::remove(&scratch).is_err() {
            fs_err::rename(
                &scratch,
                scratch.with_extension(fastrand::u64(..).to_string()),
            )?;
        }
        fs_err::create_dir(&scratch)?;
        Ok(scratch)
    }

    pub fn load(&self, order: Order, copy: usize, method: Method) -> Result<Loaded> {
        self.load_as(order, copy, method, None)
    }

    /// The same for a program that may be a server.
    pub fn load_as(
        &self,
        order: Order,
        copy: usize,
        method: Method,
        listen: Option<Listen>,
    ) -> Result<Loaded> {
        let Cell {
            task,
            launch,
            engine,
            slot,
            ..
        } = order.cell;
        let budget_ns = match slot {
            Slot::Copies => task.budget_ns.max(COPIES_BUDGET_NS),
            Slot::Main | Slot::Control => task.budget_ns,
        };
        let scratch = self.scratch(order.folder, copy)?;
        let mut guest = task.guest(&scratch, order.warmup_ns, budget_ns)?;
        guest.listen = listen;
        if method == Method::Turns {
            guest.env.insert(TURNS_VARIABLE.to_owned(), "1".to_owned());
        }
        let timeout = self.patience().timeout(*engine, task.name(), self.timeout);
        let mut job = launch.job(self.workspace, &guest, &scratch, timeout)?;
        job.marker = Some(MARKER.to_owned());
        task.check.keep_output(&mut job, &scratch);
        Ok(Loaded {
            job,
            scratch,
            needs: Need::of(&guest),
        })
    }

    /// Makes a sample of a process that has ended. What is neither the runtime's doing nor the
    /// guest's, and would befall the next process too, is an error.
    pub fn judge(
        &self,
        order: Order,
        loaded: Loaded,
        finished: &Finished,
        method: Method,
    ) -> Result<Process> {
        let Order { cell, round, .. } = order;
        if let End::NotStarted(cause) = &finished.end {
            cell.check_files(true)?;
            match cell.launch {
                Launch::Native(_) => bail!(
                    "{cause}. Check that the native twin of `{}` is a program for this machine",
                    cell.task.name()
                ),
                Launch::Wasm { .. } => bail!(
                    "{cause}. If the cache was deleted or the program moved, run the same command \
                     again"
                ),
            }
        }
        let recipe = cell.launch.recipe();
        let (mut outcome, batches) =
            cell.task
                .check
                .judge(&recipe, &loaded.job, finished, order.warmup_ns)?;
        cell.check_files(outcome.is_err())?;
        let lacked_space = finished.check_disk(self.stage.path()).is_err();
        // A guest's files are not left to fill the disk. What resists is dealt with on the next use.
        if std::fs::read_dir(&loaded.scratch).is_ok_and(|mut entries| entries.next().is_some()) {
            files::remove(&loaded.scratch).ok();
        }
        if lacked_space {
            finished.check_disk(self.stage.path())?;
            outcome = Err(Failure::new(
                Status::Interrupted,
                "its files filled the disk",
            ));
        }
        if let (Err(failure), Some(runtime)) = (&mut outcome, &cell.runtime)
            && failure.status == Status::Crash
        {
            // What looks like a crash may be a flag that this release no longer takes.
            for need in loaded.needs {
                if let Some(rejection) = runtime.rejection(self.workspace, need)? {
                    *failure = rejection;
                }
            }
        }
        let sample = Sample {
            engine: cell.engine,
            benchmark: Some(cell.task.name().to_owned()),
            module: Some(cell.module),
            round,
            slot: cell.slot,
            method,
            outcome,
            usage: Some(finished.usage),
            batches,
        };
        self.patience().add(&sample);
        let command = Command {
            command: loaded.job.argv,
            environment: loaded.job.env,
        };
        Ok(Process { sample, command })
    }

    pub fn copies_of(&self, order: Order) -> usize {
        if order.cell.slot == Slot::Copies {
            self.supervisors.len()
        } else {
            1
        }
    }

    /// Runs a cell's process to its end, or all of its copies at once.
    pub fn run(&self, order: Order) -> Result<Process> {
        let copies = self.copies_of(order);
        let load = |copy| Ok((copy, self.load(order, copy, Method::Sequential)?));
        let loaded: Vec<(usize, Loaded)> = (0..copies).map(load).collect::<Result<_>>()?;
        let finished = parallel::try_map(&loaded, copies, |(copy, loaded)| {
            self.supervisor(*copy).run(&loaded.job)
        })?;
        let judge =
            |((_, loaded), finished)| self.judge(order, loaded, finished, Method::Sequential);
        let processes: Vec<Process> = loaded
            .into_iter()
            .zip(&finished)
            .map(judge)
            .collect::<Result<_>>()?;
        Ok(processes
            .into_iter()
            .reduce(together)
            .expect("there is at least one copy"))
    }
}

/// Copies that ran at once, as the time per call of both together.
pub(super) fn together(mut first: Process, other: Process) -> Process {
    let sample = &mut first.sample;
    sample.usage = sample
        .usage
        .zip(other.sample.usage)
        .map(|(one, other)| Usage::beside(one, other));
    sample.outcome = sample.outcome.clone().and_then(|one| {
        other.sample.outcome.map(|other| Timing {
            ns_per_op: (one.ns_per_op.recip() + other.ns_per_op.recip()).recip(),
            settled: one.settled && other.settled,
            ..Timing::default()
        })
    });
    first
}
