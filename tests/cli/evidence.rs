//! A report says no more than its runs have shown, and a merge keeps machines apart.

use crate::{
    answers::{headline, home_with},
    measuring::rig::{DB, connect, number, yearly},
    report::first_view,
    support::{
        history::{Entry, History, Run},
        home::Home,
        stub::reports,
    },
};

fn two(names: [&str; 2], costs: [f64; 2]) -> Run {
    Run::of([0, 1].map(|side| Entry::new(names[side], costs[side], &[])))
}

#[test]
fn too_few_rounds_are_no_tie() {
    for (rounds, control) in [(1, vec![]), (2, vec![0.7, 1.4])] {
        let mut run = two(["a@1", "b@1"], [1.8, 23.0]);
        run.rounds = rounds;
        run.control = control;
        let home = home_with(&[run]);
        let said = headline(&home, "report");
        assert!(
            said.contains("too few rounds to rank a 1 at 1.80×"),
            "{said}"
        );
        let second = &first_view(&home, "")["ranking"]["entrants"][1];
        assert_eq!(second["open"][0]["reason"], "too few rounds");
    }
}

#[test]
fn absolute_figures_that_no_run_links_are_not_ranked() {
    let alone = |name, cost| Run {
        measure: "startup",
        ..Run::of([Entry::new(name, cost, &[])])
    };
    let said = headline(
        &home_with(&[alone("a@1", 2.0), alone("b@1", 3.0)]),
        "report",
    );
    assert!(said.contains("no run in common to rank a 1"), "{said}");
}

#[test]
fn two_rounds_that_agree_are_no_narrower_than_the_control() {
    let home = home_with(&[Run {
        rounds: 2,
        control: vec![0.99, 1.08],
        ..two(["a@1", "a@2"], [1.0, 0.174])
    }]);
    let control = number(&home, "SELECT high / low FROM controls");
    assert!(control > 3.0, "{control}");
    for view in ["by_version", "changes", "by_benchmark WHERE runtime = 'a'"] {
        let narrowest = number(&home, &format!("SELECT min(high / low) FROM {view}"));
        assert!(narrowest > 0.999 * control, "{view}: {narrowest}");
    }
}

#[test]
fn a_failed_control_takes_the_verdict_from_a_change_that_it_could_explain() {
    let judged = |control: f64, ratio: f64| {
        let home = home_with(&[Run {
            control: vec![control; 6],
            ..two(["a@1.0.0", "a@2.0.0"], [4.0, 4.0 * ratio])
        }]);
        let marks = "SELECT verdict, note NOTNULL, (SELECT count(flags) FROM by_version) \
                     FROM changes WHERE kind = 'span'";
        (home.sql(marks).remove(0), headline(&home, "report"))
    };
    let (marks, said) = judged(0.47, 0.55);
    assert_eq!(marks, ",1,2");
    assert!(said.contains("too disturbed a run to rank"), "{said}");
    assert_eq!(judged(1.03, 0.55).0, "faster,1,2");
    assert_eq!(judged(1.009, 0.55).0, "faster,0,0");
}

#[test]
fn an_answer_that_was_sometimes_wrong_is_called_that_with_what_was_counted() {
    let home = home_with(&[Run::of([Entry::new("a@1", 2.0, &[])])]);
    let wrong = "INSERT INTO raw_samples (run, seq, engine, benchmark, module, round, slot,
                     superseded, status, message, measured_s)
                 SELECT run, -1, engine, benchmark, module, round, slot, 1, 'wrong_output', '2, not 1', 0
                 FROM raw_samples WHERE benchmark = 'b' ORDER BY seq DESC LIMIT 1";
    connect(&home, DB).execute(wrong, []).unwrap();
    home.run("report").exits(0).prints(&[
        "with a wrong answer in some processes: b (those are not counted)",
        "wrong output in b, in some processes only. Those were run again",
    ]);
}

#[test]
fn a_comparison_whose_control_failed_has_no_verdict() {
    let slower_by_half = "compare stub@1 stub@2 --suite mine --rounds 4 --fail-if-slower 3%";
    let home = yearly(&["a"], &[reports("2000"), reports("3000")]);
    home.run(slower_by_half).exits(3);
    let disturb = "UPDATE raw_samples SET ns_per_op = ns_per_op * 2 WHERE slot = 'control';
                   DELETE FROM sum_analysis";
    connect(&home, DB).execute_batch(disturb).unwrap();
    assert_eq!(
        home.sql("SELECT count(ratio), count(verdict) FROM comparisons"),
        ["2,0"]
    );
}

/// The name that the hardware of made-up runs gives.
const DERIVED: &str = "a-made-up-2c-0000";
const FIGURES: &str = "SELECT host, round(slowdown, 1) FROM trend ORDER BY 2";

fn on_machine(machine: Option<&'static str>, cost: f64, skipped_ids: i64) -> Run {
    Run {
        host: DERIVED,
        machine,
        skipped_ids,
        ..Run::of([Entry::new("a@1", cost, &["2026-06-23"])])
    }
}

#[test]
fn a_like_machine_stays_apart_in_a_merge_unless_it_is_named() {
    let merged = |machine, flags: &str| {
        let home = home_with(&[on_machine(None, 3.1, 0)]);
        History::write(&home, "theirs.sqlite", &[on_machine(machine, 3.3, 10)]);
        home.run(&format!("merge theirs.sqlite {flags}")).exits(0);
        // The runs are known now, and keep their name.
        home.run("merge theirs.sqlite").exits(0);
        home.sql(FIGURES)
    };
    let mine = format!("{DERIVED},3.1");
    assert_eq!(
        merged(Some("abc123"), ""),
        [mine.clone(), format!("{DERIVED}-abc123,3.3")]
    );
    assert_eq!(merged(Some("abc123"), "--host alice"), [&mine, "alice,3.3"]);
    assert_eq!(
        merged(Some("abc123"), &format!("--host {DERIVED}")),
        [format!("{DERIVED},3.3")]
    );
    let of_earlier_release = merged(None, "");
    assert_eq!(
        (of_earlier_release.len(), &of_earlier_release[0]),
        (2, &mine)
    );
}

#[test]
fn later_runs_of_a_merged_machine_follow_its_name() {
    let home = Home::new();
    let first = on_machine(Some("abc123"), 3.3, 0);
    History::write(&home, "may.sqlite", std::slice::from_ref(&first));
    History::write(
        &home,
        "june.sqlite",
        &[first, on_machine(Some("abc123"), 3.5, 0)],
    );
    home.run("merge may.sqlite --host alice").exits(0);
    home.run("merge june.sqlite").exits(0);
    assert_eq!(home.sql(FIGURES), ["alice,3.5"]);
}

#[test]
fn one_name_for_the_runs_of_several_hosts_is_refused() {
    let home = Home::new();
    let other = Run {
        host: "other",
        ..on_machine(None, 2.0, 0)
    };
    History::write(&home, "both.sqlite", &[on_machine(None, 3.0, 0), other]);
    home.run("merge both.sqlite --host alice")
        .exits(1)
        .tells(&["new runs of 2 hosts", "leave out --host"]);
}
