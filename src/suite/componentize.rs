//! Making a component of a core module that a suite has built.

use std::path::Path;

use anyhow::{Context, Result};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as ADAPTER_NAME,
    WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER as ADAPTER,
};
use wit_component::ComponentEncoder;

use crate::{model::digest::Sha256, sys::files};

/// A digest of the adapter, whose code is part of what a component of it measures.
pub fn adapter_digest() -> Sha256 {
    Sha256::of(ADAPTER)
}

fn adapted(module: &[u8]) -> Result<Vec<u8>> {
    ComponentEncoder::default()
        .module(module)?
        .adapter(ADAPTER_NAME, ADAPTER)?
        .encode()
}

/// Turns the preview 1 program in this file into a command component. One that is a component
/// already is left as it is.
pub fn adapt(path: &Path) -> Result<()> {
    let module = files::read_limited(path, super::inspect::MAX_MIB)?;
    if wasmparser::Parser::is_component(&module) {
        return Ok(());
    }
    let component = adapted(&module).context(
        "the preview 1 adapter cannot serve it; leave the feature set wasip2 out, or have the \
         suite's build write a component for it",
    )?;
    Ok(fs_err::write(path, component)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{model::feature::ModuleKind, suite::inspect::inspect_bytes};

    #[test]
    fn a_program_becomes_a_command_that_imports_what_it_uses() {
        let text = r#"(module
            (import "wasi_snapshot_preview1" "random_get" (func (param i32 i32) (result i32)))
            (memory (export "memory") 1)
            (func (export "_start") (drop (call 0 (i32.const 0) (i32.const 8)))))"#;
        let component = adapted(&wat::parse_str(text).unwrap()).unwrap();
        let facts = inspect_bytes(&component).unwrap();
        assert_eq!((facts.kind, facts.is_adapted), (ModuleKind::Command, true));
        assert!(facts.imports.contains("wasi:random/random"));
        assert!(!facts.imports.contains("wasi:clocks/monotonic-clock"));
    }
}
