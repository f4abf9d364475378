-- The public interface, described in docs/sql.md. A view may gain columns but never lose one.
-- Every migration ends by dropping all views and running this file.

CREATE VIEW by_version AS SELECT * FROM sum_by_version;
CREATE VIEW trend AS SELECT * FROM sum_trend;
CREATE VIEW year_over_year AS SELECT * FROM sum_year_over_year;
CREATE VIEW best_builds AS SELECT * FROM sum_best_builds;
CREATE VIEW by_feature_set AS SELECT * FROM sum_by_feature_set;
CREATE VIEW ranking AS SELECT * FROM sum_ranking;
CREATE VIEW by_benchmark AS SELECT * FROM sum_by_benchmark;
CREATE VIEW failures AS SELECT * FROM sum_failures;
CREATE VIEW steps AS SELECT * FROM sum_steps;
CREATE VIEW metrics AS SELECT * FROM sum_metrics;
CREATE VIEW advice AS SELECT * FROM sum_advice;
CREATE VIEW scaling AS SELECT * FROM sum_scaling;
CREATE VIEW controls AS SELECT * FROM sum_controls;
CREATE VIEW measures AS SELECT * FROM sum_measures;
CREATE VIEW measure_trend AS SELECT * FROM sum_measure_trend;
CREATE VIEW measures_by_benchmark AS SELECT * FROM sum_measures_by_benchmark;
CREATE VIEW changes AS SELECT * FROM sum_changes;
CREATE VIEW comparisons AS SELECT * FROM sum_comparisons;

CREATE VIEW hosts AS SELECT host, cpu, cores, memory_gib, platform FROM raw_hosts;

CREATE VIEW series AS
SELECT series, kind, suite, selection, options, copies, benchmarks, reference, measure, arguments
FROM raw_series;

CREATE VIEW runs AS
SELECT r.run_id, s.kind, r.series, s.suite, s.selection, r.host,
    CASE WHEN x.excluded THEN 'excluded' WHEN r.finished_at IS NULL THEN 'incomplete' ELSE 'complete' END AS state,
    r.started_at, r.finished_at, r.rounds, r.shard || '/' || r.shards AS shard,
    (SELECT count(*) FROM raw_samples WHERE run = r.id) AS samples,
    c.ratio AS control, c.low AS control_low, c.high AS control_high, r.warnings,
    CASE WHEN x.excluded THEN x.reason END AS excluded_because,
    r.snapshot, r.seed, r.precision, r.timeout_s, r.wasmdig_version, r.host_state, r.method, s.measure,
    min(max(r.placements, 1), r.rounds) AS placements, r.jobs
FROM raw_runs r
JOIN raw_series s USING (series)
LEFT JOIN raw_exclusions x ON x.run = r.id
LEFT JOIN sum_controls c USING (run_id);

CREATE VIEW all_results AS
SELECT r.run_id || ':' || s.seq AS sample_id, e.runtime, e.version, e.mode, e.source, d.as_of, e.released,
    p.feature_set, g.suite, s.benchmark, s.status,
    CASE WHEN g.measure = 'time' THEN s.ns_per_op END AS ns_per_op, s.cold_ns, s.wall_ns, s.cpu_ns, s.max_rss_kib,
    s.settled, s.message, r.run_id, s.round, s.seq, r.host, r.series, g.kind,
    strftime('%Y-%m-%dT%H:%M:%SZ', s.measured_s, 'unixepoch') AS measured_at,
    e.sha256, e.recipe, m.sha256 AS module_sha256, m.needs, c.command, c.environment, s.metrics, s.batches,
    s.slot, s.superseded, coalesce(x.excluded, 0) AS excluded, s.method, g.measure,
    CASE WHEN g.measure = 'throughput' THEN 1e9 / s.ns_per_op ELSE s.ns_per_op END AS value, s.output
FROM raw_samples s
JOIN raw_runs r ON r.id = s.run
JOIN raw_series g ON g.series = r.series
JOIN raw_engines e ON e.id = s.engine
JOIN raw_points p ON p.run = s.run AND p.engine = s.engine
LEFT JOIN raw_modules m ON m.run = s.run AND m.feature_set = p.feature_set AND m.benchmark = s.benchmark
LEFT JOIN sum_dates d
    ON d.engine = s.engine AND d.series = r.series AND d.host = r.host AND d.feature_set = p.feature_set
LEFT JOIN raw_commands c ON c.id = s.command
LEFT JOIN raw_exclusions x ON x.run = s.run
WHERE s.benchmark IS NULL OR m.module = s.module;

CREATE VIEW results AS
SELECT sample_id, runtime, version, mode, source, as_of, released, feature_set, suite, benchmark, status,
    ns_per_op, cold_ns, wall_ns, cpu_ns, max_rss_kib, settled, message, run_id, round, seq, host, series, kind,
    measured_at, sha256, recipe, module_sha256, needs, command, environment, metrics, batches, method
FROM all_results
WHERE measure = 'time' AND slot = 'main' AND NOT superseded AND NOT excluded;

CREATE VIEW compilations AS
SELECT r.host, r.series, g.suite, e.runtime, e.version, e.mode, e.source, e.released, p.feature_set, m.benchmark,
    c.compile_ns, c.size_bytes, r.run_id
FROM raw_compilations c
JOIN raw_runs r ON r.id = c.run
JOIN raw_series g ON g.series = r.series
JOIN raw_engines e ON e.id = c.engine
JOIN raw_points p ON p.run = c.run AND p.engine = c.engine
JOIN raw_modules m ON m.run = c.run AND m.feature_set = p.feature_set AND m.module = c.module
WHERE c.run NOT IN (SELECT run FROM raw_exclusions WHERE excluded);

-- A version probed under several recipes supports a feature if any of them ran it.
CREATE VIEW feature_support AS
SELECT p.host, e.runtime, e.version, e.mode, e.source, max(e.released) AS released, p.feature,
    max(p.supported) AS supported, CASE WHEN NOT max(p.supported) THEN min(p.message) END AS message
FROM raw_probes p
JOIN raw_engines e ON e.id = p.engine
GROUP BY p.host, e.runtime, e.version, e.mode, e.source, p.feature;
