//! Sections across feature sets: the best build of each year, and each build of a version.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter::once,
};

use super::{
    charts,
    model::{Body, GridCell, GridColumn, GridRow, Layout, Panel, Section, Tone, fields, grid},
    outline::{Outline, marked},
    ranking,
};
use crate::{
    analysis::figures::{BestBuild, ByFeatureSet, Change, ConfigurationKey},
    model::{feature::FeatureSet, names::Named},
    report::words,
};

pub fn sections(outline: &Outline) -> Vec<Section> {
    let ranking = ranking::section(outline);
    if outline.sets.len() > 1 {
        vec![best_builds(outline), ranking, feature_sets(outline)]
    } else {
        vec![ranking]
    }
}

fn best_build_row(column: &str, best: &BestBuild) -> GridRow {
    let line = &best.place.line;
    let change = Change {
        ratio: best.ratio,
        low: best.ratio_low,
        high: best.ratio_high,
        verdict: best.verdict,
    };
    // With no change of feature set, all of the change is the runtime's.
    let is_split = best
        .from_feature_set
        .is_some_and(|set| set != line.feature_set);
    let part =
        |ratio: Option<f64>| GridCell::optional(ratio.filter(|_| is_split).map(words::percent));
    let engine = words::line(line);
    let cells = [
        GridCell::from(&engine),
        column.into(),
        GridCell::slowdown(best.figure).with_caveats(best.flags.as_ref()),
        marked(&best.place.version, &best.when).into(),
        line.feature_set.name().into(),
        words::coverage(best.coverage).into(),
        GridCell::change(change),
        GridCell::verdict(change),
        part(best.runtime_ratio),
        part(best.feature_ratio),
        GridCell::optional(best.note.as_ref()),
    ];
    GridRow::new(&engine, cells)
}

fn best_builds(outline: &Outline) -> Section {
    let mut dated = Vec::from_iter(&outline.figures.best_builds);
    dated.retain(|best| best.when.as_of.is_some());
    dated.sort_by_key(|best| {
        let line = &best.place.line;
        (&line.runtime, &line.mode, best.when.as_of)
    });
    let by_engine = Vec::from_iter(dated.chunk_by(|a, b| is_same_engine(&a.place, &b.place)));
    let mut rows = Vec::new();
    for builds in &by_engine {
        for column in &outline.date_columns {
            let last = builds.iter().rfind(|best| column.contains(&best.when));
            rows.extend(last.map(|best| best_build_row(&column.title, best)));
        }
    }
    let titles = "Runtime, Year, Slowdown, Version, Build, Benchmarks, Change, Verdict, \
                  By runtime, By feature, Note";
    let chart = charts::best_builds(outline, &by_engine);
    let mut panels = Vec::from_iter(charts::over_time("", chart));
    panels.push(Panel::untitled(fields(titles, rows)));
    let lead = "The simplest feature set that no other clearly beats. Where it differs from the \
                year before, the change in time is split into the part from the newer runtime and \
                the part from the other features.";
    Section::new("Best build by year", lead, panels)
}

fn is_same_engine(a: &ConfigurationKey, b: &ConfigurationKey) -> bool {
    a.line.runtime == b.line.runtime && a.line.mode == b.line.mode
}

fn is_same_version(a: &ConfigurationKey, b: &ConfigurationKey) -> bool {
    is_same_engine(a, b) && a.version == b.version && a.source == b.source
}

/// A table with a row for each of `versions`, each of which holds the builds of one version.
fn feature_set_table(outline: &Outline, versions: &[&[ByFeatureSet]]) -> Body {
    let same_as: BTreeMap<&ConfigurationKey, FeatureSet> = outline
        .figures
        .by_version
        .iter()
        .filter_map(|point| Some((&point.place, point.same_as?)))
        .collect();
    let cell = |build: &ByFeatureSet| match same_as.get(&build.place) {
        Some(set) => GridCell::from(format!("same bytes as {set}")).toned(Tone::Absent),
        None => GridCell::outcome(build.figure, build.status).with_caveats(build.flags.as_ref()),
    };
    let row = |builds: &&[ByFeatureSet]| {
        let place = &builds[0].place;
        let engine = words::line(&place.line);
        let mut cells = vec![GridCell::from(format!(
            "{engine} {}",
            outline.version(place)
        ))];
        for set in &outline.sets {
            let build = builds
                .iter()
                .find(|build| build.place.line.feature_set == *set);
            cells.push(build.map(cell).unwrap_or_default());
        }
        cells.push(words::coverages(builds.iter().map(|build| build.coverage)).into());
        let flags = builds.iter().flat_map(|build| &build.flags);
        let caveats: BTreeSet<&str> = flags.flat_map(|flags| flags.split("; ")).collect();
        cells.push(Vec::from_iter(caveats).join("; ").into());
        GridRow::new(&engine, cells)
    };
    let titles = once("Version")
        .chain(outline.sets.iter().map(|set| set.name()))
        .chain(["Benchmarks", "Note"]);
    grid(
        Layout::Across,
        titles.map(GridColumn::new),
        versions.iter().map(row),
    )
}

fn feature_sets(outline: &Outline) -> Section {
    let is_compared = |builds: &&[ByFeatureSet]| {
        builds.len() > 1 && builds.iter().any(|build| build.figure.slowdown.is_some())
    };
    let all: Vec<&[ByFeatureSet]> = outline
        .figures
        .by_feature_set
        .chunk_by(|a, b| is_same_version(&a.place, &b.place))
        .filter(is_compared)
        .collect();
    let newest: Vec<&[ByFeatureSet]> = all
        .chunk_by(|a, b| is_same_engine(&a[0].place, &b[0].place))
        .filter_map(|versions| versions.last().copied())
        .collect();
    let mut panels = vec![Panel::untitled(feature_set_table(outline, &newest))];
    if all.len() > newest.len() {
        panels.push(Panel::new("Every version", feature_set_table(outline, &all)).extra());
    }
    let lead = "The newest version of each runtime on each build. Builds that are the same bytes \
                were measured once.";
    Section::new("Feature sets", lead, panels)
}
