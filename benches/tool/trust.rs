//! Whether the figures can be trusted, on a real runtime from its package.

use std::{path::Path, process::Command, time::Instant};

use serde_json::Value;

use crate::{median, show, support::home::Ran};

pub const RUNTIME: &str = "wasmtime@46.0.1";
const TRIALS: usize = 20;
/// How often each method compares two versions. One interval's width is itself rough.
const ALTERNATIONS: usize = 6;

/// Runs wasmdig with the user's cache and a database of the benchmark's own.
pub fn ran(line: &str) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wasmdig"));
    command
        .env("WASMDIG_SOURCES", "package")
        .args(["--format", "json", "--db"])
        .arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("trust.sqlite"));
    Ran::from(command.args(shlex::split(line).unwrap()).output().unwrap())
}

/// The rows that it prints.
pub fn wasmdig(line: &str) -> Vec<Value> {
    ran(line).exits(0).rows()
}

pub fn interval(row: &Value) -> (f64, f64) {
    (row["low"].as_f64().unwrap(), row["high"].as_f64().unwrap())
}

/// Half the width of a row's interval, in logs.
pub fn margin(row: &Value) -> f64 {
    let (low, high) = interval(row);
    (high / low).ln() / 2.0
}

/// The whole command is timed, so its start and its summaries count against it too. With one job,
/// its children's times do not overlap. A first run leaves nothing to be compiled.
pub fn outside() {
    let backfill = "backfill 2024..2026 -r wasmtime --quick --nearest --jobs 1 --again";
    wasmdig(backfill);
    let began = Instant::now();
    let run = wasmdig(backfill)[0]["run_id"].as_str().unwrap().to_owned();
    let whole = began.elapsed().as_secs_f64();
    let inside = wasmdig(&format!(
        r#"sql "SELECT sum(wall_ns) / 1e9 AS s FROM all_results WHERE run_id = '{run}'""#
    ))[0]["s"]
        .as_f64()
        .unwrap();
    let share = (whole - inside) / whole;
    show(
        "a backfill's time outside its children",
        format!("{:.2}% of {whole:.0} s", share * 100.0),
        "under 3%",
        share < 0.03,
    );
}

pub fn itself() {
    let line = format!("compare {RUNTIME} {RUNTIME} --quick");
    let rows: Vec<Value> = (0..TRIALS).map(|_| wasmdig(&line).remove(0)).collect();
    let covering = rows
        .iter()
        .map(interval)
        .filter(|(low, high)| *low <= 1.0 && 1.0 <= *high)
        .count();
    let typical = median(rows.iter().map(margin)) * 100.0;
    show(
        "against itself, quick set",
        format!("±{typical:.2}% in the median run; covers 1 in {covering} of {TRIALS}"),
        "within ±0.5%, at least 17",
        typical <= 0.5 && covering >= 17,
    );
}

/// The margins of one comparison, scaled to what one second of measuring would give.
struct Margins {
    mean: f64,
    median_benchmark: f64,
}

fn margins(method: &str) -> Margins {
    let began = Instant::now();
    let rows = wasmdig(&format!(
        "compare wasmtime@34 wasmtime@45 --quick --placements 1 --jobs 1 --method {method}"
    ));
    let scale = began.elapsed().as_secs_f64().sqrt();
    Margins {
        mean: margin(&rows[0]) * scale,
        median_benchmark: median(rows[1..].iter().map(margin)) * scale,
    }
}

pub fn narrower() {
    wasmdig("compare wasmtime@34 wasmtime@45 --quick --rounds 1");
    let pairs: Vec<[Margins; 2]> = (0..ALTERNATIONS)
        .map(|_| ["turns", "sequential"].map(margins))
        .collect();
    let share = |margin: fn(&Margins) -> f64| {
        let [turns, sequential] =
            [0, 1].map(|side| median(pairs.iter().map(|pair| margin(&pair[side]))));
        turns / sequential
    };
    let of_mean = share(|margins| margins.mean);
    let of_benchmarks = share(|margins| margins.median_benchmark);
    let found = |share: f64| format!("{share:.2} of sequential's, for equal time");
    show(
        "34 against 45, the mean's interval",
        found(of_mean),
        "a third",
        of_mean <= 1.0 / 3.0,
    );
    show(
        "34 against 45, single benchmarks",
        found(of_benchmarks),
        "a quarter",
        of_benchmarks <= 0.25,
    );
}

pub fn more_work() {
    let line =
        format!("compare {RUNTIME}:baseline {RUNTIME}:lime1 --suite benches/more-work --quick");
    let count = (0..TRIALS)
        .filter(|_| wasmdig(&line)[0]["verdict"] == "slower")
        .count();
    show(
        "3% more work",
        format!("called slower in {count} of {TRIALS}"),
        "at least 18",
        count >= 18,
    );
}

pub fn full() {
    let (low, high) = interval(&wasmdig(&format!("compare {RUNTIME} {RUNTIME}"))[0]);
    show(
        "against itself, all of libsodium",
        format!("{low:.3} to {high:.3}"),
        "within ±2%",
        low >= 0.98 && high <= 1.02,
    );
}
