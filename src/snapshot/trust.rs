//! What a snapshot would have wasmdig download or run that it would not do of its own accord.

use std::path::Path;

use anyhow::Result;

use super::{format::Snapshot, replay::Replay};
use crate::{
    manifest::{ManifestFiles, SHIPPED, text::Text},
    model::{
        digest::Sha256,
        pin::{Artifact, Client, Package},
        version::Version,
    },
    runtime::{
        manifest::{Index, Runtime},
        pinned::{PinnedArtifact, PinnedRuntime},
        recipe::Machine,
        sources::{self, packages},
        supplier::{Endpoints, Supplier},
    },
    suite::{script::is_script, spec::SuiteTable},
    sys::http,
};

/// The digest and path of each file under `manifests/` that a release has shipped, as
/// `sha256sum` prints them. A release adds those that it changes.
const RELEASED: &str = include_str!("released.sha256");

/// Whether a file under `manifests/` is this home's, this release's or an earlier release's.
fn is_known(own: &ManifestFiles, path: &str, digest: &Sha256) -> bool {
    let line = format!("{digest}  {path}");
    let shipped = own.shipped(path).map(|text| text.body.into_bytes());
    let mut current = own.bytes(path).into_iter().chain(shipped);
    current.any(|bytes| Sha256::of(&bytes) == *digest) || RELEASED.lines().any(|one| one == line)
}

/// Each file that is not known, whole or as a change to the one that would be used otherwise.
fn edited_files(own: &ManifestFiles, snapshot: &Snapshot) -> Vec<String> {
    let describe = |(full_path, body): (&String, &String)| {
        let path = full_path.strip_prefix(&format!("{SHIPPED}/"));
        let path = path.unwrap_or(full_path);
        if is_known(own, path, &Sha256::of(body.as_bytes())) {
            return None;
        }
        Some(match own.text(path) {
            Ok(usual) => {
                let changes = similar::TextDiff::from_lines(&usual.body, body);
                let changes = changes.unified_diff().context_radius(2).to_string();
                format!("It changes {full_path}:\n{changes}")
            }
            Err(_) => format!("It brings its own {full_path}:\n{body}"),
        })
    };
    snapshot.files.iter().filter_map(describe).collect()
}

/// What a suite of the snapshot's own does outside a runtime's sandbox.
fn own_suite(own: &ManifestFiles, snapshot: &Snapshot) -> Result<Vec<String>> {
    let suite = &snapshot.suite;
    let Some(body) = &suite.manifest else {
        return Ok(Vec::new());
    };
    let is_known = |file: &str, digest: &Sha256| {
        is_known(own, &format!("suites/{}/{file}", suite.name), digest)
    };
    let mut files = suite.files.iter();
    if is_known("suite.toml", &Sha256::of(body.as_bytes()))
        && files.all(|(name, file)| is_known(name, &file.sha256))
        && suite.folder.is_none()
    {
        return Ok(Vec::new());
    }
    let spec: SuiteTable = Text::new("the snapshot's suite".to_owned(), body.clone()).parse()?;
    let mut found = Vec::new();
    let mut has_sources = false;
    for keys in spec.benchmark.values().chain([&spec.defaults]) {
        has_sources |= keys.sources.is_some();
        let natives = keys.native.iter();
        found.extend(natives.map(|file| format!("It runs the native program {file}")));
        let from = Path::new(suite.folder.as_deref().unwrap_or_default());
        let dirs = keys.dirs.iter().flatten().map(|dir| from.join(dir));
        found.extend(dirs.map(|dir| format!("It lets a guest read {}", dir.display())));
    }
    let has_modules = spec
        .benchmark
        .values()
        .chain([&spec.defaults])
        .any(|keys| keys.module.is_some());
    let scripts = suite
        .files
        .iter()
        .filter(|(name, _)| has_modules && is_script(name));
    found.extend(scripts.map(|(name, file)| {
        let text = file
            .text
            .as_ref()
            .map_or(String::new(), |text| format!(":\n{text}"));
        format!("It runs the script {name} and the packages for it, outside any sandbox{text}")
    }));
    if has_sources || spec.build.is_some() || spec.source.is_some() || !spec.sources.is_empty() {
        found.push(format!("It builds and runs a suite of its own:\n{body}"));
        // A source that is built natively is as much a program as a command is.
        let sources = suite.files.iter();
        found.extend(sources.map(|(name, file)| match &file.text {
            Some(text) => format!("Its suite has the file {name}:\n{text}"),
            None => format!("Its suite has the file {name}"),
        }));
    }
    found.sort();
    found.dedup();
    Ok(found)
}

/// Whether an address lies where the runtime's makers publish, or in the user's mirror of that.
fn is_makers_address(endpoints: &Endpoints, runtime: &Runtime, url: &str) -> bool {
    let releases = &runtime.spec.releases;
    let bases = match (releases.index, &releases.github) {
        (Some(Index::Node), _) => vec![Endpoints::NODE.to_owned(), endpoints.node.clone()],
        (Some(Index::Zig), _) => vec![Endpoints::ZIG.to_owned(), endpoints.zig.clone()],
        (None, Some(repository)) => {
            vec![format!("https://github.com/{repository}/releases/download")]
        }
        (None, None) => Vec::new(),
    };
    // An address could leave its base by `..`. Parsing resolves that, unless it is escaped.
    let url = http::shown(url);
    let is_under = |base: &String| format!("{}/", http::shown(base).trim_end_matches('/'));
    let may_leave = url.contains("..") || url.to_lowercase().contains("%2e");
    !may_leave && bases.iter().any(|base| url.starts_with(&is_under(base)))
}

/// The names of the packages that a runtime's conda package needs, by the channel's word. There are
/// none if the channel cannot be asked.
fn needed_packages(supplier: &Supplier, runtime: &Runtime, pinned: &PinnedRuntime) -> Vec<String> {
    let artifacts = pinned.artifacts.iter();
    let mut of_conda = artifacts.filter_map(|artifact| {
        let package = artifact.package.as_ref()?;
        let is_here = artifact.platform == supplier.machine.platform;
        (is_here && package.client == Client::Conda).then_some((artifact, package))
    });
    let (Some((artifact, main)), Some(_)) = (of_conda.next(), of_conda.next()) else {
        return Vec::new();
    };
    if !is_makers_package(runtime, pinned, artifact, main, &[]) {
        return Vec::new();
    }
    let solved = packages::solve(supplier, main).unwrap_or_default();
    let packages = solved.iter().filter_map(Artifact::package);
    packages.map(|package| package.name.clone()).collect()
}

/// Whether a package is the one that the runtime's manifest names, or one of those `needed` by it.
fn is_makers_package(
    runtime: &Runtime,
    pinned: &PinnedRuntime,
    artifact: &PinnedArtifact,
    package: &Package,
    needed: &[String],
) -> bool {
    let Ok(source) = runtime.source(&artifact.source) else {
        return false;
    };
    let machine = Machine {
        platform: artifact.platform,
        cpu_lacks: Vec::new(),
    };
    let version = Version::new(&pinned.version);
    let is_named = |lacks: &[&str]| {
        let machine = Machine {
            cpu_lacks: lacks.iter().map(|name| (*name).to_owned()).collect(),
            ..machine
        };
        let recipe = runtime.install_recipe(&version, &machine, &source.name);
        let vars = sources::download_vars(&recipe, &version, &machine);
        let name = source.package.as_ref().map(|name| vars.expand(name));
        name.is_some_and(|name| name.is_ok_and(|name| name == package.name))
    };
    // A client takes an address or another package's name in place of a version.
    let is_plain = |text: &String| {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || ".,_+-".contains(c);
        !text.starts_with(['-', '.']) && text.chars().all(is_allowed)
    };
    source.client == Some(package.client)
        && [&package.version]
            .into_iter()
            .chain(&package.build)
            .all(is_plain)
        && (is_named(&[])
            || is_named(&Machine::EXTENSIONS)
            || package.client == Client::Conda && needed.contains(&package.name))
}

fn other_downloads(supplier: &Supplier, snapshot: &Snapshot) -> Result<Vec<String>> {
    let catalog = &supplier.catalog;
    let mut all = Vec::new();
    for pinned in &snapshot.runtimes {
        all.push((pinned, catalog.runtime(&pinned.name)?));
    }
    all.extend(snapshot.toolchain.iter().zip([&catalog.toolchain]));
    let mut found = Vec::new();
    for (pinned, runtime) in all {
        let needed = needed_packages(supplier, runtime, pinned);
        let artifacts = pinned.artifacts.iter();
        for artifact in artifacts.filter(|one| one.platform == supplier.machine.platform) {
            let other = match (&artifact.package, &artifact.url) {
                (Some(package), _)
                    if !is_makers_package(runtime, pinned, artifact, package, &needed) =>
                {
                    format!("{}'s {}", package.client, artifact.artifact().name())
                }
                (_, Some(url))
                    if !is_makers_address(&supplier.upstream.endpoints, runtime, url) =>
                {
                    url.clone()
                }
                _ => continue,
            };
            let PinnedRuntime { name, version, .. } = pinned;
            found.push(format!("It takes {name} {version} from {other}"));
        }
    }
    Ok(found)
}

/// What the user must see before a replay, each as a sentence and what it quotes. `own` are the
/// manifests that would be in force without the snapshot.
pub fn review(own: &ManifestFiles, supplier: &Supplier, replay: &Replay) -> Result<Vec<String>> {
    if replay.is_own() {
        return Ok(Vec::new());
    }
    let snapshot = &replay.snapshot;
    let mut found = edited_files(own, snapshot);
    found.extend(other_downloads(supplier, snapshot)?);
    if replay.is_bundle() {
        let names = snapshot.all_runtimes();
        let names: Vec<_> = names
            .map(|one| format!("{} {}", one.name, one.version))
            .collect();
        found.push(format!(
            "It brings its own copies of {}, for which only the bundle vouches",
            names.join(", ")
        ));
    }
    found.extend(own_suite(own, snapshot)?);
    Ok(found)
}
