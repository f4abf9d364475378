//! Installs: download, verify, unpack, rename.

mod fetch;
mod integrity;
mod local;
pub mod supply;
pub mod tool;
pub mod toolchain;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use self::fetch::Fetched;
pub use self::{fetch::publisher_digest, integrity::damage, local::local};
use super::{
    manifest::Runtime,
    sources::{download_vars, packages, unlisted},
    supplier::Supplier,
};
use crate::{
    manifest::text::glob,
    model::{
        digest::Sha256,
        pin::{Artifact, Pin, Unobtainable, Verified},
        version::Version,
    },
    sys::{
        archive::{self, Tree},
        cache::{Bucket, Cache},
        files,
    },
};

const FILES: &str = "files";
const RECEIPT: &str = "receipt.json";
const DIGESTS: &str = "digests.json";

/// What an install was made from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Receipt {
    pub runtime: String,
    pub version: String,
    pub source: String,
    /// The archives, each with its digest.
    pub artifacts: Vec<Artifact>,
    pub verified: Verified,
}

impl Receipt {
    pub fn read(entry: &Path) -> Option<Self> {
        Cache::read_json(&entry.join(RECEIPT))
    }

    pub fn digests(&self) -> impl Iterator<Item = &Sha256> {
        self.artifacts.iter().filter_map(|one| one.sha256.as_ref())
    }

    fn satisfies(&self, pin: &Pin) -> bool {
        let mut wanted = pin.artifacts.iter().filter_map(|one| one.sha256.as_ref());
        wanted.all(|wanted| self.digests().any(|digest| digest == wanted))
    }
}

#[derive(Debug, Clone)]
pub struct Install {
    pub root: PathBuf,
    pub programs: BTreeMap<String, PathBuf>,
    pub receipt: Receipt,
    /// The digest of its archive, or of its archives' digests if it has several.
    pub sha256: Sha256,
    /// The files of a local build, which may be replaced at any moment.
    pub local_files: Vec<PathBuf>,
}

impl Install {
    /// Its program: the one named as the runtime is, or else the first.
    pub fn program(&self) -> &Path {
        let namesake = self.programs.get(&self.receipt.runtime);
        let program = namesake.or(self.programs.values().next());
        program.unwrap_or(&self.root)
    }
}

fn combined(digests: Vec<&Sha256>) -> Sha256 {
    match digests[..] {
        [only] => only.clone(),
        _ => Sha256::of_value(&digests),
    }
}

/// The one file under `root` that `pattern` matches.
fn find_file(root: &Path, pattern: &str) -> Result<Option<PathBuf>> {
    let mut found = vec![root.to_owned()];
    for part in pattern.split('/') {
        let matcher = glob(part)?;
        let entries = found.iter().flat_map(std::fs::read_dir).flatten().flatten();
        found = entries
            .filter(|entry| matcher.is_match(entry.file_name()))
            .map(|entry| entry.path())
            .collect();
    }
    found.retain(|path| path.is_file());
    if found.len() > 1 {
        bail!(Unobtainable(format!(
            "the program's path `{pattern}` matches {} files; narrow it in the manifest",
            found.len()
        )));
    }
    Ok(found.pop())
}

/// The declared programs, by name, as globs.
fn program_patterns(
    supplier: &Supplier,
    runtime: &Runtime,
    version: &Version,
    source: &str,
) -> Result<Vec<(String, String)>> {
    let recipe = runtime.install_recipe(version, &supplier.machine, source);
    let vars = download_vars(&recipe, version, &supplier.machine);
    let programs = recipe.programs.iter();
    programs
        .map(|(name, pattern)| Ok((name.clone(), vars.expand(pattern)?)))
        .collect()
}

/// Opens a cache entry, if it is whole.
fn open(supplier: &Supplier, runtime: &Runtime, pin: &Pin, entry: &Path) -> Result<Install> {
    let mut receipt = Receipt::read(entry)
        .filter(|receipt| receipt.satisfies(pin))
        .context("the install has no receipt")?;
    if pin.locked && pin.has_digests() {
        receipt.verified = Verified::Lock;
    }
    let root = entry.join(FILES);
    let mut programs = BTreeMap::new();
    for (name, pattern) in program_patterns(supplier, runtime, &pin.version, &pin.source)? {
        let path = find_file(&root, &pattern)?
            .ok_or_else(|| Unobtainable(format!("its archive holds no program at `{pattern}`")))?;
        if !files::is_executable(&path) {
            files::make_executable(&path)?;
        }
        programs.insert(name, path);
    }
    Ok(Install {
        sha256: combined(receipt.digests().collect()),
        root,
        programs,
        receipt,
        local_files: Vec::new(),
    })
}

/// The name of the pin's entry in the cache. Builds of one version that differ only in their
/// digests get an entry each.
fn entry_name(supplier: &Supplier, runtime: &Runtime, pin: &Pin) -> String {
    let is_special = |c: char| !c.is_ascii_alphanumeric() && c != '.';
    let version = pin.version.as_str().replace(is_special, "-");
    let stem = format!("{}-{version}-{}", runtime.name(), pin.source);
    let name = |key: Sha256| format!("{stem}-{}", &key.short()[..8]);
    let archive = pin.artifacts.first().map(Artifact::name);
    let plain = name(Sha256::of_value(&(supplier.machine.platform, archive)));
    match Receipt::read(&supplier.workspace.cache.peek(Bucket::Installs, &plain)) {
        Some(receipt) if !receipt.satisfies(pin) => name(Sha256::of_value(&pin.artifacts)),
        _ => plain,
    }
}

fn are_downloaded(cache: &Cache, artifacts: &[Artifact]) -> bool {
    artifacts.iter().all(|artifact| {
        let digest = artifact.sha256.as_ref();
        digest.is_some_and(|digest| cache.peek(Bucket::Downloads, digest.as_str()).is_file())
    })
}

/// Whether the pin can be installed with no network.
pub fn is_cached(supplier: &Supplier, runtime: &Runtime, pin: &Pin) -> bool {
    let cache = &supplier.workspace.cache;
    let entry = cache.peek(Bucket::Installs, &entry_name(supplier, runtime, pin));
    are_downloaded(cache, &pin.artifacts) || open(supplier, runtime, pin, &entry).is_ok()
}

/// The pin's install from the cache, which is made again if any of its files has been damaged.
pub fn install(supplier: &Supplier, runtime: &Runtime, pin: &Pin) -> Result<Install> {
    let cache = &supplier.workspace.cache;
    let name = entry_name(supplier, runtime, pin);
    let is_whole =
        |entry: &Path| open(supplier, runtime, pin, entry).is_ok() && integrity::is_intact(entry);
    let entry = cache.entry(Bucket::Installs, &name, is_whole, |entry| {
        let mut pin = pin.clone();
        if let Some(damaged) = Receipt::read(&cache.peek(Bucket::Installs, &name)) {
            supplier.workspace.progress.note(&format!(
                "the cached {} {} is damaged, so it is installed again",
                damaged.runtime, damaged.version
            ));
            // A package's digest is otherwise unknown, so it would be fetched or compiled again.
            if pin.package().is_some() && are_downloaded(cache, &damaged.artifacts) {
                pin.artifacts = damaged.artifacts;
            }
        }
        fill_entry(supplier, runtime, &pin, entry)
    })?;
    open(supplier, runtime, pin, &entry)
}

fn fill_entry(supplier: &Supplier, runtime: &Runtime, pin: &Pin, entry: &Path) -> Result<()> {
    let release = format!("{}@{}", runtime.name(), pin.version);
    let stage = supplier.workspace.cache.stage()?;
    let artifacts = packages::with_dependencies(supplier, &pin.artifacts)?;
    let fetched = fetch::fetch(supplier, &release, &artifacts, pin.locked, stage.path())?;
    unpack(&fetched, entry)?;
    let weakest = fetched.iter().map(|one| one.verified).min();
    let receipt = Receipt {
        runtime: runtime.name().to_owned(),
        version: pin.version.to_string(),
        source: pin.source.clone(),
        artifacts: fetched.iter().map(|one| one.artifact.clone()).collect(),
        verified: weakest.context("the pin has no artifacts")?,
    };
    fs_err::write(entry.join(RECEIPT), serde_json::to_vec(&receipt)?)?;
    let install = open(supplier, runtime, pin, entry)?;
    if let Some(package) = pin.package()
        && runtime.source(&pin.source)?.is_unlisted(&pin.version)
    {
        unlisted::check(supplier, package, install.program(), &pin.version)?;
    }
    // Only what unpacked whole is kept or remembered.
    keep_all(supplier, &release, &fetched)
}

/// Unpacks the archives into the entry, and records the digest of each file.
fn unpack(fetched: &[Fetched], entry: &Path) -> Result<()> {
    fs_err::create_dir(entry.join(FILES))?;
    let mut tree = Tree::new(&entry.join(FILES));
    // The runtime's own archive goes last, so that no dependency overwrites a file of it.
    for one in fetched.iter().rev() {
        archive::unpack(&one.path, &mut tree)
            .with_context(|| format!("cannot unpack {}", one.artifact.name()))?;
    }
    let digests: BTreeMap<_, _> = tree
        .into_digests()
        .into_iter()
        .filter(|(path, _)| path.to_str().is_some())
        .collect();
    fs_err::write(entry.join(DIGESTS), serde_json::to_vec(&digests)?)?;
    Ok(())
}

fn keep_all(supplier: &Supplier, release: &str, fetched: &[Fetched]) -> Result<()> {
    let mut fetched = fetched.iter();
    fetched.try_for_each(|one| one.keep(supplier, release))
}

/// The archives of an install, fetched again if they have been pruned.
pub fn archives(supplier: &Supplier, receipt: &Receipt) -> Result<Vec<PathBuf>> {
    let cache = &supplier.workspace.cache;
    let release = format!("{}@{}", receipt.runtime, receipt.version);
    let stage = cache.stage()?;
    let fetched = fetch::fetch(supplier, &release, &receipt.artifacts, true, stage.path())?;
    keep_all(supplier, &release, &fetched)?;
    let path = |digest: &Sha256| cache.path(Bucket::Downloads, digest.as_str());
    receipt.digests().map(path).collect()
}

/// Fails unless the pin is in the cache or its package is on offer.
fn check_offered(supplier: &Supplier, runtime: &Runtime, pin: &Pin) -> Result<()> {
    match pin.package() {
        Some(package) if !is_cached(supplier, runtime, pin) => {
            packages::check_offered(supplier, package)
        }
        _ => Ok(()),
    }
}
