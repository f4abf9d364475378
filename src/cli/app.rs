//! The options of every verb, and what is set up from them and from the environment.

use std::{
    ffi::OsStr,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result, ensure};
use clap::{
    ArgMatches, ValueEnum,
    builder::{EnumValueParser, PossibleValue, TypedValueParser},
};
use etcetera::BaseStrategy;

use super::{terminal::Terminal, usage::usage, variants};
use crate::{
    commands,
    manifest::ManifestFiles,
    measure::context::MeasureContext,
    model::{date, date::Date, pin::Class, platform::Platform, record::Host},
    report::{
        document::Section,
        table::{Format, Table},
        text::TextWriter,
    },
    runtime::{
        catalog::Catalog,
        first_use::FirstUseDigests,
        recipe::Machine,
        supplier::{Endpoints, Policy, Supplier, Upstream},
        variant::Definition,
    },
    snapshot::{own::OwnSnapshots, replay::Replay, workloads::OwnWorkloads},
    store::Db,
    sys::{
        cache::Cache,
        host,
        http::Http,
        process,
        progress::{Progress, ProgressTask, Size},
        shell,
        workspace::Workspace,
    },
};

/// What follows a database's name in the names of its files.
const DB_ENDINGS: [&str; 4] = ["", "-wal", "-shm", "-journal"];

pub const NO_RESULTS: &str = "there are no results yet; `wasmdig backfill 2024.. --quick --nearest` \
    measures some, and `sql`, `report` and `runs` show the project's own with --history";

#[derive(clap::Args)]
#[command(next_help_heading = "Everywhere")]
pub struct Globals {
    /// How to print results; only `report` writes html [default: table]
    #[arg(long, global = true, ignore_case = true)]
    pub format: Option<Format>,
    /// The folder with cache/, db/ and your own manifests/ [env: WASMDIG_HOME] [default: the
    /// user's data folder]
    #[arg(long, global = true, value_name = "DIR")]
    home: Option<PathBuf>,
    /// The results database [env: WASMDIG_DB] [default: db/results.sqlite in the home]
    #[arg(long, global = true, value_name = "FILE")]
    db: Option<PathBuf>,
    /// Where runtimes may come from [env: WASMDIG_SOURCES] [default: upstream,package]
    #[arg(
        long,
        global = true,
        value_name = "CLASS,…",
        ignore_case = true,
        value_delimiter = ',',
        value_parser = ClassInList
    )]
    sources: Vec<Class>,
    /// Define a mode by a runtime's own flags, as in 'node:liftoff=--liftoff-only'; may be repeated
    #[arg(long, global = true, value_name = "NAME:MODE=FLAGS")]
    variant: Vec<Definition>,
    /// Use only what is in the cache
    #[arg(long, global = true)]
    offline: bool,
    /// The name that results are stored under [env: WASMDIG_HOST] [default: made from the hardware]
    #[arg(long, global = true, value_name = "NAME", value_parser = host_name)]
    pub host: Option<String>,
    /// Also print each command that is run, for pasting into a shell, and the tags that were skipped
    #[arg(short, long, global = true)]
    verbose: bool,
}

pub struct App {
    pub globals: Globals,
    /// The arguments of the verb, for the few places that need them as they were typed.
    pub typed: ArgMatches,
    pub terminal: Arc<Terminal>,
    /// The command itself, as a task that is reported while no step of it is.
    command_task: Mutex<Option<Box<dyn ProgressTask>>>,
}

fn host_name(text: &str) -> Result<String> {
    ensure!(
        !text.trim().is_empty(),
        "a host needs a name; give one, or leave out --host to have it made from the hardware"
    );
    Ok(text.trim().to_owned())
}

/// Reads a class of source, which may have a space after the comma before it.
#[derive(Clone)]
struct ClassInList;

impl TypedValueParser for ClassInList {
    type Value = Class;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<Class, clap::Error> {
        let trimmed = value.to_str().map_or(value, |text| text.trim().as_ref());
        EnumValueParser::new().parse_ref(command, arg, trimmed)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        let classes = Class::value_variants().iter();
        Some(Box::new(classes.filter_map(Class::to_possible_value)))
    }
}

/// A variable that is set to nothing counts as unset, as CI systems leave many so.
fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}

fn path_in(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

/// The absolute form of a path. A leading `~` is the user's folder, since a shell leaves it as it
/// is in `--home=~/x`, and nothing expands it in a CI file's variables.
fn absolute(path: &Path) -> Result<PathBuf> {
    match path.strip_prefix("~") {
        Ok(rest) => Ok(etcetera::home_dir()?.join(rest)),
        Err(_) => Ok(std::path::absolute(path)?),
    }
}

fn list_in<T: std::str::FromStr<Err: Into<anyhow::Error>>>(name: &str) -> Result<Option<Vec<T>>> {
    let parse = |list: String| {
        list.split(',')
            .map(|item| item.trim().parse().map_err(Into::into))
            .collect::<Result<_>>()
    };
    variable(name)
        .map(parse)
        .transpose()
        .with_context(|| format!("cannot read {name}"))
        .map_err(usage)
}

fn endpoints() -> Endpoints {
    let address = |name, usual: &str| variable(name).unwrap_or_else(|| usual.to_owned());
    Endpoints {
        github: address("WASMDIG_GITHUB_API", Endpoints::GITHUB),
        github_token: variable("GITHUB_TOKEN").or_else(|| variable("GH_TOKEN")),
        node: address("WASMDIG_NODE_MIRROR", Endpoints::NODE),
        zig: address("WASMDIG_ZIG_MIRROR", Endpoints::ZIG),
    }
}

impl App {
    pub fn new(globals: Globals, typed: ArgMatches) -> Self {
        Self {
            globals,
            typed,
            terminal: Arc::new(Terminal::new()),
            command_task: Mutex::default(),
        }
    }

    /// From now until the results are printed, a long step is reported even if it has no task.
    pub fn report_long_silences(&self) {
        let task = self.terminal.task("working", Size::UsuallyBrief);
        *self.command_task.lock().expect("no holder panics") = Some(task);
    }

    /// Waiting for a pager or an answer is not work, and notes about it would spoil the screen.
    pub fn stop_reporting_silences(&self) {
        self.command_task.lock().expect("no holder panics").take();
    }

    pub fn format(&self) -> Format {
        self.globals.format.unwrap_or(Format::Table)
    }

    pub fn home(&self) -> Result<PathBuf> {
        if let Some(home) = self
            .globals
            .home
            .clone()
            .or_else(|| path_in("WASMDIG_HOME"))
        {
            return absolute(&home);
        }
        let folders = etcetera::choose_base_strategy()
            .context("there is no home folder; give one with --home")?;
        absolute(&folders.data_dir().join("wasmdig"))
    }

    fn own_files(&self) -> Result<Vec<PathBuf>> {
        let db = self.db_path()?.display().to_string();
        let of_db = DB_ENDINGS.map(|ending| format!("{db}{ending}").into());
        Ok([&[self.home()?.join("cache")], &of_db[..]].concat())
    }

    pub fn db_path(&self) -> Result<PathBuf> {
        match self.globals.db.clone().or_else(|| path_in("WASMDIG_DB")) {
            Some(path) => absolute(&path),
            None => Ok(self.home()?.join("db/results.sqlite")),
        }
    }

    /// Refuses to write over a database, such as the one that holds the results, or over its log.
    pub fn check_output(&self, file: &Path) -> Result<()> {
        let advice = format!(
            "{} is a database or part of one, which would be lost; choose another file",
            file.display()
        );
        let path = file.canonicalize().or_else(|_| std::path::absolute(file))?;
        let (path, own) = (path.to_string_lossy(), self.db_path()?);
        let mut databases = DB_ENDINGS
            .iter()
            .filter_map(|ending| path.strip_suffix(ending))
            .map(Path::new);
        ensure!(
            !databases.any(|db| Db::is_at(db) || db == own),
            usage(advice)
        );
        Ok(())
    }

    pub fn db(&self) -> Result<Db> {
        Db::open(&self.db_path()?, self.terminal.clone())
    }

    pub fn db_to_read(&self) -> Result<Db> {
        Db::open_to_read(&self.db_path()?, self.terminal.clone())
    }

    pub fn cache(&self) -> Result<Cache> {
        Ok(Cache::new(
            self.home()?.join("cache"),
            self.terminal.clone(),
        ))
    }

    pub fn first_use(&self) -> Result<FirstUseDigests> {
        Ok(FirstUseDigests::new(&self.home()?.join("db")))
    }

    pub fn own_snapshots(&self) -> Result<OwnSnapshots> {
        Ok(OwnSnapshots::new(&self.home()?.join("db")))
    }

    pub fn own_workloads(&self) -> Result<OwnWorkloads> {
        let exact = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        Ok(OwnWorkloads::new(&self.home()?.join("db"), exact))
    }

    pub fn today(&self) -> Result<Date> {
        let now = || date::utc_day(jiff::Timestamp::now());
        Ok(list_in::<Date>("WASMDIG_TODAY")?.map_or_else(now, |dates| dates[0]))
    }

    fn platform(&self) -> Result<Platform> {
        list_in("WASMDIG_PLATFORM")?.map_or_else(host::platform, |platforms| Ok(platforms[0]))
    }

    pub fn host(&self) -> Result<Host> {
        let name = self
            .globals
            .host
            .clone()
            .or_else(|| variable("WASMDIG_HOST"));
        Ok(host::hardware(name.as_deref(), self.platform()?))
    }

    /// The file that keeps two wasmdigs from building or timing at once.
    pub fn timing_lock(&self) -> PathBuf {
        path_in("WASMDIG_LOCK").unwrap_or_else(host::default_lock)
    }

    /// Whether the user has chosen the classes of source, and has not left them to their default.
    pub fn limits_sources(&self) -> bool {
        !self.globals.sources.is_empty() || variable("WASMDIG_SOURCES").is_some()
    }

    /// The classes of source that runtimes may come from.
    fn source_classes(&self) -> Result<Vec<Class>> {
        if !self.globals.sources.is_empty() {
            return Ok(self.globals.sources.clone());
        }
        Ok(list_in("WASMDIG_SOURCES")?.unwrap_or(vec![Class::Upstream, Class::Package]))
    }

    fn machine(&self) -> Result<Machine> {
        let lacking = || {
            Machine::EXTENSIONS
                .into_iter()
                .filter(|extension| host::cpu_lacks(extension))
                .map(str::to_owned)
                .collect()
        };
        Ok(Machine {
            platform: self.platform()?,
            cpu_lacks: list_in("WASMDIG_CPU_LACKS")?.unwrap_or_else(lacking),
        })
    }

    pub fn supplier(&self) -> Result<Supplier> {
        self.supplier_with(self.cache()?, None)
    }

    /// The supplier, with a snapshot's manifests and toolchain in force if one is being replayed.
    pub fn supplier_with(&self, cache: Cache, replay: Option<&Replay>) -> Result<Supplier> {
        let supplier = self.load_supplier(cache, replay)?;
        if replay.is_none() {
            variants::warn_of_unused(&self.globals.variant, &self.typed, &*self.terminal);
        }
        Ok(supplier)
    }

    /// The supplier, with those variants of the stored lines that were defined in this home.
    pub fn supplier_for_stored(&self, db: &Db) -> Result<Supplier> {
        let mut supplier = self.load_supplier(self.cache()?, None)?;
        let (own, mut definitions) = (self.own_workloads()?, self.globals.variant.clone());
        for name in db.reading(|| db.variants())?.keys() {
            let (runtime, mode) = name.split_once(':').unwrap_or_default();
            let found = supplier.catalog.runtime(runtime);
            // The line itself says why, if its variant cannot be restored.
            if found.is_ok_and(|found| found.mode(Some(mode)).is_err()) {
                definitions.extend(own.variant(runtime, mode).unwrap_or_default());
            }
        }
        let mut files = Default::default();
        variants::enter(&definitions, &mut files, false)?;
        supplier.catalog = Catalog::load(ManifestFiles::new(&self.home()?, files))?;
        Ok(supplier)
    }

    fn load_supplier(&self, cache: Cache, replay: Option<&Replay>) -> Result<Supplier> {
        let home = self.home()?;
        let mut pinned = replay.map(Replay::files).transpose()?.unwrap_or_default();
        variants::enter(&self.globals.variant, &mut pinned, replay.is_some())?;
        if self.globals.verbose {
            let terminal = self.terminal.clone();
            let folder = home.join("cache/staging");
            process::watch(move |job| terminal.command(shell::replay(job, &folder)));
        }
        Ok(Supplier {
            workspace: Workspace {
                own_files: self.own_files()?,
                has_fake_clocks: variable("WASMDIG_FAKE_CLOCKS").is_some(),
                cache,
                progress: self.terminal.clone(),
                search_path: variable("PATH").unwrap_or_else(|| "/usr/bin:/bin".to_owned()),
            },
            upstream: Upstream {
                http: Http::new(self.globals.offline),
                endpoints: endpoints(),
                said_unreachable: false.into(),
            },
            policy: Policy {
                classes: self.source_classes()?,
                offline: self.globals.offline,
                verbose: self.globals.verbose,
                today: self.today()?,
            },
            catalog: Catalog::load(ManifestFiles::new(&home, pinned))?,
            machine: self.machine()?,
            first_use: self.first_use()?,
            pinned_toolchain: replay.and_then(|replay| replay.snapshot.toolchain.clone()),
            memo: Default::default(),
        })
    }

    /// Takes the machine for measuring.
    pub fn measure_context<'a>(&self, supplier: &'a Supplier) -> Result<MeasureContext<'a>> {
        self.terminal.explain_interruptions()?;
        let context = MeasureContext::open(
            supplier,
            &self.db_path()?,
            self.host()?,
            &self.timing_lock(),
        )?;
        commands::variants::warn_of_reused_names(&context)?;
        Ok(context)
    }

    pub fn print(&self, table: Table) -> Result<()> {
        let table = if self.format().is_prose() {
            table.without_empty_columns()
        } else {
            table
        };
        self.write_stdout(|out| table.write(out, self.format()))
    }

    /// Prints words and tables for people, or else flat rows.
    pub fn print_either(&self, sections: &[Section], flat: Table) -> Result<()> {
        if !self.format().is_prose() {
            return self.print(flat);
        }
        self.write_stdout(|out| TextWriter::new(out, self.format()).sections(sections))
    }

    /// Calls `write` with standard output. A reader that leaves early, such as `head`, ends the
    /// writing but is no error, so that the work alone decides the exit status.
    pub fn write_stdout(&self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        self.stop_reporting_silences();
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        ignore_closed_pipe(write(&mut out).and_then(|()| Ok(out.flush()?)))
    }
}

/// The result of writing some output, with success in place of the error that a closed pipe gives.
pub fn ignore_closed_pipe(written: Result<()>) -> Result<()> {
    written.or_else(|error| match error.downcast_ref::<io::Error>() {
        Some(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        _ => Err(error),
    })
}
