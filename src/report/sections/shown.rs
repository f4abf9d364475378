//! Which versions get a column or a row in the sections on single benchmarks.

use super::{
    model::{GridCell, GridColumn},
    outline::{Outline, TrendLine, marked},
};
use crate::{
    analysis::figures::{ByVersion, ConfigurationKey},
    model::record::NATIVE,
};

/// Of a line's undated versions, only the newest this many are shown.
const MAX_UNDATED: usize = 8;

pub struct ShownVersion<'a> {
    pub engine: &'a str,
    pub title: GridCell,
    pub place: &'a ConfigurationKey,
}

/// The columns of a grid with a row for each benchmark.
pub fn columns(versions: &[ShownVersion]) -> Vec<GridColumn> {
    let mut columns = vec![GridColumn::new("Benchmark")];
    columns.extend(versions.iter().map(|version| GridColumn {
        engine: version.engine.to_owned(),
        title: version.title.clone(),
    }));
    columns
}

pub fn native<'a>(outline: &'a Outline) -> Option<ShownVersion<'a>> {
    outline.native().map(|place| ShownVersion {
        engine: "",
        title: NATIVE.into(),
        place,
    })
}

/// The version, with its runtime in its title.
fn named<'a>(trend: &'a TrendLine, place: &'a ConfigurationKey) -> ShownVersion<'a> {
    ShownVersion {
        engine: &trend.engine,
        title: GridCell::from(&trend.label).with(trend.version(place)),
        place,
    }
}

/// A line's versions that have times, by year and with its undated ones, oldest first.
pub fn history<'a>(outline: &'a Outline, trend: &'a TrendLine) -> Vec<ShownVersion<'a>> {
    let mut titled: Vec<(&ByVersion, GridCell)> = Vec::new();
    for column in &outline.date_columns {
        if let Some(row) = trend.during(column) {
            let version = marked(&row.point.place.version, &row.when);
            titled.push((
                &row.point,
                GridCell::from(&column.title).with(format!("({version})")),
            ));
        }
    }
    let undated = Vec::from_iter(trend.undated());
    for point in &undated[undated.len().saturating_sub(MAX_UNDATED)..] {
        titled.push((point, trend.version(&point.place).into()));
    }
    titled.retain(|(point, _)| {
        let benchmarks = outline.benchmarks_at(&point.place);
        benchmarks.values().any(|row| row.ns_per_op.is_some())
    });
    titled.sort_by_key(|(point, _)| point.position);
    titled
        .into_iter()
        .map(|(point, title)| ShownVersion {
            engine: &trend.engine,
            title,
            place: &point.place,
        })
        .collect()
}

/// Native, and each runtime's newest version that has times.
pub fn newest<'a>(outline: &'a Outline) -> Vec<ShownVersion<'a>> {
    let mut versions = Vec::from_iter(native(outline));
    for trend in outline.leading() {
        let newest = history(outline, trend).pop();
        versions.extend(newest.map(|version| named(trend, version.place)));
    }
    versions
}

/// Native, and every version of [`history`] once.
pub fn all<'a>(outline: &'a Outline) -> Vec<ShownVersion<'a>> {
    let mut versions = Vec::from_iter(native(outline));
    for trend in outline.leading() {
        let history = history(outline, trend);
        versions.extend(history.iter().map(|version| named(trend, version.place)));
    }
    versions.dedup_by_key(|version| version.place);
    versions
}
