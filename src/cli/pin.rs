//! `wasmdig pin`.

use std::path::{PathBuf, absolute};

use anyhow::{Result, ensure};
use serde_json::json;

use super::{app::App, run, runtime_args::AsOfArgs, selection::SelectionArgs, usage};
use crate::{
    analysis::figures,
    report::table::Table,
    runtime::resolve::When,
    snapshot::{format, pin},
    sys::{files, progress::Progress},
};

/// Write a snapshot of a selection, for `run --locked` to replay
///
/// It installs and builds the selection to learn its digests, and measures nothing.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig pin --as-of 2025-06-23,2026-06-23 -r wasmtime,bun --quick --nearest
  wasmdig pin -r wasmtime@46 --module app.wasm --bundle study.tar.gz")]
pub struct Args {
    /// Where to write the snapshot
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

impl Args {
    pub fn run(self, app: &App) -> Result<()> {
        [&self.output]
            .into_iter()
            .chain(&self.bundle)
            .try_for_each(|file| app.check_output(file))?;
        let is_output = |bundle: &PathBuf| absolute(bundle).ok() == absolute(&self.output).ok();
        ensure!(
            !self.bundle.as_ref().is_some_and(is_output),
            usage("-o and --bundle name one file; give each its own")
        );
        let (when, supplier) = (When::Dates(self.as_of.dates(app)?), app.supplier()?);
        let mut experiment = self.selection.experiment(&supplier, when)?;
        ensure!(
            !experiment.settings.again,
            usage("`pin` measures nothing; give --again to `run --locked`")
        );
        if self.dry_run {
            return run::dry_run(app, &supplier, &mut experiment);
        }
        let pinned = pin::pin(
            &supplier,
            &mut experiment,
            &self.output.with_file_name(""),
            self.bundle.is_some(),
        )?;
        if let Some(bundle) = &self.bundle {
            pinned.bundle(&supplier, &experiment.workload.suite, bundle)?;
        }
        files::replace_with(&self.output, pinned.snapshot.to_text()?.as_bytes())?;
        let mut rows = Vec::new();
        for one in &pinned.snapshot.runtimes {
            let artifact = one
                .artifacts
                .iter()
                .find(|artifact| artifact.platform == supplier.machine.platform);
            let dated = one
                .as_of
                .iter()
                .map(|(date, wanted)| (Some(*date), Some(wanted.as_str())));
            for (as_of, wanted) in dated.chain(
                one.as_of
                    .is_empty()
                    .then_some((None, one.wanted.as_deref())),
            ) {
                let when = figures::AsOf::new(as_of, &one.version, wanted);
                rows.push(json!({
                    "runtime": one.name, "version": one.version, "mode": one.mode,
                    "as_of": as_of, "stand_in": when.stand_in, "wanted_version": when.wanted_version,
                    "source": artifact.map(|artifact| &artifact.source), "sha256": artifact.map(|artifact| &artifact.sha256),
                    "message": one.failure.as_ref().map(ToString::to_string),
                }));
            }
        }
        app.print(Table::of(
            "runtime, version, mode, as_of, stand_in, wanted_version, source, sha256, message",
            rows,
        ))?;
        if experiment
            .workload
            .benchmarks
            .iter()
            .any(|benchmark| benchmark.dirs().next().is_some())
        {
            app.terminal.warn(
                "the contents of preopened folders are not pinned; keep them beside the snapshot",
            );
        }
        for file in [&self.output].into_iter().chain(&self.bundle) {
            app.terminal.note(&format!(
                "wrote {}; replay it with `wasmdig run --locked {0}`",
                file.display()
            ));
        }
        Ok(())
    }
}
