//! How long a dry run expects one process to take.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;

use crate::{
    commands::executor::Executor,
    measure::{context::Settings, plan::Cell},
    suite::{http::RATE, workload::Workload},
};

/// What starting and ending a process is taken to cost before any has been timed.
const START_S: f64 = 0.03;

pub struct Estimator<'a> {
    workload: &'a Workload,
    settings: &'a Settings,
    /// The mean time of each benchmark's processes so far.
    typical_ns: BTreeMap<String, f64>,
}

impl<'a> Estimator<'a> {
    pub fn new(executor: Executor, workload: &'a Workload, settings: &'a Settings) -> Result<Self> {
        let Executor { db, host, .. } = executor;
        let suite = &workload.suite.spec.name;
        let typical_ns = db.reading(|| db.typical_wall_ns(suite, settings.measure, host))?;
        Ok(Self {
            workload,
            settings,
            typical_ns,
        })
    }

    /// The time that a server is kept at the fixed rate, if the command measures any latency.
    fn latency_s(&self, name: &str) -> Option<f64> {
        let with_latency = self.settings.measures.iter().any(|one| one.is_latency());
        let benchmark = self
            .workload
            .benchmarks
            .iter()
            .find(|one| one.name == name)?;
        let table = benchmark.keys.http.as_ref().filter(|_| with_latency)?;
        let requests = table.timed_requests(Duration::from_nanos(self.workload.budget_ns()));
        Some(f64::from(requests) / f64::from(RATE.of(table)))
    }

    pub fn seconds(&self, cell: &Cell) -> f64 {
        let name = cell.task.name();
        let mut least_s = START_S;
        if self.settings.measure.phase().is_run() {
            least_s += self.workload.budget_ns() as f64 / 1e9;
            least_s += f64::from(cell.warmup_ms()) / 1e3;
            least_s += self.latency_s(name).unwrap_or(0.0);
        }
        let typical_s = self.typical_ns.get(name).map_or(0.0, |ns| ns / 1e9);
        least_s.max(typical_s)
    }
}
