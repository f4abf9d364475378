//! Failures, gathered so that one cause makes one entry.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use super::{
    model::{Body, Note, Panel, Section},
    outline::{Outline, engine_of},
};
use crate::{
    analysis::figures::FailureRow,
    model::{
        feature::FeatureSet,
        names::{Named, some_of},
        record::{NATIVE, Status},
        version::Version,
    },
    report::words,
};

const MAX_ENTRIES: usize = 25;
const MAX_MESSAGES: usize = 20;

/// Versions of an engine that fail alike: with one status, on the same builds and benchmarks.
struct Group<'a> {
    versions: Vec<&'a str>,
    sets: BTreeSet<FeatureSet>,
    /// Empty if the whole version failed.
    benchmarks: BTreeSet<&'a str>,
    rows: Vec<&'a FailureRow>,
}

/// What failures must share to be listed together.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Cause {
    engine: String,
    status: Status,
    flaky: bool,
}

/// The failures by cause, version and feature set.
fn by_build(failures: &[FailureRow]) -> BTreeMap<(Cause, Version, FeatureSet), Vec<&FailureRow>> {
    let mut builds: BTreeMap<_, Vec<&FailureRow>> = BTreeMap::new();
    for alike in
        failures.chunk_by(|a, b| (&a.place, a.status, a.flaky) == (&b.place, b.status, b.flaky))
    {
        let FailureRow {
            place,
            status,
            flaky,
            ..
        } = &alike[0];
        let cause = Cause {
            engine: words::line(&place.line),
            status: *status,
            flaky: *flaky,
        };
        let key = (cause, Version::new(&place.version), place.line.feature_set);
        builds.entry(key).or_default().extend(alike);
    }
    builds
}

/// Joins the builds of a version that fail in the same benchmarks, and then the versions that fail
/// in the same builds.
fn groups(failures: &[FailureRow]) -> Vec<Group<'_>> {
    let mut by_version: BTreeMap<_, Group> = BTreeMap::new();
    for ((cause, version, set), rows) in by_build(failures) {
        let benchmarks =
            BTreeSet::from_iter(rows.iter().filter_map(|row| row.benchmark.as_deref()));
        let key = (cause, version, benchmarks.clone());
        let group = by_version.entry(key).or_insert_with(|| Group {
            versions: vec![&rows[0].place.version],
            sets: BTreeSet::new(),
            benchmarks,
            rows: Vec::new(),
        });
        group.sets.insert(set);
        group.rows.extend(rows);
    }
    let mut groups = BTreeMap::new();
    for ((cause, _, benchmarks), group) in by_version {
        match groups.entry((cause, group.sets.clone(), benchmarks)) {
            Entry::Vacant(slot) => _ = slot.insert(group),
            Entry::Occupied(mut earlier) => {
                earlier.get_mut().versions.extend(group.versions);
                earlier.get_mut().rows.extend(group.rows);
            }
        }
    }
    groups.into_values().collect()
}

/// The group's distinct messages. If there are several, each says where it came from.
fn messages(group: &Group) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let mut distinct = group.rows.clone();
    distinct.retain(|row| !row.message.is_empty() && seen.insert(&row.message));
    distinct.truncate(MAX_MESSAGES);
    let with_origin = |row: &&FailureRow| {
        let version = row.place.version.as_str();
        let mut origin = Vec::new();
        if group.versions.len() > 1 && !row.message.contains(version) {
            origin.push(version);
        }
        if group.benchmarks.len() > 1 {
            origin.extend(row.benchmark.as_deref());
        }
        if distinct.len() == 1 || origin.is_empty() {
            row.message.clone()
        } else {
            format!("{}: {}", origin.join(", "), row.message)
        }
    };
    distinct.iter().map(with_origin).collect()
}

fn note(group: &Group, all_sets: &BTreeSet<FeatureSet>, all_benchmarks: usize) -> Note {
    let first = group.rows[0];
    let line = &first.place.line;
    let is_native = line.runtime == NATIVE;
    let names = Vec::from_iter(&group.benchmarks);
    let mut text = words::no_figure(first.status);
    match names.len() {
        0 => {}
        count @ 2.. if count == all_benchmarks => text += " in every benchmark",
        1..=4 => text += &format!(" in {}", words::and(&names)),
        count => text += &format!(" in {count} benchmarks ({})", some_of(&names, 3)),
    }
    if group.sets != *all_sets && !is_native {
        let sets = Vec::from_iter(group.sets.iter().map(|set| set.name()));
        text += &format!(", built for {}", words::and(&sets));
    }
    if first.flaky {
        text += ", in some rounds only";
    }
    let lead = if is_native {
        NATIVE.to_owned()
    } else {
        format!("{} {}", words::line(line), words::versions(&group.versions))
    };
    Note {
        messages: messages(group),
        ..Note::new(&engine_of(line), lead, text + ".")
    }
}

pub fn section(outline: &Outline) -> Section {
    let mut groups = groups(&outline.figures.failures);
    // A runtime's faults come before what it does not support and what could not be obtained.
    groups.sort_by_key(|group| {
        matches!(
            group.rows[0].status,
            Status::Unsupported | Status::Unavailable
        )
    });
    let benchmark_count = outline.stored.series.benchmarks.len();
    let mut notes: Vec<Note> = groups
        .iter()
        .map(|group| note(group, &outline.sets, benchmark_count))
        .collect();
    let rest = notes.split_off(notes.len().min(MAX_ENTRIES));
    let mut panels = vec![Panel::untitled(Body::Notes(notes))];
    if !rest.is_empty() {
        let more = format!("{} more", rest.len());
        let pointer = Body::Text(format!("And {more}; the view failures has them all."));
        panels.push(Panel::new(more, Body::Notes(rest)).extra());
        panels.push(Panel::untitled(pointer).text_only());
    }
    let lead = "A benchmark that failed has no time, and enters no mean.";
    Section::new("Failures", lead, panels)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::figures::{ConfigurationKey, Line};

    fn crash(version: &str, feature_set: FeatureSet, benchmark: &str) -> FailureRow {
        let text = str::to_owned;
        let line = Line {
            host: text("h"),
            series: text("s"),
            suite: text("s"),
            reference: text(NATIVE),
            runtime: text("r"),
            mode: text("default"),
            feature_set,
        };
        let place = ConfigurationKey {
            line,
            version: text(version),
            source: text("npm"),
        };
        FailureRow {
            measure: Default::default(),
            place,
            benchmark: Some(text(benchmark)),
            status: Status::Crash,
            message: text("trap"),
            flaky: false,
            run_id: text("1"),
        }
    }

    #[test]
    fn versions_share_an_entry_only_if_they_fail_alike() {
        let sets = BTreeSet::from([FeatureSet::Baseline, FeatureSet::Simd]);
        let mut failures = vec![crash("11.0.0", FeatureSet::Simd, "a")];
        for version in ["10.0.0", "9.0.0"] {
            failures.extend(
                sets.iter()
                    .flat_map(|set| ["a", "b"].map(|name| crash(version, *set, name))),
            );
        }
        let notes = groups(&failures)
            .into_iter()
            .map(|group| note(&group, &sets, 3));
        let lines: Vec<String> = notes
            .map(|note| format!("{}: {} {:?}", note.lead, note.text, note.messages))
            .collect();
        assert_eq!(
            lines,
            [
                r#"r 9.0.0 and 10.0.0: crash in a and b. ["trap"]"#,
                r#"r 11.0.0: crash in a, built for lime1+simd128. ["trap"]"#
            ]
        );
    }
}
