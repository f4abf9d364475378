//! Joining a module and a harness into one WASI command.
//!
//! The harness is a module too. It imports function N of the module as `"module" "N"`, and takes
//! over the module's imported function N by exporting `"N"`. Its first memory stands for the one that WASI
//! sees, and its `_start` becomes the command's. If it exports a global `"steps"`, the module's code
//! counts its steps in that, and passes lengths through its functions `"length32"` and `"length64"`.
//!
//! The result's functions are, in order: the imports that are left, the harness's further imports,
//! one for each import that was taken over, the module's own, and the harness's own.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use wasm_encoder::{
    CodeSection, ConstExpr, CustomSection, DataCountSection, DataSection, ElementSection,
    EntityType, ExportKind, ExportSection, Function, FunctionSection, GlobalSection, ImportSection,
    MemorySection, Module, RefType, TableSection, TableType, TagSection, TypeSection,
    reencode::Reencode,
};
use wasmparser::{ExternalKind, Import};

use super::{
    code::{Body, Counter},
    customs,
    indices::{OfHarness, OfModule},
    parts::Parts,
    room::Room,
    slot::Slot,
    supply,
};

/// The name under which the harness imports the module's functions.
pub const MODULE: &str = "module";
/// The name of the custom section that holds [`Options::label`].
pub const LABEL_SECTION: &str = "wasmdig";

#[derive(Default)]
pub struct Options<'a> {
    pub slot: Option<Slot>,
    /// Whether functions without a name get one, from an export or from the index that they had.
    pub names_all: bool,
    /// Whether such a name of one letter is written `export[f]`. Wasmtime takes a bare `f` for the
    /// mangled name of a C++ type, and shows it as `float`.
    pub marks_letters: bool,
    /// A text to keep in a custom section.
    pub label: Option<&'a str>,
}

struct Linker<'a> {
    module: &'a Parts<'a>,
    harness: &'a Parts<'a>,
    options: &'a Options<'a>,
    room: Room,
    own: OfModule,
    added: OfHarness,
    /// The imports of the result, each with the index of its type.
    imports: Vec<(&'a Import<'a>, u32)>,
    /// The harness's function for each import that it takes over.
    taken_over: BTreeMap<u32, u32>,
}

impl<'a> Linker<'a> {
    fn new(
        module: &'a Parts<'a>,
        harness: &'a Parts<'a>,
        options: &'a Options,
        room: Room,
    ) -> Result<Self> {
        let first_type = module.signatures.len() as u32;
        let mut types = (first_type..)
            .take(harness.signatures.len())
            .collect::<Vec<_>>();
        if let Some(slot) = options.slot {
            types[0] = module.functions[slot.function as usize];
        }
        let supplied = supply::globals(module)?
            .into_iter()
            .map(|one| one.1)
            .collect::<Vec<_>>();
        let exports = harness.exports.iter();
        let mut linker = Self {
            module,
            harness,
            options,
            room,
            added: OfHarness {
                functions: Vec::new(),
                types,
                first_global: (supplied.len() + module.defined_globals.len()) as u32,
                memories: [room.memory(module), module.wasi_memory()],
                table: options.slot.map_or(0, |slot| slot.table),
            },
            own: OfModule {
                functions: vec![0; module.functions.len()],
                supplied,
            },
            imports: Vec::new(),
            taken_over: exports
                .filter_map(|export| Some((export.name.parse().ok()?, export.index)))
                .collect(),
        };
        linker.number_functions()?;
        Ok(linker)
    }

    fn number_functions(&mut self) -> Result<()> {
        let (module, harness) = (self.module, self.harness);
        let mut known = Vec::new();
        for (index, import) in (0..).zip(module.imported_functions()) {
            if !self.taken_over.contains_key(&index) {
                self.own.functions[index as usize] = self.imports.len() as u32;
                self.imports
                    .push((import, module.functions[index as usize]));
                known.push((import.module, import.name, module.signature(index)?));
            }
        }
        let mut imported = Vec::new();
        for (index, import) in (0..).zip(harness.imported_functions()) {
            let wanted = (import.module, import.name, harness.signature(index)?);
            let found = known.iter().position(|known| *known == wanted);
            imported.push((import, found.unwrap_or(self.imports.len()) as u32));
            if found.is_none() && import.module != MODULE {
                let ty = harness.functions[index as usize];
                self.imports.push((import, self.added.types[ty as usize]));
            }
        }
        let mut next = self.imports.len() as u32..;
        let defined = module.functions.len() - module.bodies.len()..module.functions.len();
        let taken_over = self.taken_over.keys().map(|index| *index as usize);
        for (old, new) in taken_over.chain(defined).zip(&mut next) {
            self.own.functions[old] = new;
        }
        for (import, index) in imported {
            self.added.functions.push(match import.module {
                MODULE => self.own.functions[import.name.parse::<usize>()?],
                _ => index,
            });
        }
        self.added.functions.extend(next.take(harness.bodies.len()));
        Ok(())
    }

    fn types(&mut self) -> Result<TypeSection> {
        let mut section = TypeSection::new();
        let groups = self.module.type_groups.iter();
        for group in groups.chain(&self.harness.type_groups) {
            self.own
                .parse_recursive_type_group(section.ty(), group.clone())?;
        }
        Ok(section)
    }

    fn imports(&self) -> ImportSection {
        let mut section = ImportSection::new();
        for (import, ty) in &self.imports {
            section.import(import.module, import.name, EntityType::Function(*ty));
        }
        section
    }

    fn functions(&self) -> FunctionSection {
        let defined = |parts: &'a Parts| {
            let imported = parts.functions.len() - parts.bodies.len();
            parts.functions[imported..].iter().copied()
        };
        let taken_over = self.taken_over.keys();
        let taken_over = taken_over.map(|index| self.module.functions[*index as usize]);
        let added = defined(self.harness).map(|ty| self.added.types[ty as usize]);
        let mut section = FunctionSection::new();
        for ty in taken_over.chain(defined(self.module)).chain(added) {
            section.function(ty);
        }
        section
    }

    fn tables(&mut self) -> Result<TableSection> {
        let mut section = TableSection::new();
        let module = self.module;
        let slot_table = self.options.slot.map(|slot| slot.table as usize);
        let imported = module.table_types.len() - module.defined_tables.len();
        for (index, ty) in module.table_types.iter().enumerate() {
            let mut ty = *ty;
            if slot_table == Some(index) {
                ty.initial += 1;
                ty.maximum = ty.maximum.map(|maximum| maximum.max(ty.initial));
            }
            let init = index
                .checked_sub(imported)
                .map_or(wasmparser::TableInit::RefNull, |at| {
                    module.defined_tables[at].init.clone()
                });
            self.own
                .parse_table(&mut section, wasmparser::Table { ty, init })?;
        }
        if slot_table == Some(module.table_types.len()) {
            section.table(TableType {
                element_type: RefType::FUNCREF,
                table64: false,
                minimum: 1,
                maximum: Some(1),
                shared: false,
            });
        }
        Ok(section)
    }

    fn memories(&self) -> MemorySection {
        let mut section = MemorySection::new();
        for memory in self.room.memories(self.module) {
            section.memory(memory.into());
        }
        section
    }

    fn tags(&mut self) -> Result<TagSection> {
        let mut section = TagSection::new();
        for tag in &self.module.tags {
            section.tag(self.own.tag_type(*tag)?);
        }
        Ok(section)
    }

    fn globals(&mut self) -> Result<GlobalSection> {
        let mut section = GlobalSection::new();
        for (ty, value) in supply::globals(self.module)? {
            section.global(self.own.global_type(ty)?, &ConstExpr::extended([value]));
        }
        for global in &self.module.defined_globals {
            self.own.parse_global(&mut section, global.clone())?;
        }
        for global in &self.harness.defined_globals {
            self.added.parse_global(&mut section, global.clone())?;
        }
        Ok(section)
    }

    /// No export is dropped, so that a compiler must keep all the code that it had to before.
    fn exports(&mut self) -> Result<ExportSection> {
        let module = self.module;
        let start = self.harness.exported_function("_start");
        let start = start.context("the harness has no `_start`")?;
        let mut section = ExportSection::new();
        let memory = self.room.memory(module);
        section.export("memory", ExportKind::Memory, memory);
        section.export(
            "_start",
            ExportKind::Func,
            self.added.function_index(start)?,
        );

        let mut taken = module
            .exports
            .iter()
            .map(|one| one.name.to_owned())
            .collect::<BTreeSet<_>>();
        let mut set_aside = |name: &str| {
            let mut name = format!("wasmdig.{name}");
            while !taken.insert(name.clone()) {
                name.push('_');
            }
            name
        };
        for export in &module.exports {
            let name = match export.name {
                "memory" if export.kind == ExternalKind::Memory && export.index == memory => {
                    continue;
                }
                // Some runtimes call `_initialize` themselves, and others refuse it in a command.
                "memory" | "_start" | "_initialize" => set_aside(export.name),
                name => name.to_owned(),
            };
            let index = self.own.external_index(export.kind, export.index)?;
            section.export(&name, self.own.export_kind(export.kind)?, index);
        }
        if let Some(start) = module.start {
            let index = self.own.function_index(start)?;
            section.export(&set_aside("start_section"), ExportKind::Func, index);
        }
        Ok(section)
    }

    fn elements(&mut self) -> Result<ElementSection> {
        let mut section = ElementSection::new();
        for element in &self.module.elements {
            self.own.parse_element(&mut section, element.clone())?;
        }
        for element in &self.harness.elements {
            self.added.parse_element(&mut section, element.clone())?;
        }
        Ok(section)
    }

    /// A function of the import's own type, which calls the harness's. That one takes the first
    /// few arguments or none, and either gives the import's results or does not return.
    fn relay(&self, import: u32, target: u32) -> Result<Function> {
        let mut function = Function::new([]);
        let mut code = function.instructions();
        for parameter in 0..self.harness.signature(target)?.params().len() {
            code.local_get(parameter as u32);
        }
        code.call(self.added.functions[target as usize]);
        if self.module.signature(import)?.results() != self.harness.signature(target)?.results() {
            code.unreachable();
        }
        code.end();
        Ok(function)
    }

    /// Where the module's code counts its steps, if it is to.
    fn counter(&self) -> Option<Counter> {
        let global = self.harness.exported("steps", ExternalKind::Global)?;
        let function =
            |name| Some(self.added.functions[self.harness.exported_function(name)? as usize]);
        Some(Counter {
            global: self.added.first_global + global,
            of_length: [function("length32")?, function("length64")?],
        })
    }

    fn code(&mut self, bodies: &[Body]) -> Result<CodeSection> {
        let mut section = CodeSection::new();
        for (import, target) in &self.taken_over {
            section.function(&self.relay(*import, *target)?);
        }
        let counter = self.counter();
        for body in bodies {
            match counter {
                None => section.raw(&body.bytes),
                Some(counter) => section.raw(&body.counting(counter, self.module)?),
            };
        }
        for body in &self.harness.bodies {
            self.added.parse_function_body(&mut section, body.clone())?;
        }
        Ok(section)
    }

    fn data(&mut self) -> Result<DataSection> {
        let mut section = DataSection::new();
        for segment in &self.module.data {
            self.own.parse_data(&mut section, segment.clone())?;
        }
        Ok(section)
    }

    /// Of several names for one function, the last that is found here counts.
    fn function_names(&self) -> BTreeMap<u32, String> {
        let mut names = BTreeMap::new();
        for (index, name) in customs::function_names(self.harness) {
            if index as usize >= self.harness.functions.len() - self.harness.bodies.len() {
                let index = self.added.functions[index as usize];
                names.insert(index, format!("wasmdig.{name}"));
            }
        }
        let module = self.module;
        let mut name = |old: u32, name: String| {
            if let Some(new) = self.own.functions.get(old as usize) {
                names.insert(*new, name);
            }
        };
        if self.options.names_all {
            for index in 0..module.functions.len() as u32 {
                name(index, format!("function[{index}]"));
            }
            for (index, import) in (0..).zip(module.imported_functions()) {
                name(index, format!("{}.{}", import.module, import.name));
            }
            let exports = module.exports.iter();
            for export in exports.filter(|export| export.kind == ExternalKind::Func) {
                match export.name {
                    letter if letter.len() == 1 && self.options.marks_letters => {
                        name(export.index, format!("export[{letter}]"));
                    }
                    word => name(export.index, word.to_owned()),
                }
            }
        }
        for (index, given) in customs::function_names(module) {
            name(index, given.to_owned());
        }
        names
    }

    fn finish(mut self) -> Result<Vec<u8>> {
        let module = self.module;
        let bodies = module.bodies.iter();
        let bodies = bodies.map(|body| Body::renumbered(body, &self.own.functions));
        let bodies = bodies.collect::<Result<Vec<_>>>()?;
        let mut linked = Module::new();
        // A runtime that lacks a proposal refuses its section, even an empty one.
        macro_rules! add {
            ($($section:expr),+) => {$(
                let section = $section;
                if !section.is_empty() {
                    linked.section(&section);
                }
            )+};
        }
        add!(self.types()?, self.imports(), self.functions());
        add!(self.tables()?, self.memories(), self.tags()?);
        add!(self.globals()?, self.exports()?, self.elements()?);
        if let Some(count) = module.data_count {
            linked.section(&DataCountSection { count });
        }
        // Runtimes ignore hints that are damaged. Counting moves the branches that they name.
        if self.counter().is_none() {
            add!(customs::branch_hints(module, &self.own, &bodies).unwrap_or_default());
        }
        add!(self.code(&bodies)?, self.data()?);
        let names = self.function_names();
        linked.section(&customs::names(module, &mut self.own, &names));
        for section in module.customs.iter().filter(|one| customs::stays_true(one)) {
            linked.section(&self.own.custom_section(section.clone())?);
        }
        if let Some(label) = self.options.label {
            linked.section(&CustomSection {
                name: LABEL_SECTION.into(),
                data: label.as_bytes().into(),
            });
        }
        Ok(linked.finish())
    }
}

/// The module must be valid. Whatever it imports besides functions is supplied, and its start
/// section is dropped: the harness calls that function if it should run.
pub fn link(module: &Parts, harness: &[u8], options: &Options, room: Room) -> Result<Vec<u8>> {
    Linker::new(module, &Parts::read(harness)?, options, room)?.finish()
}
