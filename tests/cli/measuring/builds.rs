//! Two builds of one module, compared on each runtime.

use super::rig::yearly;
use crate::support::{
    home::Home,
    stub::{self, reports},
};

const COMPARE: &str = "compare old.wasm new.wasm --timing protocol --rounds 3";

/// The new build takes twice as long on 1.0.0, and no longer on 2.0.0.
fn two_builds() -> Home {
    let doubled = format!("k=1; grep -q heavy \"$1\" && k=2; {}", reports("k * 1000"));
    let home = yearly(&["a"], &[doubled, reports("1000")]);
    home.write("old.wasm", stub::module("light"));
    home.write("new.wasm", stub::module("heavy"));
    home
}

#[test]
fn each_runtime_gets_a_row_and_the_outcome_is_kept() {
    let home = two_builds();
    home.run(&format!("{COMPARE} -r stub@1,stub@2"))
        .exits(0)
        .prints(&[
            "new.wasm is slower in time on stub 1.0.0; it is the same in time on stub 2.0.0",
            "+100.0% slower (+100.0% to +100.0%)",
        ]);
    assert_eq!(
        home.sql("SELECT verdict FROM comparisons WHERE benchmark IS NULL ORDER BY 1"),
        ["same", "slower"]
    );
}

#[test]
fn the_gate_fails_if_any_runtime_is_slower() {
    let home = two_builds();
    let gate = format!("{COMPARE} --fail-if-slower 5%");
    home.run(&format!("{gate} -r stub@2")).exits(0);
    home.run(&format!("{gate} -r stub@1,stub@2"))
        .exits(3)
        .tells(&["new.wasm on stub@1.0.0"]);
}

#[test]
fn a_rebuilt_file_is_measured_afresh() {
    let home = two_builds();
    let ratio = || {
        home.json(&format!("{COMPARE} -r stub@1"))[0]["ratio"]
            .as_f64()
            .unwrap()
    };
    assert!((ratio() - 2.0).abs() < 1e-9);
    home.write("new.wasm", stub::module("mended"));
    assert!((ratio() - 1.0).abs() < 1e-9);
}

#[test]
fn a_missing_runtime_or_file_is_named() {
    let home = two_builds();
    home.run(COMPARE).exits(2).tells(&["say which runtimes"]);
    let ran = home.run("compare old.wasm gone.wasm -r stub");
    assert_ne!(ran.tells(&["gone.wasm"]).status, Some(0));
}

#[test]
fn a_stored_comparison_names_its_builds_by_what_tells_their_paths_apart() {
    let home = two_builds();
    home.write("main/app.wasm", stub::module("light"));
    home.write("branch/app.wasm", stub::module("heavy"));
    home.run("compare main/app.wasm branch/app.wasm -r stub@1 --timing protocol --rounds 2")
        .exits(0);
    assert_eq!(
        home.sql("SELECT DISTINCT a, b FROM comparisons"),
        ["main/app on stub@1.0.0:default,branch/app on stub@1.0.0:default"]
    );
}

#[test]
fn a_faster_build_with_another_answer_fails_the_gate_and_gets_no_verdict() {
    let answers = format!(
        "k=2; grep -q heavy \"$1\" && k=1; echo \"answer $k\"; {}",
        reports("k * 1000")
    );
    let home = yearly(&["a"], &[answers]);
    home.write("old.wasm", stub::module("light"));
    home.write("new.wasm", stub::module("heavy"));
    for flags in ["--timing protocol", "--strict", "--measure memory"] {
        let gate = "compare old.wasm new.wasm -r stub --rounds 2 --fail-if-slower 3% --format json";
        let row = &home.run(&format!("{gate} {flags}")).exits(3).rows()[0];
        assert_eq!(row["b_status"], "wrong_output", "{flags}");
        assert!(row["verdict"].is_null(), "{flags}");
    }
}
