//! Where the figures come from: the series, hosts, sources and runs, and what the runs warned of.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::{
    StoredSeries,
    model::{Grid, GridCell, GridRow, Note, Section},
    outline::Outline,
};
use crate::{
    analysis::figures::{Change, RunRow},
    model::{names::some_of, record::Host},
    report::words,
};

/// With more runs that warned than this, the rest are left to the table of runs.
const MAX_WARNINGS: usize = 3;

/// What the runs that give the figures warned of, with the versions that it bears on.
pub fn warnings<'a>(outline: &Outline<'a>) -> Vec<Note> {
    let ids = outline.run_ids();
    let mut warned = outline.runs();
    // A recipe's caveats are among a run's warnings too, but they mark the figures themselves.
    let of_machine = |run: &'a RunRow| {
        run.each_warning()
            .filter(|warning| !outline.stored.caveats.contains(*warning))
    };
    warned.retain(|run| ids.contains(run.run_id.as_str()) && of_machine(run).next().is_some());
    let note = |run: &&'a RunRow| {
        let names = match ids.len() {
            1 => "these".to_owned(),
            _ => super::gaps::names(outline, |shown| {
                shown.has_figure() && shown.row.run_id == run.run_id
            })
            .join(", "),
        };
        // After the semicolon comes advice to whoever was running it.
        let facts =
            Vec::from_iter(of_machine(run).filter_map(|warning| warning.split("; ").next()));
        Note::new("", format!("While {names} ran: {}.", facts.join("; ")))
    };
    let mut notes = Vec::from_iter(warned.iter().take(MAX_WARNINGS).map(note));
    if let more @ 1.. = warned.len() - notes.len() {
        let runs = words::count(more, "more run");
        notes.push(Note::new(
            "",
            format!("The view `runs` has the warnings of {runs}."),
        ));
    }
    notes
}

/// Each source, with the versions that came from it if there are several.
fn sources(outline: &Outline) -> String {
    let sources = BTreeSet::from_iter(outline.measured().map(|shown| &shown.place().source));
    let with_names = |source: &&String| {
        let from_it = outline
            .measured()
            .filter(|shown| shown.place().source == **source);
        let names = BTreeSet::from_iter(from_it.map(|shown| &shown.place().line.runtime));
        match sources.len() {
            1 => (*source).clone(),
            _ => format!("{source} ({})", some_of(&Vec::from_iter(names), 8)),
        }
    };
    Vec::from_iter(sources.iter().map(with_names)).join(", ")
}

/// What text says of where its figures come from.
pub fn in_brief(outline: &Outline) -> Vec<Note> {
    let mut notes = Vec::new();
    let aside = Vec::from_iter(outline.series.aside.keys());
    if !aside.is_empty() {
        notes.push(format!("Kept out of every mean: {}.", some_of(&aside, 6)));
    }
    let runs = outline.runs();
    if let uncounted @ 1.. = runs.iter().filter(|run| run.state != "complete").count() {
        let runs = words::count(uncounted, "incomplete or excluded run");
        notes.push(format!("No figure comes from {runs}; see `wasmdig runs`."));
    }
    if let counted @ 1.. = outline.run_ids().len() {
        notes.push(format!(
            "Series {}, from {}. Sources: {}.",
            outline.series.id(),
            words::count(counted, "run"),
            sources(outline)
        ));
    }
    notes.into_iter().map(|text| Note::new("", text)).collect()
}

fn host_note(host: &Host) -> Note {
    let Host {
        host,
        cpu,
        cores,
        memory_gib,
        platform,
    } = host;
    let cores = words::count(*cores as usize, "core");
    Note::new(
        "",
        format!("Host {host}: {cpu}, {cores}, {memory_gib} GiB, {platform}."),
    )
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

fn run_row(stored: &StoredSeries, run: &RunRow) -> GridRow {
    let mut tip = format!(
        "Started {}\nwasmdig {}\n{}",
        run.started_at,
        run.wasmdig_version,
        host_state(run)
    );
    tip.extend(
        run.snapshot
            .iter()
            .map(|snapshot| format!("\nsnapshot: {snapshot}")),
    );
    let control = stored
        .figures
        .controls
        .iter()
        .find(|control| control.run_id == run.run_id);
    let change = control.map_or(Change::default(), |control| {
        control.change.in_terms_of(stored.series.measure)
    });
    let state = GridCell::from(&run.state).with(run.excluded_because.clone().unwrap_or_default());
    let cells = [
        GridCell {
            tip,
            ..GridCell::from(&run.run_id)
                .with_caveats(run.each_warning().map(str::to_owned).collect())
        },
        if run.state == "complete" {
            GridCell::default()
        } else {
            state
        },
        GridCell::optional((stored.hosts.len() > 1).then_some(&run.host)),
        GridCell::optional((run.shard != "1/1").then_some(&run.shard)),
        run.rounds.to_string().into(),
        run.samples.to_string().into(),
        GridCell::optional(control.map(|control| &control.configuration)),
        GridCell::figure(&words::change(change)),
    ];
    GridRow::new("", cells)
}

pub fn section(outline: &Outline) -> Section {
    let Outline { stored, series, .. } = outline;
    let text = format!(
        "Series {}: {} of {}, build {}. Sources: {}.",
        series.id(),
        words::count(series.benchmarks.len(), "benchmark"),
        series.suite,
        &series.build.as_str()[..12],
        sources(outline)
    );
    let notes = stored
        .hosts
        .iter()
        .map(host_note)
        .chain([Note::new("", text)]);
    let titles = [
        "Run",
        "Left out as",
        "Host",
        "Shard",
        "Rounds",
        "Samples",
        "Control",
        "Against itself",
    ];
    let table = Grid::fields(
        titles,
        outline.runs().into_iter().map(|run| run_row(stored, run)),
    );
    let lead =
        "A run's control is one configuration measured twice, so its change shows the noise.";
    Section {
        notes: notes.collect(),
        ..Section::new("Machine and runs", lead, table).folded()
    }
}
