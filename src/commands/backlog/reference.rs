//! The runtime that a selection's figures are relative to, where there is no native build.

use anyhow::Result;

use super::stored::Stored;
use crate::{
    commands::executor::Executor,
    engine::provision::ResolvedRuntime,
    measure::experiment::Experiment,
    model::record::{EngineIdentity, Series},
    suite::module::Modules,
};

/// None if the native build is the reference, or if the measure needs none.
pub fn choose(
    executor: Executor,
    experiment: &Experiment,
    built: &Modules,
) -> Result<Option<ResolvedRuntime>> {
    let Executor {
        supplier, db, host, ..
    } = executor;
    let suite = &experiment.workload.suite;
    let earlier = db.reading(|| db.series_of_suite(&suite.spec.name, host))?;
    if !executor.is_dry {
        let has_served =
            |engine: &EngineIdentity| earlier.contains(&experiment.series(built, Some(engine)));
        return experiment.choose_reference(supplier, built, has_served);
    }
    if !experiment.needs_reference_runtime() {
        return Ok(None);
    }
    // A dry run cannot try the candidates. The first one wins, unless a later one has served in a
    // series that holds those before it, which must then have failed their trials.
    let mut passed: Vec<ResolvedRuntime> = Vec::new();
    for request in experiment.reference_candidates() {
        let mut candidate = executor.install(request)?;
        if executor.failure_of(&candidate)?.is_some() {
            continue;
        }
        let expected = experiment.series(built, Some(&candidate.identity));
        // The digest of the reference is in a series' id, and only installing would tell it.
        let is_its = |series: &&Series| {
            let reference_point = series.reference_point;
            series.id()
                == Series {
                    reference_point,
                    ..expected.clone()
                }
                .id()
                && series.reference == expected.reference
        };
        for series in earlier.iter().filter(is_its) {
            let stored = Stored::read(db, series, host, experiment, None)?;
            if passed
                .iter()
                .all(|one| stored.like(&one.identity).is_some())
            {
                stored.fill_in_digest(&mut candidate);
                return Ok(Some(candidate));
            }
        }
        passed.push(candidate);
    }
    Ok(passed.into_iter().next())
}
