//! The costs of an engine apart from running a guest's work: compiling, and its idle memory.

use std::time::Duration;

use anyhow::Result;

use super::{
    Engine,
    failure::{Attempt, failure_of},
    launch::{Guest, Launch},
    probe::TIMEOUT,
    probe_modules::probe_module,
};
use crate::{
    model::record::{Status, Usage},
    suite::{manifest::Blob, module},
    sys::{files, workspace::Workspace},
};

/// What compiling a module once took.
pub struct CompileCost {
    /// The times of all its steps, and the highest of their peaks.
    pub usage: Usage,
    pub size_bytes: u64,
    /// The command line of its last step.
    pub command: Vec<String>,
}

impl Launch {
    /// Whether its module was turned into something else before it could run.
    pub fn is_prepared(&self) -> bool {
        self.recipe().prepare.iter().flatten().next().is_some()
    }

    /// Whether it runs code that was compiled ahead of time.
    pub fn is_precompiled(&self) -> bool {
        self.recipe().compiles_ahead()
    }
}

impl Engine {
    /// Repeats the steps that made `launch` ready. They write to an empty folder, so nothing that
    /// an earlier time has left can speed them up.
    pub fn compile_afresh(
        &self,
        workspace: &Workspace,
        launch: &Launch,
        timeout: Duration,
    ) -> Attempt<CompileCost> {
        let mut cost = CompileCost {
            usage: Usage::default(),
            size_bytes: 0,
            command: Vec::new(),
        };
        let Launch::Wasm { recipe, vars, .. } = launch else {
            return Ok(Ok(cost));
        };
        let out = workspace.cache.stage()?;
        let product = out
            .path()
            .join(recipe.compiled.as_deref().unwrap_or_default());
        let vars = vars
            .clone()
            .with("out", files::text_of(out.path())?)
            .with("compiled", files::text_of(&product)?);
        for step in recipe.prepare.iter().flatten() {
            let finished = self.run_step(workspace, recipe, &vars, step, timeout)?;
            let failure = failure_of(recipe, &finished, Status::CompileError);
            if let Some(failure) = failure.or_else(|| super::failure::paused(&finished)) {
                return Ok(Err(failure));
            }
            cost.usage = cost.usage.then(finished.usage);
            cost.command = step.clone();
        }
        cost.size_bytes = files::size(&product);
        Ok(Ok(cost))
    }

    /// Its peak memory while it runs the smallest module, or none if that fails.
    pub fn idle_bytes(&self, workspace: &Workspace) -> Result<Option<f64>> {
        let smallest = module::load(&workspace.cache, &Blob::of(probe_module(None)))?;
        let Ok(prepared) = self.prepare(workspace, &smallest)? else {
            return Ok(None);
        };
        let scratch = workspace.cache.stage()?;
        let job = prepared
            .launch
            .job(workspace, &Guest::default(), scratch.path(), TIMEOUT)?;
        let finished = job.run()?;
        Ok(finished
            .succeeded()
            .then_some(finished.usage.max_rss_kib as f64 * 1024.0))
    }
}
