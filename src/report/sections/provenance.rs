//! Where the figures come from, and what should temper trust in them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::{
    model::{Body, Cell, Note, Panel, Row, Section, fields},
    outline::{Outline, TrendLine},
};
use crate::{
    analysis::figures::{ByVersion, RunRow},
    model::{names::some_of, record::EngineIdentity},
    report::words,
};

/// How many runs, and how many of their warnings, are listed before the rest are folded away.
const MAX_RUNS: usize = 8;

fn remarks(point: &ByVersion) -> Vec<String> {
    let left_out = point.left_out.as_ref().map(|names| {
        format!(
            "the mean leaves out {}",
            some_of(&Vec::from_iter(names.split(", ")), 6)
        )
    });
    let others = [
        point
            .missing_shards
            .as_ref()
            .map(|shards| format!("missing shards: {shards}")),
        (point.hosts > 1).then(|| format!("the figure spans {} hosts", point.hosts)),
        (point.rounds == 1 && point.figure.slowdown.is_some())
            .then(|| "one round gives no interval".to_owned()),
        left_out,
    ];
    point
        .flags
        .iter()
        .flat_map(|flags| flags.split("; "))
        .map(str::to_owned)
        .chain(others.into_iter().flatten())
        .collect()
}

/// One note for each remark on an engine, naming the versions unless it holds for them all.
fn engine_notes(outline: &Outline, leading: &TrendLine) -> Vec<Note> {
    let mut versions: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    let family = outline
        .tracks
        .iter()
        .filter(|track| track.engine == leading.engine);
    for point in family.flat_map(|track| {
        track
            .points
            .iter()
            .filter(|point| track.leading || point.same_as.is_none())
    }) {
        let counterpart = leading
            .points
            .iter()
            .find(|other| other.place.version == point.place.version);
        let is_other_build = point.place.line != *leading.line;
        let said = counterpart
            .filter(|_| is_other_build)
            .map(|other| remarks(other))
            .unwrap_or_default();
        for remark in remarks(point)
            .into_iter()
            .filter(|remark| !said.contains(remark))
        {
            let remark = if is_other_build {
                format!("built for {}, {remark}", point.place.line.feature_set)
            } else {
                remark
            };
            let named = versions.entry(remark).or_default();
            if !named.contains(&point.place.version.as_str()) {
                named.push(&point.place.version);
            }
        }
    }
    let note = |(remark, versions): (String, Vec<&str>)| {
        let is_general = versions.len() > 1
            && leading
                .measured()
                .all(|point| versions.contains(&point.place.version.as_str()));
        let lead = if is_general {
            leading.engine.clone()
        } else {
            format!("{} {}", leading.engine, words::versions(&versions))
        };
        Note::new(&leading.engine, lead, remark + ".")
    };
    versions.into_iter().map(note).collect()
}

/// Newest first.
fn runs<'a>(outline: &'a Outline) -> Vec<&'a RunRow> {
    let mut runs = Vec::from_iter(&outline.subject.runs);
    runs.sort_by(|a, b| b.run_id.cmp(&a.run_id));
    runs
}

pub fn caveats(outline: &Outline) -> Section {
    let mut notes = Vec::new();
    let series = &outline.subject.series;
    if !series.aside.is_empty() {
        notes.push(Note::new(
            "",
            "Kept out of every mean",
            format!("{}.", some_of(&Vec::from_iter(series.aside.keys()), 12)),
        ));
    }
    let mut said = BTreeSet::new();
    for run in runs(outline) {
        let lead = format!("Run {}", run.run_id);
        match (run.state.as_str(), &run.excluded_because) {
            ("complete", _) => notes.extend(
                run.warnings
                    .iter()
                    .flat_map(|all| all.lines())
                    .filter(|warning| said.insert(*warning))
                    .map(|warning| Note::new("", &lead, warning)),
            ),
            (state, Some(reason)) => notes.push(Note::new(
                "",
                lead,
                format!("{state} ({reason}), so it enters no figure."),
            )),
            (state, None) => notes.push(Note::new(
                "",
                lead,
                format!("{state}, so it enters no figure."),
            )),
        }
    }
    let older = notes.split_off(notes.len().min(MAX_RUNS));
    let pointer = Note::new(
        "",
        "Older runs",
        format!("{} more; the view runs has them all.", older.len()),
    );
    notes.extend((!older.is_empty()).then_some(pointer));
    notes.extend(
        outline
            .leading()
            .flat_map(|track| engine_notes(outline, track)),
    );
    Section::new(
        "Caveats",
        "",
        [
            Panel::new("", Body::Notes(notes)),
            Panel::new("On older runs", Body::Notes(older)).extra_if(true),
        ],
    )
}

fn host_state(run: &RunRow) -> String {
    let facts: Map<String, Value> = serde_json::from_str(&run.host_state).unwrap_or_default();
    let fact = |(name, value): (&String, &Value)| {
        format!(
            "{name}: {}",
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        )
    };
    Vec::from_iter(facts.iter().filter(|(_, value)| !value.is_null()).map(fact)).join("\n")
}

pub fn section(outline: &Outline) -> Section {
    let (subject, series) = (outline.subject, &outline.subject.series);
    let benchmarks = words::count(series.benchmarks.len(), "benchmark");
    let about = format!(
        "{benchmarks} of {}, build {}, against {}.",
        series.suite,
        &series.build.as_str()[..12],
        series.reference
    );
    let mut notes = vec![Note::new("", format!("Series {}", series.id()), about)];
    for host in &subject.hosts {
        let hardware = format!(
            "{}, {}, {} GiB, {}.",
            host.cpu,
            words::count(host.cores as usize, "core"),
            host.memory_gib,
            host.platform
        );
        notes.push(Note::new("", format!("Host {}", host.host), hardware));
    }
    for track in outline.leading() {
        let sources: BTreeSet<&str> = track
            .points
            .iter()
            .map(|point| point.place.source.as_str())
            .filter(|source| *source != EngineIdentity::NO_SOURCE)
            .collect();
        let from = |source: &&str| {
            let versions = Vec::from_iter(
                track
                    .points
                    .iter()
                    .filter(|point| point.place.source == *source)
                    .map(|point| &point.place.version),
            );
            format!("{} from {source}", words::versions(&versions))
        };
        notes.extend((!sources.is_empty()).then(|| {
            Note::new(
                &track.engine,
                &track.engine,
                Vec::from_iter(sources.iter().map(from)).join("; ") + ".",
            )
        }));
    }
    let row = |run: &&RunRow| {
        let control = outline
            .figures
            .controls
            .iter()
            .find(|control| control.run_id == run.run_id);
        let snapshot = run
            .snapshot
            .as_ref()
            .map(|snapshot| format!("\nsnapshot: {snapshot}"))
            .unwrap_or_default();
        let cells = [
            Cell::from(&run.run_id).tip(format!(
                "Started {}\nwasmdig {}\n{}{snapshot}",
                run.started_at,
                run.wasmdig_version,
                host_state(run)
            )),
            Cell::from(if subject.hosts.len() > 1 {
                &run.host
            } else {
                ""
            }),
            Cell::from(if run.shard == "1/1" { "" } else { &run.shard }),
            run.rounds.to_string().into(),
            run.samples.to_string().into(),
            control
                .map(|control| Cell::from(&control.configuration))
                .unwrap_or_default(),
            control
                .map(|control| Cell::change(control.change))
                .unwrap_or_default(),
        ];
        Row::new("", cells)
    };
    let table = |runs: &[&RunRow]| {
        fields(
            "Run, Host, Shard, Rounds, Samples, Control, Against itself",
            runs.iter().map(row),
        )
    };
    let counted: Vec<&RunRow> = runs(outline)
        .into_iter()
        .filter(|run| run.state == "complete")
        .collect();
    let (newest, older) = counted.split_at(counted.len().min(MAX_RUNS));
    let title = if older.is_empty() {
        String::new()
    } else {
        format!("The newest {MAX_RUNS} of {} runs", counted.len())
    };
    let panels = [
        Panel::new("", Body::Notes(notes)),
        Panel::new(title, table(newest)),
        Panel::new("Older runs", table(older)).extra_if(true),
    ];
    Section::new(
        "Provenance",
        "A run's control is one configuration measured twice, so its change shows the noise.",
        panels,
    )
}
