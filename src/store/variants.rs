//! The variants that stored results were measured with.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Db;
use crate::{model::record::EngineIdentity, sys::redact::Redactor};

impl Db {
    /// For each `RUNTIME:MODE`, the definitions that it has had in the series that have trends, less
    /// their private values. An engine's `recipe` holds one after its digest and a space.
    pub fn variants(&self) -> Result<BTreeMap<String, BTreeSet<String>>> {
        let sql =
            "SELECT DISTINCT e.runtime || ':' || e.mode, substr(e.recipe, instr(e.recipe, ' ') + 1)
                   FROM raw_engines e
                   JOIN raw_points p ON p.engine = e.id JOIN raw_runs r ON r.id = p.run
                   JOIN raw_series s ON s.series = r.series
                   WHERE instr(e.recipe, ' ') AND s.kind = 'run'
                       AND r.id NOT IN (SELECT run FROM raw_exclusions WHERE excluded)";
        let mut all: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for (name, text) in self.get::<(String, String)>(sql, [])? {
            let flags = text.split(EngineIdentity::ID_MARK).next().unwrap_or(&text);
            all.entry(name)
                .or_default()
                .insert(Redactor::default().line(flags));
        }
        Ok(all)
    }
}
