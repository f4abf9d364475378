//! Reading how a runtime's process failed from its status and its output.

use crate::{
    manifest::text::Pattern,
    model::record::{Failure, Status},
    runtime::recipe::Recipe,
    sys::process::{End, Finished},
};

fn says(patterns: &Option<Vec<Pattern>>, finished: &Finished) -> Option<String> {
    let lines = finished
        .stderr
        .text
        .lines()
        .chain(finished.stdout.text.lines());
    let patterns = patterns.as_ref()?;
    lines
        .into_iter()
        .find(|line| patterns.iter().any(|pattern| pattern.regex.is_match(line)))
        .map(|line| line.trim().chars().take(300).collect())
}

/// How a runtime's process failed, if it did. `otherwise` is the status of a failure that the
/// recipe does not recognise.
pub fn failure_of(recipe: &Recipe, finished: &Finished, otherwise: Status) -> Option<Failure> {
    if let Some(line) = says(&recipe.fallback_output, finished) {
        return Some(Failure::new(
            Status::Unsupported,
            format!("it did not use the mode asked for: {line}"),
        ));
    }
    let status = match finished.end {
        End::Exited(0) => return None,
        End::TimedOut => Status::Timeout,
        End::NotStarted(_) => Status::CannotStart,
        _ if says(&recipe.unsupported_output, finished).is_some() => Status::Unsupported,
        _ => otherwise,
    };
    Some(Failure::new(status, finished.summary()))
}
