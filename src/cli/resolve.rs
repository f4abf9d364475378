//! `wasmdig resolve`.

use anyhow::Result;
use serde_json::json;

use super::{app::App, runtime_args::AsOfArgs};
use crate::{
    model::{pin::Release, selection::RuntimeSpec},
    report::table::Table,
    runtime::resolve::{RuntimeQuery, When},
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
    as_of: AsOfArgs,
}

impl Args {
    pub fn run(self, app: &App) -> Result<()> {
        let dates = self.as_of.dates(app)?;
        let supplier = app.supplier()?;
        app.terminal.note(&format!(
            "a date means the end of that day in UTC, as {}T23:59:59Z",
            dates[dates.len() - 1]
        ));
        let requests = RuntimeQuery {
            runtimes: self.runtime,
            local: Vec::new(),
            when: When::Dates(dates),
            nearest: false,
        }
        .resolve(&supplier)?;
        let rows = requests.iter().map(|request| {
            let release = request.release();
            let version = release.map(|release| release.version.as_str());
            json!({
                "runtime": request.runtime.name(),
                "as_of": request.dates.first().map(|(date, _)| date),
                "version": version.or(app.format().is_prose().then_some("n/a")),
                "published": release.and_then(Release::known_date),
                "basis": release.map(|release| release.basis),
            })
        });
        app.print(Table::of("runtime, as_of, version, published, basis", rows))
    }
}
