//! Making a sample of a process that has ended. Every process of every command passes through here.

use std::collections::hash_map::Entry;

use anyhow::{Result, bail};

use super::{Loaded, Order, Process, ProcessPool};
use crate::{
    engine::{failure::Attempt, flags::Need, launch::Launch, twin},
    measure::{answer::Answer, plan::Cell, working_copy::Written},
    model::record::{Failure, Method, Sample, Status, Timing},
    store::Command,
    sys::process::{End, Finished},
};

impl ProcessPool<'_> {
    /// Holds an answer to the `expect` file and to the first answer that passed. Gives that first
    /// one in brief.
    pub fn check_answer(&self, cell: &Cell, answer: Answer) -> Result<String, Failure> {
        let rule = &cell.task.check.answer;
        let wrong = |message| Err(Failure::new(Status::WrongOutput, message));
        if let Some(difference) = rule.difference_from_expected(&answer) {
            return wrong(difference);
        }
        let mut experience = self.experience();
        let (right, giver) = match experience.answers.entry(cell.task.name().to_owned()) {
            Entry::Vacant(unknown) => {
                return Ok(unknown.insert((answer, cell.label())).0.in_brief());
            }
            Entry::Occupied(known) => known.into_mut(),
        };
        match rule.difference(right, &answer) {
            None => Ok(right.in_brief()),
            Some(difference) => wrong(format!(
                "its answer is not that of the first process, on {giver}: {difference}. If that \
                 may differ, give --ignore-output a REGEX for it; if the first is wrong, give \
                 --expect or another --reference"
            )),
        }
    }

    /// Checks what a process has printed and written. Gives its answer in brief, unless it is a server.
    fn answer_of(
        &self,
        cell: &Cell,
        loaded: &Loaded,
        finished: &Finished,
        written: Written,
    ) -> Attempt<Option<String>> {
        let Some(spool) = &loaded.job.stdout_spool else {
            return Ok(Ok(None));
        };
        let rule = &cell.task.check.answer;
        let mut output = fs_err::read(&spool.path)?;
        if cell.launch.is_unsandboxed() {
            output = twin::with_guest_paths(output, &loaded.guest);
        }
        if let Some(rest) = &finished.stdout.overflow {
            output = rule.with_overflow(output, rest);
        }
        Ok(self
            .check_answer(cell, rule.read(&output, written))
            .map(Some))
    }

    /// Makes a sample of a process that has ended. What is neither the runtime's doing nor the
    /// guest's, and would befall the next process too, is an error.
    pub fn judge(
        &self,
        order: Order,
        mut loaded: Loaded,
        finished: &Finished,
        method: Method,
    ) -> Result<Process> {
        let cell = order.cell;
        if let End::NotStarted(cause) = &finished.end {
            cell.check_files(true)?;
            match cell.launch {
                Launch::Native(_) => bail!(
                    "{cause}. Check that the native twin of `{}` is a program for this machine",
                    cell.task.name()
                ),
                Launch::Wasm { .. } => bail!(
                    "{cause}. If the cache was deleted or the program moved, run the same command \
                     again"
                ),
            }
        }
        // A program may print its processor time, which threads add up.
        let lifetime_ns = match self.workspace.has_fake_clocks {
            true => f64::INFINITY,
            false => (loaded.since.elapsed().as_nanos() as f64).max(finished.usage.cpu_ns as f64),
        };
        let recipe = cell.launch.recipe();
        let check = &cell.task.check;
        let (mut outcome, batches) =
            check.judge(&recipe, &loaded.job, finished, order.warmup_ns, lifetime_ns)?;
        let lacked_space = finished.check_disk(self.stage.path()).is_err();
        let written = self.unload(&mut loaded)?;
        // A process whose clock was too coarse still gives other measures, so it is checked too.
        if outcome
            .as_ref()
            .err()
            .is_none_or(|failure| failure.status == Status::BelowResolution)
        {
            let answer = self.answer_of(cell, &loaded, finished, written)?;
            outcome = answer.and_then(|output| outcome.map(|timing| Timing { output, ..timing }));
        }
        cell.check_files(outcome.is_err())?;
        if lacked_space {
            finished.check_disk(self.stage.path())?;
            outcome = Err(Failure::new(
                Status::Interrupted,
                "its files filled the disk",
            ));
        }
        if let (Err(failure), Some(runtime)) = (&mut outcome, &cell.runtime)
            && failure.status == Status::Crash
        {
            // What looks like a crash may be a flag that this release no longer takes.
            for need in Need::of(&loaded.guest) {
                if let Some(rejection) = runtime.rejection(self.workspace, need)? {
                    *failure = rejection;
                }
            }
        }
        let sample = Sample {
            batches,
            ..order.sample(method, outcome, Some(finished.usage))
        };
        self.learn_from(&sample);
        let command = Command {
            command: loaded.job.argv,
            environment: loaded.job.env,
        };
        Ok(Process { sample, command })
    }
}
