//! Reading how a runtime's process failed, and whose doing that was.

use anyhow::Result;

use crate::{
    manifest::text::Pattern,
    model::record::{Failure, Status},
    runtime::recipe::Recipe,
    sys::process::{End, Finished},
};

/// How often a process is tried before its failure stands.
pub const MAX_ATTEMPTS: usize = 3;

/// The first line of the process's output that matches one of the patterns.
fn matching_line(patterns: &Option<Vec<Pattern>>, finished: &Finished) -> Option<String> {
    let patterns = patterns.as_ref()?;
    let mut lines = finished
        .stderr
        .text
        .lines()
        .chain(finished.stdout.text.lines());
    let line = lines.find(|line| patterns.iter().any(|pattern| pattern.regex.is_match(line)))?;
    Some(line.trim().chars().take(300).collect())
}

/// The failure of a process that was killed from outside, which is no fault of its own.
pub fn killed(finished: &Finished) -> Option<Failure> {
    let waited_in_vain = finished.was_paused && finished.end == End::TimedOut;
    (finished.was_killed() || waited_in_vain)
        .then(|| Failure::new(Status::Interrupted, finished.summary()))
}

/// The failure of a process whose time says nothing, as it stood still for a while.
pub fn paused(finished: &Finished) -> Option<Failure> {
    let message = "it was paused, or the machine stood still, while it ran";
    finished
        .was_paused
        .then(|| Failure::new(Status::Interrupted, message))
}

/// How a runtime's process failed, if it did. `otherwise` is the status of a failure that the
/// recipe does not recognise.
pub fn failure_of(recipe: &Recipe, finished: &Finished, otherwise: Status) -> Option<Failure> {
    if let Some(failure) = killed(finished) {
        return Some(failure);
    }
    if let Some(line) = matching_line(&recipe.fallback_output, finished) {
        let message = format!("it did not use the mode asked for: {line}");
        return Some(Failure::new(Status::Unsupported, message));
    }
    let status = match finished.end {
        End::Exited(0) => return None,
        End::TimedOut => Status::Timeout,
        End::NotStarted(_) => Status::CannotStart,
        _ if matching_line(&recipe.unsupported_output, finished).is_some() => Status::Unsupported,
        _ => otherwise,
    };
    let mut message = finished.summary();
    let cause = matching_line(&recipe.cause_output, finished);
    if let Some(cause) = cause.filter(|cause| {
        !message
            .lines()
            .next()
            .is_some_and(|first| first.contains(cause))
    }) {
        message = format!("{cause} ({message})");
    }
    Some(Failure::new(status, message))
}

/// Work on an engine that may fail in two ways: with a [`Failure`], which is a result to be stored,
/// or with an error, which ends the command.
pub type Attempt<T> = Result<Result<T, Failure>>;

/// Tries again after a failure that may be bad luck. A failure stands once it has come twice, or at
/// once if the engine gave a reason or ran out of time. Interruptions get more attempts.
pub(super) fn persist<T>(mut attempt: impl FnMut() -> Attempt<T>) -> Attempt<T> {
    let mut seen = Vec::new();
    loop {
        let failure = match attempt()? {
            Ok(done) => return Ok(Ok(done)),
            Err(failure) => failure,
        };
        seen.push(failure.status);
        let needed = match failure.status {
            Status::Interrupted => MAX_ATTEMPTS,
            Status::Unsupported | Status::Timeout => 1,
            _ => 2,
        };
        if seen
            .iter()
            .filter(|status| **status == failure.status)
            .count()
            >= needed
        {
            return Ok(Err(failure));
        }
    }
}
