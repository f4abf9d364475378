//! Finding and running a package client.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use crate::{
    model::pin::{Client, Unobtainable},
    runtime::supplier::Supplier,
    sys::{
        files,
        process::{self, Finished, Job},
    },
};

const TIMEOUT: Duration = Duration::from_secs(30 * 60);
const COMPILE_TIMEOUT: Duration = Duration::from_secs(4 * 60 * 60);

/// The programs that can serve as this client, best first.
pub fn programs(client: Client) -> &'static [&'static str] {
    match client {
        Client::Npm => &["npm"],
        Client::Pip => &["pip3", "pip"],
        Client::Conda => &["micromamba", "mamba", "conda"],
        Client::Cargo => &["cargo"],
        Client::Go => &["go"],
    }
}

pub fn find(supplier: &Supplier, client: Client) -> Option<PathBuf> {
    let mut names = programs(client).iter();
    names.find_map(|name| process::find(name, &supplier.workspace.search_path))
}

pub fn check_online(supplier: &Supplier) -> Result<()> {
    ensure!(
        !supplier.policy.offline,
        Unobtainable("it is not in the cache, and --offline is set".into())
    );
    Ok(())
}

/// The strings among these values.
pub fn strings<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    let strings = values.into_iter().filter_map(Value::as_str);
    strings.map(str::to_owned).collect()
}

/// One call of a client, in the user's environment.
pub struct Call<'a> {
    supplier: &'a Supplier,
    client: Client,
    folder: &'a Path,
    env: BTreeMap<String, String>,
}

impl<'a> Call<'a> {
    /// A call with `folder` as its working directory.
    pub fn new(supplier: &'a Supplier, client: Client, folder: &'a Path) -> Self {
        Self {
            supplier,
            client,
            folder,
            env: BTreeMap::new(),
        }
    }

    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Runs the client, and gives how it ended.
    pub fn run(&self, arguments: &[&str]) -> Result<Finished> {
        check_online(self.supplier)?;
        let Some(program) = find(self.supplier, self.client) else {
            let reason = format!("{} is not on the PATH", programs(self.client).join(" or "));
            let note = format!("{reason}, so sources that need it are skipped");
            self.supplier.workspace.progress.note(&note);
            bail!(Unobtainable(reason));
        };
        let mut argv = vec![files::text_of(&program)?];
        argv.extend(arguments.iter().map(|argument| (*argument).to_owned()));
        let timeout = if self.client.compiles() {
            COMPILE_TIMEOUT
        } else {
            TIMEOUT
        };
        let mut job = Job::tool(argv, self.folder, timeout);
        job.env.extend(self.env.clone());
        let finished = job.run()?;
        finished.check_tool_disk()?;
        Ok(finished)
    }

    /// Runs the client, which must succeed, and gives what it printed.
    pub fn text(&self, arguments: &[&str]) -> Result<String> {
        let finished = self.run(arguments)?;
        if !finished.succeeded() {
            let command = format!("{} {}", self.client, arguments[0]);
            let reason = format!("`{command}` failed with {}", finished.summary());
            bail!(Unobtainable(reason));
        }
        Ok(finished.stdout.text)
    }

    pub fn json(&self, arguments: &[&str]) -> Result<Value> {
        serde_json::from_str(&self.text(arguments)?).map_err(|error| {
            let client = self.client;
            let reason = format!("{client} printed something other than JSON ({error})");
            Unobtainable(reason).into()
        })
    }
}
