//! `compare`, its gate, and `--precision`.

use super::{figures::with_feature_sets, rig::*};
use crate::support::{home::Home, stub::reports};

const MINE: &str = "--suite mine --rounds 3";

/// The ratio and verdict of each row, the overall one first.
fn verdicts(home: &Home, sides: &str) -> Vec<String> {
    let rows = home.json(&format!("compare {sides} {MINE}"));
    rows.iter()
        .map(|row| {
            format!(
                "{:.3} {}",
                row["ratio"].as_f64().unwrap(),
                row["verdict"].as_str().unwrap()
            )
        })
        .collect()
}

#[test]
fn the_ratio_is_of_b_over_a_overall_and_per_benchmark() {
    let home = yearly(
        &["a", "b"],
        &[
            reports("2000"),
            format!("time=2000; [ $2 = b ] && time=8000\n{}", reports("time")),
        ],
    );
    assert_eq!(
        verdicts(&home, "stub@1 stub@2"),
        ["2.000 slower", "1.000 same", "4.000 slower"]
    );
    assert_eq!(verdicts(&home, "stub@2 stub@1")[0], "0.500 faster");
    assert_eq!(verdicts(&home, "native stub@1")[0], "2.000 slower");
    assert_eq!(
        verdicts(&home, "stub stub --as-of 2024,2025")[0],
        "2.000 slower"
    );
    assert_eq!(
        verdicts(&home, "stub stub --as-of 2025,2024")[0],
        "0.500 faster"
    );
    home.run(&format!("compare stub@1 stub@2 {MINE}"))
        .exits(0)
        .prints(&["+100.0%", "2 of 2", "8.00 µs", "Control, A against itself"]);
    assert_eq!(
        home.sql("SELECT count(*), (SELECT count(*) FROM by_version) FROM runs"),
        ["6,0"]
    );
}

#[test]
fn modes_are_compared() {
    let home = single(&reports("2000 - ${TUNED:-0} * 500"));
    two_modes(&home);
    assert_eq!(verdicts(&home, "stub:plain stub:tuned")[0], "0.750 faster");
    home.run(&format!("compare stub stub:tunde {MINE}"))
        .exits(1)
        .tells(&["Did you mean `tuned`?"]);
}

#[test]
fn feature_sets_are_compared_in_the_order_given() {
    let home = with_feature_sets(&[(2000, 1000)]);
    assert_eq!(
        verdicts(&home, "stub:mvp stub:lime1+simd128")[0],
        "0.500 faster"
    );
    assert_eq!(
        verdicts(&home, "stub stub --features lime1+simd128,mvp")[0],
        "2.000 slower"
    );
    remove(&home, "calls");
    assert_eq!(verdicts(&home, "stub:mvp stub:lime1")[0], "1.000 same");
    assert_eq!(
        home.text("calls").lines().count(),
        6,
        "the same bytes are run for each side"
    );
}

#[test]
fn a_thing_against_itself_is_measured_twice() {
    let home = single(&format!("{COUNT}\n{}", reports("2000 + call * call")));
    let overall = &home.json(&format!("compare stub stub {MINE}"))[0];
    assert!(
        overall["low"].as_f64().unwrap() < overall["high"].as_f64().unwrap(),
        "{overall}"
    );
    assert_eq!(home.text("calls").lines().count(), 6);
}

#[test]
fn the_gate_fails_on_a_slowdown_or_a_broken_benchmark_even_if_nobody_reads() {
    let home = yearly(
        &["a", "b"],
        &[
            reports("2000"),
            reports("2100"),
            format!("[ $2 = b ] && exit 1\n{}", reports("1000")),
        ],
    );
    let gate =
        |sides: &str, limit: &str| format!("compare {sides} {MINE} --fail-if-slower {limit}");
    home.run(&gate("stub@1 stub@2", "3%"))
        .exits(3)
        .tells(&["B is slower: +5.0% in time, against a limit of +3.0%"]);
    run_unread(&home, &gate("stub@1 stub@2", "3%")).exits(3);
    home.run(&gate("stub@1 stub@2", "6%")).exits(0);
    home.run(&gate("stub@2 stub@1", "3%")).exits(0);
    home.run(&gate("stub@1 stub@3", "3%"))
        .exits(3)
        .prints(&["1 of 2"])
        .tells(&["B fails b, which A runs"]);
    home.run("compare stub stub --suite mine --rounds 1 --fail-if-slower 3%")
        .exits(2)
        .tells(&["at least 2 --rounds"]);
}

#[test]
fn a_flake_of_the_first_side_does_not_excuse_a_benchmark_that_the_second_never_runs() {
    let fails_once = format!("[ $2 = b ] && {{ {COUNT}; [ $call = 2 ] && exit 1; }}");
    let bodies = [&fails_once, "[ $2 = b ] && exit 1"];
    let bodies = bodies.map(|body| format!("{body}\n{}", reports("2000")));
    let home = yearly(&["a", "b"], &bodies);
    home.run(&format!("compare stub@1 stub@2 {MINE} --fail-if-slower 3%"))
        .exits(3)
        .tells(&["B fails b, which A runs"]);
    assert_eq!(
        home.sql("SELECT flaky FROM failures WHERE version = '1.0.0'"),
        ["1"]
    );
}

/// The second release's time swings by a tenth from round to round.
fn noisy() -> Home {
    yearly(
        &["a"],
        &[
            reports("2000"),
            format!("{COUNT}\n{}", reports("2000 + call % 2 * 200")),
        ],
    )
}

#[test]
fn noise_is_inconclusive_and_a_gate_that_passes_on_it_says_so() {
    let ran = noisy().run(&format!("compare stub@1 stub@2 {MINE} --fail-if-slower 3%"));
    ran.exits(0)
        .prints(&["inconclusive"])
        .tells(&["not ruled out", "--precision"]);
}

#[test]
fn a_pilot_s_spread_picks_the_rounds_for_a_precision() {
    let home = noisy();
    // The pilot's margin is 4.303 × 0.0550 / √3, which is 2.8 times ln 1.05.
    let overall = home
        .run(&format!(
            "compare stub@1 stub@2 {MINE} --precision 5% --format json"
        ))
        .exits(0)
        .tells(&["24 rounds"])
        .rows()
        .remove(0);
    assert!(overall["high"].as_f64().unwrap() / overall["ratio"].as_f64().unwrap() < 1.05);
    home.run(&format!("{RUN_BOTH} --precision 5%"))
        .exits(0)
        .tells(&["24 rounds"]);
    home.run(&format!("{RUN_BOTH} --precision 5%"))
        .exits(0)
        .tells(&["stored already"]);
    home.run(&format!("compare stub@1 stub@1 {MINE} --precision 1%"))
        .exits(0)
        .tells(&["3 rounds"]);
    assert_eq!(
        home.sql("SELECT rounds FROM runs ORDER BY run_id"),
        ["24", "24", "3"]
    );
}

#[test]
fn sides_that_cannot_be_compared_are_an_error_and_no_figure() {
    let home = yearly(
        &["a", "b", "c"],
        &[
            reports("2000"),
            format!("[ $2 = a ] || exit 1\n{}", reports("1000")),
        ],
    );
    home.run(&format!("compare stub@1 stub@2 {MINE}"))
        .exits(1)
        .prints(&["no figure"])
        .tells(&["nothing could be compared"]);
    home.run(&format!("compare native native {MINE}"))
        .exits(1)
        .tells(&["make one of them a runtime"]);
    home.run("compare native stub --module manifests/suites/mine/a.wasm")
        .exits(1)
        .tells(&["--native"]);
    home.run(&format!("compare stub stub --as-of 2024,2025,2026 {MINE}"))
        .exits(2)
        .tells(&["A's and then B's"]);
}

#[test]
fn a_version_with_a_slash_is_not_taken_for_a_file() {
    let home = plain();
    home.write_program("mine", &crate::support::stub::script(&reports("4000")));
    let sides = "stub stub@fix/loops --local stub@fix/loops=mine";
    assert_eq!(verdicts(&home, sides)[0], "2.000 slower");
}

#[test]
fn a_run_of_named_versions_ranks_them_all() {
    yearly(&["a"], &[reports("2000"), reports("4000")])
        .run(RUN_BOTH)
        .exits(0)
        .prints(&["Fastest of these versions: stub 1.0.0 at 2.00×"]);
}

#[test]
fn a_run_with_other_arguments_does_not_hide_a_fuller_series() {
    let home = yearly(&["a"], &[reports("2000"), reports("4000")]);
    home.write("app.wasm", crate::support::stub::module(""));
    let work = "--module app.wasm --timing protocol --rounds 2";
    home.run(&format!("run -r stub@1,stub@2 {work} -- large"))
        .exits(0);
    home.run(&format!("run -r stub@2 {work} -- small")).exits(0);
    home.run("report")
        .exits(0)
        .prints(&["stub got slower from 1.0.0 to 2.0.0"]);
}
