//! `pin`: installing and building a selection, and writing its snapshot and bundle.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use anyhow::{Result, ensure};

use crate::{
    measure::experiment::Experiment,
    model::names::some_of,
    runtime::supplier::Supplier,
    snapshot::{format::Snapshot, own::OwnSnapshots, pin},
    suite::{manifest::Content, workload::Workload},
    sys::{files, host, progress::Progress},
};

/// How many files a note names.
const MAX_LISTED: usize = 20;

pub struct Outputs<'a> {
    pub snapshot: &'a Path,
    /// Whether the user named the snapshot's file, so that whatever it holds may be replaced.
    pub may_replace: bool,
    pub bundle: Option<&'a Path>,
}

fn tell_what_is_held(pinned: &pin::Pinned, workload: &Workload, progress: &dyn Progress) {
    for name in &pinned.snapshot.secrets {
        progress.note(&format!(
            "the value of {name} is left out, so a replay asks for it; `--public {name}` keeps it"
        ));
    }
    let mut by_word: BTreeMap<&str, Vec<&String>> = BTreeMap::new();
    for (file, word) in &pinned.withheld {
        by_word.entry(word).or_default().push(file);
    }
    for (word, files) in by_word {
        let names = some_of(&files, MAX_LISTED);
        progress.note(&match files.len() {
            1 => format!(
                "{names} is pinned only by its digest, so a replay needs a copy; `--public {word}` \
                 keeps it"
            ),
            _ => format!(
                "{names} are pinned only by their digests, so a replay needs copies; `--public \
                 {word}` keeps them"
            ),
        });
    }
    let files = workload.suite.files.iter();
    let on_disk = files.filter(|(_, blob)| matches!(blob.content, Content::Disk(_)));
    let digests: BTreeSet<_> = on_disk.map(|(_, blob)| &blob.sha256).collect();
    let files = pinned.snapshot.suite.files.iter();
    let held = files.filter(|(_, file)| file.text.is_some() && digests.contains(&file.sha256));
    let held: Vec<&String> = held.map(|(name, _)| name).collect();
    if !held.is_empty() {
        let names = some_of(&held, MAX_LISTED);
        progress.note(&format!("the snapshot holds the text of {names}"));
    }
    let mut benchmarks = workload.benchmarks.iter();
    if benchmarks.any(|one| one.dirs().next().is_some()) {
        progress.warn(
            "the contents of preopened folders are not pinned; keep them beside the snapshot",
        );
    }
}

/// The user has not named these one by one, and may be about to publish them, so none goes unlisted.
fn tell_files_of_scripts(pinned: &pin::Pinned, progress: &dyn Progress) -> Result<()> {
    let paths = pinned.to_bundle.iter().flat_map(|blob| blob.inner_paths());
    let names = paths.map(|path| files::relative(path, Path::new(".")));
    let names = names.collect::<Result<BTreeSet<_>>>()?;
    if !names.is_empty() {
        let names = Vec::from_iter(names).join(", ");
        progress.note(&format!(
            "the bundle holds {names}, and the packages that they import"
        ));
    }
    Ok(())
}

pub fn write(
    supplier: &Supplier,
    experiment: &mut Experiment,
    outputs: &Outputs,
    own: &OwnSnapshots,
    timing_lock: &Path,
) -> Result<Snapshot> {
    let Outputs {
        snapshot: output,
        may_replace,
        bundle,
    } = *outputs;
    // Building uses every core, which would spoil the timing of another wasmdig.
    let _lock = host::claim(timing_lock, &*supplier.workspace.progress)?;
    let folder = output.with_file_name("");
    let pinned = pin::pin(supplier, experiment, &folder, bundle.is_some())?;
    let text = pinned.snapshot.to_text()?;
    ensure!(
        may_replace || !output.exists() || fs_err::read(output)? == text.as_bytes(),
        "{} holds another snapshot, so nothing was written; choose a file with -o, or replace \
         this one with `-o {0}`",
        output.display()
    );
    if let Some(bundle) = bundle {
        pinned.bundle(supplier, &experiment.workload, bundle)?;
        tell_files_of_scripts(&pinned, &*supplier.workspace.progress)?;
    }
    files::replace_with(output, text.as_bytes())?;
    own.remember(&pinned.snapshot, &pinned.places)?;
    tell_what_is_held(&pinned, &experiment.workload, &*supplier.workspace.progress);
    Ok(pinned.snapshot)
}
