//! The error for a command line that is wrong in a way that clap cannot see.

/// Flags that do not go together, or a value that cannot be read: exit status 2, as for clap's own
/// errors.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(String);

pub fn usage(error: impl std::fmt::Display) -> anyhow::Error {
    UsageError(format!("{error:#}")).into()
}
