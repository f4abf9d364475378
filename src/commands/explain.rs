//! `explain`: a comparison, a profile of the benchmark that changed most, and one function's code.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::{
    compare::ComparisonRequest,
    profile::{self, ReadySide},
};
use crate::{
    analysis::{
        code::{
            Contrast,
            instruction::Architecture,
            listing::{Body, Listing},
        },
        comparison::{Comparison, Detail},
        explanation::{Choice, Explanation, function_of},
        profile::Profile,
    },
    engine::provision::ResolvedRuntime,
    measure::profile::Recording,
    model::{
        feature::{FeatureSet, Features},
        names::unknown,
        record::EngineIdentity,
    },
    runtime::{recipe::Case, supplier::Supplier},
    suite::{calls::callees, manifest::Benchmark, module::Modules, workload::Workload},
    sys::perf::Perf,
};

/// More processes under `perf` would seldom change which function is chosen.
const MAX_ROUNDS: u32 = 6;
const TOP_FUNCTIONS: usize = 6;

fn gives_code(supplier: &Supplier, engine: &EngineIdentity) -> bool {
    let case = Case {
        version: &engine.ordered_version(),
        machine: &supplier.machine,
        source: &engine.source,
        mode: &engine.mode,
    };
    let runtime = supplier.catalog.runtime(&engine.runtime).ok();
    let profiling = runtime.and_then(|runtime| runtime.recipe(case, &Features::new()).profile);
    profiling.is_some_and(|profiling| profiling.gives_code())
}

/// Why no change in this workload can be explained, and what to do about it.
pub fn refusal(workload: &Workload) -> Option<&'static str> {
    if workload.suite.is_of_servers() {
        Some("a server cannot be explained; choose a program that runs to its end")
    } else if workload.suite.is_of_scripts() {
        Some("a script cannot be explained; give the module that it loads, or use `profile`")
    } else if workload.benchmarks.iter().any(Benchmark::names_its_timings) {
        Some(
            "samples do not tell a program's timings apart; narrow the pattern to one, with no group `name`",
        )
    } else {
        None
    }
}

/// Whether a comparison found a change that `explain` could say more about.
pub fn is_of_use(supplier: &Supplier, workload: &Workload, comparison: &Comparison) -> bool {
    let has_changed =
        comparison.change().is_clear() || comparison.details.iter().any(|it| it.change.is_clear());
    let has_code = |(engine, set): &(EngineIdentity, FeatureSet)| {
        !matches!(set, FeatureSet::Wasip2 | FeatureSet::Custom) && gives_code(supplier, engine)
    };
    has_changed
        && comparison.measure.is_time()
        && refusal(workload).is_none()
        && comparison.sides.iter().all(has_code)
}

/// The indices of the functions that go by a name.
fn indices(side: &ReadySide, name: &str) -> Vec<u32> {
    let functions = &side.profiled.functions;
    let is_it = |index: &u32| functions.name(*index) == name;
    functions.defined.clone().filter(is_it).collect()
}

fn check_name(sides: &[ReadySide; 2], name: &str) -> Result<()> {
    let functions = sides.iter().map(|side| &side.profiled.functions);
    let names = functions.flat_map(|all| all.defined.clone().map(|index| all.name(index)));
    let mut names: BTreeSet<String> = names.collect();
    if names.contains(name) {
        return Ok(());
    }
    // What wasmdig has added to a module would crowd out the user's own functions.
    names.retain(|name| !name.starts_with("wasmdig."));
    Err(unknown("function", name, names))
}

fn calls(side: &ReadySide, caller: &str, callee: &str) -> Result<bool> {
    let module = fs_err::read(&side.module.path)?;
    let called = callees(&module, &side.profiled.functions, &indices(side, caller))?;
    Ok(indices(side, callee).iter().any(|it| called.contains(it)))
}

/// The steps that follow a comparison of one pair of runtimes, and what they need.
pub struct Explainer<'a> {
    supplier: &'a Supplier,
    request: &'a ComparisonRequest,
    function: Option<&'a str>,
    /// What takes the samples, or why none can be taken.
    perf: Result<Perf, String>,
    /// Set if the sides were made ready before the comparison.
    ready: Option<Ready>,
}

struct Ready {
    sides: [ReadySide; 2],
    changed_in_wasm: Option<BTreeSet<String>>,
}

impl<'a> Explainer<'a> {
    /// Refuses what could not be explained, before any time is spent on measuring it.
    pub fn new(
        supplier: &'a Supplier,
        request: &'a ComparisonRequest,
        function: Option<&'a str>,
    ) -> Result<Self> {
        let mut perf = Perf::find(&supplier.workspace).map_err(|error| format!("{error:#}"));
        let programs = request.workload.programs(&Modules::new());
        for side in request.groups[0].iter().flat_map(|side| &side.request) {
            let runtime = ResolvedRuntime::install(supplier, &side.to_run(&programs))?;
            let label = runtime.identity.label();
            if let Err(failure) = runtime.installed() {
                bail!("cannot explain {label}: {failure}");
            }
            let profiling = profile::profiling(supplier, &runtime);
            if !profiling.gives_code() {
                let lack = "its manifest names no way to get its machine code";
                let reason = profiling.unsupported.as_deref().unwrap_or(lack);
                bail!("cannot explain {label}: {reason}; `compare` measures the change");
            }
            if let Some(reason) = profiling.refusal() {
                perf = Err(format!("{label} cannot be sampled: {reason}"));
            }
        }
        if let (Err(reason), None) = (&perf, function) {
            bail!("{reason}. Without samples, name the function to show with --function");
        }
        let mut explainer = Self {
            supplier,
            request,
            function,
            perf,
            ready: None,
        };
        if let [only] = &request.workload.benchmarks[..] {
            explainer.ready = Some(explainer.prepare(&only.name)?);
        }
        Ok(explainer)
    }

    fn prepare(&self, benchmark: &str) -> Result<Ready> {
        let prepare = |index: usize| {
            let workload = self.request.workload_of(index, benchmark);
            let side = &self.request.groups[0][index];
            let request = side.request.as_ref().expect("no side is native");
            let set = side.feature_set.filter(|_| !workload.suite.is_prebuilt());
            ReadySide::prepare(self.supplier, &workload, request, set)
        };
        let mut sides = [prepare(0)?, prepare(1)?];
        let changed_in_wasm = profile::pair_functions(&mut sides)?;
        if let Some(name) = self.function {
            check_name(&sides, name)?;
        }
        Ok(Ready {
            sides,
            changed_in_wasm,
        })
    }

    fn listing(
        &self,
        side: &ReadySide,
        rounds: &[Recording],
        name: &str,
    ) -> Result<Option<Listing>> {
        let indices = indices(side, name);
        let bodies = rounds.iter().flat_map(|recording| &recording.bodies);
        let bodies = bodies.filter(|(index, _)| indices.contains(index));
        let bodies: Vec<&Body> = bodies.map(|(_, body)| body).collect();
        Listing::hottest(Architecture::of(self.supplier.machine.platform), &bodies)
    }

    /// Explains the change in one benchmark.
    pub fn run(mut self, detail: &Detail) -> Result<(Explanation, [ReadySide; 2])> {
        let Ready {
            sides,
            changed_in_wasm,
        } = match self.ready.take() {
            Some(ready) => ready,
            None => self.prepare(&detail.benchmark)?,
        };
        let settings = &self.request.settings;
        let perf = self.perf.as_ref().ok();
        let rounds = perf.map_or(1, |_| settings.rounds.min(MAX_ROUNDS));
        let recordings = profile::record(self.supplier, perf, &sides, rounds, settings.timeout)?;
        let profile = match &self.perf {
            Ok(_) => Ok(Profile::of(&profile::times(&recordings), TOP_FUNCTIONS)),
            Err(reason) => Err(reason.clone()),
        };
        let calls = |side: usize, caller: &str, callee: &str| {
            calls(&sides[side], caller, callee).unwrap_or(false)
        };
        let function = match (self.function, &profile) {
            (Some(name), _) => Some((name.to_owned(), Choice::Named)),
            (None, Ok(profile)) => function_of(profile, detail.change, calls),
            (None, Err(_)) => None,
        };
        let listing = |side: usize| match &function {
            Some((name, _)) => self.listing(&sides[side], &recordings[side], name),
            None => Ok(None),
        };
        let code = match [listing(0)?, listing(1)?] {
            [Some(a), Some(b)] => Ok(Contrast::of([a, b])),
            listings => Err((0..2).filter(|side| listings[*side].is_none()).collect()),
        };
        let explanation = Explanation {
            detail: detail.clone(),
            profile,
            is_one_shot: sides[0].profiled.is_one_shot(),
            function,
            code,
            changed_in_wasm,
        };
        Ok((explanation, sides))
    }
}

impl ComparisonRequest {
    /// A side's workload, with only one benchmark. Each of two builds has only one anyway.
    pub fn workload_of(&self, side: usize, benchmark: &str) -> Workload {
        let mut workload = self
            .earlier_builds
            .get(side)
            .unwrap_or(&self.workload)
            .clone();
        if workload.benchmarks.len() > 1 {
            workload.benchmarks.retain(|one| one.name == benchmark);
        }
        workload
    }
}
