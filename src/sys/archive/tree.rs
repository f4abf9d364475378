//! The folder that archives are unpacked into, which nothing in them may leave or overfill.

use std::{
    collections::{BTreeMap, HashSet},
    io::{Read, Write},
    path::{Component, Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use fs_err::os::unix::fs::OpenOptionsExt;

use super::damaged;
use crate::model::digest::{Hasher, Sha256};

const MAX_GIB: u64 = 8;
const MAX_ENTRIES: u64 = 200_000;

pub struct Tree {
    root: PathBuf,
    /// Folders made here. Nothing is written under anything else, so never through a link.
    folders: HashSet<PathBuf>,
    digests: BTreeMap<PathBuf, Sha256>,
    bytes: u64,
    entries: u64,
    buffer: Vec<u8>,
}

/// The path without any `.`. One that could lead out of the folder is refused.
fn inside(path: &Path) -> Result<PathBuf> {
    let plain = |part: Component| matches!(part, Component::Normal(_) | Component::CurDir);
    ensure!(
        path.components().all(plain),
        "the archive's entry {} points outside its folder, so the archive is refused",
        path.display()
    );
    Ok(path
        .components()
        .filter(|part| *part != Component::CurDir)
        .collect())
}

impl Tree {
    /// `root` must be an empty folder.
    pub fn new(root: &Path) -> Self {
        let folders = HashSet::from([PathBuf::new()]);
        Self {
            root: root.to_owned(),
            folders,
            digests: BTreeMap::new(),
            bytes: 0,
            entries: 0,
            buffer: vec![0; 1 << 18],
        }
    }

    /// The digest of every regular file written.
    pub fn into_digests(self) -> BTreeMap<PathBuf, Sha256> {
        self.digests
    }

    pub(super) fn expect_entries(&self, more: u64) -> Result<()> {
        ensure!(
            self.entries.saturating_add(more) <= MAX_ENTRIES,
            "the archive is over the limit of {MAX_ENTRIES} entries, so it is refused"
        );
        Ok(())
    }

    pub(super) fn count_entry(&mut self) -> Result<()> {
        self.expect_entries(1)?;
        self.entries += 1;
        Ok(())
    }

    pub(super) fn folder(&mut self, path: &Path) -> Result<()> {
        self.count_entry()?;
        self.make_folders(&inside(path)?)
    }

    fn make_folders(&mut self, path: &Path) -> Result<()> {
        let missing: Vec<&Path> = path
            .ancestors()
            .take_while(|folder| !self.folders.contains(*folder))
            .collect();
        for folder in missing.into_iter().rev() {
            let full = self.root.join(folder);
            ensure!(
                full.symlink_metadata().is_err(),
                "the archive writes through the link or file {}, so it is refused",
                folder.display()
            );
            self.count_entry()?;
            fs_err::create_dir(full)?;
            self.folders.insert(folder.to_owned());
        }
        Ok(())
    }

    /// Makes room for a file or link, which replaces an earlier one of its name.
    fn vacate(&mut self, path: &Path) -> Result<PathBuf> {
        self.count_entry()?;
        let path = inside(path)?;
        ensure!(
            !self.folders.contains(&path),
            "the archive replaces the folder {}, so it is refused",
            path.display()
        );
        self.make_folders(path.parent().unwrap_or(Path::new("")))?;
        self.digests.remove(&path);
        std::fs::remove_file(self.root.join(&path)).ok();
        Ok(path)
    }

    pub(super) fn file(
        &mut self,
        path: &Path,
        size: u64,
        mode: u32,
        content: &mut dyn Read,
    ) -> Result<()> {
        self.bytes = self.bytes.saturating_add(size);
        ensure!(
            self.bytes <= MAX_GIB << 30,
            "the archive unpacks to more than the limit of {MAX_GIB} GiB, so it is refused"
        );
        let path = self.vacate(path)?;
        let mode = if mode & 0o111 == 0 { 0o644 } else { 0o755 };
        let mut file = fs_err::OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(self.root.join(&path))?;
        let mut hasher = Hasher::default();
        let mut left = size;
        loop {
            let count = content.read(&mut self.buffer).map_err(damaged)?;
            if count as u64 > left || (count == 0 && left > 0) {
                return Err(damaged(format!(
                    "{} is not of its stated size",
                    path.display()
                )));
            } else if count == 0 {
                break;
            }
            left -= count as u64;
            hasher.update(&self.buffer[..count]);
            file.write_all(&self.buffer[..count])?;
        }
        self.digests.insert(path, hasher.finish());
        Ok(())
    }

    pub(super) fn symlink(&mut self, path: &Path, target: &Path) -> Result<()> {
        let path = self.vacate(path)?;
        // A link may climb only at its start, through real folders. Climbing after another link
        // could lead anywhere, whatever the text suggests.
        let parts: Vec<Component> = target
            .components()
            .filter(|part| *part != Component::CurDir)
            .collect();
        let climbs = parts
            .iter()
            .take_while(|part| **part == Component::ParentDir)
            .count();
        let stays = climbs < path.components().count()
            && parts[climbs..]
                .iter()
                .all(|part| matches!(part, Component::Normal(_)));
        ensure!(
            stays,
            "the archive's link {} points outside its folder, to {}, so the archive is refused",
            path.display(),
            target.display()
        );
        Ok(fs_err::os::unix::fs::symlink(target, self.root.join(path))?)
    }

    pub(super) fn hard_link(&mut self, path: &Path, target: &Path) -> Result<()> {
        let path = self.vacate(path)?;
        let target = inside(target)?;
        let Some(digest) = self.digests.get(&target).cloned() else {
            bail!(
                "the archive's hard link {} points to {}, which is not one of its files",
                path.display(),
                target.display()
            );
        };
        fs_err::hard_link(self.root.join(target), self.root.join(&path))?;
        self.digests.insert(path, digest);
        Ok(())
    }
}
