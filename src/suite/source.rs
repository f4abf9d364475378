//! The sources that a suite takes from crates: fetching, verifying and unpacking them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{
    manifest::{Benchmark, Suite},
    spec::{CrateFile, WholeCrate},
};
use crate::{
    model::digest::Sha256,
    runtime::{sources::packages, supplier::Supplier},
    sys::{archive, archive::Tree, cache::Bucket, files},
};

/// The folder of a build that holds its sources.
const FOLDER: &str = "source";

/// An archive that is pinned by its digest: a crate, or a file inside one.
struct Archive<'a> {
    name: &'a str,
    version: &'a str,
    file: Option<&'a str>,
    sha256: &'a Sha256,
}

impl<'a> From<&'a CrateFile> for Archive<'a> {
    fn from(source: &'a CrateFile) -> Self {
        Self {
            name: &source.name,
            version: &source.version,
            file: Some(&source.file),
            sha256: &source.sha256,
        }
    }
}

impl<'a> From<&'a WholeCrate> for Archive<'a> {
    fn from(source: &'a WholeCrate) -> Self {
        Self {
            name: &source.name,
            version: &source.version,
            file: None,
            sha256: &source.sha256,
        }
    }
}

impl Archive<'_> {
    /// Where Cargo has put it.
    fn fetch(&self, supplier: &Supplier) -> Result<PathBuf> {
        let Self { name, version, .. } = self;
        match self.file {
            Some(file) => Ok(packages::crate_folder(supplier, name, version)?.join(file)),
            None => packages::crate_archive(supplier, name, version),
        }
    }

    /// Where it is in the cache, verified.
    fn cached(&self, supplier: &Supplier) -> Result<PathBuf> {
        let Self {
            name,
            version,
            file,
            sha256: expected,
        } = self;
        let cache = &supplier.workspace.cache;
        let _lock = cache.exclusive(expected.short())?;
        if let Some(path) = cache.download(expected)? {
            return Ok(path);
        }
        let fetched = self
            .fetch(supplier)
            .with_context(|| format!("cannot get the suite's source, {name} {version}"))?;
        let stage = cache.stage()?;
        let staged = stage.path().join("archive");
        fs_err::copy(fetched, &staged)?;
        let actual = files::digest(&staged)?;
        let part = file.map_or(String::new(), |file| format!("{file} of "));
        ensure!(
            actual == **expected,
            "SHA-256 mismatch for {part}the crate {name} {version}\n  expected {expected}\n  \
             actual   {actual}\nNothing was cached. Check `sha256` in the suite's manifest"
        );
        cache.keep_download(&staged, expected)
    }

    /// Unpacks it as the folder `to`, without its top folder.
    fn unpack(&self, supplier: &Supplier, to: &Path) -> Result<()> {
        let stage = supplier.workspace.cache.stage()?;
        let root = stage.path().join(FOLDER);
        fs_err::create_dir(&root)?;
        archive::unpack(&self.cached(supplier)?, &mut Tree::new(&root))?;
        let top: Vec<PathBuf> = fs_err::read_dir(&root)?
            .flatten()
            .map(|entry| entry.path())
            .collect();
        let contents = match &top[..] {
            [only] if only.is_dir() => only,
            _ => &root,
        };
        ensure!(
            !to.exists(),
            "the suite's [source] already holds a folder named like the source of {}; rename that source",
            self.name
        );
        Ok(fs_err::rename(contents, to)?)
    }
}

/// The archives that building these benchmarks reads.
pub fn archives(
    supplier: &Supplier,
    suite: &Suite,
    benchmarks: &[Benchmark],
) -> Result<Vec<PathBuf>> {
    let is_needed = |source: &&WholeCrate| {
        let mut programs = benchmarks.iter().map(Benchmark::program);
        source.programs.is_none() || programs.any(|program| source.names_program(program))
    };
    let named = suite.spec.sources.values().filter(is_needed);
    let single = suite.spec.source.iter().map(Archive::from);
    single
        .chain(named.map(Archive::from))
        .map(|archive| archive.cached(supplier))
        .collect()
}

/// Unpacks the sources that all programs share into the library's `folder`.
pub fn unpack_shared(supplier: &Supplier, suite: &Suite, folder: &Path) -> Result<()> {
    let root = folder.join(FOLDER);
    if let Some(source) = &suite.spec.source {
        Archive::from(source).unpack(supplier, &root)?;
    }
    for (name, source) in &suite.spec.sources {
        fs_err::create_dir_all(&root)?;
        if source.programs.is_none() {
            Archive::from(source).unpack(supplier, &root.join(name))?;
        }
    }
    Ok(())
}

/// Fills the new folder `to` with links to what `from` holds, `except` for one name.
fn link_contents(from: &Path, to: &Path, except: Option<&str>) -> Result<()> {
    fs_err::create_dir(to)?;
    for entry in fs_err::read_dir(std::path::absolute(from)?)? {
        let entry = entry?;
        if except.is_none_or(|name| entry.file_name() != name) {
            fs_err::os::unix::fs::symlink(entry.path(), to.join(entry.file_name()))?;
        }
    }
    Ok(())
}

/// The folder to build `program` in. That is the `library` unless the program has sources of its
/// own. A cache entry never changes, so those go beside links to the library, under `stage`.
pub fn program_folder(
    supplier: &Supplier,
    suite: &Suite,
    program: &str,
    library: &Path,
    stage: &Path,
) -> Result<PathBuf> {
    let sources = suite.spec.sources.iter();
    let own = sources
        .filter(|(_, source)| source.names_program(program))
        .collect::<Vec<_>>();
    if own.is_empty() {
        return Ok(library.to_owned());
    }
    let folder = stage.join("build");
    link_contents(library, &folder, Some(FOLDER))?;
    link_contents(&library.join(FOLDER), &folder.join(FOLDER), None)?;
    for (name, source) in own {
        Archive::from(source).unpack(supplier, &folder.join(FOLDER).join(name))?;
    }
    Ok(folder)
}

/// A suite's `[source]`, to read files from.
pub fn source_folder(supplier: &Supplier, source: &CrateFile) -> Result<PathBuf> {
    let name = format!("source-{}", source.sha256.short());
    let unpack = |entry: &Path| Archive::from(source).unpack(supplier, &entry.join(FOLDER));
    let entry = supplier
        .workspace
        .cache
        .checked_entry(Bucket::Builds, &name, unpack)?;
    Ok(entry.join(FOLDER))
}
