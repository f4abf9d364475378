//! `wasmdig doctor`.

use anyhow::{Result, ensure};

use super::app::App;
use crate::{
    commands::doctor::{Diagnosis, Severity, releases, setup},
    model::selection::RuntimeSpec,
    report::{table::Table, words},
    sys::host,
};

/// Check the clients, sources, manifests, database and this machine's noise
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig doctor
  wasmdig doctor --sources package,compile
  wasmdig doctor --releases -r wasmtime,node")]
pub struct Args {
    /// Instead, install each runtime's newest release and check that its manifest still fits: that
    /// it starts, takes turns and accepts its flags
    #[arg(long)]
    releases: bool,
    /// Which runtimes --releases checks [default: all, in every mode]
    #[arg(
        short,
        long,
        value_name = "NAME[@VERSION][:MODE],…",
        value_delimiter = ',',
        requires = "releases"
    )]
    runtime: Vec<RuntimeSpec>,
}

fn check_setup(app: &App) -> Result<Vec<Diagnosis>> {
    let mut found = setup::machine(&app.host()?);
    let db_path = app.db_path()?.display().to_string();
    found.push(setup::database(&db_path, app.db_to_read()));
    match app.supplier() {
        Ok(supplier) => found.extend(setup::supplies(&supplier)?),
        Err(error) => found.push(Diagnosis::of(
            "manifests",
            "runtimes",
            Severity::Error,
            Err(error),
        )),
    }
    Ok(found)
}

impl Args {
    pub fn run(self, app: &App) -> Result<()> {
        let found = if self.releases {
            // Compiling the probes would spoil the timing of another wasmdig.
            let _lock = host::claim(&app.timing_lock(), &*app.terminal)?;
            releases::check(app.supplier()?, &self.runtime)?
        } else {
            check_setup(app)?
        };
        app.print(Table::of("check, name, status, detail", &found))?;
        let errors = found.iter().filter(|one| one.status == Severity::Error);
        let errors = errors.count();
        ensure!(
            errors == 0,
            "{} to mend, listed above",
            words::count(errors, "error")
        );
        Ok(())
    }
}
