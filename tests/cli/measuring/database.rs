//! Databases that are busy, on odd file systems, or not ours to touch; and setting runs aside.

use std::{fs::Permissions, os::unix::fs::PermissionsExt};

use super::rig::*;
use crate::support::{home::Home, stub::reports};

const FIGURE: &str = "SELECT round(slowdown, 6) FROM by_version";

#[test]
fn eight_commands_at_once_on_a_new_database_all_succeed() {
    let home = plain();
    let start = |index| {
        let mut command = home.command(&format!("{RUN} --host h{index}"));
        command.env("WASMDIG_LOCK", home.path(&format!("{index}.lock")));
        (
            Running::start(command),
            Running::start(home.command("sql 'SELECT count(*) FROM results'")),
        )
    };
    for (writer, reader) in (0..8).map(start).collect::<Vec<_>>() {
        writer.finish().exits(0);
        reader.finish().exits(0);
    }
    assert_eq!(
        home.sql("SELECT count(*), count(DISTINCT host) FROM results"),
        ["32,8"]
    );
}

#[test]
fn another_program_s_transaction_is_waited_out_with_a_notice() {
    let home = single(&format!("{HOLD}\n{}", reports("2000")));
    let mut running = Running::held(&home, RUN);
    let other = connect(&home, DB);
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    remove(&home, "hold");
    running.until_it_says("waiting for another program");
    // Longer than the five seconds after which SQLite's usual handler gives up.
    std::thread::sleep(std::time::Duration::from_secs(5));
    other.execute_batch("COMMIT").unwrap();
    running.finish().exits(0);
    assert_eq!(home.sql("SELECT count(*) FROM all_results"), ["6"]);
}

#[test]
fn the_file_alone_holds_a_finished_run_even_with_a_viewer_open() {
    let home = measured();
    let viewer = connect(&home, DB);
    viewer.execute_batch("SELECT * FROM runs").unwrap();
    home.run(&format!("{RUN} --again")).exits(0);
    home.write("copy.sqlite", bytes(&home, DB));
    assert_eq!(home.json("runs --db copy.sqlite").len(), 2);
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod network {
    use super::*;
    use crate::support::home::Ran;

    /// Runs commands on a file system with a fault. None without a C compiler.
    fn share<'a>(home: &'a Home, fault: &'a str) -> Option<impl Fn(&str) -> Ran + 'a> {
        home.write("share.c", include_str!("file_system.c"));
        let mut compiler = std::process::Command::new("cc");
        let built = compiler
            .args(["-shared", "-fPIC", "share.c", "-o", "share.so", "-ldl"])
            .current_dir(home.path(""))
            .status();
        assert!(built.ok()?.success());
        // The loader splits this list at spaces, which the home's path has.
        Some(move |line: &str| {
            home.command(line)
                .env("LD_PRELOAD", "./share.so")
                .env("SHARE", fault)
                .output()
                .unwrap()
                .into()
        })
    }

    fn has_rollback_journal(home: &Home) -> bool {
        bytes(home, DB)[18] == 1
    }

    #[test]
    fn without_shared_memory_a_rollback_journal_is_used() {
        for home in [plain(), measured()] {
            let Some(run) = share(&home, "no-shared-memory") else {
                return;
            };
            run(&format!("{RUN} --again"))
                .exits(0)
                .prints(&["2.00×"])
                .tells(&["rollback journal"]);
            run("sql 'SELECT status FROM by_version'")
                .exits(0)
                .prints(&["ok"]);
            assert!(has_rollback_journal(&home));
        }
    }

    #[test]
    fn a_share_that_other_machines_may_write_to_gets_no_log() {
        for home in [plain(), measured()] {
            let Some(run) = share(&home, "nfs") else {
                return;
            };
            run(RUN).exits(0);
            assert!(has_rollback_journal(&home));
        }
    }

    #[test]
    fn without_locks_it_stops_before_any_benchmark_and_names_the_option() {
        let home = measured();
        let (Some(run), before) = (share(&home, "no-locks"), bytes(&home, DB)) else {
            return;
        };
        run(&format!("{RUN} --again"))
            .exits(1)
            .tells(&["results.sqlite", "has no locks", "--db"]);
        assert_eq!(bytes(&home, DB), before);
    }
}

/// Checks that every command refuses `other.sqlite`, as its database or as one to merge, and leaves it as it is.
#[track_caller]
fn is_refused(home: &Home, words: &[&str]) {
    let before = bytes(home, "other.sqlite");
    let own = [
        RUN,
        "sql 'SELECT 1'",
        "runs",
        "runs exclude last",
        "merge db/results.sqlite",
        "compare stub stub --suite mine",
    ];
    for line in own
        .map(|line| format!("{line} --db other.sqlite"))
        .into_iter()
        .chain(["merge other.sqlite".to_owned()])
    {
        home.run(&line)
            .exits(1)
            .tells(&["other.sqlite"])
            .tells(words);
        assert!(bytes(home, "other.sqlite") == before, "`{line}` changed it");
        assert!(
            !home.path("other.sqlite-wal").exists(),
            "`{line}` left a log"
        );
    }
}

#[test]
fn a_newer_database_is_left_untouched() {
    let home = measured();
    home.write("other.sqlite", bytes(&home, DB));
    connect(&home, "other.sqlite")
        .execute_batch("PRAGMA user_version = 1000")
        .unwrap();
    is_refused(&home, &["from a newer wasmdig", "upgrade"]);
}

#[test]
fn another_program_s_database_is_left_untouched() {
    let home = measured();
    for setup in [
        "PRAGMA user_version = 1",
        "PRAGMA user_version = -7",
        "CREATE TABLE notes (text); PRAGMA user_version = 0",
    ] {
        connect(&home, "other.sqlite").execute_batch(setup).unwrap();
        is_refused(&home, &["some other program's database"]);
    }
}

#[test]
fn a_damaged_database_is_left_untouched() {
    let home = measured();
    let whole = bytes(&home, DB);
    for damaged in [
        b"runtime,version\nstub,1.0.0\n",
        &whole[..whole.len() / 2],
        &whole[100..],
    ] {
        home.write("other.sqlite", damaged);
        is_refused(&home, &["damaged or not a database", "restore a copy"]);
    }
    home.run(&format!("{RUN} --db db"))
        .exits(1)
        .tells(&["it is a folder"]);
}

#[test]
fn damage_that_only_a_query_meets_is_named_as_damage() {
    let home = measured();
    let page = number(
        &home,
        "SELECT rootpage FROM sqlite_master WHERE name = 'raw_samples'",
    ) as usize;
    let mut damaged = bytes(&home, DB);
    damaged[(page - 1) * 4096..page * 4096].fill(0xff);
    home.write("other.sqlite", damaged);
    home.run("sql 'SELECT * FROM results' --db other.sqlite")
        .exits(1)
        .tells(&["other.sqlite", "restore a copy"]);
    home.run("merge other.sqlite --db new.sqlite")
        .exits(1)
        .tells(&["nothing was merged", "other.sqlite", "damaged"]);
    assert_eq!(home.json("runs --db new.sqlite").len(), 0);
}

#[test]
fn a_database_in_a_read_only_folder_can_be_queried_and_merged() {
    let home = measured();
    let set_mode = |name, mode| {
        std::fs::set_permissions(home.path(name), Permissions::from_mode(mode)).unwrap()
    };
    set_mode(DB, 0o444);
    set_mode("db", 0o555);
    assert_eq!(home.sql(FIGURE), ["2.0"]);
    assert_eq!(
        home.json("merge db/results.sqlite --db all.sqlite")[0]["runs_added"],
        1
    );
    set_mode("db", 0o755);
}

#[test]
fn an_excluded_run_enters_no_figure_until_it_is_included_again() {
    let home = single(&format!(
        "time=2000; [ -e \"$top/backup\" ] && time=9000\n{}",
        reports("time")
    ));
    home.run("runs").exits(0).tells(&["no results yet"]);
    home.run(RUN).exits(0);
    home.write("backup", "");
    home.run(&format!("{RUN} --again")).exits(0);
    assert_eq!(home.sql(FIGURE), ["9.0"]);
    home.run("runs exclude last --reason 'a backup ran'")
        .exits(0)
        .prints(&["excluded", "a backup ran"]);
    assert_eq!(home.sql(FIGURE), ["2.0"]);
    assert_eq!(
        home.sql("SELECT count(*), (SELECT count(*) FROM all_results) FROM results"),
        ["4,12"]
    );
    let runs = home.json("runs");
    assert_eq!(
        [&runs[0]["state"], &runs[1]["state"]],
        ["complete", "excluded"]
    );
    home.run(&format!("runs include {}", runs[1]["run_id"]))
        .exits(0);
    assert_eq!(home.sql(FIGURE), ["9.0"]);
    home.run("runs exclude 2")
        .exits(1)
        .tells(&["begins 2 run ids"]);
    home.run("runs exclude 1999")
        .exits(1)
        .tells(&["1999", "wasmdig runs"]);
}

#[test]
fn what_only_an_excluded_run_held_is_measured_again() {
    let home = measured();
    home.run("runs exclude last").exits(0);
    assert_eq!(home.sql("SELECT count(*) FROM trend"), ["0"]);
    home.run(RUN).exits(0).prints(&["2.00×"]);
    assert_eq!(
        home.sql("SELECT state FROM runs ORDER BY run_id"),
        ["excluded", "complete"]
    );
}
