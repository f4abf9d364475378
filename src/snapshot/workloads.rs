//! The workloads and variants that were measured in this home and that no name leads to.
//!
//! They are kept beside the database and not in it. The database may be published, so it must hold
//! no path, and it may be someone else's, so it must not say what to run. As in a snapshot, a
//! private value is kept only as its name.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::secrets::Secrets;
use crate::{
    manifest::{ManifestFiles, text::Text},
    model::record::Series,
    runtime::{private, variant::Definition},
    suite::{
        manifest::{Folder, Suite},
        spec::SuiteTable,
    },
    sys::{
        cache::Cache,
        files,
        redact::{Redactor, secret_variable},
    },
};

/// The label of the manifest that `--module` and its flags stand for.
pub const OF_MODULES: &str = "--module";
const VARIANTS: &str = "variants";
const MOVED: &str = "if it has moved, repeat the command that measured it with the new path";

/// A text in which private values stand as their names.
#[derive(Serialize, Deserialize)]
struct Redacted {
    text: String,
    secrets: Vec<String>,
}

impl Redacted {
    fn new(text: String, redactor: &Redactor) -> Self {
        let secrets = redactor.values().keys().cloned().collect();
        Self { text, secrets }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Origin {
    /// A suite of the home, with names that `--public` has added to its own.
    Named {
        public: Vec<String>,
    },
    File {
        path: String,
        public: Vec<String>,
    },
    Modules {
        manifest: Redacted,
        folder: String,
    },
}

/// A file for each such series, named by its id, and one for all variants.
pub struct OwnWorkloads {
    folder: PathBuf,
    /// Reads a variable of the environment.
    variable: fn(&str) -> Option<String>,
}

fn absolute_text(path: &Path) -> Result<String> {
    files::text_of(&std::path::absolute(Path::new(".").join(path))?)
}

impl Origin {
    /// None if the suite's name leads to it as it is.
    fn of(library: &ManifestFiles, suite: &Suite) -> Result<Option<Self>> {
        let label = &suite.text.label;
        let named = library.text(&format!("suites/{}/suite.toml", suite.spec.name));
        if named.is_ok_and(|named| named.label == *label) {
            let public = suite.spec.public.clone();
            let adds_public = suite.text.parse::<SuiteTable>()?.public != public;
            return Ok(adds_public.then_some(Self::Named { public }));
        }
        if label != OF_MODULES {
            return Ok(Some(Self::File {
                path: absolute_text(label.as_ref())?,
                public: suite.spec.public.clone(),
            }));
        }
        let mut redactor = suite.redactor();
        redactor.avoid_names_in(&suite.text.body);
        let mut spec = suite.spec.clone();
        for keys in spec.benchmark.values_mut() {
            *keys = keys.clone().redacted(&mut redactor);
        }
        Ok(Some(Self::Modules {
            manifest: Redacted::new(toml::to_string(&spec)?, &redactor),
            folder: absolute_text(&suite.base)?,
        }))
    }
}

impl OwnWorkloads {
    pub fn new(db_folder: &Path, variable: fn(&str) -> Option<String>) -> Self {
        let folder = db_folder.join("workloads");
        Self { folder, variable }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.json"))
    }

    fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        files::replace_with(&self.file(name), &serde_json::to_vec_pretty(value)?)
    }

    /// The variants, by their paths under `manifests/`.
    fn read_variants(&self) -> BTreeMap<String, Redacted> {
        Cache::read_json(&self.file(VARIANTS)).unwrap_or_default()
    }

    /// Keeps the way to the suite of some series, and the variants that the command has defined.
    pub fn remember<'a>(
        &self,
        library: &ManifestFiles,
        suite: &Suite,
        series: impl Iterator<Item = &'a Series>,
    ) -> Result<()> {
        let origin = Origin::of(library, suite)?;
        for id in series.map(Series::id) {
            match &origin {
                Some(origin) => self.write(&id, origin)?,
                None if self.file(&id).exists() => fs_err::remove_file(self.file(&id))?,
                None => {}
            }
        }
        for (name, text) in library.given(Definition::FOLDER) {
            let path = format!("{}/{name}", Definition::FOLDER);
            let mut redactor = Redactor::default();
            redactor.avoid_names_in(text);
            let text = private::redacted(library, &path, text, &mut redactor)?;
            let mut variants = self.read_variants();
            variants.insert(path, Redacted::new(text, &redactor));
            self.write(VARIANTS, &variants)?;
        }
        Ok(())
    }

    fn values_of(&self, redacted: &Redacted) -> Result<BTreeMap<String, String>> {
        let (mut values, mut unset) = (BTreeMap::new(), Vec::new());
        for name in &redacted.secrets {
            let variable = secret_variable(name);
            match (self.variable)(&variable) {
                Some(value) => drop(values.insert(name.clone(), value)),
                None => unset.push(variable),
            }
        }
        ensure!(
            unset.is_empty(),
            "its private values were not kept; set {}",
            unset.join(", ")
        );
        Ok(values)
    }

    /// The flags that this home last gave to a runtime's mode, if it did.
    pub fn variant(&self, runtime: &str, mode: &str) -> Result<Option<Definition>> {
        let path = format!("{}/{runtime}/{mode}", Definition::FOLDER);
        let Some(flags) = self.read_variants().remove(&path) else {
            return Ok(None);
        };
        let secrets = Secrets {
            names: &flags.secrets,
            values: &self.values_of(&flags)?,
            owner: mode,
        };
        Ok(Some(Definition {
            runtime: runtime.to_owned(),
            mode: mode.to_owned(),
            variant: secrets.fill_file(&path, &flags.text)?.parse()?,
        }))
    }

    fn suite_of_modules(&self, manifest: &Redacted, folder: PathBuf) -> Result<Suite> {
        let text = |body| Text::new(OF_MODULES.to_owned(), body);
        let values = self.values_of(manifest)?;
        let secrets = Secrets {
            names: &manifest.secrets,
            values: &values,
            owner: OF_MODULES,
        };
        let mut spec: SuiteTable = text(manifest.text.clone()).parse()?;
        let mut benchmarks = spec.benchmark.values_mut();
        benchmarks.try_for_each(|keys| secrets.fill_benchmark(keys))?;
        let text = text(toml::to_string(&spec)?);
        let suite = Suite::load(text, &Folder::Disk(folder.clone()), folder);
        // The user has never seen this manifest, so a place in it would say nothing.
        let without_place = |error: anyhow::Error| {
            let message = error.to_string();
            let cause = message
                .lines()
                .next()
                .and_then(|line| line.split_once(": "));
            cause.map_or(error, |(_, cause)| anyhow::anyhow!("{cause}; {MOVED}"))
        };
        Ok(Suite {
            secrets: values,
            ..suite.map_err(without_place)?
        })
    }

    /// The suite of a series, with its files as they are now.
    pub fn suite(&self, library: &ManifestFiles, series: &Series) -> Result<Suite> {
        let (name, public) = match Cache::read_json(&self.file(&series.id())) {
            Some(Origin::Modules { manifest, folder }) => {
                return self.suite_of_modules(&manifest, folder.into());
            }
            Some(Origin::File { path, public }) => {
                ensure!(
                    Path::new(&path).is_file(),
                    "there is no file {path}; {MOVED}"
                );
                (path, Some(public))
            }
            Some(Origin::Named { public }) => (series.suite.clone(), Some(public)),
            None => {
                ensure!(
                    library
                        .names("suites", "/suite.toml")?
                        .contains(&series.suite),
                    "this home does not know where its files are; repeat the command that measured \
                     it once"
                );
                (series.suite.clone(), None)
            }
        };
        let mut suite = Suite::find(library, &name)?;
        suite.spec.public = public.unwrap_or(suite.spec.public);
        Ok(suite)
    }
}
