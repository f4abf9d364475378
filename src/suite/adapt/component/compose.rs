//! Putting components side by side in one command, which imports whatever WASI they need.
//!
//! They must be siblings, as a runtime traps on a call between a component and one inside it.

use std::{collections::BTreeSet, convert::Infallible};

use anyhow::{Result, bail};
use wasm_encoder::{
    ComponentBuilder, ComponentExportKind as Kind,
    reencode::{Reencode, ReencodeComponent},
};
use wasmparser::{
    ComponentAlias, ComponentExternalKind, ComponentImport, ComponentType, ComponentTypeRef,
    Payload, TypeBounds,
};

use crate::suite::inspect::component::{Outline, offered, top_level};

const LATE_IMPORT: &str =
    "it defines an instance, an export or a resource before an import; put its imports first";

/// A function, an instance or a type of the command, by its index there.
pub type Item = (Kind, u32);

/// Where the types and instances that a component's imports speak of are in the command.
#[derive(Default)]
struct Indices {
    types: Vec<u32>,
    instances: Vec<u32>,
    /// How many types the one that is being read lies within. Each has indices of its own.
    depth: u32,
}

impl Reencode for Indices {
    type Error = Infallible;
}

impl ReencodeComponent for Indices {
    fn push_depth(&mut self) {
        self.depth += 1;
    }

    fn pop_depth(&mut self) {
        self.depth -= 1;
    }

    fn component_type_index(&mut self, ty: u32) -> u32 {
        self.outer_component_type_index(0, ty)
    }

    fn outer_component_type_index(&mut self, count: u32, ty: u32) -> u32 {
        if count == self.depth {
            self.types[ty as usize]
        } else {
            ty
        }
    }

    fn component_instance_index(&mut self, instance: u32) -> u32 {
        if self.depth == 0 {
            self.instances[instance as usize]
        } else {
            instance
        }
    }
}

#[derive(Default)]
pub struct Command {
    builder: ComponentBuilder,
    imported: BTreeSet<String>,
}

impl Command {
    /// A name can be imported only once. So where two components need one interface, the second
    /// gets it as another release of WASI 0.2, which runtimes take for the same.
    fn free_name(&mut self, name: &str) -> Result<String> {
        let interface = offered(name)?;
        let others = (0..).map(|patch| format!("{interface}@0.2.{patch}"));
        let mut names = [name.to_owned()].into_iter().chain(others);
        let name = names.find(|name| self.imported.insert(name.clone()));
        Ok(name.expect("the releases have no end"))
    }

    /// What a component is given for an import that nothing beside it supplies.
    fn forward(&mut self, import: &ComponentImport, indices: &mut Indices) -> Result<Item> {
        if let ComponentTypeRef::Type(TypeBounds::Eq(ty)) = import.ty {
            return Ok((Kind::Type, indices.component_type_index(ty)));
        }
        let name = self.free_name(&import.name.full_name())?;
        let ty = indices.component_type_ref(import.ty)?;
        Ok((ty.kind(), self.builder.import(name.as_str(), ty)))
    }

    /// Repeats a section's types and its aliases of types and instances, which imports may refer to.
    fn declare(&mut self, payload: Payload, indices: &mut Indices) -> Result<()> {
        match payload {
            Payload::ComponentTypeSection(section) => {
                for ty in section {
                    let ty = ty?;
                    if let ComponentType::Resource { .. } = ty {
                        bail!(LATE_IMPORT);
                    }
                    let (index, encoder) = self.builder.ty(None);
                    indices.parse_component_type(encoder, ty)?;
                    indices.types.push(index);
                }
            }
            Payload::ComponentAliasSection(section) => {
                for alias in section {
                    match alias? {
                        ComponentAlias::InstanceExport {
                            kind:
                                kind @ (ComponentExternalKind::Type | ComponentExternalKind::Instance),
                            instance_index,
                            name,
                        } => {
                            let instance = indices.component_instance_index(instance_index);
                            indices.push(self.export_of(instance, name, kind.into()));
                        }
                        ComponentAlias::Outer { .. } => bail!(LATE_IMPORT),
                        _ => {}
                    }
                }
            }
            Payload::ComponentInstanceSection(_) | Payload::ComponentExportSection(_) => {
                bail!(LATE_IMPORT)
            }
            _ => {}
        }
        Ok(())
    }

    /// Instantiates a valid component, and gives the instance. `supplied` gives what it is to get
    /// for an import of some name in place of the runtime's.
    pub fn add(&mut self, bytes: &[u8], supplied: impl Fn(&str) -> Option<Item>) -> Result<u32> {
        let mut payloads = top_level(bytes)?;
        let is_imports = |payload: &Payload| matches!(payload, Payload::ComponentImportSection(_));
        payloads.truncate(payloads.iter().rposition(is_imports).map_or(0, |at| at + 1));
        let mut indices = Indices::default();
        let mut arguments = Vec::new();
        for payload in payloads {
            let Payload::ComponentImportSection(section) = payload else {
                self.declare(payload, &mut indices)?;
                continue;
            };
            for import in section {
                let import = import?;
                let (kind, index) = match supplied(import.name.name) {
                    Some(item) => item,
                    None => self.forward(&import, &mut indices)?,
                };
                indices.push((kind, index));
                arguments.push((import.name.name, kind, index));
            }
        }
        let component = self.builder.component_raw(None, bytes);
        Ok(self.builder.instantiate(None, component, arguments))
    }

    pub fn export_of(&mut self, instance: u32, name: &str, kind: Kind) -> Item {
        (kind, self.builder.alias_export(instance, name, kind))
    }

    /// A function that an instance exports, by itself or as part of `interface`.
    pub fn function(&mut self, mut instance: u32, interface: Option<&str>, name: &str) -> Item {
        if let Some(interface) = interface {
            (_, instance) = self.export_of(instance, interface, Kind::Instance);
        }
        self.export_of(instance, name, Kind::Func)
    }

    /// The function `run` of an instance of the command `component`.
    pub fn run_of(&mut self, instance: u32, component: &[u8]) -> Result<Item> {
        let Some(entry) = Outline::read(component)?.command_entry() else {
            bail!("it does not export `wasi:cli/run`; say what to call with --invoke 'NAME(1, 2)'");
        };
        Ok(self.function(instance, Some(entry), "run"))
    }

    /// The bytes of a command whose entry is `run`.
    pub fn finish(mut self, (kind, run): Item) -> Vec<u8> {
        let entry = self.builder.instantiate_exports(None, [("run", kind, run)]);
        self.builder
            .export("wasi:cli/run@0.2.0", Kind::Instance, entry, None);
        self.builder.finish()
    }
}

impl Indices {
    fn push(&mut self, (kind, index): Item) {
        match kind {
            Kind::Type => self.types.push(index),
            Kind::Instance => self.instances.push(index),
            _ => {}
        }
    }
}
