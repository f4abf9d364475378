//! An installed runtime in one mode: compiling ahead, and the command that runs a module.

pub mod compile;
mod components;
pub mod failure;
pub mod flags;
mod forecast;
pub mod launch;
mod loader;
pub mod phases;
pub mod probe;
mod probe_modules;
pub mod profile;
pub mod provision;
mod scripts;
mod start;
pub mod twin;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, ensure};

use crate::{
    manifest::template::Vars,
    model::{
        digest::Sha256,
        feature::{Features, ModuleKind},
        pin::Unobtainable,
        record::EngineIdentity,
        version::Version,
    },
    runtime::{
        cpu,
        install::{self, Install, toolchain},
        manifest::Runtime,
        recipe::{Case, Machine, Recipe},
        resolve::RuntimeRequest,
        sources::download_vars,
        supplier::Supplier,
    },
    suite::module::Module,
    sys::{
        cache::Bucket,
        files,
        process::{Finished, Job},
        workspace::Workspace,
    },
};

#[derive(Clone)]
pub struct Engine {
    pub identity: EngineIdentity,
    /// The files of a local build, which may be replaced at any moment.
    pub local_files: Vec<PathBuf>,
    /// The programs and libraries that its recipes name.
    pub programs: Vec<PathBuf>,
    runtime: Arc<Runtime>,
    version: Version,
    machine: Machine,
    plain_kind: ModuleKind,
    /// The `PATH` of its scripts.
    script_path: String,
    /// The placeholders that are the same for every module.
    vars: Vars,
    component_vars: components::ComponentVars,
    zig_env: BTreeMap<String, String>,
}

/// A digest of how this case runs modules, known before anything is installed.
fn recipe_id(supplier: &Supplier, request: &RuntimeRequest, case: Case) -> String {
    let mut id = match request.programs.plain_kind() {
        ModuleKind::Script => request.runtime.kind_digest(case, ModuleKind::Script),
        _ => (request.runtime).stored_digest(case, &request.programs.topics),
    };
    if request.runtime.placeholders(case).contains(&"zig") {
        id += &format!("+zig{}", toolchain::zig_version(supplier));
    }
    id += &components::id_suffix(&request.programs, &request.runtime, case);
    // The digest covers a variant's flags. They are spelt out too, for whoever reads the results.
    if let Some(variant) = request.runtime.variants.get(case.mode) {
        id += &format!(" {variant}");
    }
    id
}

/// Copies a runtime's launchers side by side, and gives their folder.
fn launchers(supplier: &Supplier, runtime: &Runtime) -> Result<PathBuf> {
    let all: Vec<(&str, &String)> = runtime
        .files
        .iter()
        .filter_map(|(path, text)| Some((path.strip_prefix("launchers/")?, text)))
        .collect();
    let name = format!("launchers-{}", Sha256::of_value(&all).short());
    let is_whole =
        |entry: &Path| entry.exists() && all.iter().all(|(name, _)| entry.join(name).is_file());
    let cache = &supplier.workspace.cache;
    cache.entry(Bucket::Tools, &name, is_whole, |entry| {
        for (name, text) in &all {
            fs_err::write(entry.join(name), text)?;
        }
        Ok(())
    })
}

/// The value of a placeholder that depends on this machine, and is looked for only if it is used.
fn machine_value(supplier: &Supplier, runtime: &Runtime, name: &str) -> Result<Option<String>> {
    Ok(Some(match name {
        "wasmdig" => toolchain::wasmdig(supplier)?,
        "python" => toolchain::python(supplier)?,
        "zig" => toolchain::zig(supplier)?,
        "x86_level" => cpu::x86_level(&supplier.machine).to_owned(),
        _ => match name.split_once(':') {
            Some(("launcher", file)) => {
                ensure!(
                    runtime.files.contains_key(&format!("launchers/{file}")),
                    Unobtainable(format!(
                        "{} names the launcher {file}, which is not in manifests/launchers/. Put it \
                         there, or delete that manifest if it is a copy of one that wasmdig ships",
                        runtime.label
                    ))
                );
                files::text_of(&launchers(supplier, runtime)?.join(file))?
            }
            Some(("tool", tool)) => files::text_of(&install::tool::folder(
                supplier,
                tool,
                &runtime.tools[tool],
            )?)?,
            _ => return Ok(None),
        },
    }))
}

impl Engine {
    pub fn new(
        supplier: &Supplier,
        request: &RuntimeRequest,
        identity: EngineIdentity,
        install: &Install,
    ) -> Result<Self> {
        let runtime = &request.runtime;
        let version = identity.ordered_version();
        let case = Case {
            version: &version,
            machine: &supplier.machine,
            source: &identity.source,
            mode: &identity.mode,
        };
        let recipe = runtime.recipe(case, &Features::new());
        let mut vars = download_vars(&recipe, &version, &supplier.machine)
            .with("install", files::text_of(&install.root)?);
        for (name, path) in &install.programs {
            vars = vars.with(&format!("program:{name}"), files::text_of(path)?);
        }
        let plain_kind = request.programs.plain_kind();
        let placeholders = runtime.placeholders_for(case, plain_kind);
        for name in &placeholders {
            if let Some(value) = machine_value(supplier, runtime, name)? {
                vars = vars.with(name, value);
            }
        }
        let zig_env = if placeholders.contains(&"zig") {
            toolchain::zig_env(supplier)?
        } else {
            BTreeMap::new()
        };
        let component_vars =
            components::provide(supplier, &request.programs, runtime, case, &vars)?;
        let script_path = match plain_kind {
            ModuleKind::Script => {
                scripts::search_path(supplier, runtime.makers_name(), install.program())?
            }
            _ => supplier.workspace.search_path.clone(),
        };
        Ok(Self {
            identity,
            plain_kind,
            script_path,
            local_files: install.local_files.clone(),
            programs: install.programs.values().cloned().collect(),
            runtime: runtime.clone(),
            version,
            machine: supplier.machine.clone(),
            vars,
            component_vars,
            zig_env,
        })
    }

    fn case(&self) -> Case<'_> {
        Case {
            version: &self.version,
            machine: &self.machine,
            source: &self.identity.source,
            mode: &self.identity.mode,
        }
    }

    /// The recipe for a core module with these needs, or for a script if the workload is of those.
    fn recipe(&self, needs: &Features) -> Recipe {
        self.runtime.recipe_for(self.case(), self.plain_kind, needs)
    }

    /// The recipe for this very module or component.
    fn recipe_of(&self, module: &Module) -> Recipe {
        let facts = &module.facts;
        self.runtime
            .recipe_for(self.case(), facts.kind, &facts.needs)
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
        // Objects that Zig kept from an earlier step would shorten this one's time.
        if let Some(objects) = job.env.get_mut(toolchain::ZIG_OBJECTS) {
            *objects = files::text_of(scratch.path())?;
        }
        let finished = job.run()?;
        finished.check_disk(scratch.path())?;
        finished.check_tool_disk()?;
        Ok(finished)
    }
}
