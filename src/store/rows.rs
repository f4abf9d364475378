//! Moving structs in and out of tables by their field names.

use anyhow::{Context, Result};
use rusqlite::{
    Params,
    types::{Value as Sql, ValueRef},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::Db;

pub(super) fn to_json(cell: ValueRef) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        ValueRef::Blob(bytes) => bytes
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect::<String>()
            .into(),
    }
}

fn to_sql(value: Value) -> Sql {
    match value {
        Value::Null => Sql::Null,
        Value::Bool(flag) => Sql::Integer(flag.into()),
        Value::Number(number) => number
            .as_i64()
            .map(Sql::Integer)
            .or(number.as_f64().map(Sql::Real))
            .unwrap_or(Sql::Null),
        Value::String(text) => Sql::Text(text),
        nested => Sql::Text(nested.to_string()),
    }
}

impl Db {
    /// Stores the fields of `row` and of `more`. A row with the same key is updated.
    pub(super) fn put(
        &self,
        table: &str,
        row: &impl Serialize,
        more: &[(&str, Value)],
    ) -> Result<()> {
        let mut fields: Map<String, Value> = match serde_json::to_value(row)? {
            Value::Object(fields) => fields,
            _ => Map::new(),
        };
        fields.extend(
            more.iter()
                .map(|(name, value)| ((*name).to_owned(), value.clone())),
        );
        let columns: Vec<&str> = fields.keys().map(String::as_str).collect();
        let mut statement = self.connection.prepare_cached(&upsert(table, &columns))?;
        statement.execute(rusqlite::params_from_iter(fields.into_values().map(to_sql)))?;
        Ok(())
    }

    pub(super) fn get<T: DeserializeOwned>(
        &self,
        sql: &str,
        params: impl Params,
    ) -> Result<Vec<T>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let columns: Vec<String> = statement.column_names().map(str::to_owned).collect();
        let (mut rows, mut all) = (statement.query(params)?, Vec::new());
        while let Some(row) = rows.next()? {
            let fields = columns
                .iter()
                .enumerate()
                .map(|(index, name)| (name.as_str(), to_json(row.get_ref_unwrap(index))));
            let parsed = T::deserialize(
                serde::de::value::MapDeserializer::<_, serde_json::Error>::new(fields),
            );
            all.push(parsed.with_context(|| {
                format!(
                    "{} holds a row that wasmdig did not write",
                    self.path.display()
                )
            })?);
        }
        Ok(all)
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
