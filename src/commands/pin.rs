//! `pin`: installing and building a selection, and writing its snapshot and bundle.

use std::path::Path;

use anyhow::Result;

use crate::{
    measure::experiment::Experiment,
    runtime::supplier::Supplier,
    snapshot::{format::Snapshot, pin},
    sys::{files, host},
};

pub fn write(
    supplier: &Supplier,
    experiment: &mut Experiment,
    output: &Path,
    bundle: Option<&Path>,
    timing_lock: &Path,
) -> Result<Snapshot> {
    // Building uses every core, which would spoil the timing of another wasmdig.
    let _lock = host::claim(timing_lock, &*supplier.workspace.progress)?;
    let folder = output.with_file_name("");
    let pinned = pin::pin(supplier, experiment, &folder, bundle.is_some())?;
    if let Some(bundle) = bundle {
        pinned.bundle(supplier, &experiment.workload, bundle)?;
    }
    files::replace_with(output, pinned.snapshot.to_text()?.as_bytes())?;
    let benchmarks = &experiment.workload.benchmarks;
    if benchmarks.iter().any(|one| one.dirs().next().is_some()) {
        let warning =
            "the contents of preopened folders are not pinned; keep them beside the snapshot";
        supplier.workspace.progress.warn(warning);
    }
    Ok(pinned.snapshot)
}
