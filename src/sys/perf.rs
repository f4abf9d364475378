//! Sampling a process with Linux's `perf`, and reading the map of generated code that it leaves.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};

use super::{
    code::{Place, Symbol},
    files,
    process::{self, Finished, Job},
    workspace::Workspace,
};

/// The processor time that one hit stands for. It is prime, so that hits do not fall in step with
/// a program's own timers.
pub const PERIOD_NS: u64 = 499_979;
const TIMEOUT: Duration = Duration::from_secs(600);

/// Where a thread was at one moment.
#[derive(Debug, PartialEq)]
pub struct Hit {
    pub thread: u32,
    pub at_ns: f64,
    /// The generated code that it was in, if any.
    pub symbol: Option<Mapped>,
    pub address: u64,
}

/// A piece of generated code, under the name that the runtime gave it.
#[derive(Debug, Clone, PartialEq)]
pub struct Mapped {
    pub name: String,
    pub start: u64,
    pub size: u64,
}

/// Each piece of generated code, by its first address.
#[derive(Default)]
struct CodeMap(BTreeMap<u64, Mapped>);

fn hexadecimal(word: &str) -> Option<u64> {
    u64::from_str_radix(word.trim_start_matches("0x"), 16).ok()
}

impl CodeMap {
    /// Each line is `START SIZE NAME`. Code that is written over earlier code replaces it.
    fn parse(text: &str) -> Self {
        let mut map = Self::default();
        for line in text.lines() {
            let mut words = line.splitn(3, ' ');
            let mut number = || words.next().and_then(hexadecimal);
            if let (Some(start), Some(size), Some(name)) = (number(), number(), words.next()) {
                let covered = map
                    .0
                    .extract_if(start..start.saturating_add(size), |_, _| true);
                covered.for_each(drop);
                let name = name.to_owned();
                map.0.insert(start, Mapped { name, start, size });
            }
        }
        map
    }

    /// Reads and removes the map of a process, which is empty if the process wrote none.
    fn take(process: u32) -> Self {
        let path = format!("/tmp/perf-{process}.map");
        let bytes = std::fs::read(&path).unwrap_or_default();
        std::fs::remove_file(&path).ok();
        Self::parse(&String::from_utf8_lossy(&bytes))
    }

    /// The code whose address is known without a map, as that of a program's own functions is.
    fn of_symbols(symbols: &[Symbol]) -> Self {
        let mapped = |symbol: &Symbol| {
            let Place::Address(start) = symbol.place else {
                return None;
            };
            let (name, size) = (symbol.name.clone(), symbol.bytes.len() as u64);
            Some((start, Mapped { name, start, size }))
        };
        Self(symbols.iter().filter_map(mapped).collect())
    }

    fn at(&self, address: u64) -> Option<&Mapped> {
        let (start, mapped) = self.0.range(..=address).next_back()?;
        (address - start < mapped.size).then_some(mapped)
    }
}

/// The process, thread, time in seconds and address in a line such as `7/8 12.5: 7f00`.
fn parse_hit(line: &str) -> Option<(u32, u32, f64, u64)> {
    let mut words = line.split_whitespace();
    let (process, thread) = words.next()?.split_once('/')?;
    let seconds = words.next()?.trim_end_matches(':').parse().ok()?;
    let address = hexadecimal(words.next()?)?;
    Some((
        process.parse().ok()?,
        thread.parse().ok()?,
        seconds,
        address,
    ))
}

/// Runs a job that may write a map though nothing samples it, and removes that map. The process
/// notes its id in the file `note`, as only that id tells its map from those of others.
pub fn run_unsampled(job: &Job, note: &Path) -> Result<Finished> {
    let mut job = job.clone();
    let script = r#"echo $$ > "$0" && exec "$@""#;
    let words = ["/bin/sh", "-c", script, &files::text_of(note)?];
    job.argv.splice(..0, words.map(str::to_owned));
    let finished = job.run();
    let noted = std::fs::read_to_string(note).unwrap_or_default();
    drop(noted.trim().parse().map(CodeMap::take));
    finished
}

pub struct Perf {
    program: String,
    folder: tempfile::TempDir,
}

impl Perf {
    /// Finds `perf`, and checks that it may sample a process here.
    pub fn find(workspace: &Workspace) -> Result<Self> {
        let program = process::find("perf", &workspace.search_path).context(
            "profiling needs Linux's `perf`, which is not on the PATH; on Debian, install the \
             package linux-perf",
        )?;
        let perf = Self {
            program: files::text_of(&program)?,
            folder: workspace.cache.stage()?,
        };
        let nothing = ["/bin/sh", "-c", ":"].map(str::to_owned);
        let mut trial = Job::new(nothing.into(), perf.folder.path(), TIMEOUT);
        trial.env = workspace.child_env(perf.folder.path());
        let finished = perf.recording(trial)?.run()?;
        ensure!(
            finished.succeeded(),
            "`perf` cannot sample a process here ({}); the setting kernel.perf_event_paranoid must \
             be 2 or less, and a container must allow the call perf_event_open",
            finished.summary()
        );
        Ok(perf)
    }

    fn data(&self) -> PathBuf {
        self.folder.path().join("perf.data")
    }

    /// The job, run under `perf`. It samples by the clock and outside the kernel, which needs
    /// neither hardware counters nor privileges.
    pub fn recording(&self, mut job: Job) -> Result<Job> {
        let words = [
            &self.program,
            "record",
            "--quiet",
            "--no-buildid",
            "--no-buildid-cache",
            "--event=cpu-clock:u",
            &format!("--count={PERIOD_NS}"),
            &format!("--output={}", files::text_of(&self.data())?),
            "--",
        ];
        job.argv.splice(..0, words.map(str::to_owned));
        Ok(job)
    }

    fn script(&self, folder: &Path) -> Result<String> {
        let input = format!("--input={}", files::text_of(&self.data())?);
        let words = [&self.program, "script", "--fields=pid,tid,time,ip", &input];
        let mut job = Job::tool(words.map(str::to_owned).into(), folder, TIMEOUT);
        job.keep_bytes = 256 << 20;
        let finished = job.run()?;
        ensure!(
            finished.succeeded(),
            "`perf` cannot read what it recorded: {}",
            finished.summary()
        );
        Ok(finished.stdout.text)
    }

    /// The hits of the last recording, in order of time. `symbols` stand in for a missing map.
    pub fn hits(&self, symbols: &[Symbol]) -> Result<Vec<Hit>> {
        let known = CodeMap::of_symbols(symbols);
        let script = self.script(self.folder.path())?;
        let raw = script.lines().filter_map(parse_hit).collect::<Vec<_>>();
        let processes = raw
            .iter()
            .map(|(process, ..)| *process)
            .collect::<BTreeSet<_>>();
        let maps = processes
            .into_iter()
            .map(|id| (id, CodeMap::take(id)))
            .collect::<BTreeMap<_, _>>();
        let hit = |(process, thread, seconds, address): (u32, u32, f64, u64)| Hit {
            thread,
            at_ns: seconds * 1e9,
            symbol: maps[&process].at(address).or(known.at(address)).cloned(),
            address,
        };
        Ok(raw.into_iter().map(hit).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_belongs_to_the_last_code_that_was_written_there() {
        let map = CodeMap::parse("0x100 10 first one\n120 10 second\n118 20 third\nnonsense\n");
        let names = [0xff, 0x10f, 0x110, 0x125].map(|address| Some(&*map.at(address)?.name));
        assert_eq!(names, [None, Some("first one"), None, Some("third")]);
    }

    #[test]
    fn a_line_of_perf_is_read() {
        assert_eq!(
            parse_hit("   7/8   12.500000:   7f00"),
            Some((7, 8, 12.5, 0x7f00))
        );
        assert_eq!(parse_hit("Warning: lost samples"), None);
    }
}
