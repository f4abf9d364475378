//! From a request to an installed runtime that starts, or to the reason that there is none.

use std::{cell::RefCell, sync::OnceLock};

use anyhow::{Result, bail};

use super::{Engine, loader};
use crate::{
    model::{
        date::Date,
        pin::{LOCAL, Pin, Unobtainable},
        record::{EngineIdentity, Failure, Status},
        version::Version,
    },
    runtime::{
        install::{
            self, Install,
            supply::{self, DoesNotStart},
        },
        recipe::Case,
        resolve::{Choice, RuntimeRequest},
        supplier::Supplier,
    },
    sys::{files, parallel},
};

const PARALLEL_INSTALLS: usize = 4;

pub enum InstallState {
    Installed(Box<Install>),
    /// Its results are stored, so it was not installed.
    Stored,
    /// A dry run found this offer, and did not install it.
    Planned(Box<Pin>),
    Failed(Failure),
}

/// What came of a request.
pub struct ResolvedRuntime {
    pub request: RuntimeRequest,
    pub identity: EngineIdentity,
    pub supply: InstallState,
    /// Why the version that this one stands in for did not start, if it could be installed.
    pub failure_of_wanted: Option<Failure>,
    startup: OnceLock<Startup>,
}

/// What came of trying to start a runtime.
enum Startup {
    Started(Box<Engine>),
    /// This build fails on this machine, so another build may do better.
    BuildFails(Failure),
    /// It could not be tried, as when a tool that its recipe needs is missing.
    NotTried(Failure),
}

/// Finds a stored build that is like this one in all but its digest.
pub type Shortcut<'a> = &'a (dyn Fn(&EngineIdentity) -> Option<EngineIdentity> + Sync);

/// An identity with no digest yet.
pub fn identity(
    supplier: &Supplier,
    request: &RuntimeRequest,
    version: &Version,
    source: &str,
    released: Option<Date>,
) -> EngineIdentity {
    let case = Case {
        version,
        machine: &supplier.machine,
        source,
        mode: &request.mode,
    };
    let recipe = if source == EngineIdentity::NO_SOURCE {
        String::new()
    } else {
        super::recipe_id(supplier, request, case)
    };
    EngineIdentity {
        runtime: request.runtime.name().to_owned(),
        version: version.to_string(),
        mode: request.mode.clone(),
        source: source.to_owned(),
        sha256: None,
        recipe,
        released,
    }
}

/// Installs each possibility in turn, and takes the first that starts.
struct Installer<'a> {
    supplier: &'a Supplier,
    request: &'a RuntimeRequest,
    shortcut: Shortcut<'a>,
    first_not_starting: RefCell<Option<ResolvedRuntime>>,
}

impl supply::Taker for Installer<'_> {
    type Taken = ResolvedRuntime;

    fn shortcut(&self, version: &Version, source: &str) -> Option<ResolvedRuntime> {
        ResolvedRuntime::stored(self.supplier, self.request, version, source, self.shortcut)
    }

    fn take(&self, pin: Pin) -> Result<ResolvedRuntime> {
        let Self {
            supplier, request, ..
        } = *self;
        let install = install::install(supplier, &request.runtime, &pin)?;
        let identity = identity(supplier, request, &pin.version, &pin.source, pin.released);
        let root = install.root.clone();
        let resolved = ResolvedRuntime::of_install(request, identity, install);
        let Startup::BuildFails(failure) = resolved.startup(supplier)? else {
            return Ok(resolved);
        };
        let reason = DoesNotStart {
            message: failure.message.clone(),
            missing_library: loader::missing_library(&failure.message),
            size_bytes: files::size(&root),
        };
        self.first_not_starting.borrow_mut().get_or_insert(resolved);
        bail!(reason)
    }
}

impl ResolvedRuntime {
    pub(super) fn new(
        request: &RuntimeRequest,
        identity: EngineIdentity,
        supply: InstallState,
    ) -> Self {
        Self {
            request: request.clone(),
            identity,
            supply,
            failure_of_wanted: None,
            startup: OnceLock::new(),
        }
    }

    fn of_install(request: &RuntimeRequest, identity: EngineIdentity, install: Install) -> Self {
        let identity = EngineIdentity {
            sha256: Some(install.sha256.clone()),
            ..identity
        };
        Self::new(request, identity, InstallState::Installed(install.into()))
    }

    /// The build of a version that need not be installed, if `shortcut` knows of one.
    pub(super) fn stored(
        supplier: &Supplier,
        request: &RuntimeRequest,
        version: &Version,
        source: &str,
        shortcut: Shortcut,
    ) -> Option<Self> {
        let stored = shortcut(&identity(supplier, request, version, source, None))?;
        Some(Self::new(request, stored, InstallState::Stored))
    }

    pub(super) fn failed(supplier: &Supplier, request: &RuntimeRequest, failure: Failure) -> Self {
        let (version, released) = request.first_choice();
        let source = EngineIdentity::NO_SOURCE;
        let identity = identity(supplier, request, &version, source, released);
        Self::new(request, identity, InstallState::Failed(failure))
    }

    /// The first build that starts. If none does, the wanted version's build is kept all the same,
    /// so that its failure is stored under its own name.
    fn search(supplier: &Supplier, request: &RuntimeRequest, shortcut: Shortcut) -> Result<Self> {
        let installer = Installer {
            supplier,
            request,
            shortcut,
            first_not_starting: RefCell::default(),
        };
        let found = supply::obtain(supplier, request, request.classes(supplier), &installer)?;
        let is_pinned = matches!(request.choice, Choice::Pinned(_));
        let not_starting = installer.first_not_starting.take();
        let wanted = not_starting.filter(|resolved| is_pinned || resolved.stands_for().is_none());
        Ok(match (found, wanted) {
            (Ok(taken), Some(wanted)) if taken.stands_for().is_some() => Self {
                failure_of_wanted: wanted.engine(supplier)?.err(),
                ..taken
            },
            (Ok(taken), _) | (Err(_), Some(taken)) => taken,
            (Err(failure), None) => Self::failed(supplier, request, failure),
        })
    }

    pub fn obtain(
        supplier: &Supplier,
        request: &RuntimeRequest,
        shortcut: Shortcut,
    ) -> Result<Self> {
        let resolved = if let Choice::Local(build) = &request.choice {
            let install = install::local(supplier, &request.runtime, build)?;
            let identity = identity(
                supplier,
                request,
                &Version::label(&build.label),
                LOCAL,
                None,
            );
            Self::of_install(request, identity, install)
        } else {
            Self::search(supplier, request, shortcut)?
        };
        if let Some(wanted) = resolved.stands_for() {
            let EngineIdentity {
                runtime, version, ..
            } = &resolved.identity;
            supplier.workspace.progress.note(&format!(
                "{runtime} {version} stands in for {wanted}, which cannot be had"
            ));
        }
        Ok(resolved)
    }

    /// The version that was wanted, if this is another.
    pub fn stands_for(&self) -> Option<&str> {
        let wanted = self.request.wanted();
        wanted.filter(|wanted| *wanted != self.identity.version)
    }

    /// Installs it, whether or not its results are stored.
    pub fn install(supplier: &Supplier, request: &RuntimeRequest) -> Result<Self> {
        Self::obtain(supplier, request, &|_| None)
    }

    pub fn installed(&self) -> Result<&Install, Failure> {
        match &self.supply {
            InstallState::Installed(install) => Ok(install),
            InstallState::Failed(failure) => Err(failure.clone()),
            InstallState::Stored | InstallState::Planned(_) => {
                Err(Failure::new(Status::Unavailable, "it was not installed"))
            }
        }
    }

    fn start(&self, supplier: &Supplier) -> Result<Startup> {
        let Self {
            request, identity, ..
        } = self;
        let install = match self.installed() {
            Ok(install) => install,
            Err(failure) => return Ok(Startup::NotTried(failure)),
        };
        let version = identity.ordered_version();
        if let Some(refusal) = supply::unsupported(supplier, request, &version, &identity.source) {
            return Ok(Startup::NotTried(refusal));
        }
        let engine = match Engine::new(supplier, request, identity.clone(), install) {
            Ok(engine) => engine,
            Err(error) if error.is::<Unobtainable>() => {
                let failure = Failure::new(Status::CannotStart, format!("{error:#}"));
                return Ok(Startup::NotTried(failure));
            }
            Err(error) => return Err(error),
        };
        Ok(match engine.start_failure(&supplier.workspace)? {
            Some(failure) => Startup::BuildFails(failure),
            None => Startup::Started(engine.into()),
        })
    }

    fn startup(&self, supplier: &Supplier) -> Result<&Startup> {
        if let Some(startup) = self.startup.get() {
            return Ok(startup);
        }
        let startup = self.start(supplier)?;
        Ok(self.startup.get_or_init(|| startup))
    }

    /// Its engine, once that has run the smallest module.
    pub fn engine(&self, supplier: &Supplier) -> Result<Result<&Engine, Failure>> {
        Ok(match self.startup(supplier)? {
            Startup::Started(engine) => Ok(engine),
            Startup::BuildFails(failure) | Startup::NotTried(failure) => Err(failure.clone()),
        })
    }
}

/// Obtains all the requests side by side. One that fails its verification is unavailable, and its
/// error is handed back, to be reported once the others are done. An error in a snapshot's runtime
/// stops everything.
pub fn obtain_all(
    supplier: &Supplier,
    requests: &[RuntimeRequest],
    shortcut: Shortcut,
) -> Result<(Vec<ResolvedRuntime>, Vec<anyhow::Error>)> {
    // A compiler already uses every core.
    let compiles = requests.iter().any(|one| one.may_compile(supplier));
    let threads = if compiles { 1 } else { PARALLEL_INSTALLS };
    let obtain =
        |request: &RuntimeRequest| match ResolvedRuntime::obtain(supplier, request, shortcut) {
            Ok(resolved) => Ok((resolved, None)),
            Err(error) if matches!(request.choice, Choice::Listed { .. }) => {
                let failure = Failure::new(Status::Unavailable, format!("{error:#}"));
                Ok((
                    ResolvedRuntime::failed(supplier, request, failure),
                    Some(error),
                ))
            }
            Err(error) => Err(error),
        };
    let attempts = parallel::try_map(requests, threads, obtain)?;
    let (resolved, errors): (Vec<_>, Vec<_>) = attempts.into_iter().unzip();
    Ok((resolved, errors.into_iter().flatten().collect()))
}
