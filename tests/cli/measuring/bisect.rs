//! `bisect`, and backfills finer than a year.

use serde_json::Value;

use super::rig::*;
use crate::support::{home::Home, server::respond, stub::reports};

const BISECT: &str = "bisect stub --from 1.0.0 --to 12.0.0 --suite mine --rounds 2";

/// Twelve releases, one in each month of 2025, of which the sixth is the first to run `after`.
fn changing(before: &str, after: &str) -> Home {
    monthly(|major| if major < 6 { before } else { after }.to_owned())
}

fn monthly(body: impl Fn(usize) -> String) -> Home {
    dated(
        &["a", "b"],
        &(1..=12).map(body).collect::<Vec<_>>(),
        |index| format!("2025-{:02}-10", index + 1),
    )
}

fn found(home: &Home, line: &str) -> (String, Value) {
    let row = home.json(line).remove(0);
    (
        ["change", "before", "after"]
            .map(|field| row[field].as_str().unwrap_or("-"))
            .join(" "),
        row,
    )
}

fn downloads(home: &Home) -> Vec<String> {
    let version = |path: &str| {
        Some(
            path.strip_prefix("/download/stub-")?
                .split('-')
                .next()?
                .to_owned(),
        )
    };
    let mut versions: Vec<String> = home
        .server
        .take_requests()
        .iter()
        .filter_map(|request| version(&request.path))
        .collect();
    versions.sort();
    versions
}

#[test]
fn a_slowdown_is_found_by_visiting_few_releases_and_a_rerun_measures_nothing() {
    let home = changing(
        &reports("2000"),
        &format!("time=2000; [ $2 = b ] && time=8000\n{}", reports("time")),
    );
    home.replace(
        "manifests/runtimes/stub.toml",
        "[releases]",
        "changes = 'changes/{from}...{to}'\n[releases]",
    );
    let first = home.run(BISECT).exits(0);
    let first = first.prints(&[
        "stub got slower in 6.0.0, the release after 5.0.0: +100.0%",
        "100% of that change",
        "changes/v5.0.0...v6.0.0",
    ]);
    let visited = downloads(&home);
    assert!(visited.len() <= 6, "{visited:?}");
    assert_eq!(
        home.sql("SELECT DISTINCT version FROM results ORDER BY 1"),
        visited
    );

    let samples = home.sql("SELECT count(*) FROM all_results");
    assert_eq!(home.run(BISECT).exits(0).stdout, first.stdout);
    assert_eq!(
        (
            home.sql("SELECT count(*) FROM all_results"),
            downloads(&home)
        ),
        (samples, Vec::new())
    );
    assert_eq!(home.sql("SELECT count(*) FROM by_version"), ["0"]);

    let (_, row) = found(&home, BISECT);
    assert_eq!(row["moved"], "b, a");
    home.run(
        row["command"]
            .as_str()
            .unwrap()
            .strip_prefix("wasmdig ")
            .unwrap(),
    )
    .exits(0)
    .prints(&["+100.0%", "slower"]);
}

#[test]
fn a_speed_up_of_a_module_is_found_between_dates_and_the_printed_command_repeats_it() {
    let home = changing(&reports("4000 * $2"), &reports("3000 * $2"));
    home.write(
        "my app's.wasm",
        bytes(&home, "manifests/suites/mine/a.wasm"),
    );
    let (pair, row) = found(
        &home,
        r#"bisect stub --from 2025-02 --to=2025-09-09 --module "my app's.wasm" --timing protocol --rounds 2 -- 2"#,
    );
    assert_eq!(
        (pair.as_str(), &row["from_version"], &row["to_version"]),
        ("faster 5.0.0 6.0.0", &"2.0.0".into(), &"8.0.0".into())
    );
    home.run(
        row["command"]
            .as_str()
            .unwrap()
            .strip_prefix("wasmdig ")
            .unwrap(),
    )
    .exits(0)
    .prints(&["−25.0%", "6.00 µs"]);
}

#[test]
fn a_change_of_outcome_is_found_either_way() {
    let (works, breaks) = (
        reports("2000"),
        format!(
            "[ $2 = b ] && echo 'wasm trap' >&2 && exit 1\n{}",
            reports("2000")
        ),
    );
    for home in [
        changing(&works, &breaks),
        changing(&breaks, &works),
        changing("exit 1", &works),
    ] {
        assert_eq!(found(&home, BISECT).0, "outcome 5.0.0 6.0.0");
        home.run(BISECT)
            .exits(0)
            .prints(&["changed an outcome in 6.0.0", "crash"]);
    }
}

#[test]
fn unusable_releases_widen_the_answer_to_a_range() {
    let home = monthly(|major| match major {
        ..5 => reports("2000"),
        5 => "exit 1".to_owned(),
        _ => reports("3000"),
    });
    home.server
        .route("/download/stub-6.0.0-linux.tar.gz", |_, stream| {
            respond(stream, 404, &[], b"")
        });
    let (pair, row) = found(&home, BISECT);
    assert_eq!(
        (pair.as_str(), &row["between"]),
        ("slower 4.0.0 7.0.0", &"5.0.0, 6.0.0".into())
    );
    home.run(BISECT).exits(0).prints(&[
        "after 4.0.0, and no later than 7.0.0",
        "6.0.0 cannot be had",
        "5.0.0 cannot be placed",
    ]);
    home.run("bisect stub --from 6.0.0 --suite mine")
        .exits(1)
        .tells(&["cannot bisect from or to stub@6.0.0", "Choose another end"]);
}

#[test]
fn ends_that_do_not_differ_get_no_guess() {
    let home = monthly(|major| reports(if major == 6 { "9000" } else { "2000" }));
    assert_eq!(found(&home, BISECT).0, "none - -");
    home.run(BISECT)
        .exits(0)
        .prints(&["no difference was found from 1.0.0 to 12.0.0"]);
    assert_eq!(downloads(&home), ["1.0.0", "12.0.0"]);
    home.run("bisect stub --from 9.0.0 --to 2.0.0 --suite mine")
        .exits(1)
        .tells(&["--from must be the earlier version"]);
}

#[test]
fn a_change_in_two_steps_is_reported_as_a_share() {
    let home = monthly(|major| reports(["1000", "1000", "8000", "16000"][(major - 1) / 3]));
    home.run(BISECT)
        .exits(0)
        .prints(&["got slower in 7.0.0", "75% of that change"]);
}

#[test]
fn an_interrupted_search_resumes_and_leaves_no_round_missing() {
    // The ends are too noisy for a verdict, so a second look begins, and is interrupted.
    let noisy = format!(
        "{COUNT}; if [ $call = 5 ]; then {HOLD}; fi\n{}",
        reports("1500 + call * call * 100")
    );
    let home = changing(&reports("2000"), &noisy);
    assert!(Running::held(&home, &format!("{BISECT} --seed 1")).kill());
    remove(&home, "hold");
    home.run(&format!("{BISECT} --seed 1 --find outcome"))
        .exits(0)
        .tells(&["resuming"]);
    assert_eq!(
        home.sql("SELECT state, rounds, (SELECT count(*) FROM failures) FROM runs"),
        ["complete,4,0"]
    );
}

#[test]
fn finer_backfills_share_their_measurements_and_steps_are_found() {
    let home = monthly(|major| {
        reports(&format!(
            "{} + {major} % 3 * 10",
            if major < 6 { 4000 } else { 3000 }
        ))
    });
    let every = |span: &str| {
        let rows = home.json(&format!(
            "backfill 2025 --every {span} -r stub --suite mine --rounds 2"
        ));
        rows.iter()
            .map(|row| row["version"].as_str().unwrap().replace(".0.0", ""))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(every("quarter"), "3 6 9 12");
    assert_eq!(home.sql("SELECT count(*) FROM steps"), ["0"]);
    assert_eq!(
        [every("release"), every("month")],
        ["1 2 3 4 5 6 7 8 9 10 11 12"; 2]
    );
    assert_eq!(
        home.sql("SELECT count(*), (SELECT count(*) FROM trend) FROM runs"),
        ["2,12"]
    );
    let steps = "SELECT from_version, to_version, released, round(ratio, 3), verdict FROM steps";
    assert_eq!(home.sql(steps), ["5.0.0,6.0.0,2025-06-10,0.746,faster"]);
    home.write_program("branch", &crate::support::stub::script(&reports("1000")));
    home.run("run -r stub@branch --local stub@branch=branch --suite mine --rounds 2")
        .exits(0);
    assert_eq!(
        home.sql("SELECT count(*), (SELECT count(*) FROM by_version) FROM steps"),
        ["1,13"]
    );
}

#[test]
fn the_release_that_began_to_give_another_result_is_named() {
    let answers = |result: u32| format!("echo 'result {result}'\n{}", reports("2000"));
    let home = changing(&answers(1), &answers(2));
    home.write(
        "one.wat",
        r#"(module (func (export "f") (result i32) i32.const 1))"#,
    );
    let line =
        "bisect stub --from 1.0.0 --module one.wat --invoke f --method sequential --rounds 2";
    let (answer, row) = found(&home, line);
    assert_eq!(answer, "outcome 5.0.0 6.0.0");
    assert_eq!(row["moved"], "one");
}

#[test]
fn a_change_near_the_threshold_has_one_verdict() {
    // The later release takes these times by turns. After three looks at 8 rounds its t is 2.8,
    // which passes a single look's 2.36 but not the 3.13 that three looks call for.
    let wavering = format!(
        "{COUNT}\n{}",
        reports("2000 + 76 + 72 * (call % 2 * 2 - 1)")
    );
    let home = yearly(&["a"], &[reports("2000"), wavering]);
    // With placements, times that alternate would be put down to those.
    let line = "bisect stub --from 1.0.0 --suite mine --rounds 2 --placements 1";
    let ran = home
        .run(line)
        .exits(0)
        .prints(&["no difference was found", "inconclusive"]);
    assert!(!ran.stdout.contains("slower"), "{ran}");
    let (answer, row) = found(&home, line);
    assert_eq!(answer, "inconclusive - -");
    assert!(row["whole_low"].as_f64().unwrap() < 1.0, "{row}");
    assert_eq!(
        home.sql("SELECT DISTINCT verdict FROM comparisons"),
        ["inconclusive"]
    );
}

#[test]
fn no_release_is_named_for_a_step_where_the_source_changes_too() {
    let with_caveat = |versions: &str| {
        let home = changing(&reports("2000"), &reports("4000"));
        allow_guest_settings(&home);
        extend_suite(&home, "scratch = true");
        home.extend(&format!(
            "[[recipe]]\nsources = ['github']\nversions = '{versions}'\ncaveats.files = 'it has another WASI'"
        ));
        home
    };
    let line = "bisect stub --from 4.0.0 --to 7.0.0 --suite mine --rounds 2";
    let home = with_caveat(">=6");
    let ran = home.run(line).exits(0).prints(&[
        "no release is named",
        "--sources upstream",
        "it has another WASI",
    ]);
    assert!(!ran.stdout.contains("the release after"), "{ran}");
    assert_eq!(found(&home, line).0, "slower - -");
    assert_eq!(found(&with_caveat(">=2"), line).0, "slower 5.0.0 6.0.0");
}
