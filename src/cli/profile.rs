//! `wasmdig profile`.

use std::{num::NonZeroU32, time::Duration};

use anyhow::{Result, ensure};

use super::{
    app::App,
    runtime_args::{SideArg, VersionArgs},
    selection::{WorkloadArgs, seconds},
    usage::usage,
};
use crate::{
    analysis::profile::Profile,
    commands::{profile, selection::DEFAULT_TIMEOUT},
    model::names::some_of,
    report::profile::NamedProfile,
    suite::workload::Workload,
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
    let names: Vec<&String> = workload.benchmarks.iter().map(|one| &one.name).collect();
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
        let asked = [&self.a].into_iter().chain(&self.b);
        self.versions
            .check_local_builds(asked.clone().map(|side| &side.spec))?;
        let supplier = app.supplier()?;
        ensure!(
            self.work.feature_sets()?.len() < 2,
            usage("--features takes one set here; give each side its own as NAME@VERSION:SET")
        );
        let workload = self.work.workload(&supplier, &[])?;
        check_one_benchmark(&workload)?;
        let mut sides = Vec::new();
        for SideArg { spec, feature_set } in asked {
            ensure!(
                feature_set.is_none() || !workload.suite.is_prebuilt(),
                usage("a module that is built already has no feature set to choose")
            );
            let request = self
                .versions
                .request(&supplier, spec, supplier.policy.today)?;
            sides.push((request, *feature_set));
        }
        let timeout = self.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let sampled = profile::run(
            &supplier,
            &workload,
            &sides,
            self.rounds.get(),
            timeout,
            &app.timing_lock(),
        )?;
        let named = NamedProfile {
            benchmark: &workload.benchmarks[0].name,
            sides: sampled.labels.iter().map(String::as_str).collect(),
            profile: &Profile::of(&sampled.times, self.top.get() as usize),
            is_one_shot: sampled.is_one_shot,
        };
        app.print_either(&[named.section()], named.rows())
    }
}
