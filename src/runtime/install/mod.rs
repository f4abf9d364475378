//! Installs: download, verify, unpack, rename.

mod fetch;
pub mod supply;
pub mod toolchain;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

pub use self::fetch::publisher_digest;
use super::{
    manifest::Runtime,
    resolve::LocalBuild,
    sources::{download_vars, packages},
    supplier::Supplier,
};
use crate::{
    manifest::text::glob,
    model::{
        digest::Sha256,
        pin::{Artifact, LOCAL, Origin, Pin, Unobtainable, Verified},
        version::Version,
    },
    sys::{
        archive,
        archive::Tree,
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
    /// Each with its digest.
    pub artifacts: Vec<Artifact>,
    pub verified: Verified,
}

impl Receipt {
    pub fn read(entry: &Path) -> Option<Self> {
        Cache::read_json(&entry.join(RECEIPT))
    }

    pub fn digests(&self) -> impl Iterator<Item = &Sha256> {
        self.artifacts
            .iter()
            .filter_map(|artifact| artifact.sha256.as_ref())
    }

    fn satisfies(&self, pin: &Pin) -> bool {
        pin.artifacts
            .iter()
            .filter_map(|artifact| artifact.sha256.as_ref())
            .all(|wanted| self.digests().any(|digest| digest == wanted))
    }
}

#[derive(Debug, Clone)]
pub struct Install {
    pub root: PathBuf,
    pub programs: BTreeMap<String, PathBuf>,
    pub receipt: Receipt,
    /// The digest of its archive, or of its archives' digests if it has several.
    pub sha256: Sha256,
}

impl Install {
    /// Its program: the one named as the runtime is, or else the first.
    pub fn program(&self) -> &Path {
        self.programs
            .get(&self.receipt.runtime)
            .or(self.programs.values().next())
            .unwrap_or(&self.root)
    }
}

fn combined(digests: Vec<&Sha256>) -> Sha256 {
    if let [only] = digests[..] {
        only.clone()
    } else {
        Sha256::of_value(&digests)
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
    ensure!(
        found.len() <= 1,
        Unobtainable(format!(
            "the program's path `{pattern}` matches {} files; narrow it in the manifest",
            found.len()
        ))
    );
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
    recipe
        .programs
        .iter()
        .map(|(name, pattern)| Ok((name.clone(), vars.expand(pattern)?)))
        .collect()
}

/// Opens a cache entry, if it is whole.
fn open(supplier: &Supplier, runtime: &Runtime, pin: &Pin, entry: &Path) -> Result<Install> {
    let mut receipt = Receipt::read(entry)
        .filter(|receipt| receipt.satisfies(pin))
        .context("the install has no receipt")?;
    if pin.locked
        && pin
            .artifacts
            .iter()
            .all(|artifact| artifact.sha256.is_some())
    {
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
    })
}

/// Builds of one version that differ only in their digests get an entry each.
fn entry_name(supplier: &Supplier, runtime: &Runtime, pin: &Pin) -> String {
    let version: String = pin
        .version
        .as_str()
        .chars()
        .map(|c| {
            if c.is_ascii_alphanumeric() || c == '.' {
                c
            } else {
                '-'
            }
        })
        .collect();
    let name = |key: Sha256| {
        format!(
            "{}-{version}-{}-{}",
            runtime.name(),
            pin.source,
            &key.short()[..8]
        )
    };
    let plain = name(Sha256::of_value(&(
        supplier.machine.platform,
        pin.artifacts.first().map(Artifact::name),
    )));
    match Receipt::read(&supplier.workspace.cache.peek(Bucket::Installs, &plain)) {
        Some(receipt) if !receipt.satisfies(pin) => name(Sha256::of_value(&pin.artifacts)),
        _ => plain,
    }
}

/// Whether the pin can be installed with no network.
pub fn is_cached(supplier: &Supplier, runtime: &Runtime, pin: &Pin) -> bool {
    let downloaded = |artifact: &Artifact| {
        artifact.sha256.as_ref().is_some_and(|digest| {
            supplier
                .workspace
                .cache
                .peek(Bucket::Downloads, digest.as_str())
                .is_file()
        })
    };
    pin.artifacts.iter().all(downloaded)
        || open(
            supplier,
            runtime,
            pin,
            &supplier
                .workspace
                .cache
                .peek(Bucket::Installs, &entry_name(supplier, runtime, pin)),
        )
        .is_ok()
}

pub fn install(supplier: &Supplier, runtime: &Runtime, pin: &Pin) -> Result<Install> {
    let release = format!("{}@{}", runtime.name(), pin.version);
    let whole = |entry: &Path| open(supplier, runtime, pin, entry).is_ok();
    let entry = supplier.workspace.cache.entry(
        Bucket::Installs,
        &entry_name(supplier, runtime, pin),
        whole,
        |entry| {
            let stage = supplier.workspace.cache.stage()?;
            let fetched = fetch::fetch(
                supplier,
                &release,
                &packages::with_dependencies(supplier, &pin.artifacts)?,
                pin.locked,
                stage.path(),
            )?;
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
            let receipt = Receipt {
                runtime: runtime.name().to_owned(),
                version: pin.version.to_string(),
                source: pin.source.clone(),
                artifacts: fetched.iter().map(|one| one.artifact.clone()).collect(),
                verified: fetched
                    .iter()
                    .map(|one| one.verified)
                    .min()
                    .context("the pin has no artifacts")?,
            };
            fs_err::write(entry.join(RECEIPT), serde_json::to_vec(&receipt)?)?;
            open(supplier, runtime, pin, entry)?;
            // Only what unpacked whole is kept or remembered.
            fetched
                .iter()
                .try_for_each(|one| one.keep(supplier, &release))
        },
    )?;
    open(supplier, runtime, pin, &entry)
}

/// The archives of an install, fetched again if they have been pruned.
pub fn archives(supplier: &Supplier, receipt: &Receipt) -> Result<Vec<PathBuf>> {
    let (release, stage) = (
        format!("{}@{}", receipt.runtime, receipt.version),
        supplier.workspace.cache.stage()?,
    );
    fetch::fetch(supplier, &release, &receipt.artifacts, true, stage.path())?
        .iter()
        .try_for_each(|one| one.keep(supplier, &release))?;
    receipt
        .digests()
        .map(|digest| {
            supplier
                .workspace
                .cache
                .path(Bucket::Downloads, digest.as_str())
        })
        .collect()
}

/// The files of an install that are missing or changed.
pub fn damage(entry: &Path) -> Vec<PathBuf> {
    let Some(digests) = Cache::read_json::<BTreeMap<PathBuf, Sha256>>(&entry.join(DIGESTS)) else {
        return vec![DIGESTS.into()];
    };
    let intact = |path: &Path, expected: &Sha256| {
        files::digest(&entry.join(FILES).join(path)).is_ok_and(|digest| digest == *expected)
    };
    digests
        .into_iter()
        .filter(|(path, expected)| !intact(path, expected))
        .map(|(path, _)| path)
        .collect()
}

/// A local build, given as its program or as a folder that holds its programs.
pub fn local(supplier: &Supplier, runtime: &Runtime, build: &LocalBuild) -> Result<Install> {
    let path = std::path::absolute(&build.path)?;
    let folder = if path.is_dir() {
        path.clone()
    } else {
        path.with_file_name("")
    };
    let patterns = program_patterns(supplier, runtime, &Version::label(&build.label), LOCAL)?;
    let mut programs = BTreeMap::new();
    for (name, pattern) in &patterns {
        let file = pattern.rsplit('/').next().unwrap_or(pattern);
        let found = match path.is_file() && patterns.len() == 1 {
            true => Some(path.clone()),
            false => [pattern, file, &format!("bin/{file}")]
                .into_iter()
                .find_map(|pattern| find_file(&folder, pattern).ok().flatten()),
        };
        let Some(found) = found.filter(|found| files::is_executable(found)) else {
            bail!(
                "--local {}@{}: there is no executable `{file}` at {}; give the program or its folder",
                build.runtime,
                build.label,
                path.display()
            );
        };
        programs.insert(name.clone(), found);
    }
    let root = if folder.ends_with("bin") {
        folder.with_file_name("")
    } else {
        folder.clone()
    };
    // A rebuild may change only a library that the program loads from beside itself.
    let places = [folder, root.join("lib"), root.join("lib64")];
    let beside = places
        .iter()
        .flat_map(std::fs::read_dir)
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let stem = format!("lib{}", runtime.name());
    let is_own_library = |file: &PathBuf| {
        file.file_name()
            .map(|name| name.to_string_lossy().to_lowercase())
            .is_some_and(|name| {
                name.starts_with(&stem) && (name.contains(".so") || name.ends_with(".dylib"))
            })
    };
    let parts: std::collections::BTreeSet<PathBuf> = programs
        .values()
        .cloned()
        .chain(beside.filter(is_own_library).filter(|file| file.is_file()))
        .collect();
    let digests: Vec<Sha256> = parts
        .iter()
        .map(|part| files::digest(part))
        .collect::<Result<_>>()?;
    let receipt = Receipt {
        runtime: build.runtime.clone(),
        version: build.label.clone(),
        source: LOCAL.into(),
        artifacts: Vec::new(),
        verified: Verified::Local,
    };
    Ok(Install {
        root,
        programs,
        receipt,
        sha256: combined(digests.iter().collect()),
    })
}

/// Fails unless the pin is in the cache or its package is on offer.
fn check_offered(supplier: &Supplier, runtime: &Runtime, pin: &Pin) -> Result<()> {
    match pin.artifacts.first().map(|artifact| &artifact.origin) {
        Some(Origin::Package(package)) if !is_cached(supplier, runtime, pin) => {
            packages::check_offered(supplier, package)
        }
        _ => Ok(()),
    }
}
