//! `wasmdig runs`.

use anyhow::{Result, ensure};

use super::{app::App, history::HistoryArg, sql::note_no_results, usage::usage};
use crate::{
    model::selection::Shard,
    report::{
        document::{Cell, Grid, Row, Section},
        table::Table,
        words,
    },
    store::RunRow,
};

const COLUMNS: &str = "run_id, kind, suite, selection, host, state, rounds, shard, samples, \
                       control, excluded_because, warnings, control_low, control_high, series, \
                       snapshot, started_at, measure";
/// The columns that fit a terminal.
const SHORT_COLUMNS: [&str; 7] = [
    "run_id", "kind", "suite", "measure", "host", "state", "samples",
];

/// List runs, or set a disturbed one aside without deleting it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig runs
  wasmdig runs exclude last --reason 'a backup was running'")]
pub struct Args {
    #[command(subcommand)]
    action: Option<RunsAction>,
    #[command(flatten)]
    history: HistoryArg,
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
    let sentences: Vec<String> = remarks.iter().map(|one| words::capitalised(one)).collect();
    (!sentences.is_empty()).then(|| format!("{}: {}", run.run_id, sentences.join(". ")))
}

fn short_row(run: &RunRow) -> Row {
    let [measure, samples] = [run.measure.to_string(), run.samples.to_string()];
    let texts = [
        &run.run_id,
        &run.kind,
        &run.suite,
        &measure,
        &run.host,
        &run.state,
        &samples,
    ];
    Row::new("", texts.map(Cell::from))
}

impl Args {
    pub fn run(self, app: &App) -> Result<()> {
        ensure!(
            !self.history.is_set || matches!(self.action, None | Some(RunsAction::List)),
            usage("the project's runs can only be listed; leave out --history to change your own")
        );
        let changed = match &self.action {
            None | Some(RunsAction::List) => None,
            Some(RunsAction::Exclude { run, reason }) => {
                Some(app.db()?.set_excluded(run, Some(reason))?)
            }
            Some(RunsAction::Include { run }) => Some(app.db()?.set_excluded(run, None)?),
        };
        let db = self.history.db(app)?;
        let mut rows = db.reading(|| db.run_rows(None))?;
        rows.retain(|row| changed.as_ref().is_none_or(|run| run.run_id == row.run_id));
        if rows.is_empty() {
            note_no_results(app)?;
        }
        let table = Grid::fields(SHORT_COLUMNS, rows.iter().map(short_row));
        let section = Section::new("", "", table).with_notes(rows.iter().filter_map(remarks));
        app.print_either(&[section], Table::of(COLUMNS, rows))
    }
}
