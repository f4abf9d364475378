//! Where the figures come from: the series, hosts, sources and runs, and what the runs warned of.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::outline::{Outline, names};
use crate::{
    analysis::Control,
    model::{names::some_of, record::Host},
    report::{
        document::{Cell, Grid, Note, Row, Section},
        words,
    },
    store::RunRow,
};

/// Text names the warnings and the controls of no more than this many runs.
const MAX_RUNS: usize = 3;

/// The runs that give the figures, newest first.
fn runs_in_force<'a>(outline: &Outline<'a>) -> Vec<&'a RunRow> {
    let ids: BTreeSet<&String> = outline.measured().map(|one| &one.origin.run_id).collect();
    let runs = outline.subject.runs.iter().rev();
    runs.filter(|run| ids.contains(&run.run_id)).collect()
}

/// What the runs that give the figures warned of, with the versions that it bears on.
pub fn warnings(outline: &Outline) -> Vec<Note> {
    let runs = runs_in_force(outline);
    let note = |run: &&RunRow| {
        // A recipe's caveats are among a run's warnings too, but they mark the figures themselves.
        let of_recipes = &outline.subject.recipe_caveats;
        let of_machine = run
            .each_warning()
            .filter(|text| of_recipes.iter().all(|one| one != text));
        // After the semicolon comes advice to whoever was running it.
        let facts: Vec<&str> = of_machine
            .filter_map(|text| text.split("; ").next())
            .collect();
        facts.first()?;
        let names = match runs.len() {
            1 => "these".to_owned(),
            _ => names(&outline.versions, |one| {
                one.has_figure() && one.origin.run_id == run.run_id
            }),
        };
        Some(format!("While {names} ran: {}.", facts.join("; ")).into())
    };
    let mut notes: Vec<Note> = runs.iter().filter_map(note).collect();
    if notes.len() > MAX_RUNS {
        let runs = words::count(notes.split_off(MAX_RUNS).len(), "more run");
        notes.push(format!("The view `runs` has the warnings of {runs}.").into());
    }
    notes
}

/// Each source, with the runtimes that came from it if there are several.
fn sources(outline: &Outline) -> String {
    let mut by_source: BTreeMap<&String, BTreeSet<&String>> = BTreeMap::new();
    for key in outline.measured().map(|one| &one.key) {
        by_source
            .entry(&key.source)
            .or_default()
            .insert(&key.line.runtime);
    }
    let each = by_source
        .iter()
        .map(|(source, runtimes)| match by_source.len() {
            1 => (*source).clone(),
            _ => format!(
                "{source} ({})",
                some_of(&runtimes.iter().collect::<Vec<_>>(), 8)
            ),
        });
    each.collect::<Vec<_>>().join(", ")
}

/// A run's control, and its change against itself.
fn control<'a>(outline: &Outline<'a>, run: &RunRow) -> Option<(&'a String, Cell)> {
    let mut counted = outline.results.runs.iter();
    let summary = counted.find(|one| one.run.run_id == run.run_id)?;
    let Control {
        configuration,
        ratio,
    } = summary.control.as_ref()?;
    Some((
        configuration,
        Cell::percent(ratio.in_terms_of(outline.series.measure)),
    ))
}

/// What text says of where its figures come from.
pub fn in_brief(outline: &Outline) -> Vec<Note> {
    let mut notes = Vec::new();
    let aside: Vec<&String> = outline.series.aside.keys().collect();
    if !aside.is_empty() {
        notes.push(format!("Kept out of every mean: {}.", some_of(&aside, 6)));
    }
    let all = outline.subject.runs.iter();
    if let uncounted @ 1.. = all.filter(|run| run.state != "complete").count() {
        let runs = words::count(uncounted, "incomplete or excluded run");
        notes.push(format!("No figure comes from {runs}; see `wasmdig runs`."));
    }
    let runs = runs_in_force(outline);
    if !runs.is_empty() {
        let (id, count) = (outline.series.id(), words::count(runs.len(), "run"));
        notes.push(format!(
            "Series {id}, from {count}. Sources: {}.",
            sources(outline)
        ));
    }
    let controls = runs
        .iter()
        .filter_map(|run| control(outline, run))
        .take(MAX_RUNS);
    notes.extend(
        controls
            .map(|(name, change)| format!("Control, {name} against itself: {}.", change.whole())),
    );
    notes.into_iter().map(Note::from).collect()
}

pub fn describe(host: &Host) -> String {
    let cores = words::count(host.cores as usize, "core");
    format!(
        "Host {}: {}, {cores}, {} GiB, {}.",
        host.host, host.cpu, host.memory_gib, host.platform
    )
}

/// When and how a run was made, and the state of its host, with a line for each fact.
fn facts(run: &RunRow) -> String {
    let state: Map<String, Value> = serde_json::from_str(&run.host_state).unwrap_or_default();
    let mut lines = vec![
        format!("Started {}", run.started_at),
        format!("wasmdig {}", run.wasmdig_version),
    ];
    lines.extend(state.iter().filter_map(|(name, value)| match value {
        Value::Null => None,
        Value::String(text) => Some(format!("{name}: {text}")),
        other => Some(format!("{name}: {other}")),
    }));
    lines.extend(
        run.snapshot
            .iter()
            .map(|snapshot| format!("snapshot: {snapshot}")),
    );
    lines.join("\n")
}

fn run_row(outline: &Outline, run: &RunRow) -> Row {
    let (control, change) = control(outline, run).unzip();
    let state = Cell::optional((run.state != "complete").then_some(&run.state));
    let cells = [
        Cell {
            tip: facts(run),
            caveats: run.each_warning().map(str::to_owned).collect(),
            ..Cell::from(&run.run_id)
        },
        state.with(run.excluded_because.clone().unwrap_or_default()),
        Cell::optional((outline.subject.hosts.len() > 1).then_some(&run.host)),
        Cell::optional((run.shard != "1/1").then_some(&run.shard)),
        Cell::count(run.rounds.into()),
        Cell::count(run.samples as f64),
        Cell::optional(control),
        change.unwrap_or_default(),
    ];
    Row::new("", cells)
}

pub fn section(outline: &Outline) -> Section {
    let Outline {
        subject, series, ..
    } = outline;
    let of_series = format!(
        "Series {}: {} of {}, build {}. Sources: {}.",
        series.id(),
        words::count(series.benchmarks.len(), "benchmark"),
        series.suite,
        &series.build.as_str()[..12],
        sources(outline)
    );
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
    let rows = subject.runs.iter().rev().map(|run| run_row(outline, run));
    let lead =
        "A run's control is one configuration measured twice, so its change shows the noise.";
    Section::new("Machine and runs", lead, Grid::fields(titles, rows))
        .with_notes(subject.hosts.iter().map(describe).chain([of_series]))
        .folded()
}
