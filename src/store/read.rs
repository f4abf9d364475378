//! Reading runs and samples back.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{Db, redact};
use crate::model::{
    feature::FeatureSet,
    measure::Measure,
    names::Named,
    record::{
        Dated, EngineIdentity, Failure, Host, Method, ModuleUse, Participant, Purpose, Run,
        RunData, Sample, Series, Status, Timing, Usage,
    },
};

const NOT_EXCLUDED: &str = "r.id NOT IN (SELECT run FROM raw_exclusions WHERE excluded)";

const SAMPLE_COLUMNS: &str = "engine, benchmark, module, round, slot, method, status, message, \
    ns_per_op, cold_ns, settled, tick_ns, metrics, wall_ns, cpu_ns, max_rss_kib, output, command";

#[derive(Deserialize)]
struct ParticipantRow {
    #[serde(flatten)]
    engine: EngineIdentity,
    feature_set: FeatureSet,
    is_neighbour: bool,
}

#[derive(Deserialize)]
struct EngineRow {
    host: String,
    #[serde(flatten)]
    engine: EngineIdentity,
}

/// Reads a row of [`SAMPLE_COLUMNS`]. It goes by position, as a series may have a million samples.
fn sample(db: &Db, row: &rusqlite::Row) -> Result<Sample> {
    let text = |column: usize| anyhow::Ok(row.get_ref(column)?.as_str()?);
    let outcome = match text(6)?.parse()? {
        Status::Ok => {
            let metrics = row.get_ref(12)?.as_str_or_null()?;
            Ok(Timing {
                ns_per_op: row.get(8)?,
                cold_ns: row.get(9)?,
                settled: row.get(10)?,
                tick_ns: row.get(11)?,
                output: row.get(16)?,
                metrics: metrics
                    .map(serde_json::from_str)
                    .transpose()?
                    .unwrap_or_default(),
            })
        }
        status => Err(Failure::new(
            status,
            db.public_message(text(7)?, row.get(17)?)?,
        )),
    };
    let usage = match row.get(13)? {
        Some(wall_ns) => Some(Usage {
            wall_ns,
            cpu_ns: row.get(14)?,
            max_rss_kib: row.get(15)?,
        }),
        None => None,
    };
    Ok(Sample {
        engine: row.get(0)?,
        benchmark: row.get(1)?,
        module: row.get(2)?,
        round: row.get(3)?,
        slot: text(4)?.parse()?,
        method: Method::named("method", text(5)?)?,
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
        redact::series_of(&definition)
            .with_context(|| format!("series {id} in {} is damaged", self.path.display()))
    }

    pub fn hosts(&self) -> Result<Vec<Host>> {
        self.get("SELECT * FROM raw_hosts ORDER BY host", [])
    }

    /// The runs of a series that are not excluded, oldest first.
    pub fn runs(&self, series: &str) -> Result<Vec<Run>> {
        let sql = format!(
            "SELECT * FROM raw_runs r WHERE series = ? AND {NOT_EXCLUDED} ORDER BY ordinal, run_id"
        );
        self.get(&sql, [series])
    }

    /// The run whose id is or begins with `typed`, or the latest for `last`.
    pub fn run_named(&self, typed: &str) -> Result<Run> {
        let mut runs: Vec<Run> = self.get("SELECT * FROM raw_runs ORDER BY ordinal, run_id", [])?;
        if typed == "last" {
            runs.retain(|run| run.purpose != Some(Purpose::Companion));
        } else {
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

    fn samples_where(&self, run: i64, condition: &str) -> Result<Vec<Sample>> {
        let sql = format!(
            "SELECT {SAMPLE_COLUMNS} FROM raw_samples WHERE run = ? AND {condition} ORDER BY seq"
        );
        let mut statement = self.connection.prepare_cached(&sql)?;
        statement
            .query_and_then([run], |row| sample(self, row))?
            .collect()
    }

    pub fn run_data(&self, run: Run) -> Result<RunData> {
        let participants = "SELECT e.*, feature_set, is_neighbour
                            FROM raw_points JOIN raw_engines e ON e.id = engine WHERE run = ?";
        let participants: Vec<ParticipantRow> = self.get(participants, [run.id])?;
        let participant = |row: ParticipantRow| Participant {
            engine: row.engine,
            feature_set: row.feature_set,
            is_neighbour: row.is_neighbour,
        };
        let caveats =
            "SELECT engine, nullif(benchmark, '') AS benchmark, nullif(module, 0) AS module, text
                       FROM raw_caveats WHERE run = ?";
        Ok(RunData {
            participants: participants.into_iter().map(participant).collect(),
            modules: self.modules(run.id)?,
            compilations: self.get("SELECT * FROM raw_compilations WHERE run = ?", [run.id])?,
            caveats: self.get(caveats, [run.id])?,
            samples: self.samples_where(run.id, "NOT superseded")?,
            retried: self.samples_where(run.id, "superseded AND status <> 'ok'")?,
            run,
        })
    }

    /// The engines of the runs of a series that count, the most recently run first.
    pub fn engines(&self, series: &str) -> Result<Vec<(String, EngineIdentity)>> {
        let sql = format!(
            "SELECT host, e.* FROM raw_engines e
             JOIN raw_points p ON p.engine = e.id JOIN raw_runs r ON r.id = p.run
             WHERE series = ? AND finished_at NOTNULL AND {NOT_EXCLUDED}
             GROUP BY host, e.id ORDER BY max(ordinal) DESC, e.id"
        );
        let rows: Vec<EngineRow> = self.get(&sql, [series])?;
        Ok(rows.into_iter().map(|row| (row.host, row.engine)).collect())
    }

    pub fn modules(&self, run: i64) -> Result<Vec<ModuleUse>> {
        self.get("SELECT * FROM raw_modules WHERE run = ?", [run])
    }

    pub fn has_used(&self, run: i64, method: Method) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM raw_samples WHERE run = ? AND method = ?)";
        Ok(self
            .connection
            .query_one(sql, (run, method.name()), |row| row.get(0))?)
    }

    /// What the recipes of a series' runs say against their figures.
    pub fn caveats(&self, series: &str) -> Result<Vec<String>> {
        let sql =
            "SELECT DISTINCT text FROM raw_caveats JOIN raw_runs r ON r.id = run WHERE series = ?";
        self.get(sql, [series])
    }

    pub fn dates(&self, series: &str) -> Result<Vec<Dated>> {
        self.get(
            "SELECT * FROM raw_dates WHERE series = ? ORDER BY asked_ms, host, engine",
            [series],
        )
    }

    /// The mean time that a process of each of a suite's benchmarks has taken on this host.
    pub fn typical_wall_ns(
        &self,
        suite: &str,
        measure: Measure,
        host: &str,
    ) -> Result<BTreeMap<String, f64>> {
        let mut statement = self.connection.prepare(
            "SELECT benchmark, avg(wall_ns) FROM raw_samples WHERE wall_ns IS NOT NULL AND run IN
                 (SELECT id FROM raw_runs JOIN raw_series USING (series)
                  WHERE suite = ? AND measure = ? AND host = ? ORDER BY ordinal DESC LIMIT 20)
             GROUP BY benchmark",
        )?;
        Ok(statement
            .query_map([suite, measure.name(), host], |row| row.try_into())?
            .collect::<Result<_, _>>()?)
    }
}
