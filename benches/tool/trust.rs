//! Whether the figures can be trusted, on a real runtime from its package.

use std::{path::Path, process::Command, time::Instant};

use serde_json::Value;

use crate::{show, support::home::Ran};

const RUNTIME: &str = "wasmtime@46.0.1";
const TRIALS: usize = 20;

/// The rows that wasmdig prints, with the user's cache and a database of the benchmark's own.
fn wasmdig(line: &str) -> Vec<Value> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wasmdig"));
    command
        .args(["--sources", "package", "--format", "json", "--db"])
        .arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("trust.sqlite"));
    Ran::from(command.args(shlex::split(line).unwrap()).output().unwrap())
        .exits(0)
        .rows()
}

fn interval(row: &Value) -> (f64, f64) {
    (row["low"].as_f64().unwrap(), row["high"].as_f64().unwrap())
}

/// The whole command is timed, so its start and its summaries count against it too.
pub fn outside() {
    let backfill = "backfill 2024..2026 -r wasmtime --quick --nearest --again";
    wasmdig(&format!("{backfill} --rounds 1"));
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
        "under 2%",
        share < 0.02,
    );
}

pub fn itself() {
    let covers = |_: &usize| {
        let (low, high) = interval(&wasmdig(&format!("compare {RUNTIME} {RUNTIME} --quick"))[0]);
        low <= 1.0 && 1.0 <= high
    };
    let count = (0..TRIALS).filter(covers).count();
    show(
        "against itself, quick set",
        format!("covers 1 in {count} of {TRIALS}"),
        "at least 17",
        count >= 17,
    );
}

pub fn more_work() {
    let line = format!("compare {RUNTIME}:baseline {RUNTIME}:lime1 --suite benches/more-work");
    let count = (0..TRIALS)
        .filter(|_| wasmdig(&line)[0]["verdict"] == "slower")
        .count();
    show(
        "5% more work",
        format!("called slower in {count} of {TRIALS}"),
        "at least 17",
        count >= 17,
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
