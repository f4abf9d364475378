//! What `run` and `backfill` print: the stored figures of what was asked for.

use std::collections::BTreeSet;

use anyhow::Result;

use super::app::App;
use crate::{
    commands::{
        measures::PerMeasure,
        run::{Outcome, Setback},
    },
    measure::{context::MeasureContext, experiment::Experiment},
    model::{record::Status, selection::Shard},
    report::{
        run::{Asked, Summary, repeat_blocks},
        table::Table,
    },
    runtime::resolve::dated_or_not,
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

/// A row for each runtime, date and feature set, in the order asked.
fn asked(experiment: &Experiment, outcome: &Outcome) -> Vec<Asked> {
    let mut rows = Vec::new();
    let mut resolved = outcome.resolved_runtimes.iter();
    for request in &experiment.requests {
        let mut points = vec![None];
        if request.exists()
            && let Some(resolved) = resolved.next()
        {
            let on_set = |set: &_| Some((resolved.identity.clone(), *set));
            points = outcome.feature_sets.iter().map(on_set).collect();
        }
        let dates = request.dates.iter().map(|(date, wanted)| (date, wanted));
        for (as_of, wanted) in dated_or_not(dates, request.wanted()) {
            for point in &points {
                let row = Asked {
                    runtime: request.runtime.name().to_owned(),
                    mode: request.mode.clone(),
                    as_of,
                    version: wanted.map(str::to_owned),
                    point: point.clone(),
                };
                if !rows.contains(&row) {
                    rows.push(row);
                }
            }
        }
    }
    rows
}

/// The figures of this host, or those that its shard of a snapshot adds up to with other hosts'.
fn summary(
    context: &MeasureContext,
    experiment: &Experiment,
    outcome: &Outcome,
) -> Result<Summary> {
    let MeasureContext { db, host, .. } = context;
    let Experiment { settings, .. } = experiment;
    let series = &outcome.series;
    let id = series.id();
    db.reading(|| {
        let figures = if settings.snapshot.is_some() && settings.shard != Shard::WHOLE {
            db.figures(&id, &db.label_of(&id, &host.host)?)?
        } else {
            db.figures(&id, &host.host)?
        };
        let changes = |shown: &[_]| db.changes_among(series, &|place| shown.contains(place));
        Summary::new(series.clone(), figures, asked(experiment, outcome), changes)
    })
}

/// Flat formats get only the measures that were asked for, and so not an added `total`.
pub fn print<'a>(
    app: &App,
    context: &MeasureContext,
    experiment: &Experiment,
    outcomes: &'a PerMeasure<Outcome>,
) -> Result<Shown<'a>> {
    let summary = |outcome| summary(context, experiment, outcome);
    let total = outcomes.added_total.as_ref().map(summary).transpose()?;
    let mut blocks = Vec::new();
    let mut tables = Vec::new();
    let mut shown = Shown::default();
    for outcome in &outcomes.asked {
        let own = summary(outcome)?;
        blocks.extend(own.blocks(total.as_ref()));
        blocks.extend(repeat_blocks(outcome.series.measure, &outcome.repeats));
        tables.push(own.flat(&outcome.repeats));
        shown.has_values |= own.has_values();
        shown.statuses.extend(own.points().map(|row| row.status));
        let is_hidden = |setback: &&Setback| {
            let benchmark = setback.benchmark.as_ref();
            own.shows_value(&setback.engine, setback.feature_set, benchmark)
        };
        let setbacks = outcome.setbacks.iter();
        shown.hidden_setbacks.extend(setbacks.filter(is_hidden));
    }
    app.print_either(blocks, Table::stacked(tables))?;
    Ok(shown)
}
