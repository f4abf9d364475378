//! From a finished process to a time, or to the reason that it has none.

use std::path::Path;

use anyhow::Result;

use super::{
    protocol::{MARKER, Report},
    steady,
};
use crate::{
    engine::failure::failure_of,
    manifest::text::Pattern,
    model::{
        digest::Sha256,
        record::{Batch, Failure, Status, Timing},
    },
    runtime::recipe::Recipe,
    suite::{manifest::Benchmark, spec::Clock},
    sys::{
        files,
        process::{Finished, Stream},
    },
};

/// What a benchmark's processes are held to.
pub struct Check {
    clock: Clock,
    /// With nanoseconds per unit.
    pattern: Option<(Pattern, f64)>,
    expected: Option<Expected>,
}

struct Expected {
    sha256: Sha256,
    /// If it is short text, as an editor on any system would have meant it.
    text: Option<String>,
}

impl Expected {
    fn difference(&self, output: &Stream) -> Option<String> {
        if output.sha256.as_ref() == Some(&self.sha256) {
            return None;
        }
        // Bytes that are not UTF-8 all read alike, so output that has them goes by its digest alone.
        let Some(text) = self
            .text
            .as_ref()
            .filter(|_| !output.cut && !output.text.contains('\u{fffd}'))
        else {
            return Some("its output is not the expected one".to_owned());
        };
        // A file made by running the program has its protocol lines too.
        let (mut expected, mut actual) = (
            text.lines().filter(|line| !line.starts_with(MARKER)),
            output.text.lines(),
        );
        let show = |line: Option<&str>| {
            line.map_or("the end".to_owned(), |line| {
                format!("`{}`", line.chars().take(120).collect::<String>())
            })
        };
        let pairs = std::iter::from_fn(|| {
            Some((expected.next(), actual.next())).filter(|pair| *pair != (None, None))
        });
        let (index, (expected, actual)) = pairs
            .enumerate()
            .find(|(_, (expected, actual))| expected != actual)?;
        Some(format!(
            "line {} of its output is {}, not {}",
            index + 1,
            show(actual),
            show(expected)
        ))
    }
}

impl Check {
    pub fn new(benchmark: &Benchmark, expect: Option<&Path>) -> Result<Self> {
        let read = |path: &Path| {
            let text = files::read_limited(path, 1)
                .and_then(|bytes| files::decode(&bytes, ""))
                .ok();
            files::digest(path).map(|sha256| Expected { sha256, text })
        };
        let pattern = benchmark
            .keys
            .pattern
            .clone()
            .zip(benchmark.keys.unit.map(|unit| unit.in_ns()));
        Ok(Self {
            clock: benchmark.clock(),
            pattern,
            expected: expect.map(read).transpose()?,
        })
    }

    pub fn reads_output(&self) -> bool {
        self.expected.is_some()
    }

    pub fn judge(
        &self,
        recipe: &Recipe,
        finished: &Finished,
        warmup_ns: f64,
    ) -> (Result<Timing, Failure>, Vec<Batch>) {
        let report = Report::parse(finished.stdout.marked.iter().chain(&finished.stderr.marked));
        (
            self.timing(recipe, finished, &report, warmup_ns),
            report.batches,
        )
    }

    fn timing(
        &self,
        recipe: &Recipe,
        finished: &Finished,
        report: &Report,
        warmup_ns: f64,
    ) -> Result<Timing, Failure> {
        // A line cut off by a crash is the crash's doing; a failure that the program announces is its own.
        let announced = report
            .fault
            .as_ref()
            .filter(|fault| finished.succeeded() || !fault.starts_with('`'));
        if let Some(fault) = announced {
            return Err(Failure::new(Status::WrongOutput, fault));
        }
        if let Some(failure) = failure_of(recipe, finished, Status::Crash) {
            return Err(failure);
        }
        if self.clock == Clock::Protocol && !report.done {
            return Err(Failure::new(
                Status::Crash,
                format!("it ended without `{MARKER}done`; {}", finished.summary()),
            ));
        }
        if let Some(difference) = self
            .expected
            .as_ref()
            .and_then(|expected| expected.difference(&finished.stdout))
        {
            return Err(Failure::new(Status::WrongOutput, difference));
        }
        let plain = |ns_per_op| Timing {
            ns_per_op,
            cold_ns: None,
            settled: true,
            metrics: report.metrics.clone(),
        };
        match (self.clock, &self.pattern) {
            (Clock::Pattern, Some((pattern, unit_ns))) => {
                printed_time(pattern, finished).map(|time| plain(time * unit_ns))
            }
            (Clock::Protocol, _) => {
                let too_short = || {
                    Failure::new(
                        Status::BelowResolution,
                        "no batch lasted 100 µs; make more calls in each",
                    )
                };
                let steady =
                    steady::settle(report.cold_ns.unwrap_or(0.0), &report.batches, warmup_ns)
                        .ok_or_else(too_short)?;
                Ok(Timing {
                    cold_ns: report.cold_ns.filter(|ns| *ns > 0.0),
                    settled: steady.settled,
                    ..plain(steady.ns_per_op)
                })
            }
            _ => Ok(plain(finished.usage.wall_ns as f64)),
        }
    }
}

/// The number in the pattern's last match.
fn printed_time(pattern: &Pattern, finished: &Finished) -> Result<f64, Failure> {
    let wrong = |message: String| Failure::new(Status::WrongOutput, message);
    let last = [&finished.stdout.text, &finished.stderr.text]
        .into_iter()
        .find_map(|text| pattern.regex.captures_iter(text).last()?.get(1));
    let printed = last
        .ok_or_else(|| {
            wrong(format!(
                "its output does not match the pattern; {}",
                finished.summary()
            ))
        })?
        .as_str()
        .trim();
    let time = printed
        .parse::<f64>()
        .ok()
        .filter(|time| (0.0..1e24).contains(time));
    let time = time.ok_or_else(|| {
        wrong(format!(
            "the pattern caught `{printed}`, which is not a plain number such as 1234.5"
        ))
    })?;
    let digits = printed
        .split(['e', 'E'])
        .next()
        .unwrap_or_default()
        .bytes()
        .filter(u8::is_ascii_digit)
        .skip_while(|digit| *digit == b'0');
    match digits.count() {
        0 | 1 => Err(Failure::new(
            Status::BelowResolution,
            format!("it printed `{printed}`, which has too few digits to compare; time more work"),
        )),
        _ if time < 1e-12 => Err(Failure::new(
            Status::BelowResolution,
            format!("it printed `{printed}`; time more work"),
        )),
        _ => Ok(time),
    }
}
