//! A resolved selection: the workload, the runtimes, and the reference that they are set beside.

use anyhow::{Result, bail};

use super::context::Settings;
use crate::{
    engine::provision::ResolvedRuntime,
    model::{feature::FeatureSet, record::Failure},
    runtime::{resolve::RuntimeRequest, supplier::Supplier},
    suite::{build, module::Modules, workload::Workload},
};

/// A selection, resolved.
pub struct Experiment {
    pub workload: Workload,
    pub requests: Vec<RuntimeRequest>,
    pub reference: Option<RuntimeRequest>,
    pub settings: Settings,
}

/// Builds what a series is named by. A hermetic suite is named by its inputs, so its build can wait.
pub fn build_ahead(supplier: &Supplier, workload: &mut Workload) -> Result<Modules> {
    if workload.suite.is_hermetic() && workload.suite.has_native() {
        return Ok(Modules::new());
    }
    let native = workload.suite.has_native().then_some(FeatureSet::Native);
    let targets: Vec<FeatureSet> = native
        .into_iter()
        .chain(workload.feature_sets.clone())
        .collect();
    let modules = build::build(
        supplier,
        workload,
        &workload.benchmarks.iter().collect::<Vec<_>>(),
        &targets,
    )?;
    workload.feature_sets = modules
        .keys()
        .map(|key| key.0)
        .filter(|set| *set != FeatureSet::Native)
        .collect();
    workload.feature_sets.dedup();
    Ok(modules)
}

/// Why this runtime cannot be the reference for these modules.
fn unfit(
    supplier: &Supplier,
    resolved: &ResolvedRuntime,
    modules: &Modules,
    feature_set: FeatureSet,
) -> Result<Option<Failure>> {
    let engine = match resolved.engine(supplier)? {
        Ok(engine) => engine,
        Err(failure) => return Ok(Some(failure)),
    };
    let needs = modules
        .iter()
        .filter(|(key, _)| key.0 == feature_set)
        .flat_map(|(_, module)| module.facts.needs.clone());
    engine.lacks(&supplier.workspace, &needs.collect())
}

impl Experiment {
    /// None if the native build is the reference. Else the one asked for, or the oldest that can run the modules.
    pub fn choose_reference(
        &self,
        supplier: &Supplier,
        modules: &Modules,
    ) -> Result<Option<ResolvedRuntime>> {
        if self.workload.suite.has_native() {
            if self.reference.is_some() {
                supplier
                    .workspace
                    .progress
                    .note("--reference is ignored, as there is a native build to measure against");
            }
            return Ok(None);
        }
        let mut candidates: Vec<&RuntimeRequest> = self
            .reference
            .as_ref()
            .map_or_else(|| self.requests.iter().collect(), |request| vec![request]);
        candidates.retain(|request| request.exists());
        candidates
            .sort_by_key(|request| (request.first_choice().1.is_none(), request.first_choice().1));
        let mut reasons = Vec::new();
        for request in candidates {
            let resolved = ResolvedRuntime::install(supplier, request)?;
            match unfit(supplier, &resolved, modules, self.workload.feature_sets[0])? {
                None => return Ok(Some(resolved)),
                Some(failure) => {
                    reasons.push(format!("\n  {}: {failure}", resolved.identity.label()))
                }
            }
        }
        bail!(
            "with no native build, a runtime must be the reference, and none can run the modules; name another with --reference{}",
            reasons.concat()
        )
    }
}
