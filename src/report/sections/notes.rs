//! The notes under the answer: what has no figure and what to do about it, and what the marks mean.

use std::collections::BTreeMap;

use super::outline::{Labelled, Outline, STAND_IN, names};
use crate::{
    analysis::{ChangeKind, stats::Verdict},
    model::{measure::Phase, names::some_of, record::Status},
    report::{document::Note, measures, words},
};

const IDLE: &str = "Idle is the runtime's peak memory with the smallest module.";
const WITHOUT_TOTAL: &str = "These times leave out compiling for the runtimes that compile ahead, \
    and count it for the others. `--measure total` gives the fair figure.";
/// More stand-ins than this are left to a view.
const MAX_STAND_INS: usize = 8;

/// With more reasons than this for one kind of failure, they are left to the view `failures`. A
/// version that cannot be had is common, and its reason is seldom news.
fn max_reasons(status: Status) -> usize {
    match status {
        Status::Unavailable | Status::Unsupported => 2,
        _ => 6,
    }
}

/// Why some of `versions` have no figure, and the next step. `suffix` follows their names.
pub fn missing(outline: &Outline, versions: &[Labelled], suffix: &str) -> Vec<Note> {
    let mut by_status: BTreeMap<Status, Vec<&Option<String>>> = BTreeMap::new();
    for version in versions.iter().filter(|one| !one.has_figure()) {
        let reasons = by_status.entry(version.status).or_default();
        if !reasons.contains(&&version.message) {
            reasons.push(&version.message);
        }
    }
    let has_figures = outline.measured().next().is_some();
    let mut notes = Vec::new();
    for (status, reasons) in by_status {
        let opening = |reason: Option<&Option<String>>| {
            let named = names(versions, |one| {
                !one.has_figure()
                    && one.status == status
                    && reason.is_none_or(|its| *its == one.message)
            });
            format!(
                "No figure for {named}{suffix}: {}",
                words::no_figure(status)
            )
        };
        let with_reason = |reason: &&Option<String>| match reason {
            Some(text) => format!("{} ({}).", opening(Some(reason)), words::brief(text)),
            None => format!("{}.", opening(Some(reason))),
        };
        let mut texts: Vec<String> = if reasons.len() > max_reasons(status) && has_figures {
            vec![format!("{}. The view `failures` says why.", opening(None))]
        } else {
            reasons.iter().map(with_reason).collect()
        };
        // No later version will have a compile step, and the reason names the measure to use.
        let lacks_step =
            status == Status::Unsupported && outline.series.measure.phase() == Phase::Compile;
        if let (Some(last), Some(remedy), false) =
            (texts.last_mut(), words::remedy(status), lacks_step)
        {
            *last += &format!(" Next: {remedy}.");
        }
        notes.extend(texts.into_iter().map(Note::from));
    }
    notes
}

/// The runtimes that the report has on another suite, measure or feature set only.
fn not_run(outline: &Outline) -> Option<Note> {
    let mut engines: Vec<&String> = outline.subject.engines.iter().collect();
    engines.retain(|engine| outline.lines().all(|line| line[0].engine != **engine));
    let text = format!(
        "Not run on this suite, measure and build: {}.",
        some_of(&engines, 8)
    );
    (!engines.is_empty()).then(|| text.into())
}

fn stand_ins(outline: &Outline) -> Option<Note> {
    let mut pairs = Vec::new();
    for version in outline.measured() {
        let stand_ins = version.dates.iter().filter(|when| when.stand_in);
        for wanted in stand_ins.flat_map(|when| &when.wanted_version) {
            pairs.push(format!(
                "{} {} for {wanted}",
                version.engine, version.key.version
            ));
        }
    }
    pairs.dedup();
    let which = match pairs.len() {
        ..=MAX_STAND_INS => format!(": {}", pairs.join(", ")),
        _ => ". `Every version` on the page names it, as does the view `measure_trend`".to_owned(),
    };
    let text = format!("{STAND_IN} Stands in for a version that cannot be had{which}.");
    (!pairs.is_empty()).then(|| text.into())
}

/// Whether some change that text shows is inconclusive. The page explains that where it stands.
pub fn unclear(outline: &Outline) -> bool {
    let lines = outline.lines().map(|versions| versions[0].line);
    let mut changes = lines.flat_map(|line| {
        line.changes(ChangeKind::Span)
            .chain(line.changes(ChangeKind::Version))
    });
    changes.any(|one| one.change.verdict() == Some(Verdict::Inconclusive))
}

pub fn of(outline: &Outline) -> Vec<Note> {
    let mut notes: Vec<Note> = stand_ins(outline).into_iter().collect();
    notes.extend(missing(outline, &outline.versions, ""));
    notes.extend(not_run(outline));
    let has_idle = outline
        .measured()
        .any(|one| one.extras.idle_bytes.is_some());
    notes.extend(has_idle.then(|| IDLE.into()));
    if outline
        .measured()
        .any(|one| outline.results.total_of(one).is_some())
    {
        notes.push(format!("{}.", measures::WHY_TOTAL).into());
    } else if outline.results.mixes_compilation() {
        notes.push(WITHOUT_TOTAL.into());
    }
    notes
}
