//! `publish`: what a site holds, and what it leaves alone.

use std::collections::BTreeMap;

use super::{rig::*, update::on};
use crate::support::{
    home::Home,
    stub::{self, reports},
};

const BACKFILL: &str = "backfill 2024..2025 -r stub --suite mine --rounds 2";
const PUBLISHED: &str = "site/results.sqlite";

fn two_of_three_years() -> Home {
    let home = yearly(&["a"], &[reports("4000"), reports("2000"), reports("1000")]);
    home.run(BACKFILL).exits(0);
    home
}

fn site(home: &Home) -> BTreeMap<String, Vec<u8>> {
    let entries = std::fs::read_dir(home.path("site")).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names
        .map(|name| (name.clone(), bytes(home, &format!("site/{name}"))))
        .collect()
}

fn named(home: &Home, ending: &str) -> Vec<String> {
    site(home)
        .into_keys()
        .filter(|name| name.ends_with(ending))
        .collect()
}

#[test]
fn a_site_is_whole_linked_readable_and_the_same_when_repeated() {
    let home = two_of_three_years();
    home.run(&format!("{BACKFILL} --measure memory")).exits(0);
    std::fs::remove_dir_all(home.path("cache")).unwrap();
    let _gone = home.server.withdraw("/download/stub-1.0.0-linux.tar.gz");
    let files = home.json("publish site");
    let first = site(&home);
    assert_eq!(
        [".svg", ".lock", ""].map(|ending| named(&home, ending).len()),
        [2, 1, 7]
    );
    let page = home.text("site/index.html");
    for file in files.iter().map(|row| row["file"].as_str().unwrap()) {
        assert!(
            file == "index.html" || page.contains(&format!("href=\"{file}\"")),
            "{file}"
        );
    }
    assert!(
        home.json("cache list")
            .iter()
            .all(|row| row["runtime"].is_null())
    );
    assert_eq!(
        home.text("site/results.csv"),
        home.run("report --format csv").stdout
    );
    for line in ["report", "sql 'SELECT * FROM trend'"] {
        let published = home.run(&format!("{line} --db {PUBLISHED}")).exits(0);
        assert_eq!(published.stdout, home.run(line).stdout);
    }
    assert_eq!(home.json(&format!("merge {PUBLISHED}"))[0]["runs_added"], 0);
    assert_eq!(
        home.json(&format!("merge {PUBLISHED} --db new.sqlite"))[0]["runs_added"],
        2
    );
    home.run("publish site").exits(0);
    assert!(site(&home) == first);
}

#[test]
fn its_snapshot_repeats_exactly_the_stored_versions() {
    let home = two_of_three_years();
    home.run("publish site").exits(0);
    let snapshot = &named(&home, ".lock")[0];
    let rows = home.json(&format!(
        "run --locked site/{snapshot} --db new.sqlite --against {PUBLISHED}"
    ));
    let shown = |row: &serde_json::Value| {
        format!("{} {} {}", row["as_of"], row["version"], row["reproduced"])
    };
    assert_eq!(
        Vec::from_iter(rows.iter().map(shown)),
        [
            r#""2024-06-23" "1.0.0" "yes""#,
            r#""2025-06-23" "2.0.0" "yes""#
        ]
    );
    let text = home.text(&format!("site/{snapshot}"));
    assert!(
        home.sql("SELECT DISTINCT sha256 FROM results")
            .iter()
            .all(|digest| text.contains(digest.trim_matches('"')))
    );
}

#[test]
fn no_value_path_or_source_of_the_user_s_is_published() {
    let home = plain();
    allow_guest_settings(&home);
    let source =
        "(module (memory (export \"memory\") 1) (func (export \"_start\"))) ;; tradesecret";
    home.write("work/app.wat", source);
    home.write("work/input", "");
    let line = format!(
        "run -r stub --module work/app.wat --stdin '{}' --timing protocol --rounds 2 \
         --env TOKEN=hunter2hunter2 -- x",
        home.path("work/input").display()
    );
    home.run(&line).exits(0);
    home.run("publish site")
        .exits(0)
        .tells(&["no snapshot", "WASMDIG_SECRET_TOKEN"]);
    home.run_under("export WASMDIG_SECRET_TOKEN=hunter2hunter2", "publish site")
        .exits(0);
    let snapshot = format!("site/{}", named(&home, ".lock")[0]);
    let pinned = home.text(&snapshot);
    home.run("publish site")
        .exits(0)
        .tells(&["keeps its earlier snapshot"]);
    assert_eq!(home.text(&snapshot), pinned);
    for (name, bytes) in site(&home) {
        let text = String::from_utf8_lossy(&bytes);
        for private in ["hunter2", "tradesecret", "基准", "work/"] {
            assert!(!text.contains(private), "{name} holds {private}");
        }
    }
}

#[test]
fn each_current_workload_has_one_snapshot_and_an_earlier_build_keeps_its_own() {
    let home = plain();
    let measure = |body: &str, argument: u32| {
        let module = format!(r#"(module (func (export "f") (param i32) {body}))"#);
        home.write("app.wat", module);
        let flags = "-r stub --module app.wat --rounds 2 --measure time,wasm-size";
        home.run(&format!("run {flags} --invoke 'f({argument})'"))
            .exits(0);
        home.run("publish site").exits(0);
        [".svg", ".lock"].map(|ending| named(&home, ending).len())
    };
    assert_eq!(measure("", 10), [2, 1]);
    assert_eq!(measure("", 20), [4, 2]);
    assert_eq!(measure("nop", 20), [4, 3]);
}

#[test]
fn a_snapshot_is_not_replaced_by_one_of_sources_that_were_never_built() {
    let home = plain();
    build_suite(&home, &["a"], r#"cp a.wasm "$3""#);
    home.run(RUN).exits(0);
    home.run("publish site").exits(0);
    let snapshot = format!("site/{}", named(&home, ".lock")[0]);
    let pinned = home.text(&snapshot);
    home.replace(SUITE, "'sh', 'build'", "'sh', '-e', 'build'");
    home.run("publish site")
        .exits(0)
        .tells(&["keeps its earlier snapshot"]);
    assert_eq!(home.text(&snapshot), pinned);
}

#[test]
fn a_snapshot_keeps_the_archives_of_a_release_that_has_been_withdrawn() {
    let home = two_of_three_years();
    home.run("publish site").exits(0);
    let snapshot = format!("site/{}", named(&home, ".lock")[0]);
    std::fs::remove_dir_all(home.path("cache")).unwrap();
    home.publish(&[("2.0.0", "2025-01-10", &reports("2000"))]);
    home.run("publish site").exits(0);
    assert!(home.text(&snapshot).contains("stub-1.0.0-linux.tar.gz"));
}

#[test]
fn only_its_own_files_are_replaced_or_removed() {
    let home = two_of_three_years();
    home.write("site/CNAME", "mine");
    home.write("site/index.html", "mine");
    let before = site(&home);
    home.run("publish site")
        .exits(1)
        .tells(&["index.html was not written by `publish`"]);
    assert!(site(&home) == before);
    remove(&home, "site/index.html");
    home.run("publish site").exits(0);

    let [chart, snapshot] = [".svg", ".lock"].map(|ending| named(&home, ending).remove(0));
    home.write(&format!("site/{snapshot}"), "edited");
    home.write("manifests/suites/mine/a.wasm", stub::module("rebuilt"));
    home.run(BACKFILL).exits(0);
    home.run("publish site").exits(0);
    assert!(!site(&home).contains_key(&chart));
    assert_eq!(home.text(&format!("site/{snapshot}")), "edited");
    assert_eq!(home.text("site/CNAME"), "mine");
}

#[test]
fn a_published_history_is_never_lost_and_goes_on_from_a_fresh_home() {
    let home = two_of_three_years();
    home.run("publish site").exits(0);
    let before = site(&home);
    home.run(&format!("publish site --db {PUBLISHED}"))
        .exits(1)
        .tells(&["being published"]);
    for folder in ["db", "cache"] {
        std::fs::remove_dir_all(home.path(folder)).unwrap();
    }
    home.run("publish site").exits(1).tells(&["no results"]);
    home.run(&format!("{RUN} --db other.sqlite")).exits(0);
    home.run("publish site --db other.sqlite")
        .exits(1)
        .tells(&["1 run that would be lost"]);
    assert!(site(&home) == before);

    home.run(&format!("merge {PUBLISHED}")).exits(0);
    on(&home, "2026-07-01", "update")
        .exits(0)
        .prints(&["−50.0%"]);
    home.run("publish site").exits(0);
    assert_eq!(
        home.json(&format!("sql --db {PUBLISHED} 'SELECT * FROM trend'"))
            .len(),
        3
    );
}

#[test]
fn a_run_that_the_site_excludes_is_not_brought_back_by_an_older_copy() {
    let home = two_of_three_years();
    home.run(&format!("{BACKFILL} --again")).exits(0);
    home.run(&format!("merge {DB} --db older.sqlite")).exits(0);
    let run = home.sql("SELECT max(run_id) FROM runs").remove(0);
    home.run(&format!("runs exclude {run} --reason noisy"))
        .exits(0);
    home.run("publish site").exits(0);
    home.run("publish site --db older.sqlite")
        .exits(1)
        .tells(&["1 run that would be lost or set back"]);
    home.run(&format!("merge {PUBLISHED} --db older.sqlite"))
        .exits(0);
    home.run("publish site --db older.sqlite").exits(0);
}
