//! Packages, through the user's own clients. Apart from the compilers, they only download: wasmdig
//! unpacks, so no package's install script ever runs.

mod client;
mod compile;
mod conda;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::Value;

use self::client::Call;
pub use self::{
    client::{find, programs},
    compile::{crate_archive, crate_folder},
    conda::{solve, with_dependencies},
};
use super::answers;
use crate::{
    model::{
        digest::Sha256,
        pin::{Client, Package, Unobtainable},
    },
    runtime::supplier::Supplier,
    sys::{files, progress::Size},
};

fn ask_versions(supplier: &Supplier, client: Client, name: &str) -> Result<Vec<String>> {
    client::check_online(supplier)?;
    let stage = supplier.workspace.cache.stage()?;
    let label = format!("asking {client} for {name}");
    let _task = supplier.workspace.progress.task(&label, Size::Unknown);
    let call = Call::new(supplier, client, stage.path());
    Ok(match client {
        Client::Npm => match call.json(&["view", name, "versions", "--json"])? {
            Value::Array(versions) => client::strings(&versions),
            lone_version => client::strings([&lone_version]),
        },
        Client::Pip => {
            let output = call.text(&["index", "versions", name])?;
            let mut lines = output.lines();
            let list = lines.find_map(|line| line.strip_prefix("Available versions:"));
            let versions = list.unwrap_or_default().split(',');
            versions.map(|version| version.trim().to_owned()).collect()
        }
        Client::Conda => conda::versions(supplier, name, stage.path())?,
        Client::Cargo | Client::Go => Vec::new(),
    })
}

/// Every version of this package that its client offers. A client that compiles lists none.
pub fn versions(supplier: &Supplier, package: &Package) -> Result<Vec<String>> {
    let Package { client, name, .. } = package;
    let file = format!("{client}-{}.json", Sha256::of(name.as_bytes()).short());
    answers::cached(supplier, &file, || ask_versions(supplier, *client, name))
}

/// Fails unless the client's registry has this version. A compiler is left to find out as it builds.
pub fn check_offered(supplier: &Supplier, package: &Package) -> Result<()> {
    let Package {
        client,
        name,
        version,
        ..
    } = package;
    ensure!(
        client.compiles() || versions(supplier, package)?.contains(version),
        Unobtainable(format!("{client} has no {name} {version}"))
    );
    Ok(())
}

/// Downloads packages of one client into the empty `folder`, and gives their archives in order.
pub fn fetch(supplier: &Supplier, packages: &[&Package], folder: &Path) -> Result<Vec<PathBuf>> {
    let Some(first) = packages.first() else {
        return Ok(Vec::new());
    };
    client::check_online(supplier)?;
    let label = format!(
        "fetching {} {} with {}",
        first.name, first.version, first.client
    );
    let _task = supplier.workspace.progress.task(&label, Size::Unknown);
    if first.client == Client::Conda {
        return conda::fetch(supplier, packages, folder);
    }
    let mut archives = Vec::new();
    for (index, package) in packages.iter().enumerate() {
        let folder = folder.join(index.to_string());
        fs_err::create_dir(&folder)?;
        archives.push(if package.client.compiles() {
            compile::build(supplier, package, &folder)?
        } else {
            download(supplier, package, &folder)?
        });
    }
    Ok(archives)
}

/// Has npm or pip download one archive into the empty `folder`.
fn download(supplier: &Supplier, package: &Package, folder: &Path) -> Result<PathBuf> {
    let Package {
        client,
        name,
        version,
        ..
    } = package;
    let call = Call::new(supplier, *client, folder);
    if *client == Client::Npm {
        call.text(&["pack", "--ignore-scripts", &format!("{name}@{version}")])?;
    } else {
        let wheel = format!("{name}=={version}");
        call.text(&[
            "download",
            "--no-deps",
            "--only-binary",
            ":all:",
            "-d",
            ".",
            &wheel,
        ])?;
    }
    let missing = || Unobtainable(format!("{client} did not download {name}"));
    Ok(folder.join(files::walk(folder)?.first().ok_or_else(missing)?))
}
