//! `wasmdig report`: choosing the series, and the form to write them in.

use std::{
    collections::BTreeSet,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;

use super::{app, app::App, usage};
use crate::{
    analysis::figures::{ByVersion, FeatureSupport, Line, RunRow},
    model::{
        names::{some_of, unknown},
        record::{Host, Series},
    },
    report::{
        page, sections,
        sections::{Medium, StoredSeries, model::Chapter, text},
        table,
        table::{Block, Format},
        words,
    },
    store::{Db, SeriesRow},
    sys::{files, progress::Progress},
};

/// Show stored results as tables, or as one offline page with charts
///
/// It reads the database alone. For each suite and host it shows the series with the most figures;
/// --host keeps to one host.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig report
  wasmdig report -o report.html
  wasmdig report --suite wasi -r wasmtime,node --format markdown
  wasmdig report --suite libsodium -o chart.svg")]
pub struct Args {
    /// Write to this file. Without --format its extension decides: html, md, csv, json, or svg for
    /// the trend chart alone
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Only this suite
    #[arg(long, value_name = "NAME")]
    suite: Option<String>,
    /// Only this series, by its id or the start of it
    #[arg(long, value_name = "ID")]
    series: Option<String>,
    /// Only these runtimes
    #[arg(short, long, value_name = "NAME[:MODE],…", value_delimiter = ',')]
    runtime: Vec<String>,
    /// Every series, and not only the fullest of each suite and host
    #[arg(long)]
    all: bool,
}

#[derive(Clone, Copy)]
enum Form {
    Whole(Format),
    Chart,
}

fn form_of(path: &Path) -> Result<Form> {
    let extension = path.extension().unwrap_or_default();
    let format = match extension.to_string_lossy().to_lowercase().as_str() {
        "svg" => return Ok(Form::Chart),
        "md" => Format::Markdown,
        "htm" => Format::Html,
        "" | "txt" => Format::Table,
        other => Format::from_str(other, true).map_err(|_| {
            usage(format!(
                "a report cannot be .{other}; choose html, svg, md, csv, json or txt"
            ))
        })?,
    };
    Ok(Form::Whole(format))
}

/// Whether `typed` is `NAME` or `NAME:MODE` of this runtime.
fn names_runtime(typed: &str, runtime: &str, mode: &str) -> bool {
    [runtime, &format!("{runtime}:{mode}")]
        .iter()
        .any(|name| name.eq_ignore_ascii_case(typed.trim()))
}

/// Whether `label` is this host, or a list of the hosts of several shards that includes it.
fn includes_host(label: &str, host: &str) -> bool {
    label == host || label.split('+').any(|one| one == host)
}

/// Keeps the rows whose `field` fits what was typed, if anything was. An error calls it a `kind`.
fn keep_matching(
    rows: &mut Vec<SeriesRow>,
    kind: &str,
    typed: Option<&str>,
    field: fn(&SeriesRow) -> &String,
    fits: fn(&str, &str) -> bool,
) -> Result<()> {
    let Some(typed) = typed else { return Ok(()) };
    let known: BTreeSet<String> = rows.iter().map(field).cloned().collect();
    rows.retain(|row| fits(field(row), typed));
    ensure!(!rows.is_empty(), unknown(kind, typed, known));
    Ok(())
}

/// Moves each series whose workload has since been rebuilt to the end, however many figures it has.
fn put_outdated_last(db: &Db, rows: Vec<SeriesRow>) -> Result<Vec<SeriesRow>> {
    let definitions: Vec<Series> = rows
        .iter()
        .map(|row| db.series(&row.series))
        .collect::<Result<_>>()?;
    let all = Vec::from_iter(rows.iter().zip(&definitions));
    let mut ordered = all.clone();
    ordered.sort_by_cached_key(|(row, series)| {
        all.iter().any(|(other, newer)| {
            other.host == row.host && other.last_run > row.last_run && newer.rebuilds(series)
        })
    });
    Ok(ordered.into_iter().map(|(row, _)| row.clone()).collect())
}

/// The rows that belong to no one series, which are read once for all of them.
struct SharedRows {
    hosts: Vec<Host>,
    runs: Vec<RunRow>,
    support: Vec<FeatureSupport>,
}

impl SharedRows {
    fn read(db: &Db) -> Result<Self> {
        Ok(Self {
            hosts: db.hosts()?,
            runs: db.all_rows()?,
            support: db.all_rows()?,
        })
    }

    fn stored_series(&self, db: &Db, row: &SeriesRow, title: String) -> Result<StoredSeries> {
        let ran_on = |host: &str| includes_host(&row.host, host);
        let hosts = self.hosts.iter().filter(|host| ran_on(&host.host));
        let runs = self
            .runs
            .iter()
            .filter(|run| run.series == row.series && ran_on(&run.host));
        let support = self.support.iter().filter(|probe| ran_on(&probe.host));
        Ok(StoredSeries {
            title,
            series: db.series(&row.series)?,
            hosts: hosts.cloned().collect(),
            figures: db.figures(&row.series, &row.host)?,
            runs: runs.cloned().collect(),
            support: support.cloned().collect(),
        })
    }
}

/// What a report shows.
struct Contents {
    all_series: Vec<StoredSeries>,
    /// A sentence on the series that are not shown, or nothing.
    footnote: String,
}

impl Contents {
    fn chapters(&self, medium: Medium) -> Vec<Chapter> {
        self.all_series
            .iter()
            .map(|stored| stored.chapter(medium))
            .collect()
    }

    fn write(&self, out: &mut dyn Write, form: Form) -> Result<()> {
        match form {
            Form::Chart => page::write_chart(out, &self.all_series[0]),
            Form::Whole(Format::Html) => page::write(
                out,
                &self.all_series,
                &self.chapters(Medium::Page),
                &self.footnote,
            ),
            Form::Whole(format @ (Format::Csv | Format::Json)) => {
                sections::rows(&self.all_series).write(out, format)
            }
            Form::Whole(format) => {
                let mut blocks = text::blocks(&self.chapters(Medium::Text), format);
                if !self.footnote.is_empty() {
                    blocks.push(Block::Text(self.footnote.clone()));
                }
                table::write_blocks(out, format, blocks)
            }
        }
    }
}

fn footnote(others: &[String], form: Form) -> String {
    if others.is_empty() {
        return String::new();
    }
    let advice = match form {
        Form::Chart => "Draw one with --series ID",
        Form::Whole(_) => "Show one with --series ID, or all with --all",
    };
    format!("Other series: {}. {advice}.", some_of(others, 6))
}

impl Args {
    fn wants(&self, runtime: &str, mode: &str) -> bool {
        let is_named = |typed: &String| names_runtime(typed, runtime, mode);
        self.runtime.is_empty() || self.runtime.iter().any(is_named)
    }

    /// Keeps the series that have one of the runtimes given with `-r`.
    fn keep_with_runtimes(&self, db: &Db, rows: &mut Vec<SeriesRow>) -> Result<()> {
        let has_line =
            |row: &SeriesRow, line: &Line| row.series == line.series && row.host == line.host;
        let points = db.all_rows::<ByVersion>()?;
        let mut lines = BTreeSet::from_iter(points.into_iter().map(|point| point.place.line));
        lines.retain(|line| rows.iter().any(|row| has_line(row, line)));
        for typed in &self.runtime {
            let is_named = |line: &Line| names_runtime(typed, &line.runtime, &line.mode);
            if !lines.iter().any(is_named) {
                let known = BTreeSet::from_iter(lines.iter().map(words::line));
                bail!(unknown("runtime", typed, known));
            }
        }
        lines.retain(|line| self.wants(&line.runtime, &line.mode));
        rows.retain(|row| lines.iter().any(|line| has_line(row, line)));
        Ok(())
    }

    /// The series that fit the flags, the one most worth showing first.
    fn candidates(&self, db: &Db, host: Option<&str>) -> Result<Vec<SeriesRow>> {
        ensure!(!db.is_empty()?, app::NO_RESULTS);
        let mut rows = db.series_with_figures()?;
        ensure!(
            !rows.is_empty(),
            "no finished `run` or `backfill` counts yet; `wasmdig runs` lists what is stored"
        );
        keep_matching(&mut rows, "host", host, |row| &row.host, includes_host)?;
        keep_matching(
            &mut rows,
            "suite",
            self.suite.as_deref(),
            |row| &row.suite,
            str::eq_ignore_ascii_case,
        )?;
        keep_matching(
            &mut rows,
            "series",
            self.series.as_deref(),
            |row| &row.series,
            |id, typed| id.starts_with(typed),
        )?;
        if !self.runtime.is_empty() {
            self.keep_with_runtimes(db, &mut rows)?;
        }
        put_outdated_last(db, rows)
    }

    fn load(&self, db: &Db, host: Option<&str>, form: Form) -> Result<Contents> {
        let candidates = self.candidates(db, host)?;
        let has_other_hosts = candidates.iter().any(|row| row.host != candidates[0].host);
        let shared = SharedRows::read(db)?;
        let mut all_series = Vec::new();
        let mut others = Vec::new();
        let mut seen = BTreeSet::new();
        for row in &candidates {
            let mut title = sections::title(&db.series(&row.series)?);
            if has_other_hosts {
                title += &format!(" on {}", row.host);
            }
            let is_first_of_suite = seen.insert((&row.suite, &row.host));
            let is_shown = match form {
                Form::Chart => all_series.is_empty(),
                Form::Whole(_) => self.all || self.series.is_some() || is_first_of_suite,
            };
            if is_shown {
                let mut stored = shared.stored_series(db, row, title)?;
                stored.narrow(|runtime, mode| self.wants(runtime, mode));
                all_series.push(stored);
            } else {
                others.push(format!("{} {title}", row.series));
            }
        }
        Ok(Contents {
            all_series,
            footnote: footnote(&others, form),
        })
    }

    pub fn run(self, app: &App) -> Result<()> {
        if let Some(path) = &self.output {
            app.check_output(path)?;
        }
        let form = match (app.globals.format, &self.output) {
            (None, Some(path)) => form_of(path)?,
            _ => Form::Whole(app.format()),
        };
        let db = app.db_to_read()?;
        let contents = db.reading(|| self.load(&db, app.globals.host.as_deref(), form))?;
        let write = |out: &mut dyn Write| contents.write(out, form);
        match &self.output {
            Some(path) => app::ignore_closed_pipe(files::replace(path, write))?,
            None => app.write_stdout(write)?,
        }
        let lacks_footnote = matches!(form, Form::Chart | Form::Whole(Format::Csv | Format::Json));
        if lacks_footnote && !contents.footnote.is_empty() {
            app.terminal.note(&contents.footnote);
        }
        if let Some(path) = &self.output {
            app.terminal.note(&format!("wrote {}", path.display()));
        }
        Ok(())
    }
}
