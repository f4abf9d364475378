//! A suite: its checked benchmarks, and every file that they read.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

use super::spec::{BenchmarkTable, BuildTable, Clock, SuiteTable};
use crate::{
    manifest::{MAX_MIB, ManifestFiles, template, template::Vars, text::Text},
    model::{
        digest::Sha256,
        feature::FeatureSet,
        names::{Named, unknown},
    },
    sys::files,
};

/// How `expect` names a file in the suite's `[source]`.
pub const IN_SOURCE: &str = "{source}/";

#[derive(Debug, Clone)]
pub enum Content {
    Memory(Vec<u8>),
    Disk(PathBuf),
}

#[derive(Debug, Clone)]
pub struct Blob {
    pub sha256: Sha256,
    pub content: Content,
}

impl Blob {
    pub fn of(bytes: Vec<u8>) -> Self {
        Self {
            sha256: Sha256::of(&bytes),
            content: Content::Memory(bytes),
        }
    }

    pub fn at(path: PathBuf) -> Result<Self> {
        ensure!(path.is_file(), "there is no file {}", path.display());
        Ok(Self {
            sha256: files::digest(&path)?,
            content: Content::Disk(path),
        })
    }
}

/// Where a suite's files are.
pub enum Folder<'a> {
    Disk(PathBuf),
    ManifestFiles(&'a ManifestFiles, String),
    /// Those of a snapshot.
    Given(BTreeMap<String, Blob>),
}

impl Folder<'_> {
    /// The files under `name` if it is a folder.
    fn list(&self, name: &str) -> Result<Vec<String>> {
        let prefix = if name.is_empty() || name == "." {
            String::new()
        } else {
            format!("{}/", name.trim_end_matches('/'))
        };
        let inner: Vec<String> = match self {
            Self::Disk(base) if base.join(name).is_dir() => files::walk(&base.join(name))?
                .iter()
                .map(|path| files::text_of(path))
                .collect::<Result<_>>()?,
            Self::Disk(_) => Vec::new(),
            Self::ManifestFiles(library, base) => library
                .list(format!("{base}/{prefix}").trim_end_matches('/'))?
                .into_iter()
                .collect(),
            Self::Given(given) => given
                .keys()
                .filter_map(|key| key.strip_prefix(&prefix))
                .map(str::to_owned)
                .collect(),
        };
        Ok(inner.iter().map(|path| format!("{prefix}{path}")).collect())
    }

    fn blob(&self, name: &str) -> Result<Blob> {
        match self {
            Self::Disk(base) => Blob::at(base.join(name)),
            Self::ManifestFiles(library, base) => {
                match library.on_disk(&format!("{base}/{name}")) {
                    Some(path) => Blob::at(path),
                    None => library.bytes(&format!("{base}/{name}")).map(Blob::of),
                }
            }
            Self::Given(given) => given
                .get(name)
                .cloned()
                .with_context(|| format!("the snapshot does not list the file {name}")),
        }
    }
}

/// `HOST` or `HOST::GUEST`, as host and guest paths.
pub fn split_dir(dir: &str) -> (&str, &str) {
    dir.rsplit_once("::").unwrap_or((dir, dir))
}

#[derive(Debug, Clone)]
pub struct Benchmark {
    pub name: String,
    /// With the defaults filled in, and `{name}` in all but `args`.
    pub keys: BenchmarkTable,
}

impl Benchmark {
    pub fn clock(&self) -> Clock {
        self.keys.timing.unwrap_or(if self.keys.pattern.is_some() {
            Clock::Pattern
        } else {
            Clock::Process
        })
    }

    pub fn program(&self) -> &str {
        self.keys.program.as_deref().unwrap_or(&self.name)
    }

    /// The folders to preopen, as host and guest paths.
    pub fn dirs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.keys.dirs.iter().flatten().map(|dir| split_dir(dir))
    }
}

#[derive(Debug, Clone)]
pub struct Suite {
    pub spec: SuiteTable,
    pub text: Text,
    /// Sorted by name, excluded ones too.
    pub benchmarks: Vec<Benchmark>,
    /// By the names that the manifest gives them.
    pub files: BTreeMap<String, Blob>,
    /// Those of `files` that the build reads.
    pub build_inputs: Vec<String>,
    /// What `dirs` and a build command are relative to.
    pub base: PathBuf,
}

impl Suite {
    /// The suite of this name, or in this file or folder.
    pub fn find(library: &ManifestFiles, name: &str) -> Result<Self> {
        let names = library.names("suites", "/suite.toml")?;
        if names.iter().any(|known| known == name) {
            let base = format!("suites/{name}");
            let on_disk = library.on_disk(&base).unwrap_or_default();
            return Self::load(
                library.text(&format!("{base}/suite.toml"))?,
                &Folder::ManifestFiles(library, base),
                on_disk,
            );
        }
        let path = if Path::new(name).is_dir() {
            Path::new(name).join("suite.toml")
        } else {
            name.into()
        };
        ensure!(
            path.exists() || name.contains(['/', '.']),
            unknown("suite", name, names)
        );
        let text = Text::decode(
            &files::read_limited(&path, MAX_MIB)?,
            path.display().to_string(),
        )?;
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
        };
        for (name, keys) in all {
            let keys = keys.or(&suite.spec.defaults);
            suite.add(name, keys, folder)?;
        }
        for input in suite.spec.inputs.clone().unwrap_or_default() {
            let inner = folder.list(&input)?;
            let names = if inner.is_empty() { vec![input] } else { inner };
            names
                .iter()
                .try_for_each(|name| suite.read_build_input(name, folder))?;
        }
        suite.build_inputs.sort();
        suite.build_inputs.dedup();
        suite.check()?;
        Ok(suite)
    }

    fn read(&mut self, name: &str, folder: &Folder) -> Result<()> {
        if !self.files.contains_key(name) {
            self.files.insert(
                name.to_owned(),
                folder
                    .blob(name)
                    .map_err(|error| self.text.error_at(name, error))?,
            );
        }
        Ok(())
    }

    fn read_build_input(&mut self, name: &str, folder: &Folder) -> Result<()> {
        let inside = Path::new(name)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        ensure!(
            inside,
            self.text.error_at(
                name,
                format!("{name} lies outside the suite's folder; move it in")
            )
        );
        self.build_inputs.push(name.to_owned());
        self.read(name, folder)
    }

    fn add(&mut self, name: String, mut keys: BenchmarkTable, folder: &Folder) -> Result<()> {
        template::check(
            &self.text,
            keys.args.iter().flatten(),
            &["name", "warmup_ns", "budget_ns"],
        )?;
        let vars = Vars::default()
            .with("name", &name)
            .with("source", "{source}");
        let paths = [
            &mut keys.module,
            &mut keys.native,
            &mut keys.stdin,
            &mut keys.expect,
        ]
        .into_iter()
        .flatten();
        for path in paths.chain(keys.sources.iter_mut().flatten()) {
            template::check(&self.text, [&*path], &["name", "source"])?;
            *path = vars.expand(path)?;
        }
        let benchmark = Benchmark { name, keys };
        let (keys, build) = (&benchmark.keys, self.build());
        let error = |message: &str| {
            self.text.error_at(
                &benchmark.name,
                format!("benchmark `{}` {message}", benchmark.name),
            )
        };
        if keys.exclude.is_none() {
            let buildable =
                keys.sources.is_some() || build.program.is_some() || build.command.is_some();
            ensure!(
                keys.module.is_some() || buildable,
                error("needs a `module`, `sources`, or a [build] command")
            );
            ensure!(
                keys.module.is_none() || keys.sources.is_none(),
                error("has both `module` and `sources`; keep one")
            );
            let has_pattern = keys
                .pattern
                .as_ref()
                .is_some_and(|pattern| pattern.regex.captures_len() > 1)
                && keys.unit.is_some();
            ensure!(
                has_pattern || benchmark.clock() != Clock::Pattern,
                error("needs a `pattern` with a group in brackets, and a `unit`")
            );
            let in_source = |path: &&String| path.starts_with(IN_SOURCE);
            ensure!(
                self.spec.source.is_some() || !keys.expect.iter().any(|path| in_source(&path)),
                error("uses {source}, but there is no [source]")
            );
            for path in [&keys.module, &keys.native, &keys.stdin]
                .into_iter()
                .flatten()
                .chain(keys.expect.as_ref().filter(|path| !in_source(path)))
            {
                self.read(path, folder)?;
            }
            for source in keys.sources.iter().flatten() {
                self.read_build_input(source, folder)?;
            }
        }
        self.benchmarks.push(benchmark);
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let (text, spec, build) = (&self.text, &self.spec, self.build());
        ensure!(
            self.runnable().next().is_some(),
            text.error_at(
                "name",
                "the suite has no benchmarks; add a [benchmark.NAME] table"
            )
        );
        let prebuilt = self
            .runnable()
            .filter(|benchmark| benchmark.keys.module.is_some())
            .count();
        ensure!(
            prebuilt == 0 || prebuilt == self.runnable().count(),
            text.error_at(
                "module",
                "either every benchmark has a prebuilt `module` or none has"
            )
        );
        let twins = self
            .runnable()
            .filter(|benchmark| benchmark.keys.native.is_some())
            .count();
        ensure!(
            twins == 0 || twins == prebuilt,
            text.error_at(
                "native",
                "either every prebuilt module has a `native` twin or none has"
            )
        );
        for name in spec.quick.iter().flatten().chain(
            spec.pair
                .iter()
                .flat_map(|pair| [&pair.before, &pair.after]),
        ) {
            if !self.runnable().any(|benchmark| benchmark.name == *name) {
                bail!(text.error_at(
                    name,
                    unknown(
                        "benchmark",
                        name,
                        self.runnable().map(|benchmark| &benchmark.name)
                    )
                ));
            }
        }
        let mut sources = BTreeMap::new();
        for benchmark in self.runnable() {
            let agrees = *sources
                .entry(benchmark.program())
                .or_insert(&benchmark.keys.sources)
                == &benchmark.keys.sources;
            ensure!(
                agrees,
                text.error_at(
                    &benchmark.name,
                    format!(
                        "the program `{}` is given two lists of `sources`",
                        benchmark.program()
                    )
                )
            );
        }
        for set in spec.features.iter().flatten() {
            FeatureSet::parse_buildable(set.name())
                .map_err(|error| text.error_at("features", error))?;
        }
        let targets: Vec<&str> = ["native", "wasm"]
            .into_iter()
            .chain(FeatureSet::BUILDABLE.map(FeatureSet::name))
            .collect();
        for target in spec
            .option
            .values()
            .map(|option| &option.flags)
            .chain([&build.flags])
            .flat_map(BTreeMap::keys)
        {
            ensure!(
                targets.contains(&target.as_str()),
                text.error_at(target, unknown("target", target, targets))
            );
        }
        let alone =
            build.command.is_none() || (build.library.is_empty() && build.program.is_none());
        ensure!(
            alone,
            text.error_at(
                "command",
                "`command` takes the place of `library` and `program`; keep one way"
            )
        );
        let per_program = build.program.iter().flatten().chain(&build.command);
        ensure!(
            !per_program.clone().chain(&build.library).any(Vec::is_empty),
            text.error_at("[]", "a command needs at least a program")
        );
        template::check(
            text,
            build.library.iter().flatten(),
            &["zig", "target", "cpu", "flags"],
        )?;
        template::check(
            text,
            per_program.flatten(),
            &["zig", "target", "cpu", "flags", "name", "output", "sources"],
        )
    }

    pub fn build(&self) -> BuildTable {
        self.spec.build.clone().unwrap_or_default()
    }

    pub fn runnable(&self) -> impl Iterator<Item = &Benchmark> {
        self.benchmarks
            .iter()
            .filter(|benchmark| benchmark.keys.exclude.is_none())
    }

    pub fn is_prebuilt(&self) -> bool {
        self.runnable()
            .any(|benchmark| benchmark.keys.module.is_some())
    }

    /// Whether wasmdig's own Zig builds it, from inputs that are all known beforehand.
    pub fn is_hermetic(&self) -> bool {
        !self.is_prebuilt()
            && self
                .spec
                .build
                .as_ref()
                .is_none_or(|build| build.command.is_none())
    }

    pub fn has_native(&self) -> bool {
        match self.is_prebuilt() {
            true => self
                .runnable()
                .any(|benchmark| benchmark.keys.native.is_some()),
            false => self.build().native.unwrap_or(true),
        }
    }
}
