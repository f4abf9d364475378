//! Which version stands for a runtime on each date.

use std::collections::{BTreeMap, HashMap};

use super::{
    cohort::Cohort,
    figures::{AsOf, DateRow},
    measurement::RunResults,
    point::Point,
};
use crate::model::{
    date::{Date, days_between},
    record::{Dated, EngineIdentity, Series},
};

/// How far from 365 days apart two dates may be and still make a year.
const YEAR_SLACK_DAYS: i64 = 15;

/// A date on which a point stood for its runtime.
#[derive(Clone, Copy)]
pub struct DatedPoint<'a> {
    pub point: &'a Point,
    pub date: Date,
    /// The latest release on that date.
    pub wanted: &'a str,
}

impl DatedPoint<'_> {
    pub fn when(&self) -> AsOf {
        AsOf::new(
            Some(self.date),
            &self.point.place.version,
            Some(self.wanted),
        )
    }

    pub fn is_stand_in(&self) -> bool {
        self.point.place.version != self.wanted
    }

    /// Whether one release stands for two dates that call for different ones. Their ratio would read
    /// as "same", which nothing has shown.
    pub fn hides_change_from(&self, before: &Self) -> bool {
        self.point.version == before.point.version && self.wanted != before.wanted
    }
}

fn days_off_a_year(earlier: Date, later: Date) -> i64 {
    (days_between(earlier, later) - 365).abs()
}

pub fn are_a_year_apart(one: Date, other: Date) -> bool {
    days_off_a_year(one.min(other), one.max(other)) <= YEAR_SLACK_DAYS
}

/// The one of `items` that is nearest to a year before `date`.
pub fn year_before<T>(
    date: Date,
    items: impl Iterator<Item = T>,
    date_of: impl Fn(&T) -> Date,
) -> Option<T> {
    let off = |item: &T| days_off_a_year(date_of(item), date);
    items
        .filter(|item| off(item) <= YEAR_SLACK_DAYS)
        .min_by_key(off)
}

/// The dates that were asked for in a series, oldest request first.
pub struct Dates<'a> {
    asked: &'a [Dated],
    engines: HashMap<i64, &'a EngineIdentity>,
}

impl<'a> Dates<'a> {
    pub fn new(asked: &'a [Dated], runs: &'a [RunResults]) -> Self {
        let measurements = runs.iter().flat_map(|run| &run.measurements);
        Self {
            asked,
            engines: measurements.map(|one| (one.id.0, &one.engine)).collect(),
        }
    }

    /// The version that was wanted takes its stand-in's place, whichever command measured it.
    fn point_for<'c>(&self, dated: &Dated, cohort: &'c Cohort) -> Option<&'c Point> {
        let resolved = self.engines.get(&dated.engine);
        let is_wanted = |point: &Point| {
            point.place.version == dated.wanted_version
                && !point.completed(&cohort.counted).is_empty()
        };
        let is_resolved =
            |point: &Point| resolved.is_some_and(|engine| engine.version == point.place.version);
        let has_resolved_source =
            |point: &Point| resolved.is_some_and(|engine| engine.source == point.place.source);
        let is_on_line = |point: &&Point| {
            let line = &point.place.line;
            (&line.runtime, &line.mode, line.feature_set)
                == (&dated.runtime, &dated.mode, dated.feature_set)
                && (line.host == dated.host || point.ran_on(&dated.host))
        };
        let on_line = cohort.points.iter().filter(is_on_line);
        on_line
            .filter(|point| is_resolved(point) || is_wanted(point))
            .max_by_key(|point| (is_wanted(point), has_resolved_source(point)))
    }

    /// Who stood for each line on each date, by line and then by date.
    pub fn calendar(&self, cohort: &'a Cohort) -> Vec<DatedPoint<'a>> {
        let mut calendar = BTreeMap::new();
        for dated in self.asked {
            if let Some(point) = self.point_for(dated, cohort) {
                let entry = DatedPoint {
                    point,
                    date: dated.as_of,
                    wanted: &dated.wanted_version,
                };
                calendar.insert((&point.place.line, dated.as_of), entry);
            }
        }
        calendar.into_values().collect()
    }

    /// The engine whose samples carry each date, which is the one that the trend shows.
    pub fn rows(&self, series: &Series, cohorts: &[Cohort]) -> Vec<DateRow> {
        let id = series.id();
        let row = |dated: &Dated| {
            let resolved = self
                .engines
                .get(&dated.engine)
                .map(|engine| &engine.version);
            let shown = cohorts
                .iter()
                .find_map(|cohort| self.point_for(dated, cohort));
            let successor = shown.filter(|point| Some(&point.place.version) != resolved);
            DateRow {
                series: id.clone(),
                host: dated.host.clone(),
                engine: successor.map_or(dated.engine, |point| point.latest().id.0),
                feature_set: dated.feature_set,
                as_of: dated.as_of,
            }
        };
        self.asked.iter().map(row).collect()
    }
}
