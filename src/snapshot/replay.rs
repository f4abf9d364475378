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
    own::{OwnSnapshots, Places},
    secrets::Secrets,
    suite::BASE,
};
use crate::{
    analysis::{RunResults, repeat::Repeat},
    manifest::{ManifestFiles, text::Text},
    model::{
        digest::Sha256,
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
        manifest::{Blob, Folder, Suite, split_dir},
        script,
        spec::{BenchmarkTable, SuiteTable},
        workload::{Filter, Workload},
    },
    sys::{archive, archive::Tree, cache::Cache},
};

pub struct Replay {
    pub snapshot: Snapshot,
    /// The values for the snapshot's `secrets`.
    pub secrets: BTreeMap<String, String>,
    label: String,
    /// What its paths are relative to.
    folder: PathBuf,
    /// There are none unless the snapshot is the user's own.
    places: Option<Places>,
    bundle: Option<Bundle>,
}

/// An unpacked bundle. Its archives stay out of the cache until the user trusts it, or else another
/// snapshot could have them run by naming their digests.
struct Bundle {
    stage: tempfile::TempDir,
    digests: Vec<Sha256>,
}

impl Bundle {
    fn unpack(cache: &Cache, file: &Path) -> Result<(Self, Snapshot)> {
        let stage = cache.stage()?;
        let mut tree = Tree::new(stage.path());
        archive::unpack(file, &mut tree)?;
        let mut digests = tree.into_digests();
        ensure!(
            digests.contains_key(Path::new(format::NAME)),
            "it holds no {}, so it is not a bundle",
            format::NAME
        );
        let snapshot = Snapshot::read(&stage.path().join(format::NAME))?;
        digests.retain(|path, _| path.starts_with(format::BUNDLED));
        for (path, digest) in &digests {
            ensure!(
                *path == Path::new(format::BUNDLED).join(digest.as_str()),
                "SHA-256 mismatch for its {}\n  actual {digest}\nCopy the bundle again",
                path.display()
            );
        }
        let digests = digests.into_values().collect();
        Ok((Self { stage, digests }, snapshot))
    }

    fn file(&self, digest: &Sha256) -> Option<PathBuf> {
        let folder = self.stage.path().join(format::BUNDLED);
        let is_held = self.digests.contains(digest);
        is_held.then(|| folder.join(digest.as_str()))
    }
}

impl Replay {
    /// The snapshot or bundle in this file, or the snapshot of this name.
    pub fn open(
        library: &ManifestFiles,
        cache: &Cache,
        own: &OwnSnapshots,
        typed: &Path,
    ) -> Result<Self> {
        let label = typed.display().to_string();
        let names = library.names("snapshots", ".toml")?;
        let mut bundle = None;
        let snapshot = match typed.exists() {
            true if archive::is_packed(typed) => {
                let (unpacked, snapshot) = Bundle::unpack(cache, typed)
                    .with_context(|| format!("cannot read the bundle {label}"))?;
                bundle = Some(unpacked);
                snapshot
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
        let built_in = (!typed.exists()).then(Places::new);
        Ok(Self {
            places: own.recall(&snapshot)?.or(built_in),
            snapshot,
            secrets: BTreeMap::new(),
            label,
            folder: std::path::absolute(typed)?.with_file_name(""),
            bundle,
        })
    }

    /// Whether it was pinned in this home, or is among its manifests.
    pub fn is_own(&self) -> bool {
        self.places.is_some()
    }

    pub fn is_bundle(&self) -> bool {
        self.bundle.is_some()
    }

    /// Moves a bundle's archives into the cache.
    pub fn keep_bundled(&mut self, cache: &Cache) -> Result<()> {
        let Some(bundle) = self.bundle.take() else {
            return Ok(());
        };
        for digest in &bundle.digests {
            if let Some(file) = bundle.file(digest) {
                cache.keep_download(&file, digest)?;
            }
        }
        Ok(())
    }

    fn place(&self, name: &str) -> Option<PathBuf> {
        self.places.as_ref()?.get(name).cloned()
    }

    fn values(&self) -> Secrets<'_> {
        Secrets {
            names: &self.snapshot.secrets,
            values: &self.secrets,
            owner: &self.label,
        }
    }

    /// Its manifests, launchers, harness and variants, by their paths under `manifests/`.
    pub fn files(&self) -> Result<BTreeMap<String, String>> {
        let mut files = self.snapshot.files.clone();
        for (path, text) in &mut files {
            *text = self.values().fill_file(path, text)?;
        }
        Ok(files)
    }

    /// Puts a benchmark's private values and this machine's folders back.
    fn restore(&self, keys: &mut BenchmarkTable) -> Result<()> {
        for dir in keys.dirs.iter_mut().flatten() {
            let (host, guest) = split_dir(dir);
            let host = self.place(host).unwrap_or_else(|| host.into());
            *dir = format!("{}::{guest}", host.display());
        }
        self.values().fill_benchmark(keys)
    }

    /// The suite's restored manifest, and for each benchmark that lacks a value, the error.
    fn manifest(&self, body: &str) -> Result<(Text, BTreeMap<String, anyhow::Error>)> {
        let text = Text::new(format!("the suite in {}", self.label), body.to_owned());
        if self.snapshot.secrets.is_empty() && self.places.iter().flatten().next().is_none() {
            return Ok((text, BTreeMap::new()));
        }
        let mut spec: SuiteTable = text.parse()?;
        let benchmarks = spec.benchmark.iter_mut();
        let lacking = benchmarks
            .filter_map(|(name, keys)| Some((name.clone(), self.restore(keys).err()?)))
            .collect();
        Ok((Text::new(text.label, toml::to_string(&spec)?), lacking))
    }

    fn blob(&self, supplier: &Supplier, name: &str, file: &PinnedFile) -> Result<Blob> {
        let bundled = self.bundle.as_ref().and_then(|one| one.file(&file.sha256));
        let bundled = bundled.or(supplier.workspace.cache.download(&file.sha256)?);
        let blob = match (&file.text, bundled) {
            (Some(text), _) => Blob::of(text.clone().into_bytes()),
            (None, Some(bundled)) => Blob::at(bundled)?,
            (None, None) => {
                let beside = self.folder.join(file.path.as_deref().unwrap_or(name));
                let path = self.place(name).filter(|_| !beside.exists());
                Blob::at(path.unwrap_or(beside)).with_context(|| {
                    format!(
                        "{} needs {name}; put it back, or get it from its author",
                        self.label
                    )
                })?
            }
        };
        let is_unpacked = blob.sha256 != file.sha256 && script::is_script(name);
        let blob = if is_unpacked { blob.packed()? } else { blob };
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
        let mut lacking = BTreeMap::new();
        let mut suite = match &pinned.manifest {
            None => {
                // A path would lead to a suite that the review for trust has not seen.
                let library = &supplier.catalog.library;
                let names = library.names("suites", "/suite.toml")?;
                ensure!(
                    names.contains(&pinned.name),
                    unknown("suite", &pinned.name, names)
                );
                Suite::find(library, &pinned.name)?
            }
            Some(body) => {
                let blobs = pinned
                    .files
                    .iter()
                    .map(|(name, file)| Ok((name.clone(), self.blob(supplier, name, file)?)));
                let text;
                (text, lacking) = self.manifest(body)?;
                let way = pinned.folder.as_deref().unwrap_or_default();
                let base = self.place(BASE).unwrap_or_else(|| self.folder.join(way));
                Suite::load(
                    text,
                    &Folder::Given(blobs.collect::<Result<BTreeMap<_, _>>>()?),
                    base,
                )?
            }
        };
        suite.secrets.clone_from(&self.secrets);
        if filter.benchmarks.is_empty() && !filter.quick {
            filter.benchmarks.clone_from(&settings.benchmarks);
        }
        if filter.feature_sets.is_empty() && !suite.is_prebuilt() {
            filter.feature_sets.clone_from(&settings.features);
        }
        filter.options.clone_from(&settings.options);
        let workload = Workload {
            pinned: modules.clone(),
            ..Workload::new(
                &supplier.catalog.library,
                toolchain::zig_version(supplier),
                suite,
                &filter,
                &supplier.workspace.own_files,
            )?
        };
        let mut chosen = workload.benchmarks.iter();
        let error = chosen.find_map(|one| lacking.remove(&one.name));
        error.map_or(Ok(workload), Err)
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
