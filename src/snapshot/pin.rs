//! `pin`: from a selection to a snapshot, and to a bundle of all that the snapshot needs.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};

use super::{
    format,
    format::{PinnedSettings, Snapshot},
    own::Places,
    suite,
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
        record::{EngineIdentity, Failure, Method},
        version::Version,
    },
    runtime::{
        install,
        install::{Receipt, toolchain},
        manifest::Runtime,
        pinned::{PinnedArtifact, PinnedRuntime},
        private,
        recipe::{Case, Machine},
        resolve::{Choice, RuntimeRequest},
        sources,
        supplier::Supplier,
        tool::Tool,
    },
    suite::{
        build,
        manifest::Blob,
        module::{self, Modules},
        source,
        workload::Workload,
    },
    sys::{archive, files, redact::Redactor},
};

pub struct Pinned {
    pub snapshot: Snapshot,
    pub places: Places,
    /// The private inputs, which no bundle holds, each with the word that would make it public.
    pub withheld: BTreeMap<String, &'static str>,
    /// The suite's other files that the snapshot does not hold.
    pub to_bundle: Vec<Blob>,
    receipts: Vec<Receipt>,
    /// The tools that its components need, by name.
    tools: BTreeMap<String, Tool>,
}

/// What the same source lists for the platforms other than this one.
fn artifacts_elsewhere(
    supplier: &Supplier,
    request: &RuntimeRequest,
    receipt: &Receipt,
) -> Result<Vec<PinnedArtifact>> {
    let mut all = Vec::new();
    let Choice::Listed {
        listing,
        candidates,
    } = &request.choice
    else {
        return Ok(all);
    };
    let Some(release) = candidates
        .iter()
        .find(|one| one.version.as_str() == receipt.version)
    else {
        return Ok(all);
    };
    let source = request.runtime.source(&receipt.source)?;
    for &platform in Platform::ALL
        .iter()
        .filter(|one| **one != supplier.machine.platform)
    {
        let machine = Machine {
            platform,
            cpu_lacks: Vec::new(),
        };
        let offer = sources::offer(
            supplier,
            &request.runtime,
            source,
            listing,
            release,
            &machine,
        );
        for mut artifact in obtainable(offer)?.into_iter().flat_map(|pin| pin.artifacts) {
            let published = obtainable(install::publisher_digest(supplier, &artifact))?;
            artifact.sha256 = published.ok().flatten();
            all.push(PinnedArtifact::new(&source.name, platform, &artifact));
        }
    }
    Ok(all)
}

/// The artifacts of an install, on every platform.
fn artifacts(
    supplier: &Supplier,
    request: &RuntimeRequest,
    receipt: &Receipt,
    bundled: bool,
) -> Result<Vec<PinnedArtifact>> {
    let source = request.runtime.source(&receipt.source)?;
    let mut all = artifacts_elsewhere(supplier, request, receipt)?;
    for artifact in &receipt.artifacts {
        let mut pinned = PinnedArtifact::new(&source.name, supplier.machine.platform, artifact);
        if source.class == Class::Compile && !bundled {
            // A compiler does not build the same bytes twice.
            pinned.sha256 = None;
        }
        all.push(pinned);
    }
    all.sort_by_key(|artifact| artifact.platform);
    Ok(all)
}

fn pin_runtime(
    supplier: &Supplier,
    resolved: &ResolvedRuntime,
    bundled: bool,
) -> Result<PinnedRuntime> {
    let identity = &resolved.identity;
    let without_paths = |failure: Failure| {
        let redactor = supplier.workspace.with_folders(Redactor::default());
        Failure::new(failure.status, redactor.text(&failure.message))
    };
    Ok(PinnedRuntime {
        name: identity.runtime.clone(),
        version: identity.version.clone(),
        mode: Some(identity.mode.clone()),
        released: identity.released,
        as_of: BTreeMap::new(),
        wanted: None,
        artifacts: match resolved.installed() {
            Ok(install) => artifacts(supplier, &resolved.request, &install.receipt, bundled)?,
            Err(_) => Vec::new(),
        },
        failure: resolved.installed().err().map(without_paths),
    })
}

/// Each version once, with all the dates that it stands for.
fn pin_runtimes(
    supplier: &Supplier,
    all: &[ResolvedRuntime],
    bundled: bool,
) -> Result<Vec<PinnedRuntime>> {
    let mut pinned: BTreeMap<(&str, Version, &str), PinnedRuntime> = BTreeMap::new();
    for resolved in all {
        let ResolvedRuntime {
            request, identity, ..
        } = resolved;
        let key = (
            identity.runtime.as_str(),
            identity.ordered_version(),
            identity.mode.as_str(),
        );
        let entry = pinned
            .entry(key)
            .or_insert(pin_runtime(supplier, resolved, bundled)?);
        let asked = request.asked.as_ref().map(Version::to_string);
        entry.as_of.extend(request.dates.clone());
        entry.wanted = entry
            .wanted
            .take()
            .max(asked.filter(|asked| *asked != identity.version));
    }
    Ok(pinned.into_values().collect())
}

pub(super) fn pin_settings(
    experiment: &Experiment,
    reference: Option<String>,
) -> Result<PinnedSettings> {
    let Experiment {
        workload, settings, ..
    } = experiment;
    let is_whole = workload.benchmarks.len() == workload.suite.runnable().count();
    let names = workload
        .benchmarks
        .iter()
        .map(|benchmark| benchmark.name.clone());
    Ok(PinnedSettings {
        benchmarks: if is_whole {
            Vec::new()
        } else {
            names.collect()
        },
        features: workload.feature_sets.clone(),
        options: workload.options.clone(),
        reference,
        rounds: settings.rounds.try_into()?,
        precision: settings.precision,
        placements: settings.placements.map(TryInto::try_into).transpose()?,
        method: settings.method.or(Some(Method::Turns)),
        timeout_s: settings.timeout.as_secs_f64(),
        copies: settings.copies.try_into()?,
        seed: settings.seed.unwrap_or(1),
        measures: settings.measures.clone(),
    })
}

/// The digests of the modules, by feature set and benchmark. `built` may be empty.
fn pin_modules(
    supplier: &Supplier,
    workload: &Workload,
    mut built: Modules,
) -> Result<BTreeMap<FeatureSet, BTreeMap<String, Sha256>>> {
    if built.is_empty() {
        let benchmarks = Vec::from_iter(&workload.benchmarks);
        built = build::build(supplier, workload, &benchmarks, &workload.feature_sets)?;
    }
    let mut digests: BTreeMap<FeatureSet, BTreeMap<String, Sha256>> = BTreeMap::new();
    for ((target, name), module) in built {
        if target != FeatureSet::Native {
            digests
                .entry(target)
                .or_default()
                .insert(name, module.facts.sha256);
        }
    }
    Ok(digests)
}

/// A workload and its runtimes' manifests, less all that is private.
pub(super) struct Description {
    pub secrets: Vec<String>,
    pub suite: suite::Pinned,
    /// The manifests, launchers and harness that a replay needs, by their paths under `manifests/`.
    pub files: BTreeMap<String, String>,
}

pub(super) fn describe<'a>(
    supplier: &Supplier,
    workload: &Workload,
    runtimes: impl Iterator<Item = &'a Runtime>,
    folder: Option<&Path>,
) -> Result<Description> {
    let library = &supplier.catalog.library;
    let mut files: BTreeMap<String, String> = runtimes.flat_map(|one| one.files.clone()).collect();
    let mut redactor = workload.suite.redactor();
    redactor.avoid_names_in(&toml::to_string(&workload.suite.spec)?);
    for (_, text) in files
        .iter()
        .filter(|(path, _)| !path.starts_with("launchers/"))
    {
        redactor.avoid_names_in(text);
    }
    let suite = suite::pin(&workload.suite, folder, &mut redactor)?;
    for (path, text) in &mut files {
        *text = private::redacted(library, path, text, &mut redactor)?;
    }
    for name in workload.harness.keys() {
        let path = format!("harness/{name}");
        files.insert(path.clone(), library.text(&path)?.body);
    }
    Ok(Description {
        secrets: redactor.values().keys().cloned().collect(),
        suite,
        files,
    })
}

pub(super) fn runs_zig(supplier: &Supplier, runtime: &Runtime, engine: &EngineIdentity) -> bool {
    let case = Case {
        version: &engine.ordered_version(),
        machine: &supplier.machine,
        source: &engine.source,
        mode: &engine.mode,
    };
    runtime.placeholders(case).contains(&"zig")
}

fn needed_tools(supplier: &Supplier, all: &[ResolvedRuntime]) -> BTreeMap<String, Tool> {
    let mut tools = BTreeMap::new();
    for ResolvedRuntime {
        request, identity, ..
    } in all.iter().filter(|one| one.installed().is_ok())
    {
        let case = Case {
            version: &identity.ordered_version(),
            machine: &supplier.machine,
            source: &identity.source,
            mode: &request.mode,
        };
        for kind in request.programs.component_kinds() {
            for (name, tool) in request.runtime.tools_for(case, kind) {
                tools.insert(name.to_owned(), tool.clone());
            }
        }
    }
    tools
}

pub(super) fn pinned_zig(supplier: &Supplier, artifacts: Vec<PinnedArtifact>) -> PinnedRuntime {
    PinnedRuntime {
        name: supplier.catalog.toolchain.name().to_owned(),
        version: toolchain::zig_version(supplier).to_owned(),
        mode: None,
        released: None,
        as_of: BTreeMap::new(),
        wanted: None,
        failure: None,
        artifacts,
    }
}

/// Installs every runtime, of which at least one must be had.
fn install_all(supplier: &Supplier, requests: &[RuntimeRequest]) -> Result<Vec<ResolvedRuntime>> {
    let (all, errors) = provision::obtain_all(supplier, requests, &|_| None)?;
    if let Some(error) = errors.into_iter().next() {
        return Err(error);
    }
    let reason = |one: &ResolvedRuntime| {
        Some(format!(
            "\n  {}: {}",
            one.identity.label(),
            one.installed().err()?
        ))
    };
    if let Some(reasons) = all.iter().map(reason).collect::<Option<String>>() {
        bail!(
            "no runtime can be had, so nothing was written; `wasmdig doctor` checks the sources, \
             and --nearest allows stand-ins{reasons}"
        );
    }
    Ok(all)
}

/// Installs and builds the selection, to learn its digests. Paths are written relative to `folder`.
pub fn pin(
    supplier: &Supplier,
    experiment: &mut Experiment,
    folder: &Path,
    bundled: bool,
) -> Result<Pinned> {
    let is_local = |request: &RuntimeRequest| matches!(request.choice, Choice::Local(_));
    ensure!(
        !experiment.requests.iter().any(is_local),
        "a local build cannot be pinned, as nobody else can get it; leave out --local"
    );
    let built = build_ahead(supplier, &mut experiment.workload)?;
    experiment.set_programs(&built);
    let requests: Vec<RuntimeRequest> = experiment.existing_requests().cloned().collect();
    let reference = experiment.choose_reference(supplier, &built, |_| false)?;
    let all = install_all(supplier, &requests)?;
    let workload = &experiment.workload;
    let runtimes = all.iter().map(|one| &*one.request.runtime);
    let Description {
        secrets,
        suite,
        files,
    } = describe(supplier, workload, runtimes, Some(folder))?;
    let snapshot = Snapshot {
        format: FORMAT,
        checksum: None,
        secrets,
        settings: pin_settings(experiment, reference.map(|one| one.identity.label()))?,
        suite: suite.suite,
        toolchain: None,
        runtimes: pin_runtimes(supplier, &all, bundled)?,
        modules: pin_modules(supplier, workload, built)?,
        files,
    };
    let installs = all.iter().filter_map(|one| one.installed().ok());
    let mut pinned = Pinned {
        snapshot,
        places: suite.places,
        withheld: suite.withheld,
        to_bundle: suite.to_bundle,
        receipts: installs.map(|install| install.receipt.clone()).collect(),
        tools: needed_tools(supplier, &all),
    };
    let needs_zig = |one: &ResolvedRuntime| runs_zig(supplier, &one.request.runtime, &one.identity);
    if workload.suite.uses_zig() || all.iter().any(needs_zig) {
        pinned.add_zig(supplier, bundled)?;
    } else if workload.suite.is_hermetic() {
        // Nothing runs Zig, but its version is part of the series that a replay must add to.
        pinned.snapshot.toolchain = Some(pinned_zig(supplier, Vec::new()));
    }
    Ok(pinned)
}

impl Pinned {
    fn add_zig(&mut self, supplier: &Supplier, bundled: bool) -> Result<()> {
        let request = toolchain::zig_request(supplier)?;
        let receipt = toolchain::install_zig(supplier)?.receipt;
        let artifacts = artifacts(supplier, &request, &receipt, bundled)?;
        self.snapshot.toolchain = Some(pinned_zig(supplier, artifacts));
        self.snapshot.files.extend(request.runtime.files.clone());
        self.receipts.push(receipt);
        Ok(())
    }

    /// Writes the snapshot, with every archive and file that it names for this platform, as a tar.gz.
    pub fn bundle(&self, supplier: &Supplier, workload: &Workload, to: &Path) -> Result<()> {
        let suite = &workload.suite;
        let mut contents: Vec<PathBuf> = Vec::new();
        for receipt in &self.receipts {
            contents.extend(install::archives(supplier, receipt)?);
        }
        for (name, tool) in &self.tools {
            contents.extend(install::tool::archives(supplier, name, tool)?);
        }
        for pinned in workload
            .benchmarks
            .iter()
            .flat_map(|one| Tool::of(one.packages()))
        {
            contents.extend(install::tool::archives(
                supplier,
                pinned.first_name(),
                &pinned,
            )?);
        }
        contents.extend(source::archives(supplier, suite, &workload.benchmarks)?);
        for blob in &self.to_bundle {
            contents.push(module::frozen(&supplier.workspace.cache, blob, "input")?);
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
