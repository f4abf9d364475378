//! What adapting makes of each shape of component. `.ci/component-runs` runs such components.

use super::*;
use crate::{
    model::feature::ModuleKind,
    suite::inspect::{Facts, inspect_bytes},
};

const CODE: &str = r#"
    (core module $code
      (memory (export "memory") 1)
      (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 8))
      (func (export "one") (param i32) (result i32) (local.get 0))
      (func (export "two") (param i32 i32) (result i32) (local.get 0)))
    (core instance $made (instantiate $code))"#;

/// A library whose export `f` has this type. It may name the types `$point`, `$shape` and `$bits`.
fn library(imports: &str, param: &str, result: &str) -> String {
    let core = if param.contains("string") || param.contains("list") {
        "two"
    } else {
        "one"
    };
    format!(
        r#"(component {imports}
            (type $record (record (field "x" f32) (field "type" (option string))))
            (import "point" (type $point (eq $record)))
            (type $variant (variant (case "none") (case "at" $point)))
            (import "shape" (type $shape (eq $variant)))
            (type $flags (flags "a" "b"))
            (import "bits" (type $bits (eq $flags)))
            {CODE}
            (func $f (param "a" {param}) (result {result})
              (canon lift (core func $made "{core}") (memory (core memory $made "memory"))
                (realloc (core func $made "realloc"))))
            (export "f" (func $f)))"#
    )
}

fn adapted(text: &str, invoke: Option<&str>) -> Result<Facts> {
    let adaptation = Adaptation {
        invoke,
        ..Adaptation::default()
    };
    let component = wat::parse_str(text).unwrap();
    let adapted = adapt(&component, adaptation)?;
    inspect_bytes(&sameness_check(&component, adaptation).unwrap()).unwrap();
    Ok(inspect_bytes(&adapted.unwrap().bytes).unwrap())
}

#[track_caller]
fn assert_refused(text: &str, invoke: Option<&str>, words: &str) {
    let error = format!("{:#}", adapted(text, invoke).unwrap_err());
    assert!(error.contains(words), "{error}");
}

#[test]
fn an_export_with_any_plain_result_becomes_a_command() {
    for result in [
        "u32",
        "$bits",
        "(result)",
        "(list f64)",
        "(tuple u8 $point (list $shape))",
        "(result $shape (error string))",
    ] {
        let facts = adapted(&library("", "u32", result), Some("f(1)")).unwrap();
        assert_eq!((facts.kind, facts.is_adapted), (ModuleKind::Command, false));
    }
}

#[test]
fn an_argument_must_be_a_value_of_its_type() {
    for (param, fits, misfit) in [
        ("u8", "255", "256"),
        ("u32", "4e9", "-1"),
        ("s16", "-32768", "32768"),
        ("bool", "true", "1"),
        ("char", "','", "'ab'"),
        ("string", r#""a, \"(b""#, "a"),
        ("(list (list u8))", "[[1, 2], []]", "[1]"),
    ] {
        let text = library("", param, "u32");
        adapted(&text, Some(&format!("f({fits})"))).unwrap();
        assert_refused(&text, Some(&format!("f({misfit})")), "does not fit");
    }
}

#[test]
fn a_call_that_cannot_be_made_is_refused_with_the_cause() {
    let plain = library("", "u32", "u32");
    assert_refused(&plain, None, "It exports f(u32)");
    assert_refused(&plain, Some("g(1)"), "unknown export `g`");
    assert_refused(&plain, Some("f"), "one value for each parameter");
    assert_refused(&plain, Some("f(1"), "is not a call");
    assert_refused(
        &library("", "$bits", "u32"),
        Some("f(1)"),
        "`f(bits)` takes more",
    );
    let needy = library(r#"(import "acme:db/query" (instance))"#, "u32", "u32");
    assert_refused(&needy, Some("f(1)"), "`acme:db/query`, a missing import");
}

#[test]
fn a_name_that_two_interfaces_export_needs_its_interface() {
    let text = format!(
        r#"(component {CODE}
            (func $f (param "a" u32) (result u32) (canon lift (core func $made "one")))
            (instance $both (export "f" (func $f)))
            (export "my:own/left@1.0.0" (instance $both))
            (export "my:own/right" (instance $both)))"#
    );
    assert_refused(&text, Some("f(1)"), "my:own/left@1.0.0#f");
    for name in ["my:own/left#f", "my:own/left@1.0.0#f", "my:own/right#f"] {
        adapted(&text, Some(&format!("{name}(1)"))).unwrap();
    }
}

#[test]
fn hooks_are_supplied_under_invoke_too() {
    let hooks = r#"(import "bench" (instance (export "start" (func)) (export "end" (func))))"#;
    adapted(&library(hooks, "u32", "u32"), Some("f(1)")).unwrap();
}

#[test]
fn a_memory_that_may_grow_counts_as_too_large_for_turns() {
    let bytes = |body: &str| {
        let text = format!("(component (core module (memory 2) (func {body})))");
        data_bytes(&wat::parse_str(text).unwrap()).unwrap()
    };
    assert_eq!(bytes(""), 2 << 16);
    assert_eq!(
        bytes("(drop (memory.grow (i32.const 1)))"),
        FULL_MEMORY_BYTES
    );
}
