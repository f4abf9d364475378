//! A failure belongs to whoever failed, and the closing advice fits its cause.

use super::rig::*;
use crate::support::stub::{self, reports};

#[test]
fn the_default_reference_is_the_oldest_that_runs_the_module() {
    let home = yearly(
        &["a"],
        &["exit 134".to_owned(), reports("3000"), reports("1500")],
    );
    home.write("app.wasm", stub::module(""));
    let line = "backfill 2024..2026 -r stub --module app.wasm --timing protocol --rounds 2";
    home.run(line)
        .exits(0)
        .prints(&["Time over that of stub@2.0.0:default"]);
    assert_eq!(
        home.sql("SELECT version, status, round(slowdown, 6) FROM by_version"),
        ["1.0.0,crash,", "2.0.0,ok,1.0", "3.0.0,ok,0.5"]
    );
    home.run(line).exits(0).tells(&["stored already"]);
}

#[test]
fn the_closing_advice_fits_the_cause() {
    let cases = [
        ("sleep 600", "a longer --timeout"),
        ("exit 1", "`wasmdig exec`"),
        ("echo '@wasmdig fail wrong sum'", "`wasmdig exec`"),
        (
            "echo '@wasmdig batch 1 5'; echo '@wasmdig done'",
            "more work",
        ),
        ("kill -s KILL $$", "interrupted each time"),
    ];
    for (body, advice) in cases {
        let ran = single(body)
            .run(&format!("{RUN} --timeout 1"))
            .exits(1)
            .tells(&[advice]);
        assert!(!ran.stderr.contains("--nearest"), "{ran}");
    }
}

#[test]
fn an_interrupted_side_neither_fails_a_gate_nor_passes_it() {
    let home = yearly(
        &["a", "b", "c"],
        &[
            reports("2000"),
            format!("[ $2 = b ] && kill -s KILL $$\n{}", reports("2000")),
        ],
    );
    home.run("compare stub@1 stub@2 --suite mine --rounds 2 --fail-if-slower 5%")
        .exits(1)
        .tells(&["b was interrupted"]);
}

#[test]
fn more_versions_than_open_files_are_measured() {
    let home = dated(&["a"], &vec![reports("2000"); 40], |_| {
        "2024-01-10".to_owned()
    });
    let line = "backfill 2024 --every release -r stub --suite mine --rounds 1";
    home.run_under("ulimit -Sn 32", line).exits(0);
    assert_eq!(home.sql("SELECT count(slowdown) FROM by_version"), ["40"]);
}

#[test]
fn a_wrong_answer_now_and_then_fails_a_gate() {
    let every_other = format!("{COUNT}; [ $((call % 2)) = 1 ] && echo '@wasmdig fail wrong sum'");
    let home = yearly(
        &["a"],
        &[
            reports("2000"),
            format!("{every_other}\n{}", reports("2000")),
        ],
    );
    for format in ["table", "json"] {
        home.run(&format!(
            "compare stub@1 stub@2 --suite mine --rounds 3 --fail-if-slower 3% --format {format}"
        ))
        .exits(3)
        .prints(&["stub@2.0.0:default is flaky, with a wrong answer in some processes: a"]);
    }
}

#[test]
fn a_named_reference_that_fails_everything_is_an_error() {
    let home = yearly(&["a"], &["exit 1".to_owned(), reports("2000")]);
    home.write("app.wasm", stub::module(""));
    home.run("run -r stub@2 --reference stub@1 --module app.wasm --timing protocol --rounds 2")
        .exits(1)
        .tells(&["name another with --reference"]);
}
