//! Imported functions by which a module asks its host for the time.

use std::{fmt, str::FromStr};

use anyhow::{Context, Error, Result, bail};
use serde::{Deserialize, Serialize};
use wasmparser::{Import, ValType};

use super::{full_name, harness::Harness, parts::Parts, timing};
use crate::model::names::unknown;

/// Each unit, with its nanoseconds.
const UNITS: [(&str, u64); 4] = [
    ("ns", 1),
    ("us", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
];

/// An import that is to be a clock, written as `env.now=ms`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ImportedClock {
    import: String,
    unit: String,
    unit_ns: u64,
}

impl FromStr for ImportedClock {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text.rsplit_once('=').and_then(|(import, typed)| {
            let (unit, unit_ns) = UNITS.into_iter().find(|(unit, _)| *unit == typed)?;
            Some(Self {
                import: import.to_owned(),
                unit: unit.to_owned(),
                unit_ns,
            })
        });
        parts.with_context(|| {
            format!("`{text}` is not an import and one of ns, us, ms and s, as in `env.now=ms`")
        })
    }
}

impl TryFrom<String> for ImportedClock {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for ImportedClock {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}={}", self.import, self.unit)
    }
}

impl From<ImportedClock> for String {
    fn from(clock: ImportedClock) -> Self {
        clock.to_string()
    }
}

impl ImportedClock {
    pub(super) fn is(&self, import: &Import) -> bool {
        self.import == full_name(import)
    }

    /// Defines the harness's function for the imported `function`, and gives its name.
    pub(super) fn add(&self, harness: &mut Harness, function: u32) -> Result<String> {
        let signature = harness.module.signature(function)?;
        let (ns, unit_ns) = ("(call $since_origin)", self.unit_ns);
        let whole = format!("(i64.div_u {ns} (i64.const {unit_ns}))");
        let fraction = format!("(f64.div (f64.convert_i64_u {ns}) (f64.const {unit_ns}))");
        let value = match (signature.params(), signature.results()) {
            ([], [ValType::I32]) => format!("(result i32) (i32.wrap_i64 {whole})"),
            ([], [ValType::I64]) => format!("(result i64) {whole}"),
            ([], [ValType::F32]) => format!("(result f32) (f32.demote_f64 {fraction})"),
            ([], [ValType::F64]) => format!("(result f64) {fraction}"),
            _ => bail!(
                "`{}` cannot be a clock, which takes nothing and returns one number; leave it out \
                 of --clock",
                self.import
            ),
        };
        harness.add(format!("(func $clock{function} {value})"));
        Ok(format!("clock{function}"))
    }
}

pub(super) fn check_are_imported(parts: &Parts, clocks: &[ImportedClock]) -> Result<()> {
    for (place, clock) in clocks.iter().enumerate() {
        let name = &clock.import;
        if !parts.imported_functions().any(|import| clock.is(import)) {
            let known = parts.imported_functions().map(full_name);
            bail!(unknown("imported function", name, known));
        }
        if clocks[..place].iter().any(|other| other.import == *name) {
            bail!("`{name}` is given as a clock twice; keep one");
        }
    }
    Ok(())
}

/// Defines what the `clocks` read, and gives the instructions that set them to zero. Counted from
/// there, the time fits in a narrow number for as long as it can.
pub(super) fn add_origin(harness: &mut Harness, clocks: &[ImportedClock]) -> &'static str {
    if clocks.is_empty() {
        return "";
    }
    timing::add_clock(harness);
    harness.add(
        "(global $origin (mut i64) (i64.const 0))
         (func $since_origin (result i64) (call $since (global.get $origin)))",
    );
    "(global.set $origin (call $now))"
}
