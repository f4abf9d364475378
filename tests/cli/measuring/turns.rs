//! Guests that stay alive and take turns.

use super::rig::*;
use crate::support::{
    home::{Home, MANIFEST},
    stub::{self, reports},
};

const FIGURES: &str = "SELECT version, round(slowdown, 6), method FROM by_version";

/// A guest that takes turns when it is asked to, and runs `each_turn` before it answers one.
fn takes_turns(ns: &str, each_turn: &str) -> String {
    format!(
        r#"if [ $# = 1 ] && [ -f "$1" ]; then
    while echo '@wasmdig ready'; read -r line; do :; done; exit
fi
case "$* WASMDIG_TURNS=$WASMDIG_TURNS" in *WASMDIG_TURNS=1*) ;; *) {}; exit ;; esac
turn=0; echo "@wasmdig cold $(({ns}))"; echo '@wasmdig ready'
while read -r calls && [ "$calls" != 0 ]; do
    turn=$((turn + 1)); {each_turn}
    echo "@wasmdig batch $calls $((calls * ({ns})))"
done
echo '@wasmdig done'"#,
        reports(ns)
    )
}

/// A home in which the suite's programs can take turns.
pub fn in_turns(benchmarks: &[&str], bodies: &[String], native: &str) -> Home {
    let home = yearly(benchmarks, bodies);
    allow_guest_settings(&home);
    home.replace(SUITE, "names =", "budget_ms = 12\nnames =");
    for name in benchmarks {
        home.write(
            &format!("manifests/suites/mine/{name}.wasm"),
            stub::module("@wasmdig ready"),
        );
    }
    home.write_program(
        "manifests/suites/mine/native",
        &format!("#!/bin/sh\n{}\n", rooted(&home, native)),
    );
    home
}

pub fn steady(ns: &str) -> String {
    takes_turns(ns, ":")
}

#[test]
fn turns_are_the_default_and_keep_the_cold_figure() {
    let home = in_turns(&["a"], &[steady("2000")], &steady("1000"));
    home.run(RUN).exits(0);
    assert_eq!(home.sql(FIGURES), ["1.0.0,2.0,turns"]);
    assert_eq!(home.sql("SELECT method FROM runs"), ["turns"]);
    assert_eq!(
        home.sql("SELECT DISTINCT cold_ns FROM results WHERE runtime = 'stub'"),
        ["2000.0"]
    );
}

#[test]
fn a_change_in_the_machine_s_speed_cancels_out() {
    // Every turn of anyone ticks one clock, and the machine is three times slower at times.
    let tick = r#"echo >> "$top/clock"; slow=$((1 + $(grep -c '' "$top/clock") / 25 % 2 * 2))"#;
    let on_machine = |ns: &str| format!("slow=1\n{}", takes_turns(&format!("{ns} * slow"), tick));
    let home = in_turns(&["a"], &[on_machine("2000")], &on_machine("1000"));
    home.run(&format!("{RUN} --seed 1")).exits(0);
    assert_eq!(home.sql(FIGURES), ["1.0.0,2.0,turns"]);
    assert!(home.text("clock").lines().count() > 50);
}

#[test]
fn a_program_with_a_collected_heap_runs_alone() {
    let home = in_turns(&["a"], &[steady("2000")], &steady("1000"));
    let text = r#"(module (type $words (array i32)) (memory (export "memory") 1)
        (data (i32.const 0) "@wasmdig ready")
        (func (export "_start") (drop (array.new_default $words (i32.const 9)))))"#;
    home.write(
        "manifests/suites/mine/a.wasm",
        wat::parse_str(text).unwrap(),
    );
    home.run(RUN).exits(0);
    assert_eq!(home.sql(FIGURES), ["1.0.0,2.0,sequential"]);
}

#[test]
fn a_stall_while_warming_up_does_not_shorten_the_turns() {
    for stalled in [1, 2] {
        let stalls = takes_turns(&format!("2000 * (turn == {stalled} ? 500 : 1)"), ":");
        let home = in_turns(&["a"], &[stalls], &steady("1000"));
        home.run(RUN).exits(0);
        assert_eq!(home.sql(FIGURES), ["1.0.0,2.0,turns"], "batch {stalled}");
        assert_eq!(
            home.sql("SELECT DISTINCT batches ->> '$[#-1][1]' FROM raw_samples"),
            ["1000000.0"],
            "batch {stalled}"
        );
    }
}

#[test]
fn a_line_goes_on_across_methods_and_says_so() {
    let bodies = ["4000", "3000", "2000"].map(steady);
    let home = in_turns(&["a"], &bodies, &steady("1000"));
    let years = |span: &str| format!("backfill {span} -r stub --suite mine --rounds 2");
    home.run(&format!("{} --method sequential", years("2024..2025")))
        .exits(0);
    home.run(&years("2024..2025"))
        .exits(0)
        .tells(&["stored already"]);
    home.run(&years("2024..2026"))
        .exits(0)
        .prints(&["its line mixes methods: sequential, turns"]);
    assert_eq!(
        home.sql(FIGURES),
        ["1.0.0,4.0,sequential", "2.0.0,3.0,turns", "3.0.0,2.0,turns"]
    );
    assert_eq!(home.sql("SELECT count(*) FROM series"), ["1"]);

    home.run(&format!("{} --method turns", years("2024..2026")))
        .exits(0);
    assert_eq!(
        home.sql("SELECT DISTINCT method FROM by_version"),
        ["turns"]
    );
}

#[test]
fn a_program_or_runtime_that_cannot_take_turns_runs_as_before() {
    let home = in_turns(&["a", "old"], &[steady("2000")], &steady("1000"));
    home.write("manifests/suites/mine/old.wasm", stub::module(""));
    home.run(RUN).exits(0);
    assert_eq!(
        home.sql("SELECT DISTINCT benchmark, method FROM results ORDER BY 1"),
        ["a,turns", "old,sequential"]
    );
    assert_eq!(home.sql("SELECT method FROM runs"), ["mixed"]);

    let home = in_turns(&["a"], &[reports("2000")], &steady("1000"));
    home.run(RUN)
        .exits(0)
        .tells(&["stub@1.0.0:default cannot take turns"]);
    assert_eq!(home.sql(FIGURES), ["1.0.0,2.0,sequential"]);
}

#[test]
fn a_runtime_that_gives_no_variables_takes_turns_by_one_inside_the_module() {
    // The stub cannot run the module, so it goes by the export that linking leaves in it.
    let guest = format!(
        "grep -q wasmdig._start \"$1\" && WASMDIG_TURNS=1\n{}",
        steady("2000")
    );
    let home = in_turns(&["a"], &[guest], &steady("1000"));
    home.replace(MANIFEST, "var = ['{name}={value}']", "");
    home.run(RUN).exits(0);
    assert_eq!(home.sql(FIGURES), ["1.0.0,2.0,turns"]);
}

#[test]
fn a_runtime_that_cannot_take_turns_is_measured_apart_beside_its_own_reference() {
    // The machine is three times slower whenever processes run alone.
    let native = steady("1000").replace(&reports("1000"), &reports("3000"));
    let bodies = [steady("2000"), reports("15000"), steady("4000")];
    let home = in_turns(&["a"], &bodies, &native);
    home.run("run -r stub@1,stub@2,stub@3 --suite mine --rounds 2")
        .exits(0)
        .tells(&["stub@2.0.0:default cannot take turns", "measured apart"]);
    assert_eq!(
        home.sql(FIGURES),
        ["1.0.0,2.0,turns", "2.0.0,5.0,sequential", "3.0.0,4.0,turns"]
    );
    assert_eq!(home.sql("SELECT method FROM runs"), ["mixed"]);
}

#[test]
fn a_reference_that_cannot_take_turns_leaves_the_others_theirs() {
    let bodies = [reports("1000"), steady("2000"), steady("4000")];
    let home = in_turns(&["a"], &bodies, "exit 1");
    home.replace(SUITE, "native = ", "# ");
    home.run("run -r stub@1,stub@2,stub@3 --suite mine --rounds 2")
        .exits(0);
    assert_eq!(
        home.sql(FIGURES),
        ["1.0.0,1.0,sequential", "2.0.0,2.0,turns", "3.0.0,4.0,turns"]
    );
}

#[test]
fn a_slow_runtime_costs_the_others_none_of_their_turns() {
    let bodies = [steady("2000"), steady("200000000")];
    let home = in_turns(&["a"], &bodies, &steady("1000"));
    home.run(RUN_BOTH).exits(0);
    assert_eq!(
        home.sql(FIGURES),
        ["1.0.0,2.0,turns", "2.0.0,200000.0,turns"]
    );
    // The budget of 12 ms is three turns of 4 ms.
    let last_three = "SELECT DISTINCT batches ->> '$[#-3][1]' + batches ->> '$[#-2][1]' + \
        batches ->> '$[#-1][1]' FROM raw_samples WHERE ns_per_op < 1e6";
    assert_eq!(home.sql(last_three), ["12000000.0"]);
}

#[test]
fn a_guest_that_hangs_in_a_turn_is_not_given_the_whole_timeout() {
    let hangs_once = r#"[ $turn = 5 ] && mkdir "$top/hung" 2>/dev/null && sleep 3000"#;
    let home = in_turns(&["a"], &[takes_turns("2000", hangs_once)], &steady("1000"));
    home.run(RUN).exits(0);
    assert_eq!(home.sql(FIGURES), ["1.0.0,2.0,turns"]);
    let waited = "SELECT count(*), max(wall_ns) < 100e9 FROM raw_samples WHERE status = 'timeout'";
    assert_eq!(home.sql(waited), ["1,1"]);
}

#[test]
fn a_guest_that_fails_in_a_turn_costs_only_its_own_cell() {
    let faults = [
        ("exit 1", "crash"),
        ("exit 0", "crash"),
        ("sleep 600", "timeout"),
        ("echo '@wasmdig fail wrong sum'; exit 1", "wrong_output"),
        ("echo '@wasmdig batch many 5'", "wrong_output"),
    ];
    for (fault, status) in faults {
        let in_tenth_turn = format!("if [ $2 = b ] && [ $turn = 10 ]; then {fault}; fi");
        let bodies = [steady("2000"), takes_turns("3000", &in_tenth_turn)];
        let home = in_turns(&["a", "b"], &bodies, &steady("1000"));
        home.run("run -r stub@1,stub@2 --suite mine --rounds 2 --timeout 3")
            .exits(0);
        assert_eq!(
            home.sql("SELECT version, benchmark, status, round(slowdown, 6) FROM by_benchmark WHERE runtime = 'stub'"),
            ["1.0.0,a,ok,2.0".to_owned(), "1.0.0,b,ok,2.0".to_owned(), "2.0.0,a,ok,3.0".to_owned(), format!("2.0.0,b,{status},")],
            "{fault}"
        );
    }
}

#[test]
fn many_versions_take_turns_in_groups_that_share_the_reference() {
    let note_living = r#"[ $# -gt 1 ] && { : > "$top/alive/$$"; trap 'rm "$top/alive/$$"' EXIT; ls "$top/alive" | grep -c '' >> "$top/counts"; }"#;
    let bodies: Vec<String> = (1..=20)
        .map(|n| format!("{note_living}\n{}", steady(&format!("{n} * 1000"))))
        .collect();
    let home = in_turns(&["a"], &bodies, &steady("1000"));
    home.write("alive/.keep", "");
    let all = (1..=20)
        .map(|n| format!("stub@{n}"))
        .collect::<Vec<_>>()
        .join(",");
    home.run(&format!("run -r {all} --suite mine --rounds 2"))
        .exits(0);
    let expected = (1..=20)
        .map(|n| format!("{n}.0.0,{n}.0,turns"))
        .collect::<Vec<_>>();
    assert_eq!(home.sql(FIGURES), expected);
    let most = home
        .text("counts")
        .lines()
        .map(|count| count.parse::<u32>().unwrap())
        .max();
    assert_eq!(
        most,
        Some(15),
        "with the reference, sixteen are alive at once"
    );
}

#[test]
fn a_snapshot_keeps_its_method_and_one_without_any_is_sequential() {
    let home = in_turns(&["a"], &[steady("2000")], &steady("1000"));
    home.run("pin -r stub --suite mine --rounds 2").exits(0);
    home.run("run --locked wasmdig.lock").exits(0);
    let is_kept = |line: &&str| !line.starts_with("method") && !line.starts_with("checksum");
    home.write(
        "old.lock",
        home.text("wasmdig.lock")
            .lines()
            .filter(is_kept)
            .collect::<Vec<_>>()
            .join("\n"),
    );
    home.run("run --locked old.lock --trust").exits(0);
    assert_eq!(
        home.sql("SELECT method FROM runs ORDER BY run_id"),
        ["turns", "sequential"]
    );
}

#[test]
fn a_long_first_call_does_not_shorten_the_turns() {
    let slow_start = steady("2000").replace("cold $((2000))", "cold 60000000");
    let home = in_turns(&["a"], &[slow_start], &steady("1000"));
    home.run(RUN).exits(0);
    assert_eq!(home.sql(FIGURES), ["1.0.0,2.0,turns"]);
}

#[test]
fn a_program_with_much_data_or_with_files_runs_alone_unless_it_asks_for_turns() {
    let large = steady("2000").replace(
        "turn=0;",
        "turn=0; [ $2 = large ] && echo '@wasmdig memory 4000000';",
    );
    for (turns, method) in [("", "sequential"), ("turns = true", "turns")] {
        let home = in_turns(
            &["files", "large"],
            std::slice::from_ref(&large),
            &steady("1000"),
        );
        extend_suite(
            &home,
            &format!("{turns}\n[benchmark.files]\nscratch = true"),
        );
        home.replace(SUITE, r#""files", "#, "");
        home.run(RUN).exits(0);
        assert_eq!(home.sql("SELECT DISTINCT method FROM results"), [method]);
    }
}

#[test]
fn a_guest_that_reports_more_calls_than_it_was_asked_for_has_no_time() {
    let boasts = steady("2000").replace("batch $calls", "batch $((calls * 2))");
    let home = in_turns(&["a"], &[boasts], &steady("1000"));
    home.run(RUN).exits(1).prints(&["another number of calls"]);
}

#[test]
fn a_runtime_that_hangs_is_named_and_gets_the_whole_timeout_only_once() {
    let hangs = format!("[ $# -gt 1 ] && sleep 3000\n{}", steady("3000"));
    let home = in_turns(&["a"], &[steady("2000"), hangs], &steady("1000"));
    home.run("run -r stub@2 --suite mine --rounds 2 --timeout 12 --method sequential")
        .exits(1)
        .tells(&["stub@2.0.0:default is taking a hundred times as long as the others on a"]);
    let whole = "SELECT count(*) FROM raw_samples WHERE status = 'timeout' AND wall_ns >= 12e9";
    assert_eq!(home.sql(whole), ["1"]);
}

#[test]
fn a_runtime_with_no_room_for_another_variable_is_measured_apart() {
    let bodies = [steady("2000"), steady("4000")];
    for (variables, second) in [
        ("A = '1'", "2.0.0,4.0,sequential"),
        ("A = '1', B = '2'", "2.0.0,,"),
    ] {
        let home = in_turns(&["a"], &bodies, &steady("1000"));
        home.extend("[[recipe]]\nversions = '>=2'\nmax_vars = 1");
        extend_suite(&home, &format!("env = {{ {variables} }}"));
        home.run(RUN_BOTH).exits(0);
        assert_eq!(home.sql(FIGURES), ["1.0.0,2.0,turns", second]);
    }
}
