//! Users' own modules: what they are given, how they are timed, and what is refused.

use super::rig::*;
use crate::support::stub::{
    reports, {self},
};

const OWN: &str = "run -r stub --module manifests/suites/mine/a.wasm --rounds 2";

fn program(parts: &str) -> Vec<u8> {
    wat::parse_str(format!(r#"(module {parts} (func (export "_start")))"#)).unwrap()
}

#[test]
fn odd_paths_and_arguments_arrive_whole_through_a_compile_step() {
    let home = single(r#"printf '%s\n' "$2" "$3" "${4#*::}" "$5"; cat "${4%::*}/in put" -"#);
    compile_ahead(&home, r#"cp "$1" "$2""#);
    allow_guest_settings(&home);
    home.write("基准 #1/my bench's {name}.wasm", stub::module(""));
    home.write("基准 #1/in put", "from stdin\n");
    home.write(
        "基准 #1/out put",
        "$(touch x) {name}\n\n/da ta\nGRÜSSE=a=b {c}\nfrom stdin\nfrom stdin\n",
    );
    let files = r#"--module "基准 #1/my bench's {name}.wasm" --stdin '基准 #1/in put' --expect '基准 #1/out put'"#;
    home.run(&format!("run -r stub --rounds 2 {files} --dir '基准 #1::/da ta' --env 'GRÜSSE=a=b {{c}}' -- '$(touch x) {{name}}' ''")).exits(0);
    assert_eq!(
        home.sql("SELECT DISTINCT benchmark, status FROM results"),
        ["my bench's {name},ok"]
    );
}

#[test]
fn a_module_newer_than_the_runtime_is_unsupported_and_the_rest_proceeds() {
    let home = yearly(&["a", "b", "c"], &[reports("2000")]);
    // The probe for reference types is the only module with `ref.null func` and then `ref.is_null`.
    home.write("opcodes", [0xd0, 0x70, 0xd1]);
    compile_ahead(
        &home,
        r#"if LC_ALL=C grep -qF -f "$top/opcodes" "$1"; then echo 'unknown opcode 0xd0' >&2; exit 1; fi; cp "$1" "$2""#,
    );
    home.write(
        "manifests/suites/mine/b.wasm",
        program("(func (drop (ref.null func)))"),
    );
    home.run(RUN)
        .exits(0)
        .prints(&["unsupported in b", "2 of 3"]);
    assert_eq!(
        home.sql(
            "SELECT status, needs, message FROM results WHERE runtime = 'stub' AND benchmark = 'b'"
        ),
        [
            r#"unsupported,"call_indirect_overlong, reference_types",the module needs reference_types: exit status 1: unknown opcode 0xd0"#
        ]
    );
    assert_eq!(
        home.sql("SELECT feature FROM feature_support WHERE NOT supported"),
        ["reference_types"]
    );
}

#[test]
fn what_is_no_wasi_program_is_named_before_any_download_or_timing() {
    let (home, whole) = (plain(), stub::module("some data"));
    let calling = |module: &str, name: &str| {
        let text =
            format!(r#"(import "{module}" "{name}" (func)) (func (export "_start") call 0)"#);
        wat::parse_str(text).unwrap()
    };
    let cases = [
        (
            b"\0asm\x0d\0\x01\0".to_vec(),
            "a component that does not export",
        ),
        (whole[..whole.len() - 3].to_vec(), "a truncated module"),
        (whole[..6].to_vec(), "a truncated module"),
        (whole[..2].to_vec(), "a truncated module"),
        (b"int main() {}".to_vec(), "a text file"),
        (b"(module\n(fun))".to_vec(), ":2:2"),
        (Vec::new(), "it is empty"),
        (b"\x7fELF\x02\x01".to_vec(), "a native program"),
        (b"version https://git-lfs".to_vec(), "git lfs pull"),
        (calling("env", "now"), "`env.now`, a missing import"),
        (
            calling("wasi_snapshot_preview1", "sock_open"),
            "sock_open`, a missing import",
        ),
        (wat::parse_str("(module)").unwrap(), "exports no `_start`"),
        (
            wat::parse_str(r#"(module (memory (export "_start") 1))"#).unwrap(),
            "exports no `_start`",
        ),
    ];
    for (bytes, words) in cases {
        home.write("bad.wasm", bytes);
        home.run("run -r stub --module bad.wasm")
            .exits(1)
            .tells(&["cannot use bad.wasm", words]);
    }
    home.run("run -r stub --module gone.wasm")
        .exits(1)
        .tells(&["there is no file gone.wasm"]);
    assert!(
        home.server
            .take_requests()
            .iter()
            .all(|request| !request.path.contains("download"))
    );
    assert_eq!(home.sql("SELECT count(*) FROM runs"), ["0"]);
}

#[test]
fn the_reference_is_the_oldest_release_that_can_run_the_module() {
    let home = yearly(&["a"], &["4000", "3000", "1500"].map(reports));
    home.extend("[[recipe]]\nversions = '<2.0.0'\nfeatures = ['simd128']\nunsupported = 'SIMD came in 2.0.0'");
    home.write("x.wasm", program("(func (drop (v128.const i64x2 0 0)))"));
    let own = "backfill 2024..2026 -r stub --module x.wasm --timing protocol --rounds 2";
    home.run(own)
        .exits(0)
        .prints(&["over that of stub@2.0.0", "SIMD came in 2.0.0", "0.500×"]);
}

#[test]
fn wrong_output_has_no_time_and_names_the_line() {
    let home = single("echo one; echo two");
    home.write("expected", "one\nthree\n");
    home.run(&format!("{OWN} --expect expected"))
        .exits(1)
        .prints(&["wrong output", "line 2 of its output is `two`, not `three`"]);
    home.write("expected", "\u{feff}one\r\ntwo\r\n");
    home.run(&format!("{OWN} --expect expected")).exits(0);
    home.run(OWN).exits(0).tells(&["without --expect"]);
}

#[test]
fn a_changed_input_or_variable_is_measured_anew() {
    let home = single(&format!("read time\n{}", reports("time * ${2#N=}")));
    allow_guest_settings(&home);
    for (input, factor, time) in [
        ("2000\n", 1, "2.00 µs"),
        ("3000\n", 1, "3.00 µs"),
        ("3000\n", 2, "6.00 µs"),
    ] {
        home.write("input", input);
        home.run(&format!(
            "{OWN} --timing protocol --stdin input --env N={factor}"
        ))
        .exits(0)
        .prints(&[time]);
    }
}

#[test]
fn what_a_recipe_cannot_give_a_guest_is_unsupported() {
    let home = plain();
    home.run(&format!("{OWN} --dir ."))
        .exits(1)
        .prints(&["unsupported", "no way to preopen a folder"]);
    home.run(&format!("{OWN} --env A=1"))
        .exits(1)
        .prints(&["unsupported", "no way to set a guest's variable"]);
    home.run(&format!("{OWN} --dir gone"))
        .exits(1)
        .tells(&["preopens gone, which is not a folder"]);
}

#[test]
fn a_pattern_takes_the_last_time_printed_in_its_unit() {
    let home = single("echo 'took 99.5 ms'; echo \"took $2 ms\"");
    let timed = format!("{OWN} --timing pattern --pattern 'took (.*) ms' --unit ms --");
    home.run(&format!("{timed} 12.5"))
        .exits(0)
        .prints(&["12.5 ms"]);
    for odd in ["1,250", "NaN", "-3.5", "inf"] {
        home.run(&format!("{timed} {odd}"))
            .exits(1)
            .prints(&["not a plain number"]);
    }
    home.run(&format!("{OWN} --pattern 'spent (.*)' --unit ms"))
        .exits(1)
        .prints(&["does not match the pattern", "took 99.5 ms"]);
}

#[test]
fn flags_that_would_time_something_else_are_refused() {
    let home = plain();
    for (flags, words) in [
        ("--timing pattern", "--pattern"),
        ("--pattern '(.*)'", "--unit"),
        ("--pattern 'took .*' --unit ms", "group"),
        (
            "--timing process --pattern '(.*)' --unit ms",
            "--timing pattern",
        ),
        ("--module manifests/suites/mine/a.wasm", "given twice"),
        ("--native a --native b", "one --native for each --module"),
        ("--env NAME", "NAME=VALUE"),
    ] {
        home.run(&format!("{OWN} {flags}")).exits(2).tells(&[words]);
    }
}

#[test]
fn a_native_twin_is_the_reference_and_modules_of_one_name_stay_apart() {
    let home = single(&format!(
        "time=2000; grep -q new \"$1\" && time=8000\n{}",
        reports("time")
    ));
    ["old", "new"]
        .iter()
        .for_each(|age| home.write(&format!("{age}/app.wasm"), stub::module(age)));
    let twin = "--native manifests/suites/mine/native";
    let both = format!(
        "run -r stub --rounds 2 --timing protocol --module old/app.wasm {twin} --module new/app.wasm {twin}"
    );
    home.run(&both)
        .exits(0)
        .prints(&["over that of native", "4.00×"]);
    let each = "SELECT benchmark, round(slowdown, 6) FROM by_benchmark WHERE runtime = 'stub'";
    assert_eq!(home.sql(each), ["new/app,8.0", "old/app,2.0"]);
}

#[cfg(target_os = "linux")]
#[test]
fn checked_output_that_is_written_without_blocking_arrives_whole() {
    let home = single(r#"dd if="$top/expected" bs=900000 oflag=nonblock 2>/dev/null"#);
    home.write("expected", "a line\n".repeat(100_000));
    home.run(&format!("{OWN} --expect expected"))
        .exits(0)
        .prints(&["stub 1.0.0 is at 1.00×"]);
}

#[test]
fn an_exit_status_can_be_the_expected_answer() {
    let home = yearly(&["a"], &["exit 42", "exit 0", "exit 41"]);
    home.run(&format!("{OWN} -r stub@1,stub@2 --expect-status 42"))
        .exits(0)
        .prints(&["its exit status is 0, not 42"]);
    assert_eq!(
        home.sql("SELECT status FROM by_version"),
        ["ok", "wrong_output", "crash"]
    );
}

#[test]
fn a_module_in_the_text_format_is_assembled_however_it_was_saved() {
    let home = single(r#"[ "$(head -c 4 "$1" | tr -d '\000')" = asm ]"#);
    let text = ";; Does nothing.\n(module (func (export \"_start\")))\n";
    for saved in [
        text.to_owned(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
    ] {
        home.write("app.wat", saved);
        home.run("run -r stub --module app.wat --rounds 2").exits(0);
    }
    assert_eq!(home.sql("SELECT count(*) FROM runs"), ["1"]);
}
