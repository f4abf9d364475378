//! Where releases come from: upstream's lists, package clients, and what each source offers.

mod github;
mod index;
pub mod listing;
pub mod packages;

use anyhow::{Result, bail, ensure};

use self::listing::{Asset, Listing};
use super::{
    manifest::{Runtime, Source},
    recipe::{Machine, Recipe},
    supplier::Supplier,
};
use crate::{
    manifest::{template::Vars, text::glob},
    model::{
        names::some_of,
        pin::{Artifact, Origin, Package, Pin, Release, Unobtainable},
        version::Version,
    },
};

/// `{version}`, and `{target}` where the recipe has one for this platform.
pub fn download_vars(recipe: &Recipe, version: &Version, machine: &Machine) -> Vars {
    let vars = Vars::default().with("version", version.as_str());
    match recipe.targets.get(&machine.platform) {
        Some(target) => vars.with("target", target),
        None => vars,
    }
}

/// What this source would download for a release. Whether a package exists is not asked here.
pub fn offer(
    supplier: &Supplier,
    runtime: &Runtime,
    source: &Source,
    listing: &Listing,
    release: &Release,
    machine: &Machine,
) -> Result<Pin> {
    let recipe = runtime.install_recipe(&release.version, machine, &source.name);
    if let Some(reason) = &recipe.unavailable {
        bail!(Unobtainable(reason.clone()));
    }
    let vars = download_vars(&recipe, &release.version, machine);
    let no_build = format!("it has no build for {}", machine.platform);
    let artifacts = match source.client.zip(source.package.as_ref()) {
        Some((client, name)) => {
            let version = match &source.package_versions {
                Some(pairs) => pairs.get(release.version.as_str()).ok_or_else(|| {
                    Unobtainable("no package is known to hold this version".into())
                })?,
                None => release.version.as_str(),
            };
            let package = Package {
                client,
                name: vars.expand(name).map_err(|_| Unobtainable(no_build))?,
                version: version.to_owned(),
                build: None,
            };
            vec![Artifact {
                origin: Origin::Package(package),
                sha256: None,
            }]
        }
        None => {
            let assets = listing.assets(supplier, runtime, &release.tag)?;
            let patterns = recipe
                .assets
                .as_ref()
                .and_then(|patterns| vars.expand_all(patterns).ok())
                .filter(|patterns| !patterns.is_empty());
            let patterns = patterns
                .ok_or_else(|| Unobtainable(format!("{no_build}; {}", on_offer(assets))))?;
            patterns
                .iter()
                .map(|pattern| artifact(assets, pattern, &recipe, &vars, machine))
                .collect::<Result<_>>()?
        }
    };
    Ok(Pin {
        version: release.version.clone(),
        released: Some(release.published),
        source: source.name.clone(),
        artifacts,
        locked: false,
    })
}

fn on_offer(assets: &[Asset]) -> String {
    let names: Vec<&str> = assets.iter().map(|asset| asset.name.as_str()).collect();
    if names.is_empty() {
        "the release has no assets".to_owned()
    } else {
        format!("the release has {}", some_of(&names, 40))
    }
}

fn matching<'a>(assets: &'a [Asset], pattern: &str) -> Result<Vec<&'a Asset>> {
    let matcher = glob(pattern)?;
    Ok(assets
        .iter()
        .filter(|asset| matcher.is_match(&asset.name))
        .collect())
}

fn artifact(
    assets: &[Asset],
    pattern: &str,
    recipe: &Recipe,
    vars: &Vars,
    machine: &Machine,
) -> Result<Artifact> {
    let found = matching(assets, pattern)?;
    let names: Vec<&str> = found.iter().map(|asset| asset.name.as_str()).collect();
    ensure!(
        found.len() <= 1,
        Unobtainable(format!(
            "`{pattern}` matches several assets ({}); narrow it in the manifest",
            names.join(", ")
        ))
    );
    let asset = found.first().ok_or_else(|| {
        Unobtainable(format!(
            "no asset for {} matches `{pattern}`; {}",
            machine.platform,
            on_offer(assets)
        ))
    })?;
    let checksums = match &recipe.checksums {
        Some(pattern) => matching(
            assets,
            &vars.clone().with("asset", &asset.name).expand(pattern)?,
        )?
        .first()
        .map(|list| list.url.clone()),
        None => None,
    };
    let origin = Origin::Url {
        name: asset.name.clone(),
        url: asset.url.clone(),
        size_bytes: asset.size_bytes,
        checksums,
    };
    Ok(Artifact {
        origin,
        sha256: asset.sha256.clone(),
    })
}
