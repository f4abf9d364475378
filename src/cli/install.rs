//! `wasmdig install`.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{
    app::App,
    locked::LockedArgs,
    plan,
    run::NO_RELEASE,
    runtime_args::{AsOfArgs, RuntimeArgs},
};
use crate::{
    analysis::AsOf,
    commands::dry_run,
    engine::provision::{self, ResolvedRuntime},
    model::{pin::Class, selection::RuntimeSpec},
    report::table::Table,
    runtime::{install::Install, resolve::When},
    sys::{host, progress::Progress},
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
        let (supplier, replay) = self.locked.open(app, self.dry_run)?;
        let mut requests = replay.map_or_else(
            || self.runtimes.resolve(&supplier, when),
            |replay| replay.requests(&supplier, &self.runtimes.runtime),
        )?;
        for request in requests.extract_if(.., |request| !request.exists()) {
            let name = request.runtime.name();
            for (date, _) in &request.dates {
                let note = format!("{name} as of {date}: n/a, before its first release");
                app.terminal.note(&note);
            }
        }
        ensure!(!requests.is_empty(), NO_RELEASE);
        let steps = dry_run::of_installs(&supplier, &requests);
        if self.dry_run {
            return plan::print(app, steps?);
        }
        plan::announce(app, steps);

        // Compiling a runtime uses every core, which would spoil the timing of another wasmdig.
        let may_compile = supplier.policy.classes.contains(&Class::Compile);
        let _lock = may_compile
            .then(|| host::claim(&app.timing_lock(), &*app.terminal))
            .transpose()?;
        let (outcomes, errors) = provision::obtain_all(&supplier, &requests, &|_| None)?;
        let mut rows = Vec::new();
        for resolved in &outcomes {
            let name = format!(
                "{}@{}",
                resolved.identity.runtime, resolved.identity.version
            );
            match resolved.installed() {
                Ok(install) => {
                    let row = row_of(resolved, install);
                    if !rows.contains(&row) {
                        rows.push(row);
                    }
                    if let Err(failure) = resolved.engine(&supplier)? {
                        let reason = failure.message;
                        let warning = format!("{name} is installed but does not start: {reason}");
                        app.terminal.warn(&warning);
                    }
                }
                // An error is reported below, after the table.
                Err(failure)
                    if errors
                        .iter()
                        .any(|one| format!("{one:#}") == failure.message) => {}
                Err(failure) => app.terminal.warn(&format!("{name} is {failure}")),
            }
        }
        app.print(Table::of(COLUMNS, &rows))?;
        errors.iter().for_each(|error| app.terminal.error(error));
        ensure!(errors.is_empty(), "not everything was installed");
        ensure!(
            !rows.is_empty(),
            "nothing could be installed; `wasmdig doctor` checks the sources, and --nearest allows \
             stand-ins"
        );
        Ok(())
    }
}

const COLUMNS: &str = "runtime, version, stand_in, wanted_version, source, verified, sha256, path";

fn row_of(resolved: &ResolvedRuntime, install: &Install) -> Value {
    let identity = &resolved.identity;
    let as_of = AsOf::new(None, &identity.version, resolved.request.wanted());
    json!({
        "runtime": identity.runtime,
        "version": identity.version,
        "stand_in": as_of.stand_in,
        "wanted_version": as_of.wanted_version,
        "source": identity.source,
        "verified": install.receipt.verified,
        "sha256": install.sha256,
        "path": install.program(),
    })
}
