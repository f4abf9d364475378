-- Format 1. Tables are private; db/views.sql is the interface.
--
-- `raw_` tables hold what was measured. Their ids are derived from content, so they are the same
-- in every database and merging needs no renumbering.

CREATE TABLE raw_hosts (
    host TEXT PRIMARY KEY, cpu TEXT NOT NULL, cores INTEGER NOT NULL, memory_gib INTEGER NOT NULL,
    platform TEXT NOT NULL
);

CREATE TABLE raw_series (
    series TEXT PRIMARY KEY, kind TEXT NOT NULL, suite TEXT NOT NULL, selection TEXT NOT NULL,
    options TEXT NOT NULL, copies INTEGER NOT NULL, benchmarks INTEGER NOT NULL, reference TEXT NOT NULL,
    definition TEXT NOT NULL -- JSON
);

CREATE TABLE raw_engines (
    id INTEGER PRIMARY KEY, runtime TEXT NOT NULL, version TEXT NOT NULL, mode TEXT NOT NULL,
    source TEXT NOT NULL, sha256 TEXT, recipe TEXT NOT NULL, released TEXT
);

CREATE TABLE raw_commands (id INTEGER PRIMARY KEY, command TEXT NOT NULL, environment TEXT NOT NULL);

CREATE TABLE raw_runs (
    id INTEGER PRIMARY KEY, run_id TEXT NOT NULL UNIQUE,
    series TEXT NOT NULL REFERENCES raw_series, host TEXT NOT NULL REFERENCES raw_hosts, plan TEXT NOT NULL,
    rounds INTEGER NOT NULL, precision REAL, timeout_s REAL NOT NULL, seed INTEGER NOT NULL,
    shard INTEGER NOT NULL, shards INTEGER NOT NULL, snapshot TEXT,
    started_at TEXT NOT NULL, finished_at TEXT, wasmdig_version TEXT NOT NULL, host_state TEXT NOT NULL,
    warnings TEXT
);

CREATE TABLE raw_exclusions (
    run INTEGER PRIMARY KEY REFERENCES raw_runs, excluded INTEGER NOT NULL, reason TEXT, decided_ms INTEGER NOT NULL
);

-- The engines of a run, on each of their feature sets.
CREATE TABLE raw_points (
    run INTEGER NOT NULL REFERENCES raw_runs, engine INTEGER NOT NULL REFERENCES raw_engines,
    feature_set TEXT NOT NULL,
    PRIMARY KEY (run, engine, feature_set)
) WITHOUT ROWID;

-- A sample names a module and not a feature set, as several sets may build to the same bytes.
CREATE TABLE raw_modules (
    run INTEGER NOT NULL REFERENCES raw_runs, feature_set TEXT NOT NULL, benchmark TEXT NOT NULL,
    module INTEGER NOT NULL, sha256 TEXT NOT NULL, needs TEXT NOT NULL,
    PRIMARY KEY (run, feature_set, benchmark)
) WITHOUT ROWID;

CREATE TABLE raw_compilations (
    run INTEGER NOT NULL REFERENCES raw_runs, engine INTEGER NOT NULL REFERENCES raw_engines,
    module INTEGER NOT NULL, compile_ns INTEGER NOT NULL, size_bytes INTEGER NOT NULL,
    PRIMARY KEY (run, engine, module)
) WITHOUT ROWID;

CREATE TABLE raw_samples (
    run INTEGER NOT NULL REFERENCES raw_runs,
    seq INTEGER NOT NULL, -- the order in which they ran
    engine INTEGER NOT NULL REFERENCES raw_engines, benchmark TEXT, module INTEGER,
    round INTEGER NOT NULL, slot TEXT NOT NULL, superseded INTEGER NOT NULL DEFAULT 0,
    status TEXT NOT NULL, message TEXT, ns_per_op REAL, cold_ns REAL, settled INTEGER,
    wall_ns INTEGER, cpu_ns INTEGER, max_rss_kib INTEGER,
    command INTEGER REFERENCES raw_commands, measured_s INTEGER NOT NULL,
    metrics TEXT, batches TEXT, -- JSON
    PRIMARY KEY (run, seq),
    CHECK ((status = 'ok') = (ns_per_op IS NOT NULL) AND (ns_per_op IS NULL OR ns_per_op > 0))
);
CREATE INDEX raw_samples_failed ON raw_samples (run, engine) WHERE status <> 'ok';

-- What stood for a runtime on a date, when last asked.
CREATE TABLE raw_dates (
    series TEXT NOT NULL REFERENCES raw_series, host TEXT NOT NULL REFERENCES raw_hosts,
    runtime TEXT NOT NULL, mode TEXT NOT NULL, feature_set TEXT NOT NULL, as_of TEXT NOT NULL,
    engine INTEGER NOT NULL REFERENCES raw_engines, wanted_version TEXT NOT NULL, asked_ms INTEGER NOT NULL,
    PRIMARY KEY (series, host, runtime, mode, feature_set, as_of)
);
CREATE INDEX raw_dates_by_point ON raw_dates (engine, series, host, feature_set);

CREATE TABLE raw_probes (
    host TEXT NOT NULL REFERENCES raw_hosts, engine INTEGER NOT NULL REFERENCES raw_engines,
    feature TEXT NOT NULL, supported INTEGER NOT NULL, message TEXT,
    PRIMARY KEY (host, engine, feature)
);

-- `sum_` tables hold what wasmdig computes from the above, and are rebuilt a series at a time.

CREATE TABLE sum_by_version (
    host TEXT NOT NULL, series TEXT NOT NULL, suite TEXT NOT NULL, reference TEXT NOT NULL,
    runtime TEXT NOT NULL, mode TEXT NOT NULL, feature_set TEXT NOT NULL, version TEXT NOT NULL, source TEXT NOT NULL,
    released TEXT, position INTEGER,
    slowdown REAL, low REAL, high REAL, benchmarks INTEGER, benchmarks_total INTEGER,
    status TEXT, message TEXT, left_out TEXT,
    cold_slowdown REAL, cold_low REAL, cold_high REAL, compile_ns REAL, size_bytes REAL, max_rss_kib REAL,
    same_as TEXT, flags TEXT, rounds INTEGER, hosts INTEGER, missing_shards TEXT, run_id TEXT
);

CREATE TABLE sum_trend (
    host TEXT NOT NULL, series TEXT NOT NULL, suite TEXT NOT NULL, reference TEXT NOT NULL,
    runtime TEXT NOT NULL, mode TEXT NOT NULL, feature_set TEXT NOT NULL, version TEXT NOT NULL, source TEXT NOT NULL,
    released TEXT, position INTEGER,
    slowdown REAL, low REAL, high REAL, benchmarks INTEGER, benchmarks_total INTEGER,
    status TEXT, message TEXT, left_out TEXT,
    cold_slowdown REAL, cold_low REAL, cold_high REAL, compile_ns REAL, size_bytes REAL, max_rss_kib REAL,
    same_as TEXT, flags TEXT, rounds INTEGER, hosts INTEGER, missing_shards TEXT, run_id TEXT,
    as_of TEXT, year INTEGER, stand_in INTEGER, wanted_version TEXT
);

CREATE TABLE sum_year_over_year (
    host TEXT NOT NULL, series TEXT NOT NULL, suite TEXT NOT NULL, reference TEXT NOT NULL,
    runtime TEXT NOT NULL, mode TEXT NOT NULL, feature_set TEXT NOT NULL,
    year INTEGER, from_as_of TEXT, as_of TEXT, from_version TEXT, to_version TEXT,
    ratio REAL, low REAL, high REAL, verdict TEXT, benchmarks INTEGER, benchmarks_total INTEGER, note TEXT
);

CREATE TABLE sum_best_builds (
    host TEXT NOT NULL, series TEXT NOT NULL, suite TEXT NOT NULL, reference TEXT NOT NULL,
    runtime TEXT NOT NULL, mode TEXT NOT NULL, feature_set TEXT NOT NULL, version TEXT NOT NULL, source TEXT NOT NULL,
    as_of TEXT, year INTEGER, stand_in INTEGER, wanted_version TEXT,
    slowdown REAL, low REAL, high REAL, benchmarks INTEGER, benchmarks_total INTEGER,
    from_version TEXT, from_feature_set TEXT, ratio REAL, ratio_low REAL, ratio_high REAL, verdict TEXT,
    runtime_ratio REAL, feature_ratio REAL
);

CREATE TABLE sum_by_feature_set (
    host TEXT NOT NULL, series TEXT NOT NULL, suite TEXT NOT NULL, reference TEXT NOT NULL,
    runtime TEXT NOT NULL, mode TEXT NOT NULL, feature_set TEXT NOT NULL, version TEXT NOT NULL, source TEXT NOT NULL,
    status TEXT, slowdown REAL, low REAL, high REAL, benchmarks INTEGER, benchmarks_total INTEGER
);

CREATE TABLE sum_ranking (
    host TEXT NOT NULL, series TEXT NOT NULL, suite TEXT NOT NULL, reference TEXT NOT NULL,
    runtime TEXT NOT NULL, mode TEXT NOT NULL, feature_set TEXT NOT NULL, version TEXT NOT NULL, source TEXT NOT NULL,
    as_of TEXT, year INTEGER, stand_in INTEGER, wanted_version TEXT,
    build TEXT, rank INTEGER, slowdown REAL, low REAL, high REAL, benchmarks INTEGER, benchmarks_total INTEGER
);

CREATE TABLE sum_by_benchmark (
    host TEXT NOT NULL, series TEXT NOT NULL, suite TEXT NOT NULL, reference TEXT NOT NULL,
    runtime TEXT NOT NULL, mode TEXT NOT NULL, feature_set TEXT NOT NULL, version TEXT NOT NULL, source TEXT NOT NULL,
    benchmark TEXT, status TEXT, ns_per_op REAL, cold_ns REAL, max_rss_kib REAL,
    slowdown REAL, low REAL, high REAL, flags TEXT
);

CREATE TABLE sum_failures (
    host TEXT NOT NULL, series TEXT NOT NULL, suite TEXT NOT NULL, reference TEXT NOT NULL,
    runtime TEXT NOT NULL, mode TEXT NOT NULL, feature_set TEXT NOT NULL, version TEXT NOT NULL, source TEXT NOT NULL,
    benchmark TEXT, status TEXT, message TEXT, flaky INTEGER, run_id TEXT
);

CREATE TABLE sum_steps (
    host TEXT NOT NULL, series TEXT NOT NULL, suite TEXT NOT NULL, reference TEXT NOT NULL,
    runtime TEXT NOT NULL, mode TEXT NOT NULL, feature_set TEXT NOT NULL,
    from_version TEXT, to_version TEXT, released TEXT, ratio REAL, low REAL, high REAL, verdict TEXT
);

CREATE TABLE sum_metrics (
    host TEXT NOT NULL, series TEXT NOT NULL, suite TEXT NOT NULL, reference TEXT NOT NULL,
    runtime TEXT NOT NULL, mode TEXT NOT NULL, feature_set TEXT NOT NULL, version TEXT NOT NULL, source TEXT NOT NULL,
    benchmark TEXT, metric TEXT, value REAL
);

CREATE TABLE sum_advice (
    host TEXT NOT NULL, series TEXT NOT NULL, suite TEXT NOT NULL, reference TEXT NOT NULL,
    runtime TEXT NOT NULL, mode TEXT NOT NULL, feature_set TEXT NOT NULL, version TEXT NOT NULL, source TEXT NOT NULL,
    advice TEXT, before_ns REAL, after_ns REAL, ratio REAL, low REAL, high REAL, verdict TEXT
);

CREATE TABLE sum_scaling (
    host TEXT NOT NULL, series TEXT NOT NULL, suite TEXT NOT NULL, reference TEXT NOT NULL,
    runtime TEXT NOT NULL, mode TEXT NOT NULL, feature_set TEXT NOT NULL, version TEXT NOT NULL, source TEXT NOT NULL,
    benchmark TEXT, copies INTEGER, ops_per_s REAL, scaling REAL, low REAL, high REAL
);

CREATE TABLE sum_controls (
    series TEXT NOT NULL, run_id TEXT NOT NULL, configuration TEXT, ratio REAL, low REAL, high REAL, verdict TEXT
);
