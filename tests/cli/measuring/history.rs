//! What a later command makes of the results that earlier ones stored.

use super::{figures::with_feature_sets, rig::*};
use crate::support::{
    home::Home,
    stub::{
        reports, {self},
    },
};

const MINE: &str = "--suite mine --rounds 2";
const TREND: &str = "SELECT year, version, stand_in, round(slowdown, 6) FROM trend";
const SECOND: &str = "/download/stub-2.0.0-linux.tar.gz";

/// Makes 2.0.0 unobtainable, and gives what brings it back.
fn withhold_second(home: &Home) -> impl FnOnce() {
    let served = home.server.withdraw(SECOND);
    move || {
        home.server
            .route(SECOND, move |request, stream| served(request, stream))
    }
}

#[test]
fn going_back_to_an_earlier_build_or_more_rounds_measures_again() {
    let home = plain();
    for (ns, figure) in [("2000", "2.00×"), ("9000", "9.00×"), ("2000", "2.00×")] {
        home.write_program("branch", &stub::script(&reports(ns)));
        home.run(&format!("run -r stub@pr --local stub@pr=branch {MINE}"))
            .exits(0)
            .prints(&[figure]);
    }
    for (flags, rounds) in [("3", 3), ("1 --again", 1), ("3", 3), ("2", 3)] {
        assert_eq!(
            home.json(&format!("run -r stub --suite mine --rounds {flags}"))[0]["rounds"],
            rounds
        );
    }
}

#[test]
fn a_feature_that_last_year_s_version_was_not_tried_on_is_no_gain() {
    let home = with_feature_sets(&[(4000, 2000), (4000, 2000)]);
    let gain = "SELECT verdict, round(feature_ratio, 6) FROM best_builds WHERE year = 2025";
    for (span, set, expected) in [
        ("2024..2025", "mvp", "same,1.0"),
        ("2025", "lime1+simd128", ","),
        ("2024", "lime1+simd128", "same,1.0"),
    ] {
        home.run(&format!("backfill {span} -r stub {MINE} --features {set}"))
            .exits(0);
        assert_eq!(home.sql(gain), [expected]);
    }
}

#[test]
fn a_date_keeps_its_stand_in_until_the_wanted_version_is_measured() {
    let home = with_feature_sets(&[(4000, 2000), (3000, 1000)]);
    let (restore, backfill) = (
        withhold_second(&home),
        format!("backfill 2024..2025 -r stub {MINE} --features mvp"),
    );
    home.run(&format!("{backfill} --nearest")).exits(0);
    home.run(&backfill).exits(0).prints(&["unavailable"]);
    assert_eq!(home.sql(TREND), ["2024,1.0.0,0,4.0", "2025,1.0.0,1,4.0"]);
    home.run(&format!("{backfill},lime1+simd128 --nearest"))
        .exits(0);
    restore();
    home.run(&format!("run -r stub@2.0.0 {MINE} --features mvp"))
        .exits(0);
    assert_eq!(
        home.sql(&format!("{TREND} WHERE feature_set = 'mvp'")),
        ["2024,1.0.0,0,4.0", "2025,2.0.0,0,3.0"]
    );
    assert_eq!(
        home.sql("SELECT version FROM best_builds WHERE year = 2025"),
        ["2.0.0"]
    );
    assert_eq!(
        home.sql("SELECT version FROM ranking WHERE year = 2025 AND build = 'best'"),
        ["2.0.0"]
    );
    home.run("runs exclude last").exits(0);
    assert_eq!(
        home.sql(&format!(
            "{TREND} WHERE feature_set = 'mvp' AND year = 2025"
        )),
        ["2025,1.0.0,1,4.0"]
    );
}

#[test]
fn a_comparison_marks_a_stand_in_and_never_sets_it_against_itself() {
    let home = yearly(&["a"], &[reports("4000"), reports("3000"), reports("2000")]);
    let _withheld = withhold_second(&home);
    home.run(&format!(
        "compare stub@1.0.0 stub@2.0.0 --nearest {MINE} --fail-if-slower 3%"
    ))
    .exits(1)
    .tells(&["both sides would be"]);
    let line = format!("compare stub@2.0.0 stub@3.0.0 --nearest {MINE}");
    assert!(
        home.run(&line)
            .exits(0)
            .stdout
            .contains("stub@1.0.0:default* (for 2.0.0)")
    );
    assert_eq!(
        ["a_stand_in", "b_stand_in"].map(|field| home.json(&line)[0][field].clone()),
        [true, false]
    );
}

#[test]
fn a_missing_shard_shrinks_no_other_figure_and_is_not_ranked() {
    let home = yearly(&["16", "4"], &[(); 3].map(|()| reports("$2 * 1000")));
    for rest in ["1", "2 --shard 1/2", "3 --shard 2/2"] {
        home.run(&format!("run {MINE} -r stub@{rest}")).exits(0);
    }
    assert_eq!(
        home.sql("SELECT round(slowdown, 6), benchmarks, missing_shards FROM by_version"),
        ["8.0,2,", "16.0,1,2/2", "4.0,1,1/2"]
    );
    assert_eq!(home.sql("SELECT DISTINCT version FROM ranking"), ["1.0.0"]);
}

#[test]
fn sets_of_shards_stay_apart_from_each_other_and_from_a_host_s_own_runs() {
    let home = yearly(&["a", "b"], &[reports("2000"), reports("3000")]);
    let whole = format!("run -r stub@1 {MINE} --host a");
    home.run(&whole).exits(0);
    home.run(&format!("pin -r stub@2 {MINE}")).exits(0);
    for (shard, host) in [(1, "a"), (2, "b"), (1, "c"), (2, "d"), (2, "b --again")] {
        home.run(&format!(
            "run --locked wasmdig.lock --shard {shard}/2 --host {host}"
        ))
        .exits(0)
        .prints(&["3.00×"]);
    }
    assert_eq!(
        home.sql("SELECT host, version, benchmarks FROM by_version ORDER BY 1"),
        ["a,1.0.0,2", "a+b,2.0.0,2", "c+d,2.0.0,2"]
    );
    home.run(&whole)
        .exits(0)
        .prints(&["2.00×"])
        .tells(&["stored already"]);
}

#[test]
fn a_failing_reference_shrinks_no_other_figure_and_its_timeouts_are_retried() {
    let home = yearly(&["a", "b", "c"], &[reports("2000"), reports("3000")]);
    let native = r#"[ $1 != a ] && [ -e "$top/fail" ] && exit 1; [ $1 = c ] && [ -e "$top/hang" ] && sleep 600"#;
    home.write_program(
        "manifests/suites/mine/native",
        &format!(
            "#!/bin/sh
{}
{}
",
            rooted(&home, native),
            reports("1000")
        ),
    );
    home.write("hang", "");
    home.run(&format!("run -r stub@1 {MINE} --timeout 2"))
        .exits(1)
        .prints(&["2 of 3", "without c"]);
    remove(&home, "hang");
    home.run(&format!("run -r stub@1 {MINE}"))
        .exits(0)
        .prints(&["mean of all 3 benchmarks"]);
    home.write("fail", "");
    home.run(&format!("run -r stub@2 {MINE}"))
        .exits(1)
        .prints(&["the reference, native, failed b"]);
    assert_eq!(
        home.sql("SELECT version, benchmarks FROM by_version"),
        ["1.0.0,3", "2.0.0,0"]
    );
}

#[test]
fn a_report_shows_the_latest_build_of_a_module() {
    let home = yearly(&["a"], &[reports("4000"), reports("3000"), reports("2000")]);
    for (salt, span) in [("old", "2024..2026"), ("new", "2024..2025")] {
        home.write("app.wasm", stub::module(salt));
        home.run(&format!(
            "backfill {span} -r stub --module app.wasm --timing protocol --rounds 2"
        ))
        .exits(0);
    }
    assert_eq!(home.json("report").len(), 2);
}

#[test]
fn a_bisection_does_not_call_ends_alike_that_it_could_not_tell_apart() {
    let bisect = format!("bisect stub --from 1.0.0 --find speed {MINE} --placements 1");
    let broken = yearly(
        &["a", "b", "c"],
        &[
            reports("4000"),
            format!("[ $2 = a ] || exit 1\n{}", reports("3000")),
        ],
    );
    broken
        .run(&bisect)
        .exits(1)
        .tells(&["cannot be compared in speed"]);
    let noisy = yearly(
        &["a"],
        &[
            reports("4000"),
            format!("{COUNT}\n{}", reports("call % 2 * 6000 + 2000")),
        ],
    );
    assert_eq!(noisy.json(&bisect)[0]["change"], "inconclusive");
}

#[test]
fn each_remark_on_a_run_is_a_sentence() {
    let home = single(&reports("2000"));
    home.run(&format!("run -r stub {MINE}")).exits(0);
    home.run("runs exclude last --reason noise").exits(0);
    let db = rusqlite::Connection::open(home.path("db/results.sqlite")).unwrap();
    db.execute(
        "UPDATE raw_runs SET warnings = 'it was hot\nit was busy'",
        [],
    )
    .unwrap();
    home.run("runs")
        .prints(&["Excluded because noise. It was hot. It was busy"]);
}
