//! A manifest that adds to a shipped one.

use std::collections::BTreeMap;

use anyhow::Result;

use super::RuntimeTable;
use crate::{
    manifest::{ManifestFiles, SHIPPED, text::Text},
    model::names::unknown,
};

/// What an extended manifest owes to the shipped one, besides the keys.
#[derive(Default)]
pub(super) struct Inherited {
    /// The shipped text, by the path under which a snapshot keeps it.
    pub files: BTreeMap<String, String>,
    /// How many of the sources and of the recipes, from the first, are not in the user's file.
    pub sources: usize,
    pub recipes: usize,
    /// The runtime whose built-in release dates hold.
    pub dates_of: Option<String>,
}

impl RuntimeTable {
    pub(super) fn read(text: &Text) -> Result<Self> {
        let mut spec: Self = text.parse()?;
        text.check_format(spec.format)?;
        if spec.modes.is_empty() && spec.extends.is_none() {
            spec.modes.push("default".to_owned());
        }
        Ok(spec)
    }

    /// Takes in the shipped manifest that it `extends`, if there is one. `text` is its own.
    pub(super) fn inherit(&mut self, manifests: &ManifestFiles, text: &Text) -> Result<Inherited> {
        let Some(name) = &self.extends else {
            return Ok(Inherited::default());
        };
        let path = format!("runtimes/{name}.toml");
        let shipped = manifests.shipped(&path).ok_or_else(|| {
            let names = ManifestFiles::shipped_names("runtimes");
            text.error_at("extends", unknown("shipped runtime", name, names))
        })?;
        let base = Self::read(&shipped)?;
        let mut inherited = Inherited {
            files: [(format!("{SHIPPED}/{path}"), shipped.body)].into(),
            recipes: base.recipes.len(),
            ..Inherited::default()
        };
        if !text.values()?.contains_key("releases") {
            self.releases = base.releases;
            self.changes = self.changes.take().or(base.changes);
            inherited.dates_of = Some(base.name);
        }
        if self.sources.is_empty() {
            inherited.sources = base.sources.len();
            self.sources = base.sources;
        }
        if self.description.is_empty() {
            self.description = base.description;
        }
        self.default = self.default.or(base.default);
        self.modes.retain(|mode| !base.modes.contains(mode));
        self.modes.splice(..0, base.modes);
        self.recipes.splice(..0, base.recipes);
        self.same_as.extend(base.same_as);
        for (name, variant) in base.variants {
            self.variants.entry(name).or_insert(variant);
        }
        Ok(inherited)
    }
}
