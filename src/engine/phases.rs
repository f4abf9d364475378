//! The costs of an engine apart from running a guest's work: compiling, and its idle memory.

use std::path::PathBuf;

use anyhow::Result;

use super::{
    Engine,
    compile::CompileCost,
    failure::Attempt,
    launch::{Guest, Launch},
    probe::TIMEOUT,
};
use crate::sys::workspace::Workspace;

impl Launch {
    /// Whether its module was turned into something else before it could run.
    pub fn is_prepared(&self) -> bool {
        self.recipe().prepare.iter().flatten().next().is_some()
    }

    /// Whether it runs code that was compiled ahead of time.
    pub fn is_precompiled(&self) -> bool {
        self.recipe().compiles_ahead()
    }

    /// The file of machine code that a process may be given a copy of. A twin outside the cache may
    /// look for files by its own path, so it has none.
    pub fn own_code(&self, workspace: &Workspace) -> Option<PathBuf> {
        let path = match self {
            Self::Native(path) => path.clone(),
            Self::Wasm { vars, .. } if self.is_precompiled() => {
                vars.expand("{compiled}").ok()?.into()
            }
            Self::Wasm { .. } => return None,
        };
        (path.starts_with(workspace.cache.root()) && path.is_file()).then_some(path)
    }
}

impl Engine {
    /// Zig compiles a file of C on one thread. Runtimes' own compilers use many.
    pub fn compiles_on_one_core(&self) -> bool {
        !self.zig_env.is_empty()
    }

    /// Repeats the steps that made `launch` ready. They write to an empty folder, so nothing that
    /// an earlier time has left can speed them up.
    pub fn compile_afresh(&self, workspace: &Workspace, launch: &Launch) -> Attempt<CompileCost> {
        let Launch::Wasm { recipe, vars, .. } = launch else {
            return Ok(Ok(CompileCost::default()));
        };
        let out = workspace.cache.stage()?;
        let cost = self.compile_into(workspace, recipe, vars, out.path())?;
        Ok(cost.and_then(|mut cost| cost.pause.take().map_or(Ok(cost), Err)))
    }

    /// Its peak memory while it runs the smallest module, or none if that fails.
    pub fn idle_bytes(&self, workspace: &Workspace) -> Result<Option<f64>> {
        let smallest = self.smallest_program(&workspace.cache)?;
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
