//! What a preopened folder holds, which is as much a part of a result as the module is.

use std::{
    collections::BTreeMap,
    io,
    os::{fd::AsFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use serde::Serialize;
use walkdir::{DirEntry, WalkDir};

use crate::{model::digest::Sha256, sys::files};

const MAX_ENTRIES: usize = 200_000;
const MAX_GIB: u64 = 8;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum Entry {
    Folder,
    File(Sha256),
    /// A link that stays within the folder.
    Link(PathBuf),
}

#[derive(Debug)]
pub struct Preopened {
    pub root: PathBuf,
    /// Its path before any links in that were followed.
    pub as_named: PathBuf,
    /// By their paths in it, so each folder comes before what it holds.
    pub entries: BTreeMap<PathBuf, Entry>,
}

/// Whether wasmdig's own output is being written to this file, as after `2> log.txt`.
fn takes_our_output(file: &std::fs::Metadata) -> bool {
    [io::stdout().as_fd(), io::stderr().as_fd()]
        .iter()
        .any(|stream| {
            let stream = stream.try_clone_to_owned().map(std::fs::File::from);
            let facts = stream.and_then(|stream| stream.metadata());
            facts.is_ok_and(|facts| (facts.dev(), facts.ino()) == (file.dev(), file.ino()))
        })
}

/// The target for a copy of a link, if the link is a relative path to something in `root`.
fn inner_target(link: &Path, root: &Path) -> Option<PathBuf> {
    let target = std::fs::read_link(link)
        .ok()
        .filter(|path| path.is_relative())?;
    let within = |path: &Path| {
        Some(
            path.canonicalize()
                .ok()?
                .strip_prefix(root)
                .ok()?
                .to_owned(),
        )
    };
    let folder = link.parent()?;
    let (end, _) = within(link).zip(within(folder))?;
    if target.iter().all(|part| part != "..") {
        return Some(target);
    }
    // Its way may lead out of the folder and back in, but nothing lies around the copy.
    let way_up = folder.strip_prefix(root).ok()?.iter().map(|_| "..");
    Some(Path::new(".").join(PathBuf::from_iter(way_up)).join(end))
}

impl Preopened {
    /// Reads all of it but `own_files`, which are wasmdig's and change as it runs. A link that leads
    /// outside counts as what it leads to, so that nothing can be written through a copy of it.
    pub fn read(folder: &Path, own_files: &[PathBuf]) -> Result<Self> {
        let root = fs_err::canonicalize(folder)?;
        let own_files: Vec<PathBuf> = own_files.iter().map(|path| resolved(path)).collect();
        let is_users = |entry: &DirEntry| !own_files.iter().any(|own| own == entry.path());
        let walk = WalkDir::new(&root).min_depth(1).follow_links(true);
        let mut walk = walk.into_iter().filter_entry(is_users);
        let mut entries = BTreeMap::new();
        let mut unread = Vec::new();
        let mut bytes = 0;
        while let Some(entry) = walk.next() {
            let entry = match entry {
                // A link may lead nowhere, or round in a circle.
                Err(error) if error.path().is_some_and(Path::is_symlink) => continue,
                entry => entry?,
            };
            let name = entry.path().strip_prefix(&root)?.to_owned();
            let facts = fs_err::metadata(entry.path())?;
            if let Some(target) = inner_target(entry.path(), &root) {
                entries.insert(name, Entry::Link(target));
                if facts.is_dir() {
                    walk.skip_current_dir();
                }
            } else if facts.is_dir() {
                entries.insert(name, Entry::Folder);
            } else if facts.is_file() && !takes_our_output(&facts) {
                bytes += facts.len();
                unread.push(name);
            }
            ensure!(
                entries.len() + unread.len() <= MAX_ENTRIES && bytes <= MAX_GIB << 30,
                "the folder {} holds more than the limit of {MAX_GIB} GiB or {MAX_ENTRIES} entries; \
                 preopen one with only what the program needs",
                folder.display()
            );
        }
        for name in unread {
            let digest = files::digest(&root.join(&name))?;
            entries.insert(name, Entry::File(digest));
        }
        let as_named = std::path::absolute(folder)?.components().collect();
        Ok(Self {
            root,
            as_named,
            entries,
        })
    }

    pub fn digest(&self) -> Sha256 {
        let entries = self.entries.iter();
        let named: Vec<_> = entries
            .map(|(name, entry)| (name.to_string_lossy(), entry))
            .collect();
        Sha256::of_value(&named)
    }
}

/// The path with the links in its folder resolved. The file itself need not exist.
fn resolved(path: &Path) -> PathBuf {
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    let in_folder = folder.zip(path.file_name());
    in_folder.map_or_else(|| path.to_owned(), |(folder, name)| folder.join(name))
}
