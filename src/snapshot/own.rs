//! The snapshots that were pinned in this home, which replay with no question.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::format::Snapshot;
use crate::sys::{cache::Cache, files};

/// Where this machine has the files and folders to which a snapshot gives no way, by name.
pub type Places = BTreeMap<String, PathBuf>;

/// A file of [`Places`] for each snapshot, named by its checksum.
pub struct OwnSnapshots(PathBuf);

impl OwnSnapshots {
    pub fn new(db_folder: &Path) -> Self {
        Self(db_folder.join("snapshots"))
    }

    fn file(&self, snapshot: &Snapshot) -> Result<PathBuf> {
        Ok(self.0.join(format!("{}.json", snapshot.digest()?)))
    }

    pub fn remember(&self, snapshot: &Snapshot, places: &Places) -> Result<()> {
        fs_err::create_dir_all(&self.0)?;
        files::replace_with(&self.file(snapshot)?, &serde_json::to_vec(places)?)
    }

    pub fn recall(&self, snapshot: &Snapshot) -> Result<Option<Places>> {
        Ok(Cache::read_json(&self.file(snapshot)?))
    }
}
