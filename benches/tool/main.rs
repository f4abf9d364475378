//! wasmdig against its own targets: `cargo bench`, or `cargo bench -- NAME…` for some of them.
//! Each figure is a ratio or a count from one run. `docs/method.md` has the latest.

mod costs;
mod database;
mod generator;
mod jobs;
mod placement;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/cli/support/mod.rs"]
mod support;
mod trust;
mod waiting;

use std::{
    process::{Command, Stdio},
    time::Instant,
};

const PARTS: &[(&str, fn())] = &[
    ("process", costs::process),
    ("resolve", costs::resolve),
    ("install", costs::install),
    ("database", database::million),
    ("growth", database::growth),
    ("generator", generator::against_wrk),
    ("outside", trust::outside),
    ("itself", trust::itself),
    ("narrower", trust::narrower),
    ("more-work", trust::more_work),
    ("placement", placement::on_wasmtime),
    ("placement-wasmer", placement::on_wasmer),
    ("placement-node", placement::on_node),
    ("bisect", placement::bisection),
    ("full", trust::full),
    ("jobs", jobs::on_libsodium),
    ("jobs-jits", jobs::with_jits),
    ("build", waiting::build),
    ("first-run", waiting::first_run),
];

fn show(what: &str, found: String, target: &str, met: bool) {
    println!(
        "{} {what}: {found} (target: {target})",
        if met { "met   " } else { "MISSED" }
    );
}

/// How long a command that must succeed takes.
fn seconds(command: &mut Command) -> f64 {
    let began = Instant::now();
    let output = command
        .stdout(Stdio::null())
        .output()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    began.elapsed().as_secs_f64()
}

/// The median of each of two timings, taken in turn so that drift falls on both.
fn in_turn(times: usize, mut one: impl FnMut() -> f64, mut other: impl FnMut() -> f64) -> [f64; 2] {
    let (ones, others): (Vec<f64>, Vec<f64>) = (0..times).map(|_| (one(), other())).unzip();
    [ones, others].map(median)
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut sorted: Vec<f64> = values.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2].midpoint(sorted[(sorted.len() - 1) / 2])
}

/// The peak memory of a command, by GNU time, as a child of this large process would start at its peak.
fn peak_mib(command: &Command) -> f64 {
    let mut timed = Command::new("/usr/bin/time");
    timed
        .args(["-f", "%M"])
        .arg(command.get_program())
        .args(command.get_args())
        .current_dir(command.get_current_dir().unwrap());
    timed.env_clear().envs(
        command
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    let output = timed
        .stdout(Stdio::null())
        .output()
        .expect("this needs GNU time");
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{said}");
    said.lines().last().unwrap().parse::<f64>().unwrap() / 1024.0
}

fn main() {
    let named: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let names: Vec<&str> = PARTS.iter().map(|(name, _)| *name).collect();
    assert!(
        named.iter().all(|name| names.contains(&name.as_str())),
        "choose from {names:?}"
    );
    PARTS
        .iter()
        .filter(|(name, _)| named.is_empty() || named.iter().any(|one| one == name))
        .for_each(|(_, part)| part());
}
