//! A resolved selection: the workload, the runtimes, and the reference that they are set beside.

use anyhow::Result;

use super::context::Settings;
use crate::{
    model::{
        feature::FeatureSet,
        record::{EngineIdentity, Kind, Series},
    },
    runtime::{resolve::RuntimeRequest, supplier::Supplier},
    suite::{build, module::Modules, workload::Workload},
};

/// A selection, resolved.
#[derive(Clone)]
pub struct Experiment {
    pub workload: Workload,
    pub requests: Vec<RuntimeRequest>,
    pub reference: Option<RuntimeRequest>,
    pub settings: Settings,
}

impl Experiment {
    /// Tells each request what it will run, which is known once the workload is `built`.
    pub fn set_programs(&mut self, built: &Modules) {
        let programs = self.workload.programs(built);
        for request in self.requests.iter_mut().chain(&mut self.reference) {
            request.programs = programs.clone();
        }
    }

    /// The same selection with the settings of one measure.
    pub fn with(&self, settings: &Settings) -> Self {
        Self {
            settings: settings.clone(),
            ..self.clone()
        }
    }

    /// The series of its figures against this reference, or with none against the native build.
    pub fn series(&self, built: &Modules, reference: Option<&EngineIdentity>) -> Series {
        let reference = reference.map(|engine| (engine, self.workload.feature_sets[0]));
        self.workload
            .series(Kind::Run, built, reference, self.settings.copies)
            .measuring(self.settings.measure)
    }

    /// Whether a native build runs beside the runtimes.
    pub fn runs_native(&self) -> bool {
        self.workload.suite.has_native() && self.settings.measure.applies_to_native()
    }

    /// The requests for runtimes that had a release by their dates.
    pub fn existing_requests(&self) -> impl Iterator<Item = &RuntimeRequest> {
        self.requests.iter().filter(|request| request.exists())
    }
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
    let built_for = modules.keys().map(|(feature_set, _)| *feature_set);
    workload.feature_sets = built_for.filter(|set| *set != FeatureSet::Native).collect();
    workload.feature_sets.dedup();
    Ok(modules)
}
