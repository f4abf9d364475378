//! `compare`: two configurations, side by side in one run.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::{
    executor::Executor,
    measures::{self, PerMeasure, each_measure, mixes_compilation},
    selection::module_names,
};
use crate::{
    analysis::comparison::Comparison,
    engine::provision::ResolvedRuntime,
    measure::{
        context::{MeasureContext, Settings},
        plan::{Assignment, Configuration, Plan},
        planner::Planner,
        session::Session,
    },
    model::{
        feature::FeatureSet,
        record::{ConfigurationId, EngineIdentity, Kind, Run, Sides, Slot},
    },
    runtime::{programs::Programs, resolve::RuntimeRequest},
    suite::{module::Modules, workload::Workload},
};

/// What two builds of one module have in place of feature sets.
pub const BUILDS: [FeatureSet; 2] = [FeatureSet::OldBuild, FeatureSet::NewBuild];

pub struct RequestedSide {
    /// None for the native build.
    pub request: Option<RuntimeRequest>,
    /// None for the workload's own.
    pub feature_set: Option<FeatureSet>,
}

/// All that one `compare` sets side by side.
pub struct ComparisonRequest {
    pub workload: Workload,
    /// Where two builds of a module are compared, the old one. `workload` is then the new one.
    pub old_build: Option<Workload>,
    /// One pair, or for two builds a pair on each runtime.
    pub pairs: Vec<[RequestedSide; 2]>,
    pub settings: Settings,
}

/// The plan of one pair in one measure.
pub(super) struct PlannedPair {
    /// None for the native build.
    pub runtimes: [Option<ResolvedRuntime>; 2],
    pub ids: [ConfigurationId; 2],
    pub plan: Plan,
}

pub struct Compared {
    /// The version that each side stands in for, if it is a stand-in.
    pub stands_for: [Option<String>; 2],
    pub comparison: Comparison,
    pub run: Run,
    /// Whether one side compiled its module ahead, and the other had to while it ran.
    mixes_compilation: bool,
}

fn check_native(
    workload: &Workload,
    sides: &[RequestedSide; 2],
    settings: &Settings,
) -> Result<()> {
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
    Ok(())
}

fn install(
    executor: Executor,
    side: &RequestedSide,
    programs: &Programs,
    again: bool,
) -> Result<Option<ResolvedRuntime>> {
    let Some(request) = &side.request else {
        return Ok(None);
    };
    let runtime = executor.install(&request.to_run(programs))?;
    // A dry run shows the failure in its side's row.
    if let Some(failure) = executor.failure_of(&runtime)?.filter(|_| !executor.is_dry) {
        bail!("cannot compare {}: {failure}", runtime.identity.label());
    }
    if again {
        executor.forget_refusals(&runtime)?;
    }
    Ok(Some(runtime))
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

/// A script's library lies out of sight, in whichever `node_modules` is nearest.
fn tell_difference_of_scripts(executor: Executor, builds: &Modules) {
    let mut scripts = builds.values().flat_map(|module| &module.script);
    let (Some(old), Some(new)) = (scripts.next(), scripts.next_back()) else {
        return;
    };
    let progress = &executor.supplier.workspace.progress;
    let upgrades = old.upgrades_to(new);
    if !upgrades.is_empty() {
        progress.note(&format!("the scripts differ by {}", upgrades.join(", ")));
    } else if old.has_contents_of(new) {
        progress.warn(
            "both scripts load the same bytes; to compare two releases of a library, install one in \
             each script's folder",
        );
    }
}

impl ComparisonRequest {
    /// The workload with its feature sets, and its modules. Two builds become two feature sets of
    /// the new one's benchmark.
    pub(super) fn modules(&self, executor: Executor) -> Result<(Workload, Modules)> {
        let mut new = self.workload.clone();
        let Some(mut old) = self.old_build.clone() else {
            let modules = executor.modules(&mut new)?;
            return Ok((new, modules));
        };
        ensure!(
            old.benchmarks[0].clock() == new.benchmarks[0].clock(),
            "only one of the two files marks a timed region; add --timing process to time all of both"
        );
        old.needs_entry = new.needs_entry;
        ensure!(
            old.suite.is_of_scripts() == new.suite.is_of_scripts(),
            "only one of the two files is a script; compare two scripts, or two modules"
        );
        let name = new.benchmarks[0].name.clone();
        let mut modules = Modules::new();
        for (set, workload) in BUILDS.into_iter().zip([&mut old, &mut new]) {
            let built = executor.modules(workload)?.into_values();
            modules.extend(built.map(|module| ((set, name.clone()), module)));
        }
        tell_difference_of_scripts(executor, &modules);
        new.feature_sets = BUILDS.into();
        Ok((new, modules))
    }

    /// The workload and its modules as one measure takes them.
    pub(super) fn subject(
        &self,
        executor: Executor,
        workload: &Workload,
        built: &Modules,
        settings: &Settings,
    ) -> Result<(Workload, Modules)> {
        let sides = self.pairs.iter().flatten();
        let requests: Vec<&RuntimeRequest> = sides.flat_map(|side| &side.request).collect();
        measures::subject(executor, workload, built, settings, &requests)
    }

    /// The names of two builds: as much of their paths as tells them apart.
    fn build_names(&self) -> Option<[String; 2]> {
        let builds = [self.old_build.as_ref()?, &self.workload].map(|build| &build.benchmarks[0]);
        let paths =
            builds.map(|build| PathBuf::from(build.keys.module.clone().unwrap_or_default()));
        let distinct = module_names(&paths).and_then(|names| names.try_into().ok());
        Some(distinct.unwrap_or_else(|| builds.map(|build| build.name.clone())))
    }

    pub(super) fn plan(
        &self,
        executor: Executor,
        workload: &Workload,
        built: &Modules,
        sides: &[RequestedSide; 2],
        settings: &Settings,
    ) -> Result<PlannedPair> {
        check_native(workload, sides, settings)?;
        let programs = workload.programs(built);
        let runtimes = [
            install(executor, &sides[0], &programs, settings.again)?,
            install(executor, &sides[1], &programs, settings.again)?,
        ];
        if let [Some(a), Some(b)] = &runtimes {
            check_distinct(a, b)?;
        }
        let configurations = [0, 1].map(|side| match &runtimes[side] {
            Some(runtime) => Configuration::of(
                runtime,
                sides[side].feature_set.unwrap_or(workload.feature_sets[0]),
            ),
            None => Configuration::NATIVE,
        });
        let ids = configurations.map(|one| one.id());
        let benchmarks = workload.of_shard(settings.shard);
        let assignments = configurations.map(|one| Assignment::new(one, &benchmarks));
        let planner = Planner::new(executor.supplier, workload, built, settings);
        let mut plan = executor.plan(&planner, assignments.into())?;
        // Where both sides are the same engine on the same bytes, this slot is the second side.
        plan.repeat(ids[0], Slot::Control);
        plan.sides = Some(Sides(ids[0], ids[1], self.build_names()));
        Ok(PlannedPair {
            runtimes,
            ids,
            plan,
        })
    }

    /// For each measure, a comparison of each pair.
    pub fn run(&self, context: &MeasureContext) -> Result<PerMeasure<Vec<Compared>>> {
        let (workload, built) = self.modules(Executor::real(context))?;
        let take = |settings: &Settings| -> Result<Vec<Compared>> {
            let (workload, built) =
                self.subject(Executor::real(context), &workload, &built, settings)?;
            let compare = |sides| self.compare(context, &workload, &built, sides, settings);
            self.pairs.iter().map(compare).collect()
        };
        let is_mixed = |time: &Vec<Compared>| time.iter().any(|pair| pair.mixes_compilation);
        each_measure(&self.settings, &workload, take, is_mixed)
    }

    fn compare(
        &self,
        context: &MeasureContext,
        workload: &Workload,
        built: &Modules,
        sides: &[RequestedSide; 2],
        settings: &Settings,
    ) -> Result<Compared> {
        let PlannedPair {
            runtimes,
            ids,
            plan,
        } = self.plan(Executor::real(context), workload, built, sides, settings)?;
        let reference = runtimes[0].as_ref().map(|one| one.identity.clone());
        let reference = reference.unwrap_or_else(EngineIdentity::native);
        let series = workload
            .series(Kind::Compare, built, Some((&reference, ids[0].1)), 1)
            .measuring(settings.measure);
        let settings = Settings {
            again: true,
            ..settings.clone()
        };
        let mut session = Session::open(context, &series, plan, &settings)?;
        let results = session.complete("measuring", |pilot| {
            Vec::from_iter(pilot.compare(&series, ids).and_then(|pair| pair.cost()))
        })?;
        Ok(Compared {
            stands_for: runtimes
                .each_ref()
                .map(|one| Some(one.as_ref()?.stands_for()?.to_owned())),
            mixes_compilation: mixes_compilation(context.supplier, runtimes.iter().flatten()),
            run: session.finish(&[])?,
            comparison: results
                .compare(&series, ids)
                .context("the run lacks one of its sides")?,
        })
    }
}
