//! A snapshot of what has been measured. Unlike `pin`, it builds nothing and takes each digest from
//! the database, so it installs a runtime only to tell the digests of several archives apart.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result, ensure};

use super::{
    format::Snapshot,
    own::Places,
    pin::{self, Description},
};
use crate::{
    manifest::text::FORMAT,
    measure::experiment::Experiment,
    model::{
        date::Date,
        digest::Sha256,
        feature::FeatureSet,
        names::Named,
        pin::{Artifact, Class, Client, Pin, Release, obtainable},
        platform::Platform,
        record::{EngineIdentity, Failure, Status},
    },
    runtime::{
        install::{self, toolchain},
        manifest::{Runtime, Source},
        pinned::{PinnedArtifact, PinnedRuntime},
        recipe::Machine,
        resolve::Choice,
        sources::{self, listing::Listing},
        supplier::Supplier,
    },
};

/// A version as it was measured.
pub struct StoredRuntime {
    pub runtime: Arc<Runtime>,
    pub listing: Arc<Listing>,
    pub engine: EngineIdentity,
    /// Each date that it stood for, with the version that was wanted then.
    pub dates: BTreeMap<Date, String>,
    /// Why no build of it was had.
    pub failure: Option<Failure>,
}

/// All that a snapshot takes from the database.
pub struct Stored {
    /// It has no requests.
    pub experiment: Experiment,
    pub reference: Option<String>,
    pub runtimes: Vec<StoredRuntime>,
    /// The platform of the builds whose digests are stored.
    pub platform: Platform,
    pub modules: BTreeMap<FeatureSet, BTreeMap<String, Sha256>>,
}

/// One release from one source.
struct Offer<'a> {
    supplier: &'a Supplier,
    runtime: &'a Runtime,
    source: &'a Source,
    listing: &'a Listing,
    release: &'a Release,
}

impl Offer<'_> {
    /// What the source lists for a platform, with the digests that the list has.
    fn on(&self, platform: Platform) -> Result<Result<Pin, String>> {
        let mut machine = Machine {
            platform,
            cpu_lacks: Vec::new(),
        };
        if platform == self.supplier.machine.platform {
            machine
                .cpu_lacks
                .clone_from(&self.supplier.machine.cpu_lacks);
        }
        let Self {
            supplier,
            runtime,
            source,
            listing,
            release,
        } = *self;
        obtainable(sources::offer(
            supplier, runtime, source, listing, release, &machine,
        ))
    }

    /// The archives of the install that has this digest.
    fn installed(&self, digest: &Sha256) -> Result<Vec<Artifact>> {
        let Self {
            supplier,
            runtime,
            source,
            listing,
            release,
        } = *self;
        let mut pins = sources::offers(supplier, runtime, source, listing, release)?;
        pins.sort_by_key(|pin| !install::is_cached(supplier, runtime, pin));
        let mut reason = "its source now has another build of it".to_owned();
        for pin in pins {
            match obtainable(install::install(supplier, runtime, &pin))? {
                Ok(install) if install.sha256 == *digest => return Ok(install.receipt.artifacts),
                Ok(_) => {}
                Err(why) => reason = why,
            }
        }
        anyhow::bail!(reason)
    }

    /// The archives of the build that was measured on a platform and has this digest.
    fn measured(&self, platform: Platform, digest: &Sha256) -> Result<Vec<Artifact>> {
        let offered = self.on(platform)?.map(|pin| pin.artifacts);
        // A conda package brings others along.
        let is_alone = self.source.client != Some(Client::Conda);
        match offered {
            // Another machine's compiler may build other bytes.
            Ok(artifacts) if self.source.class == Class::Compile => Ok(artifacts),
            Ok(mut artifacts) if artifacts.len() == 1 && is_alone => {
                artifacts[0].sha256 = Some(digest.clone());
                Ok(artifacts)
            }
            _ if platform == self.supplier.machine.platform
                && self.source.class != Class::Compile =>
            {
                self.installed(digest)
            }
            offered => offered.map_err(anyhow::Error::msg),
        }
    }

    /// The artifacts on every platform. A build that was `measured` on one has its digest.
    fn artifacts(&self, measured: Option<(Platform, &Sha256)>) -> Result<Vec<PinnedArtifact>> {
        let mut all = Vec::new();
        for &platform in Platform::ALL {
            let artifacts = match measured {
                Some((own, digest)) if own == platform => self.measured(platform, digest)?,
                _ => self.on(platform)?.map_or(Vec::new(), |pin| pin.artifacts),
            };
            let pinned = |one| PinnedArtifact::new(&self.source.name, platform, one);
            all.extend(artifacts.iter().map(pinned));
        }
        Ok(all)
    }
}

impl StoredRuntime {
    fn artifacts(&self, supplier: &Supplier, platform: Platform) -> Result<Vec<PinnedArtifact>> {
        let Some(digest) = &self.engine.sha256 else {
            return Ok(Vec::new());
        };
        let release =
            self.listing
                .release_of(&self.runtime, &self.engine, supplier.policy.today)?;
        let offer = Offer {
            supplier,
            runtime: &self.runtime,
            source: self.runtime.source(&self.engine.source)?,
            listing: &self.listing,
            release: &release,
        };
        offer.artifacts(Some((platform, digest)))
    }

    /// Its archives in a snapshot that was written when they could still be found.
    fn artifacts_in(&self, earlier: &Snapshot) -> Option<Vec<PinnedArtifact>> {
        let EngineIdentity {
            runtime,
            version,
            source,
            ..
        } = &self.engine;
        let is_same = |one: &&PinnedRuntime| {
            (&one.name, &one.version) == (runtime, version)
                && one
                    .artifacts
                    .iter()
                    .any(|artifact| artifact.source == *source)
        };
        Some(earlier.runtimes.iter().find(is_same)?.artifacts.clone())
    }

    fn pinned(
        &self,
        supplier: &Supplier,
        platform: Platform,
        earlier: Option<&Snapshot>,
    ) -> PinnedRuntime {
        let engine = &self.engine;
        let mut failure = self.failure.clone();
        let found = self.artifacts(supplier, platform);
        let found =
            found.or_else(|error| earlier.and_then(|it| self.artifacts_in(it)).ok_or(error));
        let artifacts = found.unwrap_or_else(|error| {
            let label = engine.label();
            let warning = format!("a replay will lack {label}: {error:#}");
            supplier.workspace.progress.warn(&warning);
            let message = "its build could not be found when the snapshot was written";
            failure = Some(Failure::new(Status::Unavailable, message));
            Vec::new()
        });
        PinnedRuntime {
            name: engine.runtime.clone(),
            version: engine.version.clone(),
            mode: Some(engine.mode.clone()),
            released: engine.released,
            as_of: self.dates.clone(),
            wanted: None,
            failure,
            artifacts,
        }
    }
}

/// Zig from each of its sources. Which one built the modules is not stored, and changes no byte.
fn zig(supplier: &Supplier) -> Result<PinnedRuntime> {
    let request = toolchain::zig_request(supplier)?;
    let release = request.release().context("Zig has no release")?;
    let mut artifacts = Vec::new();
    if let Choice::Listed { listing, .. } = &request.choice {
        for source in &request.runtime.spec.sources {
            let offer = Offer {
                supplier,
                runtime: &request.runtime,
                source,
                listing,
                release,
            };
            artifacts.extend(offer.artifacts(None)?);
        }
    }
    Ok(pin::pinned_zig(supplier, artifacts))
}

impl Stored {
    /// The snapshot, and where this machine has the user's files that it names.
    pub fn snapshot(
        self,
        supplier: &Supplier,
        earlier: Option<&Snapshot>,
    ) -> Result<(Snapshot, Places)> {
        let workload = &self.experiment.workload;
        let pinned = |one: &StoredRuntime| one.pinned(supplier, self.platform, earlier);
        let runtimes: Vec<PinnedRuntime> = self.runtimes.iter().map(pinned).collect();
        ensure!(
            runtimes.iter().any(|one| !one.artifacts.is_empty()),
            "none of its runtimes can be had by anyone else"
        );
        let manifests = self.runtimes.iter().map(|one| &*one.runtime);
        let Description {
            secrets,
            suite,
            mut files,
        } = pin::describe(supplier, workload, manifests, None)?;
        let runs_zig = |one: &StoredRuntime| pin::runs_zig(supplier, &one.runtime, &one.engine);
        let mut toolchain = None;
        if workload.suite.uses_zig() || self.runtimes.iter().any(runs_zig) {
            toolchain = Some(zig(supplier)?);
            files.extend(supplier.catalog.toolchain.files.clone());
        } else if workload.suite.is_hermetic() {
            toolchain = Some(pin::pinned_zig(supplier, Vec::new()));
        }
        let snapshot = Snapshot {
            format: FORMAT,
            checksum: None,
            secrets,
            settings: pin::pin_settings(&self.experiment, self.reference)?,
            suite: suite.suite,
            toolchain,
            runtimes,
            modules: self.modules,
            files,
        };
        Ok((snapshot, suite.places))
    }
}
