//! What adapting makes of each shape of module. `.ci/module-runs` runs such modules.

use super::*;
use crate::suite::inspect::inspect_bytes;

const EXIT: &str = r#"(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))"#;
const MEMORY: &str = r#"(memory (export "memory") 1)"#;

fn adapted(text: &str, invoke: Option<&str>) -> Result<Option<Adapted>> {
    let adaptation = Adaptation {
        invoke,
        stub_imports: false,
    };
    adapt(&wat::parse_str(text).unwrap(), adaptation)
}

#[track_caller]
fn refusal(text: &str, invoke: Option<&str>) -> String {
    format!("{:#}", adapted(text, invoke).err().expect("it is refused"))
}

#[test]
fn until_start_keeps_the_code_and_needs_no_more() {
    let module = wat::parse_str(format!(
        r#"{EXIT} {MEMORY} (func $early) (start $early)
           (func $main (export "_start") (call $early) (call $exit (i32.const 3)))"#
    ))
    .unwrap();
    let started = until_start(&module).unwrap();
    assert!(inspect_bytes(&started).unwrap().needs.is_empty());
    let parts = Parts::read(&started).unwrap();
    let names = customs::function_names(&parts);
    let name_of = |export| names[&parts.exported_function(export).unwrap()];
    assert_eq!(parts.start, None);
    assert_eq!(name_of("_start"), "wasmdig._start");
    assert_eq!(name_of("wasmdig._start"), "main");
    assert_eq!(name_of("wasmdig.start_section"), "early");
}

#[test]
fn a_command_that_runs_everywhere_keeps_its_bytes() {
    let command = format!(r#"{EXIT} {MEMORY} (func (export "_start") (call $exit (i32.const 0)))"#);
    for more in ["", "(func $quiet) (start $quiet)"] {
        assert!(
            adapted(&format!("{command} {more}"), None)
                .unwrap()
                .is_none()
        );
    }
    let loud = "(func $loud (call $exit (i32.const 0))) (start $loud)";
    for more in [loud, r#"(func (export "_initialize"))"#] {
        assert!(
            adapted(&format!("{command} {more}"), None)
                .unwrap()
                .is_some()
        );
    }
}

#[test]
fn every_shape_becomes_a_plain_command_that_needs_no_new_feature() {
    let hooks = r#"(import "bench" "start" (func $a)) (import "bench" "end" (func $b))"#;
    let shapes = [
        (r#"(func (export "_start"))"#, None),
        (
            r#"(func (export "_start") (result f32) (f32.const 1))"#,
            None,
        ),
        ("(func $f) (start $f)", None),
        ("(func)", None),
        (r#"(memory (export "mem") 0 0) (func (export ""))"#, None),
        (
            r#"(func (export "main") (param i32 i32) (result i32) (i32.const 0)) (func (export "b"))"#,
            None,
        ),
        (
            r#"(import "env" "unused" (func (result i32))) (func (export "run"))"#,
            None,
        ),
        (
            r#"(import "env" "memory" (memory 2)) (import "env" "table" (table 1 1 funcref))
               (import "env" "base" (global i32)) (elem (global.get 0) $f)
               (data (global.get 0) "a") (func $f (export "f"))"#,
            Some("f"),
        ),
        (
            &format!(r#"{hooks} {EXIT} (func (export "_start") (call $a) (call $b))"#),
            None,
        ),
        (
            &format!(r#"{hooks} (func (export "f") (call $a) (call $b))"#),
            Some("f()"),
        ),
        (
            "(func $hidden (param f32 f64 i64) (result f64) (local.get 1))",
            Some("$hidden(-inf, nan, 1e8)"),
        ),
    ];
    for (text, invoke) in shapes {
        let bytes = adapted(text, invoke).unwrap().unwrap().bytes;
        assert!(is_plain_command(&Parts::read(&bytes).unwrap()), "{text}");
        assert!(inspect_bytes(&bytes).unwrap().needs.is_empty(), "{text}");
        inspect_bytes(&until_start(&bytes).unwrap()).unwrap();
    }
}

#[test]
fn modules_of_later_proposals_stay_valid() {
    for text in [
        r#"(memory i64 1) (func (export "f") (result i32 v128) (i32.const 1) (v128.const i64x2 1 2))"#,
        r#"(table 1 externref) (func (export "f") (result i32) (table.size))"#,
        r#"(type $s (struct)) (func (export "f") (result (ref $s)) (struct.new $s))"#,
        r#"(import "env" "tag" (tag)) (import "env" "m" (memory 1 1 shared)) (func (export "f") (throw 0))"#,
        r#"(memory 1) (memory (export "memory") 1) (func $f (export "f") (return_call $f))"#,
    ] {
        for invoke in [None, Some("f")] {
            inspect_bytes(&adapted(text, invoke).unwrap().unwrap().bytes).unwrap();
        }
    }
}

#[test]
fn the_work_is_never_guessed() {
    let two = r#"(func $s) (start $s) (func (export "a")) (func (export "b") (param i64))"#;
    assert!(refusal(two, None).contains("It exports a(), b(i64)"));
    let sized = r#"(func (export "main") (param i32))"#;
    assert!(refusal(sized, None).contains("--invoke 'main(i32)'"));
    assert!(refusal(r#"(func (export "_initialize"))"#, None).contains("no other function"));
}

#[test]
fn a_missing_import_needs_a_stub_only_if_it_can_be_called() {
    let import = r#"(import "env" "log" (func $log)) (table 1 funcref) (elem (i32.const 0) $log)"#;
    let module = |body: &str| format!(r#"{import} (func (export "f") {body})"#);
    assert!(adapted(&module(""), None).is_ok());
    for body in ["(call $log)", "(call_indirect (i32.const 0))"] {
        assert!(refusal(&module(body), None).contains("`env.log`, a missing import"));
        let stubbed = Adaptation {
            invoke: None,
            stub_imports: true,
        };
        let bytes = adapt(&wat::parse_str(module(body)).unwrap(), stubbed)
            .unwrap()
            .unwrap()
            .bytes;
        assert_eq!(
            Vec::from_iter(inspect_bytes(&bytes).unwrap().imports),
            ["fd_write"]
        );
    }
}

#[test]
fn a_call_is_checked_against_its_function() {
    let text = r#"(func (export "sum") (param i32 f32)) (func (export "wide") (param v128))"#;
    let bytes = |call| adapted(text, Some(call)).unwrap().unwrap().bytes;
    for same in ["sum(1_000, 0.5)", " sum (0x3E8,5e-1) ", "sum(1e3, .5,)"] {
        assert_eq!(bytes(same), bytes("sum(1000, 0.5)"), "{same}");
    }
    assert_eq!(bytes("sum(-1, 0)"), bytes("sum(4294967295, 0)"));
    assert_ne!(bytes("sum(1, 0)"), bytes("sum(2, 0)"));
    for (call, words) in [
        ("sum", "does not fit `sum(i32, f32)`"),
        ("sum 1 2", "write it as"),
        ("sum(1, 2", "write it as"),
        ("sun(1, 2)", "sum"),
        ("sum(4294967296, 0)", "not an i32"),
        ("sum(-2147483649, 0)", "not an i32"),
        ("sum(1.5, 0)", "not an i32"),
        ("sum(1, 1e39)", "not an f32"),
        ("wide(0)", "more than numbers"),
    ] {
        assert!(refusal(text, Some(call)).contains(words), "{call}");
    }
}
