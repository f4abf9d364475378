//! `wasmdig pin`.

use std::path::{PathBuf, absolute};

use anyhow::{Result, ensure};
use serde_json::json;

use super::{
    app::App,
    ignored::is_typed,
    plan,
    runtime_args::{AsOfArgs, SpanArgs},
    selection::SelectionArgs,
    usage::usage,
};
use crate::{
    analysis::AsOf,
    commands::{dry_run, pin},
    model::platform::Platform,
    report::table::Table,
    runtime::resolve::{When, dated_or_not},
    snapshot::{format, format::Snapshot},
    sys::progress::Progress,
};

/// Write a snapshot of a selection, for `run --locked` to replay
///
/// It installs and builds the selection to learn its digests, and measures nothing.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig pin 2024..2026 --quick --nearest
  wasmdig pin --as-of 2025-06-23,2026-06-23 -r wasmtime,bun --quick --nearest
  wasmdig pin -r wasmtime@46 --module app.wasm --bundle study.tar.gz")]
pub struct Args {
    /// A span of dates, as `backfill` takes it [default: today]
    #[arg(conflicts_with = "as_of")]
    span: Option<String>,
    #[command(flatten)]
    steps: SpanArgs,
    /// Where to write the snapshot; a different file there is replaced only if you name it
    #[arg(short, long, value_name = "FILE", default_value = format::NAME)]
    output: PathBuf,
    /// Also pack the snapshot with all that it needs, for a machine with no network
    #[arg(long, value_name = "FILE.tar.gz")]
    bundle: Option<PathBuf>,
    /// Show what would be downloaded, and how long a replay would take
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    as_of: AsOfArgs,
    #[command(flatten)]
    selection: SelectionArgs,
}

/// A row for each pinned runtime and date, with its artifact for this platform.
fn table(snapshot: &Snapshot, platform: Platform) -> Table {
    let mut rows = Vec::new();
    for runtime in &snapshot.runtimes {
        let artifact = runtime
            .artifacts
            .iter()
            .find(|artifact| artifact.platform == platform);
        for (as_of, wanted) in dated_or_not(runtime.as_of.iter(), runtime.wanted.as_deref()) {
            let when = AsOf::new(as_of, &runtime.version, wanted);
            rows.push(json!({
                "runtime": runtime.name,
                "version": runtime.version,
                "mode": runtime.mode,
                "as_of": as_of,
                "stand_in": when.stand_in,
                "wanted_version": when.wanted_version,
                "source": artifact.map(|artifact| &artifact.source),
                "sha256": artifact.map(|artifact| &artifact.sha256),
                "message": runtime.failure.as_ref().map(ToString::to_string),
            }));
        }
    }
    Table::of(
        "runtime, version, mode, as_of, stand_in, wanted_version, source, sha256, message",
        rows,
    )
}

impl Args {
    fn outputs(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.output].into_iter().chain(&self.bundle)
    }

    fn check_outputs(&self, app: &App) -> Result<()> {
        self.outputs().try_for_each(|file| app.check_output(file))?;
        let is_output = |bundle: &PathBuf| absolute(bundle).ok() == absolute(&self.output).ok();
        ensure!(
            !self.bundle.as_ref().is_some_and(is_output),
            usage("-o and --bundle name one file; give each its own")
        );
        Ok(())
    }

    pub fn run(self, app: &App) -> Result<()> {
        self.check_outputs(app)?;
        let when = match &self.span {
            Some(span) => self.steps.across(app, span)?,
            None => When::Dates(self.as_of.dates(app)?),
        };
        let supplier = app.supplier()?;
        let mut experiment = self.selection.experiment(&supplier, when)?;
        ensure!(
            !experiment.settings.again,
            usage("`pin` measures nothing; give --again to `run --locked`")
        );
        for file in self.outputs() {
            ensure!(
                !experiment.workload.suite.reads(file),
                usage(format!(
                    "{} is an input, which would be lost; choose another file to write",
                    file.display()
                ))
            );
        }
        if self.dry_run {
            return plan::print_dry_run(app, &supplier, |executor| {
                dry_run::of_run(executor, &experiment)
            });
        }
        let requests: Vec<_> = experiment.existing_requests().cloned().collect();
        plan::announce(app, dry_run::of_installs(&supplier, &requests));
        let outputs = pin::Outputs {
            snapshot: &self.output,
            may_replace: is_typed(&app.typed, "output"),
            bundle: self.bundle.as_deref(),
        };
        let (own, lock) = (app.own_snapshots()?, app.timing_lock());
        let snapshot = pin::write(&supplier, &mut experiment, &outputs, &own, &lock)?;
        app.print(table(&snapshot, supplier.machine.platform))?;
        for file in self.outputs() {
            app.terminal.note(&format!(
                "wrote {}; replay it with `wasmdig run --locked {0}`",
                file.display()
            ));
        }
        Ok(())
    }
}
