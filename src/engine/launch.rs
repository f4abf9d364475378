//! Turning a prepared program and what its guest needs into a process.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;

use crate::{
    manifest::template::Vars,
    model::record::{Failure, Status},
    runtime::recipe::Recipe,
    sys::{files, process::Job, workspace::Workspace},
};

/// What a program is given, whatever runs it.
#[derive(Debug, Clone, Default)]
pub struct Guest {
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub stdin: Option<PathBuf>,
    /// Host folders, and their paths in the guest.
    pub dirs: Vec<(PathBuf, String)>,
    /// Where a native twin must start for the guest's relative paths to hold, if not in scratch.
    pub native_cwd: Option<PathBuf>,
}

#[derive(Debug, Clone)]
pub enum Launch {
    Native(PathBuf),
    Wasm {
        recipe: Arc<Recipe>,
        run: Vec<String>,
        vars: Vars,
    },
}

pub(super) fn environment(
    workspace: &Workspace,
    recipe: &Recipe,
    vars: &Vars,
    scratch: &Path,
) -> Result<BTreeMap<String, String>> {
    let mut env = workspace.child_env(scratch);
    for (name, template) in &recipe.env {
        env.insert(name.clone(), vars.expand(template)?);
    }
    Ok(env)
}

impl Launch {
    pub fn recipe(&self) -> Arc<Recipe> {
        if let Self::Wasm { recipe, .. } = self {
            recipe.clone()
        } else {
            Arc::default()
        }
    }

    /// Why this guest cannot be given what it needs.
    pub fn refusal(&self, guest: &Guest) -> Option<Failure> {
        let Self::Wasm { recipe, .. } = self else {
            return None;
        };
        let lacks = [
            (
                !guest.dirs.is_empty() && recipe.dir.is_none(),
                "preopen a folder",
            ),
            (
                !guest.env.is_empty() && recipe.var.is_none(),
                "set a guest's variable",
            ),
        ];
        lacks.iter().find(|(lacking, _)| *lacking).map(|(_, what)| {
            Failure::new(
                Status::Unsupported,
                format!("its recipe has no way to {what}"),
            )
        })
    }

    pub fn job(
        &self,
        workspace: &Workspace,
        guest: &Guest,
        scratch: &Path,
        timeout: Duration,
    ) -> Result<Job> {
        let mut job = Job {
            stdin: guest.stdin.clone(),
            ..Job::new(Vec::new(), scratch, timeout)
        };
        match self {
            Self::Native(path) => {
                job.argv = [files::text_of(path)?]
                    .into_iter()
                    .chain(guest.args.iter().cloned())
                    .collect();
                job.env = workspace
                    .child_env(scratch)
                    .into_iter()
                    .chain(guest.env.clone())
                    .collect();
                job.cwd = guest.native_cwd.clone().unwrap_or(job.cwd);
            }
            Self::Wasm { recipe, run, vars } => {
                let (mut dirs, mut variables) = (Vec::new(), Vec::new());
                for (host, path) in &guest.dirs {
                    dirs.extend(
                        Vars::default()
                            .with("host", files::text_of(host)?)
                            .with("guest", path)
                            .expand_all(recipe.dir.as_deref().unwrap_or_default())?,
                    );
                }
                for (name, value) in &guest.env {
                    variables.extend(
                        Vars::default()
                            .with("name", name)
                            .with("value", value)
                            .expand_all(recipe.var.as_deref().unwrap_or_default())?,
                    );
                }
                let vars = vars.clone().with("scratch", files::text_of(scratch)?);
                let flags = vars.expand_all(&recipe.flags)?;
                let vars = vars
                    .with_list("flags", flags)
                    .with_list("dirs", dirs)
                    .with_list("vars", variables)
                    .with_list("args", guest.args.clone());
                (job.argv, job.env) = (
                    vars.expand_all(run)?,
                    environment(workspace, recipe, &vars, scratch)?,
                );
            }
        }
        Ok(job)
    }
}
