//! Sections that only the page has room for: what was seen in passing, and feature support.

use std::iter::once;

use super::{
    model::{Grid, GridCell, GridColumn, GridRow, Section},
    outline::{Outline, Shown},
};
use crate::{
    analysis::figures::{FeatureSupport, Slowdown},
    model::{feature::Feature, names::Named, version::Version},
    report::words,
};

const KIB: f64 = 1024.0;

/// What a run of `time` records beside its times. A module is compiled once and then cached, so
/// these are no trend, and older versions are left out.
pub fn in_passing(outline: &Outline) -> Section {
    let row = |shown: &Shown| {
        let point = outline
            .figures
            .by_version
            .iter()
            .find(|row| row.place == *shown.place())?;
        let cold = Slowdown {
            slowdown: point.cold_slowdown,
            low: point.cold_low,
            high: point.cold_high,
        };
        let cells = [
            GridCell::from(&shown.engine).with(&shown.version),
            GridCell::figure(&words::slowdown(cold))
                .with_caveats(cold.slowdown.map(|_| shown.caveats()).unwrap_or_default()),
            GridCell::optional(point.compile_ns.map(words::time)),
            GridCell::optional(point.size_bytes.map(words::size)),
            GridCell::optional(point.max_rss_kib.map(|kib| words::size(kib * KIB))),
        ];
        Some(GridRow::new(&shown.engine, cells))
    };
    let titles = [
        "Runtime",
        "First call",
        "One compile",
        "Compiled size",
        "Peak memory",
    ];
    let lead = format!(
        "The first call in a process is over the first call of {}. The rest are medians over the \
         benchmarks, with no interval, and each module was compiled only once. To compare them, \
         measure them with `--measure compile,size,memory`.",
        outline.series.reference
    );
    let table = Grid::fields(titles, outline.current().into_iter().filter_map(row));
    Section::new("Seen in passing", lead, table).folded()
}

/// The cell for the probes of one feature on one engine, which come oldest first.
fn support_cell(probes: &[&FeatureSupport]) -> GridCell {
    let Some(latest) = probes
        .chunk_by(|a, b| a.supported == b.supported)
        .next_back()
    else {
        return GridCell::default();
    };
    let cell = if latest[0].supported {
        GridCell::from("yes")
    } else {
        GridCell::absent("no")
    };
    let refusal = probes
        .iter()
        .rev()
        .find_map(|probe| probe.message.as_deref());
    let since = (latest.len() < probes.len()).then(|| format!("from {}", latest[0].version));
    GridCell {
        tip: refusal.map(words::brief).unwrap_or_default(),
        ..cell.with(since.unwrap_or_default())
    }
}

pub fn support(outline: &Outline) -> Section {
    let mut columns = vec![GridColumn::new("", "Feature")];
    let mut by_engine = Vec::new();
    for line in &outline.lines {
        let mut probes = Vec::from_iter(&outline.stored.support);
        probes.retain(|probe| words::engine(&probe.runtime, &probe.mode) == line.engine);
        probes.sort_by_cached_key(|probe| Version::new(&probe.version));
        let mut ends = Vec::from_iter(
            [probes.first(), probes.last()]
                .into_iter()
                .flatten()
                .map(|probe| probe.version.as_str()),
        );
        ends.dedup();
        columns.push(GridColumn::new(
            &line.engine,
            GridCell::from(&line.engine).with(ends.join(" to ")),
        ));
        by_engine.push(probes);
    }
    let row = |feature: &Feature| {
        let cell = |probes: &Vec<&FeatureSupport>| {
            let mut probes = probes.clone();
            probes.retain(|probe| probe.feature == feature.name());
            support_cell(&probes)
        };
        let cells: Vec<GridCell> = by_engine.iter().map(cell).collect();
        let is_probed = cells.iter().any(|cell| !cell.text.is_empty());
        is_probed.then(|| GridRow::new("", once(feature.name().into()).chain(cells)))
    };
    let lead = "Whether a small module that needs the feature ran, and from which of the probed \
                versions on.";
    Section::new(
        "Feature support",
        lead,
        Grid::across(columns, Feature::ALL.iter().filter_map(row)),
    )
    .folded()
}
