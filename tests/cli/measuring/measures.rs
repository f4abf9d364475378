//! `--measure`: compiling, starting, the first result and memory, beside `time`.

use super::rig::{DB, RUN, RUN_BOTH, compile_ahead, connect, number, plain, single, yearly};
use crate::support::{home::Home, stub::reports};

/// Three releases whose compilers write 1000, 2000 and 2000 bytes, times the number in the file
/// `load`. That stands for a machine on which everything is slower for a while.
fn compiling() -> Home {
    let body = |bytes: u32| format!("#bytes {bytes}\n{}", reports("2000"));
    let home = yearly(&["a", "b"], &[1000, 2000, 2000].map(body));
    home.write("load", "1");
    compile_ahead(
        &home,
        r#"grep -q 'wasmdig probe' "$1" && exec cp "$1" "$2"
        echo >> "$top/compiles"
        head -c $(($(grep '^#bytes' "$3" | tr -dc 0-9) * $(cat "$top/load"))) /dev/zero > "$2""#,
    );
    home
}

/// A release and a native build that take at least as long as they report, which `total` requires.
fn truthful() -> Home {
    let body = format!("sleep 0.01\n{}", reports("2000"));
    let home = single(&body);
    home.write_program(
        "manifests/suites/mine/native",
        &format!("#!/bin/sh\n{body}\n"),
    );
    home
}

fn compiles(home: &Home) -> usize {
    home.text("compiles").lines().count()
}

#[test]
fn a_size_has_a_value_a_change_and_a_yearly_pace() {
    let home = compiling();
    home.run("backfill 2024..2026 -r stub --suite mine --rounds 2 --measure size")
        .exits(0)
        .prints(&["stub got larger from 1.0.0 to 3.0.0: +100.0%", "1.95 KiB"]);
    assert_eq!(
        home.sql(
            "SELECT measure || ' ' || version || ' ' || round(value) || ' ' || unit FROM measures"
        ),
        [
            "size 1.0.0 1000.0 bytes",
            "size 2.0.0 2000.0 bytes",
            "size 3.0.0 2000.0 bytes"
        ]
    );
    assert_eq!(
        home.sql("SELECT verdict FROM changes WHERE kind = 'year' ORDER BY to_date"),
        ["larger", "same"]
    );
    let pace = number(
        &home,
        "SELECT yearly_ratio FROM changes WHERE kind = 'span'",
    );
    assert!((pace - 2f64.sqrt()).abs() < 0.001, "{pace}");
    assert_eq!(
        number(
            &home,
            "SELECT (SELECT count(*) FROM trend) + (SELECT count(*) FROM results)"
        ),
        0.0
    );
}

#[test]
fn what_is_not_asked_for_costs_nothing_and_measures_of_one_step_share_it() {
    let home = compiling();
    home.run(RUN_BOTH).exits(0);
    assert_eq!(
        compiles(&home),
        2 * 3,
        "once for each version and placement, as the two modules are the same bytes"
    );
    let line = format!("{RUN_BOTH} --measure compile,compile-memory,SIZE");
    home.run(&format!("{line} --dry-run"))
        .exits(0)
        .tells(&["and 26 processes"]);
    home.run(&line).exits(0);
    assert_eq!(
        compiles(&home),
        2 * 3 + 2 * (3 * 3 + 2),
        "two modules; three rounds of two versions and the control, and a first go of each version"
    );
    assert_eq!(
        home.sql("SELECT DISTINCT measure FROM measures WHERE low IS NOT NULL ORDER BY 1"),
        ["compile", "compile-memory", "size", "time"]
    );
}

#[test]
fn a_run_on_a_loaded_machine_makes_no_false_trend() {
    for loads in [["1", "3"], ["3", "1"]] {
        let home = compiling();
        for (load, version) in loads.into_iter().zip([2, 3]) {
            home.write("load", load);
            home.run(&format!(
                "run -r stub@{version} --suite mine --rounds 2 --measure size"
            ))
            .exits(0);
        }
        assert_eq!(
            home.sql("SELECT DISTINCT round(value) FROM measures"),
            ["2000.0"]
        );
        assert_eq!(home.sql("SELECT DISTINCT verdict FROM changes"), ["same"]);
    }
}

#[test]
fn a_runtime_with_no_compile_step_says_so_and_shows_no_zero() {
    let home = plain();
    home.run(&format!("{RUN} --measure time,compile"))
        .exits(0)
        .prints(&["no compile step"]);
    assert_eq!(
        home.sql("SELECT status || ' ' || (value IS NULL) FROM measures WHERE measure = 'compile'"),
        ["unsupported 1"]
    );
    home.run(&format!("{RUN} --measure p99"))
        .exits(2)
        .tells(&["only a server"]);
}

#[test]
fn memory_has_the_idle_level_and_the_native_build_beside_it() {
    let home = truthful();
    let rows = home.json(&format!("{RUN} --measure memory,total"));
    assert_eq!([&rows[0]["unit"], &rows[1]["unit"]], ["bytes", "ns"]);
    assert!(
        rows[0]["value"].as_f64() > Some(1e5) && rows[0]["idle"].as_f64() > Some(1e5),
        "{rows:?}"
    );
    assert!(rows[0]["slowdown"].is_null());
    assert_eq!(
        home.sql("SELECT runtime FROM measures WHERE measure = 'memory' ORDER BY 1"),
        ["native", "stub"]
    );
}

#[test]
fn a_peak_near_the_floor_is_marked() {
    let home = plain();
    home.run(&format!("{RUN} --measure time,memory")).exits(0);
    let marked = |kib: u32| {
        let lower = format!("UPDATE raw_samples SET max_rss_kib = {kib}; DELETE FROM sum_analysis");
        connect(&home, DB).execute_batch(&lower).unwrap();
        home.sql("SELECT DISTINCT measure FROM measures WHERE flags LIKE '%near the floor%'")
    };
    assert_eq!(marked(4000), ["memory"]);
    assert_eq!(marked(9000), [""; 0]);
}

#[test]
fn a_caveat_on_the_process_marks_every_measure_of_a_whole_process() {
    let home = truthful();
    compile_ahead(&home, r#"cp "$1" "$2""#);
    home.extend("caveats.process = 'it starts through a wrapper'");
    home.run(&format!(
        "{RUN} --measure time,size,memory,compile,compile-memory,total"
    ))
    .exits(0);
    assert_eq!(
        home.sql("SELECT measure FROM measures WHERE flags LIKE '%a wrapper%' ORDER BY 1"),
        ["compile", "compile-memory", "memory", "total"]
    );
}

#[test]
fn a_program_that_reports_more_time_than_it_took_has_no_total() {
    let an_hour_in_all = reports("3600000000");
    let home = single(&an_hour_in_all);
    home.run(&format!("{RUN} --measure total"));
    assert_eq!(
        home.sql("SELECT status FROM measures WHERE runtime = 'stub' AND value IS NULL"),
        ["wrong_output"]
    );
}

#[test]
fn start_up_is_timed_only_if_the_guest_was_reached() {
    let reaches = "echo '@wasmdig started' >&2";
    let starts = |body| {
        format!(
            "grep -q wasmdig._start \"$1\" && {{ {body}; exit; }}\n{}",
            reports("2000")
        )
    };
    let home = yearly(&["a"], &[reaches, ":"].map(starts));
    home.run(&format!("{RUN_BOTH} --measure startup"))
        .exits(0)
        .prints(&["ended before the guest began"]);
    assert_eq!(
        home.sql("SELECT status FROM measures ORDER BY position"),
        ["ok", "crash"]
    );
}

#[test]
fn any_measure_can_fail_a_gate_or_be_bisected_and_the_outcome_is_kept() {
    let home = compiling();
    let flags = "--suite mine --rounds 2 --measure time,size";
    home.run(&format!(
        "compare stub@1 stub@2 {flags} --fail-if-slower 10%"
    ))
    .exits(3)
    .tells(&["B is larger: +100.0% in compiled size"]);
    home.run(&format!("bisect stub --from 1 --to 3 {flags}"))
        .exits(0)
        .prints(&["stub got larger in 2.0.0"]);
    assert_eq!(
        home.sql(
            "SELECT kind || ' ' || coalesce(purpose, '') || ' ' || b || ' ' || verdict FROM comparisons \
             WHERE measure = 'size' AND benchmark IS NULL ORDER BY 1"
        ),
        [
            "bisect confirm stub@2.0.0:default larger",
            "bisect ends stub@3.0.0:default larger",
            "compare  stub@2.0.0:default larger"
        ]
    );
    let sizes = "SELECT max(abs(a_value - 1000), abs(b_value - 2000)) FROM comparisons \
                 WHERE measure = 'size' AND benchmark = 'a' AND kind = 'compare'";
    assert_eq!(number(&home, sizes), 0.0);
}

#[test]
fn a_snapshot_pins_its_measures() {
    let home = compiling();
    home.run("pin -r stub@1 --suite mine --rounds 2 --measure size")
        .exits(0);
    let rows = home.json("run --locked wasmdig.lock");
    assert_eq!(rows[0]["measure"], "size");
    assert_eq!(rows[0]["value"].as_f64().map(f64::round), Some(1000.0));
}

#[test]
fn total_goes_beside_time_where_only_some_runtimes_compile_ahead() {
    let home = yearly(&["a"], &["true", "true"]);
    home.extend(
        "[[recipe]]\nversions = '>=2'\ncompiled = 'code'\nprepare = [['cp', '{module}', '{compiled}']]",
    );
    let module = "--module manifests/suites/mine/a.wasm --rounds 2";
    let measured = || home.sql("SELECT DISTINCT measure FROM series ORDER BY 1");
    home.run(&format!("run -r stub@1,stub@2 {module} --measure time"))
        .exits(0);
    assert_eq!(measured(), ["time"], "named measures are all that is taken");
    let rows = home.json(&format!("run -r stub@1,stub@2 {module}"));
    assert_eq!(measured(), ["time", "total"], "whatever the format");
    let measures = Vec::from_iter(rows.iter().map(|row| &row["measure"]));
    assert_eq!(measures, ["time", "time", "total", "total"]);
    home.run(&format!("run -r stub@1,stub@2 {module}"))
        .exits(0)
        .prints(&["in total time", "Total time", "the fair figure here"]);
    assert_eq!(
        home.sql("SELECT DISTINCT flags LIKE '%ranked by the measure `total`%' FROM ranking"),
        ["1"]
    );
    let compared = home
        .run(&format!("compare stub@1 stub@2 {module}"))
        .exits(0)
        .prints(&["the fair figure here"]);
    let headline = compared
        .stdout
        .split("\n\n")
        .next()
        .unwrap()
        .replace('\n', " ");
    assert!(headline.contains("in total time"), "{compared}");
}

#[test]
fn another_result_fails_a_gate_under_every_measure_that_runs_the_module() {
    let answers = |result: u32| format!("echo 'result {result}'; sleep 0.01\n{}", reports("2000"));
    let home = yearly(&["a"], &[1, 2].map(answers));
    home.write(
        "one.wat",
        r#"(module (func (export "f") (result i32) i32.const 1))"#,
    );
    for measure in ["time", "total", "memory"] {
        let work = "--module one.wat --invoke f --method sequential --rounds 2";
        home.run(&format!(
            "compare stub@1 stub@2 {work} --measure {measure} --fail-if-slower 900%"
        ))
        .exits(3)
        .prints(&["`result 2`, not `result 1`"]);
    }
}

#[test]
fn scaling_one_runtime_to_a_quieter_run_does_not_make_it_the_best() {
    let home = compiling();
    super::rig::two_modes(&home);
    let work = "--suite mine --rounds 2 --measure size";
    home.run(&format!("run -r stub@2:plain {work}")).exits(0);
    home.write("load", "3");
    home.run(&format!("run -r stub@2:plain,stub@2:tuned {work} --again"))
        .exits(0)
        .prints(&["a tie between"]);
    assert_eq!(
        home.sql("SELECT round(scaled_by) FROM measures ORDER BY mode"),
        ["3.0", "1.0"]
    );
}

#[test]
fn two_builds_of_one_version_each_have_their_own_change() {
    let home = yearly(&["a"], &[reports("2000"), reports("4000")]);
    home.write_program("mine", &crate::support::stub::script(&reports("12000")));
    home.run(RUN_BOTH).exits(0);
    home.run("run -r stub@2.0.0 --local stub@2.0.0=mine --suite mine --rounds 3")
        .exits(0);
    let own = "SELECT round(ratio, 2) FROM measures WHERE version = '2.0.0' ORDER BY position";
    let each = "SELECT round(ratio, 2) FROM changes WHERE kind = 'version'";
    assert_eq!(home.sql(own).len(), 2);
    assert_eq!(home.sql(own), home.sql(each));
}

#[test]
fn a_measure_that_cannot_be_bisected_does_not_cost_the_others_their_answer() {
    yearly(&["a"], &[reports("2000"), reports("4000")])
        .run("bisect stub --from 1.0.0 --to 2.0.0 --suite mine --rounds 2 --measure time,compile")
        .exits(1)
        .prints(&["stub got slower in 2.0.0"]);
}

#[test]
fn the_order_of_measures_changes_only_the_order_of_the_rows() {
    let still_falling = r#"echo $2 >> "$top/warm-ups"; echo '@wasmdig cold 1000'
        for ms in 90 70 50 40 30 20 12 6; do echo "@wasmdig batch 1000 ${ms}000000"; done
        echo '@wasmdig done'"#;
    let warm_ups = |measures: [&str; 2]| {
        let home = single(still_falling);
        let rows = home.json(&format!(
            "run -r stub --module manifests/suites/mine/a.wasm --timing protocol --rounds 3 --measure {} -- {{warmup_ns}}",
            measures.join(",")
        ));
        assert_eq!([&rows[0]["measure"], &rows[1]["measure"]], measures);
        home.text("warm-ups")
    };
    let time_first = warm_ups(["time", "memory"]);
    assert!(time_first.ends_with("100000000\n"), "{time_first}");
    assert_eq!(warm_ups(["memory", "time"]), time_first);
}
