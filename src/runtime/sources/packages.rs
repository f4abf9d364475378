//! Packages, through the user's own clients. They only download: wasmdig unpacks, so no package's
//! install script ever runs.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use crate::{
    model::{
        digest::Sha256,
        pin::{Artifact, Client, Origin, Package, Unobtainable, obtainable},
    },
    runtime::supplier::Supplier,
    sys::{
        archive,
        cache::{Bucket, Cache},
        files, process,
        process::Job,
        progress::Size,
    },
};

const TIMEOUT: Duration = Duration::from_secs(30 * 60);
const COMPILE_TIMEOUT: Duration = Duration::from_secs(4 * 60 * 60);
/// How long a package's list of versions is believed.
const LIST_LIFE: Duration = Duration::from_secs(24 * 60 * 60);
const CHANNEL: [&str; 4] = ["--json", "--override-channels", "-c", "conda-forge"];

/// The programs that can serve as this client, best first.
pub fn programs(client: Client) -> &'static [&'static str] {
    match client {
        Client::Npm => &["npm"],
        Client::Pip => &["pip3", "pip"],
        Client::Conda => &["micromamba", "mamba", "conda"],
        Client::Cargo => &["cargo"],
    }
}

pub fn find(supplier: &Supplier, client: Client) -> Option<PathBuf> {
    programs(client)
        .iter()
        .find_map(|name| process::find(name, &supplier.workspace.search_path))
}

fn conda_store(supplier: &Supplier) -> Result<PathBuf> {
    supplier.workspace.cache.path(Bucket::Tools, "conda")
}

/// Runs a client in `folder` and gives what it printed.
fn call(supplier: &Supplier, client: Client, arguments: &[&str], folder: &Path) -> Result<String> {
    ensure!(
        !supplier.policy.offline,
        Unobtainable("it is not in the cache, and --offline is set".into())
    );
    let Some(program) = find(supplier, client) else {
        let reason = format!("{} is not on the PATH", programs(client).join(" or "));
        supplier
            .workspace
            .progress
            .note(&format!("{reason}, so sources that need it are skipped"));
        bail!(Unobtainable(reason));
    };
    let argv = [files::text_of(&program)?]
        .into_iter()
        .chain(arguments.iter().map(|argument| (*argument).to_owned()))
        .collect();
    let mut job = Job::tool(
        argv,
        folder,
        if client == Client::Cargo {
            COMPILE_TIMEOUT
        } else {
            TIMEOUT
        },
    );
    if client == Client::Conda {
        job.env.extend([
            (
                "CONDA_PKGS_DIRS".into(),
                files::text_of(&conda_store(supplier)?)?,
            ),
            ("CONDA_REGISTER_ENVS".into(), "false".into()),
        ]);
    }
    let finished = job.run()?;
    finished.check_disk()?;
    ensure!(
        finished.succeeded(),
        Unobtainable(format!(
            "`{client} {}` failed with {}",
            arguments[0],
            finished.summary()
        ))
    );
    Ok(finished.stdout.text)
}

fn json(client: Client, output: &str) -> Result<Value> {
    Ok(serde_json::from_str(output).map_err(|error| {
        Unobtainable(format!(
            "{client} printed something other than JSON ({error})"
        ))
    })?)
}

fn strings<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    values
        .into_iter()
        .filter_map(Value::as_str)
        .map(str::to_owned)
        .collect()
}

fn ask_versions(supplier: &Supplier, client: Client, name: &str) -> Result<Vec<String>> {
    let stage = supplier.workspace.cache.stage()?;
    let _task = (!supplier.policy.offline).then(|| {
        supplier
            .workspace
            .progress
            .task(&format!("asking {client} for {name}"), Size::Unknown)
    });
    Ok(match client {
        Client::Npm => {
            // A lone version comes as a string.
            let versions = json(
                client,
                &call(
                    supplier,
                    client,
                    &["view", name, "versions", "--json"],
                    stage.path(),
                )?,
            )?;
            versions
                .as_array()
                .map_or_else(|| strings([&versions]), strings)
        }
        Client::Pip => {
            let output = call(supplier, client, &["index", "versions", name], stage.path())?;
            let line = output
                .lines()
                .find_map(|line| line.strip_prefix("Available versions:"))
                .unwrap_or_default();
            line.split(',')
                .map(|version| version.trim().to_owned())
                .collect()
        }
        _ => {
            let _alone = supplier.workspace.cache.exclusive("conda")?;
            let found = json(
                client,
                &call(
                    supplier,
                    client,
                    &[&["search", name], &CHANNEL[..]].concat(),
                    stage.path(),
                )?,
            )?;
            // Mamba's shape, then conda's.
            strings(
                found["result"]["pkgs"]
                    .as_array()
                    .or(found[name].as_array())
                    .into_iter()
                    .flatten()
                    .map(|package| &package["version"]),
            )
        }
    })
}

/// Fails unless the client's registry has this version. Cargo is left to find out as it builds.
pub fn check_offered(supplier: &Supplier, package: &Package) -> Result<()> {
    let Package {
        client,
        name,
        version,
        ..
    } = package;
    if *client == Client::Cargo {
        return Ok(());
    }
    let key = format!("{client}-{}.json", Sha256::of(name.as_bytes()).short());
    let versions = supplier.memo.once(&key, || {
        let path = supplier.workspace.cache.path(Bucket::Lists, &key)?;
        let fresh = path
            .metadata()
            .ok()
            .and_then(|data| data.modified().ok()?.elapsed().ok())
            .is_some_and(|age| age < LIST_LIFE);
        match Cache::read_json::<Vec<String>>(&path) {
            Some(versions) if fresh => Ok(versions),
            stale => match obtainable(ask_versions(supplier, *client, name))? {
                Ok(versions) => supplier
                    .workspace
                    .cache
                    .write_json(&path, &versions)
                    .map(|()| versions),
                Err(reason) => Ok(stale.ok_or(Unobtainable(reason))?),
            },
        }
    })?;
    ensure!(
        versions.contains(version),
        Unobtainable(format!("{client} has no {name} {version}"))
    );
    Ok(())
}

fn conda_spec(package: &Package) -> String {
    format!(
        "{}=={}{}",
        package.name,
        package.version,
        package
            .build
            .as_ref()
            .map_or(String::new(), |build| format!("={build}"))
    )
}

fn conda_create(
    supplier: &Supplier,
    options: &[&str],
    packages: &[&Package],
    folder: &Path,
) -> Result<Value> {
    let (prefix, specs) = (
        files::text_of(&folder.join("prefix"))?,
        packages
            .iter()
            .map(|package| conda_spec(package))
            .collect::<Vec<_>>(),
    );
    let specs: Vec<&str> = specs.iter().map(String::as_str).collect();
    json(
        Client::Conda,
        &call(
            supplier,
            Client::Conda,
            &[
                &["create", "-y", "-p", &prefix],
                &CHANNEL[..],
                options,
                &specs,
            ]
            .concat(),
            folder,
        )?,
    )
}

/// The artifacts with the libraries that a conda package needs, each at an exact build.
pub fn with_dependencies(supplier: &Supplier, artifacts: &[Artifact]) -> Result<Vec<Artifact>> {
    let [
        Artifact {
            origin:
                Origin::Package(
                    main @ Package {
                        client: Client::Conda,
                        build: None,
                        ..
                    },
                ),
            ..
        },
    ] = artifacts
    else {
        return Ok(artifacts.to_vec());
    };
    let _alone = supplier.workspace.cache.exclusive("conda")?;
    let _task = supplier.workspace.progress.task(
        &format!("solving {} {}", main.name, main.version),
        Size::Unknown,
    );
    let plan = conda_create(
        supplier,
        &["--dry-run"],
        &[main],
        supplier.workspace.cache.stage()?.path(),
    )?;
    let artifact = |record: &Value| {
        let text = |key: &str| record[key].as_str().map(str::to_owned);
        let package = Package {
            client: Client::Conda,
            name: text("name")?,
            version: text("version")?,
            build: Some(text("build_string")?),
        };
        Some((
            package.name != main.name,
            package.name.clone(),
            Artifact {
                origin: Origin::Package(package),
                sha256: text("sha256").and_then(|digest| digest.parse().ok()),
            },
        ))
    };
    let all: Option<Vec<_>> = plan["actions"]["LINK"]
        .as_array()
        .and_then(|records| records.iter().map(artifact).collect());
    let mut all = all.filter(|all| !all.is_empty()).ok_or_else(|| {
        Unobtainable("conda's plan is not in a form that wasmdig knows; try micromamba".into())
    })?;
    all.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
    Ok(all.into_iter().map(|(_, _, artifact)| artifact).collect())
}

fn fetch_conda(supplier: &Supplier, packages: &[&Package], folder: &Path) -> Result<Vec<PathBuf>> {
    let _alone = supplier.workspace.cache.exclusive("conda")?;
    let store = conda_store(supplier)?;
    // Only the channel's index is worth keeping. With an unpacked copy left, there would be no download.
    let tidy = || {
        fs_err::read_dir(&store)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.file_name() != "cache")
            .try_for_each(|entry| files::remove(&entry.path()))
    };
    tidy()?;
    conda_create(
        supplier,
        &["--download-only", "--no-deps"],
        packages,
        folder,
    )?;
    let found = files::walk(&store)?;
    let take = |package: &&Package| {
        let stem = format!(
            "{}-{}-{}",
            package.name,
            package.version,
            package.build.as_deref().unwrap_or_default()
        );
        let file = found.iter().find(|file| {
            file.ends_with(format!("{stem}.conda")) || file.ends_with(format!("{stem}.tar.bz2"))
        });
        let file = file.ok_or_else(|| Unobtainable(format!("conda did not download {stem}")))?;
        fs_err::rename(store.join(file), folder.join(&stem))?;
        Ok(folder.join(stem))
    };
    let archives = packages.iter().map(take).collect();
    tidy()?;
    archives
}

/// Builds a crate's programs and packs them, so that they are kept like any other download.
fn compile(supplier: &Supplier, package: &Package, folder: &Path) -> Result<PathBuf> {
    supplier.workspace.progress.note(&format!(
        "compiling {} {} with Cargo, which can take many minutes",
        package.name, package.version
    ));
    let (root, target, version) = (
        files::text_of(&folder.join("root"))?,
        files::text_of(&folder.join("target"))?,
        format!("={}", package.version),
    );
    call(
        supplier,
        Client::Cargo,
        &[
            "install",
            "--locked",
            "--root",
            &root,
            "--target-dir",
            &target,
            "--version",
            &version,
            &package.name,
        ],
        folder,
    )?;
    let bin = Path::new(&root).join("bin");
    let programs: Vec<_> = files::walk(&bin)?
        .iter()
        .map(|name| (Path::new("bin").join(name), bin.join(name)))
        .collect();
    let packed = folder.join("programs.tar.gz");
    archive::pack(fs_err::File::create(&packed)?, &programs)?;
    Ok(packed)
}

/// Downloads packages of one client into the empty `folder`, and gives their archives in order.
pub fn fetch(supplier: &Supplier, packages: &[&Package], folder: &Path) -> Result<Vec<PathBuf>> {
    let Some(first) = packages.first() else {
        return Ok(Vec::new());
    };
    let _task = supplier.workspace.progress.task(
        &format!(
            "fetching {} {} with {}",
            first.name, first.version, first.client
        ),
        Size::Unknown,
    );
    if first.client == Client::Conda {
        return fetch_conda(supplier, packages, folder);
    }
    let one = |(index, package): (usize, &&Package)| {
        let Package {
            client,
            name,
            version,
            ..
        } = package;
        let folder = folder.join(index.to_string());
        fs_err::create_dir(&folder)?;
        match client {
            Client::Npm => call(
                supplier,
                *client,
                &["pack", "--ignore-scripts", &format!("{name}@{version}")],
                &folder,
            )?,
            Client::Pip => call(
                supplier,
                *client,
                &[
                    "download",
                    "--no-deps",
                    "--only-binary",
                    ":all:",
                    "-d",
                    ".",
                    &format!("{name}=={version}"),
                ],
                &folder,
            )?,
            _ => return compile(supplier, package, &folder),
        };
        Ok(folder.join(
            files::walk(&folder)?
                .first()
                .ok_or_else(|| Unobtainable(format!("{client} did not download {name}")))?,
        ))
    };
    packages.iter().enumerate().map(one).collect()
}

/// The folder in which Cargo has unpacked a crate's source. Nothing of it is built or run.
pub fn crate_folder(supplier: &Supplier, name: &str, version: &str) -> Result<PathBuf> {
    let stage = supplier.workspace.cache.stage()?;
    let _task = supplier.workspace.progress.task(
        &format!("fetching {name} {version} with cargo"),
        Size::Unknown,
    );
    let requirement = format!("={version}");
    let mut manifest = toml::toml! { package = { name = "fetch", version = "0.0.0", edition = "2024" } lib = { path = "lib.rs" } workspace = {} };
    manifest.insert("dependencies".into(), toml::toml! { wanted = { package = name, version = requirement, default-features = false } }.into());
    fs_err::write(stage.path().join("Cargo.toml"), manifest.to_string())?;
    let metadata = json(
        Client::Cargo,
        &call(
            supplier,
            Client::Cargo,
            &[
                "metadata",
                "--format-version",
                "1",
                "--filter-platform",
                "x86_64-unknown-linux-gnu",
            ],
            stage.path(),
        )?,
    )?;
    let package = metadata["packages"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|package| package["name"] == name);
    let manifest = package
        .and_then(|package| package["manifest_path"].as_str())
        .ok_or_else(|| Unobtainable(format!("cargo did not fetch {name}")))?;
    Ok(Path::new(manifest).with_file_name(""))
}
