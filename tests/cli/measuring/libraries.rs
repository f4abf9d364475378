//! Modules that are no programs: their size and compile time, their set-up and their clocks.

use super::rig::*;
use crate::support::{home::Home, stub::reports};

const LIBRARY: &str = r#"(module (import "env" "now" (func $now (result i32)))
    (func (export "fill") (param i32)) (func (export "sum") (result i32) (call $now)))"#;

fn with_library(body: &str) -> Home {
    let home = single(body);
    home.write("lib.wasm", wat::parse_str(LIBRARY).unwrap());
    home
}

#[test]
fn a_library_needs_an_entry_point_only_for_a_measure_that_runs_it() {
    let home = with_library(":");
    compile_ahead(&home, r#"cp "$1" "$2""#);
    let flags = "-r stub --module lib.wasm --rounds 2 --measure";
    for measures in ["time", "compile,total", "memory"] {
        home.run(&format!("run {flags} {measures}"))
            .exits(1)
            .tells(&["--invoke"]);
    }
    home.run(&format!("pin {flags} compile,size,wasm-size"))
        .exits(0);
    home.run("run --locked wasmdig.lock")
        .exits(0)
        .tells(&["calls nothing"]);
    assert_eq!(
        home.sql("SELECT measure FROM measures WHERE value > 0 ORDER BY 1"),
        ["compile", "size", "wasm-size"]
    );
}

#[test]
fn the_size_of_a_module_is_that_of_the_user_s_file_and_can_fail_a_gate() {
    let home = with_library(":");
    // Adapting drops this section, so both files run as the same bytes.
    let debug = format!(r#"(module (@custom ".debug_info" "{}")"#, "x".repeat(100));
    let larger = wat::parse_str(LIBRARY.replacen("(module", &debug, 1)).unwrap();
    let sizes = [bytes(&home, "lib.wasm").len(), larger.len()];
    home.write("larger.wasm", &larger);
    let flags = "-r stub --measure wasm-size --rounds 2";
    home.run(&format!(
        "compare lib.wasm larger.wasm {flags} --fail-if-slower 5%"
    ))
    .exits(3)
    .tells(&["larger", "module size"]);
    home.run(&format!("run --module lib.wasm {flags}")).exits(0);
    home.write("lib.wasm", &larger);
    home.run(&format!("run --module lib.wasm {flags}")).exits(0);
    assert_eq!(
        home.sql("SELECT round(value) FROM measures ORDER BY value"),
        sizes.map(|size| format!("{size}.0"))
    );
}

#[test]
fn a_program_that_gives_the_wrong_answer_has_no_size() {
    let home = single("echo 41");
    home.write("right", "42");
    home.run(
        "run -r stub --module manifests/suites/mine/a.wasm --expect right --measure wasm-size",
    )
    .exits(1);
    assert_eq!(
        home.sql("SELECT DISTINCT status FROM raw_samples"),
        ["wrong_output"]
    );
}

#[test]
fn a_set_up_and_a_clock_are_part_of_the_series_and_of_a_snapshot() {
    let home = with_library(&reports("2000"));
    let flags = |setup: &str, unit: &str| {
        format!(
            "-r stub --module lib.wasm --rounds 2 --method sequential --invoke sum \
             --setup '{setup}' --clock env.now={unit}"
        )
    };
    let series = || number(&home, "SELECT count(DISTINCT series) FROM by_version");
    for (setup, unit) in [("fill(1)", "ms"), ("fill(2)", "ms"), ("fill(1)", "us")] {
        home.run(&format!("run {}", flags(setup, unit)))
            .exits(0)
            .prints(&[&format!("{setup}; sum")]);
    }
    assert_eq!(series(), 3.0);
    home.run(&format!("pin {}", flags("fill(2)", "ms")))
        .exits(0);
    home.run("run --locked wasmdig.lock").exits(0);
    assert_eq!(series(), 3.0);
}

#[test]
fn a_set_up_or_a_clock_that_does_not_fit_is_refused() {
    let home = with_library(":");
    for (flags, status, words) in [
        ("--setup 'fill(1)'", 2, "--invoke"),
        ("--invoke sum --clock env.now", 2, "env.now=ms"),
        ("--invoke sum --clock env.now=h", 2, "env.now=ms"),
        ("--invoke sum", 1, "--clock"),
        (
            "--invoke sum --clock env.nou=ms",
            1,
            "Did you mean `env.now`",
        ),
        (
            "--invoke sum --clock env.now=ms --clock env.now=s",
            1,
            "twice",
        ),
        (
            "--invoke sum --clock env.now=ms --setup fill",
            1,
            "fill(i32)",
        ),
    ] {
        home.run(&format!("run -r stub --module lib.wasm {flags}"))
            .exits(status)
            .tells(&[words]);
    }
}

#[test]
fn the_code_that_makes_a_call_is_no_part_of_what_is_compiled() {
    let home = with_library(&reports("2000"));
    compile_ahead(&home, r#"cp "$1" "$2""#);
    for call in ["", "--invoke 'fill(1)'"] {
        home.run(&format!(
            "run -r stub --module lib.wasm --rounds 2 --measure size {call}"
        ))
        .exits(0);
    }
    assert_eq!(
        home.sql("SELECT count(value), count(DISTINCT round(value)) FROM measures"),
        ["2,1"]
    );
}

#[test]
fn a_note_says_that_a_call_is_timed_whole_despite_its_hooks() {
    let home = single(":");
    home.write(
        "hooks.wat",
        r#"(module (import "bench" "start" (func)) (func (export "run") (call 0)))"#,
    );
    home.run("exec stub hooks.wat --invoke run")
        .exits(0)
        .tells(&["ignores bench.start"]);
}
