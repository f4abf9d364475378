//! Signals, a full disk, and two commands at once.

use super::rig::*;
use crate::support::stub::reports;

const SAMPLES: &str = "SELECT sample_id, ns_per_op FROM all_results ORDER BY seq";

#[test]
fn an_interrupted_run_keeps_its_samples_leaves_no_child_and_resumes() {
    let sixth = format!("if [ $call = 6 ]; then sleep 600 & echo $! >> \"$top/pids\"; {HOLD}; fi");
    let home = single(&format!("{COUNT}\n{sixth}\n{}", reports("2000 + call")));
    let own = "run -r stub --module manifests/suites/mine/a.wasm --timing protocol --rounds 5";
    // Under `nohup` the hang-up is ignored, as it should be.
    let hangs_up = home
        .run_under("kill -s HUP $$", "--version")
        .status
        .is_none();
    for signal in ["INT", "TERM", "HUP", "KILL"]
        .into_iter()
        .filter(|signal| hangs_up || *signal != "HUP")
    {
        let running = Running::held(&home, own);
        running.signal(signal);
        let ran = running.finish();
        assert_eq!(ran.status, None, "it dies of {signal}");
        assert_eq!(
            ran.stderr.contains("the same command resumes"),
            ["INT", "TERM"].contains(&signal)
        );
        all_end(&home);
        let before = home.sql(SAMPLES);
        assert_eq!(
            (before.len(), home.sql("SELECT state FROM runs")),
            (4, vec!["incomplete".to_owned()])
        );
        assert_eq!(home.sql("SELECT count(*) FROM by_version"), ["0"]);

        home.run(own).exits(0).tells(&["resuming run"]);
        assert_eq!(home.sql(SAMPLES)[..4], before);
        // The fifth process lost the other half of its visit, so it counts for nothing.
        assert_eq!(
            home.sql("SELECT count(*) FROM all_results WHERE ns_per_op = 2005"),
            ["0"]
        );
        assert_eq!(
            home.sql("SELECT group_concat(round, ' '), count(DISTINCT run_id) FROM results"),
            ["1 2 3 4 5,1"]
        );
        [DB, "calls"].iter().for_each(|name| remove(&home, name));
    }
}

#[test]
fn an_interrupted_repeat_leaves_the_earlier_figure_in_force() {
    let home = single(&format!("{HOLD}\n{}", reports("2000")));
    home.run(RUN).exits(0);
    assert!(Running::held(&home, &format!("{RUN} --again")).kill());
    home.run(RUN)
        .exits(0)
        .prints(&["2.00×"])
        .tells(&["stored already"]);
    remove(&home, "hold");
    home.run(&format!("{RUN} --again"))
        .exits(0)
        .tells(&["resuming"]);
    assert_eq!(home.sql("SELECT state FROM runs"), ["complete", "complete"]);
}

#[test]
fn a_cache_deleted_during_a_run_is_not_stored_as_a_crash() {
    let home = yearly(&["a", "b"], &[format!("{HOLD}\n{}", reports("2000"))]);
    let running = Running::held(&home, RUN);
    std::fs::remove_dir_all(home.path("cache")).unwrap();
    remove(&home, "hold");
    running.finish().exits(1);
    home.run(RUN)
        .exits(0)
        .prints(&["2.00×", "mean of all 2 benchmarks"])
        .tells(&["resuming"]);
}

#[test]
fn a_write_that_fails_stops_the_run_and_keeps_what_was_committed() {
    let home = measured();
    let long = "run -r stub --suite mine --rounds 40";
    // Shells count in blocks of 512 or 1024 bytes. Either way the log outgrows this within the run.
    home.run_under("trap '' XFSZ; ulimit -f 500", long)
        .exits(1)
        .tells(&["results.sqlite", "committed results are safe", "full"]);
    assert_eq!(home.sql("PRAGMA integrity_check"), ["ok"]);
    assert_eq!(
        home.sql("SELECT state, samples > 0 FROM runs ORDER BY run_id"),
        ["complete,1", "incomplete,1"]
    );
    assert_eq!(home.sql("SELECT rounds FROM by_version"), ["2"]);
    home.run(long).exits(0).tells(&["resuming"]);
    assert_eq!(
        home.sql("SELECT count(*) FROM results WHERE runtime = 'stub' GROUP BY run_id"),
        ["2", "40"]
    );
}

#[test]
fn a_second_run_waits_and_says_why_while_sql_goes_on_working() {
    let home = single(&format!("{HOLD}\n{}", reports("2000")));
    let first = Running::held(&home, RUN);
    let mut second = Running::start(home.command(&format!("{RUN} --db other.sqlite")));
    second.until_it_says("two at once would spoil each other's timing");
    assert_eq!(home.sql("SELECT state FROM runs"), ["incomplete"]);
    assert_eq!(
        (home.text("pids").lines().count(), second.has_ended()),
        (1, false)
    );
    remove(&home, "hold");
    first.finish().exits(0);
    second.finish().exits(0).prints(&["2.00×"]);
}

#[test]
fn the_same_run_started_twice_is_measured_once_even_if_the_first_dies() {
    let home = single(&format!("{HOLD}\n{}", reports("2000")));
    let first = Running::held(&home, RUN);
    let mut second = Running::start(home.command(RUN));
    second.until_it_says("waiting for another wasmdig");
    assert!(first.kill());
    remove(&home, "hold");
    second.finish().exits(0).tells(&["resuming"]);
    assert_eq!(home.sql("SELECT count(*) FROM results"), ["4"]);
}

#[test]
fn the_rounds_of_a_killed_run_count_though_fewer_are_asked_for_next() {
    // The stub and its control make two calls a round, so this holds round 20.
    let home = single(&format!(
        "{COUNT}\nif [ $call = 39 ]; then {HOLD}; fi\n{}",
        reports("2000")
    ));
    assert!(Running::held(&home, "run -r stub --suite mine --rounds 24").kill());
    remove(&home, "hold");
    home.run(RUN).exits(0).tells(&["resuming run"]);
    assert_eq!(home.sql("SELECT rounds FROM by_version"), ["19"]);
    home.run("run -r stub --suite mine --rounds 19")
        .exits(0)
        .tells(&["stored already"]);
}
