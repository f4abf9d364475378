//! `wasmdig releases`.

use anyhow::Result;
use serde_json::json;

use super::app::App;
use crate::{
    report::table::Table,
    runtime::sources::listing::{ListQuery, Listing},
};

/// List a runtime's stable releases with their dates
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig releases wasmtime
  wasmdig releases bun --offline --format csv")]
pub struct Args {
    name: String,
    /// Ask upstream again, even if it answered within the hour
    #[arg(long)]
    refresh: bool,
}

impl Args {
    pub fn run(self, app: &App) -> Result<()> {
        let supplier = app.supplier()?;
        let runtime = supplier.catalog.runtime(&self.name.to_lowercase())?;
        let query = ListQuery {
            refresh: self.refresh,
            ..ListQuery::through(supplier.policy.today)
        };
        let listing = Listing::load(&supplier, runtime, &query)?;
        let rows = listing.releases.iter().map(|release| {
            json!({
                "runtime": runtime.name(),
                "version": release.version.as_str(),
                "published": release.published,
                "tag": release.tag,
                "basis": release.basis,
            })
        });
        app.print(Table::of("runtime, version, published, tag, basis", rows))
    }
}
