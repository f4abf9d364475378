//! Sections across feature sets and across runtimes: best builds, rankings and feature sets.

use std::{collections::BTreeMap, iter::once};

use super::{
    charts,
    model::{
        Body, Cell, Column, DotRow, Dots, Layout, Mark, Panel, Row, Section, Tone, fields, grid,
    },
    outline::{Outline, TrendLine, marked},
};
use crate::{
    analysis::figures::{BestBuild, ByFeatureSet, Change, ConfigurationKey, Ranking},
    model::{date::Date, names::Named},
    report::words,
};

/// A longer ranking of undated versions keeps only the newest of each runtime.
const MAX_RANKED: usize = 20;

pub fn sections(outline: &Outline) -> Vec<Section> {
    if outline.sets.len() > 1 {
        vec![
            best_builds(outline),
            ranking(outline),
            feature_sets(outline),
        ]
    } else {
        vec![ranking(outline)]
    }
}

fn best_builds(outline: &Outline) -> Section {
    let mut dated: Vec<&BestBuild> = outline
        .figures
        .best_builds
        .iter()
        .filter(|best| best.when.as_of.is_some())
        .collect();
    dated.sort_by_key(|best| {
        (
            &best.place.line.runtime,
            &best.place.line.mode,
            best.when.as_of,
        )
    });
    let row = |period: &str, best: &BestBuild| {
        let change = Change {
            ratio: best.ratio,
            low: best.ratio_low,
            high: best.ratio_high,
            verdict: best.verdict,
        };
        // With no change of feature set, all of the change is the runtime's.
        let is_split = best
            .from_feature_set
            .is_some_and(|set| set != best.place.line.feature_set);
        let part = |ratio: Option<f64>| {
            Cell::from(
                ratio
                    .filter(|_| is_split)
                    .map(words::percent)
                    .unwrap_or_default(),
            )
        };
        let engine = words::line(&best.place.line);
        let cells = [
            Cell::from(&engine),
            period.into(),
            Cell::slowdown(best.figure),
            marked(&best.place.version, &best.when).into(),
            best.place.line.feature_set.name().into(),
            words::coverage(best.coverage).into(),
            Cell::change(change),
            Cell::verdict(change),
            part(best.runtime_ratio),
            part(best.feature_ratio),
        ];
        Row::new(&engine, cells)
    };
    let mut rows = Vec::new();
    for builds in dated.chunk_by(|a, b| words::line(&a.place.line) == words::line(&b.place.line)) {
        for period in &outline.periods {
            let last = builds.iter().rfind(|best| {
                best.when
                    .as_of
                    .is_some_and(|date| period.dates.contains(&date))
            });
            rows.extend(last.map(|best| row(&period.title, best)));
        }
    }
    let table = fields(
        "Runtime, Year, Slowdown, Version, Build, Benchmarks, Change, Verdict, By runtime, By feature",
        rows,
    );
    let lead = "The simplest feature set that no other clearly beats. Where it differs from the year before, the change in time \
                is split into the part from the newer runtime and the part from the other features.";
    Section::new(
        "Best build by year",
        lead,
        charts::over_time("", charts::best_builds(outline, &dated))
            .into_iter()
            .chain([Panel::new("", table)]),
    )
}

/// The rankings of one build that have more than one entrant, each in order.
fn rankings<'a>(outline: &Outline<'a>, build: &str) -> BTreeMap<Option<Date>, Vec<&'a Ranking>> {
    let mut by_date: BTreeMap<_, Vec<&Ranking>> = BTreeMap::new();
    for row in outline
        .figures
        .ranking
        .iter()
        .filter(|row| row.build == build)
    {
        by_date.entry(row.when.as_of).or_default().push(row);
    }
    if let Some(rows) = by_date
        .get_mut(&None)
        .filter(|rows| rows.len() > MAX_RANKED)
    {
        let newest = |place: &ConfigurationKey| {
            outline
                .track(&place.line)
                .and_then(TrendLine::latest)
                .is_some_and(|point| point.place == *place)
        };
        rows.retain(|row| newest(&row.place));
    }
    by_date.retain(|_, rows| rows.len() > 1);
    by_date
        .values_mut()
        .for_each(|rows| rows.sort_by_key(|row| row.rank));
    by_date
}

fn ranking(outline: &Outline) -> Section {
    let (mut panels, mut has_gaps) = (Vec::new(), false);
    for build in once(outline.usual_set.name()).chain((outline.sets.len() > 1).then_some("best")) {
        let by_date = rankings(outline, build);
        let latest = by_date.keys().next_back().copied();
        let fullest = by_date
            .iter()
            .filter(|(date, _)| date.is_some())
            .max_by_key(|(_, rows)| rows.len())
            .map(|(date, _)| *date);
        let mut earlier = Vec::new();
        for (date, rows) in by_date.into_iter().rev() {
            let when = date.map_or("versions with no as-of date".to_owned(), |date| {
                format!("as of {date}")
            });
            let coverage = words::coverages(rows.iter().map(|row| row.coverage));
            if date.is_none() || [latest, fullest].contains(&Some(date)) {
                let title = format!("The {build} build, {when}");
                let caption = format!(
                    "Time over that of {}, on {coverage} benchmarks.",
                    outline.reference
                );
                panels.push(Panel::new(
                    &title,
                    Body::Dots(Dots {
                        caption,
                        rows: ranking_dots("", &rows),
                    }),
                ));
                panels.push(Panel::new(title, ranking_table(&rows)).text_only());
                has_gaps |= rows.last().is_some_and(|row| row.rank > rows.len());
            } else if outline
                .periods
                .iter()
                .any(|period| period.dates.last() == date.as_ref())
            {
                earlier.extend(ranking_dots(
                    &format!("Ranked {when}, on {coverage} benchmarks"),
                    &rows,
                ));
            }
        }
        let chart = Dots {
            caption: format!("Time over that of {}.", outline.reference),
            rows: earlier,
        };
        panels.push(
            Panel::new(
                format!("The {build} build on earlier dates"),
                Body::Dots(chart),
            )
            .extra_if(true),
        );
    }
    let gaps = if has_gaps {
        " The view ranking has the places that are left out."
    } else {
        ""
    };
    Section::new(
        "Ranking",
        format!("Fastest first. Where two intervals overlap, their order is not certain.{gaps}"),
        panels,
    )
}

fn ranking_table(rows: &[&Ranking]) -> Body {
    let row = |row: &&Ranking| {
        let engine = words::line(&row.place.line);
        let cells = [
            Cell::from(row.rank.to_string()),
            Cell::from(&engine),
            marked(&row.place.version, &row.when).into(),
            Some(row.place.line.feature_set.name())
                .filter(|set| *set != row.build)
                .unwrap_or_default()
                .into(),
            Cell::slowdown(row.figure),
            words::coverage(row.coverage).into(),
        ];
        Row::new(&engine, cells)
    };
    fields(
        "Rank, Runtime, Version, Build, Slowdown, Benchmarks",
        rows.iter().map(row),
    )
}

fn ranking_dots(group: &str, rows: &[&Ranking]) -> Vec<DotRow> {
    let row = |row: &&Ranking| {
        let (engine, set) = (
            words::line(&row.place.line),
            row.place.line.feature_set.name(),
        );
        let name = format!("{engine} {}", marked(&row.place.version, &row.when));
        Some(DotRow {
            group: group.to_owned(),
            label: Cell::from(format!("{}. {name}", row.rank)).with(if set == row.build {
                ""
            } else {
                set
            }),
            engine,
            mark: Mark::of(row.figure)?,
            second: None,
            figure: Cell::slowdown(row.figure),
            tip: format!(
                "{name}\n{} on {} benchmarks\nFrom {}, {set} build",
                words::slowdown(row.figure),
                words::coverage(row.coverage),
                row.place.source
            ),
        })
    };
    rows.iter().filter_map(row).collect()
}

fn feature_sets(outline: &Outline) -> Section {
    let same_as: BTreeMap<&ConfigurationKey, _> = outline
        .figures
        .by_version
        .iter()
        .filter_map(|point| Some((&point.place, point.same_as?)))
        .collect();
    let cell = |row: &ByFeatureSet| match same_as.get(&row.place) {
        Some(set) => Cell::from(format!("same bytes as {set}")).toned(Tone::Absent),
        None => Cell::outcome(row.figure, row.status),
    };
    let row = |builds: &&[ByFeatureSet]| {
        let (place, engine) = (&builds[0].place, words::line(&builds[0].place.line));
        let cells = outline.sets.iter().map(|set| {
            builds
                .iter()
                .find(|row| row.place.line.feature_set == *set)
                .map(cell)
                .unwrap_or_default()
        });
        let coverage = words::coverages(builds.iter().map(|row| row.coverage));
        Row::new(
            &engine,
            once(format!("{engine} {}", outline.version(place)).into())
                .chain(cells)
                .chain([coverage.into()]),
        )
    };
    let table = |versions: &[&[ByFeatureSet]]| {
        let titles = once("Version")
            .chain(outline.sets.iter().map(|set| set.name()))
            .chain(["Benchmarks"]);
        grid(
            Layout::Across,
            titles.map(Column::new),
            versions.iter().map(row),
        )
    };
    let engine = |row: &ByFeatureSet| words::line(&row.place.line);
    let same_version = |a: &ByFeatureSet, b: &ByFeatureSet| {
        (&a.place.version, &a.place.source, engine(a))
            == (&b.place.version, &b.place.source, engine(b))
    };
    let compared = |builds: &&[ByFeatureSet]| {
        builds.len() > 1 && builds.iter().any(|row| row.figure.slowdown.is_some())
    };
    let all: Vec<&[ByFeatureSet]> = outline
        .figures
        .by_feature_set
        .chunk_by(same_version)
        .filter(compared)
        .collect();
    let newest: Vec<&[ByFeatureSet]> = all
        .chunk_by(|a, b| engine(&a[0]) == engine(&b[0]))
        .filter_map(|versions| versions.last().copied())
        .collect();
    let older =
        (all.len() > newest.len()).then(|| Panel::new("Every version", table(&all)).extra_if(true));
    let lead = "The newest version of each runtime on each build. Builds that are the same bytes were measured once.";
    Section::new(
        "Feature sets",
        lead,
        once(Panel::new("", table(&newest))).chain(older),
    )
}
