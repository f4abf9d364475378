//! From a finished process to a time, or to the reason that it has none.

use std::path::Path;

use anyhow::Result;

use super::{answer::AnswerRule, printed, protocol::Report, steady};
use crate::{
    engine::failure::{Attempt, failure_of, killed, paused},
    model::record::{Batch, Failure, MARKER, Status, Timing},
    runtime::recipe::Recipe,
    suite::{manifest::Benchmark, spec::Clock},
    sys::process::{End, Finished, Job, Spool},
};

/// A guest's clock and wasmdig's may disagree by this factor, and by this much besides.
const CLOCK_TOLERANCE: f64 = 1.1;
const CLOCK_SLACK_NS: f64 = 2e6;

/// What a benchmark's processes are held to.
#[derive(Clone)]
pub struct Check {
    clock: Clock,
    printed: Option<printed::Reader>,
    expected_status: i32,
    pub answer: AnswerRule,
}

pub fn too_short() -> Failure {
    Failure::new(
        Status::BelowResolution,
        "no batch lasted 100 µs; make more calls in each, or mark a longer region",
    )
}

fn protocol_timing(report: &Report, warmup_ns: u64, cpu_ns: i64) -> Result<Timing, Failure> {
    let cold_ns = report.cold_ns.unwrap_or(0.0);
    let steady =
        steady::settle(cold_ns, &report.batches, warmup_ns as f64).ok_or_else(too_short)?;
    Ok(Timing {
        ns_per_op: steady.ns_per_op,
        cold_ns: report.cold_ns.filter(|ns| *ns > 0.0),
        settled: steady.settled,
        metrics: steady
            .unevenness(&report.batches, cpu_ns)
            .into_iter()
            .collect(),
        ..Timing::default()
    })
}

/// Fails if a program has reported more time than it lived for, and then says what `to_check`.
fn within(lifetime_ns: f64, reported_ns: f64, to_check: &str) -> Result<(), Failure> {
    if reported_ns <= lifetime_ns * CLOCK_TOLERANCE + CLOCK_SLACK_NS {
        return Ok(());
    }
    let [reported_ms, lifetime_ms] = [reported_ns, lifetime_ns].map(|ns| ns / 1e6);
    let message = format!(
        "it reported {reported_ms:.1} ms, but ended after {lifetime_ms:.1} ms; check {to_check}"
    );
    Err(Failure::new(Status::WrongOutput, message))
}

impl Check {
    pub fn new(benchmark: &Benchmark, expect: Option<&Path>) -> Result<Self> {
        let keys = &benchmark.keys;
        let printed = keys.pattern.clone().map(|pattern| printed::Reader {
            pattern,
            unit: keys.unit,
            timing: benchmark.timing.clone(),
        });
        Ok(Self {
            clock: benchmark.clock(),
            printed: printed.filter(|_| benchmark.clock() == Clock::Pattern),
            expected_status: keys.expect_status.unwrap_or(0).into(),
            answer: AnswerRule::new(benchmark, expect)?,
        })
    }

    /// Has the job keep as much of its output as the check needs, in files beside `scratch`. A
    /// server's answer is its reply, and not its output.
    pub fn keep_output(&self, job: &mut Job, scratch: &Path) {
        let searched = self.printed.as_ref().map(|_| printed::MAX_SEARCHED_BYTES);
        let spool = |ending: &str, max_bytes| Spool {
            path: scratch.with_extension(ending),
            max_bytes,
        };
        job.stdout_spool = (self.clock != Clock::Http)
            .then(|| spool("stdout", self.answer.max_bytes().max(searched.unwrap_or(0))));
        job.stderr_spool = searched.map(|bytes| spool("stderr", bytes));
    }

    /// The names of the timings that a process has printed.
    pub fn printed_names(&self, job: &Job, finished: &Finished) -> Attempt<Vec<String>> {
        let printed = self.printed.as_ref();
        printed.map_or(Ok(Ok(Vec::new())), |printed| printed.names(job, finished))
    }

    /// The time of a process whose answer has yet to be checked. It cannot have spent more than
    /// `lifetime_ns`, whatever it says.
    pub fn judge(
        &self,
        recipe: &Recipe,
        job: &Job,
        finished: &Finished,
        warmup_ns: u64,
        lifetime_ns: f64,
    ) -> Result<(Result<Timing, Failure>, Vec<Batch>)> {
        let report = Report::parse(finished.stdout.marked.iter().chain(&finished.stderr.marked));
        let mut timing = if let Some(failure) = self.failure(recipe, finished, &report) {
            Err(failure)
        } else if let Some(printed) = &self.printed {
            printed
                .timing(job, finished)?
                .and_then(|timing| within(lifetime_ns, timing.ns_per_op, "--unit").map(|()| timing))
        } else if self.clock == Clock::Protocol {
            let batches_ns: f64 = report.batches.iter().map(|batch| batch.1).sum();
            let reported_ns = report.cold_ns.unwrap_or(0.0) + batches_ns;
            within(lifetime_ns, reported_ns, "that it reports nanoseconds")
                .and_then(|()| protocol_timing(&report, warmup_ns, finished.usage.cpu_ns))
        } else {
            Ok(Timing {
                ns_per_op: finished.usage.wall_ns as f64,
                settled: true,
                ..Timing::default()
            })
        };
        if let Ok(timing) = &mut timing {
            timing.metrics.extend(report.metrics);
        }
        Ok((timing, report.batches))
    }

    /// What is wrong with the way in which the process ended.
    fn failure_of_end(&self, recipe: &Recipe, finished: &Finished) -> Option<Failure> {
        let expected = self.expected_status;
        match finished.end {
            _ if expected == 0 => failure_of(recipe, finished, Status::Crash),
            End::Exited(status) if status == expected => {
                let as_success = Finished {
                    end: End::Exited(0),
                    ..finished.clone()
                };
                failure_of(recipe, &as_success, Status::Crash)
            }
            End::Exited(0) => Some(Failure::new(
                Status::WrongOutput,
                format!("its exit status is 0, not {expected}"),
            )),
            _ => failure_of(recipe, finished, Status::Crash),
        }
    }

    /// Why the process has no time, whatever it reported.
    fn failure(&self, recipe: &Recipe, finished: &Finished, report: &Report) -> Option<Failure> {
        let has_ended_well = finished.end == End::Exited(self.expected_status);
        // A line that a crash cut off is the crash's doing.
        let malformed = report.malformed.as_ref().filter(|_| has_ended_well);
        let wrong_output = |message: &String| Failure::new(Status::WrongOutput, message);
        let unfinished = || {
            let message = format!("it ended without `{MARKER}done`; {}", finished.summary());
            (self.clock == Clock::Protocol && !report.done)
                .then(|| Failure::new(Status::Crash, message))
        };
        paused(finished)
            .or_else(|| killed(finished).filter(|_| !has_ended_well))
            .or(report.failure.as_ref().or(malformed).map(wrong_output))
            .or_else(|| self.failure_of_end(recipe, finished))
            .or_else(unfinished)
    }
}
