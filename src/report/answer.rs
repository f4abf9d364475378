//! The sentences that open every report: who is fastest, who got faster, and the biggest step.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    measures,
    words::{self, CAVEAT_MARK},
};
use crate::{
    analysis::{
        figures::Line,
        leaders::rank,
        measure_rows::{ChangeKind, ChangeRow, MeasureByBenchmark, MeasureRow, MeasureTrend},
        stats::Verdict,
    },
    model::{
        date::Date,
        record::{NATIVE, Series},
    },
};

/// Versions that stand for no date were asked for by name. Up to this many are all ranked.
pub const MAX_NAMED: usize = 12;
/// Who is ranked when each runtime's last version is, and they are not of one date.
pub const NEWEST: &str = "of the newest versions measured";

/// The figures that an answer is about.
pub struct Answer<'a> {
    pub series: &'a Series,
    /// The versions that are shown, each once for every date that it stands for.
    pub rows: Vec<&'a MeasureTrend>,
    /// The changes between those versions.
    pub changes: Vec<&'a ChangeRow>,
    pub benchmarks: &'a [MeasureByBenchmark],
}

fn mark(caveats: &Option<String>) -> &'static str {
    if caveats.is_some() { CAVEAT_MARK } else { "" }
}

/// The name of the best, or the names of those that tie.
pub fn tie(names: &[String]) -> String {
    match names {
        [best] => best.clone(),
        _ => format!("a tie between {}, as no gap is clear", words::and(names)),
    }
}

/// What became of a runtime between two versions, as a sentence without its subject.
pub fn outcome(row: &ChangeRow) -> String {
    let outcome = match row.change.verdict {
        Some(Verdict::Same) => "stayed the same".to_owned(),
        Some(Verdict::Inconclusive) => "shows no clear change".to_owned(),
        Some(verdict) => format!("got {verdict}"),
        None => "has no verdict".to_owned(),
    };
    format!(
        "{outcome} from {} to {}: {}",
        row.from_version,
        row.to_version,
        words::change(row.change)
    )
}

/// The greatest of the changes that have passed as one.
pub fn biggest<'a>(changes: impl Iterator<Item = &'a ChangeRow>) -> Option<&'a ChangeRow> {
    changes
        .filter(|row| row.change.verdict.is_some_and(Verdict::is_change))
        .max_by(|one, other| one.size().total_cmp(&other.size()))
}

impl Answer<'_> {
    fn figures(&self) -> impl Iterator<Item = &MeasureTrend> {
        let rows = self.rows.iter().copied();
        rows.filter(|row| {
            row.point.amount.value.is_some() && row.point.place.line.runtime != NATIVE
        })
    }

    /// What follows a line's name: its feature set, if the figures are of several.
    fn on_feature_set(&self, line: &Line) -> String {
        let sets: BTreeSet<_> = self
            .figures()
            .map(|row| row.point.place.line.feature_set)
            .collect();
        match sets.len() {
            0 | 1 => String::new(),
            _ => format!(" on {}", line.feature_set),
        }
    }

    /// The figures that compete, and the words that say which they are. A few versions that were
    /// asked for by name all do. Otherwise each line's last does, if it is of the latest date.
    fn entrants(&self) -> (String, Vec<&MeasureRow>) {
        let all = Vec::from_iter(self.figures());
        if all.len() <= MAX_NAMED && all.iter().all(|row| row.when.as_of.is_none()) {
            return (String::new(), all.iter().map(|row| &row.point).collect());
        }
        let mut last: BTreeMap<&Line, &MeasureTrend> = BTreeMap::new();
        for row in all {
            let order = |row: &MeasureTrend| (row.point.position, row.when.as_of);
            let known = last.entry(&row.point.place.line).or_insert(row);
            if order(row) > order(known) {
                *known = row;
            }
        }
        let dates: Option<Vec<Date>> = last.values().map(|row| row.when.as_of).collect();
        let date = dates.and_then(|dates| dates.into_iter().max());
        let rows = last
            .into_values()
            .filter(|row| date.is_none() || row.when.as_of == date);
        let which = date.map_or(NEWEST.to_owned(), |date| format!("as of {date}"));
        (format!(" {which}"), rows.map(|row| &row.point).collect())
    }

    fn with_figure(&self, row: &MeasureRow) -> String {
        let line = &row.place.line;
        format!(
            "{} {}{} at {}{}",
            words::line(line),
            row.place.version,
            self.on_feature_set(line),
            measures::amount(&row.amount),
            mark(&row.flags)
        )
    }

    /// Who is best now, if there are several to choose from.
    pub fn leader(&self) -> Option<String> {
        let (when, rows) = self.entrants();
        if rows.len() < 2 {
            return None;
        }
        let ranked = rank(self.series, &rows, self.benchmarks)?;
        let best = measures::best(self.series.measure);

        let basis = ranked.shared.map_or(String::new(), |count| {
            format!(
                ", judged on the {} that all of them ran",
                words::count(count, "benchmark")
            )
        });
        let names = Vec::from_iter(ranked.leaders().map(|row| self.with_figure(row)));
        Some(format!("{best}{when}{basis}: {}.", tie(&names)))
    }

    /// What became of one runtime from its first version to its last.
    pub fn span(&self, row: &ChangeRow) -> String {
        format!(
            "{}{} {}{}",
            words::line(&row.line),
            self.on_feature_set(&row.line),
            outcome(row),
            mark(&row.note)
        )
    }

    /// The changes over the whole span, the greatest gain first.
    pub fn spans(&self) -> Vec<&ChangeRow> {
        let mut spans: Vec<&ChangeRow> = self.changes.clone();
        spans.retain(|row| row.kind == ChangeKind::Span);
        spans.sort_by(|one, other| one.cost().total_cmp(&other.cost()));
        spans
    }

    /// The greatest change between neighbouring versions, unless the spans say that already.
    pub fn biggest_step(&self) -> Option<String> {
        let steps = self
            .changes
            .iter()
            .filter(|row| row.kind == ChangeKind::Version);
        if steps.clone().count() <= self.spans().len() {
            return None;
        }
        let step = biggest(steps.copied())?;
        Some(format!(
            "Biggest step: {}. `wasmdig bisect` finds the very release.",
            self.span(step)
        ))
    }

    /// All its sentences, in order.
    pub fn sentences(&self) -> Vec<String> {
        let spans = self.spans().into_iter().map(|row| self.span(row) + ".");
        let sentences = self
            .leader()
            .into_iter()
            .chain(spans)
            .chain(self.biggest_step());
        sentences.collect()
    }
}
