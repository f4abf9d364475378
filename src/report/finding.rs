//! What `bisect` prints.

use std::collections::BTreeMap;

use serde_json::json;

use super::{
    comparison::{failures, grid, overall, with_caveats},
    document::Section,
    table::Table,
    words,
};
use crate::{
    analysis::{
        Caveat,
        comparison::{Comparison, Detail},
        finding::{Difference, Finding, Further},
    },
    model::names::some_of,
};

/// Why no release is named for a step that may be a source's own, and what to do about it.
const STEP_OF_SOURCE: &str = "the step lies where the source of the builds changes too, so no release \
    is named; bisect the makers' own programs, with `--sources upstream` or `--sources compile`";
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
    let found = finding.step.is_some() && !finding.is_step_of_source;
    let mut caveats = finding.caveats().to_vec();
    caveats.extend(
        finding
            .is_step_of_source
            .then(|| Caveat::Recipe(STEP_OF_SOURCE.to_owned())),
    );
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
        "link": finding.link.as_ref().filter(|_| found),
        "command": found.then_some(command),
        "further": further.join(", "),
        "caveats": Caveat::column(&caveats),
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
            "From {} to {}, {}: {}",
            from.version,
            to.version,
            words::verdict(whole.change().verdict),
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

fn notes_on_step(finding: &Finding) -> Vec<String> {
    let mut notes = Vec::new();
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
            words::change(*ratio)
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
        let ranges = commit
            .merged
            .iter()
            .map(range)
            .collect::<Vec<_>>()
            .join(", or ");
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
    let Some(step) = &finding.step else {
        return match finding.change {
            Difference::Inconclusive => {
                format!("{nothing}, but the noise could hide one; try more --rounds.")
            }
            _ => format!("{nothing}, so there is nothing to bisect."),
        };
    };
    let (changed, by) = match finding.change {
        Difference::Outcome => ("changed an outcome".to_owned(), String::new()),
        _ => {
            let verdict = words::verdict(finding.whole.change().verdict);
            (format!("got {verdict}"), format!(": {}", overall(step)))
        }
    };
    let between_ends = format!(
        "{runtime} {changed} from {} to {}",
        finding.from.version, finding.to.version
    );
    if finding.is_step_of_source {
        format!("{between_ends}, but {STEP_OF_SOURCE}.")
    } else if finding.is_confirmed() {
        format!("{runtime} {changed} {place}{by}.")
    } else {
        format!(
            "{between_ends}. The search ended at {before} and {after}, but measured afresh that pair \
             did not show the change{by}. It may be gradual; try more --rounds."
        )
    }
}

/// `command` is the one that reproduces the step.
pub fn sections(finding: &Finding, command: &str) -> Vec<Section> {
    let names = [
        finding.before.version.as_str(),
        finding.after.version.as_str(),
    ];
    let lead = with_caveats(title(finding), finding.caveats());
    let mut notes = [notes_on_commit(finding), notes_on_ends(finding)].concat();
    let Some(step) = finding.step.as_ref().filter(|_| !finding.is_step_of_source) else {
        let ends = [finding.from.version.as_str(), finding.to.version.as_str()];
        notes.extend(failures(ends, &finding.whole));
        return vec![Section::text(lead).with_notes(notes)];
    };
    notes.extend(notes_on_step(finding));
    notes.extend(failures(names, step));
    notes.extend(
        finding
            .link
            .iter()
            .map(|link| format!("Upstream's changes: {link}")),
    );
    vec![
        Section::new("", lead, grid(names, step, &movers(finding))).with_notes(notes),
        Section {
            command: Some(command.to_owned()),
            ..Section::text("To reproduce:")
        },
    ]
}
