//! The view of a series that `compare` or `bisect` made: what each of its runs found.

use super::{
    comparison::{failures, side},
    document::{Cell, Grid, Note, Row, Section, View},
    sections::subject::Subject,
    words,
};
use crate::{
    analysis::{
        Caveat,
        comparison::{Comparison, Detail},
        stats::Verdict,
    },
    model::record::{Purpose, Run, Series},
};

/// The names of the two sides, with their builds if those differ.
fn names(Comparison { sides, .. }: &Comparison) -> [String; 2] {
    sides.each_ref().map(|(engine, set)| {
        if sides[0].1 == sides[1].1 {
            engine.label()
        } else {
            format!("{} on {set}", engine.label())
        }
    })
}

fn sentence(comparison: &Comparison) -> Note {
    let [a, b] = names(comparison);
    let change = words::change(comparison.change());
    let mut finding = match comparison.change().verdict {
        None => format!("has no figure against {a}, as too few benchmarks ran on both"),
        Some(Verdict::Same) => format!("is the same as {a}: {change}"),
        Some(Verdict::Inconclusive) => format!("shows no clear difference from {a}: {change}"),
        Some(verdict) => format!("is {verdict} than {a}: {change}"),
    };
    if comparison.coverage.is_partial() {
        finding += &format!(", on {} benchmarks", words::coverage(comparison.coverage));
    }
    Note::from(format!("{b} {finding}.")).with_caveats(words::caveats(&comparison.caveats))
}

fn section(series: &Series, run: &Run, comparison: &Comparison) -> Section {
    let measure = comparison.measure;
    let row = |detail: &Detail| {
        let aside = series
            .aside
            .get(&detail.benchmark)
            .cloned()
            .map(Caveat::Aside);
        let cells = [
            Cell::from(&detail.benchmark).with_caveats(words::caveats(&aside)),
            Cell::verdict(detail.change.in_terms_of(measure))
                .with_caveats(words::caveats(&detail.caveats)),
            side(measure, detail, 0).into(),
            side(measure, detail, 1).into(),
        ];
        Row::new("", cells)
    };
    let mut details: Vec<&Detail> = comparison.details.iter().collect();
    let cost = |detail: &Detail| detail.change.ratio.unwrap_or(f64::INFINITY);
    details.sort_by(|one, other| cost(one).total_cmp(&cost(other)));
    let [a, b] = names(comparison);
    let purpose = match run.purpose {
        Some(Purpose::Ends) => "The ends of a bisection. ",
        Some(Purpose::Confirm) => "The step that a bisection found, measured afresh. ",
        _ => "",
    };
    let table = Grid::fields(
        ["Benchmark", "Change from A to B", "A", "B"],
        details.into_iter().map(row),
    );
    let failures = failures(["A", "B"], comparison).into_iter().map(Note::from);
    let lead = format!("{purpose}A is {a} and B is {b}.");
    Section::new(format!("Run {}", run.run_id), lead, table)
        .with_notes([sentence(comparison)].into_iter().chain(failures))
}

pub fn view(subject: &Subject) -> View {
    let results = &subject.results;
    let runs = results.runs.iter().rev();
    let compared = runs.filter_map(|one| Some((&one.run, one.comparison.as_ref()?)));
    let mut sections: Vec<Section> = (compared.clone())
        .map(|(run, comparison)| section(&results.series, run, comparison))
        .collect();
    let answer = sections.first_mut().map(|newest| newest.notes.remove(0));
    let mut ratios = compared.flat_map(|(_, one)| {
        one.details
            .iter()
            .map(|detail| detail.change)
            .chain([one.change()])
    });
    let is_unclear = ratios.any(|ratio| ratio.verdict == Some(Verdict::Inconclusive));
    let unclear = is_unclear.then(|| format!("{}.", words::INCONCLUSIVE).into());
    View {
        title: format!("{}, compared", subject.heading()),
        lead: "Two versions side by side, the newest run first. Brackets hold 95% intervals, and \
               those of single benchmarks are widened for how many are compared."
            .to_owned(),
        machine: subject.machine(),
        answer: answer.into_iter().collect(),
        notes: unclear.into_iter().collect(),
        sections,
        ..View::default()
    }
}
