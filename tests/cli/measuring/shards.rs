//! `--shard` and `merge`.

use super::rig::*;
use crate::support::{home::Home, stub::reports};

const FIGURES: &str =
    "SELECT host, round(slowdown, 6), benchmarks, hosts, missing_shards FROM by_version ORDER BY 1";

/// A snapshot of three benchmarks that take 2, 4 and 8 times native's time.
fn pinned() -> Home {
    let home = yearly(
        &["2", "4", "8"],
        &[format!("{HOLD}\n{}", reports("$2 * 1000"))],
    );
    home.run("pin -r stub --suite mine --rounds 2").exits(0);
    home
}

fn shard(part: &str, host: &str) -> String {
    format!("run --locked wasmdig.lock --shard {part} --host {host} --db {host}.sqlite")
}

/// Every row of every view, sorted.
fn contents(home: &Home, name: &str) -> Vec<String> {
    let db = connect(home, name);
    let rows = |sql: &str| -> Vec<Vec<rusqlite::types::Value>> {
        let mut statement = db.prepare(sql).unwrap();
        let width = statement.column_count();
        statement
            .query_map([], |row| (0..width).map(|index| row.get(index)).collect())
            .unwrap()
            .map(Result::unwrap)
            .collect()
    };
    let views = home.sql("SELECT name FROM sqlite_master WHERE type = 'view'");
    let lines = |view: &String| {
        rows(&format!("SELECT '{view}', * FROM {view}"))
            .into_iter()
            .map(|row| format!("{row:?}"))
    };
    let mut all: Vec<String> = views.iter().flat_map(lines).collect();
    all.sort();
    all
}

#[test]
fn shards_of_one_snapshot_add_up_to_one_figure_and_a_missing_one_is_named() {
    let home = pinned();
    home.run(&shard("1/2", "x"))
        .exits(0)
        .prints(&["until shard 2/2 is merged in"]);
    home.run(&shard("2/2", "y")).exits(0);
    home.run("merge y.sqlite")
        .exits(0)
        .tells(&["missing shard 1/2"]);
    assert_eq!(home.sql(FIGURES), ["y,4.0,1,1,1/2"]);
    assert_eq!(
        home.sql("SELECT DISTINCT flags FROM ranking"),
        ["\"partial, until shard 1/2 is merged in\""]
    );
    assert!(
        !home
            .run("merge x.sqlite")
            .exits(0)
            .stderr
            .contains("missing")
    );
    assert_eq!(home.sql(FIGURES), ["x+y,4.0,3,2,"]);
    assert_eq!(
        home.sql("SELECT host, round(slowdown, 6) FROM trend"),
        ["x+y,4.0"]
    );
    let hosts = "SELECT benchmark, group_concat(DISTINCT host), count(DISTINCT runtime) FROM results GROUP BY 1";
    assert_eq!(home.sql(hosts), ["2,x,2", "4,y,2", "8,x,2"]);
    home.run(&shard("4/4", "z"))
        .exits(1)
        .tells(&["use fewer shards"]);
    home.run(&shard("3/2", "z")).exits(2);
}

#[test]
fn shards_are_weighted_by_their_benchmarks() {
    let home = yearly(&["1", "64", "8"], &[reports("$2 * 1000")]);
    for part in ["1/2", "2/2"] {
        home.run(&format!("{RUN} --shard {part} --host x")).exits(0);
    }
    assert_eq!(home.sql(FIGURES), ["x,8.0,3,1,"]);
}

#[test]
fn merging_is_idempotent_and_in_any_order() {
    let home = pinned();
    for (part, host) in [("1/3", "x"), ("2/3", "y"), ("3/3", "z")] {
        home.run(&shard(part, host)).exits(0);
    }
    home.write("before.sqlite", bytes(&home, "z.sqlite"));
    home.run("runs exclude last --db z.sqlite").exits(0);
    home.run(&shard("3/3", "z")).exits(0);
    home.run("merge x.sqlite y.sqlite z.sqlite before.sqlite --db forward.sqlite")
        .exits(0);
    for name in ["before", "z", "y", "x"] {
        home.run(&format!("merge {name}.sqlite --db backward.sqlite"))
            .exits(0);
    }
    let forward = contents(&home, "forward.sqlite");
    assert_eq!(contents(&home, "backward.sqlite"), forward);
    assert!(
        forward.iter().any(|row| row.contains("x+y+z"))
            && forward.iter().any(|row| row.contains("excluded"))
    );
    let again = home.json("merge backward.sqlite x.sqlite forward.sqlite --db forward.sqlite");
    assert!(
        again
            .iter()
            .all(|row| row["runs_added"] == 0 && row["samples_added"] == 0)
    );
    assert_eq!(contents(&home, "forward.sqlite"), forward);
}

#[test]
fn hosts_stay_apart_unless_they_ran_shards_of_one_snapshot() {
    let home = pinned();
    for (host, part) in [("p", "1/1"), ("q", "1/1"), ("x", "1/2"), ("y", "2/2")] {
        home.run(&format!(
            "{RUN} --shard {part} --host {host} --db {host}.sqlite"
        ))
        .exits(0);
    }
    home.run("merge p.sqlite q.sqlite x.sqlite y.sqlite")
        .exits(0)
        .tells(&["on x is missing shard 2/2", "on y is missing shard 1/2"]);
    assert_eq!(
        home.sql(FIGURES),
        ["p,4.0,3,1,", "q,4.0,3,1,", "x,4.0,2,1,2/2", "y,4.0,1,1,1/2"]
    );
}

#[test]
fn other_hardware_under_the_same_name_is_warned_of() {
    let home = plain();
    for name in ["one", "two"] {
        home.run(&format!("{RUN} --host ci --db {name}.sqlite"))
            .exits(0);
    }
    assert!(
        !home
            .run("merge one.sqlite two.sqlite")
            .exits(0)
            .stderr
            .contains("hardware")
    );
    connect(&home, "two.sqlite")
        .execute_batch("UPDATE raw_hosts SET cpu = 'Another CPU'")
        .unwrap();
    home.run("merge one.sqlite two.sqlite --db all.sqlite")
        .exits(0)
        .tells(&["the host ci", "Another CPU", "--host"]);
}

#[test]
fn one_bad_file_or_a_full_disk_merges_nothing() {
    let home = pinned();
    home.run(&shard("1/2", "x")).exits(0);
    home.run(&shard("2/2", "y")).exits(0);
    home.write("empty.sqlite", "");
    home.write("site.sqlite/index.html", "");
    home.write("altered.sqlite", bytes(&home, "y.sqlite"));
    connect(&home, "altered.sqlite")
        .execute_batch("ALTER TABLE raw_samples ADD COLUMN note")
        .unwrap();
    for (name, words) in [
        ("gone", "there is no database"),
        ("site", "is a folder"),
        ("empty", "is empty"),
        ("altered", "has been altered"),
    ] {
        home.run(&format!("merge x.sqlite {name}.sqlite"))
            .exits(1)
            .tells(&["nothing was merged", name, words]);
    }
    home.run_under("trap '' XFSZ; ulimit -f 70", "merge x.sqlite y.sqlite")
        .exits(1)
        .tells(&["nothing was merged", "results.sqlite"]);
    assert_eq!(home.sql("SELECT count(*) FROM runs"), ["0"]);
}

#[test]
fn an_unfinished_shard_counts_only_once_it_is_finished_and_merged_again() {
    let home = pinned();
    home.run(&shard("1/2", "x")).exits(0);
    assert!(Running::held(&home, &shard("2/2", "y")).kill());
    home.run("merge x.sqlite y.sqlite")
        .exits(0)
        .tells(&["missing shard 2/2"]);
    remove(&home, "hold");
    home.run(&shard("2/2", "y")).exits(0).tells(&["resuming"]);
    home.write("fork.sqlite", bytes(&home, DB));
    home.run("merge y.sqlite").exits(0);
    assert_eq!(home.sql(FIGURES), ["x+y,4.0,3,2,"]);
    assert_eq!(home.sql("SELECT count(*) FROM results"), ["12"]);

    home.run("run --locked wasmdig.lock --shard 2/2 --host y --db fork.sqlite")
        .exits(0)
        .tells(&["resuming"]);
    home.run("merge fork.sqlite")
        .exits(1)
        .tells(&["resumed in two places"]);
}

#[test]
fn runs_that_displace_each_other_in_a_merge_are_named() {
    let home = pinned();
    for (name, flags) in [
        ("half", "-r stub --shard 2/2"),
        ("other-half", "-r stub --shard 1/2"),
        ("third", "-r stub --shard 1/3"),
        ("one", "-r stub:x --variant stub:x=LEVEL=1"),
        ("two", "-r stub:x --variant stub:x=LEVEL=2"),
    ] {
        home.run(&format!(
            "run --suite mine --rounds 2 {flags} --db {name}.sqlite"
        ))
        .exits(0);
    }
    let fitting = home.run("merge half.sqlite other-half.sqlite one.sqlite");
    assert!(!fitting.stderr.contains("warning"), "{fitting}");
    home.run("merge third.sqlite")
        .tells(&["do not add up", "(2,3)"]);
    home.run("merge two.sqlite")
        .tells(&["stub:x stands for `LEVEL=1` and `LEVEL=2`"]);
}

#[test]
fn another_machines_shards_add_up_with_each_other_and_leave_yours_alone() {
    let home = pinned();
    let replay = "run --locked wasmdig.lock --shard";
    for (part, name) in [("1/2", "x"), ("2/2", "y")] {
        home.run(&format!("{replay} {part}")).exits(0);
        home.run(&format!("{replay} {part} --db {name}.sqlite"))
            .exits(0);
        let sql = "UPDATE raw_runs SET host_state = json_set(host_state, '$.machine', ?)";
        connect(&home, &format!("{name}.sqlite"))
            .execute(sql, [name])
            .unwrap();
    }
    let own = home.sql("SELECT host FROM hosts").remove(0);
    home.run("merge x.sqlite y.sqlite").exits(0);
    assert_eq!(
        home.sql(FIGURES),
        [
            format!("{own},4.0,3,1,"),
            format!("{own}-x+{own}-y,4.0,3,2,")
        ]
    );
}
