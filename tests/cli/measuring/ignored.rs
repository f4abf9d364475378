//! No command accepts a flag and ignores it, and none writes over a file that was not named.

use super::rig::*;

#[test]
fn a_flag_that_would_change_nothing_is_refused() {
    let home = plain();
    home.write("expected", "");
    let module = "--module manifests/suites/mine/a.wasm";
    let local = "--local stub@mine=manifests/suites/mine/native";
    let cases = [
        ("sql 'SELECT 1' --host lab".to_owned(), "WHERE host"),
        ("--host lab runs".to_owned(), "--host means nothing"),
        (
            "report --sources package".to_owned(),
            "--sources means nothing",
        ),
        (
            "cache list --variant stub:x=-y".to_owned(),
            "--variant means nothing",
        ),
        (
            "exec stub a.wasm --format json".to_owned(),
            "--format means nothing",
        ),
        (
            "runtimes stub --manifest --format json".to_owned(),
            "--format",
        ),
        (format!("{RUN} --reference stub@1"), "native build"),
        (
            format!("run -r stub {module} --reference stub@1 --measure memory"),
            "only `time`",
        ),
        (format!("{RUN} --copies 2 --measure memory"), "--copies"),
        (format!("{RUN} --copies 2 --method turns"), "--method"),
        (format!("{RUN} --method turns --measure size"), "--method"),
        (format!("compare stub stub {module} {local}"), "stub@mine"),
        (format!("exec stub a.wasm {local}"), "stub@mine"),
        (format!("profile stub {module} {local}"), "stub@mine"),
        (
            "backfill 2024.. -r stub --suite mine --every release --on 01-01".to_owned(),
            "--on",
        ),
    ];
    for (line, phrase) in cases {
        home.run(&line).exits(2).tells(&[phrase]);
    }
    let mut with_variable = home.command("sql 'SELECT 1'");
    with_variable.env("WASMDIG_HOST", "lab");
    home.run(RUN).exits(0);
    assert!(with_variable.output().unwrap().status.success());
}

#[test]
fn pin_replaces_another_snapshot_only_if_it_is_named() {
    let home = plain();
    let pin = "pin -r stub --suite mine";
    home.run(pin).exits(0);
    home.run(pin).exits(0);
    let first = home.text("wasmdig.lock");
    home.run(&format!("{pin} --rounds 3 --bundle other.tar.gz"))
        .exits(1)
        .tells(&["-o wasmdig.lock"]);
    assert_eq!(home.text("wasmdig.lock"), first);
    assert!(!home.path("other.tar.gz").exists());
    home.run(&format!("{pin} --rounds 3 -o wasmdig.lock"))
        .exits(0);
    assert_ne!(home.text("wasmdig.lock"), first);
}
