//! Snapshots: the TOML file that pins a selection.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use crate::{
    manifest::text::Text,
    model::{digest::Sha256, feature::FeatureSet, measure::Measure, record::Method},
    runtime::pinned::PinnedRuntime,
};

/// A snapshot's usual name, and its name in a bundle.
pub const NAME: &str = "wasmdig.lock";
/// The folder of a bundle that holds its archives, each named by its digest.
pub const BUNDLED: &str = "downloads";
const MAX_MIB: u64 = 16;
const ALTERED: &str = "the snapshot was cut short or changed after it was pinned";
const HEADING: &str = "\
# A wasmdig snapshot. Replay it with `wasmdig run --locked FILE`.
";
const MAX_TIMEOUT_S: f64 = 1e7;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Snapshot {
    pub format: u32,
    /// A digest of the rest, by which a file that was cut short or changed is noticed.
    pub checksum: Option<Sha256>,
    /// The private values that a replay must be given. Each stands as `<NAME>` in the suite's
    /// manifest, a runtime's or a variant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
    pub settings: PinnedSettings,
    pub suite: PinnedSuite,
    pub toolchain: Option<PinnedRuntime>,
    #[serde(rename = "runtime")]
    pub runtimes: Vec<PinnedRuntime>,
    /// Module digests, by feature set and benchmark.
    #[serde(default)]
    pub modules: BTreeMap<FeatureSet, BTreeMap<String, Sha256>>,
    /// Manifests, launchers and the harness, by their paths under `manifests/`.
    #[serde(default)]
    pub files: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PinnedSettings {
    /// An empty list stands for all of them.
    #[serde(default)]
    pub benchmarks: Vec<String>,
    pub features: Vec<FeatureSet>,
    #[serde(default)]
    pub options: Vec<String>,
    pub reference: Option<String>,
    pub rounds: std::num::NonZeroU32,
    pub precision: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placements: Option<std::num::NonZeroU32>,
    pub method: Option<Method>,
    pub timeout_s: f64,
    pub copies: std::num::NonZeroU32,
    pub seed: u32,
    /// An empty list stands for the workload's usual ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub measures: Vec<Measure>,
}

impl PinnedSettings {
    fn check(&self, text: &Text) -> Result<()> {
        text.require(
            self.timeout_s > 0.0 && self.timeout_s <= MAX_TIMEOUT_S,
            "timeout_s",
            "`timeout_s` must be a number of seconds above 0",
        )?;
        text.require(
            self.precision.is_none_or(|precision| precision > 0.0),
            "precision",
            "`precision` must be above 0",
        )?;
        text.require(
            !self.features.is_empty(),
            "features",
            "`features` must name a feature set",
        )
    }
}

/// With only a name, it is today's suite of that name.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PinnedSuite {
    pub name: String,
    /// Where preopened folders and a build command start from, relative to the snapshot.
    pub folder: Option<String>,
    pub manifest: Option<String>,
    #[serde(default)]
    pub files: BTreeMap<String, PinnedFile>,
}

/// A suite's file, held in the snapshot as `text` or found at `path`, relative to the snapshot.
/// With neither, it is looked for by its name beside the snapshot.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PinnedFile {
    pub sha256: Sha256,
    pub path: Option<String>,
    pub text: Option<String>,
}

impl Snapshot {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&Text::read(path, MAX_MIB)?)
    }

    pub fn parse(text: &Text) -> Result<Self> {
        let snapshot: Self = text.parse().map_err(|error| {
            if has_checksum(text) && is_altered(text) {
                anyhow!("{error}\n{ALTERED}; copy it again")
            } else {
                error
            }
        })?;
        text.check_format(snapshot.format)?;
        text.require(
            snapshot.checksum.is_none() || !is_altered(text),
            "checksum",
            format!("{ALTERED}; copy it again, or delete this line if you edited it on purpose"),
        )?;
        snapshot.settings.check(text)?;
        for runtime in snapshot.all_runtimes() {
            for artifact in &runtime.artifacts {
                text.require(
                    artifact.url.is_some() != artifact.package.is_some(),
                    "artifact",
                    "an artifact has a `url` or a `package`",
                )?;
            }
        }
        Ok(snapshot)
    }

    pub fn all_runtimes(&self) -> impl Iterator<Item = &PinnedRuntime> {
        self.runtimes.iter().chain(&self.toolchain)
    }

    /// Names what it pins, however the file is laid out.
    pub fn id(&self) -> Result<String> {
        Ok(self.digest()?.short().to_owned())
    }

    pub fn digest(&self) -> Result<Sha256> {
        checksum_of(toml::to_string(self)?.parse()?)
    }

    /// The file's text, which depends on nothing but what is pinned.
    pub fn to_text(&self) -> Result<String> {
        let with_checksum = Self {
            checksum: Some(self.digest()?),
            ..self.clone()
        };
        Ok(format!("{HEADING}{}", toml::to_string(&with_checksum)?))
    }
}

/// Whether a line sets `checksum`. The text need not be valid TOML.
fn has_checksum(text: &Text) -> bool {
    let mut keys = text.body.lines().filter_map(|line| line.split('=').next());
    keys.any(|key| key.trim() == "checksum")
}

/// Whether the text has lost the checksum that it was written with.
fn is_altered(text: &Text) -> bool {
    let actual = text.values().and_then(checksum_of);
    !actual.is_ok_and(|actual| text.body.to_lowercase().contains(actual.as_str()))
}

/// The digest is taken over the file's values and not over the struct, so that a key added in a
/// later release does not change it.
fn checksum_of(mut table: toml::Table) -> Result<Sha256> {
    table.remove("checksum");
    let mut value = serde_json::to_value(table)?;
    value.sort_all_objects();
    Ok(Sha256::of_value(&value))
}
