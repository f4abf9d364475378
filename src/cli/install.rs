//! `wasmdig install`.

use anyhow::{Result, ensure};
use serde_json::json;

use super::{
    app::App,
    run::{NO_RELEASE, print_forecast},
    selection::{AsOf, Locked, Runtimes},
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
    runtimes: Runtimes,
    #[command(flatten)]
    as_of: AsOf,
    #[command(flatten)]
    locked: Locked,
}

impl Args {
    pub fn run(mut self, app: &App) -> Result<()> {
        self.runtimes.runtime.extend(self.named);
        let when = When::Dates(self.as_of.dates(app)?);
        let (context, replay) = app.context_with(self.locked.locked.as_deref())?;
        let mut wants = replay.map_or_else(
            || self.runtimes.resolve(&context, when),
            |replay| replay.wants(&context, &self.runtimes.runtime),
        )?;
        for want in wants.extract_if(.., |want| !want.exists()) {
            want.dates.iter().for_each(|(date, _)| {
                app.terminal.note(&format!(
                    "{} as of {date}: n/a, before its first release",
                    want.runtime.name()
                ))
            });
        }
        ensure!(!wants.is_empty(), NO_RELEASE);
        if self.dry_run {
            return print_forecast(
                app,
                &wants
                    .iter()
                    .map(|want| dry_run::scout(&context, want, &|_| None))
                    .collect::<Result<Vec<_>>>()?,
            );
        }
        let (entrants, errors) = provision::obtain_all(&context, &wants, &|_| None)?;
        let mut rows = Vec::new();
        for entrant in &entrants {
            let identity = &entrant.identity;
            let when = figures::AsOf::new(None, &identity.version, entrant.want.wanted());
            let row = match entrant.installed() {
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
