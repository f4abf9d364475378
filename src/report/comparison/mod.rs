//! The one report of a comparison, for `compare`, for `bisect` and for their stored runs.

pub mod flat;

use std::collections::BTreeMap;

use super::{
    document::{Cell, Grid, Note, Row, Section, View},
    measures,
    sections::subject::Subject,
    words,
};
use crate::{
    analysis::{
        Caveat, Ratio,
        comparison::{Comparison, Detail},
        stats::Verdict,
    },
    model::{measure::Measure, record::Purpose},
};

pub const LETTERS: [&str; 2] = ["A", "B"];

/// The overall change, as in `−12.0% (−14.1% to −9.9%) in time, on 3 of 4 benchmarks`.
pub(super) fn overall(comparison: &Comparison) -> String {
    let change = words::change(comparison.change());
    let mut text = format!("{change} in {}", measures::name(comparison.measure));
    if comparison.coverage.benchmarks_total > 1 {
        text += &format!(", on {} benchmarks", words::coverage(comparison.coverage));
    }
    text
}

/// What became of the second side, and the word that leads on to the first.
fn relation(comparison: &Comparison) -> (String, &'static str) {
    match comparison.change().verdict {
        None => ("has no verdict".to_owned(), "against"),
        Some(Verdict::Same) => ("is the same".to_owned(), "as"),
        Some(Verdict::Inconclusive) => ("shows no clear difference".to_owned(), "from"),
        Some(verdict) => (format!("is {verdict}"), "than"),
    }
}

fn sentence([a, b]: &[String; 2], comparison: &Comparison) -> String {
    let letter = comparison.letter();
    if comparison.overall.is_none() {
        let what = measures::name(comparison.measure);
        return format!(
            "{letter}, {b}, against A, {a}: no figure for {what}, as too few benchmarks ran on both."
        );
    }
    let (relation, link) = relation(comparison);
    format!(
        "{letter}, {b}, {relation} {link} A, {a}: {}.",
        overall(comparison)
    )
}

/// A headline and its caveats in one paragraph, so that nobody reads the figure without them.
pub(super) fn with_caveats(mut headline: String, caveats: &[Caveat]) -> String {
    for caveat in words::caveats(caveats) {
        headline += &format!(" Caveat: {caveat}.");
    }
    headline
}

/// The values of both sides on one benchmark, or why they have none, and the change between them.
fn cells(measure: Measure, detail: &Detail, caveats: &[Caveat]) -> [Cell; 3] {
    let [a, b] = [0, 1].map(|side| match detail.ns[side] {
        Some(cost) => {
            let value = measure.value_of(cost);
            let text = measures::value(measure, value);
            Cell::of_number(&text, [Some(value), None, None], measures::unit(measure))
        }
        None => Cell::absent(words::no_figure(detail.status(side))),
    });
    let change = Cell::verdict(detail.change.in_terms_of(measure));
    [a, b, change.with_caveats(words::caveats(caveats))]
}

/// A row for each of `details`, which belong to `comparison`.
pub(super) fn grid(
    [a, b]: [&str; 2],
    comparison: &Comparison,
    details: &[&Detail],
) -> Option<Grid> {
    let row = |detail: &&Detail| {
        let aside = detail.aside.clone().map(Caveat::Aside);
        let name = Cell::from(&detail.benchmark).with_caveats(words::caveats(&aside));
        // The caveats of the only benchmark are those of the headline.
        let caveats = if comparison.details.len() > 1 {
            &detail.caveats[..]
        } else {
            &[]
        };
        Row::new(
            "",
            [name]
                .into_iter()
                .chain(cells(comparison.measure, detail, caveats)),
        )
    };
    let change = format!("Change in {}", measures::name(comparison.measure));
    Grid::fields(["Benchmark", a, b, &change], details.iter().map(row))
}

/// The first message of each kind of failure on each side.
pub fn failures(names: [&str; 2], comparison: &Comparison) -> Vec<String> {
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
            // The one benchmark of two builds has the later one's name, whichever of them failed.
            let place = match comparison.is_of_builds() && comparison.details.len() == 1 {
                true => name.to_owned(),
                false => format!("{name}, {benchmark}"),
            };
            notes.push(format!("{place}: {kind}: {}", words::brief(message)));
        }
    }
    notes
}

fn is_inconclusive(comparison: &Comparison) -> bool {
    comparison.change().verdict == Some(Verdict::Inconclusive)
}

fn intervals(comparison: &Comparison) -> String {
    match comparison.later_sides {
        1 => "Intervals are 95%".to_owned(),
        count => {
            format!("Intervals are widened to hold at 95% for all {count} comparisons at once")
        }
    }
}

/// The verdict on two sides with these names, a row for each benchmark, and how to read them.
pub fn section(names: &[String; 2], comparison: &Comparison) -> Section {
    let letter = comparison.letter();
    let letters = [LETTERS[0], &letter];
    let mut notes = failures(letters, comparison);
    if comparison.cold.is_some() {
        notes.push(format!(
            "First call, cold: {}",
            words::change(Ratio::of(comparison.cold))
        ));
    }
    if let Some(control) = comparison.control {
        let change = words::change(control.in_terms_of(comparison.measure));
        notes.push(format!("Control, A against itself: {change}"));
    }
    notes.extend(is_inconclusive(comparison).then(|| words::INCONCLUSIVE.to_owned()));
    let mut intervals = intervals(comparison);
    if comparison.details.len() > 1 {
        intervals += "; those of single benchmarks are widened for how many are compared";
    }
    notes.push(intervals);
    let mut details: Vec<&Detail> = comparison.details.iter().collect();
    let cost = |detail: &Detail| detail.change.ratio.unwrap_or(f64::INFINITY);
    details.sort_by(|one, other| cost(one).total_cmp(&cost(other)));
    let lead = with_caveats(sentence(names, comparison), &comparison.caveats);
    Section::new("", lead, grid(letters, comparison, &details)).with_notes(notes)
}

/// What became of one later build on each named runtime and in each measure.
fn sentence_on_build<'a>(
    [old, new]: [&str; 2],
    all: impl Iterator<Item = &'a (String, &'a Comparison)>,
) -> String {
    let mut outcomes: Vec<(String, Vec<&String>)> = Vec::new();
    for (runtime, comparison) in all {
        let what = measures::name(comparison.measure);
        let outcome = format!("{} in {what}", relation(comparison).0);
        match outcomes.iter_mut().find(|(known, _)| *known == outcome) {
            Some((_, runtimes)) => runtimes.push(runtime),
            None => outcomes.push((outcome, vec![runtime])),
        }
    }
    let clauses: Vec<String> = outcomes
        .iter()
        .map(|(outcome, runtimes)| format!("{outcome} on {}", words::and(runtimes)))
        .collect();
    format!("Against {old}, {new} {}.", clauses.join("; it "))
}

/// The builds of one module, which is one benchmark, with a row for each named runtime, measure and
/// later build.
pub fn section_of_builds(files: &[String], all: &[(String, &Comparison)]) -> Section {
    let has_many = files.len() > 2;
    let mut rows = Vec::new();
    let mut notes = Vec::new();
    for (runtime, comparison) in all {
        let measure = comparison.measure;
        let [old, new] = [0, comparison.place].map(|place| files[place].as_str());
        for detail in &comparison.details {
            let what = match comparison.details.len() {
                1 => measure.to_string(),
                _ => format!("{measure} of {}", detail.benchmark),
            };
            let build = Cell::optional(has_many.then_some(new));
            let names = [runtime.into(), what.into(), build].into_iter();
            rows.push(Row::new(
                "",
                names.chain(cells(measure, detail, &comparison.caveats)),
            ));
        }
        for failure in failures([old, new], comparison) {
            let note = format!("{runtime}, {failure}");
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
    }
    if all
        .iter()
        .any(|(_, comparison)| is_inconclusive(comparison))
    {
        notes.push(words::INCONCLUSIVE.to_owned());
    }
    notes.extend(all.first().filter(|_| has_many).map(|one| intervals(one.1)));
    let sentence = |place: usize| {
        let own = all.iter().filter(|(_, one)| one.place == place);
        sentence_on_build([&files[0], &files[place]], own)
    };
    let lead: Vec<String> = (1..files.len()).map(sentence).collect();
    let titles = ["Runtime", "Measure", "Build", "Old", "New", "Change (95%)"];
    Section::new("", lead.join(" "), Grid::fields(titles, rows)).with_notes(notes)
}

/// The names of the two sides of a stored comparison, with their feature sets if those differ.
fn stored_names(comparison: &Comparison) -> [String; 2] {
    let labels = comparison.labels();
    let [(_, a), (_, b)] = &comparison.sides;
    if a == b || comparison.is_of_builds() {
        return labels;
    }
    [
        format!("{} on {a}", labels[0]),
        format!("{} on {b}", labels[1]),
    ]
}

/// The view of a series that `compare` or `bisect` made: what each of its runs found.
pub fn view(subject: &Subject) -> View {
    let mut view = View {
        title: format!("{}, compared", subject.heading()),
        lead: "Two versions side by side, the newest run first.".to_owned(),
        machine: subject.machine(),
        ..View::default()
    };
    let runs = subject.results.runs.iter().rev();
    let all = runs.flat_map(|summary| summary.comparisons.iter().map(move |one| (summary, one)));
    let mut newest = None;
    for (summary, comparison) in all {
        let names = stored_names(comparison);
        if comparison.later_sides > 1 {
            view.lead = "Each side against the first, the newest run first.".to_owned();
        }
        if *newest.get_or_insert(summary.run.id) == summary.run.id {
            let caveats = words::caveats(&comparison.caveats);
            view.answer
                .push(Note::from(sentence(&names, comparison)).with_caveats(caveats));
        }
        let purpose = match summary.run.purpose {
            Some(Purpose::Ends) => "The ends of a bisection. ",
            Some(Purpose::Confirm) => "The step that a bisection found, measured afresh. ",
            _ => "",
        };
        let Section {
            lead, table, notes, ..
        } = section(&names, comparison);
        let mut title = format!("Run {}", summary.run.run_id);
        if comparison.later_sides > 1 {
            title += &format!(": {} against A", comparison.letter());
        }
        view.sections
            .push(Section::new(title, format!("{purpose}{lead}"), table).with_notes(notes));
    }
    view
}
