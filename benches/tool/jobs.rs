//! Whether several jobs at once are faster than one, and give the same figures.

use std::time::Instant;

use serde_json::Value;

use crate::{show, trust::wasmdig};

const WASMTIMES: &str = "-r wasmtime@22.0.0,wasmtime@34.0.0,wasmtime@46.0.1";
const WITH_JITS: &str = "-r wasmtime@46.0.1,node@26.2.0,bun@1.3.14";

/// The largest gap between two runs' values of a column, in percent.
fn largest_gap([one, two]: &[Vec<Value>; 2], column: &str) -> f64 {
    let gap = |(one, two): (&Value, &Value)| {
        let ratio = two[column].as_f64()? / one[column].as_f64()?;
        Some((ratio - 1.0).abs() * 100.0)
    };
    one.iter()
        .zip(two)
        .filter_map(gap)
        .reduce(f64::max)
        .unwrap()
}

/// Shows how a selection's means agree, and gives its time with two jobs over that with one.
fn one_against_two(selection: &str, rounds: u32) -> f64 {
    let run = format!("run {selection} --again");
    wasmdig(&format!("{run} --rounds 1"));
    let measure = |jobs| {
        let began = Instant::now();
        let mut rows = wasmdig(&format!("{run} --jobs {jobs} --rounds {rounds}"));
        rows.sort_by_key(|row| format!("{} {}", row["runtime"], row["version"]));
        (rows, began.elapsed().as_secs_f64())
    };
    let [(one, one_s), (two, two_s)] = [1, 2].map(measure);
    let rows = [one, two];
    let gap = largest_gap(&rows, "slowdown");
    let cold = largest_gap(&rows, "cold_slowdown");
    show(
        &format!("two jobs against one, {selection}"),
        format!("means agree within {gap:.1}%, and cold ones within {cold:.1}%"),
        "2%",
        gap <= 2.0,
    );
    two_s / one_s
}

pub fn on_libsodium() {
    // Few rounds serve a mean of 90 benchmarks, and what a run does once then weighs against two jobs.
    let share = one_against_two(WASMTIMES, 2);
    let found = format!("{share:.2} of one job's");
    show("their time", found, "at most 0.6", share <= 0.6);
}

/// Every benchmark of the other built-in suites runs alone, whatever the number of jobs.
pub fn with_jits() {
    for suite in ["libsodium", "apps"] {
        one_against_two(&format!("{WITH_JITS} --suite {suite} --quick"), 4);
    }
}
