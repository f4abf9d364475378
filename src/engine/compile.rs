//! Making a module ready for an engine, which for some engines means compiling it ahead of time.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};

use super::{
    Engine,
    failure::{Attempt, failure_of, paused, persist},
    launch::{Guest, Launch},
    scripts::ScriptLaunch,
};
use crate::{
    manifest::template::Vars,
    model::{
        digest::Sha256,
        feature::ModuleKind,
        record::{Compilation, Failure, Status, Usage},
    },
    runtime::recipe::Recipe,
    suite::module::Module,
    sys::{
        cache::{Bucket, Cache},
        files, host,
        workspace::Workspace,
    },
};

/// A compiler is not held to the limit of a benchmark's process.
const COMPILE_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const COMPILATION: &str = "compilation.json";

/// What compiling a module once took.
#[derive(Default)]
pub struct CompileCost {
    /// The times of all its steps, and the highest of their peaks.
    pub usage: Usage,
    pub size_bytes: u64,
    /// The command line of its last step.
    pub command: Vec<String>,
    /// Set if the machine was paused meanwhile, which spoils the times.
    pub(super) pause: Option<Failure>,
}

/// A module made ready for an engine.
pub struct Prepared {
    pub launch: Launch,
    pub module: Module,
    pub compilation: Option<Compilation>,
    /// What its figures include beyond the runtime and the program.
    pub caveats: Vec<String>,
}

impl Prepared {
    pub fn native(program: &Module) -> Self {
        Self {
            launch: Launch::Native(program.path.clone()),
            module: program.clone(),
            compilation: None,
            caveats: Vec::new(),
        }
    }
}

/// Why the recipe rules this module out, if it does.
fn refusal(recipe: &Recipe, module: &Module) -> Option<Failure> {
    if let Some(reason) = &recipe.unsupported {
        return Some(Failure::new(Status::Unsupported, reason));
    }
    let offered = recipe.imports.as_ref()?;
    let imports = module.facts.imports.iter();
    let lacking: Vec<&str> = imports
        .filter(|call| !offered.contains(call))
        .map(String::as_str)
        .collect();
    let message = format!("its WASI host lacks {}", lacking.join(", "));
    (!lacking.is_empty()).then(|| Failure::new(Status::Unsupported, message))
}

impl Engine {
    /// Runs the recipe's `prepare` steps, which write to the empty folder `out`.
    pub(super) fn compile_into(
        &self,
        workspace: &Workspace,
        recipe: &Recipe,
        vars: &Vars,
        out: &Path,
    ) -> Attempt<CompileCost> {
        let product = out.join(recipe.compiled.as_deref().unwrap_or_default());
        let vars = vars
            .clone()
            .with("out", files::text_of(out)?)
            .with("compiled", files::text_of(&product)?);
        let mut cost = CompileCost::default();
        for step in recipe.prepare.iter().flatten() {
            let finished = self.run_step(workspace, recipe, &vars, step, COMPILE_TIMEOUT)?;
            if let Some(failure) = failure_of(recipe, &finished, Status::CompileError) {
                return Ok(Err(failure));
            }
            cost.pause = cost.pause.or_else(|| paused(&finished));
            cost.usage = cost.usage.then(finished.usage);
            cost.command = step.clone();
        }
        if !product.exists() {
            let message = "the compiler reported success but wrote nothing";
            return Ok(Err(Failure::new(Status::CompileError, message)));
        }
        cost.size_bytes = files::size(&product);
        Ok(Ok(cost))
    }

    fn compile(
        &self,
        workspace: &Workspace,
        recipe: &Recipe,
        module: &Module,
        out: &Path,
    ) -> Attempt<Compilation> {
        files::remove(out)?;
        fs_err::create_dir(out)?;
        let vars = self.module_vars(recipe, module, out)?;
        let cost = self.compile_into(workspace, recipe, &vars, out)?;
        Ok(cost.map(|cost| Compilation {
            engine: self.identity.id(),
            module: module.facts.sha256.id(),
            compile_ns: cost.usage.wall_ns,
            size_bytes: cost.size_bytes as i64,
        }))
    }

    /// Compiles the module into the cache entry `name`, unless it is there and undamaged.
    fn compile_once(
        &self,
        workspace: &Workspace,
        recipe: &Recipe,
        module: &Module,
        name: &str,
    ) -> Attempt<Compilation> {
        let made = workspace
            .cache
            .checked_entry(Bucket::Compiled, name, |entry| {
                let out = entry.join("out");
                let compilation = persist(|| self.compile(workspace, recipe, module, &out))??;
                Ok(fs_err::write(
                    entry.join(COMPILATION),
                    serde_json::to_vec(&compilation)?,
                )?)
            });
        match made {
            Ok(entry) => Cache::read_json(&entry.join(COMPILATION))
                .map(Ok)
                .context("the cache changed while it was in use; run the same command again"),
            Err(error) => error.downcast::<Failure>().map(Err),
        }
    }

    pub(super) fn module_vars(&self, recipe: &Recipe, module: &Module, out: &Path) -> Result<Vars> {
        let compiled = out.join(recipe.compiled.as_deref().unwrap_or_default());
        Ok(self
            .vars_of(module.facts.kind)??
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
    ) -> Attempt<Prepared> {
        if module.facts.kind == ModuleKind::Http && guest.listen.is_none() {
            bail!(
                "it is a wasi:http handler, which answers requests and cannot be run as a command; \
                 measure it with `run --module FILE --request /`"
            );
        }
        // A kind of program that it cannot run at all is a better reason than a feature.
        if module.facts.kind.is_component()
            && let Some(failure) = refusal(&self.recipe_of(module), module)
        {
            return Ok(Err(failure));
        }
        if let Some(failure) = self.lacks(workspace, &module.facts.needs)? {
            return Ok(Err(failure));
        }
        let prepared = self.prepare(workspace, module)?;
        Ok(prepared.and_then(|prepared| prepared.launch.refusal(guest).map_or(Ok(prepared), Err)))
    }

    /// Compiles the module ahead if the recipe can, once per engine, module and CPU.
    pub fn prepare(&self, workspace: &Workspace, module: &Module) -> Attempt<Prepared> {
        let recipe = self.recipe_of(module);
        if let Some(failure) = refusal(&recipe, module) {
            return Ok(Err(failure));
        }
        if let Err(failure) = self.vars_of(module.facts.kind)? {
            return Ok(Err(failure));
        }
        let key = Sha256::of_value(&(self.identity.id(), &module.facts.sha256, host::cpu_key()));
        let name = format!("{}-{}", self.identity.runtime, key.short());
        let mut compilation = None;
        if recipe.prepare.iter().flatten().next().is_some() {
            match self.compile_once(workspace, &recipe, module, &name)? {
                Ok(done) => compilation = recipe.compiles_ahead().then_some(done),
                Err(failure) => return Ok(Err(failure)),
            }
        }
        let out = workspace.cache.peek(Bucket::Compiled, &name).join("out");
        let vars = self.module_vars(&recipe, module, &out)?;
        let run = recipe.run.clone().with_context(|| {
            let engine = self.identity.label();
            format!("{}: no recipe gives `run` for {engine}", self.runtime.label)
        })?;
        let caveats = self.component_caveats(&recipe, module);
        let launch = Launch::Wasm {
            recipe: Arc::new(recipe),
            run,
            vars,
            script: module.script.clone().map(|script| ScriptLaunch {
                script,
                search_path: self.script_path.clone(),
            }),
        };
        Ok(Ok(Prepared {
            launch,
            module: module.clone(),
            compilation,
            caveats,
        }))
    }
}
