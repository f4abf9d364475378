//! From stored samples to figures. All arithmetic on results happens here.

mod benchmarks;
mod builds;
mod cohort;
pub mod comparison;
pub mod figures;
mod lines;
mod point;
pub mod search;
pub mod stats;
pub mod steps;

use std::collections::HashMap;

use self::figures::Figures;
pub use self::point::RunResults;
use crate::model::record::{Dated, Kind, Series};

/// Raise this with any change to what [`summarise`] gives for the same samples. Summaries that carry
/// a lower number are rebuilt when their database is next opened.
pub const VERSION: u32 = 1;

/// Every summary of a series. `runs` are its counted ones, oldest first.
pub fn summarise(series: &Series, runs: &[RunResults], dates: &[Dated]) -> Figures {
    let mut figures = Figures {
        controls: runs.iter().filter_map(|run| run.control(series)).collect(),
        ..Figures::default()
    };
    let engines: HashMap<_, _> = runs
        .iter()
        .flat_map(|run| &run.parts)
        .map(|part| (part.engine.id(), &part.engine))
        .collect();
    for cohort in cohort::cohorts(series, runs) {
        benchmarks::add_failures(&cohort, &mut figures);
        if series.kind == Kind::Run {
            let calendar = cohort.calendar(dates, &engines);
            benchmarks::add_details(&cohort, &mut figures);
            lines::add(&cohort, &calendar, &mut figures);
            builds::add(&cohort, &calendar, &mut figures);
        }
    }
    figures
}
