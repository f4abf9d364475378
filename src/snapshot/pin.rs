//! `pin`: from a selection to a snapshot, and to a bundle of all that the snapshot needs.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};

use super::{
    format,
    format::{PinnedFile, PinnedSettings, PinnedSuite, Snapshot},
};
use crate::{
    engine::{provision, provision::ResolvedRuntime},
    manifest::text::FORMAT,
    measure::experiment::{Experiment, build_ahead},
    model::{
        digest::Sha256,
        feature::FeatureSet,
        names::Named,
        pin::{Class, obtainable},
        platform::Platform,
        record::EngineIdentity,
        version::Version,
    },
    runtime::{
        install,
        install::{Receipt, toolchain},
        pinned::{PinnedArtifact, PinnedRuntime},
        recipe::{Case, Machine},
        resolve::{Choice, RuntimeRequest},
        sources,
        supplier::Supplier,
    },
    suite::{
        build,
        manifest::{Content, Suite},
        module,
    },
    sys::{archive, files},
};

/// A suite's text file up to this size is held in the snapshot itself.
const MAX_INLINE_MIB: u64 = 1;

pub struct Pinned {
    pub snapshot: Snapshot,
    receipts: Vec<Receipt>,
}

/// The artifacts of an install here, and those that the same source lists for other platforms.
fn artifacts(
    supplier: &Supplier,
    request: &RuntimeRequest,
    receipt: &Receipt,
    bundled: bool,
) -> Result<Vec<PinnedArtifact>> {
    let source = request.runtime.source(&receipt.source)?;
    let mut all: Vec<PinnedArtifact> = receipt
        .artifacts
        .iter()
        .map(|one| PinnedArtifact::new(&source.name, supplier.machine.platform, one))
        .collect();
    if source.class == Class::Compile && !bundled {
        // Cargo does not build the same bytes twice.
        all.iter_mut().for_each(|artifact| artifact.sha256 = None);
    }
    if let Choice::Listed {
        listing,
        candidates,
    } = &request.choice
        && let Some(release) = candidates
            .iter()
            .find(|release| release.version.as_str() == receipt.version)
    {
        for platform in Platform::ALL
            .iter()
            .copied()
            .filter(|platform| *platform != supplier.machine.platform)
        {
            let machine = Machine {
                platform,
                cpu_lacks: Vec::new(),
            };
            let offer = obtainable(sources::offer(
                supplier,
                &request.runtime,
                source,
                listing,
                release,
                &machine,
            ))?;
            for mut artifact in offer.into_iter().flat_map(|pin| pin.artifacts) {
                artifact.sha256 = obtainable(install::publisher_digest(supplier, &artifact))?
                    .ok()
                    .flatten();
                all.push(PinnedArtifact::new(&source.name, platform, &artifact));
            }
        }
    }
    all.sort_by_key(|artifact| artifact.platform);
    Ok(all)
}

fn runtimes(
    supplier: &Supplier,
    resolved_runtimes: &[ResolvedRuntime],
    bundled: bool,
) -> Result<Vec<PinnedRuntime>> {
    let mut all: BTreeMap<(&str, Version, &str), PinnedRuntime> = BTreeMap::new();
    for resolved @ ResolvedRuntime {
        request, identity, ..
    } in resolved_runtimes
    {
        let EngineIdentity {
            runtime,
            version,
            mode,
            released,
            ..
        } = identity;
        let installed = resolved.installed();
        let pinned = PinnedRuntime {
            name: runtime.clone(),
            version: version.clone(),
            mode: Some(mode.clone()),
            released: *released,
            as_of: BTreeMap::new(),
            wanted: None,
            artifacts: installed.as_ref().map_or(Ok(Vec::new()), |install| {
                artifacts(supplier, request, &install.receipt, bundled)
            })?,
            failure: installed.err(),
        };
        let entry = all
            .entry((runtime, identity.ordered_version(), mode))
            .or_insert(pinned);
        entry.as_of.extend(request.dates.clone());
        entry.wanted = entry.wanted.take().max(
            request
                .asked
                .as_ref()
                .map(Version::to_string)
                .filter(|asked| asked != version),
        );
    }
    Ok(all.into_values().collect())
}

fn suite(suite: &Suite, folder: &Path) -> Result<PinnedSuite> {
    let mut pinned = BTreeMap::new();
    for (name, blob) in &suite.files {
        let (bytes, path) = match &blob.content {
            Content::Memory(bytes) => (Some(bytes.clone()), None),
            Content::Disk(path) => (files::read_limited(path, MAX_INLINE_MIB).ok(), Some(path)),
        };
        let is_program = path.is_some_and(|path| files::is_executable(path));
        let text = bytes
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .filter(|text| !text.contains('\0') && !is_program);
        let path = path
            .filter(|_| text.is_none())
            .map(|path| files::relative(path, folder))
            .transpose()?;
        pinned.insert(
            name.clone(),
            PinnedFile {
                sha256: blob.sha256.clone(),
                path,
                text,
            },
        );
    }
    let uses_folder = suite.build().command.is_some()
        || suite
            .runnable()
            .any(|benchmark| benchmark.dirs().next().is_some());
    let folder = uses_folder
        .then(|| files::relative(&suite.base, folder))
        .transpose()?;
    Ok(PinnedSuite {
        name: suite.spec.name.clone(),
        folder,
        manifest: Some(suite.text.body.clone()),
        files: pinned,
    })
}

/// Installs and builds the selection, to learn its digests. Paths are written relative to `folder`.
pub fn pin(
    supplier: &Supplier,
    experiment: &mut Experiment,
    folder: &Path,
    bundled: bool,
) -> Result<Pinned> {
    let requests: Vec<RuntimeRequest> = experiment
        .requests
        .iter()
        .filter(|request| request.exists())
        .cloned()
        .collect();
    let is_local = |request: &RuntimeRequest| matches!(request.choice, Choice::Local(_));
    ensure!(
        !requests.iter().any(is_local),
        "a local build cannot be pinned, as nobody else can get it; leave out --local"
    );
    let mut built = build_ahead(supplier, &mut experiment.workload)?;
    let reference = experiment
        .choose_reference(supplier, &built)?
        .map(|resolved| resolved.identity.label());
    let (resolved_runtimes, errors) = provision::obtain_all(supplier, &requests, &|_| None)?;
    errors.into_iter().next().map_or(Ok(()), Err)?;
    if resolved_runtimes
        .iter()
        .all(|resolved| resolved.installed().is_err())
    {
        let reason = |resolved: &ResolvedRuntime| {
            Some(format!(
                "\n  {}: {}",
                resolved.identity.label(),
                resolved.installed().err()?
            ))
        };
        let reasons: String = resolved_runtimes.iter().filter_map(reason).collect();
        bail!(
            "no runtime can be had, so nothing was written; `wasmdig doctor` checks the sources, and --nearest allows stand-ins{reasons}"
        );
    }
    let Experiment {
        workload, settings, ..
    } = &*experiment;
    if built.is_empty() {
        built = build::build(
            supplier,
            workload,
            &workload.benchmarks.iter().collect::<Vec<_>>(),
            &workload.feature_sets,
        )?;
    }
    let mut modules: BTreeMap<FeatureSet, BTreeMap<String, Sha256>> = BTreeMap::new();
    for ((target, name), module) in built
        .into_iter()
        .filter(|(key, _)| key.0 != FeatureSet::Native)
    {
        modules
            .entry(target)
            .or_default()
            .insert(name, module.facts.sha256);
    }

    let mut receipts: Vec<Receipt> = resolved_runtimes
        .iter()
        .filter_map(|resolved| Some(resolved.installed().ok()?.receipt.clone()))
        .collect();
    let mut manifests: BTreeMap<String, String> = requests
        .iter()
        .flat_map(|request| request.runtime.files.clone())
        .collect();
    for name in workload.harness.keys() {
        manifests.insert(
            format!("harness/{name}"),
            supplier
                .catalog
                .library
                .text(&format!("harness/{name}"))?
                .body,
        );
    }
    let runs_zig = |ResolvedRuntime {
                        request, identity, ..
                    }: &ResolvedRuntime| {
        let case = Case {
            version: &identity.ordered_version(),
            machine: &supplier.machine,
            source: &identity.source,
            mode: &request.mode,
        };
        request.runtime.placeholders(case).contains(&"zig")
    };
    let builds_with_zig = workload.suite.is_hermetic()
        || workload
            .suite
            .build()
            .command
            .iter()
            .flatten()
            .any(|word| word.contains("{zig}"));
    let mut zig = None;
    if builds_with_zig || resolved_runtimes.iter().any(runs_zig) {
        let (request, receipt) = (
            toolchain::zig_request(supplier)?,
            toolchain::install_zig(supplier)?.receipt,
        );
        let (name, version, artifacts) = (
            receipt.runtime.clone(),
            receipt.version.clone(),
            artifacts(supplier, &request, &receipt, bundled)?,
        );
        zig = Some(PinnedRuntime {
            name,
            version,
            mode: None,
            released: None,
            as_of: BTreeMap::new(),
            wanted: None,
            failure: None,
            artifacts,
        });
        manifests.extend(request.runtime.files.clone());
        receipts.push(receipt);
    }
    let whole = workload.benchmarks.len() == workload.suite.runnable().count();
    let settings = PinnedSettings {
        benchmarks: workload
            .benchmarks
            .iter()
            .filter(|_| !whole)
            .map(|benchmark| benchmark.name.clone())
            .collect(),
        features: workload.feature_sets.clone(),
        options: workload.options.clone(),
        reference,
        rounds: settings.rounds.try_into()?,
        precision: settings.precision,
        timeout_s: settings.timeout.as_secs_f64(),
        copies: settings.copies.try_into()?,
        seed: settings.seed.unwrap_or(1),
    };
    let (suite, runtimes) = (
        suite(&workload.suite, folder)?,
        runtimes(supplier, &resolved_runtimes, bundled)?,
    );
    let snapshot = Snapshot {
        format: FORMAT,
        checksum: None,
        settings,
        suite,
        toolchain: zig,
        runtimes,
        modules,
        files: manifests,
    };
    Ok(Pinned { snapshot, receipts })
}

impl Pinned {
    /// Writes the snapshot and every archive and file that it names for this platform, as one tar.gz.
    pub fn bundle(&self, supplier: &Supplier, suite: &Suite, to: &Path) -> Result<()> {
        let mut contents: Vec<PathBuf> = Vec::new();
        for receipt in &self.receipts {
            contents.extend(install::archives(supplier, receipt)?);
        }
        contents.extend(
            suite
                .spec
                .source
                .as_ref()
                .map(|source| build::source_archive(supplier, source))
                .transpose()?,
        );
        for (name, _) in self
            .snapshot
            .suite
            .files
            .iter()
            .filter(|(_, file)| file.text.is_none())
        {
            contents.push(module::frozen(
                &supplier.workspace.cache,
                &suite.files[name],
                "input",
            )?);
        }
        let stage = supplier.workspace.cache.stage()?;
        let snapshot = stage.path().join(format::NAME);
        fs_err::write(&snapshot, self.snapshot.to_text()?)?;
        let mut entries = BTreeMap::from([(PathBuf::from(format::NAME), snapshot)]);
        for path in contents {
            entries.insert(
                Path::new(format::BUNDLED).join(files::digest(&path)?.as_str()),
                path,
            );
        }
        files::replace(to, |out| archive::pack(out, &Vec::from_iter(entries)))
    }
}
