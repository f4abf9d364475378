//! `--history`: reading the project's own results, which are in the program, in place of the user's.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::{app::App, ignored::is_typed, usage::usage};
use crate::{
    model::record::Host,
    report::{sections::subject::Subject, words},
    store::Db,
    sys::progress::Progress,
};

#[derive(Default, clap::Args)]
pub struct HistoryArg {
    /// Read the wasmdig project's own figures, which are built in, in place of your results
    #[arg(long = "history", id = "history", global = true)]
    pub is_set: bool,
}

/// A sentence on whose figures these are, and where they come from.
fn credit<'a>(hosts: &[Host], sources: impl Iterator<Item = &'a String>) -> String {
    let machine = |host: &Host| {
        let cores = words::count(host.cores as usize, "core");
        format!("{} ({cores}, {})", host.cpu, host.platform)
    };
    let machines = Vec::from_iter(hosts.iter().map(machine).collect::<BTreeSet<_>>());
    let mut text = format!(
        "These are the wasmdig project's figures, measured on {}",
        words::and(&machines)
    );
    let sources = Vec::from_iter(sources.collect::<BTreeSet<_>>());
    if !sources.is_empty() {
        text += &format!(" with runtimes from {}", words::and(&sources));
    }
    text + "."
}

impl HistoryArg {
    /// The database that the command reads.
    pub fn db(&self, app: &App) -> Result<Db> {
        if !self.is_set {
            return app.db_to_read();
        }
        ensure!(
            !is_typed(&app.typed, "db"),
            usage("--history reads the project's figures in place of a database; leave out --db")
        );
        let db = Db::open_history()?;
        app.terminal
            .note(&credit(&db.hosts()?, db.sources()?.iter()));
        Ok(db)
    }

    /// What a report says of a subject that is from the history, with only its own sources.
    pub fn credit(&self, subject: &Subject) -> Option<String> {
        let measured = subject.results.runtimes().flat_map(|line| line.measured());
        let sources = measured.map(|version| &version.key.source);
        self.is_set.then(|| credit(&subject.hosts, sources))
    }
}
