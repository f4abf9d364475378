//! JavaScript as a workload: a script, with all that it loads, in a folder of its own.
//!
//! A script is only ever run from a copy of that folder. So what names its series is what it can
//! load, and the user's own files are never written.

mod call;
mod gather;
mod mentions;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;

pub use self::gather::{Packed, pack};
use super::{
    adapt::Adaptation,
    inspect::Facts,
    manifest::{Benchmark, Blob, Suite},
    module::{self, Module},
    preopened::{Entry, Preopened},
};
use crate::{
    model::{digest::Sha256, feature::ModuleKind},
    runtime::{
        install,
        supplier::Supplier,
        tool::{NpmPackage, Tool},
    },
    sys::{
        archive::{self, Tree},
        cache::Cache,
        files,
    },
};

const MANIFEST: &str = "package.json";
const PACKAGES: &str = "node_modules";
/// The program that makes the calls of `--invoke`.
const CALLER: &str = "wasmdig-caller";
const EXTENSIONS: [&str; 3] = ["js", "mjs", "cjs"];
/// What code must hold to start a thread or a process.
const SIGNS_OF_THREADS: [&str; 5] = [
    "worker_threads",
    "new Worker(",
    "child_process",
    "Bun.spawn",
    "Deno.Command",
];

static MODULE_SYNTAX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)(^|;)\s*(import\s*[{*"']|import\s+\w|export\s+\w|export\s*[{*])"#)
        .expect("the pattern is valid")
});

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let own = path.extension().unwrap_or_default();
    extensions.iter().any(|one| own.eq_ignore_ascii_case(one))
}

/// Whether a workload's file is a script. Only its name tells.
pub fn is_script(path: impl AsRef<Path>) -> bool {
    has_extension(path.as_ref(), &EXTENSIONS)
}

pub fn is_typescript(path: &Path) -> bool {
    has_extension(path, &["ts", "mts", "cts"])
}

/// Whether some runtime would take the file for code, which may load other files.
fn is_code(path: &Path) -> bool {
    is_script(path) || is_typescript(path)
}

/// Whether one of a script's files is a part of what is measured, and not data for it.
pub fn is_program(path: &Path) -> bool {
    is_code(path) || has_extension(path, &["wasm"])
}

/// Whether a profiler's symbol is one of the functions by which the caller checks a result.
pub fn is_check(symbol: &str) -> bool {
    let checks = ["check ", "checksum ", "describe ", "withContents "];
    symbol.contains(CALLER) && checks.iter().any(|name| symbol.contains(name))
}

/// What to make a script of.
pub struct Source<'a> {
    /// The name of its file.
    pub name: &'a str,
    /// What [`pack`] made, or else the text of a script that has no other files.
    pub blob: &'a Blob,
    pub adaptation: Adaptation<'a>,
    /// The packages that its suite pins for it.
    pub packages: &'a [NpmPackage],
}

impl<'a> Source<'a> {
    /// For a benchmark whose `module` is a script.
    pub fn of(suite: &'a Suite, benchmark: &'a Benchmark) -> Self {
        let name = benchmark.keys.module.as_deref().unwrap_or_default();
        Self {
            name,
            blob: &suite.files[name],
            adaptation: benchmark.adaptation(),
            packages: benchmark.packages(),
        }
    }
}

/// A script that is ready to run.
#[derive(Debug)]
pub struct Script {
    /// The folder of which each process gets a copy.
    pub folder: Arc<Preopened>,
    /// The path in that folder of the file that a runtime is given.
    pub entry: PathBuf,
    /// A file of it that may start a thread or a process, if any does.
    pub starter_of_threads: Option<PathBuf>,
    _stage: tempfile::TempDir,
}

impl Script {
    /// The versions of its installed packages, by name.
    fn versions(&self) -> BTreeMap<String, BTreeSet<String>> {
        let mut all = BTreeMap::<_, BTreeSet<_>>::new();
        let names = self.folder.entries.keys();
        for folder in names.filter(|name| gather::installed_package(name) == Some(name)) {
            let manifest = gather::manifest_of(&self.folder.root.join(folder));
            if let [Some(name), Some(version)] =
                ["name", "version"].map(|key| manifest[key].as_str())
            {
                all.entry(name.to_owned())
                    .or_default()
                    .insert(version.to_owned());
            }
        }
        all
    }

    /// Each package that `new` has in another version, as `NAME 1.0.0 to 1.1.0`.
    pub fn upgrades_to(&self, new: &Self) -> Vec<String> {
        let new = new.versions();
        let list = |versions: &BTreeSet<String>| Vec::from_iter(versions.clone()).join(" and ");
        let upgrade = |(name, before): (String, _)| {
            let after = new.get(&name).filter(|after| **after != before)?;
            Some(format!("{name} {} to {}", list(&before), list(after)))
        };
        self.versions().into_iter().filter_map(upgrade).collect()
    }

    /// Whether both can load the same bytes, whatever their names and places.
    pub fn has_contents_of(&self, other: &Self) -> bool {
        let contents = |script: &Self| -> BTreeSet<Sha256> {
            let files = script.folder.entries.iter();
            let files = files.filter(|(name, _)| {
                !name.ends_with(MANIFEST) && name.file_stem() != Some(CALLER.as_ref())
            });
            let digest = |(_, entry): (_, &Entry)| match entry {
                Entry::File(digest) => Some(digest.clone()),
                _ => None,
            };
            files.filter_map(digest).collect()
        };
        contents(self) == contents(other)
    }
}

/// Writes the script's files into `root`, and gives its path there.
fn unpack(cache: &Cache, source: &Source, root: &Path) -> Result<PathBuf> {
    let stage = cache.stage()?;
    let file = stage.path().join("script");
    module::write_blob(source.blob, &file)?;
    if archive::is_packed(&file) {
        archive::unpack(&file, &mut Tree::new(root))?;
        let mut archive = tar::Archive::new(fs_err::File::open(&file)?);
        let first = archive.entries()?.next().context("it holds no script")??;
        return Ok(first.path()?.into_owned());
    }
    let name = Path::new(source.name).file_name();
    let name = name.context("a script needs the name of a file")?;
    fs_err::rename(file, root.join(name))?;
    Ok(name.into())
}

fn is_es_module(script: &Path) -> Result<bool> {
    if !has_extension(script, &["js"]) {
        return Ok(has_extension(script, &["mjs"]));
    }
    let scope = gather::scope_of(script).map(gather::manifest_of);
    Ok(match scope.unwrap_or_default()["type"].as_str() {
        Some(kind) => kind == "module",
        None => MODULE_SYNTAX.is_match(&String::from_utf8_lossy(&fs_err::read(script)?)),
    })
}

/// The file to run: the script, or else a program beside it that makes the calls.
fn add_entry(root: &Path, script: PathBuf, adaptation: Adaptation) -> Result<PathBuf> {
    ensure!(
        !adaptation.stub_imports && adaptation.clocks.is_empty(),
        "a script gives its module its imports itself; leave out --stub-imports and --clock"
    );
    let Some(invoke) = adaptation.invoke else {
        return Ok(script);
    };
    let (extension, loader) = match is_es_module(&root.join(&script))? {
        true => ("mjs", "import"),
        false => ("cjs", "require"),
    };
    let own_name = script.file_name().unwrap_or_default().to_string_lossy();
    let text = call::caller(&own_name, loader, invoke, adaptation.setup)?;
    let entry = script.with_file_name(CALLER).with_extension(extension);
    fs_err::write(root.join(&entry), text)?;
    Ok(entry)
}

/// Removes the user's own copies of the pinned packages, which could hide those.
fn remove_installed(root: &Path, packages: &[NpmPackage]) -> Result<()> {
    for file in files::walk(root)? {
        let is_pinned = |folder: &&Path| {
            let mut names = packages.iter().map(|one| &one.name);
            names.any(|name| folder.ends_with(Path::new(PACKAGES).join(name)))
        };
        if let Some(folder) = file.ancestors().find(is_pinned) {
            files::remove(&root.join(folder))?;
        }
    }
    Ok(())
}

fn starter_of_threads(folder: &Preopened, caller: Option<&Path>) -> Result<Option<PathBuf>> {
    for name in folder.entries.keys() {
        let path = folder.root.join(name);
        if !is_script(name) || !path.is_file() || caller == Some(name) {
            continue;
        }
        let code = fs_err::read(path)?;
        let holds = |sign: &&str| memchr::memmem::find(&code, sign.as_bytes()).is_some();
        if SIGNS_OF_THREADS.iter().any(holds) {
            return Ok(Some(name.clone()));
        }
    }
    Ok(None)
}

/// A script made ready. Its pinned packages come from `supplier`; with none it has the same digest,
/// but cannot be run.
pub fn load(cache: &Cache, supplier: Option<&Supplier>, source: &Source) -> Result<Module> {
    let stage = cache.stage()?;
    let root = stage.path();
    let script = unpack(cache, source, root)?;
    remove_installed(root, source.packages)?;
    // With these two, no project around the cache has a say, and Bun installs nothing.
    fs_err::create_dir_all(root.join(PACKAGES))?;
    if !root.join(MANIFEST).exists() {
        fs_err::write(root.join(MANIFEST), "{}")?;
    }
    let entry = add_entry(root, script, source.adaptation)?;

    let mut folder = Preopened::read(root, &[])?;
    let sha256 = Sha256::of_value(&(folder.digest(), &entry, source.packages));
    if let Some((supplier, pinned)) = supplier.zip(Tool::of(source.packages)) {
        install::tool::fill(supplier, pinned.first_name(), &pinned, root)?;
        folder = Preopened::read(root, &[])?;
    }
    let caller = source.adaptation.invoke.map(|_| entry.as_path());
    Ok(Module {
        path: root.join(&entry),
        facts: Facts {
            kind: ModuleKind::Script,
            ..Facts::plain(sha256)
        },
        sameness_check: None,
        original: None,
        script: Some(Arc::new(Script {
            starter_of_threads: starter_of_threads(&folder, caller)?,
            folder: folder.into(),
            entry,
            _stage: stage,
        })),
    })
}
