//! An installed runtime in one mode: compiling ahead, and the command that runs a module.

pub mod launch;
pub mod probe;
pub mod provision;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context as _, Result};

use self::launch::{Guest, Launch};
use crate::{
    manifest::{template::Vars, text::Pattern},
    model::{
        digest::Sha256,
        feature::Features,
        record::{Compilation, Failure, Identity, Status},
        version::Version,
    },
    runtime::{
        context::Context,
        install::{Install, toolchain},
        manifest::Runtime,
        recipe::{Case, Recipe},
        sources::download_vars,
    },
    suite::build::Module,
    sys::{
        cache::{Bucket, Cache},
        files, host,
        process::{End, Finished, Job},
    },
};

const COMPILE_PATIENCE: Duration = Duration::from_secs(30 * 60);
const COMPILATION: &str = "compilation.json";

pub struct Engine {
    pub identity: Identity,
    runtime: Arc<Runtime>,
    version: Version,
    /// The placeholders that are the same for every module.
    vars: Vars,
    zig_env: std::collections::BTreeMap<String, String>,
}

/// A module made ready for an engine.
pub struct Prepared {
    pub launch: Launch,
    pub compilation: Option<Compilation>,
}

/// A digest of how this case runs modules, known before anything is installed.
pub fn recipe_id(context: &Context, runtime: &Runtime, case: Case) -> String {
    let digest = runtime.recipe_digest(case);
    if runtime.placeholders(case).contains(&"zig") {
        format!("{digest}+zig{}", toolchain::zig_version(context))
    } else {
        digest
    }
}

fn says(patterns: &Option<Vec<Pattern>>, finished: &Finished) -> Option<String> {
    let lines = finished
        .stderr
        .text
        .lines()
        .chain(finished.stdout.text.lines());
    let patterns = patterns.as_ref()?;
    lines
        .into_iter()
        .find(|line| patterns.iter().any(|pattern| pattern.regex.is_match(line)))
        .map(|line| line.trim().chars().take(300).collect())
}

/// How a runtime's process failed, if it did. `otherwise` is the status of a failure that the
/// recipe does not recognise.
pub fn failure_of(recipe: &Recipe, finished: &Finished, otherwise: Status) -> Option<Failure> {
    if let Some(line) = says(&recipe.fallback_output, finished) {
        return Some(Failure::new(
            Status::Unsupported,
            format!("it did not use the mode asked for: {line}"),
        ));
    }
    let status = match finished.end {
        End::Exited(0) => return None,
        End::TimedOut => Status::Timeout,
        End::NotStarted(_) => Status::CannotStart,
        _ if says(&recipe.unsupported_output, finished).is_some() => Status::Unsupported,
        _ => otherwise,
    };
    Some(Failure::new(status, finished.summary()))
}

/// Copies a runtime's launchers side by side, and gives their folder.
fn launchers(context: &Context, runtime: &Runtime) -> Result<PathBuf> {
    let all: Vec<(&str, &String)> = runtime
        .files
        .iter()
        .filter_map(|(path, text)| Some((path.strip_prefix("launchers/")?, text)))
        .collect();
    let whole =
        |entry: &Path| entry.exists() && all.iter().all(|(name, _)| entry.join(name).is_file());
    context.cache.entry(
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
        context: &Context,
        runtime: &Arc<Runtime>,
        identity: Identity,
        install: &Install,
    ) -> Result<Self> {
        let version = identity.ordered_version();
        let case = Case {
            version: &version,
            machine: &context.machine,
            source: &identity.source,
            mode: &identity.mode,
        };
        let mut vars = download_vars(
            &runtime.recipe(case, &Features::new()),
            &version,
            &context.machine,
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
                        files::text_of(&launchers(context, runtime)?.join(file))?,
                    )
                }
                ("python", _) => vars = vars.with(name, toolchain::python(context)?),
                ("zig", _) => {
                    (vars, zig_env) = (
                        vars.with(name, toolchain::zig(context)?),
                        toolchain::zig_env(context)?,
                    )
                }
                _ => {}
            }
        }
        Ok(Self {
            identity,
            runtime: runtime.clone(),
            version,
            vars,
            zig_env,
        })
    }

    fn recipe(&self, context: &Context, needs: &Features) -> Recipe {
        let Identity { source, mode, .. } = &self.identity;
        self.runtime.recipe(
            Case {
                version: &self.version,
                machine: &context.machine,
                source,
                mode,
            },
            needs,
        )
    }

    /// Runs one of the engine's own commands, which has no guest, in a scratch folder.
    fn run_step(
        &self,
        context: &Context,
        recipe: &Recipe,
        vars: &Vars,
        step: &[String],
        timeout: Duration,
    ) -> Result<Finished> {
        let scratch = context.cache.stage()?;
        let vars = vars
            .clone()
            .with("scratch", files::text_of(scratch.path())?);
        let vars = vars
            .clone()
            .with_list("flags", vars.expand_all(&recipe.flags)?);
        let mut job = Job::new(vars.expand_all(step)?, scratch.path(), timeout);
        job.env = launch::environment(context, recipe, &vars, scratch.path())?;
        job.env.extend(self.zig_env.clone());
        let finished = job.run()?;
        finished.check_disk()?;
        Ok(finished)
    }

    /// Runs the recipe's `prepare` steps, which write to `out`.
    fn compile(
        &self,
        context: &Context,
        recipe: &Recipe,
        module: &Module,
        out: &Path,
    ) -> Result<Result<Compilation, Failure>> {
        fs_err::create_dir(out)?;
        let vars = self.module_vars(recipe, module, out)?;
        let mut compile_ns = 0;
        for step in recipe.prepare.iter().flatten() {
            let finished = self.run_step(context, recipe, &vars, step, COMPILE_PATIENCE)?;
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

    fn module_vars(&self, recipe: &Recipe, module: &Module, out: &Path) -> Result<Vars> {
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
        context: &Context,
        module: &Module,
        guest: &Guest,
    ) -> Result<Result<Prepared, Failure>> {
        if let Some(failure) = self.lacks(context, &module.facts.needs)? {
            return Ok(Err(failure));
        }
        Ok(self
            .prepare(context, module)?
            .and_then(|prepared| prepared.launch.refusal(guest).map_or(Ok(prepared), Err)))
    }

    /// Compiles the module ahead if the recipe can, once per engine, module and CPU.
    fn prepare(&self, context: &Context, module: &Module) -> Result<Result<Prepared, Failure>> {
        let recipe = self.recipe(context, &module.facts.needs);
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
            let made = context
                .cache
                .entry(Bucket::Compiled, &name, whole, |entry| {
                    let compilation =
                        self.compile(context, &recipe, module, &entry.join("out"))??;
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
            &context.cache.peek(Bucket::Compiled, &name).join("out"),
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
