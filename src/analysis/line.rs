//! One runtime in one mode on one feature set: its versions, and the changes along them.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use super::{
    basis::Basis,
    calendar::{AsOf, year_before},
    caveat::{Beside, Caveat},
    cell::Time,
    change::Change,
    figure::Ratio,
    point::{LineId, Point, VersionKey},
    quotient::Chain,
    stats::{Estimate, median},
    steps,
    version::VersionResult,
};
use crate::model::{
    date::{Date, days_between},
    pin::LOCAL,
};

/// A change over less than this is not scaled up to a year.
const MIN_DAYS_FOR_A_PACE: i64 = 350;
const DAYS_A_YEAR: f64 = 365.25;
/// A step is large from this factor on, either way.
const LARGE_STEP: f64 = 1.05;
/// One slow release makes a step each way, and must leave room for a lasting one.
const STEPS_EACH_WAY: usize = 2;

/// Which two versions of a line a change is between.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    /// The first and the last release that have a figure.
    Span,
    /// Those of two dates a year apart.
    Year,
    /// Two that have figures, with none between them that has.
    Version,
    /// Two releases at which the level of a long line shifts.
    Step,
}

#[derive(Debug, Clone)]
pub struct LineChange {
    pub kind: ChangeKind,
    pub from: VersionKey,
    pub to: VersionKey,
    /// The dates that the two versions stood for, or else their release dates.
    pub dates: [Option<Date>; 2],
    pub change: Change,
}

impl LineChange {
    fn new(kind: ChangeKind, from: &VersionResult, to: &VersionResult) -> Option<Self> {
        let first_date = from.dates.first().and_then(|when| when.as_of);
        Some(Self {
            kind,
            from: from.key.clone(),
            to: to.key.clone(),
            dates: match [first_date, to.as_of()] {
                dates @ [Some(_), Some(_)] => dates,
                _ => [from.released, to.released],
            },
            change: Change::between(from, to)?,
        })
    }

    /// A year is compared on all that its two versions completed, so that a version which is added
    /// later cannot alter it.
    fn of_year(ends @ [(from, then), (to, now)]: [OnDate; 2]) -> Option<Self> {
        let mut change = Change::on(&Basis::of([&*from.point, &*to.point]), from, to)?;
        if from.key == to.key {
            let is_same_wanted = then.wanted_version == now.wanted_version;
            change.caveats.clear();
            change
                .caveats
                .extend(is_same_wanted.then_some(Caveat::NoNewRelease));
        }
        Some(Self {
            kind: ChangeKind::Year,
            from: from.key.clone(),
            to: to.key.clone(),
            dates: [then.as_of, now.as_of],
            change: change.between_dates(ends),
        })
    }

    /// How far it goes either way, as a logarithm. A change that is not clear has no size.
    pub fn size(&self) -> f64 {
        if self.change.is_clear() {
            self.change.cost.log.abs()
        } else {
            0.0
        }
    }

    /// The ratio for one year at the same pace, if its dates are about a year or more apart.
    pub fn yearly(&self) -> Ratio {
        let years = match self.dates {
            [Some(from), Some(to)] if days_between(from, to) >= MIN_DAYS_FOR_A_PACE => {
                days_between(from, to) as f64 / DAYS_A_YEAR
            }
            _ => return Ratio::default(),
        };
        let whole = self.change.ratio();
        let [ratio, low, high] =
            [whole.ratio, whole.low, whole.high].map(|end| Some(end?.powf(years.recip())));
        Ratio {
            ratio,
            low,
            high,
            verdict: None,
        }
    }
}

/// A version, with one of the dates that it stood for.
pub type OnDate<'a> = (&'a VersionResult, &'a AsOf);

#[derive(Debug, Clone)]
pub struct Line {
    pub id: LineId,
    /// Oldest first.
    pub versions: Vec<VersionResult>,
    /// Within each kind, oldest first.
    changes: Vec<LineChange>,
}

fn cost(version: &VersionResult) -> Option<Estimate> {
    let names = version.chain.basis.names(&version.point);
    version.point.cost(&names, Time::Steady)
}

/// The distinct values, if there are several.
fn mixture<'a>(values: impl Iterator<Item = &'a str>) -> Option<Vec<String>> {
    let distinct: BTreeSet<&str> = values.collect();
    (distinct.len() > 1).then(|| distinct.into_iter().map(str::to_owned).collect())
}

impl Line {
    /// `points` are those of one line, oldest first, each with its dates.
    pub(super) fn new(points: Vec<(Point, Vec<AsOf>)>) -> Self {
        let (points, dates): (Vec<Point>, Vec<_>) = points.into_iter().unzip();
        let points: Vec<Rc<Point>> = points.into_iter().map(Rc::new).collect();
        let chain = Rc::new(Chain::of(&points));
        let id = points[0].key.line.clone();
        let numbered = points.into_iter().zip(dates).zip(1..);
        let versions = numbered.map(|((point, dates), position)| {
            VersionResult::new(point, chain.clone(), position, dates)
        });
        let mut line = Self {
            id,
            versions: versions.collect(),
            changes: Vec::new(),
        };
        line.add_caveats_of_line();
        let years = line.years().into_iter().filter_map(LineChange::of_year);
        line.changes = (line.spans_and_neighbours().into_iter())
            .chain(years)
            .chain(line.steps())
            .collect();
        for index in 0..line.versions.len() {
            let change = line.change_to(&line.versions[index]);
            let over_previous = change.map(|one| (one.from.version.clone(), one.change.ratio()));
            line.versions[index].over_previous = over_previous;
        }
        line
    }

    /// Adds to each figure what only the line as a whole shows.
    fn add_caveats_of_line(&mut self) {
        let sources = mixture(self.measured().map(|one| one.key.source.as_str()));
        let methods = mixture(self.measured().filter_map(|one| one.origin.method));
        let points: Vec<Rc<Point>> = self.measured().map(|one| one.point.clone()).collect();
        let measured = self.versions.iter_mut().filter(|one| one.has_figure());
        for (index, version) in measured.enumerate() {
            let point = &points[index];
            let caveats = &mut version.figure.caveats;
            caveats.extend(sources.clone().map(Caveat::MixedSources));
            caveats.extend(methods.clone().map(Caveat::MixedMethods));
            // Figures that are scaled to one run are as good as from that run.
            let near = points[index.saturating_sub(1)..]
                .iter()
                .take(index.min(1) + 2);
            let unlinked =
                near.filter(|other| point.scale().is_none() || !point.is_on_scale_of(other));
            caveats.extend(point.earlier_run(unlinked.map(Rc::as_ref), Beside::Neighbour));
        }
    }

    fn spans_and_neighbours(&self) -> Vec<LineChange> {
        // A local build has no date.
        let mut releases = self.measured().filter(|one| one.key.source != LOCAL);
        let ends = releases.next().zip(releases.next_back());
        let span = ends.and_then(|(from, to)| LineChange::new(ChangeKind::Span, from, to));
        let neighbours = self.measured().zip(self.measured().skip(1));
        let each =
            neighbours.filter_map(|(from, to)| LineChange::new(ChangeKind::Version, from, to));
        span.into_iter().chain(each).collect()
    }

    fn steps(&self) -> Vec<LineChange> {
        // A local build is outside the order of releases, and an incomplete mean is off the level.
        let releases = self.measured().filter(|one| {
            one.key.source != LOCAL && one.chain.basis.pending(&one.point).is_empty()
        });
        let (releases, costs): (Vec<_>, Vec<_>) =
            releases.filter_map(|one| Some((one, cost(one)?))).unzip();
        let logs: Vec<f64> = costs.iter().map(|cost| cost.log).collect();
        let variance = median(costs.iter().map(|cost| cost.variance)).unwrap_or(0.0);
        let step =
            |index: usize| LineChange::new(ChangeKind::Step, releases[index - 1], releases[index]);
        let found = steps::find(&logs, variance).into_iter().filter_map(step);
        found.filter(|step| step.change.is_clear()).collect()
    }

    /// Drops the versions that `keep` refuses, and lets it alter the dates of the others. Their
    /// figures stay as they are, but they have other neighbours and the line has other ends.
    pub(super) fn retain(&mut self, keep: &mut impl FnMut(&mut VersionResult) -> bool) {
        self.versions.retain_mut(keep);
        let mut changes = std::mem::take(&mut self.changes);
        let find = |key: &VersionKey| self.versions.iter().find(|one| one.key == *key);
        changes.retain(|one| match one.kind {
            ChangeKind::Span | ChangeKind::Version => false,
            ChangeKind::Step => find(&one.from).and(find(&one.to)).is_some(),
            // A year is kept with its end, as the first version that is shown has no other change.
            ChangeKind::Year => find(&one.to)
                .is_some_and(|to| to.dates.iter().any(|when| when.as_of == one.dates[1])),
        });
        self.changes = [self.spans_and_neighbours(), changes].concat();
    }

    /// The versions that have a figure, oldest first.
    pub fn measured(&self) -> impl DoubleEndedIterator<Item = &VersionResult> {
        self.versions.iter().filter(|one| one.has_figure())
    }

    /// The version that stands for the line now.
    pub fn newest(&self) -> Option<&VersionResult> {
        self.measured().next_back()
    }

    /// Who stood for the line on each date.
    pub fn calendar(&self) -> BTreeMap<Date, OnDate<'_>> {
        let mut calendar = BTreeMap::new();
        for version in &self.versions {
            let dates = version.dates.iter();
            calendar.extend(dates.filter_map(|when| Some((when.as_of?, (version, when)))));
        }
        calendar
    }

    /// Each date that has another a year before it, after that one.
    pub fn years(&self) -> Vec<[OnDate<'_>; 2]> {
        let calendar = self.calendar();
        let year = |(date, now): (&Date, &_)| Some([*year_before(*date, &calendar)?, *now]);
        calendar.iter().filter_map(year).collect()
    }

    pub fn changes(&self, kind: ChangeKind) -> impl DoubleEndedIterator<Item = &LineChange> {
        self.changes.iter().filter(move |one| one.kind == kind)
    }

    /// Its largest gains and its largest losses from one version to the next, oldest first. A step
    /// that is the whole line is left out.
    pub fn large_steps(&self) -> Vec<&LineChange> {
        let is_span = |step: &LineChange| {
            let mut spans = self.changes(ChangeKind::Span);
            spans.any(|span| (&span.from, &span.to) == (&step.from, &step.to))
        };
        let mut large: Vec<&LineChange> = self.changes(ChangeKind::Version).collect();
        large.retain(|step| step.size() >= LARGE_STEP.ln() && !is_span(step));
        let mut by_size: Vec<usize> = (0..large.len()).collect();
        by_size.sort_by(|one, other| large[*other].size().total_cmp(&large[*one].size()));
        let (gains, losses): (Vec<usize>, Vec<usize>) = by_size
            .into_iter()
            .partition(|index| large[*index].change.cost.log < 0.0);
        let largest = [gains, losses].map(|way| way.into_iter().take(STEPS_EACH_WAY));
        let in_order: BTreeSet<usize> = largest.into_iter().flatten().collect();
        in_order.into_iter().map(|index| large[index]).collect()
    }

    /// The change to a version from the measured version before it.
    pub fn change_to(&self, version: &VersionResult) -> Option<&LineChange> {
        self.changes(ChangeKind::Version)
            .find(|one| one.to == version.key)
    }
}
