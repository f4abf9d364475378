//! Reading what a component imports and exports.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use wasmparser::{ComponentTypeRef, Parser, Payload};

use crate::{model::feature::ModuleKind, suite::adapt::LABEL_SECTION};

const RUN: &str = "wasi:cli/run";
/// The interface that each kind exports. Some toolchains give a handler a `run` that does nothing,
/// so a component that has both is taken for the first.
const ENTRIES: [(&str, ModuleKind); 2] = [
    ("wasi:http/incoming-handler", ModuleKind::Http),
    (RUN, ModuleKind::Command),
];
/// The packages that make up WASI 0.2.
const PACKAGES: [&str; 7] = [
    "wasi:cli",
    "wasi:clocks",
    "wasi:filesystem",
    "wasi:http",
    "wasi:io",
    "wasi:random",
    "wasi:sockets",
];
/// The name under which an adapter imports from the module that it serves.
const ADAPTED_MODULE: &str = "__main_module__";

/// What a component asks of a runtime, and how it is started.
pub struct World {
    pub kind: ModuleKind,
    /// The interfaces that it imports, without their versions.
    pub imports: BTreeSet<String>,
    /// Whether it holds a preview 1 module and the adapter for it.
    pub is_adapted: bool,
}

/// The interface that `name` gives, if that belongs to a release of WASI 0.2.
fn wasi_interface(name: &str) -> Option<&str> {
    let (interface, version) = name.split_once('@')?;
    let version = semver::Version::parse(version).ok()?;
    let is_released = (version.major, version.minor) == (0, 2) && version.pre.is_empty();
    (is_released && PACKAGES.contains(&interface.split_once('/')?.0)).then_some(interface)
}

fn kind_of(exports: &[&str]) -> Result<ModuleKind> {
    for (entry, kind) in ENTRIES {
        let is_entry = |name: &&str| wasi_interface(name) == Some(entry);
        if exports.iter().any(is_entry) {
            return Ok(kind);
        }
    }
    if let Some(other) = exports.iter().find(|name| name.starts_with("wasi:")) {
        bail!(
            "it exports `{other}`, and only the commands and HTTP handlers of WASI 0.2 can be run; \
             build it for wasm32-wasip2"
        );
    }
    bail!(
        "it is a component that does not export `wasi:cli/run`, so it is a library; build it as a \
         WASI program with a `main`"
    )
}

/// The interface of an import that runtimes offer. Any other import is refused.
pub fn offered(name: &str) -> Result<&str> {
    wasi_interface(name).with_context(|| {
        format!(
            "it imports `{name}`, a missing import: only WASI 0.2 is on offer. Compose it with a \
             component that exports this"
        )
    })
}

/// A component's own sections, without those of the modules and components inside it.
pub fn top_level(bytes: &[u8]) -> Result<Vec<Payload<'_>>> {
    let mut payloads = Vec::new();
    let mut depth = 0;
    for payload in Parser::new(0).parse_all(bytes) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            payload if depth == 1 => payloads.push(payload),
            _ => {}
        }
    }
    Ok(payloads)
}

/// The names of what a component exports, and of what it imports besides types.
#[derive(Default)]
pub struct Outline<'a> {
    pub imports: Vec<&'a str>,
    pub exports: Vec<&'a str>,
}

impl<'a> Outline<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let mut outline = Self::default();
        for payload in top_level(bytes)? {
            match payload {
                Payload::ComponentImportSection(section) => {
                    for import in section {
                        let import = import?;
                        if !matches!(import.ty, ComponentTypeRef::Type(_)) {
                            outline.imports.push(import.name.name);
                        }
                    }
                }
                Payload::ComponentExportSection(section) => {
                    for export in section {
                        outline.exports.push(export?.name.name);
                    }
                }
                _ => {}
            }
        }
        Ok(outline)
    }

    /// The name under which it exports `wasi:cli/run`.
    pub fn command_entry(&self) -> Option<&'a str> {
        let mut exports = self.exports.iter().copied();
        exports.find(|name| wasi_interface(name) == Some(RUN))
    }
}

/// Whether it holds an adapter other than those that serve wasmdig's own additions.
fn is_adapted(bytes: &[u8]) -> Result<bool> {
    let (mut adapters, mut additions) = (0, 0);
    for payload in Parser::new(0).parse_all(bytes) {
        match payload? {
            Payload::ImportSection(section) => {
                let mut imports = section.into_imports().flatten();
                adapters += u32::from(imports.any(|import| import.module == ADAPTED_MODULE));
            }
            Payload::CustomSection(section) if section.name() == LABEL_SECTION => additions += 1,
            _ => {}
        }
    }
    Ok(adapters > additions)
}

/// Reads a valid component. One that needs more than WASI 0.2, or that has no entry, is refused.
pub fn world(bytes: &[u8]) -> Result<World> {
    let Outline { imports, exports } = Outline::read(bytes)?;
    let imports = imports
        .into_iter()
        .map(|name| Ok(offered(name)?.to_owned()));
    Ok(World {
        kind: kind_of(&exports)?,
        imports: imports.collect::<Result<_>>()?,
        is_adapted: is_adapted(bytes)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::feature::Feature,
        suite::inspect::{Facts, inspect_bytes},
    };

    const RUN: &str = "wasi:cli/run@0.2.0";

    fn inspect(import: &str, export: &str, body: &str) -> Result<Facts> {
        let text = format!(
            r#"(component
                (import "{import}" (instance))
                (component $inner (import "mine:own/part" (instance)))
                (core module $code (func (export "f") (result i32) {body}))
                (core instance $made (instantiate $code))
                (func $f (result (result)) (canon lift (core func $made "f")))
                (instance $entry (export "run" (func $f)))
                (export "{export}" (instance $entry)))"#
        );
        inspect_bytes(&wat::parse_str(text).unwrap())
    }

    #[test]
    fn a_component_is_known_by_its_export_and_needs_what_its_modules_need() {
        let simd = "(i32x4.extract_lane 0 (v128.const i32x4 0 0 0 0))";
        let command = inspect("wasi:io/poll@0.2.6", RUN, simd).unwrap();
        assert_eq!(command.kind, ModuleKind::Command);
        assert_eq!(command.imports, ["wasi:io/poll".to_owned()].into());
        assert_eq!(command.needs, [Feature::Simd128].into());
        assert!(!command.is_adapted);

        let handler = "wasi:http/incoming-handler@0.2.3";
        let handler = inspect("wasi:http/types@0.2.3", handler, "(i32.const 0)").unwrap();
        assert_eq!(handler.kind, ModuleKind::Http);
    }

    #[test]
    fn a_component_that_no_runtime_could_start_is_refused_with_the_cause() {
        let poll = "wasi:io/poll@0.2.0";
        for (import, export, cause) in [
            ("acme:db/query@0.2.0", RUN, "imports `acme:db/query@0.2.0`"),
            ("wasi:keyvalue/store@0.2.0", RUN, "a missing import"),
            ("wasi:cli/stdout@0.3.0", RUN, "only WASI 0.2 is on offer"),
            (poll, "wasi:cli/run@0.3.0", "exports `wasi:cli/run@0.3.0`"),
            (poll, "wasi:cli/run@0.2.0-rc-2023-12-05", "wasm32-wasip2"),
            (poll, "acme:math/add", "so it is a library"),
        ] {
            let error = inspect(import, export, "(i32.const 0)").unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
