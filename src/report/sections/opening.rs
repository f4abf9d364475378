//! What a report opens with: who is best now, who got better, and the ranking behind that.

use std::collections::BTreeSet;

use super::outline::{Labelled, Outline, figure_cell};
use crate::{
    analysis::{Amount, ChangeKind, Doubt, Line, LineChange, Ranking, stats::Verdict},
    report::{
        document::{Cell, Contender, Grid, Headline, Note, Open, Row, Section, Tool},
        measures, words,
    },
};

const TIES: &str = "A rank such as 2–3 is a tie: the change between the two is under 2%, or not \
                    clear once its interval is widened for the number of pairs. More --rounds \
                    narrow it.";

/// What keeps two versions from being ranked, and what would mend that.
fn explain(doubt: Doubt) -> [&'static str; 2] {
    match doubt {
        Doubt::FewRounds => ["too few rounds", "More --rounds would settle it"],
        Doubt::NotLinked => ["no run in common", "`--again` measures them side by side"],
        Doubt::OnePlacement => ["too few placements", "`--placements 4` would settle it"],
        Doubt::FailedControl => [
            "too disturbed a run",
            "Measure them with `--again` on a quiet machine",
        ],
    }
}

/// What the ranks that are ranges mean.
fn on_ranges(ranking: &Ranking) -> Vec<String> {
    let mut entrants = ranking.entrants.iter().enumerate();
    let has_tie = entrants.any(|(index, one)| one.behind.len() + one.doubts.len() < index);
    let doubts = ranking.entrants.iter().flat_map(|one| &one.doubts);
    let doubts: BTreeSet<Doubt> = doubts.map(|(_, doubt)| *doubt).collect();
    let of_doubts = doubts.into_iter().map(explain).map(|[reason, remedy]| {
        format!("With {reason}, some ranks are ranges that may hide a wide gap. {remedy}.")
    });
    has_tie
        .then(|| TIES.to_owned())
        .into_iter()
        .chain(of_doubts)
        .collect()
}

/// Says how many benchmarks decide the ranking, if some figure covers other ones.
fn shared(ranking: &Ranking) -> Option<String> {
    let mut covered = ranking
        .entrants
        .iter()
        .map(|one| one.version.figure.coverage);
    let differs = covered.any(|coverage| coverage.benchmarks != ranking.shared);
    let count = words::count(ranking.shared, "benchmark");
    differs.then(|| format!("the {count} that all of them ran"))
}

/// Which versions compete, and of what dates they are.
fn among(outline: &Outline) -> String {
    let ranked = outline.ranked();
    let is_newest = |one: &&Labelled| {
        one.line
            .newest()
            .is_some_and(|newest| newest.key == one.key)
    };
    let which = if ranked.iter().all(is_newest) {
        "of the newest versions measured"
    } else {
        "of these versions"
    };
    let dates: Option<Vec<_>> = ranked.iter().map(|one| one.as_of()).collect();
    let dates = dates.unwrap_or_default();
    match dates.iter().min().zip(dates.iter().max()) {
        Some((first, last)) if first == last => format!("as of {last}"),
        Some((first, last)) => format!("{which}, from {first} to {last}"),
        None => which.to_owned(),
    }
}

pub fn headline(outline: &Outline) -> Option<Headline> {
    let ranking = outline.ranking.as_ref()?;
    let mut opening = format!(
        "{} {}",
        measures::best(outline.series.measure),
        among(outline)
    );
    if outline.is_ranked_by_total {
        opening += ", in total time";
    }
    if outline.results.feature_sets().len() > 1 {
        opening += &format!(", on {}", outline.set);
    }
    let judged_on = shared(ranking);
    opening.extend(
        judged_on
            .iter()
            .map(|shared| format!(", judged on {shared}")),
    );
    if outline.results.mixes_compilation() && !outline.is_ranked_by_total {
        opening += ", not counting compiling ahead";
    }
    let ranked = ranking.entrants.iter().zip(outline.ranked());
    let open = |&(index, doubt): &(usize, Doubt)| Open {
        index,
        reason: explain(doubt)[0],
    };
    let contenders = ranked.map(|(entrant, labelled)| {
        let figure = figure_cell(entrant.version);
        let on_shared = entrant.on_shared.filter(|_| judged_on.is_some());
        Contender {
            figure: on_shared.map_or_else(|| figure.whole(), measures::amount),
            name: Note::about(&labelled.engine, labelled.name()).with_caveats(figure.caveats),
            behind: entrant.behind.clone(),
            open: entrant.doubts.iter().map(open).collect(),
        }
    });
    Some(Headline {
        opening,
        contenders: contenders.collect(),
    })
}

/// A version's rank, if it has one. It is a range, as `2–3`, where the changes leave the order open.
pub fn rank_cell(outline: &Outline, version: &Labelled) -> Cell {
    let ranks = outline.ranking.as_ref().and_then(|ranking| {
        let mut entrants = ranking.entrants.iter();
        Some(ranking.ranks(entrants.position(|one| one.version.key == version.key)?))
    });
    match ranks {
        Some((best, worst)) if best == worst => best.to_string().into(),
        Some((best, worst)) => format!("{best}–{worst}").into(),
        None => Cell::default(),
    }
}

/// An entrant's mean over the shared benchmarks. Its interval would say nothing about the ranks.
fn on_shared(amount: Option<Amount>) -> Cell {
    let bare = amount.map(|amount| Amount {
        interval: None,
        ..amount
    });
    bare.map(Cell::amount).unwrap_or_default()
}

/// For text, which has no section on the ranking: the figures that it goes by, and what a tie is.
pub fn notes_on_ranks(outline: &Outline) -> Vec<Note> {
    let Some(ranking) = &outline.ranking else {
        return Vec::new();
    };
    let mut notes = Vec::new();
    if let Some(shared) = shared(ranking) {
        let ranked = ranking.entrants.iter().zip(outline.ranked());
        let each: Vec<String> = ranked
            .map(|(entrant, one)| format!("{} {}", one.name(), on_shared(entrant.on_shared).text))
            .collect();
        notes.push(format!("The ranks go by {shared}: {}.", each.join(", ")).into());
    }
    notes.extend(on_ranges(ranking).into_iter().map(Note::from));
    notes
}

pub fn figure_title(outline: &Outline) -> String {
    match outline.series.measure {
        measure if measure.is_time() => "Slowdown".to_owned(),
        measure => words::capitalised(measures::name(measure)),
    }
}

/// The titles of a figure and of the columns that follow it wherever versions are listed.
pub fn figure_titles(outline: &Outline) -> [String; 4] {
    [
        figure_title(outline),
        outline.time_title().into(),
        "Total time".into(),
        "Idle".into(),
    ]
}

pub fn figure_cells(outline: &Outline, version: &Labelled) -> [Cell; 4] {
    let only = version.benchmarks.values().next();
    let only = only.filter(|_| outline.series.benchmarks.len() == 1);
    let time = only.and_then(|only| only.ns_per_op).map(Cell::time);
    [
        Some(figure_cell(version)),
        time,
        outline.results.total_of(version).map(figure_cell),
        version.extras.idle_bytes.map(Cell::size),
    ]
    .map(Option::unwrap_or_default)
}

pub fn ranking_table(outline: &Outline) -> Section {
    let Some(ranking) = &outline.ranking else {
        return Section::default();
    };
    let shared = shared(ranking);
    let mut rows = Vec::new();
    for (entrant, version) in ranking.entrants.iter().zip(outline.ranked()) {
        let mut cells = vec![rank_cell(outline, version), version.name_cell()];
        cells.extend(figure_cells(outline, version));
        cells.push(on_shared(entrant.on_shared.filter(|_| shared.is_some())));
        cells.push(Cell::optional(version.as_of()));
        rows.push(Row::new(&version.engine, cells));
    }
    let mut titles = vec!["Rank".to_owned(), "Runtime".to_owned()];
    titles.extend(figure_titles(outline));
    titles.extend([
        format!("On the {} shared", ranking.shared),
        "As of".to_owned(),
    ]);
    let mut lead =
        vec!["One is ranked behind another if the change between the two is clear.".to_owned()];
    lead.extend(on_ranges(ranking));
    lead.extend(
        outline
            .is_ranked_by_total
            .then(|| "The ranks go by total time.".to_owned()),
    );
    lead.extend(shared.map(|shared| {
        format!(
            "Each figure covers the benchmarks that its own runtime's versions completed, so the \
             ranks go by a second one, on {shared}."
        )
    }));
    Section {
        tool: Some(Tool::Rank),
        ..Section::new("Ranking", lead.join(" "), Grid::fields(titles, rows))
    }
}

/// The large steps of a line, as a sentence that follows another, and the caveats on them.
fn steps(line: &Line) -> (String, Vec<String>) {
    let steps = line.large_steps();
    let named = |step: &&LineChange| {
        let percent = Cell::percent(step.change.ratio()).text;
        let (from, to) = (&step.from.version, &step.to.version);
        format!("{percent} from {from} to {to}")
    };
    let each: Vec<String> = steps.iter().map(named).collect();
    let text = match each.len() {
        0 => String::new(),
        1 => format!(" Its largest step: {}.", each[0]),
        _ => format!(" Its largest steps: {}.", each.join(", ")),
    };
    let caveats = steps
        .iter()
        .flat_map(|one| Cell::change(&one.change).caveats);
    (text, caveats.collect())
}

/// What became of a runtime from its first version to its last, and on the way. The ends alone
/// would pass off a regression that was undone as no change, or its undoing as progress.
fn history(line: &Line, span: &LineChange) -> Note {
    let LineChange {
        from, to, change, ..
    } = span;
    let outcome = match change.verdict() {
        Some(Verdict::Same) if line.large_steps().is_empty() => "stayed the same".to_owned(),
        Some(Verdict::Same) => "ended where it began".to_owned(),
        Some(Verdict::Inconclusive) => "shows no clear change".to_owned(),
        Some(verdict) => format!("got {verdict}"),
        None => "has no verdict".to_owned(),
    };
    let dates = match span.dates {
        [Some(first), Some(last)] => format!(", between {first} and {last}"),
        _ => String::new(),
    };
    let engine = words::line(&line.id);
    let (steps, of_steps) = steps(line);
    let text = format!(
        "{engine} {outcome} from {} to {}: {}{dates}.{steps}",
        from.version,
        to.version,
        words::change(change.ratio())
    );
    Note::about(&engine, text).with_caveats([Cell::change(change).caveats, of_steps].concat())
}

/// The one figure of a measure that no runtime has a part in, from the version that covers most.
fn of_any_runtime(outline: &Outline) -> Option<Note> {
    let fullest = outline
        .measured()
        .max_by_key(|one| one.figure.coverage.benchmarks)?;
    let figure = figure_cell(fullest);
    let name = measures::name(outline.series.measure);
    let text = format!("The {name} is {}, whatever the runtime.", figure.text);
    Some(Note::from(text).with_caveats(figure.caveats))
}

/// Each runtime's history, the greatest gain first. With nothing to rank, its figure comes before
/// that.
pub fn sentences(outline: &Outline) -> Vec<Note> {
    if !outline.series.measure.depends_on_runtime() {
        return of_any_runtime(outline).into_iter().collect();
    }
    let mut notes = Vec::new();
    if outline.ranking.is_none() {
        for version in outline.current().into_iter().filter(|one| one.has_figure()) {
            let figure = figure_cell(version);
            let date = version.as_of().map(|date| format!(" as of {date}"));
            let text = format!(
                "{} is at {}{}.",
                version.name(),
                figure.whole(),
                date.unwrap_or_default()
            );
            notes.push(Note::about(&version.engine, text).with_caveats(figure.caveats));
        }
    }
    let lines = outline.lines().map(|versions| versions[0].line);
    let mut spans: Vec<(&Line, &LineChange)> = lines
        .filter_map(|line| Some((line, line.changes(ChangeKind::Span).next()?)))
        .collect();
    spans.sort_by(|(_, one), (_, other)| one.change.cost.log.total_cmp(&other.change.cost.log));
    notes.extend(spans.into_iter().map(|(line, span)| history(line, span)));
    notes
}
