//! Programs that are ready to run, each kept in the cache where nothing can change it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, bail, ensure};
use wasm_encoder::{CustomSection, Section};

use super::{
    adapt::{self, Adaptation, Adapted},
    inspect::{self, Facts},
    manifest::{Blob, Content},
    script::{self, Script},
};
use crate::{
    model::feature::FeatureSet,
    sys::{
        cache::{Bucket, Cache},
        files,
        workspace::Workspace,
    },
};

/// A program in the cache, Wasm or native.
#[derive(Debug, Clone)]
pub struct Module {
    pub path: PathBuf,
    pub facts: Facts,
    /// If it invokes a function, the command that tells whether each call does the same.
    pub sameness_check: Option<PathBuf>,
    /// If it was adapted, the binary that the user gave.
    pub original: Option<PathBuf>,
    /// Set if it is JavaScript. `path` then lies in a folder that lasts as long as this does.
    pub script: Option<Arc<Script>>,
}

impl Module {
    /// A program that is run as it is.
    pub fn plain(path: PathBuf, facts: Facts) -> Self {
        Self {
            path,
            facts,
            sameness_check: None,
            original: None,
            script: None,
        }
    }

    /// The size of the binary as the user gave it, or as its suite built it.
    pub fn file_bytes(&self) -> Result<u64> {
        Ok(fs_err::metadata(self.original.as_ref().unwrap_or(&self.path))?.len())
    }

    /// The same program, with bytes that differ wherever its original's do. Adapting drops some
    /// sections, so two files could otherwise share a figure that is taken of the original.
    pub fn marked_with_its_original(&self, cache: &Cache) -> Result<Self> {
        let Some(original) = &self.original else {
            return Ok(self.clone());
        };
        let mut binary = fs_err::read(&self.path)?;
        let mark = CustomSection {
            name: "wasmdig.original".into(),
            data: files::digest(original)?.to_string().into_bytes().into(),
        };
        mark.append_to(&mut binary);
        let Self { path, facts, .. } = keep(cache, binary)?;
        Ok(Self {
            path,
            facts,
            ..self.clone()
        })
    }
}

/// Programs by feature set and benchmark.
pub type Modules = BTreeMap<(FeatureSet, String), Module>;

pub fn write_blob(blob: &Blob, to: &Path) -> Result<()> {
    fs_err::create_dir_all(to.with_file_name(""))?;
    match &blob.content {
        Content::Memory(bytes) => fs_err::write(to, bytes)?,
        Content::Packed(packed) => fs_err::write(to, &packed.bytes)?,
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

/// A file of the user's in the binary format, whichever format it is in.
pub fn binary(blob: &Blob) -> Result<Vec<u8>> {
    if let Some(path) = blob.path().filter(|path| script::is_typescript(path)) {
        bail!(
            "{} is TypeScript; compile it to a script that ends in .mjs, .js or .cjs",
            path.display()
        );
    }
    let bytes = match &blob.content {
        Content::Memory(bytes) => bytes.clone(),
        Content::Disk(path) => files::read_limited(path, inspect::MAX_MIB)?,
        Content::Packed(_) => bail!("a script is not a module"),
    };
    Ok(assembled(&bytes)
        .map_err(|error| explain(blob, error))?
        .unwrap_or(bytes))
}

fn explain(blob: &Blob, error: anyhow::Error) -> anyhow::Error {
    match blob.path() {
        None => error,
        Some(path) => error.context(format!("cannot use {}", path.display())),
    }
}

fn keep(cache: &Cache, binary: Vec<u8>) -> Result<Module> {
    let facts = inspect::inspect_bytes(&binary)?;
    let path = frozen(cache, &Blob::of(binary), "module.wasm")?;
    Ok(Module::plain(path, facts))
}

/// A program in the binary or the text format, checked and frozen.
pub fn load(cache: &Cache, blob: &Blob) -> Result<Module> {
    keep(cache, binary(blob)?).map_err(|error| explain(blob, error))
}

/// A module of any shape, made into a program that every runtime takes. `name` is for a note on
/// what that took.
pub fn load_adapted(
    workspace: &Workspace,
    name: &str,
    blob: &Blob,
    adaptation: Adaptation,
) -> Result<Module> {
    let binary = binary(blob)?;
    let adapted = adapt::adapt(&binary, adaptation).map_err(|error| explain(blob, error))?;
    let check = match adapted {
        Some(_) => adapt::sameness_check(&binary, adaptation)?,
        None => None,
    };
    let cache = &workspace.cache;
    let original = adapted
        .is_some()
        .then(|| frozen(cache, &Blob::of(binary.clone()), "module.wasm"));
    let Adapted { bytes, choices } = adapted.unwrap_or(Adapted {
        bytes: binary,
        choices: Vec::new(),
    });
    if !choices.is_empty() {
        workspace
            .progress
            .note(&format!("to run {name}, wasmdig {}", choices.join(" and ")));
    }
    let check = check.map(|check| frozen(cache, &Blob::of(check), "module.wasm"));
    Ok(Module {
        sameness_check: check.transpose()?,
        original: original.transpose()?,
        ..keep(cache, bytes).map_err(|error| explain(blob, error))?
    })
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
    Ok(Module::plain(path, Facts::plain(blob.sha256.clone())))
}
