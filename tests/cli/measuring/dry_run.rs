//! A dry run says what the run then does, and a run says when it is about to fetch a lot.

use serde_json::Value;

use super::rig::*;
use crate::support::{
    forge,
    home::Home,
    stub::{self, reports},
};

const MODULE: &str = "manifests/suites/mine/a.wasm";

/// Three releases and a native build that all count their processes. The 60th waits for `hold`.
fn counting(benchmarks: &[&str]) -> Home {
    let body = |ns: &str| {
        format!(
            "{COUNT}\nif [ $call = 60 ]; then {HOLD}; fi\n{}",
            reports(ns)
        )
    };
    let home = yearly(benchmarks, &["4000", "3000", "1500"].map(body));
    let native = format!("#!/bin/sh\n{}\n", rooted(&home, &body("1000")));
    home.write_program("manifests/suites/mine/native", &native);
    home
}

/// Checks that the command starts as many processes as its dry run says, and gives that number.
#[track_caller]
fn checked(home: &Home, line: &str) -> u64 {
    let calls = || home.text("calls").lines().count() as u64;
    let before = calls();
    let steps = home.json(&format!("{line} --dry-run"));
    assert_eq!(calls(), before, "the dry run started a process");
    let processes = |step: &Value| step["processes"].as_u64().unwrap();
    let planned: u64 = steps.iter().map(processes).sum();
    home.run(line).exits(0);
    assert_eq!(planned, calls() - before, "{line}: {steps:#?}");
    planned
}

#[test]
fn it_counts_what_is_missing_with_neighbours_control_and_a_resumed_run() {
    let home = counting(&["a", "b"]);
    let backfill = |span: &str| format!("backfill {span} -r stub --suite mine --rounds 4");
    assert_eq!(checked(&home, &backfill("2024")), 24);
    assert_eq!(checked(&home, &backfill("2024..2025")), 32);
    assert_eq!(checked(&home, &backfill("2024..2025")), 0);
    assert!(Running::held(&home, &backfill("2024..2026")).kill());
    remove(&home, "hold");
    assert_eq!(checked(&home, &backfill("2024..2026")), 32);
    assert_eq!(checked(&home, &format!("{} --again", backfill("2026"))), 32);
}

#[test]
fn it_counts_the_rest_of_a_resumed_run_and_the_run_after_it() {
    let home = counting(&["a", "b"]);
    assert!(Running::held(&home, "run -r stub@1 --suite mine --rounds 24").kill());
    remove(&home, "hold");
    // The last visit of round 10, and then four visits with both versions, the control and native.
    assert_eq!(
        checked(&home, "run -r stub@1,stub@2 --suite mine --rounds 2"),
        3 + 4 * 4
    );
}

#[test]
fn it_counts_every_copy_and_each_shared_process_once() {
    let home = counting(&["a"]);
    assert_eq!(
        checked(&home, &format!("{RUN} --copies 3")),
        2 * (2 * (1 + 3) + 1)
    );
    assert_eq!(
        checked(&home, &format!("{RUN} --measure memory,time")),
        2 * 3
    );
}

#[test]
fn it_counts_comparisons_and_identical_builds() {
    let home = counting(&["a"]);
    assert_eq!(
        checked(&home, "compare stub@1 native --suite mine --rounds 2"),
        6
    );
    home.write("same.wasm", stub::module(""));
    home.write("other.wasm", stub::module("other"));
    let builds = |new: &str| format!("compare {MODULE} {new} -r stub --timing protocol --rounds 2");
    assert_eq!(checked(&home, &builds("other.wasm")), 6);
    assert_eq!(checked(&home, &builds("same.wasm")), 4);
}

#[test]
fn it_follows_the_reference_where_there_is_no_native_build() {
    let home = counting(&["a"]);
    let run = |runtimes: &str| {
        format!("run -r {runtimes} --module {MODULE} --timing protocol --rounds 2")
    };
    assert_eq!(checked(&home, &run("stub@2")), 4);
    assert_eq!(checked(&home, &run("stub@2,stub@3")), 6);
    assert_eq!(checked(&home, &run("stub@2,stub@3")), 0);
    // An older reference begins another series. Its trial is a process that no plan holds.
    let planned = home.json(&format!("{} --dry-run", run("stub@1,stub@2")));
    assert!(
        planned.iter().all(|step| step["processes"] == 2),
        "{planned:#?}"
    );
}

#[test]
fn it_counts_the_added_total_and_no_compiler_that_is_not_there() {
    let home = counting(&["a"]);
    home.extend("[[recipe]]\nversions = '>=2'\ncompiled = 'code'\nprepare = [['cp', '{module}', '{compiled}']]");
    // Times on the real clock may differ enough for placements to be tried again.
    let work = format!("--module {MODULE} --placements 1");
    let run = format!("run -r stub@1,stub@2 --reference stub@1 {work} --rounds 5");
    // Each version also runs once untimed, for each measure.
    assert_eq!(checked(&home, &run), 3 * (5 + 4) + 2 * 2);
    assert_eq!(checked(&home, &run), 0);
    let compare = format!("compare stub@1 stub@2 {work} --rounds 2");
    assert_eq!(checked(&home, &compare), 3 * (2 + 2) + 2 * 2);
    let compile = run.replace("--reference stub@1", "--measure compile --dry-run");
    let steps = home.json(&compile);
    assert_eq!(
        (&steps[0]["processes"], &steps[1]["processes"]),
        (&0.into(), &(5 + 2).into())
    );
}

#[test]
fn a_large_download_is_announced_and_a_small_one_is_not() {
    let small = plain().run(RUN).exits(0);
    assert!(!small.stderr.contains("about to download"), "{small}");

    let home = Home::new();
    home.suite(&["a"]);
    let script = stub::script(&reports("2000"));
    let mut release = forge::stub_release(&home.server, "1.0.0", "2024-01-10", &script);
    release["assets"][0]["size"] = (150 << 20).into();
    forge::list(&home.server, &[release]);
    for line in [
        RUN,
        "install stub",
        "pin -r stub --suite mine",
        "compare stub native --suite mine",
    ] {
        home.run("cache prune --all").exits(0);
        home.run(line)
            .tells(&["about to download 1 runtime, 150 MiB in all"]);
    }
}
