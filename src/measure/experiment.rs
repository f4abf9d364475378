//! A resolved selection: the workload, the runtimes, and the reference that they are set beside.

use anyhow::{Result, bail};

use super::lab::Settings;
use crate::{
    engine::provision::Entrant,
    model::{feature::FeatureSet, record::Failure},
    runtime::{context::Context, resolve::Want},
    suite::{build, module::Modules, workload::Workload},
};

/// A selection, resolved.
pub struct Experiment {
    pub workload: Workload,
    pub wants: Vec<Want>,
    pub reference: Option<Want>,
    pub settings: Settings,
}

/// Builds what a series is named by. A hermetic suite is named by its inputs, so its build can wait.
pub fn build_ahead(context: &Context, workload: &mut Workload) -> Result<Modules> {
    if workload.suite.is_hermetic() && workload.suite.has_native() {
        return Ok(Modules::new());
    }
    let native = workload.suite.has_native().then_some(FeatureSet::Native);
    let targets: Vec<FeatureSet> = native
        .into_iter()
        .chain(workload.feature_sets.clone())
        .collect();
    let modules = build::build(
        context,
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

/// Why this runtime cannot be the yardstick for these modules.
fn unfit(
    context: &Context,
    entrant: &Entrant,
    modules: &Modules,
    feature_set: FeatureSet,
) -> Result<Option<Failure>> {
    let engine = match entrant.engine(context)? {
        Ok(engine) => engine,
        Err(failure) => return Ok(Some(failure)),
    };
    let needs = modules
        .iter()
        .filter(|(key, _)| key.0 == feature_set)
        .flat_map(|(_, module)| module.facts.needs.clone());
    engine.lacks(&context.workspace, &needs.collect())
}

impl Experiment {
    /// None if the native build is the reference. Else the one asked for, or the oldest that can run the modules.
    pub fn choose_reference(
        &self,
        context: &Context,
        modules: &Modules,
    ) -> Result<Option<Entrant>> {
        if self.workload.suite.has_native() {
            if self.reference.is_some() {
                context
                    .workspace
                    .progress
                    .note("--reference is ignored, as there is a native build to measure against");
            }
            return Ok(None);
        }
        let mut candidates: Vec<&Want> = self
            .reference
            .as_ref()
            .map_or_else(|| self.wants.iter().collect(), |want| vec![want]);
        candidates.retain(|want| want.exists());
        candidates.sort_by_key(|want| (want.first_choice().1.is_none(), want.first_choice().1));
        let mut reasons = Vec::new();
        for want in candidates {
            let entrant = Entrant::install(context, want)?;
            match unfit(context, &entrant, modules, self.workload.feature_sets[0])? {
                None => return Ok(Some(entrant)),
                Some(failure) => {
                    reasons.push(format!("\n  {}: {failure}", entrant.identity.label()))
                }
            }
        }
        bail!(
            "with no native build, a runtime must be the reference, and none can run the modules; name another with --reference{}",
            reasons.concat()
        )
    }
}
