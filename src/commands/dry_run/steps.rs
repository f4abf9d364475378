//! The rows of a dry run: each configuration of a plan, with its download and its processes.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::estimate::Estimator;
use crate::{
    analysis::AsOf,
    engine::provision::{InstallState, ResolvedRuntime},
    measure::{
        context::Settings,
        plan::{Cell, Plan},
        session::due::due_visits,
    },
    model::{
        feature::FeatureSet,
        measure::{Measure, Phase},
        names::Named,
        pin::{Artifact, LOCAL, Origin},
        record::{ConfigurationId, EngineIdentity, NATIVE, Participant, RunData, Slot},
    },
    runtime::{install, supplier::Supplier},
};

pub const STORED: &str = "stored";

#[derive(Debug, Clone, Default, Serialize)]
pub struct PlannedStep {
    pub runtime: String,
    pub version: String,
    pub mode: String,
    #[serde(flatten)]
    pub when: AsOf,
    pub feature_set: Option<FeatureSet>,
    pub source: String,
    /// `stored`, `cached`, `download`, `local`, `build`, `neighbour`, `control` or a failure's status.
    pub state: String,
    pub download: Option<String>,
    pub download_bytes: Option<u64>,
    pub processes: u64,
    pub estimated_s: u64,
    pub message: Option<String>,
    pub measure: Option<Measure>,
    /// Only a command that takes several workloads names them.
    pub suite: Option<String>,
}

fn size_of(artifact: &Artifact) -> Option<u64> {
    match artifact.origin {
        Origin::Url { size_bytes, .. } => size_bytes,
        _ => None,
    }
}

impl PlannedStep {
    fn of_engine(engine: &EngineIdentity, state: &str) -> Self {
        Self {
            runtime: engine.runtime.clone(),
            version: engine.version.clone(),
            mode: engine.mode.clone(),
            source: engine.source.clone(),
            state: state.to_owned(),
            ..Self::default()
        }
    }

    /// Where a runtime would come from.
    pub(super) fn of_install(supplier: &Supplier, runtime: &ResolvedRuntime) -> Self {
        let ResolvedRuntime {
            request, identity, ..
        } = runtime;
        let date = request.dates.last().map(|(date, _)| *date);
        let step = |state: &str| Self {
            when: AsOf::new(date, &identity.version, request.wanted()),
            ..Self::of_engine(identity, state)
        };
        match &runtime.supply {
            InstallState::Stored => step(STORED),
            InstallState::Installed(_) => step(LOCAL),
            InstallState::Failed(failure) => Self {
                message: Some(failure.message.clone()),
                ..step(failure.status.name())
            },
            InstallState::Planned(pin) if install::is_cached(supplier, &request.runtime, pin) => {
                step("cached")
            }
            InstallState::Planned(pin) => {
                let names: Vec<_> = pin.artifacts.iter().map(Artifact::name).collect();
                Self {
                    download: Some(names.join(", ")),
                    download_bytes: pin.artifacts.iter().map(size_of).sum(),
                    ..step("download")
                }
            }
        }
    }
}

/// Why a configuration runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Wanted,
    Neighbour,
    Control,
}

/// What one configuration runs in one role.
struct Share {
    engine: EngineIdentity,
    processes: u64,
    seconds: f64,
}

/// A visit that is made once, however many of the command's measures are read from it.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct VisitKey {
    phase: Phase,
    benchmark: String,
    round: u32,
    /// The engine's label, the module and the slot of each cell.
    cells: Vec<(String, i64, Slot)>,
}

/// Counts the processes of one measure's plans.
pub(super) struct ProcessCounter<'a> {
    settings: &'a Settings,
    estimator: Estimator<'a>,
    /// The visits that the command's other measures have accounted for.
    counted: &'a mut HashSet<VisitKey>,
    shares: BTreeMap<(Role, ConfigurationId), Share>,
}

/// The participant of each engine, module and benchmark. Of feature sets that share a cell, as their
/// modules are the same bytes, it is the first that is wanted.
fn owners(plan: &Plan) -> BTreeMap<(i64, i64, &str), &Participant> {
    let mut participants: Vec<&Participant> = plan.participants.iter().collect();
    participants.sort_by_key(|one| one.is_neighbour);
    let mut owners = BTreeMap::new();
    for participant in participants {
        let (engine, feature_set) = participant.id();
        for used in plan
            .modules
            .iter()
            .filter(|used| used.feature_set == feature_set)
        {
            owners
                .entry((engine, used.module, used.benchmark.as_str()))
                .or_insert(participant);
        }
    }
    owners
}

impl<'a> ProcessCounter<'a> {
    pub fn new(
        settings: &'a Settings,
        estimator: Estimator<'a>,
        counted: &'a mut HashSet<VisitKey>,
    ) -> Self {
        Self {
            settings,
            estimator,
            counted,
            shares: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, mut plan: Plan, unfinished: Option<&RunData>) {
        let visits = due_visits(&mut plan, self.settings, unfinished);
        let owners = owners(&plan);
        for visit in &visits {
            let owner_of = |cell: &Cell| owners[&(cell.engine, cell.module, cell.task.name())];
            let key_of = |cell: &Cell| (owner_of(cell).engine.label(), cell.module, cell.slot);
            let key = || VisitKey {
                phase: self.settings.measure.phase(),
                benchmark: visit.cells[0].task.name().to_owned(),
                round: visit.round,
                cells: visit.cells.iter().map(key_of).collect(),
            };
            let is_new = !self.settings.shares_processes() || self.counted.insert(key());
            for cell in &visit.cells {
                self.add_cell(owner_of(cell), cell, is_new, visit.jobs);
            }
        }
    }

    fn add_cell(&mut self, owner: &Participant, cell: &Cell, is_new: bool, jobs: u32) {
        let role = match cell.slot {
            Slot::Control => Role::Control,
            _ if owner.is_neighbour || owner.engine.runtime == NATIVE => Role::Neighbour,
            _ => Role::Wanted,
        };
        let share = self
            .shares
            .entry((role, (cell.engine, owner.feature_set)))
            .or_insert_with(|| Share {
                engine: owner.engine.clone(),
                processes: 0,
                seconds: 0.0,
            });
        if is_new && self.settings.measure.phase() != Phase::File {
            let at_once = if cell.slot == Slot::Copies {
                self.settings.copies
            } else {
                1
            };
            share.processes += u64::from(at_once);
            share.seconds += self.estimator.seconds(cell) / f64::from(jobs);
        }
    }

    /// The steps that were `asked` for, and then a step for each neighbour and control. `runtimes`
    /// says where the neighbours would come from.
    pub fn into_steps(
        mut self,
        supplier: &Supplier,
        asked: Vec<(ConfigurationId, PlannedStep)>,
        runtimes: &[&ResolvedRuntime],
    ) -> Vec<PlannedStep> {
        let measure = self.settings.measure;
        let complete =
            |step, (_, feature_set): ConfigurationId, share: Option<&Share>| PlannedStep {
                feature_set: Some(feature_set),
                measure: Some(measure),
                processes: share.map_or(0, |share| share.processes),
                estimated_s: share.map_or(0, |share| share.seconds.round() as u64),
                ..step
            };
        let mut steps = Vec::new();
        for (id, step) in asked {
            // A configuration that is asked for twice runs once.
            let share = self.shares.remove(&(Role::Wanted, id));
            steps.push(complete(step, id, share.as_ref()));
        }
        for ((role, id), share) in &self.shares {
            let engine = &share.engine;
            let state = match role {
                Role::Control => "control",
                _ if engine.runtime == NATIVE => "build",
                _ => "neighbour",
            };
            let mut step = PlannedStep::of_engine(engine, state);
            if engine.runtime != NATIVE {
                step.when = AsOf::new(None, &engine.version, None);
            }
            let runtime = runtimes.iter().find(|one| one.identity.id() == id.0);
            if let Some(runtime) = runtime.filter(|_| *role == Role::Neighbour) {
                let install = PlannedStep::of_install(supplier, runtime);
                step.download = install.download;
                step.download_bytes = install.download_bytes;
            }
            steps.push(complete(step, *id, Some(share)));
        }
        steps
    }
}
