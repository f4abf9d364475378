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

/// The next step after a failure that has left nothing measured.
fn advice(status: Status) -> Option<&'static str> {
    Some(match status {
        Status::Ok => return None,
        Status::Unavailable => {
            "`wasmdig doctor` checks the sources, and --nearest allows stand-ins"
        }
        Status::CannotStart => "give the runtime what it lacks to start, or choose another version",
        Status::Unsupported => "choose a later version, or a build with fewer features",
        Status::CompileError | Status::Crash | Status::WrongOutput => {
            "`wasmdig exec` runs a module once and shows all its output"
        }
        Status::Timeout => "a longer --timeout gives each process more time",
        Status::BelowResolution => "give the benchmark more work to time",
        Status::Interrupted | Status::ReferenceFailed => "run the same command again",
    })
}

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
            && summary.shows_time(engine, *feature_set, benchmark.as_ref())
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

pub fn judge(app: &App, outcome: &Outcome, summary: &Summary) -> Result<()> {
    warn_of_hidden(app, &outcome.setbacks, summary);
    if !outcome.measured && summary.has_times() {
        app.terminal
            .note("these figures were stored already; --again measures afresh");
    }
    for error in &outcome.errors {
        app.terminal.error(error);
    }
    let failed = words::count(outcome.errors.len(), "install");
    ensure!(
        outcome.errors.is_empty(),
        "{failed} failed, and the rest was measured"
    );
    check_work_done(&outcome.setbacks)?;
    let statuses: BTreeSet<Status> = summary.points().map(|point| point.status).collect();
    ensure!(
        !statuses.contains(&Status::ReferenceFailed) || statuses.contains(&Status::Ok),
        "nothing has a slowdown, as the reference failed; name another with --reference"
    );
    let mut steps: Vec<&str> = statuses.into_iter().filter_map(advice).collect();
    steps.dedup();
    ensure!(
        summary.has_times(),
        "nothing could be measured, for the reasons above; {}",
        steps.join("; ")
    );
    Ok(())
}
