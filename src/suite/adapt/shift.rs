//! Moving a module's machine code without changing its work, by adding functions that nothing calls.
//!
//! Each pad is as short as a function can be, so a compiler gives it one unit of its alignment.
//! Counting pads therefore steps through the places that a loop can have in a cache line.

use anyhow::{Context, Result};
use wasm_encoder::{
    CodeSection, Component, ComponentSectionId, ElementSection, ExportKind, ExportSection,
    Function, FunctionSection, GlobalSection, Module, RawSection, SectionId, StartSection,
    TableSection, reencode::Reencode,
};
use wasmparser::{BinaryReader, CustomSectionReader, Parser};

use super::{code::Body, customs, indices::OfModule, parts::Parts};

/// After this many placements the pads in front repeat.
pub const MAX_PLACEMENTS: u32 = 64;
/// An odd step, so that any 2, 4 or 8 placements in a row have every remainder by that number.
const STEP: u32 = 37;
/// How many places between functions get pads too, so that distances change as well as addresses.
const GAPS: usize = 8;
/// Pads in a gap come in multiples of this, which fill whole cache lines and so keep those remainders.
const PADS_PER_LINE: u32 = 4;

/// How many pads stand before each of a module's own functions.
fn pads(functions: usize, placement: u32) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(u64::from(placement));
    let mut pads = vec![0; functions];
    for _ in 0..GAPS {
        pads[random.usize(..functions)] = PADS_PER_LINE * random.u32(1..=2);
    }
    pads[0] = placement * STEP % MAX_PLACEMENTS;
    pads
}

fn sections(bytes: &[u8]) -> Result<Vec<RawSection<'_>>> {
    let mut reader = BinaryReader::new(bytes, 0);
    reader.read_bytes(Module::HEADER.len())?;
    let mut sections = Vec::new();
    while !reader.eof() {
        let id = reader.read_u8()?;
        let length = reader.read_var_u32()?;
        let data = reader.read_bytes(length as usize)?;
        sections.push(RawSection { id, data });
    }
    Ok(sections)
}

struct Shifter<'a> {
    parts: &'a Parts<'a>,
    own: OfModule,
    /// The pads before each of `bodies`.
    pads: Vec<u32>,
    bodies: Vec<Body>,
}

impl<'a> Shifter<'a> {
    fn new(parts: &'a Parts<'a>, placement: u32) -> Result<Self> {
        let pads = pads(parts.bodies.len(), placement);
        let imported = (parts.functions.len() - parts.bodies.len()) as u32;
        let mut functions: Vec<u32> = (0..imported).collect();
        let mut next = imported;
        for count in &pads {
            functions.push(next + count);
            next += count + 1;
        }
        let bodies = parts.bodies.iter();
        let bodies = bodies.map(|body| Body::renumbered(body, &functions));
        Ok(Self {
            parts,
            bodies: bodies.collect::<Result<_>>()?,
            own: OfModule {
                functions,
                supplied: Vec::new(),
            },
            pads,
        })
    }

    fn imported(&self) -> usize {
        self.parts.functions.len() - self.bodies.len()
    }

    /// A pad takes the simplest type that the module has a function of, so no type is added.
    fn functions(&self) -> Result<FunctionSection> {
        let types = &self.parts.functions[self.imported()..];
        let values = |ty: &&u32| {
            let signature = self.parts.signatures.get(**ty as usize)?.as_ref()?;
            Some(signature.params().len() + signature.results().len())
        };
        let of_pads = types.iter().min_by_key(values).context("it has no code")?;
        let mut section = FunctionSection::new();
        for (ty, count) in types.iter().zip(&self.pads) {
            (0..*count).for_each(|_| _ = section.function(*of_pads));
            section.function(*ty);
        }
        Ok(section)
    }

    /// The pads in front are exported, as a C compiler would otherwise drop them.
    fn exports(&mut self) -> Result<ExportSection> {
        let mut section = ExportSection::new();
        for pad in 0..self.pads[0] {
            let index = self.imported() as u32 + pad;
            section.export(&format!("wasmdig.pad{pad}"), ExportKind::Func, index);
        }
        for export in &self.parts.exports {
            self.own.parse_export(&mut section, *export)?;
        }
        Ok(section)
    }

    fn code(&self) -> CodeSection {
        let mut pad = Function::new([]);
        pad.instructions().unreachable().end();
        let mut section = CodeSection::new();
        for (body, count) in self.bodies.iter().zip(&self.pads) {
            (0..*count).for_each(|_| _ = section.function(&pad));
            section.raw(&body.bytes);
        }
        section
    }

    fn add_custom(&mut self, module: &mut Module, raw: RawSection) -> Result<()> {
        let section = CustomSectionReader::new(BinaryReader::new(raw.data, 0))?;
        if section.name() == "name" {
            let names = customs::function_names(self.parts).into_iter();
            let moved = |(old, name): (u32, &str)| {
                Some((*self.own.functions.get(old as usize)?, name.to_owned()))
            };
            let names = names.filter_map(moved).collect();
            module.section(&customs::names(self.parts, &mut self.own, &names));
        } else if customs::stays_true(&section) {
            module.section(&raw);
        }
        Ok(())
    }

    /// Adds a section, with the new indices of any functions that it names.
    fn add(&mut self, module: &mut Module, raw: RawSection) -> Result<()> {
        let parts = self.parts;
        let is = |id: SectionId| raw.id == id as u8;
        if is(SectionId::Custom) {
            self.add_custom(module, raw)?;
        } else if is(SectionId::Function) {
            module.section(&self.functions()?);
        } else if is(SectionId::Table) {
            let mut section = TableSection::new();
            for table in &parts.defined_tables {
                self.own.parse_table(&mut section, table.clone())?;
            }
            module.section(&section);
        } else if is(SectionId::Global) {
            let mut section = GlobalSection::new();
            for global in &parts.defined_globals {
                self.own.parse_global(&mut section, global.clone())?;
            }
            module.section(&section);
        } else if is(SectionId::Export) {
            module.section(&self.exports()?);
        } else if let Some(start) = parts.start.filter(|_| is(SectionId::Start)) {
            let function_index = self.own.function_index(start)?;
            module.section(&StartSection { function_index });
        } else if is(SectionId::Element) {
            let mut section = ElementSection::new();
            for element in &parts.elements {
                self.own.parse_element(&mut section, element.clone())?;
            }
            module.section(&section);
        } else if is(SectionId::Code) {
            let hints = customs::branch_hints(parts, &self.own, &self.bodies).unwrap_or_default();
            if !hints.is_empty() {
                module.section(&hints);
            }
            module.section(&self.code());
        } else {
            module.section(&raw);
        }
        Ok(())
    }
}

/// A valid module in another placement. Of a component, the largest module is moved. Placement 0
/// is the program as it is, and so is every placement of one that has no code.
pub fn shifted(program: &[u8], placement: u32) -> Result<Vec<u8>> {
    if placement == 0 {
        return Ok(program.to_vec());
    }
    let sections = sections(program)?;
    if Parser::is_component(program) {
        let holders = [
            ComponentSectionId::CoreModule as u8,
            ComponentSectionId::Component as u8,
        ];
        let inner = sections.iter().filter(|one| holders.contains(&one.id));
        let largest = inner.max_by_key(|one| one.data.len());
        let mut component = Component::new();
        for section in &sections {
            if largest.is_some_and(|largest| std::ptr::eq(largest, section)) {
                let data = &shifted(section.data, placement)?;
                component.section(&RawSection { data, ..*section });
            } else {
                component.section(section);
            }
        }
        return Ok(component.finish());
    }
    let parts = Parts::read(program)?;
    if parts.bodies.is_empty() {
        return Ok(program.to_vec());
    }
    let mut shifter = Shifter::new(&parts, placement)?;
    let mut module = Module::new();
    for section in sections {
        shifter.add(&mut module, section)?;
    }
    Ok(module.finish())
}

#[cfg(test)]
mod tests {
    use wasmparser::{ElementItems, Operator, Validator, WasmFeatures};

    use super::*;

    /// Every way in which a module can name a function. Each function is known by its constant.
    const MODULE: &str = r#"(module
        (import "wasi_snapshot_preview1" "sched_yield" (func $yield (result i32)))
        (memory (export "memory") 1)
        (table 2 funcref (ref.func $two))
        (global funcref (ref.func $one))
        (elem (i32.const 0) $two $one)
        (start $begin)
        (func $one (result i32) (i32.const 1))
        (func $two (result i32) (drop (i32.const 2)) (drop (call $yield)) (return_call $one))
        (func $begin (drop (i32.const 3)) (drop (ref.func $two)))
        (func (export "_start") (drop (i32.const 4)) (drop (call $two))))"#;

    /// The constants of the functions that the start section, the export, the element and each
    /// call name, and of the function called `two`.
    fn references(module: &[u8]) -> Vec<i32> {
        let parts = Parts::read(module).unwrap();
        let operators = |index: usize| parts.bodies[index].get_operators_reader().unwrap();
        let constant = |function: u32| match function.checked_sub(1) {
            None => 0,
            Some(own) => match operators(own as usize).read().unwrap() {
                Operator::I32Const { value } => value,
                _ => panic!("function {function} is a pad"),
            },
        };
        let mut named = vec![
            parts.start.unwrap(),
            parts.exported_function("_start").unwrap(),
        ];
        if let ElementItems::Functions(items) = &parts.elements[0].items {
            named.extend(items.clone().into_iter().flatten());
        }
        for operator in (0..parts.bodies.len()).flat_map(operators).flatten() {
            if let Operator::Call { function_index }
            | Operator::ReturnCall { function_index }
            | Operator::RefFunc { function_index } = operator
            {
                named.push(function_index);
            }
        }
        let mut names = customs::function_names(&parts).into_iter();
        named.extend(names.find_map(|(index, name)| (name == "two").then_some(index)));
        named.into_iter().map(constant).collect()
    }

    fn validate(program: &[u8]) {
        let mut validator = Validator::new_with_features(WasmFeatures::all());
        validator.validate_all(program).unwrap();
    }

    #[test]
    fn every_placement_is_valid_and_names_the_same_functions() {
        let module = wat::parse_str(MODULE).unwrap();
        for placement in 0..MAX_PLACEMENTS {
            let moved = shifted(&module, placement).unwrap();
            validate(&moved);
            assert_eq!(references(&moved), [3, 4, 2, 1, 0, 1, 2, 2, 2]);
            assert_eq!(moved == module, placement == 0);
        }
    }

    #[test]
    fn any_four_placements_in_a_row_put_a_function_at_each_place_in_a_line() {
        for first in 1..MAX_PLACEMENTS - 4 {
            for function in [0, 7, 19] {
                let before = |placement| pads(20, placement)[..=function].iter().sum::<u32>() % 4;
                let mut places: Vec<u32> = (first..first + 4).map(before).collect();
                places.sort();
                assert_eq!(places, [0, 1, 2, 3]);
            }
        }
    }

    #[test]
    fn a_component_has_its_largest_module_moved() {
        let text = format!(
            "(component (core module (func)) {})",
            MODULE.replacen("module", "core module", 1)
        );
        let component = wat::parse_str(text).unwrap();
        let moved = shifted(&component, 1).unwrap();
        validate(&moved);
        let [old, new] = [&component, &moved].map(|one| sections(one).unwrap());
        assert_eq!(new[0].data, old[0].data);
        assert_eq!(new[1].data, shifted(old[1].data, 1).unwrap());
    }
}
