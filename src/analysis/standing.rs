//! The one rule for what counts as measured. Planning, resuming, dry runs and every view go by it.

use super::{cell::CellResult, measurement::Measurement};
use crate::model::record::{Failure, Method, Status};

/// What a run has shown about one benchmark on one configuration. A later run displaces an earlier
/// one only with a standing that is at least as high.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// The machine, a signal or chance may have cost it its figure, so it is tried again.
    Unsettled,
    /// It has no slowdown, and trying again would give the same.
    Lasting,
    Good,
}

/// Whether a runtime's failure was its own doing, and came every time.
fn is_lasting(cell: &CellResult) -> bool {
    let may_pass = [
        Status::Interrupted,
        Status::CannotStart,
        Status::Unavailable,
    ];
    !may_pass.contains(&cell.status()) && cell.flake.is_none()
}

impl Measurement {
    fn reference_standing(&self, benchmark: &str) -> Option<Standing> {
        let cell = self.reference.get(benchmark)?;
        Some(match cell.status() {
            Status::Ok => Standing::Good,
            Status::BelowResolution if is_lasting(cell) => Standing::Lasting,
            // What makes a native program fail is most likely something about the machine.
            _ if self.reference_is_native() || !is_lasting(cell) => Standing::Unsettled,
            _ => Standing::Lasting,
        })
    }

    /// None if this run did not measure the benchmark.
    pub fn standing(&self, benchmark: &str) -> Option<Standing> {
        let cell = self.cells.get(benchmark)?;
        let reference = self.reference_standing(benchmark);
        let copies = self.copies.get(benchmark);
        Some(match cell.status() {
            Status::Ok
                if copies.is_some_and(|copies| copies.outcome.is_err() && !is_lasting(copies)) =>
            {
                Standing::Unsettled
            }
            Status::Ok => reference.unwrap_or(Standing::Unsettled),
            _ if !is_lasting(cell) => Standing::Unsettled,
            Status::Unsupported | Status::CompileError => Standing::Lasting,
            // Whatever befell the reference may have befallen it too.
            _ if reference == Some(Standing::Unsettled) => Standing::Unsettled,
            _ => Standing::Lasting,
        })
    }

    /// The reference's failure on a benchmark, under the reference's name.
    pub fn reference_failure(&self, benchmark: &str, reference: &str) -> Option<Failure> {
        let failure = self.reference.get(benchmark)?.failure()?;
        let message = format!(
            "the reference, {reference}, failed {benchmark}: {}",
            failure.message
        );
        Some(Failure::new(Status::ReferenceFailed, message))
    }

    /// Its own failure on a benchmark, alone or as several copies.
    pub fn failure_on(&self, benchmark: &str) -> Option<&Failure> {
        let mut slots = [&self.cells, &self.copies].into_iter();
        self.failure
            .as_ref()
            .or_else(|| slots.find_map(|cells| cells.get(benchmark)?.failure()))
    }

    /// Whether it or the reference ran out of time, which a longer limit might cure.
    pub fn timed_out_on(&self, benchmark: &str) -> bool {
        let sides = [&self.cells, &*self.reference];
        sides
            .iter()
            .filter_map(|cells| cells.get(benchmark))
            .any(|cell| cell.status() == Status::Timeout)
    }

    pub fn method_on(&self, benchmark: &str) -> Option<Method> {
        Some(self.cells.get(benchmark)?.method)
    }
}
