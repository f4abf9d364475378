//! A series' rows arranged for showing: its trend lines, and which dates get a column.

use std::collections::{BTreeMap, BTreeSet};

use super::StoredSeries;
use crate::{
    analysis::figures::{
        AsOf, ByBenchmark, ByVersion, ConfigurationKey, Figures, Line, RunRow, Step, Trend,
    },
    model::{date::Date, feature::FeatureSet, record::NATIVE},
    report::words,
};

/// With more dates than this, a year gets one column.
const MAX_DATES: usize = 12;
pub const STAND_IN: &str = "*";

/// The as-of dates that share a column.
pub struct DateColumn {
    pub title: String,
    pub dates: Vec<Date>,
}

impl DateColumn {
    pub fn contains(&self, when: &AsOf) -> bool {
        when.as_of.is_some_and(|date| self.dates.contains(&date))
    }
}

/// The versions of one engine on one feature set.
pub struct TrendLine<'a> {
    pub line: &'a Line,
    pub engine: String,
    /// The engine, and the feature set if that is not the chapter's usual one.
    pub label: String,
    /// Whether it stands for its engine where there is room for one line only.
    pub leading: bool,
    /// Oldest first, as are `dates`.
    pub points: Vec<&'a ByVersion>,
    pub dates: Vec<&'a Trend>,
    pub steps: Vec<&'a Step>,
}

impl<'a> TrendLine<'a> {
    pub fn has_caveats(&self) -> bool {
        self.measured().any(|point| point.flags.is_some())
    }

    fn new(figures: &'a Figures, line: &'a Line, usual_set: FeatureSet) -> Self {
        let engine = words::line(line);
        let label = if line.feature_set == usual_set {
            engine.clone()
        } else {
            format!("{engine} ({})", line.feature_set)
        };
        let mut points = Vec::from_iter(&figures.by_version);
        points.retain(|point| point.place.line == *line);
        points.sort_by_key(|point| point.position);
        let mut dates = Vec::from_iter(&figures.trend);
        dates.retain(|row| row.point.place.line == *line);
        dates.sort_by_key(|row| row.when.as_of);
        let mut steps = Vec::from_iter(&figures.steps);
        steps.retain(|step| step.line == *line);
        let leading = line.feature_set == leading_set(figures, line, usual_set);
        Self {
            line,
            engine,
            label,
            leading,
            points,
            dates,
            steps,
        }
    }

    pub fn measured(&self) -> impl DoubleEndedIterator<Item = &'a ByVersion> {
        self.points
            .iter()
            .copied()
            .filter(|point| point.figure.slowdown.is_some())
    }

    pub fn latest(&self) -> Option<&'a ByVersion> {
        self.measured().next_back()
    }

    pub fn dates_of(&self, place: &ConfigurationKey) -> impl Iterator<Item = &'a Trend> {
        self.dates.iter().copied().filter(move |row| {
            row.point.place.version == place.version && row.point.place.source == place.source
        })
    }

    pub fn undated(&self) -> impl Iterator<Item = &'a ByVersion> {
        self.points
            .iter()
            .copied()
            .filter(|point| self.dates_of(&point.place).next().is_none())
    }

    /// Its last date in a column.
    pub fn during(&self, column: &DateColumn) -> Option<&'a Trend> {
        self.dates
            .iter()
            .copied()
            .rfind(|row| column.contains(&row.when))
    }

    /// A version, marked if it only ever stood in for another, and with its source if it has two.
    pub fn version(&self, place: &ConfigurationKey) -> String {
        let mut text = place.version.clone();
        let mut dates = self.dates_of(place).peekable();
        if dates.peek().is_some() && dates.all(|row| row.when.stand_in) {
            text += STAND_IN;
        }
        let has_other_source = self.points.iter().any(|other| {
            other.place.version == place.version && other.place.source != place.source
        });
        if has_other_source {
            text += &format!(" ({})", place.source);
        }
        text
    }

    /// Whether it has a figure that is not shared with a simpler feature set.
    pub fn has_own_figures(&self) -> bool {
        self.measured().any(|point| point.same_as.is_none())
    }

    pub fn name(&self, place: &ConfigurationKey) -> String {
        format!("{} {}", self.label, self.version(place))
    }
}

pub fn marked(text: &str, when: &AsOf) -> String {
    format!("{text}{}", if when.stand_in { STAND_IN } else { "" })
}

/// The engine that a row is filtered by. The native build is never filtered out.
pub fn engine_of(line: &Line) -> String {
    if line.runtime == NATIVE {
        String::new()
    } else {
        words::line(line)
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

pub struct Outline<'a> {
    pub stored: &'a StoredSeries,
    pub figures: &'a Figures,
    pub reference: &'a str,
    pub trends: Vec<TrendLine<'a>>,
    pub sets: BTreeSet<FeatureSet>,
    /// The feature set with the most figures. Baseline wins a tie.
    pub usual_set: FeatureSet,
    pub date_columns: Vec<DateColumn>,
    benchmarks: BTreeMap<&'a ConfigurationKey, Vec<&'a ByBenchmark>>,
}

fn date_columns(dates: &[Date]) -> Vec<DateColumn> {
    let mut date_columns = Vec::new();
    for year in dates.chunk_by(|a, b| a.year() == b.year()) {
        if year.len() == 1 || dates.len() > MAX_DATES {
            date_columns.push(DateColumn {
                title: year[0].year().to_string(),
                dates: year.to_vec(),
            });
        } else {
            date_columns.extend(year.iter().map(|date| DateColumn {
                title: date.to_string(),
                dates: vec![*date],
            }));
        }
    }
    date_columns
}

fn fullest_set<'a>(points: impl Iterator<Item = &'a ByVersion>) -> FeatureSet {
    let mut counts: BTreeMap<FeatureSet, usize> = BTreeMap::new();
    for point in points {
        let has_figure = point.figure.slowdown.is_some();
        *counts.entry(point.place.line.feature_set).or_default() += usize::from(has_figure);
    }
    let fullest = counts
        .into_iter()
        .rev()
        .max_by_key(|(set, count)| (*count, *set == FeatureSet::Baseline));
    fullest.map_or(FeatureSet::Baseline, |(set, _)| set)
}

/// The feature set that stands for the engine of `line`. It is the usual one if the engine has a
/// figure for that, and otherwise the one for which it has the most.
fn leading_set(figures: &Figures, line: &Line, usual_set: FeatureSet) -> FeatureSet {
    let points = figures.by_version.iter().filter(|point| {
        point.place.line.runtime == line.runtime && point.place.line.mode == line.mode
    });
    let has_usual = points
        .clone()
        .any(|point| point.place.line.feature_set == usual_set && point.figure.slowdown.is_some());
    if has_usual {
        usual_set
    } else {
        fullest_set(points)
    }
}

impl<'a> Outline<'a> {
    pub fn of(stored: &'a StoredSeries) -> Self {
        let figures = &stored.figures;
        let usual_set = fullest_set(figures.by_version.iter());
        let lines: BTreeSet<&Line> = figures
            .by_version
            .iter()
            .map(|point| &point.place.line)
            .collect();
        let dates: BTreeSet<Date> = figures
            .trend
            .iter()
            .filter_map(|row| row.when.as_of)
            .collect();
        Self {
            stored,
            figures,
            reference: &stored.series.reference,
            sets: lines.iter().map(|line| line.feature_set).collect(),
            trends: lines
                .into_iter()
                .map(|line| TrendLine::new(figures, line, usual_set))
                .collect(),
            usual_set,
            date_columns: date_columns(&Vec::from_iter(dates)),
            benchmarks: by_place(&figures.by_benchmark, |row| &row.place),
        }
    }

    pub fn leading(&self) -> impl Iterator<Item = &TrendLine<'a>> {
        self.trends.iter().filter(|trend| trend.leading)
    }

    /// The lines of the yearly tables: the leading ones, and baseline where it was measured.
    pub fn yearly(&self) -> impl Iterator<Item = &TrendLine<'a>> {
        self.trends
            .iter()
            .filter(|trend| trend.leading || trend.line.feature_set == FeatureSet::Baseline)
    }

    pub fn trend_line(&self, line: &Line) -> Option<&TrendLine<'a>> {
        self.trends.iter().find(|trend| trend.line == line)
    }

    pub fn version(&self, place: &ConfigurationKey) -> String {
        self.trend_line(&place.line)
            .map_or_else(|| place.version.clone(), |trend| trend.version(place))
    }

    /// The runs of the series, newest first.
    pub fn runs(&self) -> Vec<&'a RunRow> {
        let mut runs = Vec::from_iter(&self.stored.runs);
        runs.sort_by(|a, b| b.run_id.cmp(&a.run_id));
        runs
    }

    /// Whether some dates have no column of their own.
    pub fn is_thinned(&self) -> bool {
        self.date_columns
            .iter()
            .any(|column| column.dates.len() > 1)
    }

    pub fn native(&self) -> Option<&'a ConfigurationKey> {
        self.benchmarks
            .keys()
            .copied()
            .find(|place| place.line.runtime == NATIVE)
    }

    pub fn benchmarks_at(&self, place: &ConfigurationKey) -> BTreeMap<&'a str, &'a ByBenchmark> {
        self.benchmarks
            .get(place)
            .into_iter()
            .flatten()
            .map(|row| (row.benchmark.as_str(), *row))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn titles(months: impl IntoIterator<Item = (i16, i8)>) -> Vec<String> {
        let dates: Vec<Date> = months
            .into_iter()
            .map(|(year, month)| Date::new(year, month, 23).unwrap())
            .collect();
        date_columns(&dates)
            .into_iter()
            .map(|column| column.title)
            .collect()
    }

    #[test]
    fn dates_keep_their_own_columns_while_they_are_few() {
        assert_eq!(
            titles([(2025, 6), (2026, 6), (2026, 9)]),
            ["2025", "2026-06-23", "2026-09-23"]
        );
        assert_eq!(
            titles((1..=12).map(|month| (2025, month)).chain([(2026, 1)])),
            ["2025", "2026"]
        );
    }
}
