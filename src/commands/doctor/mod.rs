//! `doctor`: what stands in the way of measuring, on this machine or upstream.

pub mod releases;
pub mod setup;

use anyhow::Result;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Ok,
    /// It limits what can be done.
    Warning,
    /// It must be mended.
    Error,
}

/// The outcome of one check.
#[derive(Debug, Serialize)]
pub struct Diagnosis {
    pub check: &'static str,
    pub name: String,
    pub status: Severity,
    pub detail: String,
}

impl Diagnosis {
    pub fn new(
        check: &'static str,
        name: &str,
        status: Severity,
        detail: impl Into<String>,
    ) -> Self {
        Self {
            check,
            name: name.to_owned(),
            status,
            detail: detail.into(),
        }
    }

    /// `trouble` is the status if `found` is an error.
    pub fn of(check: &'static str, name: &str, trouble: Severity, found: Result<String>) -> Self {
        match found {
            Ok(detail) => Self::new(check, name, Severity::Ok, detail),
            Err(error) => Self::new(check, name, trouble, format!("{error:#}")),
        }
    }
}
