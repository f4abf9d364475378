//! Made-up runs with seeded noise, written straight into a database, for histories that would take
//! too long to measure.

use fastrand::Rng;
use rusqlite::{Connection, ToSql, params};
use serde_json::{Value, json};

use super::{forge, home::Home};

/// A version on a feature set in one run.
#[derive(Clone)]
pub struct Entry {
    pub runtime: String,
    pub version: String,
    pub feature_set: &'static str,
    /// Its cost over native's, which is 1,000.
    pub cost: f64,
    /// The greatest share by which each of its samples is off.
    pub noise: f64,
    pub dates: Vec<String>,
    /// The benchmarks on which it crashes.
    pub fails: Vec<String>,
    pub compiles_ahead: bool,
}

impl Entry {
    /// `name` is `RUNTIME@VERSION`.
    pub fn new(name: &str, cost: f64, dates: &[&str]) -> Self {
        let (runtime, version) = name.split_once('@').unwrap();
        Self {
            runtime: runtime.to_owned(),
            version: version.to_owned(),
            feature_set: "baseline",
            cost,
            noise: 0.001,
            dates: dates.iter().map(|date| date.to_string()).collect(),
            fails: Vec::new(),
            compiles_ahead: false,
        }
    }

    pub fn on(self, feature_set: &'static str) -> Self {
        Self {
            feature_set,
            ..self
        }
    }
}

#[derive(Clone)]
pub struct Run {
    pub measure: &'static str,
    pub benchmarks: Vec<String>,
    pub copies: u32,
    pub host: &'static str,
    pub rounds: u32,
    /// The factor by which other work slowed all but native.
    pub load: f64,
    pub native_noise: f64,
    pub is_of_whole_programs: bool,
    pub entries: Vec<Entry>,
    /// For each round, the first entry's second time over its first. Empty if there is no control.
    pub control: Vec<f64>,
    /// The digest of the machine that it ran on.
    pub machine: Option<&'static str>,
    /// How many ids to skip before its own, so that two databases can have different runs.
    pub skipped_ids: i64,
}

impl Run {
    pub fn of(entries: impl IntoIterator<Item = Entry>) -> Self {
        Self {
            measure: "time",
            benchmarks: vec!["a".to_owned(), "b".to_owned()],
            copies: 1,
            host: "test",
            rounds: 6,
            load: 1.0,
            native_noise: 0.001,
            is_of_whole_programs: false,
            entries: entries.into_iter().collect(),
            control: Vec::new(),
            machine: None,
            skipped_ids: 0,
        }
    }

    /// The fields of its series, in the order of the frozen key.
    fn series(&self) -> Value {
        let is_time = self.measure == "time";
        let mut key = json!({
            "kind": "run", "suite": "made-up", "build": "0".repeat(64), "options": [],
            "selection": "all", "benchmarks": self.benchmarks, "aside": {}, "pairs": [],
            "aggregate": "common", "copies": self.copies,
            "reference": if is_time { "native" } else { "none" }, "reference_point": null,
        });
        if !is_time {
            key["measure"] = self.measure.into();
        }
        key
    }
}

fn id_of(key: Value) -> i64 {
    i64::from_str_radix(&forge::sha256(key.to_string().as_bytes())[..15], 16).unwrap()
}

pub struct History {
    db: Connection,
    random: Rng,
    runs: i64,
    samples: i64,
}

impl History {
    /// Makes the database `name`. Its figures are computed when wasmdig next opens it.
    pub fn write(home: &Home, name: &str, runs: &[Run]) {
        // Any command that would write to a database creates it.
        home.run(&format!("runs include last --db {name}")).exits(1);
        let mut history = Self {
            db: Connection::open(home.path(name)).unwrap(),
            random: Rng::with_seed(1),
            runs: 0,
            samples: 0,
        };
        history.db.execute_batch("BEGIN").unwrap();
        runs.iter().for_each(|run| history.add(run));
        history.db.execute_batch("COMMIT").unwrap();
    }

    fn insert(&self, table_and_columns: &str, values: &[&dyn ToSql]) {
        let marks = vec!["?"; values.len()].join(", ");
        let sql = format!("INSERT OR IGNORE INTO {table_and_columns} VALUES ({marks})");
        self.db
            .prepare_cached(&sql)
            .unwrap()
            .execute(values)
            .unwrap();
    }

    fn add(&mut self, run: &Run) {
        self.runs += 1 + run.skipped_ids;
        let definition = run.series();
        let series = &forge::sha256(definition.to_string().as_bytes())[..12];
        let (id, reference) = (self.runs, definition["reference"].as_str());
        let moment = "2026-12-25T00:00:00Z";
        self.insert(
            "raw_hosts (host, cpu, cores, memory_gib, platform)",
            params![run.host, "a made-up processor", 2, 8, "linux-x86_64"],
        );
        self.insert(
            "raw_series (series, kind, suite, selection, options, copies, benchmarks, reference,
                 definition, measure)",
            params![
                series,
                "run",
                "made-up",
                "all",
                "",
                run.copies,
                run.benchmarks.len() as i64,
                reference,
                definition.to_string(),
                run.measure
            ],
        );
        let state = json!({ "machine": run.machine }).to_string();
        let name = format!("20261225-{id:06}-00000000");
        self.insert(
            "raw_runs (id, ordinal, run_id, series, host, plan, rounds, timeout_s, seed, shard,
                 shards, started_at, finished_at, wasmdig_version, host_state)",
            params![
                id, id, name, series, run.host, "", run.rounds, 300, 1, 1, 1, moment, moment,
                "0.1.0", state
            ],
        );
        let native = Entry {
            noise: run.native_noise,
            ..Entry::new("native@native", 1.0 / run.load, &[]).on("native")
        };
        if reference == Some("native") {
            self.add_entry(run, series, &native);
        }
        for entry in &run.entries {
            self.add_entry(run, series, entry);
        }
        for (factor, round) in run.control.iter().zip(1..) {
            let repeat =
                "INSERT INTO raw_samples (run, seq, engine, benchmark, module, round, slot,
                              status, ns_per_op, settled, measured_s)
                          SELECT run, seq + 1000000000, engine, benchmark, module, round, 'control', status,
                              ns_per_op * ?, settled, measured_s
                          FROM raw_samples JOIN raw_engines e ON e.id = engine
                          WHERE run = ? AND round = ? AND runtime = ? AND version = ?";
            let Entry {
                runtime, version, ..
            } = &run.entries[0];
            self.db
                .execute(repeat, params![factor, id, round, runtime, version])
                .unwrap();
        }
    }

    fn add_entry(&mut self, run: &Run, series: &str, entry: &Entry) {
        let Entry {
            runtime,
            version,
            feature_set: set,
            ..
        } = entry;
        let [mode, source] = match runtime.as_str() {
            "native" => ["native"; 2],
            _ => ["default", "github"],
        };
        let (id, engine) = (
            self.runs,
            id_of(json!([runtime, version, mode, source, null, ""])),
        );
        self.insert(
            "raw_engines (id, runtime, version, mode, source, recipe)",
            params![engine, runtime, version, mode, source, ""],
        );
        self.insert(
            "raw_points (run, engine, feature_set)",
            params![id, engine, set],
        );
        for date in &entry.dates {
            self.insert(
                "raw_dates (series, host, runtime, mode, feature_set, as_of, engine, wanted_version,
                     asked_ms)",
                params![series, run.host, runtime, mode, set, date, engine, version, id],
            );
        }
        for benchmark in &run.benchmarks {
            let module = id_of(json!([benchmark, set]));
            self.insert(
                "raw_modules (run, feature_set, benchmark, module, sha256, needs)",
                params![id, set, benchmark, module, "0".repeat(64), ""],
            );
            if entry.compiles_ahead {
                self.insert(
                    "raw_compilations (run, engine, module, compile_ns, size_bytes)",
                    params![id, engine, module, 1_000_000, 4096],
                );
            }
            let slots = [("main", 1.0), ("copies", 1.0 / f64::from(run.copies))];
            for (slot, share) in &slots[..run.copies.min(2) as usize] {
                let fails = entry.fails.contains(benchmark);
                for round in 1..=if fails { 1 } else { run.rounds } {
                    let noise = 1.0 + entry.noise * (2.0 * self.random.f64() - 1.0);
                    let mut ns = 1000.0 * entry.cost * run.load * share * noise;
                    let mut wall_ns = 1_000_000;
                    if run.is_of_whole_programs {
                        ns = ns.round();
                        wall_ns = ns as i64;
                    }
                    let ns = (!fails).then_some(ns);
                    let (status, message) = if fails {
                        ("crash", Some("trap"))
                    } else {
                        ("ok", None)
                    };
                    self.samples += 1;
                    self.insert(
                        "raw_samples (run, seq, engine, benchmark, module, round, slot, status,
                             message, ns_per_op, settled, wall_ns, cpu_ns, max_rss_kib,
                             measured_s)",
                        params![
                            id,
                            self.samples,
                            engine,
                            benchmark,
                            module,
                            round,
                            slot,
                            status,
                            message,
                            ns,
                            true,
                            wall_ns,
                            wall_ns,
                            20_000,
                            0
                        ],
                    );
                }
            }
        }
    }
}
