//! Reading runs, samples and summaries back.

use anyhow::{Context, Result, ensure};
use rusqlite::params;
use serde::Deserialize;

use super::Db;
use crate::{
    analysis::figures::Row,
    model::{
        feature::FeatureSet,
        record::{
            Dated, EngineIdentity, Failure, Host, Run, RunData, Sample, Series, Status, Timing,
            Usage,
        },
        selection::Shard,
    },
};

const NOT_EXCLUDED: &str = "r.id NOT IN (SELECT run FROM raw_exclusions WHERE excluded)";

/// A point that a finished run holds, and how thoroughly that run measured.
#[derive(Debug, Clone, Deserialize)]
pub struct Stored {
    #[serde(flatten)]
    pub engine: EngineIdentity,
    pub feature_set: FeatureSet,
    pub rounds: u32,
    pub precision: Option<f64>,
    /// The timeout that some of its processes, or of the reference's, ran into.
    pub timed_out_s: Option<f64>,
    /// Of a failure of the whole engine.
    pub status: Option<Status>,
}

/// A series as measured on a host, or on several as shards.
#[derive(Debug, Clone, Deserialize)]
pub struct SeriesRow {
    pub series: String,
    pub host: String,
    pub suite: String,
    pub last_run: String,
}

#[derive(Deserialize)]
struct Point {
    #[serde(flatten)]
    engine: EngineIdentity,
    feature_set: FeatureSet,
}

fn sample(row: &rusqlite::Row) -> Result<Sample> {
    let outcome = match row.get_ref(5)?.as_str()?.parse()? {
        Status::Ok => {
            let metrics = row
                .get_ref(10)?
                .as_str_or_null()?
                .map(serde_json::from_str)
                .transpose()?
                .unwrap_or_default();
            Ok(Timing {
                ns_per_op: row.get(7)?,
                cold_ns: row.get(8)?,
                settled: row.get(9)?,
                metrics,
            })
        }
        status => Err(Failure {
            status,
            message: row.get(6)?,
        }),
    };
    let usage = match row.get(11)? {
        Some(wall_ns) => Some(Usage {
            wall_ns,
            cpu_ns: row.get(12)?,
            max_rss_kib: row.get(13)?,
        }),
        None => None,
    };
    let slot = row.get_ref(4)?.as_str()?.parse()?;
    Ok(Sample {
        engine: row.get(0)?,
        benchmark: row.get(1)?,
        module: row.get(2)?,
        round: row.get(3)?,
        slot,
        outcome,
        usage,
        batches: Vec::new(),
    })
}

impl Db {
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self
            .connection
            .query_one("SELECT NOT EXISTS (SELECT 1 FROM raw_runs)", [], |row| {
                row.get(0)
            })?)
    }

    pub fn series(&self, id: &str) -> Result<Series> {
        let definition: String = self.connection.query_one(
            "SELECT definition FROM raw_series WHERE series = ?",
            [id],
            |row| row.get(0),
        )?;
        serde_json::from_str(&definition)
            .with_context(|| format!("series {id} in {} is damaged", self.path.display()))
    }

    /// The series that have figures, the fullest first, and then the newest.
    pub fn series_with_figures(&self) -> Result<Vec<SeriesRow>> {
        self.get(
            "SELECT series, host, suite, max(run_id) AS last_run FROM sum_by_version
             GROUP BY series, host ORDER BY sum(benchmarks) DESC, last_run DESC",
            [],
        )
    }

    /// The name under which a host's shard of a snapshot stands: those of all the hosts that it adds up with.
    pub fn label_of(&self, series: &str, host: &str) -> Result<String> {
        let sql = "SELECT coalesce((SELECT host FROM sum_by_version WHERE series = ?1 AND instr('+' || host || '+', '+' || ?2 || '+')
                       ORDER BY run_id DESC LIMIT 1), ?2)";
        Ok(self
            .connection
            .query_one(sql, [series, host], |row| row.get(0))?)
    }

    pub fn hosts(&self) -> Result<Vec<Host>> {
        self.get("SELECT * FROM raw_hosts ORDER BY host", [])
    }

    /// The finished runs of a series that are not excluded, oldest first.
    pub fn counted_runs(&self, series: &str) -> Result<Vec<Run>> {
        self.get(&format!("SELECT * FROM raw_runs r WHERE series = ? AND finished_at IS NOT NULL AND {NOT_EXCLUDED} ORDER BY run_id"), [series])
    }

    /// The latest run that set out to measure this plan, unless it is excluded.
    pub fn run_with_plan(&self, plan: &str) -> Result<Option<Run>> {
        let sql = format!(
            "SELECT * FROM (SELECT * FROM raw_runs WHERE plan = ? ORDER BY run_id DESC LIMIT 1) r WHERE {NOT_EXCLUDED}"
        );
        Ok(self.get(&sql, [plan])?.pop())
    }

    /// The run whose id is or begins with `typed`, or the latest for `last`.
    pub fn run_named(&self, typed: &str) -> Result<Run> {
        let mut runs: Vec<Run> = self.get("SELECT * FROM raw_runs ORDER BY run_id", [])?;
        if typed != "last" {
            // An unset shell variable must not name the only run.
            runs.retain(|run| !typed.is_empty() && run.run_id.starts_with(typed));
            ensure!(
                runs.len() <= 1,
                "`{typed}` begins {} run ids; give more of it",
                runs.len()
            );
        }
        runs.pop().with_context(|| {
            format!(
                "there is no run `{typed}` in {}; `wasmdig runs` lists them",
                self.path.display()
            )
        })
    }

    pub fn samples(&self, run: i64) -> Result<Vec<Sample>> {
        let mut statement = self.connection.prepare_cached(
            "SELECT engine, benchmark, module, round, slot, status, message, ns_per_op, cold_ns, settled, metrics, wall_ns, cpu_ns, max_rss_kib
             FROM raw_samples WHERE run = ? AND NOT superseded ORDER BY seq",
        )?;
        statement.query_and_then([run], sample)?.collect()
    }

    pub fn run_data(&self, run: Run) -> Result<RunData> {
        let points: Vec<Point> = self.get("SELECT e.*, feature_set FROM raw_points JOIN raw_engines e ON e.id = engine WHERE run = ?", [run.id])?;
        Ok(RunData {
            points: points
                .into_iter()
                .map(|point| (point.engine, point.feature_set))
                .collect(),
            modules: self.get("SELECT * FROM raw_modules WHERE run = ?", [run.id])?,
            compilations: self.get("SELECT * FROM raw_compilations WHERE run = ?", [run.id])?,
            samples: self.samples(run.id)?,
            run,
        })
    }

    pub fn dates(&self, series: &str) -> Result<Vec<Dated>> {
        self.get(
            "SELECT * FROM raw_dates WHERE series = ? ORDER BY asked_ms, host, engine",
            [series],
        )
    }

    /// What this host has finished of a series, newest first.
    pub fn stored(&self, series: &Series, host: &str, shard: Shard) -> Result<Vec<Stored>> {
        let sql = format!(
            "SELECT e.*, p.feature_set, r.rounds, r.precision, f.status,
                 (SELECT r.timeout_s FROM raw_samples t WHERE t.run = r.id AND t.engine IN (e.id, ?) AND t.status <> 'ok' AND t.status = 'timeout') AS timed_out_s
             FROM raw_runs r
             JOIN raw_points p ON p.run = r.id
             JOIN raw_engines e ON e.id = p.engine
             LEFT JOIN raw_samples f ON f.run = r.id AND f.engine = e.id AND f.status <> 'ok' AND f.benchmark IS NULL
             WHERE r.series = ? AND r.host = ? AND r.shard = ? AND r.shards = ? AND r.finished_at IS NOT NULL AND {NOT_EXCLUDED}
             ORDER BY r.run_id DESC"
        );
        self.get(
            &sql,
            params![
                series.reference_id().0,
                series.id(),
                host,
                shard.index,
                shard.count
            ],
        )
    }

    /// The mean time that a process of each of a suite's benchmarks has taken on this host.
    pub fn typical_wall_ns(
        &self,
        suite: &str,
        host: &str,
    ) -> Result<std::collections::BTreeMap<String, f64>> {
        let mut statement = self.connection.prepare(
            "SELECT benchmark, avg(wall_ns) FROM raw_samples WHERE wall_ns IS NOT NULL AND run IN
                 (SELECT id FROM raw_runs JOIN raw_series USING (series) WHERE suite = ? AND host = ? ORDER BY run_id DESC LIMIT 20)
             GROUP BY benchmark",
        )?;
        Ok(statement
            .query_map([suite, host], |row| row.try_into())?
            .collect::<Result<_, _>>()?)
    }

    pub fn all_rows<T: Row>(&self) -> Result<Vec<T>> {
        self.get(&format!("SELECT * FROM {}", T::VIEW), [])
    }
}
