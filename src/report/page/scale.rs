//! Where a value or a date falls along an axis, from 0 to 1, and which ticks the axis gets.

use std::ops::RangeInclusive;

use serde::Serialize;

use crate::{
    model::date::{Date, days_between},
    report::words,
};

/// The units that an axis may be in, smallest first, each with its size.
pub type Units = &'static [(f64, &'static str)];

/// An interval wider than this factor runs off the chart, so that the rest stays legible.
const WIDEST_INTERVAL: f64 = 1.5;
/// The level of the reference is on the scale if it is within this factor of a mark.
const REACH: f64 = 1.5;
/// Fewer values than this have no bulk from which one could stand out.
const MIN_FOR_OUTLIERS: usize = 6;
/// A value within this factor of the bulk is never left off the scale.
const NEAR_BULK: f64 = 2.0;
const MAX_TICKS: usize = 8;
/// An axis ends within this factor of 1, so that no arithmetic on it overflows.
const MAX_EXTENT: f64 = 1e100;

#[derive(Serialize)]
pub struct Tick {
    pub at: f64,
    pub label: String,
}

/// The values that an axis must fit. Their bulk is all but the highest and the lowest fifth, with
/// the `newest` of each line. A value far outside that would flatten the rest, and is left off.
pub fn worth_fitting(mut values: Vec<f64>, newest: &[f64]) -> RangeInclusive<f64> {
    if values.len() < MIN_FOR_OUTLIERS {
        return 0.0..=f64::INFINITY;
    }
    values.sort_by(f64::total_cmp);
    let fifth = values.len() / 5;
    let low = newest.iter().copied().fold(values[fifth], f64::min);
    let high = (newest.iter().copied()).fold(values[values.len() - 1 - fifth], f64::max);
    let reach = NEAR_BULK.max((high / low).sqrt());
    low / reach..=high * reach
}

/// Logarithmic, so that equal ratios are equal distances.
pub struct LogScale {
    /// Its ends, in its unit.
    low: f64,
    high: f64,
    unit: (f64, &'static str),
}

impl LogScale {
    /// Each mark is a value and the ends of its interval. The scale also takes in `level`, if that
    /// is near enough to leave the marks most of the height.
    pub fn over(marks: impl Iterator<Item = [f64; 3]>, level: Option<f64>, units: Units) -> Self {
        let mut low = f64::MAX;
        let mut high = f64::MIN_POSITIVE;
        let limited = |value: f64| value.clamp(1.0 / MAX_EXTENT, MAX_EXTENT);
        for [value, lower, upper] in marks {
            low = low.min(limited(lower.max(value / WIDEST_INTERVAL)));
            high = high.max(limited(upper.min(value * WIDEST_INTERVAL)));
        }
        if let Some(level) = level.filter(|level| (low / REACH..=high * REACH).contains(level)) {
            low = low.min(level);
            high = high.max(level);
        }
        let margin = (high / low).powf(0.05).max(1.02);
        let unit = *units
            .iter()
            .rfind(|(size, _)| *size <= (low * high).sqrt())
            .unwrap_or(&units[0]);
        Self {
            low: low / margin / unit.0,
            high: high * margin / unit.0,
            unit,
        }
    }

    /// It is below 0 or above 1 for a value that is off the scale.
    pub fn at(&self, value: f64) -> f64 {
        (value / self.unit.0 / self.low).ln() / (self.high / self.low).ln()
    }

    fn contains(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// Evenly spaced values, for an axis that spans too little to have powers of ten.
    fn even_values(&self) -> Vec<f64> {
        let span = self.high - self.low;
        let decade = 10f64.powf((span / 5.0).log10().floor());
        let step = [1.0, 2.0, 5.0]
            .map(|factor| factor * decade)
            .into_iter()
            .find(|step| span / step < 7.0)
            .unwrap_or(10.0 * decade);
        (0..MAX_TICKS)
            .map(|index| ((self.low / step).ceil() + index as f64) * step)
            .filter(|value| self.contains(*value))
            .collect()
    }

    /// The values on the axis that are one of `factors` times a power of ten.
    fn values_per_decade(&self, factors: &[f64]) -> Vec<f64> {
        let decades = self.low.log10().floor() as i32..=self.high.log10().ceil() as i32;
        decades
            .flat_map(|decade| {
                factors
                    .iter()
                    .map(move |factor| factor * 10f64.powi(decade))
            })
            .filter(|value| self.contains(*value))
            .collect()
    }

    fn round_values(&self) -> Vec<f64> {
        if self.high / self.low < 4.0 {
            return self.even_values();
        }
        for factors in [
            &[1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 7.0][..],
            &[1.0, 2.0, 5.0],
            &[1.0, 3.0],
        ] {
            let values = self.values_per_decade(factors);
            if values.len() <= MAX_TICKS {
                return values;
            }
        }
        let powers = self.values_per_decade(&[1.0]);
        let stride = 1 + powers.len() / (2 * MAX_TICKS);
        powers.into_iter().step_by(stride).collect()
    }

    pub fn ticks(&self) -> Vec<Tick> {
        let (size, unit) = self.unit;
        let tick = |value: f64| {
            let mut number = words::significant(value * (1.0 + 1e-9), 4);
            if number.contains('.') && !number.contains('e') {
                number.truncate(number.trim_end_matches('0').trim_end_matches('.').len());
            }
            Tick {
                at: self.at(value * size),
                label: number + unit,
            }
        };
        self.round_values().into_iter().map(tick).collect()
    }
}

/// Dates in proportion, and after them a slot for each version that has no date.
pub struct TimeScale<'a> {
    /// In order, without repeats.
    dates: Vec<Date>,
    undated: Vec<&'a str>,
}

impl<'a> TimeScale<'a> {
    pub fn over(points: impl Iterator<Item = (Option<Date>, &'a str)>) -> Self {
        let mut dates = Vec::new();
        let mut undated = Vec::new();
        for (date, version) in points {
            dates.extend(date);
            if date.is_none() && !undated.contains(&version) {
                undated.push(version);
            }
        }
        dates.sort();
        dates.dedup();
        Self { dates, undated }
    }

    pub fn has_dates(&self) -> bool {
        !self.dates.is_empty()
    }

    /// At how many places along it there may be marks.
    pub fn places(&self) -> usize {
        self.dates.len() + self.undated.len()
    }

    /// The part of the axis that the dates take.
    fn dated_share(&self) -> f64 {
        if self.has_dates() {
            1.0 - (0.15 * self.undated.len() as f64).min(0.5)
        } else {
            0.0
        }
    }

    pub fn at(&self, date: Option<Date>, version: &str) -> f64 {
        let share = self.dated_share();
        match (date, &self.dates[..]) {
            (Some(date), [first, .., last]) => {
                let days = days_between(*first, date) as f64;
                let all_days = days_between(*first, *last) as f64;
                share * (0.03 + 0.94 * days / all_days)
            }
            (Some(_), _) => share / 2.0,
            (None, _) => {
                let slot = self
                    .undated
                    .iter()
                    .position(|other| *other == version)
                    .unwrap_or(0);
                share + (1.0 - share) * (slot as f64 + 0.5) / self.undated.len() as f64
            }
        }
    }

    fn date_ticks(&self) -> Vec<(Date, String)> {
        let (Some(first), Some(last)) = (self.dates.first(), self.dates.last()) else {
            return Vec::new();
        };
        let labelled = |dates: Vec<Date>, form: &str| {
            let label = |date: Date| (date, date.strftime(form).to_string());
            dates.into_iter().map(label).collect::<Vec<_>>()
        };
        if self
            .dates
            .iter()
            .all(|date| (date.month(), date.day()) == (first.month(), first.day()))
        {
            return labelled(self.dates.clone(), if first == last { "%F" } else { "%Y" });
        }
        let months = labelled(self.dates.clone(), "%Y-%m");
        if months.len() <= MAX_TICKS && months.windows(2).all(|pair| pair[0].1 != pair[1].1) {
            return months;
        }
        let starts = |step: usize| {
            let all = (first.year()..=last.year()).flat_map(|year| {
                (1..=12)
                    .step_by(step)
                    .filter_map(move |month| Date::new(year, month, 1).ok())
            });
            all.filter(|date| (first..=last).contains(&date)).collect()
        };
        let calendar = [(12, "%Y"), (6, "%Y-%m"), (3, "%Y-%m"), (1, "%Y-%m")]
            .map(|(step, form)| labelled(starts(step), form));
        calendar
            .into_iter()
            .find(|ticks| ticks.len() >= 3)
            .unwrap_or_else(|| labelled(vec![*first, *last], "%F"))
    }

    pub fn ticks(&self) -> Vec<Tick> {
        let dated = self
            .date_ticks()
            .into_iter()
            .map(|(date, label)| (self.at(Some(date), ""), label));
        let undated = self
            .undated
            .iter()
            .map(|version| (self.at(None, version), (*version).to_owned()));
        let mut ticks: Vec<Tick> = Vec::new();
        for (at, label) in dated.chain(undated) {
            if ticks.last().is_none_or(|last| at - last.at >= 0.085) {
                ticks.push(Tick { at, label });
            }
        }
        ticks
    }
}

#[cfg(test)]
mod tests {
    use super::{super::chart::units, *};
    use crate::model::measure::Measure;

    fn labels(ticks: Vec<Tick>) -> String {
        let labels: Vec<String> = ticks.into_iter().map(|tick| tick.label).collect();
        labels.join(" | ")
    }

    fn scale(values: &[f64], measure: Measure) -> LogScale {
        let level = measure.is_time().then_some(1.0);
        LogScale::over(
            values.iter().map(|value| [*value; 3]),
            level,
            units(measure),
        )
    }

    #[test]
    fn ticks_are_round_at_any_span() {
        let ticks = |values: &[f64], measure| labels(scale(values, measure).ticks());
        assert_eq!(
            ticks(&[1.4, 27.0], Measure::Time),
            "1× | 2× | 5× | 10× | 20×"
        );
        assert_eq!(
            ticks(&[0.7], Measure::Time),
            "0.7× | 0.75× | 0.8× | 0.85× | 0.9× | 0.95× | 1×"
        );
        assert_eq!(
            ticks(&[1e5, 1e9], Measure::Compile),
            "0.1 ms | 1 ms | 10 ms | 100 ms | 1000 ms"
        );
        assert_eq!(
            ticks(&[2048.0, 4096.0], Measure::Size),
            "2 KiB | 2.5 KiB | 3 KiB | 3.5 KiB | 4 KiB"
        );
    }

    #[test]
    fn a_vast_interval_runs_off_the_axis_and_leaves_it_legible() {
        assert!((scale(&[1.0], Measure::Time).at(1.0) - 0.5).abs() < 1e-9);
        let scale = LogScale::over(
            [[2.0, 0.0, 1e9]].into_iter(),
            Some(1.0),
            units(Measure::Time),
        );
        assert!(scale.at(0.0) < 0.0 && scale.at(1e9) > 1.0);
        assert!(scale.at(2.0) - scale.at(1.0) > 0.5);
    }

    #[test]
    fn only_a_value_far_from_the_bulk_and_not_the_newest_is_left_off() {
        let values = vec![90.0, 3.0, 3.8, 2.9, 2.0, 1.8];
        let fitted = worth_fitting(values.clone(), &[1.8]);
        assert!(!fitted.contains(&90.0) && values[1..].iter().all(|one| fitted.contains(one)));
        assert!(worth_fitting(values, &[90.0]).contains(&90.0));
        assert!(worth_fitting(vec![90.0, 3.0, 2.9], &[2.9]).contains(&90.0));
        let steady: Vec<f64> = (0..20).map(|step| 1.25f64.powi(step)).collect();
        assert!(worth_fitting(steady.clone(), &[1.0]).contains(&steady[19]));
    }

    #[test]
    fn a_version_with_no_date_comes_after_the_dates() {
        let dates = [2024, 2025].map(|year| Date::new(year, 6, 23).ok());
        let scale = TimeScale::over([(None, "main"), (dates[1], "2"), (dates[0], "1")].into_iter());
        assert_eq!(labels(scale.ticks()), "2024 | 2025 | main");
        assert!(
            [
                0.0,
                scale.at(dates[0], "1"),
                scale.at(dates[1], "2"),
                scale.at(None, "main"),
                1.0
            ]
            .is_sorted()
        );
    }
}
