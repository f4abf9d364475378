//! A replay's figures beside those of the run that it repeats.

use crate::{
    analysis::{Amount, repeat::Repeat},
    model::measure::Measure,
    report::{
        document::{Cell, Grid, Row, Section},
        words,
    },
};

pub fn section(measure: Measure, repeats: &[Repeat]) -> Option<Section> {
    let value = |cost: Option<f64>| {
        let amount = cost.map(|cost| Amount {
            measure,
            value: measure.value_of(cost),
            interval: None,
        });
        amount.map(Cell::amount).unwrap_or_default()
    };
    let row = |one: &Repeat| {
        let cells = [
            words::engine(&one.runtime, &one.mode).into(),
            Cell::from(&one.version),
            one.feature_set.to_string().into(),
            value(one.original),
            value(one.replay),
            Cell::percent(one.change.in_terms_of(measure)),
            one.reproduced.into(),
        ];
        Row::new("", cells)
    };
    let titles = [
        "Runtime",
        "Version",
        "Features",
        "Original",
        "Replay",
        "Change",
        "Reproduced",
    ];
    let table = Grid::fields(titles, repeats.iter().map(row))?;
    Some(Section::new(
        "This replay against the run that it repeats",
        "",
        Some(table),
    ))
}
