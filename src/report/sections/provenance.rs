//! Where the figures come from: the series, hosts, sources and runs.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::{
    model::{Body, GridCell, GridRow, Note, Panel, Section, fields},
    outline::{Outline, TrendLine},
};
use crate::{
    analysis::figures::RunRow,
    model::record::{EngineIdentity, Host, Series},
    report::words,
};

/// How many runs are listed before the rest are folded away.
const MAX_RUNS: usize = 8;

pub fn section(outline: &Outline) -> Section {
    let mut notes = vec![series_note(&outline.stored.series)];
    notes.extend(outline.stored.hosts.iter().map(host_note));
    notes.extend(outline.leading().filter_map(sources_note));

    let mut counted = outline.runs();
    counted.retain(|run| run.state == "complete");
    let (newest, older) = counted.split_at(counted.len().min(MAX_RUNS));
    let title = if older.is_empty() {
        String::new()
    } else {
        format!("The newest {MAX_RUNS} of {} runs", counted.len())
    };
    let table = |runs: &[&RunRow]| {
        fields(
            "Run, Host, Shard, Rounds, Samples, Control, Against itself",
            runs.iter().map(|run| run_row(outline, run)),
        )
    };
    let panels = [
        Panel::untitled(Body::Notes(notes)),
        Panel::new(title, table(newest)),
        Panel::new("Older runs", table(older)).extra(),
    ];
    let lead =
        "A run's control is one configuration measured twice, so its change shows the noise.";
    Section::new("Provenance", lead, panels)
}

fn series_note(series: &Series) -> Note {
    let text = format!(
        "{} of {}, build {}, against {}.",
        words::count(series.benchmarks.len(), "benchmark"),
        series.suite,
        &series.build.as_str()[..12],
        series.reference
    );
    Note::new("", format!("Series {}", series.id()), text)
}

fn host_note(host: &Host) -> Note {
    let cores = words::count(host.cores as usize, "core");
    let hardware = format!(
        "{}, {cores}, {} GiB, {}.",
        host.cpu, host.memory_gib, host.platform
    );
    Note::new("", format!("Host {}", host.host), hardware)
}

/// Says which versions of a line came from which source, if any was obtained.
fn sources_note(trend: &TrendLine) -> Option<Note> {
    let mut by_source: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for place in trend.points.iter().map(|point| &point.place) {
        by_source
            .entry(&place.source)
            .or_default()
            .push(&place.version);
    }
    by_source.remove(EngineIdentity::NO_SOURCE);
    let clauses: Vec<String> = by_source
        .iter()
        .map(|(source, versions)| format!("{} from {source}", words::versions(versions)))
        .collect();
    (!clauses.is_empty()).then(|| Note::new(&trend.engine, &trend.engine, clauses.join("; ") + "."))
}

/// The state of the host during a run, with a line for each fact.
fn host_state(run: &RunRow) -> String {
    let facts: Map<String, Value> = serde_json::from_str(&run.host_state).unwrap_or_default();
    let line = |(name, value): (&String, &Value)| match value {
        Value::Null => None,
        Value::String(text) => Some(format!("{name}: {text}")),
        other => Some(format!("{name}: {other}")),
    };
    Vec::from_iter(facts.iter().filter_map(line)).join("\n")
}

fn run_row(outline: &Outline, run: &RunRow) -> GridRow {
    let mut tip = format!(
        "Started {}\nwasmdig {}\n{}",
        run.started_at,
        run.wasmdig_version,
        host_state(run)
    );
    if let Some(snapshot) = &run.snapshot {
        tip += &format!("\nsnapshot: {snapshot}");
    }
    let has_other_hosts = outline.stored.hosts.len() > 1;
    let controls = &outline.figures.controls;
    let control = controls.iter().find(|control| control.run_id == run.run_id);
    let cells = [
        GridCell::from(&run.run_id).tip(tip),
        GridCell::optional(has_other_hosts.then_some(&run.host)),
        GridCell::optional((run.shard != "1/1").then_some(&run.shard)),
        run.rounds.to_string().into(),
        run.samples.to_string().into(),
        GridCell::optional(control.map(|control| &control.configuration)),
        control
            .map(|control| GridCell::change(control.change))
            .unwrap_or_default(),
    ];
    GridRow::new("", cells)
}
