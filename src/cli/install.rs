//! `wasmdig install`.

use anyhow::{Result, ensure};
use serde_json::json;

use super::{
    app::App,
    run::{NO_RELEASE, print_plan},
    runtime_args::{AsOfArgs, RuntimeArgs},
    selection::LockedArgs,
};
use crate::{
    analysis::figures, commands::dry_run, engine::provision, model::selection::RuntimeSpec,
    report::table::Table, runtime::resolve::When, sys::progress::Progress,
};

/// Download, verify and unpack runtimes, without measuring
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig install wasmtime@34.0.0 bun@1.2.17
  wasmdig install -r node --as-of 2024,2025 --nearest
  wasmdig install --locked wasmdig.lock")]
pub struct Args {
    /// The same as -r
    #[arg(value_name = "NAME[@VERSION]", value_delimiter = ',')]
    named: Vec<RuntimeSpec>,
    /// Show what would be downloaded
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    runtimes: RuntimeArgs,
    #[command(flatten)]
    as_of: AsOfArgs,
    #[command(flatten)]
    locked: LockedArgs,
}

impl Args {
    pub fn run(mut self, app: &App) -> Result<()> {
        self.runtimes.runtime.extend(self.named);
        let when = When::Dates(self.as_of.dates(app)?);
        let (supplier, replay) = app.supplier_with(self.locked.locked.as_deref())?;
        let mut requests = replay.map_or_else(
            || self.runtimes.resolve(&supplier, when),
            |replay| replay.requests(&supplier, &self.runtimes.runtime),
        )?;
        for request in requests.extract_if(.., |request| !request.exists()) {
            request.dates.iter().for_each(|(date, _)| {
                app.terminal.note(&format!(
                    "{} as of {date}: n/a, before its first release",
                    request.runtime.name()
                ))
            });
        }
        ensure!(!requests.is_empty(), NO_RELEASE);
        if self.dry_run {
            return print_plan(
                app,
                &requests
                    .iter()
                    .map(|request| dry_run::plan_install(&supplier, request, &|_| None))
                    .collect::<Result<Vec<_>>>()?,
            );
        }
        let (resolved_runtimes, errors) = provision::obtain_all(&supplier, &requests, &|_| None)?;
        let mut rows = Vec::new();
        for resolved in &resolved_runtimes {
            let identity = &resolved.identity;
            let when = figures::AsOf::new(None, &identity.version, resolved.request.wanted());
            let row = match resolved.installed() {
                Ok(install) => json!({
                    "runtime": identity.runtime, "version": identity.version, "source": identity.source,
                    "stand_in": when.stand_in, "wanted_version": when.wanted_version,
                    "verified": install.receipt.verified, "sha256": install.sha256, "path": install.program(),
                }),
                Err(failure)
                    if errors
                        .iter()
                        .any(|error| format!("{error:#}") == failure.message) =>
                {
                    continue;
                }
                Err(failure) => {
                    app.terminal.warn(&format!(
                        "{}@{} is {failure}",
                        identity.runtime, identity.version
                    ));
                    continue;
                }
            };
            rows.extend((!rows.contains(&row)).then_some(row));
        }
        app.print(Table::of(
            "runtime, version, stand_in, wanted_version, source, verified, sha256, path",
            &rows,
        ))?;
        errors.iter().for_each(|error| app.terminal.error(error));
        ensure!(errors.is_empty(), "not everything was installed");
        ensure!(
            !rows.is_empty(),
            "nothing could be installed; `wasmdig doctor` checks the sources, and --nearest allows stand-ins"
        );
        Ok(())
    }
}
