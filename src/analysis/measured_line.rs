//! The versions of one line that have a figure, and the benchmarks that they are compared on.

use super::{basis::Basis, cohort::Cohort, figures::Line, point::Point};

pub struct MeasuredLine<'a> {
    pub line: &'a Line,
    pub basis: Basis<'a>,
    /// Oldest first.
    pub points: Vec<&'a Point>,
}

impl<'a> MeasuredLine<'a> {
    /// One for each runtime, mode and feature set of the cohort.
    pub fn all(cohort: &'a Cohort<'a>) -> Vec<Self> {
        let of_line = |mut points: Vec<&'a Point>| {
            let line = &points[0].place.line;
            let basis = Basis::of(cohort, points.iter().copied());
            points.retain(|point| !basis.names(point).is_empty());
            Self {
                line,
                basis,
                points,
            }
        };
        cohort.lines().into_iter().map(of_line).collect()
    }
}
