//! No time without a right answer, whatever the command and the measure.

use super::rig::*;
use crate::support::{home::Home, stub};

const STATUSES: &str = "SELECT version, status FROM by_benchmark WHERE runtime = 'stub' ORDER BY 1";
const BOTH: &str = "run -r stub@1,stub@2 --module a.wasm --rounds 2";

/// Two releases, each of which runs its body for any module.
fn releases(first: &str, second: &str) -> Home {
    let home = yearly(&["a"], &[first, second]);
    home.write("a.wasm", stub::module(""));
    home
}

#[test]
fn another_output_than_the_reference_s_has_no_figure_by_any_measure() {
    for measure in ["time", "total", "memory", "size", "compile", "startup"] {
        let starts = "grep -q wasmdig._start \"$1\" && { echo '@wasmdig started'; exit; }";
        let home = releases(&format!("{starts}; echo OK"), &format!("{starts}; echo NO"));
        compile_ahead(&home, r#"cp "$1" "$2""#);
        home.run(&format!("{BOTH} --measure {measure}")).exits(0);
        let failures = home.sql("SELECT version, status, message FROM failures");
        assert!(
            matches!(&failures[..], [one] if one.starts_with("2.0.0,wrong_output,")
                && one.contains("line 1 of its output is `NO`, not `OK`")
                && one.contains("--ignore-output")),
            "{measure}: {failures:?}"
        );
    }
}

#[test]
fn a_measure_that_does_not_run_the_program_still_holds_it_to_expect() {
    let home = releases("echo OK", "echo OK; exit 134");
    compile_ahead(&home, r#"cp "$1" "$2""#);
    home.write("right.txt", "OK\n");
    home.run(&format!("{BOTH} --measure size --expect right.txt"))
        .exits(0);
    assert_eq!(
        home.sql("SELECT version, status FROM failures"),
        ["2.0.0,crash"]
    );
    home.write("right.txt", "other\n");
    home.run(&format!("{BOTH} --measure size --expect right.txt"))
        .exits(1);
}

#[test]
fn the_middle_of_a_long_output_is_checked_too() {
    let long = |middle| {
        format!(
            "i=0; while [ $i -lt 4000 ]; do i=$((i + 1)); echo \"line $i of a long output that is cut in memory\"; [ $i = 2000 ] && echo {middle}; done; :"
        )
    };
    let home = releases(&long("OK"), &long("NO"));
    home.run(BOTH).exits(0).prints(&["line 2001 of its output"]);
    assert_eq!(home.sql(STATUSES), ["1.0.0,ok", "2.0.0,wrong_output"]);
}

#[test]
fn output_that_differs_for_good_reason_is_named_by_the_user() {
    let varies = format!("{COUNT}; echo \"seed $call\"; echo OK");
    let home = releases(&varies, &varies);
    home.run(BOTH).exits(1).prints(&["--ignore-output"]);
    let rows = home.json(&format!("{BOTH} --ignore-output ^seed"));
    assert!(rows.iter().all(|row| row["status"] == "ok"), "{rows:?}");

    let home = releases(&varies, &varies.replace("OK", "NO"));
    home.run(&format!("{BOTH} --ignore-output ^seed")).exits(0);
    assert_eq!(home.sql(STATUSES), ["1.0.0,ok", "2.0.0,wrong_output"]);
}

#[test]
fn an_answer_on_the_line_that_gives_the_time_is_checked() {
    let home = releases("echo 'sum 42 in 120 ms'", "echo 'sum 0 in 30 ms'");
    home.run(&format!("{BOTH} --pattern '([0-9]+) ms' --unit ms"))
        .exits(0);
    assert_eq!(home.sql(STATUSES), ["1.0.0,ok", "2.0.0,wrong_output"]);
}

#[test]
fn a_guest_that_reports_more_time_than_it_lived_has_none() {
    for (body, flags, advice) in [
        (
            "echo 'took 4500'",
            "--pattern 'took (.*)' --unit s",
            "check --unit",
        ),
        (
            &stub::reports("9000000000"),
            "--timing protocol",
            "nanoseconds",
        ),
    ] {
        let home = releases(body, body);
        let mut command = home.command(&format!("{BOTH} {flags}"));
        let output = command.env_remove("WASMDIG_FAKE_CLOCKS").output().unwrap();
        crate::support::home::Ran::from(output)
            .exits(1)
            .prints(&["but ended after", advice]);
    }
}

#[test]
fn the_first_process_of_a_whole_program_is_not_timed() {
    let pays_once = r#"mkdir "$top/warm" 2>/dev/null && echo '@wasmdig metric first 1'; :"#;
    let home = releases(pays_once, ":");
    home.write_program("twin", "#!/bin/sh\n");
    home.run("run -r stub@1 --module a.wasm --native twin --rounds 2")
        .exits(0);
    assert!(home.path("warm").exists());
    let timed = "SELECT count(*), count(metrics ->> 'first') FROM results WHERE runtime = 'stub'";
    assert_eq!(home.sql(timed), ["2,0"]);
}

#[test]
fn an_invoked_function_s_memory_is_that_of_one_call() {
    let body = r#"echo "$*" >> "$top/arguments"; echo 'result 1'"#;
    let home = releases(body, body);
    home.write(
        "f.wat",
        r#"(module (func (export "f") (result i32) i32.const 1))"#,
    );
    home.run("compare stub@1 stub@2 --module f.wat --invoke f --measure memory --rounds 2")
        .exits(0);
    assert!(!home.text("arguments").contains("budget_ns"));
}

#[test]
fn the_end_of_a_flood_is_checked_by_its_digest() {
    let flood = |end| format!("head -c 17000000 /dev/zero; echo {end}");
    let home = releases(&flood("OK"), &flood("NO"));
    home.run("run -r stub@1,stub@2 --reference stub@1 --module a.wasm --rounds 1")
        .exits(0);
    assert_eq!(home.sql(STATUSES), ["1.0.0,ok", "2.0.0,wrong_output"]);
}

#[test]
fn another_output_in_stored_samples_has_no_figure_either() {
    let home = releases("echo OK", "echo OK");
    home.run(BOTH).exits(0);
    let as_an_earlier_release_stored_it = "UPDATE raw_samples SET output = 'other' WHERE engine IN
        (SELECT id FROM raw_engines WHERE version = '2.0.0'); UPDATE sum_analysis SET version = 0";
    connect(&home, DB)
        .execute_batch(as_an_earlier_release_stored_it)
        .unwrap();
    assert_eq!(home.sql(STATUSES), ["1.0.0,ok", "2.0.0,wrong_output"]);
}

#[test]
fn ignoring_all_of_the_expected_output_is_refused() {
    let home = releases("echo OK", "echo NO");
    home.write("right.txt", "OK\n");
    home.run(&format!("{BOTH} --expect right.txt --ignore-output ."))
        .exits(1)
        .tells(&["leaves no line of the expected output"]);
}

#[test]
fn a_runtime_that_is_added_later_is_held_to_a_stored_one_s_answer() {
    for (measure, added) in [("memory", "stub@1:tuned"), ("total", "other@1")] {
        let home = releases("echo NO", "echo OK");
        two_modes(&home);
        let other = stub::MANIFEST.replace("name = \"stub\"", "name = 'other'");
        home.write("manifests/runtimes/other.toml", other);
        let run =
            |runtimes| format!("run -r {runtimes} --module a.wasm --rounds 2 --measure {measure}");
        home.run(&run("stub@2:plain")).exits(0);
        home.run(&run(added)).exits(1);
        let statuses = home.sql("SELECT version, status FROM measures ORDER BY 1");
        assert_eq!(statuses, ["1.0.0,wrong_output", "2.0.0,ok"], "{measure}");
    }
}

#[test]
fn a_gate_leaves_out_a_runtime_that_lacks_the_measure_and_a_report_shows_each_runtime() {
    let home = releases("echo OK", "echo OK");
    home.extend("[[recipe]]\nversions = '>=2'\ncompiled = 'code'\nprepare = [['cp', '{module}', '{compiled}']]");
    home.write("b.wasm", stub::module("x"));
    let gate = "compare a.wasm b.wasm --rounds 2 --fail-if-slower 50000% --measure";
    home.run(&format!("{gate} size -r stub@1,stub@2"))
        .exits(0)
        .tells(&["stub@1.0.0:default is not judged in compiled size"]);
    home.run(&format!("{gate} size -r stub@1")).exits(1);
    home.run(&format!("{gate} memory -r stub@1,stub@2"))
        .exits(0);
    home.run("report --measure memory")
        .exits(0)
        .prints(&["1.0.0", "2.0.0"]);
}

#[test]
fn input_that_the_guest_will_not_get_is_warned_of() {
    let home = releases(":", ":");
    home.write("input", "work");
    let mut command = home.command(BOTH);
    command.stdin(std::fs::File::open(home.path("input")).unwrap());
    crate::support::home::Ran::from(command.output().unwrap())
        .exits(0)
        .tells(&["give it --stdin FILE"]);
}

#[test]
fn merged_runs_that_share_no_runtime_are_held_to_one_answer() {
    for (second, status) in [("echo NO", "wrong_output"), ("echo OK", "ok")] {
        let home = releases("echo OK", second);
        for version in [1, 2] {
            let flags = "--module a.wasm --rounds 2 --measure memory";
            home.run(&format!(
                "run -r stub@{version} {flags} --db {version}.sqlite"
            ))
            .exits(0);
        }
        home.run("merge 1.sqlite 2.sqlite").exits(0);
        let statuses = home.sql("SELECT status FROM measures ORDER BY version");
        assert_eq!(statuses, ["ok", status]);
    }
}

#[test]
fn a_heading_says_what_was_left_out_of_the_answer() {
    let home = releases("echo 1", "echo 2");
    home.run(&format!("{BOTH} --ignore-output '^[12]' -- '{{\"n\":1}}'"))
        .exits(0)
        .prints(&[r#"'{"n":1}' # ignoring '^[12]'"#]);
}

#[test]
fn runs_that_share_no_runtime_agree_however_often_a_program_repeats_its_work() {
    let home = releases(":", ":");
    for (build, lines) in [("one", "ok"), ("two", "ok ok ok")] {
        let body = format!("printf '%s\\n' {lines}; {}", stub::reports("1000"));
        home.write_program(build, &stub::script(&body));
        home.run(&format!(
            "run -r stub@{build} --local stub@{build}={build} --module a.wasm --timing protocol \
             --measure memory --rounds 2"
        ))
        .exits(0);
    }
    let statuses = home.sql("SELECT version, status FROM measures ORDER BY 1");
    assert_eq!(statuses, ["one,ok", "two,ok"]);
}
