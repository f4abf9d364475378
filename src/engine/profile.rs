//! A runtime's commands as a profile needs them, and as someone without wasmdig would type them.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use anyhow::{Context, Result, anyhow};

use super::{Engine, launch::Launch};
use crate::{
    runtime::recipe::Case,
    suite::module::Module,
    sys::{files, workspace::Workspace},
};

/// How to run a module with the makers' program alone.
pub struct Standalone {
    /// The commands that come before the module is run.
    pub steps: Vec<Vec<String>>,
    pub launch: Launch,
    /// The launchers that the commands name, with their texts.
    pub launchers: BTreeMap<String, String>,
    /// The folder that is to hold the unpacked release, if the commands need more than its programs.
    pub release: Option<String>,
}

impl Engine {
    /// Gives a launch the recipe's `profile` flags. If compiling has some too, the module is
    /// compiled again, into the empty folder `out`.
    pub fn add_profiling(
        &self,
        workspace: &Workspace,
        launch: &mut Launch,
        out: &Path,
    ) -> Result<()> {
        let Launch::Wasm { recipe, vars, .. } = launch else {
            return Ok(());
        };
        let recipe = Arc::make_mut(recipe);
        let profiling = recipe.profile.clone().unwrap_or_default();
        if let Some(last) = recipe.prepare.iter_mut().flatten().last()
            && !profiling.prepare_flags.is_empty()
        {
            last.extend(profiling.prepare_flags);
            self.compile_into(workspace, recipe, vars, out)?
                .map_err(|failure| anyhow!("{failure}"))?;
            let compiled = out.join(recipe.compiled.as_deref().unwrap_or_default());
            *vars = std::mem::take(vars)
                .with("out", files::text_of(out)?)
                .with("compiled", files::text_of(&compiled)?);
        }
        recipe.flags.extend(profiling.flags);
        Ok(())
    }

    /// The commands for `module` under the name `file`, which write only to the folder `out`. They
    /// find their programs on the PATH, and all else in the working folder.
    pub fn standalone(&self, module: &Module, file: &str, out: &str) -> Result<Standalone> {
        let mut recipe = self.recipe_of(module);
        // A library that wasmdig loads stands for the program of the manifest's first source.
        if recipe.placeholders().any(|name| name == "wasmdig")
            && let Some(source) = self.runtime.spec.sources.first()
        {
            let case = Case {
                source: &source.name,
                ..self.case()
            };
            recipe = self.runtime.recipe(case, &module.facts.needs);
        }
        let compiled = recipe.compiled.as_deref().unwrap_or_default();
        let mut vars = (self.vars.clone())
            .with("module", file)
            .with("out", out)
            .with("scratch", out)
            .with("compiled", format!("{out}/{compiled}"));
        let mut launchers = BTreeMap::new();
        let mut release = None;
        for name in recipe.placeholders() {
            let value = match (name, name.split_once(':')) {
                (_, Some(("launcher", file))) => {
                    let text = self.runtime.files.get(&format!("launchers/{file}"));
                    launchers.extend(text.map(|text| (file.to_owned(), text.clone())));
                    file
                }
                (_, Some((_, program))) => program,
                ("install", _) => release.insert(format!("{out}-release")),
                ("python", _) => "python3",
                ("zig" | "wasmdig", _) => name,
                _ => continue,
            };
            vars = vars.with(name, value);
        }
        let with_flags = (vars.clone()).with_list("flags", vars.expand_all(&recipe.flags)?);
        let steps = recipe.prepare.iter().flatten();
        let steps = steps.map(|step| with_flags.expand_all(step));
        Ok(Standalone {
            steps: steps.collect::<Result<_>>()?,
            launch: Launch::Wasm {
                run: recipe.run.clone().context("no recipe gives `run`")?,
                recipe: Arc::new(recipe),
                vars,
                script: None,
            },
            launchers,
            release,
        })
    }
}
