//! How long the processes of a dry run would take.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use anyhow::Result;

use super::{
    PlannedStep, plan_install,
    work::{Load, Role, Work},
};
use crate::{
    analysis::figures::AsOf,
    commands::run::{engines::request_for, stored::CellSet},
    model::{
        feature::{FeatureSet, Features},
        measure::{Measure, Phase},
        pin::LOCAL,
        record::{EngineIdentity, NATIVE},
    },
    runtime::{resolve::RuntimeRequest, supplier::Supplier},
    store::Db,
    suite::{http::RATE, workload::Workload},
};

/// What starting and ending a process is taken to cost before any has been timed.
const START_S: f64 = 0.03;

/// A configuration that was asked for, and where it would come from.
pub struct Asked {
    pub step: PlannedStep,
    /// What of it would be measured.
    pub cells: CellSet,
}

/// Turns counts of processes into steps with times.
pub struct Estimator<'a> {
    supplier: &'a Supplier,
    workload: &'a Workload,
    measure: Measure,
    requests: Vec<&'a RuntimeRequest>,
    /// The mean time of each benchmark's processes so far.
    typical_ns: BTreeMap<String, f64>,
}

pub fn native_cells() -> CellSet {
    CellSet {
        engine: EngineIdentity::native(),
        feature_set: FeatureSet::Native,
        benchmarks: BTreeSet::new(),
    }
}

impl<'a> Estimator<'a> {
    pub fn new(
        supplier: &'a Supplier,
        db: &Db,
        host: &str,
        workload: &'a Workload,
        measure: Measure,
        requests: Vec<&'a RuntimeRequest>,
    ) -> Result<Self> {
        let typical_ns =
            db.reading(|| db.typical_wall_ns(&workload.suite.spec.name, measure, host))?;
        Ok(Self {
            measure,
            supplier,
            workload,
            requests,
            typical_ns,
        })
    }

    pub fn warmup_ms(&self, CellSet { engine, .. }: &CellSet) -> u32 {
        let is_its = |request: &&&RuntimeRequest| {
            (request.runtime.name(), &request.mode) == (&engine.runtime, &engine.mode)
        };
        let recipe_of = |request: &&RuntimeRequest| {
            request.recipe(
                self.supplier,
                &engine.ordered_version(),
                &engine.source,
                &Features::new(),
            )
        };
        self.requests
            .iter()
            .find(is_its)
            .and_then(|request| recipe_of(request).warmup_ms)
            .unwrap_or(0)
    }

    /// The time that a server is kept at the fixed rate for, if its latency is measured.
    fn latency_s(&self, benchmark: &str) -> f64 {
        let mut benchmarks = self.workload.benchmarks.iter();
        let benchmark = benchmarks.find(|one| one.name == benchmark && self.measure.is_latency());
        let Some(table) = benchmark.and_then(|one| one.keys.http.as_ref()) else {
            return 0.0;
        };
        let requests = table.timed_requests(Duration::from_nanos(self.workload.budget_ns()));
        f64::from(requests) / f64::from(RATE.of(table))
    }

    fn costed(&self, step: PlannedStep, load: &Load) -> PlannedStep {
        let work_s =
            self.workload.budget_ns() as f64 / 1e9 + f64::from(self.warmup_ms(&load.cells)) / 1e3;
        let least_s = START_S
            + if self.measure.phase() == Phase::Run {
                work_s
            } else {
                0.0
            };
        let seconds = |(name, count): (&String, &u32)| {
            let least_s = least_s + self.latency_s(name);
            let each_s = self
                .typical_ns
                .get(name)
                .map_or(least_s, |ns| least_s.max(ns / 1e9));
            each_s * f64::from(*count)
        };
        PlannedStep {
            processes: load.processes.values().copied().map(u64::from).sum(),
            estimated_s: load.processes.iter().map(seconds).sum::<f64>().round() as u64,
            ..step
        }
    }

    /// A step for a configuration that runs only for the sake of others.
    fn supporting_step(&self, role: Role, load: &Load) -> Result<PlannedStep> {
        let CellSet {
            engine,
            feature_set,
            ..
        } = &load.cells;
        let mut step = PlannedStep::default();
        if role == Role::Neighbour
            && let Some(request) = request_for(engine, self.requests.iter().copied())
        {
            step = plan_install(self.supplier, &request, &|_| None)?;
        }
        let state = match role {
            Role::Control => "control",
            _ if engine.runtime == NATIVE => "build",
            _ => "neighbour",
        };
        let step = PlannedStep {
            when: if engine.runtime == NATIVE {
                AsOf::default()
            } else {
                AsOf::new(None, &engine.version, None)
            },
            runtime: engine.runtime.clone(),
            version: engine.version.clone(),
            mode: engine.mode.clone(),
            source: engine.source.clone(),
            feature_set: Some(*feature_set),
            state: state.to_owned(),
            ..step
        };
        Ok(if step.message.is_some() {
            step
        } else {
            self.costed(step, load)
        })
    }

    /// The steps that were asked for, and then the others. What is asked for twice is done once.
    pub fn steps(&self, asked: Vec<Asked>, mut work: Work) -> Result<Vec<PlannedStep>> {
        let mut steps = Vec::new();
        for Asked { step, cells } in asked {
            steps.push(match work.loads.remove(&(Role::Wanted, cells.id())) {
                Some(load) => self.costed(step, &load),
                None => step,
            });
        }
        for ((role, _), load) in &work.loads {
            // A neighbour that no request can fetch again is left out of the run too.
            let engine = &load.cells.engine;
            let is_at_hand = [NATIVE, LOCAL].contains(&engine.source.as_str())
                || request_for(engine, self.requests.iter().copied()).is_some();
            if is_at_hand && load.processes.values().any(|count| *count > 0) {
                steps.push(self.supporting_step(*role, load)?);
            }
        }
        for step in &mut steps {
            step.measure = Some(self.measure);
        }
        Ok(steps)
    }
}
