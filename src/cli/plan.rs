//! What `--dry-run` prints.

use std::collections::BTreeSet;

use anyhow::Result;

use super::app::App;
use crate::{
    commands::{
        dry_run::{self, PlannedStep},
        measures::each_measure,
    },
    measure::{context::Settings, experiment::Experiment},
    report::{table::Table, words},
    runtime::supplier::Supplier,
    sys::progress::Progress,
};

const FIELDS: &str = "runtime, version, mode, as_of, stand_in, wanted_version, feature_set, source, \
    state, download, download_bytes, processes, estimated_s, message, measure";

pub fn print_for(app: &App, supplier: &Supplier, experiment: &mut Experiment) -> Result<()> {
    let host = app.host()?.host;
    let db = app.db_to_read()?;
    let plan = |settings: &Settings| {
        let mut experiment = experiment.clone();
        experiment.settings = settings.clone();
        dry_run::plan(supplier, &db, &host, &mut experiment)
    };
    let steps = each_measure(&experiment.settings, &experiment.workload, plan, |_| false)?;
    print(app, &steps.asked.concat())
}

pub fn print(app: &App, steps: &[PlannedStep]) -> Result<()> {
    let mut steps = dry_run::counted_once(steps);
    let is_of_time = steps
        .iter()
        .flat_map(|step| step.measure)
        .all(|measure| measure.is_time());
    let mut fetched = BTreeSet::new();
    for step in &mut steps {
        step.measure = step
            .measure
            .filter(|_| !is_of_time || !app.format().is_prose());
        // What is needed twice is downloaded once.
        if !fetched.insert((
            step.runtime.clone(),
            step.version.clone(),
            step.download.clone(),
        )) {
            step.download = None;
            step.download_bytes = None;
        }
    }
    app.print(Table::of(FIELDS, &steps))?;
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
