//! Users' own SQL, which may only read.

use anyhow::{Result, anyhow, ensure};
use rusqlite::{
    Connection, ErrorCode,
    functions::FunctionFlags,
    hooks::{AuthAction, AuthContext, Authorization},
    types::ValueRef,
};
use serde_json::Value;

use super::{Db, explain, view_names};
use crate::model::names::suggestion;

const READ_ONLY: &str = "`sql` only reads: it runs one SELECT, and no write, ATTACH, VACUUM or \
                         setting. To set a run aside, use `wasmdig runs exclude`";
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

/// The bundled SQLite has no mathematics, and geometric means need some.
fn add_mathematics(connection: &Connection) -> rusqlite::Result<()> {
    type Function = fn(f64) -> f64;
    let functions: [(&str, Function); 5] = [
        ("ln", f64::ln),
        ("exp", f64::exp),
        ("sqrt", f64::sqrt),
        ("log2", f64::log2),
        ("log10", f64::log10),
    ];
    let pure = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    let finite = |value: Option<f64>| value.filter(|value| value.is_finite());
    for (name, function) in functions {
        connection.create_scalar_function(name, 1, pure, move |call| {
            let argument: Option<f64> = call.get(0)?;
            Ok(finite(argument.map(function)))
        })?;
    }
    connection.create_scalar_function("pow", 2, pure, move |call| {
        let base: Option<f64> = call.get(0)?;
        let power: Option<f64> = call.get(1)?;
        Ok(finite(
            base.zip(power).map(|(base, power)| base.powf(power)),
        ))
    })
}

/// Whether `name` is one of the words of a query.
fn mentions(sql: &str, name: &str) -> bool {
    sql.split(|c: char| !c.is_alphanumeric() && c != '_')
        .any(|word| word.eq_ignore_ascii_case(name))
}

impl Db {
    /// Runs `sql`, gives its columns to `begin`, and then streams its rows to `row` along with what
    /// `begin` returned.
    pub fn query<W>(
        mut self,
        sql: &str,
        begin: impl FnOnce(Vec<String>) -> Result<W>,
        mut row: impl FnMut(&mut W, Vec<Value>) -> Result<()>,
    ) -> Result<W> {
        // SQLite would end the query there.
        ensure!(
            !sql.contains('\0'),
            "the query holds a NUL byte; save it again as UTF-8"
        );
        add_mathematics(&self.connection)?;
        self.connection.authorizer(Some(authorise))?;
        let explain = |error| self.explain_query_error(sql, error);
        let mut statement = self.connection.prepare(sql).map_err(explain)?;
        let width = statement.column_count();
        ensure!(statement.readonly() && width > 0, READ_ONLY);
        let columns: Vec<String> = statement.column_names().map(str::to_owned).collect();
        let mut rows = statement.query([])?;
        let mut sink = begin(columns)?;
        while let Some(found) = rows.next().map_err(explain)? {
            let cells = (0..width).map(|index| to_json(found.get_ref_unwrap(index)));
            row(&mut sink, cells.collect())?;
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

    /// The nearest to an unknown column, and then the columns of each of `views` on a line.
    fn column_advice(&self, column: &str, views: &[&str]) -> String {
        let mut known = Vec::new();
        let mut lists = String::new();
        for view in views {
            let columns = self.columns_of(view);
            lists += &format!("\n  {view} has {}", columns.join(", "));
            known.extend(columns);
        }
        let unqualified = column.rsplit('.').next().unwrap_or(column);
        suggestion(unqualified, known.iter().map(String::as_str)) + &lists
    }

    /// SQLite's complaint, with the views or columns on offer.
    fn explain_query_error(&self, sql: &str, error: rusqlite::Error) -> anyhow::Error {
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
        if message.contains(['“', '”', '‘', '’']) {
            return anyhow!("{message}; retype the curly quotes as plain ones");
        }
        let mut views = view_names();
        views.sort_unstable();
        let mut mentioned = views.clone();
        mentioned.retain(|view| mentions(sql, view));
        if let Some(column) = message.strip_prefix("no such column: ")
            && !mentioned.is_empty()
        {
            return anyhow!("{message}{}", self.column_advice(column, &mentioned));
        }
        let guess = message
            .strip_prefix("no such table: ")
            .map(|table| suggestion(table, views.clone()))
            .unwrap_or_default();
        anyhow!("{message}; the views are {}{guess}", views.join(", "))
    }
}
