//! What `run` and `backfill` print: the stored figures of what was asked for.

mod notes;

use serde_json::{Value, json};

use super::{
    table::{Block, Table},
    words::{self, CAVEAT_MARK},
};
use crate::{
    analysis::{
        figures::{
            AsOf, ByBenchmark, ByVersion, ConfigurationKey, Figures, Scaling, Slowdown, Trend,
            YearOverYear,
        },
        repeat::Repeat,
    },
    model::{
        date::Date,
        feature::FeatureSet,
        record::{EngineIdentity, NATIVE, Series, Status},
        version::Version,
    },
};

/// The fields of `trend`, as flat formats give them.
const FIELDS: &str = "runtime, mode, as_of, year, version, stand_in, wanted_version, released, \
    source, feature_set, status, slowdown, low, high, benchmarks, benchmarks_total, \
    cold_slowdown, cold_low, cold_high, compile_ns, size_bytes, max_rss_kib, same_as, flags, \
    left_out, message, rounds, hosts, missing_shards, suite, reference, series, host, run_id, \
    reproduced, method";
const COLUMNS: &str = "runtime, as of, version, source, features, slowdown (95% interval), cold, \
    time, benchmarks, time against a year before";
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

pub struct Summary<'a> {
    series: &'a Series,
    figures: &'a Figures,
    rows: Vec<(Asked, Option<Trend>)>,
}

/// The row that stands for an engine's version, from its own source if there is one.
fn row_of<'f>(
    figures: &'f Figures,
    engine: &EngineIdentity,
    feature_set: FeatureSet,
) -> Option<&'f ByVersion> {
    let is_its = |row: &&ByVersion| {
        let ConfigurationKey { line, version, .. } = &row.place;
        (&line.runtime, &line.mode, version, line.feature_set)
            == (&engine.runtime, &engine.mode, &engine.version, feature_set)
    };
    let rows = figures.by_version.iter().filter(is_its);
    rows.max_by_key(|row| row.place.source == engine.source)
}

fn trend_of(figures: &Figures, asked: &Asked) -> Option<Trend> {
    let (engine, feature_set) = asked.point.as_ref()?;
    Some(Trend {
        point: row_of(figures, engine, *feature_set)?.clone(),
        when: AsOf::new(asked.as_of, &engine.version, asked.version.as_deref()),
    })
}

fn marked(text: String, mark: &str, is_marked: bool) -> String {
    if is_marked { text + mark } else { text }
}

impl<'a> Summary<'a> {
    pub fn new(series: &'a Series, figures: &'a Figures, asked: Vec<Asked>) -> Self {
        let with_trend = |asked| {
            let trend = trend_of(figures, &asked);
            (asked, trend)
        };
        Self {
            series,
            figures,
            rows: asked.into_iter().map(with_trend).collect(),
        }
    }

    fn trends(&self) -> impl Iterator<Item = &Trend> {
        self.rows.iter().filter_map(|(_, trend)| trend.as_ref())
    }

    pub fn points(&self) -> impl Iterator<Item = &ByVersion> {
        self.trends().map(|trend| &trend.point)
    }

    fn benchmarks_of(&self, point: &ByVersion) -> impl Iterator<Item = &ByBenchmark> {
        self.figures
            .by_benchmark
            .iter()
            .filter(move |one| one.place == point.place)
    }

    /// Whether any benchmark of any row has a time.
    pub fn has_times(&self) -> bool {
        let mut benchmarks = self.points().flat_map(|point| self.benchmarks_of(point));
        benchmarks.any(|one| one.ns_per_op.is_some())
    }

    /// Whether a time is shown for a benchmark of this engine, or with none for any of them.
    pub fn shows_time(
        &self,
        engine: &EngineIdentity,
        feature_set: FeatureSet,
        benchmark: Option<&String>,
    ) -> bool {
        let point = row_of(self.figures, engine, feature_set);
        let mut benchmarks = point
            .into_iter()
            .flat_map(|point| self.benchmarks_of(point));
        benchmarks.any(|one| {
            one.ns_per_op.is_some() && benchmark.is_none_or(|name| *name == one.benchmark)
        })
    }

    pub fn flat(&self, repeats: &[Repeat]) -> Table {
        let row = |(asked, trend): &(Asked, Option<Trend>)| -> Value {
            let Some(trend) = trend else {
                let Asked {
                    runtime,
                    mode,
                    as_of,
                    ..
                } = asked;
                return json!({ "runtime": runtime, "mode": mode, "as_of": as_of, "status": NOT_YET });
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
            fields["reproduced"] = repeat.map(|repeat| repeat.reproduced).into();
            fields
        };
        Table::of(FIELDS, self.rows.iter().map(row))
    }

    /// The change from a year before, if there is one.
    fn year_of(&self, Trend { point, when }: &Trend) -> Option<&YearOverYear> {
        let ConfigurationKey { line, version, .. } = &point.place;
        let mut years = self
            .figures
            .year_over_year
            .iter()
            .filter(|year| year.change.ratio.is_some());
        years.find(|year| {
            (&year.line, Some(year.as_of), &year.to_version) == (line, when.as_of, version)
        })
    }

    fn shows_start_of(&self, year: &YearOverYear) -> bool {
        let mut places = self.points().map(|point| &point.place);
        places.any(|place| place.line == year.line && place.version == year.from_version)
    }

    fn year_cell(&self, year: &YearOverYear, point: &ByVersion) -> String {
        if year.from_version == year.to_version {
            return "same version".to_owned();
        }
        let mut text = format!(
            "{} {}",
            words::change(year.change),
            words::verdict(year.change.verdict)
        );
        if !self.shows_start_of(year) {
            text += &format!(", from {}", year.from_version);
        }
        if year.coverage != point.coverage {
            text += &format!(", on {}", words::coverage(year.coverage));
        }
        marked(text, CAVEAT_MARK, !self.caveats_of_year(year).is_empty())
    }

    fn cells(&self, trend: &Trend) -> Vec<String> {
        let Trend { point, when } = trend;
        let ConfigurationKey {
            line,
            version,
            source,
        } = &point.place;
        let has_figure = point.figure.slowdown.is_some();
        let figure = match point.status {
            Status::Ok => marked(
                words::slowdown(point.figure),
                CAVEAT_MARK,
                has_figure && point.flags.is_some(),
            ),
            status => status.to_string(),
        };
        let only = self
            .benchmarks_of(point)
            .next()
            .filter(|_| self.series.benchmarks.len() == 1);
        let cells = [
            Some(marked(version.clone(), "*", when.stand_in)),
            Some(source.clone()).filter(|source| source != EngineIdentity::NO_SOURCE),
            Some(line.feature_set.to_string()),
            Some(figure),
            Some(words::times(point.cold_slowdown)),
            only.and_then(|one| one.ns_per_op).map(words::time),
            has_figure.then(|| words::coverage(point.coverage)),
            self.year_of(trend).map(|year| self.year_cell(year, point)),
        ];
        cells.into_iter().map(Option::unwrap_or_default).collect()
    }

    fn table(&self) -> Table {
        let mut table = Table::new(COLUMNS);
        for (asked, trend) in &self.rows {
            let date = asked.as_of.map(|date| date.to_string());
            let mut row = vec![
                words::engine(&asked.runtime, &asked.mode),
                date.unwrap_or_default(),
            ];
            match trend {
                Some(trend) => row.extend(self.cells(trend)),
                None => row.push(NOT_YET.to_owned()),
            }
            row.resize(table.columns.len(), String::new());
            table.push(row);
        }
        table.without_empty_columns()
    }

    pub fn blocks(&self) -> Vec<Block> {
        let Series {
            suite,
            reference,
            selection,
            benchmarks,
            ..
        } = self.series;
        let set = if selection == "quick" {
            ", quick set"
        } else {
            ""
        };
        let count = words::count(benchmarks.len(), "benchmark");
        let title =
            format!("{suite} ({count}{set}): time over that of {reference}; lower is faster");
        let mut blocks = vec![
            Block::Text(title),
            Block::Table(self.table()),
            Block::List(self.notes()),
        ];
        blocks.extend(self.scaling());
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

/// A replay's slowdowns beside those of the run that it repeats.
pub fn repeat_blocks(repeats: &[Repeat]) -> Vec<Block> {
    if repeats.is_empty() {
        return Vec::new();
    }
    let mut table = Table::new("runtime, version, features, original, replay, change, reproduced");
    for one in repeats {
        table.push([
            words::engine(&one.runtime, &one.mode),
            one.version.clone(),
            one.feature_set.to_string(),
            words::times(one.original),
            words::times(one.replay),
            words::change(one.change),
            one.reproduced.into(),
        ]);
    }
    let title = "Slowdown in this replay against the run that it repeats:";
    vec![Block::Text(title.to_owned()), Block::Table(table)]
}
