-- Format 3: measures other than time, programs' output, and comparisons that can be looked up.

-- In a series of another measure, `raw_samples.ns_per_op` holds that measure's cost.
ALTER TABLE raw_series ADD COLUMN measure TEXT NOT NULL DEFAULT 'time';
ALTER TABLE raw_series ADD COLUMN arguments TEXT;
ALTER TABLE raw_runs ADD COLUMN purpose TEXT;
ALTER TABLE raw_runs ADD COLUMN sides TEXT; -- JSON
ALTER TABLE raw_samples ADD COLUMN output TEXT;

ALTER TABLE sum_failures ADD COLUMN measure TEXT NOT NULL DEFAULT 'time';

CREATE TABLE sum_measures (
    host TEXT NOT NULL, series TEXT NOT NULL, suite TEXT NOT NULL, reference TEXT NOT NULL,
    runtime TEXT NOT NULL, mode TEXT NOT NULL, feature_set TEXT NOT NULL, version TEXT NOT NULL, source TEXT NOT NULL,
    measure TEXT NOT NULL, value REAL, unit TEXT NOT NULL, low REAL, high REAL, idle REAL,
    released TEXT, position INTEGER, benchmarks INTEGER, benchmarks_total INTEGER,
    status TEXT, message TEXT, left_out TEXT, same_as TEXT, flags TEXT, missing_shards TEXT, run_id TEXT,
    from_version TEXT, ratio REAL, ratio_low REAL, ratio_high REAL, verdict TEXT, scaled_by REAL
);

CREATE TABLE sum_measure_trend (
    host TEXT NOT NULL, series TEXT NOT NULL, suite TEXT NOT NULL, reference TEXT NOT NULL,
    runtime TEXT NOT NULL, mode TEXT NOT NULL, feature_set TEXT NOT NULL, version TEXT NOT NULL, source TEXT NOT NULL,
    measure TEXT NOT NULL, value REAL, unit TEXT NOT NULL, low REAL, high REAL, idle REAL,
    released TEXT, position INTEGER, benchmarks INTEGER, benchmarks_total INTEGER,
    status TEXT, message TEXT, left_out TEXT, same_as TEXT, flags TEXT, missing_shards TEXT, run_id TEXT,
    from_version TEXT, ratio REAL, ratio_low REAL, ratio_high REAL, verdict TEXT, scaled_by REAL,
    as_of TEXT, year INTEGER, stand_in INTEGER, wanted_version TEXT
);

CREATE TABLE sum_measures_by_benchmark (
    host TEXT NOT NULL, series TEXT NOT NULL, suite TEXT NOT NULL, reference TEXT NOT NULL,
    runtime TEXT NOT NULL, mode TEXT NOT NULL, feature_set TEXT NOT NULL, version TEXT NOT NULL, source TEXT NOT NULL,
    measure TEXT NOT NULL, benchmark TEXT NOT NULL, status TEXT,
    value REAL, unit TEXT NOT NULL, low REAL, high REAL, flags TEXT
);

CREATE TABLE sum_changes (
    host TEXT NOT NULL, series TEXT NOT NULL, suite TEXT NOT NULL, reference TEXT NOT NULL,
    runtime TEXT NOT NULL, mode TEXT NOT NULL, feature_set TEXT NOT NULL,
    measure TEXT NOT NULL, kind TEXT NOT NULL, from_version TEXT, to_version TEXT, from_date TEXT, to_date TEXT,
    ratio REAL, low REAL, high REAL, verdict TEXT, yearly_ratio REAL, yearly_low REAL, yearly_high REAL,
    benchmarks INTEGER, benchmarks_total INTEGER, note TEXT
);

CREATE TABLE sum_comparisons (
    host TEXT NOT NULL, series TEXT NOT NULL, suite TEXT NOT NULL, run_id TEXT NOT NULL, started_at TEXT,
    kind TEXT NOT NULL, purpose TEXT, measure TEXT NOT NULL, a TEXT NOT NULL, b TEXT NOT NULL,
    a_feature_set TEXT, b_feature_set TEXT, benchmark TEXT,
    ratio REAL, low REAL, high REAL, verdict TEXT, a_value REAL, b_value REAL, unit TEXT,
    benchmarks INTEGER, benchmarks_total INTEGER, note TEXT
);

-- A caveat may concern one program alone, such as a benchmark's component and not its module.
-- The module 0 stands for all.

CREATE TABLE new_caveats (
    run INTEGER NOT NULL REFERENCES raw_runs, engine INTEGER NOT NULL REFERENCES raw_engines,
    benchmark TEXT NOT NULL, text TEXT NOT NULL, module INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (run, engine, benchmark, text, module)
) WITHOUT ROWID;
INSERT INTO new_caveats SELECT *, 0 FROM raw_caveats;
DROP TABLE raw_caveats;
ALTER TABLE new_caveats RENAME TO raw_caveats;
