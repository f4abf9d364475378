//! `profile`: one benchmark on one or two sides, under `perf`.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, anyhow, bail};

use crate::{
    analysis::profile::Times,
    engine::provision::ResolvedRuntime,
    measure::{
        draft::Approach,
        plan::{Assignment, Configuration},
        planner::Planner,
        pool::ProcessPool,
        profile::Profiled,
    },
    model::feature::FeatureSet,
    runtime::{resolve::RuntimeRequest, supplier::Supplier},
    suite::{
        build,
        manifest::Blob,
        module::{self, Modules},
        names,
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

struct ReadySide {
    /// What the side is called in messages.
    label: String,
    profiled: Profiled,
    has_names: bool,
}

/// Gets the workload's one benchmark ready on a runtime. With no feature set, it has its own.
fn prepare(
    supplier: &Supplier,
    workload: &Workload,
    request: &RuntimeRequest,
    feature_set: Option<FeatureSet>,
) -> Result<ReadySide> {
    let benchmarks = [&workload.benchmarks[0]];
    let target = feature_set.or(workload.feature_sets.first().copied());
    let built = build::build(supplier, workload, &benchmarks, target.as_slice())?;
    let resolved =
        &ResolvedRuntime::install(supplier, &request.to_run(&workload.programs(&built)))?;
    let (key, named) = built
        .into_iter()
        .find(|((set, _), _)| *set != FeatureSet::Native)
        .context("the benchmark has no module")?;
    let (bytes, names) = names::take(&fs_err::read(&named.path)?)?;
    let nameless = module::load(&supplier.workspace.cache, &Blob::of(bytes))?;

    let configuration = Configuration::of(resolved, key.0);
    let mut label = resolved.identity.label();
    label.extend(feature_set.map(|set| format!(":{set}")));
    let planner = Planner {
        supplier,
        workload,
        built: &Modules::from([(key, nameless)]),
        approach: Approach::PLAIN,
    };
    let plan = planner.plan(vec![Assignment::new(configuration, &benchmarks)])?;
    let Some(cell) = plan.cells().next() else {
        let failure = plan.refusals.iter().find_map(|sample| sample.failure());
        bail!(
            "cannot profile {label}: {}",
            failure.context("it has nothing to run")?
        );
    };
    if let Some(wanted) = resolved.stands_for() {
        supplier
            .workspace
            .progress
            .note(&format!("{label} stands in for {wanted}"));
    }
    let has_names = names.values().any(|name| name != "_start");
    let profiled = Profiled::new(cell.clone(), names)
        .map_err(|error| anyhow!("cannot profile {label}: {error}"))?;
    Ok(ReadySide {
        label,
        profiled,
        has_names,
    })
}

/// The times of each side in each round. The sides go first by turns, so that a machine which is
/// slowing down favours neither.
fn sample(
    supplier: &Supplier,
    perf: &Perf,
    sides: &[ReadySide],
    rounds: u32,
    timeout: Duration,
) -> Result<Vec<Vec<Times>>> {
    let workspace = &supplier.workspace;
    let progress = workspace
        .progress
        .task("profiling", Size::Steps(rounds.into()));
    let pool = ProcessPool::new(workspace, 1, timeout)?;
    let mut all = vec![Vec::new(); sides.len()];
    for round in 0..rounds as usize {
        for turn in 0..sides.len() {
            let index = (round + turn) % sides.len();
            let ReadySide {
                label, profiled, ..
            } = &sides[index];
            let times = profiled.run(&pool, perf);
            all[index].push(times.with_context(|| format!("cannot profile {label}"))?);
        }
        progress.advance(1);
    }
    Ok(all)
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
    let progress = &supplier.workspace.progress;
    let mut workload = workload.clone();
    names::keep(&mut workload);
    let perf = Perf::find(&supplier.workspace)?;
    let _timing_lock = host::claim(timing_lock, &**progress)?;
    let sides: Vec<ReadySide> = sides
        .iter()
        .map(|(request, feature_set)| prepare(supplier, &workload, request, *feature_set))
        .collect::<Result<_>>()?;
    if !sides[0].has_names {
        progress.note("the module does not name its functions; build it without stripping it");
    }
    Ok(Sampled {
        times: sample(supplier, &perf, &sides, rounds, timeout)?,
        is_one_shot: sides[0].profiled.is_one_shot(),
        labels: sides.into_iter().map(|side| side.label).collect(),
    })
}
