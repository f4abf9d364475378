//! From names, versions and dates to the releases that are wanted.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use anyhow::{Result, bail, ensure};

use super::{
    manifest::Runtime,
    pinned::PinnedRuntime,
    programs::Programs,
    sources::listing::{ListQuery, Listing},
    stand_in::with_stand_ins,
    supplier::Supplier,
};
use crate::{
    model::{
        date::{Date, Period},
        names::unknown,
        pin::{Class, DateBasis, Release},
        selection::RuntimeSpec,
        version::Version,
    },
    sys::parallel,
};

const LATEST: &str = "latest";
const PARALLEL_LISTS: usize = 4;

/// The latest stable release at the end of `date`. That is the highest version, since a backport to
/// an older line is often the most recent release.
pub fn as_of(releases: &[Release], date: Date) -> Option<&Release> {
    let published = releases.iter().filter(|release| release.published <= date);
    published.max_by_key(|release| &release.version)
}

fn without_v(typed: &str) -> &str {
    typed.strip_prefix(['v', 'V']).unwrap_or(typed)
}

/// The releases that a typed version means, highest first: one, or all that begin so, or all for
/// `latest`.
pub fn named(runtime: &Runtime, releases: &[Release], typed: &str) -> Result<Vec<Release>> {
    let fits = |release: &&Release| {
        typed == LATEST || release.tag == typed || release.version.starts_with(without_v(typed))
    };
    let found: Vec<Release> = releases.iter().rev().filter(fits).cloned().collect();
    if found.is_empty() {
        let name = runtime.name();
        let versions = releases.iter().rev().map(|one| one.version.as_str());
        let error = unknown(&format!("version of {name}"), typed, versions);
        bail!("{error}. `wasmdig releases {name}` lists them");
    }
    Ok(found)
}

/// A release that may have come out since the known dates end. Without upstream's list only a
/// package source can tell, so a whole version above all the known ones is taken on trust.
fn undated(runtime: &Runtime, listing: &Listing, typed: &str, today: Date) -> Option<Release> {
    let version = Version::new(without_v(typed));
    let is_newer = version > listing.releases.last()?.version;
    let mut sources = runtime.spec.sources.iter();
    let has_packages = sources.any(|source| source.client.is_some());
    (listing.silence.is_some() && has_packages && version.is_whole() && is_newer).then(|| Release {
        tag: runtime.tag_of(version.as_str()),
        version,
        published: today,
        basis: DateBasis::Unknown,
    })
}

/// Each date with the version that it calls for, or with no dates the one version that is `wanted`.
pub fn dated_or_not<'a>(
    dates: impl Iterator<Item = (&'a Date, &'a String)>,
    wanted: Option<&'a str>,
) -> Vec<(Option<Date>, Option<&'a str>)> {
    let dated: Vec<_> = dates
        .map(|(date, wanted)| (Some(*date), Some(wanted.as_str())))
        .collect();
    if dated.is_empty() {
        vec![(None, wanted)]
    } else {
        dated
    }
}

/// A build on this machine, entered under a label.
#[derive(Debug, Clone)]
pub struct LocalBuild {
    pub runtime: String,
    pub label: String,
    pub path: PathBuf,
}

/// Which releases of a runtime that has no version of its own.
#[derive(Debug, Clone)]
pub enum When {
    Dates(Vec<Date>),
    EveryRelease(Period),
}

#[derive(Debug, Clone)]
pub struct RuntimeQuery {
    /// The runtimes named. None at all means every runtime that is in by default.
    pub runtimes: Vec<RuntimeSpec>,
    pub local: Vec<LocalBuild>,
    pub when: When,
    pub nearest: bool,
}

#[derive(Clone)]
pub enum Choice {
    /// The first of `candidates` that can be had. There are none before a runtime's first release.
    Listed {
        listing: Arc<Listing>,
        candidates: Vec<Release>,
    },
    Pinned(PinnedRuntime),
    Local(LocalBuild),
}

/// One runtime in one mode, and how its version is to be chosen.
#[derive(Clone)]
pub struct RuntimeRequest {
    pub runtime: Arc<Runtime>,
    pub mode: String,
    /// Each date that it is for, with the version that was the latest then.
    pub dates: Vec<(Date, String)>,
    /// The one version asked for by name, which any other would be a stand-in for.
    pub asked: Option<Version>,
    pub choice: Choice,
    pub programs: Programs,
    /// The classes of source that take the place of the command's, as a stored line keeps its own.
    pub own_classes: Option<Vec<Class>>,
}

impl RuntimeRequest {
    fn new(runtime: &Arc<Runtime>, mode: &str, choice: Choice) -> Self {
        Self {
            runtime: runtime.clone(),
            mode: mode.to_owned(),
            dates: Vec::new(),
            asked: None,
            choice,
            programs: Programs::default(),
            own_classes: None,
        }
    }

    /// The classes of source that it may come from.
    pub fn classes<'a>(&'a self, supplier: &'a Supplier) -> &'a [Class] {
        self.own_classes
            .as_ref()
            .unwrap_or(&supplier.policy.classes)
    }

    pub fn may_compile(&self, supplier: &Supplier) -> bool {
        self.classes(supplier).contains(&Class::Compile)
    }

    /// The same request, for running these programs.
    pub fn to_run(&self, programs: &Programs) -> Self {
        Self {
            programs: programs.clone(),
            ..self.clone()
        }
    }

    /// The same runtime, mode and programs, at exactly this release.
    pub fn at_release(&self, listing: &Arc<Listing>, release: &Release) -> Self {
        Self::of_release(&self.runtime, &self.mode, listing, vec![release.clone()])
            .to_run(&self.programs)
    }

    pub fn of_release(
        runtime: &Arc<Runtime>,
        mode: &str,
        listing: &Arc<Listing>,
        candidates: Vec<Release>,
    ) -> Self {
        let choice = Choice::Listed {
            listing: listing.clone(),
            candidates,
        };
        Self::new(runtime, mode, choice)
    }

    pub fn pinned(runtime: &Arc<Runtime>, pinned: &PinnedRuntime) -> Result<Self> {
        let mode = runtime.mode(pinned.mode.as_deref())?;
        Ok(Self {
            dates: pinned.as_of.clone().into_iter().collect(),
            asked: pinned.wanted.as_deref().map(Version::new),
            ..Self::new(runtime, mode, Choice::Pinned(pinned.clone()))
        })
    }

    /// The release that is wanted most.
    pub fn release(&self) -> Option<&Release> {
        match &self.choice {
            Choice::Listed { candidates, .. } => candidates.first(),
            Choice::Pinned(_) | Choice::Local(_) => None,
        }
    }

    /// The version that is wanted most, and its date.
    pub fn first_choice(&self) -> (Version, Option<Date>) {
        match (&self.choice, self.release()) {
            (Choice::Pinned(pinned), _) => (Version::new(&pinned.version), pinned.released),
            (Choice::Local(build), _) => (Version::label(&build.label), None),
            (_, Some(release)) => (release.version.clone(), release.known_date()),
            (_, None) => (Version::new(""), None),
        }
    }

    /// The version for which any other would be a stand-in.
    pub fn wanted(&self) -> Option<&str> {
        let by_date = self.dates.last().map(|(_, wanted)| wanted.as_str());
        self.asked.as_ref().map(Version::as_str).or(by_date)
    }

    /// False for a date before the runtime's first release.
    pub fn exists(&self) -> bool {
        !matches!(&self.choice, Choice::Listed { candidates, .. } if candidates.is_empty())
    }
}

/// Makes the requests for one runtime and mode from the runtime's list of releases.
pub struct Resolver<'a> {
    pub runtime: &'a Arc<Runtime>,
    pub mode: &'a str,
    pub listing: &'a Arc<Listing>,
    pub nearest: bool,
}

impl Resolver<'_> {
    pub fn request(&self, candidates: Vec<Release>) -> RuntimeRequest {
        RuntimeRequest::of_release(self.runtime, self.mode, self.listing, candidates)
    }

    fn candidates(&self, wanted: &Release, date: Date) -> Vec<Release> {
        if self.nearest {
            with_stand_ins(wanted, &self.listing.releases, date)
        } else {
            vec![wanted.clone()]
        }
    }

    fn by_version(&self, typed: &str, today: Date) -> Result<RuntimeRequest> {
        let found = match undated(self.runtime, self.listing, typed, today) {
            Some(release) => vec![release],
            None => named(self.runtime, &self.listing.releases, typed)?,
        };
        // Part of a version asks for any release that begins so, and none of them is a stand-in.
        if found.len() > 1 && typed != LATEST {
            return Ok(self.request(found));
        }
        let wanted = &found[0];
        Ok(RuntimeRequest {
            asked: Some(wanted.version.clone()),
            ..self.request(self.candidates(wanted, wanted.published))
        })
    }

    pub fn by_date(&self, date: Date) -> RuntimeRequest {
        let wanted = as_of(&self.listing.releases, date);
        let version = wanted.map_or_else(String::new, |wanted| wanted.version.to_string());
        let candidates = wanted.map_or_else(Vec::new, |wanted| self.candidates(wanted, date));
        RuntimeRequest {
            dates: vec![(date, version)],
            ..self.request(candidates)
        }
    }

    fn every_release(&self, span: &Period) -> impl Iterator<Item = RuntimeRequest> {
        let releases = self.listing.releases.iter();
        releases
            .filter(|release| (span.first..=span.last).contains(&release.published))
            .map(|release| self.request(vec![release.clone()]))
    }
}

impl RuntimeQuery {
    fn local_for(&self, spec: &RuntimeSpec) -> Option<&LocalBuild> {
        let mut builds = self.local.iter();
        builds.find(|one| one.runtime == spec.name && spec.version.as_ref() == Some(&one.label))
    }

    fn is_in_by_default(&self, runtime: &Runtime) -> bool {
        if self.local.is_empty() {
            return runtime.spec.default.unwrap_or(true);
        }
        self.local
            .iter()
            .any(|build| build.runtime == runtime.name())
    }

    /// The runtimes named, and any local build that is not among them.
    fn specs(&self, supplier: &Supplier) -> Vec<RuntimeSpec> {
        let spec = |name: &str, version| RuntimeSpec {
            name: name.to_owned(),
            version,
            mode: None,
        };
        let mut specs = self.runtimes.clone();
        if specs.is_empty() {
            let runtimes = supplier.catalog.runtimes.iter();
            let by_default = runtimes.filter(|runtime| self.is_in_by_default(runtime));
            specs.extend(by_default.map(|runtime| spec(runtime.name(), None)));
        }
        for build in &self.local {
            let local = spec(&build.runtime, Some(build.label.clone()));
            let is_it = |one: &RuntimeSpec| one.name == local.name && one.version == local.version;
            if !specs.iter().any(is_it) {
                specs.push(local);
            }
        }
        specs
    }

    /// What this runtime's list must answer, if it is needed at all.
    fn list_query(&self, name: &str, specs: &[RuntimeSpec], today: Date) -> Option<ListQuery> {
        let mut query = None;
        for spec in specs {
            if spec.name != name || self.local_for(spec).is_some() {
                continue;
            }
            let query: &mut ListQuery = query.get_or_insert_default();
            let through = match (spec.version.as_deref(), &self.when) {
                (Some(LATEST), _) => Some(today),
                (Some(typed), _) => {
                    query.versions.push(without_v(typed).to_owned());
                    None
                }
                (None, When::Dates(dates)) => dates.iter().max().copied(),
                (None, When::EveryRelease(span)) => Some(span.last),
            };
            query.through = query.through.max(through);
        }
        query
    }

    /// The lists that these runtimes need, by runtime.
    fn load_listings<'a>(
        &self,
        supplier: &'a Supplier,
        specs: &[RuntimeSpec],
    ) -> Result<HashMap<&'a str, Arc<Listing>>> {
        let today = supplier.policy.today;
        let runtimes = supplier.catalog.runtimes.iter();
        let queries: Vec<(&Arc<Runtime>, ListQuery)> = runtimes
            .filter_map(|runtime| Some((runtime, self.list_query(runtime.name(), specs, today)?)))
            .collect();
        let listings = parallel::map(&queries, PARALLEL_LISTS, |&(runtime, ref query)| {
            let listing = Listing::load(supplier, runtime, query)?;
            Ok((runtime.name(), Arc::new(listing)))
        });
        listings.into_iter().collect()
    }

    /// A request for each runtime and date, in the order asked.
    pub fn resolve(&self, supplier: &Supplier) -> Result<Vec<RuntimeRequest>> {
        let today = supplier.policy.today;
        let specs = self.specs(supplier);
        // Names are checked before any list is fetched.
        let mut chosen = Vec::new();
        for spec in &specs {
            let runtime = supplier.catalog.runtime(&spec.name)?;
            chosen.push((spec, runtime, runtime.mode(spec.mode.as_deref())?));
        }
        let has_dates = !matches!(&self.when, When::Dates(dates) if *dates == [today]);
        if has_dates && specs.iter().all(|spec| spec.version.is_some()) {
            let note = "dates are ignored for a runtime that is named with a version";
            supplier.workspace.progress.note(note);
        }
        let listings = self.load_listings(supplier, &specs)?;

        let mut requests = Vec::new();
        for (spec, runtime, mode) in chosen {
            if let Some(build) = self.local_for(spec) {
                requests.push(local_request(runtime, mode, build)?);
                continue;
            }
            let resolver = Resolver {
                runtime,
                mode,
                listing: &listings[runtime.name()],
                nearest: self.nearest,
            };
            match (&spec.version, &self.when) {
                (Some(typed), _) => requests.push(resolver.by_version(typed, today)?),
                (None, When::Dates(dates)) => {
                    requests.extend(dates.iter().map(|date| resolver.by_date(*date)));
                }
                (None, When::EveryRelease(span)) => requests.extend(resolver.every_release(span)),
            }
        }
        Ok(requests)
    }
}

fn local_request(runtime: &Arc<Runtime>, mode: &str, build: &LocalBuild) -> Result<RuntimeRequest> {
    ensure!(
        build.path.exists(),
        "there is no {} for --local {}@{}",
        build.path.display(),
        build.runtime,
        build.label
    );
    let choice = Choice::Local(build.clone());
    Ok(RuntimeRequest::new(runtime, mode, choice))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn the_highest_version_published_by_then_wins(
            list in proptest::collection::vec((0..12u32, 0..12u32, 1..29i8), 0..30),
            day in 1..29i8,
        ) {
            let june = |day| Date::new(2025, 6, day).unwrap();
            let version = |(major, minor): (u32, u32)| Version::new(&format!("{major}.{minor}.0"));
            let release = |&(major, minor, day): &(u32, u32, i8)| Release {
                version: version((major, minor)),
                tag: String::new(),
                published: june(day),
                basis: DateBasis::Upstream,
            };
            let releases: Vec<Release> = list.iter().map(release).collect();
            let published = list.iter().filter(|entry| entry.2 <= day);
            let expected = published.map(|entry| (entry.0, entry.1)).max().map(version);
            let found = as_of(&releases, june(day)).map(|release| release.version.clone());
            prop_assert_eq!(found, expected);
        }
    }
}
