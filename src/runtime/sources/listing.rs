//! A runtime's list of stable releases: cached, from upstream, or from the built-in dates.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{OnceLock, atomic::Ordering},
};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{
    answers,
    github::{self, RateLimited},
    index,
    page::{Asset, Page},
};
use crate::{
    model::{
        date::Date,
        digest::Sha256,
        pin::{Class, DateBasis, Release, Unobtainable},
        record::EngineIdentity,
        version::Version,
    },
    runtime::{manifest::Runtime, supplier::Supplier},
    sys::cache::{Bucket, Cache},
};

/// What a list must be able to answer.
#[derive(Debug, Clone, Default)]
pub struct ListQuery {
    pub through: Option<Date>,
    pub versions: Vec<String>,
    /// Whether upstream is to be asked even if it has just answered.
    pub refresh: bool,
}

impl ListQuery {
    pub fn through(date: Date) -> Self {
        Self {
            through: Some(date),
            ..Self::default()
        }
    }
}

/// All that resolving needs. It is cached apart from the pages, whose assets make them far larger.
#[derive(Serialize, Deserialize)]
struct Tags {
    taken: Date,
    /// Each release's tag, day and prerelease flag.
    tags: Vec<(String, Date, bool)>,
    /// The versions that were being looked for, which are not worth asking about again at once.
    #[serde(default)]
    sought: BTreeSet<String>,
}

impl Tags {
    /// The day on which the release of this version or tag was published.
    fn published(&self, runtime: &Runtime, wanted: &str) -> Option<Date> {
        let is_wanted = |tag: &str| {
            let version = runtime.version_of(tag);
            tag == wanted || version.is_some_and(|version| version.as_str() == wanted)
        };
        let found = self.tags.iter().find(|(tag, ..)| is_wanted(tag));
        found.map(|(_, published, _)| *published)
    }

    /// Whether a later list could not answer differently. Assets are uploaded after their release
    /// appears, so a list of that same day does not settle it.
    fn settles(&self, runtime: &Runtime, query: &ListQuery) -> bool {
        let is_past = |date: Date| date < self.taken;
        let is_settled = |wanted: &String| self.published(runtime, wanted).is_some_and(is_past);
        query.through.is_none_or(is_past) && query.versions.iter().all(is_settled)
    }

    /// Whether each version that is needed was either found or looked for.
    fn has_considered(&self, runtime: &Runtime, query: &ListQuery) -> bool {
        let mut versions = query.versions.iter();
        versions.all(|one| self.sought.contains(one) || self.published(runtime, one).is_some())
    }
}

/// A runtime's list as upstream serves it, and its copy in the cache.
struct UpstreamList<'a> {
    supplier: &'a Supplier,
    runtime: &'a Runtime,
    url: String,
    tags_file: String,
    pages_file: String,
}

impl<'a> UpstreamList<'a> {
    /// None if the manifest names no upstream.
    fn of(supplier: &'a Supplier, runtime: &'a Runtime) -> Option<Self> {
        let releases = &runtime.spec.releases;
        let url = match &releases.github {
            Some(repository) => github::address(&supplier.upstream, repository),
            None => index::address(&supplier.upstream, releases.index?),
        };
        let stem = format!("{}-{}", runtime.name(), Sha256::of(url.as_bytes()).short());
        Some(Self {
            supplier,
            runtime,
            url,
            tags_file: format!("{stem}.json"),
            pages_file: format!("{stem}.pages.json"),
        })
    }

    fn cache(&self) -> &Cache {
        &self.supplier.workspace.cache
    }

    fn cached_tags(&self) -> Option<Tags> {
        Cache::read_json(&self.cache().peek(Bucket::Lists, &self.tags_file))
    }

    fn cached_pages(&self) -> Option<Vec<Page>> {
        Cache::read_json(&self.cache().peek(Bucket::Lists, &self.pages_file))
    }

    fn is_fresh(&self, tags: &Tags) -> bool {
        tags.taken == self.supplier.policy.today
            && answers::is_fresh(&self.cache().peek(Bucket::Lists, &self.tags_file))
    }

    fn can_answer(&self, tags: &Tags, query: &ListQuery) -> bool {
        let is_recent = self.is_fresh(tags) && tags.has_considered(self.runtime, query);
        !query.refresh && (is_recent || tags.settles(self.runtime, query))
    }

    fn check_allowed(&self) -> Result<()> {
        let policy = &self.supplier.policy;
        let obstacle = if policy.offline {
            "--offline is set"
        } else if !policy.classes.contains(&Class::Upstream) {
            "--sources leaves out `upstream`"
        } else {
            return Ok(());
        };
        bail!(Unobtainable(format!(
            "upstream's release list is not in the cache, and {obstacle}"
        )))
    }

    /// Asks upstream, and keeps its answer.
    fn refresh(&self, versions: &[String]) -> Result<(Tags, Vec<Page>)> {
        self.check_allowed()?;
        let releases = &self.runtime.spec.releases;
        let upstream = &self.supplier.upstream;
        let old_pages = self.cached_pages();
        let fetched = match (&releases.github, releases.index) {
            (Some(repository), _) => {
                let old_pages = old_pages.as_deref().unwrap_or_default();
                github::fetch(
                    upstream,
                    &*self.supplier.workspace.progress,
                    repository,
                    old_pages,
                )
            }
            (None, Some(format)) => index::fetch(upstream, format, &self.url),
            (None, None) => unreachable!("a list is made only for a manifest with an upstream"),
        };
        let pages = fetched.map_err(|error| self.explain(error, old_pages.is_some()))?;

        let mut sought: BTreeSet<String> = versions.iter().cloned().collect();
        if let Some(earlier) = self.cached_tags().filter(|tags| self.is_fresh(tags)) {
            sought.extend(earlier.sought);
        }
        let listed = pages.iter().flat_map(|page| &page.releases);
        let tags = Tags {
            taken: self.supplier.policy.today,
            tags: listed
                .map(|listed| (listed.tag.clone(), listed.published, listed.prerelease))
                .collect(),
            sought,
        };
        let cache = self.cache();
        cache.write_json(&cache.path(Bucket::Lists, &self.pages_file)?, &pages)?;
        cache.write_json(&cache.path(Bucket::Lists, &self.tags_file)?, &tags)?;
        Ok((tags, pages))
    }

    /// Tells the user why the list could not be fetched, where the command can go on without it.
    /// The error is then [`Unobtainable`].
    fn explain(&self, error: anyhow::Error, has_pages: bool) -> anyhow::Error {
        let progress = &self.supplier.workspace.progress;
        if let Some(limit) = error.downcast_ref::<RateLimited>() {
            let advice = limit.advice;
            let Some(Tags { taken, .. }) = self.cached_tags().filter(|_| has_pages) else {
                return anyhow::anyhow!("{limit}. Wait, {advice}, or use `--sources package`");
            };
            progress.warn(&format!(
                "{limit}, so the list of {}'s releases from {taken} is used, and a later release \
                 may be missed. Wait, or {advice}",
                self.runtime.name()
            ));
            return Unobtainable(limit.to_string()).into();
        }
        if !error.is::<Unobtainable>() {
            return error;
        }
        let said_unreachable = &self.supplier.upstream.said_unreachable;
        if !said_unreachable.swap(true, Ordering::Relaxed) {
            progress.note(&format!(
                "{error:#}; going on without upstream, from built-in release dates and any \
                 package sources"
            ));
        }
        Unobtainable("upstream is unreachable".into()).into()
    }
}

/// The stable releases among these tags.
fn stable(supplier: &Supplier, runtime: &Runtime, tags: &Tags) -> BTreeMap<Version, Release> {
    let mut releases = BTreeMap::new();
    for (tag, published, prerelease) in &tags.tags {
        let flagged = *prerelease && !runtime.spec.releases.prereleases;
        if let Some(version) = runtime.version_of(tag).filter(|_| !flagged) {
            let release = Release {
                version: version.clone(),
                tag: tag.clone(),
                published: *published,
                basis: DateBasis::Upstream,
            };
            releases.insert(version, release);
        } else if supplier.policy.verbose {
            let why = if flagged {
                "it is marked as a prerelease"
            } else {
                "it does not match the pattern of a stable tag"
            };
            let note = format!("{}: skipped {tag}, as {why}", runtime.name());
            supplier.workspace.progress.note(&note);
        }
    }
    releases
}

/// The releases that the built-in dates know, from the day of upstream's last list on.
fn built_in(runtime: &Runtime, taken: Option<Date>) -> impl Iterator<Item = Release> {
    let dates = runtime.dates.iter();
    dates
        .filter(move |(_, published)| taken.is_none_or(|taken| **published >= taken))
        .map(|(version, published)| Release {
            version: Version::new(version),
            tag: runtime.tag_of(version),
            published: *published,
            basis: DateBasis::BuiltIn,
        })
}

/// The warning for a date that neither the built-in dates nor upstream's last list reach.
fn gap_warning(runtime: &Runtime, taken: Option<Date>, date: Date) -> Option<String> {
    let name = runtime.name();
    let last_built_in = runtime.dates.values().max().copied();
    let dates_through = runtime.spec.releases.dates_through.or(last_built_in);
    let Some(covered) = dates_through.max(taken) else {
        return Some(format!(
            "no releases of {name} are known: its manifest has no dates, and upstream was not \
             reached"
        ));
    };
    (date > covered).then(|| {
        format!(
            "{name}'s known release dates end on {covered}, so a release between then and {date} \
             would be missed; upstream's list would settle it"
        )
    })
}

pub struct Listing {
    /// The releases, lowest version first.
    pub releases: Vec<Release>,
    /// Why upstream was not asked or did not answer.
    pub silence: Option<String>,
    /// Whether the known dates end before the day that was asked about.
    pub may_miss_releases: bool,
    pages: OnceLock<Pages>,
}

enum Pages {
    Read(Vec<Page>),
    /// They cannot be had, for this reason.
    Missing(String),
}

impl Listing {
    pub fn load(supplier: &Supplier, runtime: &Runtime, query: &ListQuery) -> Result<Self> {
        let mut tags = None;
        let mut silence = None;
        let upstream = UpstreamList::of(supplier, runtime);
        if let Some(upstream) = &upstream {
            tags = upstream.cached_tags();
            if !tags
                .as_ref()
                .is_some_and(|tags| upstream.can_answer(tags, query))
            {
                match upstream.refresh(&query.versions) {
                    Ok((refreshed, _)) => tags = Some(refreshed),
                    Err(error) if error.is::<Unobtainable>() => silence = Some(error.to_string()),
                    Err(error) => return Err(error),
                }
            }
        }

        let taken = tags.as_ref().map(|tags| tags.taken);
        let mut releases = tags.map_or_else(BTreeMap::new, |tags| stable(supplier, runtime, &tags));
        let mut may_miss_releases = false;
        if upstream.is_none() || silence.is_some() {
            for release in built_in(runtime, taken) {
                releases.entry(release.version.clone()).or_insert(release);
            }
            if let Some(warning) = query
                .through
                .and_then(|date| gap_warning(runtime, taken, date))
            {
                supplier.workspace.progress.warn(&warning);
                may_miss_releases = true;
            }
        }
        Ok(Self {
            releases: releases.into_values().collect(),
            silence,
            may_miss_releases,
            pages: OnceLock::new(),
        })
    }

    /// The release of a stored build, which a list that ends early may lack. The database may be
    /// someone else's, and a package client can take other text than a number for a branch or an address.
    pub fn release_of(
        &self,
        runtime: &Runtime,
        engine: &EngineIdentity,
        today: Date,
    ) -> Result<Release> {
        let version = Version::new(&engine.version);
        if let Some(listed) = self.releases.iter().find(|one| one.version == version) {
            return Ok(listed.clone());
        }
        ensure!(
            version.is_whole() || runtime.dates.contains_key(&engine.version),
            "{} is no known release",
            engine.label()
        );
        Ok(Release {
            tag: runtime.tag_of(&engine.version),
            version,
            published: engine.released.unwrap_or(today),
            basis: engine
                .released
                .map_or(DateBasis::Unknown, |_| DateBasis::BuiltIn),
        })
    }

    /// The cached pages, fetched again if they are missing or damaged.
    fn read_pages(&self, supplier: &Supplier, runtime: &Runtime) -> Result<Pages> {
        let Some(upstream) = UpstreamList::of(supplier, runtime) else {
            return Ok(Pages::Read(Vec::new()));
        };
        if let Some(pages) = upstream.cached_pages() {
            return Ok(Pages::Read(pages));
        }
        if let Some(reason) = &self.silence {
            return Ok(Pages::Missing(reason.clone()));
        }
        match upstream.refresh(&[]) {
            Ok((_, pages)) => Ok(Pages::Read(pages)),
            Err(error) if error.is::<Unobtainable>() => Ok(Pages::Missing(error.to_string())),
            Err(error) => Err(error),
        }
    }

    pub fn assets(&self, supplier: &Supplier, runtime: &Runtime, tag: &str) -> Result<&[Asset]> {
        let pages = match self.pages.get() {
            Some(pages) => pages,
            None => {
                let pages = self.read_pages(supplier, runtime)?;
                self.pages.get_or_init(|| pages)
            }
        };
        let mut releases = match pages {
            Pages::Read(pages) => pages.iter().flat_map(|page| &page.releases),
            Pages::Missing(reason) => bail!(Unobtainable(reason.clone())),
        };
        match releases.find(|listed| listed.tag == tag) {
            Some(listed) => Ok(&listed.assets),
            None => {
                let unlisted = || format!("upstream does not list {tag}");
                bail!(Unobtainable(self.silence.clone().unwrap_or_else(unlisted)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{manifest::ManifestFiles, runtime::catalog::Catalog};

    #[test]
    fn a_stored_version_that_no_list_has_must_be_a_plain_number() {
        let files = ManifestFiles::new("/dev/null".as_ref(), BTreeMap::new());
        let catalog = Catalog::load(files).unwrap();
        let listing = Listing {
            releases: Vec::new(),
            silence: None,
            may_miss_releases: true,
            pages: OnceLock::new(),
        };
        let is_taken = |version: &str| {
            let engine = EngineIdentity {
                version: version.to_owned(),
                ..EngineIdentity::native()
            };
            let (runtime, today) = (catalog.runtime("wazero").unwrap(), Date::MAX);
            listing.release_of(runtime, &engine, today).is_ok()
        };
        assert!(is_taken("99.1.0"));
        for other in [
            "1.0.1-0.20240101000000-abcdef123456",
            "1.0.0+x",
            "npm:x",
            "../x",
        ] {
            assert!(!is_taken(other), "{other}");
        }
    }
}
