//! Manifests: finding them, reading them and checking them. Loading starts no process and opens no
//! connection.

pub mod template;
pub mod text;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use include_dir::{Dir, DirEntry, include_dir};

use self::text::Text;
use crate::sys::files;

static EMBEDDED: Dir = include_dir!("$CARGO_MANIFEST_DIR/manifests");

pub const MAX_MIB: u64 = 4;
/// The folder of a snapshot's files that holds the shipped manifests which others extend.
pub const SHIPPED: &str = "shipped";

/// The files under `manifests/`. A snapshot's copy of a file hides the home's, which hides the
/// embedded one.
pub struct ManifestFiles {
    pinned: BTreeMap<String, String>,
    home: PathBuf,
}

fn embedded_under(folder: &'static Dir) -> Vec<PathBuf> {
    let paths = |entry: &'static DirEntry| {
        entry
            .as_dir()
            .map_or_else(|| vec![entry.path().to_owned()], embedded_under)
    };
    folder.entries().iter().flat_map(paths).collect()
}

/// Editors and file managers leave hidden files about, which are no part of a manifest.
fn is_hidden(path: &Path) -> bool {
    path.iter()
        .any(|part| part.as_encoded_bytes().starts_with(b"."))
}

impl ManifestFiles {
    pub fn new(home: &Path, pinned: BTreeMap<String, String>) -> Self {
        Self {
            pinned,
            home: home.join("manifests"),
        }
    }

    /// Where the home keeps this file or folder, if it does.
    pub fn on_disk(&self, path: &str) -> Option<PathBuf> {
        Some(self.home.join(path)).filter(|file| !self.pinned.contains_key(path) && file.exists())
    }

    pub fn bytes(&self, path: &str) -> Result<Vec<u8>> {
        if let Some(text) = self.pinned.get(path) {
            return Ok(text.clone().into_bytes());
        }
        if let Some(file) = self.on_disk(path) {
            return files::read_limited(&file, MAX_MIB);
        }
        let embedded = EMBEDDED
            .get_file(path)
            .with_context(|| format!("there is no {}", self.home.join(path).display()))?;
        Ok(embedded.contents().to_vec())
    }

    pub fn text(&self, path: &str) -> Result<Text> {
        let label = self
            .on_disk(path)
            .map_or(format!("manifests/{path}"), |file| {
                file.display().to_string()
            });
        Text::decode(&self.bytes(path)?, label)
    }

    /// The file as wasmdig ships it, whatever the home holds. A snapshot keeps its own copy of that
    /// under [`SHIPPED`].
    pub fn shipped(&self, path: &str) -> Option<Text> {
        let pinned = self.pinned.get(&format!("{SHIPPED}/{path}"));
        let embedded = || EMBEDDED.get_file(path)?.contents_utf8();
        let body = pinned.map(String::as_str).or_else(embedded)?;
        Some(Text::new(format!("the shipped {path}"), body.to_owned()))
    }

    /// The names of the shipped manifests in `folder`.
    pub fn shipped_names(folder: &str) -> Vec<&'static str> {
        let files = EMBEDDED.get_dir(folder).into_iter().flat_map(Dir::files);
        files
            .filter_map(|file| file.path().file_stem()?.to_str())
            .collect()
    }

    /// The texts under `folder` that a snapshot or the command line gave, by their paths in it.
    pub fn given<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = (&'a str, &'a String)> {
        self.pinned.iter().filter_map(move |(path, text)| {
            Some((path.strip_prefix(folder)?.strip_prefix('/')?, text))
        })
    }

    /// The files under `folder`, relative to it. A snapshot that has any has them all.
    pub fn list(&self, folder: &str) -> Result<BTreeSet<String>> {
        let pinned = self
            .given(folder)
            .map(|(path, _)| path.to_owned())
            .collect::<BTreeSet<_>>();
        if !pinned.is_empty() {
            return Ok(pinned);
        }
        let embedded = EMBEDDED
            .get_dir(folder)
            .map(embedded_under)
            .unwrap_or_default();
        let own = match self.on_disk(folder) {
            Some(path) if path.is_dir() => files::walk(&path)?,
            _ => Vec::new(),
        };
        embedded
            .iter()
            .filter_map(|path| path.strip_prefix(folder).ok())
            .chain(own.iter().map(PathBuf::as_path))
            .filter(|path| !is_hidden(path))
            .map(files::text_of)
            .collect()
    }

    /// The names of the files under `folder` that end in `suffix`, without it.
    pub fn names(&self, folder: &str, suffix: &str) -> Result<Vec<String>> {
        Ok(self
            .list(folder)?
            .iter()
            .filter_map(|path| path.strip_suffix(suffix))
            .filter(|name| !name.contains('/'))
            .map(str::to_owned)
            .collect())
    }
}
