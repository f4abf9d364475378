//! Moving structs in and out of tables by their field names.

use anyhow::{Context, Result};
use rusqlite::Params;
use serde::{Serialize, de::DeserializeOwned};

use super::Db;

impl Db {
    /// Stores the fields of `row`. A row with the same key is updated.
    pub(super) fn put(&self, table: &str, row: &impl Serialize) -> Result<()> {
        self.put_with(table, row, &[])
    }

    /// Like [`Db::put`], with `more` columns that the struct lacks.
    pub(super) fn put_with(
        &self,
        table: &str,
        row: &impl Serialize,
        more: &[(&str, &dyn rusqlite::ToSql)],
    ) -> Result<()> {
        let fields = serde_rusqlite::to_params_named(row)?;
        let fields = [&fields.to_slice(), more].concat();
        let columns: Vec<&str> = fields
            .iter()
            .map(|(name, _)| name.trim_start_matches(':'))
            .collect();
        let values = rusqlite::params_from_iter(fields.iter().map(|(_, value)| value));
        self.connection
            .prepare_cached(&upsert(table, &columns))?
            .execute(values)?;
        Ok(())
    }

    pub(super) fn get<T: DeserializeOwned>(
        &self,
        sql: &str,
        params: impl Params,
    ) -> Result<Vec<T>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let columns = serde_rusqlite::columns_from_statement(&statement);
        let parse = |row: &rusqlite::Row| {
            serde_rusqlite::from_row_with_columns(row, &columns).with_context(|| {
                format!(
                    "{} holds a row that wasmdig did not write",
                    self.path.display()
                )
            })
        };
        statement.query_and_then(params, parse)?.collect()
    }
}

pub(super) fn insert(table: &str, columns: &[&str]) -> String {
    format!(
        "INSERT INTO {table} ({}) VALUES ({})",
        columns.join(", "),
        vec!["?"; columns.len()].join(", ")
    )
}

pub(super) fn upsert(table: &str, columns: &[&str]) -> String {
    format!(
        "{} ON CONFLICT DO UPDATE SET ({}) = (excluded.{})",
        insert(table, columns),
        columns.join(", "),
        columns.join(", excluded.")
    )
}
