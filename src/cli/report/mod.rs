//! `wasmdig report`: its flags, and the form to write in. `choice` picks the series.

mod choice;

use std::{
    collections::BTreeMap,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use clap::ValueEnum;

use self::choice::{Choice, Contents};
use super::{app, app::App, usage};
use crate::{
    manifest::ManifestFiles,
    report::{
        page::{Page, image},
        sections::{Medium, StoredSeries, flat, outline::Outline, text},
        table,
        table::{Block, Format},
    },
    store::Db,
    suite::manifest::keys_of,
    sys::{files, progress::Progress},
};

/// Show stored results as tables, or as one offline page with charts
///
/// It runs nothing. For each suite, host and measure it shows the series with the most
/// figures; --host keeps to one host.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig report
  wasmdig report -o report.html
  wasmdig report --suite wasi -r wasmtime,node --format markdown
  wasmdig report --suite libsodium --measure time -o chart.svg")]
pub struct Args {
    /// Write to this file. Without --format its extension decides: html, md, csv, json, or svg for
    /// the chart alone
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    choice: Choice,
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
fn describe(stored: &mut StoredSeries, app: &App) {
    let manifests = app
        .home()
        .map(|home| ManifestFiles::new(&home, BTreeMap::new()));
    let keys = manifests
        .ok()
        .and_then(|manifests| keys_of(&manifests, &stored.series.suite));
    let Some(keys) = keys else { return };
    stored.about = keys.description;
    let described = keys
        .benchmark
        .into_iter()
        .filter_map(|(name, keys)| Some((name, keys.description?)));
    stored.descriptions = described.collect();
}

impl Args {
    /// An outline for each feature set that is shown. Unless some were asked for, that is all of
    /// them on the page, and elsewhere the one with the most figures.
    fn outlines<'a>(&self, stored: &'a StoredSeries, medium: Medium) -> Vec<Outline<'a>> {
        let mut sets = stored.feature_sets();
        if medium == Medium::Text && self.choice.features.is_empty() {
            sets.truncate(1);
        }
        sets.into_iter()
            .map(|set| Outline::of(stored, set))
            .collect()
    }

    fn write_text(&self, out: &mut dyn Write, contents: &Contents, format: Format) -> Result<()> {
        let mut views = Vec::new();
        for stored in &contents.all_series {
            views.extend(stored.is_comparison().then(|| stored.comparison()));
            let outlines = self.outlines(stored, Medium::Text);
            views.extend(outlines.iter().map(|outline| outline.view(Medium::Text)));
        }
        let mut blocks = Vec::from_iter(views.iter().flat_map(|view| text::blocks(view, format)));
        blocks.extend(
            (!contents.footnote.is_empty()).then(|| Block::Text(contents.footnote.clone())),
        );
        table::write_blocks(out, format, blocks)
    }

    fn write_page(&self, out: &mut dyn Write, contents: &Contents, db: &Db) -> Result<()> {
        let mut page = Page::default();
        for stored in &contents.all_series {
            if stored.is_comparison() {
                page.add_comparison(stored);
            } else {
                let outlines = self.outlines(stored, Medium::Page);
                page.add(
                    &outlines,
                    Box::new(|wanted| db.pairs(&stored.series, wanted)),
                )?;
            }
        }
        let mut text = Vec::new();
        self.write_text(&mut text, contents, Format::Table)?;
        page.write(out, &String::from_utf8(text)?, &contents.footnote)
    }

    fn write(&self, out: &mut dyn Write, contents: &Contents, form: Form, db: &Db) -> Result<()> {
        match form {
            Form::Chart => {
                let stored = &contents.all_series[0];
                ensure!(
                    !stored.is_comparison(),
                    "a comparison has no chart; write it as html, md, csv, json or txt"
                );
                image::write(out, &self.outlines(stored, Medium::Text))
            }
            Form::Whole(Format::Html) => self.write_page(out, contents, db),
            Form::Whole(format @ (Format::Csv | Format::Json)) => {
                flat::rows(&contents.all_series).write(out, format)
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
        let db = app.db_to_read()?;
        // It is made in full first, so that a slow reader does not keep the database waiting.
        let mut report = Vec::new();
        let footnote = db.reading(|| {
            let mut contents = self.choice.load(
                &db,
                app.globals.host.as_deref(),
                matches!(form, Form::Chart),
            )?;
            for stored in &mut contents.all_series {
                describe(stored, app);
            }
            self.write(&mut report, &contents, form, &db)?;
            Ok(contents.footnote)
        })?;
        let write = |out: &mut dyn Write| Ok(out.write_all(&report)?);
        match &self.output {
            Some(path) => app::ignore_closed_pipe(files::replace(path, write))?,
            None => app.write_stdout(write)?,
        }
        let lacks_footnote = matches!(form, Form::Chart | Form::Whole(Format::Csv | Format::Json));
        if lacks_footnote && !footnote.is_empty() {
            app.terminal.note(&footnote);
        }
        if let Some(path) = &self.output {
            app.terminal.note(&format!("wrote {}", path.display()));
        }
        Ok(())
    }
}
