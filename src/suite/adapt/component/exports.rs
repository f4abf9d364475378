//! The functions that a component exports, and their types in WIT's words.

use anyhow::{Context, Result, bail};
use wit_component::DecodedWasm;
use wit_parser::{
    Function, Resolve, SizeAlign, Type, TypeDefKind, WorldId, WorldItem,
    abi::{AbiVariant, WasmSignature},
};

use crate::model::names::{some_of, unknown};

pub struct Exports {
    resolve: Resolve,
    pub sizes: SizeAlign,
    world: WorldId,
}

pub struct Export<'a> {
    /// The exported interface that it belongs to, if any.
    pub interface: Option<String>,
    pub function: &'a Function,
}

impl Export<'_> {
    /// Its own name, and then those with its interface, without and with the version.
    fn names(&self) -> Vec<String> {
        let name = &self.function.name;
        let interfaces = self.interface.iter().flat_map(|full| {
            let bare = full.split_once('@').map_or(&**full, |(bare, _)| bare);
            [format!("{bare}#{name}"), format!("{full}#{name}")]
        });
        [name.clone()].into_iter().chain(interfaces).collect()
    }
}

impl Exports {
    pub fn read(component: &[u8]) -> Result<Self> {
        let decoded = wit_component::decode(component).context("its exports cannot be read")?;
        let DecodedWasm::Component(resolve, world) = decoded else {
            bail!("it is a WIT package, which holds no code; give a component that implements it");
        };
        let mut sizes = SizeAlign::default();
        sizes.fill(&resolve, world)?;
        Ok(Self {
            resolve,
            sizes,
            world,
        })
    }

    fn all(&self) -> Vec<Export<'_>> {
        let mut all = Vec::new();
        for (key, item) in &self.resolve.worlds[self.world].exports {
            match item {
                WorldItem::Function(function) => all.push(Export {
                    interface: None,
                    function,
                }),
                WorldItem::Interface { id, .. } => {
                    let functions = self.resolve.interfaces[*id].functions.values();
                    all.extend(functions.map(|function| Export {
                        interface: Some(self.resolve.name_world_key(key)),
                        function,
                    }));
                }
                WorldItem::Type { .. } => {}
            }
        }
        all
    }

    pub fn find(&self, name: &str) -> Result<Export<'_>> {
        let (mut found, others): (Vec<_>, Vec<_>) = (self.all().into_iter())
            .partition(|export| export.names().iter().any(|own| own == name));
        // An export outside any interface has no longer name to be told apart by.
        if found.iter().any(|export| export.interface.is_none()) {
            found.retain(|export| export.interface.is_none());
        }
        match found.len() {
            0 => bail!(unknown(
                "export",
                name,
                others.iter().map(|one| &one.function.name)
            )),
            1 => Ok(found.remove(0)),
            _ => {
                let names: Vec<String> = found.iter().flat_map(|one| one.names().pop()).collect();
                bail!(
                    "several interfaces export `{name}`; choose from {}",
                    some_of(&names, 6)
                )
            }
        }
    }

    /// A function as `--invoke` would name it, with types in place of its arguments.
    pub fn form(&self, function: &Function) -> String {
        let describe = |ty: &Type| match ty {
            Type::Id(id) if self.resolve.types[*id].name.is_some() => {
                self.resolve.types[*id].name.clone()
            }
            _ => self.spell(ty, &mut Vec::new()).ok(),
        };
        let types = function.params.iter().map(|param| describe(&param.ty));
        let types: Vec<String> = types.map(|ty| ty.unwrap_or("…".to_owned())).collect();
        format!("{}({})", function.name, types.join(", "))
    }

    pub fn forms(&self) -> Vec<String> {
        let all = self.all();
        all.iter().map(|one| self.form(one.function)).collect()
    }

    /// The core type that a function has for its caller.
    pub fn signature(&self, function: &Function) -> WasmSignature {
        (self.resolve).wasm_signature(self.world, AbiVariant::GuestImport, function)
    }

    /// What a type is, behind any other names that it has been given. None for a built-in one.
    pub fn kind(&self, ty: &Type) -> Option<&TypeDefKind> {
        match self.unaliased(ty) {
            Type::Id(id) => Some(&self.resolve.types[id].kind),
            _ => None,
        }
    }

    pub fn unaliased(&self, ty: &Type) -> Type {
        match ty {
            Type::Id(id) => match &self.resolve.types[*id].kind {
                TypeDefKind::Type(inner) => self.unaliased(inner),
                _ => *ty,
            },
            _ => *ty,
        }
    }

    /// A type in WIT. The types within it that need a name are added to `definitions`.
    pub fn spell(&self, ty: &Type, definitions: &mut Vec<String>) -> Result<String> {
        let Some(kind) = self.kind(ty) else {
            return Ok(format!("{:?}", self.unaliased(ty)).to_lowercase());
        };
        let mut spell = |ty: &Type| self.spell(ty, definitions);
        let members: Result<Vec<String>> = match kind {
            TypeDefKind::List(item) => return Ok(format!("list<{}>", spell(item)?)),
            TypeDefKind::Option(item) => return Ok(format!("option<{}>", spell(item)?)),
            TypeDefKind::Tuple(tuple) => {
                let items = tuple.types.iter().map(spell).collect::<Result<Vec<_>>>()?;
                return Ok(format!("tuple<{}>", items.join(", ")));
            }
            TypeDefKind::Result(result) => {
                return Ok(match (&result.ok, &result.err) {
                    (None, None) => "result".to_owned(),
                    (Some(ok), None) => format!("result<{}>", spell(ok)?),
                    (None, Some(err)) => format!("result<_, {}>", spell(err)?),
                    (Some(ok), Some(err)) => format!("result<{}, {}>", spell(ok)?, spell(err)?),
                });
            }
            TypeDefKind::Record(record) => (record.fields.iter())
                .map(|field| Ok(format!("%{}: {}", field.name, spell(&field.ty)?)))
                .collect(),
            TypeDefKind::Variant(variant) => (variant.cases.iter())
                .map(|case| match &case.ty {
                    Some(ty) => Ok(format!("%{}({})", case.name, spell(ty)?)),
                    None => Ok(format!("%{}", case.name)),
                })
                .collect(),
            TypeDefKind::Enum(all) => Ok(all
                .cases
                .iter()
                .map(|one| format!("%{}", one.name))
                .collect()),
            TypeDefKind::Flags(all) => Ok(all
                .flags
                .iter()
                .map(|one| format!("%{}", one.name))
                .collect()),
            TypeDefKind::Handle(_) => bail!("a resource"),
            other => bail!("a {}", other.as_str()),
        };
        let members = members?.join(", ");
        let name = format!("type{}", definitions.len());
        definitions.push(format!("{} {name} {{ {members} }}", kind.as_str()));
        Ok(name)
    }
}
