//! Results from the stored samples, and the summary tables that hold them for the views.

use std::{collections::HashMap, rc::Rc};

use anyhow::{Context, Result};
use rusqlite::{
    Statement,
    types::{ToSqlOutput, ValueRef},
};
use serde_json::{Value, json};

use super::{
    Db, rows,
    views::{self, Fields, VIEWS},
};
use crate::{
    analysis::{self, Results, RunResults},
    model::{
        measure::Measure,
        record::{Kind, Run, Series},
    },
    sys::redact::Redactor,
};

fn sql_value(value: &Value) -> ToSqlOutput<'_> {
    ToSqlOutput::Borrowed(match value {
        Value::Bool(is) => ValueRef::Integer(i64::from(*is)),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => ValueRef::Integer(whole),
            None => number.as_f64().map_or(ValueRef::Null, ValueRef::Real),
        },
        Value::String(text) => ValueRef::Text(text.as_bytes()),
        _ => ValueRef::Null,
    })
}

/// Adds rows to one summary table.
struct Inserter<'a> {
    columns: Vec<String>,
    statement: Statement<'a>,
}

impl Inserter<'_> {
    /// Each column is taken from the last of `parts` that has it.
    fn insert(&mut self, parts: &[&Fields]) -> Result<()> {
        for (column, index) in self.columns.iter().zip(1..) {
            let value = parts.iter().rev().find_map(|part| part.get(column));
            let value = value.with_context(|| format!("no figure fills the column {column}"))?;
            self.statement.raw_bind_parameter(index, sql_value(value))?;
        }
        self.statement.raw_execute()?;
        Ok(())
    }
}

impl Db {
    /// The runs of a series that count and are `wanted`, oldest first.
    pub fn run_results(
        &self,
        series: &Series,
        wanted: impl Fn(&Run) -> bool,
    ) -> Result<Vec<RunResults>> {
        let runs = self.runs(&series.id())?.into_iter();
        runs.filter(|run| run.finished_at.is_some() && wanted(run))
            .map(|run| Ok(RunResults::of_finished(series, self.run_data(run)?)))
            .collect()
    }

    /// The results of a series on each host, computed from its samples.
    pub fn results(&self, series: &Series) -> Result<Vec<Results>> {
        let runs = self.run_results(series, |_| true)?;
        let mut all = Results::of(series, runs, &self.dates(&series.id())?);
        if series.kind == Kind::Run && all.iter().any(Results::times_whole_programs) {
            for total in self.results(&series.clone().measuring(Measure::Total))? {
                if let Some(of_time) = all.iter_mut().find(|one| one.host == total.host) {
                    of_time.total = Some(Rc::new(total));
                }
            }
        }
        Ok(all)
    }

    /// Its results under one host's name, or under the names of the hosts of some shards.
    pub fn results_on(&self, series: &Series, host: &str) -> Result<Results> {
        let own = self
            .results(series)?
            .into_iter()
            .find(|one| one.host == host);
        Ok(own.unwrap_or_else(|| Results::empty(series, host)))
    }

    /// Removes a series from a summary table, and readies the table for its new rows.
    fn clear(&self, view: &str, series: &str) -> Result<Inserter<'_>> {
        let table = format!("sum_{view}");
        let delete = format!("DELETE FROM {table} WHERE series = ?");
        self.connection.execute(&delete, [series])?;
        let select = self.connection.prepare(&format!("SELECT * FROM {table}"))?;
        let columns: Vec<&str> = select.column_names().collect();
        Ok(Inserter {
            statement: self.connection.prepare(&rows::insert(&table, &columns))?,
            columns: columns.into_iter().map(str::to_owned).collect(),
        })
    }

    /// Stores the engine whose samples carry each date, which the view `results` dates them by.
    fn put_dated_engines(&self, id: &str, all: &[Results]) -> Result<()> {
        let mut table = self.clear("dates", id)?;
        for dated in self.dates(id)? {
            let mut successors = all.iter().flat_map(|results| &results.successors);
            let successor = successors.find(|(other, _)| *other == dated);
            let engine = successor.map_or(dated.engine, |(_, engine)| *engine);
            let own = json!({ "series": id, "engine": engine });
            table.insert(&[&views::row([json!(dated), own])])?;
        }
        Ok(())
    }

    /// Rebuilds a series' summaries from its samples. The caller holds a transaction.
    pub fn summarise(&self, id: &str) -> Result<()> {
        let series = self.series(id)?;
        let all = self.results(&series)?;
        let mut tables = HashMap::new();
        for view in VIEWS {
            tables.insert(view, self.clear(view, id)?);
        }
        for results in &all {
            views::write(results, &mut |view, parts| {
                let table = tables.get_mut(view).expect("every view has a table");
                table.insert(parts)
            })?;
        }
        self.put_dated_engines(id, &all)?;
        if series.measure == Measure::Total {
            self.summarise_times_of(&series)?;
        }
        self.mark_summarised(id, "REPLACE")
    }

    /// Rebuilds the summaries of each series of `time` whose ranks may go by this one of `total`.
    fn summarise_times_of(&self, total: &Series) -> Result<()> {
        let sql =
            "SELECT series FROM raw_series WHERE suite = ? AND measure = 'time' AND kind = 'run'";
        for id in self.get::<String>(sql, [&total.suite])? {
            if self.series(&id)?.measuring(Measure::Total).id() == total.id() {
                self.summarise(&id)?;
            }
        }
        Ok(())
    }

    /// Records that a series' summaries are those of this version of the analysis.
    pub(super) fn mark_summarised(&self, id: &str, on_conflict: &str) -> Result<()> {
        let sql = format!("INSERT OR {on_conflict} INTO sum_analysis VALUES (?, ?)");
        self.connection.execute(&sql, (id, analysis::VERSION))?;
        Ok(())
    }

    /// The series whose summaries were made by an earlier version of the analysis.
    pub(super) fn outdated_series(&self) -> Result<Vec<String>> {
        let sql = "SELECT series FROM raw_series LEFT JOIN sum_analysis USING (series)
                   WHERE coalesce(version, 0) < ?";
        self.get(sql, [analysis::VERSION])
    }

    /// Excludes a run for a reason, or with none takes it back in.
    pub fn set_excluded(&self, typed: &str, reason: Option<&str>) -> Result<Run> {
        self.transaction(|| {
            let run = self.run_named(typed)?;
            let reason = reason.map(|reason| Redactor::default().without_paths(reason));
            self.put_exclusion(run.id, reason.as_deref())?;
            self.summarise(&run.series)?;
            Ok(run)
        })
    }
}
