//! `exec`, `--local`, `runtimes`, `doctor` and `cache`.

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::process::ExitStatusExt,
};

use super::*;
use crate::support::stub::reports;

#[test]
fn exec_passes_streams_arguments_and_status_through() {
    let home = offering(archive(
        "shift; [ \"$1\" = die ] && kill -TERM $$; printf '%s|' \"$@\"; cat; echo oops >&2; exit 7",
    ));
    home.run(INSTALL).exits(0);
    let mut child = home.start(&format!("{EXEC} -- 'two words' --offline '{{module}}'"));
    child.stdin.take().unwrap().write_all(b"input").unwrap();
    let ran = Ran::from(child.wait_with_output().unwrap()).exits(7);
    assert_eq!(
        (ran.stdout.as_str(), ran.stderr.as_str()),
        ("two words|--offline|{module}|input", "oops\n")
    );
    assert_eq!(
        home.command(&format!("{EXEC} -- die"))
            .status()
            .unwrap()
            .signal(),
        Some(libc::SIGTERM)
    );
    home.run("exec stub@1.0.0 none.wasm")
        .exits(1)
        .tells(&["there is no file none.wasm"]);
    home.run("exec stub --as-of 2020 a.wasm")
        .exits(1)
        .tells(&["stub had no release by 2020-12-31"]);
    assert!(!home.path("db/results.sqlite").exists());
}

#[test]
fn a_local_build_stands_beside_history_and_is_measured_again_once_rebuilt() {
    let home = offering(archive(&reports("4000")));
    for (ns, path, slowdown) in [
        ("2000", "build/bin/stub", "2.00×"),
        ("3000", "build", "3.00×"),
    ] {
        home.write_program("build/bin/stub", &stub::script(&reports(ns)));
        home.run(&format!(
            "run --local stub@branch={path} --suite mine --rounds 2"
        ))
        .exits(0)
        .prints(&["4.00×", slowdown]);
    }
    let builds = "SELECT version, source, count(DISTINCT sha256) FROM results WHERE runtime = 'stub' GROUP BY 1, 2";
    assert_eq!(home.sql(builds), ["1.0.0,github,1", "branch,local,2"]);
    home.asked();
    home.run("exec stub@branch --local stub@branch=build a.wasm")
        .exits(0)
        .prints(&["cold 3000"]);
    assert_eq!(home.asked().len(), 0);
    home.run("install --local stub@branch=none")
        .exits(1)
        .tells(&["there is no none for --local stub@branch"]);
    home.run("install --local stub@branch=a.wasm")
        .exits(1)
        .tells(&["no executable `stub`", "give the program or its folder"]);
}

#[test]
fn runtimes_shows_what_a_version_would_download_and_run() {
    let home = offering(archive(""));
    home.replace(MANIFEST, "\"{module}\"", "'{flags}', '{module}'");
    home.extend("[[recipe]]\nversions = '1'\nflags = ['--old']\nenv.MODE = 'x'\n[[recipe]]\nversions = '2'\nflags = ['--new']");
    let steps = fields(&home.json("runtimes stub@1.0.0"), "step value");
    assert_eq!(
        steps,
        [
            "asset stub-1.0.0-linux.tar.gz",
            "env MODE=x",
            "run {program:stub} --old {module} {args}",
            "digest 5baebd6561b99dba"
        ]
    );
    home.assert_nothing_kept();
    home.run("runtimes")
        .exits(0)
        .prints(&["stub", "github (upstream)"]);
    home.run("runtimes stub@1.0.0:fast")
        .exits(1)
        .tells(&["unknown mode of stub `fast`"]);
}

#[test]
fn doctor_tells_warnings_from_errors() {
    let home = offering(archive(""));
    home.write_program("tools/npm", "#!/bin/sh\n");
    let findings = |ran: Ran| fields(&ran.rows(), "check name status");
    let has = |found: &[String], rows: &[&str]| {
        rows.iter()
            .for_each(|row| assert!(found.contains(&(*row).to_owned()), "{row}: {found:?}"))
    };
    let found = findings(home.run("doctor --format json").exits(0));
    has(
        &found,
        &[
            "client npm ok",
            "client pip warning",
            "sources stub ok",
            "sources bun ok",
            "sources wazero warning",
            "suite mine ok",
        ],
    );
    // A cached list is no evidence that upstream answers now.
    home.server.file(forge::RELEASES, b"<html>".into());
    home.write("manifests/suites/mine/suite.toml", "format = 1");
    has(
        &findings(home.run("doctor --format json").exits(1)),
        &["sources stub warning", "suite mine error"],
    );
    home.extend("wramup_ms = 1");
    home.run("doctor")
        .exits(1)
        .prints(&["Did you mean `warmup_ms`?"])
        .tells(&["1 error to mend"]);
}

#[test]
fn cache_verify_finds_damage_and_prune_clears_it() {
    let home = offering(archive("echo hello"));
    assert_eq!(home.json("cache list").len(), 0);
    home.run(INSTALL).exits(0);
    let listed = fields(&home.json("cache list"), "kind runtime version verified");
    assert_eq!(
        listed,
        [
            "lists - - -",
            "downloads - - -",
            "installs stub 1.0.0 publisher",
            "builds - - -",
            "compiled - - -"
        ]
    );
    for file in [
        home.cached("installs")[0].join("files").join(PROGRAM),
        home.cached("downloads").remove(0),
    ] {
        std::fs::write(file, "changed").unwrap();
    }
    home.run("cache verify")
        .exits(1)
        .prints(&["its digest has changed", "stub/bin/stub changed or missing"])
        .tells(&["`wasmdig cache prune`"]);
    assert_eq!(
        fields(&home.json("cache prune --dry-run"), "state"),
        ["would be removed"; 3]
    );
    assert_eq!(
        fields(&home.json("cache prune"), "kind state"),
        ["downloads removed", "installs removed", "compiled removed"]
    );
    home.assert_nothing_kept();
    assert_eq!(home.run(EXEC).exits(0).stdout, "hello\n");
    home.run("cache prune").exits(0);
    assert_eq!(
        (
            home.cached("downloads").len(),
            home.cached("installs").len()
        ),
        (0, 1)
    );
}

#[test]
fn prune_spares_results_and_an_install_in_use() {
    let home = home();
    home.publish(&[
        ("1.0.0", "2024-01-10", "echo started; cat"),
        ("2.0.0", "2025-01-10", &reports("2000")),
    ]);
    home.run("run -r stub --suite mine --rounds 2").exits(0);
    let results = home.sql("SELECT * FROM results");
    let mut child = home.start(EXEC);
    assert_eq!(
        BufReader::new(child.stdout.as_mut().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap(),
        "started"
    );
    let installs = || {
        fields(&home.json("cache prune --all"), "version state")
            .into_iter()
            .filter(|row| !row.starts_with('-'))
    };
    assert_eq!(
        installs().collect::<Vec<_>>(),
        ["1.0.0 kept: in use", "2.0.0 removed"]
    );
    Ran::from(child.wait_with_output().unwrap()).exits(0);
    assert_eq!(installs().collect::<Vec<_>>(), ["1.0.0 removed"]);
    home.assert_nothing_kept();
    assert_eq!(home.sql("SELECT * FROM results"), results);
}
