//! `wasmdig sql`.

use std::io::Read;

use anyhow::Result;

use super::{app, app::App};
use crate::{
    report::table::Writer,
    sys::{files, progress::Progress},
};

const MAX_QUERY_BYTES: u64 = 4 << 20;

/// Query the results with read-only SQL
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig sql 'SELECT runtime, year, version, slowdown, low, high FROM trend'
  wasmdig sql \"SELECT name FROM sqlite_master WHERE type = 'view'\"
  wasmdig sql --format csv - < query.sql")]
pub struct Args {
    /// One SELECT, or `-` to read it from standard input
    #[arg(allow_hyphen_values = true)]
    query: String,
}

/// A mistyped `--db` reads as empty, so a missing file is named.
pub fn note_no_results(app: &App) -> Result<()> {
    let path = app.db_path()?;
    if !path.exists() {
        app.terminal
            .note(&format!("there is no database {}", path.display()));
    }
    app.terminal.note(app::NO_RESULTS);
    Ok(())
}

impl Args {
    pub fn run(mut self, app: &App) -> Result<()> {
        if self.query == "-" {
            let mut bytes = Vec::new();
            std::io::stdin()
                .take(MAX_QUERY_BYTES + 1)
                .read_to_end(&mut bytes)?;
            anyhow::ensure!(
                bytes.len() as u64 <= MAX_QUERY_BYTES,
                "the query is over the limit of 4 MiB; check what is piped in"
            );
            self.query = files::decode(&bytes, "the query")?;
        }
        let (db, mut out) = (app.db_to_read()?, app::stdout());
        if db.reading(|| db.is_empty())? {
            note_no_results(app)?;
        }
        db.query(
            &self.query,
            |columns| Writer::new(&mut out, app.format(), columns),
            Writer::row,
        )?
        .finish()
    }
}
