//! Choosing the archives of an upstream release.

use anyhow::{Result, bail};

use super::page::Asset;
use crate::{
    manifest::{template::Vars, text::glob},
    model::{
        names::some_of,
        pin::{Artifact, Origin, Unobtainable},
        platform::Platform,
    },
    runtime::recipe::Recipe,
};

/// The archives that the recipe needs on this platform, from among a release's assets.
pub fn choose(
    assets: &[Asset],
    recipe: &Recipe,
    vars: &Vars,
    platform: Platform,
) -> Result<Vec<Artifact>> {
    let templates = recipe.assets.as_deref().unwrap_or_default();
    let patterns = vars.expand_all(templates).unwrap_or_default();
    if patterns.is_empty() {
        let reason = format!("it has no build for {platform}; {}", describe(assets));
        bail!(Unobtainable(reason));
    }
    let artifact = |pattern: &String| {
        let asset = only_match(assets, pattern, platform)?;
        let origin = Origin::Url {
            name: asset.name.clone(),
            url: asset.url.clone(),
            size_bytes: asset.size_bytes,
            checksums: checksum_file(assets, asset, recipe, vars)?,
        };
        let sha256 = asset.sha256.clone();
        Ok(Artifact { origin, sha256 })
    };
    patterns.iter().map(artifact).collect()
}

fn names<'a>(assets: impl IntoIterator<Item = &'a Asset>) -> Vec<&'a str> {
    let assets = assets.into_iter();
    assets.map(|asset| asset.name.as_str()).collect()
}

fn describe(assets: &[Asset]) -> String {
    if assets.is_empty() {
        return "the release has no assets".to_owned();
    }
    format!("the release has {}", some_of(&names(assets), 40))
}

fn matching<'a>(assets: &'a [Asset], pattern: &str) -> Result<Vec<&'a Asset>> {
    let matcher = glob(pattern)?;
    let found = assets.iter().filter(|asset| matcher.is_match(&asset.name));
    Ok(found.collect())
}

fn only_match<'a>(assets: &'a [Asset], pattern: &str, platform: Platform) -> Result<&'a Asset> {
    let found = matching(assets, pattern)?;
    let reason = match found[..] {
        [asset] => return Ok(asset),
        [] => {
            let on_offer = describe(assets);
            format!("no asset for {platform} matches `{pattern}`; {on_offer}")
        }
        _ => {
            let names = names(found).join(", ");
            format!("`{pattern}` matches several assets ({names}); narrow it in the manifest")
        }
    };
    bail!(Unobtainable(reason))
}

/// The address of the file that has this asset's checksum, if the release has one.
fn checksum_file(
    assets: &[Asset],
    asset: &Asset,
    recipe: &Recipe,
    vars: &Vars,
) -> Result<Option<String>> {
    let Some(template) = &recipe.checksums else {
        return Ok(None);
    };
    let pattern = vars.clone().with("asset", &asset.name).expand(template)?;
    let found = matching(assets, &pattern)?;
    Ok(found.first().map(|file| file.url.clone()))
}
