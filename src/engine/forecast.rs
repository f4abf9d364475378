//! What is known of a runtime before it is installed: where it would come from, and its recipe.

use anyhow::Result;

use super::provision::{InstallState, ResolvedRuntime, Shortcut, identity};
use crate::{
    model::{
        feature::{Features, ModuleKind},
        pin::Pin,
        version::Version,
    },
    runtime::{
        install::supply,
        recipe::{Case, Recipe},
        resolve::{Choice, RuntimeRequest},
        supplier::Supplier,
    },
};

/// Takes the first offer, since only installing would show that it does not start.
struct FirstOffer<'a> {
    supplier: &'a Supplier,
    request: &'a RuntimeRequest,
    shortcut: Shortcut<'a>,
}

impl supply::Taker for FirstOffer<'_> {
    type Taken = ResolvedRuntime;

    fn shortcut(&self, version: &Version, source: &str) -> Option<ResolvedRuntime> {
        ResolvedRuntime::stored(self.supplier, self.request, version, source, self.shortcut)
    }

    fn take(&self, pin: Pin) -> Result<ResolvedRuntime> {
        let Self {
            supplier, request, ..
        } = *self;
        let engine = identity(supplier, request, &pin.version, &pin.source, pin.released);
        Ok(ResolvedRuntime::new(
            request,
            engine,
            InstallState::Planned(pin.into()),
        ))
    }
}

impl ResolvedRuntime {
    /// What [`ResolvedRuntime::obtain`] would give. Only a local or a stored build has a digest.
    pub fn forecast(
        supplier: &Supplier,
        request: &RuntimeRequest,
        shortcut: Shortcut,
    ) -> Result<Self> {
        if matches!(request.choice, Choice::Local(_)) {
            return Self::install(supplier, request);
        }
        let taker = FirstOffer {
            supplier,
            request,
            shortcut,
        };
        let found = supply::obtain(supplier, request, request.classes(supplier), &taker)?;
        Ok(found.unwrap_or_else(|failure| Self::failed(supplier, request, failure)))
    }

    /// The recipe for the workload's kind of program. None if the runtime cannot be had, or cannot
    /// run that kind.
    pub fn workload_recipe(&self, supplier: &Supplier) -> Option<Recipe> {
        let case = Case {
            version: &self.identity.ordered_version(),
            machine: &supplier.machine,
            source: &self.identity.source,
            mode: &self.identity.mode,
        };
        let kinds = &self.request.programs.kinds;
        let kind = kinds.first().copied().unwrap_or(ModuleKind::Core);
        let recipe = self
            .request
            .runtime
            .recipe_for(case, kind, &Features::new());
        let has_failed = matches!(self.supply, InstallState::Failed(_));
        (!has_failed && recipe.unsupported.is_none()).then_some(recipe)
    }
}
