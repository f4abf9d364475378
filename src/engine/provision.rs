//! From a want to an installed runtime with an identity, or to the reason that there is none.

use std::sync::OnceLock;

use anyhow::Result;

use super::Engine;
use crate::{
    engine,
    model::{
        date::Date,
        pin::{Class, LOCAL, Pin, obtainable},
        record::{Failure, Identity, Status},
        version::Version,
    },
    runtime::{
        context::Context,
        install,
        install::{Install, supply},
        recipe::Case,
        resolve::{Choice, Want},
    },
    sys::parallel,
};

pub enum Supply {
    Installed(Box<Install>),
    /// Its results are stored, so it was not installed.
    Stored,
    Failed(Failure),
}

/// What came of a want.
pub struct Entrant {
    pub want: Want,
    pub identity: Identity,
    pub supply: Supply,
    engine: OnceLock<Result<Engine, Failure>>,
}

/// Finds a stored build that is like this one in all but its digest.
pub type Shortcut<'a> = &'a (dyn Fn(&Identity) -> Option<Identity> + Sync);

/// An identity with no digest yet.
pub fn identity(
    context: &Context,
    want: &Want,
    version: &Version,
    source: &str,
    released: Option<Date>,
) -> Identity {
    let case = Case {
        version,
        machine: &context.machine,
        source,
        mode: &want.mode,
    };
    let recipe = if source == Identity::NO_SOURCE {
        String::new()
    } else {
        engine::recipe_id(context, &want.runtime, case)
    };
    let (runtime, mode) = (want.runtime.name().to_owned(), want.mode.clone());
    Identity {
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
    context: &'a Context,
    want: &'a Want,
    shortcut: Shortcut<'a>,
}

impl supply::Taker for Installer<'_> {
    type Taken = (Identity, Supply);

    fn shortcut(&self, version: &Version, source: &str) -> Option<Self::Taken> {
        (self.shortcut)(&identity(self.context, self.want, version, source, None))
            .map(|stored| (stored, Supply::Stored))
    }

    fn take(&self, pin: Pin) -> Result<Self::Taken> {
        let install = install::install(self.context, &self.want.runtime, &pin)?;
        let known = identity(
            self.context,
            self.want,
            &pin.version,
            &pin.source,
            pin.released,
        );
        Ok((
            Identity {
                sha256: Some(install.sha256.clone()),
                ..known
            },
            Supply::Installed(install.into()),
        ))
    }
}

impl Entrant {
    fn new(want: &Want, (identity, supply): (Identity, Supply)) -> Self {
        Self {
            want: want.clone(),
            identity,
            supply,
            engine: OnceLock::new(),
        }
    }

    fn failed(context: &Context, want: &Want, failure: Failure) -> Self {
        let (version, released) = want.first_choice();
        Self::new(
            want,
            (
                identity(context, want, &version, Identity::NO_SOURCE, released),
                Supply::Failed(failure),
            ),
        )
    }

    pub fn obtain(context: &Context, want: &Want, shortcut: Shortcut) -> Result<Self> {
        let supplied = match &want.choice {
            Choice::Local(build) => {
                let install = install::local(context, &want.runtime, build)?;
                let known = identity(context, want, &Version::label(&build.label), LOCAL, None);
                Ok((
                    Identity {
                        sha256: Some(install.sha256.clone()),
                        ..known
                    },
                    Supply::Installed(install.into()),
                ))
            }
            _ => supply::meet(
                context,
                want,
                &context.policy.classes,
                &Installer {
                    context,
                    want,
                    shortcut,
                },
            )?,
        };
        let entrant = supplied.map_or_else(
            |failure| Self::failed(context, want, failure),
            |found| Self::new(want, found),
        );
        if let Some(asked) = entrant.stands_for() {
            let Identity {
                runtime, version, ..
            } = &entrant.identity;
            context.workspace.progress.note(&format!(
                "{runtime} {version} stands in for {asked}, which cannot be had"
            ));
        }
        Ok(entrant)
    }

    /// The version that was wanted, if this is another.
    pub fn stands_for(&self) -> Option<&str> {
        self.want
            .wanted()
            .filter(|wanted| *wanted != self.identity.version)
    }

    /// Installs it, whether or not its results are stored.
    pub fn install(context: &Context, want: &Want) -> Result<Self> {
        Self::obtain(context, want, &|_| None)
    }

    pub fn installed(&self) -> Result<&Install, Failure> {
        match &self.supply {
            Supply::Installed(install) => Ok(install),
            Supply::Failed(failure) => Err(failure.clone()),
            Supply::Stored => Err(Failure::new(Status::Unavailable, "it was not installed")),
        }
    }

    fn start(&self, context: &Context) -> Result<Result<Engine, Failure>> {
        let install = match self.installed() {
            Ok(install) => install,
            Err(failure) => return Ok(Err(failure)),
        };
        if let Some(refused) = supply::unsupported(
            context,
            &self.want,
            &self.identity.ordered_version(),
            &self.identity.source,
        ) {
            return Ok(Err(refused));
        }
        Ok(
            match obtainable(Engine::new(
                context,
                &self.want.runtime,
                self.identity.clone(),
                install,
            ))? {
                Ok(engine) => engine
                    .start_failure(&context.workspace)?
                    .map_or(Ok(engine), Err),
                Err(reason) => Err(Failure::new(Status::CannotStart, reason)),
            },
        )
    }

    /// Its engine, once that has run the smallest module.
    pub fn engine(&self, context: &Context) -> Result<Result<&Engine, Failure>> {
        if self.engine.get().is_none() {
            self.engine.set(self.start(context)?).ok();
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
    context: &Context,
    wants: &[Want],
    shortcut: Shortcut,
) -> Result<(Vec<Entrant>, Vec<anyhow::Error>)> {
    // Cargo already uses every core.
    let threads = if context.policy.classes.contains(&Class::Compile) {
        1
    } else {
        4
    };
    let attempts = parallel::try_map(wants, threads, |want| {
        match (Entrant::obtain(context, want, shortcut), &want.choice) {
            (Ok(entrant), _) => Ok((entrant, None)),
            (Err(error), Choice::Listed { .. }) => Ok((
                Entrant::failed(
                    context,
                    want,
                    Failure::new(Status::Unavailable, format!("{error:#}")),
                ),
                Some(error),
            )),
            (Err(error), _) => Err(error),
        }
    })?;
    let (entrants, errors): (Vec<_>, Vec<_>) = attempts.into_iter().unzip();
    Ok((entrants, errors.into_iter().flatten().collect()))
}
