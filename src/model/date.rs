//! Dates as people type them. A date always means the end of that day in UTC.

use anyhow::{Context, Result, anyhow, bail, ensure};
pub use jiff::civil::Date;
use jiff::{Timestamp, civil::DateTime, fmt::rfc2822, tz::TimeZone};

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
const WEEKDAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];
/// What may stand between the two ends of a span, besides dots.
const SPAN_SEPARATORS: [&str; 6] = ["-", "/", ":", " to ", " until ", " through "];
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

/// The number, from 1, of the name that `word` spells or abbreviates.
fn number_among(names: &[&str], word: &str) -> Option<i8> {
    let index = names
        .iter()
        .position(|name| word.len() >= 3 && name.starts_with(word))?;
    i8::try_from(index + 1).ok()
}

fn is_digits(word: &str, length: usize) -> bool {
    word.len() == length && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// Lower case, with plain hyphens for the dashes that word processors put in.
fn normalise(text: &str) -> String {
    text.trim()
        .to_lowercase()
        .replace(['‐', '‑', '–', '—', '−'], "-")
}

/// The day of a date with a time. If it has an offset, this is its day in UTC.
pub fn day_of_moment(text: &str) -> Option<Date> {
    if !text.contains(':') {
        return None;
    }
    let iso = text
        .to_uppercase()
        .replace(" UTC", "Z")
        .replace(" +", "+")
        .replace(" -", "-");
    let in_mail = || rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
    match iso.parse().ok().or_else(in_mail) {
        Some(instant) => Some(utc_day(instant)),
        None => iso.parse().ok().map(|moment: DateTime| moment.date()),
    }
}

/// The words of a date, by what they stand for.
struct DateWords<'a> {
    year: &'a str,
    month: Option<&'a str>,
    day: Option<&'a str>,
}

impl<'a> DateWords<'a> {
    /// Finds the year, month and day among `words`. Errors quote `text`.
    fn arrange(words: &[&'a str], text: &str) -> Result<Self> {
        let is_year = |word: &str| is_digits(word, 4);
        let is_month_name = |word: &str| number_among(&MONTHS, word).is_some();
        let is_over_12 = |word: &str| word.parse::<u8>().is_ok_and(|number| number > 12);
        let are_equal = |a: &str, b: &str| a.trim_start_matches('0') == b.trim_start_matches('0');
        let are_numbers = words
            .iter()
            .all(|word| word.len() <= 4 && word.parse::<u16>().is_ok());
        let (year, month, day) = match *words {
            [y] if is_year(y) => (y, None, None),
            [ymd] if is_digits(ymd, 8) && ymd.starts_with("20") => {
                (&ymd[..4], Some(&ymd[4..6]), Some(&ymd[6..]))
            }
            [y, m] | [m, y] if is_year(y) => (y, Some(m), None),
            [y, m, d] if is_year(y) => (y, Some(m), Some(d)),
            [d, m, y] | [m, d, y] if is_year(y) && is_month_name(m) => (y, Some(m), Some(d)),
            [d, m, y] | [m, d, y] if is_year(y) && (is_over_12(d) || are_equal(d, m)) => {
                (y, Some(m), Some(d))
            }
            [_, _, y] if are_numbers && is_year(y) => {
                bail!("the date `{text}` is ambiguous, as day and month could be either way round")
            }
            [_, _, _] if are_numbers => {
                bail!("the date `{text}` is ambiguous without a four-digit year")
            }
            _ => bail!("`{text}` is not a date"),
        };
        Ok(Self { year, month, day })
    }

    /// The days that the words cover, if the calendar has them.
    fn period(&self) -> Option<Period> {
        let year = self.year.parse().ok()?;
        let months = |first, last| {
            Some(Period {
                first: Date::new(year, first, 1).ok()?,
                last: Date::new(year, last, 1).ok()?.last_of_month(),
            })
        };
        let Some(month) = self.month else {
            return months(1, 12);
        };
        if let (Some(quarter), None) = (month.strip_prefix('q'), self.day) {
            let last = quarter.parse::<i8>().ok()?.checked_mul(3)?;
            return months(last.checked_sub(2)?, last);
        }
        let month = number_among(&MONTHS, month).or_else(|| month.parse().ok())?;
        let Some(day) = self.day else {
            return months(month, month);
        };
        let day = day.trim_end_matches(char::is_alphabetic).parse().ok()?;
        Date::new(year, month, day).ok().map(Period::day)
    }
}

impl Period {
    fn day(date: Date) -> Self {
        Self {
            first: date,
            last: date,
        }
    }

    pub fn parse(text: &str, today: Date) -> Result<Self> {
        match normalise(text).as_str() {
            "today" | "now" => Ok(Self::day(today)),
            "yesterday" => Ok(Self::day(today.yesterday()?)),
            _ => Self::parse_fixed(text).map_err(|error| anyhow!("{error}; {FORMS}")),
        }
    }

    /// A period that is the same on whichever day it is read.
    fn parse_fixed(text: &str) -> Result<Self> {
        if let Some(day) = day_of_moment(text.trim()) {
            return Ok(Self::day(day));
        }
        let plain = normalise(text);
        let words: Vec<&str> = plain
            .split(|c: char| c.is_whitespace() || "-/.,".contains(c))
            .filter(|word| !["", "of"].contains(word) && number_among(&WEEKDAYS, word).is_none())
            .collect();
        DateWords::arrange(&words, text)?
            .period()
            .with_context(|| format!("there is no such date as `{text}`"))
    }

    /// The days from the start of `from` to the end of `to`, or to today if `to` is empty.
    fn between(from: &str, to: &str, today: Date) -> Result<Self> {
        let first = Self::parse(from, today)?.first;
        let last = match to.trim() {
            "" => today,
            to => Self::parse(to, today)?.last,
        };
        Ok(Self { first, last })
    }

    /// The days that a span names, which may run backwards or lie in the future.
    fn parse_ends(text: &str, today: Date) -> Result<Self> {
        if let Some((from, to)) = text.replace('…', "..").split_once("..") {
            return Self::between(from, to.trim_start_matches(['.', '=']), today);
        }
        let plain = normalise(text);
        if let Some(from) = plain.strip_prefix("since ").or(plain.strip_suffix('-')) {
            return Self::between(from, "", today);
        }
        Self::parse(text, today).or_else(|error| {
            // Dates contain the same separators, so the text must divide in exactly one way.
            let readings: Vec<Self> = SPAN_SEPARATORS
                .iter()
                .flat_map(|separator| plain.match_indices(separator))
                .map(|(at, separator)| (&plain[..at], &plain[at + separator.len()..]))
                .filter_map(|(from, to)| Self::between(from, to, today).ok())
                .collect();
            match readings[..] {
                [] => Err(error),
                [only] => Ok(only),
                _ => bail!("the span `{text}` is ambiguous; put `..` between its two ends"),
            }
        })
    }

    /// `FROM..TO`, `FROM-TO`, `FROM..` or a single period, cut off at today.
    pub fn parse_span(text: &str, today: Date) -> Result<Self> {
        let Self { first, last } = Self::parse_ends(text, today)?;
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
    /// today and this year's date is still to come, today stands in for it.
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

/// One day as a file gives it, which cannot be a whole month or depend on today.
pub fn parse_day(text: &str) -> Result<Date> {
    let advice = "write it as 2025-06-23";
    let period = Period::parse_fixed(text).map_err(|error| anyhow!("{error}; {advice}"))?;
    ensure!(
        period.first == period.last,
        "`{text}` is more than one day; {advice}"
    );
    Ok(period.first)
}

/// The as-of dates of a list. Commas separate them, except in a lone date such as `June 23, 2025`.
pub fn parse_list(text: &str, today: Date) -> Result<Vec<Date>> {
    let has_letters = text.contains(char::is_alphabetic);
    let periods = match Period::parse(text, today) {
        Ok(period) if has_letters => vec![period],
        _ => text
            .trim()
            .trim_end_matches([',', ';'])
            .split(if text.contains(';') { ';' } else { ',' })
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
    fn a_date_may_be_spelt_as_people_and_programs_do() {
        for text in [
            "2025-06-23T12:00:00Z",
            "2025-06-23 12:00",
            "2025-06-23 12:00:00 UTC",
            "2025-06-24T01:00:00+02:00",
            "Mon, 23 Jun 2025 12:00:00 +0000",
            "23.06.2025",
            "6/23/2025",
            "2025–06–23",
            "20250623",
            "Monday, 23rd of June 2025",
        ] {
            assert_eq!(as_of(text), "2025-06-23", "{text}");
        }
        assert_eq!(as_of("2025-Q2"), "2025-06-30");
    }

    #[test]
    fn a_span_may_have_any_separator_that_divides_it_in_one_way() {
        let span = |text| {
            let Period { first, last } = Period::parse_span(text, TODAY).unwrap();
            format!("{first} {last}")
        };
        for text in [
            "2024-2026",
            "2024–2026",
            "2024 to 2026",
            "2024...2026",
            "since 2024",
        ] {
            assert_eq!(span(text), "2024-01-01 2026-03-10", "{text}");
        }
        assert_eq!(span("2024-06"), "2024-06-01 2024-06-30");
        assert_eq!(span("2024-06-23/2025-06-23"), "2024-06-23 2025-06-23");
        let doubtful = Period::parse_span("2024-06-2025", TODAY).unwrap_err();
        assert!(doubtful.to_string().contains("ambiguous"), "{doubtful}");
    }

    #[test]
    fn doubtful_dates_are_refused() {
        for (text, cause) in [
            ("03/04/2025", "ambiguous"),
            ("03.04.2025", "ambiguous"),
            ("23.06.25", "four-digit year"),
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
        fn every_spelling_gives_the_same_day(
            year in 2000i16..2026,
            month in 1i8..=12,
            day in 1i8..=28,
        ) {
            let name = MONTHS[month as usize - 1];
            let date = Date::new(year, month, day).unwrap().to_string();
            prop_assert_eq!(&as_of(&date), &date);
            prop_assert_eq!(&as_of(&format!("{year}/{month}/{day}")), &date);
            prop_assert_eq!(&as_of(&format!(" {day} {name} {year}")), &date);
            for text in [format!("{day}.{month}.{year}"), format!("{month}/{day}/{year}")] {
                let read = parse_list(&text, TODAY).ok().map(|dates| dates[0].to_string());
                prop_assert_eq!(read, (day > 12 || day == month).then(|| date.clone()));
            }
        }

        #[test]
        fn no_text_gives_a_future_date(text in "[0-9a-zé ,.:/-]{0,14}") {
            let dates = parse_list(&text, TODAY).unwrap_or_default();
            prop_assert!(dates.iter().all(|date| *date <= TODAY));
        }
    }
}
