//! Storing runs, samples and summaries. Callers group these in [`Db::transaction`].

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{ToSql, params};
use serde::Serialize;

use super::Db;
use crate::{
    model::{
        digest::Sha256,
        names::Named,
        record::{Dated, EngineIdentity, Host, Probe, RunData, Sample, Series, Status},
    },
    sys::progress::Progress,
};

/// What a process was started with.
#[derive(Debug, Clone, Serialize)]
pub struct Command {
    pub command: Vec<String>,
    pub environment: BTreeMap<String, String>,
}

impl Db {
    /// Warns if the database knows other hardware by this host's name, as their figures would join one line.
    pub fn check_host(&self, host: &Host, progress: &dyn Progress) -> Result<()> {
        let hardware = |host: &Host| {
            format!(
                "{} with {} cores on {}",
                host.cpu, host.cores, host.platform
            )
        };
        if let Some(known) = self
            .hosts()?
            .iter()
            .find(|known| known.host == host.host && hardware(known) != hardware(host))
        {
            progress.warn(&format!("the host {} is both {} and {}, so its figures mix hardware; give each machine its own --host", host.host, hardware(known), hardware(host)));
        }
        Ok(())
    }

    pub fn put_series(&self, series: &Series, host: &Host) -> Result<()> {
        self.put("raw_hosts", host)?;
        let row = serde_json::json!({
            "series": series.id(), "kind": series.kind, "suite": series.suite, "selection": series.selection,
            "options": series.options.join(","), "copies": series.copies, "benchmarks": series.benchmarks.len(),
            "reference": series.reference, "definition": serde_json::to_string(series)?,
        });
        self.put("raw_series", &row)?;
        // A new series has no summaries to bring up to date.
        self.mark_summarised(&series.id(), "IGNORE")
    }

    /// Stores a new run, with the samples that are known before any process.
    pub fn put_run(&self, data: &RunData) -> Result<()> {
        let run: [(&str, &dyn ToSql); 1] = [("run", &data.run.id)];
        self.put("raw_runs", &data.run)?;
        for (engine, feature_set) in &data.points {
            self.put_engine(engine)?;
            self.put_with(
                "raw_points",
                &serde_json::json!({ "engine": engine.id(), "feature_set": feature_set }),
                &run,
            )?;
        }
        data.modules
            .iter()
            .try_for_each(|module| self.put_with("raw_modules", module, &run))?;
        data.compilations
            .iter()
            .try_for_each(|compilation| self.put_with("raw_compilations", compilation, &run))?;
        data.samples
            .iter()
            .try_for_each(|sample| self.put_sample(data.run.id, sample, None))
    }

    fn put_engine(&self, engine: &EngineIdentity) -> Result<()> {
        self.put_with("raw_engines", engine, &[("id", &engine.id())])
    }

    pub fn put_command(&self, command: &Command) -> Result<i64> {
        let id = Sha256::of_value(command).id();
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

    pub fn put_sample(&self, run: i64, sample: &Sample, command: Option<i64>) -> Result<()> {
        let mut statement = self.connection.prepare_cached(
            "INSERT INTO raw_samples (run, seq, engine, benchmark, module, round, slot, status, message, ns_per_op, cold_ns,
                 settled, wall_ns, cpu_ns, max_rss_kib, command, measured_s, metrics, batches)
             VALUES (?1, (SELECT coalesce(max(seq), 0) + 1 FROM raw_samples WHERE run = ?1),
                 ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, unixepoch(), ?, ?)",
        )?;
        let (timing, failure) = (sample.outcome.as_ref().ok(), sample.outcome.as_ref().err());
        statement.execute(params![
            run,
            sample.engine,
            sample.benchmark,
            sample.module,
            sample.round,
            sample.slot.name(),
            failure.map_or(Status::Ok, |failure| failure.status).name(),
            failure.map(|failure| &failure.message),
            timing.map(|timing| timing.ns_per_op),
            timing.and_then(|timing| timing.cold_ns),
            timing.map(|timing| timing.settled),
            sample.usage.map(|usage| usage.wall_ns),
            sample.usage.map(|usage| usage.cpu_ns),
            sample.usage.map(|usage| usage.max_rss_kib),
            command,
            timing
                .map(|timing| &timing.metrics)
                .filter(|metrics| !metrics.is_empty())
                .map(serde_json::to_string)
                .transpose()?,
            Some(&sample.batches)
                .filter(|batches| !batches.is_empty())
                .map(serde_json::to_string)
                .transpose()?,
        ])?;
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

    /// Opens a run again, for more rounds.
    pub fn extend_run(&self, run: i64, rounds: u32) -> Result<()> {
        self.connection.execute(
            "UPDATE raw_runs SET rounds = ?, finished_at = NULL WHERE id = ?",
            params![rounds, run],
        )?;
        Ok(())
    }

    pub fn finish_run(&self, run: i64, warnings: &[String]) -> Result<()> {
        let sql = "UPDATE raw_runs SET finished_at = coalesce(finished_at, strftime('%Y-%m-%dT%H:%M:%SZ')), warnings = coalesce(nullif(?, ''), warnings) WHERE id = ?";
        self.connection
            .execute(sql, params![warnings.join("\n"), run])?;
        Ok(())
    }

    pub(super) fn put_exclusion(&self, run: i64, reason: Option<&str>) -> Result<()> {
        let row = serde_json::json!({ "run": run, "excluded": reason.is_some(), "reason": reason, "decided_ms": Timestamp::now().as_millisecond() });
        self.put("raw_exclusions", &row)
    }

    pub fn put_date(&self, series: &str, dated: &Dated) -> Result<()> {
        self.put_with(
            "raw_dates",
            dated,
            &[
                ("series", &series),
                ("asked_ms", &Timestamp::now().as_millisecond()),
            ],
        )
    }

    pub fn put_probe(&self, host: &str, probe: &Probe) -> Result<()> {
        let row = serde_json::json!({
            "host": host, "engine": probe.engine, "feature": probe.feature, "supported": probe.refusal.is_none(), "message": probe.refusal,
        });
        self.put("raw_probes", &row)
    }
}
