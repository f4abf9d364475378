//! The table of `run` and `backfill`: a row for each version that has a figure.

use std::collections::BTreeSet;

use super::Summary;
use crate::{
    analysis::measure_rows::{ChangeKind, ChangeRow, MeasureRow, MeasureTrend},
    model::record::NATIVE,
    report::{
        measures,
        table::Table,
        words::{self, CAVEAT_MARK},
    },
};

/// Follows a version that stands in for another.
pub const STAND_IN_MARK: &str = "*";

fn marked(text: String, mark: &str, is_marked: bool) -> String {
    if is_marked { text + mark } else { text }
}

fn figure(point: &MeasureRow) -> String {
    marked(
        measures::amount(&point.amount),
        CAVEAT_MARK,
        point.flags.is_some(),
    )
}

impl Summary {
    /// The rows that have a figure.
    pub(super) fn shown(&self) -> impl Iterator<Item = &MeasureTrend> {
        self.trends()
            .filter(|trend| trend.point.amount.value.is_some())
    }

    /// Whether any figure leaves out a benchmark.
    pub(super) fn has_partial_figures(&self) -> bool {
        let mut all = self.shown().map(|one| one.point.coverage);
        all.any(|coverage| coverage.benchmarks < coverage.benchmarks_total)
    }

    /// The native build's figure, in a series in which it is not the reference.
    pub(super) fn native(&self) -> Option<&MeasureRow> {
        let mut rows = self.figures.measures.iter();
        rows.find(|row| row.place.line.runtime == NATIVE && row.amount.value.is_some())
    }

    fn is_first_date_of_its_version(&self, trend: &MeasureTrend) -> bool {
        let mut own = self
            .shown()
            .filter(|other| other.point.place == trend.point.place);
        own.all(|other| other.when.as_of >= trend.when.as_of)
    }

    /// The change from the version before it in the table, or else from a year before.
    pub(super) fn change_to(&self, trend: &MeasureTrend) -> Option<&ChangeRow> {
        let place = &trend.point.place;
        let ends_here =
            |row: &&ChangeRow| (&row.line, &row.to_version) == (&place.line, &place.version);
        let is_of_year = |row: &&ChangeRow| {
            row.kind == ChangeKind::Year
                && row.to_date == trend.when.as_of
                && row.from_version != row.to_version
        };
        let in_table = self
            .changes
            .iter()
            .filter(ends_here)
            .find(|row| row.kind == ChangeKind::Version);
        let row = in_table.or_else(|| {
            self.figures
                .changes
                .iter()
                .filter(ends_here)
                .find(is_of_year)
        });
        row.filter(|_| self.is_first_date_of_its_version(trend))
    }

    fn change_cell(&self, trend: &MeasureTrend) -> String {
        if !self.is_first_date_of_its_version(trend) {
            return "same version".to_owned();
        }
        let Some(row) = self.change_to(trend) else {
            return String::new();
        };
        let mut text = format!(
            "{} {}",
            words::change(row.change),
            words::verdict(row.change.verdict)
        );
        if row.kind == ChangeKind::Year {
            text += &format!(", from {}", row.from_version);
        }
        if row.coverage != trend.point.coverage {
            text += &format!(", on {}", words::coverage(row.coverage));
        }
        marked(text, CAVEAT_MARK, row.note.is_some())
    }

    /// The time of one call, if there is only one benchmark.
    fn own_time(&self, point: &MeasureRow) -> Option<String> {
        let mut rows = self.figures.by_benchmark.iter();
        let only =
            rows.find(|row| row.place == point.place && self.series.benchmarks.len() == 1)?;
        only.ns_per_op.map(words::time)
    }

    /// Columns that would say the same in every row are left empty.
    fn cells(&self, trend: &MeasureTrend, total: Option<&Self>) -> [Option<String>; 10] {
        let MeasureTrend { point, when } = trend;
        let place = &point.place;
        let sets: BTreeSet<_> = self
            .shown()
            .map(|one| one.point.place.line.feature_set)
            .collect();

        let is_its = |other: &&MeasureRow| {
            let [own, theirs] = [place, &other.place].map(|place| {
                (
                    &place.line.runtime,
                    &place.line.mode,
                    place.line.feature_set,
                    &place.version,
                )
            });
            own == theirs && other.amount.value.is_some()
        };
        [
            Some(words::line(&point.place.line)),
            when.as_of.map(|date| date.to_string()),
            Some(marked(place.version.clone(), STAND_IN_MARK, when.stand_in)),
            (sets.len() > 1).then(|| place.line.feature_set.to_string()),
            Some(figure(point)),
            self.own_time(point),
            total
                .and_then(|total| total.points().find(is_its))
                .map(figure),
            point.idle.map(words::size),
            self.has_partial_figures()
                .then(|| words::coverage(point.coverage)),
            Some(self.change_cell(trend)),
        ]
    }

    /// None if nothing has a figure.
    pub(super) fn table(&self, total: Option<&Self>) -> Option<Table> {
        self.shown().next()?;
        let measure = self.series.measure;
        let what = if measure.is_time() {
            "slowdown"
        } else {
            measures::name(measure)
        };
        let mut table = Table::new(&format!(
            "runtime, as of, version, features, {what} (95%), time, total (95%), idle, benchmarks, \
             change from the version before"
        ));
        for trend in self.shown() {
            table.push(self.cells(trend, total).map(Option::unwrap_or_default));
        }
        if let Some(native) = self.native() {
            let mut cells: [String; 10] = Default::default();
            cells[0] = NATIVE.to_owned();
            cells[4] = figure(native);
            table.push(cells);
        }
        Some(table.without_empty_columns())
    }
}
