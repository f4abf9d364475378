//! A benchmark with its files in place.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{outcome::Check, server::Demand};
use crate::{
    engine::launch::Guest,
    manifest::template::Vars,
    runtime::{recipe::Recipe, supplier::Supplier},
    suite::{
        build,
        manifest::{Benchmark, IN_SOURCE, Suite},
        module,
        spec::Clock,
        workload::Workload,
    },
};

/// Not `/`, under which some runtimes keep new files in memory whatever is mapped there.
const SCRATCH: &str = "/scratch";

pub struct Task {
    benchmark: Benchmark,
    guest: Guest,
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
        for (host, path) in benchmark.dirs() {
            let host = suite.base.join(host);
            ensure!(
                host.is_dir(),
                "the benchmark `{}` preopens {}, which is not a folder",
                benchmark.name,
                host.display()
            );
            guest.dirs.push((host.canonicalize()?, path.to_owned()));
        }
        if !guest.dirs.is_empty() && keys.scratch != Some(true) {
            let root = guest
                .dirs
                .iter()
                .find(|(_, path)| path == "." || path == "/");
            guest.native_cwd = Some(match root {
                Some((host, _)) => host.clone(),
                None => Path::new(".").join(&suite.base).canonicalize()?,
            });
        }
        let mut expect = file(&keys.expect)?;
        let mut demand = None;
        if let Some(http) = &keys.http {
            // What is expected of a server is its reply, and not its output.
            let (body, reply) = (file(&http.body)?, expect.take());
            let own = demand.insert(Demand::new(http, body.as_deref(), reply.as_deref())?);
            guest.listen = Some(own.listen(0, 1));
        }
        Ok(Self {
            benchmark: benchmark.clone(),
            guest,
            check: Check::new(benchmark, expect.as_deref(), suite.is_hermetic())?,
            budget_ns: workload.budget_ns(),
            demand,
        })
    }

    /// For a dry run, which must not fetch the source that a benchmark's files may be in.
    pub fn without_files(workload: &Workload, benchmark: &Benchmark) -> Result<Self> {
        Ok(Self {
            benchmark: benchmark.clone(),
            guest: Guest {
                stdin: benchmark.keys.stdin.as_ref().map(PathBuf::from),
                ..Guest::default()
            },
            check: Check::new(benchmark, None, false)?,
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

    /// What the recipe says against figures of this kind of benchmark.
    pub fn caveats<'a>(&self, recipe: &'a Recipe) -> impl Iterator<Item = &'a String> {
        let texts = self
            .benchmark
            .topics()
            .filter_map(|topic| recipe.caveats.get(&topic));
        texts.filter(|text| !text.is_empty())
    }

    pub fn guest(&self, scratch: &Path, warmup_ns: u64, budget_ns: u64) -> Result<Guest> {
        let vars = Vars::default()
            .with("name", self.name())
            .with("warmup_ns", warmup_ns.to_string())
            .with("budget_ns", budget_ns.to_string());
        let mut guest = Guest {
            args: vars.expand_all(self.benchmark.keys.args.as_deref().unwrap_or_default())?,
            ..self.guest.clone()
        };
        if self.benchmark.keys.scratch == Some(true) {
            guest
                .dirs
                .insert(0, (scratch.to_owned(), SCRATCH.to_owned()));
        }
        Ok(guest)
    }
}
