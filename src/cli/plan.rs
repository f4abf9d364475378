//! What `--dry-run` prints.

use anyhow::Result;

use super::app::App;
use crate::{
    commands::dry_run::{self, PlannedStep},
    measure::experiment::Experiment,
    report::{table::Table, words},
    runtime::supplier::Supplier,
    sys::progress::Progress,
};

const FIELDS: &str = "runtime, version, mode, as_of, stand_in, wanted_version, feature_set, source, \
    state, download, download_bytes, processes, estimated_s, message";

pub fn print_for(app: &App, supplier: &Supplier, experiment: &mut Experiment) -> Result<()> {
    let host = app.host()?.host;
    print(
        app,
        &dry_run::plan(supplier, &app.db_to_read()?, &host, experiment)?,
    )
}

pub fn print(app: &App, steps: &[PlannedStep]) -> Result<()> {
    app.print(Table::of(FIELDS, steps))?;
    let downloads = steps.iter().filter(|step| step.download.is_some()).count();
    let mut downloads = words::count(downloads, "download");
    let bytes: u64 = steps.iter().filter_map(|step| step.download_bytes).sum();
    if bytes > 0 {
        downloads += &format!(" of at least {}", words::size(bytes as f64));
    }
    let processes = steps.iter().map(|step| step.processes as usize).sum();
    let processes = words::count(processes, "process");
    let time = words::wait(steps.iter().map(|step| step.estimated_s as f64).sum());
    app.terminal.note(&format!(
        "{downloads}, and {processes}: about {time} of measuring, after any builds"
    ));
    Ok(())
}
