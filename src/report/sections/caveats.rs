//! What a reader should know before trusting the figures.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    model::{Body, Note, Panel, Section},
    outline::{Outline, TrendLine},
};
use crate::{analysis::figures::ByVersion, model::names::some_of, report::words};

/// How many notes on runs are listed before the rest are folded away.
const MAX_RUN_NOTES: usize = 8;

pub fn section(outline: &Outline) -> Section {
    let mut notes = Vec::new();
    let aside = Vec::from_iter(outline.stored.series.aside.keys());
    if !aside.is_empty() {
        notes.push(Note::new(
            "",
            "Kept out of every mean",
            some_of(&aside, 12) + ".",
        ));
    }
    notes.extend(run_notes(outline));
    let older = notes.split_off(notes.len().min(MAX_RUN_NOTES));
    if !older.is_empty() {
        let pointer = format!("{} more; the view runs has them all.", older.len());
        notes.push(Note::new("", "Older runs", pointer));
    }
    for trend in outline.leading() {
        notes.extend(engine_notes(outline, trend));
    }
    let panels = [
        Panel::untitled(Body::Notes(notes)),
        Panel::new("On older runs", Body::Notes(older)).extra(),
    ];
    Section::new("Caveats", "", panels)
}

/// Each distinct warning of the runs that count, and each run that does not, newest first.
fn run_notes(outline: &Outline) -> Vec<Note> {
    let mut notes = Vec::new();
    let mut seen = BTreeSet::new();
    for run in outline.runs() {
        let lead = format!("Run {}", run.run_id);
        if run.state == "complete" {
            let warnings = run.warnings.as_deref().unwrap_or_default().lines();
            for warning in warnings.filter(|warning| seen.insert(*warning)) {
                notes.push(Note::new("", &lead, warning));
            }
        } else {
            let state = match &run.excluded_because {
                Some(reason) => format!("{} ({reason})", run.state),
                None => run.state.clone(),
            };
            notes.push(Note::new("", lead, state + ", so it enters no figure."));
        }
    }
    notes
}

/// The caveats on one figure.
fn remarks(point: &ByVersion) -> Vec<String> {
    let flags = point.flags.iter().flat_map(|flags| flags.split("; "));
    let mut remarks = Vec::from_iter(flags.map(str::to_owned));
    if let Some(shards) = &point.missing_shards {
        remarks.push(format!("missing shards: {shards}"));
    }
    if point.hosts > 1 {
        remarks.push(format!("the figure spans {} hosts", point.hosts));
    }
    if point.rounds == 1 && point.figure.slowdown.is_some() {
        remarks.push("one round gives no interval".to_owned());
    }
    if let Some(names) = &point.left_out {
        let names = Vec::from_iter(names.split(", "));
        remarks.push(format!("the mean leaves out {}", some_of(&names, 6)));
    }
    remarks
}

/// The caveats on another build of a version, without those that its leading build has too.
fn other_build_remarks(point: &ByVersion, leading: &TrendLine) -> Vec<String> {
    let counterpart = leading
        .points
        .iter()
        .find(|other| other.place.version == point.place.version);
    let shared = counterpart.copied().map(remarks).unwrap_or_default();
    remarks(point)
        .into_iter()
        .filter(|remark| !shared.contains(remark))
        .map(|remark| format!("built for {}, {remark}", point.place.line.feature_set))
        .collect()
}

/// Each caveat on the engine of `leading`, with the versions that it holds for.
fn versions_by_remark<'a>(
    outline: &Outline<'a>,
    leading: &TrendLine,
) -> BTreeMap<String, Vec<&'a str>> {
    let mut by_remark: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    let builds = outline
        .trends
        .iter()
        .filter(|trend| trend.engine == leading.engine);
    for point in builds.flat_map(|trend| &trend.points) {
        let remarks = if point.place.line == *leading.line {
            remarks(point)
        } else if point.same_as.is_none() {
            other_build_remarks(point, leading)
        } else {
            continue;
        };
        for remark in remarks {
            let versions = by_remark.entry(remark).or_default();
            if !versions.contains(&point.place.version.as_str()) {
                versions.push(&point.place.version);
            }
        }
    }
    by_remark
}

/// One note for each caveat on an engine, which names the versions unless it holds for them all.
fn engine_notes(outline: &Outline, leading: &TrendLine) -> Vec<Note> {
    let note = |(remark, versions): (String, Vec<&str>)| {
        let is_named = |point: &ByVersion| versions.contains(&point.place.version.as_str());
        let lead = if versions.len() > 1 && leading.measured().all(is_named) {
            leading.engine.clone()
        } else {
            format!("{} {}", leading.engine, words::versions(&versions))
        };
        Note::new(&leading.engine, lead, remark + ".")
    };
    versions_by_remark(outline, leading)
        .into_iter()
        .map(note)
        .collect()
}
