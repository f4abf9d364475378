//! Checking that each manifest still fits its runtime's newest release.

use anyhow::Result;

use super::{Diagnosis, Severity};
use crate::{
    engine::{
        Engine,
        flags::Need,
        probe::is_probed_whole,
        provision::{self, ResolvedRuntime},
    },
    model::{
        feature::{Feature, ModuleKind},
        names::Named,
        pin::Class,
        record::{EngineIdentity, Failure, Status},
        selection::RuntimeSpec,
    },
    runtime::{
        manifest::Runtime,
        resolve::{Choice, RuntimeQuery, RuntimeRequest, When},
        supplier::Supplier,
    },
    sys::{progress::Size, workspace::Workspace},
};

/// Installs, starts and tries the newest release of each runtime in each of its modes, or only the
/// `named` ones.
///
/// Where upstream is allowed no other source is used, since a package would hide an archive that
/// has been renamed. Packages come late, so from those the newest that can be had is taken.
pub fn check(mut supplier: Supplier, named: &[RuntimeSpec]) -> Result<Vec<Diagnosis>> {
    let from_upstream = supplier.policy.classes.contains(&Class::Upstream);
    if from_upstream {
        supplier.policy.classes = vec![Class::Upstream];
    }
    let supplier = &supplier;
    let query = RuntimeQuery {
        runtimes: in_every_mode(supplier, named)?,
        local: Vec::new(),
        when: When::Dates(vec![supplier.policy.today]),
        nearest: !from_upstream,
    };
    let requests = query.resolve(supplier)?;
    // An install that fails its verification is also handed back as unavailable, with the reason.
    let (resolved, _) = provision::obtain_all(supplier, &requests, &|_| None)?;
    let steps = Size::Steps(resolved.len() as u64);
    let progress = supplier.workspace.progress.task("trying releases", steps);
    let mut found = Vec::new();
    for release in &resolved {
        found.extend(check_release(supplier, release, from_upstream)?);
        progress.advance(1);
    }
    Ok(found)
}

fn in_every_mode(supplier: &Supplier, named: &[RuntimeSpec]) -> Result<Vec<RuntimeSpec>> {
    let by_name = |runtime: &std::sync::Arc<Runtime>| runtime.name().parse();
    let wanted = match named {
        [] => supplier
            .catalog
            .runtimes
            .iter()
            .map(by_name)
            .collect::<Result<_>>()?,
        named => named.to_vec(),
    };
    let mut specs = Vec::new();
    for spec in wanted {
        let runtime = supplier.catalog.runtime(&spec.name)?;
        let modes = spec
            .mode
            .clone()
            .map_or_else(|| runtime.spec.modes.clone(), |mode| vec![mode]);
        specs.extend(modes.into_iter().map(|mode| RuntimeSpec {
            mode: Some(mode),
            ..spec.clone()
        }));
    }
    Ok(specs)
}

/// Whether the manifest leads one to expect that upstream has this release for this machine.
fn is_expected_upstream(supplier: &Supplier, request: &RuntimeRequest) -> bool {
    let (version, _) = request.first_choice();
    let runtime = &request.runtime;
    let mut upstream = runtime
        .spec
        .sources
        .iter()
        .filter(|source| source.class == Class::Upstream);
    upstream.any(|source| {
        let recipe = runtime.install_recipe(&version, &supplier.machine, &source.name);
        let has_target =
            recipe.targets.is_empty() || recipe.targets.contains_key(&supplier.machine.platform);
        recipe.unavailable.is_none() && has_target
    })
}

fn check_release(
    supplier: &Supplier,
    release: &ResolvedRuntime,
    from_upstream: bool,
) -> Result<Vec<Diagnosis>> {
    let name = &release.identity.label();
    let start = |status, detail: &str| Diagnosis::new("start", name, status, detail);
    if let Choice::Listed { listing, .. } = &release.request.choice
        && let Some(silence) = listing.silence.as_ref().filter(|_| from_upstream)
    {
        let detail = format!(
            "its newest release is not known: {silence}. `--sources package` checks packages"
        );
        return Ok(vec![start(Severity::Error, &detail)]);
    }
    let engine = match release.engine(supplier)? {
        Ok(engine) => engine,
        Err(Failure { status, message }) => {
            let is_mismatch = match status {
                Status::Unsupported => false,
                Status::Unavailable => {
                    from_upstream && is_expected_upstream(supplier, &release.request)
                }
                _ => true,
            };
            let severity = if is_mismatch {
                Severity::Error
            } else {
                Severity::Warning
            };
            return Ok(vec![start(severity, &message)]);
        }
    };
    let EngineIdentity { source, mode, .. } = &release.identity;
    let started = match release.stands_for() {
        Some(newest) => start(
            Severity::Warning,
            &format!("from {source}, in place of {newest}"),
        ),
        None => start(Severity::Ok, &format!("from {source}")),
    };
    let workspace = &supplier.workspace;
    let is_default_mode = release.request.runtime.mode(None)? == mode;
    let mut found = vec![started, check_turns(workspace, engine)?];
    found.extend(check_flags(workspace, engine, is_default_mode)?);
    Ok(found)
}

fn check_turns(workspace: &Workspace, engine: &Engine) -> Result<Diagnosis> {
    let (status, detail) = match engine.turn_refusal(workspace, ModuleKind::Core)? {
        Some(reason) => (
            Severity::Error,
            format!("it cannot take turns, as {reason}"),
        ),
        None => (Severity::Ok, "it takes turns".to_owned()),
    };
    Ok(Diagnosis::new(
        "turns",
        &engine.identity.label(),
        status,
        detail,
    ))
}

/// An error for each flag that is rejected or has no effect, or else one line on what works. A
/// feature's flag need have an effect only in the default mode, as other compilers lack features.
fn check_flags(
    workspace: &Workspace,
    engine: &Engine,
    is_default_mode: bool,
) -> Result<Vec<Diagnosis>> {
    let mut faults = Vec::new();
    for need in [Need::Folder, Need::Variable] {
        faults.extend(
            engine
                .rejection(workspace, need)?
                .map(|failure| failure.message),
        );
    }
    let mut lacking = Vec::new();
    for &feature in Feature::ALL {
        match engine.refusal_of(workspace, feature)? {
            None => {}
            Some(Failure {
                status: Status::Unsupported,
                message,
            }) => {
                lacking.push(feature.name());
                if is_default_mode
                    && is_probed_whole(feature)
                    && engine.has_flags_for(Need::Feature(feature))
                {
                    let what = format!("{feature} in spite of the flags for it");
                    faults.push(engine.blame_manifest(&what, &message));
                }
            }
            Some(failure) => faults.push(failure.message),
        }
    }
    faults.dedup();
    let diagnosis =
        |status, detail| Diagnosis::new("flags", &engine.identity.label(), status, detail);
    if !faults.is_empty() {
        return Ok(faults
            .into_iter()
            .map(|fault| diagnosis(Severity::Error, fault))
            .collect());
    }
    let detail = match lacking[..] {
        [] => "it runs every feature".to_owned(),
        _ => format!("it runs every feature but {}", lacking.join(", ")),
    };
    Ok(vec![diagnosis(Severity::Ok, detail)])
}
