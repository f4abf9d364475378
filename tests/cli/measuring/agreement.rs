//! `run`, `report` and the views show the same build, the same winner and the same doubts.

use super::rig::*;
use crate::{
    answers::{headline, home_with},
    support::{
        history::{Entry, Run},
        home::Home,
        stub::{self, reports},
    },
};

/// The manual's query for the latest ranking, and what it gives as `rank,runtime,version`.
fn latest_ranking(home: &Home) -> Vec<String> {
    let manual = include_str!("../../../docs/sql.md");
    let query = &manual[manual.find("-- The latest ranking").unwrap()..];
    let query = query.split(';').next().unwrap();
    home.sql(&format!("SELECT rank, runtime, version FROM ({query})"))
}

#[test]
fn the_view_has_the_reports_winner_whether_versions_are_dated_or_named() {
    let ranking = |dates: [&[&str]; 3]| {
        let entries = [("a@1", 3.0), ("b@1", 2.0), ("b@2", 4.0)].into_iter();
        let entries = entries.zip(dates);
        let entries = entries.map(|((name, cost), dates)| Entry::new(name, cost, dates));
        let home = home_with(&[Run::of(entries)]);
        let rows = latest_ranking(&home);
        let winner = rows[0].strip_prefix("1,").unwrap().replace(',', " ");
        let said = headline(&home, "report");
        assert!(said.contains(&format!(": {winner} at")), "{said}");
        rows
    };
    let (old, new) = (["2025-06-23"], ["2026-06-23"]);
    assert_eq!(ranking([&[], &[], &[]]), ["1,b,1", "2,a,1", "3,b,2"]);
    assert_eq!(ranking([&new, &old, &new]), ["1,a,1", "2,b,2"]);
    assert_eq!(ranking([&[], &old, &new]), ["1,a,1", "2,b,2"]);
    assert_eq!(ranking([&new, &new, &[]]), ["1,a,1", "2,b,2"]);
}

#[test]
fn the_view_ranks_by_total_where_the_report_does() {
    let run = |measure, ahead: f64| Run {
        measure,
        is_of_whole_programs: true,
        ..Run::of([
            Entry {
                compiles_ahead: true,
                ..Entry::new("ahead@1", ahead, &[])
            },
            Entry::new("jit@1", 3.0, &[]),
        ])
    };
    let home = home_with(&[run("time", 1.0), run("total", 9.0)]);
    assert!(headline(&home, "report").contains("in total time: jit 1"));
    assert_eq!(latest_ranking(&home), ["1,jit,1", "2,ahead,1"]);
    home.run("runs exclude last").exits(0);
    assert_eq!(latest_ranking(&home), ["1,ahead,1", "2,jit,1"]);
    let flagged = "SELECT DISTINCT flags LIKE '%`total` is the fair one%' FROM ranking";
    assert_eq!(home.sql(flagged), ["1"]);
}

#[test]
fn a_report_follows_the_user_back_to_an_earlier_build() {
    let slow_on = |word| format!("grep -q {word} \"$1\"; {}", reports("2000 - $? * 1000"));
    let home = yearly(&["a"], &["first", "second"].map(slow_on));
    let run = "run -r stub@1,stub@2 --module app.wasm --timing protocol --rounds 3";
    for (build, winner) in [("first", "2.0.0"), ("second", "1.0.0"), ("first", "2.0.0")] {
        home.write("app.wasm", stub::module(build));
        let said = headline(&home, run);
        assert!(said.contains(&format!(": stub {winner} at")), "{said}");
        assert_eq!(headline(&home, "report"), said);
    }
    assert_eq!(home.sql("SELECT count(*) FROM runs"), ["2"]);
    home.run("report").prints(&["app, an earlier build. Show"]);
}

#[test]
fn a_report_of_named_versions_takes_the_series_that_has_them() {
    let home = yearly(&["a"], &["1000", "2000", "3000", "4000"].map(reports));
    home.write("app.wasm", stub::module(""));
    let run = "run --module app.wasm --timing protocol --rounds 2";
    for versions in ["stub@1,stub@2", "stub@2,stub@3,stub@4 --reference stub@4"] {
        home.run(&format!("{run} -r {versions}")).exits(0);
    }
    let versions = |named: &str| {
        let rows = home.json(&format!("report -r {named}"));
        Vec::from_iter(rows.iter().map(|row| row["version"].clone()))
    };
    assert_eq!(versions("stub@1,stub@2"), ["1.0.0", "2.0.0"]);
    assert_eq!(versions("stub@2,stub@3"), ["2.0.0", "3.0.0"]);
    home.run("report -r stub@1,stub@3")
        .prints(&["app, against stub@1.0.0:default, which alone has stub@1."]);
}

#[test]
fn right_answers_in_another_run_do_not_undo_a_wrong_one() {
    let home = measured();
    let wrong = "INSERT INTO raw_samples (run, seq, engine, benchmark, module, round, slot,
                     superseded, status, message, measured_s)
                 SELECT run, -1, engine, benchmark, module, round, slot, 1, 'wrong_output', 'no', 0
                 FROM raw_samples JOIN raw_engines e ON e.id = engine
                 WHERE runtime = 'stub' AND slot = 'main' LIMIT 1";
    connect(&home, DB).execute(wrong, []).unwrap();
    let first = home.sql("SELECT run_id FROM runs").remove(0);
    home.run(&format!("{RUN} --again"))
        .exits(0)
        .prints(&["with a wrong answer in some processes"]);
    let failures = "SELECT status, flaky, run_id FROM failures";
    assert_eq!(home.sql(failures), [format!("wrong_output,1,{first}")]);
    home.run(&format!("runs exclude {first}")).exits(0);
    assert_eq!(home.sql("SELECT count(flags) FROM by_version"), ["0"]);
}

#[test]
fn a_replay_of_the_reference_alone_reproduces_nothing() {
    let home = yearly(&["a"], &["1000", "2000"].map(reports));
    home.write("app.wasm", stub::module(""));
    let selection = "-r stub@1,stub@2 --module app.wasm --timing protocol --rounds 3";
    home.run(&format!("pin {selection}")).exits(0);
    home.run(&format!("run {selection}")).exits(0);
    let verdicts = |flags: &str| {
        let rows = home.json(&format!("run --locked wasmdig.lock --again {flags}"));
        Vec::from_iter(rows.iter().map(|row| row["reproduced"].clone()))
    };
    assert_eq!(verdicts(""), ["yes", "yes"]);
    assert_eq!(verdicts("-r stub@1"), ["unknown: only the reference ran"]);
}

#[test]
fn a_failure_of_the_first_build_does_not_bear_the_seconds_name() {
    let fails = format!("grep -q broken \"$1\" && exit 1\n{}", reports("1000"));
    let home = single(&fails);
    home.write("late.wasm", stub::module("broken"));
    home.write("good.wasm", stub::module(""));
    home.run("compare late.wasm good.wasm -r stub --timing protocol --rounds 2")
        .prints(&["late.wasm: crash"]);

    let fails_once =
        r#"grep -q broken "$1" && [ -e "$top/began" ] && mkdir "$top/failed" && exit 1"#;
    let begins = r#"grep -q broken "$1" && touch "$top/began""#;
    let home = single(&format!("{fails_once}\n{begins}\n{}", reports("1000")));
    home.write("late.wasm", stub::module("broken"));
    home.write("good.wasm", stub::module(""));
    home.run("compare late.wasm good.wasm -r stub --timing protocol --rounds 3")
        .prints(&["the old build is flaky (it"]);
}

#[test]
fn a_report_is_not_written_over_a_databases_log() {
    let home = measured();
    home.write("other.sqlite", bytes(&home, DB));
    for file in ["db/results.sqlite-wal", "other.sqlite-journal"] {
        home.run(&format!("report --format json -o {file}"))
            .exits(2)
            .tells(&["part of one"]);
    }
}

#[test]
fn a_report_with_no_figure_to_compare_shows_each_benchmark() {
    let names = ["a", "b", "c", "d", "e", "f"];
    let mostly_fails = format!("[ $2 = a ] || exit 1\n{}", reports("3000"));
    let home = yearly(&names, &[reports("2000"), mostly_fails]);
    home.run("run -r stub@2 --suite mine --rounds 2").prints(&[
        "Each benchmark",
        "3.00 µs",
        "crash in 5 benchmarks (b, c, d",
    ]);
    home.replace(SUITE, "native = 'native'\n", "");
    home.run("run -r stub@1 --suite mine --rounds 2")
        .exits(0)
        .prints(&["Each benchmark", "2.00 µs"]);
}

#[test]
fn a_replay_on_other_contents_says_why_it_is_not_compared() {
    let home = plain();
    allow_guest_settings(&home);
    home.write("app.wasm", stub::module(""));
    home.write("data/in", "one");
    home.run("pin -r stub --module app.wasm --dir data::/data --timing protocol --rounds 2")
        .exits(0);
    let first = home.run("run --locked wasmdig.lock").exits(0);
    assert!(!first.stderr.contains("nothing was compared"), "{first}");
    home.write("data/in", "two");
    home.run("run --locked wasmdig.lock")
        .exits(0)
        .tells(&["nothing was compared", "a preopened folder's contents"]);
}
