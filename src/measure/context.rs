//! What every measuring command holds.

use std::{fs::File, path::Path, time::Duration};

use anyhow::Result;

use super::shared::SharedVisits;
use crate::{
    model::{
        measure::Measure,
        record::{Host, Method, Purpose},
        selection::Shard,
    },
    runtime::supplier::Supplier,
    store::Db,
    sys::host::{self, HostState},
};

/// What to measure, how thoroughly, and by which method.
#[derive(Debug, Clone)]
pub struct Settings {
    /// The measures that were asked for by name.
    pub measures: Vec<Measure>,
    /// The one that is being measured.
    pub measure: Measure,
    pub purpose: Option<Purpose>,
    pub rounds: u32,
    /// The fewer rounds that do for a run in which everything takes turns.
    pub rounds_in_turns: Option<u32>,
    pub precision: Option<f64>,
    /// Whether a comparison may end before its last round, as nothing has fixed their number.
    pub may_end_early: bool,
    /// With none, a run has as many as it can afford.
    pub placements: Option<u32>,
    /// Whether a watch will judge the run, which then affords as many placements as a comparison.
    pub is_watched: bool,
    /// With none, as many as suit the machine.
    pub jobs: Option<u32>,
    /// With none, benchmarks take turns if they can, and a figure by either method counts as stored.
    pub method: Option<Method>,
    pub timeout: Duration,
    pub seed: Option<u32>,
    pub copies: u32,
    pub shard: Shard,
    /// The id of the snapshot being replayed.
    pub snapshot: Option<String>,
    pub again: bool,
}

impl Settings {
    /// The same settings for another measure. Only speed is measured as several copies.
    pub fn measuring(&self, measure: Measure) -> Self {
        Self {
            measure,
            method: if measure.phase().is_run() {
                self.method
            } else {
                None
            },
            copies: if measure.is_speed() { self.copies } else { 1 },
            ..self.clone()
        }
    }

    /// Whether another measure that was asked for is read from the same processes.
    pub fn shares_processes(&self) -> bool {
        let is_alike =
            |other: &Measure| *other != self.measure && other.phase() == self.measure.phase();
        self.measures.iter().any(is_alike)
    }

    /// The method for every benchmark that allows it. Copies cannot share a core, and the single
    /// process that they are set beside must run as they do.
    pub fn preferred_method(&self) -> Method {
        if self.copies > 1 {
            Method::Sequential
        } else {
            self.method.unwrap_or(Method::Turns)
        }
    }

    /// The rounds for a run, by whether everything in it takes turns.
    pub fn rounds_for(&self, is_in_turns: bool) -> u32 {
        let fewer = self.rounds_in_turns.filter(|_| is_in_turns);
        fewer.map_or(self.rounds, |rounds| rounds.min(self.rounds))
    }

    pub fn allows_turns(&self) -> bool {
        self.preferred_method() != Method::Sequential
    }
}

/// The machine, held for one command.
pub struct MeasureContext<'a> {
    pub supplier: &'a Supplier,
    pub db: Db,
    pub host: Host,
    /// As it was before wasmdig's own builds added to the load.
    pub state: HostState,
    pub(super) shared: SharedVisits,
    _timing_lock: File,
}

impl<'a> MeasureContext<'a> {
    pub fn open(supplier: &'a Supplier, db: &Path, host: Host, lock: &Path) -> Result<Self> {
        let db = Db::open(db, supplier.workspace.progress.clone())?;
        let timing_lock = host::claim(lock, &*supplier.workspace.progress)?;
        Ok(Self {
            supplier,
            db,
            host,
            state: HostState::now(),
            shared: SharedVisits::default(),
            _timing_lock: timing_lock,
        })
    }
}
