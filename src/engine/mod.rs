//! An installed runtime in one mode: compiling ahead, and the command that runs a module.

pub mod compile;
pub mod failure;
pub mod launch;
pub mod probe;
pub mod provision;
mod start;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;

use crate::{
    manifest::template::Vars,
    model::{digest::Sha256, feature::Features, record::EngineIdentity, version::Version},
    runtime::{
        install::{Install, toolchain},
        manifest::Runtime,
        recipe::{Case, Machine, Recipe},
        sources::download_vars,
        supplier::Supplier,
    },
    sys::{
        cache::Bucket,
        files,
        process::{Finished, Job},
        workspace::Workspace,
    },
};

pub struct Engine {
    pub identity: EngineIdentity,
    runtime: Arc<Runtime>,
    version: Version,
    machine: Machine,
    /// The placeholders that are the same for every module.
    vars: Vars,
    zig_env: std::collections::BTreeMap<String, String>,
}

/// A digest of how this case runs modules, known before anything is installed.
pub fn recipe_id(supplier: &Supplier, runtime: &Runtime, case: Case) -> String {
    let digest = runtime.recipe_digest(case);
    if runtime.placeholders(case).contains(&"zig") {
        format!("{digest}+zig{}", toolchain::zig_version(supplier))
    } else {
        digest
    }
}

/// Copies a runtime's launchers side by side, and gives their folder.
fn launchers(supplier: &Supplier, runtime: &Runtime) -> Result<PathBuf> {
    let all: Vec<(&str, &String)> = runtime
        .files
        .iter()
        .filter_map(|(path, text)| Some((path.strip_prefix("launchers/")?, text)))
        .collect();
    let whole =
        |entry: &Path| entry.exists() && all.iter().all(|(name, _)| entry.join(name).is_file());
    supplier.workspace.cache.entry(
        Bucket::Tools,
        &format!("launchers-{}", Sha256::of_value(&all).short()),
        whole,
        |entry| {
            Ok(all
                .iter()
                .try_for_each(|(name, text)| fs_err::write(entry.join(name), text))?)
        },
    )
}

impl Engine {
    pub fn new(
        supplier: &Supplier,
        runtime: &Arc<Runtime>,
        identity: EngineIdentity,
        install: &Install,
    ) -> Result<Self> {
        let version = identity.ordered_version();
        let case = Case {
            version: &version,
            machine: &supplier.machine,
            source: &identity.source,
            mode: &identity.mode,
        };
        let mut vars = download_vars(
            &runtime.recipe(case, &Features::new()),
            &version,
            &supplier.machine,
        )
        .with("install", files::text_of(&install.root)?);
        for (name, path) in &install.programs {
            vars = vars.with(&format!("program:{name}"), files::text_of(path)?);
        }
        let mut zig_env = Default::default();
        for name in runtime.placeholders(case) {
            match (name, name.strip_prefix("launcher:")) {
                (_, Some(file)) => {
                    vars = vars.with(
                        name,
                        files::text_of(&launchers(supplier, runtime)?.join(file))?,
                    )
                }
                ("python", _) => vars = vars.with(name, toolchain::python(supplier)?),
                ("zig", _) => {
                    (vars, zig_env) = (
                        vars.with(name, toolchain::zig(supplier)?),
                        toolchain::zig_env(supplier)?,
                    )
                }
                _ => {}
            }
        }
        Ok(Self {
            identity,
            runtime: runtime.clone(),
            version,
            machine: supplier.machine.clone(),
            vars,
            zig_env,
        })
    }

    fn recipe(&self, needs: &Features) -> Recipe {
        let EngineIdentity { source, mode, .. } = &self.identity;
        self.runtime.recipe(
            Case {
                version: &self.version,
                machine: &self.machine,
                source,
                mode,
            },
            needs,
        )
    }

    /// Runs one of the engine's own commands, which has no guest, in a scratch folder.
    fn run_step(
        &self,
        workspace: &Workspace,
        recipe: &Recipe,
        vars: &Vars,
        step: &[String],
        timeout: Duration,
    ) -> Result<Finished> {
        let scratch = workspace.cache.stage()?;
        let vars = vars
            .clone()
            .with("scratch", files::text_of(scratch.path())?);
        let vars = vars
            .clone()
            .with_list("flags", vars.expand_all(&recipe.flags)?);
        let mut job = Job::new(vars.expand_all(step)?, scratch.path(), timeout);
        job.env = launch::environment(workspace, recipe, &vars, scratch.path())?;
        job.env.extend(self.zig_env.clone());
        let finished = job.run()?;
        finished.check_disk()?;
        Ok(finished)
    }
}
