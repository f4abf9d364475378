//! `wasmdig merge`.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result};

use super::app::App;
use crate::{commands::merge, report::table::Table, sys::progress::Progress};

/// Add the results in other databases to this one
///
/// All of them are added or none, in any order, and adding one twice changes nothing. Another
/// machine's runs stay apart, but shards of one snapshot add up. --host names the new runs.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wasmdig merge shard-1.sqlite shard-2.sqlite --db all.sqlite")]
pub struct Args {
    #[arg(value_name = "DB", required = true)]
    databases: Vec<PathBuf>,
}

impl Args {
    pub fn run(self, app: &App) -> Result<()> {
        let db = app.db()?;
        let progress: Arc<dyn Progress> = app.terminal.clone();
        let merged = merge::merge(&db, &self.databases, app.globals.host.as_deref(), &progress)
            .context("nothing was merged")?;
        app.print(Table::of("database, runs_added, samples_added", merged))?;
        for row in db.reading(|| db.missing_shards())? {
            progress.warn(&format!(
                "{} on {} is missing shard {}, so its figures are partial; shards of other \
                 machines add up only if they are of one snapshot, or are merged under one --host",
                row.suite, row.host, row.missing_shards
            ));
        }
        Ok(())
    }
}
