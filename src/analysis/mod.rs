//! From stored samples to figures. All arithmetic on results happens here.
//!
//! Samples make up a `cell`, and the cells of one configuration in one run a `measurement`.
//! `standing` is the one rule for what counts as measured. By it a `point` picks, for each
//! benchmark, the measurement that is in force. A `cohort` is the points that may be compared, and
//! a `basis` is the benchmarks that they are compared on.

mod basis;
mod benchmarks;
mod builds;
mod calendar;
mod cell;
mod changes;
mod cohort;
pub mod comparison;
pub mod figures;
pub mod finding;
pub mod flags;
pub mod leaders;
mod lines;
pub mod measure_rows;
mod measured_line;
mod measurement;
mod measures;
pub mod pairs;
mod point;
pub mod profile;
mod ranking;
pub mod repeat;
mod scale;
pub mod search;
mod standing;
pub mod stats;
pub mod steps;

pub use self::{
    calendar::are_a_year_apart,
    cohort::points_of,
    measurement::{Measurement, RunResults},
    point::Point,
    standing::Standing,
};
use self::{
    figures::{ConfigurationKey, Figures},
    measure_rows::ChangeRow,
};
use crate::model::record::{Dated, Kind, Series};

/// Raise this with any change to what [`summarise`] gives for the same samples. Summaries that carry
/// a lower number are rebuilt when their database is next opened.
pub const VERSION: u32 = 4;

/// Every summary of a series. `runs` are its counted ones, and both they and `dates` are oldest first.
pub fn summarise(series: &Series, runs: Vec<RunResults>, dates: &[Dated]) -> Figures {
    let runs = scale::on_one_scale(series, runs);
    let cohorts = cohort::cohorts(series, &runs);
    let dates = calendar::Dates::new(dates, &runs);
    let comparisons = runs.iter().filter_map(|run| run.comparison_rows(series));
    let mut figures = Figures {
        controls: runs.iter().filter_map(|run| run.control(series)).collect(),
        dates: dates.rows(series, &cohorts),
        comparisons: comparisons.flatten().collect(),
        ..Figures::default()
    };
    for cohort in &cohorts {
        benchmarks::add_failures(cohort, &mut figures);
        if series.kind == Kind::Run {
            let calendar = dates.calendar(cohort);
            benchmarks::add_details(cohort, &mut figures);
            lines::add(cohort, &calendar, &mut figures);
            figures
                .changes
                .extend(changes::of_lines(cohort, &calendar, &|_| true));
            let winners = builds::add(cohort, &calendar, &mut figures);
            ranking::add(cohort, &calendar, &winners, &mut figures);
        }
    }
    measures::restate(series, figures)
}

/// The changes of kind `span` and `version` if only the versions that are `wanted` are looked at.
pub fn changes_among(
    series: &Series,
    runs: Vec<RunResults>,
    dates: &[Dated],
    wanted: &dyn Fn(&ConfigurationKey) -> bool,
) -> Vec<ChangeRow> {
    let runs = scale::on_one_scale(series, runs);
    let dates = calendar::Dates::new(dates, &runs);
    let cohorts = cohort::cohorts(series, &runs);
    let of_cohort = |cohort| changes::of_lines(cohort, &dates.calendar(cohort), wanted);
    cohorts.iter().flat_map(of_cohort).collect()
}
