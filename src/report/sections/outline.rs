//! The rows of one series and feature set, arranged for showing: lines of versions, best line first.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    StoredSeries,
    model::{GridCell, caveats},
};
use crate::{
    analysis::{
        figures::{AsOf, ConfigurationKey, Figures, Line, RunRow},
        leaders::{Ranked, rank},
        measure_rows::{ChangeKind, ChangeRow, MeasureByBenchmark, MeasureRow},
    },
    model::{
        date::Date,
        feature::FeatureSet,
        names::some_of,
        record::{NATIVE, Series},
    },
    report::{answer::MAX_NAMED, words},
};

/// Follows a version that only ever stood in for another.
pub const STAND_IN: &str = "*";

/// A version on a line.
pub struct Shown<'a> {
    pub row: &'a MeasureRow,
    /// Its runtime and mode. It is empty for the native build, which no filter hides.
    pub engine: String,
    /// Its version, marked if it is a stand-in, and with its source if it has two.
    pub version: String,
    /// Oldest first.
    pub dates: Vec<&'a AsOf>,
    pub benchmarks: BTreeMap<&'a str, &'a MeasureByBenchmark>,
}

impl Shown<'_> {
    pub fn place(&self) -> &ConfigurationKey {
        &self.row.place
    }

    pub fn has_figure(&self) -> bool {
        self.row.amount.value.is_some()
    }

    pub fn name(&self) -> String {
        format!("{} {}", self.engine, self.version)
            .trim()
            .to_owned()
    }

    /// The last date that it stood for.
    pub fn as_of(&self) -> Option<Date> {
        self.dates.last()?.as_of
    }

    pub fn caveats(&self) -> Vec<String> {
        caveats_of(self.row)
    }

    /// Its figure, or why it has none.
    pub fn figure(&self) -> GridCell {
        figure_of(self.row)
    }
}

/// All that bears on a figure.
fn caveats_of(row: &MeasureRow) -> Vec<String> {
    let mut all = caveats(&row.flags);
    if let Some(shards) = &row.missing_shards {
        all.push(format!("partial, until shard {shards} is merged in"));
    } else if let Some(names) = &row.left_out {
        all.push(format!(
            "a mean of {} benchmarks, without {}",
            words::coverage(row.coverage),
            some_of(&Vec::from_iter(names.split(", ")), 4)
        ));
    }
    if row.amount.low.is_none() {
        all.push("one round gives no interval".to_owned());
    }
    all
}

pub fn figure_of(row: &MeasureRow) -> GridCell {
    match row.amount.value {
        Some(_) => GridCell::amount(&row.amount).with_caveats(caveats_of(row)),
        None => GridCell::absent(words::no_figure(row.status)),
    }
}

/// The caveats on a change. One that it has from a version is worded as it is on that version's
/// figure, so that both get the same note.
pub fn caveats_on(row: &ChangeRow) -> Vec<String> {
    let ends = [&row.from_version, &row.to_version].map(|version| format!("{version} is "));
    let mut all = Vec::new();
    for part in caveats(&row.note) {
        let own = ends.iter().find_map(|end| part.strip_prefix(end));
        all.push(own.unwrap_or(&part).to_owned());
    }
    if row.coverage.benchmarks < row.coverage.benchmarks_total {
        all.push(format!(
            "a change on {} benchmarks",
            words::coverage(row.coverage)
        ));
    }
    all
}

/// The versions of one engine on one feature set, oldest first.
pub struct TrendLine<'a> {
    pub line: &'a Line,
    pub engine: String,
    pub versions: Vec<Shown<'a>>,
    changes: Vec<&'a ChangeRow>,
}

impl<'a> TrendLine<'a> {
    pub fn measured(&self) -> impl DoubleEndedIterator<Item = &Shown<'a>> {
        self.versions.iter().filter(|shown| shown.has_figure())
    }

    /// The version that stands for the line now, in every section.
    pub fn newest(&self) -> Option<&Shown<'a>> {
        self.measured().next_back()
    }

    pub fn changes(&self, kind: ChangeKind) -> impl DoubleEndedIterator<Item = &'a ChangeRow> {
        self.changes
            .iter()
            .copied()
            .filter(move |row| row.kind == kind)
    }

    /// The change of this kind that ends in a version.
    pub fn change_to(&self, kind: ChangeKind, shown: &Shown) -> Option<&'a ChangeRow> {
        let version = &shown.place().version;
        // A version that was had from two sources ends two changes, in the order of its rows.
        let twins = self
            .measured()
            .skip(1)
            .filter(|other| other.place().version == *version);
        let mut ending = twins.zip(self.changes(kind).filter(|row| row.to_version == *version));
        ending.find_map(|(twin, row)| (twin.place() == shown.place()).then_some(row))
    }
}

/// Groups the rows of a view by their place. Those of one place are stored together.
pub fn by_place<T>(
    rows: &[T],
    place: impl Fn(&T) -> &ConfigurationKey,
) -> BTreeMap<&ConfigurationKey, Vec<&T>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for chunk in rows.chunk_by(|a, b| place(a) == place(b)) {
        groups.entry(place(&chunk[0])).or_default().extend(chunk);
    }
    groups
}

/// The lines of one feature set, by name.
pub fn lines_of(figures: &Figures, set: FeatureSet) -> Vec<TrendLine<'_>> {
    let dates = by_place(&figures.measure_trend, |row| &row.point.place);
    let benchmarks = by_place(&figures.measures_by_benchmark, |row| &row.place);
    let mut by_line: BTreeMap<&Line, Vec<&MeasureRow>> = BTreeMap::new();
    for row in &figures.measures {
        if row.place.line.feature_set == set {
            by_line.entry(&row.place.line).or_default().push(row);
        }
    }
    let mut lines = Vec::new();
    for (line, mut rows) in by_line {
        rows.sort_by_key(|row| row.position);
        let engine = if line.runtime == NATIVE {
            String::new()
        } else {
            words::line(line)
        };
        let mut versions = Vec::new();
        for row in &rows {
            let place = &row.place;
            let mut dates =
                Vec::from_iter(dates.get(place).into_iter().flatten().map(|row| &row.when));
            dates.sort_by_key(|when| when.as_of);
            let mut version = place.version.clone();
            if !dates.is_empty() && dates.iter().all(|when| when.stand_in) {
                version += STAND_IN;
            }
            if rows
                .iter()
                .any(|other| other.place.version == place.version && other.place != *place)
            {
                version += &format!(" ({})", place.source);
            }
            let each = benchmarks.get(place).into_iter().flatten();
            let benchmarks = each.map(|row| (row.benchmark.as_str(), *row)).collect();
            versions.push(Shown {
                row,
                engine: engine.clone(),
                version,
                dates,
                benchmarks,
            });
        }
        let changes = figures
            .changes
            .iter()
            .filter(|row| row.line == *line)
            .collect();
        lines.push(TrendLine {
            line,
            engine,
            versions,
            changes,
        });
    }
    lines
}

pub struct Outline<'a> {
    pub stored: &'a StoredSeries,
    pub series: &'a Series,
    pub figures: &'a Figures,
    pub set: FeatureSet,
    /// In the order of the ranking, and then by name.
    pub lines: Vec<TrendLine<'a>>,
    /// The native build, in a series in which it is not the reference.
    pub native: Option<Shown<'a>>,
    /// None unless several versions compete.
    pub ranked: Option<Ranked<'a>>,
}

impl<'a> Outline<'a> {
    pub fn of(stored: &'a StoredSeries, set: FeatureSet) -> Self {
        let StoredSeries {
            series, figures, ..
        } = stored;
        let mut lines = lines_of(figures, set);
        let all = Vec::from_iter(lines.iter().flat_map(TrendLine::measured));
        let are_named = stored.has_named_versions
            || (all.len() <= MAX_NAMED && all.iter().all(|shown| shown.dates.is_empty()));
        let entrants: Vec<&MeasureRow> = if are_named {
            all.iter().map(|shown| shown.row).collect()
        } else {
            lines
                .iter()
                .filter_map(|line| Some(line.newest()?.row))
                .collect()
        };
        let ranked =
            rank(series, &entrants, &figures.measures_by_benchmark).filter(|_| entrants.len() > 1);
        lines.sort_by_key(|line| {
            let mut places = ranked.iter().flat_map(|ranked| &ranked.places);
            places
                .position(|place| place.row.place.line == *line.line)
                .unwrap_or(usize::MAX)
        });
        let native = lines_of(figures, FeatureSet::Native).pop();
        let native = native.and_then(|mut line| line.versions.pop());
        Self {
            stored,
            series,
            figures,
            set,
            lines,
            native: native.filter(Shown::has_figure),
            ranked,
        }
    }

    pub fn versions(&self) -> impl Iterator<Item = &Shown<'a>> {
        self.lines.iter().flat_map(|line| &line.versions)
    }

    /// The versions that have a figure, line by line.
    pub fn measured(&self) -> impl Iterator<Item = &Shown<'a>> {
        self.lines.iter().flat_map(TrendLine::measured)
    }

    /// The versions that are set side by side: those that are ranked, best first, and then each
    /// other line's newest that has a value on any benchmark.
    pub fn current(&self) -> Vec<&Shown<'a>> {
        let places = self.ranked.iter().flat_map(|ranked| &ranked.places);
        let find = |place| self.measured().find(|shown| shown.place() == place);
        let mut current = Vec::from_iter(places.filter_map(|place| find(&place.row.place)));
        for line in &self.lines {
            if current.iter().all(|shown| shown.engine != line.engine) {
                let has_value = |shown: &&Shown| {
                    shown
                        .benchmarks
                        .values()
                        .any(|row| row.amount.value.is_some())
                };
                current.extend(
                    line.newest()
                        .or_else(|| line.versions.iter().rfind(has_value)),
                );
            }
        }
        current
    }

    /// A version's figure of `total`. It stands beside `time` only for programs that are timed
    /// from start to end, which have no first call apart from the rest.
    pub fn total_of(&self, shown: &Shown) -> Option<&'a MeasureRow> {
        let key = |place: &'_ ConfigurationKey| {
            let ConfigurationKey {
                line,
                version,
                source,
            } = place;
            (
                words::line(line),
                line.feature_set,
                version.clone(),
                source.clone(),
            )
        };
        let own = key(shown.place());
        let (_, figures) = self.stored.total.as_ref()?;
        let total = figures.measures.iter().find(|row| key(&row.place) == own)?;
        let is_whole = self
            .figures
            .by_version
            .iter()
            .all(|row| row.cold_slowdown.is_none());
        (is_whole && total.amount.value.is_some()).then_some(total)
    }

    /// The runs of the series, newest first.
    pub fn runs(&self) -> Vec<&'a RunRow> {
        let mut runs = Vec::from_iter(&self.stored.runs);
        runs.sort_by(|a, b| b.run_id.cmp(&a.run_id));
        runs
    }

    /// The runs that give its figures.
    pub fn run_ids(&self) -> BTreeSet<&str> {
        self.measured()
            .map(|shown| shown.row.run_id.as_str())
            .collect()
    }
}
