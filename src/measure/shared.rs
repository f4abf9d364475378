//! Visits that several measures are read from, such as a compiler's time and its peak memory.

use std::{collections::HashMap, sync::Mutex};

use anyhow::Result;

use super::{context::Settings, pool::Order, visit::Visit};
use crate::{
    model::{
        digest::Sha256,
        measure::{Measure, Phase},
        record::{Purpose, Series, Slot},
    },
    suite::spec::Clock,
};

/// All that decides which processes a visit makes.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    /// The series' build and options, as one command may measure several workloads of one module.
    work: (Sha256, Vec<String>),
    phase: Phase,
    clock: Clock,
    purpose: Option<Purpose>,
    benchmark: String,
    round: u32,
    /// The engine, module and slot of each cell.
    cells: Vec<(i64, i64, Slot)>,
}

/// The visits that this command has made, each with the measures that have been read from it.
#[derive(Default)]
pub struct SharedVisits(Mutex<HashMap<Key, (Visit, Vec<Measure>)>>);

impl SharedVisits {
    /// The visit that another measure has made to these cells, or else the one that `make` gives.
    /// No measure gets one visit twice, as its runs must be independent of each other.
    pub fn get_or_make(
        &self,
        series: &Series,
        settings: &Settings,
        orders: &[Order],
        make: impl FnOnce() -> Result<Visit>,
    ) -> Result<Visit> {
        let Some(first) = orders.first().filter(|_| settings.shares_processes()) else {
            return make();
        };
        let cells = orders.iter().map(|order| order.cell);
        let key = Key {
            work: (series.build.clone(), series.options.clone()),
            phase: settings.measure.phase(),
            clock: first.cell.task.clock(),
            purpose: settings.purpose,
            benchmark: first.cell.task.name().to_owned(),
            round: first.round,
            cells: cells
                .map(|cell| (cell.engine, cell.module, cell.slot))
                .collect(),
        };
        let visits = || self.0.lock().expect("no holder panics");
        if let Some((visit, readers)) = visits().get_mut(&key)
            && !readers.contains(&settings.measure)
        {
            readers.push(settings.measure);
            return Ok(visit.clone());
        }
        let visit = make()?;
        visits().insert(key, (visit.clone(), vec![settings.measure]));
        Ok(visit)
    }
}
