//! `sql`, and names that would break its formats.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use super::rig::*;
use crate::support::{
    home::{Home, Ran},
    stub::{
        reports, {self},
    },
};

fn query(home: &Home, format: &str, sql: &str) -> Ran {
    home.command(&format!("sql --format {format}"))
        .arg(sql)
        .output()
        .unwrap()
        .into()
}

#[test]
fn nothing_can_be_written_attached_or_set() {
    let home = measured();
    let before = bytes(&home, DB);
    for sql in [
        "DELETE FROM raw_samples",
        "WITH x AS (SELECT 1) UPDATE raw_runs SET rounds = 9 RETURNING rounds",
        "INSERT INTO trend (year) VALUES (1)",
        "DROP VIEW trend",
        "CREATE TEMP TABLE x (y)",
        "ATTACH 'new.sqlite' AS other",
        "VACUUM",
        "VACUUM INTO 'new.sqlite'",
        "PRAGMA user_version = 9",
        "PRAGMA journal_mode = DELETE",
        "PRAGMA query_only = 0",
        "PRAGMA wal_checkpoint",
        "ANALYZE",
        "BEGIN EXCLUSIVE",
    ] {
        query(&home, "csv", sql)
            .exits(1)
            .tells(&["`sql` only reads"]);
    }
    query(&home, "csv", "SELECT 1; DELETE FROM raw_samples").exits(1);
    assert!(bytes(&home, DB) == before && !home.path("new.sqlite").exists());
}

#[test]
fn a_query_is_read_from_standard_input_as_editors_save_it() {
    let home = measured();
    let piped = |query: &str| {
        home.write("query.sql", query);
        let file = std::fs::File::open(home.path("query.sql")).unwrap();
        let mut command = home.command("sql - --format csv");
        Ran::from(command.stdin(file).output().unwrap())
    };
    let saved =
        "\u{feff}-- the figure\r\nSELECT round(slowdown) AS x\r\nFROM trend;\r\n-- the end\r\n";
    assert_eq!(piped(saved).exits(0).stdout, "x\n2.0\n");
    piped("SELECT 1\0 WHERE 0").exits(1).tells(&["NUL"]);
    home.run("sql -").exits(1).tells(&["the query is empty"]);
}

#[test]
fn a_mistake_lists_the_views_or_columns_on_offer() {
    let home = Home::new();
    query(&home, "csv", "SELECT * FROM trends")
        .exits(1)
        .tells(&["year_over_year", "Did you mean `trend`?"]);
    query(&home, "csv", "SELECT t.slowdwn FROM trend t")
        .exits(1)
        .tells(&["trend has host, series", "Did you mean `slowdown`?"]);
    query(&home, "csv", "SELEC 1")
        .exits(1)
        .tells(&["syntax error", "the views are"]);
    query(&home, "csv", "SELECT 1; SELECT 2")
        .exits(1)
        .tells(&["one statement at a time"]);
    assert_eq!(
        home.sql("SELECT name FROM pragma_table_info('hosts') LIMIT 2"),
        ["host", "cpu"]
    );
}

#[test]
fn with_no_database_it_says_what_to_run_and_creates_none() {
    let home = Home::new();
    assert_eq!(
        query(&home, "json", "SELECT * FROM trend")
            .exits(0)
            .tells(&["wasmdig backfill"])
            .stdout,
        "[]\n"
    );
    assert!(!home.path("db").exists());
    home.run("sql 'SELECT * FROM trend' --db mistyped.sqlite")
        .tells(&["there is no database", "mistyped.sqlite"]);
}

#[test]
fn a_geometric_mean_in_sql_gives_the_stored_figure() {
    let home = yearly(
        &["a", "b"],
        &[format!(
            "time=2000; [ $2 = b ] && time=8000\n{}",
            reports("time")
        )],
    );
    home.run(RUN).exits(0).prints(&["4.00×"]);
    assert_eq!(
        home.sql(
            "SELECT round(exp(avg(ln(ns_per_op / 1000))), 6) FROM results WHERE runtime = 'stub'"
        ),
        ["4.0"]
    );
    assert_eq!(
        home.sql("SELECT ln(1), ln(0), ln(-1), ln(NULL), exp(1000), pow(2, 3), sqrt(9)"),
        ["0.0,,,,,8.0,3.0"]
    );
}

#[test]
fn rows_stream_and_a_closed_pipe_ends_the_query_quietly() {
    let home = Home::new();
    for format in ["table", "markdown", "csv", "json"] {
        let mut command = home.command(&format!("sql --format {format}"));
        command.arg(
            "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n",
        );
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        assert_eq!(
            BufReader::new(child.stdout.take().unwrap())
                .lines()
                .take(5)
                .count(),
            5
        );
        let ran = Ran::from(child.wait_with_output().unwrap()).exits(0);
        assert!(!ran.stderr.contains("error"), "{}", ran.stderr);
    }
}

#[test]
fn odd_names_and_messages_come_back_whole_and_formulas_stay_text() {
    let names = [
        "=SUM(A1)",
        "@cmd",
        "a|b*c*",
        "ends\\",
        "it's",
        "map<string,int>",
        "sort, \"big\"",
    ];
    let home = yearly(&names, &["printf 'first, \"line\"\\nsecond' >&2; exit 1"]);
    names.iter().for_each(|name| {
        home.write(
            &format!("manifests/suites/mine/{name}.wasm"),
            stub::module(""),
        )
    });
    home.run(RUN).exits(1);
    let (sql, message) = (
        "SELECT benchmark, message, -1.5 FROM failures ORDER BY 1",
        "exit status 1: first, \"line\"\nsecond",
    );

    let rows = query(&home, "json", sql).exits(0).rows();
    assert_eq!(
        rows.iter()
            .map(|row| row["benchmark"].as_str().unwrap())
            .collect::<Vec<_>>(),
        names
    );
    assert_eq!(rows[0]["message"], message);

    let csv = query(&home, "csv", sql).exits(0).stdout;
    let rows: Vec<(String, String, f64)> = csv::Reader::from_reader(csv.as_bytes())
        .deserialize()
        .map(Result::unwrap)
        .collect();
    let guarded = |name: &str| {
        if name.starts_with(['=', '@']) {
            format!("'{name}")
        } else {
            name.to_owned()
        }
    };
    assert_eq!(
        rows,
        names.map(|name| (guarded(name), message.to_owned(), -1.5))
    );

    let markdown = query(&home, "markdown", sql)
        .exits(0)
        .prints(&[r"a\|b\*c\*", r"ends\\ ", r"map\<string,int\>"])
        .stdout;
    let bars: Vec<usize> = markdown
        .lines()
        .map(|line| line.replace(r"\|", "").matches('|').count())
        .collect();
    assert_eq!(bars, [4; 9]);
}
