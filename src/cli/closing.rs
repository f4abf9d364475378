//! How `run` and `backfill` end: what they say after the table, and their exit status.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use super::{answer::Shown, app::App};
use crate::{
    commands::run::{RunOutcome, Setback},
    model::{names::some_of, record::Status},
    report::words,
    sys::progress::Progress,
};

/// A failure that does not displace a stored figure would otherwise go unseen.
fn warn_of_hidden(app: &App, setbacks: &[&Setback]) {
    for Setback {
        engine,
        benchmark,
        failure,
        ..
    } in setbacks
    {
        if failure.status != Status::ReferenceFailed {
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
    let names = some_of(&names.into_iter().collect::<Vec<_>>(), 4);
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

/// Fails if an install has failed its verification, or work is left undone.
pub fn check_complete(app: &App, outcomes: &[RunOutcome]) -> Result<()> {
    // Each measure tries the same installs.
    let errors = outcomes
        .iter()
        .map(|outcome| &outcome.errors)
        .max_by_key(|errors| errors.len());
    if let Some(errors) = errors.filter(|errors| !errors.is_empty()) {
        errors.iter().for_each(|error| app.terminal.error(error));
        bail!(
            "{} failed, and the rest was measured",
            words::count(errors.len(), "install")
        );
    }
    for outcome in outcomes {
        check_work_done(&outcome.setbacks)?;
    }
    Ok(())
}

/// There is an outcome for each measure. A measure that some runtimes lack is no error, if another
/// has values.
pub fn judge(app: &App, outcomes: &[RunOutcome], shown: &Shown) -> Result<()> {
    warn_of_hidden(app, &shown.hidden_setbacks);
    if shown.has_values && outcomes.iter().all(|outcome| !outcome.measured) {
        app.terminal
            .note("these figures were stored already; --again measures afresh");
    }
    check_complete(app, outcomes)?;
    let statuses = &shown.statuses;
    ensure!(
        !statuses.contains(&Status::ReferenceFailed) || statuses.contains(&Status::Ok),
        "nothing has a slowdown, as the reference failed; name another with --reference"
    );
    let mut steps: Vec<&str> = statuses.iter().copied().filter_map(words::remedy).collect();
    steps.dedup();
    ensure!(
        shown.has_values,
        "nothing could be measured, for the reasons above; {}",
        steps.join("; ")
    );
    Ok(())
}
