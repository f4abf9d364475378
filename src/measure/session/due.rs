//! The visits that a session would make, for a dry run.

use super::{fit_to_stored, jobs, rounds_to_begin, rounds_to_resume};
use crate::{
    measure::{
        context::Settings,
        plan::{Cell, Plan},
    },
    model::record::{RunData, Sample, Slot},
};

pub struct DueVisit {
    /// Round 0 holds the cells' trials.
    pub round: u32,
    pub cells: Vec<Cell>,
    /// How many visits are made at once with it, itself among them.
    pub jobs: u32,
}

/// Each visit of the plan that an `unfinished` run has not made, with the cells that have not
/// failed in that run.
pub fn due_visits(
    plan: &mut Plan,
    settings: &Settings,
    unfinished: Option<&RunData>,
) -> Vec<DueVisit> {
    let mut rounds = rounds_to_begin(plan, settings);
    if let Some(stored) = unfinished {
        fit_to_stored(plan, stored);
        rounds = rounds_to_resume(stored, settings);
    }
    let jobs = jobs(plan, settings);
    let mut visits = Vec::new();
    for (name, benchmark) in &plan.benchmarks {
        let samples: Vec<&Sample> = unfinished
            .iter()
            .flat_map(|stored| &stored.samples)
            .filter(|sample| sample.benchmark.as_ref() == Some(name))
            .collect();
        let mut cells = benchmark.cells.clone();
        cells.retain(|cell| {
            !samples
                .iter()
                .any(|one| cell.gave(one) && one.outcome.is_err())
        });
        let earlier_visits = visits.len();
        for round in 1..=rounds {
            let has_run = |cell: &Cell| {
                samples
                    .iter()
                    .any(|one| cell.gave(one) && one.round == round)
            };
            if !cells.iter().all(has_run) {
                visits.push(DueVisit {
                    round,
                    cells: cells.clone(),
                    jobs: if benchmark.may_share_machine() {
                        jobs
                    } else {
                        1
                    },
                });
            }
        }
        let main_cells = cells.iter().filter(|cell| cell.slot == Slot::Main);
        let trials: Vec<Cell> = main_cells.flat_map(|cell| cell.trials.clone()).collect();
        if visits.len() > earlier_visits && !trials.is_empty() {
            visits.push(DueVisit {
                round: 0,
                cells: trials,
                jobs: 1,
            });
        }
    }
    visits
}
