//! Dates as people type them. A date always means the end of that day in UTC.

use anyhow::{Context, Result, bail, ensure};
pub use jiff::civil::Date;
use jiff::{Timestamp, tz::TimeZone};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const FORMS: &str = "write it as 2025-06-23, 23 June 2025, 2025-06, 2025 or today";

/// How often a backfill samples its span.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, clap::ValueEnum)]
pub enum Every {
    Year,
    Quarter,
    Month,
    Release,
}

/// The days that a typed date covers: one day, a month or a year.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Period {
    pub first: Date,
    pub last: Date,
}

pub fn utc_day(instant: Timestamp) -> Date {
    instant.to_zoned_datetime(TimeZone::UTC).date()
}

pub fn days_between(earlier: Date, later: Date) -> i64 {
    later.duration_since(earlier).as_hours() / 24
}

fn month_named(word: &str) -> Option<i8> {
    let index = MONTHS
        .iter()
        .position(|month| word.len() >= 3 && month.starts_with(word))?;
    i8::try_from(index + 1).ok()
}

impl Period {
    pub fn parse(text: &str, today: Date) -> Result<Self> {
        let lower = text.trim().to_lowercase();
        if lower == "today" {
            return Ok(Self {
                first: today,
                last: today,
            });
        }
        let separator = |c: char| c.is_whitespace() || "-/.,".contains(c);
        let words: Vec<&str> = lower
            .split(separator)
            .filter(|word| !word.is_empty())
            .collect();
        let is_year = |word: &str| word.len() == 4 && word.bytes().all(|b| b.is_ascii_digit());
        let named = |word: &str| month_named(word).is_some();
        let (year, month, day) = match words[..] {
            [y] if is_year(y) => (y, None, None),
            [y, m] if is_year(y) => (y, Some(m), None),
            [m, y] if is_year(y) => (y, Some(m), None),
            [y, m, d] if is_year(y) => (y, Some(m), Some(d)),
            [d, m, y] if is_year(y) && named(m) => (y, Some(m), Some(d)),
            [m, d, y] if is_year(y) && named(m) => (y, Some(m), Some(d)),
            [_, _, _]
                if words
                    .iter()
                    .all(|word| word.len() <= 4 && word.parse::<u16>().is_ok()) =>
            {
                bail!(
                    "the date `{text}` is ambiguous, as day and month could be either way round; {FORMS}"
                )
            }
            _ => bail!("`{text}` is not a date; {FORMS}"),
        };
        let period = || {
            let number = |word: &str| {
                word.trim_end_matches(char::is_alphabetic)
                    .parse::<i8>()
                    .ok()
            };
            let month_number =
                month.map_or(Some(1), |m| month_named(m).or_else(|| m.parse().ok()))?;
            let first = Date::new(
                year.parse().ok()?,
                month_number,
                day.map_or(Some(1), number)?,
            )
            .ok()?;
            let last = match (month, day) {
                (None, _) => first.last_of_year(),
                (_, None) => first.last_of_month(),
                _ => first,
            };
            Some(Self { first, last })
        };
        period().with_context(|| format!("there is no such date as `{text}`; {FORMS}"))
    }

    /// `FROM..TO`, `FROM..` or a single period, cut off at today.
    pub fn parse_span(text: &str, today: Date) -> Result<Self> {
        let (from, to) = text.split_once("..").unwrap_or((text, text));
        let to = to.trim_start_matches('=');
        let first = Self::parse(from, today)?.first;
        let last = if to.trim().is_empty() {
            today
        } else {
            Self::parse(to, today)?.last
        };
        ensure!(
            first <= today,
            "the span `{text}` has not begun; today is {today}"
        );
        ensure!(
            first <= last,
            "the span `{text}` runs backwards; put the earlier date first"
        );
        Ok(Self {
            first,
            last: last.min(today),
        })
    }

    /// The dates in this span that fall on the day `on`, every so many months. If the span ends
    /// today and this year's turn has not come, today stands in for it.
    pub fn every(self, months: i8, on: (i8, i8), today: Date) -> Vec<Date> {
        let mut dates = Vec::new();
        for year in self.first.year()..=self.last.year() {
            for month in (1..=12).filter(|month| (month - on.0) % months == 0) {
                let last_day = Date::new(year, month, 1).map_or(28, |first| first.days_in_month());
                dates.extend(Date::new(year, month, on.1.min(last_day)));
            }
        }
        if months == 12 && self.last == today {
            dates.iter_mut().for_each(|date| *date = today.min(*date));
        }
        dates.retain(|date| (self.first..=self.last).contains(date));
        dates
    }
}

/// The as-of dates of a list. Commas part them, except in a lone date such as `June 23, 2025`.
pub fn parse_list(text: &str, today: Date) -> Result<Vec<Date>> {
    let spelt_out = text.trim_start().starts_with(char::is_alphabetic);
    let periods = match Period::parse(text, today) {
        Ok(period) if spelt_out => vec![period],
        _ => text
            .split(',')
            .map(|one| Period::parse(one, today))
            .collect::<Result<_>>()?,
    };
    Ok(periods
        .iter()
        .map(|period| period.last.min(today))
        .collect())
}

/// A month and day, such as `06-23` or `23 June`.
pub fn parse_day_of_year(text: &str) -> Result<(i8, i8)> {
    let leap_year = Date::constant(2024, 12, 31);
    let forms = [format!("2024-{text}"), format!("{text} 2024")];
    let day = forms
        .iter()
        .filter_map(|form| Period::parse(form, leap_year).ok())
        .find(|day| day.first == day.last);
    let day = day.with_context(|| {
        format!("`{text}` is not a day of the year; write month and day, as 06-23")
    })?;
    Ok((day.first.month(), day.first.day()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const TODAY: Date = Date::constant(2026, 3, 10);

    fn as_of(text: &str) -> String {
        parse_list(text, TODAY)
            .unwrap()
            .iter()
            .map(Date::to_string)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn a_period_means_its_end_or_today() {
        assert_eq!(
            as_of("2024-02,2025,2026,today"),
            "2024-02-29 2025-12-31 2026-03-10 2026-03-10"
        );
        assert_eq!(as_of("June 23rd, 2025"), "2025-06-23");
    }

    #[test]
    fn doubtful_dates_are_refused() {
        for (text, cause) in [
            ("03/04/2025", "ambiguous"),
            ("2025-02-30", "no such date"),
            ("soon", "not a date"),
        ] {
            assert!(
                parse_list(text, TODAY)
                    .unwrap_err()
                    .to_string()
                    .contains(cause),
                "{text}"
            );
        }
    }

    #[test]
    fn spans_are_sampled_on_the_given_day() {
        let dates = |span, months, on| {
            let dates = Period::parse_span(span, TODAY).unwrap().every(
                months,
                parse_day_of_year(on).unwrap(),
                TODAY,
            );
            dates.iter().map(Date::to_string).collect::<Vec<_>>()
        };
        assert_eq!(
            dates("2024..2026", 12, "06-23"),
            ["2024-06-23", "2025-06-23", "2026-03-10"]
        );
        assert_eq!(
            dates("2025", 3, "31 May"),
            ["2025-02-28", "2025-05-31", "2025-08-31", "2025-11-30"]
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn every_spelling_gives_the_same_day(year in 2000i16..2026, month in 1i8..=12, day in 1i8..=28) {
            let name = MONTHS[month as usize - 1];
            let date = Date::new(year, month, day).unwrap().to_string();
            for text in [date.clone(), format!("{year}/{month}/{day}"), format!(" {day} {name} {year}")] {
                prop_assert_eq!(as_of(&text), date.clone());
            }
        }

        #[test]
        fn no_text_gives_a_future_date(text in "[0-9a-zé ,./-]{0,14}") {
            prop_assert!(parse_list(&text, TODAY).unwrap_or_default().iter().all(|date| *date <= TODAY));
        }
    }
}
