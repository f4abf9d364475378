//! Installing a tool's packages side by side, as npm would, but with no script of theirs run.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::fetch::{self, Fetched};
use crate::{
    runtime::{supplier::Supplier, tool::Tool},
    sys::{
        archive::{self, Tree},
        cache::Bucket,
    },
};

/// The folder that npm packs a package's files under.
const TOP_FOLDER: &str = "package";

/// The tool's verified archives, in the order of its packages.
fn fetch_all(supplier: &Supplier, name: &str, tool: &Tool, stage: &Path) -> Result<Vec<Fetched>> {
    let packages = tool.packages_for(supplier.machine.platform);
    let artifacts = packages
        .iter()
        .map(|package| package.artifact())
        .collect::<Vec<_>>();
    let release = format!("{name}@{}", tool.version());
    fetch::fetch(supplier, &release, &artifacts, false, stage)
}

/// Puts its packages into the `node_modules` of `entry`.
pub fn fill(supplier: &Supplier, name: &str, tool: &Tool, entry: &Path) -> Result<()> {
    let cache = &supplier.workspace.cache;
    let stage = cache.stage()?;
    let packages = tool.packages_for(supplier.machine.platform);
    let archives = fetch_all(supplier, name, tool, stage.path())?;
    for (package, fetched) in packages.into_iter().zip(archives) {
        let unpacked = cache.stage()?;
        archive::unpack(&fetched.path, &mut Tree::new(unpacked.path()))
            .with_context(|| format!("cannot unpack {}", fetched.artifact.name()))?;
        let folder = entry.join("node_modules").join(&package.name);
        fs_err::create_dir_all(folder.with_file_name(""))?;
        fs_err::rename(unpacked.path().join(TOP_FOLDER), folder)?;
        fetched.keep(supplier, name)?;
    }
    Ok(())
}

/// The folder whose `node_modules` holds the tool. `--sources` chooses among the builds of a
/// runtime, and a tool has only one, so it has no say here.
pub fn folder(supplier: &Supplier, name: &str, tool: &Tool) -> Result<PathBuf> {
    let platform = supplier.machine.platform;
    let entry = format!("{name}-{platform}-{}", tool.digest().short());
    let cache = &supplier.workspace.cache;
    cache.checked_entry(Bucket::Tools, &entry, |to| fill(supplier, name, tool, to))
}

/// The tool's archives among the cache's downloads, for a bundle.
pub fn archives(supplier: &Supplier, name: &str, tool: &Tool) -> Result<Vec<PathBuf>> {
    let cache = &supplier.workspace.cache;
    let stage = cache.stage()?;
    let mut paths = Vec::new();
    for fetched in fetch_all(supplier, name, tool, stage.path())? {
        fetched.keep(supplier, name)?;
        if let Some(digest) = &fetched.artifact.sha256 {
            paths.push(cache.path(Bucket::Downloads, digest.as_str())?);
        }
    }
    Ok(paths)
}
