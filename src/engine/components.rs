//! What an engine needs for components beyond what it needs for core modules. None of it is looked
//! for, or enters an identity, unless the command's workload has a component.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::{Engine, failure::Attempt, launch::Listen, machine_value};
use crate::{
    manifest::template::Vars,
    model::{
        digest::Sha256,
        feature::ModuleKind,
        pin::obtainable,
        record::{Failure, Status},
    },
    runtime::{
        manifest::Runtime,
        programs::Programs,
        recipe::{Case, Recipe},
        supplier::Supplier,
    },
    suite::{componentize, module::Module},
};

const ADAPTER_CAVEAT: &str = "\
    The component is a preview 1 module behind the preview 1 adapter, so its figures include the \
    adapter's work. A program written for WASI 0.2 itself may be faster";

/// For each kind of component in the workload, the engine's placeholders, or why it lacks some.
pub(super) type ComponentVars = BTreeMap<ModuleKind, Result<Vars, Failure>>;

/// What an engine's recipe id gains in this command's workload, such as `+jco0.25.0+DIGEST`.
pub(super) fn id_suffix(programs: &Programs, runtime: &Runtime, case: Case) -> String {
    let mut suffix = String::new();
    for kind in programs.component_kinds() {
        for (name, tool) in runtime.tools_for(case, kind) {
            suffix += &format!("+{name}{}", tool.version());
        }
        if runtime.offers(case, kind) {
            // The adapter is in no suite's identity, and yet decides what `wasip2` measures.
            let parts = (
                runtime.kind_digest(case, kind),
                componentize::adapter_digest(),
            );
            suffix += &format!("+{}", Sha256::of_value(&parts).short());
        }
    }
    suffix
}

fn vars_for(
    supplier: &Supplier,
    runtime: &Runtime,
    case: Case,
    kind: ModuleKind,
    mut vars: Vars,
) -> Result<Vars> {
    for name in runtime.placeholders_for(case, kind) {
        let value = machine_value(supplier, runtime, name)
            .with_context(|| format!("{} needs {name}, which cannot be had", kind.phrase()))?;
        if let Some(value) = value {
            vars = vars.with(name, value);
        }
    }
    Ok(Listen::NOWHERE.add_to(vars))
}

/// Installs what the workload's components need. What cannot be had fails only those components.
pub(super) fn provide(
    supplier: &Supplier,
    programs: &Programs,
    runtime: &Runtime,
    case: Case,
    vars: &Vars,
) -> Result<ComponentVars> {
    let mut all = ComponentVars::new();
    for kind in programs.component_kinds() {
        let found = obtainable(vars_for(supplier, runtime, case, kind, vars.clone()))?;
        let unavailable = |reason| Failure::new(Status::Unavailable, reason);
        all.insert(kind, found.map_err(unavailable));
    }
    Ok(all)
}

impl Engine {
    /// The placeholders that are the same for every module of this kind.
    pub(super) fn vars_of(&self, kind: ModuleKind) -> Attempt<Vars> {
        if !kind.is_component() {
            return Ok(Ok(self.vars.clone()));
        }
        self.component_vars.get(&kind).cloned().with_context(|| {
            format!(
                "the build made {} where a core module was expected; build it with the suite's \
                 [build] `command`, or give it with --module",
                kind.phrase()
            )
        })
    }

    /// What stands between a component's figures and the runtime's own WASI.
    pub(super) fn component_caveats(&self, recipe: &Recipe, module: &Module) -> Vec<String> {
        let tools = self.runtime.tools_of(recipe).into_values();
        let mut caveats: Vec<String> = tools.filter_map(|tool| tool.caveat()).collect();
        if module.facts.is_adapted {
            caveats.push(ADAPTER_CAVEAT.to_owned());
        }
        caveats
    }
}
