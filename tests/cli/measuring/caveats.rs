//! A figure is right, or carries its caveat in every format.

use super::rig::*;
use crate::support::{
    home::Home,
    stub::{self, reports, script},
};

const PRINTED: &str = r"--module app.wasm --pattern 'took ([0-9.]+) ms' --unit ms --rounds 3";

fn printing(bodies: &[&str]) -> Home {
    let home = yearly(&["a"], bodies);
    home.write("app.wasm", stub::module(""));
    home
}

#[test]
fn means_over_their_own_benchmarks_are_all_ranked() {
    let bodies = [
        format!("[ $2 = e ] && exit 1\n{}", reports("2000")),
        reports("9000"),
    ];
    let home = yearly(&["a", "b", "c", "d", "e"], &bodies);
    home.replace(SUITE, "names =", "aggregate = 'own'\nnames =");
    home.run(RUN_BOTH).exits(0);
    assert_eq!(
        home.sql("SELECT rank, version, round(slowdown, 6), benchmarks, flags NOTNULL FROM ranking WHERE build = 'best'"),
        ["1,1.0.0,2.0,4,1", "2,2.0.0,9.0,5,1"]
    );
}

#[test]
fn a_local_program_that_is_replaced_stops_the_run() {
    let home = plain();
    let build = |ns| script(&rooted(&home, &format!("{HOLD}\n{}", reports(ns))));
    home.write_program("build", &build("2000"));
    let line = "run -r stub@pr --local stub@pr=build --suite mine --rounds 3";
    let running = Running::held(&home, line);
    home.write_program("rebuilt", &build("17000"));
    std::fs::rename(home.path("rebuilt"), home.path("build")).unwrap();
    remove(&home, "hold");
    running
        .finish()
        .exits(1)
        .tells(&["build changed", "during the run"]);
    home.run(line).exits(0).prints(&["17.0×"]);
}

#[test]
fn a_broken_local_build_is_not_shown_with_its_predecessor_s_figure() {
    let home = plain();
    let line = "run -r stub@pr --local stub@pr=build --suite mine --rounds 2";
    home.write_program("build", &script(&reports("2000")));
    home.run(line).exits(0).prints(&["2.00×"]);
    home.write_program("build", "#!/bin/sh\nexit 1\n");
    home.run(line).exits(1).prints(&["cannot start"]);
}

#[test]
fn the_last_match_of_a_pattern_is_found_in_long_output() {
    let home = printing(&["echo took 91.5 ms; seq 30000; echo took 12.5 ms; seq 30000"]);
    home.run(&format!("run -r stub {PRINTED}"))
        .exits(0)
        .prints(&["12.5 ms"]);
}

#[test]
fn the_tick_of_a_printed_time_is_in_the_interval() {
    let home = printing(&["echo took 11 ms", "echo took 12 ms"]);
    let row = &home.json(&format!(
        "compare stub@1 stub@2 {PRINTED} --fail-if-slower 3%"
    ))[0];
    assert_eq!(row["verdict"], "inconclusive");
    assert!(
        row["low"].as_f64() < Some(1.0) && row["high"].as_f64() > Some(1.18),
        "{row}"
    );
}

#[test]
fn expected_output_is_judged_alike_at_any_length() {
    let long = "seq 15000; echo '@wasmdig metric n 1'; printf '\\377\\n'; seq 15000";
    let half: String = (1..=15000).map(|n| format!("{n}\r\n")).collect();
    let expected = [half.as_bytes(), b"\xff\r\n", half.as_bytes()].concat();
    let home = printing(&[long, &long.replace("seq 15000;", "seq 14999; echo wrong;")]);
    home.write("app.txt", expected);
    home.run("run -r stub@1,stub@2 --module app.wasm --expect app.txt --rounds 1")
        .exits(0)
        .prints(&["line 15000 of its output is `wrong`, not `15000`"]);
    assert_eq!(
        home.sql("SELECT status FROM by_version"),
        ["ok", "wrong_output"]
    );
}

#[test]
fn a_change_in_the_table_is_over_the_same_benchmarks_as_its_rows() {
    let bodies = [
        format!("[ $2 = d ] && exit 1\n{}", reports("2000")),
        format!("time=2000; [ $2 = d ] && time=20000\n{}", reports("time")),
        reports("2000"),
    ];
    let home = yearly(&["a", "b", "c", "d"], &bodies);
    home.run("backfill 2024..2026 -r stub --suite mine --rounds 2")
        .exits(0)
        .prints(&[
            "+0.0% same (+0.0% to +0.0%) †2",
            "†2 a change on 3 of 4 benchmarks",
        ]);
    assert_eq!(
        home.sql("SELECT round(ratio, 3), benchmarks FROM year_over_year WHERE year = 2026"),
        ["0.562,4"]
    );
}

#[test]
fn a_control_that_differs_from_itself_is_a_caveat() {
    // Every second process is slower, so the seed decides whether the control is off.
    let home = single(&format!(
        "{COUNT}\n{}",
        reports("2000 + (call + 1) % 2 * 500")
    ));
    let is_flagged = |seed| {
        home.write("calls", "");
        let row = home.json(&format!("{RUN} --again --seed {seed}")).remove(0);
        let control = home.json("runs").pop().unwrap();
        let excludes_one = control["control_low"].as_f64() > Some(1.0)
            || control["control_high"].as_f64() < Some(1.0);
        assert_eq!(
            row["flags"]
                .to_string()
                .contains("control differed from itself"),
            excludes_one
        );
        excludes_one
    };
    let flagged = (0..6).filter(|seed| is_flagged(*seed)).count();
    assert!((1..6).contains(&flagged), "{flagged}");
}

#[test]
fn a_recipe_s_caveat_goes_with_every_figure_and_verdict_that_rests_on_it() {
    let home = yearly(&["a"], &[reports("2000"), reports("2000"), reports("8000")]);
    allow_guest_settings(&home);
    extend_suite(&home, "scratch = true");
    home.extend("[[recipe]]\nversions = '>=3'\ncaveats.files = 'this package has another WASI'");
    let lines = [
        "backfill 2024..2026 -r stub --suite mine --rounds 2",
        "compare stub@2 stub@3 --suite mine --rounds 2",
        "bisect stub --from 1 --to 3 --suite mine --rounds 2",
        "report",
    ];
    for line in lines {
        for format in ["table", "markdown", "csv", "json"] {
            home.run(&format!("{line} --format {format}"))
                .exits(0)
                .prints(&["this package has another WASI"]);
        }
    }
    assert_eq!(
        home.sql("SELECT year, note FROM year_over_year"),
        ["2025,", "2026,this package has another WASI"]
    );
}

fn bisect(times: &[u32]) -> crate::support::home::Ran {
    let bodies = times
        .iter()
        .map(|ns| reports(&ns.to_string()))
        .collect::<Vec<_>>();
    let home = dated(&["a"], &bodies, |index| format!("2025-01-{:02}", index + 1));
    home.run(&format!(
        "bisect stub --from 1.0.0 --to {}.0.0 --suite mine --rounds 2",
        times.len()
    ))
    .exits(0)
}

#[test]
fn a_bisection_over_two_equal_steps_names_one_and_says_where_the_other_is() {
    let ran = bisect(&[1000, 1000, 2000, 2000, 2000, 2000, 2000, 4000, 4000]).prints(&[
        "the release after",
        "This step is 50%",
        "There is more: +100.0%",
    ]);
    let text = ran.unwrapped();
    let names = |step: &str, rest: &str| text.contains(step) && text.contains(rest);
    assert!(
        names("slower in 3.0.0", "--from 3.0.0 --to 9.0.0")
            || names("slower in 8.0.0", "--from 1.0.0 --to 7.0.0"),
        "{ran}"
    );
}

#[test]
fn a_bisection_that_meets_a_spike_says_that_it_was_taken_back() {
    bisect(&[1000, 1000, 1000, 5000, 5000, 1000, 1000, 1500, 1500]).prints(&[
        "slower in 4.0.0",
        "take part of it back",
        "--from 4.0.0 --to 9.0.0",
    ]);
}

#[test]
fn builds_from_two_sources_are_said_to_be_so() {
    let home = plain();
    home.write_program("build", &script(&reports("2000")));
    let rows = home.json("compare stub@1 stub@pr --local stub@pr=build --suite mine --rounds 2");
    assert_eq!(rows[0]["caveats"], "the builds are from github and local");
}

#[test]
fn a_higher_rate_is_faster() {
    let home = printing(&["echo rate 3630.0", "echo rate 1100.0"]);
    for (unit, a_ns) in [
        ("ops/s", 1e9 / 3630.0),
        ("mb/s", 1e3 / 3630.0),
        ("KiB/s", 1e9 / 3630.0 / 1024.0),
    ] {
        let rows = home.json(&format!(
            "compare stub@1 stub@2 --module app.wasm --pattern 'rate (.*)' --unit {unit} --rounds 3"
        ));
        assert_eq!(rows[0]["verdict"], "slower");
        assert!((rows[0]["ratio"].as_f64().unwrap() - 3.3).abs() < 1e-9);
        assert!(
            (rows[1]["a_ns"].as_f64().unwrap() / a_ns - 1.0).abs() < 1e-9,
            "{unit}"
        );
    }
}

#[test]
fn a_strict_gate_fails_unless_the_limit_is_ruled_out() {
    let home = printing(&["echo took 11 ms", "echo took 12 ms"]);
    let gate = |limit| {
        home.run(&format!(
            "compare stub@1 stub@2 {PRINTED} --strict --fail-if-slower {limit}"
        ))
    };
    gate("10%")
        .exits(3)
        .tells(&["may be past the limit of +10.0%"]);
    gate("25%").exits(0);
}
