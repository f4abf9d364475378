//! The notes under the table of `run` and `backfill`: what its cells have no room for.

use std::collections::{BTreeMap, BTreeSet};

use super::Summary;
use crate::{
    analysis::figures::{ByVersion, Trend, YearOverYear},
    model::{names::some_of, record::Status},
    report::words::{self, CAVEAT_MARK},
};

/// Notes, each said once with all the versions that it is about.
#[derive(Default)]
struct Notes(Vec<(String, Vec<String>)>);

impl Notes {
    fn add(&mut self, version: String, note: String) {
        match self.0.iter_mut().find(|(known, _)| *known == note) {
            Some((_, versions)) if versions.contains(&version) => {}
            Some((_, versions)) => versions.push(version),
            None => self.0.push((note, vec![version])),
        }
    }

    fn into_lines(self) -> impl Iterator<Item = String> {
        self.0
            .into_iter()
            .map(|(note, versions)| format!("{}: {note}", some_of(&versions, 6)))
    }
}

/// The parts of a `flags` or `note` column.
fn parts(column: &Option<String>) -> impl Iterator<Item = &str> {
    column.iter().flat_map(|text| text.split("; "))
}

fn coverage_note(point: &ByVersion) -> Option<String> {
    if let Some(shards) = &point.missing_shards {
        return Some(format!("partial, until shard {shards} is merged in"));
    }
    let names: Vec<&str> = point.left_out.as_ref()?.split(", ").collect();
    Some(format!(
        "the mean leaves out {}, which a version on the line or the reference failed",
        some_of(&names, 4)
    ))
}

impl Summary<'_> {
    /// What bears on a year's change. Stand-ins that are in the table have their own mark.
    pub(super) fn caveats_of_year<'y>(&self, year: &'y YearOverYear) -> Vec<&'y str> {
        let is_marked_already =
            |part: &&str| part.contains(" stands in for ") && self.shows_start_of(year);
        let parts = parts(&year.note).filter(|_| year.from_version != year.to_version);
        parts.filter(|part| !is_marked_already(part)).collect()
    }

    fn failure_notes(&self, point: &ByVersion) -> Vec<String> {
        if let Some(message) = &point.message {
            return vec![format!("{}: {}", point.status, words::brief(message))];
        }
        let mut failed: BTreeMap<Status, Vec<&String>> = BTreeMap::new();
        for failure in self
            .figures
            .failures
            .iter()
            .filter(|one| one.place == point.place)
        {
            failed
                .entry(failure.status)
                .or_default()
                .extend(&failure.benchmark);
        }
        let note = |(status, names): (Status, Vec<_>)| {
            format!(
                "{status} on {}; see the view `failures`",
                some_of(&names, 4)
            )
        };
        failed.into_iter().map(note).collect()
    }

    fn add_notes_of(&self, trend: &Trend, notes: &mut Notes) {
        let Trend { point, when } = trend;
        let name = format!("{} {}", words::line(&point.place.line), point.place.version);
        if let Some(wanted) = when.wanted_version.as_ref().filter(|_| when.stand_in) {
            notes.add(
                format!("{name}*"),
                format!("stands in for {wanted}, which cannot be had"),
            );
        }
        let mark = if point.figure.slowdown.is_some() {
            CAVEAT_MARK
        } else {
            ""
        };
        let of_year = self
            .year_of(trend)
            .into_iter()
            .flat_map(|year| self.caveats_of_year(year));
        for caveat in parts(&point.flags).chain(of_year) {
            notes.add(format!("{name}{mark}"), caveat.to_owned());
        }
        let feature_set = point.place.line.feature_set;
        let same_bytes = point.same_as.map(|other| {
            format!("{feature_set} builds to the same bytes as {other}, so it was measured once")
        });
        for note in [same_bytes, coverage_note(point)]
            .into_iter()
            .flatten()
            .chain(self.failure_notes(point))
        {
            notes.add(name.clone(), note);
        }
    }

    pub(super) fn notes(&self) -> Vec<String> {
        let mut notes = Notes::default();
        for trend in self.trends() {
            self.add_notes_of(trend, &mut notes);
        }
        let mut lines: Vec<String> = notes.into_lines().collect();
        let aside: Vec<&String> = self.series.aside.keys().collect();
        if !aside.is_empty() {
            let names = some_of(&aside, 4);
            lines.push(format!(
                "Stored but kept out of the mean: {names}; the view `by_benchmark` says why"
            ));
        }
        let runs: BTreeSet<&String> = self.points().map(|point| &point.run_id).collect();
        for control in self
            .figures
            .controls
            .iter()
            .filter(|one| runs.contains(&one.run_id))
        {
            let change = words::change(control.change);
            lines.push(format!(
                "Control, {} against itself: {change}",
                control.configuration
            ));
        }
        lines
    }
}
