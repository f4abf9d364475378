//! `wasmdig exec`.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};

use super::{
    app::App,
    modules::variable,
    runtime_args::{AsOfArgs, VersionArgs},
    usage,
};
use crate::{
    engine::{launch::Guest, provision::ResolvedRuntime},
    model::{record::Failure, selection::RuntimeSpec},
    suite::{manifest, manifest::Blob, module},
    sys::process,
};

/// Run a module under any past version of a runtime
///
/// Standard input, output and error, and the exit status, pass through. Nothing is stored.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig exec wasmtime@22.0.0 app.wasm -- --size 1000
  wasmdig exec node --as-of 2024 --nearest --dir data::/data app.wasm")]
pub struct Args {
    #[arg(value_name = "NAME[@VERSION][:MODE]")]
    runtime: RuntimeSpec,
    #[arg(value_name = "FILE.wasm")]
    module: PathBuf,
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
    pub fn run(self, app: &App) -> Result<()> {
        let (dates, supplier) = (self.as_of.dates(app)?, app.supplier()?);
        ensure!(
            dates.len() == 1,
            usage("`exec` runs one version, so give --as-of one date")
        );
        let request = self.versions.request(&supplier, &self.runtime, dates[0])?;
        let module = module::load(&supplier.workspace.cache, &Blob::at(self.module)?)?;
        let mut guest = Guest {
            args: self.args,
            env: self.env.into_iter().collect(),
            ..Guest::default()
        };
        for (host, path) in self.dir.iter().map(|dir| manifest::split_dir(dir)) {
            guest.dirs.push((
                fs_err::canonicalize(host).context("cannot preopen a folder; check --dir")?,
                path.to_owned(),
            ));
        }
        let resolved = ResolvedRuntime::install(&supplier, &request)?;
        let refused =
            |failure: Failure| anyhow!("{} cannot run it: {failure}", resolved.identity.label());
        let prepared = resolved
            .engine(&supplier)?
            .map_err(refused)?
            .ready(&supplier.workspace, &module, &guest)?
            .map_err(refused)?;
        let scratch = supplier.workspace.cache.stage()?;
        let job =
            prepared
                .launch
                .job(&supplier.workspace, &guest, scratch.path(), Duration::MAX)?;
        supplier
            .workspace
            .cache
            .each_lock(process::keep_across_exec);
        Err(job.exec())
    }
}
