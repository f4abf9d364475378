//! Packages from conda-forge, which come with the libraries that they need.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::client::{self, Call};
use crate::{
    model::pin::{Artifact, Client, Origin, Package, Unobtainable},
    runtime::supplier::Supplier,
    sys::{cache::Bucket, files, progress::Size},
};

const CHANNEL: [&str; 4] = ["--json", "--override-channels", "-c", "conda-forge"];
/// The cache's lock on the folder that the client downloads into.
const LOCK: &str = "conda";

/// The folder that the client downloads into.
fn store(supplier: &Supplier) -> Result<PathBuf> {
    supplier.workspace.cache.path(Bucket::Tools, "conda")
}

fn call(supplier: &Supplier, arguments: &[&str], folder: &Path) -> Result<Value> {
    Call::new(supplier, Client::Conda, folder)
        .with_env("CONDA_PKGS_DIRS", &files::text_of(&store(supplier)?)?)
        .with_env("CONDA_REGISTER_ENVS", "false")
        .json(arguments)
}

pub fn versions(supplier: &Supplier, name: &str, folder: &Path) -> Result<Vec<String>> {
    let _lock = supplier.workspace.cache.exclusive(LOCK)?;
    let found = call(
        supplier,
        &[&["search", name], &CHANNEL[..]].concat(),
        folder,
    )?;
    let from_mamba = found["result"]["pkgs"].as_array();
    let from_conda = found[name].as_array();
    let records = from_mamba.or(from_conda).into_iter().flatten();
    Ok(client::strings(records.map(|record| &record["version"])))
}

fn spec(package: &Package) -> String {
    match &package.build {
        Some(build) => format!("{}=={}={build}", package.name, package.version),
        None => format!("{}=={}", package.name, package.version),
    }
}

fn create(
    supplier: &Supplier,
    options: &[&str],
    packages: &[&Package],
    folder: &Path,
) -> Result<Value> {
    let prefix = files::text_of(&folder.join("prefix"))?;
    let specs: Vec<String> = packages.iter().map(|package| spec(package)).collect();
    let mut arguments = vec!["create", "-y", "-p", &prefix];
    arguments.extend(CHANNEL);
    arguments.extend(options);
    arguments.extend(specs.iter().map(String::as_str));
    call(supplier, &arguments, folder)
}

/// One package of the client's plan.
fn planned_artifact(record: &Value) -> Option<Artifact> {
    let text = |key: &str| record[key].as_str().map(str::to_owned);
    let package = Package {
        client: Client::Conda,
        name: text("name")?,
        version: text("version")?,
        build: Some(text("build_string")?),
    };
    Some(Artifact {
        origin: Origin::Package(package),
        sha256: text("sha256").and_then(|digest| digest.parse().ok()),
    })
}

/// The artifacts with the libraries that a conda package needs, each at an exact build.
pub fn with_dependencies(supplier: &Supplier, artifacts: &[Artifact]) -> Result<Vec<Artifact>> {
    let main = match artifacts {
        [only] => only.package(),
        _ => None,
    };
    let Some(main) = main.filter(|main| main.client == Client::Conda && main.build.is_none())
    else {
        return Ok(artifacts.to_vec());
    };
    solve(supplier, main)
}

/// A conda package, and then all that the channel says it needs.
pub fn solve(supplier: &Supplier, main: &Package) -> Result<Vec<Artifact>> {
    let workspace = &supplier.workspace;
    let _lock = workspace.cache.exclusive(LOCK)?;
    let label = format!("solving {} {}", main.name, main.version);
    let _task = workspace.progress.task(&label, Size::Unknown);
    let stage = workspace.cache.stage()?;
    let plan = create(supplier, &["--dry-run"], &[main], stage.path())?;

    let records = plan["actions"]["LINK"].as_array();
    let mut all: Vec<Artifact> = records
        .filter(|records| !records.is_empty())
        .and_then(|records| records.iter().map(planned_artifact).collect())
        .ok_or_else(|| {
            Unobtainable("conda's plan is not in a form that wasmdig knows; try micromamba".into())
        })?;
    // The install's digest depends on this order.
    all.sort_by_cached_key(|artifact| {
        let name = artifact.package().map(|package| package.name.clone());
        (name.as_ref() != Some(&main.name), name)
    });
    Ok(all)
}

/// Empties the store of all but the channel's index. With an unpacked copy of a package left there,
/// the client would not download its archive.
fn tidy(store: &Path) -> Result<()> {
    let entries = fs_err::read_dir(store).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name() != "cache")
        .try_for_each(|entry| files::remove(&entry.path()))
}

/// Downloads these packages into `folder`, and gives their archives in order.
pub fn fetch(supplier: &Supplier, packages: &[&Package], folder: &Path) -> Result<Vec<PathBuf>> {
    let _lock = supplier.workspace.cache.exclusive(LOCK)?;
    let store = store(supplier)?;
    tidy(&store)?;
    create(
        supplier,
        &["--download-only", "--no-deps"],
        packages,
        folder,
    )?;
    let downloaded = files::walk(&store)?;
    let move_out = |package: &&Package| {
        let build = package.build.as_deref().unwrap_or_default();
        let stem = format!("{}-{}-{build}", package.name, package.version);
        let names = [format!("{stem}.conda"), format!("{stem}.tar.bz2")];
        let file = downloaded
            .iter()
            .find(|file| names.iter().any(|name| file.ends_with(name)))
            .ok_or_else(|| Unobtainable(format!("conda did not download {stem}")))?;
        fs_err::rename(store.join(file), folder.join(&stem))?;
        Ok(folder.join(stem))
    };
    let archives = packages.iter().map(move_out).collect();
    tidy(&store)?;
    archives
}
