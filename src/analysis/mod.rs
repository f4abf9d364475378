//! From stored samples to one tree of results. All arithmetic on results happens here.
//!
//! The samples of one benchmark make a `cell`, and the cells of one configuration in one run make a
//! `measurement`. `standing` is the one rule for what counts as measured, and by it a `point` picks
//! the measurement that is in force for each benchmark.
//!
//! [`Results`] has a [`Line`] for each runtime, mode and feature set, a line has a
//! [`VersionResult`] for each version, and that has a [`Figure`] and a [`BenchmarkResult`] for each
//! benchmark. Two versions are only ever compared by [`Change::between`], and several are only
//! ranked by [`Ranking::of`].

mod basis;
mod benchmark;
mod builds;
mod calendar;
mod caveat;
mod cell;
mod change;
pub mod code;
pub mod comparison;
mod contest;
pub mod explanation;
mod figure;
pub mod finding;
mod flags;
mod hosts;
mod line;
mod measurement;
mod point;
pub mod profile;
mod quotient;
mod ranking;
pub mod repeat;
mod results;
mod scale;
pub mod search;
mod standing;
pub mod stats;
pub mod steps;
#[cfg(test)]
mod tests;
mod version;
mod wild;

pub use self::{
    benchmark::{BenchmarkResult, FailureRecord},
    builds::{BestBuild, Family},
    calendar::{AsOf, are_a_year_apart},
    caveat::{Caveat, Flag},
    change::Change,
    figure::{Amount, Coverage, Figure, Ratio},
    line::{ChangeKind, Line, LineChange},
    measurement::{Control, Measurement, RunResults},
    point::{LineId, Point, VersionKey, points_of},
    quotient::Route,
    ranking::{Doubt, Ranking},
    results::{Results, RunSummary},
    standing::Standing,
    version::VersionResult,
};

/// Raise this with any change to the rows that the same samples give. Summaries that carry a lower
/// number are rebuilt when their database is next opened.
pub const VERSION: u32 = 6;
