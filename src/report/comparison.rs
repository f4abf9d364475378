//! What `compare` prints.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{
    table::{Block, Table},
    words,
};
use crate::{
    analysis::{
        comparison::{Comparison, Detail},
        figures::{Change, Control, Coverage},
    },
    model::record::Status,
};

const FIELDS: &str = "a, b, benchmark, ratio, low, high, verdict, benchmarks, benchmarks_total, \
    cold_ratio, a_ns, b_ns, a_status, b_status, a_stand_in, b_stand_in, run_id, caveats";

/// A comparison with the names of its sides.
pub struct NamedComparison<'a> {
    pub names: [&'a str; 2],
    /// The version that each side stands in for, if it is a stand-in.
    pub stands_for: &'a [Option<String>; 2],
    pub comparison: &'a Comparison,
}

/// A row of the flat formats. The overall row has no `benchmark`.
#[derive(Clone, Default, Serialize)]
struct Row<'a> {
    a: &'a str,
    b: &'a str,
    a_stand_in: bool,
    b_stand_in: bool,
    run_id: &'a str,
    benchmark: Option<&'a str>,
    #[serde(flatten)]
    change: Change,
    #[serde(flatten)]
    coverage: Option<Coverage>,
    cold_ratio: Option<f64>,
    a_ns: Option<f64>,
    b_ns: Option<f64>,
    a_status: Option<Status>,
    b_status: Option<Status>,
    caveats: Option<String>,
}

pub(super) fn caveat_column(caveats: &[String]) -> Option<String> {
    (!caveats.is_empty()).then(|| caveats.join("; "))
}

/// The lines that follow a headline, so that nobody reads the figure without them.
pub(super) fn caveat_blocks(caveats: &[String]) -> impl Iterator<Item = Block> {
    caveats
        .iter()
        .map(|caveat| Block::Text(format!("Caveat: {caveat}")))
}

pub(super) fn overall(comparison: &Comparison) -> String {
    let change = Change::of(comparison.overall);
    format!(
        "{} in time, {}, on {} benchmarks",
        words::change(change),
        words::verdict(change.verdict),
        words::coverage(comparison.coverage)
    )
}

fn status(detail: &Detail, side: usize) -> Status {
    detail.failures[side]
        .as_ref()
        .map_or(Status::Ok, |failure| failure.status)
}

pub(super) fn details<'a>(
    names: [&str; 2],
    details: impl IntoIterator<Item = &'a Detail>,
) -> Table {
    let mut table = Table::new("benchmark, a, b, change in time, verdict");
    table.columns.splice(1..3, names.map(str::to_owned));
    for detail in details {
        let side = |side: usize| {
            detail.ns[side].map_or_else(|| status(detail, side).to_string(), words::time)
        };
        let aside = if detail.aside {
            " (not in the mean)"
        } else {
            ""
        };
        let verdict = detail
            .change
            .verdict
            .map(|verdict| format!("{verdict}{aside}"));
        table.push([
            detail.benchmark.clone(),
            side(0),
            side(1),
            words::change(detail.change),
            verdict.unwrap_or_default(),
        ]);
    }
    table.without_empty_columns()
}

/// The first message of each kind of failure on each side.
pub(super) fn failures(names: [&str; 2], comparison: &Comparison) -> Vec<String> {
    let mut notes = Vec::new();
    for (side, name) in names.into_iter().enumerate() {
        let mut first_of_kind = BTreeMap::new();
        for detail in &comparison.details {
            if let Some(failure) = detail.failures[side]
                .as_ref()
                .or(detail.flakes[side].as_ref())
            {
                first_of_kind
                    .entry(failure.status)
                    .or_insert((&detail.benchmark, &failure.message));
            }
        }
        for (kind, (benchmark, message)) in first_of_kind {
            notes.push(format!(
                "{name}, {benchmark}: {kind}: {}",
                words::brief(message)
            ));
        }
    }
    notes
}

impl NamedComparison<'_> {
    /// The overall row, and then a row per benchmark.
    pub fn rows(&self, run_id: &str) -> Table {
        let comparison = self.comparison;
        let [a, b] = self.names;
        let [a_stand_in, b_stand_in] = self.stands_for.each_ref().map(Option::is_some);
        let common = Row {
            a,
            b,
            a_stand_in,
            b_stand_in,
            run_id,
            ..Row::default()
        };
        let overall = Row {
            change: Change::of(comparison.overall),
            coverage: Some(comparison.coverage),
            cold_ratio: Change::of(comparison.cold).ratio,
            caveats: caveat_column(&comparison.caveats),
            ..common.clone()
        };
        let each = comparison.details.iter().map(|detail| Row {
            benchmark: Some(&detail.benchmark),
            change: detail.change,
            a_ns: detail.ns[0],
            b_ns: detail.ns[1],
            a_status: Some(status(detail, 0)),
            b_status: Some(status(detail, 1)),
            caveats: caveat_column(&detail.caveats),
            ..common.clone()
        });
        Table::of(FIELDS, std::iter::once(overall).chain(each))
    }

    fn title(&self) -> String {
        let outcome = match self.comparison.overall {
            Some(_) => overall(self.comparison),
            None => "no figure, as too few benchmarks ran on both".to_owned(),
        };
        let [a, b] = [0, 1].map(|side| match &self.stands_for[side] {
            Some(wanted) => format!("{}* (for {wanted})", self.names[side]),
            None => self.names[side].to_owned(),
        });
        format!("B, {b}, against A, {a}: {outcome}")
    }

    pub fn blocks(&self, control: Option<&Control>) -> Vec<Block> {
        let comparison = self.comparison;
        let mut notes = failures(["A", "B"], comparison);
        if comparison.cold.is_some() {
            notes.push(format!(
                "First call, cold: {}",
                words::change(Change::of(comparison.cold))
            ));
        }
        if let Some(control) = control {
            notes.push(format!(
                "Control, A against itself: {}",
                words::change(control.change)
            ));
        }
        notes.push(
            "Intervals are 95%; those of single benchmarks are widened for how many are compared"
                .to_owned(),
        );
        let mut blocks = vec![Block::Text(self.title())];
        blocks.extend(caveat_blocks(&comparison.caveats));
        blocks.push(Block::Table(details(["A", "B"], &comparison.details)));
        blocks.push(Block::List(notes));
        blocks
    }
}
