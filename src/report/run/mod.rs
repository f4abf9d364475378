//! What `run` and `backfill` print: the stored figures of what was asked for.

mod interfaces;
mod notes;
mod rows;
mod servers;

use serde_json::{Value, json};

use super::{
    answer::Answer,
    measures, sections,
    table::{Block, Table},
    words,
};
use crate::{
    analysis::{
        figures::{AsOf, ByVersion, ConfigurationKey, Figures, Scaling, Slowdown},
        measure_rows::{ChangeRow, MeasureByBenchmark, MeasureRow, MeasureTrend},
        repeat::Repeat,
    },
    model::{
        date::Date,
        feature::FeatureSet,
        measure::Measure,
        record::{EngineIdentity, NATIVE, Series, Status},
        version::Version,
    },
};

/// The fields of `trend` and of `measure_trend`, as flat formats give them.
const FIELDS: &str = "runtime, mode, as_of, year, version, stand_in, wanted_version, released, \
    source, feature_set, status, slowdown, low, high, benchmarks, benchmarks_total, \
    cold_slowdown, cold_low, cold_high, compile_ns, size_bytes, max_rss_kib, same_as, flags, \
    left_out, message, rounds, hosts, missing_shards, suite, reference, series, host, run_id, \
    reproduced, method, measure, value, unit, idle";
/// The status of a date before a runtime's first release.
const NOT_YET: &str = "n/a";

/// One row that was asked for.
#[derive(PartialEq)]
pub struct Asked {
    pub runtime: String,
    pub mode: String,
    pub as_of: Option<Date>,
    /// The version that was named, or that was the latest on that date.
    pub version: Option<String>,
    /// None before the runtime's first release.
    pub point: Option<(EngineIdentity, FeatureSet)>,
}

/// The figures of one measure for what was asked for.
pub struct Summary {
    series: Series,
    figures: Figures,
    rows: Vec<(Asked, Option<MeasureTrend>)>,
    /// The changes between the versions in `rows`.
    changes: Vec<ChangeRow>,
}

/// The row that stands for an engine's version, from its own source if there is one.
fn row_of<'f>(
    figures: &'f Figures,
    engine: &EngineIdentity,
    feature_set: FeatureSet,
) -> Option<&'f MeasureRow> {
    let is_its = |row: &&MeasureRow| {
        let ConfigurationKey { line, version, .. } = &row.place;
        (&line.runtime, &line.mode, version, line.feature_set)
            == (&engine.runtime, &engine.mode, &engine.version, feature_set)
    };
    let rows = figures.measures.iter().filter(is_its);
    rows.max_by_key(|row| row.place.source == engine.source)
}

fn trend_of(figures: &Figures, asked: &Asked) -> Option<MeasureTrend> {
    let (engine, feature_set) = asked.point.as_ref()?;
    Some(MeasureTrend {
        point: row_of(figures, engine, *feature_set)?.clone(),
        when: AsOf::new(asked.as_of, &engine.version, asked.version.as_deref()),
    })
}

impl Summary {
    /// `changes_among` gives the changes along each line between the versions that it is given.
    pub fn new(
        series: Series,
        figures: Figures,
        asked: Vec<Asked>,
        changes_among: impl FnOnce(&[ConfigurationKey]) -> anyhow::Result<Vec<ChangeRow>>,
    ) -> anyhow::Result<Self> {
        let with_trend = |asked| {
            let trend = trend_of(&figures, &asked);
            (asked, trend)
        };
        let rows: Vec<_> = asked.into_iter().map(with_trend).collect();
        let shown = rows
            .iter()
            .filter_map(|(_, trend)| Some(trend.as_ref()?.point.place.clone()));
        let changes = changes_among(&Vec::from_iter(shown))?;
        Ok(Self {
            series,
            figures,
            rows,
            changes,
        })
    }

    fn trends(&self) -> impl Iterator<Item = &MeasureTrend> {
        self.rows.iter().filter_map(|(_, trend)| trend.as_ref())
    }

    pub fn points(&self) -> impl Iterator<Item = &MeasureRow> {
        self.trends().map(|trend| &trend.point)
    }

    fn benchmarks_of(&self, point: &MeasureRow) -> impl Iterator<Item = &MeasureByBenchmark> {
        let all = self.figures.measures_by_benchmark.iter();
        all.filter(move |one| one.place == point.place)
    }

    /// Whether any benchmark of any row was measured.
    pub fn has_values(&self) -> bool {
        let mut benchmarks = self.points().flat_map(|point| self.benchmarks_of(point));
        benchmarks.any(|one| one.status == Status::Ok)
    }

    /// Whether a value is shown for a benchmark of this engine, or with none for any of them.
    pub fn shows_value(
        &self,
        engine: &EngineIdentity,
        feature_set: FeatureSet,
        benchmark: Option<&String>,
    ) -> bool {
        let point = row_of(&self.figures, engine, feature_set);
        let mut benchmarks = point
            .into_iter()
            .flat_map(|point| self.benchmarks_of(point));
        benchmarks.any(|one| {
            one.status == Status::Ok && benchmark.is_none_or(|name| *name == one.benchmark)
        })
    }

    /// The row of `by_version` for a figure of `time`.
    fn slowdown_row(&self, point: &MeasureRow) -> Option<&ByVersion> {
        self.figures
            .by_version
            .iter()
            .find(|row| row.place == point.place)
    }

    pub fn flat(&self, repeats: &[Repeat]) -> Table {
        let row = |(asked, trend): &(Asked, Option<MeasureTrend>)| -> Value {
            let Some(trend) = trend else {
                let Asked {
                    runtime,
                    mode,
                    as_of,
                    ..
                } = asked;
                return json!({
                    "runtime": runtime, "mode": mode, "as_of": as_of, "status": NOT_YET,
                    "measure": self.series.measure,
                });
            };
            let ConfigurationKey { line, version, .. } = &trend.point.place;
            let key = (
                line.runtime.clone(),
                line.mode.clone(),
                line.feature_set,
                Version::new(version),
            );
            let repeat = repeats.iter().find(|repeat| repeat.key() == key);
            let mut fields = json!(trend);
            for (name, value) in json!(self.slowdown_row(&trend.point))
                .as_object()
                .into_iter()
                .flatten()
            {
                fields[name] = value.clone();
            }
            fields["reproduced"] = repeat.map(|repeat| repeat.reproduced).into();
            fields
        };
        Table::of(FIELDS, self.rows.iter().map(row))
    }

    /// `total` is shown beside its figures, where those alone would be unfair.
    pub fn blocks(&self, total: Option<&Self>) -> Vec<Block> {
        let title = format!(
            "{}: {}",
            sections::title(&self.series),
            measures::meaning(&self.series)
        );
        let answer = Answer {
            series: &self.series,
            rows: self.trends().collect(),
            changes: self.changes.iter().collect(),
            benchmarks: &self.figures.measures_by_benchmark,
        };
        let mut blocks = vec![Block::Text(title), Block::List(answer.sentences())];
        blocks.extend(self.table(total).map(Block::Table));
        blocks.push(Block::List(self.notes(total)));
        blocks.extend(self.interfaces());
        blocks.extend(if self.series.measure.is_of_servers() {
            self.servers()
        } else {
            self.scaling()
        });
        blocks
    }

    fn scaling(&self) -> Vec<Block> {
        let is_shown = |row: &&Scaling| {
            row.place.line.runtime == NATIVE || self.points().any(|point| point.place == row.place)
        };
        let mut table = Table::new(
            "benchmark, runtime, version, features, operations a second, scaling (95% interval)",
        );
        for row in self.figures.scaling.iter().filter(is_shown) {
            let ConfigurationKey { line, version, .. } = &row.place;
            let scaling = Slowdown {
                slowdown: row.scaling,
                low: row.low,
                high: row.high,
            };
            table.push([
                row.benchmark.clone(),
                words::line(line),
                version.clone(),
                line.feature_set.to_string(),
                words::amount(row.ops_per_s),
                words::slowdown(scaling),
            ]);
        }
        if table.rows.is_empty() {
            return Vec::new();
        }
        let copies = self.series.copies;
        let title =
            format!("{copies} copies at once: their throughput together, and that over one copy's");
        vec![Block::Text(title), Block::Table(table)]
    }
}

/// A replay's figures beside those of the run that it repeats.
pub fn repeat_blocks(measure: Measure, repeats: &[Repeat]) -> Vec<Block> {
    if repeats.is_empty() {
        return Vec::new();
    }
    let mut table = Table::new("runtime, version, features, original, replay, change, reproduced");
    let shown = |cost: Option<f64>| match cost {
        Some(cost) if !measure.is_time() => measures::value(measure, measure.value_of(cost)),
        slowdown => words::times(slowdown),
    };
    for one in repeats {
        table.push([
            words::engine(&one.runtime, &one.mode),
            one.version.clone(),
            one.feature_set.to_string(),
            shown(one.original),
            shown(one.replay),
            words::change(one.change.in_terms_of(measure)),
            one.reproduced.into(),
        ]);
    }
    let title = "This replay against the run that it repeats:";
    vec![Block::Text(title.to_owned()), Block::Table(table)]
}
