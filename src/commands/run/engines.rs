//! Getting the engines of a run: those that were asked for, and stored ones that must run again.

use anyhow::Result;

use super::stored::Stored;
use crate::{
    engine::provision::{self, InstallState, ResolvedRuntime},
    measure::experiment::Experiment,
    model::{feature::FeatureSet, pin::Class, record::EngineIdentity},
    runtime::{
        resolve::{Choice, RuntimeRequest},
        supplier::Supplier,
    },
    suite::build,
};

/// Installs what is not stored whole. Also gives the errors of installs that failed verification.
pub fn obtain(
    supplier: &Supplier,
    experiment: &Experiment,
    stored: &Stored,
) -> Result<(Vec<ResolvedRuntime>, Vec<anyhow::Error>)> {
    let Experiment {
        workload, settings, ..
    } = experiment;
    let requests: Vec<RuntimeRequest> = experiment.existing_requests().cloned().collect();
    let shortcut = |wanted: &EngineIdentity| stored.complete_like(wanted, &workload.feature_sets);
    let obtain = |requests: &[RuntimeRequest]| provision::obtain_all(supplier, requests, &shortcut);
    let is_built_later = workload.suite.is_hermetic() && workload.suite.has_native();
    if requests.len() < 2 || !is_built_later || supplier.policy.classes.contains(&Class::Compile) {
        return obtain(&requests);
    }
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
pub fn request_for<'a>(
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
            Some(RuntimeRequest::of_release(
                &request.runtime,
                &engine.mode,
                listing,
                vec![release.clone()],
            ))
        }
        Choice::Pinned(pinned) => (pinned.version == engine.version && request.mode == engine.mode)
            .then(|| request.clone()),
        Choice::Local(_) => None,
    })
}

/// Installs those of `engines` that are not among the installed ones of `resolved`. One that cannot
/// be had again as the same build is left out, and the views then say that it was measured apart.
pub fn revive<'a>(
    supplier: &Supplier,
    resolved: &[&ResolvedRuntime],
    engines: impl IntoIterator<Item = &'a EngineIdentity>,
) -> Result<Vec<ResolvedRuntime>> {
    let is_installed = |id: i64| {
        resolved
            .iter()
            .any(|one| one.identity.id() == id && !matches!(one.supply, InstallState::Stored))
    };
    let mut ids = Vec::new();
    let mut requests = Vec::new();
    for engine in engines {
        if !is_installed(engine.id()) && !ids.contains(&engine.id()) {
            ids.push(engine.id());
            requests.extend(request_for(engine, resolved.iter().map(|one| &one.request)));
        }
    }
    let (mut revived, errors) = provision::obtain_all(supplier, &requests, &|_| None)?;
    for error in errors {
        supplier.workspace.progress.warn(&format!("{error:#}"));
    }
    revived.retain(|one| ids.contains(&one.identity.id()));
    Ok(revived)
}
