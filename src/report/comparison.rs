//! What `compare` prints.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{block::Block, measures, table::Table, words};
use crate::{
    analysis::{
        Caveat, Control, Coverage, Ratio,
        comparison::{Comparison, Detail},
        stats::Verdict,
    },
    model::{
        measure::{Measure, Quantity},
        record::{EngineIdentity, Status},
    },
};

const FIELDS: &str = "a, b, benchmark, ratio, low, high, verdict, benchmarks, benchmarks_total, \
    cold_ratio, a_ns, b_ns, a_status, b_status, a_stand_in, b_stand_in, run_id, caveats, \
    measure, a_value, b_value, unit";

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
    change: Ratio,
    #[serde(flatten)]
    coverage: Option<Coverage>,
    cold_ratio: Option<f64>,
    a_ns: Option<f64>,
    b_ns: Option<f64>,
    a_status: Option<Status>,
    b_status: Option<Status>,
    caveats: Option<String>,
    measure: Measure,
    a_value: Option<f64>,
    b_value: Option<f64>,
    unit: &'a str,
}

/// The lines that follow a headline, so that nobody reads the figure without them.
pub(super) fn caveat_blocks(caveats: &[Caveat]) -> impl Iterator<Item = Block> {
    caveats
        .iter()
        .map(|caveat| Block::Text(format!("Caveat: {caveat}")))
}

pub(super) fn overall(comparison: &Comparison) -> String {
    let change = comparison.change();
    format!(
        "{} in {}, {}, on {} benchmarks",
        words::change(change),
        measures::name(comparison.measure),
        words::verdict(change.verdict),
        words::coverage(comparison.coverage)
    )
}

/// One side's value on a benchmark, or why it has none.
pub(super) fn side(measure: Measure, detail: &Detail, side: usize) -> String {
    match detail.ns[side] {
        Some(cost) => measures::value(measure, measure.value_of(cost)),
        None => status(detail, side).to_string(),
    }
}

fn status(detail: &Detail, side: usize) -> Status {
    detail.failures[side]
        .as_ref()
        .map_or(Status::Ok, |failure| failure.status)
}

pub(super) fn details<'a>(
    measure: Measure,
    names: [&str; 2],
    details: impl IntoIterator<Item = &'a Detail>,
) -> Table {
    let mut table = Table::new(&format!(
        "benchmark, a, b, change in {}, verdict",
        measures::name(measure)
    ));
    table.columns.splice(1..3, names.map(str::to_owned));
    for detail in details {
        let change = detail.change.in_terms_of(measure);
        let aside = if detail.aside {
            " (not in the mean)"
        } else {
            ""
        };
        let verdict = change.verdict.map(|verdict| format!("{verdict}{aside}"));
        table.push([
            detail.benchmark.clone(),
            side(measure, detail, 0),
            side(measure, detail, 1),
            words::change(change),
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
        let measure = comparison.measure;
        let ns = |cost: Option<f64>| cost.filter(|_| measure.quantity() != Quantity::Bytes);
        let value = |cost: Option<f64>| Some(measure.value_of(cost?));
        let common = Row {
            measure,
            unit: measure.unit(),
            a,
            b,
            a_stand_in,
            b_stand_in,
            run_id,
            ..Row::default()
        };
        let overall = Row {
            change: comparison.change(),
            coverage: Some(comparison.coverage),
            cold_ratio: Ratio::of(comparison.cold).ratio,
            caveats: Caveat::column(&comparison.caveats),
            ..common.clone()
        };
        let each = comparison.details.iter().map(|detail| Row {
            benchmark: Some(&detail.benchmark),
            change: detail.change.in_terms_of(measure),
            a_ns: ns(detail.ns[0]),
            b_ns: ns(detail.ns[1]),
            a_value: value(detail.ns[0]),
            b_value: value(detail.ns[1]),
            a_status: Some(status(detail, 0)),
            b_status: Some(status(detail, 1)),
            caveats: Caveat::column(&detail.caveats),
            ..common.clone()
        });
        Table::of(FIELDS, std::iter::once(overall).chain(each))
    }

    /// One row for a comparison of two builds, which has one benchmark, on this engine.
    pub fn summary_row(&self, engine: &EngineIdentity, run_id: &str) -> Table {
        let mut table = self.rows(run_id);
        table.rows.remove(0);
        table
            .columns
            .splice(..0, ["runtime", "version", "mode"].map(str::to_owned));
        for row in &mut table.rows {
            row.splice(
                ..0,
                [&engine.runtime, &engine.version, &engine.mode].map(|text| text.as_str().into()),
            );
        }
        table
    }

    fn title(&self) -> String {
        let [a, b] = [0, 1].map(|side| match &self.stands_for[side] {
            Some(wanted) => format!("{}* (for {wanted})", self.names[side]),
            None => self.names[side].to_owned(),
        });
        let comparison = self.comparison;
        let change = comparison.change();
        let what = measures::name(comparison.measure);
        let relation = match change.verdict {
            None => {
                return format!(
                    "B, {b}, against A, {a}: no figure for {what}, as too few benchmarks ran on both"
                );
            }
            Some(Verdict::Same) => "is the same as".to_owned(),
            Some(Verdict::Inconclusive) => "shows no clear difference from".to_owned(),
            Some(verdict) => format!("is {verdict} than"),
        };
        let coverage = match comparison.coverage.benchmarks_total {
            1 => String::new(),
            _ => format!(", on {} benchmarks", words::coverage(comparison.coverage)),
        };
        format!(
            "B, {b}, {relation} A, {a}: {} in {what}{coverage}",
            words::change(change)
        )
    }

    pub fn blocks(&self, control: Option<&Control>) -> Vec<Block> {
        let comparison = self.comparison;
        let measure = comparison.measure;
        let mut notes = failures(["A", "B"], comparison);
        if comparison.cold.is_some() {
            notes.push(format!(
                "First call, cold: {}",
                words::change(Ratio::of(comparison.cold))
            ));
        }
        if let Some(control) = control {
            let change = words::change(control.ratio.in_terms_of(measure));
            notes.push(format!("Control, A against itself: {change}"));
        }
        if comparison.change().verdict == Some(Verdict::Inconclusive) {
            notes.push(words::INCONCLUSIVE.to_owned());
        }
        notes.push(match comparison.details.len() {
            1 => "Intervals are 95%".to_owned(),
            _ => "Intervals are 95%; those of single benchmarks are widened for how many are compared".to_owned(),
        });
        let mut blocks = vec![Block::Text(self.title())];
        blocks.extend(caveat_blocks(&comparison.caveats));
        blocks.push(Block::Table(details(
            measure,
            ["A", "B"],
            &comparison.details,
        )));
        blocks.push(Block::List(notes));
        blocks
    }
}
