//! Which release from which source meets a want, trying them in order.

use anyhow::{Result, bail};

use super::{check_offered, is_cached};
use crate::{
    model::{
        feature::Features,
        pin::{Class, Pin, Release, Unobtainable, obtainable},
        record::{Failure, Status},
        version::Version,
    },
    runtime::{
        manifest::Source,
        pinned::PinnedRuntime,
        resolve::{Choice, RuntimeRequest},
        sources,
        sources::listing::Listing,
        supplier::Supplier,
    },
};

/// After this many failed builds, older releases are not compiled in search of a stand-in.
const MAX_FAILED_BUILDS: usize = 2;

/// What to do with each possibility in turn.
pub trait Taker {
    type Taken;
    /// A way to skip the install of this version from this source.
    fn shortcut(&self, _version: &Version, _source: &str) -> Option<Self::Taken> {
        None
    }
    /// Fails with [`Unobtainable`] to go on to the next possibility.
    fn take(&self, pin: Pin) -> Result<Self::Taken>;
}

fn left_out(class: Class) -> anyhow::Error {
    Unobtainable(format!("--sources leaves out `{class}`")).into()
}

fn unavailable(reasons: &[(&str, String)]) -> Failure {
    let reasons: Vec<String> = reasons
        .iter()
        .map(|(source, reason)| format!("{source}: {reason}"))
        .collect();
    Failure::new(
        Status::Unavailable,
        if reasons.is_empty() {
            "it has no source for this platform".to_owned()
        } else {
            reasons.join("; ")
        },
    )
}

/// Why this version cannot work from this source in the mode wanted.
pub fn unsupported(
    supplier: &Supplier,
    request: &RuntimeRequest,
    version: &Version,
    source: &str,
) -> Option<Failure> {
    request
        .recipe(supplier, version, source, &Features::new())
        .unsupported
        .map(|reason| Failure::new(Status::Unsupported, reason))
}

/// The first possibility that `taker` takes, or why there is none.
pub fn obtain<T: Taker>(
    supplier: &Supplier,
    request: &RuntimeRequest,
    classes: &[Class],
    taker: &T,
) -> Result<Result<T::Taken, Failure>> {
    match &request.choice {
        Choice::Listed {
            listing,
            candidates,
        } => listed(supplier, request, listing, candidates, classes, taker),
        Choice::Pinned(snapshot) => pinned(supplier, request, snapshot, classes, taker),
        Choice::Local(build) => bail!(
            "{} is a local build, which has no source",
            build.path.display()
        ),
    }
}

/// The first of `candidates` that one of `classes` supplies, or why the very first could not be had.
fn listed<T: Taker>(
    supplier: &Supplier,
    request: &RuntimeRequest,
    listing: &Listing,
    candidates: &[Release],
    classes: &[Class],
    taker: &T,
) -> Result<Result<T::Taken, Failure>> {
    let runtime = &request.runtime;
    let (mut failure, mut failed_builds) = (None, 0);
    // The first thing that was on offer and yet did not arrive, which a success further on would hide.
    let mut mishap = None;
    for release in candidates {
        let refusal =
            |source: &Source| unsupported(supplier, request, &release.version, &source.name);
        let allowed: Vec<&Source> = runtime
            .spec
            .sources
            .iter()
            .filter(|source| classes.contains(&source.class))
            .collect();
        if let Some(taken) = allowed
            .iter()
            .find_map(|source| taker.shortcut(&release.version, &source.name))
        {
            return Ok(Ok(taken));
        }
        if let Some(refused) = allowed
            .iter()
            .map(|source| refusal(source))
            .collect::<Option<Vec<_>>>()
            .and_then(|mut all| all.pop())
        {
            // Nothing older will do better.
            return Ok(Err(failure.unwrap_or(refused)));
        }
        let mut reasons = Vec::new();
        for source in &runtime.spec.sources {
            let mut attempt = || match refusal(source) {
                Some(refused) => bail!(Unobtainable(refused.message)),
                None if !classes.contains(&source.class)
                    || (source.class == Class::Compile && failed_builds >= MAX_FAILED_BUILDS) =>
                {
                    Err(left_out(source.class))
                }
                None => {
                    let pin = sources::offer(
                        supplier,
                        runtime,
                        source,
                        listing,
                        release,
                        &supplier.machine,
                    )?;
                    check_offered(supplier, runtime, &pin)?;
                    taker.take(pin).inspect_err(|error| {
                        mishap.get_or_insert(format!(
                            "{} {} from {}: {error:#}",
                            runtime.name(),
                            release.version,
                            source.name
                        ));
                    })
                }
            };
            match obtainable(attempt())? {
                Ok(taken) => {
                    mishap.iter().for_each(|mishap| {
                        supplier
                            .workspace
                            .progress
                            .note(&format!("passed over {mishap}"))
                    });
                    return Ok(Ok(taken));
                }
                Err(reason) => reasons.push((source.name.as_str(), reason)),
            }
            failed_builds +=
                usize::from(source.class == Class::Compile && !supplier.policy.offline);
        }
        failure.get_or_insert_with(|| unavailable(&reasons));
    }
    Ok(Err(failure.unwrap_or_else(|| unavailable(&[]))))
}

/// The first of a snapshot's sources that one of `classes`, or the cache, supplies. An archive whose
/// digest is pinned and that cannot be had is an error: the replay would not be one.
fn pinned<T: Taker>(
    supplier: &Supplier,
    request: &RuntimeRequest,
    pinned: &PinnedRuntime,
    classes: &[Class],
    taker: &T,
) -> Result<Result<T::Taken, Failure>> {
    let version = Version::new(&pinned.version);
    let here = || {
        pinned
            .artifacts
            .iter()
            .filter(|artifact| artifact.platform == supplier.machine.platform)
    };
    let mut sources: Vec<&str> = here().map(|artifact| artifact.source.as_str()).collect();
    sources.dedup();
    if let Some(taken) = sources
        .iter()
        .find_map(|source| taker.shortcut(&version, source))
    {
        return Ok(Ok(taken));
    }
    let (mut reasons, mut lost) = (Vec::new(), false);
    for source in sources {
        let artifacts = here()
            .filter(|artifact| artifact.source == source)
            .map(|artifact| artifact.artifact())
            .collect();
        let class = request.runtime.source(source)?.class;
        let pin = Pin {
            version: version.clone(),
            released: pinned.released,
            source: source.to_owned(),
            artifacts,
            locked: true,
        };
        let allowed = classes.contains(&class) || is_cached(supplier, &request.runtime, &pin);
        lost |= allowed
            && pin
                .artifacts
                .iter()
                .all(|artifact| artifact.sha256.is_some());
        match obtainable(if allowed {
            taker.take(pin)
        } else {
            Err(left_out(class))
        })? {
            Ok(taken) => return Ok(Ok(taken)),
            Err(reason) => reasons.push((source, reason)),
        }
    }
    if lost {
        let reasons = unavailable(&reasons).message;
        bail!(
            "the snapshot's {}@{version} cannot be had ({reasons}). Replay from a bundle, leave it out with -r, or write a new snapshot with `wasmdig pin`",
            pinned.name
        );
    }
    let absent = || {
        Failure::new(
            Status::Unavailable,
            format!(
                "the snapshot has no build of it for {}",
                supplier.machine.platform
            ),
        )
    };
    Ok(Err(if reasons.is_empty() {
        pinned.failure.clone().unwrap_or_else(absent)
    } else {
        unavailable(&reasons)
    }))
}
