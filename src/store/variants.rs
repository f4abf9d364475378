//! The variants that stored results were measured with.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Db;
use crate::{model::record::EngineIdentity, sys::redact::Redactor};

impl Db {
    /// For each `RUNTIME:MODE`, the definitions that it has had in the series that have trends, less
    /// their private values.
    pub fn variants(&self) -> Result<BTreeMap<String, BTreeSet<String>>> {
        let sql = "SELECT DISTINCT e.* FROM raw_engines e
                   JOIN raw_points p ON p.engine = e.id JOIN raw_runs r ON r.id = p.run
                   JOIN raw_series s ON s.series = r.series
                   WHERE s.kind = 'run'
                       AND r.id NOT IN (SELECT run FROM raw_exclusions WHERE excluded)";
        let mut all: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for engine in self.get::<EngineIdentity>(sql, [])? {
            if let Some(flags) = engine.variant() {
                all.entry(format!("{}:{}", engine.runtime, engine.mode))
                    .or_default()
                    .insert(Redactor::default().line(flags));
            }
        }
        Ok(all)
    }
}
