//! `wasmdig profile`.

use std::{num::NonZeroU32, time::Duration};

use anyhow::{Result, ensure};

use super::{
    app::App,
    runtime_args::{SideArg, VersionArgs},
    selection::{DEFAULT_TIMEOUT, WorkloadArgs, seconds},
    usage,
};
use crate::{
    analysis::profile::Profile,
    commands::profile,
    engine::provision::ResolvedRuntime,
    model::names::some_of,
    report::profile::NamedProfile,
    suite::{names, workload::Workload},
    sys::{host, perf::Perf},
};

/// Show the guest's hottest functions on a runtime, or on two side by side
///
/// It needs Linux's `perf`, and a runtime that can write a map of its code. Nothing is stored.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig profile node@26.2.0 --suite apps --bench sqlite_insert
  wasmdig profile wasmtime@39.0.0 wasmtime@40.0.0 --module sum.wat --invoke 'triangle(1000)'")]
pub struct Args {
    /// NAME[@VERSION][:MODE][:FEATURE_SET]
    a: SideArg,
    /// The same, for a second side
    b: Option<SideArg>,
    /// How many functions to show
    #[arg(long, value_name = "N", default_value = "10")]
    top: NonZeroU32,
    /// How many times the benchmark is run on each side
    #[arg(long, value_name = "N", default_value = "10")]
    rounds: NonZeroU32,
    /// How long one process may take [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    versions: VersionArgs,
    #[command(flatten)]
    work: WorkloadArgs,
}

fn check_one_benchmark(workload: &Workload) -> Result<()> {
    ensure!(
        !workload.suite.is_of_servers(),
        usage("a server cannot be profiled; choose a program that runs to its end")
    );
    let names = Vec::from_iter(workload.benchmarks.iter().map(|one| &one.name));
    ensure!(
        names.len() == 1,
        usage(format!(
            "a profile is of one benchmark; choose it with --bench from {}",
            some_of(&names, 20)
        ))
    );
    Ok(())
}

impl Args {
    pub fn run(self, app: &App) -> Result<()> {
        let supplier = app.supplier()?;
        let progress = &supplier.workspace.progress;
        let asked = Vec::from_iter([&self.a].into_iter().chain(&self.b));
        ensure!(
            self.work.feature_sets()?.len() < 2,
            usage("--features takes one set here; give each side its own as NAME@VERSION:SET")
        );
        let mut workload = self.work.workload(&supplier, &[])?;
        check_one_benchmark(&workload)?;
        names::keep(&mut workload);
        let perf = Perf::find(&supplier.workspace)?;
        let _timing_lock = host::claim(&app.timing_lock(), &**progress)?;

        let mut sides = Vec::new();
        for SideArg { spec, feature_set } in asked {
            ensure!(
                feature_set.is_none() || !workload.suite.is_prebuilt(),
                usage("a module that is built already has no feature set to choose")
            );
            let request = self
                .versions
                .request(&supplier, spec, supplier.policy.today)?;
            let resolved = ResolvedRuntime::install(&supplier, &request)?;
            let side = profile::prepare(&supplier, &workload, &resolved, *feature_set)?;
            if let Some(wanted) = resolved.stands_for() {
                progress.note(&format!("{} stands in for {wanted}", side.label));
            }
            sides.push(side);
        }
        if !sides[0].has_names {
            progress.note("the module does not name its functions; build it without stripping it");
        }
        let timeout = self.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let times = profile::sample(&supplier, &perf, &sides, self.rounds.get(), timeout)?;
        let named = NamedProfile {
            benchmark: &workload.benchmarks[0].name,
            sides: sides.iter().map(|side| side.label.as_str()).collect(),
            profile: &Profile::of(&times, self.top.get() as usize),
            is_one_shot: sides[0].profiled.is_one_shot(),
        };
        app.print_either(named.blocks(), named.rows())
    }
}
