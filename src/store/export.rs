//! The copy of a database that is published.

use std::{path::Path, sync::Arc};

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

    /// How many of the runs in `other` are not here.
    pub fn runs_lacking_from(&self, other: &Self) -> Result<usize> {
        let sql = "SELECT id FROM raw_runs ORDER BY id";
        let own: Vec<i64> = self.reading(|| self.get(sql, []))?;
        let theirs: Vec<i64> = other.reading(|| other.get(sql, []))?;
        let lacking = theirs.iter().filter(|id| own.binary_search(id).is_err());
        Ok(lacking.count())
    }
}
