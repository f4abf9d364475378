//! From a finished process to a time, or to the reason that it has none.

use std::path::Path;

use anyhow::Result;

use super::{expected::Expected, printed, protocol::Report, steady};
use crate::{
    engine::failure::{Attempt, failure_of, killed, paused},
    manifest::text::Pattern,
    model::{
        digest::Sha256,
        record::{Batch, Failure, MARKER, Status, Timing},
    },
    runtime::recipe::Recipe,
    suite::{
        manifest::Benchmark,
        spec::{Clock, Unit},
    },
    sys::process::{End, Finished, Job, Spool},
};

/// What a benchmark's processes are held to.
pub struct Check {
    clock: Clock,
    pattern: Option<(Pattern, Unit)>,
    expected: Option<Expected>,
    expected_status: i32,
    /// Whether its output is kept in brief, to be set beside the reference's.
    notes_output: bool,
    /// Whether it calls a function, whose result is then the last line of its output.
    has_result: bool,
}

pub fn too_short() -> Failure {
    Failure::new(
        Status::BelowResolution,
        "no batch lasted 100 µs; make more calls in each",
    )
}

fn protocol_timing(report: &Report, warmup_ns: u64) -> Result<Timing, Failure> {
    let cold_ns = report.cold_ns.unwrap_or(0.0);
    let steady =
        steady::settle(cold_ns, &report.batches, warmup_ns as f64).ok_or_else(too_short)?;
    Ok(Timing {
        ns_per_op: steady.ns_per_op,
        cold_ns: report.cold_ns.filter(|ns| *ns > 0.0),
        settled: steady.settled,
        ..Timing::default()
    })
}

fn printed_timing(
    pattern: &Pattern,
    unit: Unit,
    job: &Job,
    finished: &Finished,
) -> Attempt<Timing> {
    let mut caught = printed::last_match(pattern, &finished.stdout, job.stdout_spool.as_ref())?;
    if caught.is_none() {
        caught = printed::last_match(pattern, &finished.stderr, job.stderr_spool.as_ref())?;
    }
    let Some(text) = caught else {
        let message = format!(
            "its output does not match the pattern; {}",
            finished.summary()
        );
        return Ok(Err(Failure::new(Status::WrongOutput, message)));
    };
    Ok(printed::parse(&text).map(|printed| Timing {
        ns_per_op: unit.to_ns(printed.value),
        tick_ns: Some(unit.to_ns(printed.value) * printed.tick / printed.value),
        settled: true,
        ..Timing::default()
    }))
}

impl Check {
    /// A suite that wasmdig builds `checks_itself`, in the code of its programs.
    pub fn new(benchmark: &Benchmark, expect: Option<&Path>, checks_itself: bool) -> Result<Self> {
        let keys = &benchmark.keys;
        let pattern = keys.pattern.clone().zip(keys.unit);
        Ok(Self {
            clock: benchmark.clock(),
            pattern: pattern.filter(|_| benchmark.clock() == Clock::Pattern),
            expected: expect.map(Expected::read).transpose()?,
            expected_status: keys.expect_status.unwrap_or(0).into(),
            notes_output: expect.is_none() && !checks_itself,
            has_result: keys.invoke.is_some(),
        })
    }

    /// Has the job keep as much of its output as the check needs, in files beside `scratch`.
    pub fn keep_output(&self, job: &mut Job, scratch: &Path) {
        let searched = self.pattern.as_ref().map(|_| printed::MAX_SEARCHED_BYTES);
        let compared = self.expected.as_ref().map(Expected::max_bytes);
        let spool = |ending: &str, max_bytes| Spool {
            path: scratch.with_extension(ending),
            max_bytes,
        };
        job.stdout_spool = searched.max(compared).map(|bytes| spool("stdout", bytes));
        job.stderr_spool = searched.map(|bytes| spool("stderr", bytes));
    }

    pub fn judge(
        &self,
        recipe: &Recipe,
        job: &Job,
        finished: &Finished,
        warmup_ns: u64,
    ) -> Result<(Result<Timing, Failure>, Vec<Batch>)> {
        let report = Report::parse(finished.stdout.marked.iter().chain(&finished.stderr.marked));
        let timing = if let Some(failure) = self.failure(recipe, job, finished, &report)? {
            Err(failure)
        } else if let Some((pattern, unit)) = &self.pattern {
            printed_timing(pattern, *unit, job, finished)?
        } else if self.clock == Clock::Protocol {
            protocol_timing(&report, warmup_ns)
        } else {
            Ok(Timing {
                ns_per_op: finished.usage.wall_ns as f64,
                settled: true,
                ..Timing::default()
            })
        };
        let Report {
            metrics, batches, ..
        } = report;
        let output = self.notes_output.then(|| self.output_in_brief(finished));
        Ok((
            timing.map(|timing| Timing {
                metrics,
                output,
                ..timing
            }),
            batches,
        ))
    }

    /// The result of the function that was called, or else a digest of what the process printed,
    /// less the lines that give its time. As with an expected output, white space at the end of a
    /// line or of the whole does not count: Wasmer adds an empty line if a module imports nothing.
    fn output_in_brief(&self, finished: &Finished) -> String {
        let gives_time = |line: &str| {
            self.pattern
                .iter()
                .any(|(pattern, _)| pattern.regex.is_match(line))
        };
        let lines = finished.stdout.text.lines();
        let mut lines = Vec::from_iter(
            lines
                .filter(|line| !gives_time(line))
                .map(str::trim_ascii_end),
        );
        while lines.pop_if(|line| line.is_empty()).is_some() {}
        match lines[..] {
            [.., result] if self.has_result && result.starts_with(Timing::RESULT) => {
                result.to_owned()
            }
            ref all => Sha256::of_value(&all).short().to_owned(),
        }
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
    fn failure(
        &self,
        recipe: &Recipe,
        job: &Job,
        finished: &Finished,
        report: &Report,
    ) -> Result<Option<Failure>> {
        if let Some(failure) = paused(finished) {
            return Ok(Some(failure));
        }
        let has_ended_well = finished.end == End::Exited(self.expected_status);
        // A line that a crash cut off is the crash's doing.
        let malformed = report.malformed.as_ref().filter(|_| has_ended_well);
        let wrong_output = |message: &String| Failure::new(Status::WrongOutput, message);
        let failure = killed(finished)
            .filter(|_| !has_ended_well)
            .or(report.failure.as_ref().or(malformed).map(wrong_output))
            .or_else(|| self.failure_of_end(recipe, finished));
        if failure.is_some() {
            return Ok(failure);
        }
        if self.clock == Clock::Protocol && !report.done {
            let message = format!("it ended without `{MARKER}done`; {}", finished.summary());
            return Ok(Some(Failure::new(Status::Crash, message)));
        }
        let Some((expected, spool)) = self.expected.as_ref().zip(job.stdout_spool.as_ref()) else {
            return Ok(None);
        };
        Ok(expected
            .difference(&fs_err::read(&spool.path)?)
            .as_ref()
            .map(wrong_output))
    }
}
