//! `compare`: two configurations, side by side in one run.

use anyhow::{Context, Result, bail, ensure};

use crate::{
    analysis::{RunResults, comparison::Comparison, figures::Control},
    engine::provision::ResolvedRuntime,
    measure::{
        context::{Configuration, MeasureContext, Settings},
        experiment::build_ahead,
        session::Session,
    },
    model::{
        feature::FeatureSet,
        record::{EngineIdentity, Kind, Run, Slot},
    },
    runtime::resolve::RuntimeRequest,
    suite::workload::Workload,
};

/// A runtime, or with none the native build; and a feature set, or with none the workload's.
pub type Side = (Option<RuntimeRequest>, Option<FeatureSet>);

pub struct Compared {
    pub sides: [(EngineIdentity, FeatureSet); 2],
    /// The version that each side stands in for, if it is a stand-in.
    pub stands_for: [Option<String>; 2],
    pub comparison: Comparison,
    pub control: Option<Control>,
    pub run: Run,
}

pub fn compare(
    context: &MeasureContext,
    workload: &mut Workload,
    sides: &[Side; 2],
    settings: &Settings,
) -> Result<Compared> {
    let supplier = context.supplier;
    let natives = sides
        .iter()
        .filter(|(request, _)| request.is_none())
        .count();
    ensure!(
        natives < 2,
        "both sides are native; make one of them a runtime"
    );
    ensure!(
        natives == 0 || workload.suite.has_native(),
        "{} has no native build; give one with --native",
        workload.suite.spec.name
    );
    let built = build_ahead(supplier, workload)?;
    let mut resolved_runtimes = Vec::new();
    for (request, _) in sides {
        resolved_runtimes.push(
            request
                .as_ref()
                .map(|request| ResolvedRuntime::install(supplier, request))
                .transpose()?,
        );
    }
    for resolved in resolved_runtimes.iter().flatten() {
        if let Err(failure) = resolved.engine(supplier)? {
            bail!("cannot compare {}: {failure}", resolved.identity.label());
        }
    }
    let wanted = |index: usize| {
        resolved_runtimes[index]
            .as_ref()
            .and_then(|resolved| resolved.request.wanted())
    };
    let stands_for =
        [0, 1].map(|index| Some(resolved_runtimes[index].as_ref()?.stands_for()?.to_owned()));
    if let [Some(a), Some(b)] = &resolved_runtimes[..]
        && let Some(version) = stands_for.iter().flatten().next()
        && a.identity.label() == b.identity.label()
        && wanted(0) != wanted(1)
    {
        bail!(
            "{version} cannot be had, so both sides would be {}; choose another version or other --sources",
            a.identity.label()
        );
    }
    let config = |index: usize| {
        let feature_set = sides[index].1.unwrap_or(workload.feature_sets[0]);
        resolved_runtimes[index]
            .as_ref()
            .map_or(Configuration::NATIVE, |resolved| {
                Configuration::of(resolved, feature_set)
            })
    };
    let configs = [config(0), config(1)];
    let (ids, sides) = (
        configs.map(|config| config.id()),
        configs.map(|config| (config.identity(), config.feature_set)),
    );
    let series = workload.series(Kind::Compare, &built, Some((&sides[0].0, sides[0].1)), 1);
    let mut plan = context.plan(
        workload,
        &built,
        &workload.of_shard(settings.shard),
        &configs,
        false,
    )?;
    // Where both sides are the same engine on the same bytes, this slot is the second side.
    plan.repeat(ids[0], Slot::Control);

    let settings = Settings {
        again: true,
        ..settings.clone()
    };
    let mut session = Session::open(context, &series, &plan, &settings, "")?;
    let overall = |pilot: &RunResults| pilot.compare(&series, ids)?.overall;
    let results = session.complete("measuring", |pilot, rounds, precision| {
        overall(pilot).map_or(rounds, |one| one.rounds_for(rounds, precision))
    })?;
    let run = session.finish(&[])?;
    let comparison = results
        .compare(&series, ids)
        .context("the run lacks one of its sides")?;
    Ok(Compared {
        sides,
        stands_for,
        comparison,
        control: results.control(&series).filter(|_| ids[0] != ids[1]),
        run,
    })
}
