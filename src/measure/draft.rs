//! One benchmark's part of a plan: its method, and a cell for each engine that can run it.
//!
//! An engine's limit is its own. One that cannot take turns is measured apart, beside a process of
//! the reference, and the others keep their turns.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;

use super::{
    context::Settings,
    observation::Observer,
    phases::{self, Action},
    placement::Placements,
    plan::Cell,
    task::Task,
    tiering, together, turns,
};
use crate::{
    engine::{Engine, compile::Prepared, failure::Attempt, launch::Launch},
    model::{
        feature::{Feature, ModuleKind},
        measure::{Measure, Phase},
        record::{Caveat, Compilation, EngineIdentity, Failure, Method, Sample, Slot},
    },
    runtime::recipe::Topic,
    suite::{
        adapt,
        manifest::Blob,
        module::{self, Module},
        spec::Clock,
    },
    sys::{file_system::Stamp, host, workspace::Workspace},
};

/// Goes with a time that is of one go, on a runtime that needs warming up.
const ONE_SHOT: &str = "a one-shot timing, which includes its JIT's first tier";
/// Goes with the `total` of an engine that cannot be stopped after the program's first call.
const WITH_EXIT: &str =
    "it cannot take turns, so its total includes the time that it takes to exit";

/// All of a command's settings that a plan depends on.
#[derive(Clone, Copy)]
pub struct Approach {
    /// The method to use wherever a benchmark allows it.
    pub(super) method: Method,
    pub(super) measure: Measure,
    /// Whether any measure of the command is a latency, as all are read from the same servers.
    with_latency: bool,
    pub(super) jobs: Option<u32>,
}

impl Approach {
    /// For running programs as they are, one after another.
    pub const PLAIN: Self = Self {
        method: Method::Sequential,
        measure: Measure::Time,
        with_latency: false,
        jobs: None,
    };

    /// A measure that does not run the program has it run once all the same, for its answer.
    pub(super) fn needs_plain_run(self) -> bool {
        !self.measure.phase().does_the_work()
    }

    /// What is measured from outside has a first go that does not count, as that one may have to
    /// read files or fill a cache.
    pub(super) fn needs_first_go(self, task: &Task) -> bool {
        match self.measure.phase() {
            Phase::File => false,
            Phase::Run => task.clock() == Clock::Process,
            _ => true,
        }
    }

    pub fn of(settings: &Settings) -> Self {
        Self {
            method: settings.preferred_method(),
            measure: settings.measure,
            jobs: settings.jobs,
            with_latency: settings.measures.iter().any(|measure| measure.is_latency()),
        }
    }
}

/// A module, and the engine that is to run it. A native program has no engine.
#[derive(Clone, Copy)]
pub struct Entrant<'a> {
    pub engine: Option<&'a Engine>,
    pub module: &'a Module,
}

impl Entrant<'_> {
    fn engine_id(&self) -> i64 {
        let engine = self.engine;
        engine.map_or(EngineIdentity::native().id(), |engine| engine.identity.id())
    }
}

pub struct Draft {
    pub method: Method,
    pub cells: Vec<Cell>,
    pub refusals: Vec<Sample>,
    pub compilations: Vec<Compilation>,
    pub caveats: Vec<Caveat>,
}

/// Drafts the benchmarks of one plan. What it asks of an engine it asks once, as that may take long.
pub struct Drafter<'a> {
    workspace: &'a Workspace,
    approach: Approach,
    observer: Observer<'a>,
    takes_turns: BTreeMap<(i64, ModuleKind), bool>,
    idle_bytes: BTreeMap<i64, Option<f64>>,
}

impl<'a> Drafter<'a> {
    pub fn new(workspace: &'a Workspace, approach: Approach) -> Self {
        Self {
            workspace,
            approach,
            observer: Observer::new(workspace),
            takes_turns: BTreeMap::new(),
            idle_bytes: BTreeMap::new(),
        }
    }

    pub fn draft(&mut self, task: &Arc<Task>, entrants: &[Entrant]) -> Result<Draft> {
        let phase = self.approach.measure.phase();
        let preferred = if self.needs_every_core(task, entrants) {
            Method::Sequential
        } else {
            self.approach.method
        };
        // `total` ends where a program first waits for a turn, but its processes run one by one.
        let wants_turns =
            phase == Phase::FirstResult || (phase.is_run() && preferred != Method::Sequential);
        let mut draft = if wants_turns && speak_turns(task, entrants)? {
            let in_turns = self.cells(task, entrants, Method::Turns)?;
            if phase == Phase::FirstResult {
                Draft {
                    method: Method::Sequential,
                    ..in_turns
                }
            } else if self.gain_by_turns(task, entrants, &in_turns.cells)? {
                in_turns
            } else {
                self.cells(task, entrants, Method::Sequential)?
            }
        } else if phase.is_run() && preferred == Method::Together && task.may_run_together() {
            self.cells(task, entrants, Method::Together)?
        } else {
            self.cells(task, entrants, Method::Sequential)?
        };
        for cell in &draft.cells {
            let topics = self.topics(cell, entrants)?;
            let texts = self.caveats(cell, &topics, draft.method);
            draft
                .caveats
                .extend(texts.into_iter().map(|text| cell.caveat(text)));
        }
        Ok(draft)
    }

    /// Whether a script would lose by sharing one core with the other processes.
    fn needs_every_core(&self, task: &Task, entrants: &[Entrant]) -> bool {
        let mut scripts = entrants.iter().flat_map(|one| &one.module.script);
        let starter = scripts.find_map(|script| script.starter_of_threads.as_ref());
        let Some(file) = starter.filter(|_| !task.insists_on_turns()) else {
            return false;
        };
        if self.approach.method != Method::Sequential && task.may_take_turns() {
            self.workspace.progress.note(&format!(
                "{} may start threads or processes, in {}, so it runs alone on every core and takes \
                 no turns",
                task.name(),
                file.display()
            ));
        }
        true
    }

    /// Turns need two cells that can take them, unless one cell is all there is, and a program
    /// whose data stays in the caches.
    fn gain_by_turns(&self, task: &Task, entrants: &[Entrant], cells: &[Cell]) -> Result<bool> {
        let able = cells.iter().filter(|cell| !cell.is_apart);
        if able.clone().count() < cells.len().min(2) {
            return Ok(false);
        }
        // Nothing tells how much data lies on a collected heap.
        let has_heap = |one: &Entrant| one.module.facts.needs.contains(&Feature::Gc);
        if !task.insists_on_turns() && entrants.iter().any(has_heap) {
            return Ok(false);
        }
        let of_runtimes = able.filter(|cell| matches!(cell.launch, Launch::Wasm { .. }));
        match of_runtimes.min_by_key(|cell| cell.warmup_ms()) {
            Some(quickest) if !task.insists_on_turns() && quickest.launch.script().is_none() => {
                Ok(!turns::is_too_large(self.workspace, quickest)?)
            }
            _ => Ok(true),
        }
    }

    fn takes_turns(&mut self, Entrant { engine, module }: Entrant) -> Result<bool> {
        let Some(engine) = engine else {
            return Ok(true);
        };
        let key = (engine.identity.id(), module.facts.kind);
        if let Some(can) = self.takes_turns.get(&key) {
            return Ok(*can);
        }
        let refusal = engine.turn_refusal(self.workspace, module.facts.kind)?;
        if let Some(reason) = &refusal {
            self.workspace.progress.note(&format!(
                "{} cannot take turns, as {reason}. It is measured apart, which gives it wider \
                 intervals",
                engine.identity.label()
            ));
        }
        self.takes_turns.insert(key, refusal.is_none());
        Ok(refusal.is_none())
    }

    /// An engine's peak memory with the smallest module. It is taken for every measure, since it
    /// also reads the engine's files from the disk, which no timed process should pay for.
    fn idle_bytes(&mut self, engine: &Engine) -> Result<Option<f64>> {
        let id = engine.identity.id();
        if !self.idle_bytes.contains_key(&id) {
            self.idle_bytes
                .insert(id, engine.idle_bytes(self.workspace)?);
        }
        Ok(self.idle_bytes[&id].filter(|_| self.approach.measure == Measure::Memory))
    }

    /// A twin that runs where the user keeps it, or a runtime's own programs, unless all that is timed
    /// is code that its JIT writes.
    fn fixed_code(&self, task: &Task, engine: Option<&Engine>, launch: &Launch) -> Vec<PathBuf> {
        let is_of_jit = launch.recipe().warmup_ms > Some(0)
            && self.approach.measure.phase().is_run()
            && task.clock() != Clock::Process;
        match (engine, launch) {
            (Some(engine), _) if !is_of_jit => engine.programs.clone(),
            (_, Launch::Native(path)) if launch.own_code(self.workspace).is_none() => {
                vec![path.clone()]
            }
            _ => Vec::new(),
        }
    }

    /// What must run before a cell's first sample.
    fn trials(&self, cell: &Cell, entrant: Entrant) -> Attempt<Vec<Cell>> {
        let mut trials = Vec::new();
        if self.approach.needs_plain_run() {
            let plain = Drafter::new(self.workspace, Approach::PLAIN);
            match plain.ready(&cell.task, entrant, false)? {
                Ok((Prepared { launch, .. }, action)) => trials.push(Cell {
                    launch,
                    action,
                    placements: Placements::default(),
                    ..cell.clone()
                }),
                Err(failure) => return Ok(Err(failure)),
            }
        }
        trials.extend(
            self.approach
                .needs_first_go(&cell.task)
                .then(|| cell.clone()),
        );
        Ok(Ok(trials))
    }

    /// An entrant's cell, which is added to `draft` with all that belongs to it.
    fn add_cell(&mut self, task: &Arc<Task>, entrant: Entrant, draft: &mut Draft) -> Attempt<()> {
        let Entrant { engine, module } = entrant;
        let variables = task.needs()?.env.len();
        let takes_turns = draft.method == Method::Turns
            && engine.is_none_or(|engine| engine.has_room_after(variables))
            && self.takes_turns(entrant)?;
        let (prepared, action) = match self.ready(task, entrant, takes_turns)? {
            Ok(ready) => ready,
            Err(failure) => return Ok(Err(failure)),
        };
        if let Some(failure) = self.misleading(task, entrant, &prepared.launch)? {
            return Ok(Err(failure));
        }
        let cached_files = prepared.launch.files(self.workspace)?.into_iter();
        let cached_files = cached_files.chain(task.stdin().cloned());
        let local_files = engine.iter().flat_map(|engine| engine.local_files.clone());
        let mut cell = Cell {
            task: task.clone(),
            placements: Placements::of(&prepared, task.clock()),
            fixed_code: self.fixed_code(task, engine, &prepared.launch),
            launch: prepared.launch,
            runtime: engine.cloned().map(Arc::new),
            engine: entrant.engine_id(),
            module: module.facts.sha256.id(),
            slot: Slot::Main,
            action,
            trials: Vec::new(),
            is_apart: draft.method == Method::Turns && !takes_turns,
            idle_bytes: engine.map_or(Ok(None), |engine| self.idle_bytes(engine))?,
            cached_files: cached_files.map(Stamp::of).collect(),
            local_files: local_files.map(Stamp::of).collect(),
        };
        cell.trials = match self.trials(&cell, entrant)? {
            Ok(trials) => trials,
            Err(failure) => return Ok(Err(failure)),
        };
        let caveats = prepared.caveats.into_iter();
        draft.caveats.extend(caveats.map(|text| cell.caveat(text)));
        let compilation = prepared
            .compilation
            .filter(|_| self.approach.measure.is_time());
        draft
            .compilations
            .extend(compilation.map(|compilation| Compilation {
                module: cell.module,
                ..compilation
            }));
        draft.cells.push(cell);
        Ok(Ok(()))
    }

    /// A cell or a refusal for each entrant.
    fn cells(&mut self, task: &Arc<Task>, entrants: &[Entrant], method: Method) -> Result<Draft> {
        let mut draft = Draft {
            method,
            cells: Vec::new(),
            refusals: Vec::new(),
            compilations: Vec::new(),
            caveats: Vec::new(),
        };
        for &entrant in entrants {
            if let Err(failure) = self.add_cell(task, entrant, &mut draft)? {
                let program = Some((task.name(), entrant.module.facts.sha256.id()));
                draft
                    .refusals
                    .push(Sample::refusal(entrant.engine_id(), program, failure));
            }
        }
        Ok(draft)
    }

    /// An entrant's program made ready, with what is to be done with it.
    fn ready(
        &self,
        task: &Task,
        entrant: Entrant,
        takes_turns: bool,
    ) -> Attempt<(Prepared, Action)> {
        let measure = self.approach.measure;
        let prepared = match entrant.engine {
            Some(engine) => self.prepare(task, engine, entrant.module, takes_turns)?,
            None => Ok(Prepared::native(entrant.module)),
        };
        Ok(prepared.and_then(|prepared| {
            let action = if task.demand.is_some() && measure.phase().is_run() {
                let with_latency = self.approach.with_latency;
                Action::Serve { with_latency }
            } else {
                Action::giving(
                    measure,
                    entrant.engine,
                    entrant.module,
                    &prepared.launch,
                    takes_turns,
                )?
            };
            Ok((prepared, action))
        }))
    }

    fn prepare(
        &self,
        task: &Task,
        engine: &Engine,
        module: &Module,
        takes_turns: bool,
    ) -> Attempt<Prepared> {
        let cache = &self.workspace.cache;
        let module = if takes_turns && engine.needs_variable_inside(module.facts.kind) {
            let bytes = adapt::with_turns_variable(&fs_err::read(&module.path)?)?;
            Ok(module::load(cache, &Blob::of(bytes))?)
        } else {
            phases::module_for(self.approach.measure, cache, module)?
        };
        match module {
            Ok(module) => engine.ready(self.workspace, &module, &task.needs()?),
            Err(failure) => Ok(Err(failure)),
        }
    }

    /// Why an entrant's figure would not be that of the work which the user means.
    fn misleading(
        &mut self,
        task: &Task,
        entrant: Entrant,
        launch: &Launch,
    ) -> Result<Option<Failure>> {
        let Entrant {
            engine: Some(engine),
            module,
        } = entrant
        else {
            return Ok(None);
        };
        let observer = &mut self.observer;
        if self.approach.measure.is_time()
            && let Some(failure) = observer.unlike_calls(task, engine, module)?
        {
            return Ok(Some(failure));
        }
        observer.lost_files(task, engine, module, &launch.recipe())
    }

    /// The kinds of caveat that concern a cell. Having a folder is not enough for one on file calls.
    fn topics(&mut self, cell: &Cell, entrants: &[Entrant]) -> Result<Vec<Topic>> {
        // Whatever the benchmark, every other time and every peak is that of a whole process.
        if !self.approach.measure.is_time() {
            return Ok(vec![Topic::Process, Topic::Any]);
        }
        let mut topics = cell.task.topics();
        let mut modules = entrants.iter().map(|entrant| entrant.module);
        if topics.contains(&Topic::Files)
            && cell.launch.recipe().caveats.contains_key(&Topic::Files)
            && let Some(engine) = &cell.runtime
            && let Some(module) = modules.find(|module| module.facts.sha256.id() == cell.module)
            && !self.observer.may_time_files(&cell.task, engine, module)?
        {
            topics.retain(|topic| *topic != Topic::Files);
        }
        Ok(topics)
    }

    /// What is known to bear on a cell's figure before it has one.
    fn caveats(&self, cell: &Cell, topics: &[Topic], method: Method) -> Vec<String> {
        let measure = self.approach.measure;
        if let Some(demand) = &cell.task.demand {
            let is_under_load = measure.is_time() || measure.is_of_servers();
            let caveat = demand.caveat(host::threads()).filter(|_| is_under_load);
            return caveat.into_iter().collect();
        }
        let recipe = cell.launch.recipe();
        let of_recipe = topics.iter().filter_map(|topic| recipe.caveats.get(topic));
        let mut texts: Vec<&str> = of_recipe
            .map(String::as_str)
            .filter(|text| !text.is_empty())
            .collect();
        match measure {
            Measure::Size | Measure::WasmSize => texts.clear(),
            Measure::Time => {
                texts.extend((method == Method::Together).then_some(together::CAVEAT));
                if cell.warmup_ms() > 0 && cell.task.is_one_shot() {
                    texts.push(ONE_SHOT);
                } else if cell.warmup_ms() > 0 {
                    texts.extend(tiering::caveat(method == Method::Turns && !cell.is_apart));
                }
            }
            _ => {
                texts.extend((cell.is_apart && measure == Measure::Total).then_some(WITH_EXIT));
            }
        }
        texts.into_iter().map(str::to_owned).collect()
    }
}

/// Whether the benchmark allows turns, and each of its programs knows how to take them.
fn speak_turns(task: &Task, entrants: &[Entrant]) -> Result<bool> {
    if !task.may_take_turns() {
        return Ok(false);
    }
    let programs: BTreeSet<&Path> = entrants.iter().map(|one| &*one.module.path).collect();
    for program in programs {
        if !turns::speaks_turns(program)? {
            return Ok(false);
        }
    }
    Ok(true)
}
