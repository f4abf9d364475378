//! The plan of one run: every cell that it measures, ready to be started.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Result, ensure};

use super::{phases::Action, placement::Placements, task::Task};
use crate::{
    engine::{Engine, launch::Launch, provision::ResolvedRuntime},
    model::{
        feature::FeatureSet,
        record::{
            Caveat, Compilation, ConfigurationId, EngineIdentity, Method, ModuleUse, NATIVE,
            Participant, Probe, Sample, Sides, Slot,
        },
    },
    suite::manifest::Benchmark,
    sys::{file_system::Stamp, redact::Redactor},
};

/// A runtime, or with none the native build, on a feature set.
#[derive(Clone, Copy)]
pub struct Configuration<'a> {
    pub resolved: Option<&'a ResolvedRuntime>,
    pub feature_set: FeatureSet,
}

impl<'a> Configuration<'a> {
    pub const NATIVE: Self = Self {
        resolved: None,
        feature_set: FeatureSet::Native,
    };

    pub fn of(resolved: &'a ResolvedRuntime, feature_set: FeatureSet) -> Self {
        Self {
            resolved: Some(resolved),
            feature_set,
        }
    }

    pub fn identity(&self) -> EngineIdentity {
        self.resolved
            .map_or_else(EngineIdentity::native, |resolved| resolved.identity.clone())
    }

    pub fn id(&self) -> ConfigurationId {
        (self.identity().id(), self.feature_set)
    }
}

/// A configuration, and the benchmarks that it is to be measured on.
#[derive(Clone)]
pub struct Assignment<'a> {
    pub configuration: Configuration<'a>,
    pub benchmarks: BTreeSet<String>,
    /// Whether it has figures for them already, and only runs to be set beside new ones.
    pub is_neighbour: bool,
}

impl<'a> Assignment<'a> {
    pub fn new(configuration: Configuration<'a>, benchmarks: &[&Benchmark]) -> Self {
        Self {
            configuration,
            benchmarks: benchmarks.iter().map(|one| one.name.clone()).collect(),
            is_neighbour: false,
        }
    }

    /// Each configuration once, with all its benchmarks. Versions of a runtime follow each other,
    /// so that they share a group when there are too many to take turns all together.
    pub fn merged(assignments: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut merged = BTreeMap::new();
        for assignment in assignments {
            let engine = assignment.configuration.identity();
            let version = engine.ordered_version();
            let order = (
                engine.runtime,
                engine.mode,
                version,
                assignment.configuration.id(),
            );
            let known: &mut Self = merged.entry(order).or_insert_with(|| assignment.clone());
            known.is_neighbour &= assignment.is_neighbour;
            known.benchmarks.extend(assignment.benchmarks);
        }
        merged.into_values().collect()
    }
}

/// One benchmark on one engine in one slot: what is run once a round.
#[derive(Clone)]
pub struct Cell {
    pub task: Arc<Task>,
    pub launch: Launch,
    pub(super) placements: Placements,
    /// The files of timed code that no process can be given a copy of.
    pub(super) fixed_code: Vec<PathBuf>,
    /// What runs it, unless it is native.
    pub(super) runtime: Option<Arc<Engine>>,
    pub engine: i64,
    pub module: i64,
    pub slot: Slot,
    pub(super) action: Action,
    /// What runs once, untimed, before its first sample.
    pub(super) trials: Vec<Cell>,
    /// Whether it cannot take turns, and so runs alone while the rest of its benchmark takes them.
    pub(super) is_apart: bool,
    /// Its engine's peak memory with the smallest module, if `memory` is measured.
    pub(super) idle_bytes: Option<f64>,
    /// The files that it runs, as they were when they were checked.
    pub(super) cached_files: Vec<Stamp>,
    pub(super) local_files: Vec<Stamp>,
}

impl Cell {
    pub fn warmup_ms(&self) -> u32 {
        self.launch.recipe().warmup_ms.unwrap_or(0)
    }

    /// The name of its engine, for a message.
    pub fn label(&self) -> String {
        let engine = self.runtime.as_ref();
        engine.map_or(NATIVE.to_owned(), |engine| engine.identity.label())
    }

    /// What it has in common with its repeats in other slots.
    pub fn key(&self) -> (i64, i64, String) {
        (self.engine, self.module, self.task.name().to_owned())
    }

    pub(super) fn caveat(&self, text: String) -> Caveat {
        Caveat {
            engine: self.engine,
            benchmark: Some(self.task.name().to_owned()),
            module: Some(self.module),
            text,
        }
    }

    pub fn gave(&self, sample: &Sample) -> bool {
        (sample.engine, sample.module, sample.slot) == (self.engine, Some(self.module), self.slot)
    }

    /// Fails if a file that it runs has changed, since its time or failure would then be another
    /// program's. The cache may put the same bytes back, so its files matter only after a failure.
    pub fn check_files(&self, has_failed: bool) -> Result<()> {
        let cached = self.cached_files.iter().filter(|_| has_failed);
        for stamp in self.local_files.iter().chain(cached) {
            ensure!(
                !stamp.has_changed(),
                changed(&stamp.path.display().to_string())
            );
        }
        Ok(())
    }
}

pub(super) fn changed(what: &str) -> String {
    format!("{what} changed or was deleted during the run; run the same command again")
}

/// All that runs for one benchmark.
pub struct BenchmarkPlan {
    pub method: Method,
    pub cells: Vec<Cell>,
}

impl BenchmarkPlan {
    /// Whether other benchmarks may run on other cores meanwhile. Turns need only one core, and the
    /// caches that it has to itself. A program that insists on turns may have more data than those hold,
    /// and so may a script.
    pub fn may_share_machine(&self) -> bool {
        let is_small = |cell: &Cell| {
            !cell.is_apart && !cell.task.insists_on_turns() && cell.launch.script().is_none()
        };
        self.method == Method::Turns && self.cells.iter().all(is_small)
    }
}

#[derive(Default)]
pub struct Plan {
    pub participants: Vec<Participant>,
    pub modules: Vec<ModuleUse>,
    pub compilations: Vec<Compilation>,
    pub caveats: BTreeSet<Caveat>,
    pub probes: Vec<Probe>,
    /// Failures that are known before any process.
    pub refusals: Vec<Sample>,
    pub benchmarks: BTreeMap<String, BenchmarkPlan>,
    /// The configurations that it compares, if it is a comparison.
    pub sides: Option<Sides>,
    /// What keeps the private values and paths of its processes out of the database.
    pub redactor: Redactor,
}

impl Plan {
    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.benchmarks
            .values()
            .flat_map(|benchmark| &benchmark.cells)
    }

    pub(super) fn cells_mut(&mut self) -> impl Iterator<Item = &mut Cell> {
        let benchmarks = self.benchmarks.values_mut();
        benchmarks.flat_map(|benchmark| &mut benchmark.cells)
    }

    /// `turns`, `sequential` or `mixed`.
    pub fn method(&self) -> &'static str {
        let of_benchmarks = self.benchmarks.values().map(|benchmark| benchmark.method);
        let apart = self.cells().filter(|cell| cell.is_apart);
        Method::label(of_benchmarks.chain(apart.map(|_| Method::Sequential)))
    }

    /// The one of `cells` whose answer the others are held to. That is the first side of a
    /// comparison or else the `reference`. Failing those it is the native build, a configuration
    /// whose figure is stored, or the oldest release, as a reference would be.
    pub fn leader<'c>(&self, cells: &[&'c Cell], reference: ConfigurationId) -> Option<&'c Cell> {
        let reference = self.sides.as_ref().map_or(reference, Sides::first);
        let mut participants: Vec<&Participant> = self.participants.iter().collect();
        participants.sort_by_key(|one| {
            let released = one.engine.released;
            let is_native = one.feature_set == FeatureSet::Native;
            (
                one.id() != reference,
                !is_native,
                !one.is_neighbour,
                released.is_none(),
                released,
            )
        });
        let is_its_cell = |one: &Participant, cell: &Cell| {
            let is_its_module = |used: &ModuleUse| {
                (used.feature_set, used.module) == (one.feature_set, cell.module)
            };
            (cell.engine, cell.slot) == (one.engine.id(), Slot::Main)
                && self.modules.iter().any(is_its_module)
        };
        let cell_of = |one| cells.iter().copied().find(|cell| is_its_cell(one, cell));
        participants
            .into_iter()
            .find_map(cell_of)
            .or(cells.first().copied())
    }

    /// The cells of the configurations that were asked for, each with its configuration.
    fn wanted_cells(&self) -> impl Iterator<Item = (ConfigurationId, &Cell)> {
        let wanted = self.participants.iter().filter(|one| !one.is_neighbour);
        wanted
            .map(Participant::id)
            .flat_map(move |id @ (engine, feature_set)| {
                let modules = self
                    .modules
                    .iter()
                    .filter(move |used| used.feature_set == feature_set);
                modules.filter_map(move |used| {
                    let mut cells = self.benchmarks.get(&used.benchmark)?.cells.iter();
                    Some((
                        id,
                        cells.find(|cell| (cell.engine, cell.module) == (engine, used.module))?,
                    ))
                })
            })
    }

    /// Drops each benchmark on which only neighbours would run.
    pub fn drop_idle_benchmarks(&mut self) {
        let busy: BTreeSet<String> = self
            .wanted_cells()
            .map(|(_, cell)| cell.task.name().to_owned())
            .collect();
        self.benchmarks.retain(|name, _| busy.contains(name));
    }

    /// The configuration that is cheapest to run twice, among those that were asked for and are
    /// measured by the method of the rest.
    pub fn choose_control(&self) -> Option<ConfigurationId> {
        Some(
            self.wanted_cells()
                .min_by_key(|(_, cell)| (cell.is_apart, cell.warmup_ms()))?
                .0,
        )
    }

    /// Enters a configuration a second time, in another slot.
    pub fn repeat(&mut self, (engine, feature_set): ConfigurationId, slot: Slot) {
        for used in self
            .modules
            .iter()
            .filter(|used| used.feature_set == feature_set)
        {
            let Some(BenchmarkPlan { cells, .. }) = self.benchmarks.get_mut(&used.benchmark) else {
                continue;
            };
            let find = |slot| {
                cells.iter().find(|cell| {
                    (cell.engine, cell.module, cell.slot) == (engine, used.module, slot)
                })
            };
            if let (Some(main), None) = (find(Slot::Main), find(slot)) {
                cells.push(Cell {
                    slot,
                    ..main.clone()
                });
            }
        }
    }
}
