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
    analysis::figures::{ByVersion, FeatureSupport, RunRow},
    model::{
        names::{some_of, unknown},
        record::Series,
    },
    report::{
        page, sections,
        sections::{Medium, Subject, text},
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
    /// Write to this file. Without --format its extension decides: html, md, csv, json, or svg for the trend chart alone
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
    Ok(
        match path
            .extension()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase()
            .as_str()
        {
            "svg" => Form::Chart,
            "md" => Form::Whole(Format::Markdown),
            "htm" => Form::Whole(Format::Html),
            "" | "txt" => Form::Whole(Format::Table),
            other => Form::Whole(Format::from_str(other, true).map_err(|_| {
                usage(format!(
                    "a report cannot be .{other}; choose html, svg, md, csv, json or txt"
                ))
            })?),
        },
    )
}

/// Whether `typed` is `NAME` or `NAME:MODE` of this runtime.
fn names(typed: &str, runtime: &str, mode: &str) -> bool {
    [runtime, &format!("{runtime}:{mode}")]
        .iter()
        .any(|name| name.eq_ignore_ascii_case(typed.trim()))
}

impl Args {
    fn wants(&self, runtime: &str, mode: &str) -> bool {
        self.runtime.is_empty() || self.runtime.iter().any(|typed| names(typed, runtime, mode))
    }

    /// The series that fit the flags, the one most worth showing first.
    fn candidates(&self, db: &Db, host: Option<&str>) -> Result<Vec<SeriesRow>> {
        ensure!(!db.is_empty()?, app::NO_RESULTS);
        let mut rows = db.series_with_figures()?;
        ensure!(
            !rows.is_empty(),
            "no finished `run` or `backfill` counts yet; `wasmdig runs` lists what is stored"
        );
        let mut keep = |kind,
                        typed: Option<&str>,
                        field: fn(&SeriesRow) -> &String,
                        fits: fn(&str, &str) -> bool| {
            let Some(typed) = typed else { return Ok(()) };
            let known: BTreeSet<String> = rows.iter().map(field).cloned().collect();
            rows.retain(|row| fits(field(row), typed));
            if rows.is_empty() {
                Err(unknown(kind, typed, known))
            } else {
                Ok(())
            }
        };
        keep(
            "host",
            host,
            |row| &row.host,
            |label, typed| label == typed || label.split('+').any(|host| host == typed),
        )?;
        keep(
            "suite",
            self.suite.as_deref(),
            |row| &row.suite,
            |suite, typed| suite.eq_ignore_ascii_case(typed),
        )?;
        keep(
            "series",
            self.series.as_deref(),
            |row| &row.series,
            |id, typed| id.starts_with(typed),
        )?;
        if !self.runtime.is_empty() {
            let mut lines: BTreeSet<_> = db
                .all_rows::<ByVersion>()?
                .into_iter()
                .map(|point| point.place.line)
                .collect();
            lines.retain(|line| {
                rows.iter()
                    .any(|row| (&row.series, &row.host) == (&line.series, &line.host))
            });
            if let Some(typed) = self.runtime.iter().find(|typed| {
                !lines
                    .iter()
                    .any(|line| names(typed, &line.runtime, &line.mode))
            }) {
                bail!(unknown(
                    "runtime",
                    typed,
                    BTreeSet::from_iter(lines.iter().map(words::line))
                ));
            }
            lines.retain(|line| self.wants(&line.runtime, &line.mode));
            rows.retain(|row| {
                lines
                    .iter()
                    .any(|line| (&row.series, &row.host) == (&line.series, &line.host))
            });
        }
        // A workload that has been rebuilt gives way to its latest build, however full its past.
        let definitions: Vec<Series> = rows
            .iter()
            .map(|row| db.series(&row.series))
            .collect::<Result<_>>()?;
        let all = Vec::from_iter(rows.iter().zip(&definitions));
        let is_outdated = |(row, series): &(&SeriesRow, &Series)| {
            all.iter().any(|(other, newer)| {
                other.host == row.host && other.last_run > row.last_run && newer.rebuilds(series)
            })
        };
        let (outdated, current): (Vec<_>, Vec<_>) = all.iter().copied().partition(is_outdated);
        Ok(current
            .into_iter()
            .chain(outdated)
            .map(|(row, _)| row.clone())
            .collect())
    }

    /// The series to show, and a sentence on those passed over.
    fn load(&self, db: &Db, host: Option<&str>, form: Form) -> Result<(Vec<Subject>, String)> {
        let (candidates, mut seen) = (self.candidates(db, host)?, BTreeSet::new());
        let (shown, others): (Vec<&SeriesRow>, Vec<_>) =
            candidates.iter().partition(|row| match form {
                Form::Chart => std::ptr::eq(*row, &candidates[0]),
                Form::Whole(_) => {
                    self.all || self.series.is_some() || seen.insert((&row.suite, &row.host))
                }
            });
        let (hosts, runs, support) = (
            db.hosts()?,
            db.all_rows::<RunRow>()?,
            db.all_rows::<FeatureSupport>()?,
        );
        let has_other_hosts = candidates.iter().any(|row| row.host != candidates[0].host);
        let title = |row: &SeriesRow| -> Result<String> {
            let title = sections::title(&db.series(&row.series)?);
            Ok(if has_other_hosts {
                format!("{title} on {}", row.host)
            } else {
                title
            })
        };
        let subject = |row: &&SeriesRow| {
            let ran_on =
                |host: &String| *host == row.host || row.host.split('+').any(|one| one == host);
            let mut subject = Subject {
                title: title(row)?,
                series: db.series(&row.series)?,
                hosts: hosts
                    .iter()
                    .filter(|host| ran_on(&host.host))
                    .cloned()
                    .collect(),
                figures: db.figures(&row.series, &row.host)?,
                runs: runs
                    .iter()
                    .filter(|run| run.series == row.series && ran_on(&run.host))
                    .cloned()
                    .collect(),
                support: support
                    .iter()
                    .filter(|probe| ran_on(&probe.host))
                    .cloned()
                    .collect(),
            };
            subject.narrow(|runtime, mode| self.wants(runtime, mode));
            Ok(subject)
        };
        let others: Vec<String> = others
            .iter()
            .map(|row| Ok(format!("{} {}", row.series, title(row)?)))
            .collect::<Result<_>>()?;
        let how = match form {
            Form::Chart => "Draw one with --series ID",
            Form::Whole(_) => "Show one with --series ID, or all with --all",
        };
        let footnote = if others.is_empty() {
            String::new()
        } else {
            format!("Other series: {}. {how}.", some_of(&others, 6))
        };
        Ok((shown.iter().map(subject).collect::<Result<_>>()?, footnote))
    }

    pub fn run(self, app: &App) -> Result<()> {
        self.output
            .iter()
            .try_for_each(|file| app.check_output(file))?;
        let by_name = || form_of(self.output.as_deref().unwrap_or(Path::new("")));
        let form = app
            .globals
            .format
            .map_or_else(by_name, |format| Ok(Form::Whole(format)))?;
        let db = app.db_to_read()?;
        let (subjects, footnote) =
            db.reading(|| self.load(&db, app.globals.host.as_deref(), form))?;
        let write = |out: &mut dyn Write| {
            let chapters =
                |medium| Vec::from_iter(subjects.iter().map(|subject| subject.chapter(medium)));
            match form {
                Form::Chart => page::write_chart(out, &subjects[0])?,
                Form::Whole(Format::Html) => {
                    page::write(out, &subjects, &chapters(Medium::Page), &footnote)?
                }
                Form::Whole(format @ (Format::Csv | Format::Json)) => {
                    sections::rows(&subjects).write(out, format)?
                }
                Form::Whole(format) => {
                    let mut blocks = text::blocks(&chapters(Medium::Text), format);
                    blocks.extend((!footnote.is_empty()).then(|| Block::Text(footnote.clone())));
                    table::write_blocks(out, format, blocks)?;
                }
            }
            Ok(out.flush()?)
        };
        match &self.output {
            Some(path) => app::ignore_closed_pipe(files::replace(path, write))?,
            None => app.write_stdout(write)?,
        }
        if !footnote.is_empty()
            && matches!(form, Form::Chart | Form::Whole(Format::Csv | Format::Json))
        {
            app.terminal.note(&footnote);
        }
        self.output
            .iter()
            .for_each(|path| app.terminal.note(&format!("wrote {}", path.display())));
        Ok(())
    }
}
