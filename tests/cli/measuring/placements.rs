//! Rounds as independent draws of where the code lies, and the visits that share the machine.

use std::collections::BTreeSet;

use super::{
    rig::*,
    turns::{in_turns, steady},
};
use crate::support::{
    home::Home,
    stub::{module, reports},
};

const COMPARE: &str = "compare stub@1 stub@2 --suite mine";
const MODULE: &str = "manifests/suites/mine/a.wasm";

fn distinct(home: &Home, file: &str) -> BTreeSet<String> {
    home.text(file).lines().map(str::to_owned).collect()
}

/// Two releases that compile ahead, and note the length and the inode of each file that they run.
fn noting_their_files() -> Home {
    let body = format!(
        r#"[ $# = 1 ] && exit; echo $(wc -c < "$1") >> "$top/lengths"; set -- $(ls -i "$1"); echo $1 >> "$top/inodes"; {}"#,
        reports("2000")
    );
    let home = yearly(&["a"], &[&body, &body]);
    compile_ahead(&home, r#"cp "$1" "$2""#);
    home
}

#[test]
fn each_round_has_another_placement_and_each_process_its_own_copy() {
    let home = noting_their_files();
    home.run(&format!("{COMPARE} --rounds 4")).exits(0);
    assert_eq!(distinct(&home, "lengths").len(), 4);
    assert_eq!(distinct(&home, "inodes").len(), 4 * 3);
    assert_eq!(home.sql("SELECT placements FROM runs"), ["4"]);
    // The samples are filed under the user's module, whose digest is the one that is pinned.
    let modules = "SELECT count(DISTINCT module_sha256) FROM results";
    assert_eq!(home.sql(modules), ["1"]);
}

#[test]
fn a_tiering_jit_runs_the_module_as_it_is() {
    let body = format!(
        r#"[ $# = 1 ] && exit; echo $(wc -c < "$1") >> "$top/lengths"; {}"#,
        reports("2000")
    );
    let lengths = |key: &str| {
        let home = yearly(&["a"], &[&body, &body]);
        home.extend(key);
        home.run(&format!("{COMPARE} --rounds 4")).exits(0);
        (distinct(&home, "lengths"), bytes(&home, MODULE).len())
    };
    assert_eq!(lengths("").0.len(), 4);
    let (seen, own) = lengths("warmup_ms = 1");
    assert_eq!(seen, [own.to_string()].into());
}

#[test]
fn one_placement_is_the_exact_binary_and_a_snapshot_keeps_that() {
    let home = noting_their_files();
    let selection = "-r stub@1 --suite mine --rounds 4";
    home.run(&format!("pin {selection} --placements 1"))
        .exits(0);
    home.run("run --locked wasmdig.lock").exits(0);
    let length = bytes(&home, MODULE).len().to_string();
    assert_eq!(distinct(&home, "lengths"), [length].into());

    home.run(&format!("run {selection} --placements 1"))
        .exits(0)
        .tells(&["stored already"]);
    home.run(&format!("run {selection} --placements 2"))
        .exits(0)
        .prints(&["its interval is over 2 placements"]);
    assert_eq!(distinct(&home, "lengths").len(), 2);
}

#[test]
fn a_figure_of_one_exact_binary_says_so_and_stands_for_no_other() {
    let home = noting_their_files();
    home.run(&format!("{RUN} --placements 1"))
        .exits(0)
        .prints(&["of one exact binary"]);
    let again = home.run(RUN).exits(0);
    assert!(!again.stdout.contains("exact binary"));
    assert_eq!(
        home.sql("SELECT placements FROM runs ORDER BY run_id"),
        ["1", "2"]
    );
}

#[test]
fn a_placement_that_is_slow_each_time_is_no_wild_round() {
    let unlucky = format!("moved={IS_SHIFTED}\n{}", steady("4000 - 2000 * moved"));
    let home = in_turns(&["a"], &[steady("2000"), unlucky], &steady("1000"));
    for method in ["turns", "sequential"] {
        let gate = format!("--rounds 4 --method {method} --fail-if-slower 3% --strict");
        let ran = home.run(&format!("{COMPARE} {gate}")).exits(3);
        let ran = ran.prints(&["+18.9%", "by 100%"]);
        assert!(!ran.stdout.contains("wild"));
    }
}

#[test]
fn sizes_and_compile_times_are_of_the_module_as_it_is() {
    let home = noting_their_files();
    let rows = home.json(&format!("{COMPARE} --rounds 4 --measure size"));
    assert_eq!(rows[0]["ratio"], 1.0);
    assert_eq!(
        home.sql("SELECT DISTINCT CAST(value AS INTEGER) FROM all_results"),
        [bytes(&home, MODULE).len().to_string()]
    );
}

/// Shell text that is 1 if the module in `$1` has been shifted, and else 0.
const IS_SHIFTED: &str = r#"$(grep -c wasmdig.pad0 "$1")"#;

#[test]
fn a_lucky_placement_gets_no_verdict_and_is_named() {
    let lucky = format!("moved={IS_SHIFTED}\n{}", steady("1700 + 300 * moved"));
    let home = in_turns(&["a"], &[steady("2000"), lucky], &steady("1000"));
    let exact = home.json(&format!("{COMPARE} --rounds 4 --placements 1"));
    assert_eq!(exact[0]["verdict"], "faster");
    let ran = home.run(&format!("{COMPARE} --rounds 4")).exits(0);
    let ran = ran.prints(&[
        "inconclusive",
        "placement alone moves a on stub@2.0.0:default by 18%",
    ]);
    assert!(!ran.stdout.contains("on stub@1.0.0:default by"));
}

#[test]
fn a_run_that_was_interrupted_after_its_last_round_still_examines_placements() {
    let lucky = format!("moved={IS_SHIFTED}\n{}", steady("1700 + 300 * moved"));
    let home = in_turns(&["a"], &[lucky], &steady("1000"));
    home.run(RUN).exits(0);
    let undo = "UPDATE raw_runs SET finished_at = NULL; DELETE FROM raw_caveats;
                UPDATE raw_samples SET metrics = NULL";
    connect(&home, DB).execute_batch(undo).unwrap();
    home.run(RUN).exits(0).prints(&["placement alone moves a"]);
}

#[test]
fn one_slow_try_does_not_inflate_what_placement_does() {
    // The first process sizes the program, the next eight are its rounds, and four tries follow.
    let ns = steady("(2000 + 200 * moved) * (call == 11 ? 20 : 1)");
    let body = format!("[ $# = 1 ] || {{ {COUNT}; }}; moved={IS_SHIFTED}\n{ns}");
    let home = in_turns(&["a"], &[body], &steady("1000"));
    home.run("compare native stub@1 --suite mine --rounds 8")
        .exits(0)
        .prints(&["by 10%"]);
    assert_eq!(home.text("calls").lines().count(), 13);
    let kept = "SELECT count(*) FROM all_results WHERE superseded AND status = 'ok'";
    assert_eq!(home.sql(kept), ["4"]);
}

#[test]
fn of_two_builds_the_one_that_placement_moves_is_named() {
    let speed = r#"$(grep -c old "$1") * moved * 300 + 2000"#;
    let body = format!("moved={IS_SHIFTED}; ns=$(({speed}))\n{}", steady("ns"));
    let home = in_turns(&["a"], &[body], &steady("1000"));
    for build in ["old", "new"] {
        home.write(
            &format!("{build}.wasm"),
            module(&format!("{build} @wasmdig ready")),
        );
    }
    let ran = home.run("compare old.wasm new.wasm -r stub@1 --timing protocol --rounds 4 -- x");
    let ran = ran.exits(0).prints(&["placement alone moves old"]);
    assert!(!ran.stdout.contains("moves new"));
}

#[test]
fn a_jit_makes_its_cold_call_with_every_core_whatever_the_jobs() {
    let note = r#"[ $# = 1 ] || grep -s Cpus_allowed_list /proc/$$/status >> "$top/cores""#;
    let jit = format!("{note}\n{}", steady("2000"));
    let home = in_turns(&["a", "b"], &[jit], &steady("1000"));
    home.extend("warmup_ms = 1");
    for jobs in [1, 2] {
        home.run(&format!("{RUN} --jobs {jobs} --again")).exits(0);
    }
    let lists = usize::from(cfg!(target_os = "linux"));
    assert_eq!(distinct(&home, "cores").len(), lists);
}

#[test]
fn rounds_that_differ_for_another_reason_are_not_blamed_on_placement() {
    let early = format!("{COUNT}\n{}", steady("call < 4 ? 2300 : 2000"));
    let home = in_turns(&["a"], &[steady("2000"), early], &steady("1000"));
    let ran = home.run(&format!("{COMPARE} --rounds 4")).exits(0);
    assert!(!ran.stdout.contains("placement alone"), "{}", ran.stdout);
}

#[test]
fn a_compiler_that_refuses_a_shifted_module_keeps_its_figure_and_says_so() {
    let home = yearly(&["a"], &[reports("2000"), reports("3000")]);
    compile_ahead(&home, &format!(r#"[ {IS_SHIFTED} = 0 ] && cp "$1" "$2""#));
    home.run(&format!("{COMPARE} --rounds 2"))
        .exits(0)
        .prints(&["+50.0%", "its interval leaves out where its code lies"]);
}

#[test]
fn a_survey_of_one_placement_gives_no_verdict_that_placement_could_explain() {
    // The three benchmarks are one module, so their mean is no safer than one of them.
    let home = yearly(&["a", "b", "c"], &["2000", "2200", "3000"].map(reports));
    home.run("backfill 2024..2026 -r stub --suite mine --rounds 2")
        .exits(0);
    let verdicts = "SELECT coalesce(verdict, note) FROM year_over_year ORDER BY to_version";
    assert_eq!(home.sql(verdicts), ["slower", "slower"]);
    // A run that could not afford placements stores none.
    let unvaried = "UPDATE raw_runs SET placements = NULL";
    connect(&home, DB).execute(unvaried, []).unwrap();
    home.run("runs include last").exits(0);
    let [small, large] = home.sql(verdicts).try_into().unwrap();
    assert!(small.contains("where the code lies"), "{small}");
    assert_eq!(large, "slower");
}

#[test]
fn a_wild_round_neither_spoils_a_figure_nor_hides() {
    let once = format!("{COUNT}\n{}", reports("call == 3 ? 5000 : 2200"));
    let home = yearly(&["a"], &[reports("2000"), once]);
    home.run(&format!("{COMPARE} --rounds 6"))
        .exits(0)
        .prints(&["+10.0% (+10.0% to +10.0%)", "far slower in a wild round"]);
}

#[test]
fn a_clear_change_ends_early_unless_the_rounds_were_named() {
    let home = yearly(&["a"], &["2000", "3000", "2000"].map(reports));
    for line in [
        COMPARE,
        "compare stub@1 stub@3 --suite mine",
        &format!("{COMPARE} --rounds 10"),
    ] {
        home.run(line).exits(0);
    }
    let rounds = "SELECT rounds FROM runs ORDER BY run_id";
    assert_eq!(home.sql(rounds), ["8", "24", "10"]);
}

fn four_benchmarks() -> Home {
    in_turns(&["a", "b", "c", "d"], &[steady("2000")], &steady("1000"))
}

#[test]
fn jobs_give_the_same_figures_and_are_stored() {
    let home = four_benchmarks();
    home.run(&format!("{RUN} --jobs 1")).exits(0);
    home.run(&format!("{RUN} --jobs 999 --again"))
        .exits(0)
        .tells(&["--jobs 999 is lowered to"]);
    let figures = "SELECT DISTINCT round(ns_per_op) FROM results WHERE runtime = 'stub'";
    assert_eq!(home.sql(figures), ["2000.0"]);
    let jobs = home.sql("SELECT jobs FROM runs ORDER BY run_id");
    assert_eq!(jobs[0], "1");
    assert!((1..=4).contains(&jobs[1].parse::<u32>().unwrap()));
}

#[test]
fn a_run_is_not_resumed_with_more_jobs_than_are_asked_for() {
    let home = four_benchmarks();
    home.run(RUN).exits(0);
    let interrupted = "UPDATE raw_runs SET finished_at = NULL, jobs = 2";
    connect(&home, DB).execute(interrupted, []).unwrap();
    home.run(&format!("{RUN} --jobs 1")).exits(0);
    let runs = "SELECT state, jobs FROM runs ORDER BY run_id";
    assert_eq!(home.sql(runs), ["incomplete,2", "complete,1"]);
}

#[test]
fn what_cannot_take_turns_and_what_is_measured_for_memory_runs_alone() {
    let home = four_benchmarks();
    for flags in ["--method sequential", "--measure time,memory"] {
        home.run(&format!("{RUN} --jobs 2 --again {flags}"))
            .exits(0);
    }
    assert_eq!(home.sql("SELECT DISTINCT jobs FROM runs"), ["1"]);
}
