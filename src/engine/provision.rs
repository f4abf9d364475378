//! From a want to an installed runtime with an identity, or to the reason that there is none.

use std::sync::OnceLock;

use anyhow::Result;

use super::Engine;
use crate::{
    engine,
    model::{
        date::Date,
        pin::{Class, LOCAL, Pin, obtainable},
        record::{EngineIdentity, Failure, Status},
        version::Version,
    },
    runtime::{
        install,
        install::{Install, supply},
        recipe::Case,
        resolve::{Choice, RuntimeRequest},
        supplier::Supplier,
    },
    sys::parallel,
};

pub enum InstallState {
    Installed(Box<Install>),
    /// Its results are stored, so it was not installed.
    Stored,
    Failed(Failure),
}

/// What came of a want.
pub struct ResolvedRuntime {
    pub request: RuntimeRequest,
    pub identity: EngineIdentity,
    pub supply: InstallState,
    engine: OnceLock<Result<Engine, Failure>>,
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
        engine::recipe_id(supplier, &request.runtime, case)
    };
    let (runtime, mode) = (request.runtime.name().to_owned(), request.mode.clone());
    EngineIdentity {
        runtime,
        version: version.to_string(),
        mode,
        source: source.to_owned(),
        sha256: None,
        recipe,
        released,
    }
}

struct Installer<'a> {
    supplier: &'a Supplier,
    request: &'a RuntimeRequest,
    shortcut: Shortcut<'a>,
}

impl supply::Taker for Installer<'_> {
    type Taken = (EngineIdentity, InstallState);

    fn shortcut(&self, version: &Version, source: &str) -> Option<Self::Taken> {
        (self.shortcut)(&identity(
            self.supplier,
            self.request,
            version,
            source,
            None,
        ))
        .map(|stored| (stored, InstallState::Stored))
    }

    fn take(&self, pin: Pin) -> Result<Self::Taken> {
        let install = install::install(self.supplier, &self.request.runtime, &pin)?;
        let known = identity(
            self.supplier,
            self.request,
            &pin.version,
            &pin.source,
            pin.released,
        );
        Ok((
            EngineIdentity {
                sha256: Some(install.sha256.clone()),
                ..known
            },
            InstallState::Installed(install.into()),
        ))
    }
}

impl ResolvedRuntime {
    fn new(request: &RuntimeRequest, (identity, supply): (EngineIdentity, InstallState)) -> Self {
        Self {
            request: request.clone(),
            identity,
            supply,
            engine: OnceLock::new(),
        }
    }

    fn failed(supplier: &Supplier, request: &RuntimeRequest, failure: Failure) -> Self {
        let (version, released) = request.first_choice();
        Self::new(
            request,
            (
                identity(
                    supplier,
                    request,
                    &version,
                    EngineIdentity::NO_SOURCE,
                    released,
                ),
                InstallState::Failed(failure),
            ),
        )
    }

    pub fn obtain(
        supplier: &Supplier,
        request: &RuntimeRequest,
        shortcut: Shortcut,
    ) -> Result<Self> {
        let supplied = match &request.choice {
            Choice::Local(build) => {
                let install = install::local(supplier, &request.runtime, build)?;
                let known = identity(
                    supplier,
                    request,
                    &Version::label(&build.label),
                    LOCAL,
                    None,
                );
                Ok((
                    EngineIdentity {
                        sha256: Some(install.sha256.clone()),
                        ..known
                    },
                    InstallState::Installed(install.into()),
                ))
            }
            _ => supply::obtain(
                supplier,
                request,
                &supplier.policy.classes,
                &Installer {
                    supplier,
                    request,
                    shortcut,
                },
            )?,
        };
        let resolved = supplied.map_or_else(
            |failure| Self::failed(supplier, request, failure),
            |found| Self::new(request, found),
        );
        if let Some(asked) = resolved.stands_for() {
            let EngineIdentity {
                runtime, version, ..
            } = &resolved.identity;
            supplier.workspace.progress.note(&format!(
                "{runtime} {version} stands in for {asked}, which cannot be had"
            ));
        }
        Ok(resolved)
    }

    /// The version that was wanted, if this is another.
    pub fn stands_for(&self) -> Option<&str> {
        self.request
            .wanted()
            .filter(|wanted| *wanted != self.identity.version)
    }

    /// Installs it, whether or not its results are stored.
    pub fn install(supplier: &Supplier, request: &RuntimeRequest) -> Result<Self> {
        Self::obtain(supplier, request, &|_| None)
    }

    pub fn installed(&self) -> Result<&Install, Failure> {
        match &self.supply {
            InstallState::Installed(install) => Ok(install),
            InstallState::Failed(failure) => Err(failure.clone()),
            InstallState::Stored => Err(Failure::new(Status::Unavailable, "it was not installed")),
        }
    }

    fn start(&self, supplier: &Supplier) -> Result<Result<Engine, Failure>> {
        let install = match self.installed() {
            Ok(install) => install,
            Err(failure) => return Ok(Err(failure)),
        };
        if let Some(refused) = supply::unsupported(
            supplier,
            &self.request,
            &self.identity.ordered_version(),
            &self.identity.source,
        ) {
            return Ok(Err(refused));
        }
        Ok(
            match obtainable(Engine::new(
                supplier,
                &self.request.runtime,
                self.identity.clone(),
                install,
            ))? {
                Ok(engine) => engine
                    .start_failure(&supplier.workspace)?
                    .map_or(Ok(engine), Err),
                Err(reason) => Err(Failure::new(Status::CannotStart, reason)),
            },
        )
    }

    /// Its engine, once that has run the smallest module.
    pub fn engine(&self, supplier: &Supplier) -> Result<Result<&Engine, Failure>> {
        if self.engine.get().is_none() {
            self.engine.set(self.start(supplier)?).ok();
        }
        Ok(self
            .engine
            .get()
            .expect("set just above")
            .as_ref()
            .map_err(Failure::clone))
    }
}

/// Obtains all the wants side by side. One that fails its verification is unavailable, and its
/// error is handed back to be reported once the others are done; a snapshot's stops everything.
pub fn obtain_all(
    supplier: &Supplier,
    requests: &[RuntimeRequest],
    shortcut: Shortcut,
) -> Result<(Vec<ResolvedRuntime>, Vec<anyhow::Error>)> {
    // Cargo already uses every core.
    let threads = if supplier.policy.classes.contains(&Class::Compile) {
        1
    } else {
        4
    };
    let attempts = parallel::try_map(requests, threads, |request| {
        match (
            ResolvedRuntime::obtain(supplier, request, shortcut),
            &request.choice,
        ) {
            (Ok(resolved), _) => Ok((resolved, None)),
            (Err(error), Choice::Listed { .. }) => Ok((
                ResolvedRuntime::failed(
                    supplier,
                    request,
                    Failure::new(Status::Unavailable, format!("{error:#}")),
                ),
                Some(error),
            )),
            (Err(error), _) => Err(error),
        }
    })?;
    let (resolved_runtimes, errors): (Vec<_>, Vec<_>) = attempts.into_iter().unzip();
    Ok((resolved_runtimes, errors.into_iter().flatten().collect()))
}
