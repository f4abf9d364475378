//! `--locked`: opening a snapshot, giving it the values that it lacks, and asking before it runs
//! anything of its own.

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal},
    path::PathBuf,
};

use anyhow::{Result, ensure};

use super::{app::App, modules::variable, usage::usage};
use crate::{
    manifest::ManifestFiles,
    model::names::unknown,
    runtime::supplier::Supplier,
    snapshot::{replay::Replay, trust},
    sys::{progress::Progress, redact::secret_variable},
};

#[derive(clap::Args)]
#[command(next_help_heading = "Snapshots")]
pub struct LockedArgs {
    /// Take the selection from a snapshot or bundle, or from a built-in one such as study-2026; -r narrows it
    #[arg(long, value_name = "FILE", conflicts_with_all = ["as_of", "nearest", "local"])]
    locked: Option<PathBuf>,
    /// Run what someone else's snapshot brings of its own, without asking; --dry-run shows that
    #[arg(long, requires = "locked")]
    trust: bool,
    /// A private value that the snapshot leaves out [env: WASMDIG_SECRET_NAME]
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable, requires = "locked")]
    secret: Vec<(String, String)>,
}

fn user_agrees(app: &App) -> Result<bool> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Ok(false);
    }
    app.stop_reporting_silences();
    app.terminal.note("run all that? Type `yes` to go on");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

impl LockedArgs {
    /// A variable counts only under wasmdig's prefix, so that a snapshot cannot ask for any other.
    fn secrets(&self, names: &[String]) -> Result<BTreeMap<String, String>> {
        let from_environment = |name: &String| {
            let value = std::env::var(secret_variable(name)).ok();
            Some((name.clone(), value.filter(|value| !value.is_empty())?))
        };
        let mut secrets = names
            .iter()
            .filter_map(from_environment)
            .collect::<BTreeMap<_, _>>();
        for (name, value) in &self.secret {
            ensure!(
                names.contains(name),
                usage(unknown("private value of the snapshot", name, names))
            );
            secrets.insert(name.clone(), value.clone());
        }
        Ok(secrets)
    }

    /// The supplier, with the snapshot's manifests and toolchain in force if one is named.
    pub fn open(&self, app: &App, is_dry_run: bool) -> Result<(Supplier, Option<Replay>)> {
        let Some(typed) = &self.locked else {
            return Ok((app.supplier()?, None));
        };
        let own = ManifestFiles::new(&app.home()?, BTreeMap::new());
        let cache = app.cache()?;
        let mut replay = Replay::open(&own, &cache, &app.own_snapshots()?, typed)?;
        replay.secrets = self.secrets(&replay.snapshot.secrets)?;
        let supplier = app.supplier_with(cache, Some(&replay))?;
        let found = trust::review(&own, &supplier, &replay)?;
        if !found.is_empty() {
            let indented = found.iter().map(|one| one.trim().replace('\n', "\n    "));
            app.terminal.warn(&format!(
                "{} does more than wasmdig would by itself, with no sandbox:\n  {}",
                typed.display(),
                indented.collect::<Vec<_>>().join("\n  ")
            ));
        }
        if found.is_empty() || self.trust || !is_dry_run && user_agrees(app)? {
            replay.keep_bundled(&supplier.workspace.cache)?;
        } else {
            ensure!(
                is_dry_run,
                "nothing was run; if you trust all that, add --trust"
            );
        }
        Ok((supplier, Some(replay)))
    }
}
