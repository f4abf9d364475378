//! What `compare` and `bisect` print.

use serde_json::{Value, json};

use super::{
    table::{Block, Table},
    words,
};
use crate::{
    analysis::{
        comparison::{Comparison, Detail, Difference, Finding},
        figures::{Change, Control},
    },
    model::{
        names::{Named, some_of},
        record::Status,
    },
};

const MAX_MOVERS: usize = 5;

fn overall(comparison: &Comparison) -> String {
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

fn details<'a>(names: [&str; 2], details: impl IntoIterator<Item = &'a Detail>) -> Table {
    let mut table = Table::new("benchmark, a, b, change in time, verdict");
    (table.columns[1], table.columns[2]) = (names[0].to_owned(), names[1].to_owned());
    for detail in details {
        let side = |side: usize| {
            detail.ns[side].map_or_else(|| status(detail, side).to_string(), words::time)
        };
        let verdict = detail.change.verdict.map_or(String::new(), |verdict| {
            format!(
                "{verdict}{}",
                if detail.aside {
                    " (not in the mean)"
                } else {
                    ""
                }
            )
        });
        table.push([
            detail.benchmark.clone(),
            side(0),
            side(1),
            words::change(detail.change),
            verdict,
        ]);
    }
    table.without_empty_columns()
}

/// The first message of each kind of failure on each side.
fn failures(names: [&str; 2], comparison: &Comparison) -> Vec<String> {
    let mut notes = Vec::new();
    for (side, kind) in [0, 1]
        .into_iter()
        .flat_map(|side| Status::ALL.iter().map(move |kind| (side, *kind)))
    {
        let first = comparison.details.iter().find_map(|one| {
            Some((
                one,
                one.failures[side]
                    .as_ref()
                    .filter(|failure| failure.status == kind)?,
            ))
        });
        notes.extend(first.map(|(one, failure)| {
            format!(
                "{}, {}: {kind}: {}",
                names[side],
                one.benchmark,
                words::brief(&failure.message)
            )
        }));
    }
    notes
}

/// The overall row, whose `benchmark` is null, and then a row per benchmark.
pub fn comparison_rows(
    names: [&str; 2],
    stands_for: &[Option<String>; 2],
    comparison: &Comparison,
    run_id: &str,
) -> Table {
    let with = |change: Change, more: Value| {
        let [a_stand_in, b_stand_in] = stands_for.each_ref().map(Option::is_some);
        let mut row = json!({ "a": names[0], "b": names[1], "a_stand_in": a_stand_in, "b_stand_in": b_stand_in, "run_id": run_id });
        for part in [json!(change), more] {
            part.as_object()
                .into_iter()
                .flatten()
                .for_each(|(name, value)| row[name] = value.clone());
        }
        row
    };
    let (coverage, cold) = (comparison.coverage, Change::of(comparison.cold));
    let all = json!({ "benchmarks": coverage.benchmarks, "benchmarks_total": coverage.benchmarks_total, "cold_ratio": cold.ratio });
    let each = comparison.details.iter().map(|one| with(one.change, json!({ "benchmark": one.benchmark, "a_ns": one.ns[0], "b_ns": one.ns[1], "a_status": status(one, 0), "b_status": status(one, 1) })));
    let fields = "a, b, benchmark, ratio, low, high, verdict, benchmarks, benchmarks_total, cold_ratio, \
        a_ns, b_ns, a_status, b_status, a_stand_in, b_stand_in, run_id";
    Table::of(
        fields,
        [with(Change::of(comparison.overall), all)]
            .into_iter()
            .chain(each),
    )
}

pub fn comparison_blocks(
    names: [&str; 2],
    stands_for: &[Option<String>; 2],
    comparison: &Comparison,
    control: Option<&Control>,
) -> Vec<Block> {
    let outcome = if comparison.overall.is_some() {
        overall(comparison)
    } else {
        "no figure, as too few benchmarks ran on both".to_owned()
    };
    let mut notes = failures(["A", "B"], comparison);
    notes.extend(comparison.cold.map(|cold| {
        format!(
            "First call, cold: {}",
            words::change(Change::of(Some(cold)))
        )
    }));
    notes.extend(control.map(|control| {
        format!(
            "Control, A against itself: {}",
            words::change(control.change)
        )
    }));
    notes.push(
        "Intervals are 95%; those of single benchmarks are widened for how many are compared"
            .to_owned(),
    );
    let [a, b] = [0, 1].map(|side| {
        names[side].to_owned()
            + &stands_for[side]
                .as_ref()
                .map_or(String::new(), |wanted| format!("* (for {wanted})"))
    });
    let title = format!("B, {b}, against A, {a}: {outcome}");
    vec![
        Block::Text(title),
        Block::Table(details(["A", "B"], &comparison.details)),
        Block::List(notes),
    ]
}

/// The benchmarks that show the step best.
fn movers(finding: &Finding) -> Vec<&Detail> {
    let Some(step) = &finding.step else {
        return Vec::new();
    };
    let changed = step.changed_outcomes();
    match finding.change {
        Difference::Outcome => step
            .details
            .iter()
            .filter(|detail| changed.contains_key(&detail.benchmark))
            .collect(),
        _ => step.movers().into_iter().take(MAX_MOVERS).collect(),
    }
}

pub fn finding_row(finding: &Finding, command: &str) -> Table {
    let (whole, step) = (
        Change::of(finding.whole.overall),
        Change::of(finding.step.as_ref().and_then(|step| step.overall)),
    );
    let found = finding.step.is_some();
    let row = json!({
        "runtime": finding.from.runtime, "mode": finding.from.mode, "change": finding.change,
        "before": found.then_some(&finding.before.version), "after": found.then_some(&finding.after.version),
        "ratio": step.ratio, "low": step.low, "high": step.high, "verdict": step.verdict, "share": finding.share(),
        "between": finding.between.iter().map(|(version, _)| version.as_str()).collect::<Vec<_>>().join(", "),
        "moved": movers(finding).iter().map(|detail| detail.benchmark.as_str()).collect::<Vec<_>>().join(", "),
        "from_version": finding.from.version, "to_version": finding.to.version,
        "whole_ratio": whole.ratio, "whole_low": whole.low, "whole_high": whole.high,
        "link": finding.link, "command": found.then_some(command),
    });
    let fields: Vec<&str> = row
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, _)| name.as_str())
        .collect();
    Table::of(&fields.join(","), [&row])
}

pub fn finding_blocks(finding: &Finding, command: &str) -> Vec<Block> {
    let Finding {
        from,
        to,
        before,
        after,
        whole,
        between,
        ..
    } = finding;
    let (runtime, span) = (
        words::engine(&from.runtime, &from.mode),
        format!("{} to {}", from.version, to.version),
    );
    let others = Vec::from_iter(whole.changed_outcomes().into_keys());
    let mut notes = Vec::from_iter(
        whole
            .overall
            .map(|_| format!("From {span}: {}", overall(whole))),
    );
    if !others.is_empty() && finding.change != Difference::Outcome {
        notes.push(format!(
            "Only one end runs {}; `--find outcome` looks for that change",
            some_of(&others, 4)
        ));
    }
    let Some(step) = &finding.step else {
        notes.extend(failures([&from.version, &to.version], whole));
        let rest = match finding.change {
            Difference::Inconclusive => "but the noise could hide one; try more --rounds",
            _ => "so there is nothing to bisect",
        };
        return vec![
            Block::Text(format!(
                "{runtime}: no difference was found from {span}, {rest}"
            )),
            Block::List(notes),
        ];
    };
    let names = [before.version.as_str(), after.version.as_str()];
    let place = match between.len() {
        0 => format!("in {}, the release after {}", names[1], names[0]),
        _ => format!("after {}, and no later than {}", names[0], names[1]),
    };
    let title = match finding.change {
        Difference::Outcome => format!("{runtime} changed an outcome {place}"),
        change => format!("{runtime} got {change} {place}: {}", overall(step)),
    };
    let confirmed = match finding.change {
        Difference::Outcome => !movers(finding).is_empty(),
        change => words::verdict(Change::of(step.overall).verdict) == change.name(),
    };
    notes.extend((!confirmed).then(|| "Measured afresh, this pair did not show the change; it may be gradual. Try more --rounds".to_owned()));
    notes.extend(
        finding
            .share()
            .map(|share| format!("This step is {:.0}% of that change", share * 100.0)),
    );
    for reason in between
        .iter()
        .map(|(_, reason)| *reason)
        .collect::<std::collections::BTreeSet<_>>()
    {
        let versions: Vec<&String> = between
            .iter()
            .filter(|one| one.1 == reason)
            .map(|one| &one.0)
            .collect();
        notes.push(format!("In between, {} {reason}", some_of(&versions, 8)));
    }
    notes.extend(failures(names, step));
    notes.extend(
        finding
            .link
            .iter()
            .map(|link| format!("Upstream's changes: {link}")),
    );
    notes.push(format!("To reproduce: {command}"));
    vec![
        Block::Text(title),
        Block::Table(details(names, movers(finding))),
        Block::List(notes),
    ]
}
