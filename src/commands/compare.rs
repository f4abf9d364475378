//! `compare`: two configurations, side by side in one run.

use anyhow::{Context, Result, bail, ensure};

use super::measures::mixes_compilation;
use crate::{
    analysis::{RunResults, comparison::Comparison, figures::Control},
    engine::provision::ResolvedRuntime,
    measure::{
        context::{MeasureContext, Settings},
        experiment::build_ahead,
        plan::{Assignment, Configuration},
        planner::Planner,
        session::Session,
    },
    model::{
        feature::FeatureSet,
        record::{EngineIdentity, Kind, Run, Slot},
    },
    runtime::{resolve::RuntimeRequest, supplier::Supplier},
    suite::{module::Modules, workload::Workload},
};

/// What two builds of one module have in place of feature sets.
pub const BUILDS: [FeatureSet; 2] = [FeatureSet::OldBuild, FeatureSet::NewBuild];

pub struct Side {
    /// None for the native build.
    pub request: Option<RuntimeRequest>,
    /// None for the workload's own.
    pub feature_set: Option<FeatureSet>,
}

pub struct Compared {
    pub sides: [(EngineIdentity, FeatureSet); 2],
    /// The version that each side stands in for, if it is a stand-in.
    pub stands_for: [Option<String>; 2],
    pub comparison: Comparison,
    pub control: Option<Control>,
    pub run: Run,
    /// Whether one side compiled its module ahead, and the other had to while it ran.
    pub mixes_compilation: bool,
}

/// The modules of two workloads of one benchmark each, as two builds of the benchmark of `new`.
pub fn two_builds(supplier: &Supplier, old: &mut Workload, new: &mut Workload) -> Result<Modules> {
    ensure!(
        old.benchmarks[0].clock() == new.benchmarks[0].clock(),
        "only one of the two files marks a timed region; add --timing process to time all of both"
    );
    let name = new.benchmarks[0].name.clone();
    let mut modules = Modules::new();
    for (set, workload) in BUILDS.into_iter().zip([old, &mut *new]) {
        let built = build_ahead(supplier, workload)?.into_values();
        modules.extend(built.map(|module| ((set, name.clone()), module)));
    }
    new.feature_sets = BUILDS.into();
    Ok(modules)
}

fn install(supplier: &Supplier, side: &Side, again: bool) -> Result<Option<ResolvedRuntime>> {
    let Some(request) = &side.request else {
        return Ok(None);
    };
    let resolved = ResolvedRuntime::install(supplier, request)?;
    match resolved.engine(supplier)? {
        Ok(engine) if again => engine.forget_refusals(&supplier.workspace)?,
        Ok(_) => {}
        Err(failure) => bail!("cannot compare {}: {failure}", resolved.identity.label()),
    }
    Ok(Some(resolved))
}

/// Two versions that were asked for must not both turn out to be one stand-in.
fn check_distinct(a: &ResolvedRuntime, b: &ResolvedRuntime) -> Result<()> {
    if let Some(version) = a.stands_for().or(b.stands_for())
        && a.identity.label() == b.identity.label()
        && a.request.wanted() != b.request.wanted()
    {
        bail!(
            "{version} cannot be had, so both sides would be {}; choose another version or other \
             --sources",
            a.identity.label()
        );
    }
    Ok(())
}

pub fn compare(
    context: &MeasureContext,
    workload: &Workload,
    built: &Modules,
    sides: &[Side; 2],
    settings: &Settings,
) -> Result<Compared> {
    let supplier = context.supplier;
    let natives = sides.iter().filter(|side| side.request.is_none()).count();
    ensure!(
        natives < 2,
        "both sides are native; make one of them a runtime"
    );
    ensure!(
        natives == 0 || workload.suite.has_native(),
        "{} has no native build; give one with --native",
        workload.suite.spec.name
    );
    ensure!(
        natives == 0 || settings.measure.applies_to_native(),
        "a native build has no measure `{}`; compare two runtimes, or leave it out",
        settings.measure
    );
    let resolved = [
        install(supplier, &sides[0], settings.again)?,
        install(supplier, &sides[1], settings.again)?,
    ];
    if let [Some(a), Some(b)] = &resolved {
        check_distinct(a, b)?;
    }
    let configurations = [0, 1].map(|side| match &resolved[side] {
        Some(resolved) => Configuration::of(
            resolved,
            sides[side].feature_set.unwrap_or(workload.feature_sets[0]),
        ),
        None => Configuration::NATIVE,
    });
    let ids = configurations.map(|one| one.id());
    let sides = configurations.map(|one| (one.identity(), one.feature_set));
    let (reference, reference_set) = &sides[0];
    let series = workload
        .series(Kind::Compare, built, Some((reference, *reference_set)), 1)
        .measuring(settings.measure);

    let benchmarks = workload.of_shard(settings.shard);
    let planner = Planner::new(supplier, workload, built, settings);
    let mut plan = planner.plan(
        configurations
            .map(|one| Assignment::new(one, &benchmarks))
            .into(),
    )?;
    // Where both sides are the same engine on the same bytes, this slot is the second side.
    plan.repeat(ids[0], Slot::Control);
    plan.sides = Some(ids);

    let settings = Settings {
        again: true,
        ..settings.clone()
    };
    let mut session = Session::open(context, &series, plan, &settings)?;
    let needed = |pilot: &RunResults, rounds, precision| {
        let overall = pilot
            .compare(&series, ids)
            .and_then(|comparison| comparison.overall);
        overall.map_or(rounds, |overall| overall.rounds_for(rounds, precision))
    };
    let results = session.complete("measuring", needed)?;
    Ok(Compared {
        sides,
        stands_for: resolved
            .each_ref()
            .map(|one| Some(one.as_ref()?.stands_for()?.to_owned())),
        mixes_compilation: mixes_compilation(supplier, resolved.iter().flatten()),
        run: session.finish(&[])?,
        comparison: results
            .compare(&series, ids)
            .context("the run lacks one of its sides")?,
        control: results.control(&series).filter(|_| ids[0] != ids[1]),
    })
}
