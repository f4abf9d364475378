//! A build on this machine, given with `--local` as its program or as a folder of its programs.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use super::{Install, Receipt, combined, find_file, program_patterns};
use crate::{
    model::{
        digest::Sha256,
        pin::{LOCAL, Verified},
        version::Version,
    },
    runtime::{manifest::Runtime, resolve::LocalBuild, supplier::Supplier},
    sys::files,
};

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
        let only_program = (patterns.len() == 1 && path.is_file()).then_some(path.as_path());
        let program = find_program(&folder, only_program, pattern)
            .with_context(|| format!("--local {}@{}", build.runtime, build.label))?;
        programs.insert(name.clone(), program);
    }
    let root = if folder.ends_with("bin") {
        folder.with_file_name("")
    } else {
        folder.clone()
    };
    // A rebuild may change only a library that the program loads from beside itself.
    let mut parts: BTreeSet<PathBuf> = programs.values().cloned().collect();
    for place in [folder, root.join("lib"), root.join("lib64")] {
        parts.extend(own_libraries(&place, runtime.makers_name()));
    }
    let digests: Result<Vec<Sha256>> = parts.iter().map(|part| files::digest(part)).collect();
    Ok(Install {
        root,
        programs,
        receipt: Receipt {
            runtime: build.runtime.clone(),
            version: build.label.clone(),
            source: LOCAL.into(),
            artifacts: Vec::new(),
            verified: Verified::Local,
        },
        sha256: combined(digests?.iter().collect()),
        local_files: parts.into_iter().collect(),
    })
}

/// The program that `pattern` describes: the file that was given, or else one in `folder`.
fn find_program(folder: &Path, given: Option<&Path>, pattern: &str) -> Result<PathBuf> {
    let name = pattern.rsplit('/').next().unwrap_or(pattern);
    if let Some(file) = given {
        ensure!(
            !is_library(file) || is_library(Path::new(name)),
            "{} is a library, and cannot be started; give the program `{name}` or its folder. A \
             library from a package is measured by its version, with no --local",
            file.display()
        );
    }
    let in_folder = || {
        let places = [pattern, name, &format!("bin/{name}")];
        let mut places = places.into_iter();
        places.find_map(|place| find_file(folder, place).ok().flatten())
    };
    let found = given.map(Path::to_owned).or_else(in_folder);
    found
        .filter(|found| files::is_executable(found))
        .with_context(|| {
            let place = given.unwrap_or(folder).display();
            format!("there is no executable `{name}` at {place}; give the program or its folder")
        })
}

fn lowercase_name(file: &Path) -> String {
    let name = file.file_name().unwrap_or_default();
    name.to_string_lossy().to_lowercase()
}

fn is_library(file: &Path) -> bool {
    let name = lowercase_name(file);
    name.ends_with(".so") || name.contains(".so.") || name.ends_with(".dylib")
}

/// The libraries in `folder` that are named after the runtime.
fn own_libraries(folder: &Path, runtime: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let stem = format!("lib{runtime}");
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(move |file| {
        lowercase_name(file).starts_with(&stem) && is_library(file) && file.is_file()
    })
}
