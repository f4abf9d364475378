//! `compare`: configurations side by side in one run, each against the first.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::{
    executor::Executor,
    measures::{self, PerMeasure, each_measure, mixes_compilation},
    selection::module_names,
};
use crate::{
    analysis::comparison::{Comparison, letter},
    engine::provision::ResolvedRuntime,
    measure::{
        context::{MeasureContext, Settings},
        plan::{Assignment, Configuration, Plan},
        planner::Planner,
        session::Session,
    },
    model::{
        feature::FeatureSet,
        record::{ConfigurationId, EngineIdentity, Kind, Run, Sides, Slot, Status},
    },
    runtime::{programs::Programs, resolve::RuntimeRequest},
    suite::{module::Modules, workload::Workload},
};

/// The most sides that one run compares.
pub const MAX_SIDES: usize = FeatureSet::BUILDS.len();

pub struct RequestedSide {
    /// None for the native build.
    pub request: Option<RuntimeRequest>,
    /// None for the workload's own.
    pub feature_set: Option<FeatureSet>,
}

/// All that one `compare` sets side by side.
pub struct ComparisonRequest {
    pub workload: Workload,
    /// Where builds of a module are compared, all but the last. `workload` is then the last.
    pub earlier_builds: Vec<Workload>,
    /// The sides of one run, or for builds those of a run on each runtime.
    pub groups: Vec<Vec<RequestedSide>>,
    pub settings: Settings,
}

/// The plan of one group of sides in one measure.
pub(super) struct PlannedGroup {
    /// None for the native build.
    pub runtimes: Vec<Option<ResolvedRuntime>>,
    pub ids: Vec<ConfigurationId>,
    pub plan: Plan,
}

/// A later side against the first.
pub struct Compared {
    /// The version that each side stands in for, if it is a stand-in.
    pub stands_for: [Option<String>; 2],
    pub comparison: Comparison,
    pub run: Run,
    /// Whether one side compiled its module ahead, and the other had to while it ran.
    mixes_compilation: bool,
}

fn check_native(workload: &Workload, sides: &[RequestedSide], settings: &Settings) -> Result<()> {
    let natives = sides.iter().filter(|side| side.request.is_none()).count();
    ensure!(
        natives < 2,
        "two sides are native; make one of them a runtime"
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
        let advice = match failure.status {
            Status::Unavailable => ". Name another version, or add --nearest",
            _ => "",
        };
        bail!(
            "cannot compare {}: {failure}{advice}",
            runtime.identity.label()
        );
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

/// The first side may come again, as its own control. Another would only repeat its figures.
fn check_later_sides(ids: &[ConfigurationId]) -> Result<()> {
    for (place, id) in ids.iter().enumerate() {
        if let Some(earlier) = (1..place).find(|earlier| ids[*earlier] == *id) {
            let [one, other] = [earlier, place].map(letter);
            bail!("{one} and {other} are the same side; leave one of them out");
        }
    }
    Ok(())
}

/// A script's library lies out of sight, in whichever `node_modules` is nearest.
fn tell_difference_of_scripts(executor: Executor, builds: &Modules) {
    let scripts: Vec<_> = builds.values().flat_map(|module| &module.script).collect();
    let progress = &executor.supplier.workspace.progress;
    for (place, new) in scripts.iter().enumerate().skip(1) {
        let (which, both) = match scripts.len() {
            2 => (String::new(), "both"),
            _ => (format!(" A and {}", letter(place)), "the"),
        };
        let upgrades = scripts[0].upgrades_to(new);
        if !upgrades.is_empty() {
            let upgrades = upgrades.join(", ");
            progress.note(&format!("the scripts{which} differ by {upgrades}"));
        } else if scripts[0].has_contents_of(new) {
            progress.warn(&format!(
                "{both} scripts{which} load the same bytes; to compare two releases of a library, \
                 install one in each script's folder"
            ));
        }
    }
}

impl ComparisonRequest {
    /// The workload with its feature sets, and its modules. Builds become feature sets of the last
    /// one's benchmark.
    pub(super) fn modules(&self, executor: Executor) -> Result<(Workload, Modules)> {
        let mut last = self.workload.clone();
        if self.earlier_builds.is_empty() {
            let modules = executor.modules(&mut last)?;
            return Ok((last, modules));
        }
        let mut earlier = self.earlier_builds.clone();
        let some = match earlier.len() {
            1 => "only one of the two files",
            _ => "not each of the files",
        };
        for build in &mut earlier {
            ensure!(
                build.benchmarks[0].clock() == last.benchmarks[0].clock(),
                "{some} marks a timed region; add --timing process to time all of each"
            );
            build.needs_entry = last.needs_entry;
            ensure!(
                build.suite.is_of_scripts() == last.suite.is_of_scripts(),
                "{some} is a script; compare scripts with scripts, or modules with modules"
            );
        }
        let name = last.benchmarks[0].name.clone();
        let labels = &FeatureSet::BUILDS[..=earlier.len()];
        let mut modules = Modules::new();
        for (label, workload) in labels.iter().zip(earlier.iter_mut().chain([&mut last])) {
            let built = executor.modules(workload)?.into_values();
            modules.extend(built.map(|module| ((*label, name.clone()), module)));
        }
        tell_difference_of_scripts(executor, &modules);
        last.feature_sets = labels.to_vec();
        Ok((last, modules))
    }

    /// The workload and its modules as one measure takes them.
    pub(super) fn subject(
        &self,
        executor: Executor,
        workload: &Workload,
        built: &Modules,
        settings: &Settings,
    ) -> Result<(Workload, Modules)> {
        let sides = self.groups.iter().flatten();
        let requests: Vec<&RuntimeRequest> = sides.flat_map(|side| &side.request).collect();
        measures::subject(executor, workload, built, settings, &requests)
    }

    /// The names of the builds: as much of their paths as tells them apart.
    fn build_names(&self) -> Option<Vec<String>> {
        self.earlier_builds.first()?;
        let builds = self.earlier_builds.iter().chain([&self.workload]);
        let (paths, names): (Vec<_>, Vec<_>) = builds
            .map(|build| {
                let benchmark = &build.benchmarks[0];
                let path = PathBuf::from(benchmark.keys.module.clone().unwrap_or_default());
                (path, benchmark.name.clone())
            })
            .unzip();
        Some(module_names(&paths).unwrap_or(names))
    }

    pub(super) fn plan(
        &self,
        executor: Executor,
        workload: &Workload,
        built: &Modules,
        sides: &[RequestedSide],
        settings: &Settings,
    ) -> Result<PlannedGroup> {
        check_native(workload, sides, settings)?;
        let programs = workload.programs(built);
        let install = |side| install(executor, side, &programs, settings.again);
        let runtimes = sides.iter().map(install).collect::<Result<Vec<_>>>()?;
        for (place, one) in runtimes.iter().flatten().enumerate() {
            for earlier in runtimes.iter().flatten().take(place) {
                check_distinct(earlier, one)?;
            }
        }
        let mut assignments = Vec::new();
        let benchmarks = workload.of_shard(settings.shard);
        for (side, runtime) in sides.iter().zip(&runtimes) {
            let configuration = runtime.as_ref().map_or(Configuration::NATIVE, |runtime| {
                let set = side.feature_set.unwrap_or(workload.feature_sets[0]);
                Configuration::of(runtime, set)
            });
            assignments.push(Assignment::new(configuration, &benchmarks));
        }
        let ids: Vec<_> = assignments.iter().map(|it| it.configuration.id()).collect();
        check_later_sides(&ids)?;
        let planner = Planner::new(executor.supplier, workload, built, settings);
        let mut plan = executor.plan(&planner, assignments)?;
        // Where a later side is the first one's engine on the same bytes, this slot is that side.
        plan.repeat(ids[0], Slot::Control);
        plan.sides = Some(Sides::new(&ids, self.build_names()));
        Ok(PlannedGroup {
            runtimes,
            ids,
            plan,
        })
    }

    /// For each measure, a comparison for each later side of each group.
    pub fn run(&self, context: &MeasureContext) -> Result<PerMeasure<Vec<Compared>>> {
        let (workload, built) = self.modules(Executor::real(context))?;
        let take = |settings: &Settings| -> Result<Vec<Compared>> {
            let (workload, built) =
                self.subject(Executor::real(context), &workload, &built, settings)?;
            let mut all = Vec::new();
            for sides in &self.groups {
                all.extend(self.compare(context, &workload, &built, sides, settings)?);
            }
            Ok(all)
        };
        let is_mixed = |time: &Vec<Compared>| time.iter().any(|pair| pair.mixes_compilation);
        each_measure(&self.settings, &workload, take, is_mixed)
    }

    fn compare(
        &self,
        context: &MeasureContext,
        workload: &Workload,
        built: &Modules,
        sides: &[RequestedSide],
        settings: &Settings,
    ) -> Result<Vec<Compared>> {
        let PlannedGroup {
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
            let all = pilot.own_comparisons(&series);
            all.iter().filter_map(Comparison::cost).collect()
        })?;
        let run = session.finish(&[])?;
        let compared = |place: usize| {
            let pair = [&runtimes[0], &runtimes[place]];
            Ok(Compared {
                stands_for: pair.map(|one| Some(one.as_ref()?.stands_for()?.to_owned())),
                mixes_compilation: mixes_compilation(context.supplier, pair.into_iter().flatten()),
                run: run.clone(),
                comparison: results
                    .compare(&series, [ids[0], ids[place]])
                    .context("the run lacks one of its sides")?,
            })
        };
        (1..ids.len()).map(compared).collect()
    }
}
