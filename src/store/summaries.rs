//! The summary tables, which are computed from the samples and can always be rebuilt.

use anyhow::Result;

use super::Db;
use crate::{
    analysis::{
        RunResults,
        figures::{ConfigurationKey, Control, Figures, Row, Visitor},
        measure_rows::ChangeRow,
        pairs::{self, VersionPair},
        {self},
    },
    model::record::{Run, Series},
};

struct Writer<'a> {
    db: &'a Db,
    series: &'a str,
}

impl Visitor for Writer<'_> {
    fn visit<T: Row>(&mut self, rows: &mut Vec<T>) -> Result<()> {
        let table = format!("sum_{}", T::VIEW);
        self.db.connection.execute(
            &format!("DELETE FROM {table} WHERE series = ?"),
            [self.series],
        )?;
        rows.iter().try_for_each(|row| self.db.put(&table, row))
    }
}

struct Reader<'a> {
    db: &'a Db,
    series: &'a str,
    host: &'a str,
}

impl Visitor for Reader<'_> {
    fn visit<T: Row>(&mut self, rows: &mut Vec<T>) -> Result<()> {
        let select = format!("SELECT * FROM sum_{} WHERE series = ?", T::VIEW);
        // A control belongs to a run, and names no host.
        *rows = if T::VIEW == Control::VIEW {
            self.db.get(&select, [self.series])?
        } else {
            self.db
                .get(&format!("{select} AND host = ?"), [self.series, self.host])?
        };
        Ok(())
    }
}

impl Db {
    /// The results of the runs of a series that count, oldest first.
    pub fn results(&self, series: &Series) -> Result<Vec<RunResults>> {
        self.results_where(series, |_| true)
    }

    /// Like [`Db::results`], for those of the runs that are `wanted`.
    pub fn results_where(
        &self,
        series: &Series,
        wanted: impl Fn(&Run) -> bool,
    ) -> Result<Vec<RunResults>> {
        let runs = self.runs(&series.id())?.into_iter();
        runs.filter(|run| run.finished_at.is_some() && wanted(run))
            .map(|run| Ok(RunResults::new(series, self.run_data(run)?)))
            .collect()
    }

    /// The summaries of one series on one host.
    pub fn figures(&self, series: &str, host: &str) -> Result<Figures> {
        let mut figures = Figures::default();
        figures.visit(&mut Reader {
            db: self,
            series,
            host,
        })?;
        Ok(figures)
    }

    /// The changes along a series' lines if only the versions that are `wanted` are looked at.
    pub fn changes_among(
        &self,
        series: &Series,
        wanted: &dyn Fn(&ConfigurationKey) -> bool,
    ) -> Result<Vec<ChangeRow>> {
        let dates = self.dates(&series.id())?;
        Ok(analysis::changes_among(
            series,
            self.results(series)?,
            &dates,
            wanted,
        ))
    }

    /// The change between each two versions that are `wanted`, overall and on each benchmark.
    pub fn pairs(
        &self,
        series: &Series,
        wanted: &[[&ConfigurationKey; 2]],
    ) -> Result<Vec<Option<VersionPair>>> {
        Ok(pairs::between(series, self.results(series)?, wanted))
    }

    /// The versions of a series on one host, with or without a figure.
    pub fn places(&self, series: &str, host: &str) -> Result<Vec<ConfigurationKey>> {
        self.get(
            "SELECT * FROM sum_measures WHERE series = ? AND host = ?",
            [series, host],
        )
    }

    /// Rebuilds a series' summaries from its samples. The caller holds a transaction.
    pub fn summarise(&self, id: &str) -> Result<()> {
        let series = self.series(id)?;
        let mut figures = analysis::summarise(&series, self.results(&series)?, &self.dates(id)?);
        figures.visit(&mut Writer {
            db: self,
            series: id,
        })?;
        self.mark_summarised(id, "REPLACE")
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
            self.put_exclusion(run.id, reason)?;
            self.summarise(&run.series)?;
            Ok(run)
        })
    }
}
