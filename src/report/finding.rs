//! What `bisect` prints.

use std::collections::BTreeMap;

use serde_json::json;

use super::{
    block::Block,
    comparison::{caveat_blocks, details, failures, overall},
    measures,
    table::Table,
    words,
};
use crate::{
    analysis::{
        Caveat, Ratio,
        comparison::{Comparison, Detail},
        finding::{Difference, Finding, Further},
    },
    model::{
        measure::Quantity,
        names::{Named, some_of},
    },
};

const MAX_MOVERS: usize = 5;
/// A step that is more than this share of the whole change has been partly taken back.
const MAX_SHARE: f64 = 1.25;

/// The benchmarks that show the step best.
fn movers(finding: &Finding) -> Vec<&Detail> {
    let Some(step) = &finding.step else {
        return Vec::new();
    };
    if finding.change != Difference::Outcome {
        return step.movers().into_iter().take(MAX_MOVERS).collect();
    }
    let changed = step.changed_outcomes();
    step.details
        .iter()
        .filter(|detail| changed.contains_key(&detail.benchmark))
        .collect()
}

/// `command` is the one that reproduces the step.
pub fn row(finding: &Finding, command: &str) -> Table {
    let whole = finding.whole.change();
    let step = finding
        .step
        .as_ref()
        .map(Comparison::change)
        .unwrap_or_default();
    let found = finding.step.is_some();
    let between: Vec<&str> = finding
        .between
        .iter()
        .map(|(version, _)| version.as_str())
        .collect();
    let moved: Vec<&str> = movers(finding)
        .iter()
        .map(|one| one.benchmark.as_str())
        .collect();
    let span = |further: &Further| format!("{}..{}", further.from, further.to);
    let further: Vec<String> = finding.further.iter().map(span).collect();
    Table::of_all_fields(vec![json!({
        "runtime": finding.from.runtime,
        "mode": finding.from.mode,
        "change": finding.change,
        "before": found.then_some(&finding.before.version),
        "after": found.then_some(&finding.after.version),
        "ratio": step.ratio,
        "low": step.low,
        "high": step.high,
        "verdict": step.verdict,
        "share": finding.share(),
        "between": between.join(", "),
        "moved": moved.join(", "),
        "from_version": finding.from.version,
        "to_version": finding.to.version,
        "whole_ratio": whole.ratio,
        "whole_low": whole.low,
        "whole_high": whole.high,
        "link": finding.link,
        "command": found.then_some(command),
        "further": further.join(", "),
        "caveats": Caveat::column(finding.caveats()),
        "measure": finding.whole.measure,
        "commit": finding.commit.as_ref().map(|commit| &commit.hash),
        "subject": finding.commit.as_ref().map(|commit| &commit.subject),
    })])
}

fn notes_on_ends(finding: &Finding) -> Vec<String> {
    let Finding {
        from, to, whole, ..
    } = finding;
    let mut notes = Vec::new();
    if whole.overall.is_some() {
        notes.push(format!(
            "From {} to {}: {}",
            from.version,
            to.version,
            overall(whole)
        ));
    }
    let others: Vec<String> = whole.changed_outcomes().into_keys().collect();
    if !others.is_empty() && finding.change != Difference::Outcome {
        notes.push(format!(
            "Only one end runs {}; `--find outcome` looks for that change",
            some_of(&others, 4)
        ));
    }
    notes
}

fn notes_on_step(finding: &Finding, step: &Comparison) -> Vec<String> {
    let mut notes = Vec::new();
    let is_confirmed = match finding.change {
        Difference::Outcome => !movers(finding).is_empty(),
        change => words::verdict(Ratio::of(step.overall).verdict) == change.name(),
    };
    if !is_confirmed {
        notes.push(
            "Measured afresh, this pair did not show the change; it may be gradual. Try \
             more --rounds"
                .to_owned(),
        );
    }
    notes.extend(finding.share().map(|share| {
        if share > MAX_SHARE {
            "This step is larger than that change, so other releases take part of it back"
                .to_owned()
        } else {
            format!("This step is {:.0}% of that change", share * 100.0)
        }
    }));
    for Further { from, to, ratio } in &finding.further {
        notes.push(format!(
            "There is more: {} from {from} to {to}. Look for it with --from {from} --to {to}",
            words::change(Ratio::of(Some(*ratio)).in_terms_of(step.measure))
        ));
    }
    let mut unplaced: BTreeMap<&str, Vec<&String>> = BTreeMap::new();
    for (version, reason) in &finding.between {
        unplaced.entry(reason).or_default().push(version);
    }
    for (reason, versions) in unplaced {
        notes.push(format!("In between, {} {reason}", some_of(&versions, 8)));
    }
    notes
}

fn notes_on_commit(finding: &Finding) -> Vec<String> {
    let Some(commit) = &finding.commit else {
        return Vec::new();
    };
    let [before, after] = [&finding.before.version, &finding.after.version];
    let mut notes = vec![format!("{after}: {}", commit.subject)];
    if commit.is_fork {
        notes.push(format!(
            "{after} is where the histories part, so the cause lies on the branch of {before}. \
             Look for it with --from {after} --to {before}"
        ));
    } else if !commit.merged.is_empty() {
        let range = |tip: &String| format!("--from {before} --to {tip:.12}");
        let ranges = Vec::from_iter(commit.merged.iter().map(range)).join(", or ");
        notes.push(format!("It is a merge. Look inside it with {ranges}"));
    }
    notes
}

fn title(finding: &Finding) -> String {
    let runtime = words::engine(&finding.from.runtime, &finding.from.mode);
    let before = &finding.before.version;
    let after = &finding.after.version;
    let place = if finding.between.is_empty() {
        let kind = if finding.commit.is_some() {
            "commit"
        } else {
            "release"
        };
        format!("in {after}, the {kind} after {before}")
    } else {
        format!("after {before}, and no later than {after}")
    };
    let nothing = format!("{runtime}: no difference was found from {before} to {after}");
    match (&finding.step, finding.change) {
        (None, Difference::Inconclusive) => {
            format!("{nothing}, but the noise could hide one; try more --rounds")
        }
        (None, _) => format!("{nothing}, so there is nothing to bisect"),
        (Some(_), Difference::Outcome) => format!("{runtime} changed an outcome {place}"),
        (Some(step), change) => {
            let change = match (step.measure.quantity(), change) {
                (Quantity::Bytes, Difference::Faster) => "smaller",
                (Quantity::Bytes, _) => "larger",
                _ => change.name(),
            };
            format!(
                "{runtime} got {change} {place}: {} in {}, on {} benchmarks",
                words::change(step.change()),
                measures::name(step.measure),
                words::coverage(step.coverage)
            )
        }
    }
}

/// `command` is the one that reproduces the step.
pub fn blocks(finding: &Finding, command: &str) -> Vec<Block> {
    let names = [
        finding.before.version.as_str(),
        finding.after.version.as_str(),
    ];
    let mut blocks = vec![Block::Text(title(finding))];
    blocks.extend(caveat_blocks(finding.caveats()));
    let mut notes = [notes_on_commit(finding), notes_on_ends(finding)].concat();
    if let Some(step) = &finding.step {
        blocks.push(Block::Table(details(step.measure, names, movers(finding))));
        notes.extend(notes_on_step(finding, step));
        notes.extend(failures(names, step));
        notes.extend(
            finding
                .link
                .iter()
                .map(|link| format!("Upstream's changes: {link}")),
        );
        notes.push("To reproduce:".to_owned());
    } else {
        notes.extend(failures(names, &finding.whole));
    }
    blocks.push(Block::List(notes));
    blocks.extend(
        finding
            .step
            .as_ref()
            .map(|_| Block::Command(command.to_owned())),
    );
    blocks
}
