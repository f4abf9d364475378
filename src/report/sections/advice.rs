//! The section on what each piece of advice gains.

use super::{
    model::{Body, DotRow, Dots, GridCell, GridRow, Mark, Panel, Section, fields},
    outline::{Outline, by_place},
    shown::{self, ShownVersion},
};
use crate::{analysis::figures::Advice, report::words};

/// One piece of advice on one version.
struct Gain<'a> {
    version: &'a ShownVersion<'a>,
    advice: &'a Advice,
}

pub fn section(outline: &Outline) -> Section {
    let newest_versions = shown::newest(outline);
    let all_versions = shown::all(outline);
    let newest = gains(outline, &newest_versions);
    let all = gains(outline, &all_versions);
    let chart = Dots {
        caption: "Time with the advice over time without.".to_owned(),
        rows: newest.iter().filter_map(dot_row).collect(),
    };
    let panels = [
        Panel::untitled(Body::Dots(chart)),
        Panel::untitled(table(&newest)).text_only(),
        Panel::new("As a table, with older versions", table(&all)).extra(),
    ];
    let lead =
        "The same job without and with each piece of advice, on each runtime's newest version.";
    Section::new("Gain from advice", lead, panels)
}

/// The gains of these versions, in the suite's order of advice.
fn gains<'a>(outline: &Outline<'a>, versions: &'a [ShownVersion]) -> Vec<Gain<'a>> {
    let by_place = by_place(&outline.figures.advice, |row| &row.place);
    let mut gains = Vec::new();
    for pair in &outline.stored.series.pairs {
        for version in versions {
            let mut rows = by_place.get(version.place).into_iter().flatten();
            let advice = rows.find(|row| row.advice == pair.name);
            gains.extend(advice.map(|advice| Gain { version, advice }));
        }
    }
    gains
}

fn table(gains: &[Gain]) -> Body {
    let row = |Gain { version, advice }: &Gain| {
        let cells = [
            GridCell::from(&advice.advice),
            version.title.whole().into(),
            words::time(advice.before_ns).into(),
            words::time(advice.after_ns).into(),
            GridCell::change(advice.change),
            GridCell::verdict(advice.change),
        ];
        GridRow::new(version.engine, cells)
    };
    fields(
        "Advice, Runtime, Without, With, Change, Verdict",
        gains.iter().map(row),
    )
}

fn dot_row(Gain { version, advice }: &Gain) -> Option<DotRow> {
    let name = version.title.whole();
    let change = advice.change;
    let times = format!(
        "{} → {}",
        words::time(advice.before_ns),
        words::time(advice.after_ns)
    );
    Some(DotRow {
        group: advice.advice.clone(),
        engine: version.engine.to_owned(),
        label: GridCell::from(&name).with(&times),
        mark: Mark::new(change.ratio, change.low, change.high)?,
        second: None,
        figure: GridCell::change(change),
        tip: format!(
            "{name}\n{}: {times}\n{}, {}",
            advice.advice,
            words::change(change),
            words::verdict(change.verdict)
        ),
    })
}
