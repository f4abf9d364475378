//! The exit status, standard output and standard error of every command, as snapshots.
//!
//! After a deliberate change, `INSTA_UPDATE=always cargo test output::` rewrites them.

use regex_lite::Regex;

use crate::{
    backfill::{BACKFILL, three_years},
    support::{
        home::{Home, Ran},
        stub::reports,
    },
};

/// What differs between machines and between runs, each with the text that replaces it.
const VARIABLE: [(&str, &str); 11] = [
    (r"(?m)^still .*\n", ""),
    (
        r"(?m)^warning: (macOS cannot|the CPU governor|CPU boost|steal time|other programs).*\n",
        "",
    ),
    (r"\d{8}-\d{6}-[0-9a-f]{8}", "[run id]"),
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?(Z| UTC)?", "[time]"),
    (r"127\.0\.0\.1:\d+", "[server]"),
    (r#""max_rss_kib": ?[\d.]+"#, r#""max_rss_kib":[size]"#),
    (r"(linux|macos)-(x86_64|aarch64)", "[platform]"),
    (
        r"(?m)^\W*(Host|Machine)\b.*\n|^- While these ran: .*\n(  .*\n)*",
        "",
    ),
    (r"(?m)^Measured on .*\.$", "Measured on [cpu]."),
    (r" {2,}", "  "),
    (r"-{4,}", "----"),
];

fn scrubbed(home: &Home, text: &str) -> String {
    let mut text = text.replace(home.path("").to_str().unwrap(), "[home]/");
    for (pattern, replacement) in VARIABLE {
        text = Regex::new(pattern)
            .unwrap()
            .replace_all(&text, replacement)
            .into_owned();
    }
    text
}

/// Runs each of `lines` in turn, and tells what came of it.
fn transcript(home: &Home, lines: &[&str]) -> String {
    let mut all = String::new();
    for line in lines {
        let ran = Ran::from(
            home.command(line)
                .env("WASMDIG_HOST", "test")
                .output()
                .unwrap(),
        );
        if home.path("db/results.sqlite").exists() {
            // Whether the machine was busy is no part of a command's behaviour.
            let db = rusqlite::Connection::open(home.path("db/results.sqlite")).unwrap();
            db.execute("UPDATE raw_runs SET warnings = NULL", [])
                .unwrap();
        }
        // Downloads run side by side, so which of them a log hears of varies.
        let stderr = scrubbed(home, &ran.stderr);
        let mut notes: Vec<&str> = stderr.lines().collect();
        notes.retain(|note| !note.starts_with("downloading") && !note.starts_with("unpacking"));
        all += &format!(
            "$ wasmdig {line}\nstatus: {}\n--- stdout\n{}--- stderr\n{}\n\n",
            ran.status.unwrap(),
            scrubbed(home, &ran.stdout),
            notes.join("\n")
        );
    }
    all
}

fn measured() -> Home {
    let home = three_years();
    transcript(&home, &[BACKFILL]);
    home
}

#[test]
fn backfill_and_run() {
    let dry_run = format!("{BACKFILL} --dry-run");
    let lines = [
        &dry_run,
        BACKFILL,
        BACKFILL,
        "run -r stub --suite mine --rounds 3 --format markdown",
        "run -r stub --suite mine --rounds 3 --format json",
        "run -r stub@1,stub@3 --module manifests/suites/mine/a.wasm --timing protocol --rounds 2",
    ];
    insta::assert_snapshot!(transcript(&three_years(), &lines));
}

#[test]
fn compare_and_bisect() {
    let lines = [
        "compare stub@1 stub@3 --suite mine --rounds 3",
        "compare stub@3 stub@1 --suite mine --rounds 3 --fail-if-slower 5% --format json",
        "bisect stub --from 1.0.0 --to 3.0.0 --suite mine --rounds 3",
        "bisect stub --from 1.0.0 --to 3.0.0 --suite mine --rounds 3 --format json",
    ];
    insta::assert_snapshot!(transcript(&three_years(), &lines));
}

#[test]
fn failures() {
    let home = Home::new();
    let fails_on_b = format!(
        "[ $2 = b ] && {{ echo trapped >&2; exit 1; }}; {}",
        reports("2000")
    );
    home.publish(&[
        ("1.0.0", "2024-01-10", "exit 1"),
        ("2.0.0", "2025-01-10", &fails_on_b),
    ]);
    home.suite(&["a", "b"]);
    let lines = [
        "backfill 2024..2025 -r stub --suite mine --rounds 2",
        "run -r stub@1 --suite mine --rounds 2",
        "run -r stbu",
        "run --rounds 0",
        "run --format pdf",
        "backfill soon",
    ];
    insta::assert_snapshot!(transcript(&home, &lines));
}

#[test]
fn report() {
    let lines = [
        "report",
        "report --format markdown",
        "report -o report.html",
        "report -o chart.svg",
    ];
    insta::assert_snapshot!(transcript(&measured(), &lines));
}

#[test]
fn sql_runs_and_merge() {
    let lines = [
        "sql 'SELECT year, version, round(slowdown, 3) AS slowdown FROM trend'",
        "sql 'SELECT slowdwon FROM year_over_year'",
        "sql 'DELETE FROM trend'",
        "merge db/results.sqlite --db all.sqlite",
        "sql 'SELECT kind, state, rounds, samples FROM runs' --db all.sqlite --format csv",
        "runs exclude nonesuch",
        "runs --db none.sqlite",
    ];
    insta::assert_snapshot!(transcript(&measured(), &lines));
}

#[test]
fn releases_and_installs() {
    let lines = [
        "runtimes stub",
        "runtimes stub@2",
        "releases stub",
        "resolve -r stub --as-of 2023,2025",
        "install stub@1 --dry-run",
        "install stub@1",
        "exec stub@1 manifests/suites/mine/a.wasm",
        "cache verify",
        "cache forget stub@1.0.0",
    ];
    insta::assert_snapshot!(transcript(&three_years(), &lines));
}

#[test]
fn pin_and_replay() {
    let lines = [
        "pin -r stub --as-of 2024,2026 --suite mine --rounds 3 --bundle bundle.tar.gz",
        "run --locked wasmdig.lock",
        "run --locked bundle.tar.gz --db other.sqlite --against db/results.sqlite",
    ];
    insta::assert_snapshot!(transcript(&three_years(), &lines));
}

#[test]
fn help() {
    insta::assert_snapshot!(transcript(
        &Home::new(),
        &["--help", "backfill --help", "compare --help"]
    ));
}
