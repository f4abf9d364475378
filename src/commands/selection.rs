//! From what the user selected, or a snapshot pins, to a workload, its settings and an experiment.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;

use crate::{
    manifest::text::{FORMAT, Text},
    measure::{context::Settings, experiment::Experiment},
    model::{
        measure::Measure,
        record::Method,
        selection::{RuntimeSpec, Shard},
    },
    runtime::{install::toolchain, resolve::RuntimeRequest, supplier::Supplier},
    snapshot::{replay::Replay, workloads::OF_MODULES},
    suite::{
        manifest::{Folder, Suite},
        spec::{BenchmarkTable, SuiteTable},
        workload::{Filter, Workload},
    },
    sys::redact::has_private_path,
};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// The last `count` parts of a path, without its extension.
fn path_end(path: &Path, count: usize) -> String {
    let path = path.with_extension("");
    let skipped = path.iter().count().saturating_sub(count);
    let end: PathBuf = path.iter().skip(skipped).collect();
    end.to_string_lossy().into_owned()
}

/// A module is named by its file, or by as much of its path as tells it from the others. A private
/// path's folders are not shown, so a number does that. None if a path comes twice.
pub fn module_names(paths: &[PathBuf]) -> Option<Vec<String>> {
    let ends = |count| -> Vec<String> { paths.iter().map(|path| path_end(path, count)).collect() };
    let are_distinct =
        |names: &Vec<String>| names.iter().collect::<BTreeSet<_>>().len() == names.len();
    let names = (1..32).map(ends).find(are_distinct)?;
    let is_private = |path: &PathBuf| has_private_path(&path.to_string_lossy());
    if names == ends(1) || !paths.iter().any(is_private) {
        return Some(names);
    }
    let numbered = ends(1).into_iter().zip(1..);
    Some(
        numbered
            .map(|(name, place)| format!("{name}-{place}"))
            .collect(),
    )
}

/// The suite whose manifest would hold just these benchmarks.
pub fn suite_of_modules(benchmarks: BTreeMap<String, BenchmarkTable>) -> Result<Suite> {
    let names: Vec<&str> = benchmarks.keys().map(String::as_str).collect();
    let spec = SuiteTable {
        format: FORMAT,
        name: names.join("+"),
        benchmark: benchmarks,
        ..SuiteTable::default()
    };
    let text = Text::new(OF_MODULES.to_owned(), toml::to_string(&spec)?);
    Suite::load(text, &Folder::Disk(PathBuf::new()), PathBuf::new())
}

pub fn workload(supplier: &Supplier, suite: Suite, filter: &Filter) -> Result<Workload> {
    let zig_version = toolchain::zig_version(supplier);
    Workload::new(
        &supplier.catalog.library,
        zig_version,
        suite,
        filter,
        &supplier.workspace.own_files,
    )
}

/// The settings that hold where no flag says otherwise.
pub fn usual_settings(workload: &Workload) -> Settings {
    Settings {
        measures: Vec::new(),
        measure: Measure::Time,
        purpose: None,
        rounds: workload.default_rounds(),
        rounds_in_turns: None,
        precision: None,
        may_end_early: true,
        placements: None,
        is_watched: false,
        jobs: None,
        method: None,
        timeout: DEFAULT_TIMEOUT,
        seed: None,
        copies: 1,
        shard: Shard::WHOLE,
        snapshot: None,
        again: false,
    }
}

pub fn pinned_settings(replay: &Replay, workload: &Workload) -> Result<Settings> {
    let pinned = &replay.snapshot.settings;
    Ok(Settings {
        measures: pinned.measures.clone(),
        rounds: pinned.rounds.into(),
        precision: pinned.precision,
        placements: pinned.placements.map(u32::from),
        // Snapshots from before there were turns name no method.
        method: pinned.method.or(Some(Method::Sequential)),
        timeout: Duration::from_secs_f64(pinned.timeout_s),
        seed: Some(pinned.seed),
        copies: pinned.copies.into(),
        snapshot: Some(replay.snapshot.id()?),
        ..usual_settings(workload)
    })
}

/// A `reference` that is not among the `requests` is added to them.
pub fn experiment(
    workload: Workload,
    mut requests: Vec<RuntimeRequest>,
    mut reference: Option<RuntimeRequest>,
    settings: Settings,
) -> Experiment {
    if let Some(reference) = &mut reference {
        reference.dates.clear();
        let is_reference = |other: &RuntimeRequest| {
            other.runtime.name() == reference.runtime.name()
                && other.mode == reference.mode
                && other.first_choice() == reference.first_choice()
        };
        if !requests.iter().any(is_reference) {
            requests.insert(0, reference.clone());
        }
    }
    Experiment {
        workload,
        requests,
        reference,
        settings,
    }
}

/// A snapshot's experiment, on the runtimes that fit one of `only`, or on all of them.
pub fn replayed(
    supplier: &Supplier,
    replay: &Replay,
    workload: Workload,
    only: &[RuntimeSpec],
    reference: Option<RuntimeSpec>,
    settings: Settings,
) -> Result<Experiment> {
    let pinned_reference = replay.snapshot.settings.reference.as_deref();
    let reference = match reference.or(pinned_reference.map(str::parse).transpose()?) {
        Some(spec) => Some(replay.requests(supplier, &[spec])?.remove(0)),
        None => None,
    };
    Ok(Experiment {
        workload,
        requests: replay.requests(supplier, only)?,
        reference,
        settings,
    })
}
