//! `explain` on stubs that leave a few bytes as their code. `.ci/profile-runs` has real runtimes.

use std::fs;

use super::rig::{allow_guest_settings, bytes, yearly};
use crate::support::{
    home::{Home, MANIFEST},
    stub::{self, reports},
};

const EXPLAIN: &str = "explain stub@1 stub@2 --suite mine --rounds 2";
const GIVES_CODE: &str = "profile.function = '^f(\\d+)$'\nprofile.code = '{scratch}'";
/// `L1: dec eax; jne L1; ret`, and the same with `inc ecx` in the loop.
const SHORT: &str = r"printf '\377\310\165\374\303' > f0";
const LONG: &str = r"printf '\377\301\377\310\165\372\303' > f0";

/// Two releases that run these shell commands. The second takes twice as long on `slow`.
fn releases(benchmarks: &[&str], [a, b]: [&str; 2]) -> Home {
    let slow = r#"time=1000; [ "$2" = even ] || time=2000"#;
    let bodies = [
        format!("{a}\n{}", reports("1000")),
        format!("{b}\n{slow}\n{}", reports("time")),
    ];
    let home = yearly(benchmarks, &bodies);
    home.extend(GIVES_CODE);
    home
}

#[test]
fn a_named_function_is_shown_without_perf() {
    let home = releases(&["slow"], [SHORT, LONG]);
    home.run(EXPLAIN)
        .exits(1)
        .tells(&["linux-perf", "name the function to show with --function"]);
    assert!(home.sql("SELECT run_id FROM runs").is_empty());
    let named = format!("{EXPLAIN} --function _start");
    home.run(&named).exits(0).prints(&[
        "+100.0%",
        "There are no samples",
        "_start has 3 instructions on A and 4 on B. B has 1 more `inc`.",
        "Its longest inner loop has 2 instructions on A and 3 on B",
        "A longer loop may be unrolled further",
    ]);
    let row = &home.json(&named)[0];
    assert_eq!(row["b_loop_instructions"], 3);
    assert_eq!(row["code"], "different");
}

#[test]
fn a_map_is_removed_though_nothing_has_read_it() {
    let maps = r#"[ "$3" = map ] && : > /tmp/perf-$$.map && echo $$ > "$top/last""#;
    let home = releases(&["slow"], [SHORT, maps]);
    // Only the process that is to give its code gets the flag, which the stub finds in `$3`.
    home.replace(MANIFEST, r#""{args}""#, r#""{args}", "{flags}""#);
    home.extend("profile.flags = ['map']");
    home.run(&format!("{EXPLAIN} --function _start")).exits(0);
    let process: u32 = home.text("last").trim().parse().unwrap();
    assert!(!fs::exists(format!("/tmp/perf-{process}.map")).unwrap());
}

#[test]
fn samples_choose_the_benchmark_and_the_function() {
    // The stub `perf` gives the process's id to its hits, and the stub runtime says where they are.
    let sampled = |code: &str, size: u32, hits: u32| {
        format!(
            "{code}; [ \"$SAMPLED\" ] && {{ echo '1000 {size} f0' > /tmp/perf-$$.map; i=0; \
             while [ $i -lt {hits} ]; do echo \"$$/$$ 1.0: 1002\"; i=$((i+1)); done > \"$SAMPLED\"; }}"
        )
    };
    let home = releases(
        &["even", "slow"],
        [&sampled(SHORT, 5, 10), &sampled(LONG, 7, 20)],
    );
    let perf = format!(
        "#!/bin/sh\nexport SAMPLED='{}'\n[ $1 = script ] && exec cat \"$SAMPLED\"\n\
         while [ \"$1\" != -- ]; do shift; done; shift; exec \"$@\"\n",
        home.path("hits").display()
    );
    home.write_program("tools/perf", &perf);
    home.run(EXPLAIN).exits(0).prints(&[
        "The benchmark slow shows it best: +100.0%",
        "The function that changed most is _start",
        "Its hottest loop has 2 instructions on A and 3 on B",
        "20 samples on A and 40 on B",
    ]);
}

#[test]
fn code_that_is_the_same_or_missing_is_called_so() {
    let padded = r"printf '\220\377\310\165\374\303' > f0";
    for (second, phrase) in [
        (padded, "_start is the same code, placed differently"),
        (":", "B gave no code for _start"),
        (
            r"printf '\006\303' > f0",
            "B could not be decoded at 1 place",
        ),
    ] {
        releases(&["slow"], [SHORT, second])
            .run(&format!("{EXPLAIN} --function _start"))
            .exits(0)
            .prints(&[phrase]);
    }
}

#[test]
fn a_damaged_file_or_a_failed_side_is_an_error() {
    for (second, phrase) in [
        (
            r"printf '\177ELF' > f0",
            "cannot read the machine code in f0",
        ),
        ("echo oops >&2; exit 9", "no benchmark ran on both sides"),
    ] {
        releases(&["slow"], [SHORT, second])
            .run(&format!("{EXPLAIN} --function _start"))
            .exits(1)
            .tells(&[phrase]);
    }
}

#[test]
fn what_cannot_be_explained_is_refused_before_it_is_measured() {
    let home = releases(&["even", "slow"], [SHORT, LONG]);
    home.write("full/notes.txt", "mine");
    let one = format!("{EXPLAIN} --bench slow");
    for (line, status, phrase) in [
        (
            format!("{EXPLAIN} --function f"),
            2,
            "--bench from even, slow",
        ),
        (
            format!("{one} --function start"),
            1,
            "Did you mean `_start`?",
        ),
        (format!("{one} --measure size"), 2, "leave out --measure"),
        (format!("{one} -o full"), 2, "neither new nor an empty"),
        (format!("{one} -o full/notes.txt"), 2, "neither new nor"),
        (one.replace("stub@1", "native"), 2, "a native build cannot"),
    ] {
        home.run(&line).exits(status).tells(&[phrase]);
    }
    home.extend("[[recipe]]\nversions = '>=2'\nprofile.unsupported = 'it only interprets'");
    home.run(&one)
        .exits(1)
        .tells(&["cannot explain stub@2.0.0:default: it only interprets"]);
    assert!(home.sql("SELECT run_id FROM runs").is_empty());
    assert_eq!(home.text("full/notes.txt"), "mine");
}

#[test]
fn two_builds_say_where_their_wasm_differs_and_what_was_not_compared() {
    // `mov rax, [rip+0x1000]; ret`, for the functions 0 and 1.
    let code = r"printf '\110\213\005\000\020\000\000\303' > f0; printf '\110\213\005\000\020\000\000\303' > f1";
    let home = releases(&["slow"], [code, code]);
    let memory = r#"(memory (export "memory") 1)"#;
    let start = r#"(func (export "_start")"#;
    home.write("old.wat", format!("(module {memory} (func nop) {start}))"));
    home.write(
        "new.wat",
        format!("(module {memory} (func return) (func nop) {start} nop))"),
    );
    let line = "explain old.wat new.wat -r stub@1 --timing protocol --rounds 2 --function";
    home.run(&format!("{line} function[0]")).exits(0).prints(&[
        "function[0] is the same code on both sides: 2 instructions. Its constants at `data` were not",
        "The modules differ in the Wasm code of _start.",
    ]);
    // A function has one name, which is not its index if it has another.
    home.run(&format!("{line} function[1]"))
        .exits(1)
        .tells(&["unknown function"]);
}

/// The lines of a report that are commands.
fn commands(report: &str) -> Vec<&str> {
    let lines = report.lines();
    lines.filter_map(|it| it.strip_prefix("    ")).collect()
}

#[test]
fn the_commands_of_a_report_run_in_its_folder() {
    let home = releases(&["slow"], [SHORT, LONG]);
    home.write("work/app.wasm", stub::module("app"));
    let module = home.path("work/app.wasm");
    home.run(&format!(
        "explain stub@1 stub@2 --module '{}' --timing protocol --rounds 2 --function _start -o bug",
        module.display()
    ))
    .exits(0);
    fs::remove_file(module).unwrap();
    assert!(home.text("bug/b.asm").contains("inc ecx"));
    home.write_program("tools/stub", "#!/bin/sh\ntest -s \"$1\" && echo ran\n");
    let report = home.text("bug/README.md");
    let expected = ["4 on B", "ran", "ran"];
    assert_eq!(commands(&report).len(), expected.len());
    for (command, phrase) in commands(&report).into_iter().zip(expected) {
        let script = format!("cd bug && {}", command.replacen("wasmdig", "\"$0\"", 1));
        let output = home.shell(&script).output().unwrap();
        let stdout = String::from_utf8_lossy(&output.stdout);
        assert!(stdout.contains(phrase), "{command}: {output:?}");
    }
}

#[test]
fn a_report_holds_nothing_private() {
    let home = releases(&["slow"], [SHORT, LONG]);
    allow_guest_settings(&home);
    let top = home.path("").display().to_string();
    let text = format!(
        r#"(module (@custom ".debug_str" "{top}") (memory (export "memory") 1) (func $own (export "_start")))"#
    );
    home.write("client/app.wat", text);
    home.write("client/in.txt", "Hq7xPw2mZt9K");
    home.write("client/data/file", "");
    home.run(&format!(
        "explain stub@1 stub@2:mine --variant 'stub:mine=KEY=Vb3nQz8rLw5T' --module '{top}client/app.wat' \
         --timing protocol --rounds 2 --function own -o bug --env TOKEN=Zx81kQp0Yw4R \
         --stdin '{top}client/in.txt' --dir '{top}client/data::/data' -- --password swordfish"
    ))
    .exits(0);
    let report = home.text("bug/README.md");
    assert!(!report.contains("#id="), "{report}");
    assert!(report.contains("TOKEN=<TOKEN>") && report.contains("stands for something private"));
    for entry in fs::read_dir(home.path("bug")).unwrap() {
        let name = format!("bug/{}", entry.unwrap().file_name().display());
        let content = String::from_utf8_lossy(&bytes(&home, &name)).into_owned();
        let folder = top.trim_end_matches('/');
        for private in [folder, "client", "Hq7x", "Vb3n", "Zx81", "swordfish"] {
            assert!(
                !content.contains(private),
                "{name} has {private}:\n{content}"
            );
        }
    }
    assert!(bytes(&home, "bug/module.wasm").ends_with(b"own"));
}

#[test]
fn compare_and_bisect_end_with_an_explain_that_runs() {
    let home = releases(&["even", "slow"], [SHORT, LONG]);
    let compared = home.run("compare stub@1 stub@2 --suite mine --rounds 2");
    let bisected = home.run("bisect stub --from 1 --to 2 --suite mine --rounds 2");
    let command =
        "explain stub@1.0.0:default stub@2.0.0:default --bench=slow --suite mine --rounds 2";
    assert!(
        compared.stderr.trim_end().ends_with(command),
        "{}",
        compared.stderr
    );
    assert!(
        bisected.stdout.trim_end().ends_with(command),
        "{}",
        bisected.stdout
    );
    home.run(&format!("{command} --function _start")).exits(0);

    let unchanged = home.run("compare stub@1 stub@2 --suite mine --rounds 2 --bench even");
    assert!(!unchanged.stderr.contains("explain"));
}
