//! The names of a module's functions, for a profile.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use wasm_encoder::RawSection;
use wasmparser::{ExternalKind, KnownCustom, Name, Parser, Payload};

use super::{build::default_program, workload::Workload};

pub type FunctionNames = BTreeMap<u32, String>;

/// The flags by which Zig is told to leave names out.
const STRIPPING: [&str; 3] = ["-s", "-fstrip", "-g0"];

/// Has a suite that wasmdig builds keep its functions' names. A step with `-fno-strip` has seen to
/// that itself.
pub fn keep(workload: &mut Workload) {
    if !workload.suite.is_hermetic() {
        return;
    }
    let build = workload.suite.spec.build.get_or_insert_default();
    let program = build.program.get_or_insert_with(default_program);
    for step in build.library.iter_mut().chain(program) {
        if !step.iter().any(|word| word == "-fno-strip") {
            step.retain(|word| !STRIPPING.contains(&word.as_str()));
        }
    }
}

/// The module without its names and debugging information, and those names by index. Runtimes
/// spell names in many ways, but each calls a nameless function by its index.
pub fn take(module: &[u8]) -> Result<(Vec<u8>, FunctionNames)> {
    ensure!(
        Parser::is_core_wasm(module),
        "a component cannot be profiled; profile the core module that it was made from"
    );
    let mut nameless = wasm_encoder::Module::new();
    let mut names = FunctionNames::new();
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        match &payload {
            Payload::ExportSection(exports) => {
                for export in exports.clone() {
                    let export = export?;
                    if export.kind == ExternalKind::Func {
                        names.entry(export.index).or_insert(export.name.to_owned());
                    }
                }
            }
            Payload::CustomSection(section) if section.name().starts_with(".debug_") => continue,
            Payload::CustomSection(section) => {
                if let KnownCustom::Name(subsections) = section.as_known() {
                    // Runtimes ignore a damaged name section, so it is no error here.
                    for subsection in subsections.map_while(Result::ok) {
                        if let Name::Function(map) = subsection {
                            let namings = map.into_iter().map_while(Result::ok);
                            names.extend(namings.map(|one| (one.index, one.name.to_owned())));
                        }
                    }
                    continue;
                }
            }
            _ => {}
        }
        if let Some((id, range)) = payload.as_section() {
            let data = &module[range.start as usize..range.end as usize];
            nameless.section(&RawSection { id, data });
        }
    }
    Ok((nameless.finish(), names))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_is_called_by_its_own_name_or_else_by_its_export() {
        let text = r#"(module (func $own (export "a")) (func (export "b")) (func))"#;
        let (nameless, names) = take(&wat::parse_str(text).unwrap()).unwrap();
        assert_eq!(names, [(0, "own".to_owned()), (1, "b".to_owned())].into());
        assert_eq!(nameless, wat::parse_str(text.replace("$own", "")).unwrap());
    }
}
