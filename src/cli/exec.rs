//! `wasmdig exec`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{
    app::App,
    modules::{AdaptArgs, variable},
    runtime_args::{AsOfArgs, VersionArgs},
    usage::usage,
};
use crate::{
    commands::exec::exec, engine::launch::Guest, model::selection::RuntimeSpec, suite::manifest,
};

/// Run a module or a script under any past version of a runtime
///
/// Standard input, output and error, and the exit status, pass through. Nothing is stored.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig exec wasmtime@22.0.0 app.wasm -- --size 1000
  wasmdig exec bun@1.2.17 sum.wat --invoke 'triangle(1000)'
  wasmdig exec node --as-of 2024 --nearest --dir data::/data app.wasm")]
pub struct Args {
    #[arg(value_name = "NAME[@VERSION][:MODE]")]
    runtime: RuntimeSpec,
    #[arg(value_name = "FILE")]
    module: PathBuf,
    #[command(flatten)]
    adapt: AdaptArgs,
    /// A variable for the guest
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    /// A folder to preopen
    #[arg(long, value_name = "HOST[::GUEST]")]
    dir: Vec<String>,
    /// Arguments for the guest
    #[arg(last = true, value_name = "GUEST_ARGS")]
    args: Vec<String>,
    #[command(flatten)]
    as_of: AsOfArgs,
    #[command(flatten)]
    versions: VersionArgs,
}

impl Args {
    fn guest(&self) -> Result<Guest> {
        let mut guest = Guest {
            args: self.args.clone(),
            env: self.env.iter().cloned().collect(),
            ..Guest::default()
        };
        for (host, path) in self.dir.iter().map(|dir| manifest::split_dir(dir)) {
            let host =
                fs_err::canonicalize(host).context("cannot preopen a folder; check --dir")?;
            guest.dirs.push((host, path.to_owned()));
        }
        Ok(guest)
    }

    pub fn run(self, app: &App) -> Result<()> {
        self.versions.check_local_builds([&self.runtime])?;
        let dates = self.as_of.dates(app)?;
        let supplier = app.supplier()?;
        ensure!(
            dates.len() == 1,
            usage("`exec` runs one version, so give --as-of one date")
        );
        let request = self.versions.request(&supplier, &self.runtime, dates[0])?;
        exec(
            &supplier,
            &request,
            &self.module,
            self.adapt.adaptation(),
            &self.guest()?,
        )
    }
}
