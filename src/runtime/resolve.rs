//! From names, versions and dates to the releases that are wanted.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Result, bail, ensure};

use super::{
    manifest::Runtime,
    recipe::{Case, Recipe},
    sources::listing::{Listing, Need},
    supplier::Supplier,
};
use crate::{
    model::{
        date::{Date, Period},
        feature::Features,
        names::unknown,
        pin::Release,
        selection::RuntimeSpec,
        version::Version,
    },
    runtime::pinned::PinnedRuntime,
    sys::parallel,
};

/// The releases that existed at the end of `date`, best first: "latest stable" is the highest
/// version, since a backport to an older line is often the most recent release.
pub fn as_of(releases: &[Release], date: Date) -> Vec<Release> {
    let mut published: Vec<Release> = releases
        .iter()
        .filter(|release| release.published <= date)
        .cloned()
        .collect();
    published.sort_by(|a, b| b.version.cmp(&a.version));
    published
}

/// The releases that a typed version means, best first: one, or all that begin so, or all for `latest`.
pub fn named(runtime: &Runtime, releases: &[Release], typed: &str) -> Result<Vec<Release>> {
    let bare = typed.strip_prefix(['v', 'V']).unwrap_or(typed);
    let fits = |release: &&Release| {
        typed == "latest" || release.tag == typed || release.version.starts_with(bare)
    };
    let found: Vec<Release> = releases.iter().rev().filter(fits).cloned().collect();
    if found.is_empty() {
        let error = unknown(
            &format!("version of {}", runtime.name()),
            typed,
            releases
                .iter()
                .rev()
                .map(|release| release.version.as_str()),
        );
        bail!("{error}. `wasmdig releases {}` lists them", runtime.name());
    }
    Ok(found)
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
    /// Empty for every runtime that is in by default.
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
}

impl RuntimeRequest {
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
        Self {
            runtime: runtime.clone(),
            mode: mode.to_owned(),
            dates: Vec::new(),
            asked: None,
            choice,
        }
    }

    pub fn pinned(runtime: &Arc<Runtime>, pinned: &PinnedRuntime) -> Result<Self> {
        let (mode, dates) = (
            runtime.mode(pinned.mode.as_deref())?.to_owned(),
            pinned.as_of.clone().into_iter().collect(),
        );
        let asked = pinned.wanted.as_deref().map(Version::new);
        Ok(Self {
            runtime: runtime.clone(),
            mode,
            dates,
            asked,
            choice: Choice::Pinned(pinned.clone()),
        })
    }

    /// The release that is wanted most.
    pub fn release(&self) -> Option<&Release> {
        if let Choice::Listed { candidates, .. } = &self.choice {
            candidates.first()
        } else {
            None
        }
    }

    /// The version that is wanted most, and its date.
    pub fn first_choice(&self) -> (Version, Option<Date>) {
        match &self.choice {
            Choice::Listed { .. } => self.release().map_or((Version::new(""), None), |one| {
                (one.version.clone(), Some(one.published))
            }),
            Choice::Pinned(pinned) => (Version::new(&pinned.version), pinned.released),
            Choice::Local(build) => (Version::label(&build.label), None),
        }
    }

    /// The version for which any other would be a stand-in.
    pub fn wanted(&self) -> Option<&str> {
        self.asked
            .as_ref()
            .map(Version::as_str)
            .or(self.dates.last().map(|(_, wanted)| wanted.as_str()))
    }

    pub fn recipe(
        &self,
        supplier: &Supplier,
        version: &Version,
        source: &str,
        needs: &Features,
    ) -> Recipe {
        self.runtime.recipe(
            Case {
                version,
                machine: &supplier.machine,
                source,
                mode: &self.mode,
            },
            needs,
        )
    }

    /// False for a date before the runtime's first release.
    pub fn exists(&self) -> bool {
        !matches!(&self.choice, Choice::Listed { candidates, .. } if candidates.is_empty())
    }
}

impl RuntimeQuery {
    fn local_for(&self, spec: &RuntimeSpec) -> Option<&LocalBuild> {
        self.local
            .iter()
            .find(|build| build.runtime == spec.name && spec.version.as_ref() == Some(&build.label))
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
            let by_default = |runtime: &&Arc<Runtime>| match self.local.is_empty() {
                true => runtime.spec.default.unwrap_or(true),
                false => self
                    .local
                    .iter()
                    .any(|build| build.runtime == runtime.name()),
            };
            specs.extend(
                supplier
                    .catalog
                    .runtimes
                    .iter()
                    .filter(by_default)
                    .map(|runtime| spec(runtime.name(), None)),
            );
        }
        for local in self
            .local
            .iter()
            .map(|build| spec(&build.runtime, Some(build.label.clone())))
        {
            if !specs
                .iter()
                .any(|named| (&named.name, &named.version) == (&local.name, &local.version))
            {
                specs.push(local);
            }
        }
        specs
    }

    fn need(&self, supplier: &Supplier, name: &str, specs: &[RuntimeSpec]) -> Option<Need> {
        let mut need = None;
        for spec in specs
            .iter()
            .filter(|spec| spec.name == name && self.local_for(spec).is_none())
        {
            let need: &mut Need = need.get_or_insert_default();
            match (&spec.version, &self.when) {
                (Some(version), _) if version == "latest" => {
                    need.through = Some(supplier.policy.today)
                }
                (Some(version), _) => need
                    .versions
                    .push(version.trim_start_matches(['v', 'V']).to_owned()),
                (None, When::Dates(dates)) => {
                    need.through = need.through.max(dates.iter().max().copied())
                }
                (None, When::EveryRelease(span)) => {
                    need.through = need.through.max(Some(span.last))
                }
            }
        }
        need
    }

    /// A want for each runtime and date, in the order asked.
    pub fn resolve(&self, supplier: &Supplier) -> Result<Vec<RuntimeRequest>> {
        let specs = self.specs(supplier);
        for spec in &specs {
            supplier
                .catalog
                .runtime(&spec.name)?
                .mode(spec.mode.as_deref())?;
        }
        if specs.iter().all(|spec| spec.version.is_some())
            && !matches!(&self.when, When::Dates(dates) if *dates == [supplier.policy.today])
        {
            supplier
                .workspace
                .progress
                .note("dates are ignored for a runtime that is named with a version");
        }
        let needs: Vec<_> = supplier
            .catalog
            .runtimes
            .iter()
            .filter_map(|runtime| Some((runtime, self.need(supplier, runtime.name(), &specs)?)))
            .collect();
        let listings = parallel::map(&needs, 4, |(runtime, need)| {
            Listing::load(supplier, runtime, need)
                .map(|listing| (runtime.name(), Arc::new(listing)))
        });
        let listings: std::collections::HashMap<_, _> =
            listings.into_iter().collect::<Result<_>>()?;

        let mut requests = Vec::new();
        for spec in &specs {
            let runtime = supplier.catalog.runtime(&spec.name)?;
            let mode = runtime.mode(spec.mode.as_deref())?;
            if let Some(build) = self.local_for(spec) {
                ensure!(
                    build.path.exists(),
                    "there is no {} for --local {}@{}",
                    build.path.display(),
                    build.runtime,
                    build.label
                );
                requests.push(RuntimeRequest {
                    runtime: runtime.clone(),
                    mode: mode.to_owned(),
                    dates: Vec::new(),
                    asked: None,
                    choice: Choice::Local(build.clone()),
                });
                continue;
            }
            let listing = &listings[runtime.name()];
            let request =
                |candidates| RuntimeRequest::of_release(runtime, mode, listing, candidates);
            match (&spec.version, &self.when) {
                (Some(typed), _) => {
                    let found = named(runtime, &listing.releases, typed)?;
                    let asked =
                        (found.len() == 1 || typed == "latest").then(|| found[0].version.clone());
                    let older = as_of(&listing.releases, found[0].published)
                        .into_iter()
                        .filter(|release| release.version <= found[0].version);
                    let candidates = match asked {
                        Some(_) => older
                            .take(if self.nearest { usize::MAX } else { 1 })
                            .collect(),
                        None => found,
                    };
                    requests.push(RuntimeRequest {
                        asked,
                        ..request(candidates)
                    });
                }
                (None, When::Dates(dates)) => requests.extend(dates.iter().map(|date| {
                    let mut candidates = as_of(&listing.releases, *date);
                    candidates.truncate(if self.nearest { usize::MAX } else { 1 });
                    let wanted = candidates
                        .first()
                        .map(|release| release.version.to_string())
                        .unwrap_or_default();
                    RuntimeRequest {
                        dates: vec![(*date, wanted)],
                        ..request(candidates)
                    }
                })),
                (None, When::EveryRelease(span)) => {
                    let within = listing
                        .releases
                        .iter()
                        .filter(|release| (span.first..=span.last).contains(&release.published));
                    requests.extend(within.map(|release| request(vec![release.clone()])));
                }
            }
        }
        Ok(requests)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::pin::DateBasis;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn the_highest_version_published_by_then_wins(list in proptest::collection::vec((0..12u32, 0..12u32, 1..29i8), 0..30), day in 1..29i8) {
            let june = |day| Date::new(2025, 6, day).unwrap();
            let version = |(major, minor): (u32, u32)| Version::new(&format!("{major}.{minor}.0"));
            let release = |&(major, minor, day): &(u32, u32, i8)| Release { version: version((major, minor)), tag: String::new(), published: june(day), basis: DateBasis::Upstream };
            let releases: Vec<Release> = list.iter().map(release).collect();
            let expected = list.iter().filter(|entry| entry.2 <= day).map(|entry| (entry.0, entry.1)).max().map(version);
            prop_assert_eq!(as_of(&releases, june(day)).first().map(|release| release.version.clone()), expected);
        }
    }
}
