//! From a workload to programs: built with Zig, built by the user's command, or taken as they are.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};

use super::{
    adapt::Adaptation,
    componentize, inspect,
    inspect::Facts,
    manifest::{Benchmark, Blob},
    module::{Module, Modules, frozen, load, load_adapted, load_native, write_blob},
    script, source,
    workload::Workload,
};
use crate::{
    manifest::template::Vars,
    model::{
        digest::Sha256,
        feature::{self, FeatureSet, ModuleKind},
        names::Named,
    },
    runtime::{install::toolchain, supplier::Supplier},
    sys::{
        cache::{Bucket, Cache},
        files, host, parallel,
        process::Job,
        progress::Size,
    },
};

pub use super::source::source_folder;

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

/// The steps that build a program, where a suite gives none.
pub(super) fn default_program() -> Vec<Vec<String>> {
    vec![DEFAULT_PROGRAM.map(str::to_owned).into()]
}

/// Builds for one target.
struct Builder<'a> {
    supplier: &'a Supplier,
    workload: &'a Workload,
    target: FeatureSet,
}

impl Builder<'_> {
    fn cache(&self) -> &Cache {
        &self.supplier.workspace.cache
    }

    fn is_native(&self) -> bool {
        self.target == FeatureSet::Native
    }

    fn file_name(&self) -> &'static str {
        if self.is_native() {
            "native"
        } else {
            "module.wasm"
        }
    }

    fn key(&self, what: &str, detail: impl serde::Serialize) -> String {
        let cpu = self.is_native().then(host::cpu_key);
        let inputs = (self.workload.build_key(), &self.workload.suite.spec.sources);
        let mut digest = Sha256::of_value(&(inputs, self.target, cpu, detail));
        if self.target == FeatureSet::Wasip2 {
            digest = Sha256::of_value(&(digest, componentize::adapter_digest()));
        }
        format!("{what}-{}", digest.short())
    }

    fn run(&self, steps: &[Vec<String>], vars: Vars, folder: &Path, what: &str) -> Result<()> {
        let triple = if self.is_native() {
            "native"
        } else {
            "wasm32-wasi"
        };
        let mut vars = vars
            .with("target", triple)
            .with("cpu", self.target.compiled_as().name())
            .with_list("flags", self.workload.flags(self.target.name()));
        let scratch = self.cache().stage()?;
        // The user's own command needs the user's own environment.
        let mut job = Job::tool(Vec::new(), folder, TIMEOUT);
        if self.workload.suite.is_hermetic() {
            job.inherit_env = false;
            job.env = self.supplier.workspace.child_env(scratch.path());
        }
        let uses_zig = steps.iter().flatten().any(|word| word.contains("{zig}"));
        if uses_zig {
            vars = vars.with("zig", toolchain::zig(self.supplier)?);
            job.env.extend(toolchain::zig_env(self.supplier)?);
        }
        for step in steps {
            job.argv = vars.expand_all(step)?;
            let finished = job.run()?;
            finished.check_tool_disk()?;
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

    /// Fills `folder` with the suite's files, the harness and the source, and builds the library.
    fn build_library(&self, folder: &Path) -> Result<()> {
        let suite = &self.workload.suite;
        let label = format!("building {} for {}", suite.spec.name, self.target);
        let _task = self.supplier.workspace.progress.task(&label, Size::Unknown);
        fs_err::create_dir(folder.join("lib"))?;
        for name in &suite.build_inputs {
            write_blob(&suite.files[name], &folder.join("suite").join(name))?;
        }
        for (name, blob) in &self.workload.harness {
            write_blob(blob, &folder.join("harness").join(name))?;
        }
        source::unpack_shared(self.supplier, suite, folder)?;
        self.run(
            &suite.build().library,
            Vars::default(),
            folder,
            "the library",
        )
    }

    /// The folder that holds the suite's library, and that programs are built in.
    fn library(&self) -> Result<PathBuf> {
        let key = self.key("library", ());
        self.cache()
            .checked_entry(Bucket::Builds, &key, |entry| self.build_library(entry))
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
        let made = match (self.target, self.workload.suite.build().wit) {
            (FeatureSet::Native, _) => Ok(()),
            (_, Some(wit)) => componentize::make_handler(output, &folder.join(wit)),
            (FeatureSet::Wasip2, None) => componentize::adapt(output),
            (_, None) => Ok(()),
        };
        made.with_context(|| format!("cannot make a component of {}", benchmark.program()))
    }

    /// Writes a benchmark's program into `entry`, and the facts about it.
    fn build_program(&self, benchmark: &Benchmark, entry: &Path) -> Result<()> {
        let steps = self
            .workload
            .suite
            .build()
            .program
            .unwrap_or_else(default_program);
        let sources = benchmark.keys.sources.iter().flatten();
        let sources = sources.map(|source| format!("suite/{source}")).collect();
        let output = entry.join(self.file_name());
        let stage = self.cache().stage()?;
        let folder = source::program_folder(
            self.supplier,
            &self.workload.suite,
            benchmark.program(),
            &self.library()?,
            stage.path(),
        )?;
        self.make(&steps, benchmark, sources, &folder, &output)?;
        let facts = if self.is_native() {
            Facts::plain(files::digest(&output)?)
        } else {
            inspect::inspect(&output)?
        };
        Ok(fs_err::write(
            entry.join(FACTS),
            serde_json::to_vec(&facts)?,
        )?)
    }

    /// The program in a cache entry, as its facts describe it.
    fn stored(&self, entry: &Path) -> Option<Module> {
        let facts = Cache::read_json(&entry.join(FACTS))?;
        Some(Module::plain(entry.join(self.file_name()), facts))
    }

    fn program_key(&self, benchmark: &Benchmark) -> String {
        self.key("program", (benchmark.program(), &benchmark.keys.sources))
    }

    fn with_zig(&self, benchmark: &Benchmark) -> Result<Module> {
        let key = self.program_key(benchmark);
        let is_whole = |entry: &Path| {
            self.stored(entry).is_some_and(|module| {
                files::has_digest(&module.path, &module.facts.sha256)
                    && (!self.is_native() || files::is_executable(&module.path))
            })
        };
        let build = |entry: &Path| self.build_program(benchmark, entry);
        let entry = self.cache().entry(Bucket::Builds, &key, is_whole, build)?;
        self.stored(&entry)
            .context("the cache is damaged; delete it")
    }

    fn with_command(&self, command: &[String], benchmark: &Benchmark) -> Result<Module> {
        let cache = self.cache();
        let stage = cache.stage()?;
        let output = stage.path().join(self.file_name());
        let sources = benchmark.keys.sources.clone().unwrap_or_default();
        self.make(
            &[command.to_vec()],
            benchmark,
            sources,
            &self.workload.suite.base,
            &output,
        )?;
        let blob = Blob::at(output)?;
        if self.is_native() {
            return load_native(cache, &Blob::at(frozen(cache, &blob, "native")?)?);
        }
        load(cache, &blob)
            .with_context(|| format!("the build of {} for {}", benchmark.program(), self.target))
    }
}

/// Refuses a handler that is given no request, and a request that is given no handler.
fn check_kind(benchmark: &Benchmark, facts: &Facts) -> Result<()> {
    let Benchmark { name, keys, .. } = benchmark;
    match (facts.kind, &keys.http) {
        (ModuleKind::Http, None) => bail!(
            "`{name}` is a wasi:http handler; say what to send it with --request, or with `http` in \
             its suite"
        ),
        (ModuleKind::Core | ModuleKind::Command | ModuleKind::Script, Some(_)) => bail!(
            "`{name}` is {}, and only a wasi:http handler can be sent a request; build it for the \
             world wasi:http/proxy",
            facts.kind.phrase()
        ),
        _ => Ok(()),
    }
}

fn prebuilt(
    supplier: &Supplier,
    workload: &Workload,
    benchmarks: &[&Benchmark],
) -> Result<Modules> {
    let workspace = &supplier.workspace;
    let cache = &workspace.cache;
    let files = &workload.suite.files;
    let mut wasm = Vec::new();
    let mut modules = Modules::new();
    for benchmark @ Benchmark { name, keys, .. } in benchmarks {
        if let Some(file) = &keys.module {
            let adaptation = Adaptation {
                may_call_nothing: !workload.needs_entry,
                ..benchmark.adaptation()
            };
            let module = if benchmark.is_script() {
                let source = script::Source::of(&workload.suite, benchmark);
                script::load(cache, workload.may_fetch.then_some(supplier), &source)?
            } else {
                load_adapted(workspace, name, &files[file], adaptation)?
            };
            check_kind(benchmark, &module.facts)?;
            wasm.push((name, module));
        }
        if let Some(file) = &keys.native {
            modules.insert(
                (FeatureSet::Native, name.clone()),
                load_native(cache, &files[file])?,
            );
        }
    }
    let needs = wasm
        .iter()
        .flat_map(|(_, module)| module.facts.needs.clone());
    let components = wasm
        .iter()
        .filter(|(_, module)| module.facts.kind.is_component());
    let feature_set = match components.count() {
        0 if workload.suite.is_of_scripts() => FeatureSet::Custom,
        0 => FeatureSet::covering(&needs.collect()),
        count if count == wasm.len() => FeatureSet::Wasip2,
        _ => FeatureSet::Custom,
    };
    for (name, module) in wasm {
        modules.insert((feature_set, name.clone()), module);
    }
    Ok(modules)
}

/// Builds each program once for each target, however many benchmarks share it.
fn build_programs<'a>(
    supplier: &Supplier,
    workload: &Workload,
    benchmarks: &[&'a Benchmark],
    targets: &[FeatureSet],
) -> Result<BTreeMap<(FeatureSet, &'a str), Module>> {
    let programs: BTreeMap<&str, &Benchmark> = benchmarks
        .iter()
        .map(|benchmark| (benchmark.program(), *benchmark))
        .collect();
    // Targets alternate in the queue, so that their libraries are built side by side.
    let queue: Vec<(FeatureSet, &Benchmark)> = programs
        .values()
        .flat_map(|benchmark| targets.iter().map(|target| (*target, *benchmark)))
        .collect();
    // The first program of each target waits for the library, which takes most of the time.
    let task = supplier.workspace.progress.task(
        &format!("preparing {}", workload.suite.spec.name),
        Size::UnevenSteps(queue.len() as u64),
    );
    let command = workload.suite.build().command;
    let threads = if command.is_some() {
        1
    } else {
        host::threads()
    };
    let built = parallel::try_map(&queue, threads, |&(target, benchmark)| {
        let builder = Builder {
            supplier,
            workload,
            target,
        };
        let module = match &command {
            Some(command) => builder.with_command(command, benchmark)?,
            None => builder.with_zig(benchmark)?,
        };
        task.advance(1);
        Ok(((target, benchmark.program()), module))
    })?;
    Ok(built.into_iter().collect())
}

/// Refuses a module that needs more than its target allows, or that differs from the snapshot's.
fn check(workload: &Workload, target: FeatureSet, name: &str, facts: &Facts) -> Result<()> {
    let mut beyond = facts.needs.clone();
    beyond.retain(|feature| !target.allows(*feature));
    ensure!(
        beyond.is_empty(),
        "{name} was built for {target} but needs {}; mend the suite's build flags",
        feature::list(&beyond)
    );
    let actual = &facts.sha256;
    if let Some(expected) = workload.pinned.get(&target).and_then(|all| all.get(name)) {
        ensure!(
            actual == expected,
            "{name} for {target} did not build to the snapshot's module\n  \
             expected {expected}\n  actual   {actual}\n\
             If the change is legitimate, write a new snapshot with `wasmdig pin`"
        );
    }
    Ok(())
}

/// A program that wasmdig has built before, unchecked.
pub fn cached(
    supplier: &Supplier,
    workload: &Workload,
    benchmark: &Benchmark,
    target: FeatureSet,
) -> Option<Module> {
    let builder = Builder {
        supplier,
        workload,
        target,
    };
    builder.stored(
        &builder
            .cache()
            .peek(Bucket::Builds, &builder.program_key(benchmark)),
    )
}

/// The programs of these benchmarks for these targets. A prebuilt suite ignores `targets`.
pub fn build(
    supplier: &Supplier,
    workload: &Workload,
    benchmarks: &[&Benchmark],
    targets: &[FeatureSet],
) -> Result<Modules> {
    if workload.suite.is_prebuilt() {
        return prebuilt(supplier, workload, benchmarks);
    }
    let programs = build_programs(supplier, workload, benchmarks, targets)?;
    let mut modules = Modules::new();
    for &target in targets {
        for benchmark in benchmarks {
            let module = &programs[&(target, benchmark.program())];
            check(workload, target, &benchmark.name, &module.facts)?;
            if target != FeatureSet::Native {
                check_kind(benchmark, &module.facts)?;
            }
            modules.insert((target, benchmark.name.clone()), module.clone());
        }
    }
    Ok(modules)
}
