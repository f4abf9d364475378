//! Sections across feature sets: each build of a version, and the best build of each date.

use std::iter::once;

use super::{
    benchmarks::{name_cell, value_cell},
    notes,
    outline::{Labelled, Medium, Outline, figure_cell},
    versions::MAX_IN_BRIEF,
};
use crate::{
    analysis::{BestBuild, Family, Ratio, VersionResult},
    model::{
        date::{Date, days_between},
        feature::FeatureSet,
        names::Named,
    },
    report::{
        document::{Cell, Column, Grid, Row, Section, Tool},
        words,
    },
};

const THROUGH_ADAPTER: &str = "A component here is the preview 1 module wrapped in the adapter, \
    so its calls go through that on their way to WASI 0.2.";
/// How the best build is chosen.
pub const BEST_BUILD: &str = "The simplest feature set that no other clearly beats.";
/// Dates that are at least this many days apart belong to different years.
const MIN_DAYS_IN_A_YEAR: i64 = 350;

/// One version on each feature set that it was tried on, simplest first.
struct Builds<'f, 'a> {
    family: &'f Family<'a>,
    all: &'f [&'a VersionResult],
}

pub fn sections(outline: &Outline, medium: Medium) -> Vec<Section> {
    let mut sets = outline.results.feature_sets();
    if sets.len() < 2 {
        return Vec::new();
    }
    sets.sort();
    let labelled: Vec<Labelled> = outline
        .results
        .runtimes()
        .flat_map(Labelled::all_of)
        .collect();
    let families: Vec<Family> = outline.results.families().collect();
    let mut listed = Vec::new();
    for family in &families {
        let newest_first = family.versions.iter().rev();
        let measured = newest_first.filter(|all| all.iter().any(|build| build.has_figure()));
        // A version that is only on the outline's own feature set has nothing to add.
        let news = measured.filter(|all| {
            all.iter()
                .any(|build| build.key.line.feature_set != outline.set)
        });
        listed.extend(news.take(MAX_IN_BRIEF).map(|all| Builds { family, all }));
    }
    let label = |build: &VersionResult| labelled.iter().find(|one| one.key == build.key);
    let mut table = feature_sets(&sets, &listed, &label);
    for set in sets.into_iter().filter(|set| *set != outline.set) {
        let mut on_set = labelled.clone();
        on_set.retain(|one| one.key.line.feature_set == set);
        table
            .notes
            .extend(notes::missing(outline, &on_set, &format!(" on {set}")));
    }
    vec![
        table,
        components(outline, &listed, &label),
        best_builds(outline, &families, medium),
    ]
}

type Label<'l, 'a> = dyn Fn(&VersionResult) -> Option<&'l Labelled<'a>> + 'l;

fn build_cell(builds: &Builds, build: &VersionResult) -> Cell {
    if let Some(set) = build.same_as {
        return Cell::absent(format!("same bytes as {set}"));
    }
    let mut cell = figure_cell(build);
    let (alike, _) = builds.family.figure(build, builds.all);
    if let Some(amount) = alike.amount.filter(|_| build.has_figure()) {
        let mut more = words::caveats(&alike.caveats);
        more.retain(|caveat| !cell.caveats.contains(caveat));
        cell.caveats.extend(more);
        if alike.coverage != build.figure.coverage {
            let (value, count) = (Cell::amount(amount).text, alike.coverage.benchmarks);
            cell.detail += &format!(", or {value} on the {count} that all builds ran");
        }
    }
    cell
}

fn feature_sets(sets: &[FeatureSet], listed: &[Builds], label: &Label) -> Section {
    let row = |builds: &Builds| {
        let cells = sets.iter().map(|set| {
            let build = builds
                .all
                .iter()
                .find(|build| build.key.line.feature_set == *set);
            build
                .map(|build| build_cell(builds, build))
                .unwrap_or_default()
        });
        let first = label(builds.all[0])?;
        Some(Row::new(
            &first.engine,
            once(first.name_cell()).chain(cells),
        ))
    };
    let titles = once("Runtime").chain(sets.iter().map(|set| set.name()));
    let columns = titles.map(|title| Column::new("", title));
    let lead = "Each runtime's newest versions on each build. Builds that are the same bytes were \
                measured once.";
    Section::new(
        "Feature sets",
        lead,
        Grid::across(columns, listed.iter().filter_map(row)),
    )
}

/// Each benchmark as a preview 1 module and as a component, on each runtime's newest version that
/// has both.
fn components(outline: &Outline, listed: &[Builds], label: &Label) -> Section {
    let mut columns = vec![Column::new("", "Benchmark")];
    let mut sides: Vec<&Labelled> = Vec::new();
    for builds in listed {
        let measured = builds.all.iter().filter(|build| build.has_figure());
        let (components, modules): (Vec<&Labelled>, Vec<_>) = measured
            .filter_map(|build| label(build))
            .partition(|build| build.key.line.feature_set == FeatureSet::Wasip2);
        let is_other =
            |build: &&Labelled| build.key.line.feature_set != FeatureSet::Wasip2.compiled_as();
        if let (Some(module), Some(component)) =
            (modules.into_iter().min_by_key(is_other), components.first())
            && sides.iter().all(|side| side.engine != module.engine)
        {
            for (side, kind) in [(module, "preview 1"), (component, "component")] {
                columns.push(Column::new(
                    &side.engine,
                    Cell::from(side.name()).with(kind),
                ));
                sides.push(side);
            }
        }
    }
    let row = |name: &String| {
        let cells = sides.iter().map(|side| value_cell(side, name));
        Row::new("", once(name_cell(outline, name)).chain(cells))
    };
    let table = Grid::across(columns, outline.series.benchmarks.iter().map(row));
    Section::new("Preview 1 and components", THROUGH_ADAPTER, table)
}

fn best_build_row(best: &BestBuild) -> Row {
    let key = &best.version.key;
    let gain = best.gain.as_ref();
    // With no change of feature set, all of the change is the runtime's.
    let split = gain.filter(|gain| gain.from.key.line.feature_set != key.line.feature_set);
    let part = |ratio| {
        Cell::percent(Ratio {
            ratio,
            ..Ratio::default()
        })
    };
    let engine = words::line(&key.line);
    let cells = [
        Cell::from(&engine).with(&key.version),
        Cell::optional(best.when.as_of),
        key.line.feature_set.name().into(),
        gain.map(|gain| Cell::change(&gain.change))
            .unwrap_or_default(),
        part(split.and_then(|gain| gain.by_runtime)),
        part(split.and_then(|gain| gain.by_feature)),
    ];
    Row::new(&engine, cells)
}

/// About one item a year, and the newest, newest first. `items` are oldest first, and are counted
/// from the oldest, so that a later date never displaces one of those.
fn one_a_year<T>(items: Vec<T>, date_of: impl Fn(&T) -> Option<Date>) -> Vec<T> {
    let count = items.len();
    let mut kept: Vec<T> = Vec::new();
    for (item, number) in items.into_iter().zip(1..) {
        let dates = kept.last().and_then(&date_of).zip(date_of(&item));
        if number == count
            || dates.is_none_or(|(last, own)| days_between(last, own) >= MIN_DAYS_IN_A_YEAR)
        {
            kept.push(item);
        }
    }
    kept.reverse();
    kept
}

fn best_builds(outline: &Outline, families: &[Family], medium: Medium) -> Section {
    let mut listed = Vec::new();
    for family in families {
        let mut dated = family.best_builds();
        dated.retain(|best| best.when.as_of.is_some());
        // Between the ends, a date with no change must not displace one that has a change.
        let ends = [dated.first(), dated.last()].map(|end| end.and_then(|end| end.when.as_of));
        dated.retain(|best| best.gain.is_some() || ends.contains(&best.when.as_of));
        listed.extend(one_a_year(dated, |best| best.when.as_of));
    }
    // Otherwise it would repeat the changes of this feature set.
    let tells_more = listed
        .iter()
        .any(|best| best.version.key.line.feature_set != outline.set)
        && listed.iter().any(|best| best.gain.is_some());
    let titles = [
        "Runtime",
        "As of",
        "Best build",
        "Change in a year",
        "By runtime",
        "By feature",
    ];
    let table = Grid::fields(titles, listed.iter().map(best_build_row)).filter(|_| tells_more);
    let lead = format!(
        "{BEST_BUILD} Where it differs from the year before, the change is split into the part from \
         the newer runtime and the part from the other features."
    );
    let lines: Vec<_> = families.iter().map(Family::best_versions).collect();
    let mut sets = lines.iter().flatten().map(|best| best.key.line.feature_set);
    let has_chart = sets.any(|set| set != outline.set) && lines.iter().any(|line| line.len() > 1);
    Section {
        tool: (medium == Medium::Page && has_chart).then_some(Tool::Best),
        ..Section::new("Best build by year", lead, table)
    }
}
