-- Format 2: measuring in turns, failures that pass, and caveats that stay with their figures.

-- The version of the analysis that made each series' summaries.
CREATE TABLE sum_analysis (series TEXT PRIMARY KEY, version INTEGER NOT NULL);

ALTER TABLE raw_runs ADD COLUMN ordinal INTEGER NOT NULL DEFAULT 0;
ALTER TABLE raw_runs ADD COLUMN pilot_rounds INTEGER;
ALTER TABLE raw_runs ADD COLUMN method TEXT NOT NULL DEFAULT 'sequential';
ALTER TABLE raw_runs ADD COLUMN turns_allowed INTEGER NOT NULL DEFAULT 0;
-- Runs of one second are ordered by their ids.
UPDATE raw_runs SET ordinal = coalesce(unixepoch(started_at), 0) * 1000;

ALTER TABLE raw_points ADD COLUMN is_neighbour INTEGER NOT NULL DEFAULT 0;

ALTER TABLE raw_samples ADD COLUMN method TEXT NOT NULL DEFAULT 'sequential';
ALTER TABLE raw_samples ADD COLUMN tick_ns REAL;

-- Format 1 stored a process that was killed from outside as the runtime's own failure.
CREATE TEMP TABLE killed (pattern TEXT);
INSERT INTO killed VALUES
    ('killed by SIGKILL*'), ('killed by SIGTERM*'), ('killed by SIGINT*'), ('killed by SIGHUP*');
UPDATE raw_samples SET status = 'interrupted'
WHERE status <> 'ok' AND status IN ('crash', 'compile_error', 'unsupported') AND EXISTS (
    SELECT 1 FROM killed
    WHERE message GLOB pattern OR message GLOB 'the module needs *: ' || pattern
);
DELETE FROM raw_probes WHERE EXISTS (SELECT 1 FROM killed WHERE message GLOB pattern);
DROP TABLE killed;

-- An empty benchmark stands for all of them.
CREATE TABLE raw_caveats (
    run INTEGER NOT NULL REFERENCES raw_runs, engine INTEGER NOT NULL REFERENCES raw_engines,
    benchmark TEXT NOT NULL, text TEXT NOT NULL,
    PRIMARY KEY (run, engine, benchmark, text)
) WITHOUT ROWID;

-- Format 1 kept caveats only among a run's warnings. Each names its runtime and its source.
INSERT OR IGNORE INTO raw_caveats
SELECT r.id, e.id, '', line.value
FROM raw_runs r
JOIN json_each('[' || replace(json_quote(replace(r.warnings, '\', '/')), '\n', '","') || ']') line
JOIN raw_points p ON p.run = r.id
JOIN raw_engines e ON e.id = p.engine
WHERE line.value LIKE e.runtime || ' %from source `' || e.source || '`%';

ALTER TABLE sum_by_version ADD COLUMN method TEXT;
ALTER TABLE sum_trend ADD COLUMN method TEXT;
ALTER TABLE sum_best_builds ADD COLUMN flags TEXT;
ALTER TABLE sum_best_builds ADD COLUMN note TEXT;
ALTER TABLE sum_by_feature_set ADD COLUMN flags TEXT;
ALTER TABLE sum_ranking ADD COLUMN flags TEXT;
ALTER TABLE sum_steps ADD COLUMN note TEXT;

-- The engine whose figure stands for a runtime on a date. It is the one in `raw_dates`, unless
-- that was a stand-in and the wanted version has since been measured.
CREATE TABLE sum_dates (
    series TEXT NOT NULL, host TEXT NOT NULL, engine INTEGER NOT NULL, feature_set TEXT NOT NULL,
    as_of TEXT NOT NULL
);
CREATE INDEX sum_dates_by_point ON sum_dates (engine, series, host, feature_set);
DROP INDEX raw_dates_by_point;
