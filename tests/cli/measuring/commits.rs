//! `bisect --git`, on small repositories whose commits build the stub.

use std::process::Command;

use serde_json::Value;

use super::rig::*;
use crate::support::{
    home::{Home, Ran},
    stub::{reports, script},
};

const BISECT: &str = "bisect stub --git repo --program out/stub --suite mine --rounds 2";

fn git(home: &Home, arguments: &str) -> String {
    let output = Command::new("git")
        .args(["-c", "user.name=Test", "-c", "user.email=test@example.com"])
        .args(arguments.split(' '))
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .current_dir(home.path("repo"))
        .output()
        .unwrap();
    assert!(output.status.success(), "git {arguments}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// Commits a stub that runs `body`, and a build script that runs `step` first.
fn commit(home: &Home, tag: &str, body: &str, step: &str) {
    home.write("repo/stub.in", script(body));
    let make = "mkdir -p out; cp stub.in out/stub; chmod +x out/stub";
    let build = format!("echo {tag} >> \"$top/built\"\n{step}\n{make}\n");
    home.write("repo/build", rooted(home, &build));
    git(home, "add --all");
    git(home, &format!("commit --quiet --message=Change-{tag}"));
    git(home, &format!("tag {tag}"));
}

/// The commits `c1` to `c9`, of which `c6` doubles the time. `step` gives each one's build step.
fn history(step: impl Fn(usize) -> &'static str) -> Home {
    let home = plain();
    std::os::unix::fs::symlink(which::which("git").unwrap(), home.path("tools/git")).unwrap();
    home.write("repo/.gitignore", "out\n");
    git(&home, "init --quiet --initial-branch=main");
    for number in 1..=9 {
        let body = reports(if number < 6 { "2000" } else { "4000" });
        commit(&home, &format!("c{number}"), &body, step(number));
    }
    home
}

fn command(home: &Home, flags: &str) -> Command {
    let mut command = home.command(&format!("{BISECT} {flags}"));
    command.args(["--build", "sh build"]);
    command
}

fn run(home: &Home, flags: &str) -> Ran {
    command(home, flags).output().unwrap().into()
}

fn label(home: &Home, revision: &str) -> String {
    git(home, &format!("rev-parse {revision}"))[..12].to_owned()
}

#[track_caller]
fn finds(home: &Home, flags: &str, pair: [&str; 2]) -> Value {
    let ran = run(home, &format!("{flags} --format json")).exits(0);
    let row = serde_json::from_str::<Value>(&ran.stdout).unwrap()[0].clone();
    assert_eq!(
        [&row["before"], &row["after"]],
        pair.map(|tag| Value::from(label(home, tag))).each_ref()
    );
    row
}

fn builds(home: &Home) -> usize {
    home.text("built").lines().count()
}

#[test]
fn the_commit_is_found_in_few_builds_and_the_checkout_is_left_alone() {
    let home = history(|_| "");
    home.write("repo/stub.in", "an edit that is not committed");
    home.write("repo/untracked", "notes");
    let state = || {
        [
            "status --short --branch --ignored",
            "worktree list",
            "reflog",
            "for-each-ref",
        ]
        .map(|it| git(&home, it))
    };
    let before = state();
    // As in a hook or an alias of Git's.
    let mut in_hook = command(&home, "--from c1");
    in_hook
        .env("GIT_DIR", home.path("repo/.git"))
        .env("GIT_WORK_TREE", home.path("repo"));
    let [c5, c6] = ["c5", "c6"].map(|tag| label(&home, tag));
    let first = Ran::from(in_hook.output().unwrap()).exits(0).prints(&[
        &format!("stub got slower in {c6}, the commit after {c5}: +100.0%"),
        "Change-c6",
    ]);
    assert_eq!(state(), before);
    assert_eq!(home.text("repo/stub.in"), "an edit that is not committed");
    assert_eq!(builds(&home), 5);

    let samples = home.sql("SELECT count(*) FROM all_results");
    assert_eq!(run(&home, "--from c1").exits(0).stdout, first.stdout);
    assert_eq!(
        (builds(&home), home.sql("SELECT count(*) FROM all_results")),
        (5, samples)
    );

    let row = finds(&home, "--from c1", ["c5", "c6"]);
    assert_eq!(row["commit"], git(&home, "rev-parse c6"));
    let words = shlex::split(row["command"].as_str().unwrap()).unwrap();
    let again = home.command(&words[1]).args(&words[2..]).output().unwrap();
    Ran::from(again).exits(0).prints(&["+100.0%"]);
}

#[test]
fn commits_that_do_not_build_are_stepped_over_and_never_get_an_older_program() {
    let home = history(|number| match number {
        5 => "[ -e \"$top/mended\" ] || exit 1",
        6 => "[ -e \"$top/mended\" ] || exit 0",
        _ => "",
    });
    let row = finds(&home, "--from c1", ["c4", "c7"]);
    assert_eq!(
        row["between"],
        format!("{}, {}", label(&home, "c5"), label(&home, "c6"))
    );
    let count = builds(&home);
    home.write("mended", "");
    run(&home, "--from c1")
        .exits(0)
        .prints(&["no later than", "did not build"]);
    assert_eq!(builds(&home), count);
    finds(&home, "--from c1 --again", ["c5", "c6"]);
}

#[test]
fn an_end_that_does_not_build_is_an_error_until_it_does() {
    let home = history(|_| "[ -e \"$top/mended\" ] || { echo no compiler >&2; exit 1; }");
    run(&home, "--from c1")
        .exits(1)
        .tells(&["does not build", "no compiler", "build.log"]);
    home.write("mended", "");
    finds(&home, "--from c1", ["c5", "c6"]);
}

#[test]
fn a_search_that_is_killed_in_a_build_resumes() {
    let home = history(|number| if number == 5 { HOLD } else { "" });
    home.write("hold", "");
    let running = Running::start(command(&home, "--from c1"));
    wait_until("a build is held", || home.path("held").exists());
    assert!(running.kill());
    all_end(&home);
    remove(&home, "hold");
    finds(&home, "--from c1", ["c5", "c6"]);
    assert_eq!(home.text("built").matches("c1").count(), 1);
}

#[test]
fn a_release_branch_and_a_merge_are_followed() {
    let home = history(|_| "");
    git(&home, "checkout --quiet -b release c2");
    commit(&home, "old", &reports("2000"), "");
    finds(&home, "--from old --to main", ["c5", "c6"]);
    commit(&home, "tuned", &reports("1000"), "");
    run(&home, "--from tuned --to c5")
        .exits(0)
        .prints(&["the histories part"]);

    git(&home, "checkout --quiet -b topic main");
    for (tag, ns) in [("t1", "4000"), ("t2", "8000"), ("t3", "8000")] {
        commit(&home, tag, &reports(ns), "");
    }
    git(&home, "checkout --quiet main");
    git(&home, "merge --quiet --no-ff --no-edit topic");
    let inside = format!("--from {} --to {}", label(&home, "c9"), label(&home, "t3"));
    run(&home, "--from c7").exits(0).prints(&[&inside]);
    finds(&home, &inside, ["t1", "t2"]);
}

#[test]
fn a_merge_of_the_first_end_points_to_the_main_line() {
    let home = history(|_| "");
    git(&home, "checkout --quiet -b release c2");
    commit(&home, "old", &reports("2000"), "");
    git(&home, "checkout --quiet main");
    git(&home, "merge --quiet --no-edit --strategy=ours release");
    let inside = format!("--from {} --to {}", label(&home, "old"), label(&home, "c9"));
    run(&home, "--from old").exits(0).prints(&[&inside]);
    finds(&home, &inside, ["c5", "c6"]);
}

#[test]
fn a_program_that_reads_from_the_work_tree_is_not_measured_with_another_commit() {
    let link = "mkdir -p out; printf '#!/bin/sh\\nexec sh %s/stub.in \"$@\"' \"$PWD\" > out/stub; chmod +x out/stub; exit";
    run(&history(|_| link), "--from c1")
        .exits(1)
        .tells(&["It runs from a copy"]);
}

#[test]
fn a_folder_is_kept_whole_and_an_older_recipe_can_be_chosen() {
    let install = "mkdir -p out/bin; cp stub.in out/code; \
                   printf '#!/bin/sh\\nshift; exec sh \"${0%%/*}/../code\" \"$@\"' > out/bin/stub; chmod +x out/bin/stub; exit";
    let home = history(|_| install);
    home.extend(
        "[[recipe]]\nversions = '<2.0.0'\nrun = ['{program:stub}', 'old', '{module}', '{args}']",
    );
    let from = format!("1.0.0-{}", label(&home, "c1"));
    let line = format!(
        "bisect stub --git repo --program out --suite mine --rounds 2 --like 1.0.0 --from {from}"
    );
    let ran = Ran::from(
        home.command(&line)
            .args(["--build", "sh build"])
            .output()
            .unwrap(),
    );
    ran.exits(0)
        .prints(&[&format!("slower in 1.0.0-{}", label(&home, "c6"))]);
}

#[test]
fn bad_input_is_named_before_any_build() {
    let home = history(|_| "");
    for (flags, words) in [
        ("--from c0", "has no commit `c0`"),
        ("--from=--all", "has no commit `--all`"),
        ("--from c1..c3", "has no commit"),
        ("--from c9 --to c2", "an earlier commit"),
        ("--from c9", "an earlier commit"),
    ] {
        run(&home, flags).exits(1).tells(&[words]);
    }
    let rest = "bisect stub --from c1 --build true --suite mine";
    home.run(&format!("{rest} --git gone --program a"))
        .exits(1)
        .tells(&["there is no folder gone"]);
    home.run(&format!("{rest} --git repo"))
        .exits(2)
        .tells(&["--program"]);
    for path in ["/a", "../a", ".", ".git/a"] {
        home.run(&format!("{rest} --git repo --program {path}"))
            .exits(2)
            .tells(&["inside the repository"]);
    }
    assert!(!home.path("built").exists());
}

#[test]
fn a_mended_build_script_builds_again() {
    let home = history(|_| "");
    // It keeps its product between commits, as an incremental build with a missing rule does.
    let stale = "mkdir -p out; [ -e out/kept ] || cp stub.in out/kept; cp out/kept out/stub; chmod +x out/stub";
    let change = |build: &str, flags: &str| {
        let mut command = home.command(&format!("{BISECT} --from c1 --format json {flags}"));
        let ran = Ran::from(command.args(["--build", build]).output().unwrap());
        ran.exits(0).rows()[0]["change"].clone()
    };
    let named = format!("sh '{}'", home.path("make.sh").display());
    let hidden = r#"sh "$WASMDIG_HOME/make.sh""#;
    home.write("make.sh", stale);
    assert_eq!([change(&named, ""), change(hidden, "")], ["none"; 2]);
    home.write("make.sh", "[ -e out/kept ] && exit 1; sh build");
    assert_eq!(change(&named, ""), "slower");
    assert_eq!(change(hidden, "--again"), "slower");
}
