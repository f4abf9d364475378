//! The search for a release and a source that can supply a request, trying them in order.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::{check_offered, is_cached};
use crate::{
    model::{
        feature::Features,
        pin::{Class, Pin, Release, Unobtainable},
        record::{Failure, Status},
        version::Version,
    },
    runtime::{
        manifest::Source,
        pinned::PinnedRuntime,
        recipe::Case,
        resolve::{Choice, RuntimeRequest},
        sources::{self, listing::Listing},
        supplier::Supplier,
    },
};

/// After this many failed builds, no other release is compiled in search of a stand-in.
const MAX_FAILED_BUILDS: usize = 2;
/// After this many releases that do not start, the cause is taken to be this machine's.
const MAX_RELEASES_NOT_STARTING: usize = 3;
/// Releases that lack one library count as one, since an earlier release may well do without it.
/// But each of them was downloaded in vain, so the search ends once they take up this much.
const MAX_BYTES_NOT_STARTING: u64 = 300 << 20;

/// What to do with each possibility in turn.
pub trait Taker {
    type Taken;

    /// A way to skip the install of this version from this source.
    fn shortcut(&self, _version: &Version, _source: &str) -> Option<Self::Taken> {
        None
    }

    /// Fails with [`Unobtainable`] or [`DoesNotStart`] to go on to the next possibility.
    fn take(&self, pin: Pin) -> Result<Self::Taken>;
}

/// A build was installed, but cannot run on this machine. Another source's build may.
#[derive(Debug, thiserror::Error)]
#[error("it does not start: {message}")]
pub struct DoesNotStart {
    pub message: String,
    pub missing_library: Option<String>,
    /// The size of the install.
    pub size_bytes: u64,
}

/// The reason to give for an error that leaves other possibilities open. Any other is passed on.
fn reason_to_go_on(error: anyhow::Error) -> Result<String> {
    if error.is::<Unobtainable>() || error.is::<DoesNotStart>() {
        Ok(format!("{error:#}"))
    } else {
        Err(error)
    }
}

fn left_out(class: Class) -> Unobtainable {
    Unobtainable(format!("--sources leaves out `{class}`"))
}

/// The failure for these reasons, each of which begins with its source's name.
fn unavailable(reasons: &[String]) -> Failure {
    if reasons.is_empty() {
        return Failure::new(Status::Unavailable, "it has no source for this platform");
    }
    Failure::new(Status::Unavailable, reasons.join("; "))
}

/// Why this version cannot work from this source in the mode requested, for any of the workload's
/// kinds of program.
pub fn unsupported(
    supplier: &Supplier,
    request: &RuntimeRequest,
    version: &Version,
    source: &str,
) -> Option<Failure> {
    let case = Case {
        version,
        machine: &supplier.machine,
        source,
        mode: &request.mode,
    };
    let refusal = |kind| {
        request
            .runtime
            .recipe_for(case, kind, &Features::new())
            .unsupported
    };
    let kinds = request.programs.kinds.iter().copied();
    let refusals: Option<Vec<String>> = kinds.map(refusal).collect();
    let reason = refusal(request.programs.plain_kind()).or_else(|| refusals?.pop())?;
    Some(Failure::new(Status::Unsupported, reason))
}

/// The first possibility that `taker` takes, or why there is none.
pub fn obtain<T: Taker>(
    supplier: &Supplier,
    request: &RuntimeRequest,
    classes: &[Class],
    taker: &T,
) -> Result<Result<T::Taken, Failure>> {
    let mut search = Search {
        supplier,
        request,
        classes,
        taker,
        failed_builds: 0,
        not_starting: BTreeSet::new(),
        bytes_lacking_library: 0,
        first_setback: None,
    };
    let outcome = match &request.choice {
        Choice::Listed {
            listing,
            candidates,
        } => search.among_releases(listing, candidates)?,
        Choice::Pinned(pinned) => search.in_snapshot(pinned)?,
        Choice::Local(build) => {
            let path = build.path.display();
            bail!("{path} is a local build, which has no source")
        }
    };
    Ok(match outcome {
        Outcome::Taken(taken) => {
            if let Some(setback) = &search.first_setback {
                let progress = &supplier.workspace.progress;
                progress.note(&format!("passed over {setback}"));
            }
            Ok(taken)
        }
        Outcome::Failed(failure) => Err(failure),
    })
}

enum Outcome<T> {
    Taken(T),
    Failed(Failure),
}

struct Search<'a, T> {
    supplier: &'a Supplier,
    request: &'a RuntimeRequest,
    classes: &'a [Class],
    taker: &'a T,
    failed_builds: usize,
    /// What has kept installed builds from starting: each a missing library, or else a version.
    not_starting: BTreeSet<String>,
    bytes_lacking_library: u64,
    /// The first thing that was on offer and yet failed, which a later success would hide.
    first_setback: Option<String>,
}

impl<T: Taker> Search<'_, T> {
    /// The first of `candidates` that can be had, or why the very first could not.
    fn among_releases(
        &mut self,
        listing: &Listing,
        candidates: &[Release],
    ) -> Result<Outcome<T::Taken>> {
        let Some((wanted, others)) = candidates.split_first() else {
            return Ok(Outcome::Failed(unavailable(&[])));
        };
        let mut failure = match self.try_release(listing, wanted)? {
            Outcome::Failed(failure) if failure.status == Status::Unavailable => failure,
            // A release that cannot work is an answer, and needs no stand-in.
            answer => return Ok(answer),
        };
        let wanted_setback = self.first_setback.clone();
        for release in others {
            if self.not_starting.len() >= MAX_RELEASES_NOT_STARTING
                || self.bytes_lacking_library >= MAX_BYTES_NOT_STARTING
            {
                break;
            }
            if let taken @ Outcome::Taken(_) = self.try_release(listing, release)? {
                return Ok(taken);
            }
        }
        if let (None, Some(setback)) = (wanted_setback, &self.first_setback) {
            failure.message += &format!("; the nearest on offer failed too: {setback}");
        }
        Ok(Outcome::Failed(failure))
    }

    fn try_release(&mut self, listing: &Listing, release: &Release) -> Result<Outcome<T::Taken>> {
        let version = &release.version;
        let sources = &self.request.runtime.spec.sources;
        let allowed: Vec<&str> = sources
            .iter()
            .filter(|source| self.classes.contains(&source.class))
            .map(|source| source.name.as_str())
            .collect();
        if let Some(taken) = self.shortcut(version, &allowed) {
            return Ok(Outcome::Taken(taken));
        }
        let refusals: Option<Vec<Failure>> = allowed
            .iter()
            .map(|source| unsupported(self.supplier, self.request, version, source))
            .collect();
        if let Some(refusal) = refusals.and_then(|mut all| all.pop()) {
            return Ok(Outcome::Failed(refusal));
        }
        let mut reasons = Vec::new();
        for source in sources {
            match self.try_source(listing, release, source) {
                Ok(taken) => return Ok(Outcome::Taken(taken)),
                Err(error) => reasons.push(format!("{}: {}", source.name, reason_to_go_on(error)?)),
            }
        }
        Ok(Outcome::Failed(unavailable(&reasons)))
    }

    fn shortcut(&self, version: &Version, sources: &[&str]) -> Option<T::Taken> {
        let mut sources = sources.iter();
        sources.find_map(|source| self.taker.shortcut(version, source))
    }

    fn try_source(
        &mut self,
        listing: &Listing,
        release: &Release,
        source: &Source,
    ) -> Result<T::Taken> {
        let Self {
            supplier, request, ..
        } = *self;
        if let Some(refusal) = unsupported(supplier, request, &release.version, &source.name) {
            bail!(Unobtainable(refusal.message));
        }
        if !self.classes.contains(&source.class) {
            bail!(left_out(source.class));
        }
        let mut pins = sources::offers(supplier, &request.runtime, source, listing, release)?;
        let last = pins.pop().expect("a source that offers nothing fails");
        for pin in pins {
            match self.try_offer(source, pin) {
                Ok(taken) => return Ok(taken),
                Err(error) => drop(reason_to_go_on(error)?),
            }
        }
        self.try_offer(source, last)
    }

    fn try_offer(&mut self, source: &Source, pin: Pin) -> Result<T::Taken> {
        let runtime = &self.request.runtime;
        check_offered(self.supplier, runtime, &pin)?;
        let compiles = source.class == Class::Compile && !self.supplier.policy.offline;
        if compiles
            && self.failed_builds >= MAX_FAILED_BUILDS
            && !is_cached(self.supplier, runtime, &pin)
        {
            bail!(Unobtainable("the builds of nearer releases failed".into()));
        }
        let recipe = runtime.install_recipe(&pin.version, &self.supplier.machine, &source.name);
        let taken = self.take(pin).map_err(|error| match error.downcast_ref() {
            Some(Unobtainable(_)) => Unobtainable(recipe.with_hint(&format!("{error:#}"))).into(),
            None => error,
        });
        self.failed_builds += usize::from(compiles && taken.is_err());
        taken
    }

    /// Hands the pin to the taker, and keeps track of how that fails.
    fn take(&mut self, pin: Pin) -> Result<T::Taken> {
        let version = pin.version.clone();
        let source = pin.source.clone();
        self.taker.take(pin).inspect_err(|error| {
            let runtime = self.request.runtime.name();
            self.first_setback
                .get_or_insert_with(|| format!("{runtime} {version} from {source}: {error:#}"));
            match error.downcast_ref::<DoesNotStart>() {
                Some(DoesNotStart {
                    missing_library: Some(library),
                    size_bytes,
                    ..
                }) => {
                    self.not_starting.insert(library.clone());
                    self.bytes_lacking_library += size_bytes;
                }
                Some(_) => _ = self.not_starting.insert(version.to_string()),
                None => {}
            }
        })
    }

    /// The first of a snapshot's sources that is allowed or cached. It is an error if an archive
    /// whose digest is pinned cannot be had, since the replay would then measure something else.
    fn in_snapshot(&mut self, pinned: &PinnedRuntime) -> Result<Outcome<T::Taken>> {
        let platform = self.supplier.machine.platform;
        let pins = pinned.pins_for(platform);
        let sources: Vec<&str> = pins.iter().map(|pin| pin.source.as_str()).collect();
        if let Some(taken) = self.shortcut(&Version::new(&pinned.version), &sources) {
            return Ok(Outcome::Taken(taken));
        }
        let mut reasons = Vec::new();
        let mut lost_pinned_archive = false;
        for pin in &pins {
            let runtime = &self.request.runtime;
            let class = runtime.source(&pin.source)?.class;
            if !self.classes.contains(&class) && !is_cached(self.supplier, runtime, pin) {
                reasons.push(format!("{}: {}", pin.source, left_out(class)));
                continue;
            }
            let error = match self.take(pin.clone()) {
                Ok(taken) => return Ok(Outcome::Taken(taken)),
                Err(error) => error,
            };
            lost_pinned_archive |= pin.has_digests();
            reasons.push(format!("{}: {}", pin.source, reason_to_go_on(error)?));
        }
        if lost_pinned_archive && self.not_starting.is_empty() {
            bail!(
                "the snapshot's {}@{} cannot be had ({}). Replay from a bundle, leave it out with \
                 -r, or write a new snapshot with `wasmdig pin`",
                pinned.name,
                pinned.version,
                unavailable(&reasons).message
            );
        }
        if !reasons.is_empty() {
            return Ok(Outcome::Failed(unavailable(&reasons)));
        }
        Ok(Outcome::Failed(pinned.failure.clone().unwrap_or_else(
            || {
                let reason = format!("the snapshot has no build of it for {platform}");
                Failure::new(Status::Unavailable, reason)
            },
        )))
    }
}
