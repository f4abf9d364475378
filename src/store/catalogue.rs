//! What the database holds, by name: its series, their versions, runs and probes. No figure is read
//! here, as figures come from [`Db::results`].

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Db;
use crate::{
    analysis::VersionKey,
    model::{measure::Measure, record::Series},
};

/// A series as measured on a host, or on several as shards.
#[derive(Debug, Clone, Deserialize)]
pub struct SeriesRow {
    pub series: String,
    pub host: String,
    pub suite: String,
    /// The greatest `ordinal` of the runs that give its figures.
    pub latest: i64,
}

/// A row of the view `runs`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunRow {
    pub run_id: String,
    pub kind: String,
    pub series: String,
    pub suite: String,
    pub selection: String,
    pub host: String,
    /// `complete`, `incomplete` or `excluded`.
    pub state: String,
    pub started_at: String,
    pub rounds: u32,
    pub shard: String,
    pub samples: u64,
    pub control: Option<f64>,
    pub control_low: Option<f64>,
    pub control_high: Option<f64>,
    pub warnings: Option<String>,
    pub excluded_because: Option<String>,
    pub snapshot: Option<String>,
    pub wasmdig_version: String,
    pub host_state: String,
    pub measure: Measure,
}

impl RunRow {
    /// Its warnings, which are stored one to a line.
    pub fn each_warning(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().flat_map(|warnings| warnings.lines())
    }
}

/// A row of the view `feature_support`.
#[derive(Debug, Clone, Deserialize)]
pub struct FeatureSupport {
    pub host: String,
    pub runtime: String,
    pub version: String,
    pub mode: String,
    pub feature: String,
    pub supported: bool,
    pub message: Option<String>,
}

/// A suite of which one version was measured on a host in sets of shards that do not add up.
#[derive(Debug, Deserialize)]
pub struct Splits {
    pub suite: String,
    pub host: String,
    /// The numbers of shards in those sets.
    pub counts: String,
}

/// A suite whose figures lack some shards on a host.
#[derive(Debug, Deserialize)]
pub struct MissingShards {
    pub suite: String,
    pub host: String,
    pub missing_shards: String,
}

impl Db {
    /// The series that have figures, the fullest first, and then the newest.
    pub fn series_with_figures(&self) -> Result<Vec<SeriesRow>> {
        self.get(
            "SELECT v.series, v.host, suite, max(ordinal) AS latest
             FROM (SELECT series, host, suite, run_id, benchmarks FROM sum_measures UNION ALL
                   SELECT series, host, suite, run_id, 0 FROM sum_comparisons) v
             JOIN raw_runs USING (run_id)
             GROUP BY v.series, v.host ORDER BY sum(benchmarks) DESC, latest DESC",
            [],
        )
    }

    /// The series of a suite that have a slowdown on this host.
    pub fn series_of_suite(&self, suite: &str, host: &str) -> Result<Vec<Series>> {
        let sql = "SELECT DISTINCT series FROM sum_by_version
                   WHERE suite = ? AND host = ? AND slowdown IS NOT NULL";
        let ids: Vec<String> = self.get(sql, [suite, host])?;
        ids.iter().map(|id| self.series(id)).collect()
    }

    /// The name under which a host's shard of a snapshot stands: the names of all the hosts whose
    /// shards it adds up with.
    pub fn label_of(&self, series: &str, host: &str) -> Result<String> {
        let sql = "SELECT v.host FROM sum_measures v JOIN raw_runs USING (run_id)
                   WHERE v.series = ? AND instr('+' || v.host || '+', '+' || ? || '+')
                   ORDER BY ordinal DESC LIMIT 1";
        let mut labels: Vec<String> = self.get(sql, [series, host])?;
        Ok(labels.pop().unwrap_or_else(|| host.to_owned()))
    }

    /// The versions of a series on one host, with or without a figure.
    pub fn versions(&self, series: &str, host: &str) -> Result<Vec<VersionKey>> {
        let sql = "SELECT runtime, mode, feature_set, version, source FROM sum_measures
                   WHERE series = ? AND host = ?";
        self.get(sql, [series, host])
    }

    /// The sources of the runtimes that have a figure.
    pub fn sources(&self) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT source FROM sum_measures
                   WHERE value NOTNULL AND feature_set <> 'native'";
        self.get(sql, [])
    }

    pub fn missing_shards(&self) -> Result<Vec<MissingShards>> {
        let sql = "SELECT DISTINCT suite, host, missing_shards FROM sum_measures
                   WHERE missing_shards NOTNULL";
        self.get(sql, [])
    }

    pub fn rival_splits(&self, series: &str) -> Result<Vec<Splits>> {
        let sql =
            "SELECT DISTINCT suite, host, group_concat(DISTINCT shards ORDER BY shards) AS counts
                   FROM raw_runs r JOIN raw_series USING (series) JOIN raw_points p ON p.run = r.id
                   WHERE series = ? AND finished_at NOTNULL AND NOT is_neighbour
                       AND r.id NOT IN (SELECT run FROM raw_exclusions WHERE excluded)
                   GROUP BY host, engine, feature_set
                   HAVING count(DISTINCT concat(shards, ' ', iif(shards > 1, snapshot, ''))) > 1";
        self.get(sql, [series])
    }

    /// Whether another build of a series' workload has figures.
    pub fn has_other_build(&self, series: &Series) -> Result<bool> {
        for row in self.series_with_figures()? {
            let other = self.series(&row.series)?;
            if other.kind == series.kind && other.rebuilds(series) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Makes a series the latest build of its workload on a host, if it is not. Its runs keep their
    /// order.
    pub fn bring_forward(&self, series: &Series, host: &str) -> Result<()> {
        let id = series.id();
        let mut rows = self.series_with_figures()?;
        rows.retain(|row| row.host == host && row.suite == series.suite);
        let Some(own) = rows.iter().find(|row| row.series == id) else {
            return Ok(());
        };
        let mut latest = own.latest;
        for row in rows.iter().filter(|row| row.latest > own.latest) {
            if self.series(&row.series)?.rebuilds(series) {
                latest = latest.max(row.latest + 1);
            }
        }
        if latest > own.latest {
            let sql = "UPDATE raw_runs SET ordinal = ordinal + ? WHERE series = ? AND host = ?";
            self.connection
                .execute(sql, (latest - own.latest, id, host))?;
        }
        Ok(())
    }

    /// The runs of one series, or with none all runs, oldest first.
    pub fn run_rows(&self, series: Option<&str>) -> Result<Vec<RunRow>> {
        let sql = "SELECT * FROM runs WHERE series = coalesce(?, series) ORDER BY run_id";
        let mut runs: Vec<RunRow> = self.get(sql, [series])?;
        for warnings in runs.iter_mut().flat_map(|run| &mut run.warnings) {
            *warnings = self.public_message(warnings, None)?;
        }
        Ok(runs)
    }

    pub fn feature_support(&self) -> Result<Vec<FeatureSupport>> {
        let mut all: Vec<FeatureSupport> = self.get("SELECT * FROM feature_support", [])?;
        for message in all.iter_mut().flat_map(|one| &mut one.message) {
            *message = self.public_message(message, None)?;
        }
        Ok(all)
    }
}
