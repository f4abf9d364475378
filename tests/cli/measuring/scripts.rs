//! Scripts. The stub runs them as shell scripts, so `.ci/script-runs` checks the JavaScript itself.

use super::rig::{number, plain, single};
use crate::support::{
    forge::sha256,
    home::Home,
    stub::{self, reports},
};

const RUN: &str = "run --module app/bench.mjs --rounds 2";

/// A home whose stub has no WASI, and whose script prints a file of its own and one of a package.
fn able() -> Home {
    let home = single(r#"exec sh "$@""#);
    home.extend(&format!("unsupported = 'no WASI'\n{}", stub::RUNS_SCRIPTS));
    for name in ["node", "bun", "deno"] {
        let manifest = format!("format = 1\nname = 'off'\nextends = '{name}'\ndefault = false");
        let manifest = manifest.replace("off", name);
        home.write(&format!("manifests/runtimes/{name}.toml"), manifest);
    }
    let script = "# import 'lib'\ncat \"./own.txt\" node_modules/lib/*.js";
    home.write("app/bench.mjs", script);
    home.write("app/own.txt", "own\n");
    home.write("app/node_modules/lib/index.js", "one\n");
    home
}

fn series(home: &Home) -> f64 {
    number(home, "SELECT count(DISTINCT series) FROM results")
}

#[test]
fn by_default_a_script_runs_on_the_runtimes_with_javascript_and_needs_no_wasi() {
    let home = able();
    home.write("answer.txt", "own\none\n");
    home.run(&format!("{RUN} --expect answer.txt")).exits(0);
    let all = "SELECT DISTINCT runtime, status FROM results";
    assert_eq!(home.sql(all), ["stub,ok"]);
    home.run("exec stub app/bench.mjs").prints(&["own one"]);
}

#[test]
fn a_runtime_without_javascript_is_unsupported_and_not_downloaded() {
    let home = plain();
    home.write("bench.cjs", "");
    let planned = home.json("run -r stub --module bench.cjs --dry-run");
    assert_eq!(planned[0]["state"], "unsupported");
    home.write("bench.ts", "");
    home.run("exec stub bench.ts")
        .exits(1)
        .tells(&["is TypeScript; compile it"]);
    home.run("exec stub bench.cjs")
        .exits(1)
        .tells(&["no way to run a script"]);
}

#[test]
fn what_a_script_loads_starts_a_new_series_and_nothing_else_does() {
    let home = able();
    home.run(RUN).exits(0);
    home.write("app/notes.txt", "unrelated");
    home.write("app/node_modules/other/index.js", "unrelated");
    home.run(RUN).exits(0);
    assert_eq!(number(&home, "SELECT count(*) FROM runs"), 1.0);
    for (edited, count) in [("app/own.txt", 2.0), ("app/node_modules/lib/index.js", 3.0)] {
        home.write(edited, "edited");
        home.run(RUN).exits(0);
        assert_eq!(series(&home), count, "{edited}");
    }
}

#[test]
fn each_process_starts_from_the_same_files_and_the_users_are_never_written() {
    let home = able();
    let script = r#"cat "own.txt" "$1"; echo more >> own.txt; echo more >> "$1"; echo > made.txt"#;
    home.write("app/bench.mjs", script);
    home.write("data/in.txt", "in\n");
    home.write("answer.txt", "own\nin\n");
    let line = format!("{RUN} --expect answer.txt --dir data::/data -- /data/in.txt");
    home.run(&line).exits(0);
    assert_eq!(home.sql("SELECT DISTINCT status FROM results"), ["ok"]);
    assert_eq!(home.text("app/own.txt"), "own\n");
    assert_eq!(home.text("data/in.txt"), "in\n");
    assert!(!home.path("app/made.txt").exists());

    let real = home.path("data/in.txt");
    for form in ["REAL", "--in=REAL", "REAL,other", "file://REAL"] {
        let argument = form.replace("REAL", real.to_str().unwrap());
        home.run(&format!("{RUN} -- '{argument}'"))
            .exits(1)
            .tells(&["would use the real", "--dir"]);
    }
}

#[test]
fn the_path_of_a_scripts_own_copy_is_no_part_of_its_answer() {
    let home = able();
    home.write("app/bench.mjs", r#"echo "$0""#);
    home.write("answer.txt", "/script/bench.mjs");
    home.run(&format!("{RUN} --expect answer.txt")).exits(0);
    assert_eq!(home.sql("SELECT DISTINCT status FROM results"), ["ok"]);
}

#[test]
fn a_script_cannot_hand_its_work_to_another_runtime() {
    let home = able();
    home.write_program("tools/node", "#!/bin/sh\n");
    home.write("app/bench.mjs", "node");
    home.run("exec stub app/bench.mjs")
        .exits(127)
        .tells(&["starts node, which is not the runtime that is measured"]);
}

#[test]
fn two_releases_of_a_library_are_compared_and_can_fail_a_gate() {
    let home = able();
    for (folder, ns) in [("old", "1000"), ("new", "2000")] {
        let script = "# require('lib')\n. ./node_modules/lib/index.js";
        home.write(&format!("{folder}/bench.js"), script);
        home.write(&format!("{folder}/node_modules/lib/index.js"), reports(ns));
        let manifest = format!(r#"{{"name": "lib", "version": "{ns}"}}"#);
        home.write(&format!("{folder}/node_modules/lib/package.json"), manifest);
    }
    let flags = "-r stub --timing protocol --rounds 4 --fail-if-slower 3%";
    home.run(&format!("compare old/bench.js new/bench.js {flags}"))
        .exits(3)
        .tells(&["differ by lib 1000 to 2000"])
        .prints(&["+100"]);
    home.write("new/again/bench.js", home.text("new/bench.js"));
    home.run(&format!("compare new/bench.js new/again/bench.js {flags}"))
        .tells(&["both scripts load the same bytes"]);
    home.run(&format!("compare new/bench.js old/bench.js {flags}"))
        .exits(0);
    home.write("old.wasm", stub::module(""));
    home.run(&format!("compare old.wasm new/bench.js {flags}"))
        .exits(1)
        .tells(&["only one of the two files is a script"]);
}

#[test]
fn a_script_that_may_start_threads_never_shares_a_core() {
    let home = able();
    let line = format!("{RUN} --method together");
    let methods = "SELECT method FROM results GROUP BY series ORDER BY method";
    home.run(&line).exits(0);
    home.write("app/node_modules/lib/pool.js", "require('worker_threads')");
    home.run(&line).exits(0);
    let shared = if cfg!(target_os = "linux") {
        "together"
    } else {
        "sequential"
    };
    assert_eq!(home.sql(methods), ["sequential", shared]);
}

#[test]
fn a_crash_is_told_by_the_line_that_names_its_cause() {
    let home = able();
    home.extend("cause_output = ['^FATAL']");
    let filler = "i=0; while [ $((i += 1)) -lt 200 ]; do echo at frame $i; done";
    let script = format!("({filler}; echo FATAL: out of memory; {filler}) >&2; exit 1");
    home.write("app/bench.mjs", script);
    home.run(RUN).exits(1);
    let messages = home.sql("SELECT substr(message, 1, 20) FROM failures");
    assert_eq!(messages, ["FATAL: out of memory"]);
}

#[test]
fn a_snapshot_notices_an_upgrade_and_a_bundle_replays_without_the_files() {
    let home = able();
    home.write("answer.txt", "own\none\n");
    let pin = "pin --module app/bench.mjs --expect answer.txt --rounds 2 --bundle all.tar.gz";
    home.run(pin)
        .exits(0)
        .tells(&["the bundle holds app/bench.mjs, app/own.txt, and"]);
    home.run("run --locked wasmdig.lock").exits(0);
    home.write("app/node_modules/lib/index.js", "two\n");
    home.run("run --locked wasmdig.lock")
        .exits(1)
        .tells(&["SHA-256 mismatch for app/bench.mjs"]);

    let other = Home::new();
    other.write("all.tar.gz", super::rig::bytes(&home, "all.tar.gz"));
    let replay = "run --locked all.tar.gz --offline";
    other
        .run(replay)
        .exits(1)
        .tells(&["It runs the script app/bench.mjs"]);
    other.run(&format!("{replay} --trust")).exits(0);
    let stored = "SELECT DISTINCT series, status FROM results";
    assert_eq!(other.sql(stored), home.sql(stored));
}

#[test]
fn a_bundle_leaves_out_a_script_that_holds_a_private_input() {
    for flags in [
        "--dir app::/data",
        "--stdin app/own.txt",
        "--env KEY=long-secret-value",
    ] {
        let home = able();
        home.write("app/own.txt", "long-secret-value");
        home.run(&format!(
            "pin --module app/bench.mjs --bundle all.tar.gz {flags}"
        ))
        .exits(0)
        .tells(&["app/bench.mjs"]);
        let bundle = super::rig::bytes(&home, "all.tar.gz");
        let mut unpacked = Vec::new();
        std::io::copy(
            &mut flate2::read::GzDecoder::new(&bundle[..]),
            &mut unpacked,
        )
        .unwrap();
        let text = String::from_utf8_lossy(&unpacked);
        assert!(!text.contains("long-secret-value"), "{flags}");
    }
}

#[test]
fn a_suites_pinned_package_is_fetched_with_no_script_run_and_hides_the_installed_one() {
    let home = able();
    let mut archive = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_size(7);
    header.set_mode(0o644);
    let text = &b"pinned\n"[..];
    archive
        .append_data(&mut header, "package/index.js", text)
        .unwrap();
    let archive = archive.into_inner().unwrap();
    let package = format!(
        "name = 'lib', version = '1.0.0', sha256 = '{}'",
        sha256(&archive)
    );
    let keys = format!("module = 'bench.mjs'\nexpect = 'answer.txt'\npackages = [{{ {package} }}]");
    home.write(
        "app/suite.toml",
        format!("format = 1\nname = 'app'\n[benchmark.a]\n{keys}"),
    );
    home.write("app/answer.txt", "own\npinned\n");
    let line = "run --suite app --rounds 2";
    home.run(&format!("{line} --dry-run")).exits(0);

    let npm =
        "#!/bin/sh\n[ \"$*\" = 'pack --ignore-scripts lib@1.0.0' ] && cp \"${0%/*}/../lib.tgz\" .";
    home.write_program("tools/npm", npm);
    home.write("lib.tgz", [&archive[..], b"tampered"].concat());
    home.run(line).exits(1).tells(&["SHA-256 mismatch"]);
    home.write("lib.tgz", &archive);
    home.run(line).exits(0);
    assert_eq!(home.sql("SELECT DISTINCT status FROM results"), ["ok"]);
    assert_eq!(
        home.json(&format!("{line} --dry-run"))[0]["state"],
        "stored"
    );
}
