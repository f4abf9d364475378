//! Turning a prepared program and what its guest needs into a process.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;

use super::{scripts::ScriptLaunch, twin};
use crate::{
    manifest::template::Vars,
    model::record::{Failure, Status},
    runtime::recipe::Recipe,
    suite::script::Script,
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
    /// The real paths of the user's folders, each with the copy that stands for it in `dirs`.
    pub copied_from: Vec<(PathBuf, PathBuf)>,
    /// If it is a script, the copy of its own folder that this process has.
    pub script_copy: Option<PathBuf>,
    /// What it is told as a server, if it is one.
    pub listen: Option<Listen>,
}

/// The loopback port that a server is to listen on, and its number of worker threads.
#[derive(Debug, Clone, Copy)]
pub struct Listen {
    pub port: u16,
    pub threads: u32,
}

impl Listen {
    /// For the commands of a server's recipe that do not start the server.
    pub(super) const NOWHERE: Self = Self {
        port: 0,
        threads: 1,
    };

    pub(super) fn add_to(self, vars: Vars) -> Vars {
        vars.with("port", self.port.to_string())
            .with("threads", self.threads.to_string())
    }
}

#[derive(Debug, Clone)]
pub enum Launch {
    Native(PathBuf),
    Wasm {
        recipe: Arc<Recipe>,
        run: Vec<String>,
        vars: Vars,
        script: Option<ScriptLaunch>,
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

    pub fn script(&self) -> Option<&Script> {
        match self {
            Self::Wasm { script, .. } => Some(&script.as_ref()?.script),
            Self::Native(_) => None,
        }
    }

    /// Whether its program sees this machine's paths, in place of a guest's.
    pub fn is_unsandboxed(&self) -> bool {
        matches!(self, Self::Native(_)) || self.script().is_some()
    }

    /// Why this guest cannot be given what it needs.
    pub fn refusal(&self, guest: &Guest) -> Option<Failure> {
        let Self::Wasm {
            recipe,
            script: None,
            ..
        } = self
        else {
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
            (
                recipe.max_vars.is_some_and(|most| guest.env.len() > most),
                "set as many variables as this guest has",
            ),
            (
                guest.listen.is_some_and(|listen| listen.threads > 1)
                    && !recipe.placeholders().any(|name| name == "threads"),
                "start several worker threads; --copies starts several servers",
            ),
        ];
        lacks.iter().find(|(lacking, _)| *lacking).map(|(_, what)| {
            Failure::new(
                Status::Unsupported,
                format!("its recipe has no way to {what}"),
            )
        })
    }

    /// The files that its command line names, apart from any that the guest is given.
    pub fn files(&self, workspace: &Workspace) -> Result<Vec<PathBuf>> {
        let job = self.job(workspace, &Guest::default(), Path::new("/"), Duration::ZERO)?;
        let paths = job.argv.into_iter().map(PathBuf::from);
        Ok(paths
            .filter(|path| path.is_absolute() && path.is_file())
            .collect())
    }

    pub fn job(
        &self,
        workspace: &Workspace,
        guest: &Guest,
        scratch: &Path,
        timeout: Duration,
    ) -> Result<Job> {
        let mut job = Job::new(Vec::new(), scratch, timeout);
        job.stdin = guest.stdin.clone();
        match self {
            Self::Native(path) => {
                job.argv = vec![files::text_of(path)?];
                job.env = workspace.child_env(scratch);
                twin::arrange(&mut job, guest, scratch)?;
                if let Some(Listen { port, threads }) = guest.listen {
                    job.env.insert("PORT".to_owned(), port.to_string());
                    job.env.insert("THREADS".to_owned(), threads.to_string());
                }
            }
            Self::Wasm {
                recipe,
                run,
                vars,
                script,
            } => {
                let mut vars = vars.clone().with("scratch", files::text_of(scratch)?);
                if let Some(listen) = guest.listen {
                    vars = listen.add_to(vars);
                }
                let flags = vars.expand_all(&recipe.flags)?;
                let vars = vars.with_list("flags", flags);
                let vars = match script {
                    Some(script) => vars.with("module", files::text_of(&script.entry(guest))?),
                    None => vars
                        .with_list("dirs", dir_arguments(recipe, guest)?)
                        .with_list("vars", variable_arguments(recipe, guest)?)
                        .with_list("args", guest.args.clone()),
                };
                job.argv = vars.expand_all(run)?;
                job.env = environment(workspace, recipe, &vars, scratch)?;
                if let Some(script) = script {
                    script.arrange(&mut job, guest, scratch)?;
                }
            }
        }
        Ok(job)
    }
}

fn dir_arguments(recipe: &Recipe, guest: &Guest) -> Result<Vec<String>> {
    let mut arguments = Vec::new();
    for (host, path) in &guest.dirs {
        let vars = Vars::default()
            .with("host", files::text_of(host)?)
            .with("guest", path);
        arguments.extend(vars.expand_all(recipe.dir.as_deref().unwrap_or_default())?);
    }
    Ok(arguments)
}

fn variable_arguments(recipe: &Recipe, guest: &Guest) -> Result<Vec<String>> {
    let mut arguments = Vec::new();
    for (name, value) in &guest.env {
        let vars = Vars::default().with("name", name).with("value", value);
        arguments.extend(vars.expand_all(recipe.var.as_deref().unwrap_or_default())?);
    }
    Ok(arguments)
}
