//! Releases, and pins: one version of a runtime from one source, with what to download for it.

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use super::{date::Date, digest::Sha256, version::Version};
use crate::model::names::Named;

/// How far a source is from the makers' own release archive.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
    clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Class {
    Upstream,
    Package,
    Compile,
    Repack,
}

impl std::str::FromStr for Class {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        Self::named("source class", text)
    }
}

/// The user's own program that fetches a package.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Client {
    Npm,
    Pip,
    Conda,
    Cargo,
    Go,
}

impl Client {
    /// Whether it builds the package from source, rather than downloading a build.
    pub fn compiles(self) -> bool {
        matches!(self, Self::Cargo | Self::Go)
    }
}

/// What vouched for a download, weakest first.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verified {
    Local,
    FirstUse,
    Package,
    Publisher,
    Lock,
}

/// Where a release's date comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DateBasis {
    Upstream,
    BuiltIn,
    /// The release is newer than any list at hand, and today stands in for its date.
    Unknown,
}

/// The name of the source of a build given with `--local`.
pub const LOCAL: &str = "local";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Release {
    pub version: Version,
    pub tag: String,
    pub published: Date,
    pub basis: DateBasis,
}

impl Release {
    /// Its date, if that is known well enough to be stored.
    pub fn known_date(&self) -> Option<Date> {
        (self.basis != DateBasis::Unknown).then_some(self.published)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Package {
    pub client: Client,
    pub name: String,
    pub version: String,
    /// Which build of the version: conda's build string, or Cargo's features.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    Url {
        name: String,
        url: String,
        size_bytes: Option<u64>,
        checksums: Option<String>,
    },
    Package(Package),
}

/// One archive of an install.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifact {
    pub origin: Origin,
    pub sha256: Option<Sha256>,
}

impl Artifact {
    pub fn name(&self) -> String {
        match &self.origin {
            Origin::Url { name, .. } => name.clone(),
            Origin::Package(package) => match &package.build {
                Some(features) if package.client == Client::Cargo => {
                    format!("{} {} with {features}", package.name, package.version)
                }
                _ => format!("{} {}", package.name, package.version),
            },
        }
    }

    pub fn package(&self) -> Option<&Package> {
        match &self.origin {
            Origin::Package(package) => Some(package),
            Origin::Url { .. } => None,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Pin {
    pub version: Version,
    pub released: Option<Date>,
    pub source: String,
    /// The runtime's own archive comes first.
    pub artifacts: Vec<Artifact>,
    /// Whether the digests come from a snapshot.
    pub locked: bool,
}

impl Pin {
    /// The runtime's own package, if it comes as one.
    pub fn package(&self) -> Option<&Package> {
        self.artifacts.first()?.package()
    }

    pub fn has_digests(&self) -> bool {
        self.artifacts.iter().all(|one| one.sha256.is_some())
    }
}

/// Why one source cannot supply something now. Another source may, and so may a later run; every
/// other error ends the search.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unobtainable(pub String);

/// Splits a result into what was obtained or why it was not, passing real errors on.
pub fn obtainable<T>(result: anyhow::Result<T>) -> anyhow::Result<Result<T, String>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(error) if error.is::<Unobtainable>() => Ok(Err(format!("{error:#}"))),
        Err(error) => Err(error),
    }
}
