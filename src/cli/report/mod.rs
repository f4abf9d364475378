//! `wasmdig report`: its flags, and the form to write in. `choice` picks the series.

mod choice;
pub mod site;

use std::{
    collections::BTreeMap,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use clap::ValueEnum;

use self::choice::{Choice, Contents};
use super::{app, app::App, history::HistoryArg, usage};
use crate::{
    manifest::ManifestFiles,
    report::{
        comparison,
        document::Section,
        page::{Page, image},
        sections::{
            self, flat,
            outline::{Medium, Outline},
            overview,
            subject::Subject,
        },
        table::Format,
        text::TextWriter,
    },
    suite::manifest::keys_of,
    sys::{files, progress::Progress},
};

/// Show stored results as tables, or as one offline page with charts
///
/// It runs nothing. For each suite, host and measure it shows the series with the most
/// figures; --host keeps to one host.
#[derive(clap::Args, Default)]
#[command(after_help = "\
Examples:
  wasmdig report
  wasmdig report -o report.html
  wasmdig report --history -o history.html
  wasmdig report --suite wasi -r wasmtime,node --format markdown
  wasmdig report --suite libsodium --measure time -o chart.svg")]
pub struct Args {
    /// Write to this file. Without --format its extension decides: html, md, csv, json, or svg for
    /// the chart alone
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    history: HistoryArg,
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

/// Adds what the suite's manifest says of it and of its benchmarks. A database may have come from
/// a machine with other suites, so a report does without.
fn describe(subject: &mut Subject, app: &App) {
    // The project measured the shipped suites, so no manifest of the user's home describes those.
    let home = match subject.credit {
        Some(_) => Some(PathBuf::from("/dev/null")),
        None => app.home().ok(),
    };
    let manifests = home.map(|home| ManifestFiles::new(&home, BTreeMap::new()));
    let keys = manifests.and_then(|manifests| keys_of(&manifests, &subject.results.series.suite));
    let Some(keys) = keys else { return };
    subject.about = keys.description;
    let described = keys
        .benchmark
        .into_iter()
        .filter_map(|(name, keys)| Some((name, keys.description?)));
    subject.descriptions = described.collect();
}

impl Args {
    /// Unless some were asked for, text and the chart show the feature set with the most figures.
    fn outlines<'a>(&self, subject: &'a Subject) -> Vec<Outline<'a>> {
        Outline::all(subject, !self.choice.features.is_empty())
    }

    fn write_text(&self, out: &mut dyn Write, contents: &Contents, format: Format) -> Result<()> {
        let mut writer = TextWriter::new(out, format);
        for subject in &contents.subjects {
            if subject.is_comparison() {
                writer.view(&comparison::view(subject))?;
                continue;
            }
            for outline in self.outlines(subject) {
                writer.view(&sections::view(&outline, Medium::Text))?;
            }
        }
        for view in overview::views(&contents.subjects, !self.choice.features.is_empty()) {
            writer.view(&view)?;
        }
        writer.sections(&[Section::text(&contents.footnote)])
    }

    fn write(&self, out: &mut dyn Write, contents: &Contents, form: Form) -> Result<()> {
        let Contents { subjects, footnote } = contents;
        match form {
            Form::Chart => {
                ensure!(
                    !subjects[0].is_comparison(),
                    "a comparison has no chart; write it as html, md, csv, json or txt"
                );
                image::write(out, &self.outlines(&subjects[0]))
            }
            Form::Whole(Format::Html) => {
                let mut text = Vec::new();
                self.write_text(&mut text, contents, Format::Table)?;
                Page::of(subjects).write(out, &String::from_utf8(text)?, footnote, &[])
            }
            Form::Whole(format @ (Format::Csv | Format::Json)) => {
                flat::rows(subjects).write(out, format)
            }
            Form::Whole(format) => self.write_text(out, contents, format),
        }
    }

    pub fn run(self, app: &App) -> Result<()> {
        if let Some(path) = &self.output {
            app.check_output(path)?;
        }
        let form = match (app.globals.format, &self.output) {
            (None, Some(path)) => form_of(path)?,
            _ => Form::Whole(app.format()),
        };
        let db = self.history.db(app)?;
        let (host, is_chart) = (app.globals.host.as_deref(), matches!(form, Form::Chart));
        let mut contents = db.reading(|| self.choice.load(&db, host, is_chart))?;
        for subject in &mut contents.subjects {
            subject.credit = self.history.credit(subject);
            describe(subject, app);
        }
        let footnote = &contents.footnote;
        let write = |out: &mut dyn Write| self.write(out, &contents, form);
        match &self.output {
            Some(path) => app::ignore_closed_pipe(files::replace(path, write))?,
            None => app.write_stdout(write)?,
        }
        let lacks_footnote = matches!(form, Form::Chart | Form::Whole(Format::Csv | Format::Json));
        if lacks_footnote && !footnote.is_empty() {
            app.terminal.note(footnote);
        }
        if let Some(path) = &self.output {
            app.terminal.note(&format!("wrote {}", path.display()));
        }
        Ok(())
    }
}
