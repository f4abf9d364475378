//! Storing runs, samples and summaries. Callers group these in [`Db::transaction`].

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{ToSql, params};
use serde::Serialize;
use serde_json::json;

use super::{Db, redact};
use crate::{
    model::{
        digest::Sha256,
        names::Named,
        record::{
            Caveat, Dated, EngineIdentity, Host, Probe, Run, RunData, Sample, Series, Status,
        },
    },
    sys::{progress::Progress, redact::Redactor},
};

/// What a process was started with.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Command {
    pub command: Vec<String>,
    pub environment: BTreeMap<String, String>,
}

impl Db {
    /// Warns if the database knows other hardware by this host's name, as their figures would join
    /// one line.
    pub fn check_host(&self, host: &Host, progress: &dyn Progress) -> Result<()> {
        let hardware = |host: &Host| {
            format!(
                "{} with {} cores on {}",
                host.cpu, host.cores, host.platform
            )
        };
        let clashes = |known: &Host| known.host == host.host && hardware(known) != hardware(host);
        if let Some(known) = self.hosts()?.into_iter().find(clashes) {
            progress.warn(&format!(
                "the host {} is both {} and {}, so its figures mix hardware; give each machine \
                 its own --host",
                host.host,
                hardware(&known),
                hardware(host)
            ));
        }
        Ok(())
    }

    pub fn put_series(&self, series: &Series, host: &Host) -> Result<()> {
        self.put("raw_hosts", host)?;
        let row = json!({
            "series": series.id(),
            "kind": series.kind,
            "suite": series.suite,
            "selection": series.selection,
            "options": series.options.join(","),
            "copies": series.copies,
            "benchmarks": series.benchmarks.len(),
            "reference": series.reference,
            "measure": series.measure,
            "arguments": series.arguments,
            "definition": redact::definition_of(series)?,
        });
        self.put("raw_series", &row)?;
        // A new series has no summaries to bring up to date.
        self.mark_summarised(&series.id(), "IGNORE")
    }

    /// The next value for a column that orders rows by time. It follows the clock, so that merged
    /// databases interleave, but it never goes back.
    fn next_in_time(&self, table: &str, column: &str) -> Result<i64> {
        let sql = format!("SELECT max(?, coalesce(max({column}), 0) + 1) FROM {table}");
        let now = Timestamp::now().as_millisecond();
        Ok(self.connection.query_one(&sql, [now], |row| row.get(0))?)
    }

    /// Stores a run's own fields, and makes it the latest run.
    pub fn put_run(&self, run: &mut Run) -> Result<()> {
        run.ordinal = self.next_in_time("raw_runs", "ordinal")?;
        self.put("raw_runs", run)
    }

    /// Stores a new run, with the samples that are known before any process.
    pub fn put_run_data(&self, data: &mut RunData, redactor: &Redactor) -> Result<()> {
        self.put_run(&mut data.run)?;
        let run: [(&str, &dyn ToSql); 1] = [("run", &data.run.id)];
        for participant in &data.participants {
            self.put_engine(&participant.engine, redactor)?;
            let row = json!({
                "engine": participant.engine.id(),
                "feature_set": participant.feature_set,
                "is_neighbour": participant.is_neighbour,
            });
            self.put_with("raw_points", &row, &run)?;
        }
        for module in &data.modules {
            self.put_with("raw_modules", module, &run)?;
        }
        for compilation in &data.compilations {
            self.put_with("raw_compilations", compilation, &run)?;
        }
        self.put_caveats(data.run.id, &data.caveats)?;
        for sample in &data.samples {
            self.put_sample(data.run.id, sample, None, false, redactor)?;
        }
        Ok(())
    }

    pub fn put_caveats(&self, run: i64, caveats: &[Caveat]) -> Result<()> {
        for caveat in caveats {
            let row = json!({
                "run": run,
                "engine": caveat.engine,
                "benchmark": caveat.benchmark.as_deref().unwrap_or_default(),
                "module": caveat.module.unwrap_or_default(),
                "text": caveat.text,
            });
            self.put("raw_caveats", &row)?;
        }
        Ok(())
    }

    fn put_engine(&self, engine: &EngineIdentity, redactor: &Redactor) -> Result<()> {
        let id = engine.id();
        let shown = EngineIdentity {
            recipe: redact::recipe(&engine.recipe, id, redactor.clone()),
            ..engine.clone()
        };
        self.put_with("raw_engines", &shown, &[("id", &id)])
    }

    /// Stores a command without what is private in it, and gives its id.
    pub fn put_command(&self, command: &Command, redactor: &Redactor) -> Result<i64> {
        let command = command.redacted(&command.with_folders(redactor));
        let id = Sha256::of_value(&command).id();
        let row = (
            id,
            serde_json::to_string(&command.command)?,
            serde_json::to_string(&command.environment)?,
        );
        self.connection
            .prepare_cached("INSERT OR IGNORE INTO raw_commands VALUES (?, ?, ?)")?
            .execute(row)?;
        Ok(id)
    }

    /// A sample that is `superseded` is kept, but enters no figure. Its command comes with the id
    /// that [`Self::put_command`] gave.
    pub fn put_sample(
        &self,
        run: i64,
        sample: &Sample,
        command: Option<(i64, &Command)>,
        superseded: bool,
        redactor: &Redactor,
    ) -> Result<()> {
        let redacted = |message: &str| match command {
            Some((_, command)) => command.with_folders(redactor).text(message),
            None => redactor.text(message),
        };
        let mut statement = self.connection.prepare_cached(
            "INSERT INTO raw_samples (
                 run, seq, engine, benchmark, module, round, slot, method, superseded, status,
                 message, ns_per_op, cold_ns, settled, tick_ns, wall_ns, cpu_ns, max_rss_kib,
                 command, metrics, batches, output, measured_s)
             VALUES (?1, (SELECT coalesce(max(seq), 0) + 1 FROM raw_samples WHERE run = ?1),
                 ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, unixepoch())",
        )?;
        let timing = sample.outcome.as_ref().ok();
        let failure = sample.failure();
        let metrics = timing
            .map(|timing| &timing.metrics)
            .filter(|all| !all.is_empty());
        let batches = Some(&sample.batches).filter(|all| !all.is_empty());
        statement.execute(params![
            run,
            sample.engine,
            sample.benchmark,
            sample.module,
            sample.round,
            sample.slot.name(),
            sample.method.name(),
            superseded,
            failure.map_or(Status::Ok, |failure| failure.status).name(),
            failure.map(|failure| redacted(&failure.message)),
            timing.map(|timing| timing.ns_per_op),
            timing.and_then(|timing| timing.cold_ns),
            timing.map(|timing| timing.settled),
            timing.and_then(|timing| timing.tick_ns),
            sample.usage.map(|usage| usage.wall_ns),
            sample.usage.map(|usage| usage.cpu_ns),
            sample.usage.map(|usage| usage.max_rss_kib),
            command.map(|(id, _)| id),
            metrics.map(serde_json::to_string).transpose()?,
            batches.map(serde_json::to_string).transpose()?,
            timing.and_then(|timing| timing.output.as_ref()),
        ])?;
        Ok(())
    }

    /// Adds a metric to the samples of an engine, a module, a benchmark and a round.
    pub fn put_metric(
        &self,
        run: i64,
        (engine, module, benchmark, round): (i64, i64, &str, u32),
        name: &str,
        value: f64,
    ) -> Result<()> {
        self.connection.execute(
            "UPDATE raw_samples SET metrics = json_patch(coalesce(metrics, '{}'), json_object(?, ?))
             WHERE (run, engine, module, benchmark, round) = (?, ?, ?, ?, ?)",
            params![name, value, run, engine, module, benchmark, round],
        )?;
        Ok(())
    }

    /// Sets aside what an interrupted visit to a benchmark had stored.
    pub fn supersede(&self, run: i64, round: u32, benchmark: &str) -> Result<()> {
        self.connection.execute(
            "UPDATE raw_samples SET superseded = 1 WHERE run = ? AND round = ? AND benchmark = ?",
            params![run, round, benchmark],
        )?;
        Ok(())
    }

    /// Adds to a run's warnings.
    pub fn put_warnings(&self, run: i64, warnings: &[String], redactor: &Redactor) -> Result<()> {
        let sql = "UPDATE raw_runs SET warnings = concat_ws(char(10), warnings, ?1)
                   WHERE id = ?2 AND NOT instr(coalesce(warnings, ''), ?1)";
        for warning in warnings {
            self.connection
                .execute(sql, params![redactor.without_paths(warning), run])?;
        }
        Ok(())
    }

    pub(super) fn put_exclusion(&self, run: i64, reason: Option<&str>) -> Result<()> {
        let row = json!({
            "run": run,
            "excluded": reason.is_some(),
            "reason": reason,
            "decided_ms": self.next_in_time("raw_exclusions", "decided_ms")?,
        });
        self.put("raw_exclusions", &row)
    }

    pub fn put_dates(&self, series: &str, dates: &[Dated]) -> Result<()> {
        let asked_ms = self.next_in_time("raw_dates", "asked_ms")?;
        let more: [(&str, &dyn ToSql); 2] = [("series", &series), ("asked_ms", &asked_ms)];
        dates
            .iter()
            .try_for_each(|dated| self.put_with("raw_dates", dated, &more))
    }

    pub fn put_probe(&self, host: &str, probe: &Probe, redactor: &Redactor) -> Result<()> {
        let row = json!({
            "host": host,
            "engine": probe.engine,
            "feature": probe.feature,
            "supported": probe.refusal.is_none(),
            "message": probe.refusal.as_ref().map(|message| redactor.text(message)),
        });
        self.put("raw_probes", &row)
    }
}
