//! Modes that are defined by a runtime's own flags.

use super::rig::single;
use crate::support::{
    forge,
    home::{Home, MANIFEST},
    stub::{self, reports},
};

const RUN: &str = "run -r stub@1:slow --suite mine --rounds 2";

/// A runtime that takes N times native's time when it is given `--times=N`.
fn tunable() -> Home {
    let home = single("");
    let flag = "k=1; case $1 in --times=*) k=${1#*=}; shift;; esac\n";
    let script = stub::script(&reports("k * 1000")).replacen('\n', &format!("\n{flag}"), 1);
    forge::list(
        &home.server,
        &[forge::stub_release(
            &home.server,
            "1.0.0",
            "2024-01-10",
            &script,
        )],
    );
    home.replace(MANIFEST, r#""{module}""#, r#""{variant}", "{module}""#);
    home
}

fn slowdown(home: &Home, line: &str) -> f64 {
    home.json(line)[0]["slowdown"].as_f64().unwrap().round()
}

#[test]
fn other_flags_under_the_same_name_are_another_result() {
    let home = tunable();
    assert_eq!(
        slowdown(&home, &format!("{RUN} --variant stub:slow=--times=3")),
        3.0
    );
    let other = format!("{RUN} --variant stub:slow=--times=5");
    home.run(&other)
        .exits(0)
        .tells(&["stored with other flags"]);
    assert_eq!(slowdown(&home, &other), 5.0);
}

#[test]
fn a_snapshot_keeps_the_flags() {
    let home = tunable();
    home.run("pin -r stub@1:slow --suite mine --rounds 2 --variant stub:slow=--times=3")
        .exits(0);
    assert_eq!(slowdown(&home, "run --locked wasmdig.lock"), 3.0);
    home.run("run --locked wasmdig.lock --variant stub:slow=--times=5")
        .exits(2)
        .tells(&["a snapshot fixes its variants"]);
}

#[test]
fn flags_that_would_not_be_used_give_a_warning_or_no_figure() {
    let home = tunable();
    home.run("run -r stub@1 --suite mine --rounds 2 --variant stub:slow=--times=3")
        .exits(0)
        .tells(&["defined but not selected"]);
    home.replace(MANIFEST, r#""{variant}", "#, "");
    home.run(&format!("{RUN} --variant stub:slow=--times=3"))
        .exits(1)
        .prints(&["cannot be given --times=3"]);
}

#[test]
fn verbose_prints_each_command_with_its_flags() {
    tunable()
        .run(&format!("{RUN} --variant stub:slow=--times=3 --verbose"))
        .exits(0)
        .tells(&["--times=3", "module.wasm"]);
}
