//! From a workload to programs: built with Zig, built by the user's command, or taken as they are.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};

use super::{
    inspect,
    inspect::Facts,
    manifest::{Benchmark, Blob},
    module::{Module, Modules, frozen, load, load_native, write_blob},
    spec::CrateFile,
    workload::Workload,
};
use crate::{
    manifest::template::Vars,
    model::{digest::Sha256, feature, feature::FeatureSet, names::Named},
    runtime::{install::toolchain, sources::packages, supplier::Supplier},
    sys::{
        archive,
        archive::Tree,
        cache::{Bucket, Cache},
        files, host, parallel,
        process::Job,
        progress::Size,
    },
};

const TIMEOUT: Duration = Duration::from_secs(60 * 60);
const FACTS: &str = "facts.json";
const DEFAULT_PROGRAM: [&str; 14] = [
    "{zig}",
    "cc",
    "-target",
    "{target}",
    "-mcpu={cpu}",
    "-O3",
    "-s",
    "-g0",
    "-Iharness",
    "-Isuite",
    "{flags}",
    "{sources}",
    "-o",
    "{output}",
];

/// The archive of a suite's `[source]`.
pub fn source_archive(supplier: &Supplier, source: &CrateFile) -> Result<PathBuf> {
    let _alone = supplier.workspace.cache.exclusive(source.sha256.short())?;
    if let Some(path) = supplier.workspace.cache.download(&source.sha256)? {
        return Ok(path);
    }
    let folder =
        packages::crate_folder(supplier, &source.name, &source.version).with_context(|| {
            format!(
                "cannot get the suite's source, {} {}",
                source.name, source.version
            )
        })?;
    let stage = supplier.workspace.cache.stage()?;
    let staged = stage.path().join("source");
    fs_err::copy(folder.join(&source.file), &staged)?;
    let (expected, actual) = (&source.sha256, files::digest(&staged)?);
    ensure!(
        actual == *expected,
        "SHA-256 mismatch for {} of the crate {}\n  expected {expected}\n  actual   {actual}\nNothing was cached",
        source.file,
        source.name
    );
    supplier.workspace.cache.keep_download(&staged, expected)
}

/// Unpacks a suite's `[source]` as the folder `to`, without the archive's top folder.
fn unpack_source(supplier: &Supplier, source: &CrateFile, to: &Path) -> Result<()> {
    let stage = supplier.workspace.cache.stage()?;
    let root = stage.path().join("source");
    fs_err::create_dir(&root)?;
    archive::unpack(&source_archive(supplier, source)?, &mut Tree::new(&root))?;
    let top: Vec<PathBuf> = fs_err::read_dir(&root)?
        .flatten()
        .map(|entry| entry.path())
        .collect();
    Ok(fs_err::rename(
        if top.len() == 1 && top[0].is_dir() {
            &top[0]
        } else {
            &root
        },
        to,
    )?)
}

/// A suite's `[source]`, to read files from.
pub fn source_folder(supplier: &Supplier, source: &CrateFile) -> Result<PathBuf> {
    let name = format!("source-{}", source.sha256.short());
    Ok(supplier
        .workspace
        .cache
        .entry(Bucket::Builds, &name, Path::exists, |entry| {
            unpack_source(supplier, source, &entry.join("source"))
        })?
        .join("source"))
}

/// Builds for one target.
struct Builder<'a> {
    supplier: &'a Supplier,
    workload: &'a Workload,
    target: FeatureSet,
}

impl Builder<'_> {
    fn key(&self, what: &str, detail: impl serde::Serialize) -> String {
        let cpu = (self.target == FeatureSet::Native).then(host::cpu_key);
        format!(
            "{what}-{}",
            Sha256::of_value(&(self.workload.build_key(), self.target, cpu, detail)).short()
        )
    }

    fn run(&self, steps: &[Vec<String>], vars: Vars, folder: &Path, what: &str) -> Result<()> {
        let native = self.target == FeatureSet::Native;
        let mut vars = vars
            .with("target", if native { "native" } else { "wasm32-wasi" })
            .with("cpu", self.target.name())
            .with_list("flags", self.workload.flags(self.target.name()));
        let scratch = self.supplier.workspace.cache.stage()?;
        // The user's own command needs the user's own environment.
        let mut job = Job::tool(Vec::new(), folder, TIMEOUT);
        if self.workload.suite.is_hermetic() {
            (job.inherit_env, job.env) = (false, self.supplier.workspace.child_env(scratch.path()));
        }
        if steps
            .iter()
            .flatten()
            .any(|argument| argument.contains("{zig}"))
        {
            vars = vars.with("zig", toolchain::zig(self.supplier)?);
            job.env.extend(toolchain::zig_env(self.supplier)?);
        }
        for step in steps {
            job.argv = vars.expand_all(step)?;
            let finished = job.run()?;
            finished.check_disk()?;
            ensure!(
                finished.succeeded(),
                "cannot build {what} for {}: {}\nThe command was: {}",
                self.target,
                finished.summary(),
                job.argv.join(" ")
            );
        }
        Ok(())
    }

    /// The folder that programs are built in.
    fn library(&self) -> Result<PathBuf> {
        let suite = &self.workload.suite;
        self.supplier.workspace.cache.entry(
            Bucket::Builds,
            &self.key("library", ()),
            Path::exists,
            |entry| {
                let _task = self.supplier.workspace.progress.task(
                    &format!("building {} for {}", suite.spec.name, self.target),
                    Size::Unknown,
                );
                fs_err::create_dir(entry.join("lib"))?;
                suite.build_inputs.iter().try_for_each(|name| {
                    write_blob(&suite.files[name], &entry.join("suite").join(name))
                })?;
                self.workload.harness.iter().try_for_each(|(name, blob)| {
                    write_blob(blob, &entry.join("harness").join(name))
                })?;
                suite.spec.source.iter().try_for_each(|source| {
                    unpack_source(self.supplier, source, &entry.join("source"))
                })?;
                self.run(
                    &suite.build().library,
                    Vars::default(),
                    entry,
                    "the library",
                )
            },
        )
    }

    fn file_name(&self) -> &'static str {
        if self.target == FeatureSet::Native {
            "native"
        } else {
            "module.wasm"
        }
    }

    /// Runs `steps` in `folder`, which must write the program as `output`.
    fn make(
        &self,
        steps: &[Vec<String>],
        benchmark: &Benchmark,
        sources: Vec<String>,
        folder: &Path,
        output: &Path,
    ) -> Result<()> {
        let vars = Vars::default()
            .with("name", benchmark.program())
            .with("output", files::text_of(output)?)
            .with_list("sources", sources);
        self.run(steps, vars, folder, benchmark.program())?;
        ensure!(
            output.is_file(),
            "the build of {} for {} wrote nothing; its command must write {{output}}",
            benchmark.program(),
            self.target
        );
        Ok(())
    }

    fn with_zig(&self, benchmark: &Benchmark) -> Result<Module> {
        let key = self.key("program", (benchmark.program(), &benchmark.keys.sources));
        let whole = |entry: &Path| {
            entry.join(self.file_name()).is_file()
                && Cache::read_json::<Facts>(&entry.join(FACTS)).is_some()
        };
        let entry = self
            .supplier
            .workspace
            .cache
            .entry(Bucket::Builds, &key, whole, |entry| {
                let steps = self
                    .workload
                    .suite
                    .build()
                    .program
                    .unwrap_or_else(|| vec![DEFAULT_PROGRAM.map(str::to_owned).into()]);
                let sources = benchmark
                    .keys
                    .sources
                    .iter()
                    .flatten()
                    .map(|source| format!("suite/{source}"))
                    .collect();
                let output = entry.join(self.file_name());
                self.make(&steps, benchmark, sources, &self.library()?, &output)?;
                let facts = if self.target == FeatureSet::Native {
                    Facts::plain(files::digest(&output)?)
                } else {
                    inspect::inspect(&output)?
                };
                Ok(fs_err::write(
                    entry.join(FACTS),
                    serde_json::to_vec(&facts)?,
                )?)
            })?;
        Ok(Module {
            path: entry.join(self.file_name()),
            facts: Cache::read_json(&entry.join(FACTS))
                .context("the cache is damaged; delete it")?,
        })
    }

    fn with_command(&self, command: &[String], benchmark: &Benchmark) -> Result<Module> {
        let stage = self.supplier.workspace.cache.stage()?;
        let output = stage.path().join(self.file_name());
        self.make(
            &[command.to_vec()],
            benchmark,
            benchmark.keys.sources.clone().unwrap_or_default(),
            &self.workload.suite.base,
            &output,
        )?;
        let blob = Blob::at(output)?;
        match self.target {
            FeatureSet::Native => load_native(
                &self.supplier.workspace.cache,
                &Blob::at(frozen(&self.supplier.workspace.cache, &blob, "native")?)?,
            ),
            _ => load(&self.supplier.workspace.cache, &blob).with_context(|| {
                format!("the build of {} for {}", benchmark.program(), self.target)
            }),
        }
    }
}

fn prebuilt(
    supplier: &Supplier,
    workload: &Workload,
    benchmarks: &[&Benchmark],
) -> Result<Modules> {
    let blob = |name: &String| &workload.suite.files[name];
    let wasm = benchmarks
        .iter()
        .filter_map(|one| Some((&one.name, one.keys.module.as_ref()?)))
        .map(|(name, file)| Ok((name, load(&supplier.workspace.cache, blob(file))?)));
    let wasm: Vec<(&String, Module)> = wasm.collect::<Result<_>>()?;
    let label = FeatureSet::covering(
        &wasm
            .iter()
            .flat_map(|(_, module)| module.facts.needs.clone())
            .collect(),
    );
    let mut modules: Modules = wasm
        .into_iter()
        .map(|(name, module)| ((label, name.clone()), module))
        .collect();
    for (name, file) in benchmarks
        .iter()
        .filter_map(|one| Some((&one.name, one.keys.native.as_ref()?)))
    {
        modules.insert(
            (FeatureSet::Native, name.clone()),
            load_native(&supplier.workspace.cache, blob(file))?,
        );
    }
    Ok(modules)
}

/// The programs of these benchmarks for these targets. A prebuilt suite has what it has.
pub fn build(
    supplier: &Supplier,
    workload: &Workload,
    benchmarks: &[&Benchmark],
    targets: &[FeatureSet],
) -> Result<Modules> {
    if workload.suite.is_prebuilt() {
        return prebuilt(supplier, workload, benchmarks);
    }
    let command = workload.suite.build().command;
    // Targets take turns in the queue, so that their libraries are built side by side.
    let programs: BTreeMap<&str, &Benchmark> = benchmarks
        .iter()
        .map(|benchmark| (benchmark.program(), *benchmark))
        .collect();
    let queue: Vec<(FeatureSet, &Benchmark)> = programs
        .values()
        .flat_map(|benchmark| targets.iter().map(|target| (*target, *benchmark)))
        .collect();
    let task = supplier.workspace.progress.task(
        &format!("preparing {}", workload.suite.spec.name),
        Size::Steps(queue.len() as u64),
    );
    let built = parallel::try_map(
        &queue,
        if command.is_some() {
            1
        } else {
            host::threads()
        },
        |(target, benchmark)| {
            let builder = Builder {
                supplier,
                workload,
                target: *target,
            };
            let module = command.as_ref().map_or_else(
                || builder.with_zig(benchmark),
                |command| builder.with_command(command, benchmark),
            )?;
            task.advance(1);
            Ok(((*target, benchmark.program()), module))
        },
    )?;
    let built: BTreeMap<_, _> = built.into_iter().collect();

    let mut modules = Modules::new();
    for (target, benchmark) in targets
        .iter()
        .flat_map(|target| benchmarks.iter().map(move |benchmark| (*target, benchmark)))
    {
        let (module, name) = (&built[&(target, benchmark.program())], &benchmark.name);
        let beyond = module
            .facts
            .needs
            .iter()
            .copied()
            .filter(|feature| !target.allows(*feature))
            .collect();
        if !feature::Features::is_empty(&beyond) {
            bail!(
                "{name} was built for {target} but needs {}; mend the suite's build flags",
                feature::list(&beyond)
            );
        }
        if let Some(expected) = workload
            .pinned
            .get(&target)
            .and_then(|digests| digests.get(name))
            .filter(|expected| **expected != module.facts.sha256)
        {
            bail!(
                "{name} for {target} did not build to the snapshot's module\n  expected {expected}\n  actual   {}\nIf the change is legitimate, write a new snapshot with `wasmdig pin`",
                module.facts.sha256
            );
        }
        modules.insert((target, name.clone()), module.clone());
    }
    Ok(modules)
}
