//! Changes along a trend line, for every measure: from version to version, and over a span.

use super::{
    basis::Basis,
    calendar::DatedPoint,
    cohort::Cohort,
    figures::{Change, ConfigurationKey, Coverage, Line},
    flags,
    measure_rows::{ChangeKind, ChangeRow},
    measured_line::MeasuredLine,
    point::{Point, Ratio},
    stats::Estimate,
};
use crate::model::{
    date::{Date, days_between},
    measure::Measure,
    pin::LOCAL,
};

/// A change over less than this is not scaled up to a year.
const MIN_DAYS_FOR_A_PACE: i64 = 350;
const DAYS_A_YEAR: f64 = 365.25;
const NOT_LINKED: &str = "no verdict, as no version was measured in both their runs";

/// The two ends of a change.
pub struct Ends<'a> {
    pub line: &'a Line,
    pub versions: [&'a str; 2],
    pub dates: [Option<Date>; 2],
}

impl ChangeRow {
    /// It orders changes from the greatest gain to the greatest loss, whichever way is better.
    pub fn cost(&self) -> f64 {
        self.measure.value_of(self.change.ratio.unwrap_or(1.0))
    }

    /// How great it is, in either direction.
    pub fn size(&self) -> f64 {
        self.change.ratio.map_or(0.0, |ratio| ratio.ln().abs())
    }

    /// `cost` is the change in the measure's cost.
    pub(super) fn new(
        measure: Measure,
        kind: ChangeKind,
        ends: Ends,
        cost: Change,
        coverage: Coverage,
        note: Option<String>,
    ) -> Self {
        let change = cost.in_terms_of(measure);
        let [from_date, to_date] = ends.dates;
        let days = from_date
            .zip(to_date)
            .map(|(from, to)| days_between(from, to));
        let years = days
            .filter(|days| *days >= MIN_DAYS_FOR_A_PACE)
            .map(|days| days as f64 / DAYS_A_YEAR);
        let yearly = |ratio: Option<f64>| Some(ratio?.powf(years?.recip()));
        Self {
            line: ends.line.clone(),
            measure,
            kind,
            from_version: ends.versions[0].to_owned(),
            to_version: ends.versions[1].to_owned(),
            to_source: String::new(),
            from_date,
            to_date,
            change,
            yearly_ratio: yearly(change.ratio),
            yearly_low: yearly(change.low),
            yearly_high: yearly(change.high),
            coverage,
            note,
        }
    }
}

/// The product of some changes, if each was taken within one run.
pub fn chain(links: impl Iterator<Item = Option<Ratio>>) -> Option<Ratio> {
    let links = links.map(|link| link.filter(|ratio| ratio.side_by_side));
    let links: Vec<Ratio> = links.collect::<Option<_>>()?;
    let terms = Vec::from_iter(links.iter().map(|link| (1.0, link.estimate)));
    (!links.is_empty()).then(|| Ratio {
        estimate: Estimate::sum(&terms),
        side_by_side: true,
        failed_control: links.iter().find_map(|link| link.failed_control),
    })
}

/// The change that a ratio of two points shows, with what bears on it. Absolute figures from runs
/// that nothing links get no verdict, since the machine's load alone may part them.
pub fn judged(before: &Point, after: &Point, basis: &Basis, ratio: Ratio) -> (Change, Vec<String>) {
    let mut change = Change::of(Some(ratio.estimate));
    let mut notes = flags::of_change(before, after, &basis.shared(before, after), ratio);
    if !ratio.side_by_side && before.anchor() != after.anchor() {
        change.verdict = None;
        notes.insert(0, NOT_LINKED.to_owned());
    }
    (change, notes)
}

/// A measured line, with the dates that its versions stand for.
struct DatedLine<'a> {
    measure: Measure,
    basis: Basis<'a>,
    calendar: &'a [DatedPoint<'a>],
    points: Vec<&'a Point>,
}

impl DatedLine<'_> {
    /// The dates that both stood for, as far apart as they go, or else their release dates.
    fn dates(&self, before: &Point, after: &Point) -> [Option<Date>; 2] {
        let dates_of = |point: &Point| {
            let own = self
                .calendar
                .iter()
                .filter(|dated| dated.point.place == point.place);
            Vec::from_iter(own.map(|dated| dated.date))
        };
        match (dates_of(before).first(), dates_of(after).last()) {
            (Some(from), Some(to)) => [Some(*from), Some(*to)],
            _ => [before, after].map(|point| point.engine().released),
        }
    }

    /// The product of the changes from version to version, if each was taken within one run.
    fn chained(&self, points: &[&Point]) -> Option<Ratio> {
        let names = self.basis.shared(points.first()?, points.last()?);
        chain(points.windows(2).map(|pair| pair[1].over(pair[0], &names)))
    }

    /// The change from the first of `points` to the last.
    fn row(&self, kind: ChangeKind, points: &[&Point]) -> Option<ChangeRow> {
        let [before, .., after] = points else {
            return None;
        };
        let mut ratio = self.basis.over(after, before)?;
        if !ratio.side_by_side {
            ratio = self.chained(points).unwrap_or(ratio);
        }
        let (change, notes) = judged(before, after, &self.basis, ratio);
        let ends = Ends {
            line: &after.place.line,
            versions: [&before.place.version, &after.place.version],
            dates: self.dates(before, after),
        };
        let coverage = self.basis.coverage(&self.basis.shared(before, after));
        let note = flags::joined(notes);
        Some(ChangeRow {
            to_source: after.place.source.clone(),
            ..ChangeRow::new(self.measure, kind, ends, change, coverage, note)
        })
    }

    /// The changes between the points that are `wanted`, and over all of them.
    fn rows(&self, wanted: &dyn Fn(&ConfigurationKey) -> bool) -> Vec<ChangeRow> {
        let mut places: Vec<usize> = (0..self.points.len()).collect();
        places.retain(|index| wanted(&self.points[*index].place));
        let between = |kind, from: &usize, to: &usize| self.row(kind, &self.points[*from..=*to]);
        let versions = places
            .windows(2)
            .filter_map(|pair| between(ChangeKind::Version, &pair[0], &pair[1]));
        // A local build has no place in time.
        let mut releases = places
            .iter()
            .filter(|index| self.points[**index].place.source != LOCAL);
        let span = releases
            .next()
            .zip(releases.next_back())
            .and_then(|(from, to)| between(ChangeKind::Span, from, to));
        span.into_iter().chain(versions).collect()
    }
}

/// The rows of kind `span` and `version`, among the points that are `wanted`.
pub fn of_lines<'a>(
    cohort: &'a Cohort<'a>,
    calendar: &'a [DatedPoint<'a>],
    wanted: &dyn Fn(&ConfigurationKey) -> bool,
) -> Vec<ChangeRow> {
    let of_line = |MeasuredLine { basis, points, .. }| {
        let line = DatedLine {
            measure: cohort.series.measure,
            basis,
            calendar,
            points,
        };
        line.rows(wanted)
    };
    let lines = MeasuredLine::all(cohort).into_iter();
    lines.flat_map(of_line).collect()
}
