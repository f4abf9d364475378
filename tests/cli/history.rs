//! `--history`. These hold for whatever figures `history/results.sqlite` has.

use std::{fs, path::Path};

use crate::{
    backfill::{BACKFILL, three_years},
    support::home::{Home, Ran},
};

const WHOSE: &str = "These are the wasmdig project's figures, measured on ";

/// The first column of a query of the history.
fn column(home: &Home, query: &str) -> Vec<String> {
    let rows = home.json(&format!("sql --history \"{query}\""));
    let first = |row: &serde_json::Value| {
        let value = row.as_object().unwrap().values().next().unwrap();
        value.as_str().unwrap().to_owned()
    };
    rows.iter().map(first).collect()
}

#[test]
fn it_gives_the_rows_of_the_file_in_the_repository() {
    let home = Home::new();
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("history/results.sqlite");
    home.write("copy.sqlite", fs::read(file).unwrap());
    for command in [
        "sql 'SELECT * FROM by_version'",
        "runs",
        "runs list",
        "report",
    ] {
        let rows = home.json(&format!("{command} --history"));
        assert!(!rows.is_empty(), "{command}");
        assert_eq!(rows, home.json(&format!("{command} --db copy.sqlite")));
    }
}

#[test]
fn it_needs_no_home_and_names_its_machine_and_sources_in_one_line() {
    let home = Home::new();
    let sources =
        "SELECT DISTINCT source FROM measures WHERE value NOTNULL AND runtime <> 'native'";
    let facts = [
        column(&home, "SELECT cpu FROM hosts"),
        column(&home, sources),
    ]
    .concat();
    for command in ["sql 'SELECT 1'", "report", "runs"] {
        let mut command = home.command(&format!("{command} --history --home absent"));
        command.env("TMPDIR", home.path("absent"));
        let ran = Ran::from(command.output().unwrap()).exits(0);
        let lines: Vec<&str> = ran.stderr.lines().filter(|it| it.contains(WHOSE)).collect();
        assert_eq!(lines.len(), 1, "{ran}");
        assert!(facts.iter().all(|fact| lines[0].contains(fact)), "{ran}");
    }
    assert!(!home.path("absent").exists() && !home.path("db").exists());
}

#[test]
fn every_form_of_report_says_whose_figures_it_has() {
    let home = Home::new();
    let figures = "FROM by_version WHERE slowdown NOTNULL AND runtime <> 'native' ORDER BY series";
    let [series, source] = ["series", "source"]
        .map(|name| column(&home, &format!("SELECT {name} {figures}")).remove(0));
    for ending in ["txt", "md", "html", "svg"] {
        let line = format!("report --history --series {series} --features all -o out.{ending}");
        home.run(&line).exits(0);
        let text = home.text(&format!("out.{ending}")).replace("&#39;", "'");
        // A page's own text is in its data, which comes last.
        let (_, credit) = text.rsplit_once(WHOSE).expect(ending);
        assert!(!credit.contains("</noscript>"), "{ending}");
        assert!(text.contains(&source), "{ending}");
    }
}

#[test]
fn it_is_never_mixed_with_the_user_s_results() {
    let home = three_years();
    home.run(BACKFILL).exits(0);
    let stored = || fs::read(home.path("db/results.sqlite")).unwrap();
    let before = stored();
    let runtimes = "SELECT DISTINCT runtime FROM by_version WHERE runtime <> 'native'";
    assert!(!column(&home, runtimes).contains(&"stub".to_owned()));
    home.run("report --history").exits(0);
    for line in ["runs exclude last --history", "runs --history include last"] {
        home.run(line).exits(2).tells(&["can only be listed"]);
    }
    for line in ["sql --history 'SELECT 1' --db x", "--db x report --history"] {
        home.run(line).exits(2).tells(&["leave out --db"]);
    }
    assert!(before == stored());
    assert_eq!(home.sql(runtimes), ["stub"]);
    let own = home.run("report").exits(0);
    assert!(!own.to_string().contains("project"), "{own}");
}

#[test]
fn an_empty_home_points_to_it_and_does_not_fall_back_on_it() {
    let home = Home::new();
    let ran = home.run("sql --format json 'SELECT * FROM trend'");
    assert!(ran.exits(0).tells(&["--history"]).rows().is_empty());
    assert_eq!(home.run("report").exits(1).tells(&["--history"]).stdout, "");
}
