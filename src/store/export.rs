//! The copy of a database that is published.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use anyhow::Result;

use super::{Db, machines::HostNames};
use crate::sys::progress::Progress;

/// Batches and command lines take most of the room, and no figure is computed from them. An
/// engine's commands differ only in the benchmark, so the first of each run stands for the others.
const TRIM: &str = "
    UPDATE raw_samples SET batches = NULL;
    UPDATE raw_samples SET command = NULL WHERE status = 'ok' AND (run, seq) NOT IN
        (SELECT run, min(seq) FROM raw_samples WHERE status = 'ok' GROUP BY run, engine);
    DELETE FROM raw_commands WHERE id NOT IN (SELECT command FROM raw_samples WHERE command NOTNULL);";

impl Db {
    /// Writes a new database with nothing private in it, as one small file. Hosts keep their names.
    pub fn export(&self, path: &Path, progress: Arc<dyn Progress>) -> Result<()> {
        let copy = Self::open(path, progress)?;
        copy.transaction(|| {
            let series = copy.absorb(self, &HostNames::default())?;
            series.iter().try_for_each(|id| copy.summarise(id))
        })?;
        // No index leads from a command to its samples, so checking each deletion would be slow.
        copy.connection.pragma_update(None, "foreign_keys", false)?;
        copy.connection.execute_batch(TRIM)?;
        // With a log, a reader would need to write beside the file.
        copy.connection
            .pragma_update(None, "journal_mode", "DELETE")?;
        Ok(copy.connection.execute_batch("VACUUM")?)
    }

    /// For each run, how many samples it has and when it was last excluded or included.
    fn progress_of_runs(&self) -> Result<BTreeMap<i64, [i64; 2]>> {
        let sql = "SELECT id, (SELECT count(*) FROM raw_samples WHERE run = r.id),
                       coalesce((SELECT decided_ms FROM raw_exclusions WHERE run = r.id), 0)
                   FROM raw_runs r";
        let rows: Vec<(i64, i64, i64)> = self.reading(|| self.get(sql, []))?;
        let by_run = |(run, samples, decided_ms)| (run, [samples, decided_ms]);
        Ok(rows.into_iter().map(by_run).collect())
    }

    /// How many of the runs in `other` are not here, or have since been resumed, excluded or included.
    pub fn runs_lacking_from(&self, other: &Self) -> Result<usize> {
        let (own, mut theirs) = (self.progress_of_runs()?, other.progress_of_runs()?);
        theirs.retain(|run, later| {
            own.get(run)
                .is_none_or(|here| here[0] < later[0] || here[1] < later[1])
        });
        Ok(theirs.len())
    }
}
