//! What `run` and `backfill` print: the report of what was asked for.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::json;

use super::app::App;
use crate::{
    analysis::{AsOf, Results, VersionKey, VersionResult},
    commands::{
        measures::PerMeasure,
        run::{RunOutcome, Setback},
    },
    measure::{context::MeasureContext, experiment::Experiment},
    model::{date::Date, record::Status, selection::Shard},
    report::{
        document::View,
        sections::{
            self, flat,
            outline::{Medium, Outline},
            overview, repeats,
            subject::Subject,
        },
        table::Table,
        text::TextWriter,
    },
    runtime::resolve::dated_or_not,
    store::views::{self, Fields},
};

/// What the printed figures say, as far as it decides how the command ends.
#[derive(Default)]
pub struct Shown<'a> {
    /// Whether any benchmark of any row has a value.
    pub has_values: bool,
    /// The status of every row.
    pub statuses: BTreeSet<Status>,
    /// This command's failures for which an earlier figure is shown instead.
    pub hidden_setbacks: Vec<&'a Setback>,
}

/// A runtime on a date and a feature set that was asked for.
#[derive(PartialEq)]
struct Asked<'a> {
    runtime: &'a str,
    mode: &'a str,
    as_of: Option<Date>,
    /// The version that was named, or that was the latest on that date.
    wanted: Option<&'a str>,
    /// None before the runtime's first release.
    key: Option<VersionKey>,
}

impl Asked<'_> {
    fn when(&self, version: &VersionResult) -> AsOf {
        AsOf::new(self.as_of, &version.key.version, self.wanted)
    }
}

/// The result that stands for a version, from its own source if there is one.
fn result_for<'r>(results: &'r Results, key: &VersionKey) -> Option<&'r VersionResult> {
    let line = results.lines.iter().find(|line| line.id == key.line)?;
    let same = line
        .versions
        .iter()
        .filter(|one| one.key.version == key.version);
    same.max_by_key(|one| one.key.source == key.source)
}

/// An entry for each runtime, date and feature set, in the order asked.
fn asked<'a>(
    experiment: &'a Experiment,
    outcome: &RunOutcome,
    results: &Results,
) -> Vec<Asked<'a>> {
    let mut all = Vec::new();
    let mut resolved = outcome.resolved_runtimes.iter();
    for request in &experiment.requests {
        let mut keys = vec![None];
        if request.exists()
            && let Some(resolved) = resolved.next()
        {
            let on_set = |set: &_| {
                let result = result_for(results, &VersionKey::of(&resolved.identity, *set))?;
                Some(result.key.clone())
            };
            keys = outcome.feature_sets.iter().map(on_set).collect();
        }
        let dates = request.dates.iter().map(|(date, wanted)| (date, wanted));
        for (as_of, wanted) in dated_or_not(dates, request.wanted()) {
            for key in &keys {
                let entry = Asked {
                    runtime: request.runtime.name(),
                    mode: &request.mode,
                    as_of,
                    wanted,
                    key: key.clone(),
                };
                if !all.contains(&entry) {
                    all.push(entry);
                }
            }
        }
    }
    all
}

/// The results of this host, or those that its shard of a snapshot adds up to with other hosts'.
fn results_of(
    context: &MeasureContext,
    experiment: &Experiment,
    outcome: &RunOutcome,
) -> Result<Results> {
    let MeasureContext { db, host, .. } = context;
    let settings = &experiment.settings;
    let label = if settings.snapshot.is_some() && settings.shard != Shard::WHOLE {
        db.label_of(&outcome.series.id(), &host.host)?
    } else {
        host.host.clone()
    };
    db.results_on(&outcome.series, &label)
}

fn flat_row(results: &Results, outcome: &RunOutcome, asked: &Asked) -> Fields {
    let Some(version) = asked.key.as_ref().and_then(|key| results.version(key)) else {
        return views::row([json!({
            "runtime": asked.runtime, "mode": asked.mode, "as_of": asked.as_of, "status": "n/a",
            "measure": results.series.measure,
        })]);
    };
    let repeat = outcome.repeats.iter().find(|one| one.is_of(&version.key));
    let reproduced = json!({ "reproduced": repeat.map(|one| one.reproduced) });
    views::row([
        flat::row(results, version, &asked.when(version)).into(),
        reproduced,
    ])
}

/// The results of the versions that were asked for, with the dates that they were asked for.
fn only(results: Results, asked: &[Asked]) -> Results {
    results.only(|version| {
        let own = asked
            .iter()
            .filter(|one| one.key.as_ref() == Some(&version.key));
        let mut dates: Vec<AsOf> = own.map(|one| one.when(version)).collect();
        let is_asked = !dates.is_empty();
        dates.retain(|when| when.as_of.is_some() || when.stand_in);
        dates.sort_by_key(|when| when.as_of);
        version.dates = dates;
        is_asked
    })
}

fn view(subject: &Subject, outcome: &RunOutcome, asked: &[Asked]) -> Option<View> {
    let mut view = sections::view(Outline::all(subject, false).first()?, Medium::Text);
    let unreleased = asked.iter().filter(|one| one.key.is_none());
    let last_dates: BTreeMap<_, _> = unreleased
        .filter_map(|one| Some((one.runtime, one.as_of?)))
        .collect();
    let each: Vec<String> = last_dates
        .iter()
        .map(|(name, date)| format!("{name} by {date}"))
        .collect();
    if !each.is_empty() {
        let note = format!("No release yet (n/a): {}.", each.join(", "));
        view.notes.insert(0, note.into());
    }
    view.sections
        .extend(repeats::section(outcome.series.measure, &outcome.repeats));
    Some(view)
}

impl<'a> Shown<'a> {
    fn add(&mut self, results: &Results, outcome: &'a RunOutcome) {
        let has_value = |version: &VersionResult, only: Option<&String>| {
            let mut all = version.benchmarks.iter();
            all.any(|(name, one)| one.status == Status::Ok && only.is_none_or(|only| only == name))
        };
        for version in results.runtimes().flat_map(|line| &line.versions) {
            self.has_values |= has_value(version, None);
            self.statuses.insert(version.status);
        }
        let is_hidden = |setback: &&Setback| {
            let version = result_for(
                results,
                &VersionKey::of(&setback.engine, setback.feature_set),
            );
            version.is_some_and(|version| has_value(version, setback.benchmark.as_ref()))
        };
        self.hidden_setbacks
            .extend(outcome.setbacks.iter().filter(is_hidden));
    }
}

/// An added `total` has rows, but no report of its own, as it stands beside `time`.
pub fn print<'a>(
    app: &App,
    context: &MeasureContext,
    experiment: &Experiment,
    outcomes: &'a PerMeasure<RunOutcome>,
) -> Result<Shown<'a>> {
    let mut views = Vec::new();
    let mut subjects = Vec::new();
    let mut rows = Vec::new();
    let mut shown = Shown::default();
    let asked_for = outcomes.asked.iter().map(|outcome| (outcome, true));
    for (outcome, has_report) in asked_for.chain(outcomes.added_total.iter().zip([false])) {
        context.db.reading(|| {
            let results = results_of(context, experiment, outcome)?;
            let asked = asked(experiment, outcome, &results);
            let subject = Subject::read(&context.db, only(results, &asked))?;
            rows.extend(
                asked
                    .iter()
                    .map(|one| flat_row(&subject.results, outcome, one)),
            );
            if has_report {
                views.extend(view(&subject, outcome, &asked));
                shown.add(&subject.results, outcome);
                subjects.push(subject);
            }
            Ok(())
        })?;
    }
    if app.format().is_prose() {
        views.extend(overview::views(&subjects, false));
        app.write_stdout(|out| {
            let mut writer = TextWriter::new(out, app.format());
            views.iter().try_for_each(|view| writer.view(view))
        })?;
    } else {
        app.print(Table::of(flat::OF_RUN, rows))?;
    }
    Ok(shown)
}
