//! A benchmark with its files in place.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, ensure};

use super::{outcome::Check, server::Demand};
use crate::{
    engine::{launch::Guest, twin},
    manifest::template::Vars,
    runtime::{recipe::Topic, supplier::Supplier},
    suite::{
        build,
        manifest::{Benchmark, IN_SOURCE, Suite},
        module,
        preopened::Preopened,
        spec::Clock,
        workload::Workload,
    },
    sys::redact::has_private_path,
};

/// Not `/`, under which some runtimes keep new files in memory whatever is mapped there.
const SCRATCH: &str = "/scratch";

#[derive(Clone)]
pub struct Task {
    benchmark: Benchmark,
    guest: Guest,
    /// The folders that it preopens, each with its path in the guest.
    pub(super) preopened: Vec<(Arc<Preopened>, String)>,
    pub(super) check: Check,
    pub(super) budget_ns: u64,
    /// What it asks of its server, if it has one.
    pub(super) demand: Option<Demand>,
}

/// Where one of the suite's input files is, safe from later edits.
fn input_file(supplier: &Supplier, suite: &Suite, name: &str) -> Result<PathBuf> {
    match name.strip_prefix(IN_SOURCE).zip(suite.spec.source.as_ref()) {
        Some((inner, source)) => Ok(build::source_folder(supplier, source)?.join(inner)),
        None => module::frozen(&supplier.workspace.cache, &suite.files[name], "input"),
    }
}

/// Refuses a folder that a native twin could reach only by its real path, where it might write.
fn check_twin_paths(benchmark: &Benchmark, who: &str) -> Result<()> {
    for (_, path) in benchmark.dirs() {
        let values = benchmark.keys.env.iter().flat_map(BTreeMap::values);
        let mut texts = benchmark.keys.args.iter().flatten().chain(values);
        let is_named = texts.any(|text| twin::split_at_path(text, path).is_some());
        ensure!(
            is_named || twin::is_in_working_folder(path) || !Path::new(path).exists(),
            "{who} `{}` would use the real {path}, and not a copy of it. Name that \
             path in an argument, or preopen the folder under a relative path, as in `{path}::data`",
            benchmark.name
        );
    }
    Ok(())
}

/// Refuses a path by which a script could read what is no part of its series, or write the user's files.
fn check_script_paths(benchmark: &Benchmark, workload: &Workload) -> Result<()> {
    let values = benchmark.keys.env.iter().flat_map(BTreeMap::values);
    for text in benchmark.keys.args.iter().flatten().chain(values) {
        let is_copied = |path: &Path| {
            benchmark.dirs().any(|(name, guest)| {
                let Preopened { root, as_named, .. } = &*workload.preopened[name];
                path.starts_with(root)
                    || path.starts_with(as_named)
                    || path.starts_with(guest) && twin::split_at_path(text, guest).is_some()
            })
        };
        let is_real = |path: &&str| {
            path.starts_with('/') && has_private_path(path) && Path::new(path).exists()
        };
        let whole = text.rsplit('=').take(1);
        for path in whole
            .chain(text.split(['=', ':', ',', ';']))
            .filter(is_real)
        {
            ensure!(
                is_copied(Path::new(path)),
                "the script `{}` would use the real {path}, which could change unseen; give its \
                 folder with --dir, and the script gets a copy",
                benchmark.name
            );
        }
    }
    Ok(())
}

impl Task {
    pub fn new(supplier: &Supplier, workload: &Workload, benchmark: &Benchmark) -> Result<Self> {
        let suite = &workload.suite;
        let keys = &benchmark.keys;
        let file = |name: &Option<String>| {
            name.as_ref()
                .map(|name| input_file(supplier, suite, name))
                .transpose()
        };
        let mut guest = Guest {
            env: keys.env.clone().unwrap_or_default(),
            stdin: file(&keys.stdin)?,
            ..Guest::default()
        };
        if benchmark.is_script() {
            check_twin_paths(benchmark, "the script")?;
            check_script_paths(benchmark, workload)?;
        } else if suite.has_native() {
            check_twin_paths(benchmark, "the native twin of")?;
        }
        let preopened = benchmark.dirs();
        let preopened =
            preopened.map(|(name, path)| (workload.preopened[name].clone(), path.to_owned()));
        let expect = file(&keys.expect)?;
        let mut demand = None;
        if let Some(http) = &keys.http {
            let own = demand.insert(Demand::new(http, file(&http.body)?.as_deref())?);
            guest.listen = Some(own.listen(0, 1));
        }
        Ok(Self {
            benchmark: benchmark.clone(),
            guest,
            preopened: preopened.collect(),
            check: Check::new(benchmark, expect.as_deref())?,
            budget_ns: workload.budget_ns(),
            demand,
        })
    }

    /// For a dry run, which must not fetch the source that a benchmark's files may be in.
    pub fn without_files(workload: &Workload, benchmark: &Benchmark) -> Result<Self> {
        Ok(Self {
            benchmark: benchmark.clone(),
            guest: Guest::default(),
            preopened: Vec::new(),
            check: Check::new(benchmark, None)?,
            budget_ns: workload.budget_ns(),
            demand: None,
        })
    }

    pub fn name(&self) -> &str {
        &self.benchmark.name
    }

    /// The file that it reads as its standard input.
    pub fn stdin(&self) -> Option<&PathBuf> {
        self.guest.stdin.as_ref()
    }

    pub fn may_take_turns(&self) -> bool {
        self.benchmark.may_take_turns()
    }

    /// Whether its time is of one go, with no warm-up before it.
    pub fn is_one_shot(&self) -> bool {
        self.benchmark.marks_region
            || matches!(self.benchmark.clock(), Clock::Process | Clock::Pattern)
    }

    pub fn may_run_together(&self) -> bool {
        self.benchmark.may_run_together()
    }

    /// Whether its manifest asks for turns, however much data it has.
    pub fn insists_on_turns(&self) -> bool {
        self.benchmark.keys.turns == Some(true)
    }

    /// The kinds of benchmark that its manifest allows it to be.
    pub fn topics(&self) -> Vec<Topic> {
        self.benchmark.topics().collect()
    }

    pub fn marks_region(&self) -> bool {
        self.benchmark.marks_region
    }

    pub fn expected_status(&self) -> i32 {
        self.benchmark.keys.expect_status.unwrap_or(0).into()
    }

    pub fn clock(&self) -> Clock {
        self.benchmark.clock()
    }

    /// `copies` are the folders that stand for those that it preopens.
    pub fn guest(
        &self,
        scratch: &Path,
        copies: &[&Path],
        warmup_ns: u64,
        budget_ns: u64,
    ) -> Result<Guest> {
        let vars = Vars::default()
            .with("name", self.benchmark.name_in_manifest())
            .with("warmup_ns", warmup_ns.to_string())
            .with("budget_ns", budget_ns.to_string());
        let own = (self.benchmark.keys.scratch == Some(true)).then_some((scratch, SCRATCH));
        let paths = self.preopened.iter().map(|(_, path)| path.as_str());
        let dirs = own.into_iter().chain(copies.iter().copied().zip(paths));
        let mut copied_from = Vec::new();
        for ((original, _), copy) in self.preopened.iter().zip(copies) {
            let real = [&original.root, &original.as_named];
            copied_from.extend(real.map(|real| (real.clone(), copy.to_path_buf())));
        }
        Ok(Guest {
            copied_from,
            args: vars.expand_all(self.benchmark.keys.args.as_deref().unwrap_or_default())?,
            dirs: dirs
                .map(|(host, path)| (host.to_owned(), path.to_owned()))
                .collect(),
            ..self.guest.clone()
        })
    }

    /// A guest with all that it needs but with no real folders, for asking whether it could run.
    pub fn needs(&self) -> Result<Guest> {
        let nowhere = Path::new("");
        self.guest(nowhere, &vec![nowhere; self.preopened.len()], 0, 0)
    }
}
