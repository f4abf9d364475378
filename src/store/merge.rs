//! Copying one database's measurements into another.

use anyhow::{Result, anyhow, ensure};
use rusqlite::{ErrorCode, types::Value};

use super::{Db, explain, rows};

/// Each table, parents first, with what decides between two rows of one key: the greater wins, so
/// the order of merging cannot matter. Rows of the other tables are fixed by their keys.
const TABLES: [(&str, &[&str]); 11] = [
    ("raw_hosts", &["cpu", "cores", "memory_gib", "platform"]),
    ("raw_series", &[]),
    ("raw_engines", &["released"]),
    ("raw_commands", &[]),
    ("raw_runs", &["rounds", "finished_at"]),
    ("raw_exclusions", &["decided_ms", "excluded", "reason"]),
    ("raw_points", &[]),
    ("raw_modules", &[]),
    ("raw_compilations", &[]),
    ("raw_dates", &["asked_ms", "engine"]),
    ("raw_probes", &["supported", "message"]),
];

/// Touches no row if the sample stored under this key is another one.
const SAME_SAMPLE: &str = "ON CONFLICT DO UPDATE SET superseded = max(superseded, excluded.superseded)
    WHERE (engine, measured_s, wall_ns) IS (excluded.engine, excluded.measured_s, excluded.wall_ns)";

impl Db {
    /// Copies every row of a table, and says how many of the statements changed nothing.
    fn copy(
        &self,
        from: &Self,
        table: &str,
        statement: impl Fn(&[&str]) -> String,
    ) -> Result<usize> {
        let mut select = from.connection.prepare(&format!("SELECT * FROM {table}"))?;
        // The names go into SQL, so they come from our own table and not from the other file.
        let own = self.connection.prepare(&format!("SELECT * FROM {table}"))?;
        ensure!(
            select.column_names().eq(own.column_names()),
            "the table {table} in {} has been altered; leave that file out",
            from.path.display()
        );
        let mut write = self
            .connection
            .prepare(&statement(&Vec::from_iter(own.column_names())))?;
        let (mut found, mut unchanged) = (select.query([])?, 0);
        while let Some(row) = found.next()? {
            let cells: Vec<Value> = (0..own.column_count())
                .map(|index| row.get(index))
                .collect::<Result<_, _>>()?;
            // Left as it is, an error here would be laid at the door of the file being read.
            let changed = write.execute(rusqlite::params_from_iter(cells)).map_err(|error| match error.sqlite_error_code() {
                Some(ErrorCode::ConstraintViolation) => {
                    anyhow!("the table {table} in {} has been altered ({error}); leave that file out", from.path.display())
                }
                _ => explain(error.into(), &self.path),
            })?;
            unchanged += usize::from(changed == 0);
        }
        Ok(unchanged)
    }

    /// Adds all that `from` has measured, and gives the series in it.
    pub fn absorb(&self, from: &Self) -> Result<Vec<String>> {
        from.reading(|| {
            for (table, order) in TABLES {
                let rank = |prefix: &str| order.iter().map(|column| format!("coalesce({prefix}{column}, '')")).collect::<Vec<_>>().join(", ");
                self.copy(from, table, |columns| match order {
                    [] => format!("{} ON CONFLICT DO NOTHING", rows::insert(table, columns)),
                    _ => format!("{} WHERE ({}) > ({})", rows::upsert(table, columns), rank("excluded."), rank("")),
                })?;
            }
            let clashes = self.copy(from, "raw_samples", |columns| format!("{} {SAME_SAMPLE}", rows::insert("raw_samples", columns)))?;
            ensure!(clashes == 0, "{} holds a run that was copied unfinished and then resumed in two places; leave one of them out", from.path.display());
            let mut series = from.connection.prepare("SELECT series FROM raw_series")?;
            Ok(series.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
    }

    /// How many runs and samples there are.
    pub fn counts(&self) -> Result<(i64, i64)> {
        Ok(self.connection.query_one(
            "SELECT (SELECT count(*) FROM raw_runs), (SELECT count(*) FROM raw_samples)",
            [],
            |row| row.try_into(),
        )?)
    }
}
