//! The names of a module's functions, for a profile.

use std::{collections::BTreeMap, ops::Range};

use anyhow::{Result, ensure};
use wasm_encoder::{NameMap, NameSection, RawSection};
use wasmparser::{ExternalKind, KnownCustom, Name, Parser, Payload, TypeRef};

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

/// What a module says of its functions.
#[derive(Default)]
pub struct Functions {
    /// Each one's own name, or else its export's.
    pub names: FunctionNames,
    /// The indices of those that it does not import.
    pub defined: Range<u32>,
    /// The index of each exported one, by its export's name without leading underscores.
    pub exports: BTreeMap<String, u32>,
}

impl Functions {
    pub fn of(module: &[u8]) -> Result<Self> {
        ensure!(
            Parser::is_core_wasm(module),
            "a component cannot be profiled; profile the core module that it was made from"
        );
        let mut all = Self::default();
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::ImportSection(imports) => {
                    let imports = imports.into_imports().map_while(Result::ok);
                    let functions = imports
                        .filter(|one| matches!(one.ty, TypeRef::Func(_) | TypeRef::FuncExact(_)));
                    all.defined.start = functions.count() as u32;
                }
                Payload::CodeSectionStart { count, .. } => {
                    all.defined.end = all.defined.start + count;
                }
                Payload::ExportSection(exports) => {
                    let exports = exports.into_iter().map_while(Result::ok);
                    for export in exports.filter(|one| one.kind == ExternalKind::Func) {
                        let (name, index) = (export.name, export.index);
                        all.exports
                            .insert(name.trim_start_matches('_').to_owned(), index);
                        all.names.entry(index).or_insert(name.to_owned());
                    }
                }
                Payload::CustomSection(section) => all.read_names(&section.as_known()),
                _ => {}
            }
        }
        Ok(all)
    }

    fn read_names(&mut self, section: &KnownCustom) {
        let KnownCustom::Name(subsections) = section else {
            return;
        };
        // Runtimes ignore a damaged name section, so it is no error here.
        for subsection in subsections.clone().map_while(Result::ok) {
            if let Name::Function(map) = subsection {
                let namings = map.into_iter().map_while(Result::ok);
                let namings = namings.map(|one| (one.index, one.name.to_owned()));
                self.names.extend(namings);
            }
        }
    }

    /// What a function is called in a profile.
    pub fn name(&self, index: u32) -> String {
        let name = self.names.get(&index).cloned();
        name.unwrap_or_else(|| format!("function[{index}]"))
    }

    /// `f` and its index, for each function.
    pub fn numbered(&self) -> FunctionNames {
        let numbered = self.defined.clone().map(|it| (it, format!("f{it}")));
        numbered.collect()
    }
}

/// The module with only these names, and with no custom section that does not bear on its code.
/// Debugging information in particular holds the paths of the machine that built it.
pub fn renamed(module: &[u8], names: &FunctionNames) -> Result<Vec<u8>> {
    let mut renamed = wasm_encoder::Module::new();
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        let is_dropped = matches!(&payload, Payload::CustomSection(section)
            if !section.name().starts_with("metadata.code."));
        if let Some((id, range)) = payload.as_section().filter(|_| !is_dropped) {
            let data = &module[range.start as usize..range.end as usize];
            renamed.section(&RawSection { id, data });
        }
    }
    if !names.is_empty() {
        let mut map = NameMap::new();
        for (index, name) in names {
            map.append(*index, name);
        }
        let mut section = NameSection::new();
        section.functions(&map);
        renamed.section(&section);
    }
    Ok(renamed.finish())
}

/// The module with its functions' names, and with nothing else that a compiler may have left in it.
pub fn for_publishing(module: &[u8]) -> Result<Vec<u8>> {
    renamed(module, &Functions::of(module)?.names)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = r#"(module (import "a" "b" (func))
        (func $own (export "a")) (func (export "_start")) (func))"#;

    #[test]
    fn a_function_is_called_by_its_own_name_or_else_by_its_export() {
        let functions = Functions::of(&wat::parse_str(TEXT).unwrap()).unwrap();
        let names: Vec<_> = functions
            .defined
            .clone()
            .map(|it| functions.name(it))
            .collect();
        assert_eq!(names, ["own", "_start", "function[3]"]);
        assert_eq!(functions.exports["start"], 2);
    }

    #[test]
    fn renaming_leaves_the_code_and_drops_what_may_hold_a_path() {
        let with_path = TEXT.replace(
            "(func $own",
            r#"(@custom ".debug_str" "/home/me") (func $own"#,
        );
        let module = wat::parse_str(with_path).unwrap();
        let nameless = wat::parse_str(TEXT.replace("$own", "")).unwrap();
        assert_eq!(renamed(&module, &FunctionNames::new()).unwrap(), nameless);
        let numbered = renamed(&module, &Functions::of(&module).unwrap().numbered()).unwrap();
        assert_eq!(Functions::of(&numbered).unwrap().name(3), "f3");
    }
}
