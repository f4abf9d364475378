//! Copying one database's measurements into another.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use rusqlite::{ErrorCode, types::Value};

use super::{Db, explain, machines::HostNames, rows};

/// Each table, parents first, with what decides between two rows of one key: the greater wins, so
/// the order of merging cannot matter. Rows of the other tables are fixed by their keys.
const TABLES: [(&str, &[&str]); 12] = [
    ("raw_hosts", &["cpu", "cores", "memory_gib", "platform"]),
    ("raw_series", &["arguments"]),
    ("raw_engines", &["released"]),
    ("raw_commands", &[]),
    ("raw_runs", &["ordinal", "rounds", "finished_at"]),
    ("raw_exclusions", &["decided_ms", "excluded", "reason"]),
    ("raw_points", &[]),
    ("raw_modules", &[]),
    ("raw_compilations", &[]),
    ("raw_caveats", &[]),
    ("raw_dates", &["asked_ms", "engine"]),
    ("raw_probes", &["supported", "message"]),
];

/// Touches no row if the sample stored under this key is another one.
const SAME_SAMPLE: &str = "
    ON CONFLICT DO UPDATE SET superseded = max(superseded, excluded.superseded)
    WHERE (engine, measured_s, wall_ns) IS (excluded.engine, excluded.measured_s, excluded.wall_ns)";

/// An insertion that replaces a stored row only if the new one is greater in the columns `order`.
fn keep_greater(table: &str, columns: &[&str], order: &[&str]) -> String {
    if order.is_empty() {
        return format!("{} ON CONFLICT DO NOTHING", rows::insert(table, columns));
    }
    let rank = |prefix: &str| {
        let terms = order
            .iter()
            .map(|column| format!("coalesce({prefix}{column}, '')"));
        terms.collect::<Vec<_>>().join(", ")
    };
    format!(
        "{} WHERE ({}) > ({})",
        rows::upsert(table, columns),
        rank("excluded."),
        rank("")
    )
}

impl Db {
    /// Copies the rows of a table that pass `filter`, and says how many of the statements changed nothing.
    fn copy(
        &self,
        from: &Self,
        names: &HostNames,
        table: &str,
        filter: &str,
        statement: impl Fn(&[&str]) -> String,
    ) -> Result<usize> {
        let altered = |detail: &str| {
            let path = from.path.display();
            anyhow!("the table {table} in {path} has been altered{detail}; leave that file out")
        };
        let mut select = from
            .connection
            .prepare(&format!("SELECT * FROM {table} {filter}"))?;
        // The names go into SQL, so they come from our own table and not from the other file.
        let own = self.connection.prepare(&format!("SELECT * FROM {table}"))?;
        ensure!(select.column_names().eq(own.column_names()), altered(""));
        let columns: Vec<&str> = own.column_names().collect();
        let mut write = self.connection.prepare(&statement(&columns))?;
        let mut found = select.query([])?;
        let mut unchanged = 0;
        let mut put = |cells: &[Value]| match write.execute(rusqlite::params_from_iter(cells)) {
            Ok(changed) => {
                unchanged += usize::from(changed == 0);
                Ok(())
            }
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::ConstraintViolation) => {
                Err(altered(&format!(" ({error})")))
            }
            // Left as it is, this error would be blamed on the file being read.
            Err(error) => Err(explain(error.into(), &self.path)),
        };
        let host_column = own.column_index("host").ok();
        while let Some(row) = found.next()? {
            let mut cells: Vec<Value> = (0..own.column_count())
                .map(|index| row.get(index))
                .collect::<Result<_, _>>()?;
            from.redact_row(table, &columns, &mut cells)
                .map_err(|error| altered(&format!(" ({error})")))?;
            let Some(column) = host_column else {
                put(&cells)?;
                continue;
            };
            let host: String = row.get(column).map_err(|_| altered(""))?;
            for name in names.for_row(&host, row.get("id").ok(), row.get("engine").ok()) {
                cells[column] = name.into();
                put(&cells)?;
            }
        }
        Ok(unchanged)
    }

    /// Sums over each run's samples, which differ between two copies of a run if their samples do.
    fn sample_sums(&self) -> Result<BTreeMap<i64, [f64; 5]>> {
        let mut select = self.connection.prepare(
            "SELECT run, count(*), total(seq * superseded), total(engine % 1000003),
                 total(measured_s), total(wall_ns)
             FROM raw_samples GROUP BY run",
        )?;
        let sums = select.query_map([], |row| {
            let (run, count, superseded, engines, moments, times) = row.try_into()?;
            Ok((run, [count, superseded, engines, moments, times]))
        })?;
        Ok(sums.collect::<Result<_, _>>()?)
    }

    /// Adds all that `from` has measured. If any of that was new, it gives the series in `from`,
    /// whose summaries must then be rebuilt.
    pub fn absorb(&self, from: &Self, names: &HostNames) -> Result<Vec<String>> {
        let changes_before = self.connection.total_changes();
        let known = self.sample_sums()?;
        from.reading(|| {
            for (table, order) in TABLES {
                self.copy(from, names, table, "", |columns| {
                    keep_greater(table, columns, order)
                })?;
            }
            let add_sample = |columns: &[&str]| {
                format!("{} {SAME_SAMPLE}", rows::insert("raw_samples", columns))
            };
            let mut runs = from.sample_sums()?;
            runs.retain(|run, sums| known.get(run) != Some(sums));
            for run in runs.into_keys() {
                let filter = format!("WHERE run = {run}");
                ensure!(
                    self.copy(from, names, "raw_samples", &filter, add_sample)? == 0,
                    "{} holds a run that was copied unfinished and then resumed in two places; \
                     leave one of them out",
                    from.path.display()
                );
            }
            if self.connection.total_changes() == changes_before {
                return Ok(Vec::new());
            }
            from.get("SELECT series FROM raw_series", [])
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
