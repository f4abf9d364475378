//! `--module` and its flags, which stand for a small suite manifest.

use std::{collections::BTreeMap, path::PathBuf};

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
    /// A regular expression whose first group is the time that the program prints
    #[arg(long, value_name = "REGEX", value_parser = |text: &str| Pattern::try_from(text.to_owned()), requires_all = ["module", "unit"])]
    pattern: Option<Pattern>,
    /// The unit of that time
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
        let tail = |path: &PathBuf, parts: usize| {
            let path = path.with_extension("");
            PathBuf::from_iter(path.iter().skip(path.iter().count().saturating_sub(parts)))
                .to_string_lossy()
                .into_owned()
        };
        let names = |parts| {
            self.module
                .iter()
                .map(|path| tail(path, parts))
                .collect::<Vec<_>>()
        };
        let distinct = (1..32).map(names).find(|names| {
            names
                .iter()
                .enumerate()
                .all(|(index, name)| !names[..index].contains(name))
        });
        distinct.ok_or_else(|| usage("a module is given twice; leave one out"))
    }

    pub fn suite(&self, supplier: &Supplier) -> Result<Option<Suite>> {
        if !self.is_given() {
            return Ok(None);
        }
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
            (_, Some(pattern)) if pattern.regex.captures_len() < 2 => {
                bail!(usage(
                    "--pattern needs a group in brackets around the time, as in 'took (.*) ms'"
                ))
            }
            _ => {}
        }
        let file = |path: Option<&PathBuf>| {
            let checked = |path: &PathBuf| {
                ensure!(
                    path.is_file(),
                    "there is no file {}; check the path",
                    path.display()
                );
                Ok(template::literal(&files::text_of(path)?))
            };
            path.map(checked).transpose()
        };
        let argument = |text: &String| {
            if ["{warmup_ns}", "{budget_ns}"].contains(&text.as_str()) {
                text.clone()
            } else {
                template::literal(text)
            }
        };
        let names = self.names()?;
        let mut benchmark = BTreeMap::new();
        for (index, name) in names.iter().enumerate() {
            let keys = BenchmarkTable {
                module: file(self.module.get(index))?,
                native: file(self.native.get(index))?,
                expect: file(self.expect.get(index).or(self.expect.first()))?,
                stdin: file(self.stdin.as_ref())?,
                args: Some(self.args.iter().map(argument).collect()),
                env: Some(self.env.iter().cloned().collect()),
                dirs: Some(self.dir.clone()),
                timing: self.timing,
                pattern: self.pattern.clone(),
                unit: self.unit,
                ..BenchmarkTable::default()
            };
            benchmark.insert(name.clone(), keys);
        }
        let spec = SuiteTable {
            format: FORMAT,
            name: Vec::from_iter(benchmark.keys().cloned()).join("+"),
            benchmark,
            ..SuiteTable::default()
        };
        let suite = Suite::load(
            Text::new("--module".to_owned(), toml::to_string(&spec)?),
            &Folder::Disk(PathBuf::new()),
            PathBuf::new(),
        )?;
        if self.expect.is_empty() && self.timing != Some(Clock::Protocol) {
            supplier
                .workspace
                .progress
                .note("without --expect, only the exit status shows that a run did its work");
        }
        Ok(Some(suite))
    }
}
