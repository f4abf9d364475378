//! Where each runtime would come from, found out without downloading it.

use anyhow::Result;

use super::PlannedStep;
use crate::{
    analysis::figures::AsOf,
    engine::provision::{self, ResolvedRuntime, Shortcut},
    model::{
        names::Named,
        pin::{LOCAL, Origin, Pin},
        record::EngineIdentity,
        version::Version,
    },
    runtime::{
        install::{self, supply},
        resolve::{Choice, RuntimeRequest},
        supplier::Supplier,
    },
};

pub const STORED: &str = "stored";

struct DryInstaller<'a> {
    supplier: &'a Supplier,
    request: &'a RuntimeRequest,
    stored: Shortcut<'a>,
}

impl DryInstaller<'_> {
    fn step(&self, version: &Version, source: &str, state: &str) -> PlannedStep {
        let request = self.request;
        let date = request.dates.last().map(|(date, _)| *date);
        PlannedStep {
            runtime: request.runtime.name().to_owned(),
            version: version.to_string(),
            mode: request.mode.clone(),
            when: AsOf::new(date, version.as_str(), request.wanted()),
            source: source.into(),
            state: state.into(),
            ..PlannedStep::default()
        }
    }
}

impl supply::Taker for DryInstaller<'_> {
    type Taken = PlannedStep;

    fn shortcut(&self, version: &Version, source: &str) -> Option<PlannedStep> {
        let wanted = provision::identity(self.supplier, self.request, version, source, None);
        (self.stored)(&wanted).map(|_| self.step(version, source, STORED))
    }

    fn take(&self, pin: Pin) -> Result<PlannedStep> {
        if install::is_cached(self.supplier, &self.request.runtime, &pin) {
            return Ok(self.step(&pin.version, &pin.source, "cached"));
        }
        let size = |origin: &Origin| match origin {
            Origin::Url { size_bytes, .. } => *size_bytes,
            _ => None,
        };
        let names: Vec<_> = pin
            .artifacts
            .iter()
            .map(|artifact| artifact.name())
            .collect();
        Ok(PlannedStep {
            download: Some(names.join(", ")),
            download_bytes: pin
                .artifacts
                .iter()
                .map(|artifact| size(&artifact.origin))
                .sum(),
            ..self.step(&pin.version, &pin.source, "download")
        })
    }
}

/// Where a request would come from.
pub fn plan_install(
    supplier: &Supplier,
    request: &RuntimeRequest,
    stored: Shortcut,
) -> Result<PlannedStep> {
    let installer = DryInstaller {
        supplier,
        request,
        stored,
    };
    let (version, _) = request.first_choice();
    if matches!(request.choice, Choice::Local(_)) {
        return Ok(installer.step(&version, LOCAL, LOCAL));
    }
    let found = supply::obtain(supplier, request, &supplier.policy.classes, &installer)?;
    Ok(found.unwrap_or_else(|failure| PlannedStep {
        message: Some(failure.message),
        ..installer.step(&version, EngineIdentity::NO_SOURCE, failure.status.name())
    }))
}

/// The engine that a step would install. Only a local build's digest is known beforehand.
pub fn identity_of(
    supplier: &Supplier,
    request: &RuntimeRequest,
    step: &PlannedStep,
) -> Result<EngineIdentity> {
    if matches!(request.choice, Choice::Local(_)) {
        return Ok(ResolvedRuntime::install(supplier, request)?.identity);
    }
    Ok(provision::identity(
        supplier,
        request,
        &Version::new(&step.version),
        &step.source,
        None,
    ))
}
