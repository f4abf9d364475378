//! Queries, reports and merges on generated databases, each beside one of a tenth of its size.

use rusqlite::{Connection, params};
use serde_json::json;

use crate::{
    in_turn, peak_mib, seconds, show,
    support::{
        forge,
        history::{Entry, History, Run},
        home::Home,
        stub,
    },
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

/// A home with the file `history.sqlite`, which has three measures of some versions. Either one run
/// had them all, or each run had a new version beside the one before it.
fn history(versions: usize, is_one_run: bool) -> Home {
    let entry = |index: usize| Entry {
        noise: 0.02,
        ..Entry::new(
            &format!("a@{index}.0.0"),
            3.0 * 0.9f64.powi(index as i32 / 20),
            &[],
        )
    };
    let entries: Vec<Entry> = (0..versions).map(entry).collect();
    let groups: Vec<&[Entry]> = if is_one_run {
        vec![&entries]
    } else {
        entries.windows(2).collect()
    };
    let mut runs = Vec::new();
    for measure in ["time", "memory", "total"] {
        runs.extend(groups.iter().map(|group| Run {
            measure,
            benchmarks: (0..BENCHMARKS).map(|n| format!("b{n}")).collect(),
            ..Run::of(group.to_vec())
        }));
    }
    let home = Home::new();
    History::write(&home, "history.sqlite", &runs);
    home
}

/// How the cost of `merge` and of the page grows from 10 versions to 100.
pub fn growth() {
    for (is_one_run, shape) in [(true, "in one run"), (false, "added one by one")] {
        let [large, small] = [100, 10].map(|versions| history(versions, is_one_run));
        let merge = |home: &Home| seconds(&mut home.command("merge history.sqlite"));
        let merge_afresh = |home: &Home| {
            std::fs::remove_dir_all(home.path("db")).ok();
            merge(home)
        };
        let page = |home: &Home| seconds(&mut home.command("report --format html"));
        let what = |command: &str| format!("{command}, 100 versions {shape}");
        let found =
            |whole: f64, tenth: f64| format!("{whole:.2} s, {:.1}× 10 versions", whole / tenth);

        let [whole, tenth] = in_turn(3, || merge_afresh(&large), || merge_afresh(&small));
        show(
            &what("merge"),
            found(whole, tenth),
            "at most 12×",
            whole <= 12.0 * tenth,
        );
        let [whole, tenth] = in_turn(3, || merge(&large), || merge(&small));
        show(
            &what("merge of nothing new"),
            found(whole, tenth),
            "under 1 s",
            whole < 1.0,
        );
        let [whole, tenth] = in_turn(3, || page(&large), || page(&small));
        let is_met = whole < 3.0 && whole <= 12.0 * tenth;
        show(
            &what("the page"),
            found(whole, tenth),
            "under 3 s, at most 12×",
            is_met,
        );
    }
}
