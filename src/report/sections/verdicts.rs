//! A few plain sentences on each runtime.

use super::{
    model::{Body, Note, Panel, Section},
    outline::{Outline, STAND_IN, TrendLine},
    years,
};
use crate::{
    analysis::{figures::ByVersion, stats::Verdict},
    report::words,
};

pub fn section(outline: &Outline) -> Section {
    let note = |track: &TrendLine| {
        let sentences = [
            by_year(outline, track),
            standing(outline, track),
            steps(track),
            best_build(outline, track),
            gap(track),
            partial(track),
        ];
        Note::new(
            &track.engine,
            &track.label,
            Vec::from_iter(sentences.into_iter().flatten()).join("\n"),
        )
    };
    let (measured, lacking): (Vec<&TrendLine>, Vec<_>) = outline
        .leading()
        .partition(|track| track.latest().is_some());
    let mut notes: Vec<Note> = measured.into_iter().map(note).collect();
    let why = |track: &&TrendLine| {
        Some(format!(
            "{} ({})",
            track.engine,
            words::no_figure(track.points.last()?.status)
        ))
    };
    let lacking: Vec<String> = lacking.iter().filter_map(why).collect();
    notes.extend(
        (!lacking.is_empty()).then(|| Note::new("", "No figure", words::and(&lacking) + ".")),
    );
    let key = notes
        .iter()
        .any(|note| note.text.contains(STAND_IN))
        .then(years::stand_in_key);
    let is_warned = outline
        .subject
        .runs
        .iter()
        .any(|run| run.state == "complete" && run.warnings.is_some());
    let lead = if is_warned {
        "The runs gave warnings that bear on these figures; see Caveats."
    } else {
        ""
    };
    Section::new(
        "Verdicts",
        lead,
        [Panel::new("", Body::Verdicts(notes))]
            .into_iter()
            .chain(key),
    )
}

fn by_year(outline: &Outline, track: &TrendLine) -> Option<String> {
    let changes = years::changes(outline, track);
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
            .map(|(period, _)| *period)
            .collect();
        (!years.is_empty()).then(|| format!("{word} in {}", words::and(&years)))
    };
    let clauses: Vec<String> = kinds.into_iter().filter_map(clause).collect();
    (!clauses.is_empty()).then(|| format!("Year on year, {}.", clauses.join("; ")))
}

fn standing(outline: &Outline, track: &TrendLine) -> Option<String> {
    let (first, last) = (track.measured().next()?, track.latest()?);
    let (version, figure, coverage) = (
        track.version(&last.place),
        words::slowdown(last.figure),
        words::coverage(last.coverage),
    );
    let before = |first: &ByVersion| {
        let own = if first.coverage == last.coverage {
            String::new()
        } else {
            format!(" on {}", words::coverage(first.coverage))
        };
        format!(
            "; {} took {}{own}",
            track.version(&first.place),
            words::slowdown(first.figure)
        )
    };
    let before = if first.place == last.place {
        String::new()
    } else {
        before(first)
    };
    Some(format!(
        "Version {version} takes {figure} the time of {} on {coverage} benchmarks{before}.",
        outline.reference
    ))
}

fn steps(track: &TrendLine) -> Option<String> {
    let (step, _) = track
        .steps
        .iter()
        .filter_map(|step| Some((step, step.change.ratio?.ln().abs())))
        .max_by(|a, b| a.1.total_cmp(&b.1))?;
    let which = if track.steps.len() == 1 {
        "Its one step".to_owned()
    } else {
        format!("The largest of its {} steps", track.steps.len())
    };
    Some(format!(
        "{which} came with {}: {}.",
        step.to_version,
        words::change(step.change)
    ))
}

fn best_build(outline: &Outline, track: &TrendLine) -> Option<String> {
    let last = &track.latest()?.place;
    let best = outline.figures.best_builds.iter().find(|best| {
        words::line(&best.place.line) == track.engine && best.place.version == last.version
    })?;
    let set = best.place.line.feature_set;
    (set > last.line.feature_set).then(|| {
        format!(
            "Built for {set}, {} takes {} on {}.",
            track.version(last),
            words::slowdown(best.figure),
            words::coverage(best.coverage)
        )
    })
}

fn partial(track: &TrendLine) -> Option<String> {
    let missing = track
        .measured()
        .rev()
        .find_map(|point| point.missing_shards.as_ref())?;
    Some(format!(
        "These figures are partial until shard {missing} is merged in."
    ))
}

/// Says so if the newest version has no figure, lest an older one pass for it.
fn gap(track: &TrendLine) -> Option<String> {
    let newest = track
        .points
        .last()
        .filter(|point| point.figure.slowdown.is_none())?;
    let (version, why) = (
        track.version(&newest.place),
        words::no_figure(newest.status),
    );
    Some(format!("The newest, {version}, has no figure ({why})."))
}
