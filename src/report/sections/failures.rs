//! Failures, gathered so that one cause makes one entry.

use std::collections::{BTreeMap, BTreeSet};

use super::outline::{Medium, Outline};
use crate::{
    analysis::FailureRecord,
    model::{
        names::some_of,
        record::{NATIVE, Status},
    },
    report::{
        document::{Note, Section},
        words,
    },
};

const MAX_IN_TEXT: usize = 12;
const MAX_MESSAGES: usize = 20;

/// What versions must share to be listed together.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Cause<'a> {
    /// A runtime's faults come before what it does not support and what could not be obtained.
    is_expected: bool,
    /// Empty for the native build.
    engine: &'a str,
    status: Status,
    is_flaky: bool,
    has_value: bool,
    /// Empty if the whole version failed.
    benchmarks: BTreeSet<&'a str>,
}

/// A version, and one of its failures.
type Entry<'a> = (&'a str, &'a FailureRecord);

/// The entries of each cause. Each of `versions` is an engine, a version and its failures.
fn by_cause<'a>(
    versions: impl Iterator<Item = (&'a str, &'a str, &'a [FailureRecord])>,
) -> BTreeMap<Cause<'a>, Vec<Entry<'a>>> {
    let mut causes: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (engine, version, records) in versions {
        let mut by_kind: BTreeMap<_, Vec<&FailureRecord>> = BTreeMap::new();
        for record in records {
            let kind = (record.failure.status, record.is_flaky, record.has_value);
            by_kind.entry(kind).or_default().push(record);
        }
        for ((status, is_flaky, has_value), records) in by_kind {
            let cause = Cause {
                is_expected: matches!(status, Status::Unsupported | Status::Unavailable),
                engine,
                status,
                is_flaky,
                has_value,
                benchmarks: records
                    .iter()
                    .filter_map(|one| one.benchmark.as_deref())
                    .collect(),
            };
            let entries = records.into_iter().map(|record| (version, record));
            causes.entry(cause).or_default().extend(entries);
        }
    }
    causes
}

/// The distinct messages. If there are several, each says where it came from.
fn messages(entries: &[Entry]) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let mut distinct = entries.to_vec();
    distinct
        .retain(|(_, one)| !one.failure.message.is_empty() && seen.insert(&one.failure.message));
    distinct.truncate(MAX_MESSAGES);
    let with_origin = |(version, record): &Entry| {
        let message = words::without_colours(&record.failure.message);
        let version = Some(*version).filter(|version| !message.contains(version));
        let origin: Vec<&str> = version
            .into_iter()
            .chain(record.benchmark.as_deref())
            .collect();
        if distinct.len() == 1 || origin.is_empty() {
            message
        } else {
            format!("{}: {message}", origin.join(", "))
        }
    };
    distinct.iter().map(with_origin).collect()
}

fn note(cause: &Cause, entries: &[Entry], all_benchmarks: usize) -> Note {
    let mut versions: Vec<&str> = entries.iter().map(|(version, _)| *version).collect();
    versions.dedup();
    let name = match cause.engine {
        "" => NATIVE.to_owned(),
        engine => format!("{engine} {}", words::versions(&versions)),
    };
    let mut text = format!("{name}: {}", words::no_figure(cause.status));
    let names: Vec<&str> = cause.benchmarks.iter().copied().collect();
    match names.len() {
        0 => {}
        count @ 2.. if count == all_benchmarks => text += " in every benchmark",
        1..=4 => text += &format!(" in {}", words::and(&names)),
        count => text += &format!(" in {count} benchmarks ({})", some_of(&names, 3)),
    }
    if cause.is_flaky {
        text += ", in some processes only. ";
        text += if cause.has_value {
            "Those were run again, and only the ones that passed are counted"
        } else {
            "None is counted"
        };
    }
    Note {
        messages: messages(entries),
        ..Note::about(cause.engine, text + ".")
    }
}

pub fn section(outline: &Outline, medium: Medium) -> Section {
    // Text has folded the versions with no value at all into its notes.
    let versions = outline.versions.iter();
    let listed = versions.filter(|one| medium == Medium::Page || one.has_any_value());
    let causes = by_cause(
        (listed.chain(&outline.native))
            .map(|one| (&*one.engine, &*one.key.version, &*one.failures)),
    );
    let count = outline.series.benchmarks.len();
    let mut notes: Vec<Note> = causes
        .iter()
        .map(|(cause, all)| note(cause, all, count))
        .collect();
    if medium == Medium::Text && notes.len() > MAX_IN_TEXT {
        let more = notes.split_off(MAX_IN_TEXT).len();
        notes.push(format!("And {more} more; the view `failures` has them all.").into());
    }
    let lead = match medium {
        Medium::Page => "A process that failed has no value, and enters no mean.",
        Medium::Text => "",
    };
    Section::new("Failures", lead, None).with_notes(notes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::record::Failure;

    #[test]
    fn versions_share_an_entry_only_if_they_fail_alike() {
        let both = ["a", "b"].map(|benchmark| FailureRecord {
            benchmark: Some(benchmark.to_owned()),
            failure: Failure::new(Status::Crash, "\u{1b}[1;31mtrap\u{1b}[0m"),
            is_flaky: false,
            has_value: false,
            run_id: String::new(),
        });
        let versions = [
            ("r", "9.0.0", &both[..]),
            ("r", "10.0.0", &both),
            ("r", "11.0.0", &both[..1]),
        ];
        let causes = by_cause(versions.into_iter());
        let notes = causes
            .iter()
            .map(|(cause, entries)| note(cause, entries, 3));
        let texts: Vec<String> = notes
            .map(|note| format!("{} {:?}", note.text, note.messages))
            .collect();
        assert_eq!(
            texts,
            [
                r#"r 11.0.0: crash in a. ["trap"]"#,
                r#"r 9.0.0 and 10.0.0: crash in a and b. ["trap"]"#
            ]
        );
    }
}
