//! What adapting makes of each shape of module. `.ci/module-runs` runs such modules, and
//! `.ci/adapt-runs` runs generated ones both adapted and untouched.

use super::{call::Call, *};
use crate::{
    model::{digest::Sha256, feature::Feature},
    suite::inspect::inspect_bytes,
};

const EXIT: &str = r#"(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))"#;
const MEMORY: &str = r#"(memory (export "memory") 1)"#;

fn adapted(text: &str, invoke: Option<&str>) -> Result<Option<Adapted>> {
    let adaptation = Adaptation {
        invoke,
        ..Adaptation::default()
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
fn an_object_that_a_call_returns_is_kept_so_that_no_jit_leaves_its_work_out() {
    for (result, value, is_kept) in [
        ("(ref $box)", "(struct.new $box)", true),
        ("i31ref", "(ref.i31 (i32.const 1))", true),
        ("(ref null $call)", "(ref.null $call)", false),
        ("externref", "(ref.null extern)", false),
    ] {
        let text = format!(
            r#"(type $box (struct)) (type $call (func)) (func (export "f") (result {result}) {value})"#
        );
        let module = adapted(&text, Some("f")).unwrap().unwrap().bytes;
        inspect_bytes(&module).unwrap();
        let globals = Parts::read(&module).unwrap().defined_globals;
        let holds_reference = globals
            .iter()
            .any(|one| one.ty.content_type.is_reference_type());
        assert_eq!(holds_reference, is_kept, "{result}");
    }
}

#[test]
fn counting_the_lengths_of_bulk_instructions_keeps_a_module_valid() {
    let text = r#"(memory $wide i64 1) (memory $narrow (export "memory") 1) (table i64 1 funcref)
        (type $bytes (array (mut i8))) (data $text "a")
        (func (export "f")
          (memory.fill $wide (i64.const 0) (i32.const 0) (i64.const 1))
          (memory.copy $wide $wide (i64.const 0) (i64.const 0) (i64.const 1))
          (memory.copy $wide $narrow (i64.const 0) (i32.const 0) (i32.const 1))
          (memory.init $wide $text (i64.const 0) (i32.const 0) (i32.const 1))
          (table.fill (i64.const 0) (ref.null func) (i64.const 1))
          (drop (array.new_default $bytes (i32.const 1))))"#;
    let adaptation = Adaptation {
        invoke: Some("f"),
        ..Adaptation::default()
    };
    let check = sameness_check(&wat::parse_str(text).unwrap(), adaptation);
    inspect_bytes(&check.unwrap().unwrap()).unwrap();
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
            let command = adapted(text, invoke).unwrap().unwrap().bytes;
            inspect_bytes(&command).unwrap();
            inspect_bytes(&watch::watched(&command, false).unwrap()).unwrap();
        }
        let adaptation = Adaptation {
            invoke: Some("f"),
            ..Adaptation::default()
        };
        let check = sameness_check(&wat::parse_str(text).unwrap(), adaptation);
        inspect_bytes(&check.unwrap().unwrap()).unwrap();
    }
}

fn needs_once_invoked(text: &str) -> Vec<Feature> {
    let bytes = adapted(text, Some("f")).unwrap().unwrap().bytes;
    inspect_bytes(&bytes).unwrap().needs.into_iter().collect()
}

/// A series is named by the digest of its adapted module, so other bytes would end its history.
#[test]
fn a_module_that_cannot_notice_the_harness_keeps_its_digest() {
    let cases = [
        (
            r#"(func (export "f") (result i32) (i32.const 1))"#,
            "5e2b4c98ace3bd2a",
        ),
        (
            r#"(memory 0) (func (export "f")) (func (drop (memory.size)))"#,
            "692acef4aee34673",
        ),
        (
            r#"(import "env" "memory" (memory 0)) (func (export "f") (result i32) (memory.size))"#,
            "f2fca1ab518959ec",
        ),
        (
            r#"(memory 1) (table 1 funcref) (elem (i32.const 0) $g) (func $g)
               (func (export "f") (result i32) (call_indirect (i32.const 0)) (memory.size))"#,
            "a1ac5e49c2b75de8",
        ),
    ];
    for (text, digest) in cases {
        let bytes = adapted(text, Some("f")).unwrap().unwrap().bytes;
        assert_eq!(Sha256::of(&bytes).short(), digest, "{text}");
    }
}

#[test]
fn a_small_memory_that_the_module_uses_keeps_its_size() {
    let sizes = |text: &str, invoke| -> Vec<u64> {
        let bytes = adapted(text, invoke).unwrap().unwrap().bytes;
        let memories = Parts::read(&bytes).unwrap().memories;
        memories.iter().map(|memory| memory.initial).collect()
    };
    let work = r#"(func (export "f") (drop (memory.size)))"#;
    let empty = format!(r#"(memory (export "memory") 0) {work}"#);
    assert_eq!(sizes(&empty, Some("f")), [0, 1]);
    assert_eq!(needs_once_invoked(&empty), [Feature::MultiMemory]);
    assert_eq!(sizes(&empty, None), [0], "there is nothing to report");

    let in_bytes = |size: u32| format!("(memory {size} (pagesize 1)) {work}");
    assert_eq!(sizes(&in_bytes(300), Some("f")), [300, 1]);
    assert_eq!(sizes(&in_bytes(70_000), Some("f")), [70_000]);
    assert_eq!(
        needs_once_invoked(&in_bytes(70_000)),
        [Feature::CustomPageSizes]
    );

    let with_wasi = r#"(import "wasi_snapshot_preview1" "random_get" (func $r (param i32 i32) (result i32)))
        (memory (export "memory") 0) (func (export "f") (drop (call $r (i32.const 0) (i32.const 1))))"#;
    assert!(refusal(with_wasi, Some("f")).contains("smaller than 64 KiB"));
}

#[test]
fn a_second_table_is_added_only_if_the_module_could_write_to_the_slot() {
    let module = |segment: &str, body: &str| {
        format!(r#"(table 1 funcref) (elem (i32.const 0) {segment}) (func $f (export "f") {body})"#)
    };
    let past_the_end = module("$f", "(call_indirect (i32.const 1))");
    assert_eq!(needs_once_invoked(&past_the_end), []);
    let copy = "(table.copy (i32.const 1) (i32.const 0) (i32.const 1))";
    for text in [module("$f $f", ""), module("$f", copy)] {
        assert!(needs_once_invoked(&text).contains(&Feature::ReferenceTypes));
    }
}

#[test]
fn the_start_function_runs_first_even_if_it_is_the_work() {
    let preparations = |text: &str| {
        let module = wat::parse_str(text).unwrap();
        let parts = Parts::read(&module).unwrap();
        Call::implied(&parts).unwrap().preparations(&parts).unwrap()
    };
    assert_eq!(preparations(r#"(func $f (export "f")) (start $f)"#), [0]);
    assert_eq!(preparations("(func $f) (start $f)"), [0; 0]);
}

#[test]
fn a_valid_module_of_an_unknown_proposal_is_not_called_invalid() {
    let text = r#"(type $f (func)) (type (cont $f)) (func (export "f"))"#;
    let bytes = adapted(text, None).unwrap().unwrap().bytes;
    let error = inspect_bytes(&bytes).unwrap_err().to_string();
    assert!(error.contains("a proposal"), "{error}");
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
            stub_imports: true,
            ..Adaptation::default()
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
