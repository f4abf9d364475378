//! `pin`: from a selection to a snapshot, and to a bundle of all that the snapshot needs.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};

use super::{
    format,
    format::{PinnedFile, PinnedSuite, Settings, Snapshot},
};
use crate::{
    engine::{provision, provision::Entrant},
    manifest::text::FORMAT,
    measure::experiment::{Experiment, build_ahead},
    model::{
        digest::Sha256,
        feature::FeatureSet,
        pin::{Class, obtainable},
        platform::Platform,
        record::Identity,
        version::Version,
    },
    runtime::{
        context::Context,
        install,
        install::{Receipt, toolchain},
        pinned::{PinnedArtifact, PinnedRuntime},
        recipe::{Case, Machine},
        resolve::{Choice, Want},
        sources,
    },
    suite::{
        build,
        manifest::{Content, Suite},
        module,
    },
    sys::{archive, files},
};

/// A suite's text file up to this size is held in the snapshot itself.
const MOST_INLINE_MIB: u64 = 1;

pub struct Pinned {
    pub snapshot: Snapshot,
    receipts: Vec<Receipt>,
}

/// The artifacts of an install here, and those that the same source lists for other platforms.
fn artifacts(
    context: &Context,
    want: &Want,
    receipt: &Receipt,
    bundled: bool,
) -> Result<Vec<PinnedArtifact>> {
    let source = want.runtime.source(&receipt.source)?;
    let mut all: Vec<PinnedArtifact> = receipt
        .artifacts
        .iter()
        .map(|one| PinnedArtifact::new(&source.name, context.machine.platform, one))
        .collect();
    if source.class == Class::Compile && !bundled {
        // Cargo does not build the same bytes twice.
        all.iter_mut().for_each(|artifact| artifact.sha256 = None);
    }
    if let Choice::Listed {
        listing,
        candidates,
    } = &want.choice
        && let Some(release) = candidates
            .iter()
            .find(|release| release.version.as_str() == receipt.version)
    {
        for platform in Platform::ALL
            .iter()
            .copied()
            .filter(|platform| *platform != context.machine.platform)
        {
            let machine = Machine {
                platform,
                cpu_lacks: Vec::new(),
            };
            let offer = obtainable(sources::offer(
                context,
                &want.runtime,
                source,
                listing,
                release,
                &machine,
            ))?;
            for mut artifact in offer.into_iter().flat_map(|pin| pin.artifacts) {
                artifact.sha256 = obtainable(install::publisher_digest(context, &artifact))?
                    .ok()
                    .flatten();
                all.push(PinnedArtifact::new(&source.name, platform, &artifact));
            }
        }
    }
    all.sort_by_key(|artifact| artifact.platform);
    Ok(all)
}

fn runtimes(context: &Context, entrants: &[Entrant], bundled: bool) -> Result<Vec<PinnedRuntime>> {
    let mut all: BTreeMap<(&str, Version, &str), PinnedRuntime> = BTreeMap::new();
    for entrant @ Entrant { want, identity, .. } in entrants {
        let Identity {
            runtime,
            version,
            mode,
            released,
            ..
        } = identity;
        let installed = entrant.installed();
        let pinned = PinnedRuntime {
            name: runtime.clone(),
            version: version.clone(),
            mode: Some(mode.clone()),
            released: *released,
            as_of: BTreeMap::new(),
            wanted: None,
            artifacts: installed.as_ref().map_or(Ok(Vec::new()), |install| {
                artifacts(context, want, &install.receipt, bundled)
            })?,
            failure: installed.err(),
        };
        let entry = all
            .entry((runtime, identity.ordered_version(), mode))
            .or_insert(pinned);
        entry.as_of.extend(want.dates.clone());
        entry.wanted = entry.wanted.take().max(
            want.asked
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
            Content::Disk(path) => (files::read_limited(path, MOST_INLINE_MIB).ok(), Some(path)),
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
    context: &Context,
    experiment: &mut Experiment,
    folder: &Path,
    bundled: bool,
) -> Result<Pinned> {
    let wants: Vec<Want> = experiment
        .wants
        .iter()
        .filter(|want| want.exists())
        .cloned()
        .collect();
    let is_local = |want: &Want| matches!(want.choice, Choice::Local(_));
    ensure!(
        !wants.iter().any(is_local),
        "a local build cannot be pinned, as nobody else can get it; leave out --local"
    );
    let mut built = build_ahead(context, &mut experiment.workload)?;
    let reference = experiment
        .choose_reference(context, &built)?
        .map(|entrant| entrant.identity.label());
    let (entrants, errors) = provision::obtain_all(context, &wants, &|_| None)?;
    errors.into_iter().next().map_or(Ok(()), Err)?;
    if entrants.iter().all(|entrant| entrant.installed().is_err()) {
        let reason = |entrant: &Entrant| {
            Some(format!(
                "\n  {}: {}",
                entrant.identity.label(),
                entrant.installed().err()?
            ))
        };
        let reasons: String = entrants.iter().filter_map(reason).collect();
        bail!(
            "no runtime can be had, so nothing was written; `wasmdig doctor` checks the sources, and --nearest allows stand-ins{reasons}"
        );
    }
    let Experiment {
        workload, settings, ..
    } = &*experiment;
    if built.is_empty() {
        built = build::build(
            context,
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

    let mut receipts: Vec<Receipt> = entrants
        .iter()
        .filter_map(|entrant| Some(entrant.installed().ok()?.receipt.clone()))
        .collect();
    let mut manifests: BTreeMap<String, String> = wants
        .iter()
        .flat_map(|want| want.runtime.files.clone())
        .collect();
    for name in workload.harness.keys() {
        manifests.insert(
            format!("harness/{name}"),
            context
                .catalog
                .library
                .text(&format!("harness/{name}"))?
                .body,
        );
    }
    let runs_zig = |Entrant { want, identity, .. }: &Entrant| {
        let case = Case {
            version: &identity.ordered_version(),
            machine: &context.machine,
            source: &identity.source,
            mode: &want.mode,
        };
        want.runtime.placeholders(case).contains(&"zig")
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
    if builds_with_zig || entrants.iter().any(runs_zig) {
        let (want, receipt) = (
            toolchain::zig_want(context)?,
            toolchain::install_zig(context)?.receipt,
        );
        let (name, version, artifacts) = (
            receipt.runtime.clone(),
            receipt.version.clone(),
            artifacts(context, &want, &receipt, bundled)?,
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
        manifests.extend(want.runtime.files.clone());
        receipts.push(receipt);
    }
    let whole = workload.benchmarks.len() == workload.suite.runnable().count();
    let settings = Settings {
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
        runtimes(context, &entrants, bundled)?,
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
    pub fn bundle(&self, context: &Context, suite: &Suite, to: &Path) -> Result<()> {
        let mut contents: Vec<PathBuf> = Vec::new();
        for receipt in &self.receipts {
            contents.extend(install::archives(context, receipt)?);
        }
        contents.extend(
            suite
                .spec
                .source
                .as_ref()
                .map(|source| build::source_archive(context, source))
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
                &context.workspace.cache,
                &suite.files[name],
                "input",
            )?);
        }
        let stage = context.workspace.cache.stage()?;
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
