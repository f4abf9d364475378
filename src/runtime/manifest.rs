//! A runtime's manifest.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::recipe::{Case, Machine, Recipe};
use crate::{
    manifest::{
        ManifestFiles, template,
        template::Vars,
        text::{Pattern, Text, glob},
    },
    model::{
        date::Date,
        digest::Sha256,
        feature::Features,
        names::{Named, unknown},
        pin::{Class, Client, LOCAL},
        platform::Platform,
        record::{EngineIdentity, NATIVE},
        version::Version,
    },
};

/// The format of a download index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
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
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub modes: Vec<String>,
    pub default: Option<bool>,
    changes: Option<String>,
    #[serde(default)]
    pub releases: Releases,
    #[serde(default, rename = "source")]
    pub sources: Vec<Source>,
    #[serde(rename = "recipe")]
    recipes: Vec<Recipe>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Releases {
    pub github: Option<String>,
    pub index: Option<Index>,
    pub tag: Option<Pattern>,
    tag_format: Option<String>,
    /// In place of `tag_format`, for a range of versions.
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
    pub package_versions: Option<BTreeMap<String, String>>,
}

#[derive(Debug)]
pub struct Runtime {
    pub spec: RuntimeTable,
    /// Approximate release dates, by version.
    pub dates: BTreeMap<String, Date>,
    /// Its manifest and launchers, by their paths under `manifests/`.
    pub files: BTreeMap<String, String>,
    pub label: String,
}

impl Runtime {
    pub fn load(library: &ManifestFiles, path: &str, dates: &Text) -> Result<Self> {
        let text = library.text(path)?;
        let mut spec: RuntimeTable = text.parse()?;
        text.check_format(spec.format)?;
        if spec.modes.is_empty() {
            spec.modes.push("default".to_owned());
        }
        let mut files = BTreeMap::from([(path.to_owned(), text.body.clone())]);
        for launcher in spec.recipes.iter().flat_map(Recipe::launchers) {
            let plain = !launcher.contains('/') && !launcher.starts_with('.');
            ensure!(
                plain,
                text.error_at(
                    launcher,
                    "a launcher is a file directly in manifests/launchers/"
                )
            );
            if let std::collections::btree_map::Entry::Vacant(slot) =
                files.entry(format!("launchers/{launcher}"))
            {
                let body = library
                    .text(slot.key())
                    .map_err(|error| text.error_at(launcher, error))?
                    .body;
                slot.insert(body);
            }
        }
        spec.check_names(&text, path)?;
        for (index, recipe) in spec.recipes.iter().enumerate() {
            spec.check_recipe(&text.onward("recipe", index), recipe)?;
        }
        let runs = !path.starts_with("runtimes/")
            || spec.recipes.iter().any(|recipe| recipe.run.is_some());
        ensure!(
            runs,
            text.error_at(
                "recipe",
                "no recipe has a `run`, the command that is timed; add one"
            )
        );

        let mut known = BTreeMap::new();
        let prefix = format!("{}\t", spec.name);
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
        known.append(&mut spec.releases.dates);
        Ok(Self {
            spec,
            dates: known,
            files,
            label: text.label,
        })
    }

    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// The mode of this name, or the default one.
    pub fn mode(&self, name: Option<&str>) -> Result<&str> {
        let Some(name) = name else {
            return Ok(&self.spec.modes[0]);
        };
        let found = self.spec.modes.iter().find(|mode| *mode == name);
        found
            .map(String::as_str)
            .ok_or_else(|| unknown(&format!("mode of {}", self.name()), name, &self.spec.modes))
    }

    pub fn source(&self, name: &str) -> Result<&Source> {
        let found = self.spec.sources.iter().find(|source| source.name == name);
        found.ok_or_else(|| {
            unknown(
                &format!("source of {}", self.name()),
                name,
                self.spec.sources.iter().map(|source| &source.name),
            )
        })
    }

    fn fitting(&self, case: Case) -> impl Iterator<Item = &Recipe> {
        self.spec
            .recipes
            .iter()
            .filter(move |recipe| recipe.fits(case))
    }

    pub fn recipe(&self, case: Case, needs: &Features) -> Recipe {
        Recipe::merged(self.fitting(case), needs)
    }

    /// The recipe as far as no mode or module decides it.
    pub fn install_recipe(&self, version: &Version, machine: &Machine, source: &str) -> Recipe {
        self.recipe(
            Case {
                version,
                machine,
                source,
                mode: "",
            },
            &Features::new(),
        )
    }

    /// The placeholders that this case uses for any module.
    pub fn placeholders(&self, case: Case) -> Vec<&str> {
        self.fitting(case).flat_map(Recipe::placeholders).collect()
    }

    /// A digest of all that decides how this case runs a module, launchers included.
    pub fn recipe_digest(&self, case: Case) -> String {
        let plain = self.recipe(case, &Features::new());
        let parts: Vec<&Recipe> = std::iter::once(&plain)
            .chain(
                self.fitting(case)
                    .filter(|recipe| !recipe.features.is_empty()),
            )
            .collect();
        let launchers: Vec<&String> = parts
            .iter()
            .flat_map(|part| part.launchers())
            .filter_map(|name| self.files.get(&format!("launchers/{name}")))
            .collect();
        Sha256::of_value(&(parts, launchers)).short().to_owned()
    }

    pub fn tag_of(&self, version: &str) -> String {
        let Releases {
            tag_format,
            tag_formats,
            ..
        } = &self.spec.releases;
        let ranged = tag_formats
            .iter()
            .filter(|(range, _)| Version::new(version).is_in(range))
            .map(|(_, format)| format)
            .min();
        ranged
            .or(tag_format.as_ref())
            .map_or("v{version}", String::as_str)
            .replace("{version}", version)
    }

    /// The version that a tag names, if it is that of a stable release.
    pub fn version_of(&self, tag: &str) -> Option<Version> {
        let Some(pattern) = &self.spec.releases.tag else {
            return semver::Version::parse(tag.trim_start_matches('v'))
                .ok()
                .filter(|version| version.pre.is_empty())
                .map(|version| Version::new(&version.to_string()));
        };
        let groups = pattern
            .regex
            .captures(tag)
            .filter(|groups| groups[0].len() == tag.len())?;
        Some(Version::new(groups.get(1)?.as_str()))
    }

    pub fn changes(&self, from_tag: &str, to_tag: &str) -> Option<String> {
        Vars::default()
            .with("from", from_tag)
            .with("to", to_tag)
            .expand(self.spec.changes.as_ref()?)
            .ok()
    }
}

impl RuntimeTable {
    fn check_names(&self, text: &Text, path: &str) -> Result<()> {
        let file = path.rsplit('/').next().unwrap_or(path);
        ensure!(
            file == format!("{}.toml", self.name),
            text.error_at(
                "name",
                format!("the name `{}` must match the file's, {file}", self.name)
            )
        );
        let sources = self.sources.iter().map(|source| &source.name);
        for name in [&self.name]
            .into_iter()
            .chain(&self.modes)
            .chain(sources.clone())
        {
            let plain = !name.is_empty()
                && name
                    .bytes()
                    .all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b"-_".contains(&b));
            ensure!(
                plain,
                text.error_at(
                    name,
                    format!("`{name}` must be made of small letters, digits, `-` and `_`")
                )
            );
        }
        ensure!(
            self.name != NATIVE,
            text.error_at("name", "the name `native` is reserved; choose another")
        );
        let releases = &self.releases;
        ensure!(
            releases.github.is_none() || releases.index.is_none(),
            text.error_at("index", "give `github` or `index`, not both")
        );
        ensure!(
            releases
                .github
                .as_ref()
                .is_none_or(|repo| repo.split('/').count() == 2),
            text.error_at("github", "`github` is OWNER/REPO")
        );
        let grouped = releases
            .tag
            .as_ref()
            .is_none_or(|tag| tag.regex.captures_len() > 1);
        ensure!(
            grouped,
            text.error_at("tag", "`tag` needs a group in brackets around the version")
        );
        template::check(
            text,
            releases
                .tag_format
                .iter()
                .chain(releases.tag_formats.values()),
            &["version"],
        )?;
        template::check(text, &self.changes, &["from", "to"])?;
        for (index, source) in self.sources.iter().enumerate() {
            let text = &text.onward("source", index);
            let error = |message| {
                text.error_at(&source.name, format!("source `{}` {message}", source.name))
            };
            let unique = sources.clone().filter(|name| **name == source.name).count() == 1;
            ensure!(
                unique && ![LOCAL, EngineIdentity::NO_SOURCE].contains(&source.name.as_str()),
                error("has a name that is taken; choose another")
            );
            if source.class == Class::Upstream {
                ensure!(
                    releases.github.is_some() || releases.index.is_some(),
                    error("needs `github` or `index` under [releases]")
                );
            } else {
                ensure!(
                    source.client.is_some() && source.package.is_some(),
                    error("needs a `client` and a `package`")
                );
            }
            template::check(text, &source.package, &["target"])?;
        }
        Ok(())
    }

    fn check_recipe(&self, text: &Text, recipe: &Recipe) -> Result<()> {
        let among = |kind: &str, given: &[String], known: Vec<&str>| match given
            .iter()
            .find(|name| !known.contains(&name.as_str()))
        {
            Some(name) => Err(text.error_at(name, unknown(kind, name, known))),
            None => Ok(()),
        };
        among(
            "platform",
            &recipe.platforms,
            Platform::ALL
                .iter()
                .map(|platform| platform.name())
                .chain(["linux", "macos"])
                .collect(),
        )?;
        among(
            "source",
            &recipe.sources,
            self.sources
                .iter()
                .map(|source| source.name.as_str())
                .chain([LOCAL])
                .collect(),
        )?;
        among(
            "mode",
            &recipe.modes,
            self.modes.iter().map(String::as_str).collect(),
        )?;
        among(
            "CPU extension",
            &recipe.cpu_lacks,
            Machine::EXTENSIONS.to_vec(),
        )?;
        let narrow = !recipe.modes.is_empty() || !recipe.features.is_empty();
        let rule = "a recipe with `modes` or `features` cannot describe the install; move those keys to another recipe";
        ensure!(
            !(narrow && recipe.describes_install()),
            text.error_here(rule)
        );
        let has_empty = recipe
            .prepare
            .iter()
            .flatten()
            .chain(&recipe.run)
            .any(Vec::is_empty);
        ensure!(
            !has_empty,
            text.error_at("[]", "a command needs at least a program")
        );

        template::check(
            text,
            recipe
                .assets
                .iter()
                .flatten()
                .chain(recipe.programs.values()),
            &["version", "target"],
        )?;
        template::check(text, &recipe.checksums, &["version", "target", "asset"])?;
        for pattern in recipe
            .assets
            .iter()
            .flatten()
            .chain(recipe.programs.values())
            .chain(&recipe.checksums)
        {
            glob(&pattern.replace(['{', '}'], ""))
                .map_err(|error| text.error_at(pattern, error))?;
        }
        template::check(text, recipe.dir.iter().flatten(), &["host", "guest"])?;
        template::check(text, recipe.var.iter().flatten(), &["name", "value"])?;
        let fixed = [
            "version", "target", "install", "zig", "python", "module", "out", "compiled",
            "scratch", "flags", "dirs", "vars", "args",
        ];
        let programs = self
            .recipes
            .iter()
            .flat_map(|recipe| recipe.programs.keys())
            .map(|name| format!("program:{name}"));
        let mut allowed: Vec<String> = fixed
            .map(str::to_owned)
            .into_iter()
            .chain(programs)
            .chain(recipe.launchers().map(|name| format!("launcher:{name}")))
            .collect();
        allowed.sort();
        allowed.dedup();
        template::check(text, recipe.process_templates(), &allowed)
    }
}
