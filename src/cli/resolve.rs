//! `wasmdig resolve`.

use anyhow::Result;
use serde_json::json;

use super::{app::App, selection::AsOf};
use crate::{
    model::selection::RuntimeSpec,
    report::table::Table,
    runtime::resolve::{Request, When},
    sys::progress::Progress,
};

/// Show the latest stable release of each runtime as of any date
///
/// That is the highest stable version published by the end of the day in UTC.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig resolve --as-of 2024-06-23,2025-06-23,2026-06-23
  wasmdig resolve -r wasmtime,node --as-of '23 June 2025' --offline --format json")]
pub struct Args {
    /// Which runtimes [default: all those of the study, and Deno]
    #[arg(short, long, value_name = "NAME,…", value_delimiter = ',')]
    runtime: Vec<RuntimeSpec>,
    #[command(flatten)]
    as_of: AsOf,
}

impl Args {
    pub fn run(self, app: &App) -> Result<()> {
        let (dates, context) = (self.as_of.dates(app)?, app.context()?);
        app.terminal.note(&format!(
            "a date means the end of that day in UTC, as {}T23:59:59Z",
            dates[dates.len() - 1]
        ));
        let wants = Request {
            runtimes: self.runtime,
            local: Vec::new(),
            when: When::Dates(dates),
            nearest: false,
        }
        .resolve(&context)?;
        let rows = wants.iter().map(|want| {
            let release = want.release();
            let version = release.map(|release| release.version.as_str()).or(app.format().is_prose().then_some("n/a"));
            json!({
                "runtime": want.runtime.name(), "as_of": want.dates.first().map(|(date, _)| date), "version": version,
                "published": release.map(|release| release.published), "basis": release.map(|release| release.basis),
            })
        });
        app.print(Table::of("runtime, as_of, version, published, basis", rows))
    }
}
