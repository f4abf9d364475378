//! Programs that print several timings, or the unit of one.

use super::rig::*;
use crate::support::{home::Home, stub};

const NAMED: &str = r"--pattern '(?<name>\w+) took (\S+) (?<unit>\S+)'";
const TIMES: &str = "SELECT DISTINCT version, benchmark, coalesce(round(ns_per_op), status) \
                     FROM results ORDER BY 1, 2";

fn printing(bodies: &[&str]) -> Home {
    let home = yearly(&["a"], bodies);
    home.write("app.wasm", stub::module(""));
    home
}

fn run(flags: &str) -> String {
    format!("run -r stub@1 --module app.wasm --rounds 2 {flags}")
}

#[test]
fn each_named_timing_is_a_benchmark_in_its_own_unit() {
    let home = printing(&[&format!(
        "{COUNT}; echo 'sort took 1.5 ms'; echo 'hash took 250 µs' >&2; echo 'read took 50 MB/s'"
    )]);
    home.run(&run(&format!("{NAMED} --dry-run")))
        .exits(0)
        .tells(&["how many timings"]);
    home.run(&run(NAMED)).exits(0);
    assert_eq!(
        home.sql(TIMES),
        [
            "1.0.0,app/hash,250000.0",
            "1.0.0,app/read,20.0",
            "1.0.0,app/sort,1500000.0"
        ]
    );
    let calls = home.text("calls");
    home.run(&run(NAMED)).exits(0).tells(&["stored already"]);
    assert_eq!(home.text("calls"), calls);

    home.run(&run(&format!("{NAMED} --measure memory")))
        .exits(0);
    assert_eq!(
        home.sql("SELECT DISTINCT benchmark FROM raw_samples ORDER BY 1"),
        ["app", "app/hash", "app/read", "app/sort"]
    );
}

#[test]
fn timings_that_the_pattern_does_not_tell_apart_are_refused() {
    for (output, flags) in [
        (
            r"sort took 90 ms\nhash took 10 ms",
            "--pattern 'took (.*) ms' --unit ms",
        ),
        ("sort 90 ms, hash 10 ms", r"--pattern '(\d+) ms' --unit ms"),
        (
            r"90 ms to sort\n10 ms to hash",
            r"--pattern '(\d+) ms' --unit ms",
        ),
        (r"quick sort took 90 ms\nheap sort took 10 ms", NAMED),
    ] {
        let ran = printing(&[&format!(r"printf '{output}\n'")]).run(&run(flags));
        let said = ran.exits(1);
        let said = format!("{} {}", said.unwrapped(), said.stderr);
        assert!(said.contains("the pattern matches both"), "{said}");
    }
}

#[test]
fn of_repeats_of_one_timing_the_last_counts_and_the_figure_says_so() {
    let home = printing(&["echo 'pass 1 took 2.5 s'; echo 'pass 2 took 10 ms'"]);
    home.run(&run(r"--pattern '(\S+) (?<unit>m?s)$'"))
        .exits(0)
        .prints(&["the last of several printed times"]);
    assert_eq!(home.sql(TIMES), ["1.0.0,app,10000000.0"]);
}

#[test]
fn a_timing_that_is_too_coarse_costs_the_others_nothing() {
    let home = printing(&["echo 'blink took 0 ms'; echo 'sort took 15 ms'"]);
    home.run(&run(NAMED));
    assert_eq!(
        home.sql(TIMES),
        [
            "1.0.0,app/blink,below_resolution",
            "1.0.0,app/sort,15000000.0"
        ]
    );
}

#[test]
fn a_process_must_print_the_timings_that_the_first_did() {
    let first = "echo 'hash took 10 ms' >&2; echo 'sort took 15 ms' >&2";
    let more = format!("{first}; echo 'read took 10 ms' >&2");
    let home = printing(&[first, "echo 'sort took 15 ms' >&2", &more]);
    home.run(&format!(
        "run -r stub@1,stub@2,stub@3 --module app.wasm --rounds 2 {NAMED}"
    ));
    assert_eq!(
        home.sql("SELECT DISTINCT version FROM results WHERE status = 'ok'"),
        ["1.0.0"]
    );
    let messages = home.sql("SELECT DISTINCT message FROM failures").concat();
    assert!(
        messages.contains("did not print the timing `hash`"),
        "{messages}"
    );
    assert!(messages.contains("printed the timing `read`"), "{messages}");
}

#[test]
fn a_unit_that_is_not_known_gives_no_time() {
    let home = printing(&["echo 'sort took 15 fortnights'"]);
    home.run(&run(NAMED)).exits(1).tells(&["`fortnights`"]);
}

#[test]
fn every_command_that_compares_shows_each_timing() {
    let sort = |ms| format!("echo 'hash took 10.00 ms'; echo 'sort took {ms}.00 ms'");
    let by_build = format!(
        "if grep -q slower \"$1\"; then {}; else {}; fi",
        sort(40),
        sort(10)
    );
    let home = printing(&[&by_build, &sort(10), &sort(40)]);
    home.write("new.wasm", stub::module("slower"));
    let flags = format!("--rounds 4 {NAMED}");
    home.run(&format!("compare stub@1 stub@3 --module app.wasm {flags}"))
        .exits(0)
        .prints(&["app/hash", "app/sort", "+300.0%"]);
    home.run(&format!(
        "compare app.wasm new.wasm -r stub@1 --fail-if-slower 5% {flags}"
    ))
    .exits(3)
    .prints(&["time of new/hash", "time of new/sort", "+300.0%"]);
    home.run(&format!(
        "bisect stub --from 1.0.0 --to 3.0.0 --module app.wasm {flags}"
    ))
    .exits(0)
    .prints(&["2.0.0", "app/sort"]);
}

#[test]
fn a_suite_s_timings_are_replayed_from_its_snapshot() {
    let home = printing(&[r#"echo "$2 took 15 ms"; echo 'sort took 25 ms'"#]);
    home.write(
        "own/suite.toml",
        r"format = 1
          name = 'own'
          names = ['old', 'new']
          pair = [{ name = 'advice', before = 'old', after = 'new' }]
          [defaults]
          module = '../app.wasm'
          args = ['{name}']
          pattern = '(?<name>\w+) took (\S+)'
          unit = 'ms'",
    );
    home.run("pin -r stub --suite own/suite.toml --rounds 2")
        .exits(0);
    home.run("run --locked wasmdig.lock").exits(0);
    assert_eq!(
        home.sql(TIMES),
        [
            "1.0.0,new/new,15000000.0",
            "1.0.0,new/sort,25000000.0",
            "1.0.0,old/old,15000000.0",
            "1.0.0,old/sort,25000000.0"
        ]
    );
    assert_eq!(home.sql("SELECT advice FROM advice"), ["advice/sort"]);
}

#[test]
fn a_timing_s_name_shows_no_private_value() {
    let home = printing(&[r#"echo "${2#KEY=} took 15 ms""#]);
    allow_guest_settings(&home);
    home.run(&run(&format!("{NAMED} --env KEY=hunter2hunter2")))
        .exits(0);
    assert_eq!(home.sql(TIMES), ["1.0.0,app/<KEY>,15000000.0"]);
}

#[test]
fn a_pattern_that_would_misread_a_timing_gives_no_time() {
    let ascii = r"'(?<name>\w+) took (\S+) (?<unit>\w+)'";
    for (output, pattern, cause) in [
        ("took 1.25 ms", r"'(\d+) ms' --unit ms", "only a part"),
        ("took 1,250 us", r"'([\d.]+) us' --unit us", "only a part"),
        ("took 12.5e3", r"'took ([\d.]+)' --unit us", "only a part"),
        ("took 1.25 ms.", r"'took (\S+)' --unit us", "another unit"),
        ("250 Mb/s", r"'(\S+) (?<unit>\S+)'", "`Mb/s`"),
        ("a took 12 ms\nb took 34 µs", ascii, "misses `b took 34 µs`"),
        ("größe took 34 us", ascii, "misses `größe took 34 us`"),
    ] {
        let home = printing(&[&format!("echo '{output}'")]);
        let ran = home.run(&run(&format!("--pattern {pattern}"))).exits(1);
        let said = format!("{} {}", ran.unwrapped(), ran.stderr);
        assert!(said.contains(cause), "{said}");
    }
    let home = printing(&["echo 'größe,1000,1.25'"]);
    home.run(&run(r"--pattern ',([\d.]+)$' --unit ms")).exits(0);
    assert_eq!(home.sql(TIMES), ["1.0.0,app,1250000.0"]);
}

#[test]
fn timings_may_come_in_any_order() {
    let [sort, hash] = ["echo 'sort took 15 ms'", "echo 'hash took 25 ms'"];
    let home = printing(&[&format!("{sort}; {hash}"), &format!("{hash}; {sort}")]);
    home.run(&format!(
        "compare stub@1 stub@2 --module app.wasm --rounds 2 {NAMED}"
    ))
    .exits(0);
    assert_eq!(home.sql("SELECT DISTINCT status FROM raw_samples"), ["ok"]);
}
