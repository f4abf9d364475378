//! How an attempt to measure something ended.

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use crate::model::names::Named;

/// How a process, or the attempt to get to one, ended. Only `ok` has a time.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Ok,
    Unavailable,
    CannotStart,
    Unsupported,
    CompileError,
    Crash,
    WrongOutput,
    Timeout,
    BelowResolution,
    /// A signal, a pause or the machine ended it, which says nothing about the runtime.
    Interrupted,
    /// It ran, but has no slowdown because the reference did not.
    ReferenceFailed,
}

impl std::str::FromStr for Status {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        Self::named("status", text)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{status}: {message}")]
pub struct Failure {
    pub status: Status,
    pub message: String,
}

impl Failure {
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
        }
    }
}
