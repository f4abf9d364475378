//! A runtime as a snapshot pins it: one version, and the archives that it comes in.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    model::{
        date::Date,
        digest::Sha256,
        pin::{Artifact, Origin, Package, Pin},
        platform::Platform,
        record::Failure,
        version::Version,
    },
    sys::http,
};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PinnedRuntime {
    pub name: String,
    pub version: String,
    pub mode: Option<String>,
    pub released: Option<Date>,
    /// Each date that it stands for, with the version wanted then: another one marks a stand-in.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub as_of: BTreeMap<Date, String>,
    /// The version that was asked for by name, if this one stands in for it.
    pub wanted: Option<String>,
    /// Why it has no artifacts.
    pub failure: Option<Failure>,
    #[serde(default, rename = "artifact", skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<PinnedArtifact>,
}

impl PinnedRuntime {
    /// A pin for each source that has a build for this platform, in the snapshot's order.
    pub fn pins_for(&self, platform: Platform) -> Vec<Pin> {
        let mut pins: Vec<Pin> = Vec::new();
        for pinned in self.artifacts.iter().filter(|one| one.platform == platform) {
            match pins.iter_mut().find(|pin| pin.source == pinned.source) {
                Some(pin) => pin.artifacts.push(pinned.artifact()),
                None => pins.push(Pin {
                    version: Version::new(&self.version),
                    released: self.released,
                    source: pinned.source.clone(),
                    artifacts: vec![pinned.artifact()],
                    locked: true,
                }),
            }
        }
        pins
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PinnedArtifact {
    pub source: String,
    pub platform: Platform,
    pub asset: Option<String>,
    pub url: Option<String>,
    pub sha256: Option<Sha256>,
    pub package: Option<Package>,
}

impl PinnedArtifact {
    pub fn new(source: &str, platform: Platform, artifact: &Artifact) -> Self {
        let (asset, url, package) = match &artifact.origin {
            Origin::Url { name, url, .. } => (Some(name.clone()), Some(http::shown(url)), None),
            Origin::Package(package) => (None, None, Some(package.clone())),
        };
        Self {
            source: source.to_owned(),
            platform,
            asset,
            url,
            sha256: artifact.sha256.clone(),
            package,
        }
    }

    pub fn artifact(&self) -> Artifact {
        let url = self.url.clone().unwrap_or_default();
        let name = self
            .asset
            .clone()
            .unwrap_or_else(|| url.rsplit('/').next().unwrap_or_default().to_owned());
        let origin = self.package.clone().map_or(
            Origin::Url {
                name,
                url,
                size_bytes: None,
                checksums: None,
            },
            Origin::Package,
        );
        Artifact {
            origin,
            sha256: self.sha256.clone(),
        }
    }
}
