//! Figures that would be wrong if taken at face value, and the views that derive from them.

use super::rig::*;
use crate::support::{
    home::Home,
    stub::{
        reports, {self},
    },
};

const SLOWDOWNS: &str =
    "SELECT version, round(slowdown, 6), benchmarks, benchmarks_total, left_out FROM by_version";

/// Shell commands that print a batch of 1000 calls for each of `times`.
fn batches(times: impl IntoIterator<Item = u32>) -> String {
    times
        .into_iter()
        .map(|ns| format!("echo '@wasmdig batch 1000 {ns}000'\n"))
        .collect::<String>()
        + "echo '@wasmdig done'"
}

#[test]
fn a_great_change_is_not_second_guessed() {
    let home = yearly(&["a"], &["18000", "2000"].map(reports));
    home.run("backfill 2024..2025 -r stub --suite mine --rounds 2")
        .exits(0)
        .prints(&["−88.9% faster"]);
    assert_eq!(home.sql("SELECT count(flags) FROM by_version"), ["0"]);
}

#[test]
fn a_slow_first_tier_is_left_out_of_the_steady_figure_and_kept_in_the_cold_one() {
    let tiers = batches([10_000; 20].into_iter().chain([2000; 12]));
    let home = single(&format!(
        "echo \"$2\" > \"$top/warmup\"; echo '@wasmdig cold 10000'\n{tiers}"
    ));
    home.extend("warmup_ms = 150");
    home.replace(SUITE, "['{name}']", "['{warmup_ns}']");
    home.run(RUN).exits(0);
    assert_eq!(
        home.sql("SELECT round(slowdown, 6), round(cold_slowdown, 6), flags FROM by_version"),
        ["2.0,10.0,"]
    );
    assert_eq!(home.text("warmup").trim(), "150000000");
    let kept = "SELECT DISTINCT json_array_length(batches), command ->> '$[2]' FROM results WHERE runtime = 'stub'";
    assert_eq!(home.sql(kept), ["32,150000000"]);
}

#[test]
fn times_that_never_settle_are_flagged_and_not_dropped() {
    let home = single(&batches((1..=24).rev().map(|step| step * 1100)));
    home.run(RUN).exits(0).prints(&["never steady: a"]);
    assert_eq!(
        home.sql("SELECT status, flags FROM by_benchmark WHERE runtime = 'stub'"),
        ["ok,never steady"]
    );
}

#[test]
fn zero_and_quantised_batches_are_kept_below_resolution() {
    let short = "echo '@wasmdig cold 0'; echo \"@wasmdig batch 1 $2\"; echo '@wasmdig done'";
    let home = yearly(&["0", "2000"], &[short]);
    for format in ["table", "csv", "json", "markdown"] {
        let ran = home
            .run(&format!("{RUN} --format {format}"))
            .exits(1)
            .prints(&["no batch lasted 100 µs"]);
        assert!(
            !ran.stdout.contains("NaN") && !ran.stdout.contains("inf"),
            "{}",
            ran.stdout
        );
    }
    let kept = "SELECT DISTINCT status, ns_per_op, batches ->> '$[0][1]' FROM results WHERE runtime = 'stub' ORDER BY 3";
    assert_eq!(
        home.sql(kept),
        ["below_resolution,,0.0", "below_resolution,,2000.0"]
    );
}

#[test]
fn printed_times_of_a_few_ticks_get_no_figure() {
    let home = single(&format!("{COUNT}; echo \"took $(($2))\""));
    let own = "run -r stub --module manifests/suites/mine/a.wasm --rounds 6 --pattern 'took (.*)' --unit ns --";
    for time in [
        "0",
        "2000",
        "'2000 + call % 3 * 1000'",
        "'3000000 + call % 3 * 1000000'",
    ] {
        home.run(&format!("{own} {time}"))
            .exits(1)
            .prints(&["below resolution", "time more work"]);
    }
    home.run(&format!("{own} 2017"))
        .exits(0)
        .prints(&["2.02 µs"]);
}

#[test]
fn a_whole_process_is_timed_by_a_blocking_wait() {
    // With its pipes closed, only the end of the process itself can wake its supervisor.
    let home = single("exec sleep 0.008 >&- 2>&-");
    // Load only adds time, so it can put off a round under 20 ms but never fake one. A supervisor
    // that looked for the end now and then would never give such a round.
    wait_until("a sleep of 8 ms is timed at under 20", || {
        home.run("run -r stub --module manifests/suites/mine/a.wasm --rounds 12 --again")
            .exits(0);
        let least_ms = number(&home, "SELECT min(ns_per_op) / 1e6 FROM all_results");
        assert!(least_ms >= 8.0, "{least_ms} ms");
        least_ms < 20.0
    });
}

#[test]
fn drift_does_not_pass_for_a_change_of_version() {
    let drifting = format!("{COUNT}\n{}", reports("2000 + call * 20"));
    let home = yearly(&["a"], &[&drifting, &drifting]);
    let overall = &home.json("compare stub@1 stub@2 --suite mine --rounds 20 --seed 1")[0];
    assert!(
        (overall["ratio"].as_f64().unwrap() - 1.0).abs() < 0.017,
        "{overall}"
    );
    assert!(overall["verdict"] == "same" || overall["verdict"] == "inconclusive");
    let stored_order = "SELECT count(*), sum(ns_per_op = 2000 + seq * 20), sum(round = (seq + 2) / 3) FROM all_results";
    assert_eq!(home.sql(stored_order), ["60,60,60"]);
    assert_eq!(
        home.sql("SELECT count(DISTINCT version) FROM all_results WHERE seq % 3 = 1"),
        ["2"]
    );
}

#[test]
fn failing_the_hardest_benchmark_is_no_gain() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "hard"];
    let body = |hard: &str| format!("time=2000; [ $2 = hard ] && {hard}\n{}", reports("time"));
    let home = yearly(&names, &[body("time=50000"), body("exit 1")]);
    home.run("backfill 2024 -r stub --suite mine --rounds 2")
        .exits(0)
        .prints(&["mean of all 10 benchmarks"]);
    home.run("backfill 2024..2025 -r stub --suite mine --rounds 2")
        .exits(0)
        .prints(&["9 of 10", "crash in hard"]);
    assert_eq!(
        home.sql(SLOWDOWNS),
        ["1.0.0,2.0,9,10,hard", "2.0.0,2.0,9,10,hard"]
    );
    assert_eq!(
        home.sql("SELECT round(ratio, 6), verdict, benchmarks FROM year_over_year"),
        ["1.0,same,9"]
    );
}

#[test]
fn a_release_that_fails_most_gets_no_figure_and_shrinks_no_other() {
    let home = yearly(
        &["a", "b", "c"],
        &[
            reports("2000"),
            format!("[ $2 = a ] || exit 1\n{}", reports("1000")),
        ],
    );
    home.run(RUN_BOTH).exits(0);
    assert_eq!(home.sql(SLOWDOWNS), ["1.0.0,2.0,3,3,", "2.0.0,,0,3,"]);
    assert_eq!(home.sql("SELECT DISTINCT version FROM ranking"), ["1.0.0"]);
}

#[test]
fn a_failure_that_passes_at_once_is_flagged_and_costs_no_figure() {
    let flaky = format!(
        "time=2000; if [ $2 = b ]; then time=9000; {COUNT}; [ $call != 1 ] && [ $call != 4 ] || exit 1; fi\n{}",
        reports("time")
    );
    let home = yearly(&["a", "b", "c"], &[flaky]);
    home.run(RUN).exits(0).prints(&["flaky: b"]);
    assert_eq!(home.sql(SLOWDOWNS), ["1.0.0,3.301927,3,3,"]);
    assert_eq!(home.sql("SELECT benchmark, flaky FROM failures"), ["b,1"]);
}

#[test]
fn a_failing_native_twin_is_named_as_the_cause() {
    let home = plain();
    home.write_program("manifests/suites/mine/native", "#!/bin/sh\nexit 4\n");
    home.run(RUN)
        .exits(1)
        .prints(&["the reference, native, failed a: exit status 4"])
        .tells(&["mend the reference"]);
    assert_eq!(
        home.sql("SELECT status, slowdown FROM by_version"),
        ["reference_failed,"]
    );
    assert_eq!(
        home.sql("SELECT runtime, status FROM failures"),
        ["native,crash"]
    );
    home.run(RUN).exits(1);
    assert_eq!(home.sql("SELECT count(*) FROM runs"), ["2"]);
}

#[test]
fn a_benchmark_set_aside_is_stored_and_beating_native_by_far_is_suspect() {
    let home = yearly(
        &["a", "b"],
        &[format!(
            "time=300; [ $2 = b ] && time=9000\n{}",
            reports("time")
        )],
    );
    extend_suite(&home, "[benchmark.b]\naside = 'its work differs'");
    home.run(RUN).exits(0).prints(&[
        "0.300×",
        "under half of native's time: a",
        "Kept out of every mean: b",
    ]);
    assert_eq!(
        home.sql(
            "SELECT round(slowdown, 6) FROM by_benchmark WHERE runtime = 'stub' AND benchmark = 'b'"
        ),
        ["9.0"]
    );
}

#[test]
fn the_interval_is_student_s_over_the_rounds_and_one_round_has_none() {
    // A round runs the figure's slot and the control, so both see the round's number.
    let home = single(&format!("{COUNT}\n{}", reports("1000 << ((call + 1) / 2)")));
    home.run("run -r stub --suite mine --rounds 3 --placements 1")
        .exits(0);
    // The ratios are 2, 4 and 8, and t(0.975, 2) is 4.3027.
    assert_eq!(
        home.sql("SELECT round(slowdown, 3), round(low, 3), round(high, 2) FROM by_version"),
        ["4.0,0.715,22.38"]
    );
    home.run("run -r stub --suite mine --rounds 1 --again")
        .exits(0);
    assert_eq!(
        home.sql("SELECT round(slowdown, 3), low, high FROM by_version"),
        ["16.0,,"]
    );
}

#[test]
fn runs_are_compared_through_the_reference_so_a_slower_day_is_no_change() {
    let on_the_day = |time: &str| {
        format!(
            "read pace < \"$top/pace\"\n{}",
            reports(&format!("{time} * pace"))
        )
    };
    let home = yearly(&["a"], &[on_the_day("2000"), on_the_day("2000")]);
    home.write_program(
        "manifests/suites/mine/native",
        &format!("#!/bin/sh\n{}\n", rooted(&home, &on_the_day("1000"))),
    );
    for (pace, span) in [("1\n", "2024"), ("3\n", "2024..2025")] {
        home.write("pace", pace);
        home.run(&format!("backfill {span} -r stub --suite mine --rounds 2"))
            .exits(0);
    }
    assert_eq!(
        home.sql("SELECT round(ratio, 6), verdict FROM year_over_year"),
        ["1.0,same"]
    );
}

#[test]
fn an_edited_module_or_argument_shares_nothing_with_its_older_self() {
    let home = single(&format!(
        "time=4000; grep -q half \"$1\" && time=2000\n{}",
        reports("time * $2")
    ));
    let (own, times) = (
        "run -r stub --timing protocol --rounds 2 --module",
        "SELECT suite, round(ns_per_op) FROM by_benchmark ORDER BY 1, 2",
    );
    ["x.wasm", "y.wasm"]
        .iter()
        .for_each(|name| home.write(name, stub::module("")));
    home.run(&format!("{own} x.wasm -- 1"))
        .exits(0)
        .prints(&["4.00 µs"]);
    home.run(&format!("{own} y.wasm -- 1")).exits(0);
    home.write("x.wasm", stub::module("half"));
    home.run(&format!("{own} x.wasm -- 1"))
        .exits(0)
        .prints(&["2.00 µs"]);
    home.run(&format!("{own} x.wasm -- 3"))
        .exits(0)
        .prints(&["6.00 µs"]);
    home.run(&format!("{own} y.wasm -- 1"))
        .exits(0)
        .tells(&["stored already"]);
    assert_eq!(
        home.sql(times),
        ["x,2000.0", "x,4000.0", "x,6000.0", "y,4000.0"]
    );
}

#[test]
fn a_module_rebuilt_during_a_run_changes_neither_that_run_nor_its_resumption() {
    let home = single(&format!(
        "{HOLD}\ntime=4000; grep -q half \"$1\" && time=2000\n{}",
        reports("time")
    ));
    let (module, times) = (
        "manifests/suites/mine/a.wasm",
        "SELECT DISTINCT ns_per_op FROM results WHERE runtime = 'stub'",
    );
    let running = Running::held(&home, RUN);
    home.write(module, stub::module("half"));
    remove(&home, "hold");
    running.finish().exits(0);
    assert_eq!(home.sql(times), ["4000.0"]);
    assert!(Running::held(&home, RUN).kill());
    home.write(module, stub::module("whole again"));
    remove(&home, "hold");
    assert!(
        !home
            .run(RUN)
            .exits(0)
            .prints(&["4.00×"])
            .stderr
            .contains("resuming")
    );
}

#[test]
fn a_narrower_run_leaves_the_full_figures_alone() {
    let home = yearly(
        &["a", "b"],
        &[format!(
            "time=2000; [ $2 = b ] && time=8000\n{}",
            reports("time")
        )],
    );
    home.run(RUN).exits(0);
    home.run(&format!("{RUN} --bench a")).exits(0);
    home.run("compare native stub --suite mine --rounds 2")
        .exits(0);
    assert_eq!(
        home.sql("SELECT benchmarks, round(slowdown, 6) FROM by_version ORDER BY 1"),
        ["1,2.0", "2,4.0"]
    );
}

/// A suite whose `lime1` is the same bytes as its `mvp`, and releases that take these times without and with SIMD.
pub fn with_feature_sets(times: &[(u32, u32)]) -> Home {
    let body = |(plain, simd): &(u32, u32)| {
        format!(
            "{COUNT}; time={plain}; grep -q simd \"$1\" && time={simd}\n{}",
            reports("time")
        )
    };
    let home = yearly(&["a"], &times.iter().map(body).collect::<Vec<_>>());
    home.write("manifests/suites/mine/simd.wasm", stub::module("simd"));
    let pick = r#"case $0 in native) f=native;; *simd*) f=simd.wasm;; *) f=a.wasm;; esac; cp suite/$f "$1"; chmod +x "$1""#;
    home.replace(
        SUITE,
        "[defaults]\nmodule = '{name}.wasm'\nnative = 'native'",
        "inputs = ['native', 'a.wasm', 'simd.wasm']\n[defaults]",
    );
    extend_suite(
        &home,
        &format!("[build]\nprogram = [['sh', '-c', '{pick}', '{{cpu}}', '{{output}}']]"),
    );
    home
}

#[test]
fn identical_modules_are_measured_once() {
    let home = with_feature_sets(&[(2000, 1000)]);
    home.run(&format!("{RUN} --features mvp,lime1"))
        .exits(0)
        .prints(&["same bytes as mvp"]);
    assert_eq!(
        home.text("calls").lines().count(),
        4,
        "two rounds, with the control"
    );
    assert_eq!(
        home.sql("SELECT feature_set, round(slowdown, 6), same_as FROM by_version"),
        ["mvp,2.0,", "lime1,2.0,mvp"]
    );
}

#[test]
fn the_best_build_is_the_simplest_unbeaten_and_its_gain_splits_into_runtime_and_feature() {
    let home = with_feature_sets(&[(4000, 3990), (3000, 1500)]);
    home.run("backfill 2024..2025 -r stub --suite mine --rounds 2 --features mvp,lime1+simd128")
        .exits(0);
    assert_eq!(home.sql("SELECT year, feature_set, round(ratio, 6), round(runtime_ratio, 6), round(feature_ratio, 6), verdict FROM best_builds"), ["2024,mvp,,,,", "2025,lime1+simd128,0.375,0.75,0.5,faster"]);
}

#[test]
fn a_ranking_is_over_the_benchmarks_that_all_its_rows_completed() {
    let times = r#"case $2$TUNED in a*) time=2000;; b) exit 1;; *) time=100000;; esac; [ $2$TUNED = a1 ] && time=1500"#;
    let home = yearly(&["a", "b"], &[format!("{times}\n{}", reports("time"))]);
    two_modes(&home);
    home.run("run -r stub:plain,stub:tuned --suite mine --rounds 2")
        .exits(0);
    assert_eq!(
        home.sql(
            "SELECT rank, mode, round(slowdown, 6), benchmarks FROM ranking WHERE build = 'best'"
        ),
        ["1,tuned,1.5,1", "2,plain,2.0,1"]
    );
}

#[test]
fn advice_pairs_and_metrics_have_views() {
    let body = format!(
        "time=8000; [ $2 = tuned ] && time=2000; echo \"@wasmdig metric p99_ns $((time * 2))\" >&2\n{}",
        reports("time")
    );
    let home = yearly(&["chatty", "tuned"], &[body]);
    extend_suite(
        &home,
        "[[pair]]\nname = 'batch'\nbefore = 'chatty'\nafter = 'tuned'",
    );
    home.run(RUN).exits(0);
    assert_eq!(
        home.sql("SELECT runtime, advice, round(ratio, 6), verdict FROM advice"),
        ["native,batch,1.0,same", "stub,batch,0.25,faster"]
    );
    assert_eq!(
        home.sql("SELECT benchmark, metric, value FROM metrics"),
        ["chatty,p99_ns,16000.0", "tuned,p99_ns,4000.0"]
    );
}

#[test]
fn copies_run_at_once_and_give_throughput_and_scaling() {
    // Copies are known by their longer budget. Each waits for the others, so they must overlap.
    let meet = r#"time=2000; if [ $2 = 500000000 ]; then time=4000; echo >> "$top/met"
        until [ $(grep -c '' "$top/met") -ge 3 ]; do sleep 0.01; done; fi"#;
    let home = single(&format!("{meet}\n{}", reports("time")));
    let own = "run -r stub --module manifests/suites/mine/a.wasm --timing protocol --rounds 2 --timeout 60 --copies 3 -- {budget_ns}";
    home.run(own)
        .exits(0)
        .prints(&["2.00 µs", "3 copies at once", "1.50×"]);
    assert_eq!(
        home.sql("SELECT copies, round(ops_per_s), round(scaling, 6) FROM scaling"),
        ["3,750000.0,1.5"]
    );
}
