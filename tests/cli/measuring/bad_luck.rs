//! A failure that the machine or a signal may have caused is tried again, and displaces nothing.

use std::time::Duration;

use super::rig::*;
use crate::support::{
    home::{Home, MANIFEST},
    stub::reports,
};

const SLOWDOWNS: &str = "SELECT version, round(slowdown, 6), benchmarks FROM by_version";
/// Shell commands that kill the process while the file `cursed` exists.
const KILL_IF_CURSED: &str = r#"[ -e "$top/cursed" ] && kill -s KILL $$"#;
/// Shell commands that kill the first process that reaches them.
const KILL_ONCE: &str = r#"[ -e "$top/killed" ] || { : > "$top/killed"; kill -s KILL $$; }"#;

#[test]
fn a_tool_that_is_missing_for_a_while_hides_no_figure() {
    let home = plain();
    home.write_program("tools/python3", "#!/bin/sh\nexec \"$@\"\n");
    home.replace(MANIFEST, "run = [", r#"run = ["python3", "#);
    home.run(RUN).exits(0);
    let python = bytes(&home, "tools/python3");
    remove(&home, "tools/python3");
    home.run("run -r stub --suite mine --rounds 4")
        .exits(1)
        .tells(&["python3"]);
    home.write_program("tools/python3", std::str::from_utf8(&python).unwrap());
    home.run(RUN)
        .exits(0)
        .prints(&["2.00×"])
        .tells(&["stored already"]);
}

#[test]
fn a_compiler_that_is_killed_is_asked_again() {
    let home = plain();
    let compile = r#"cat "$1" > "$2""#;
    let for_benchmarks =
        |kill: &str| format!("grep -q 'wasmdig probe' \"$1\" || {{ {kill}; }}\n{compile}");
    compile_ahead(&home, &for_benchmarks(KILL_IF_CURSED));
    home.write("cursed", "");
    home.run(RUN).exits(1).tells(&["interrupted"]);
    assert_eq!(home.sql("SELECT status FROM by_version"), ["interrupted"]);
    remove(&home, "cursed");
    home.run(RUN).exits(0).prints(&["2.00×"]);
}

#[test]
fn a_probe_that_is_killed_once_is_asked_again() {
    let home = plain();
    let second_probe = format!("{COUNT}; [ $call = 3 ] && kill -s KILL $$");
    compile_ahead(&home, &format!("{second_probe}\ncat \"$1\" > \"$2\""));
    home.run(RUN).exits(0);
    assert_eq!(
        home.sql("SELECT min(supported) FROM feature_support"),
        ["1"]
    );
}

/// Two releases. The first takes 2 and 10 times native's time, and the second runs `fault` on `b`.
fn with_fault_in_second_year(fault: &str) -> Home {
    let times = "time=2000; [ $2 = b ] && time=10000";
    let bodies = [
        format!("{times}\n{}", reports("time")),
        format!(
            "{times}; if [ $2 = b ]; then {fault}; fi\n{}",
            reports("time / 2")
        ),
    ];
    let home = yearly(&["a", "b"], &bodies);
    home.run("backfill 2024 -r stub --suite mine --rounds 2")
        .exits(0);
    home
}

const BOTH_YEARS: &str = "backfill 2024..2025 -r stub --suite mine --rounds 2";
const BOTH_FIGURES: [&str; 2] = ["1.0.0,4.472136,2", "2.0.0,2.236068,2"];

#[test]
fn a_process_that_is_killed_once_is_run_again_at_once() {
    let home = with_fault_in_second_year(KILL_ONCE);
    home.run(BOTH_YEARS).exits(0);
    assert_eq!(home.sql(SLOWDOWNS), BOTH_FIGURES);
    assert_eq!(home.sql("SELECT count(*) FROM failures"), ["0"]);
}

#[test]
fn a_cell_that_is_killed_every_time_costs_no_other_figure_and_is_retried_alone() {
    let home = with_fault_in_second_year(KILL_IF_CURSED);
    home.write("cursed", "");
    home.run(BOTH_YEARS)
        .exits(1)
        .prints(&["incomplete until measured again: b"])
        .tells(&["was interrupted each time it ran b"]);
    assert_eq!(home.sql(SLOWDOWNS), [BOTH_FIGURES[0], "2.0.0,1.0,1"]);
    remove(&home, "cursed");
    home.run(BOTH_YEARS).exits(0);
    assert_eq!(home.sql(SLOWDOWNS), BOTH_FIGURES);
    let last =
        "SELECT DISTINCT benchmark FROM results WHERE run_id = (SELECT max(run_id) FROM runs)";
    assert_eq!(home.sql(last), ["b"]);
}

#[test]
fn a_later_failure_never_displaces_a_good_figure() {
    let home = single(&format!(
        "[ -e \"$top/broken\" ] && exit 1\n{}",
        reports("2000")
    ));
    home.run(RUN).exits(0);
    home.write("broken", "");
    home.run(&format!("{RUN} --again"))
        .exits(0)
        .prints(&["2.00×"])
        .tells(&["failed this time on a, so its earlier figure stands"]);
}

#[test]
fn a_sample_that_was_paused_is_taken_again() {
    let once = r#"if [ ! -e "$top/held" ]; then echo $PPID $$ > "$top/pids"; : > "$top/held"; sleep 1; time=3580; fi"#;
    let home = single(&format!("time=2100; {once}\n{}", reports("time")));
    let running = Running::held(&home, &format!("{RUN} --timeout 2"));
    let pids = format!("{} {}", running.pid(), home.text("pids"));
    pids.split_whitespace()
        .for_each(|pid| assert!(signal("STOP", pid)));
    std::thread::sleep(Duration::from_secs(3));
    pids.split_whitespace()
        .for_each(|pid| assert!(signal("CONT", pid)));
    running.finish().exits(0);
    assert_eq!(home.sql(SLOWDOWNS), ["1.0.0,2.1,1"]);
    assert_eq!(
        home.sql("SELECT status FROM all_results WHERE superseded"),
        ["interrupted"]
    );
}

#[test]
fn a_run_resumes_though_another_version_can_now_be_had() {
    let body = format!(
        "{COUNT}\nif [ $call = 9 ]; then {HOLD}; fi\n{}",
        reports("2000")
    );
    let home = yearly(&["a"], &[body, reports("1500")]);
    home.extend("[[recipe]]\nversions = '>=2'\nassets = ['misnamed.tar.gz']");
    let line = "run -r stub@1,stub@2 --suite mine --rounds 5";
    assert!(Running::held(&home, line).kill());
    home.replace(
        MANIFEST,
        "[[recipe]]\nversions = '>=2'\nassets = ['misnamed.tar.gz']",
        "",
    );
    home.run(line).exits(0).tells(&["resuming run"]);
    assert_eq!(home.sql(SLOWDOWNS), ["1.0.0,2.0,1", "2.0.0,1.5,1"]);
    assert_eq!(
        home.sql("SELECT state, samples FROM runs ORDER BY run_id"),
        ["complete,16", "complete,20"]
    );
}

#[test]
fn a_run_made_with_the_clock_ahead_does_not_outrank_a_later_one() {
    let home = single(&format!(
        "time=2000; [ -e \"$top/later\" ] && time=3000\n{}",
        reports("time")
    ));
    home.run(RUN).exits(0);
    let a_day_ahead = "UPDATE raw_runs SET run_id = '9' || run_id, ordinal = ordinal + 86400000";
    connect(&home, DB).execute_batch(a_day_ahead).unwrap();
    home.write("later", "");
    home.run(&format!("{RUN} --again"))
        .exits(0)
        .prints(&["3.00×"]);
}

#[test]
fn a_failure_that_comes_and_goes_is_tried_again_but_one_that_always_comes_is_not() {
    let body = format!(
        "[ $2 = c ] && exit 1; if [ $2 = b ] && [ -e \"$top/flaky\" ]; then {COUNT}; [ $call -le 2 ] || exit 1; fi\n{}",
        reports("2000")
    );
    let home = yearly(&["a", "b", "c", "d"], &[body]);
    home.write("flaky", "");
    home.run(RUN).exits(0).prints(&["flaky: b", "2 of 4"]);
    remove(&home, "flaky");
    home.run(RUN).exits(0).prints(&["3 of 4"]);
    home.run(RUN).exits(0).tells(&["stored already"]);
}

#[test]
fn interruptions_do_not_help_a_failure_to_stand() {
    let body = format!("{COUNT}; [ $call -le 2 ] && kill -s KILL $$; [ $call = 3 ] && exit 1");
    let home = single(&format!("{body}\n{}", reports("2000")));
    home.run(RUN).exits(0);
    assert_eq!(home.sql(SLOWDOWNS), ["1.0.0,2.0,1"]);
    assert_eq!(home.sql("SELECT count(control) FROM runs"), ["1"]);
}

#[test]
fn copies_that_were_killed_are_tried_again() {
    let is_second_copy = r#"case $HOME in *-001) true ;; *) false ;; esac"#;
    let home = single(&format!(
        "{is_second_copy} && {KILL_IF_CURSED}\n{}",
        reports("2000")
    ));
    home.write("cursed", "");
    home.run(&format!("{RUN} --copies 2"))
        .exits(1)
        .tells(&["interrupted"]);
    remove(&home, "cursed");
    home.run(&format!("{RUN} --copies 2")).exits(0);
    assert_eq!(
        home.sql("SELECT round(scaling, 6) FROM scaling WHERE runtime = 'stub'"),
        ["2.0"]
    );
}

#[test]
fn a_refused_feature_is_asked_about_again_on_request() {
    let home = plain();
    let after_the_start = format!(r#"{COUNT}; [ $call != 1 ] && [ -e "$top/cursed" ] && exit 1"#);
    compile_ahead(&home, &format!("{after_the_start}\ncat \"$1\" > \"$2\""));
    home.write("cursed", "");
    home.run(RUN).exits(1);
    remove(&home, "cursed");
    home.run(&format!("{RUN} --again")).exits(0);
    assert_eq!(
        home.sql("SELECT min(supported) FROM feature_support"),
        ["1"]
    );
}

#[test]
fn a_version_that_a_resumed_run_leaves_behind_is_not_said_to_crash() {
    let pauses = format!("[ $2 = c ] && exit 1; {COUNT}; if [ $call = 3 ]; then {HOLD}; fi");
    let home = yearly(
        &["a", "b", "c"],
        &[reports("2000"), format!("{pauses}\n{}", reports("3000"))],
    );
    assert!(Running::held(&home, RUN_BOTH).kill());
    home.run("run -r stub@1 --suite mine --rounds 3")
        .exits(0)
        .tells(&["resuming"]);
    assert_eq!(
        home.sql("SELECT status FROM by_version"),
        ["ok", "interrupted"]
    );
    home.run(RUN_BOTH).exits(0);
    assert_eq!(home.sql(SLOWDOWNS), ["1.0.0,2.0,2", "2.0.0,3.0,2"]);
}
