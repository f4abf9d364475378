//! The digest of a recipe, which is part of the identity of every result measured with it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::recipe::{Recipe, Topic};
use crate::{
    manifest::text::Pattern,
    model::{digest::Sha256, feature::Feature},
};

/// The keys of a recipe that decide how a module is run. The rest choose the recipe, describe the
/// install (which has its own digest) or only explain.
///
/// Stored results depend on these names and their order. A new key must be skipped while it has
/// its default, or every engine in every database would get a new id.
#[derive(Serialize)]
struct RecipeKey<'a> {
    features: &'a [Feature],
    programs: &'a BTreeMap<String, String>,
    prepare: &'a Option<Vec<Vec<String>>>,
    compiled: &'a Option<String>,
    run: &'a Option<Vec<String>>,
    flags: &'a [String],
    dir: &'a Option<Vec<String>>,
    var: &'a Option<Vec<String>>,
    env: &'a BTreeMap<String, String>,
    warmup_ms: Option<u32>,
    imports: &'a Option<Vec<String>>,
    unsupported: &'a Option<String>,
    unsupported_output: &'a Option<Vec<Pattern>>,
    fallback_output: &'a Option<Vec<Pattern>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    translates_only: Option<bool>,
}

impl<'a> RecipeKey<'a> {
    fn of(recipe: &'a Recipe) -> Self {
        Self {
            features: &recipe.features,
            programs: &recipe.programs,
            prepare: &recipe.prepare,
            compiled: &recipe.compiled,
            run: &recipe.run,
            flags: &recipe.flags,
            dir: &recipe.dir,
            var: &recipe.var,
            env: &recipe.env,
            warmup_ms: recipe.warmup_ms,
            imports: &recipe.imports,
            unsupported: &recipe.unsupported,
            unsupported_output: &recipe.unsupported_output,
            fallback_output: &recipe.fallback_output,
            translates_only: recipe.translates_only.filter(|only| *only),
        }
    }
}

/// The digest of these recipes and of the texts of their launchers.
pub fn of_recipes(recipes: &[&Recipe], launchers: &[&String]) -> String {
    let keys: Vec<RecipeKey> = recipes.iter().map(|recipe| RecipeKey::of(recipe)).collect();
    Sha256::of_value(&(keys, launchers)).short().to_owned()
}

/// A manifest's statement that some of its recipes measure the same as earlier ones. It names each
/// recipe by its digest, so it lapses with the next change to that recipe.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SameAs {
    /// The kinds of benchmark for which the statement does not hold.
    #[serde(default)]
    except: BTreeSet<Topic>,
    /// Today's digests, each with the earlier one under which its results are stored.
    pub digests: BTreeMap<String, String>,
}

impl SameAs {
    /// The earlier digest that stands for `digest` in a workload that has these topics.
    pub fn earlier(&self, digest: &str, topics: &BTreeSet<Topic>) -> Option<&String> {
        let holds = self.except.is_disjoint(topics);
        self.digests.get(digest).filter(|_| holds)
    }
}
