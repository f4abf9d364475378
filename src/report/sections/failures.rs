//! Failures, gathered so that one cause makes one entry.

use std::collections::{BTreeMap, BTreeSet};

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

fn groups(failures: &[FailureRow]) -> Vec<Group<'_>> {
    let cause = |row: &FailureRow| (words::line(&row.place.line), row.status, row.flaky);
    let mut by_build: BTreeMap<_, Vec<&FailureRow>> = BTreeMap::new();
    for alike in
        failures.chunk_by(|a, b| (&a.place, a.status, a.flaky) == (&b.place, b.status, b.flaky))
    {
        let place = &alike[0].place;
        by_build
            .entry((
                cause(&alike[0]),
                Version::new(&place.version),
                place.line.feature_set,
            ))
            .or_default()
            .extend(alike);
    }
    let mut by_version: BTreeMap<_, (BTreeSet<_>, Vec<_>)> = BTreeMap::new();
    for ((cause, version, set), rows) in by_build {
        let benchmarks: BTreeSet<&str> = rows
            .iter()
            .filter_map(|row| row.benchmark.as_deref())
            .collect();
        let (sets, all) = by_version.entry((cause, version, benchmarks)).or_default();
        sets.insert(set);
        all.extend(rows);
    }
    let mut groups: BTreeMap<_, Group> = BTreeMap::new();
    for ((cause, _, benchmarks), (sets, rows)) in by_version {
        let empty = Group {
            versions: Vec::new(),
            sets: sets.clone(),
            benchmarks: benchmarks.clone(),
            rows: Vec::new(),
        };
        let group = groups.entry((cause, sets, benchmarks)).or_insert(empty);
        group.versions.push(&rows[0].place.version);
        group.rows.extend(rows);
    }
    groups.into_values().collect()
}

fn note(group: &Group, all_sets: &BTreeSet<FeatureSet>, all_benchmarks: usize) -> Note {
    let first = group.rows[0];
    let (line, names) = (&first.place.line, Vec::from_iter(&group.benchmarks));
    let is_native = line.runtime == NATIVE;
    let mut text = words::no_figure(first.status);
    match names.len() {
        0 => {}
        count @ 2.. if count == all_benchmarks => text += " in every benchmark",
        1..=4 => text += &format!(" in {}", words::and(&names)),
        count => text += &format!(" in {count} benchmarks ({})", some_of(&names, 3)),
    }
    if group.sets != *all_sets && !is_native {
        text += &format!(
            ", built for {}",
            words::and(&Vec::from_iter(group.sets.iter().map(|set| set.name())))
        );
    }
    text += if first.flaky {
        ", in some rounds only."
    } else {
        "."
    };

    let mut seen = BTreeSet::new();
    let distinct: Vec<_> = group
        .rows
        .iter()
        .filter(|row| !row.message.is_empty() && seen.insert(&row.message))
        .take(MAX_MESSAGES)
        .collect();
    let message = |row: &&&FailureRow| {
        let version = Some(row.place.version.as_str())
            .filter(|version| group.versions.len() > 1 && !row.message.contains(version));
        let origin = Vec::from_iter(
            version
                .into_iter()
                .chain(row.benchmark.as_deref().filter(|_| names.len() > 1)),
        );
        if distinct.len() == 1 || origin.is_empty() {
            row.message.clone()
        } else {
            format!("{}: {}", origin.join(", "), row.message)
        }
    };
    let lead = if is_native {
        NATIVE.to_owned()
    } else {
        format!("{} {}", words::line(line), words::versions(&group.versions))
    };
    Note {
        messages: distinct.iter().map(message).collect(),
        ..Note::new(&engine_of(line), lead, text)
    }
}

pub fn section(outline: &Outline) -> Section {
    let mut groups = groups(&outline.figures.failures);
    // What a runtime got wrong comes before what it never claimed or never got to try.
    groups.sort_by_key(|group| {
        matches!(
            group.rows[0].status,
            Status::Unsupported | Status::Unavailable
        )
    });
    let mut notes: Vec<Note> = groups
        .iter()
        .map(|group| {
            note(
                group,
                &outline.sets,
                outline.subject.series.benchmarks.len(),
            )
        })
        .collect();
    let rest = notes.split_off(notes.len().min(MAX_ENTRIES));
    let more = format!("{} more", rest.len());
    let pointer = (!rest.is_empty()).then(|| {
        Panel::new(
            "",
            Body::Text(format!("And {more}; the view failures has them all.")),
        )
        .text_only()
    });
    let panels = [
        Panel::new("", Body::Notes(notes)),
        Panel::new(more, Body::Notes(rest)).extra_if(true),
    ];
    Section::new(
        "Failures",
        "A benchmark that failed has no time, and enters no mean.",
        panels.into_iter().chain(pointer),
    )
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
