//! What a run's processes share: supervisors, folders, and what the earlier ones have shown.

mod judge;

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, RwLock, RwLockReadGuard},
    time::{Duration, Instant},
};

use anyhow::Result;

use crate::measure::{
    answer::Answer,
    patience::Patience,
    plan::Cell,
    working_copy::{WorkingCopy, Written},
};
use crate::{
    engine::launch::{Guest, Listen},
    model::record::{Failure, MARKER, Method, Sample, Slot, Timing, Usage},
    store::Command,
    suite::{adapt::TURNS_VARIABLE, preopened::Preopened},
    sys::{
        cores, files, parallel,
        process::{Job, OwnCopy, Supervisor},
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

impl Order<'_> {
    /// A sample of it with no batches.
    pub fn sample(
        self,
        method: Method,
        outcome: Result<Timing, Failure>,
        usage: Option<Usage>,
    ) -> Sample {
        Sample {
            engine: self.cell.engine,
            benchmark: Some(self.cell.task.name().to_owned()),
            module: Some(self.cell.module),
            round: self.round,
            slot: self.cell.slot,
            method,
            outcome,
            usage,
            batches: Vec::new(),
        }
    }
}

/// A sample, with the command that gave it.
#[derive(Clone)]
pub struct Process {
    pub sample: Sample,
    pub command: Command,
}

/// A job, with the folders that it is given.
pub struct Loaded {
    pub job: Job,
    guest: Guest,
    scratch: PathBuf,
    copies: Vec<WorkingCopy>,
    since: Instant,
}

/// What a pool has learnt from the processes that it has run.
#[derive(Default)]
struct Experience {
    patience: Patience,
    /// For each benchmark, the answer that all must give, and the engine that gave it first.
    answers: HashMap<String, (Answer, String)>,
    /// The engine, module and benchmark of each cell that has passed its trials.
    tried: HashSet<(i64, i64, String)>,
    idle_copies: Vec<WorkingCopy>,
    cpu_ns: i64,
}

pub struct ProcessPool<'a> {
    pub workspace: &'a Workspace,
    /// One for each copy.
    supervisors: Vec<Mutex<Supervisor>>,
    timeout: Duration,
    experience: Arc<Mutex<Experience>>,
    /// A lane holds this while its processes run.
    machine: Arc<RwLock<()>>,
    /// The processors of its lane, and those of all lanes.
    processors: Option<[Vec<usize>; 2]>,
    stage: tempfile::TempDir,
}

impl<'a> ProcessPool<'a> {
    pub fn new(workspace: &'a Workspace, copies: u32, timeout: Duration) -> Result<Self> {
        let supervisors = (0..copies).map(|_| Supervisor::start().map(Mutex::new));
        Ok(Self {
            workspace,
            supervisors: supervisors.collect::<Result<_>>()?,
            timeout,
            experience: Arc::default(),
            machine: Arc::default(),
            processors: None,
            stage: workspace.cache.stage()?,
        })
    }

    /// A pool whose processes stay on these processors, and which shares what this one learns.
    pub fn for_lane(&self, processors: &[usize]) -> Result<Self> {
        let pool = Self {
            experience: self.experience.clone(),
            machine: self.machine.clone(),
            processors: Some([processors.to_vec(), cores::allowed()]),
            ..Self::new(self.workspace, 1, self.timeout)?
        };
        pool.supervisor(0).confine(processors)?;
        Ok(pool)
    }

    /// Keeps other lanes from having the machine to themselves, until it is dropped.
    pub fn share_machine(&self) -> RwLockReadGuard<'_, ()> {
        self.machine.read().expect("no holder panics")
    }

    /// Does `work` with every core, while the other lanes wait.
    pub fn with_whole_machine<T>(
        &self,
        supervisor: &mut Supervisor,
        work: impl FnOnce(&mut Supervisor) -> Result<T>,
    ) -> Result<T> {
        let Some([own, all]) = &self.processors else {
            return work(supervisor);
        };
        let _alone = self.machine.write().expect("no holder panics");
        supervisor.confine(all)?;
        let outcome = work(supervisor)?;
        supervisor.confine(own)?;
        Ok(outcome)
    }

    pub fn supervisor(&self, copy: usize) -> MutexGuard<'_, Supervisor> {
        self.supervisors[copy].lock().expect("no holder panics")
    }

    fn experience(&self) -> MutexGuard<'_, Experience> {
        self.experience.lock().expect("no holder panics")
    }

    /// The processor time of all the processes that it has run.
    pub fn cpu_s(&self) -> f64 {
        self.experience().cpu_ns as f64 / 1e9
    }

    /// Takes note of a process that has ended.
    pub fn learn_from(&self, sample: &Sample) {
        let mut experience = self.experience();
        experience.patience.add(sample);
        experience.cpu_ns += sample.usage.map_or(0, |usage| usage.cpu_ns);
    }

    pub fn knows_answer(&self, cell: &Cell) -> bool {
        self.experience().answers.contains_key(cell.task.name())
    }

    pub fn has_tried(&self, cell: &Cell) -> bool {
        self.experience().tried.contains(&cell.key())
    }

    pub fn mark_tried(&self, cell: &Cell) {
        self.experience().tried.insert(cell.key());
    }

    /// Has a cell named if its process, which `supervisor` is about to start, becomes overdue.
    pub fn watch(&self, cell: &Cell, supervisor: &mut Supervisor) {
        let name = cell.task.name();
        let Some(overdue) = self.experience().patience.overdue(name, self.timeout) else {
            return;
        };
        let warning = format!(
            "{} is taking a hundred times as long as the others on {name}, and may have hung; it \
             gets up to {:.0} s, which --timeout sets",
            cell.label(),
            self.timeout.as_secs_f64()
        );
        let progress = self.workspace.progress.clone();
        supervisor.remind_after(overdue, move || progress.warn(&warning));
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

    /// A copy that no live process has.
    fn working_copy(&self, original: &Arc<Preopened>) -> Result<WorkingCopy> {
        let idle = {
            let idle = &mut self.experience().idle_copies;
            let place = idle.iter().position(|copy| copy.is_of(original));
            place.map(|place| idle.swap_remove(place))
        };
        idle.map_or_else(|| WorkingCopy::new(&self.workspace.cache, original), Ok)
    }

    /// Takes back the folders of a process that has ended, and gives the files that it wrote.
    pub fn unload(&self, loaded: &mut Loaded) -> Result<Written> {
        // A guest's files are not left to fill the disk. What resists is dealt with on the next use.
        if std::fs::read_dir(&loaded.scratch).is_ok_and(|mut entries| entries.next().is_some()) {
            files::remove(&loaded.scratch).ok();
        }
        let mut written = Written::new();
        for mut copy in loaded.copies.drain(..) {
            let mut dirs = loaded.guest.dirs.iter();
            // A script's own folder is the one that it has under no other path.
            let given = dirs.find(|(host, _)| host == copy.path());
            let path = given.map_or("", |(_, path)| path);
            let in_guest = |(name, digest)| (Path::new(path).join(name), digest);
            written.extend(copy.restore()?.into_iter().map(in_guest));
            self.experience().idle_copies.push(copy);
        }
        Ok(written)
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
            placements,
            engine,
            slot,
            ..
        } = order.cell;
        let budget_ns = match slot {
            Slot::Copies => task.budget_ns.max(COPIES_BUDGET_NS),
            Slot::Main | Slot::Control => task.budget_ns,
        };
        let scratch = self.scratch(order.folder, copy)?;
        let copies = task
            .preopened
            .iter()
            .map(|(original, _)| self.working_copy(original));
        let mut copies: Vec<WorkingCopy> = copies.collect::<Result<_>>()?;
        let paths: Vec<&Path> = copies.iter().map(WorkingCopy::path).collect();
        let mut guest = task.guest(&scratch, &paths, order.warmup_ns, budget_ns)?;
        guest.listen = listen;
        if let Some(script) = launch.script() {
            let copy = self.working_copy(&script.folder)?;
            guest.script_copy = Some(copy.path().to_owned());
            copies.push(copy);
        }
        if method == Method::Turns {
            guest.env.insert(TURNS_VARIABLE.to_owned(), "1".to_owned());
        }
        let timeout = self
            .experience()
            .patience
            .timeout(*engine, task.name(), self.timeout);
        let launch = placements.in_round(order.round).unwrap_or(launch);
        let mut job = launch.job(self.workspace, &guest, &scratch, timeout)?;
        job.own_copy = launch.own_code(self.workspace).map(|original| OwnCopy {
            original,
            folder: scratch.with_extension("code"),
        });
        job.marker = Some(MARKER.to_owned());
        task.check.keep_output(&mut job, &scratch);
        Ok(Loaded {
            job,
            guest,
            scratch,
            copies,
            since: Instant::now(),
        })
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
        self.watch(order.cell, &mut self.supervisor(0));
        let run = |(copy, loaded): &(usize, Loaded)| self.supervisor(*copy).run(&loaded.job);
        let finished = parallel::try_map(&loaded, copies, run)?;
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
pub fn together(mut first: Process, other: Process) -> Process {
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
