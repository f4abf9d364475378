//! `--module` and its flags, which stand for a small suite manifest.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

use super::usage::usage;
use crate::{
    commands::selection,
    manifest::{template, text::Pattern},
    runtime::supplier::Supplier,
    suite::{
        adapt::{Adaptation, ImportedClock},
        http::HttpTable,
        manifest::Suite,
        spec::{BenchmarkTable, Clock, Unit},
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

/// The path of a file that must exist, as a manifest would spell it.
fn file_template(path: Option<&PathBuf>) -> Result<Option<String>> {
    let Some(path) = path else { return Ok(None) };
    let name = path.display();
    ensure!(path.exists(), "there is no file {name}; check the path");
    ensure!(
        path.is_file(),
        "{name} is not a regular file, and every process must read it anew; save it as one"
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

/// How to make a program of a module that is none.
#[derive(clap::Args, Clone)]
pub struct AdaptArgs {
    /// Call this function in place of the whole program, as in 'triangle(1000)'
    #[arg(long, value_name = "CALL")]
    invoke: Option<String>,
    /// Make this call once, untimed, before those of --invoke
    #[arg(long, value_name = "CALL", requires = "invoke")]
    setup: Option<String>,
    /// Supply imported functions that WASI lacks, as traps
    #[arg(long)]
    stub_imports: bool,
    /// Supply this imported function as a clock in ns, us, ms or s, as in env.now=ms; may be repeated
    #[arg(long, value_name = "MODULE.NAME=UNIT")]
    clock: Vec<ImportedClock>,
}

impl AdaptArgs {
    pub fn adaptation(&self) -> Adaptation<'_> {
        Adaptation {
            invoke: self.invoke.as_deref(),
            setup: self.setup.as_deref(),
            stub_imports: self.stub_imports,
            clocks: &self.clock,
            may_call_nothing: false,
        }
    }
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Servers")]
struct RequestArgs {
    /// Serve each --module as a wasi:http handler, and send it this, such as 'GET /items?id=7'
    #[arg(long, value_name = "'[METHOD] PATH'", conflicts_with_all = ["stdin", "timing", "pattern", "expect_status", "args", "invoke"])]
    request: Option<String>,
    /// A header of that request; may be repeated
    #[arg(long, value_name = "'NAME: VALUE'", requires = "request")]
    header: Vec<String>,
    /// A file to send as its body
    #[arg(long, value_name = "FILE", requires = "request")]
    body: Option<PathBuf>,
    /// The status that each reply must have; --expect gives its body [default: 200]
    #[arg(long, value_name = "CODE", requires = "request")]
    status: Option<u16>,
}

impl RequestArgs {
    fn is_given(&self) -> bool {
        self.request.is_some()
    }

    fn table(&self) -> Result<Option<HttpTable>> {
        let table = HttpTable {
            request: self.request.clone(),
            headers: Some(self.header.clone()),
            body: file_template(self.body.as_ref())?,
            status: self.status,
            ..HttpTable::default()
        };
        table.check().map_err(usage)?;
        Ok(self.is_given().then_some(table))
    }
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Your own modules")]
pub struct ModuleArgs {
    /// Measure this module (.wasm, .wat) or script (.mjs, .js, .cjs) in place of a suite; may be repeated
    #[arg(long, value_name = "FILE")]
    module: Vec<PathBuf>,
    #[command(flatten)]
    adapt: AdaptArgs,
    /// The same program built for this machine, to measure against; one per module
    #[arg(long, value_name = "FILE")]
    native: Vec<PathBuf>,
    /// A file that standard output must equal; one, or one per module
    #[arg(long, value_name = "FILE")]
    expect: Vec<PathBuf>,
    /// The exit status that means success [default: 0]
    #[arg(long, value_name = "N")]
    expect_status: Option<u8>,
    /// Leave out of the check the lines of output, and the paths of written files, that match
    #[arg(long, value_name = "REGEX", value_parser = pattern)]
    ignore_output: Option<Pattern>,
    /// A file for the guest to read as standard input
    #[arg(long, value_name = "FILE")]
    stdin: Option<PathBuf>,
    /// A variable for the guest
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    /// A folder to preopen
    #[arg(long, value_name = "HOST[::GUEST]")]
    dir: Vec<String>,
    /// Where the time comes from [default: the whole process]
    #[arg(long, ignore_case = true, value_name = "HOW")]
    timing: Option<Clock>,
    /// A regular expression whose first group is the time or the rate that the program prints; (?<name>…) tells several apart, and (?<unit>…) catches the unit
    #[arg(long, value_name = "REGEX", value_parser = pattern)]
    pattern: Option<Pattern>,
    /// The unit of that time or rate
    #[arg(long, ignore_case = true, requires = "pattern")]
    unit: Option<Unit>,
    /// Arguments for the guest; {warmup_ns} and {budget_ns} are filled in
    #[arg(last = true, value_name = "GUEST_ARGS")]
    args: Vec<String>,
    #[command(flatten)]
    request: RequestArgs,
}

impl ModuleArgs {
    pub fn is_given(&self) -> bool {
        !self.module.is_empty()
    }

    /// The same flags, for this one module.
    pub fn of(&self, module: &Path) -> Self {
        Self {
            module: vec![module.to_owned()],
            ..self.clone()
        }
    }

    /// Refuses the flags that say how to run a module, for when there is none.
    fn check_none_is_given(&self) -> Result<()> {
        let flags = [
            ("--invoke", self.adapt.invoke.is_some()),
            ("--stub-imports", self.adapt.stub_imports),
            ("--clock", !self.adapt.clock.is_empty()),
            ("--request", self.request.is_given()),
            ("--native", !self.native.is_empty()),
            ("--expect", !self.expect.is_empty()),
            ("--expect-status", self.expect_status.is_some()),
            ("--ignore-output", self.ignore_output.is_some()),
            ("--stdin", self.stdin.is_some()),
            ("--env", !self.env.is_empty()),
            ("--dir", !self.dir.is_empty()),
            ("--timing", self.timing.is_some()),
            ("--pattern", self.pattern.is_some()),
            ("what follows `--`", !self.args.is_empty()),
        ];
        match flags.into_iter().find(|(_, is_given)| *is_given) {
            Some((flag, _)) => Err(usage(format!(
                "{flag} applies only to your own module; give one with --module"
            ))),
            None => Ok(()),
        }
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
            (_, Some(pattern)) if pattern.time_group().is_none() => {
                bail!(usage(
                    "--pattern needs a group in brackets around the time, as in 'took (.*) ms'"
                ))
            }
            (_, Some(pattern)) if self.unit.is_none() && !pattern.catches_unit() => {
                bail!(usage(
                    "--pattern needs a --unit, or a group (?<unit>…) around the unit that is printed"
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
            ignore_output: self.ignore_output.clone(),
            invoke: self.adapt.invoke.clone(),
            setup: self.adapt.setup.clone(),
            stub_imports: self.adapt.stub_imports.then_some(true),
            clocks: Some(self.adapt.clock.clone()).filter(|clocks| !clocks.is_empty()),
            stdin: file_template(self.stdin.as_ref())?,
            args: Some(self.args.iter().map(|arg| argument_template(arg)).collect()),
            env: Some(self.env.iter().cloned().collect()),
            dirs: Some(self.dir.clone()),
            timing: self.timing,
            pattern: self.pattern.clone(),
            unit: self.unit,
            http: self.request.table()?,
            ..BenchmarkTable::default()
        })
    }

    pub fn suite(&self, supplier: &Supplier) -> Result<Option<Suite>> {
        if !self.is_given() {
            return self.check_none_is_given().map(|()| None);
        }
        self.check()?;
        let mut benchmark = BTreeMap::new();
        let names = selection::module_names(&self.module)
            .ok_or_else(|| usage("a module is given twice; leave one out"))?;
        for (index, name) in names.into_iter().enumerate() {
            benchmark.insert(name, self.benchmark(index)?);
        }
        let suite = selection::suite_of_modules(benchmark)?;
        let progress = &supplier.workspace.progress;
        let is_unchecked = self.expect.is_empty()
            && self.expect_status.is_none()
            && self.adapt.invoke.is_none()
            && self.timing != Some(Clock::Protocol);
        if is_unchecked {
            progress.note(
                "without --expect, each runtime's answer is only compared with the reference's",
            );
        }
        // What waits there may as well be the rest of the script that has called wasmdig.
        let has_input = rustix::io::ioctl_fionread(std::io::stdin()).is_ok_and(|bytes| bytes > 0);
        if has_input && self.stdin.is_none() && !self.request.is_given() {
            progress.warn("the guest does not get wasmdig's standard input; give it --stdin FILE");
        }
        Ok(Some(suite))
    }
}
