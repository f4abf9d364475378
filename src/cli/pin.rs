//! `wasmdig pin`.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::{
    app::App,
    selection::{AsOf, Selection},
};
use crate::{
    services::{files, lockfile},
    stages::{render::table::Table, resolve::When},
    values::progress::Progress,
    workflows::pin,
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
    #[arg(short, long, value_name = "FILE", default_value = lockfile::NAME)]
    output: PathBuf,
    /// Also pack the snapshot with all that it needs, for a machine with no network
    #[arg(long, value_name = "FILE.tar.gz")]
    bundle: Option<PathBuf>,
    #[command(flatten)]
    as_of: AsOf,
    #[command(flatten)]
    selection: Selection,
}

impl Args {
    pub fn run(self, app: &App) -> Result<()> {
        let (when, context) = (When::Dates(self.as_of.dates(app)?), app.context()?);
        let mut experiment = self.selection.experiment(&context, when)?;
        let pinned = pin::pin(&context, &mut experiment, &self.output.with_file_name(""), self.bundle.is_some())?;
        if let Some(bundle) = &self.bundle {
            pinned.bundle(&context, &experiment.workload.suite, bundle)?;
        }
        files::replace_with(&self.output, pinned.snapshot.to_text()?.as_bytes())?;
        let rows = pinned.snapshot.runtimes.iter().map(|one| {
            let artifact = one.artifacts.iter().find(|artifact| artifact.platform == context.machine.platform);
            let wanted: Vec<&str> = one.as_of.values().map(String::as_str).filter(|wanted| *wanted != one.version).collect();
            json!({
                "runtime": one.name, "version": one.version, "mode": one.mode,
                "as_of": one.as_of.keys().map(ToString::to_string).collect::<Vec<_>>().join(" "),
                "stands_in_for": (!wanted.is_empty()).then(|| wanted.join(" ")),
                "source": artifact.map(|artifact| &artifact.source), "sha256": artifact.map(|artifact| &artifact.sha256),
                "message": one.failure.as_ref().map(ToString::to_string),
            })
        });
        app.print(Table::of("runtime, version, mode, as_of, stands_in_for, source, sha256, message", rows))?;
        if experiment.workload.benchmarks.iter().any(|benchmark| benchmark.dirs().next().is_some()) {
            app.terminal.warn("the contents of preopened folders are not pinned; keep them beside the snapshot");
        }
        for file in [&self.output].into_iter().chain(&self.bundle) {
            app.terminal.note(&format!("wrote {}; replay it with `wasmdig run --locked {0}`", file.display()));
        }
        Ok(())
    }
}
