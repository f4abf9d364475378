//! `--locked`: from a snapshot or a bundle back to a selection, and from a replay to the run that
//! it repeats.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

use super::{
    format,
    format::{PinnedFile, Snapshot},
};
use crate::{
    analysis::{RunResults, repeat::Repeat},
    manifest::{ManifestFiles, text::Text},
    model::{
        names::unknown,
        record::{Run, Series},
        selection::RuntimeSpec,
        version::Version,
    },
    runtime::{
        install::toolchain, pinned::PinnedRuntime, resolve::RuntimeRequest, supplier::Supplier,
    },
    store::Db,
    suite::{
        manifest::{Blob, Folder, Suite},
        workload::{Filter, Workload},
    },
    sys::{archive, archive::Tree, cache::Cache},
};

pub struct Replay {
    pub snapshot: Snapshot,
    label: String,
    /// What its paths are relative to.
    folder: PathBuf,
}

/// Moves a bundle's archives into the cache, under their true digests, and gives its snapshot.
fn unbundle(cache: &Cache, bundle: &Path) -> Result<Snapshot> {
    let stage = cache.stage()?;
    let mut tree = Tree::new(stage.path());
    archive::unpack(bundle, &mut tree)?;
    let digests = tree.into_digests();
    ensure!(
        digests.contains_key(Path::new(format::NAME)),
        "it holds no {}, so it is not a bundle",
        format::NAME
    );
    let snapshot = Snapshot::read(&stage.path().join(format::NAME))?;
    for (path, digest) in digests
        .iter()
        .filter(|(path, _)| path.starts_with(format::BUNDLED))
    {
        ensure!(
            path.ends_with(digest.as_str()),
            "SHA-256 mismatch for its {}\n  actual {digest}\nCopy the bundle again",
            path.display()
        );
        cache.keep_download(&stage.path().join(path), digest)?;
    }
    Ok(snapshot)
}

impl Replay {
    /// The snapshot or bundle in this file, or the snapshot of this name.
    pub fn open(library: &ManifestFiles, cache: &Cache, typed: &Path) -> Result<Self> {
        let label = typed.display().to_string();
        let names = library.names("snapshots", ".toml")?;
        let snapshot = match typed.exists() {
            true if archive::is_packed(typed) => {
                unbundle(cache, typed).with_context(|| format!("cannot read the bundle {label}"))?
            }
            true => Snapshot::read(typed)?,
            false if names.contains(&label) => {
                Snapshot::parse(&library.text(&format!("snapshots/{label}.toml"))?)?
            }
            false if label.contains(['.', '/']) => {
                bail!("there is no snapshot {label}; `wasmdig pin` writes one")
            }
            false => bail!(unknown("snapshot", &label, names)),
        };
        Ok(Self {
            snapshot,
            label,
            folder: std::path::absolute(typed)?.with_file_name(""),
        })
    }

    fn blob(&self, supplier: &Supplier, name: &str, file: &PinnedFile) -> Result<Blob> {
        let blob = match (&file.text, supplier.workspace.cache.download(&file.sha256)?) {
            (Some(text), _) => Blob::of(text.clone().into_bytes()),
            (None, Some(bundled)) => Blob::at(bundled)?,
            (None, None) => Blob::at(self.folder.join(file.path.as_deref().unwrap_or(name)))
                .with_context(|| {
                    format!(
                        "{} needs {name}; put it back, or replay from a bundle",
                        self.label
                    )
                })?,
        };
        ensure!(
            blob.sha256 == file.sha256,
            "SHA-256 mismatch for {name}\n  expected {} (from the snapshot)\n  actual   {}\n\
             If the change is legitimate, write a new snapshot with `wasmdig pin`",
            file.sha256,
            blob.sha256
        );
        Ok(blob)
    }

    /// The pinned workload. What `filter` gives takes the place of the snapshot's choice.
    pub fn workload(&self, supplier: &Supplier, mut filter: Filter) -> Result<Workload> {
        let Snapshot {
            suite: pinned,
            settings,
            modules,
            ..
        } = &self.snapshot;
        let suite = match &pinned.manifest {
            None => Suite::find(&supplier.catalog.library, &pinned.name)?,
            Some(body) => {
                let blobs = pinned
                    .files
                    .iter()
                    .map(|(name, file)| Ok((name.clone(), self.blob(supplier, name, file)?)));
                let text = Text::new(format!("the suite in {}", self.label), body.clone());
                let base = self
                    .folder
                    .join(pinned.folder.as_deref().unwrap_or_default());
                Suite::load(
                    text,
                    &Folder::Given(blobs.collect::<Result<BTreeMap<_, _>>>()?),
                    base,
                )?
            }
        };
        if filter.benchmarks.is_empty() && !filter.quick {
            filter.benchmarks.clone_from(&settings.benchmarks);
        }
        if filter.feature_sets.is_empty() && !suite.is_prebuilt() {
            filter.feature_sets.clone_from(&settings.features);
        }
        filter.options.clone_from(&settings.options);
        Ok(Workload {
            pinned: modules.clone(),
            ..Workload::new(
                &supplier.catalog.library,
                toolchain::zig_version(supplier),
                suite,
                &filter,
                &supplier.workspace.own_files,
            )?
        })
    }

    /// The pinned runtimes that fit one of `only`, or all of them.
    pub fn requests(
        &self,
        supplier: &Supplier,
        only: &[RuntimeSpec],
    ) -> Result<Vec<RuntimeRequest>> {
        let fits = |spec: &RuntimeSpec, pinned: &PinnedRuntime| {
            let version = spec
                .version
                .as_ref()
                .is_none_or(|typed| Version::new(&pinned.version).starts_with(typed));
            spec.name == pinned.name
                && version
                && (spec.mode.is_none() || pinned.mode.is_none() || spec.mode == pinned.mode)
        };
        let all = &self.snapshot.runtimes;
        if let Some(stray) = only
            .iter()
            .find(|spec| !all.iter().any(|pinned| fits(spec, pinned)))
        {
            let names = all
                .iter()
                .map(|pinned| format!("{}@{}", pinned.name, pinned.version));
            bail!(unknown(
                &format!("runtime in {}", self.label),
                &stray.to_string(),
                names
            ));
        }
        let chosen = all
            .iter()
            .filter(|pinned| only.is_empty() || only.iter().any(|spec| fits(spec, pinned)));
        chosen
            .map(|pinned| RuntimeRequest::pinned(supplier.catalog.runtime(&pinned.name)?, pinned))
            .collect()
    }
}

/// Each configuration of `replay` against the latest other run of it in `original`.
pub fn repeats(db: &Db, original: &Db, series: &Series, replay: &Run) -> Result<Vec<Repeat>> {
    let now = RunResults::new(series, db.reading(|| db.run_data(replay.clone()))?);
    let mut repeats: Vec<Repeat> = Vec::new();
    let mut others = original.reading(|| original.run_results(series, |_| true))?;
    others.retain(|then| then.run.id != replay.id && then.run.shard() == replay.shard());
    for repeat in others
        .iter()
        .rev()
        .flat_map(|then| now.against(then, series))
    {
        if !repeats.iter().any(|later| later.key() == repeat.key()) {
            repeats.push(repeat);
        }
    }
    repeats.sort_by_key(Repeat::key);
    Ok(repeats)
}
