//! `--module` and its flags, which stand for a small suite manifest.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

use super::usage;
use crate::{
    manifest::{
        template,
        text::{FORMAT, Pattern, Text},
    },
    runtime::supplier::Supplier,
    suite::{
        manifest::{Folder, Suite},
        spec::{BenchmarkTable, Clock, SuiteTable, Unit},
    },
    sys::files,
};

pub fn variable(text: &str) -> Result<(String, String)> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    pair.map(|(name, value)| (name.to_owned(), value.to_owned()))
        .with_context(|| format!("`{text}` is not NAME=VALUE"))
}

fn pattern(text: &str) -> Result<Pattern> {
    text.to_owned().try_into()
}

/// The last `count` parts of a path, without its extension.
fn path_end(path: &Path, count: usize) -> String {
    let path = path.with_extension("");
    let skipped = path.iter().count().saturating_sub(count);
    let end = PathBuf::from_iter(path.iter().skip(skipped));
    end.to_string_lossy().into_owned()
}

/// The path of a file that must exist, as a manifest would spell it.
fn file_template(path: Option<&PathBuf>) -> Result<Option<String>> {
    let Some(path) = path else { return Ok(None) };
    ensure!(
        path.is_file(),
        "there is no file {}; check the path",
        path.display()
    );
    Ok(Some(template::literal(&files::text_of(path)?)))
}

/// A guest's argument as a manifest would spell it. Only two placeholders are filled in.
fn argument_template(text: &str) -> String {
    match text {
        "{warmup_ns}" | "{budget_ns}" => text.to_owned(),
        _ => template::literal(text),
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Your own modules")]
pub struct ModuleArgs {
    /// Measure this WASI program in place of a suite; may be repeated
    #[arg(long, value_name = "FILE.wasm")]
    module: Vec<PathBuf>,
    /// The same program built for this machine, to measure against; one per module
    #[arg(long, value_name = "FILE", requires = "module")]
    native: Vec<PathBuf>,
    /// A file that standard output must equal; one, or one per module
    #[arg(long, value_name = "FILE", requires = "module")]
    expect: Vec<PathBuf>,
    /// The exit status that means success [default: 0]
    #[arg(long, value_name = "N", requires = "module")]
    expect_status: Option<u8>,
    /// A file for the guest to read as standard input
    #[arg(long, value_name = "FILE", requires = "module")]
    stdin: Option<PathBuf>,
    /// A variable for the guest
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable, requires = "module")]
    env: Vec<(String, String)>,
    /// A folder to preopen
    #[arg(long, value_name = "HOST[::GUEST]", requires = "module")]
    dir: Vec<String>,
    /// Where the time comes from [default: the whole process]
    #[arg(long, ignore_case = true, value_name = "HOW", requires = "module")]
    timing: Option<Clock>,
    /// A regular expression whose first group is the time or the rate that the program prints
    #[arg(long, value_name = "REGEX", value_parser = pattern, requires_all = ["module", "unit"])]
    pattern: Option<Pattern>,
    /// The unit of that time or rate
    #[arg(long, ignore_case = true, requires = "pattern")]
    unit: Option<Unit>,
    /// Arguments for the guest; {warmup_ns} and {budget_ns} are filled in
    #[arg(last = true, value_name = "GUEST_ARGS", requires = "module")]
    args: Vec<String>,
}

impl ModuleArgs {
    pub fn is_given(&self) -> bool {
        !self.module.is_empty()
    }

    /// A module is named by its file, or by as much of its path as tells it from the others.
    fn names(&self) -> Result<Vec<String>> {
        let ends = |count| Vec::from_iter(self.module.iter().map(|path| path_end(path, count)));
        (1..32)
            .map(ends)
            .find(|names| BTreeSet::from_iter(names).len() == names.len())
            .ok_or_else(|| usage("a module is given twice; leave one out"))
    }

    /// Refuses flags that do not go together.
    fn check(&self) -> Result<()> {
        let count = self.module.len();
        ensure!(
            [0, count].contains(&self.native.len()),
            usage("give one --native for each --module, in the same order")
        );
        ensure!(
            [0, 1, count].contains(&self.expect.len()),
            usage("give one --expect, or one for each --module in the same order")
        );
        match (self.timing, &self.pattern) {
            (Some(Clock::Pattern), None) => {
                bail!(usage("--timing pattern needs a --pattern and a --unit"))
            }
            (Some(Clock::Process | Clock::Protocol), Some(_)) => {
                bail!(usage(
                    "--pattern goes only with --timing pattern; leave one out"
                ))
            }
            (_, Some(pattern)) if !pattern.has_group() => {
                bail!(usage(
                    "--pattern needs a group in brackets around the time, as in 'took (.*) ms'"
                ))
            }
            _ => Ok(()),
        }
    }

    /// The manifest's keys for the module of this index.
    fn benchmark(&self, index: usize) -> Result<BenchmarkTable> {
        Ok(BenchmarkTable {
            module: file_template(self.module.get(index))?,
            native: file_template(self.native.get(index))?,
            expect: file_template(self.expect.get(index).or(self.expect.first()))?,
            expect_status: self.expect_status,
            stdin: file_template(self.stdin.as_ref())?,
            args: Some(self.args.iter().map(|arg| argument_template(arg)).collect()),
            env: Some(self.env.iter().cloned().collect()),
            dirs: Some(self.dir.clone()),
            timing: self.timing,
            pattern: self.pattern.clone(),
            unit: self.unit,
            ..BenchmarkTable::default()
        })
    }

    pub fn suite(&self, supplier: &Supplier) -> Result<Option<Suite>> {
        if !self.is_given() {
            return Ok(None);
        }
        self.check()?;
        let mut benchmark = BTreeMap::new();
        for (index, name) in self.names()?.into_iter().enumerate() {
            benchmark.insert(name, self.benchmark(index)?);
        }
        let spec = SuiteTable {
            format: FORMAT,
            name: Vec::from_iter(benchmark.keys().cloned()).join("+"),
            benchmark,
            ..SuiteTable::default()
        };
        let text = Text::new("--module".to_owned(), toml::to_string(&spec)?);
        let suite = Suite::load(text, &Folder::Disk(PathBuf::new()), PathBuf::new())?;
        if self.expect.is_empty()
            && self.expect_status.is_none()
            && self.timing != Some(Clock::Protocol)
        {
            supplier
                .workspace
                .progress
                .note("without --expect, only the exit status shows that a run did its work");
        }
        Ok(Some(suite))
    }
}
