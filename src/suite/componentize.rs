//! Making a component of a core module that a suite has built, or that wasmdig has written.

use std::path::Path;

use anyhow::{Context, Result};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as ADAPTER_NAME,
    WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER as ADAPTER,
    WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER as REACTOR_ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

use crate::{model::digest::Sha256, sys::files};

const HANDLER_WORLD: &str = "wasi:http/proxy";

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

/// Whether a preview 1 module is run by its `_start`, or is called through its exports.
pub enum Adapter {
    Command,
    Reactor,
}

/// The component of a preview 1 module that also imports and exports the WIT `items`.
pub fn of_world(mut module: Vec<u8>, items: &str, adapter: Adapter) -> Result<Vec<u8>> {
    let mut resolve = wit_parser::Resolve::default();
    let wit = format!("package wasmdig:harness; world harness {{ {items} }}");
    let package = resolve.push_str("harness.wit", &wit)?;
    let world = resolve.select_world(&[package], None)?;
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8, false)?;
    let adapter = match adapter {
        Adapter::Command => ADAPTER,
        Adapter::Reactor => REACTOR_ADAPTER,
    };
    ComponentEncoder::default()
        // The module's own allocator keeps nothing from one call to the next.
        .realloc_via_memory_grow(true)
        .module(&module)?
        .adapter(ADAPTER_NAME, adapter)?
        .encode()
}

/// Replaces the module in this file. One that is a component already is left as it is.
fn convert(path: &Path, make: impl FnOnce(Vec<u8>) -> Result<Vec<u8>>) -> Result<()> {
    let module = files::read_limited(path, super::inspect::MAX_MIB)?;
    if !wasmparser::Parser::is_component(&module) {
        fs_err::write(path, make(module)?)?;
    }
    Ok(())
}

/// Turns the preview 1 program in this file into a command component.
pub fn adapt(path: &Path) -> Result<()> {
    convert(path, |module| adapted(&module)).context(
        "the preview 1 adapter cannot serve it; leave the feature set wasip2 out, or have the \
         suite's build write a component for it",
    )
}

/// Turns the module in this file, which calls `wasi:http` as the WIT in the folder `wit` describes
/// it, into a handler.
pub fn make_handler(path: &Path, wit: &Path) -> Result<()> {
    let mut resolve = wit_parser::Resolve::default();
    let world = resolve
        .push_dir(wit)
        .and_then(|(package, _)| resolve.select_world(&[package], Some(HANDLER_WORLD)))
        .with_context(|| {
            format!("cannot read {HANDLER_WORLD} from its WIT; check the suite's `wit`")
        })?;
    convert(path, |mut module| {
        embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8, false)?;
        ComponentEncoder::default().module(&module)?.encode()
    })
    .with_context(|| format!("its imports and exports must be those of {HANDLER_WORLD}"))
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
