//! A runtime's manifest.

mod check;
mod extend;
mod kinds;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{
    digest::SameAs,
    recipe::{Case, Machine, Recipe, Topic},
    tool::Tool,
    variant::{Definition, Variant},
};
use crate::{
    manifest::{
        ManifestFiles,
        template::Vars,
        text::{Pattern, Text},
    },
    model::{
        date::Date,
        feature::{Features, ModuleKind},
        names::unknown,
        pin::{Class, Client},
        version::Version,
    },
};

/// The format of a download index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Index {
    Node,
    Zig,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuntimeTable {
    format: u32,
    name: String,
    /// The shipped runtime whose manifest this one adds to.
    extends: Option<String>,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub modes: Vec<String>,
    /// More modes, each spelt as what follows the `=` of `--variant`.
    #[serde(default)]
    variants: BTreeMap<String, String>,
    pub default: Option<bool>,
    changes: Option<String>,
    #[serde(default)]
    pub releases: Releases,
    #[serde(default, rename = "source")]
    pub sources: Vec<Source>,
    #[serde(default, rename = "recipe")]
    recipes: Vec<Recipe>,
    #[serde(default)]
    same_as: Vec<SameAs>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Releases {
    pub github: Option<String>,
    pub index: Option<Index>,
    pub tag: Option<Pattern>,
    tag_format: Option<String>,
    /// What takes the place of `tag_format` for a range of versions.
    tag_formats: HashMap<semver::VersionReq, String>,
    pub prereleases: bool,
    dates: BTreeMap<String, Date>,
    pub dates_through: Option<Date>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub name: String,
    pub class: Class,
    pub client: Option<Client>,
    pub package: Option<String>,
    /// The package's version for each of the runtime's, where the two can differ.
    pub package_versions: Option<BTreeMap<String, String>>,
    /// The versions that are looked for in the packages that `package_versions` does not list.
    unlisted_versions: Option<semver::VersionReq>,
    /// The features that Cargo is to turn on.
    #[serde(default)]
    pub features: Vec<String>,
}

impl Source {
    /// Whether the package that holds this version must be found by looking inside packages.
    pub fn is_unlisted(&self, version: &Version) -> bool {
        let range = self.unlisted_versions.as_ref();
        let pairs = self.package_versions.as_ref();
        range.is_some_and(|range| version.is_in(range))
            && pairs.is_none_or(|pairs| !pairs.contains_key(version.as_str()))
    }
}

#[derive(Debug)]
pub struct Runtime {
    pub spec: RuntimeTable,
    /// The built-in release dates, by version.
    pub dates: BTreeMap<String, Date>,
    /// Its manifest, launchers and tools, by their paths under `manifests/`.
    pub files: BTreeMap<String, String>,
    /// The tools that its recipes name.
    pub tools: BTreeMap<String, Tool>,
    pub label: String,
    /// Those of its modes that are variants, by name.
    pub variants: BTreeMap<String, Variant>,
}

/// The text of each launcher that the recipes name, by its path under `manifests/`. One that is
/// missing stops only the recipes that use it, so that the rest of a stored manifest goes on working.
fn read_launchers(
    manifests: &ManifestFiles,
    text: &Text,
    recipes: &[Recipe],
) -> Result<BTreeMap<String, String>> {
    let names: BTreeSet<&str> = recipes.iter().flat_map(Recipe::launchers).collect();
    let mut launchers = BTreeMap::new();
    for name in names {
        let rule = "a launcher is a file directly in manifests/launchers/";
        let is_plain = !name.contains('/') && !name.starts_with('.');
        ensure!(is_plain, text.error_at(name, rule));
        let path = format!("launchers/{name}");
        if manifests.bytes(&path).is_err() {
            continue;
        }
        let launcher = manifests.text(&path);
        let launcher = launcher.map_err(|error| text.error_at(name, error))?;
        launchers.insert(path, launcher.body);
    }
    Ok(launchers)
}

/// This runtime's rows of `dates.tsv`.
fn read_dates(dates: &Text, runtime: &str) -> Result<BTreeMap<String, Date>> {
    let prefix = format!("{runtime}\t");
    let mut known = BTreeMap::new();
    for (line, number) in dates.body.lines().zip(1..) {
        let Some(row) = line.strip_prefix(&prefix) else {
            continue;
        };
        let parsed = row
            .split_once('\t')
            .and_then(|(version, date)| Some((version, date.trim().parse().ok()?)));
        let form = "a row is a runtime, a version and YYYY-MM-DD, parted by tabs";
        let (version, date) = parsed.ok_or_else(|| dates.error_on_line(number, form))?;
        known.insert(version.to_owned(), date);
    }
    Ok(known)
}

impl Runtime {
    pub fn load(manifests: &ManifestFiles, path: &str, dates: &Text) -> Result<Self> {
        let text = manifests.text(path)?;
        let mut spec = RuntimeTable::read(&text)?;
        let inherited = spec.inherit(manifests, &text)?;
        let mut files = read_launchers(manifests, &text, &spec.recipes)?;
        files.insert(path.to_owned(), text.body.clone());
        let tools = kinds::read_tools(manifests, &text, &spec.recipes, &mut files)?;
        spec.check(&text, path, &inherited)?;
        let mut dates = read_dates(dates, inherited.dates_of.as_ref().unwrap_or(&spec.name))?;
        dates.append(&mut spec.releases.dates);
        files.extend(inherited.files);
        let mut runtime = Self {
            spec,
            dates,
            files,
            tools,
            label: text.label.clone(),
            variants: BTreeMap::new(),
        };
        runtime.add_variants(manifests, &text)?;
        Ok(runtime)
    }

    /// Adds the variants of its manifest, and then those of the command line or a snapshot.
    fn add_variants(&mut self, manifests: &ManifestFiles, text: &Text) -> Result<()> {
        let RuntimeTable {
            name,
            modes,
            variants,
            ..
        } = &self.spec;
        let read = |mode: &str, words: &str| -> Result<Variant> {
            let variant: Variant = words.parse()?;
            variant.check(mode, name, modes)?;
            Ok(variant)
        };
        for (mode, words) in variants {
            let variant = read(mode, words).map_err(|error| text.error_at(mode, error))?;
            self.variants.insert(mode.clone(), variant);
        }
        let folder = format!("{}/{name}", Definition::FOLDER);
        for (mode, words) in manifests.given(&folder) {
            let variant = read(mode, words)
                .with_context(|| format!("cannot define the variant {name}:{mode}"))?;
            self.variants.insert(mode.to_owned(), variant);
            self.files.insert(format!("{folder}/{mode}"), words.clone());
        }
        self.spec.modes.extend(self.variants.keys().cloned());
        Ok(())
    }

    /// The name that the runtime's makers give it, which a manifest that extends another need not.
    pub fn makers_name(&self) -> &str {
        self.spec.extends.as_ref().unwrap_or(&self.spec.name)
    }

    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// The mode of this name, or the default one.
    pub fn mode(&self, name: Option<&str>) -> Result<&str> {
        let modes = &self.spec.modes;
        let Some(name) = name else {
            return Ok(&modes[0]);
        };
        let found = modes.iter().find(|mode| *mode == name).map(String::as_str);
        found.ok_or_else(|| unknown(&format!("mode of {}", self.name()), name, modes))
    }

    pub fn source(&self, name: &str) -> Result<&Source> {
        let sources = &self.spec.sources;
        let found = sources.iter().find(|source| source.name == name);
        found.ok_or_else(|| {
            let names = sources.iter().map(|source| &source.name);
            unknown(&format!("source of {}", self.name()), name, names)
        })
    }

    /// The recipe for a core module with these needs.
    pub fn recipe(&self, case: Case, needs: &Features) -> Recipe {
        self.recipe_for(case, ModuleKind::Core, needs)
    }

    /// Whether a recipe that holds only for some sources gives this caveat.
    pub fn has_caveat_of_source(&self, text: &str) -> bool {
        let of_sources = self
            .spec
            .recipes
            .iter()
            .filter(|one| !one.sources.is_empty());
        of_sources
            .flat_map(|one| one.caveats.values())
            .any(|one| one == text)
    }

    /// The recipe as far as no mode or module decides it.
    pub fn install_recipe(&self, version: &Version, machine: &Machine, source: &str) -> Recipe {
        let case = Case {
            version,
            machine,
            source,
            mode: "",
        };
        self.recipe(case, &Features::new())
    }

    /// The placeholders that this case uses for any core module.
    pub fn placeholders(&self, case: Case) -> Vec<&str> {
        self.placeholders_for(case, ModuleKind::Core)
    }

    /// Whether any recipe at all uses this placeholder.
    pub fn uses_placeholder(&self, name: &str) -> bool {
        let mut placeholders = self.spec.recipes.iter().flat_map(Recipe::placeholders);
        placeholders.any(|placeholder| placeholder == name)
    }

    /// A digest of all that decides how this case runs a core module, launchers included.
    pub fn recipe_digest(&self, case: Case) -> String {
        self.kind_digest(case, ModuleKind::Core)
    }

    /// The digest under which this case's results are stored, for a workload with these topics.
    /// That is an earlier recipe's where the manifest says that the two measure the same.
    pub fn stored_digest(&self, case: Case, topics: &BTreeSet<Topic>) -> String {
        let digest = self.recipe_digest(case);
        let mut statements = self.spec.same_as.iter();
        let earlier = statements.find_map(|same_as| same_as.earlier(&digest, topics));
        earlier.cloned().unwrap_or(digest)
    }

    pub fn tag_of(&self, version: &str) -> String {
        let releases = &self.spec.releases;
        let for_range = releases
            .tag_formats
            .iter()
            .filter(|(range, _)| Version::new(version).is_in(range))
            .map(|(_, format)| format)
            .min();
        for_range
            .or(releases.tag_format.as_ref())
            .map_or("v{version}", String::as_str)
            .replace("{version}", version)
    }

    /// The version that a tag names, if it is that of a stable release.
    pub fn version_of(&self, tag: &str) -> Option<Version> {
        let Some(pattern) = &self.spec.releases.tag else {
            let version = semver::Version::parse(tag.trim_start_matches('v')).ok()?;
            let is_stable = version.pre.is_empty();
            return is_stable.then(|| Version::new(&version.to_string()));
        };
        let groups = pattern.regex.captures(tag)?;
        let version = groups.get(1).filter(|_| groups[0].len() == tag.len())?;
        Some(Version::new(version.as_str()))
    }

    pub fn changes(&self, from_tag: &str, to_tag: &str) -> Option<String> {
        let vars = Vars::default().with("from", from_tag).with("to", to_tag);
        vars.expand(self.spec.changes.as_ref()?).ok()
    }
}
