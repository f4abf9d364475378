//! Asking an engine, with tiny real modules, whether it starts and which features it runs.

use std::time::Duration;

use anyhow::Result;

use super::{Engine, launch::Guest};
use crate::{
    engine::failure::failure_of,
    model::{
        digest::Sha256,
        feature::{Feature, Features},
        names::Named,
        record::{Failure, Status},
    },
    suite::{manifest::Blob, module},
    sys::{
        cache::{Bucket, Cache},
        host,
        workspace::Workspace,
    },
};

pub(super) const TIMEOUT: Duration = Duration::from_secs(120);
const ANSWER: &str = "wasmdig probe";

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
            "(memory.fill (i32.const 64) (global.get $one) (i32.const 1)) (i32.load8_u (i32.const 64))",
        ),
        Feature::BulkMemory => (
            r#"(data $d "\01")"#,
            "(memory.init $d (i32.const 64) (i32.const 0) (global.get $one)) (i32.load8_u (i32.const 64))",
        ),
        Feature::CallIndirectOverlong => (
            "(type $t (func (result i32))) (table 1 funcref) (elem (i32.const 0) $f) (func $f (type $t) (global.get $one))",
            "(call_indirect (type $t) (i32.const 0)) (nop)",
        ),
        Feature::ReferenceTypes => ("", "(ref.is_null (ref.null func))"),
        Feature::ExtendedConst => (
            "(global $sum i32 (i32.sub (i32.const 3) (i32.const 2)))",
            "(global.get $sum)",
        ),
        Feature::Simd128 => (
            "",
            "(i32x4.extract_lane 2 (i32x4.mul (i32x4.splat (global.get $one)) (i32x4.splat (global.get $one))))",
        ),
        Feature::RelaxedSimd => (
            "",
            "(i32x4.extract_lane 0 (i32x4.relaxed_trunc_f32x4_s (f32x4.splat (f32.convert_i32_s (global.get $one)))))",
        ),
        Feature::WideArithmetic => (
            "",
            "(i64.mul_wide_u (i64.extend_i32_u (global.get $one)) (i64.const 1)) (drop) (i32.wrap_i64)",
        ),
        Feature::TailCall => (
            "(func $f (result i32) (global.get $one)) (func $g (result i32) (return_call $f))",
            "(call $g)",
        ),
        Feature::MultiMemory => ("(memory $second 1)", "(memory.size $second)"),
        // WASI preview 1 needs a 32-bit memory, so a table carries the 64-bit index.
        Feature::Memory64 => ("(table $wide i64 1 funcref)", "(global.get $one)"),
        Feature::Threads => (
            "",
            "(i32.atomic.store (i32.const 64) (global.get $one)) (i32.atomic.load (i32.const 64))",
        ),
        Feature::Exceptions => (
            "(tag $e)",
            "(block $caught (try_table (catch $e $caught) (throw $e))) (global.get $one)",
        ),
        Feature::Gc => (
            "(type $s (struct (field i32)))",
            "(struct.get $s 0 (struct.new $s (global.get $one)))",
        ),
    }
}

/// A program that prints [`ANSWER`] if the feature works.
pub(super) fn probe_module(feature: Option<Feature>) -> Vec<u8> {
    let ((declarations, one), length) = (sample(feature), ANSWER.len());
    let text = format!(
        r#"(module
            (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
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
    );
    let mut bytes = wat::parse_str(text).expect("the probes are valid");
    // Names are dropped: old runtimes stumble on the newer kinds.
    if let Some(names) = bytes.windows(5).rposition(|window| window == b"\x04name") {
        let section = bytes[..names - 1]
            .iter()
            .rposition(|byte| *byte == 0)
            .expect("a custom section has id 0");
        bytes.truncate(section);
    }
    // Text cannot spell an overlong table index, so the index and the `nop` after it become one.
    if feature == Some(Feature::CallIndirectOverlong) {
        let call = bytes
            .windows(4)
            .rposition(|window| matches!(window, [0x11, _, 0x00, 0x01]))
            .expect("the probe has this call");
        bytes[call + 2..call + 4].copy_from_slice(&[0x80, 0x00]);
    }
    bytes
}

impl Engine {
    pub(super) fn try_module(
        &self,
        workspace: &Workspace,
        feature: Option<Feature>,
    ) -> Result<Option<Failure>> {
        let prepared = match self.prepare(
            workspace,
            &module::load(&workspace.cache, &Blob::of(probe_module(feature)))?,
        )? {
            Ok(prepared) => prepared,
            Err(failure) => return Ok(Some(failure)),
        };
        let scratch = workspace.cache.stage()?;
        let finished = prepared
            .launch
            .job(workspace, &Guest::default(), scratch.path(), TIMEOUT)?
            .run()?;
        let silent = || {
            Failure::new(
                Status::Crash,
                format!("it did not run the module: {}", finished.summary()),
            )
        };
        Ok(
            failure_of(&prepared.launch.recipe(), &finished, Status::Crash)
                .or_else(|| (!finished.stdout.text.contains(ANSWER)).then(silent)),
        )
    }

    /// Asks once per engine and CPU. A failure that is not `lasting` is asked about again next time.
    pub(super) fn remembered(
        &self,
        workspace: &Workspace,
        question: &str,
        lasting: impl Fn(&Failure) -> bool,
        ask: impl FnOnce() -> Result<Option<Failure>>,
    ) -> Result<Option<Failure>> {
        let key = Sha256::of_value(&(self.identity.id(), host::cpu_key(), question));
        let path = workspace.cache.path(
            Bucket::Compiled,
            &format!("{}-probe-{}.json", self.identity.runtime, key.short()),
        )?;
        if let Some(answer) = Cache::read_json(&path) {
            return Ok(answer);
        }
        let answer = ask()?;
        if answer.as_ref().is_none_or(lasting) {
            workspace.cache.write_json(&path, &answer)?;
        }
        Ok(answer)
    }

    /// What it said on refusing this feature.
    pub fn refusal_of(&self, workspace: &Workspace, feature: Feature) -> Result<Option<String>> {
        let lasting =
            |failure: &Failure| !matches!(failure.status, Status::Timeout | Status::CannotStart);
        Ok(self
            .remembered(workspace, feature.name(), lasting, || {
                self.try_module(workspace, Some(feature))
            })?
            .map(|failure| failure.message))
    }

    /// Why a module with these needs is not worth trying.
    pub fn lacks(&self, workspace: &Workspace, needs: &Features) -> Result<Option<Failure>> {
        // These probes cover one form of their feature only, so the module itself must decide.
        for feature in needs
            .iter()
            .rev()
            .filter(|feature| !matches!(feature, Feature::Memory64 | Feature::Exceptions))
        {
            if let Some(refusal) = self.refusal_of(workspace, *feature)? {
                return Ok(Some(Failure::new(
                    Status::Unsupported,
                    format!("the module needs {feature}: {refusal}"),
                )));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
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
            ];
            assert!(
                needs.iter().all(|other| builds_on.contains(other)),
                "{feature} also needs {needs:?}"
            );
        }
    }
}
