//! The view of a series that `compare` or `bisect` made: what each of its runs found.

use super::{
    StoredSeries,
    model::{Grid, GridCell, GridRow, Note, Section, View, caveats},
};
use crate::{
    analysis::{figures::FailureRow, measure_rows::ComparisonRow, stats::Verdict},
    model::record::Purpose,
    report::{measures, words},
};

/// The names of the two sides, with their builds if those differ.
fn sides(row: &ComparisonRow) -> [String; 2] {
    [(&row.a, row.a_feature_set), (&row.b, row.b_feature_set)].map(|(name, set)| {
        if row.a_feature_set == row.b_feature_set {
            name.clone()
        } else {
            format!("{name} on {set}")
        }
    })
}

fn sentence(row: &ComparisonRow) -> Note {
    let [a, b] = sides(row);
    let change = words::change(row.change);
    let finding = match row.change.verdict {
        None => format!("has no figure against {a}, as too few benchmarks ran on both"),
        Some(Verdict::Same) => format!("is the same as {a}: {change}"),
        Some(Verdict::Inconclusive) => format!("shows no clear difference from {a}: {change}"),
        Some(verdict) => format!("is {verdict} than {a}: {change}"),
    };
    let coverage = match row.benchmarks.zip(row.benchmarks_total) {
        Some((some, all)) if some < all => format!(", on {some} of {all} benchmarks"),
        _ => String::new(),
    };
    Note::new("", format!("{b} {finding}{coverage}.")).with_caveats(caveats(&row.note))
}

/// `rows` are those of one run, the overall one first.
fn section(stored: &StoredSeries, rows: &[ComparisonRow]) -> Section {
    let overall = &rows[0];
    let failures = stored
        .figures
        .failures
        .iter()
        .filter(|failure| failure.run_id == overall.run_id);
    let note = |failure: &FailureRow| {
        let place = &failure.place;
        let on = failure
            .benchmark
            .as_ref()
            .map_or(String::new(), |name| format!(" in {name}"));
        let text = format!(
            "{} {}: {}{on}.",
            words::line(&place.line),
            place.version,
            words::no_figure(failure.status)
        );
        Note {
            messages: vec![failure.message.clone()],
            ..Note::new("", text)
        }
    };
    let value = |value: Option<f64>| match value {
        Some(value) => measures::value(overall.measure, value).into(),
        None => GridCell::absent("failed"),
    };
    let row = |row: &ComparisonRow| {
        let name = row.benchmark.clone().unwrap_or_default();
        let aside = stored
            .series
            .aside
            .get(&name)
            .map(|reason| format!("kept out of the mean: {reason}"));
        let cells = [
            GridCell::from(name).with_caveats(aside.into_iter().collect()),
            GridCell::change(row.change).with_caveats(caveats(&row.note)),
            value(row.a_value),
            value(row.b_value),
        ];
        GridRow::new("", cells)
    };
    let mut each = Vec::from_iter(&rows[1..]);
    let cost = |row: &ComparisonRow| {
        row.change
            .ratio
            .map_or(f64::INFINITY, |ratio| row.measure.value_of(ratio))
    };
    each.sort_by(|one, other| cost(one).total_cmp(&cost(other)));
    let [a, b] = sides(overall);
    let purpose = match overall.purpose {
        Some(Purpose::Ends) => "The ends of a bisection. ",
        Some(Purpose::Confirm) => "The step that a bisection found, measured afresh. ",
        _ => "",
    };
    let found = sentence(overall);
    let lead = format!("{purpose}A is {a} and B is {b}.");
    let table = Grid::fields(
        ["Benchmark", "Change from A to B", "A", "B"],
        each.into_iter().map(row),
    );
    Section {
        notes: [found].into_iter().chain(failures.map(note)).collect(),
        ..Section::new(format!("Run {}", overall.run_id), lead, table)
    }
}

pub fn view(stored: &StoredSeries) -> View {
    let runs = Vec::from_iter(
        stored
            .figures
            .comparisons
            .chunk_by(|a, b| a.run_id == b.run_id)
            .rev(),
    );
    let mut sections = Vec::from_iter(runs.iter().map(|rows| section(stored, rows)));
    let answer = sections.first_mut().map(|newest| newest.notes.remove(0));
    let is_unclear = stored
        .figures
        .comparisons
        .iter()
        .any(|row| row.change.verdict == Some(Verdict::Inconclusive));
    View {
        title: format!("{}, compared", stored.heading()),
        lead: "Two versions side by side, the newest run first. Brackets hold 95% intervals, and \
               those of single benchmarks are widened for how many are compared."
            .to_owned(),
        machine: stored.machine(),
        answer: answer.into_iter().collect(),
        notes: Vec::from_iter(
            is_unclear.then(|| Note::new("", format!("{}.", words::INCONCLUSIVE))),
        ),
        sections,
        ..View::default()
    }
}
