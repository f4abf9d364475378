//! What a report opens with: who is best now, who got better, and the ranking behind that.

use super::{
    model::{Entrant, Grid, GridCell, GridRow, Note, Ranking, Section, Tool},
    outline::{Outline, Shown, TrendLine, caveats_on, figure_of},
};
use crate::{
    analysis::{
        leaders::{Place, rank},
        measure_rows::{Amount, ChangeKind, ChangeRow},
    },
    report::{answer, measures, words},
};

const TIES: &str = "A rank such as 2–3 is a tie: the intervals overlap, or the gap is under 2%. \
                    More --rounds narrow them.";

/// The ranked versions, best first.
fn entrants<'o, 'a>(
    outline: &'o Outline<'a>,
) -> impl Iterator<Item = (&'o Place<'a>, &'o Shown<'a>)> {
    let places = outline.ranked.iter().flat_map(|ranked| &ranked.places);
    places.zip(outline.current())
}

fn name(shown: &Shown) -> Note {
    Note::new(&shown.engine, shown.name()).with_caveats(shown.caveats())
}

/// Says how many benchmarks decide the ranking, if some figure covers more.
fn shared(outline: &Outline) -> Option<String> {
    let count = words::count(outline.ranked.as_ref()?.shared?, "benchmark");
    Some(format!("the {count} that all of them ran"))
}

pub fn ranking(outline: &Outline) -> Option<Ranking> {
    let (_, best) = entrants(outline).next()?;
    let is_of_one_date = entrants(outline).all(|(_, shown)| shown.as_of() == best.as_of());
    let is_newest = |shown: &Shown| {
        let mut newest = outline.lines.iter().filter_map(TrendLine::newest);
        newest.any(|newest| newest.place() == shown.place())
    };
    let among = match best.as_of() {
        Some(date) if is_of_one_date => format!("as of {date}"),
        _ if entrants(outline).all(|(_, shown)| is_newest(shown)) => answer::NEWEST.to_owned(),
        _ => "of these versions".to_owned(),
    };
    let basis = shared(outline).map_or(String::new(), |shared| format!(", judged on {shared}"));
    let entrant = |(place, shown): (&Place, &Shown)| Entrant {
        name: name(shown),
        figure: shown.figure().whole(),
        behind: place.behind.clone(),
    };
    Some(Ranking {
        opening: format!("{} {among}{basis}", measures::best(outline.series.measure)),
        entrants: entrants(outline).map(entrant).collect(),
    })
}

/// A version's rank. It is a range, as `2–3`, where the intervals leave the order open.
pub fn rank_of(outline: &Outline, shown: &Shown) -> Option<String> {
    let places = &outline.ranked.as_ref()?.places;
    let index = places
        .iter()
        .position(|place| place.row.place == *shown.place())?;
    let best = 1 + places[index].behind.len();
    let worst = places.len()
        - places
            .iter()
            .filter(|other| other.behind.contains(&index))
            .count();
    Some(if best == worst {
        best.to_string()
    } else {
        format!("{best}–{worst}")
    })
}

fn on_shared(place: &Place) -> String {
    measures::amount(&Amount {
        value: Some(place.value),
        low: None,
        high: None,
        ..place.row.amount.clone()
    })
}

/// For text: what a tie means, if there is one.
pub fn ties(outline: &Outline) -> Option<Note> {
    let mut places = outline.ranked.as_ref()?.places.iter().enumerate();
    let has_tie = places.any(|(index, place)| place.behind.len() < index);
    has_tie.then(|| Note::new("", TIES))
}

/// For text, which has no column for them: the figures that the ranks go by, if they are others.
pub fn ranked_by(outline: &Outline) -> Option<Note> {
    let shared = shared(outline)?;
    let each = Vec::from_iter(entrants(outline).map(|(place, shown)| {
        format!(
            "{} {} {}",
            words::line(&shown.place().line),
            shown.version,
            on_shared(place)
        )
    }));
    Some(Note::new(
        "",
        format!("The ranks go by {shared}: {}.", each.join(", ")),
    ))
}

/// The columns that follow a figure wherever versions are listed, and their titles.
pub const BESIDE: [&str; 3] = ["Time", "Total time", "Idle"];

pub fn beside(outline: &Outline, shown: &Shown) -> [GridCell; 3] {
    let is_alone = outline.series.benchmarks.len() == 1;
    let times = if is_alone {
        &outline.figures.by_benchmark[..]
    } else {
        &[]
    };
    let time = times.iter().find(|row| row.place == *shown.place());
    [
        GridCell::optional(time.and_then(|row| row.ns_per_op).map(words::time)),
        outline.total_of(shown).map(figure_of).unwrap_or_default(),
        GridCell::optional(shown.row.idle.map(words::size)),
    ]
}

/// What the column of figures is called.
pub fn figure_title(outline: &Outline) -> String {
    let measure = outline.series.measure;
    words::capitalised(if measure.is_time() {
        "slowdown"
    } else {
        measures::name(measure)
    })
}

pub fn ranking_table(outline: &Outline) -> Section {
    let count = outline.ranked.as_ref().and_then(|ranked| ranked.shared);
    let row = |(place, shown): (&Place, &Shown)| {
        let cells = [
            GridCell::optional(rank_of(outline, shown)),
            GridCell::from(&shown.engine).with(&shown.version),
            shown.figure(),
            GridCell::optional(count.map(|_| on_shared(place))),
        ];
        let cells = cells.into_iter().chain(beside(outline, shown));
        GridRow::new(
            &shown.engine,
            cells.chain([GridCell::optional(shown.as_of())]),
        )
    };
    let figure = figure_title(outline);
    let on_shared = format!("On the {} shared", count.unwrap_or_default());
    let titles = ["Rank", "Runtime", &figure, &on_shared]
        .into_iter()
        .chain(BESIDE)
        .chain(["As of"]);
    let mut lead = TIES.to_owned();
    if let Some(shared) = shared(outline) {
        lead += &format!(
            " Each figure covers the benchmarks that its own runtime's versions completed, so the \
             ranks go by a second one, on {shared}."
        );
    }
    let table = Grid::fields(titles, entrants(outline).map(row));
    Section {
        tool: table.as_ref().map(|_| Tool::Rank),
        ..Section::new("Ranking", lead, table)
    }
}

/// Who is best if compiling counts, where `total` stands beside `time`.
fn by_total(outline: &Outline) -> Option<Note> {
    let current = outline.current();
    let totals: Vec<_> = current
        .iter()
        .map(|shown| outline.total_of(shown))
        .collect::<Option<_>>()?;
    let (series, benchmarks) = outline
        .stored
        .total
        .as_ref()
        .map(|(series, figures)| (series, &figures.measures_by_benchmark))?;
    let ranked = rank(series, &totals, benchmarks).filter(|_| totals.len() > 1)?;
    let leaders = Vec::from_iter(ranked.leaders().map(|row| {
        let name = words::line(&row.place.line);
        format!(
            "{name} {} at {}",
            row.place.version,
            measures::amount(&row.amount)
        )
    }));
    let caveats = ranked.leaders().flat_map(|row| figure_of(row).caveats);
    let text = format!(
        "Fastest of all in total time, which counts compiling: {}.",
        answer::tie(&leaders)
    );
    Some(Note::new("", text).with_caveats(caveats.collect()))
}

fn told(line: &TrendLine, row: &ChangeRow, lead: &str) -> Note {
    let text = format!("{lead}{} {}.", line.engine, answer::outcome(row));
    Note::new(&line.engine, text).with_caveats(caveats_on(row))
}

/// Each runtime's change from its first version to its last, the greatest gain first.
pub fn sentences(outline: &Outline) -> Vec<Note> {
    let mut notes = Vec::from_iter(by_total(outline));
    if outline.ranked.is_none() {
        for shown in outline.lines.iter().filter_map(TrendLine::newest) {
            let text = format!("{} is at {}.", shown.name(), shown.figure().whole());
            notes.push(Note {
                text,
                ..name(shown)
            });
        }
    }
    let lines = outline.lines.iter();
    let mut spans = Vec::from_iter(
        lines.filter_map(|line| Some((line, line.changes(ChangeKind::Span).next()?))),
    );
    spans.sort_by(|(_, one), (_, other)| one.cost().total_cmp(&other.cost()));
    notes.extend(spans.into_iter().map(|(line, row)| told(line, row, "")));
    notes
}

/// Each line's greatest change between neighbouring versions, unless the spans say that already.
pub fn steps(outline: &Outline) -> Vec<Note> {
    if outline
        .lines
        .iter()
        .all(|line| line.measured().count() <= 2)
    {
        return Vec::new();
    }
    let mut steps = Vec::new();
    for line in &outline.lines {
        steps.extend(answer::biggest(line.changes(ChangeKind::Version)).map(|row| (line, row)));
    }
    steps.sort_by(|(_, one), (_, other)| other.size().total_cmp(&one.size()));
    steps
        .into_iter()
        .map(|(line, row)| told(line, row, "Biggest step: "))
        .collect()
}
