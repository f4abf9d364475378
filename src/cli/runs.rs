//! `wasmdig runs`.

use anyhow::Result;

use super::{app::App, sql::note_no_results};
use crate::{
    analysis::figures::RunRow,
    model::selection::Shard,
    report::{
        table::{Block, Table},
        words,
    },
};

const COLUMNS: &str = "run_id, kind, suite, selection, host, state, rounds, shard, samples, \
                       control, excluded_because, warnings, control_low, control_high, series, \
                       snapshot, started_at, measure";
/// The columns that fit a terminal.
const SHORT_COLUMNS: &str = "run_id, kind, suite, measure, host, state, samples";

/// List runs, or set a disturbed one aside without deleting it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig runs
  wasmdig runs exclude last --reason 'a backup was running'")]
pub struct Args {
    #[command(subcommand)]
    action: Option<RunsAction>,
}

#[derive(clap::Subcommand)]
enum RunsAction {
    /// List the runs, oldest first
    #[command(after_help = "Examples:\n  wasmdig runs list --format json")]
    List,
    /// Keep a run out of every figure; the next backfill measures its runtimes again
    #[command(
        after_help = "Examples:\n  wasmdig runs exclude last --reason 'a backup was running'"
    )]
    Exclude {
        /// Its id, the start of it, or `last`
        run: String,
        /// Why, for the record
        #[arg(long, default_value = "no reason given")]
        reason: String,
    },
    /// Take an excluded run back in
    #[command(after_help = "Examples:\n  wasmdig runs include last")]
    Include {
        /// Its id, the start of it, or `last`
        run: String,
    },
}

/// What there is to say of a run besides its row, if anything.
fn remarks(run: &RunRow) -> Option<String> {
    let mut remarks = Vec::new();
    if run.shard != Shard::WHOLE.to_string() {
        remarks.push(format!("it is shard {}", run.shard));
    }
    let reason = run.excluded_because.as_ref();
    remarks.extend(reason.map(|reason| format!("excluded because {reason}")));
    remarks.extend(run.each_warning().map(str::to_owned));
    let sentences = Vec::from_iter(remarks.iter().map(|remark| words::capitalised(remark)));
    (!sentences.is_empty()).then(|| format!("{}: {}", run.run_id, sentences.join(". ")))
}

impl Args {
    pub fn run(self, app: &App) -> Result<()> {
        let changed = match &self.action {
            None | Some(RunsAction::List) => None,
            Some(RunsAction::Exclude { run, reason }) => {
                Some(app.db()?.set_excluded(run, Some(reason))?)
            }
            Some(RunsAction::Include { run }) => Some(app.db()?.set_excluded(run, None)?),
        };
        let db = app.db_to_read()?;
        let mut rows: Vec<RunRow> = db.reading(|| db.all_rows())?;
        rows.retain(|row| changed.as_ref().is_none_or(|run| run.run_id == row.run_id));
        rows.sort_by(|a, b| a.run_id.cmp(&b.run_id));
        if rows.is_empty() {
            note_no_results(app)?;
        }
        let blocks = vec![
            Block::Table(Table::of(SHORT_COLUMNS, &rows)),
            Block::List(rows.iter().filter_map(remarks).collect()),
        ];
        app.print_either(blocks, Table::of(COLUMNS, rows))
    }
}
