//! A copy of a component that counts its steps, for the check that each call does the same.
//!
//! Only its own core modules count, and not those of components inside it. Everything is added at the
//! end of its index space, so no index changes.

use std::convert::Infallible;

use anyhow::Result;
use wasm_encoder::{
    Alias, CanonicalFunctionSection, CodeSection, Component, ComponentAliasSection,
    ComponentExportKind, ComponentExportSection, ComponentSection, ComponentTypeSection,
    ComponentValType, ConstExpr, ExportKind, ExportSection, Function, FunctionSection,
    GlobalSection, GlobalType, Module, ModuleSection, PrimitiveValType, RawSection, SectionId,
    TypeSection, ValType,
    reencode::{Error, Reencode, utils},
};
use wasmparser::{Payload, Validator, WasmFeatures};

use crate::suite::{
    adapt::{
        code::{Body, Counter},
        parts::Parts,
        sameness::LENGTH_OF_A_STEP,
    },
    inspect::component::top_level,
};

/// The function that each core module exports, which gives the steps since it was last called.
const TAKE_STEPS: &str = "wasmdig.steps";

type Outcome = Result<(), Error<Infallible>>;

/// Adds a counter to a module, and then three functions: those of [`Counter`], and [`TAKE_STEPS`].
struct Counting<'a> {
    parts: &'a Parts<'a>,
    counter: Counter,
    bodies: Vec<Vec<u8>>,
}

impl Counting<'_> {
    fn add_counter(globals: &mut GlobalSection) {
        let ty = GlobalType {
            val_type: ValType::I64,
            mutable: true,
            shared: false,
        };
        globals.global(ty, &ConstExpr::i64_const(0));
    }

    fn length_function(&self, is_wide: bool) -> Function {
        let mut function = Function::new([]);
        let mut code = function.instructions();
        code.local_get(0);
        if !is_wide {
            code.i64_extend_i32_u();
        }
        code.i64_const(LENGTH_OF_A_STEP as i64).i64_div_u();
        code.global_get(self.counter.global).i64_add();
        code.global_set(self.counter.global).local_get(0).end();
        function
    }
}

impl Reencode for Counting<'_> {
    type Error = Infallible;

    fn parse_type_section(
        &mut self,
        types: &mut TypeSection,
        own: wasmparser::TypeSectionReader,
    ) -> Outcome {
        utils::parse_type_section(self, types, own)?;
        types.ty().function([ValType::I32], [ValType::I32]);
        types.ty().function([ValType::I64], [ValType::I64]);
        types.ty().function([], [ValType::I64]);
        Ok(())
    }

    fn parse_function_section(
        &mut self,
        functions: &mut FunctionSection,
        own: wasmparser::FunctionSectionReader,
    ) -> Outcome {
        utils::parse_function_section(self, functions, own)?;
        for ty in (self.parts.signatures.len() as u32..).take(3) {
            functions.function(ty);
        }
        Ok(())
    }

    fn parse_global_section(
        &mut self,
        globals: &mut GlobalSection,
        own: wasmparser::GlobalSectionReader,
    ) -> Outcome {
        utils::parse_global_section(self, globals, own)?;
        Self::add_counter(globals);
        Ok(())
    }

    fn intersperse_section_hook(
        &mut self,
        module: &mut Module,
        after: Option<SectionId>,
        before: Option<SectionId>,
    ) -> Outcome {
        if before == Some(SectionId::Export) && after != Some(SectionId::Global) {
            let mut globals = GlobalSection::new();
            Self::add_counter(&mut globals);
            module.section(&globals);
        }
        Ok(())
    }

    fn parse_export_section(
        &mut self,
        exports: &mut ExportSection,
        own: wasmparser::ExportSectionReader,
    ) -> Outcome {
        utils::parse_export_section(self, exports, own)?;
        exports.export(TAKE_STEPS, ExportKind::Func, self.counter.of_length[1] + 1);
        Ok(())
    }

    fn parse_code_section(
        &mut self,
        code: &mut CodeSection,
        _: wasmparser::CodeSectionReader,
    ) -> Outcome {
        for body in &self.bodies {
            code.raw(body);
        }
        let global = self.counter.global;
        let mut take = Function::new([]);
        take.instructions()
            .global_get(global)
            .i64_const(0)
            .global_set(global)
            .end();
        code.function(&self.length_function(false));
        code.function(&self.length_function(true));
        code.function(&take);
        Ok(())
    }

    /// Custom sections may name offsets in the code, which counting moves.
    fn parse_custom_section(
        &mut self,
        _: &mut Module,
        _: wasmparser::CustomSectionReader,
    ) -> Outcome {
        Ok(())
    }
}

/// None if the module has no code, or no export by which that could be reached.
fn counting_module(module: &[u8]) -> Result<Option<Module>> {
    let parts = Parts::read(module)?;
    if parts.bodies.is_empty() || parts.exports.is_empty() {
        return Ok(None);
    }
    let functions = parts.functions.len() as u32;
    let counter = Counter {
        global: (parts.imported_globals().count() + parts.defined_globals.len()) as u32,
        of_length: [functions, functions + 1],
    };
    let unchanged: Vec<u32> = (0..functions).collect();
    let counting = |body| Body::renumbered(body, &unchanged)?.counting(counter, &parts);
    let mut counting = Counting {
        bodies: parts.bodies.iter().map(counting).collect::<Result<_>>()?,
        parts: &parts,
        counter,
    };
    let mut copy = Module::new();
    counting.parse_core_module(&mut copy, wasmparser::Parser::new(0), module)?;
    Ok(Some(copy))
}

/// Exports the [`TAKE_STEPS`] of each core instance that has one, and gives the names.
fn export_counters(component: &mut Vec<u8>) -> Result<Vec<String>> {
    let types = Validator::new_with_features(WasmFeatures::all()).validate_all(component)?;
    let types = types.as_ref();
    let mut signature = ComponentTypeSection::new();
    let no_params: [(&str, ComponentValType); 0] = [];
    (signature.function().params(no_params)).result(Some(PrimitiveValType::U64.into()));
    let mut aliases = ComponentAliasSection::new();
    let mut lifts = CanonicalFunctionSection::new();
    let mut exports = ComponentExportSection::new();
    let mut names = Vec::new();
    for instance in 0..types.core_instance_count() {
        let own = types[types.core_instance_at(instance)].exports(types);
        if !own.contains_key(TAKE_STEPS) {
            continue;
        }
        let place = names.len() as u32;
        let name = format!("wasmdig-steps{place}");
        aliases.alias(Alias::CoreInstanceExport {
            instance,
            kind: ExportKind::Func,
            name: TAKE_STEPS,
        });
        lifts.lift(
            types.function_count() + place,
            types.component_type_count(),
            [],
        );
        let function = types.component_function_count() + place;
        exports.export(name.as_str(), ComponentExportKind::Func, function, None);
        names.push(name);
    }
    signature.append_to_component(component);
    aliases.append_to_component(component);
    lifts.append_to_component(component);
    exports.append_to_component(component);
    Ok(names)
}

/// The copy, and the names of its exports that each give some of the steps since they were last called.
pub fn counting(component: &[u8]) -> Result<(Vec<u8>, Vec<String>)> {
    let mut copy = Component::new();
    for payload in top_level(component)? {
        let Some((id, range)) = payload.as_section() else {
            continue;
        };
        let data = &component[range.start as usize..range.end as usize];
        let is_module = matches!(payload, Payload::ModuleSection { .. });
        match is_module
            .then(|| counting_module(data))
            .transpose()?
            .flatten()
        {
            Some(module) => copy.section(&ModuleSection(&module)),
            None => copy.section(&RawSection { id, data }),
        };
    }
    let mut copy = copy.finish();
    let names = export_counters(&mut copy)?;
    Ok((copy, names))
}
