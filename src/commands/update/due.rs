//! What has come due on one line since it was last measured.

use std::collections::BTreeSet;

use super::{Choice, cadence};
use crate::{
    analysis::{Line, Results, VersionResult},
    model::{
        date::{self, Date, days_between},
        pin::{LOCAL, Release},
        record::Status,
        version::Version,
    },
    runtime::resolve,
};

/// Archives and packages appear some time after their release. So the latest release is asked for
/// again after this many days, if it could not be had and is no older than [`YOUNG_DAYS`].
const RETRY_DAYS: i64 = 7;
const YOUNG_DAYS: i64 = 30;

#[derive(Default)]
pub struct Due {
    pub dates: BTreeSet<Date>,
    /// The versions that are wanted with no date.
    pub versions: BTreeSet<Version>,
}

impl Due {
    pub fn is_empty(&self) -> bool {
        self.dates.is_empty() && self.versions.is_empty()
    }
}

/// The versions of a line that are releases, oldest first.
pub fn released(line: &Line) -> impl DoubleEndedIterator<Item = &VersionResult> {
    line.versions.iter().filter(|one| one.key.source != LOCAL)
}

/// Whether a signal or the reference has cost a version some of its figures.
pub fn was_cut_short(version: &VersionResult) -> bool {
    let mut benchmarks = version.benchmarks.values();
    version.status == Status::ReferenceFailed
        || benchmarks.any(|one| one.status == Status::Interrupted)
}

/// A line, set against its runtime's releases.
pub struct StoredLine<'a> {
    pub results: &'a Results,
    pub line: &'a Line,
    pub releases: &'a [Release],
    pub today: Date,
}

impl StoredLine<'_> {
    fn stored(&self, release: &Release) -> impl Iterator<Item = &VersionResult> {
        released(self.line).filter(move |one| one.key.version == release.version.as_str())
    }

    /// The dates on which a release was the one that was wanted.
    fn wanted_on(&self, release: &Release) -> impl Iterator<Item = Date> {
        let dates = released(self.line).flat_map(|one| &one.dates);
        dates
            .filter(move |when| when.wanted_version.as_deref() == Some(release.version.as_str()))
            .filter_map(|when| when.as_of)
    }

    fn is_known(&self, release: &Release) -> bool {
        self.stored(release).next().is_some() || self.wanted_on(release).next().is_some()
    }

    /// Whether a release was asked for, and could not be had or started.
    fn is_lacking(&self, release: &Release) -> bool {
        let lacks =
            |one: &VersionResult| matches!(one.status, Status::Unavailable | Status::CannotStart);
        self.is_known(release) && self.stored(release).all(lacks)
    }

    fn is_worth_retrying(&self, release: &Release) -> bool {
        let is_young = |day| days_between(release.published, day) <= YOUNG_DAYS;
        let is_stale = |day| days_between(day, self.today) >= RETRY_DAYS;
        match self.wanted_on(release).max() {
            Some(last_asked) => is_stale(last_asked) && is_young(last_asked),
            // An attempt with no date leaves a trace only the first time.
            None => {
                let first_asked = self
                    .stored(release)
                    .filter_map(|one| date::day_of_moment(&self.results.run_of(one)?.started_at));
                first_asked.max().is_some_and(is_stale) && is_young(self.today)
            }
        }
    }

    pub fn add_due(&self, due: &mut Due, choice: &Choice) {
        let Self {
            releases, today, ..
        } = *self;
        let dates = released(self.line).flat_map(|one| &one.dates);
        let dates: BTreeSet<Date> = dates.filter_map(|when| when.as_of).collect();
        due.dates.extend(cadence::dates_due(&dates, today));

        let is_undated = |release: &Release| self.stored(release).any(|one| one.dates.is_empty());
        let each = cadence::releases_due(releases, is_undated, |one| self.is_known(one));
        let each = each.into_iter().filter(|one| one.published <= today);
        due.versions.extend(each.map(|one| one.version.clone()));

        for release in releases
            .iter()
            .filter(|one| choice.retry && self.is_lacking(one))
        {
            due.dates.extend(self.wanted_on(release));
            due.versions
                .extend(is_undated(release).then(|| release.version.clone()));
        }

        let Some(latest) = resolve::as_of(releases, today) else {
            return;
        };
        let is_due = !self.is_known(latest)
            || self.stored(latest).any(was_cut_short)
            || self.is_lacking(latest) && (choice.retry || self.is_worth_retrying(latest));
        let has_date = |date: &Date| resolve::as_of(releases, *date) == Some(latest);
        // Only a date can have a stand-in.
        if is_due && dates.is_empty() && !choice.nearest {
            due.versions.insert(latest.version.clone());
        } else if is_due && !due.dates.iter().any(has_date) {
            due.dates.insert(today);
        }
    }
}
