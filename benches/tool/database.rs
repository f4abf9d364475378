//! Queries and reports on a generated database of a million process runs, and of a tenth of that.

use rusqlite::{Connection, params};
use serde_json::json;

use crate::{
    in_turn, peak_mib, seconds, show,
    support::{forge, home::Home, stub},
};

const BENCHMARKS: usize = 100;
const ROUNDS: usize = 10;
/// One a month, so with native a runtime makes 100,000 process runs.
const VERSIONS: usize = 99;

/// A real run of one round, as the pattern of the generated ones.
fn seed(home: &Home) {
    let names: Vec<String> = (0..BENCHMARKS).map(|n| format!("b{n}")).collect();
    home.suite(&names.iter().map(String::as_str).collect::<Vec<_>>());
    home.publish(&[("1.0.0", "2017-01-01", &stub::reports("2000"))]);
    home.run("run -r stub --suite mine --rounds 1").exits(0);
}

fn add_runtime(db: &Connection, index: usize) {
    let (runtime, run) = (format!("runtime{index}"), index as i64 + 1);
    let sql = |sql: &str, values: &[&dyn rusqlite::ToSql]| {
        db.prepare_cached(sql).unwrap().execute(values).unwrap()
    };
    sql(
        "INSERT INTO raw_runs (id, run_id, plan, rounds, ordinal, series, host, timeout_s, seed,
             shard, shards, started_at, finished_at, wasmdig_version, host_state)
         SELECT ?1, run_id || ?1, ?1, ?2, ordinal + ?1, series, host, timeout_s, seed,
             shard, shards, started_at, finished_at, wasmdig_version, host_state
         FROM raw_runs WHERE id > 100",
        params![run, ROUNDS as i64],
    );
    sql(
        "INSERT INTO raw_modules SELECT ?, feature_set, benchmark, module, sha256, needs FROM raw_modules WHERE run > 100",
        params![run],
    );
    let mut points: Vec<(i64, &str, f64)> = vec![(
        db.query_one(
            "SELECT id FROM raw_engines WHERE runtime = 'native'",
            [],
            |row| row.get(0),
        )
        .unwrap(),
        "native",
        1.0,
    )];
    for month in 0..VERSIONS {
        let (version, day) = (
            format!("{}.0.0", month + 1),
            format!("{}-{:02}-23", 2018 + month / 12, month % 12 + 1),
        );
        let identity = json!([runtime, version, "default", "github", null, ""]).to_string();
        let id = i64::from_str_radix(&forge::sha256(identity.as_bytes())[..15], 16).unwrap();
        sql(
            "INSERT INTO raw_engines VALUES (?, ?, ?, 'default', 'github', NULL, '', ?)",
            params![id, runtime, version, day],
        );
        sql(
            "INSERT INTO raw_dates SELECT series, host, ?, 'default', 'mvp', ?, ?, ?, 0 FROM raw_runs WHERE id > 100",
            params![runtime, day, id, version],
        );
        points.push((
            id,
            "mvp",
            (2.0 + index as f64 / 2.0) * 0.9f64.powi(month as i32 / 20),
        ));
    }
    for (place, (engine, feature_set, slowdown)) in points.iter().enumerate() {
        sql(
            "INSERT INTO raw_points (run, engine, feature_set) VALUES (?, ?, ?)",
            params![run, engine, feature_set],
        );
        sql(
            "WITH RECURSIVE rounds(round) AS (SELECT 1 UNION ALL SELECT round + 1 FROM rounds WHERE round < ?5)
             INSERT INTO raw_samples (run, seq, engine, benchmark, module, round, slot, status, ns_per_op, cold_ns, settled, wall_ns,
                 cpu_ns, max_rss_kib, measured_s, batches)
             SELECT ?1, ?6 + row_number() OVER (), ?2, benchmark, module, round, 'main', 'ok', ?4 * (1000 + abs(random() % 50)),
                 ?4 * 3000, 1, 90000000, 90000000, 20000, 0, '[' || replace(hex(zeroblob(19)), '00', '[1000,2500000.0],') || '[1,1.0]]'
             FROM raw_modules, rounds WHERE run = ?1 AND feature_set = ?3",
            params![run, engine, feature_set, slowdown, ROUNDS as i64, (place * BENCHMARKS * ROUNDS) as i64],
        );
    }
}

fn generate(runtimes: usize) -> Home {
    let home = Home::new();
    seed(&home);
    let db = Connection::open(home.path("db/results.sqlite")).unwrap();
    db.execute_batch("BEGIN").unwrap();
    (0..runtimes).for_each(|index| add_runtime(&db, index));
    db.execute_batch("COMMIT").unwrap();
    // Taking a run in rebuilds the summaries.
    let rebuilt = seconds(&mut home.command("runs include last"));
    let counts = home.sql("SELECT (SELECT sum(samples) FROM runs) || ' process runs, ' || count(slowdown) || ' figures' FROM trend");
    assert_eq!(
        home.sql("SELECT count(slowdown) - 1 FROM trend"),
        [(runtimes * VERSIONS).to_string()]
    );
    println!(
        "       generated {}; summaries rebuilt in {rebuilt:.1} s",
        counts[0]
    );
    home
}

pub fn million() {
    let [large, small] = [10, 1].map(generate);
    let lines = [
        ("sql 'SELECT * FROM trend'", 1.0),
        ("sql 'SELECT * FROM year_over_year'", 1.0),
        ("report", 3.0),
        ("report --format html", 3.0),
    ];
    for (line, limit) in lines {
        let [whole, tenth] = in_turn(
            5,
            || seconds(&mut large.command(line)),
            || seconds(&mut small.command(line)),
        );
        let peak = peak_mib(&large.command(line));
        let found = format!(
            "{whole:.2} s, {:.1}× a tenth of the data, {peak:.0} MiB",
            whole / tenth
        );
        show(
            line,
            found,
            &format!("under {limit} s, at most 12×, under 200 MiB"),
            whole < limit && whole <= 12.0 * tenth && peak < 200.0,
        );
    }
}
