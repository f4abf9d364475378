//! Making a module ready for an engine, which for some engines means compiling it ahead of time.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result};

use super::{
    Engine,
    failure::failure_of,
    launch::{Guest, Launch},
};
use crate::{
    manifest::template::Vars,
    model::{
        digest::Sha256,
        record::{Compilation, Failure, Status},
    },
    runtime::recipe::Recipe,
    suite::module::Module,
    sys::{
        cache::{Bucket, Cache},
        files, host,
        workspace::Workspace,
    },
};

const COMPILE_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const COMPILATION: &str = "compilation.json";

/// A module made ready for an engine.
pub struct Prepared {
    pub launch: Launch,
    pub compilation: Option<Compilation>,
}

impl Engine {
    /// Runs the recipe's `prepare` steps, which write to `out`.
    fn compile(
        &self,
        workspace: &Workspace,
        recipe: &Recipe,
        module: &Module,
        out: &Path,
    ) -> Result<Result<Compilation, Failure>> {
        fs_err::create_dir(out)?;
        let vars = self.module_vars(recipe, module, out)?;
        let mut compile_ns = 0;
        for step in recipe.prepare.iter().flatten() {
            let finished = self.run_step(workspace, recipe, &vars, step, COMPILE_TIMEOUT)?;
            if let Some(failure) = failure_of(recipe, &finished, Status::CompileError) {
                return Ok(Err(failure));
            }
            compile_ns += finished.usage.wall_ns;
        }
        let product = out.join(recipe.compiled.as_deref().unwrap_or_default());
        if !product.exists() {
            return Ok(Err(Failure::new(
                Status::CompileError,
                "the compiler reported success but wrote nothing",
            )));
        }
        Ok(Ok(Compilation {
            engine: self.identity.id(),
            module: module.facts.sha256.id(),
            compile_ns,
            size_bytes: files::size(&product) as i64,
        }))
    }

    pub(super) fn module_vars(&self, recipe: &Recipe, module: &Module, out: &Path) -> Result<Vars> {
        let compiled = out.join(recipe.compiled.as_deref().unwrap_or_default());
        Ok(self
            .vars
            .clone()
            .with("module", files::text_of(&module.path)?)
            .with("out", files::text_of(out)?)
            .with("compiled", files::text_of(&compiled)?))
    }

    /// The module made ready, or why this engine cannot run it for this guest.
    pub fn ready(
        &self,
        workspace: &Workspace,
        module: &Module,
        guest: &Guest,
    ) -> Result<Result<Prepared, Failure>> {
        if let Some(failure) = self.lacks(workspace, &module.facts.needs)? {
            return Ok(Err(failure));
        }
        Ok(self
            .prepare(workspace, module)?
            .and_then(|prepared| prepared.launch.refusal(guest).map_or(Ok(prepared), Err)))
    }

    /// Compiles the module ahead if the recipe can, once per engine, module and CPU.
    pub(super) fn prepare(
        &self,
        workspace: &Workspace,
        module: &Module,
    ) -> Result<Result<Prepared, Failure>> {
        let recipe = self.recipe(&module.facts.needs);
        if let Some(reason) = &recipe.unsupported {
            return Ok(Err(Failure::new(Status::Unsupported, reason)));
        }
        let lacking: Vec<&str> = module
            .facts
            .imports
            .iter()
            .filter(|call| {
                recipe
                    .imports
                    .as_ref()
                    .is_some_and(|offered| !offered.contains(call))
            })
            .map(String::as_str)
            .collect();
        if !lacking.is_empty() {
            return Ok(Err(Failure::new(
                Status::Unsupported,
                format!("its WASI host lacks {}", lacking.join(", ")),
            )));
        }
        let key = Sha256::of_value(&(self.identity.id(), &module.facts.sha256, host::cpu_key()));
        let name = format!("{}-{}", self.identity.runtime, key.short());
        let mut compilation = None;
        if recipe
            .prepare
            .as_ref()
            .is_some_and(|steps| !steps.is_empty())
        {
            let whole = |entry: &Path| {
                entry.join(COMPILATION).is_file()
                    && entry
                        .join("out")
                        .join(recipe.compiled.as_deref().unwrap_or_default())
                        .exists()
            };
            let made = workspace
                .cache
                .entry(Bucket::Compiled, &name, whole, |entry| {
                    let compilation =
                        self.compile(workspace, &recipe, module, &entry.join("out"))??;
                    Ok(fs_err::write(
                        entry.join(COMPILATION),
                        serde_json::to_vec(&compilation)?,
                    )?)
                });
            match made {
                Ok(entry) => {
                    compilation = Some(
                        Cache::read_json(&entry.join(COMPILATION))
                            .context("the cache is damaged; delete it")?,
                    )
                }
                Err(error) => return error.downcast::<Failure>().map(Err),
            }
        }
        let vars = self.module_vars(
            &recipe,
            module,
            &workspace.cache.peek(Bucket::Compiled, &name).join("out"),
        )?;
        let run = recipe.run.clone().with_context(|| {
            format!(
                "{}: no recipe gives `run` for {}",
                self.runtime.label,
                self.identity.label()
            )
        })?;
        Ok(Ok(Prepared {
            launch: Launch::Wasm {
                recipe: Arc::new(recipe),
                run,
                vars,
            },
            compilation,
        }))
    }
}
