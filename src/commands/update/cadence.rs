//! How often a line has taken a release, as its stored dates and versions show.

use std::collections::BTreeSet;

use jiff::Span;

use crate::model::{date::Date, pin::Release};

/// The steps of `--every`, in months.
const STEPS: [i32; 3] = [1, 3, 12];
/// The month and day that `backfill` takes unless it is told another.
const USUAL_DAY: (i8, i8) = (6, 23);
/// Fewer dates or releases in a row may well be so by chance.
const IN_A_ROW: usize = 3;

/// Dates that are a whole number of steps from one of them.
#[derive(Clone, Copy)]
struct Cadence {
    anchor: Date,
    months: i32,
    /// How many steps before and after the anchor are stored without a gap.
    before: i32,
    after: i32,
}

impl Cadence {
    fn of(anchor: Date, months: i32, dates: &BTreeSet<Date>) -> Self {
        let mut cadence = Self {
            anchor,
            months,
            before: 0,
            after: 0,
        };
        let has = |date: Option<Date>| date.is_some_and(|date| dates.contains(&date));
        while has(cadence.nth(-cadence.before - 1)) {
            cadence.before += 1;
        }
        while has(cadence.nth(cadence.after + 1)) {
            cadence.after += 1;
        }
        cadence
    }

    /// A month that is too short for the anchor's day has its last.
    fn nth(self, steps: i32) -> Option<Date> {
        let span = Span::new().try_months(steps * self.months).ok()?;
        self.anchor.checked_add(span).ok()
    }

    fn steps(self) -> i32 {
        self.before + self.after
    }

    fn end(self) -> Option<Date> {
        self.nth(self.after)
    }
}

/// A line's dates include the days on which it was run or updated, which may fall into a pattern of
/// their own. So the pattern that covers the most time sets the day of the month, and the shortest
/// step that has since been kept on that day sets the pace.
fn cadence(dates: &BTreeSet<Date>) -> Option<Cadence> {
    let of_date = |date: &Date| STEPS.map(|months| Cadence::of(*date, months, dates));
    let mut all: Vec<Cadence> = dates.iter().flat_map(of_date).collect();
    all.retain(|one| {
        one.steps() > 0 || one.months == 12 && (one.anchor.month(), one.anchor.day()) == USUAL_DAY
    });
    let length = |one: &Cadence| (one.steps() * one.months, one.anchor.day(), one.end());
    let longest = all.iter().copied().max_by_key(length)?;
    let goes_on = |one: &&Cadence| {
        one.anchor.day() == longest.anchor.day()
            && one.end() >= longest.end()
            && one.steps() + 1 >= IN_A_ROW as i32
    };
    let latest = all
        .iter()
        .filter(goes_on)
        .max_by_key(|one| (-one.months, one.end()));
    Some(latest.copied().unwrap_or(longest))
}

/// The dates up to `today` that would follow a line's `dates`.
pub fn dates_due(dates: &BTreeSet<Date>, today: Date) -> Vec<Date> {
    let Some(cadence) = cadence(dates) else {
        return Vec::new();
    };
    let later = (cadence.after + 1..).map_while(|steps| cadence.nth(steps));
    let past = later.take_while(|date| *date <= today);
    past.filter(|date| !dates.contains(date)).collect()
}

/// The releases that would follow on a line that takes every one. Such a line has versions that were
/// asked for with no date, and lacks no release between the last few of those.
pub fn releases_due(
    releases: &[Release],
    is_undated: impl Fn(&Release) -> bool,
    is_known: impl Fn(&Release) -> bool,
) -> Vec<&Release> {
    let undated = releases.iter().filter(|one| is_undated(one));
    let mut days: Vec<Date> = undated.map(|one| one.published).collect();
    days.sort();
    let Some([first, .., last]) = days.last_chunk::<IN_A_ROW>().copied() else {
        return Vec::new();
    };
    let unknown = releases
        .iter()
        .filter(|one| one.published >= first && !is_known(one));
    let unknown: Vec<&Release> = unknown.collect();
    let has_gap = unknown.iter().any(|one| one.published < last);
    if has_gap { Vec::new() } else { unknown }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn due(dates: &str, today: &str) -> String {
        let dates = dates.split(' ').map(|date| date.parse().unwrap()).collect();
        let due = dates_due(&dates, today.parse().unwrap());
        Vec::from_iter(due.iter().map(Date::to_string)).join(" ")
    }

    #[test]
    fn a_line_goes_on_at_its_own_pace() {
        for (dates, today, expected) in [
            ("2024-01-05 2025-01-05", "2027-01-04", "2026-01-05"),
            ("2025-06-23", "2027-06-23", "2026-06-23 2027-06-23"),
            (
                "2025-03-23 2025-06-23",
                "2026-01-01",
                "2025-09-23 2025-12-23",
            ),
            (
                "2025-01-31 2025-02-28",
                "2025-05-01",
                "2025-03-31 2025-04-30",
            ),
            ("2025-03-10 2025-04-17", "2027-01-01", ""),
            (
                "2024-06-23 2025-06-23 2025-07-23 2025-08-23",
                "2025-10-01",
                "2025-09-23",
            ),
        ] {
            assert_eq!(due(dates, today), expected, "{dates}");
        }
    }

    #[test]
    fn the_days_of_updates_do_not_change_the_pace() {
        let yearly = "2024-06-23 2025-06-23";
        for updates in [
            "2025-07-01 2025-08-01 2025-09-01",
            "2025-07-23",
            "2026-06-30",
        ] {
            assert_eq!(
                due(&format!("{yearly} {updates}"), "2026-07-01"),
                "2026-06-23"
            );
        }
    }
}
