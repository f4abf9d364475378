//! Where releases come from: upstream's lists, package clients, and what each source offers.

pub mod answers;
mod assets;
mod github;
mod index;
pub mod listing;
pub mod packages;
mod page;
pub mod unlisted;

use anyhow::{Result, bail};

use self::listing::Listing;
use super::{
    manifest::{Runtime, Source},
    recipe::{Machine, Recipe},
    supplier::Supplier,
};
use crate::{
    manifest::template::Vars,
    model::{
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

/// Everything from this source that may hold the release on this machine, likeliest first. There
/// is at least one, and more only for a package that its manifest does not list.
pub fn offers(
    supplier: &Supplier,
    runtime: &Runtime,
    source: &Source,
    listing: &Listing,
    release: &Release,
) -> Result<Vec<Pin>> {
    let machine = &supplier.machine;
    if source.is_unlisted(&release.version)
        && let recipe = available_recipe(runtime, source, release, machine)?
        && let Some(namesake) = namesake_package(source, &recipe, release, machine)?
    {
        let packages = unlisted::candidates(supplier, source, &namesake)?.into_iter();
        let pin = |package| pin_of(source, release, vec![artifact_of(package)]);
        return Ok(packages.map(pin).collect());
    }
    offer(supplier, runtime, source, listing, release, machine).map(|pin| vec![pin])
}

/// What this source is known to download for a release. Whether a package exists is not asked here.
pub fn offer(
    supplier: &Supplier,
    runtime: &Runtime,
    source: &Source,
    listing: &Listing,
    release: &Release,
    machine: &Machine,
) -> Result<Pin> {
    let recipe = available_recipe(runtime, source, release, machine)?;
    if let Some(mut package) = namesake_package(source, &recipe, release, machine)? {
        if let Some(pairs) = &source.package_versions {
            let unknown = || Unobtainable("no package is known to hold this version".into());
            package.version = pairs.get(&package.version).ok_or_else(unknown)?.clone();
        }
        return Ok(pin_of(source, release, vec![artifact_of(package)]));
    }
    let assets = listing.assets(supplier, runtime, &release.tag)?;
    let vars = download_vars(&recipe, &release.version, machine);
    match assets::choose(assets, &recipe, &vars, machine.platform) {
        Ok(artifacts) => Ok(pin_of(source, release, artifacts)),
        Err(error) if error.is::<Unobtainable>() && release.published == supplier.policy.today => {
            bail!(Unobtainable(format!(
                "{error}. It is today's release, so `wasmdig releases {} --refresh` may find more",
                runtime.name()
            )))
        }
        Err(error) => Err(error),
    }
}

/// The recipe for the install, unless it says that there is none.
fn available_recipe(
    runtime: &Runtime,
    source: &Source,
    release: &Release,
    machine: &Machine,
) -> Result<Recipe> {
    let recipe = runtime.install_recipe(&release.version, machine, &source.name);
    match recipe.unavailable {
        Some(reason) => bail!(Unobtainable(reason)),
        None => Ok(recipe),
    }
}

/// The package with the release's own version number, if this source is one of packages.
fn namesake_package(
    source: &Source,
    recipe: &Recipe,
    release: &Release,
    machine: &Machine,
) -> Result<Option<Package>> {
    let Some((client, template)) = source.client.zip(source.package.as_ref()) else {
        return Ok(None);
    };
    let name = download_vars(recipe, &release.version, machine)
        .expand(template)
        .map_err(|_| Unobtainable(format!("it has no build for {}", machine.platform)))?;
    Ok(Some(Package {
        client,
        name,
        version: release.version.to_string(),
        build: (!source.features.is_empty()).then(|| source.features.join(",")),
    }))
}

fn artifact_of(package: Package) -> Artifact {
    Artifact {
        origin: Origin::Package(package),
        sha256: None,
    }
}

fn pin_of(source: &Source, release: &Release, artifacts: Vec<Artifact>) -> Pin {
    Pin {
        version: release.version.clone(),
        released: release.known_date(),
        source: source.name.clone(),
        artifacts,
        locked: false,
    }
}
