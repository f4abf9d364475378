//! Users' own SQL, which may only read.

use anyhow::{Result, anyhow, ensure};
use rusqlite::{
    ErrorCode,
    functions::FunctionFlags,
    hooks::{AuthAction, AuthContext, Authorization},
    types::ValueRef,
};
use serde_json::Value;

use super::{Db, explain, view_names};
use crate::model::names::nearest;

const READ_ONLY: &str = "`sql` only reads: it runs one SELECT, and no write, ATTACH, VACUUM or setting. To set a run aside, use `wasmdig runs exclude`";
const READING_PRAGMAS: [&str; 7] = [
    "table_info",
    "table_xinfo",
    "table_list",
    "integrity_check",
    "quick_check",
    "foreign_key_check",
    "function_list",
];

fn authorise(request: AuthContext) -> Authorization {
    match request.action {
        AuthAction::Select
        | AuthAction::Read { .. }
        | AuthAction::Function { .. }
        | AuthAction::Recursive => Authorization::Allow,
        AuthAction::Pragma { pragma_name, .. }
            if READING_PRAGMAS.contains(&pragma_name.to_lowercase().as_str()) =>
        {
            Authorization::Allow
        }
        AuthAction::Pragma {
            pragma_name: "user_version" | "journal_mode",
            pragma_value: None,
        } => Authorization::Allow,
        _ => Authorization::Deny,
    }
}

fn to_json(cell: ValueRef) -> Value {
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

type Function = fn(f64) -> f64;

impl Db {
    /// Runs `sql`, gives its columns to `begin`, and then streams its rows to `row` along with what
    /// `begin` returned.
    pub fn query<W>(
        mut self,
        sql: &str,
        begin: impl FnOnce(Vec<String>) -> Result<W>,
        mut row: impl FnMut(&mut W, Vec<Value>) -> Result<()>,
    ) -> Result<W> {
        // The bundled SQLite has no mathematics, and geometric means need some.
        let pure = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
        let finite = |value: Option<f64>| value.filter(|value| value.is_finite());
        let functions: [(&str, Function); 5] = [
            ("ln", f64::ln),
            ("exp", f64::exp),
            ("sqrt", f64::sqrt),
            ("log2", f64::log2),
            ("log10", f64::log10),
        ];
        for (name, function) in functions {
            self.connection
                .create_scalar_function(name, 1, pure, move |call| {
                    Ok(finite(call.get::<Option<f64>>(0)?.map(function)))
                })?;
        }
        self.connection
            .create_scalar_function("pow", 2, pure, move |call| {
                Ok(finite(
                    call.get::<Option<f64>>(0)?
                        .zip(call.get(1)?)
                        .map(|(base, power)| base.powf(power)),
                ))
            })?;
        self.connection.authorizer(Some(authorise))?;

        let mut statement = self
            .connection
            .prepare(sql)
            .map_err(|error| self.mistake(sql, error))?;
        ensure!(statement.readonly(), READ_ONLY);
        ensure!(statement.column_count() > 0, READ_ONLY);
        let columns: Vec<String> = statement.column_names().map(str::to_owned).collect();
        let width = columns.len();
        let (mut rows, mut sink) = (statement.query([])?, begin(columns)?);
        while let Some(found) = rows.next().map_err(|error| self.mistake(sql, error))? {
            row(
                &mut sink,
                (0..width)
                    .map(|index| to_json(found.get_ref_unwrap(index)))
                    .collect(),
            )?;
        }
        Ok(sink)
    }

    fn columns_of(&self, view: &str) -> Vec<String> {
        let names =
            |statement: rusqlite::Statement| statement.column_names().map(str::to_owned).collect();
        self.connection
            .prepare(&format!("SELECT * FROM {view}"))
            .map(names)
            .unwrap_or_default()
    }

    /// SQLite's complaint, with the views or columns on offer.
    fn mistake(&self, sql: &str, error: rusqlite::Error) -> anyhow::Error {
        use ErrorCode::{DatabaseBusy, DatabaseCorrupt, DiskFull, NotADatabase, SystemIoFailure};
        if matches!(
            error.sqlite_error_code(),
            Some(DatabaseBusy | DatabaseCorrupt | DiskFull | NotADatabase | SystemIoFailure)
        ) {
            return explain(error.into(), &self.path);
        }
        let message = match &error {
            rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
            rusqlite::Error::MultipleStatement => return anyhow!("give one statement at a time"),
            other => other.to_string(),
        };
        if error.sqlite_error_code() == Some(ErrorCode::AuthorizationForStatementDenied)
            || message.contains("not authorized")
            || message.starts_with("cannot modify")
        {
            return anyhow!(READ_ONLY);
        }
        if message.starts_with("SQL is empty") {
            return anyhow!("the query is empty; try `SELECT * FROM trend`");
        }
        let mut views = view_names();
        views.sort_unstable();
        if let Some(table) = message.strip_prefix("no such table: ") {
            return anyhow!(
                "{message}; the views are {}{}",
                views.join(", "),
                nearest(table, views.clone())
                    .map_or(String::new(), |view| format!(". Did you mean `{view}`?"))
            );
        }
        let lower = sql.to_lowercase();
        let named: Vec<&str> = views
            .iter()
            .copied()
            .filter(|view| {
                lower
                    .split(|c: char| !c.is_alphanumeric() && c != '_')
                    .any(|word| word == *view)
            })
            .collect();
        match message.strip_prefix("no such column: ") {
            Some(column) if !named.is_empty() => {
                let offers: Vec<Vec<String>> =
                    named.iter().map(|view| self.columns_of(view)).collect();
                let guess = nearest(
                    column.rsplit('.').next().unwrap_or(column),
                    offers.iter().flatten().map(String::as_str),
                );
                let lists: String = named
                    .iter()
                    .zip(&offers)
                    .map(|(view, columns)| format!("\n  {view} has {}", columns.join(", ")))
                    .collect();
                anyhow!(
                    "{message}{}{lists}",
                    guess.map_or(String::new(), |name| format!(". Did you mean `{name}`?"))
                )
            }
            _ => anyhow!("{message}; the views are {}", views.join(", ")),
        }
    }
}
