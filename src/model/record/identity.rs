//! What a result belongs to: an engine, a series and a host.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::model::{
    date::Date, digest::Sha256, feature::FeatureSet, measure::Measure, pin::LOCAL, version::Version,
};

/// The runtime name of the native build.
pub const NATIVE: &str = "native";

/// One build of a runtime, driven in one way.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct EngineIdentity {
    pub runtime: String,
    pub version: String,
    pub mode: String,
    /// `none` if it could not be obtained.
    pub source: String,
    pub sha256: Option<Sha256>,
    /// A digest of the recipe and launchers in force.
    pub recipe: String,
    pub released: Option<Date>,
}

impl EngineIdentity {
    pub const NO_SOURCE: &str = "none";
    /// What comes before the id at the end of a stored `recipe` that has lost a private value, and
    /// from which the id therefore no longer follows.
    pub const ID_MARK: &str = " #id=";

    pub fn native() -> Self {
        let native = || NATIVE.to_owned();
        Self {
            runtime: native(),
            version: native(),
            mode: native(),
            source: native(),
            sha256: None,
            recipe: String::new(),
            released: None,
        }
    }

    /// The release date is a fact about the build, not part of it: two lists may disagree on it.
    pub fn id(&self) -> i64 {
        let marked = self.recipe.rsplit_once(Self::ID_MARK);
        if let Some(id) = marked.and_then(|(_, id)| id.parse().ok()) {
            return id;
        }
        Sha256::of_value(&(
            &self.runtime,
            &self.version,
            &self.mode,
            &self.source,
            &self.sha256,
            &self.recipe,
        ))
        .id()
    }

    /// The recipe's digest, without the variant that is spelt out after it.
    pub fn recipe_digest(&self) -> &str {
        self.recipe.split(' ').next().unwrap_or_default()
    }

    /// The flags of its variant, if it is one.
    pub fn variant(&self) -> Option<&str> {
        let (_, flags) = self.recipe.split_once(' ')?;
        flags.split(Self::ID_MARK).next()
    }

    pub fn ordered_version(&self) -> Version {
        if self.source == LOCAL {
            Version::label(&self.version)
        } else {
            Version::new(&self.version)
        }
    }

    pub fn label(&self) -> String {
        if self.runtime == NATIVE {
            NATIVE.to_owned()
        } else {
            format!("{}@{}:{}", self.runtime, self.version, self.mode)
        }
    }
}

/// An engine, by id, on a feature set: the thing that gets a figure.
pub type ConfigurationId = (i64, FeatureSet);

/// The command that made a series. Only `run` series have trends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Run,
    Compare,
    Bisect,
}

/// Which benchmarks a mean covers: those that all compared points completed, or each point's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aggregate {
    Common,
    Own,
}

/// Two benchmarks that do one job without and with a piece of advice.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pair {
    pub name: String,
    pub before: String,
    pub after: String,
}

/// What may be compared.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Series {
    pub kind: Kind,
    pub suite: String,
    /// A digest of all that decides the selected benchmarks' work.
    pub build: Sha256,
    pub options: Vec<String>,
    /// `all`, `quick` or `some`.
    pub selection: String,
    pub benchmarks: Vec<String>,
    /// Benchmarks kept out of every mean, with the reason.
    pub aside: BTreeMap<String, String>,
    pub pairs: Vec<Pair>,
    pub aggregate: Aggregate,
    pub copies: u32,
    /// `native`, or `NAME@VERSION:MODE`.
    pub reference: String,
    /// Which build of the reference, and on which feature set, when it is not native.
    pub reference_point: Option<ConfigurationId>,
    #[serde(default, skip_serializing_if = "Measure::is_time")]
    pub measure: Measure,
    /// How a user's modules were called, for readers. `build` covers it, so the id does not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<String>,
    /// The `build` of the same work's measures of running, if a measure of its files has another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timed_build: Option<Sha256>,
}

impl Series {
    /// The reference of a series whose figures are absolute.
    pub const NO_REFERENCE: &str = "none";

    /// The same work, for another measure. Only a trend of `time` is taken against a reference.
    pub fn measuring(self, measure: Measure) -> Self {
        if self.kind == Kind::Run && !measure.is_time() {
            return Self {
                measure,
                reference: Self::NO_REFERENCE.to_owned(),
                reference_point: None,
                ..self
            };
        }
        Self { measure, ..self }
    }

    /// A digest of its work that is the same for every measure.
    pub fn work(&self) -> &Sha256 {
        self.timed_build.as_ref().unwrap_or(&self.build)
    }

    pub fn has_reference(&self) -> bool {
        self.reference != Self::NO_REFERENCE
    }

    /// The layout of this key is frozen, because stored history is filed under it. A new field
    /// may enter it only while it differs from its default.
    pub fn id(&self) -> String {
        let Self {
            kind,
            suite,
            build,
            options,
            selection,
            benchmarks,
            aside,
            pairs,
            aggregate,
            copies,
            reference,
            reference_point,
            measure,
            arguments: _,
            timed_build: _,
        } = self;
        let pairs: Vec<_> = pairs
            .iter()
            .map(
                |Pair {
                     name,
                     before,
                     after,
                 }| json!({ "name": name, "before": before, "after": after }),
            )
            .collect();
        let mut key = json!({
            "kind": kind,
            "suite": suite,
            "build": build,
            "options": options,
            "selection": selection,
            "benchmarks": benchmarks,
            "aside": aside,
            "pairs": pairs,
            "aggregate": aggregate,
            "copies": copies,
            "reference": reference,
            "reference_point": reference_point,
        });
        if !measure.is_time() {
            key["measure"] = json!(measure);
        }
        Sha256::of_value(&key).as_str()[..12].to_owned()
    }

    /// Whether it is another build of the same selection.
    pub fn rebuilds(&self, other: &Self) -> bool {
        (&self.suite, &self.benchmarks, &self.options, self.copies)
            == (
                &other.suite,
                &other.benchmarks,
                &other.options,
                other.copies,
            )
            && (self.measure, &self.arguments) == (other.measure, &other.arguments)
            && self.build != other.build
    }

    pub fn reference_id(&self) -> ConfigurationId {
        self.reference_point
            .unwrap_or_else(|| (EngineIdentity::native().id(), FeatureSet::Native))
    }

    /// The benchmarks that may enter a mean.
    pub fn counted(&self) -> Vec<&str> {
        self.benchmarks
            .iter()
            .map(String::as_str)
            .filter(|name| !self.aside.contains_key(*name))
            .collect()
    }
}

/// A machine's hardware, which a new kernel or host name does not change.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Host {
    pub host: String,
    pub cpu: String,
    pub cores: u32,
    pub memory_gib: u32,
    pub platform: String,
}
