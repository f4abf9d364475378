//! What every measuring command holds.

use std::{fs::File, path::Path, time::Duration};

use anyhow::Result;

use crate::{
    model::{
        record::{Host, Method},
        selection::Shard,
    },
    runtime::supplier::Supplier,
    store::Db,
    sys::host::{self, HostState},
};

/// How thoroughly, and by which method, to measure.
#[derive(Debug, Clone)]
pub struct Settings {
    pub rounds: u32,
    pub precision: Option<f64>,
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
    /// The method for every benchmark that allows it. Copies cannot share a core, and the single
    /// process that they are set beside must run as they do.
    pub fn preferred_method(&self) -> Method {
        if self.copies > 1 {
            Method::Sequential
        } else {
            self.method.unwrap_or(Method::Turns)
        }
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
            _timing_lock: timing_lock,
        })
    }
}
