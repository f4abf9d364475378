//! `wasmdig sql`.

use std::io::Read;

use anyhow::Result;

use super::{app, app::App, history::HistoryArg};
use crate::{
    report::table::RowWriter,
    sys::{
        files,
        progress::{Progress, Size},
    },
};

const MAX_QUERY_BYTES: u64 = 4 << 20;

/// Query the results with read-only SQL
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig sql 'SELECT runtime, year, version, slowdown, low, high FROM trend'
  wasmdig sql --history 'SELECT suite, runtime, version, slowdown FROM by_version'
  wasmdig sql \"SELECT name FROM sqlite_master WHERE type = 'view'\"
  wasmdig sql --format csv - < query.sql")]
pub struct Args {
    /// One SELECT, or `-` to read it from standard input
    #[arg(allow_hyphen_values = true)]
    query: String,
    #[command(flatten)]
    history: HistoryArg,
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

fn read_query() -> Result<String> {
    let mut bytes = Vec::new();
    std::io::stdin()
        .take(MAX_QUERY_BYTES + 1)
        .read_to_end(&mut bytes)?;
    anyhow::ensure!(
        bytes.len() as u64 <= MAX_QUERY_BYTES,
        "the query is over the limit of 4 MiB; check what is piped in"
    );
    files::decode(&bytes, "the query")
}

impl Args {
    pub fn run(self, app: &App) -> Result<()> {
        let query = match self.query.as_str() {
            "-" => read_query()?,
            _ => self.query,
        };
        let mut task = Some(app.terminal.task("running the query", Size::UsuallyBrief));
        let db = self.history.db(app)?;
        if db.reading(|| db.is_empty())? {
            note_no_results(app)?;
        }
        app.write_stdout(|out| {
            let writer = db.query(
                &query,
                |columns| RowWriter::new(out, app.format(), columns),
                |writer, row| {
                    // From the first row on, the time may be spent waiting for a pager.
                    task.take();
                    writer.row(row)
                },
            )?;
            writer.finish()
        })
    }
}
