//! Preopened folders: each process gets the same contents, and the user's own are never written.

use super::rig::*;
use crate::support::{home::Home, stub};

const RUN_ON_Q: &str = "run -r stub@1,stub@2 --module a.wasm --dir q::/q --rounds 3";
const STATUSES: &str = "SELECT version, status FROM by_benchmark WHERE runtime = 'stub' ORDER BY 1";

/// Two releases that run their bodies in the first preopened folder, and a folder `q` with a job in it.
fn with_queue(first: &str, second: &str) -> Home {
    let enter = r#"for word; do case $word in *::*) cd "${word%%::*}" ;; esac; done"#;
    let home = yearly(
        &["a"],
        &[first, second].map(|body| format!("{enter}\n{body}")),
    );
    allow_guest_settings(&home);
    home.write("a.wasm", stub::module(""));
    home.write("q/job", "work\n");
    home.write("q/deep/kept", "kept\n");
    home
}

#[test]
fn every_process_starts_from_the_same_contents_and_the_user_s_folder_is_untouched() {
    let consumes = "cat job deep/kept && ls && rm job && echo more >> deep/kept && mkdir new && echo made > new/file";
    let home = with_queue(consumes, consumes);
    home.write("expected", "work\nkept\ndeep\njob\n");
    home.run(&format!("{RUN_ON_Q} --expect expected")).exits(0);
    assert_eq!(home.sql(STATUSES), ["1.0.0,ok", "2.0.0,ok"]);
    assert_eq!(
        home.sql("SELECT count(*) FROM raw_samples WHERE status <> 'ok'"),
        ["0"]
    );
    assert_eq!(
        [home.text("q/job"), home.text("q/deep/kept")],
        ["work\n", "kept\n"]
    );
    assert!(!home.path("q/new").exists());
}

#[test]
fn a_write_of_the_same_length_is_undone_too() {
    let overwrites = "cat job && echo WORK > job";
    let home = with_queue(overwrites, overwrites);
    home.run(RUN_ON_Q).exits(0);
    assert_eq!(home.sql("SELECT DISTINCT status FROM raw_samples"), ["ok"]);
}

#[test]
fn a_link_that_leads_outside_cannot_be_written_through() {
    let home = with_queue(
        "cat out in && echo lost > out",
        "cat out in && echo lost > out",
    );
    home.write("precious", "precious\n");
    for (target, link) in [
        ("../precious", "q/out"),
        ("job", "q/in"),
        ("nowhere", "q/broken"),
        (".", "q/circle"),
    ] {
        std::os::unix::fs::symlink(target, home.path(link)).unwrap();
    }
    home.write("expected", "precious\nwork\n");
    home.run(&format!("{RUN_ON_Q} --expect expected")).exits(0);
    assert_eq!(home.text("precious"), "precious\n");
}

#[test]
fn a_link_that_leaves_a_folder_and_comes_back_leads_to_the_copy() {
    let read = "echo new > job && cat round deep/round";
    let home = with_queue(read, read);
    home.write("q/deep/.keep", "");
    for (target, link) in [("../q/job", "q/round"), ("../../q/job", "q/deep/round")] {
        std::os::unix::fs::symlink(target, home.path(link)).unwrap();
    }
    home.write("expected", "new\nnew\n");
    home.run(&format!("{RUN_ON_Q} --expect expected")).exits(0);
    assert_eq!(home.sql(STATUSES), ["1.0.0,ok", "2.0.0,ok"]);
}

#[test]
fn the_files_that_a_process_writes_are_part_of_its_answer() {
    for (second, message) in [
        (":", "it did not write the file /q/out"),
        ("echo 2 > out", "it wrote other bytes to the file /q/out"),
    ] {
        let home = with_queue("echo 1 > out", second);
        home.run(RUN_ON_Q).exits(0);
        assert_eq!(home.sql(STATUSES), ["1.0.0,ok", "2.0.0,wrong_output"]);
        assert!(home.sql("SELECT message FROM failures")[0].contains(message));
        let rows = home.json(&format!("{RUN_ON_Q} --ignore-output out$"));
        assert!(rows.iter().all(|row| row["status"] == "ok"), "{rows:?}");
    }
}

#[test]
fn a_folder_s_contents_are_part_of_a_result_s_identity() {
    let home = with_queue("cat job", "cat job");
    let series = || home.sql("SELECT count(DISTINCT series) FROM by_version");
    let run = format!("{RUN_ON_Q} --measure time");
    home.run(&run).exits(0);
    home.write("q/job", "work\n");
    home.run(&run).exits(0).tells(&["stored already"]);
    assert_eq!(series(), ["1"]);
    home.write("q/job", "forty times the work\n");
    home.run(&run).exits(0);
    assert_eq!(series(), ["2"]);
}

#[test]
fn wasmdig_s_own_files_are_no_part_of_a_folder_that_holds_them() {
    let home = with_queue("ls", "ls");
    let run = format!("{RUN_ON_Q} --db q/results.sqlite");
    home.run(&run).exits(0);
    home.run(&run).exits(0).tells(&["stored already"]);
}

#[test]
fn a_native_twin_works_on_a_copy_with_the_guest_s_arguments() {
    for (dir, argument) in [
        ("q::/q", "/q/job"),
        ("q", "q/job"),
        ("q::.", "job"),
        ("q::/", "/job"),
    ] {
        let guest = format!("echo {argument}; cat job && rm job");
        let home = with_queue(&guest, &guest);
        home.write_program("twin", "#!/bin/sh\necho \"$1\"; cat \"$1\" && rm \"$1\"\n");
        let run = format!(
            "run -r stub@1 --module a.wasm --native twin --dir {dir} --rounds 2 -- {argument}"
        );
        home.run(&run).exits(0);
        assert_eq!(
            home.sql("SELECT DISTINCT status FROM raw_samples"),
            ["ok"],
            "{dir}"
        );
        assert_eq!(home.text("q/job"), "work\n");
    }
}

#[test]
fn a_twin_that_could_reach_the_real_folder_is_refused() {
    let home = with_queue(":", ":");
    home.write_program("twin", "#!/bin/sh\n");
    let real = home.path("q");
    let run = format!(
        "run -r stub@1 --module a.wasm --native twin --dir '{}'",
        real.display()
    );
    home.run(&run)
        .exits(1)
        .tells(&["would use the real", "::data"]);
}

#[test]
fn a_twin_gets_the_copy_however_the_folder_is_named() {
    for (dir, flags) in [
        ("REAL", "-- REAL/deep/kept -oREAL/job"),
        ("REAL", "--env OUT=REAL/job -- REAL/deep/kept"),
        ("q::.", "-- deep/kept -oREAL/job"),
        ("q::.", "-- deep/kept -o/./REAL/job"),
        ("q::/q", "-- /q/deep/kept -o/q/job"),
    ] {
        let guest = "echo lost > job";
        let home = with_queue(guest, guest);
        home.write_program(
            "twin",
            "#!/bin/sh\n[ -f \"$1\" ] && echo lost > \"${OUT:-${2#-o}}\"\n",
        );
        let run =
            format!("run -r stub@1 --module a.wasm --native twin --rounds 2 --dir {dir} {flags}");
        let real = format!("'{}'", home.path("q").display());
        home.run(&run.replace("REAL", &real)).exits(0);
        assert_eq!(home.text("q/job"), "work\n", "{run}");
        assert_eq!(
            home.sql("SELECT DISTINCT status FROM raw_samples"),
            ["ok"],
            "{run}"
        );
    }
}

#[test]
fn a_wrong_answer_is_not_quoted_where_it_may_repeat_a_folder_s_contents() {
    let home = with_queue("cat job", "cat deep/kept");
    home.run(RUN_ON_Q).exits(0);
    let message = home.sql("SELECT message FROM failures").remove(0);
    assert!(message.contains("line 1 of its output differs at byte 1"));
    assert!(!message.contains("kept"), "{message}");
}
