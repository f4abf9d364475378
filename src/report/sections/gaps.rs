//! The notes under the answer: what has no figure and what to do about it, and what the marks mean.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Medium, builds,
    model::Note,
    opening,
    outline::{Outline, STAND_IN, Shown},
    provenance,
};
use crate::{
    analysis::{measure_rows::ChangeKind, stats::Verdict},
    model::{measure::Phase, names::some_of, record::Status},
    report::{measures, words},
};

/// Some versions by runtime. A runtime's name alone stands for all of its versions.
pub fn names(outline: &Outline, holds: impl Fn(&Shown) -> bool) -> Vec<String> {
    let mut names = Vec::new();
    for line in &outline.lines {
        let name = words::line(line.line);
        let versions = line.versions.iter().filter(|shown| holds(shown));
        match Vec::from_iter(versions.map(|shown| &shown.place().version)) {
            versions if versions.is_empty() => {}
            versions if versions.len() == line.versions.len() => names.push(name),
            versions => names.push(format!("{name} {}", words::versions(&versions))),
        }
    }
    names
}

/// One line for each kind of failure that has left versions without a figure.
fn missing(outline: &Outline) -> Vec<Note> {
    let mut reasons: BTreeMap<Status, BTreeSet<&str>> = BTreeMap::new();
    for shown in outline.versions().filter(|shown| !shown.has_figure()) {
        reasons
            .entry(shown.row.status)
            .or_default()
            .extend(shown.row.message.as_deref());
    }
    let note = |(status, reasons): (Status, BTreeSet<&str>)| {
        let names = names(outline, |shown| {
            !shown.has_figure() && shown.row.status == status
        });
        let mut text = format!(
            "No figure for {}: {}",
            names.join(", "),
            words::no_figure(status)
        );
        if let [only] = Vec::from_iter(reasons)[..] {
            text += &format!(" ({})", words::brief(only));
        }
        // No later version will have a compile step, and the reason names the measure to use.
        let lacks_step =
            status == Status::Unsupported && outline.series.measure.phase() == Phase::Compile;
        text.extend(
            words::remedy(status)
                .filter(|_| !lacks_step)
                .map(|remedy| format!(". Next: {remedy}")),
        );
        Note::new("", text + ".")
    };
    reasons.into_iter().map(note).collect()
}

/// The runtimes that the report has on another suite, measure or feature set only.
fn not_run(outline: &Outline) -> Option<Note> {
    let mut engines = outline.stored.engines.clone();
    engines.retain(|engine| outline.lines.iter().all(|line| line.engine != *engine));
    let text = format!(
        "Not run on this suite, measure and build: {}.",
        some_of(&Vec::from_iter(&engines), 8)
    );
    (!engines.is_empty()).then(|| Note::new("", text))
}

fn stand_ins(outline: &Outline) -> Option<Note> {
    let mut pairs = Vec::new();
    for shown in outline.measured() {
        let stand_ins = shown.dates.iter().filter(|when| when.stand_in);
        for wanted in stand_ins.filter_map(|when| when.wanted_version.as_ref()) {
            let name = words::line(&shown.place().line);
            pairs.push(format!("{name} {} for {wanted}", shown.place().version));
        }
    }
    pairs.dedup();
    let text = format!(
        "{STAND_IN} Stands in for a version that cannot be had: {}.",
        some_of(&pairs, 6)
    );
    (!pairs.is_empty()).then(|| Note::new("", text))
}

/// What the verdicts that say nothing mean, if any is shown. The page explains them where they stand.
fn unclear(outline: &Outline) -> Option<Note> {
    let mut changes = outline.lines.iter().flat_map(|line| {
        [ChangeKind::Span, ChangeKind::Version]
            .into_iter()
            .flat_map(|kind| line.changes(kind))
    });
    let is_unclear = changes.any(|row| row.change.verdict == Some(Verdict::Inconclusive));
    is_unclear.then(|| Note::new("", format!("{}.", words::INCONCLUSIVE)))
}

pub fn notes(outline: &Outline, medium: Medium) -> Vec<Note> {
    let mut notes = Vec::from_iter(stand_ins(outline));
    notes.extend(missing(outline));
    notes.extend(not_run(outline));
    notes.extend(builds::note_on_adapter(outline));
    if outline
        .measured()
        .any(|shown| outline.total_of(shown).is_some())
    {
        notes.push(Note::new("", format!("{}.", measures::WHY_TOTAL)));
    }
    if medium == Medium::Text {
        notes.extend(opening::ranked_by(outline));
        notes.extend(opening::ties(outline));
        notes.extend(unclear(outline));
        notes.extend(provenance::in_brief(outline));
    }
    notes.extend(provenance::warnings(outline));
    notes
}
