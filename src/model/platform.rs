//! The operating systems and processors that manifests know.

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use crate::model::names::Named;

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
pub enum Platform {
    #[serde(rename = "linux-x86_64")]
    #[strum(serialize = "linux-x86_64")]
    LinuxX86,
    #[serde(rename = "linux-aarch64")]
    #[strum(serialize = "linux-aarch64")]
    LinuxArm,
    #[serde(rename = "macos-x86_64")]
    #[strum(serialize = "macos-x86_64")]
    MacosX86,
    #[serde(rename = "macos-aarch64")]
    #[strum(serialize = "macos-aarch64")]
    MacosArm,
}

impl std::str::FromStr for Platform {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        Self::named("platform", text)
    }
}

impl Platform {
    /// Whether `pattern` is this platform's name or its operating system's.
    pub fn is(self, pattern: &str) -> bool {
        self.name() == pattern || self.name().split('-').next() == Some(pattern)
    }
}
