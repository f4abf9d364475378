//! The copy of a preopened folder that a process is given, so that the user's own is never written
//! and every process starts from the same contents.
//!
//! A folder is copied once. After each process only what that process has touched is copied again,
//! and none of this is on any process's clock.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use crate::{
    model::digest::Sha256,
    suite::preopened::{Entry, Preopened},
    sys::{cache::Cache, files},
};

/// The files that a process has written, with their digests, and those that it has removed.
pub type Written = BTreeMap<PathBuf, Option<Sha256>>;

/// What any change to a file or a link alters. All folders have the same.
type Fingerprint = Option<(u64, u64, [i64; 4])>;

fn fingerprint(facts: &Metadata) -> Fingerprint {
    let times = [
        facts.mtime(),
        facts.mtime_nsec(),
        facts.ctime(),
        facts.ctime_nsec(),
    ];
    (!facts.is_dir()).then_some((facts.ino(), facts.len(), times))
}

pub struct WorkingCopy {
    original: Arc<Preopened>,
    stage: tempfile::TempDir,
    /// Each entry as it was when it was copied.
    fingerprints: BTreeMap<PathBuf, Fingerprint>,
}

impl WorkingCopy {
    pub fn new(cache: &Cache, original: &Arc<Preopened>) -> Result<Self> {
        let mut copy = Self {
            original: original.clone(),
            stage: cache.stage()?,
            fingerprints: BTreeMap::new(),
        };
        for name in original.entries.keys() {
            copy.copy_in(name)?;
        }
        // Otherwise the copy would be written to the disk while the first processes are timed.
        #[cfg(target_os = "linux")]
        rustix::fs::syncfs(std::fs::File::open(copy.path())?)?;
        Ok(copy)
    }

    pub fn path(&self) -> &Path {
        self.stage.path()
    }

    pub fn is_of(&self, original: &Arc<Preopened>) -> bool {
        Arc::ptr_eq(&self.original, original)
    }

    fn copy_in(&mut self, name: &Path) -> Result<()> {
        let (from, to) = (self.original.root.join(name), self.path().join(name));
        match &self.original.entries[name] {
            Entry::Folder => fs_err::create_dir(&to)?,
            Entry::Link(target) => fs_err::os::unix::fs::symlink(target, &to)?,
            Entry::File(digest) => {
                let is_as_read = from.exists() && {
                    fs_err::copy(&from, &to)?;
                    files::has_digest(&to, digest)
                };
                ensure!(
                    is_as_read,
                    "{} changed during the run, and is part of a preopened folder; keep what changes, \
                     such as a log, outside that folder, and run the command again",
                    from.display()
                );
                // The old time also shows a write that comes within one tick of the copying.
                std::fs::File::open(&to)?.set_modified(fs_err::metadata(&from)?.modified()?)?;
            }
        }
        let facts = fs_err::symlink_metadata(&to)?;
        self.fingerprints
            .insert(name.to_owned(), fingerprint(&facts));
        Ok(())
    }

    /// Puts back all that a process has changed, and says what became of each file.
    pub fn restore(&mut self) -> Result<Written> {
        let mut written = Written::new();
        let mut intact = BTreeSet::new();
        let mut foreign = Vec::new();
        for entry in WalkDir::new(self.path()).min_depth(1) {
            let entry = entry?;
            let name = entry.path().strip_prefix(self.path())?.to_owned();
            let facts = fs_err::symlink_metadata(entry.path())?;
            if self.fingerprints.get(&name) == Some(&fingerprint(&facts)) {
                intact.insert(name);
                continue;
            }
            if facts.is_file() {
                written.insert(name, Some(files::digest(entry.path())?));
            }
            foreign.push(entry.into_path());
        }
        foreign.iter().try_for_each(|path| files::remove(path))?;

        let original = self.original.clone();
        for (name, entry) in original
            .entries
            .iter()
            .filter(|(name, _)| !intact.contains(*name))
        {
            if let Entry::File(digest) = entry {
                let now = written.entry(name.clone()).or_insert(None);
                if now.as_ref() == Some(digest) {
                    written.remove(name);
                }
            }
            self.copy_in(name)?;
        }
        Ok(written)
    }
}
