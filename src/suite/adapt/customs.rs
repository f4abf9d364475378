//! The custom sections of an adapted module: names, branch hints and the rest.

use std::collections::BTreeMap;

use anyhow::Result;
use wasm_encoder::{
    BranchHint, BranchHints, IndirectNameMap, NameMap, NameSection, reencode::Reencode,
};
use wasmparser::{CustomSectionReader, KnownCustom, Name};

use super::{code::Body, indices::OfModule, parts::Parts};

/// The subsections of the name section. Runtimes ignore a damaged one, so it is no error here.
fn subsections<'a>(parts: &Parts<'a>) -> Vec<Name<'a>> {
    let section = parts.customs.iter().find_map(|one| match one.as_known() {
        KnownCustom::Name(section) => Some(section),
        _ => None,
    });
    let subsections = section.into_iter().flatten();
    subsections.map_while(Result::ok).collect()
}

pub fn function_names<'a>(parts: &Parts<'a>) -> BTreeMap<u32, &'a str> {
    let mut names = BTreeMap::new();
    for subsection in subsections(parts) {
        if let Name::Function(map) = subsection {
            let namings = map.into_iter().map_while(Result::ok);
            names.extend(namings.map(|naming| (naming.index, naming.name)));
        }
    }
    names
}

/// The names of locals or of labels, sorted by the new indices of their functions.
fn by_function(map: wasmparser::IndirectNameMap, functions: &[u32]) -> IndirectNameMap {
    let mut sorted = BTreeMap::new();
    for function in map.into_iter().map_while(Result::ok) {
        let mut names = NameMap::new();
        for naming in function.names.map_while(Result::ok) {
            names.append(naming.index, naming.name);
        }
        if let Some(index) = functions.get(function.index as usize) {
            sorted.insert(*index, names);
        }
    }
    let mut map = IndirectNameMap::new();
    for (index, names) in &sorted {
        map.append(*index, names);
    }
    map
}

/// The module's name section, with these names for the functions.
pub fn names(parts: &Parts, own: &mut OfModule, functions: &BTreeMap<u32, String>) -> NameSection {
    let mut section = NameSection::new();
    let subsections = subsections(parts);
    if let Some(Name::Module { name, .. }) = subsections.first() {
        section.module(name);
    }
    let mut map = NameMap::new();
    for (index, name) in functions {
        map.append(*index, name);
    }
    section.functions(&map);
    for subsection in subsections {
        match subsection {
            Name::Module { .. } | Name::Function(_) => {}
            Name::Local(map) => section.locals(&by_function(map, &own.functions)),
            Name::Label(map) => section.labels(&by_function(map, &own.functions)),
            other => _ = own.parse_custom_name_subsection(&mut section, other),
        }
    }
    section
}

/// The module's branch hints, which affect how its code is laid out.
pub fn branch_hints(parts: &Parts, own: &OfModule, bodies: &[Body]) -> Result<BranchHints> {
    let mut section = BranchHints::new();
    let imported = parts.functions.len() - bodies.len();
    for custom in &parts.customs {
        let KnownCustom::BranchHints(functions) = custom.as_known() else {
            continue;
        };
        for function in functions {
            let function = function?;
            let index = function.func as usize;
            let Some(body) = index.checked_sub(imported).and_then(|at| bodies.get(at)) else {
                continue;
            };
            let mut hints = Vec::new();
            for hint in function.hints {
                let hint = hint?;
                hints.push(BranchHint {
                    branch_func_offset: body.offset(hint.func_offset),
                    branch_hint_value: hint.taken.into(),
                });
            }
            section.function_hints(own.functions[index], hints);
        }
    }
    Ok(section)
}

/// Whether a section can be copied. The others hold indices or offsets that have moved.
pub fn stays_true(section: &CustomSectionReader) -> bool {
    const STALE: [&str; 7] = [
        ".debug_",
        "dylink",
        "external_debug_info",
        "linking",
        "metadata.code.",
        "reloc.",
        "sourceMappingURL",
    ];
    let name = section.name();
    name != "name" && !STALE.iter().any(|prefix| name.starts_with(prefix))
}
