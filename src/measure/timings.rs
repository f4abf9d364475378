//! Making a benchmark of each timing that a program prints under a name.
//!
//! A series is named by its benchmarks, so the names are learnt first, from one untimed process.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::{
    context::Settings,
    draft::Approach,
    plan::{Assignment, Configuration},
    planner::Planner,
    pool::{Order, ProcessPool},
};
use crate::{
    engine::{failure::Attempt, provision::ResolvedRuntime},
    model::record::{Kind, Method, Pair, Status},
    runtime::{resolve::RuntimeRequest, supplier::Supplier},
    suite::{manifest::Benchmark, module::Modules, workload::Workload},
    sys::{
        cache::{Bucket, Cache},
        workspace::Workspace,
    },
};

/// The names of the timings that each benchmark prints, for those that print any.
pub type Names = BTreeMap<String, Vec<String>>;

pub struct Survey<'a> {
    pub supplier: &'a Supplier,
    pub workload: &'a Workload,
    pub built: &'a Modules,
    pub settings: &'a Settings,
}

impl Survey<'_> {
    fn cache_name(&self) -> String {
        let work = self.workload.series(Kind::Run, self.built, None, 1).id();
        format!("timings-{work}.json")
    }

    /// The names that an earlier command has learnt of the same work.
    pub fn known(&self) -> Option<Names> {
        let cache = &self.supplier.workspace.cache;
        Cache::read_json(&cache.peek(Bucket::Builds, &self.cache_name()))
    }

    fn names_on(&self, runtime: &ResolvedRuntime, benchmark: &Benchmark) -> Attempt<Vec<String>> {
        let planner = Planner {
            approach: Approach::PLAIN,
            ..Planner::new(self.supplier, self.workload, self.built, self.settings)
        };
        let configuration = Configuration::of(runtime, self.workload.feature_sets[0]);
        let plan = planner.plan(vec![Assignment::new(configuration, &[benchmark])])?;
        let Some(cell) = plan.cells().next() else {
            let refusal = plan.refusals.iter().find_map(|refusal| refusal.failure());
            return Ok(Err(refusal.expect("it has a cell or a refusal").clone()));
        };
        let order = Order {
            cell,
            folder: 0,
            round: 0,
            warmup_ns: 0,
        };
        let pool = ProcessPool::new(&self.supplier.workspace, 1, self.settings.timeout)?;
        let loaded = pool.load(order, 0, Method::Sequential)?;
        let finished = pool.supervisor(0).run(&loaded.job)?;
        let names = cell.task.check.printed_names(&loaded.job, &finished)?;
        let process = pool.judge(order, loaded, &finished, Method::Sequential)?;
        Ok(match process.sample.outcome {
            Err(failure) if failure.status != Status::BelowResolution => Err(failure),
            _ => names,
        })
    }

    /// The names that the first of these runtimes to run a benchmark prints.
    fn names_of(&self, benchmark: &Benchmark, requests: &[&RuntimeRequest]) -> Result<Vec<String>> {
        let programs = self.workload.programs(self.built);
        let mut reasons = String::new();
        for request in requests {
            let runtime = ResolvedRuntime::install(self.supplier, &request.to_run(&programs))?;
            match self.names_on(&runtime, benchmark)? {
                Ok(names) => return Ok(names),
                Err(failure) => reasons += &format!("\n  {}: {failure}", runtime.identity.label()),
            }
        }
        bail!(
            "`{}` must run once to show which timings it prints, and no runtime ran it well{reasons}",
            benchmark.name
        )
    }

    pub fn learn(&self, requests: &[&RuntimeRequest]) -> Result<Names> {
        if let Some(names) = self.known().filter(|_| !self.settings.again) {
            return Ok(names);
        }
        let mut all = Names::new();
        let benchmarks = self.workload.benchmarks.iter();
        for benchmark in benchmarks.filter(|benchmark| benchmark.names_its_timings()) {
            all.insert(benchmark.name.clone(), self.names_of(benchmark, requests)?);
        }
        let cache = &self.supplier.workspace.cache;
        cache.write_json(&cache.path(Bucket::Builds, &self.cache_name())?, &all)?;
        Ok(all)
    }
}

/// The workload and its modules, with a benchmark for each timing in place of the one that prints it.
pub fn split(
    workspace: &Workspace,
    workload: &Workload,
    built: &Modules,
    names: &Names,
) -> Result<(Workload, Modules)> {
    // A program may name a timing after a private value or path that it was given.
    let redactor = workspace.with_folders(workload.redactor(std::iter::empty()));
    let joined = |whole: &str, timing: &str| format!("{whole}/{}", redactor.text(timing));
    let new_names = |whole: &String| match names.get(whole) {
        Some(all) => all.iter().map(|timing| joined(whole, timing)).collect(),
        None => vec![whole.clone()],
    };
    let parts = |whole: &Benchmark| match names.get(&whole.name) {
        Some(all) => (all.iter())
            .map(|timing| whole.of_timing(joined(&whole.name, timing), timing, all))
            .collect(),
        None => vec![whole.clone()],
    };
    let mut workload = workload.clone();
    for benchmarks in [&mut workload.benchmarks, &mut workload.suite.benchmarks] {
        *benchmarks = benchmarks.iter().flat_map(parts).collect();
        benchmarks.sort_by(|one, other| one.name.cmp(&other.name));
        if let Some(pair) = benchmarks
            .windows(2)
            .find(|pair| pair[0].name == pair[1].name)
        {
            bail!(
                "two benchmarks would be called `{}`; rename one, or its timing",
                pair[0].name
            );
        }
    }
    if let Some(quick) = &mut workload.suite.spec.quick {
        *quick = quick.iter().flat_map(new_names).collect();
    }
    let of_each_timing = |pair: &Pair| match names.get(&pair.before) {
        Some(all) => (all.iter())
            .map(|timing| Pair {
                name: joined(&pair.name, timing),
                before: joined(&pair.before, timing),
                after: joined(&pair.after, timing),
            })
            .collect(),
        None => vec![pair.clone()],
    };
    let pairs = &mut workload.suite.spec.pair;
    *pairs = pairs.iter().flat_map(of_each_timing).collect();
    for digests in workload.pinned.values_mut() {
        for (whole, digest) in std::mem::take(digests) {
            digests.extend(
                new_names(&whole)
                    .into_iter()
                    .map(|name| (name, digest.clone())),
            );
        }
    }
    let mut modules = Modules::new();
    for ((set, whole), module) in built {
        let names = new_names(whole).into_iter();
        modules.extend(names.map(|name| ((*set, name), module.clone())));
    }
    Ok((workload, modules))
}
