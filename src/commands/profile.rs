//! One benchmark on one or two sides, under `perf`: all of `profile`, and a part of `explain`.

use std::{collections::BTreeSet, path::Path, time::Duration};

use anyhow::{Context, Result, anyhow, bail};

use crate::{
    analysis::profile::Times,
    engine::{Engine, provision::ResolvedRuntime},
    measure::{
        draft::Approach,
        plan::{Assignment, Configuration},
        planner::Planner,
        pool::ProcessPool,
        profile::{Profiled, Recording},
    },
    model::feature::FeatureSet,
    runtime::{recipe::Profiling, resolve::RuntimeRequest, supplier::Supplier},
    suite::{
        build,
        manifest::Blob,
        module::{self, Module, Modules},
        names::{self, FunctionNames, Functions},
        pairing,
        workload::Workload,
    },
    sys::{host, perf::Perf, progress::Size},
};

pub struct Sampled {
    /// What each side is called.
    pub labels: Vec<String>,
    /// For each side, the times of each round.
    pub times: Vec<Vec<Times>>,
    /// Whether the times are of a whole process, and not of one call at steady state.
    pub is_one_shot: bool,
}

pub struct ReadySide {
    /// What the side is called in messages.
    pub label: String,
    pub engine: Engine,
    /// The benchmark's module, with its names.
    pub module: Module,
    pub profiled: Profiled,
}

/// What its manifest says of profiling a runtime.
pub fn profiling(supplier: &Supplier, runtime: &ResolvedRuntime) -> Profiling {
    let recipe = runtime.workload_recipe(supplier);
    recipe.and_then(|it| it.profile).unwrap_or_default()
}

/// Runtimes spell names in many ways, so each gets a module whose names can only be indices.
fn with_plain_names(
    supplier: &Supplier,
    runtime: &ResolvedRuntime,
    module: &Module,
) -> Result<(Module, Functions)> {
    let bytes = fs_err::read(&module.path)?;
    let functions = Functions::of(&bytes)?;
    let names = match profiling(supplier, runtime).numbered_names {
        true => functions.numbered(),
        false => FunctionNames::new(),
    };
    let renamed = Blob::of(names::renamed(&bytes, &names)?);
    Ok((
        module::load(&supplier.workspace.cache, &renamed)?,
        functions,
    ))
}

impl ReadySide {
    /// Gets the workload's one benchmark ready on a runtime. With no feature set, it has its own.
    pub fn prepare(
        supplier: &Supplier,
        workload: &Workload,
        request: &RuntimeRequest,
        feature_set: Option<FeatureSet>,
    ) -> Result<Self> {
        let workspace = &supplier.workspace;
        let workload = &mut workload.clone();
        names::keep(workload);
        let benchmarks = [&workload.benchmarks[0]];
        let target = feature_set.or(workload.feature_sets.first().copied());
        let built = build::build(supplier, workload, &benchmarks, target.as_slice())?;
        let resolved =
            &ResolvedRuntime::install(supplier, &request.to_run(&workload.programs(&built)))?;
        let (key, named) = built
            .into_iter()
            .find(|((set, _), _)| *set != FeatureSet::Native)
            .context("the benchmark has no module")?;
        let (renamed, functions) = match named.script {
            Some(_) => (named.clone(), Functions::default()),
            None => with_plain_names(supplier, resolved, &named)?,
        };

        let configuration = Configuration::of(resolved, key.0);
        let mut label = resolved.identity.label();
        label.extend(feature_set.map(|set| format!(":{set}")));
        let cannot = |error: &dyn std::fmt::Display| anyhow!("cannot profile {label}: {error}");
        let planner = Planner {
            supplier,
            workload,
            built: &Modules::from([(key, renamed)]),
            approach: Approach::PLAIN,
        };
        let plan = planner.plan(vec![Assignment::new(configuration, &benchmarks)])?;
        let Some(cell) = plan.cells().next() else {
            let failure = plan.refusals.iter().find_map(|sample| sample.failure());
            return Err(cannot(failure.context("it has nothing to run")?));
        };
        if let Some(wanted) = resolved.stands_for() {
            let note = format!("{label} stands in for {wanted}");
            workspace.progress.note(&note);
        }
        Ok(Self {
            profiled: Profiled::new(workspace, cell.clone(), functions)
                .map_err(|it| cannot(&it))?,
            engine: resolved
                .engine(supplier)?
                .map_err(|it| cannot(&it))?
                .clone(),
            module: named,
            label,
        })
    }
}

/// Where two sides have different modules, gives the same functions the same names. Gives those
/// whose Wasm code differs.
pub fn pair_functions(sides: &mut [ReadySide]) -> Result<Option<BTreeSet<String>>> {
    let [a, b] = sides else {
        return Ok(None);
    };
    if a.module.facts.sha256 == b.module.facts.sha256 {
        return Ok(None);
    }
    let modules = [fs_err::read(&a.module.path)?, fs_err::read(&b.module.path)?];
    let functions = [&mut a.profiled.functions, &mut b.profiled.functions];
    pairing::pair([&modules[0], &modules[1]], functions).map(Some)
}

/// What each side showed in each round. The sides go first by turns, so that a machine which is
/// slowing down favours neither. Without `perf` they only give their code.
pub fn record(
    supplier: &Supplier,
    perf: Option<&Perf>,
    sides: &[ReadySide],
    rounds: u32,
    timeout: Duration,
) -> Result<Vec<Vec<Recording>>> {
    let workspace = &supplier.workspace;
    let is_nameless = |side: &ReadySide| {
        let mut names = side.profiled.functions.names.values();
        side.module.script.is_none()
            && names.all(|name| name == "_start" || name.starts_with("function["))
    };
    if sides.iter().any(is_nameless) {
        let note = "the module does not name its functions; build it without stripping it";
        workspace.progress.note(note);
    }
    let progress = workspace
        .progress
        .task("profiling", Size::Steps(rounds.into()));
    let pool = ProcessPool::new(workspace, 1, timeout)?;
    let mut all: Vec<Vec<Recording>> = sides.iter().map(|_| Vec::new()).collect();
    for round in 0..rounds as usize {
        for turn in 0..sides.len() {
            let index = (round + turn) % sides.len();
            let ReadySide {
                label, profiled, ..
            } = &sides[index];
            let recording = profiled.run(&pool, perf);
            all[index].push(recording.with_context(|| format!("cannot profile {label}"))?);
        }
        progress.advance(1);
    }
    Ok(all)
}

/// For each side, the times of each round.
pub fn times(recordings: &[Vec<Recording>]) -> Vec<Vec<Times>> {
    let of_side = |rounds: &Vec<Recording>| rounds.iter().map(|it| it.times.clone()).collect();
    recordings.iter().map(of_side).collect()
}

/// Profiles the workload's one benchmark on each side, which is a runtime with any feature set.
pub fn run(
    supplier: &Supplier,
    workload: &Workload,
    sides: &[(RuntimeRequest, Option<FeatureSet>)],
    rounds: u32,
    timeout: Duration,
    timing_lock: &Path,
) -> Result<Sampled> {
    let perf = Perf::find(&supplier.workspace)?;
    let _timing_lock = host::claim(timing_lock, &*supplier.workspace.progress)?;
    let mut sides: Vec<ReadySide> = sides
        .iter()
        .map(|(request, set)| ReadySide::prepare(supplier, workload, request, *set))
        .collect::<Result<_>>()?;
    pair_functions(&mut sides)?;
    for side in &sides {
        if let Some(reason) = side.profiled.profiling.refusal() {
            bail!("cannot profile {}: {reason}", side.label);
        }
    }
    Ok(Sampled {
        times: times(&record(supplier, Some(&perf), &sides, rounds, timeout)?),
        is_one_shot: sides[0].profiled.is_one_shot(),
        labels: sides.into_iter().map(|side| side.label).collect(),
    })
}
