//! A core module, taken apart into its sections.

use anyhow::{Context, Result, ensure};
use wasmparser::{
    CompositeInnerType, CustomSectionReader, Data, Element, Export, ExternalKind, FuncType,
    FunctionBody, Global, Import, MemoryType, Parser, Payload, RecGroup, Table, TableType, TagType,
    TypeRef,
};

/// Functions, tables and memories are listed by index, so the imported ones come first.
#[derive(Default)]
pub struct Parts<'a> {
    pub type_groups: Vec<RecGroup>,
    /// Each type's signature, if it is the type of a function.
    pub signatures: Vec<Option<FuncType>>,
    pub imports: Vec<Import<'a>>,
    /// The index of each function's type.
    pub functions: Vec<u32>,
    pub table_types: Vec<TableType>,
    pub memories: Vec<MemoryType>,
    pub defined_tables: Vec<Table<'a>>,
    pub tags: Vec<TagType>,
    pub defined_globals: Vec<Global<'a>>,
    pub exports: Vec<Export<'a>>,
    pub start: Option<u32>,
    pub elements: Vec<Element<'a>>,
    pub data_count: Option<u32>,
    pub bodies: Vec<FunctionBody<'a>>,
    pub data: Vec<Data<'a>>,
    pub customs: Vec<CustomSectionReader<'a>>,
}

pub fn all<T>(items: impl IntoIterator<Item = wasmparser::Result<T>>) -> Result<Vec<T>> {
    Ok(items.into_iter().collect::<Result<_, _>>()?)
}

impl<'a> Parts<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        ensure!(Parser::is_core_wasm(bytes), "it is not a core module");
        let mut parts = Self::default();
        for payload in Parser::new(0).parse_all(bytes) {
            parts.take(payload?)?;
        }
        let types = parts.type_groups.iter().flat_map(RecGroup::types);
        parts.signatures = types
            .map(|ty| match &ty.composite_type.inner {
                CompositeInnerType::Func(signature) => Some(signature.clone()),
                _ => None,
            })
            .collect();
        Ok(parts)
    }

    fn take(&mut self, payload: Payload<'a>) -> Result<()> {
        match payload {
            Payload::TypeSection(section) => self.type_groups = all(section)?,
            Payload::ImportSection(section) => {
                self.imports = all(section.into_imports())?;
                for import in &self.imports {
                    match import.ty {
                        TypeRef::Func(ty) | TypeRef::FuncExact(ty) => self.functions.push(ty),
                        TypeRef::Table(ty) => self.table_types.push(ty),
                        TypeRef::Memory(ty) => self.memories.push(ty),
                        TypeRef::Tag(ty) => self.tags.push(ty),
                        TypeRef::Global(_) => {}
                    }
                }
            }
            Payload::FunctionSection(section) => self.functions.extend(all(section)?),
            Payload::TableSection(section) => {
                self.defined_tables = all(section)?;
                let types = self.defined_tables.iter().map(|table| table.ty);
                self.table_types.extend(types);
            }
            Payload::MemorySection(section) => self.memories.extend(all(section)?),
            Payload::TagSection(section) => self.tags.extend(all(section)?),
            Payload::GlobalSection(section) => self.defined_globals = all(section)?,
            Payload::ExportSection(section) => self.exports = all(section)?,
            Payload::StartSection { func, .. } => self.start = Some(func),
            Payload::ElementSection(section) => self.elements = all(section)?,
            Payload::DataCountSection { count, .. } => self.data_count = Some(count),
            Payload::CodeSectionEntry(body) => self.bodies.push(body),
            Payload::DataSection(section) => self.data = all(section)?,
            Payload::CustomSection(section) => self.customs.push(section),
            _ => {}
        }
        Ok(())
    }

    /// The imported functions, in the order of their indices.
    pub fn imported_functions(&self) -> impl Iterator<Item = &Import<'a>> {
        let imports = self.imports.iter();
        imports.filter(|import| matches!(import.ty, TypeRef::Func(_) | TypeRef::FuncExact(_)))
    }

    /// The imported globals, in the order of their indices.
    pub fn imported_globals(&self) -> impl Iterator<Item = &Import<'a>> {
        let imports = self.imports.iter();
        imports.filter(|import| matches!(import.ty, TypeRef::Global(_)))
    }

    pub fn signature(&self, function: u32) -> Result<&FuncType> {
        let ty = self.functions.get(function as usize);
        ty.and_then(|ty| self.signatures.get(*ty as usize)?.as_ref())
            .with_context(|| format!("its function {function} has no type"))
    }

    /// The index of what is exported under this name, if it is of this kind.
    pub fn exported(&self, name: &str, kind: ExternalKind) -> Option<u32> {
        let mut exports = self.exports.iter();
        let export = exports.find(|export| export.name == name && export.kind == kind);
        export.map(|export| export.index)
    }

    pub fn exported_function(&self, name: &str) -> Option<u32> {
        self.exported(name, ExternalKind::Func)
    }

    /// The index of the memory that WASI calls read and write.
    pub fn wasi_memory(&self) -> u32 {
        self.exported("memory", ExternalKind::Memory).unwrap_or(0)
    }
}
