//! The one check of a process's answer, which is what it printed and the files that it wrote.
//!
//! Output is held to the benchmark's `expect` file. With none, it is held to that of the first
//! process to end well, and the reference runs first. Written files are always held to the latter.

use std::{collections::HashSet, path::Path};

use anyhow::{Result, ensure};

use super::working_copy::Written;
use crate::{
    manifest::text::Pattern,
    model::{
        digest::Sha256,
        record::{MARKER, Timing},
    },
    suite::{manifest::Benchmark, spec::Clock},
    sys::files,
};

const MAX_EXPECTED_MIB: u64 = 1024;
/// This much of an output is read as lines. The rest is compared by its digest.
const READ_BYTES: u64 = 16 << 20;
/// How much of a line a message quotes.
const QUOTED_BYTES: usize = 120;
/// A program that repeats its work and prints this many different lines prints some in every call.
const LINES_OF_A_LOG: usize = 100;
/// What stands in an answer for the text that a pattern has matched.
const TIME: &str = "TIME";
/// A longer output has the digest of its bytes, which is quicker to take than that of its lines.
const MAX_LISTED_BYTES: usize = 128 << 10;

/// What a process gave, less what does not count.
#[derive(Clone, Default)]
pub struct Answer {
    /// Each line ends in a line feed.
    output: Vec<u8>,
    written: Written,
    brief: String,
}

/// How a benchmark's answers are read and compared.
#[derive(Clone)]
pub struct AnswerRule {
    /// The `expect` file: its very bytes, and then the same text however an editor saved it.
    expected: Vec<Answer>,
    expected_bytes: Option<u64>,
    ignored: Option<Pattern>,
    /// What catches the time that it prints, which is no part of its answer.
    time: Option<Pattern>,
    /// Whether a process does its work as often as time allows, and so prints more or less.
    repeats: bool,
    /// Whether wasmdig repeats a function of it, and prints the first call's result as a line.
    is_invoked: bool,
    /// Whether wasmdig calls a function of it, once or again and again.
    has_result: bool,
    /// Whether it is given a user's file or folder, which its output may repeat and no message may quote.
    has_private_input: bool,
}

fn lines(output: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    output.split_inclusive(|byte| *byte == b'\n')
}

/// A part of a line that holds the byte at `column`.
fn quoted(line: Option<&[u8]>, column: usize) -> String {
    line.map_or("the end".to_owned(), |line| {
        let line = line.trim_ascii_end();
        let start = if column < QUOTED_BYTES {
            0
        } else {
            column - QUOTED_BYTES / 2
        };
        let part = &line[start.min(line.len())..line.len().min(start + QUOTED_BYTES)];
        let pieces = part.utf8_chunks();
        let text: String = pieces
            .map(|piece| format!("{}{}", piece.valid(), piece.invalid().escape_ascii()))
            .collect();
        format!("`{}{text}`", if start > 0 { "…" } else { "" })
    })
}

fn first_difference(right: &[&[u8]], actual: &[&[u8]], is_private: bool) -> Option<String> {
    let place = (0..right.len().max(actual.len())).find(|at| right.get(*at) != actual.get(*at))?;
    let [right, actual] = [right, actual].map(|lines| lines.get(place).copied());
    let bytes = right
        .unwrap_or_default()
        .iter()
        .zip(actual.unwrap_or_default());
    let column = bytes.take_while(|(one, other)| one == other).count();
    if is_private {
        let [line, byte] = [place + 1, column + 1];
        return Some(format!("line {line} of its output differs at byte {byte}"));
    }
    Some(format!(
        "line {} of its output is {}, not {}",
        place + 1,
        quoted(actual, column),
        quoted(right, column)
    ))
}

fn distinct(output: &[u8]) -> Vec<&[u8]> {
    let mut seen = HashSet::new();
    lines(output).filter(|line| seen.insert(*line)).collect()
}

/// Whether one is the start of the other, and both are long. The last line may have been cut.
fn are_one_log(one: &[&[u8]], other: &[&[u8]]) -> bool {
    let shared = one.len().min(other.len());
    shared > LINES_OF_A_LOG && one[..shared - 1] == other[..shared - 1]
}

fn written_difference(right: &Written, actual: &Written) -> Option<String> {
    let mut names = right.keys().chain(actual.keys());
    let name = names.find(|name| right.get(*name) != actual.get(*name))?;
    let deed = match (actual.get(name), right.get(name)) {
        (Some(Some(_)), Some(Some(_))) => "wrote other bytes to",
        (Some(Some(_)), _) => "wrote",
        (Some(None), _) => "removed",
        (None, Some(None)) => "did not remove",
        (None, _) => "did not write",
    };
    Some(format!("it {deed} the file {}", name.display()))
}

impl Answer {
    /// What is stored for it, in the column `output`.
    pub fn in_brief(&self) -> String {
        self.brief.clone()
    }
}

impl AnswerRule {
    pub fn new(benchmark: &Benchmark, expect: Option<&Path>) -> Result<Self> {
        let keys = &benchmark.keys;
        let mut rule = Self {
            expected: Vec::new(),
            expected_bytes: None,
            ignored: keys.ignore_output.clone(),
            time: keys.pattern.clone(),
            repeats: benchmark.clock() == Clock::Protocol && !benchmark.marks_region,
            is_invoked: false,
            has_result: keys.invoke.is_some(),
            has_private_input: keys.stdin.is_some()
                || benchmark.dirs().next().is_some()
                || keys.http.as_ref().is_some_and(|http| http.body.is_some()),
        };
        if let Some(path) = expect {
            let bytes = files::read_limited(path, MAX_EXPECTED_MIB)?;
            rule.expect(&bytes);
            let is_all_ignored = rule.ignores_any() && rule.expected[0].output.is_empty();
            ensure!(
                !is_all_ignored || bytes.trim_ascii().is_empty(),
                "--ignore-output leaves no line of the expected output of `{}` to check; give a \
                 narrower pattern",
                benchmark.name
            );
        }
        rule.is_invoked = benchmark.repeats_a_call();
        Ok(rule)
    }

    fn expect(&mut self, bytes: &[u8]) {
        let text = files::decode(bytes, "")
            .ok()
            .filter(|text| text.as_bytes() != bytes);
        let forms = [bytes]
            .into_iter()
            .chain(text.as_ref().map(String::as_bytes));
        self.expected = forms.map(|form| self.read(form, Written::new())).collect();
        self.expected_bytes = Some(bytes.len() as u64);
    }

    pub fn has_expected_output(&self) -> bool {
        !self.expected.is_empty()
    }

    pub fn ignores_any(&self) -> bool {
        self.ignored.is_some()
    }

    /// How much output must be kept to check it.
    pub fn max_bytes(&self) -> u64 {
        READ_BYTES.max(2 * self.expected_bytes.unwrap_or(0))
    }

    /// The start of a long output, with a line for the rest. A program that repeats its work prints
    /// an amount that varies, so only its whole lines in that start are checked.
    pub fn with_overflow(&self, mut start: Vec<u8>, rest: &Sha256) -> Vec<u8> {
        if self.repeats {
            start.truncate(memchr::memrchr(b'\n', &start).map_or(0, |end| end + 1));
        } else {
            start.extend(format!("\n[the rest has the digest {}]\n", rest.short()).bytes());
        }
        start
    }

    fn is_ignored(&self, text: &[u8]) -> bool {
        let ignored = self.ignored.as_ref();
        ignored.is_some_and(|pattern| pattern.regex.is_match(&String::from_utf8_lossy(text)))
    }

    /// Editors and runtimes add and remove white space at the end of a line and of the whole, so
    /// that does not count. Nor do the protocol's lines, which a file that `exec` made has too.
    pub fn read(&self, output: &[u8], mut written: Written) -> Answer {
        let timeless = self.time.as_ref().map(|time| {
            let text = String::from_utf8_lossy(output);
            time.regex.replace_all(&text, TIME).into_owned()
        });
        let output = timeless.as_ref().map_or(output, String::as_bytes);
        let mut kept = Vec::with_capacity(output.len());
        // A function that prints no line feed leaves a last line that grows with each call.
        for line in lines(output).filter(|line| line.ends_with(b"\n") || !self.is_invoked) {
            let line = line.trim_ascii_end();
            let is_blank_among_ignored = line.is_empty() && self.ignores_any();
            if !line.starts_with(MARKER.as_bytes())
                && !self.is_ignored(line)
                && !is_blank_among_ignored
            {
                kept.extend(line);
                kept.push(b'\n');
            }
        }
        while kept.ends_with(b"\n\n") || kept == b"\n" {
            kept.pop();
        }
        // What a repeating program leaves in its files depends on how often it has run.
        written.retain(|name, _| {
            !self.repeats && !self.is_ignored(name.as_os_str().as_encoded_bytes())
        });
        Answer {
            brief: self.brief(&kept),
            output: kept,
            written,
        }
    }

    /// A function's result, unless that is a script's text and may be private, or else a digest of
    /// the lines that hold no time. Runs are held to each other by this, so it must be the same in
    /// every release, and however often the program has repeated its work.
    fn brief(&self, output: &[u8]) -> String {
        let counted = if self.repeats {
            distinct(output).into_iter().take(LINES_OF_A_LOG).collect()
        } else if output.len() <= MAX_LISTED_BYTES {
            Vec::from_iter(lines(output))
        } else {
            return Sha256::of(output).short().to_owned();
        };
        let texts = counted.iter().map(|line| line.trim_ascii_end());
        let mut texts: Vec<_> = texts.map(String::from_utf8_lossy).collect();
        texts.retain(|text| self.time.is_none() || !text.contains(TIME));
        while texts.pop_if(|text| text.is_empty()).is_some() {}
        let is_result = |text: &str| text.starts_with(Timing::RESULT) && !text.contains('"');
        match texts.last() {
            Some(last) if self.has_result && is_result(last) => last.to_string(),
            _ => Sha256::of_value(&texts).short().to_owned(),
        }
    }

    fn output_difference(
        &self,
        right: &Answer,
        actual: &Answer,
        may_repeat: bool,
    ) -> Option<String> {
        if right.output == actual.output {
            return None;
        }
        let [right, actual] = [&right.output, &actual.output].map(|output| match may_repeat {
            true => distinct(output),
            false => lines(output).collect(),
        });
        first_difference(&right, &actual, self.has_private_input)
            .filter(|_| !(may_repeat && are_one_log(&right, &actual)))
    }

    /// Where its output first differs from the `expect` file, if there is one. That file holds what
    /// one call of an invoked function prints.
    pub fn difference_from_expected(&self, actual: &Answer) -> Option<String> {
        let differences = self
            .expected
            .iter()
            .map(|right| self.output_difference(right, actual, self.is_invoked));
        differences.collect::<Option<Vec<_>>>()?.pop()
    }

    /// Where it first differs from another process's answer, in what no `expect` file has settled.
    pub fn difference(&self, right: &Answer, actual: &Answer) -> Option<String> {
        let in_output = || self.output_difference(right, actual, self.repeats);
        let in_output = (!self.has_expected_output()).then(in_output).flatten();
        in_output.or_else(|| written_difference(&right.written, &actual.written))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONCE: AnswerRule = AnswerRule {
        expected: Vec::new(),
        expected_bytes: None,
        ignored: None,
        time: None,
        repeats: false,
        is_invoked: false,
        has_result: false,
        has_private_input: false,
    };

    fn difference(rule: &AnswerRule, right: &str, actual: &str) -> Option<String> {
        let [right, actual] =
            [right, actual].map(|text| rule.read(text.as_bytes(), Written::new()));
        rule.difference(&right, &actual)
    }

    fn pattern(text: &str) -> Option<Pattern> {
        Some(text.to_owned().try_into().unwrap())
    }

    #[test]
    fn white_space_at_the_end_of_a_line_or_of_the_whole_does_not_count() {
        for saved in ["a\nb", "a\r\nb\r\n", "a \nb\t\n", "a\nb\n\n  \n"] {
            assert_eq!(difference(&ONCE, saved, "a\nb\n"), None, "{saved:?}");
            assert_eq!(difference(&ONCE, "a\nb\n", saved), None, "{saved:?}");
        }
        assert_eq!(difference(&ONCE, "", "\n"), None);
    }

    #[test]
    fn white_space_elsewhere_counts() {
        for (actual, message) in [
            (" a\nb\n", "line 1 of its output is ` a`, not `a`"),
            ("a\n\nb\n", "line 2 of its output is ``, not `b`"),
            ("a\nb\n\nc\n", "line 3 of its output is ``, not the end"),
            ("a\n", "line 2 of its output is the end, not `b`"),
        ] {
            assert_eq!(
                difference(&ONCE, "a\nb\n", actual).as_deref(),
                Some(message)
            );
        }
    }

    #[test]
    fn the_part_of_a_line_that_differs_is_quoted() {
        let long = |middle| format!("{0}{middle}{0}", "a".repeat(5000));
        let message = difference(&ONCE, &long("OK"), &long("NO")).unwrap();
        assert!(
            message.contains("aNOa") && message.contains("aOKa"),
            "{message}"
        );
        assert_eq!(quoted(Some(b"a\xffb"), 1), r"`a\xffb`");
    }

    #[test]
    fn output_that_may_repeat_a_private_input_is_not_quoted() {
        let rule = AnswerRule {
            has_private_input: true,
            ..ONCE
        };
        assert_eq!(
            difference(&rule, "a\nsalary 9", "a\nsalary 8").as_deref(),
            Some("line 2 of its output differs at byte 8")
        );
    }

    #[test]
    fn only_the_time_and_the_ignored_lines_are_left_out() {
        let rule = AnswerRule {
            time: pattern(r"(\d+) ms"),
            ignored: pattern("^seed"),
            ..ONCE
        };
        assert_eq!(
            difference(&rule, "seed 1\nsum 42 in 30 ms", "seed 2\nsum 42 in 7 ms"),
            None
        );
        assert!(difference(&rule, "sum 42 in 30 ms", "sum 0 in 7 ms").is_some());
    }

    #[test]
    fn a_program_that_repeats_its_work_may_print_it_any_number_of_times() {
        let rule = AnswerRule {
            repeats: true,
            ..ONCE
        };
        assert_eq!(difference(&rule, "ok\nok\nok\nsum 3", "ok\nsum 3"), None);
        assert!(difference(&rule, "ok\nok\n", "ok\nno\nok\n").is_some());
        assert!(difference(&rule, "ok\nsum 3", "ok\n").is_some());
        let log = |calls: u32| {
            (0..calls)
                .map(|call| format!("{call}\n"))
                .collect::<String>()
        };
        assert_eq!(difference(&rule, &log(500), &log(200)), None);
        assert!(difference(&ONCE, &log(500), &log(200)).is_some());
    }

    #[test]
    fn an_invoked_function_that_prints_is_held_to_what_one_call_printed() {
        for (once, repeated, wrong) in [
            (
                "hi\nresult 5\n",
                "hi\nresult 5\nhi\nhi\n",
                "hi\nresult 6\nhi\n",
            ),
            ("hiresult 5\n", "hiresult 5\nhihihi", "hiresult 6\nhihi"),
        ] {
            let mut rule = AnswerRule {
                repeats: true,
                ..ONCE
            };
            rule.expect(once.as_bytes());
            rule.is_invoked = true;
            let check = |text: &str| {
                rule.difference_from_expected(&rule.read(text.as_bytes(), Written::new()))
            };
            assert_eq!(check(repeated), None);
            assert!(check(wrong).is_some());
        }
    }

    fn brief(rule: &AnswerRule, output: &str) -> String {
        rule.read(output.as_bytes(), Written::new()).in_brief()
    }

    #[test]
    fn an_answer_is_stored_as_the_first_releases_stored_it() {
        let of_lines = |lines: &[&str]| Sha256::of_value(&lines).short().to_owned();
        assert_eq!(brief(&ONCE, "a \n\nb\n\n"), of_lines(&["a", "", "b"]));
        assert_eq!(brief(&ONCE, "result 5\n"), of_lines(&["result 5"]));
        let timed = AnswerRule {
            time: pattern(r"(\d+) ms"),
            ..ONCE
        };
        assert_eq!(brief(&timed, "a\n\ntook 30 ms\n"), of_lines(&["a"]));
        let called = AnswerRule {
            has_result: true,
            ..ONCE
        };
        assert_eq!(brief(&called, "hi\nresult 5\n"), "result 5");
        let text = r#"result "private""#;
        assert_eq!(brief(&called, text), of_lines(&[text]));
    }

    #[test]
    fn what_is_stored_of_an_answer_does_not_depend_on_the_number_of_calls() {
        let rule = AnswerRule {
            repeats: true,
            ..ONCE
        };
        assert_eq!(brief(&rule, "ok\nok\nok\n"), brief(&rule, "ok\n"));
        assert_ne!(brief(&rule, "ok\nno\n"), brief(&rule, "ok\n"));
        let log = |calls: u32| String::from_iter((0..calls).map(|call| format!("{call}\n")));
        assert_eq!(brief(&rule, &log(500)), brief(&rule, &log(200)));
    }
}
