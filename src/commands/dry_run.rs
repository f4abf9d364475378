//! `--dry-run`: what a selection would download and measure, without doing either.

use anyhow::Result;
use serde::Serialize;

use super::run::StoredResults;
use crate::{
    analysis::figures::AsOf,
    engine::provision,
    measure::experiment::{Experiment, build_ahead},
    model::{
        feature::{FeatureSet, Features},
        names::Named,
        pin::{LOCAL, Origin, Pin},
        record::{EngineIdentity, Kind, NATIVE},
        version::Version,
    },
    runtime::{
        install,
        install::supply,
        resolve::{Choice, RuntimeRequest},
        supplier::Supplier,
    },
    store::Db,
    suite::module::Modules,
};

/// What starting and ending a process is taken to cost before any has been timed.
const START_S: f64 = 0.03;
const STORED: &str = "stored";

#[derive(Debug, Clone, Default, Serialize)]
pub struct PlannedStep {
    pub runtime: String,
    pub version: String,
    pub mode: String,
    #[serde(flatten)]
    pub when: AsOf,
    pub feature_set: Option<FeatureSet>,
    pub source: String,
    /// `stored`, `cached`, `download`, `local`, `build` or a failure's status.
    pub state: String,
    pub download: Option<String>,
    pub download_bytes: Option<u64>,
    pub processes: u64,
    pub estimated_s: u64,
    pub message: Option<String>,
}

struct DryInstaller<'a> {
    supplier: &'a Supplier,
    request: &'a RuntimeRequest,
    stored: provision::Shortcut<'a>,
}

impl DryInstaller<'_> {
    fn step(&self, version: &Version, source: &str, state: &str) -> PlannedStep {
        let (runtime, mode) = (
            self.request.runtime.name().to_owned(),
            self.request.mode.clone(),
        );
        let when = AsOf::new(
            self.request.dates.last().map(|(date, _)| *date),
            version.as_str(),
            self.request.wanted(),
        );
        PlannedStep {
            runtime,
            version: version.to_string(),
            mode,
            when,
            source: source.into(),
            state: state.into(),
            ..PlannedStep::default()
        }
    }
}

impl supply::Taker for DryInstaller<'_> {
    type Taken = PlannedStep;

    fn shortcut(&self, version: &Version, source: &str) -> Option<PlannedStep> {
        (self.stored)(&provision::identity(
            self.supplier,
            self.request,
            version,
            source,
            None,
        ))
        .map(|_| self.step(version, source, STORED))
    }

    fn take(&self, pin: Pin) -> Result<PlannedStep> {
        if install::is_cached(self.supplier, &self.request.runtime, &pin) {
            return Ok(self.step(&pin.version, &pin.source, "cached"));
        }
        let size = |origin: &Origin| {
            if let Origin::Url { size_bytes, .. } = origin {
                *size_bytes
            } else {
                None
            }
        };
        let download = Some(
            pin.artifacts
                .iter()
                .map(|artifact| artifact.name())
                .collect::<Vec<_>>()
                .join(", "),
        );
        let download_bytes = pin
            .artifacts
            .iter()
            .map(|artifact| size(&artifact.origin))
            .sum();
        Ok(PlannedStep {
            download,
            download_bytes,
            ..self.step(&pin.version, &pin.source, "download")
        })
    }
}

/// Where a want would come from.
pub fn plan_install(
    supplier: &Supplier,
    request: &RuntimeRequest,
    stored: provision::Shortcut,
) -> Result<PlannedStep> {
    let (plan_install, (version, _)) = (
        DryInstaller {
            supplier,
            request,
            stored,
        },
        request.first_choice(),
    );
    if matches!(request.choice, Choice::Local(_)) {
        return Ok(plan_install.step(&version, LOCAL, LOCAL));
    }
    Ok(
        supply::obtain(supplier, request, &supplier.policy.classes, &plan_install)?.unwrap_or_else(
            |failure| PlannedStep {
                message: Some(failure.message),
                ..plan_install.step(&version, EngineIdentity::NO_SOURCE, failure.status.name())
            },
        ),
    )
}

/// A step per runtime and feature set, and one for the native build if `native` and anything is to be measured.
pub fn plan(
    supplier: &Supplier,
    db: &Db,
    host: &str,
    experiment: &mut Experiment,
    native: bool,
) -> Result<Vec<PlannedStep>> {
    let suite = &experiment.workload.suite;
    // Without a native build, or with the user's own build command, the series is known only after real work.
    let (native, nameable) = (
        native && suite.has_native(),
        suite.is_hermetic() || suite.is_prebuilt(),
    );
    let built = if suite.is_prebuilt() {
        build_ahead(supplier, &mut experiment.workload)?
    } else {
        Modules::new()
    };
    let Experiment {
        workload,
        requests,
        settings,
        ..
    } = &*experiment;
    let stored_results = StoredResults::read(
        db,
        &workload.series(Kind::Run, &built, None, settings.copies),
        host,
        settings,
    )?;
    let stored = |wanted: &EngineIdentity| {
        stored_results
            .like(wanted, &workload.feature_sets)
            .filter(|_| native && nameable)
    };

    let (typical, benchmarks) = (
        db.reading(|| db.typical_wall_ns(&workload.suite.spec.name, host))?,
        workload.of_shard(settings.shard),
    );
    let slots = if settings.copies > 1 { 2 } else { 1 };
    let costed = |step: PlannedStep, warmup_ms: u32| {
        let guess = (workload.budget_ns() as f64 / 1e9) + f64::from(warmup_ms) / 1e3 + START_S;
        let round: f64 = benchmarks
            .iter()
            .map(|one| {
                typical
                    .get(&one.name)
                    .map_or(guess, |ns| guess.max(ns / 1e9))
            })
            .sum();
        let rounds = u64::from(settings.rounds) * slots;
        PlannedStep {
            processes: benchmarks.len() as u64 * rounds,
            estimated_s: (round * rounds as f64).round() as u64,
            ..step
        }
    };
    let mut steps: Vec<PlannedStep> = Vec::new();
    for request in requests.iter().filter(|request| request.exists()) {
        let step = plan_install(supplier, request, &stored)?;
        let twin = steps.iter().any(|other| {
            (&other.runtime, &other.version, &other.mode)
                == (&step.runtime, &step.version, &step.mode)
        });
        let warmup_ms = request
            .recipe(
                supplier,
                &Version::new(&step.version),
                &step.source,
                &Features::new(),
            )
            .warmup_ms
            .unwrap_or(0);
        for (index, set) in workload.feature_sets.iter().enumerate() {
            let mut step = PlannedStep {
                feature_set: Some(*set),
                ..step.clone()
            };
            if twin || index > 0 {
                (step.download, step.download_bytes) = (None, None);
            }
            steps.push(if twin || step.state == STORED || step.message.is_some() {
                step
            } else {
                costed(step, warmup_ms)
            });
        }
    }
    if let Some(first) = steps.iter().find(|step| step.processes > 0).cloned() {
        let name = || NATIVE.to_owned();
        let (feature_set, state) = (Some(FeatureSet::Native), "build".to_owned());
        let own = PlannedStep {
            runtime: name(),
            version: name(),
            mode: name(),
            source: name(),
            feature_set,
            state,
            ..PlannedStep::default()
        };
        steps.extend(native.then(|| costed(own, 0)));
        steps.push(PlannedStep {
            state: "control".to_owned(),
            when: AsOf {
                as_of: None,
                ..first.when
            },
            download: None,
            download_bytes: None,
            ..first
        });
    }
    Ok(steps)
}
