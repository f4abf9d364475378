//! A suite: its checked benchmarks, and every file that they read.

mod benchmark;
mod check;
mod folder;

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use anyhow::{Result, ensure};

pub use self::{
    benchmark::{Benchmark, NamedTiming, split_dir, with_single_braces},
    folder::{Blob, Content, Folder},
};
use super::{
    adapt, module, script,
    spec::{BenchmarkTable, BuildTable, Clock, SuiteTable},
};
use crate::{
    manifest::{MAX_MIB, ManifestFiles, template, template::Vars, text::Text},
    model::names::unknown,
    sys::redact::Redactor,
};

/// How `expect` names a file in the suite's `[source]`.
pub const IN_SOURCE: &str = "{source}/";

#[derive(Debug, Clone)]
pub struct Suite {
    pub spec: SuiteTable,
    pub text: Text,
    /// They are sorted by name, and the excluded ones are among them.
    pub benchmarks: Vec<Benchmark>,
    /// The files that it reads, by the names that the manifest gives them.
    pub files: BTreeMap<String, Blob>,
    /// Those of `files` that the build reads.
    pub build_inputs: Vec<String>,
    /// What `dirs` and a build command are relative to.
    pub base: PathBuf,
    /// The values that a replay was given for its snapshot's secrets.
    pub secrets: BTreeMap<String, String>,
}

/// The keys of the suite of this name, if there is one and it parses. None of its files is read.
pub fn keys_of(manifests: &ManifestFiles, name: &str) -> Option<SuiteTable> {
    let names = manifests.names("suites", "/suite.toml").ok()?;
    let name = names.iter().find(|known| *known == name)?;
    manifests
        .text(&format!("suites/{name}/suite.toml"))
        .ok()?
        .parse()
        .ok()
}

impl Suite {
    pub fn redactor(&self) -> Redactor {
        Redactor::new(&self.spec.public).knowing(self.secrets.clone())
    }

    /// Where those of its files are that are on disk.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let inner = self.files.values().flat_map(Blob::inner_paths);
        let named = self.files.values().filter_map(Blob::path);
        named.chain(inner.map(PathBuf::as_path))
    }

    /// Whether `path` is its manifest or one of the files that it reads.
    pub fn reads(&self, path: &Path) -> bool {
        let mut inputs = self.paths().chain([Path::new(&self.text.label)]);
        let real = |path: &Path| path.canonicalize().ok();
        real(path).is_some_and(|path| inputs.any(|input| real(input).as_ref() == Some(&path)))
    }

    /// The suite of this name, or in this file or folder.
    pub fn find(manifests: &ManifestFiles, name: &str) -> Result<Self> {
        let names = manifests.names("suites", "/suite.toml")?;
        if names.iter().any(|known| known == name) {
            let base = format!("suites/{name}");
            let text = manifests.text(&format!("{base}/suite.toml"))?;
            let on_disk = manifests.on_disk(&base).unwrap_or_default();
            return Self::load(text, &Folder::ManifestFiles(manifests, base), on_disk);
        }
        let mut path = PathBuf::from(name);
        if path.is_dir() {
            path.push("suite.toml");
        }
        ensure!(
            path.exists() || name.contains(['/', '.']),
            unknown("suite", name, names)
        );
        let text = Text::read(&path, MAX_MIB)?;
        let base = std::path::absolute(&path)?.with_file_name("");
        Self::load(text, &Folder::Disk(base.clone()), base)
    }

    pub fn load(text: Text, folder: &Folder, base: PathBuf) -> Result<Self> {
        let spec: SuiteTable = text.parse()?;
        text.check_format(spec.format)?;
        let mut all: BTreeMap<String, BenchmarkTable> = spec
            .names
            .iter()
            .flatten()
            .map(|name| (name.clone(), BenchmarkTable::default()))
            .collect();
        all.extend(spec.benchmark.clone());
        let mut suite = Self {
            spec,
            text,
            benchmarks: Vec::new(),
            files: BTreeMap::new(),
            build_inputs: Vec::new(),
            base,
            secrets: BTreeMap::new(),
        };
        for (name, keys) in all {
            let keys = keys.or(&suite.spec.defaults);
            suite.add(name, keys, folder)?;
        }
        for input in suite.spec.inputs.clone().unwrap_or_default() {
            let inner = folder.list(&input)?;
            let names = if inner.is_empty() { vec![input] } else { inner };
            for name in names {
                suite.read_build_input(&name, folder)?;
            }
        }
        suite.build_inputs.sort();
        suite.build_inputs.dedup();
        check::suite(&suite)?;
        Ok(suite)
    }

    fn read(&mut self, name: &str, folder: &Folder) -> Result<()> {
        if !self.files.contains_key(name) {
            let blob = folder
                .blob(name)
                .map_err(|error| self.text.error_at(name, error))?;
            self.files.insert(name.to_owned(), blob);
        }
        Ok(())
    }

    fn read_build_input(&mut self, name: &str, folder: &Folder) -> Result<()> {
        let is_inside = Path::new(name)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let message = format!("{name} lies outside the suite's folder; move it in");
        self.text.require(is_inside, name, message)?;
        self.build_inputs.push(name.to_owned());
        self.read(name, folder)
    }

    /// Checks a benchmark's placeholders, and puts its name into its paths.
    fn expand(&self, name: String, mut keys: BenchmarkTable) -> Result<Benchmark> {
        let args = keys.args.iter().flatten();
        template::check(&self.text, args, &["name", "warmup_ns", "budget_ns"])?;
        let vars = Vars::default()
            .with("name", &name)
            .with("source", "{source}");
        let single_paths = [
            &mut keys.module,
            &mut keys.native,
            &mut keys.stdin,
            &mut keys.expect,
        ];
        let body = keys.http.iter_mut().flat_map(|http| &mut http.body);
        let sources = keys.sources.iter_mut().flatten().chain(body);
        for path in single_paths.into_iter().flatten().chain(sources) {
            template::check(&self.text, [&*path], &["name", "source"])?;
            *path = vars.expand(path)?;
        }
        let mut benchmark = Benchmark {
            name,
            keys,
            marks_region: false,
            timing: None,
        };
        if benchmark.repeats_a_call() {
            let args = benchmark.keys.args.get_or_insert_default();
            args.extend(adapt::REPEAT_ARGS.map(str::to_owned));
        }
        Ok(benchmark)
    }

    fn read_files_of(&mut self, keys: &BenchmarkTable, folder: &Folder) -> Result<()> {
        let own_expect = keys
            .expect
            .clone()
            .filter(|path| !path.starts_with(IN_SOURCE));
        let body = keys.http.as_ref().and_then(|http| http.body.clone());
        let paths = [&keys.module, &keys.native, &keys.stdin, &own_expect, &body];
        for path in paths.into_iter().flatten() {
            self.read(path, folder)?;
        }
        if let Some(script) = keys.module.as_ref().filter(|name| script::is_script(name))
            && !folder.ships(script, &self.files[script])
        {
            let packed = self.files[script].clone().packed()?;
            self.files.insert(script.clone(), packed);
        }
        for source in keys.sources.iter().flatten() {
            self.read_build_input(source, folder)?;
        }
        Ok(())
    }

    /// A module that cannot be read is explained when it is loaded.
    fn marks_region(&self, keys: &BenchmarkTable) -> bool {
        let may_be_timed_so = keys.invoke.is_none()
            && keys.pattern.is_none()
            && keys.timing.is_none_or(|clock| clock == Clock::Protocol);
        let file = keys.module.as_ref().filter(|_| may_be_timed_so);
        file.and_then(|file| module::binary(&self.files[file]).ok())
            .is_some_and(|binary| adapt::marks_a_region(&binary))
    }

    fn add(&mut self, name: String, keys: BenchmarkTable, folder: &Folder) -> Result<()> {
        let mut benchmark = self.expand(name, keys)?;
        if benchmark.keys.exclude.is_none() {
            check::benchmark(self, &benchmark)?;
            self.read_files_of(&benchmark.keys, folder)?;
            benchmark.marks_region = self.marks_region(&benchmark.keys);
            check::twin(self, &benchmark)?;
        }
        self.benchmarks.push(benchmark);
        Ok(())
    }

    pub fn build(&self) -> BuildTable {
        self.spec.build.clone().unwrap_or_default()
    }

    pub fn runnable(&self) -> impl Iterator<Item = &Benchmark> {
        self.benchmarks
            .iter()
            .filter(|benchmark| benchmark.keys.exclude.is_none())
    }

    /// Whether its benchmarks are servers. If one is, all are.
    pub fn is_of_servers(&self) -> bool {
        self.runnable()
            .any(|benchmark| benchmark.keys.http.is_some())
    }

    /// Whether its benchmarks are scripts. If one is, all are.
    pub fn is_of_scripts(&self) -> bool {
        self.runnable().any(Benchmark::is_script)
    }

    pub fn is_prebuilt(&self) -> bool {
        self.runnable()
            .any(|benchmark| benchmark.keys.module.is_some())
    }

    /// Whether wasmdig's own Zig builds it, from inputs that are all known beforehand.
    pub fn is_hermetic(&self) -> bool {
        !self.is_prebuilt() && self.build().command.is_none()
    }

    /// Whether any step of its build runs Zig, as the default for `program` does.
    pub fn uses_zig(&self) -> bool {
        let build = self.build();
        let by_default = self.is_hermetic() && build.program.is_none();
        let steps = build.program.iter().flatten().chain(&build.library);
        let mut words = steps.chain(&build.command).flatten();
        by_default || words.any(|word| word.contains("{zig}"))
    }

    pub fn has_native(&self) -> bool {
        if self.is_prebuilt() {
            self.runnable()
                .any(|benchmark| benchmark.keys.native.is_some())
        } else {
            self.build().native.unwrap_or(true)
        }
    }
}
