//! The clients that fetch source code: Cargo and Go.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::client::Call;
use crate::{
    model::pin::{Client, Package, Unobtainable},
    runtime::supplier::Supplier,
    sys::{archive, files, process::Finished, progress::Size},
};

const MAX_ERROR_LINES: usize = 3;
const MAX_ERROR_LINE_CHARS: usize = 200;

/// Builds a package's programs in the empty `folder`, and packs them under `bin/`, so that they are
/// kept like any other download.
pub fn build(supplier: &Supplier, package: &Package, folder: &Path) -> Result<PathBuf> {
    let root = folder.join("root");
    let finished = match package.client {
        Client::Go => go_install(supplier, package, folder, &root)?,
        _ => cargo_install(supplier, package, folder, &root)?,
    };
    if !finished.succeeded() {
        let summary = with_errors_only(finished).summary();
        let reason = format!("`{} install` failed with {summary}", package.client);
        bail!(Unobtainable(reason));
    }
    let bin = root.join("bin");
    let programs: Vec<_> = files::walk(&bin)?
        .iter()
        .map(|name| (Path::new("bin").join(name), bin.join(name)))
        .collect();
    let packed = folder.join("programs.tar.gz");
    archive::pack(fs_err::File::create(&packed)?, &programs)?;
    Ok(packed)
}

fn cargo_install(
    supplier: &Supplier,
    package: &Package,
    folder: &Path,
    root: &Path,
) -> Result<Finished> {
    supplier.workspace.progress.note(&format!(
        "compiling {} {} with Cargo, which can take many minutes",
        package.name, package.version
    ));
    let root = files::text_of(root)?;
    let target = files::text_of(&folder.join("target"))?;
    let version = format!("={}", package.version);
    let mut arguments = vec!["install", "--locked", "--root", &root];
    arguments.extend(["--target-dir", &target, "--version", &version]);
    if let Some(features) = &package.build {
        arguments.extend(["--features", features]);
    }
    arguments.push(&package.name);
    Call::new(supplier, Client::Cargo, folder).run(&arguments)
}

/// Builds without cgo, so that no C compiler is needed and none has a say in the result.
fn go_install(
    supplier: &Supplier,
    package: &Package,
    folder: &Path,
    root: &Path,
) -> Result<Finished> {
    let versioned = format!("{}@v{}", package.name, package.version);
    Call::new(supplier, Client::Go, folder)
        .with_env("GOBIN", &files::text_of(&root.join("bin"))?)
        .with_env("CGO_ENABLED", "0")
        .run(&["install", "-trimpath", &versioned])
}

/// Cuts a failed build's output down to its first errors, which pages of progress would bury.
fn with_errors_only(mut finished: Finished) -> Finished {
    let is_error = |line: &&str| {
        ["error:", "error[", "undefined "]
            .iter()
            .any(|sign| line.contains(sign))
    };
    // A linker puts the missing symbol at the end of a long line.
    let end_of = |line: &str| {
        let start = line.char_indices().rev().nth(MAX_ERROR_LINE_CHARS);
        line[start.map_or(0, |(index, _)| index)..]
            .trim()
            .to_owned()
    };
    let errors = finished.stderr.text.lines().filter(is_error);
    let errors: Vec<String> = errors.take(MAX_ERROR_LINES).map(end_of).collect();
    if !errors.is_empty() {
        finished.stderr.text = errors.join("; ");
    }
    finished
}

/// The folder in which Cargo has unpacked a crate's source. Nothing of it is built or run.
pub fn crate_folder(supplier: &Supplier, name: &str, version: &str) -> Result<PathBuf> {
    let stage = supplier.workspace.cache.stage()?;
    let label = format!("fetching {name} {version} with cargo");
    let _task = supplier.workspace.progress.task(&label, Size::Unknown);
    let requirement = format!("={version}");
    let manifest = toml::toml! {
        package = { name = "fetch", version = "0.0.0", edition = "2024" }
        lib = { path = "lib.rs" }
        workspace = {}

        [dependencies]
        wanted = { package = name, version = requirement, default-features = false }
    };
    fs_err::write(stage.path().join("Cargo.toml"), manifest.to_string())?;
    let metadata = Call::new(supplier, Client::Cargo, stage.path()).json(&[
        "metadata",
        "--format-version",
        "1",
        "--filter-platform",
        "x86_64-unknown-linux-gnu",
    ])?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let manifest = packages
        .find(|package| package["name"] == name)
        .and_then(|package| package["manifest_path"].as_str())
        .ok_or_else(|| Unobtainable(format!("cargo did not fetch {name}")))?;
    Ok(Path::new(manifest).with_file_name(""))
}

/// The `.crate` file that Cargo unpacked that folder from. Cargo keeps `registry/src/INDEX/CRATE`
/// and `registry/cache/INDEX/CRATE.crate`.
pub fn crate_archive(supplier: &Supplier, name: &str, version: &str) -> Result<PathBuf> {
    let folder = crate_folder(supplier, name, version)?;
    let beside = || {
        let index = folder.parent()?;
        let cache = index.parent()?.with_file_name("cache");
        let file = format!("{}.crate", folder.file_name()?.to_str()?);
        Some(cache.join(index.file_name()?).join(file))
    };
    beside().filter(|path| path.is_file()).ok_or_else(|| {
        let reason = format!(
            "cargo has no .crate file for {}; let it use a registry, not vendored sources",
            folder.display()
        );
        Unobtainable(reason).into()
    })
}
