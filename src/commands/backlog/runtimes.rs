//! Obtaining the runtimes of a run: those that were asked for, and their stored neighbours.

use anyhow::Result;

use super::stored::{CellSet, Stored};
use crate::{
    commands::executor::Executor,
    engine::provision::{self, InstallState, ResolvedRuntime},
    measure::experiment::Experiment,
    model::{feature::FeatureSet, record::EngineIdentity, selection::RuntimeSpec},
    runtime::{
        resolve::{Choice, RuntimeQuery, RuntimeRequest, When},
        supplier::Supplier,
    },
    suite::build,
};

/// Installs what is not stored whole. Also gives the errors of installs that failed verification.
pub fn obtain(
    executor: Executor,
    experiment: &Experiment,
    stored: &Stored,
) -> Result<(Vec<ResolvedRuntime>, Vec<anyhow::Error>)> {
    let Experiment {
        workload, settings, ..
    } = experiment;
    let requests: Vec<RuntimeRequest> = experiment.existing_requests().cloned().collect();
    let shortcut = |wanted: &EngineIdentity| stored.complete_like(wanted, &workload.feature_sets);
    let supplier = executor.supplier;
    let is_built_later = workload.suite.is_hermetic() && workload.suite.has_native();
    let compiles_runtimes = requests.iter().any(|one| one.may_compile(supplier));
    if executor.is_dry || requests.len() < 2 || !is_built_later || compiles_runtimes {
        let (mut runtimes, errors) = executor.obtain_all(&requests, &shortcut)?;
        runtimes
            .iter_mut()
            .for_each(|one| stored.fill_in_digest(one));
        return Ok((runtimes, errors));
    }
    let obtain = |requests: &[RuntimeRequest]| provision::obtain_all(supplier, requests, &shortcut);
    // Building needs the processor and installing the network, so the suite is built meanwhile. That
    // begins only once there is a runtime to run it.
    std::thread::scope(|scope| {
        let others = scope.spawn(|| obtain(&requests[1..]));
        let (mut resolved, mut errors) = obtain(&requests[..1])?;
        if resolved[0].engine(supplier)?.is_ok() {
            let targets = [&[FeatureSet::Native], &workload.feature_sets[..]].concat();
            build::build(
                supplier,
                workload,
                &workload.of_shard(settings.shard),
                &targets,
            )?;
        }
        let (more, more_errors) = others.join().expect("installing does not panic")?;
        resolved.extend(more);
        errors.extend(more_errors);
        Ok((resolved, errors))
    })
}

/// A request for the very release of a stored engine, if one of `requests` has its runtime's list.
fn request_for<'a>(
    engine: &EngineIdentity,
    requests: impl IntoIterator<Item = &'a RuntimeRequest>,
) -> Option<RuntimeRequest> {
    let mut of_runtime = requests
        .into_iter()
        .filter(|request| request.runtime.name() == engine.runtime);
    of_runtime.find_map(|request| match &request.choice {
        Choice::Listed {
            listing,
            candidates,
        } => {
            let mut releases = listing.releases.iter().chain(candidates);
            let release = releases.find(|release| release.version.as_str() == engine.version)?;
            let mode = request.runtime.mode(Some(&engine.mode)).ok()?.to_owned();
            // Only the source that it came from can give the same build again.
            let own_classes = match &request.own_classes {
                Some(allowed) => {
                    let class = request.runtime.source(&engine.source).ok()?.class;
                    Some(allowed.contains(&class).then(|| vec![class])?)
                }
                None => None,
            };
            Some(RuntimeRequest {
                mode,
                own_classes,
                ..request.at_release(listing, release)
            })
        }
        Choice::Pinned(pinned) => (pinned.version == engine.version && request.mode == engine.mode)
            .then(|| request.clone()),
        Choice::Local(_) => None,
    })
}

/// A request for the release of a stored engine whose runtime was not selected this time, for the
/// same programs as `selected`.
fn request_by_name(
    supplier: &Supplier,
    engine: &EngineIdentity,
    selected: &RuntimeRequest,
) -> Option<RuntimeRequest> {
    let query = RuntimeQuery {
        runtimes: vec![RuntimeSpec {
            name: engine.runtime.clone(),
            version: Some(engine.version.clone()),
            mode: Some(engine.mode.clone()),
        }],
        local: Vec::new(),
        when: When::Dates(vec![supplier.policy.today]),
        nearest: false,
    };
    let request = query.resolve(supplier).ok()?.pop()?;
    Some(request.to_run(&selected.programs))
}

/// Installs the engines of `neighbours` that are not among the installed ones of `resolved`. An
/// engine that cannot be had again as the same build is left out, and the views then say that it
/// was measured apart.
pub fn obtain_neighbours(
    executor: Executor,
    stored: &Stored,
    resolved: &[&ResolvedRuntime],
    neighbours: &[CellSet],
) -> Result<Vec<ResolvedRuntime>> {
    let is_installed = |id: i64| {
        resolved
            .iter()
            .any(|one| one.identity.id() == id && !matches!(one.supply, InstallState::Stored))
    };
    let mut ids = Vec::new();
    let mut requests = Vec::new();
    for CellSet { engine, .. } in neighbours {
        if !is_installed(engine.id()) && !ids.contains(&engine.id()) {
            ids.push(engine.id());
            let selected = || resolved.iter().map(|one| &one.request);
            let is_selected = selected().any(|one| one.runtime.name() == engine.runtime);
            requests.extend(match selected().next() {
                Some(any) if !is_selected => request_by_name(executor.supplier, engine, any),
                _ => request_for(engine, selected()),
            });
        }
    }
    let (mut runtimes, errors) = executor.obtain_all(&requests, &|_| None)?;
    for error in errors {
        executor
            .supplier
            .workspace
            .progress
            .warn(&format!("{error:#}"));
    }
    runtimes
        .iter_mut()
        .for_each(|one| stored.fill_in_digest(one));
    runtimes.retain(|one| ids.contains(&one.identity.id()));
    Ok(runtimes)
}
