//! What every measuring command holds, and the plan of one run: all that is built, compiled and
//! probed before the first timing.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    path::Path,
    sync::Arc,
    time::Duration,
};

use anyhow::Result;

use super::{Cell, Task};
use crate::{
    engine::{compile::Prepared, launch::Launch, provision::ResolvedRuntime},
    model::{
        feature,
        feature::{Feature, FeatureSet},
        names::Named,
        record::{
            Compilation, ConfigurationId, EngineIdentity, Failure, Host, ModuleUse, Probe, Sample,
            Slot,
        },
        selection::Shard,
    },
    runtime::supplier::Supplier,
    store::Db,
    suite::{build, manifest::Benchmark, module::Modules, workload::Workload},
    sys::{host, host::HostState, parallel, progress::Size},
};

#[derive(Debug, Clone)]
pub struct Settings {
    pub rounds: u32,
    pub precision: Option<f64>,
    pub timeout: Duration,
    pub seed: Option<u32>,
    pub copies: u32,
    pub shard: Shard,
    /// The id of the snapshot being replayed.
    pub snapshot: Option<String>,
    pub again: bool,
}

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

/// The machine, held for one command.
pub struct MeasureContext<'a> {
    pub supplier: &'a Supplier,
    pub db: Db,
    pub host: Host,
    /// As it was before wasmdig's own builds added to the load.
    pub state: HostState,
    _alone: File,
}

#[derive(Default)]
pub struct Plan {
    pub points: Vec<(EngineIdentity, FeatureSet)>,
    pub modules: Vec<ModuleUse>,
    pub compilations: Vec<Compilation>,
    pub probes: Vec<Probe>,
    /// Failures that are known before any process.
    pub known: Vec<Sample>,
    /// By benchmark.
    pub cells: BTreeMap<String, Vec<Cell>>,
    pub caveats: BTreeSet<String>,
}

impl Plan {
    pub fn runs(&self, engine: i64) -> bool {
        self.cells
            .values()
            .flatten()
            .any(|cell| cell.engine == engine)
    }

    /// Enters a configuration a second time, in another slot.
    pub fn repeat(&mut self, (engine, feature_set): ConfigurationId, slot: Slot) {
        for used in self
            .modules
            .iter()
            .filter(|used| used.feature_set == feature_set)
        {
            let cells = self.cells.entry(used.benchmark.clone()).or_default();
            let find = |slot| {
                cells.iter().find(|cell| {
                    (cell.engine, cell.module, cell.slot) == (engine, used.module, slot)
                })
            };
            let copy = find(Slot::Main)
                .filter(|_| find(slot).is_none())
                .map(|cell| Cell {
                    slot,
                    ..cell.clone()
                });
            cells.extend(copy);
        }
    }

    fn refuse(&mut self, engine: i64, module: Option<(&str, i64)>, failure: Failure) {
        let (benchmark, module) = module
            .map(|(benchmark, module)| (benchmark.to_owned(), module))
            .unzip();
        let (outcome, batches) = (Err(failure), Vec::new());
        self.known.push(Sample {
            engine,
            benchmark,
            module,
            round: 0,
            slot: Slot::Main,
            outcome,
            usage: None,
            batches,
        });
    }
}

impl<'a> MeasureContext<'a> {
    pub fn open(supplier: &'a Supplier, db: &Path, host: Host, lock: &Path) -> Result<Self> {
        let db = Db::open(db, supplier.workspace.progress.clone())?;
        let alone = host::claim(lock, &*supplier.workspace.progress)?;
        Ok(Self {
            supplier,
            db,
            host,
            state: HostState::now(),
            _alone: alone,
        })
    }

    /// The sample with no local path in its message.
    pub fn to_store(&self, sample: Sample) -> Sample {
        let shorten = |failure: Failure| {
            Failure::new(
                failure.status,
                self.supplier.workspace.cache.shorten(&failure.message),
            )
        };
        Sample {
            outcome: sample.outcome.map_err(shorten),
            ..sample
        }
    }

    /// Starts each engine once and, if `features`, asks it about every feature.
    fn probe(&self, resolved_runtimes: &[&ResolvedRuntime], features: bool) -> Result<Vec<Probe>> {
        let task = self.supplier.workspace.progress.task(
            "probing runtimes",
            Size::Steps(resolved_runtimes.len() as u64),
        );
        let probes = parallel::try_map(resolved_runtimes, host::threads(), |resolved| {
            let mut probes = Vec::new();
            if let Some(engine) = resolved.engine(self.supplier)?.ok().filter(|_| features) {
                for feature in Feature::ALL.iter().copied() {
                    probes.push(Probe {
                        engine: engine.identity.id(),
                        feature,
                        refusal: engine
                            .refusal_of(&self.supplier.workspace, feature)?
                            .map(|said| self.supplier.workspace.cache.shorten(&said)),
                    });
                }
            }
            task.advance(1);
            Ok(probes)
        })?;
        Ok(probes.concat())
    }

    /// Gets `configs` ready for `benchmarks`. What `built` lacks is built now.
    pub fn plan(
        &self,
        workload: &Workload,
        built: &Modules,
        benchmarks: &[&Benchmark],
        configs: &[Configuration],
        features: bool,
    ) -> Result<Plan> {
        let supplier = self.supplier;
        let configs: BTreeMap<ConfigurationId, Configuration> = configs
            .iter()
            .map(|config| (config.id(), *config))
            .collect();
        let resolved_runtimes: BTreeMap<i64, &ResolvedRuntime> = configs
            .iter()
            .filter_map(|(id, config)| Some((id.0, config.resolved?)))
            .collect();
        let probes = self.probe(
            &resolved_runtimes.values().copied().collect::<Vec<_>>(),
            features,
        )?;
        let points = configs
            .values()
            .map(|config| (config.identity(), config.feature_set))
            .collect();
        let mut plan = Plan {
            points,
            probes,
            ..Plan::default()
        };
        let mut engines = BTreeMap::new();
        for (id, resolved) in resolved_runtimes {
            match resolved.engine(supplier)? {
                Ok(engine) => drop(engines.insert(id, engine)),
                Err(failure) => plan.refuse(id, None, failure),
            }
        }
        if engines.is_empty() {
            return Ok(plan);
        }
        let running: Vec<ConfigurationId> = configs
            .iter()
            .filter(|(id, config)| config.resolved.is_none() || engines.contains_key(&id.0))
            .map(|(id, _)| *id)
            .collect();
        let targets = Vec::from_iter(running.iter().map(|id| id.1).collect::<BTreeSet<_>>());
        let missing: Vec<FeatureSet> = targets
            .iter()
            .copied()
            .filter(|target| !built.keys().any(|key| key.0 == *target))
            .collect();
        let fresh = if missing.is_empty() {
            Modules::new()
        } else {
            build::build(supplier, workload, benchmarks, &missing)?
        };

        // One at a time, as compile times are results too.
        let progress = supplier.workspace.progress.task(
            "compiling modules",
            Size::Steps((benchmarks.len() * running.len()) as u64),
        );
        for benchmark in benchmarks {
            let (task, name) = (
                Arc::new(Task::new(supplier, workload, benchmark)?),
                &benchmark.name,
            );
            let module_for = |target| {
                fresh
                    .get(&(target, name.clone()))
                    .unwrap_or_else(|| &built[&(target, name.clone())])
            };
            plan.modules.extend(targets.iter().map(|target| {
                let facts = &module_for(*target).facts;
                let (sha256, needs) = (facts.sha256.clone(), feature::list(&facts.needs));
                ModuleUse {
                    feature_set: *target,
                    benchmark: name.clone(),
                    module: sha256.id(),
                    sha256,
                    needs,
                }
            }));
            let mut seen = BTreeSet::new();
            for (engine, target) in running.iter().copied() {
                progress.advance(1);
                let module = module_for(target).facts.sha256.id();
                // Feature sets that build to the same bytes share one measurement.
                if !seen.insert((engine, module)) {
                    continue;
                }
                let prepared = match engines.get(&engine) {
                    Some(engine) => engine.ready(
                        &supplier.workspace,
                        module_for(target),
                        &task.guest(Path::new(""), 0, 0)?,
                    )?,
                    None => Ok(Prepared {
                        launch: Launch::Native(module_for(target).path.clone()),
                        compilation: None,
                    }),
                };
                match prepared {
                    Ok(Prepared {
                        launch,
                        compilation,
                    }) => {
                        plan.caveats.extend(task.caveats(&launch.recipe()));
                        plan.compilations.extend(compilation);
                        let cell = Cell {
                            task: task.clone(),
                            launch,
                            engine,
                            module,
                            slot: Slot::Main,
                        };
                        plan.cells.entry(name.clone()).or_default().push(cell);
                    }
                    Err(failure) => plan.refuse(engine, Some((name, module)), failure),
                }
            }
        }
        Ok(plan)
    }
}
