//! A suite's files, which may be on disk, built in, or held by a snapshot.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};

use crate::{
    manifest::ManifestFiles,
    model::digest::Sha256,
    suite::script::{self, Packed},
    sys::{archive, files},
};

#[derive(Debug, Clone)]
pub enum Content {
    Memory(Vec<u8>),
    Disk(PathBuf),
    /// A script on disk, with all that it loads.
    Packed(Arc<Packed>),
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

    /// A script's file with all that it loads. One that is packed already, or built in, stays as it is.
    pub fn packed(self) -> Result<Self> {
        match &self.content {
            Content::Disk(path) if !archive::is_packed(path) => {
                let packed = script::pack(path)?;
                Ok(Self {
                    sha256: Sha256::of(&packed.bytes),
                    content: Content::Packed(packed.into()),
                })
            }
            _ => Ok(self),
        }
    }

    /// Where it was read from, if that is on disk.
    pub fn path(&self) -> Option<&Path> {
        match &self.content {
            Content::Memory(_) => None,
            Content::Disk(path) => Some(path),
            Content::Packed(packed) => Some(&packed.script),
        }
    }

    /// The user's other files that it holds, if it is a script.
    pub fn inner_paths(&self) -> &[PathBuf] {
        match &self.content {
            Content::Packed(packed) => &packed.own_files,
            Content::Memory(_) | Content::Disk(_) => &[],
        }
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

    /// Whether a file is one of a built-in suite, which loads nothing from the folders around it.
    pub(super) fn ships(&self, name: &str, blob: &Blob) -> bool {
        let Self::ManifestFiles(manifests, base) = self else {
            return false;
        };
        let shipped = manifests.shipped(&format!("{base}/{name}"));
        shipped.is_some_and(|text| Sha256::of(text.body.as_bytes()) == blob.sha256)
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
