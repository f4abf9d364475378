//! What `run` and `backfill` print: the stored figures of what was asked for.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    table::{Block, Table},
    words,
};
use crate::{
    analysis::{
        comparison::Repeat,
        figures::{AsOf, ByVersion, ConfigurationKey, Figures, Slowdown, Trend},
    },
    model::{
        date::Date,
        feature::FeatureSet,
        names::some_of,
        record::{EngineIdentity, NATIVE, Series, Status},
        version::Version,
    },
};

/// The fields of `trend`, as flat formats give them.
const FIELDS: &str = "runtime, mode, as_of, year, version, stand_in, wanted_version, released, source, feature_set, status, \
    slowdown, low, high, benchmarks, benchmarks_total, cold_slowdown, cold_low, cold_high, compile_ns, size_bytes, max_rss_kib, \
    same_as, flags, left_out, message, rounds, hosts, missing_shards, suite, reference, series, host, run_id, reproduced";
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

fn find(figures: &Figures, asked: &Asked) -> Option<Trend> {
    let (engine, feature_set) = asked.point.as_ref()?;
    let on_line = |place: &ConfigurationKey| {
        (
            &place.line.runtime,
            &place.line.mode,
            place.line.feature_set,
        ) == (&engine.runtime, &engine.mode, *feature_set)
    };

    let versions = figures
        .by_version
        .iter()
        .filter(|row| on_line(&row.place) && row.place.version == engine.version);
    let when = AsOf::new(asked.as_of, &engine.version, asked.version.as_deref());
    versions
        .max_by_key(|row| row.place.source == engine.source)
        .map(|row| Trend {
            point: row.clone(),
            when,
        })
}

fn name(place: &ConfigurationKey) -> String {
    format!("{} {}", words::line(&place.line), place.version)
}

impl<'a> Summary<'a> {
    pub fn new(series: &'a Series, figures: &'a Figures, asked: Vec<Asked>) -> Self {
        let found = |asked| {
            let row = find(figures, &asked);
            (asked, row)
        };
        Self {
            series,
            figures,
            rows: asked.into_iter().map(found).collect(),
        }
    }

    fn points(&self) -> impl Iterator<Item = &ByVersion> {
        self.rows
            .iter()
            .filter_map(|(_, row)| Some(&row.as_ref()?.point))
    }

    /// Whether any benchmark of any row has a time.
    pub fn has_times(&self) -> bool {
        let timed = |point: &ByVersion| {
            self.figures
                .by_benchmark
                .iter()
                .any(|one| one.place == point.place && one.ns_per_op.is_some())
        };
        self.points().any(timed)
    }

    pub fn flat(&self, repeats: &[Repeat]) -> Table {
        let row = |(asked, row): &(Asked, Option<Trend>)| match row {
            Some(
                row @ Trend {
                    point: ByVersion { place, .. },
                    ..
                },
            ) => {
                let key = (
                    place.line.runtime.clone(),
                    place.line.mode.clone(),
                    place.line.feature_set,
                    Version::new(&place.version),
                );
                let mut fields = serde_json::json!(row);
                fields["reproduced"] = repeats
                    .iter()
                    .find(|repeat| repeat.key() == key)
                    .map(|repeat| repeat.reproduced)
                    .into();
                fields
            }
            None => {
                serde_json::json!({ "runtime": asked.runtime, "mode": asked.mode, "as_of": asked.as_of, "status": NOT_YET })
            }
        };
        Table::of(FIELDS, self.rows.iter().map(row))
    }

    fn cells(&self, Trend { point, when }: &Trend) -> [String; 8] {
        let ConfigurationKey {
            line,
            version,
            source,
        } = &point.place;
        let measured = point.figure.slowdown.is_some();
        let only = self
            .figures
            .by_benchmark
            .iter()
            .find(|one| one.place == point.place)
            .filter(|_| self.series.benchmarks.len() == 1);
        let year = self.figures.year_over_year.iter().find(|year| {
            (&year.line, Some(year.as_of), &year.to_version) == (line, when.as_of, version)
        });
        let is_shown = |version: &String| {
            self.points()
                .any(|point| point.place.line == *line && point.place.version == *version)
        };
        let year = year.filter(|year| year.change.ratio.is_some()).map(|year| {
            match year.from_version == year.to_version {
                true => "same version".to_owned(),
                false if is_shown(&year.from_version) => {
                    format!(
                        "{} {}",
                        words::change(year.change),
                        words::verdict(year.change.verdict)
                    )
                }
                false => {
                    format!(
                        "{} {}, from {}",
                        words::change(year.change),
                        words::verdict(year.change.verdict),
                        year.from_version
                    )
                }
            }
        });
        [
            if when.stand_in {
                format!("{version}*")
            } else {
                version.clone()
            },
            if source == EngineIdentity::NO_SOURCE {
                String::new()
            } else {
                source.clone()
            },
            line.feature_set.to_string(),
            if measured || point.status == Status::Ok {
                words::slowdown(point.figure)
            } else {
                point.status.to_string()
            },
            words::times(point.cold_slowdown),
            only.and_then(|one| one.ns_per_op)
                .map(words::time)
                .unwrap_or_default(),
            if measured {
                words::coverage(point.coverage)
            } else {
                String::new()
            },
            year.unwrap_or_default(),
        ]
    }

    /// What the table has no room for, each said once.
    fn notes(&self) -> Vec<String> {
        let mut notes: Vec<(String, Vec<String>)> = Vec::new();
        let mut add =
            |who: String, what: String| match notes.iter_mut().find(|(text, _)| *text == what) {
                Some((_, names)) if names.contains(&who) => {}
                Some((_, names)) => names.push(who),
                None => notes.push((what, vec![who])),
            };
        for Trend { point, when } in self.rows.iter().filter_map(|(_, row)| row.as_ref()) {
            let (who, set) = (|| name(&point.place), point.place.line.feature_set);
            if let Some(wanted) = when.wanted_version.as_ref().filter(|_| when.stand_in) {
                add(
                    format!("{}*", who()),
                    format!("stands in for {wanted}, which cannot be had"),
                );
            }
            point.message.iter().for_each(|message| {
                add(
                    who(),
                    format!("{}: {}", point.status, words::brief(message)),
                )
            });
            point.same_as.iter().for_each(|other| {
                add(
                    who(),
                    format!("{set} builds to the same bytes as {other}, so it was measured once"),
                )
            });
            point
                .flags
                .iter()
                .for_each(|flags| add(who(), flags.clone()));
            point.missing_shards.iter().for_each(|shards| {
                add(who(), format!("partial, until shard {shards} is merged in"))
            });
            if let Some(names) = point
                .left_out
                .as_ref()
                .filter(|_| point.missing_shards.is_none())
            {
                let names = some_of(&Vec::from_iter(names.split(", ")), 4);
                add(
                    who(),
                    format!(
                        "the mean leaves out {names}, which a version on the line or the reference failed"
                    ),
                );
            }
            let mut failed: BTreeMap<Status, Vec<&String>> = BTreeMap::new();
            for failure in self
                .figures
                .failures
                .iter()
                .filter(|failure| failure.place == point.place && point.message.is_none())
            {
                failed
                    .entry(failure.status)
                    .or_default()
                    .extend(&failure.benchmark);
            }
            failed.iter().for_each(|(status, names)| {
                add(
                    who(),
                    format!("{status} on {}; see the view `failures`", some_of(names, 4)),
                )
            });
        }
        notes
            .into_iter()
            .map(|(what, names)| format!("{}: {what}", some_of(&names, 6)))
            .collect()
    }

    pub fn blocks(&self) -> Vec<Block> {
        let Series {
            suite,
            reference,
            selection,
            benchmarks,
            aside,
            ..
        } = self.series;
        let mut table = Table::new(
            "runtime, as of, version, source, features, slowdown (95% interval), cold, time, benchmarks, time against a year before",
        );
        for (asked, row) in &self.rows {
            let start = [
                words::engine(&asked.runtime, &asked.mode),
                asked.as_of.map(|date| date.to_string()).unwrap_or_default(),
            ];
            let not_yet = || {
                std::array::from_fn(|index| {
                    if index == 0 {
                        NOT_YET.to_owned()
                    } else {
                        String::new()
                    }
                })
            };
            table.push(
                start
                    .into_iter()
                    .chain(row.as_ref().map_or_else(not_yet, |row| self.cells(row))),
            );
        }
        let mut notes = self.notes();
        if !aside.is_empty() {
            let names: Vec<&String> = aside.keys().collect();
            notes.push(format!(
                "Stored but kept out of the mean: {}; the view `by_benchmark` says why",
                some_of(&names, 4)
            ));
        }
        let runs: BTreeSet<&String> = self.points().map(|point| &point.run_id).collect();
        let controls = self
            .figures
            .controls
            .iter()
            .filter(|control| runs.contains(&control.run_id));
        notes.extend(controls.map(|control| {
            format!(
                "Control, {} against itself: {}",
                control.configuration,
                words::change(control.change)
            )
        }));
        let set = if selection == "quick" {
            ", quick set"
        } else {
            ""
        };
        let title = format!(
            "{suite} ({}{set}): time over that of {reference}; lower is faster",
            words::count(benchmarks.len(), "benchmark")
        );
        [
            Block::Text(title),
            Block::Table(table.without_empty_columns()),
            Block::List(notes),
        ]
        .into_iter()
        .chain(self.scaling())
        .collect()
    }

    fn scaling(&self) -> Vec<Block> {
        let rows = Vec::from_iter(self.figures.scaling.iter().filter(|row| {
            row.place.line.runtime == NATIVE || self.points().any(|point| point.place == row.place)
        }));
        if rows.is_empty() {
            return Vec::new();
        }
        let mut table = Table::new(
            "benchmark, runtime, version, features, operations a second, scaling (95% interval)",
        );
        for row in rows {
            let ConfigurationKey { line, version, .. } = &row.place;
            let scaling = words::slowdown(Slowdown {
                slowdown: row.scaling,
                low: row.low,
                high: row.high,
            });
            table.push([
                row.benchmark.clone(),
                words::line(line),
                version.clone(),
                line.feature_set.to_string(),
                words::amount(row.ops_per_s),
                scaling,
            ]);
        }
        let title = format!(
            "{} copies at once: their throughput together, and that over one copy's",
            self.series.copies
        );
        vec![Block::Text(title), Block::Table(table)]
    }
}
