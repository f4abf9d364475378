//! How `run` and `backfill` end: what they say after the table, and their exit status.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use super::app::App;
use crate::{
    commands::run::{Outcome, Setback},
    model::{names::some_of, record::Status},
    report::{run::Summary, words},
    sys::progress::Progress,
};

/// A failure that does not displace a stored figure would otherwise go unseen.
fn warn_of_hidden(app: &App, setbacks: &[Setback], summary: &Summary) {
    for Setback {
        engine,
        feature_set,
        benchmark,
        failure,
        ..
    } in setbacks
    {
        if failure.status != Status::ReferenceFailed
            && summary.shows_value(engine, *feature_set, benchmark.as_ref())
        {
            let place = benchmark
                .as_ref()
                .map(|name| format!(" on {name}"))
                .unwrap_or_default();
            app.terminal.warn(&format!(
                "{} failed this time{place}, so its earlier figure stands ({}: {})",
                engine.label(),
                failure.status,
                words::brief(&failure.message)
            ));
        }
    }
}

/// Fails if the reference or an interruption has left a cell unmeasured.
fn check_work_done(setbacks: &[Setback]) -> Result<()> {
    let undone: Vec<&Setback> = setbacks.iter().filter(|one| one.leaves_work).collect();
    let Some(Setback {
        engine,
        benchmark,
        failure,
        ..
    }) = undone.first()
    else {
        return Ok(());
    };
    let names: BTreeSet<&String> = undone.iter().flat_map(|one| &one.benchmark).collect();
    let names = some_of(&Vec::from_iter(names), 4);
    let message = words::brief(&failure.message);
    if failure.status == Status::ReferenceFailed {
        bail!(
            "{message}. That leaves no new slowdown for {names}; mend the reference, and run the \
             same command again"
        );
    }
    bail!(
        "{} was interrupted each time it ran {} ({message}). The same command measures {names} \
         again; if it is killed again, it may be running out of memory",
        engine.label(),
        benchmark.as_deref().unwrap_or_default()
    )
}

/// `done` has an entry for each measure. One that some runtimes lack is no error, if another was had.
pub fn judge(app: &App, done: &[(Outcome, Summary)]) -> Result<()> {
    for (outcome, summary) in done {
        warn_of_hidden(app, &outcome.setbacks, summary);
    }
    let has_values = done.iter().any(|(_, summary)| summary.has_values());
    if has_values && done.iter().all(|(outcome, _)| !outcome.measured) {
        app.terminal
            .note("these figures were stored already; --again measures afresh");
    }
    // Each measure tries the same installs.
    let errors = done
        .iter()
        .map(|(outcome, _)| &outcome.errors)
        .max_by_key(|errors| errors.len());
    if let Some(errors) = errors.filter(|errors| !errors.is_empty()) {
        errors.iter().for_each(|error| app.terminal.error(error));
        bail!(
            "{} failed, and the rest was measured",
            words::count(errors.len(), "install")
        );
    }
    for (outcome, _) in done {
        check_work_done(&outcome.setbacks)?;
    }
    let points = done.iter().flat_map(|(_, summary)| summary.points());
    let statuses: BTreeSet<Status> = points.map(|point| point.status).collect();
    ensure!(
        !statuses.contains(&Status::ReferenceFailed) || statuses.contains(&Status::Ok),
        "nothing has a slowdown, as the reference failed; name another with --reference"
    );
    let mut steps: Vec<&str> = statuses.into_iter().filter_map(words::remedy).collect();
    steps.dedup();
    ensure!(
        has_values,
        "nothing could be measured, for the reasons above; {}",
        steps.join("; ")
    );
    Ok(())
}
