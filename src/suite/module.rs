//! Programs that are ready to run, each kept in the cache where nothing can change it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use super::{
    inspect::{self, Facts},
    manifest::{Blob, Content},
};
use crate::{
    model::feature::FeatureSet,
    sys::{
        cache::{Bucket, Cache},
        files,
    },
};

/// A program in the cache, Wasm or native.
#[derive(Debug, Clone)]
pub struct Module {
    pub path: PathBuf,
    pub facts: Facts,
}

/// Programs by feature set and benchmark.
pub type Modules = BTreeMap<(FeatureSet, String), Module>;

pub fn write_blob(blob: &Blob, to: &Path) -> Result<()> {
    fs_err::create_dir_all(to.with_file_name(""))?;
    match &blob.content {
        Content::Memory(bytes) => fs_err::write(to, bytes)?,
        Content::Disk(from) => {
            fs_err::copy(from, to)?;
            ensure!(
                files::digest(to)? == blob.sha256,
                "{} changed while it was being read; run again",
                from.display()
            );
        }
    }
    Ok(())
}

/// A copy in the cache, which a rebuild of the original during a run cannot change. A copy that has
/// been damaged is made again.
pub fn frozen(cache: &Cache, blob: &Blob, name: &str) -> Result<PathBuf> {
    let entry = cache.entry(
        Bucket::Builds,
        &format!("file-{}-{name}", blob.sha256.short()),
        |entry| files::has_digest(&entry.join(name), &blob.sha256),
        |entry| write_blob(blob, &entry.join(name)),
    )?;
    Ok(entry.join(name))
}

/// The module that a file in the text format spells, or none if the file is not such a text.
fn assembled(bytes: &[u8]) -> Result<Option<Vec<u8>>> {
    let text = files::decode(bytes, "").ok();
    let text = text.filter(|text| text.trim_start().starts_with(['(', ';']));
    Ok(text.map(wat::parse_str).transpose()?)
}

fn load_bytes(cache: &Cache, blob: &Blob, bytes: &[u8]) -> Result<Module> {
    if let Some(binary) = assembled(bytes)? {
        return load(cache, &Blob::of(binary));
    }
    Ok(Module {
        facts: inspect::inspect_bytes(bytes)?,
        path: frozen(cache, blob, "module.wasm")?,
    })
}

/// A module of the user's, in the binary or the text format, checked and frozen.
pub fn load(cache: &Cache, blob: &Blob) -> Result<Module> {
    match &blob.content {
        Content::Memory(bytes) => load_bytes(cache, blob, bytes),
        Content::Disk(path) => {
            load_bytes(cache, blob, &files::read_limited(path, inspect::MAX_MIB)?)
                .with_context(|| format!("cannot use {}", path.display()))
        }
    }
}

pub fn load_native(cache: &Cache, blob: &Blob) -> Result<Module> {
    // A twin may look for libraries beside itself, so it runs where it is if it can.
    let path = match &blob.content {
        Content::Disk(path) if files::is_executable(path) => std::path::absolute(path)?,
        _ => frozen(cache, blob, "native")?,
    };
    if !files::is_executable(&path) {
        files::make_executable(&path)?;
    }
    Ok(Module {
        path,
        facts: Facts::plain(blob.sha256.clone()),
    })
}
