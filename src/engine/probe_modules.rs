//! The tiny programs by which an engine is asked what it can do.

use wasm_encoder::{CustomSection, RawSection, Section};

use crate::model::feature::Feature;

/// What a feature's probe prints if the feature works.
pub const ANSWER: &str = "wasmdig probe";

/// Declarations, and an expression that uses the feature to compute 1. `$one` is a mutable global,
/// so that a compiler cannot fold the expression away.
fn sample(feature: Option<Feature>) -> (&'static str, &'static str) {
    let Some(feature) = feature else {
        return ("", "(global.get $one)");
    };
    match feature {
        Feature::MutableGlobal => (r#"(export "one" (global $one))"#, "(global.get $one)"),
        Feature::SignExtension => ("", "(i32.extend8_s (global.get $one))"),
        Feature::NontrappingFptoint => (
            "",
            "(i32.trunc_sat_f32_s (f32.convert_i32_s (global.get $one)))",
        ),
        Feature::MultiValue => (
            "(func $two (result i32 i32) (global.get $one) (i32.const 0))",
            "(i32.add (call $two))",
        ),
        Feature::BulkMemoryOpt => (
            "",
            "(memory.fill (i32.const 64) (global.get $one) (i32.const 1))
             (i32.load8_u (i32.const 64))",
        ),
        Feature::BulkMemory => (
            r#"(data $d "\01")"#,
            "(memory.init $d (i32.const 64) (i32.const 0) (global.get $one))
             (i32.load8_u (i32.const 64))",
        ),
        Feature::CallIndirectOverlong => (
            "(type $t (func (result i32))) (table 1 funcref) (elem (i32.const 0) $f)
             (func $f (type $t) (global.get $one))",
            "(call_indirect (type $t) (i32.const 0)) (nop)",
        ),
        Feature::ReferenceTypes => ("", "(ref.is_null (ref.null func))"),
        Feature::ExtendedConst => (
            "(global $sum i32 (i32.sub (i32.const 3) (i32.const 2)))",
            "(global.get $sum)",
        ),
        Feature::Simd128 => (
            "",
            "(i32x4.extract_lane 2
                 (i32x4.mul (i32x4.splat (global.get $one)) (i32x4.splat (global.get $one))))",
        ),
        Feature::RelaxedSimd => (
            "",
            "(i32x4.extract_lane 0 (i32x4.relaxed_trunc_f32x4_s
                 (f32x4.splat (f32.convert_i32_s (global.get $one)))))",
        ),
        Feature::WideArithmetic => (
            "",
            "(i64.mul_wide_u (i64.extend_i32_u (global.get $one)) (i64.const 1))
             (drop) (i32.wrap_i64)",
        ),
        Feature::TailCall => (
            "(func $f (result i32) (global.get $one))
             (func $g (result i32) (return_call $f))",
            "(call $g)",
        ),
        Feature::MultiMemory => ("(memory $second 1)", "(memory.size $second)"),
        // WASI preview 1 needs a 32-bit memory, so a table carries the 64-bit index.
        Feature::Memory64 => ("(table $wide i64 1 funcref)", "(global.get $one)"),
        Feature::Threads => (
            "",
            "(i32.atomic.store (i32.const 64) (global.get $one))
             (i32.atomic.load (i32.const 64))",
        ),
        Feature::Exceptions => (
            "(tag $e)",
            "(block $caught (try_table (catch $e $caught) (throw $e))) (global.get $one)",
        ),
        Feature::Gc => (
            "(type $s (struct (field i32)))",
            "(struct.get $s 0 (struct.new $s (global.get $one)))",
        ),
        Feature::CustomPageSizes => ("(memory $bytes 1 (pagesize 1))", "(memory.size $bytes)"),
    }
}

/// Assembles a probe without its names, as old runtimes stumble on the newer kinds of name.
fn assemble(text: &str) -> Vec<u8> {
    let bytes = wat::parse_str(text).expect("the probes are valid");
    let mut module = wasm_encoder::Module::new();
    for payload in wasmparser::Parser::new(0).parse_all(&bytes) {
        let section = payload.expect("the probes are valid").as_section();
        if let Some((id @ 1.., range)) = section {
            let data = &bytes[range.start as usize..range.end as usize];
            module.section(&RawSection { id, data });
        }
    }
    module.finish()
}

/// A program that prints [`ANSWER`] if the feature works.
pub fn probe_module(feature: Option<Feature>) -> Vec<u8> {
    let (declarations, one) = sample(feature);
    let length = ANSWER.len();
    let mut bytes = assemble(&format!(
        r#"(module
            (import "wasi_snapshot_preview1" "fd_write"
                (func $write (param i32 i32 i32 i32) (result i32)))
            (memory (export "memory") 1)
            (global $one (mut i32) (i32.const 1))
            (data (i32.const 16) "{ANSWER}")
            {declarations}
            (func $compute (result i32) {one})
            (func (export "_start")
                (if (i32.ne (call $compute) (i32.const 1)) (then (unreachable)))
                (i32.store (i32.const 0) (i32.const 16))
                (i32.store (i32.const 4) (i32.const {length}))
                (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))"#
    ));
    // No encoder writes an overlong table index, so the index and the `nop` after it become one.
    if feature == Some(Feature::CallIndirectOverlong) {
        let call = bytes
            .windows(4)
            .rposition(|window| matches!(window, [0x11, _, 0x00, 0x01]))
            .expect("the probe has this call");
        bytes[call + 2..call + 4].copy_from_slice(&[0x80, 0x00]);
    }
    bytes
}

/// Instructions that trap unless the first folder has been opened for the guest.
pub const FINDS_FOLDER: &str =
    "(if (call $folder (i32.const 3) (i32.const 0)) (then (unreachable)))";
/// Instructions that trap unless the guest has a variable.
pub const FINDS_VARIABLE: &str = "(drop (call $variables (i32.const 0) (i32.const 4)))
    (if (i32.eqz (i32.load (i32.const 0))) (then (unreachable)))";

/// A program that needs no feature and only runs `check`. Compiled code is kept by module, so the
/// label gives each set of flags a module of its own.
pub fn flags_probe(label: &str, check: &str) -> Vec<u8> {
    let mut bytes = assemble(&format!(
        r#"(module
            (import "wasi_snapshot_preview1" "fd_prestat_get"
                (func $folder (param i32 i32) (result i32)))
            (import "wasi_snapshot_preview1" "environ_sizes_get"
                (func $variables (param i32 i32) (result i32)))
            (memory (export "memory") 1)
            (func (export "_start") {check}))"#
    ));
    let section = CustomSection {
        name: "wasmdig".into(),
        data: label.as_bytes().into(),
    };
    section.append_to(&mut bytes);
    bytes
}

/// A program that prints a protocol line, and then another for each line of its input.
pub fn echo_module() -> Vec<u8> {
    assemble(
        r#"(module
            (import "wasi_snapshot_preview1" "fd_write"
                (func $write (param i32 i32 i32 i32) (result i32)))
            (import "wasi_snapshot_preview1" "fd_read"
                (func $read (param i32 i32 i32 i32) (result i32)))
            (memory (export "memory") 1)
            (data (i32.const 0) "\40\00\00\00\0f\00\00\00" "\80\00\00\00\10\00\00\00")
            (data (i32.const 64) "@wasmdig ready\n")
            (func (export "_start") (local $error i32)
                (loop $line
                    (drop (call $write (i32.const 2) (i32.const 0) (i32.const 1) (i32.const 16)))
                    (loop $again
                        (local.set $error
                            (call $read (i32.const 0) (i32.const 8) (i32.const 1) (i32.const 16)))
                        ;; 6 is EAGAIN.
                        (br_if $again (i32.eq (local.get $error) (i32.const 6))))
                    (if (local.get $error) (then (unreachable)))
                    (br_if $line (i32.load (i32.const 16))))))"#,
    )
}

/// A script that has its runtime compile the empty module. It is valid as an ES module and as CommonJS.
pub fn probe_script() -> String {
    let compile = "new WebAssembly.Module(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]));";
    format!("{compile}\nconsole.log({ANSWER:?});\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{feature::Features, names::Named};
    use crate::suite::inspect::inspect_bytes;

    #[test]
    fn each_probe_needs_its_feature_and_only_what_that_builds_on() {
        assert_eq!(
            inspect_bytes(&probe_module(None)).unwrap().needs,
            Features::new()
        );
        for feature in Feature::ALL {
            let mut needs = inspect_bytes(&probe_module(Some(*feature))).unwrap().needs;
            assert!(
                needs.remove(feature),
                "{feature} is not needed by its probe"
            );
            let builds_on = [
                Feature::BulkMemoryOpt,
                Feature::CallIndirectOverlong,
                Feature::Simd128,
                Feature::ReferenceTypes,
                Feature::MultiValue,
                Feature::MultiMemory,
            ];
            assert!(
                needs.iter().all(|other| builds_on.contains(other)),
                "{feature} also needs {needs:?}"
            );
        }
    }
}
