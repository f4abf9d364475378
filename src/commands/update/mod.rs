//! `update`: continuing the stored lines of a host. What each line was asked for is read from its
//! rows, so a database of any release, or a published one, is enough.

mod cadence;
mod due;
mod news;
mod plan;

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

pub use self::{
    news::{News, watch},
    plan::Choice,
};
use super::{
    dry_run::{self, PlannedStep},
    executor::Executor,
    recall::{self, Changed},
    run::{self, RunOutcome},
};
use crate::{
    analysis::VersionKey,
    measure::{context::MeasureContext, experiment::Experiment},
    model::record::Series,
};

const OTHER_REFERENCE: &str = "its reference can no longer be had as the build that was measured; \
                               `wasmdig backfill` begins a new series";

/// The lines of one series that are continued in one run.
pub struct Batch {
    series: Series,
    experiment: Experiment,
    /// The newest measured version of each runtime on each line that has it, which is requested again but is not new.
    newest: Vec<VersionKey>,
}

#[derive(Default)]
pub struct Plan {
    batches: Vec<Batch>,
    pub lines_up_to_date: usize,
    /// A sentence for each series or line that cannot be continued.
    pub skipped: Vec<String>,
    /// The runtimes whose lists of releases do not reach today.
    pub short_lists: BTreeSet<String>,
}

#[derive(Default)]
pub struct Updated {
    pub news: Vec<News>,
    pub outcomes: Vec<RunOutcome>,
    pub skipped: Vec<String>,
    /// What went wrong in one series, and did not stop the others.
    pub errors: Vec<anyhow::Error>,
}

/// What the series of one workload's measures have in common.
fn work_of(series: &Series) -> impl Ord {
    (
        &series.suite,
        &series.benchmarks,
        &series.arguments,
        &series.options,
        series.copies,
    )
}

impl Batch {
    fn skipped(&self, error: &anyhow::Error) -> String {
        format!("{} is skipped: {error:#}", recall::title(&self.series))
    }

    fn steps(&self, executor: Executor) -> Result<Vec<PlannedStep>> {
        let mut steps = dry_run::of_run(executor, &self.experiment)?;
        steps.retain(|step| step.state != dry_run::STORED);
        for step in &mut steps {
            step.suite = Some(self.series.suite.clone());
        }
        Ok(steps)
    }

    fn run(&self, context: &MeasureContext, all: &[Self]) -> Result<RunOutcome> {
        let executor = Executor::real(context);
        let (mut experiment, built) = recall::prepare(executor, &self.experiment, &self.series)?;
        if let (Some(request), Some((id, _))) = (&experiment.reference, self.series.reference_point)
        {
            ensure!(
                executor.install(request)?.identity.id() == id,
                Changed(OTHER_REFERENCE)
            );
        }
        // Measures that are read from the same processes share them, as they do in `run`.
        let others = all
            .iter()
            .filter(|other| work_of(&other.series) == work_of(&self.series));
        experiment.settings.measures = others.map(|other| other.series.measure).collect();
        run::run_measure(context, &experiment, &built, None)
    }
}

impl Plan {
    pub fn has_work(&self) -> bool {
        !self.batches.is_empty()
    }

    pub fn dry_run(&self, executor: Executor) -> Result<Vec<PlannedStep>> {
        let mut steps = Vec::new();
        for batch in &self.batches {
            steps.extend(batch.steps(executor)?);
        }
        Ok(dry_run::downloading_once(steps))
    }

    pub fn run(&self, context: &MeasureContext) -> Result<Updated> {
        let mut updated = Updated::default();
        for batch in &self.batches {
            match batch.run(context, &self.batches) {
                Ok(outcome) => {
                    updated
                        .news
                        .extend(news::of(context, &outcome, &batch.newest)?);
                    updated.outcomes.push(outcome);
                }
                Err(error) if error.is::<Changed>() => updated.skipped.push(batch.skipped(&error)),
                Err(error) => updated
                    .errors
                    .push(error.context(recall::title(&batch.series))),
            }
        }
        Ok(updated)
    }
}
