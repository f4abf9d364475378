//! A tool's manifest: the exact npm packages that a recipe's `{tool:NAME}` stands for.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::{
    manifest::{
        template::{self, Vars},
        text::{FORMAT, Text},
    },
    model::{
        digest::Sha256,
        pin::{Artifact, Client, Origin, Package},
        platform::Platform,
    },
};

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    format: u32,
    /// What results say of it. A package's name in braces stands for that package's version.
    caveat: Option<String>,
    /// The first is the tool's own, and gives it its version.
    #[serde(rename = "package")]
    packages: Vec<NpmPackage>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NpmPackage {
    pub name: String,
    version: String,
    /// The one platform that needs it, if not all do.
    platform: Option<Platform>,
    sha256: Sha256,
}

impl NpmPackage {
    pub fn artifact(&self) -> Artifact {
        Artifact {
            origin: Origin::Package(Package {
                client: Client::Npm,
                name: self.name.clone(),
                version: self.version.clone(),
                build: None,
            }),
            sha256: Some(self.sha256.clone()),
        }
    }

    /// Its name becomes a folder and its version part of npm's argument, so both must be plain.
    pub fn check(&self, text: &Text) -> Result<()> {
        let form = regex_lite::Regex::new(r"^(@\w[\w.-]*/)?\w[\w.-]*$").expect("it is valid");
        let Self { name, version, .. } = self;
        let rule = format!("`{name}` is not the name of an npm package");
        text.require(form.is_match(name), name, rule)?;
        let rule = format!("`{version}` is not one exact version, such as 1.2.3");
        text.require(semver::Version::parse(version).is_ok(), version, rule)
    }
}

impl Tool {
    /// The packages that a suite pins for a script, if there are any.
    pub fn of(packages: &[NpmPackage]) -> Option<Self> {
        (!packages.is_empty()).then(|| Self {
            format: FORMAT,
            caveat: None,
            packages: packages.to_vec(),
        })
    }

    pub fn first_name(&self) -> &str {
        &self.packages[0].name
    }

    pub fn parse(text: &Text) -> Result<Self> {
        let tool: Self = text.parse()?;
        text.check_format(tool.format)?;
        ensure!(
            !tool.packages.is_empty(),
            text.error_at("package", "a tool needs at least one [[package]]")
        );
        for package in &tool.packages {
            package.check(text)?;
        }
        let names = tool
            .packages
            .iter()
            .map(|package| &package.name)
            .collect::<Vec<_>>();
        template::check(text, &tool.caveat, &names)?;
        Ok(tool)
    }

    pub fn version(&self) -> &str {
        &self.packages[0].version
    }

    /// A digest of all its packages, which is the same on every platform.
    pub fn digest(&self) -> Sha256 {
        Sha256::of_value(&self.packages)
    }

    pub fn packages_for(&self, platform: Platform) -> Vec<&NpmPackage> {
        let is_needed = |package: &&NpmPackage| package.platform.is_none_or(|one| one == platform);
        self.packages.iter().filter(is_needed).collect()
    }

    pub fn caveat(&self) -> Option<String> {
        let add = |vars: Vars, package: &NpmPackage| vars.with(&package.name, &package.version);
        let versions = self.packages.iter().fold(Vars::default(), add);
        versions.expand(self.caveat.as_ref()?).ok()
    }
}
