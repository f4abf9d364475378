//! More than two sides in one `compare`.

use serde_json::Value;

use super::rig::*;
use crate::support::{
    home::Home,
    stub::{self, reports},
};

const MINE: &str = "--suite mine --rounds 3";
const ON_STUB: &str = "-r stub --timing protocol --rounds 3";

/// Each file takes as long as its name says, and `wrong` gives another answer.
fn builds() -> Home {
    let body = format!(
        "k=2; grep -q double \"$1\" && k=4; grep -q half \"$1\" && k=1\n\
         grep -q wrong \"$1\" && echo other\n{}",
        reports("k * 1000")
    );
    let home = single(&body);
    for name in ["base", "double", "half", "wrong"] {
        for ending in ["wasm", "mjs"] {
            let script = format!("// {name}").into_bytes();
            let bytes = if ending == "mjs" {
                script
            } else {
                stub::module(name)
            };
            home.write(&format!("{name}.{ending}"), bytes);
        }
    }
    home
}

#[test]
fn builds_are_set_against_the_first_in_one_run_and_each_pair_is_kept() {
    let home = builds();
    home.run(&format!(
        "compare base.wasm double.wasm half.wasm {ON_STUB}"
    ))
    .exits(0)
    .prints(&[
        "Against base.wasm, double.wasm is slower in time on stub 1.0.0.",
        "Against base.wasm, half.wasm is faster in time on stub 1.0.0.",
        "for all 2 comparisons at once",
    ]);
    assert_eq!(
        home.sql(
            "SELECT a, b, benchmark, round(ratio, 3) FROM comparisons WHERE benchmark NOTNULL"
        ),
        [
            "base on stub@1.0.0:default,double on stub@1.0.0:default,double,2.0",
            "base on stub@1.0.0:default,half on stub@1.0.0:default,half,0.5"
        ]
    );
    let series = home.sql("SELECT series FROM runs");
    assert_eq!(series.len(), 1);
    home.run(&format!("report --series {}", series[0]))
        .exits(0)
        .prints(&[
            "B, double on stub@1.0.0:default, is slower than A",
            "C, half on stub@1.0.0:default, is faster than A",
            "C against A",
            "Each side against the first",
        ]);
}

#[test]
fn scripts_are_compared_in_the_same_way() {
    let home = builds();
    home.extend(stub::RUNS_SCRIPTS);
    let rows = home.json(&format!("compare base.mjs half.mjs double.mjs {ON_STUB}"));
    let outcome = |row: &Value| format!("{} {}", row["b"], row["verdict"]);
    assert_eq!(
        rows.iter().map(outcome).collect::<Vec<_>>(),
        [r#""half.mjs" "faster""#, r#""double.mjs" "slower""#]
    );
}

#[test]
fn the_gate_fails_on_any_later_side_and_names_only_that() {
    let home = builds();
    let gate = |files: &str| {
        home.run(&format!(
            "compare base.wasm {files} {ON_STUB} --fail-if-slower 5%"
        ))
    };
    gate("half.wasm base.wasm").exits(0);
    for files in ["half.wasm double.wasm", "double.wasm half.wasm"] {
        let ran = gate(files).exits(3);
        let ran = ran.tells(&["double.wasm on stub@1.0.0:default is slower"]);
        assert!(!ran.stderr.contains("half.wasm on"), "{ran}");
    }
    gate("wrong.wasm half.wasm")
        .exits(3)
        .tells(&["wrong.wasm on stub@1.0.0:default fails wrong, which A runs"]);
}

#[test]
fn versions_are_named_or_dated_and_the_gate_calls_them_by_letter() {
    let home = yearly(&["a"], &["2000", "1000", "4000"].map(reports));
    for sides in [
        "stub@1 stub@2 stub@3",
        "stub stub stub --as-of 2024,2025,2026",
    ] {
        home.run(&format!("compare {sides} {MINE} --fail-if-slower 5%"))
            .exits(3)
            .prints(&[
                "B, stub@2.0.0:default, is faster than A, stub@1.0.0:default",
                "C, stub@3.0.0:default, is slower than A, stub@1.0.0:default",
            ])
            .tells(&["C is slower: +100.0%"]);
    }
    let steps = home.json(&format!("compare stub@1 stub@2 stub@3 {MINE} --dry-run"));
    assert_eq!(steps.len(), 4, "three sides and the control");
}

#[test]
fn intervals_and_the_gate_allow_for_the_number_of_comparisons() {
    // Three rounds of the second release take 3000, 3300 and 3000, whichever command they are in.
    let noisy = format!("{COUNT}\n{}", reports("3000 + (call % 3 == 2) * 300"));
    let home = yearly(&["a"], &[reports("2650"), noisy, reports("2650")]);
    let gate = |sides: &str| {
        home.run(&format!(
            "compare {sides} {MINE} --fail-if-slower 3% --format json"
        ))
    };
    let margin =
        |row: &Value| (row["high"].as_f64().unwrap() / row["ratio"].as_f64().unwrap()).ln();
    let two = gate("stub@1 stub@2").exits(3).rows();
    let three = gate("stub@1 stub@2 stub@3").exits(0).rows();
    // With two degrees of freedom, t is 4.303 at 95% and 6.205 at 97.5%.
    for row in 0..2 {
        let widening = margin(&three[row]) / margin(&two[row]);
        assert!((widening - 6.205 / 4.303).abs() < 0.001, "{widening}");
    }
    assert_eq!(
        home.sql("SELECT verdict FROM comparisons WHERE b LIKE 'stub@2%' AND benchmark ISNULL"),
        ["slower", "inconclusive"]
    );
}

#[test]
fn a_run_ends_early_only_once_every_side_is_settled() {
    let times = ["2000", "4000", "8000", "2000"].map(reports);
    let home = dated(&["a"], &times, |index| format!("2024-0{}-10", index + 1));
    home.replace(SUITE, "[defaults]", "rounds = 10\n[defaults]");
    for last in ["stub@3", "stub@4"] {
        let line = format!("compare stub@1 stub@2 {last} --suite mine");
        home.run(&line).exits(0);
    }
    assert_eq!(
        home.sql("SELECT rounds FROM runs ORDER BY run_id"),
        ["4", "10"]
    );
}

#[test]
fn sides_that_make_no_sense_together_are_refused() {
    let home = builds();
    let nine = format!("compare {} -r stub", ["base.wasm"; 9].join(" "));
    for (line, status, phrase) in [
        (&*nine, 2, "at most 8 sides"),
        ("compare base.wasm half.wasm -r stub node", 2, "only files"),
        (
            "compare stub stub stub --as-of 2024,2025",
            2,
            "each of the 3",
        ),
        (
            "compare native stub stub@1 --suite mine",
            1,
            "B and C are the same",
        ),
        (
            "compare base.wasm half.mjs half.wasm -r stub",
            1,
            "is a script",
        ),
        (
            "explain base.wasm half.wasm double.wasm -r stub",
            2,
            "two sides",
        ),
    ] {
        home.run(line).exits(status).tells(&[phrase]);
    }
    assert!(home.sql("SELECT * FROM runs").is_empty());
}
