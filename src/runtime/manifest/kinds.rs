//! A runtime's recipes for each kind of program, and the tools that they name.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Runtime;
use crate::{
    manifest::{ManifestFiles, text::Text},
    model::feature::{Features, ModuleKind},
    runtime::{
        digest,
        recipe::{Case, Recipe},
        tool::Tool,
        variant,
    },
};

/// Each tool that the recipes name. Its manifest is added to `files`.
pub(super) fn read_tools(
    manifests: &ManifestFiles,
    text: &Text,
    recipes: &[Recipe],
    files: &mut BTreeMap<String, String>,
) -> Result<BTreeMap<String, Tool>> {
    let mut tools = BTreeMap::new();
    for name in recipes
        .iter()
        .flat_map(Recipe::tools)
        .collect::<BTreeSet<_>>()
    {
        let is_plain = !name.contains(['/', '.']);
        text.require(
            is_plain,
            name,
            "a tool is a file NAME.toml in manifests/tools/",
        )?;
        let path = format!("tools/{name}.toml");
        let manifest = manifests.text(&path);
        let manifest = manifest.map_err(|error| text.error_at(name, error))?;
        tools.insert(name.to_owned(), Tool::parse(&manifest)?);
        files.insert(path, manifest.body);
    }
    Ok(tools)
}

impl Runtime {
    fn fitting(&self, case: Case, kind: ModuleKind) -> impl Iterator<Item = &Recipe> {
        let base = self
            .variants
            .get(case.mode)
            .map(|variant| variant.base.as_ref().unwrap_or(&self.spec.modes[0]));
        let recipes = self.spec.recipes.iter();
        recipes.filter(move |recipe| {
            let mode = base.map_or(case.mode, String::as_str);
            recipe.fits(Case { mode, ..case }) && recipe.is_for(kind)
        })
    }

    /// Whether the manifest speaks of this kind. A recipe for core modules alone does not suffice.
    pub fn offers(&self, case: Case, kind: ModuleKind) -> bool {
        kind == ModuleKind::Core || self.fitting(case, kind).any(|one| !one.kinds.is_empty())
    }

    /// Whether any of its releases runs JavaScript.
    pub fn runs_scripts(&self) -> bool {
        let mut recipes = self.spec.recipes.iter();
        recipes.any(|recipe| recipe.kinds.contains(&ModuleKind::Script))
    }

    pub fn recipe_for(&self, case: Case, kind: ModuleKind, needs: &Features) -> Recipe {
        let mut recipe = Recipe::merged(self.fitting(case, kind), needs);
        if let Some(variant) = self.variants.get(case.mode) {
            variant.apply(&mut recipe);
        }
        variant::close_places(&mut recipe);
        if !self.offers(case, kind) {
            let kind = kind.phrase();
            recipe.unsupported = Some(format!("its recipe has no way to run {kind}"));
        }
        recipe
    }

    /// The placeholders that this case uses for any program of this kind.
    pub fn placeholders_for(&self, case: Case, kind: ModuleKind) -> Vec<&str> {
        let plain = self.recipe_for(case, kind, &Features::new());
        if kind != ModuleKind::Core && plain.unsupported.is_some() {
            return Vec::new();
        }
        let recipes = self.fitting(case, kind);
        recipes.flat_map(Recipe::placeholders).collect()
    }

    /// The tools that a recipe's processes use.
    pub fn tools_of(&self, recipe: &Recipe) -> BTreeMap<&str, &Tool> {
        let used = recipe.tools().filter(|_| recipe.unsupported.is_none());
        used.filter_map(|name| self.tools.get_key_value(name))
            .map(|(name, tool)| (name.as_str(), tool))
            .collect()
    }

    pub fn tools_for(&self, case: Case, kind: ModuleKind) -> BTreeMap<&str, &Tool> {
        self.tools_of(&self.recipe_for(case, kind, &Features::new()))
    }

    /// A digest of all that decides how this case runs this kind, launchers and tools included.
    pub fn kind_digest(&self, case: Case, kind: ModuleKind) -> String {
        let plain = self.recipe_for(case, kind, &Features::new());
        let mut recipes = vec![&plain];
        recipes.extend(
            self.fitting(case, kind)
                .filter(|one| !one.features.is_empty()),
        );
        let tools: Vec<String> = recipes
            .iter()
            .flat_map(|recipe| self.tools_of(recipe).into_values())
            .map(|tool| tool.digest().to_string())
            .collect();
        let launchers = recipes
            .iter()
            .flat_map(|recipe| recipe.launchers())
            .filter_map(|name| self.files.get(&format!("launchers/{name}")));
        digest::of_recipes(&recipes, &launchers.chain(&tools).collect::<Vec<_>>())
    }
}
