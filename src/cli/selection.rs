//! The flags that select a workload and a way to measure it, spelt the same for every verb.

use std::{collections::BTreeSet, num::NonZeroU32, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};

use super::{load::LoadArgs, modules::ModuleArgs, runtime_args::RuntimeArgs, usage::usage};
use crate::{
    commands::selection,
    measure::{context::Settings, experiment::Experiment},
    model::{
        feature::FeatureSet,
        measure::Measure,
        record::Method,
        selection::{RuntimeSpec, parse_percent},
    },
    runtime::{resolve::When, supplier::Supplier},
    snapshot::replay::Replay,
    suite::{
        adapt::MAX_PLACEMENTS,
        manifest::Suite,
        workload::{Filter, Workload},
    },
    sys::redact::Redactor,
};

const DEFAULT_SUITE: &str = "libsodium";

pub fn seconds(text: &str) -> Result<Duration> {
    let seconds = text
        .trim()
        .trim_end_matches('s')
        .parse::<f64>()
        .ok()
        .filter(|seconds| *seconds > 0.0 && *seconds <= 1e7);
    seconds
        .map(Duration::from_secs_f64)
        .with_context(|| format!("`{text}` is not a number of seconds above 0, such as 60"))
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Workload")]
pub struct WorkloadArgs {
    /// apps, libsodium, libsodium-study, wasi, http, npm, or the path of your own suite [default: libsodium]
    #[arg(long, value_name = "NAME|PATH", conflicts_with = "module")]
    suite: Option<String>,
    /// Only the benchmarks that match; may be repeated
    #[arg(long, value_name = "GLOB")]
    bench: Vec<String>,
    /// What to build for: mvp, baseline, lime1, lime1+simd128, lime1+simd128+wide_arithmetic, or all of those; or wasip2 [default: baseline]
    #[arg(long, value_name = "SET,…", value_delimiter = ',')]
    features: Vec<String>,
    /// Build the suite with one of its options
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    option: Vec<String>,
    /// The suite's small, varied set of benchmarks, and fewer rounds
    #[arg(long)]
    quick: bool,
    /// Let results and snapshots show these variables, headers or arguments, or hold stdin or body; or all
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    public: Vec<String>,
    #[command(flatten)]
    modules: ModuleArgs,
    #[command(flatten)]
    load: LoadArgs,
}

impl WorkloadArgs {
    /// In the order given.
    pub fn feature_sets(&self) -> Result<Vec<FeatureSet>> {
        let mut sets = Vec::new();
        for name in &self.features {
            match name.as_str() {
                "all" => sets.extend(FeatureSet::BUILDABLE),
                name => sets.push(FeatureSet::parse_buildable(name).map_err(usage)?),
            }
        }
        Ok(sets)
    }

    /// The workload of one of two builds that are named in place of `--module`.
    pub fn of_build(&self, supplier: &Supplier, file: &Path) -> Result<Workload> {
        ensure!(
            self.suite.is_none() && !self.modules.is_given(),
            usage("the files are the workload, so leave out --suite and --module")
        );
        Self {
            modules: self.modules.of(file),
            ..self.clone()
        }
        .workload(supplier, &[])
    }

    fn filter(&self) -> Result<Filter> {
        Ok(Filter {
            benchmarks: self.bench.clone(),
            quick: self.quick,
            feature_sets: self.feature_sets()?,
            options: [self.option.clone(), self.load.options()].concat(),
        })
    }

    /// The workload, also built for `more` feature sets.
    pub fn workload(&self, supplier: &Supplier, more: &[FeatureSet]) -> Result<Workload> {
        let mut suite = match self.modules.suite(supplier)? {
            Some(suite) => suite,
            None => Suite::find(
                &supplier.catalog.library,
                self.suite.as_deref().unwrap_or(DEFAULT_SUITE),
            )?,
        };
        suite.spec.public.extend_from_slice(&self.public);
        let mut filter = self.filter()?;
        filter.feature_sets.extend(more);
        selection::workload(supplier, suite, &filter)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Measuring")]
pub struct MeasureArgs {
    /// What to measure; several may be given [default: time, or for a server throughput,p50,p99]
    #[arg(long, value_name = "WHAT,…", value_delimiter = ',', ignore_case = true)]
    measure: Vec<Measure>,
    /// How many times each benchmark is run on each runtime [default: the suite's, or 10 to 24; 4 to 6 with --quick]
    #[arg(long, value_name = "N")]
    rounds: Option<NonZeroU32>,
    /// Add as many rounds as a pilot says are needed for an interval of ± this much, such as 2%
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    precision: Option<f64>,
    /// Average over up to this many placements of the code in memory; 1 measures the exact binary [default: one for each round, unless compiling them is slow]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_PLACEMENTS)))]
    placements: Option<u32>,
    /// Measure this many benchmarks at once, each on a core of its own [default: what suits the machine]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroU32>,
    /// How processes share the machine [default: turns for programs that can take them]
    #[arg(long, ignore_case = true)]
    method: Option<Method>,
    /// How long one process may take [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Fixes the shuffled order of processes
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// Measure afresh, even what is stored
    #[arg(long)]
    again: bool,
}

/// Whether any of the named `measures` is of some sort. With none named, speed is taken.
fn takes_any(measures: &[Measure], is_of_sort: impl Fn(Measure) -> bool) -> bool {
    measures.is_empty() || measures.iter().copied().any(is_of_sort)
}

impl MeasureArgs {
    fn over(&self, usual: Settings, workload: &mut Workload) -> Result<Settings> {
        let mut measures = if self.measure.is_empty() {
            &usual.measures
        } else {
            &self.measure
        }
        .clone();
        let mut seen = BTreeSet::new();
        measures.retain(|measure| seen.insert(*measure));
        for measure in &measures {
            workload.check_measure(*measure).map_err(usage)?;
        }
        workload.needs_entry = takes_any(&measures, |measure| measure.phase().does_the_work());
        ensure!(
            matches!(self.method, None | Some(Method::Sequential))
                || takes_any(&measures, |measure| measure.phase().is_run()),
            usage("these measures are always taken sequentially; leave out --method")
        );
        let rounds = self.rounds.map_or(usual.rounds, u32::from);
        let precision = self.precision.or(usual.precision);
        ensure!(
            precision.is_none() || rounds > 1,
            usage("--precision needs a pilot of at least 2 --rounds")
        );
        Ok(Settings {
            measures,
            rounds,
            precision,
            may_end_early: self.rounds.is_none() && precision.is_none(),
            placements: self.placements.or(usual.placements),
            jobs: self.jobs.map(u32::from),
            method: self.method.or(usual.method),
            timeout: self.timeout.unwrap_or(usual.timeout),
            seed: self.seed.or(usual.seed),
            again: self.again,
            ..usual
        })
    }

    /// Also tells the workload whether these measures need its modules to have an entry point.
    pub fn settings(&self, workload: &mut Workload) -> Result<Settings> {
        self.over(selection::usual_settings(workload), workload)
    }
}

/// All that makes an experiment, but for its dates.
#[derive(clap::Args)]
pub struct SelectionArgs {
    #[command(flatten)]
    runtimes: RuntimeArgs,
    #[command(flatten)]
    work: WorkloadArgs,
    #[command(flatten)]
    measure: MeasureArgs,
    /// With no native build, the runtime that figures are relative to [default: the oldest selected]
    #[arg(long, value_name = "NAME@VERSION", help_heading = "Measuring")]
    reference: Option<RuntimeSpec>,
    /// Also run this many processes at once, and report throughput and scaling
    #[arg(long, value_name = "N", help_heading = "Measuring", value_parser = clap::value_parser!(u32).range(1..=256))]
    copies: Option<u32>,
}

impl SelectionArgs {
    /// Refuses --copies and --reference where they would change nothing.
    fn check(&self, workload: &Workload, settings: &Settings) -> Result<()> {
        workload.check_copies(settings.copies).map_err(usage)?;
        if self.copies > Some(1) {
            ensure!(
                takes_any(&settings.measures, Measure::is_speed),
                usage("--copies applies only to time and throughput; add one to --measure")
            );
            ensure!(
                matches!(self.measure.method, None | Some(Method::Sequential)),
                usage("copies cannot share a core, so they run sequentially; leave out --method")
            );
        }
        if self.reference.is_some() {
            ensure!(
                !workload.suite.has_native(),
                usage("figures are relative to the native build here; leave out --reference")
            );
            let measures = match &settings.measures[..] {
                [] => workload.usual_measures(),
                named => named,
            };
            ensure!(
                measures.contains(&Measure::Time),
                usage("only `time` is relative to a reference; leave out --reference")
            );
        }
        Ok(())
    }

    pub fn experiment(&self, supplier: &Supplier, when: When) -> Result<Experiment> {
        let mut workload = self.work.workload(supplier, &[])?;
        let mut settings = Settings {
            copies: self.copies.unwrap_or(1),
            ..self.measure.settings(&mut workload)?
        };
        self.check(&workload, &settings)?;
        if self.measure.rounds.is_none() && settings.precision.is_none() {
            settings.rounds_in_turns = workload.rounds_in_turns();
        }
        let requests = if workload.suite.is_of_scripts() {
            self.runtimes
                .for_scripts(supplier)
                .resolve(supplier, when)?
        } else {
            self.runtimes.resolve(supplier, when)?
        };
        let versions = &self.runtimes.versions;
        let request = |spec| versions.request(supplier, spec, supplier.policy.today);
        let reference = self.reference.as_ref().map(request).transpose()?;
        Ok(selection::experiment(
            workload, requests, reference, settings,
        ))
    }

    /// A snapshot's experiment. Flags may narrow it, or change how thoroughly it is measured.
    pub fn replay(&self, supplier: &Supplier, replay: &Replay) -> Result<Experiment> {
        let replaces = self.work.suite.is_some()
            || self.work.modules.suite(supplier)?.is_some()
            || !self.work.filter()?.options.is_empty();
        ensure!(
            !replaces,
            usage(
                "a snapshot fixes the workload, so --locked does not go with --suite, --module, \
                 --option or the flags for servers"
            )
        );
        let mut workload = replay.workload(supplier, self.work.filter()?)?;
        workload
            .suite
            .spec
            .public
            .extend_from_slice(&self.work.public);
        let typed = Redactor::new(&self.work.public);
        workload
            .suite
            .secrets
            .retain(|name, _| !typed.is_public(name));
        let pinned = selection::pinned_settings(replay, &workload)?;
        let settings = Settings {
            copies: self.copies.unwrap_or(pinned.copies),
            ..self.measure.over(pinned, &mut workload)?
        };
        self.check(&workload, &settings)?;
        let (only, reference) = (&self.runtimes.runtime, self.reference.clone());
        selection::replayed(supplier, replay, workload, only, reference, settings)
    }
}
