//! A series' rows arranged for showing: its trend lines, and which dates get a column.

use std::collections::{BTreeMap, BTreeSet};

use super::Subject;
use crate::{
    analysis::figures::{
        AsOf, ByBenchmark, ByVersion, ConfigurationKey, Figures, Line, Step, Trend,
    },
    model::{date::Date, feature::FeatureSet, record::NATIVE},
    report::words,
};

/// With more dates than this, a year gets one column.
const MAX_DATES: usize = 12;
pub const STAND_IN: &str = "*";

/// The as-of dates that share a column.
pub struct Period {
    pub title: String,
    pub dates: Vec<Date>,
}

/// One trend line.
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

    /// Its last date in a period.
    pub fn during(&self, period: &Period) -> Option<&'a Trend> {
        self.dates.iter().copied().rfind(|row| {
            row.when
                .as_of
                .is_some_and(|date| period.dates.contains(&date))
        })
    }

    /// A version, marked if it only ever stood in for another, and with its source if it has two.
    pub fn version(&self, place: &ConfigurationKey) -> String {
        let twin = self.points.iter().any(|other| {
            other.place.version == place.version && other.place.source != place.source
        });
        let stand_in = self
            .dates_of(place)
            .map(|row| row.when.stand_in)
            .min()
            .unwrap_or(false);
        let source = if twin {
            format!(" ({})", place.source)
        } else {
            String::new()
        };
        format!(
            "{}{}{source}",
            place.version,
            if stand_in { STAND_IN } else { "" }
        )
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
    pub subject: &'a Subject,
    pub figures: &'a Figures,
    pub reference: &'a str,
    pub tracks: Vec<TrendLine<'a>>,
    pub sets: BTreeSet<FeatureSet>,
    /// The feature set with the most figures; baseline where it ties.
    pub usual_set: FeatureSet,
    pub periods: Vec<Period>,
    benchmarks: BTreeMap<&'a ConfigurationKey, Vec<&'a ByBenchmark>>,
}

fn periods(dates: &[Date]) -> Vec<Period> {
    let mut periods = Vec::new();
    for year in dates.chunk_by(|a, b| a.year() == b.year()) {
        if year.len() == 1 || dates.len() > MAX_DATES {
            periods.push(Period {
                title: year[0].year().to_string(),
                dates: year.to_vec(),
            });
        } else {
            periods.extend(year.iter().map(|date| Period {
                title: date.to_string(),
                dates: vec![*date],
            }));
        }
    }
    periods
}

fn fullest_set<'a>(points: impl Iterator<Item = &'a ByVersion>) -> FeatureSet {
    let mut counts: BTreeMap<FeatureSet, usize> = BTreeMap::new();
    points.for_each(|point| {
        *counts.entry(point.place.line.feature_set).or_default() +=
            usize::from(point.figure.slowdown.is_some())
    });
    let fullest = counts
        .into_iter()
        .rev()
        .max_by_key(|(set, count)| (*count, *set == FeatureSet::Baseline));
    fullest.map_or(FeatureSet::Baseline, |(set, _)| set)
}

impl<'a> Outline<'a> {
    pub fn of(subject: &'a Subject) -> Self {
        let figures = &subject.figures;
        let usual_set = fullest_set(figures.by_version.iter());
        let lines: BTreeSet<&Line> = figures
            .by_version
            .iter()
            .map(|point| &point.place.line)
            .collect();
        let track = |line: &'a Line| {
            let family = || {
                figures.by_version.iter().filter(|point| {
                    (&point.place.line.runtime, &point.place.line.mode)
                        == (&line.runtime, &line.mode)
                })
            };
            let has_usual = family().any(|point| {
                point.place.line.feature_set == usual_set && point.figure.slowdown.is_some()
            });
            let mut points: Vec<_> = family()
                .filter(|point| point.place.line.feature_set == line.feature_set)
                .collect();
            points.sort_by_key(|point| point.position);
            let mut dates: Vec<_> = figures
                .trend
                .iter()
                .filter(|row| row.point.place.line == *line)
                .collect();
            dates.sort_by_key(|row| row.when.as_of);
            let engine = words::line(line);
            TrendLine {
                line,
                label: if line.feature_set == usual_set {
                    engine.clone()
                } else {
                    format!("{engine} ({})", line.feature_set)
                },
                engine,
                leading: line.feature_set
                    == if has_usual {
                        usual_set
                    } else {
                        fullest_set(family())
                    },
                points,
                dates,
                steps: figures
                    .steps
                    .iter()
                    .filter(|step| step.line == *line)
                    .collect(),
            }
        };
        let dates: BTreeSet<Date> = figures
            .trend
            .iter()
            .filter_map(|row| row.when.as_of)
            .collect();
        Self {
            subject,
            figures,
            reference: &subject.series.reference,
            sets: lines.iter().map(|line| line.feature_set).collect(),
            tracks: lines.into_iter().map(track).collect(),
            usual_set,
            periods: periods(&Vec::from_iter(dates)),
            benchmarks: by_place(&figures.by_benchmark, |row| &row.place),
        }
    }

    pub fn leading(&self) -> impl Iterator<Item = &TrendLine<'a>> {
        self.tracks.iter().filter(|track| track.leading)
    }

    /// The lines of the yearly tables: the leading ones, and baseline where it was measured.
    pub fn yearly(&self) -> impl Iterator<Item = &TrendLine<'a>> {
        self.tracks
            .iter()
            .filter(|track| track.leading || track.line.feature_set == FeatureSet::Baseline)
    }

    pub fn track(&self, line: &Line) -> Option<&TrendLine<'a>> {
        self.tracks.iter().find(|track| track.line == line)
    }

    pub fn version(&self, place: &ConfigurationKey) -> String {
        self.track(&place.line)
            .map_or_else(|| place.version.clone(), |track| track.version(place))
    }

    /// Whether some dates have no column of their own.
    pub fn is_thinned(&self) -> bool {
        self.periods.iter().any(|period| period.dates.len() > 1)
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
        periods(&dates)
            .into_iter()
            .map(|period| period.title)
            .collect()
    }

    #[test]
    fn dates_keep_their_own_columns_while_they_are_few() {
        assert_eq!(
            titles([(2025, 6), (2026, 6), (2026, 9)]),
            ["2025", "2026-06-23", "2026-09-23"]
        );
        assert_eq!(
            titles(
                (1..=12)
                    .flat_map(|month| [(2025, month)])
                    .chain([(2026, 1)])
            ),
            ["2025", "2026"]
        );
    }
}
