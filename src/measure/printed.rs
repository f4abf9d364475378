//! Reading the times that a program prints in its own words.

use std::{
    collections::{BTreeMap, HashSet},
    ops::Range,
    sync::LazyLock,
};

use anyhow::Result;
use regex_lite::{Captures, Match, Regex};

use crate::{
    engine::failure::Attempt,
    manifest::text::Pattern,
    model::record::{Failure, Status, Timing},
    suite::{manifest::NamedTiming, spec::Unit},
    sys::process::{Finished, Job, Spool, Stream},
};

/// How much of each stream is searched whole. Of a longer one only the end is.
pub const MAX_SEARCHED_BYTES: u64 = 64 << 20;
/// Each name becomes a benchmark, with processes of its own.
const MAX_NAMES: usize = 200;
const QUOTED_CHARS: usize = 80;

/// A number as it was printed.
#[derive(Debug, PartialEq)]
struct Printed {
    value: f64,
    /// The value of its last digit.
    tick: f64,
}

/// One match of the pattern.
struct Caught {
    /// Empty if the pattern has no group for it.
    name: String,
    time: String,
    unit: Option<String>,
    /// The line that it lies in, as far as no other match does.
    context: String,
    /// The letters of that, besides those of the time and the unit, which say what was timed.
    words: String,
    /// Whether the time is only a part of a number, whose rest lies outside the match.
    is_cut: bool,
    /// The word after the time, which may be its unit.
    next_word: String,
}

/// How the times that a benchmark prints are read.
#[derive(Clone)]
pub struct Reader {
    pub pattern: Pattern,
    /// The unit of a time for which the pattern catches none.
    pub unit: Option<Unit>,
    pub timing: Option<NamedTiming>,
}

fn wrong(message: String) -> Failure {
    Failure::new(Status::WrongOutput, message)
}

/// As much of a stream as is searched.
fn searched(stream: &Stream, spool: Option<&Spool>) -> Result<String> {
    Ok(match (stream.resumes_at, spool) {
        (None, _) => stream.text.clone(),
        (Some(_), Some(spool)) if stream.total_bytes <= spool.max_bytes => {
            String::from_utf8_lossy(&fs_err::read(&spool.path)?).into_owned()
        }
        // The first line of the end has lost its start.
        (Some(end), _) => {
            let lines = stream.text[end..].split_once('\n');
            lines.map_or("", |(_, lines)| lines).to_owned()
        }
    })
}

/// Whether the number at `time` goes on before or after the `whole` match that holds it.
fn is_cut(text: &str, whole: &Range<usize>, time: Range<usize>) -> bool {
    static ENDS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"\d([.,]|[eE][-+]?)?$", r"^([.,]|[eE][-+]?)?\d"]
            .map(|end| Regex::new(end).expect("the pattern is valid"))
    });
    let before = &text[text.floor_char_boundary(time.start.saturating_sub(3))..time.start];
    let after = &text[time.end..text.floor_char_boundary(time.end + 3)];
    (whole.start == time.start && ENDS[0].is_match(before))
        || (whole.end == time.end && ENDS[1].is_match(after))
}

impl Reader {
    /// A timing that the pattern misses, or catches only in part, because `\w` is ASCII's alone.
    fn missed<'a>(&self, text: &'a str) -> Option<&'a str> {
        let mut plain = String::new();
        for letter in text.chars() {
            if !letter.is_ascii() && letter.is_alphabetic() {
                plain += &"x".repeat(letter.len_utf8());
            } else {
                plain.push(letter);
            }
        }
        let spans = |text| {
            self.pattern
                .regex
                .find_iter(text)
                .map(|found| found.range())
        };
        let found: HashSet<Range<usize>> = spans(text).collect();
        let missed = spans(&plain).find(|span| !found.contains(span));
        text.get(missed?).map(str::trim)
    }

    fn matches(&self, text: &str) -> Vec<Caught> {
        let all: Vec<Captures> = self.pattern.regex.captures_iter(text).collect();
        let span = |place: usize| Some(all.get(place)?.get(0)?.range());
        let catch = |(place, found): (usize, &Captures)| {
            let own = span(place)?;
            let least = place
                .checked_sub(1)
                .and_then(span)
                .map_or(0, |last| last.end);
            let most = span(place + 1).map_or(text.len(), |next| next.start);
            let start = text[least..own.start]
                .rfind('\n')
                .map_or(least, |at| least + at + 1);
            let rest = own.end - usize::from(text[own.clone()].ends_with('\n'));
            let end = text[rest..most].find('\n').map_or(most, |at| rest + at);
            let time = found.get(self.pattern.time_group()?)?;
            let unit = found.name(Pattern::UNIT);
            let is_word = |(at, letter): &(usize, char)| {
                let mut figures = [Some(time), unit].into_iter().flatten();
                letter.is_alphabetic() && !figures.any(|it| it.range().contains(&(start + at)))
            };
            let letters = text[start..end].char_indices().filter(is_word);
            let trimmed = |group: Match| group.as_str().trim().to_owned();
            Some(Caught {
                name: found.name(Pattern::NAME).map(trimmed).unwrap_or_default(),
                time: trimmed(time),
                unit: unit.map(trimmed),
                context: text[start..end].trim().chars().take(QUOTED_CHARS).collect(),
                is_cut: is_cut(text, &own, time.range()),
                next_word: text[time.end()..end.max(time.end())]
                    .split_whitespace()
                    .take(1)
                    .collect(),
                words: letters.map(|(_, letter)| letter).collect(),
            })
        };
        all.iter().enumerate().filter_map(catch).collect()
    }

    /// The matches of each name, in order. Those of one name must be repeats of one timing.
    fn by_name(&self, job: &Job, finished: &Finished) -> Attempt<BTreeMap<String, Vec<Caught>>> {
        let mut all = Vec::new();
        for (stream, spool) in [
            (&finished.stdout, &job.stdout_spool),
            (&finished.stderr, &job.stderr_spool),
        ] {
            // Runtimes write to standard error too, and a pattern with no name may match by chance.
            if !all.is_empty() && !self.pattern.catches_name() {
                break;
            }
            let text = searched(stream, spool.as_ref())?;
            if !text.is_ascii()
                && let Some(missed) = self.missed(&text)
            {
                return Ok(Err(wrong(format!(
                    r"the pattern misses `{missed}`, as \w matches only ASCII; write \S in its place"
                ))));
            }
            all.extend(self.matches(&text));
        }
        let mut by_name: BTreeMap<String, Vec<Caught>> = BTreeMap::new();
        for caught in all {
            if self.pattern.catches_name() && caught.name.is_empty() {
                let message = format!("the pattern catches no name in `{}`", caught.context);
                return Ok(Err(wrong(message)));
            }
            let earlier = by_name.entry(caught.name.clone()).or_default();
            if let Some(other) = earlier.last().filter(|other| other.words != caught.words) {
                return Ok(Err(wrong(format!(
                    "the pattern matches both `{}` and `{}`; put (?<name>…) around all that tells \
                     them apart to measure each, or narrow the pattern to one",
                    other.context, caught.context
                ))));
            }
            earlier.push(caught);
        }
        Ok(match by_name.len() {
            0 => Err(wrong(format!(
                "its output does not match the pattern; {}",
                finished.summary()
            ))),
            1..=MAX_NAMES => Ok(by_name),
            count => Err(wrong(format!(
                "the pattern catches {count} names, and at most {MAX_NAMES} can be benchmarks; \
                 narrow it"
            ))),
        })
    }

    pub fn names(&self, job: &Job, finished: &Finished) -> Attempt<Vec<String>> {
        let by_name = self.by_name(job, finished)?;
        Ok(by_name.map(|all| all.into_keys().collect()))
    }

    /// The time of the last of these repeats.
    fn timing_of(&self, repeats: &[Caught]) -> Result<Timing, Failure> {
        let last = repeats.last().expect("a name has a match");
        if last.is_cut {
            return Err(wrong(format!(
                "the pattern caught `{}`, which is only a part of the number in `{}`",
                last.time, last.context
            )));
        }
        let printed = parse(&last.time)?;
        let unit = match &last.unit {
            Some(text) => Unit::of_printed(text).ok_or_else(|| {
                wrong(format!(
                    "the pattern caught `{text}`, which is no unit that --unit takes"
                ))
            }),
            None => (self.unit)
                .ok_or_else(|| wrong(format!("`{}` has no unit; give --unit", last.context))),
        }?;
        let next_word = last
            .next_word
            .trim_end_matches(|letter: char| !letter.is_alphabetic());
        if last.unit.is_none() && Unit::of_printed(next_word).is_some_and(|own| own != unit) {
            return Err(wrong(format!(
                "`{}` has another unit than --unit gives; correct that, or catch it with (?<unit>\\S+)",
                last.context
            )));
        }
        let ns = unit.to_ns(printed.value);
        let count = (repeats.len() > 1).then_some(repeats.len() as f64);
        Ok(Timing {
            ns_per_op: ns,
            tick_ns: Some(ns * printed.tick / printed.value),
            settled: true,
            metrics: (count
                .iter()
                .map(|count| (Timing::TIMES_PRINTED.to_owned(), *count)))
            .collect(),
            ..Timing::default()
        })
    }

    /// The time of the benchmark's own timing. One that has not been split by its names is measured
    /// for something else than its time, and any of them will do.
    pub fn timing(&self, job: &Job, finished: &Finished) -> Attempt<Timing> {
        Ok(self.by_name(job, finished)?.and_then(|by_name| {
            let Some(NamedTiming { name, all, .. }) = &self.timing else {
                let each = by_name.values().map(|repeats| self.timing_of(repeats));
                return each.reduce(Result::or).expect("there is a match");
            };
            if let Some(missing) = all.iter().find(|name| !by_name.contains_key(*name)) {
                return Err(wrong(format!("it did not print the timing `{missing}`")));
            }
            if let Some(new) = by_name.keys().find(|name| !all.contains(name)) {
                return Err(wrong(format!(
                    "it printed the timing `{new}`, which its first process did not"
                )));
            }
            self.timing_of(&by_name[name])
        }))
    }
}

fn parse(text: &str) -> Result<Printed, Failure> {
    let Some(value) = text
        .parse::<f64>()
        .ok()
        .filter(|time| (0.0..1e24).contains(time))
    else {
        let message =
            format!("the pattern caught `{text}`, which is not a plain number such as 1234.5");
        return Err(wrong(message));
    };
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let digits = mantissa.bytes().filter(u8::is_ascii_digit);
    if digits.skip_while(|digit| *digit == b'0').count() < 2 || value < 1e-12 {
        let message =
            format!("it printed `{text}`, which has too few digits to compare; time more work");
        return Err(Failure::new(Status::BelowResolution, message));
    }
    let decimals = mantissa
        .split_once('.')
        .map_or(0, |(_, decimals)| decimals.len());
    let exponent: f64 = exponent.parse().unwrap_or(0.0);
    Ok(Printed {
        value,
        tick: 10f64.powf(exponent - decimals as f64),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tick_is_the_value_of_the_last_digit() {
        for (text, tick) in [
            ("11", 1.0),
            ("1200", 1.0),
            ("12.50", 0.01),
            ("1.25e3", 10.0),
        ] {
            assert!(
                (parse(text).unwrap().tick / tick - 1.0).abs() < 1e-9,
                "{text}"
            );
        }
    }
}
