//! Runtimes that misbehave as processes.

use std::time::Duration;

use super::rig::*;
use crate::support::{
    forge,
    home::{Home, Ran},
    stub::{
        reports, {self},
    },
};

const OUTCOMES: &str =
    "SELECT DISTINCT benchmark, status, ns_per_op FROM results WHERE runtime = 'stub' ORDER BY 1";

#[test]
fn a_busy_program_is_retried_outside_the_timed_interval() {
    let home = plain();
    home.run(RUN).exits(0);
    let writer = std::fs::File::options()
        .append(true)
        .open(home.path("manifests/suites/mine/native"))
        .unwrap();
    let mut running = Running::start(home.command(&format!("{RUN} --again")));
    running.until_it_says("measuring");
    std::thread::sleep(Duration::from_millis(200));
    drop(writer);
    running.finish().exits(0);
    assert_eq!(
        home.sql("SELECT status, count(*) FROM results WHERE runtime = 'native'"),
        ["ok,4"]
    );
}

#[test]
fn a_reinstall_leaves_a_running_benchmark_alone() {
    let home = single(&format!("{HOLD}\n{}", reports("2000")));
    let running = Running::held(&home, RUN);
    let program =
        std::path::PathBuf::from(home.json("install -r stub")[0]["path"].as_str().unwrap());
    let receipt = program
        .ancestors()
        .map(|folder| folder.join("receipt.json"))
        .find(|file| file.exists())
        .unwrap();
    std::fs::remove_file(&receipt).unwrap();
    home.run("install -r stub").exits(0);
    assert!(receipt.exists());
    remove(&home, "hold");
    running.finish().exits(0);
    assert_eq!(home.sql(OUTCOMES), ["a,ok,2000.0"]);
}

#[test]
fn a_binary_that_will_not_load_is_one_failure_that_names_the_library() {
    let home = plain();
    let complaints = [
        ("error while loading shared libraries: libtinfo.so.5", 127),
        (
            "error while loading shared libraries: libcrypto.so.1.1",
            127,
        ),
        ("version GLIBC_2.34 not found", 1),
    ];
    let broken =
        complaints.map(|(text, status)| format!("#!/bin/sh\necho '{text}' >&2; exit {status}\n"));
    let scripts = broken.into_iter().chain([
        "#!/no/such/loader\n".to_owned(),
        stub::script(&reports("2000")),
    ]);
    let release = |(script, major): (String, u32)| {
        forge::stub_release(&home.server, &format!("{major}.0.0"), "2024-01-10", &script)
    };
    forge::list(
        &home.server,
        &scripts.zip(1..).map(release).collect::<Vec<_>>(),
    );
    home.suite(&["a", "b", "c"]);
    let all = "backfill 2024 --every release -r stub --suite mine --rounds 2";
    home.run(all).exits(0).prints(&[
        "libtinfo.so.5",
        "libcrypto.so.1.1",
        "GLIBC_2.34",
        "2.00×",
        "all 3 benchmarks",
    ]);
    home.run(all).exits(0).tells(&["stored already"]);
    assert_eq!(
        home.sql("SELECT status, count(*), count(benchmark) FROM failures GROUP BY 1"),
        ["cannot_start,4,0"]
    );
    home.run("run -r stub@1 --suite mine")
        .exits(1)
        .prints(&["libtinfo.so.5"])
        .tells(&["nothing could be measured"]);
}

#[test]
fn a_timeout_ends_the_whole_group_and_is_never_a_time() {
    let home = single(r#"trap '' TERM; sleep 600 & echo $! $$ >> "$top/pids"; wait"#);
    home.run(&format!("{RUN} --timeout 1"))
        .exits(1)
        .prints(&["timed out after", "--timeout allows longer"]);
    assert_eq!(
        home.text("pids").lines().count(),
        4,
        "two tries for the figure, and two for the control"
    );
    all_end(&home);
    assert_eq!(home.sql(OUTCOMES), ["a,timeout,"]);
}

#[test]
fn a_child_that_outlives_the_runtime_is_ended_and_not_awaited() {
    let home = single(&format!(
        "sleep 600 & echo $! >> \"$top/pids\"\n{}",
        reports("2000")
    ));
    home.run(RUN).exits(0);
    all_end(&home);
    assert_eq!(home.sql(OUTCOMES), ["a,ok,2000.0"]);
}

#[test]
fn a_longer_timeout_measures_again_what_timed_out() {
    let home = single(&format!("{HOLD}\n{}", reports("2000")));
    home.write("hold", "");
    home.run(&format!("{RUN} --timeout 0.2")).exits(1);
    remove(&home, "hold");
    home.run(&format!("{RUN} --timeout 0.2"))
        .exits(1)
        .prints(&["timeout"]);
    home.run(RUN).exits(0).prints(&["2.00×"]);
}

#[test]
fn a_flood_of_output_neither_blocks_nor_is_kept() {
    let flood = "echo first >&2; head -c 1048576 /dev/zero | tr '\\0' e >&2; echo last >&2";
    let gigabyte = r#"if mkdir "$top/once"; then dd if=/dev/zero bs=1048576 count=1024 2> /dev/null; echo; fi"#;
    let home = yearly(
        &["a", "b"],
        &[format!(
            "{flood}\n[ $2 = a ] || exit 1\n{gigabyte}\n{}",
            reports("2000")
        )],
    );
    // With half a gigabyte of data memory, keeping the flood would fail.
    home.run_under("ulimit -d 524288", "run -r stub --suite mine --rounds 1")
        .exits(0);
    assert_eq!(home.sql(OUTCOMES), ["a,ok,2000.0", "b,crash,"]);
    assert_eq!(
        home.sql("SELECT message LIKE '%first%[…]%last', length(message) < 2000 FROM failures"),
        ["1,1"]
    );
    assert!(bytes(&home, DB).len() < 1 << 20);
}

#[test]
fn endless_output_still_times_out_and_endless_batches_are_refused() {
    let many = "yes '@wasmdig batch 1000 2000000' | head -n 30000; echo '@wasmdig done'";
    let home = yearly(&["a", "b"], &[format!("[ $2 = a ] && exec yes\n{many}")]);
    home.run("run -r stub --suite mine --rounds 1 --bench a --timeout 0.3")
        .exits(1)
        .prints(&["timed out"]);
    home.run("run -r stub --suite mine --rounds 1 --bench b")
        .exits(1)
        .prints(&["limit of 20000 protocol lines"]);
}

#[test]
fn a_failed_guest_has_no_time_whatever_the_exit_status() {
    let (batch, good) = ("echo '@wasmdig batch 1000 2000000'", reports("2000"));
    let cases = [
        (
            "announced",
            format!("echo '@wasmdig fail 2 + 2 is 5'; {good}"),
            "wrong_output",
            "2 + 2 is 5",
        ),
        ("exits", format!("{good}; exit 7"), "crash", "exit status 7"),
        (
            "garbled",
            format!("echo '@wasmdig batch 10 NaN'; {good}"),
            "wrong_output",
            "not a line of the protocol",
        ),
        (
            "signalled",
            format!("{good}; kill -s SEGV $$"),
            "crash",
            "SIGSEGV",
        ),
        (
            "traps",
            format!("{batch}; echo 'wasm trap: unreachable' >&2"),
            "crash",
            "wasm trap: unreachable",
        ),
    ];
    let arms: String = cases
        .iter()
        .map(|(name, body, ..)| format!("{name}) {body};;\n"))
        .collect();
    let home = yearly(
        &cases.each_ref().map(|case| case.0),
        &[format!("case $2 in\n{arms}esac")],
    );
    home.run(RUN).exits(1).tells(&["nothing could be measured"]);
    for (name, _, status, words) in cases {
        let query = format!(
            "SELECT status, instr(message, '{words}') > 0 FROM failures WHERE benchmark = '{name}'"
        );
        assert_eq!(home.sql(&query), [format!("{status},1")], "{name}");
    }
    assert_eq!(
        home.sql("SELECT count(ns_per_op) FROM results WHERE runtime = 'stub'"),
        ["0"]
    );
}

#[test]
fn peak_memory_is_each_process_s_own() {
    let body = format!(
        "[ $2 = big ] && dd if=/dev/zero of=/dev/null bs=209715200 count=1\n{}",
        reports("2000")
    );
    let home = yearly(&["big", "small"], &[body]);
    // A module is read whole, which takes wasmdig's own peak far above the small stub's.
    let mut module = stub::module("");
    module.extend([0, 0x80, 0x80, 0x80, 0x30]);
    module.resize(module.len() + (0x30 << 21), 0);
    home.write("manifests/suites/mine/small.wasm", module);
    home.run(RUN).exits(0);
    let mib = |which: &str, name: &str| {
        number(
            &home,
            &format!(
                "SELECT {which}(max_rss_kib) / 1024 FROM results WHERE runtime = 'stub' AND benchmark = '{name}'"
            ),
        )
    };
    let (big, small) = (mib("min", "big"), mib("max", "small"));
    assert!(
        (150.0..600.0).contains(&big) && small < 50.0,
        "{big} MiB and {small} MiB"
    );
}

#[test]
fn a_twin_that_is_no_program_for_this_machine_is_not_read_by_a_shell() {
    let home = single(&reports("2000"));
    home.write_program("manifests/suites/mine/native", &reports("1000"));
    home.run(RUN)
        .exits(1)
        .tells(&["Exec format error", "a program for this machine"]);
}

#[test]
fn the_user_s_environment_stays_out_and_the_child_s_is_recorded() {
    let home = single(&format!("env > \"$top/env\"\n{}", reports("2000")));
    home.extend("env = { STUB_LIBRARIES = '{install}/lib' }");
    let leaks = [
        ("NODE_OPTIONS", "--jitless"),
        ("WASMTIME_NEW_CLI", "0"),
        ("LD_LIBRARY_PATH", "other"),
        ("GH_TOKEN", "secret"),
    ];
    Ran::from(home.command(RUN).envs(leaks).output().unwrap()).exits(0);
    let seen = home.text("env");
    let names = seen.lines().filter_map(|line| line.split('=').next());
    let mut names: Vec<&str> = names
        .filter(|name| !["PWD", "OLDPWD", "SHLVL", "_"].contains(name))
        .collect();
    names.sort_unstable();
    assert_eq!(names, ["HOME", "LANG", "PATH", "STUB_LIBRARIES", "TMPDIR"]);
    let stored = "SELECT DISTINCT key FROM results, json_each(environment) WHERE runtime = 'stub' ORDER BY 1";
    assert_eq!(home.sql(stored), names);
}

#[test]
fn a_process_that_announces_a_fallback_has_no_time() {
    let home = yearly(
        &["a"],
        &[
            reports("2000"),
            format!(
                "echo 'falling back to the interpreter' >&2; {}",
                reports("200000")
            ),
        ],
    );
    home.extend("fallback_output = ['falling back']");
    home.run(RUN_BOTH)
        .exits(0)
        .prints(&["did not use the mode asked for"]);
    assert_eq!(
        home.sql("SELECT version, mode, status, slowdown > 0 FROM by_version"),
        ["1.0.0,default,ok,1", "2.0.0,default,unsupported,"]
    );
}

#[test]
fn a_runtime_never_finds_a_cache_of_its_own() {
    let cached = r#"if [ -e "$HOME/.cache/code" ] || [ -e "$TMPDIR/code" ] || [ -e code ]; then time=1000; else time=2000; fi"#;
    let home = single(&format!(
        "{cached}; mkdir -p \"$HOME/.cache\"; touch \"$HOME/.cache/code\" \"$TMPDIR/code\" code\n{}",
        reports("time")
    ));
    std::fs::create_dir(home.path("user")).unwrap();
    Ran::from(
        home.command(RUN)
            .env("HOME", home.path("user"))
            .output()
            .unwrap(),
    )
    .exits(0);
    assert_eq!(
        home.sql("SELECT DISTINCT ns_per_op FROM all_results WHERE runtime = 'stub'"),
        ["2000.0"]
    );
    assert_eq!(home.path("user").read_dir().unwrap().count(), 0);
}

/// Two releases that each refuse what another compiled.
fn compilers(compile: &str) -> Home {
    let body = |time| format!("grep -qF \"$0\" \"$1\" || exit 9\n{}", reports(time));
    let home = yearly(&["a", "b"], &[body("2000"), body("3000")]);
    home.write("manifests/suites/mine/b.wasm", stub::module("second"));
    compile_ahead(
        &home,
        &format!(
            "{compile}\ngrep -q probe \"$1\" || echo >> \"$top/compiled\"; cat \"$1\" > \"$2\"; echo \"$3\" >> \"$2\""
        ),
    );
    home
}

#[test]
fn compiled_code_is_made_once_per_release_module_and_placement() {
    let home = compilers("");
    home.run(RUN_BOTH).exits(0);
    home.run(&format!("{RUN_BOTH} --again"))
        .exits(0)
        .prints(&["2.00×", "3.00×"]);
    assert_eq!(home.text("compiled").lines().count(), 4 * 3);
    assert_eq!(
        home.sql("SELECT benchmarks, compile_ns > 0, size_bytes > 0 FROM by_version"),
        ["2,1,1", "2,1,1"]
    );
    home.extend("flags = ['-O3']");
    home.run(RUN_BOTH).exits(0);
    assert_eq!(home.text("compiled").lines().count(), 8 * 3);
}

#[test]
fn a_compiler_that_fails_or_writes_nothing_is_a_compile_error() {
    for (compile, words) in [
        ("echo 'out of registers' >&2; exit 1", "out of registers"),
        ("exit 0", "wrote nothing"),
    ] {
        let home = compilers(&format!("if grep -q second \"$1\"; then {compile}; fi"));
        home.run(RUN)
            .exits(0)
            .prints(&["compile error in b", "1 of 2"]);
        assert_eq!(
            home.sql(&format!(
                "SELECT benchmark FROM failures WHERE instr(message, '{words}')"
            )),
            ["b"]
        );
    }
}

#[test]
fn a_guest_that_only_speaks_of_a_full_disk_has_crashed() {
    let body = "[ $2 = b ] && echo 'expected ENOSPC: No space left on device' >&2 && exit 1";
    let home = yearly(&["a", "b"], &[format!("{body}\n{}", reports("2000"))]);
    home.run(RUN).exits(0).prints(&["2.00×", "crash in b"]);
    assert_eq!(home.sql(OUTCOMES), ["a,ok,2000.0", "b,crash,"]);
}

#[test]
fn a_runtime_s_words_cannot_drive_the_terminal() {
    let home = single(r"printf '\033[2Jwiped\377\n' >&2; exit 1");
    let ran = home.run(RUN).exits(1).prints(&["wiped"]);
    assert!(!format!("{}{}", ran.stdout, ran.stderr).contains('\u{1b}'));
}

#[test]
fn each_process_has_an_empty_scratch_folder_that_is_gone_afterwards() {
    let body = r#"[ "$3" = "$HOME::/scratch" ] && [ -z "$(ls -A)" ] || exit 1; mkdir -p deep/er; : > deep/er/file; : > .hidden"#;
    let home = single(&format!(
        "{body}; echo \"$PWD\" > \"$top/scratch\"\n{}",
        reports("2000")
    ));
    allow_guest_settings(&home);
    extend_suite(&home, "scratch = true");
    home.run(&format!("{RUN} --copies 2")).exits(0);
    assert_eq!(home.sql("SELECT DISTINCT status FROM all_results"), ["ok"]);
    assert!(!std::path::Path::new(home.text("scratch").trim()).exists());
    assert_eq!(home.path("cache/staging").read_dir().unwrap().count(), 0);
}

#[test]
fn a_stored_message_does_not_say_where_the_cache_is() {
    let complain = "if grep -q second \"$1\"; then echo \"cannot load $1\" >&2; exit 1; fi";
    let crashing = yearly(&["a", "b"], &[format!("{complain}\n{}", reports("2000"))]);
    crashing.write(
        "manifests/suites/mine/b.wasm",
        crate::support::stub::module("second"),
    );
    for home in [crashing, compilers(complain)] {
        home.run(RUN).exits(0);
        assert_eq!(
            home.sql("SELECT benchmark FROM failures WHERE instr(message, 'cannot load cache/')"),
            ["b"]
        );
    }
}
