//! A few plain sentences on each runtime.

use super::{
    model::{Body, Note, Panel, Section},
    outline::{Outline, STAND_IN, TrendLine},
    years,
};
use crate::{analysis::stats::Verdict, report::words};

pub fn section(outline: &Outline) -> Section {
    let mut notes = Vec::new();
    let mut without_figure = Vec::new();
    for trend in outline.leading() {
        if trend.latest().is_some() {
            notes.push(verdict(outline, trend));
        } else if let Some(newest) = trend.points.last() {
            let reason = words::no_figure(newest.status);
            without_figure.push(format!("{} ({reason})", trend.engine));
        }
    }
    if !without_figure.is_empty() {
        notes.push(Note::new(
            "",
            "No figure",
            words::and(&without_figure) + ".",
        ));
    }
    let has_stand_in = notes.iter().any(|note| note.text.contains(STAND_IN));
    let mut panels = vec![Panel::untitled(Body::Verdicts(notes))];
    panels.extend(has_stand_in.then(years::stand_in_key));
    let runs = &outline.stored.runs;
    let is_warned = runs
        .iter()
        .any(|run| run.state == "complete" && run.warnings.is_some());
    let lead = if is_warned {
        "The runs gave warnings that bear on these figures; see Caveats."
    } else {
        ""
    };
    Section::new("Verdicts", lead, panels)
}

fn verdict(outline: &Outline, trend: &TrendLine) -> Note {
    let sentences = [
        by_year(outline, trend),
        first_and_latest(outline, trend),
        steps(trend),
        best_build(outline, trend),
        newest_failure(trend),
        partial(trend),
        trend
            .has_caveats()
            .then(|| "Caveats bear on these figures; see below.".to_owned()),
    ];
    let text = Vec::from_iter(sentences.into_iter().flatten()).join("\n");
    Note::new(&trend.engine, &trend.label, text)
}

fn by_year(outline: &Outline, trend: &TrendLine) -> Option<String> {
    let changes = years::changes(outline, trend);
    let kinds = [
        (Some(Verdict::Faster), "faster"),
        (Some(Verdict::Slower), "slower"),
        (Some(Verdict::Same), "the same"),
        (Some(Verdict::Inconclusive), "inconclusive"),
        (None, "no verdict"),
    ];
    let clause = |(verdict, word): (Option<Verdict>, &str)| {
        let years: Vec<&str> = changes
            .iter()
            .filter(|(_, row)| row.change.verdict == verdict)
            .map(|(column, _)| *column)
            .collect();
        (!years.is_empty()).then(|| format!("{word} in {}", words::and(&years)))
    };
    let clauses: Vec<String> = kinds.into_iter().filter_map(clause).collect();
    (!clauses.is_empty()).then(|| format!("Year on year, {}.", clauses.join("; ")))
}

fn first_and_latest(outline: &Outline, trend: &TrendLine) -> Option<String> {
    let first = trend.measured().next()?;
    let latest = trend.latest()?;
    let mut sentence = format!(
        "Version {} takes {} the time of {} on {} benchmarks",
        trend.version(&latest.place),
        words::slowdown(latest.figure),
        outline.reference,
        words::coverage(latest.coverage)
    );
    if first.place != latest.place {
        let version = trend.version(&first.place);
        sentence += &format!("; {version} took {}", words::slowdown(first.figure));
        if first.coverage != latest.coverage {
            sentence += &format!(" on {}", words::coverage(first.coverage));
        }
    }
    Some(sentence + ".")
}

fn steps(trend: &TrendLine) -> Option<String> {
    let (step, _) = trend
        .steps
        .iter()
        .filter_map(|step| Some((step, step.change.ratio?.ln().abs())))
        .max_by(|a, b| a.1.total_cmp(&b.1))?;
    let which = if trend.steps.len() == 1 {
        "Its one step".to_owned()
    } else {
        format!("The largest of its {} steps", trend.steps.len())
    };
    Some(format!(
        "{which} came with {}: {}.",
        step.to_version,
        words::change(step.change)
    ))
}

fn best_build(outline: &Outline, trend: &TrendLine) -> Option<String> {
    let last = &trend.latest()?.place;
    let best = outline.figures.best_builds.iter().find(|best| {
        words::line(&best.place.line) == trend.engine && best.place.version == last.version
    })?;
    let set = best.place.line.feature_set;
    (set > last.line.feature_set).then(|| {
        format!(
            "Built for {set}, {} takes {} on {}.",
            trend.version(last),
            words::slowdown(best.figure),
            words::coverage(best.coverage)
        )
    })
}

fn partial(trend: &TrendLine) -> Option<String> {
    let missing = trend
        .measured()
        .rev()
        .find_map(|point| point.missing_shards.as_ref())?;
    Some(format!(
        "These figures are partial until shard {missing} is merged in."
    ))
}

/// Says so if the newest version has no figure, so that an older one is not mistaken for it.
fn newest_failure(trend: &TrendLine) -> Option<String> {
    let newest = trend
        .points
        .last()
        .filter(|point| point.figure.slowdown.is_none())?;
    let version = trend.version(&newest.place);
    let reason = words::no_figure(newest.status);
    Some(format!("The newest, {version}, has no figure ({reason})."))
}
