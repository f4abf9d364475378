//! Failures, gathered so that one cause makes one entry.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Medium,
    model::{Note, Section},
    outline::Outline,
};
use crate::{
    analysis::figures::FailureRow,
    model::{
        names::some_of,
        record::{NATIVE, Status},
        version::Version,
    },
    report::words,
};

const MAX_IN_TEXT: usize = 12;
const MAX_MESSAGES: usize = 20;

/// What versions must share to be listed together.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Cause<'a> {
    /// A runtime's faults come before what it does not support and what could not be obtained.
    is_expected: bool,
    engine: String,
    status: Status,
    flaky: bool,
    /// Empty if the whole version failed.
    benchmarks: BTreeSet<&'a str>,
}

/// The rows of each cause, oldest version first.
fn groups<'a>(
    failures: impl Iterator<Item = &'a FailureRow>,
) -> BTreeMap<Cause<'a>, Vec<&'a FailureRow>> {
    let mut by_version: BTreeMap<_, Vec<&FailureRow>> = BTreeMap::new();
    for row in failures {
        let key = (
            words::line(&row.place.line),
            Version::new(&row.place.version),
            row.status,
            row.flaky,
        );
        by_version.entry(key).or_default().push(row);
    }
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for ((engine, _, status, flaky), rows) in by_version {
        let is_expected = matches!(status, Status::Unsupported | Status::Unavailable);
        let benchmarks = rows
            .iter()
            .filter_map(|row| row.benchmark.as_deref())
            .collect();
        groups
            .entry(Cause {
                is_expected,
                engine,
                status,
                flaky,
                benchmarks,
            })
            .or_default()
            .extend(rows);
    }
    groups
}

/// The distinct messages. If there are several, each says where it came from.
fn messages(rows: &[&FailureRow]) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let mut distinct = rows.to_vec();
    distinct.retain(|row| !row.message.is_empty() && seen.insert(&row.message));
    distinct.truncate(MAX_MESSAGES);
    let with_origin = |row: &&FailureRow| {
        let version = Some(&row.place.version).filter(|version| !row.message.contains(*version));
        let origin = Vec::from_iter(
            version
                .into_iter()
                .chain(&row.benchmark)
                .map(String::as_str),
        );
        if distinct.len() == 1 || origin.is_empty() {
            row.message.clone()
        } else {
            format!("{}: {}", origin.join(", "), row.message)
        }
    };
    distinct.iter().map(with_origin).collect()
}

fn note(cause: &Cause, rows: &[&FailureRow], all_benchmarks: usize) -> Note {
    let mut versions = Vec::from_iter(rows.iter().map(|row| &row.place.version));
    versions.dedup();
    let (engine, name) = match cause.engine.as_str() {
        NATIVE => ("", NATIVE.to_owned()),
        engine => (engine, format!("{engine} {}", words::versions(&versions))),
    };
    let mut text = format!("{name}: {}", words::no_figure(cause.status));
    let names = Vec::from_iter(&cause.benchmarks);
    match names.len() {
        0 => {}
        count @ 2.. if count == all_benchmarks => text += " in every benchmark",
        1..=4 => text += &format!(" in {}", words::and(&names)),
        count => text += &format!(" in {count} benchmarks ({})", some_of(&names, 3)),
    }
    if cause.flaky {
        text += ", in some rounds only";
    }
    Note {
        messages: messages(rows),
        ..Note::new(engine, text + ".")
    }
}

pub fn section(outline: &Outline, medium: Medium) -> Section {
    let is_shown = |row: &&FailureRow| match medium {
        _ if row.place.line.runtime == NATIVE => true,
        Medium::Page => row.place.line.feature_set == outline.set,
        // Text has folded the versions with no figure into one line.
        Medium::Text => outline.measured().any(|shown| *shown.place() == row.place),
    };
    let groups = groups(outline.figures.failures.iter().filter(is_shown));
    let count = outline.series.benchmarks.len();
    let mut notes = Vec::from_iter(groups.iter().map(|(cause, rows)| note(cause, rows, count)));
    if medium == Medium::Text && notes.len() > MAX_IN_TEXT {
        let more = notes.split_off(MAX_IN_TEXT).len();
        notes.push(Note::new(
            "",
            format!("And {more} more; the view `failures` has them all."),
        ));
    }
    let lead = match medium {
        Medium::Page => "A benchmark that failed has no value, and enters no mean.",
        Medium::Text => "",
    };
    Section {
        notes,
        ..Section::new("Failures", lead, None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        analysis::figures::{ConfigurationKey, Line},
        model::feature::FeatureSet,
    };

    fn crash((version, benchmark): (&str, &str)) -> FailureRow {
        let text = str::to_owned;
        let line = Line {
            host: text("h"),
            series: text("s"),
            suite: text("s"),
            reference: text(NATIVE),
            runtime: text("r"),
            mode: text("default"),
            feature_set: FeatureSet::Baseline,
        };
        FailureRow {
            measure: Default::default(),
            place: ConfigurationKey {
                line,
                version: text(version),
                source: text("npm"),
            },
            benchmark: Some(text(benchmark)),
            status: Status::Crash,
            message: text("trap"),
            flaky: false,
            run_id: text("1"),
        }
    }

    #[test]
    fn versions_share_an_entry_only_if_they_fail_alike() {
        let failures = [
            ("11.0.0", "a"),
            ("10.0.0", "a"),
            ("10.0.0", "b"),
            ("9.0.0", "a"),
            ("9.0.0", "b"),
        ]
        .map(crash);
        let groups = groups(failures.iter());
        let notes = groups.iter().map(|(cause, rows)| note(cause, rows, 3));
        assert_eq!(
            Vec::from_iter(notes.map(|note| format!("{} {:?}", note.text, note.messages))),
            [
                r#"r 11.0.0: crash in a. ["trap"]"#,
                r#"r 9.0.0 and 10.0.0: crash in a and b. ["trap"]"#
            ]
        );
    }
}
