//! A runtime's list of stable releases: cached, from upstream, or from the built-in dates.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{OnceLock, atomic::Ordering},
};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::{github, index};
use crate::{
    model::{
        date::Date,
        digest::Sha256,
        pin::{Class, DateBasis, Release, Unobtainable, obtainable},
        version::Version,
    },
    runtime::{manifest::Runtime, supplier::Supplier},
    sys::cache::{Bucket, Cache},
};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Asset {
    pub name: String,
    pub url: String,
    pub size_bytes: Option<u64>,
    pub sha256: Option<Sha256>,
}

/// A release as upstream lists it, stable or not.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Listed {
    pub tag: String,
    pub published: Date,
    pub prerelease: bool,
    pub assets: Vec<Asset>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Page {
    pub url: String,
    pub etag: Option<String>,
    pub next: Option<String>,
    pub releases: Vec<Listed>,
}

/// All that resolving needs. It is cached apart from the pages, whose assets make them far larger.
#[derive(Serialize, Deserialize)]
struct Tags {
    taken: Date,
    /// Tag, day and prerelease flag.
    tags: Vec<(String, Date, bool)>,
}

/// What a list must be able to answer.
#[derive(Debug, Clone, Default)]
pub struct Need {
    pub through: Option<Date>,
    pub versions: Vec<String>,
}

pub struct Listing {
    /// Lowest version first.
    pub releases: Vec<Release>,
    /// Why upstream was not asked or did not answer.
    pub silence: Option<String>,
    pages: OnceLock<Result<Vec<Page>, String>>,
}

/// Where upstream's list is, and the name of its files in the cache.
fn address(supplier: &Supplier, runtime: &Runtime) -> Option<(String, String)> {
    let releases = &runtime.spec.releases;
    let on_github = releases
        .github
        .as_ref()
        .map(|repo| github::address(supplier, repo));
    let url = on_github.or_else(|| releases.index.map(|index| index::address(supplier, index)))?;
    let key = format!("{}-{}", runtime.name(), Sha256::of(url.as_bytes()).short());
    Some((url, key))
}

fn pages_path(supplier: &Supplier, key: &str) -> PathBuf {
    supplier
        .workspace
        .cache
        .peek(Bucket::Lists, &format!("{key}.pages.json"))
}

fn refresh(
    supplier: &Supplier,
    runtime: &Runtime,
    url: &str,
    key: &str,
) -> Result<(Tags, Vec<Page>)> {
    if supplier.policy.offline || !supplier.policy.classes.contains(&Class::Upstream) {
        let why = if supplier.policy.offline {
            "--offline is set"
        } else {
            "--sources leaves out `upstream`"
        };
        bail!(Unobtainable(format!(
            "upstream's release list is not in the cache, and {why}"
        )));
    }
    let old: Vec<Page> = Cache::read_json(&pages_path(supplier, key)).unwrap_or_default();
    let fetched = match runtime.spec.releases.index {
        Some(format) => index::fetch(supplier, format, url),
        None => github::fetch(supplier, url, &old),
    };
    let pages = obtainable(fetched)?.map_err(|reason| {
        if !supplier.upstream.said_unreachable.swap(true, Ordering::Relaxed) {
            supplier.workspace.progress.note(&format!("{reason}; going on without upstream, from built-in release dates and any package sources"));
        }
        Unobtainable("upstream is unreachable".into())
    })?;
    let tags = pages
        .iter()
        .flat_map(|page| &page.releases)
        .map(|listed| (listed.tag.clone(), listed.published, listed.prerelease));
    let tags = Tags {
        taken: supplier.policy.today,
        tags: tags.collect(),
    };
    let tags_path = supplier
        .workspace
        .cache
        .path(Bucket::Lists, &format!("{key}.json"))?;
    supplier
        .workspace
        .cache
        .write_json(&pages_path(supplier, key), &pages)?;
    supplier.workspace.cache.write_json(&tags_path, &tags)?;
    Ok((tags, pages))
}

fn stable(supplier: &Supplier, runtime: &Runtime, tags: &Tags) -> BTreeMap<Version, Release> {
    let mut releases = BTreeMap::new();
    for (tag, published, prerelease) in &tags.tags {
        let flagged = *prerelease && !runtime.spec.releases.prereleases;
        match runtime.version_of(tag).filter(|_| !flagged) {
            Some(version) => drop(releases.insert(
                version.clone(),
                Release {
                    version,
                    tag: tag.clone(),
                    published: *published,
                    basis: DateBasis::Upstream,
                },
            )),
            None if supplier.policy.verbose => {
                let why = if flagged {
                    "it is marked as a prerelease"
                } else {
                    "it does not match the pattern of a stable tag"
                };
                supplier
                    .workspace
                    .progress
                    .note(&format!("{}: skipped {tag}, as {why}", runtime.name()));
            }
            None => {}
        }
    }
    releases
}

impl Listing {
    pub fn load(supplier: &Supplier, runtime: &Runtime, need: &Need) -> Result<Self> {
        let address = address(supplier, runtime);
        let cached: Option<Tags> = address.as_ref().and_then(|(_, key)| {
            Cache::read_json(
                &supplier
                    .workspace
                    .cache
                    .peek(Bucket::Lists, &format!("{key}.json")),
            )
        });
        let mut taken = cached.as_ref().map(|tags| tags.taken);
        let mut releases = cached
            .map(|tags| stable(supplier, runtime, &tags))
            .unwrap_or_default();
        // Assets are uploaded after their release appears, so a list of that same day may lack some.
        let settled = || {
            releases
                .values()
                .filter(|release| Some(release.published) < taken)
        };
        let has = |wanted: &String| {
            settled().any(|release| release.version.as_str() == wanted || release.tag == *wanted)
        };
        let mut complete = taken.is_some_and(|taken| need.through.is_none_or(|date| taken > date))
            && need.versions.iter().all(has);

        let mut silence = None;
        if let Some((url, key)) = address.as_ref().filter(|_| !complete) {
            match obtainable(refresh(supplier, runtime, url, key))? {
                Ok((tags, _)) => {
                    (releases, taken, complete) =
                        (stable(supplier, runtime, &tags), Some(tags.taken), true)
                }
                Err(reason) => silence = Some(reason),
            }
        }
        if !complete {
            for (text, published) in runtime
                .dates
                .iter()
                .filter(|(_, published)| taken.is_none_or(|taken| **published >= taken))
            {
                let version = Version::new(text);
                releases.entry(version.clone()).or_insert(Release {
                    version,
                    tag: runtime.tag_of(text),
                    published: *published,
                    basis: DateBasis::BuiltIn,
                });
            }
            let covered = runtime
                .spec
                .releases
                .dates_through
                .or(runtime.dates.values().max().copied())
                .max(taken);
            match (covered, need.through) {
                (Some(covered), Some(date)) if date > covered => supplier.workspace.progress.warn(&format!("{}'s known release dates end on {covered}, so a release between then and {date} would be missed; upstream's list would settle it", runtime.name())),
                (None, Some(_)) => supplier.workspace.progress.warn(&format!("no releases of {} are known: its manifest has no dates, and upstream was not reached", runtime.name())),
                _ => {}
            }
        }
        Ok(Self {
            releases: releases.into_values().collect(),
            silence,
            pages: OnceLock::new(),
        })
    }

    /// The cached pages, fetched again if they are missing or damaged.
    fn read_pages(
        &self,
        supplier: &Supplier,
        runtime: &Runtime,
    ) -> Result<Result<Vec<Page>, String>> {
        let Some((url, key)) = address(supplier, runtime) else {
            return Ok(Ok(Vec::new()));
        };
        match (Cache::read_json(&pages_path(supplier, &key)), &self.silence) {
            (Some(pages), _) => Ok(Ok(pages)),
            (None, Some(reason)) => Ok(Err(reason.clone())),
            (None, None) => {
                obtainable(refresh(supplier, runtime, &url, &key).map(|(_, pages)| pages))
            }
        }
    }

    pub fn assets(&self, supplier: &Supplier, runtime: &Runtime, tag: &str) -> Result<&[Asset]> {
        if self.pages.get().is_none() {
            self.pages.set(self.read_pages(supplier, runtime)?).ok();
        }
        let pages = self
            .pages
            .get()
            .expect("set just above")
            .as_ref()
            .map_err(|reason| Unobtainable(reason.clone()))?;
        match pages
            .iter()
            .flat_map(|page| &page.releases)
            .find(|listed| listed.tag == tag)
        {
            Some(listed) => Ok(&listed.assets),
            None => bail!(Unobtainable(
                self.silence
                    .clone()
                    .unwrap_or_else(|| format!("upstream does not list {tag}"))
            )),
        }
    }
}
