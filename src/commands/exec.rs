//! `exec`: one module on one runtime, with nothing timed or stored.

use std::{path::Path, time::Duration};

use anyhow::{Result, anyhow};

use crate::{
    engine::{launch::Guest, provision::ResolvedRuntime},
    model::record::Failure,
    runtime::{programs::Programs, resolve::RuntimeRequest, supplier::Supplier},
    suite::{adapt::Adaptation, manifest::Blob, module, script},
    sys::process,
};

/// Replaces this process with the runtime, and so returns only with an error.
pub fn exec(
    supplier: &Supplier,
    request: &RuntimeRequest,
    file: &Path,
    adaptation: Adaptation,
    guest: &Guest,
) -> Result<()> {
    let workspace = &supplier.workspace;
    let blob = Blob::at(file.to_owned())?;
    let name = &file.display().to_string();
    let module = if script::is_script(file) {
        let source = script::Source {
            name,
            blob: &blob.packed()?,
            adaptation,
            packages: &[],
        };
        script::load(&workspace.cache, None, &source)?
    } else {
        module::load_adapted(workspace, name, &blob, adaptation)?
    };
    let programs = Programs {
        kinds: [module.facts.kind].into(),
        ..Programs::default()
    };
    let runtime = ResolvedRuntime::install(supplier, &request.to_run(&programs))?;
    let refused =
        |failure: Failure| anyhow!("{} cannot run it: {failure}", runtime.identity.label());
    let engine = runtime.engine(supplier)?.map_err(refused)?;
    let prepared = engine.ready(workspace, &module, guest)?.map_err(refused)?;
    let scratch = workspace.cache.stage()?;
    let job = prepared
        .launch
        .job(workspace, guest, scratch.path(), Duration::MAX)?;
    workspace.cache.each_lock(process::keep_across_exec);
    Err(job.exec())
}
