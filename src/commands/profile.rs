//! `profile`: one benchmark on one or two sides, under `perf`.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use crate::{
    analysis::profile::Times,
    engine::provision::ResolvedRuntime,
    measure::{
        draft::Approach,
        plan::{Assignment, Configuration},
        planner::Planner,
        profile::Profiled,
    },
    model::feature::FeatureSet,
    runtime::supplier::Supplier,
    suite::{
        build,
        manifest::Blob,
        module::{self, Modules},
        names,
        workload::Workload,
    },
    sys::{perf::Perf, progress::Size},
};

pub struct Side {
    /// What the side is called in messages.
    pub label: String,
    pub profiled: Profiled,
    pub has_names: bool,
}

/// Gets the workload's one benchmark ready on a runtime. With no feature set, it has its own.
pub fn prepare(
    supplier: &Supplier,
    workload: &Workload,
    resolved: &ResolvedRuntime,
    feature_set: Option<FeatureSet>,
) -> Result<Side> {
    let benchmarks = [&workload.benchmarks[0]];
    let targets = Vec::from_iter(feature_set.or(workload.feature_sets.first().copied()));
    let built = build::build(supplier, workload, &benchmarks, &targets)?;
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
    let has_names = names.values().any(|name| name != "_start");
    let profiled = Profiled::new(cell.clone(), names)
        .map_err(|error| anyhow!("cannot profile {label}: {error}"))?;
    Ok(Side {
        label,
        profiled,
        has_names,
    })
}

/// The times of each side in each round. The sides go first by turns, so that a machine which is
/// slowing down favours neither.
pub fn sample(
    supplier: &Supplier,
    perf: &Perf,
    sides: &[Side],
    rounds: u32,
    timeout: Duration,
) -> Result<Vec<Vec<Times>>> {
    let workspace = &supplier.workspace;
    let progress = workspace
        .progress
        .task("profiling", Size::Steps(rounds.into()));
    let mut all = vec![Vec::new(); sides.len()];
    for round in 0..rounds as usize {
        for place in 0..sides.len() {
            let index = (round + place) % sides.len();
            let Side {
                label, profiled, ..
            } = &sides[index];
            let times = profiled.run(workspace, perf, timeout);
            all[index].push(times.with_context(|| format!("cannot profile {label}"))?);
        }
        progress.advance(1);
    }
    Ok(all)
}
