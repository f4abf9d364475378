//! Sections across feature sets: each build of a version, and the best build of each date.

use std::iter::once;

use super::{
    benchmarks::{Times, name_cell},
    model::{Grid, GridCell, GridColumn, GridRow, Note, Section, caveats},
    outline::{Outline, Shown, TrendLine, lines_of},
};
use crate::{
    analysis::figures::{BestBuild, Change},
    model::{feature::FeatureSet, names::Named},
    report::words,
};

const THROUGH_ADAPTER: &str = "A component here is the preview 1 module wrapped in the adapter, so \
    its calls go through that on their way to WASI 0.2.";

fn is_component(set: FeatureSet) -> bool {
    set == FeatureSet::Wasip2
}

pub fn note_on_adapter(outline: &Outline) -> Option<Note> {
    is_component(outline.set).then(|| Note::new("", THROUGH_ADAPTER))
}

/// The lines of each feature set, simplest first.
type Builds<'a> = Vec<(FeatureSet, Vec<TrendLine<'a>>)>;

pub fn sections(outline: &Outline) -> Vec<Section> {
    let mut sets = outline.stored.feature_sets();
    if sets.len() < 2 {
        return Vec::new();
    }
    sets.sort();
    let builds: Builds = sets
        .into_iter()
        .map(|set| (set, lines_of(outline.figures, set)))
        .collect();
    let newest = newest(&builds);
    vec![
        feature_sets(outline, &builds, &newest),
        components(outline, &builds, &newest),
        best_builds(outline),
    ]
}

/// A version's row on each feature set.
fn builds_of<'b, 'a>(builds: &'b Builds<'a>, shown: &Shown) -> Vec<Option<&'b Shown<'a>>> {
    let is_it = |other: &&Shown| {
        other.engine == shown.engine && other.place().version == shown.place().version
    };
    let find = |(_, lines): &'b (_, Vec<TrendLine<'a>>)| {
        let versions = lines.iter().flat_map(|line| &line.versions);
        versions
            .filter(is_it)
            .max_by_key(|other| other.place().source == shown.place().source)
    };
    builds.iter().map(find).collect()
}

/// Each engine's newest version that has a figure and was tried on several feature sets.
fn newest<'b, 'a>(builds: &'b Builds<'a>) -> Vec<&'b Shown<'a>> {
    let mut newest = Vec::new();
    for line in builds.iter().flat_map(|(_, lines)| lines) {
        if newest
            .iter()
            .all(|shown: &&Shown| shown.engine != line.engine)
        {
            newest.extend(
                line.measured()
                    .rfind(|shown| builds_of(builds, shown).into_iter().flatten().count() > 1),
            );
        }
    }
    newest
}

fn feature_sets(outline: &Outline, builds: &Builds, newest: &[&Shown]) -> Section {
    let cell = |build: &Shown| {
        if let Some(set) = build.row.same_as {
            return GridCell::absent(format!("same bytes as {set}"));
        }
        let mut cell = build.figure();
        let mut alike = outline.figures.by_feature_set.iter();
        if let Some(row) = alike.find(|row| row.place == *build.place() && build.has_figure()) {
            let own = caveats(&row.flags)
                .into_iter()
                .filter(|caveat| !cell.caveats.contains(caveat));
            cell.caveats.extend(Vec::from_iter(own));
            if row.coverage != build.row.coverage && row.figure.slowdown.is_some() {
                cell.detail += &format!(
                    ", or {} on the {} that all builds ran",
                    words::times(row.figure.slowdown),
                    row.coverage.benchmarks
                );
            }
        }
        cell
    };
    let row = |shown: &&Shown| {
        let cells = builds_of(builds, shown)
            .into_iter()
            .map(|build| build.map(cell).unwrap_or_default());
        GridRow::new(
            &shown.engine,
            once(GridCell::from(&shown.engine).with(&shown.version)).chain(cells),
        )
    };
    let titles = once("Runtime").chain(builds.iter().map(|(set, _)| set.name()));
    let table = Grid::across(
        titles.map(|title| GridColumn::new("", title)),
        newest.iter().map(row),
    );
    let lead = "Each runtime's newest version that was tried on several builds. Builds that are the \
                same bytes were measured once.";
    Section::new("Feature sets", lead, table)
}

/// Each benchmark as a preview 1 module and as a component.
fn components(outline: &Outline, builds: &Builds, newest: &[&Shown]) -> Section {
    let times = Times::of(outline);
    let mut columns = vec![GridColumn::new("", "Benchmark")];
    let mut sides = Vec::new();
    for shown in newest {
        let measured = builds_of(builds, shown)
            .into_iter()
            .flatten()
            .filter(|build| build.has_figure());
        let (components, modules): (Vec<&Shown>, Vec<&Shown>) =
            measured.partition(|build| is_component(build.place().line.feature_set));
        let module = modules
            .into_iter()
            .min_by_key(|build| build.place().line.feature_set != FeatureSet::Baseline);
        if let (Some(module), Some(component)) = (module, components.first()) {
            for (side, kind) in [(module, "preview 1"), (component, "component")] {
                columns.push(GridColumn::new(
                    &side.engine,
                    GridCell::from(side.name()).with(kind),
                ));
                sides.push(side);
            }
        }
    }
    let row = |name: &String| {
        let cells = sides.iter().map(|side| times.cell(side, name));
        GridRow::new("", once(name_cell(outline, name)).chain(cells))
    };
    let table = Grid::across(columns, outline.series.benchmarks.iter().map(row));
    Section::new("Preview 1 and components", THROUGH_ADAPTER, table)
}

fn best_build_row(best: &BestBuild) -> GridRow {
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
    let mut notes = caveats(&best.note);
    if best.ratio.is_some() && best.coverage.benchmarks < best.coverage.benchmarks_total {
        notes.push(format!(
            "a change on {} benchmarks at most",
            words::coverage(best.coverage)
        ));
    }
    let cells = [
        GridCell::from(&engine).with(&best.place.version),
        GridCell::optional(best.when.as_of),
        line.feature_set.name().into(),
        GridCell::change(change).with_caveats(notes),
        part(best.runtime_ratio),
        part(best.feature_ratio),
    ];
    GridRow::new(&engine, cells)
}

fn best_builds(outline: &Outline) -> Section {
    let mut dated = Vec::from_iter(&outline.figures.best_builds);
    dated.retain(|best| best.when.as_of.is_some());
    dated.sort_by_key(|best| {
        (
            words::line(&best.place.line),
            std::cmp::Reverse(best.when.as_of),
        )
    });
    dated.dedup_by_key(|best| (words::line(&best.place.line), best.when.year));
    // Otherwise it would repeat the changes of this feature set.
    let tells_more = dated
        .iter()
        .any(|best| best.place.line.feature_set != outline.set)
        && dated.iter().any(|best| best.ratio.is_some());
    let titles = [
        "Runtime",
        "As of",
        "Best build",
        "Change in a year",
        "By runtime",
        "By feature",
    ];
    let table = Grid::fields(titles, dated.into_iter().map(best_build_row)).filter(|_| tells_more);
    let lead = "The simplest feature set that no other clearly beats. Where it differs from the \
                year before, the change in time is split into the part from the newer runtime and \
                the part from the other features.";
    Section::new("Best build by year", lead, table)
}
