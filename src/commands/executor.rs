//! The few steps in which a dry run differs from a real one. Every decision is made by code that
//! the two share.

use anyhow::Result;

use crate::{
    engine::provision::{self, InstallState, ResolvedRuntime, Shortcut},
    measure::{
        context::MeasureContext,
        experiment::build_ahead,
        plan::{Assignment, Plan},
        planner::Planner,
    },
    model::record::Failure,
    runtime::{resolve::RuntimeRequest, supplier::Supplier},
    store::Db,
    suite::{module::Modules, workload::Workload},
};

#[derive(Clone, Copy)]
pub struct Executor<'a> {
    pub supplier: &'a Supplier,
    pub db: &'a Db,
    pub host: &'a str,
    /// Whether it must download, build and start nothing.
    pub is_dry: bool,
}

impl<'a> Executor<'a> {
    pub fn real(context: &'a MeasureContext) -> Self {
        Self {
            supplier: context.supplier,
            db: &context.db,
            host: &context.host.host,
            is_dry: false,
        }
    }

    pub fn dry(supplier: &'a Supplier, db: &'a Db, host: &'a str) -> Self {
        Self {
            supplier,
            db,
            host,
            is_dry: true,
        }
    }

    /// The modules that name the workload's series. A dry run only reads prebuilt ones, so it finds
    /// nothing stored for a suite that the user's own command builds.
    pub fn modules(&self, workload: &mut Workload) -> Result<Modules> {
        if self.is_dry && !workload.suite.is_prebuilt() {
            return Ok(Modules::new());
        }
        workload.may_fetch = !self.is_dry;
        build_ahead(self.supplier, workload)
    }

    pub fn install(&self, request: &RuntimeRequest) -> Result<ResolvedRuntime> {
        if self.is_dry {
            ResolvedRuntime::forecast(self.supplier, request, &|_| None)
        } else {
            ResolvedRuntime::install(self.supplier, request)
        }
    }

    /// A runtime for each request, and the errors of the installs that failed their verification.
    pub fn obtain_all(
        &self,
        requests: &[RuntimeRequest],
        shortcut: Shortcut,
    ) -> Result<(Vec<ResolvedRuntime>, Vec<anyhow::Error>)> {
        if !self.is_dry {
            return provision::obtain_all(self.supplier, requests, shortcut);
        }
        let forecast = |request| ResolvedRuntime::forecast(self.supplier, request, shortcut);
        let runtimes = requests.iter().map(forecast).collect::<Result<_>>()?;
        Ok((runtimes, Vec::new()))
    }

    /// Why a runtime cannot be had or started.
    pub fn failure_of(&self, runtime: &ResolvedRuntime) -> Result<Option<Failure>> {
        Ok(match &runtime.supply {
            InstallState::Failed(failure) => Some(failure.clone()),
            _ if self.is_dry => None,
            _ => runtime.engine(self.supplier)?.err(),
        })
    }

    /// Has the next plan ask an engine again about whatever it has refused.
    pub fn forget_refusals(&self, runtime: &ResolvedRuntime) -> Result<()> {
        if !self.is_dry
            && let Ok(engine) = runtime.engine(self.supplier)?
        {
            engine.forget_refusals(&self.supplier.workspace)?;
        }
        Ok(())
    }

    pub fn plan(&self, planner: &Planner, assignments: Vec<Assignment>) -> Result<Plan> {
        if self.is_dry {
            planner.outline(assignments)
        } else {
            planner.plan(assignments)
        }
    }
}
