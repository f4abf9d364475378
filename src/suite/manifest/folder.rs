//! A suite's files, which may be on disk, built in, or held by a snapshot.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, Result, ensure};

use crate::{manifest::ManifestFiles, model::digest::Sha256, sys::files};

#[derive(Debug, Clone)]
pub enum Content {
    Memory(Vec<u8>),
    Disk(PathBuf),
}

/// A file with its digest.
#[derive(Debug, Clone)]
pub struct Blob {
    pub sha256: Sha256,
    pub content: Content,
}

impl Blob {
    pub fn of(bytes: Vec<u8>) -> Self {
        Self {
            sha256: Sha256::of(&bytes),
            content: Content::Memory(bytes),
        }
    }

    pub fn at(path: PathBuf) -> Result<Self> {
        ensure!(path.is_file(), "there is no file {}", path.display());
        Ok(Self {
            sha256: files::digest(&path)?,
            content: Content::Disk(path),
        })
    }
}

/// Where a suite's files are.
pub enum Folder<'a> {
    Disk(PathBuf),
    /// A folder under `manifests/`, by its path there.
    ManifestFiles(&'a ManifestFiles, String),
    /// The files that a snapshot lists.
    Given(BTreeMap<String, Blob>),
}

impl Folder<'_> {
    /// The files under `name` if it is a folder.
    pub(super) fn list(&self, name: &str) -> Result<Vec<String>> {
        let prefix = if name.is_empty() || name == "." {
            String::new()
        } else {
            format!("{}/", name.trim_end_matches('/'))
        };
        let inner: Vec<String> = match self {
            Self::Disk(base) if base.join(name).is_dir() => files::walk(&base.join(name))?
                .iter()
                .map(|path| files::text_of(path))
                .collect::<Result<_>>()?,
            Self::Disk(_) => Vec::new(),
            Self::ManifestFiles(manifests, base) => {
                let folder = format!("{base}/{prefix}");
                Vec::from_iter(manifests.list(folder.trim_end_matches('/'))?)
            }
            Self::Given(given) => given
                .keys()
                .filter_map(|key| key.strip_prefix(&prefix))
                .map(str::to_owned)
                .collect(),
        };
        Ok(inner.iter().map(|path| format!("{prefix}{path}")).collect())
    }

    pub(super) fn blob(&self, name: &str) -> Result<Blob> {
        match self {
            Self::Disk(base) => Blob::at(base.join(name)),
            Self::ManifestFiles(manifests, base) => {
                let path = format!("{base}/{name}");
                match manifests.on_disk(&path) {
                    Some(file) => Blob::at(file),
                    None => manifests.bytes(&path).map(Blob::of),
                }
            }
            Self::Given(given) => given
                .get(name)
                .cloned()
                .with_context(|| format!("the snapshot does not list the file {name}")),
        }
    }
}
