//! What earlier releases stored must open, whole. The fixtures are never rewritten.

use std::{path::Path, process::Command};

use serde_json::Value;

use crate::support::{forge, home::Home, stub};

/// Each folder in `tests/fixtures`, oldest first. A later one holds only the files that changed.
const FORMATS: [&str; 4] = ["format-1", "format-2", "format-3", "format-4"];
const STORED: &str = "--db results.sqlite";

fn home_of(format: &str) -> Home {
    let home = Home::new();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    for folder in FORMATS.into_iter().filter(|folder| *folder <= format) {
        let mut copy = Command::new("cp");
        copy.arg("-R")
            .arg(fixtures.join(folder).join("."))
            .arg(home.path(""));
        assert!(copy.status().unwrap().success());
    }
    home
}

/// `views.jsonl` has each view's columns, its count of rows, and some of those rows.
fn assert_views(home: &Home) {
    let alike = |old: &Value, new: &Value| {
        old == new
            || old
                .as_f64()
                .zip(new.as_f64())
                .is_some_and(|(old, new)| (old - new).abs() < 1e-9)
    };
    for then in home
        .text("views.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
    {
        let (view, columns) = (
            then["view"].as_str().unwrap(),
            then["columns"].as_array().unwrap(),
        );
        let columns: Vec<&str> = columns.iter().map(|name| name.as_str().unwrap()).collect();
        let now = home.json(&format!(
            "{STORED} sql 'SELECT {} FROM {view}'",
            columns.join(", ")
        ));
        assert_eq!(now.len(), then["count"], "{view}");
        for old in then["rows"].as_array().unwrap() {
            let is_it = |new: &Value| {
                columns
                    .iter()
                    .enumerate()
                    .all(|(index, name)| alike(&old[index], &new[name]))
            };
            assert!(now.iter().any(is_it), "{view} has lost {old}");
        }
    }
}

#[test]
fn a_stored_database_keeps_its_views_even_when_rebuilt_from_its_samples() {
    for home in FORMATS.map(home_of) {
        assert_views(&home);
        home.run(&format!("{STORED} runs include last")).exits(0);
        assert_views(&home);
        home.run("merge results.sqlite").exits(0);
        home.run("report").exits(0).prints(&["4.00×", "2.00×"]);
    }
}

#[test]
fn stored_manifests_still_name_the_stored_results() {
    for home in FORMATS.map(home_of) {
        home.run(&format!(
            "{STORED} --host fixture backfill 2024..2025 -r kept --suite kept --offline"
        ))
        .exits(0)
        .prints(&["4.00×"])
        .tells(&["stored already"]);
    }
}

#[test]
fn a_stored_bundle_and_snapshot_replay_and_reproduce() {
    for home in FORMATS.map(home_of) {
        for (file, db) in [("bundle.tar.gz", "one"), ("wasmdig.lock", "other")] {
            let rows = home.json(&format!(
                "run --locked {file} --trust --offline --against results.sqlite --db {db}.sqlite"
            ));
            assert_eq!(
                rows.iter()
                    .map(|row| row["reproduced"].as_str())
                    .collect::<Vec<_>>(),
                [Some("yes"); 2]
            );
        }
    }
}

#[test]
fn a_stored_snapshot_keeps_the_mode_that_its_flags_defined() {
    let home = home_of("format-3");
    home.run("run --locked bundle.tar.gz --trust --offline --db bundle.sqlite")
        .exits(0);
    let plan = home.json("run --locked variant.lock --offline --dry-run");
    assert_eq!(plan[0]["mode"], "mine");
    assert_eq!(plan[0]["state"], "cached");
}

#[test]
fn summaries_from_an_earlier_analysis_are_rebuilt() {
    let home = home_of("format-1");
    home.run(&format!("{STORED} runs")).exits(0);
    let db = rusqlite::Connection::open(home.path("results.sqlite")).unwrap();
    db.execute_batch(
        "UPDATE sum_trend SET slowdown = 99; UPDATE sum_analysis SET version = version - 1",
    )
    .unwrap();
    assert_views(&home);
    let wrong: i64 = db
        .query_one(
            "SELECT count(*) FROM trend WHERE slowdown = 99",
            [],
            |row| row.get(0),
        )
        .unwrap();
    assert_eq!(wrong, 0);
}

#[test]
fn a_database_that_is_only_read_is_left_as_it_was() {
    let home = home_of("format-1");
    let bytes = || std::fs::read(home.path("results.sqlite")).unwrap();
    let before = bytes();
    home.run("merge results.sqlite").exits(0);
    home.run("run --locked bundle.tar.gz --trust --offline --against results.sqlite")
        .exits(0);
    assert!(bytes() == before);
}

#[test]
fn stored_lines_go_on_and_are_published() {
    for home in FORMATS.map(home_of) {
        home.run("install --locked bundle.tar.gz --trust --offline")
            .exits(0);
        let digests = home.json(&format!(
            "{STORED} sql 'SELECT DISTINCT version, sha256 FROM results'"
        ));
        let stored = |version: &str| {
            let row = digests.iter().find(|row| row["version"] == version);
            let digest = row.unwrap()["sha256"].as_str().unwrap();
            let mut files = walkdir::WalkDir::new(home.path("cache"))
                .into_iter()
                .flatten();
            let archive = files.find(|file| file.file_name() == digest && file.path().is_file());
            std::fs::read(archive.unwrap().path()).unwrap()
        };
        let slower = format!(
            "#!/bin/sh\ncase $1:$2 in\n--version:) echo 3.0.0;;\n*:) echo 'wasmdig probe';;\n*) {};;\nesac\n",
            stub::reports("9000")
        );
        let releases = [
            ("1.0.0", "2024-01-10", stored("1.0.0")),
            ("2.0.0", "2025-01-10", stored("2.0.0")),
            (
                "3.0.0",
                "2026-01-10",
                forge::tar_gz(&[("kept", slower.as_bytes())]),
            ),
        ];
        let releases = releases.map(|(version, day, bytes)| {
            let asset = forge::asset(&home.server, &format!("kept-{version}-any.tar.gz"), bytes);
            forge::release(&format!("v{version}"), day, vec![asset])
        });
        home.server.file(
            "/repos/maker/kept/releases",
            serde_json::to_vec(&releases).unwrap(),
        );
        let series = || {
            home.json(&format!(
                "{STORED} sql 'SELECT series FROM series ORDER BY 1'"
            ))
        };
        let before = series();
        let rows = home.json(&format!("{STORED} --host fixture update"));
        let time = rows.iter().find(|row| row["measure"] == "time").unwrap();
        assert_eq!(
            (&time["from_version"], &time["verdict"]),
            (&"2.0.0".into(), &"slower".into()),
            "{time}"
        );
        assert_eq!(series(), before);

        let files = home.json(&format!("{STORED} publish site"));
        assert!(
            files
                .iter()
                .any(|row| row["file"].as_str().unwrap().ends_with(".lock"))
        );
        home.run("report --db site/results.sqlite")
            .exits(0)
            .prints(&["3.0.0", "4.00×"]);
    }
}
