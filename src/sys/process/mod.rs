//! Child processes. This is the only module with `unsafe`.
//!
//! Every child is started by a *supervisor*, which is a second, small copy of this program. That
//! gives a child's peak memory a low floor, since Linux starts the count at the parent's. It also
//! leaves someone to kill the child's process group when wasmdig itself is killed.
#![allow(unsafe_code)]

mod capture;
mod child;
mod core;
mod job;
mod reading;
mod service;
mod spawn;
mod strays;
pub mod supervisor;

use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, ChildStdout, Command, Stdio},
    sync::OnceLock,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use rustix::process::{Resource, getrlimit, setrlimit};
use serde::de::DeserializeOwned;

pub use self::job::{End, Finished, Job, OwnCopy, Spool, Stream};
pub use self::reading::{ThreadTimes, tells_thread_times};
pub use self::service::{Service, Stopped};
use self::{strays::LiveGroups, supervisor::Request};

const KILLED: &str = "the process supervisor was killed; run the same command again to resume";

/// A child that is kept stopped between exchanges. Only the supervisor that holds it knows the number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Held(usize);

/// Lets a held child run until it prints a marked line that begins with `until`, or ends.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Exchange {
    pub child: Held,
    /// What is first written to its standard input.
    pub input: String,
    pub until: String,
    /// How long the line is waited for. The child has then timed out.
    pub wait: Duration,
}

/// The marked line that ended an exchange, or none if the child ended first.
pub type Answer = Option<String>;

/// How a held child stands.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct ChildStatus {
    /// The marked lines that it has printed so far.
    pub marked: Vec<String>,
    /// Its memory, where the system tells.
    pub resident_kib: Option<u64>,
    /// How long it has run for.
    pub elapsed: Duration,
    /// Empty where the system does not tell.
    pub threads: ThreadTimes,
}

type Watcher = Box<dyn Fn(&Job) + Send + Sync>;

/// Jobs are started in every layer, and none of those has a say in who hears of them.
static WATCHER: OnceLock<Watcher> = OnceLock::new();

/// Has `watcher` called before each job of this process starts.
pub fn watch(watcher: impl Fn(&Job) + Send + Sync + 'static) {
    WATCHER.get_or_init(|| Box::new(watcher));
}

fn announce(job: &Job) {
    if let Some(watcher) = WATCHER.get() {
        watcher(job);
    }
}

/// A handle on a supervisor.
pub struct Supervisor {
    process: Child,
    replies: BufReader<ChildStdout>,
    live_groups: LiveGroups,
    reminder: Option<(Duration, Box<dyn FnOnce() + Send>)>,
}

impl Supervisor {
    pub fn start() -> Result<Self> {
        // The link still works after an upgrade has replaced the file.
        let program = if cfg!(target_os = "linux") {
            PathBuf::from("/proc/self/exe")
        } else {
            std::env::current_exe()?
        };
        let mut process = Command::new(program)
            .arg0(supervisor::NAME)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot start a process supervisor")?;
        let replies = BufReader::new(process.stdout.take().expect("it was piped"));
        let live_groups = LiveGroups::new(process.stderr.take().expect("it was piped"))?;
        Ok(Self {
            process,
            replies,
            live_groups,
            reminder: None,
        })
    }

    /// Has `remind` called if the next request gets no reply within `wait`.
    pub fn remind_after(&mut self, wait: Duration, remind: impl FnOnce() + Send + 'static) {
        self.reminder = Some((wait, Box::new(remind)));
    }

    fn send(&mut self, request: &Request) -> Result<()> {
        let mut line = serde_json::to_vec(request)?;
        line.push(b'\n');
        let requests = self.process.stdin.as_mut().expect("it was piped");
        requests.write_all(&line).ok().context(KILLED)
    }

    fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        if let Some((wait, remind)) = self.reminder.take()
            && child::poll([Some(self.replies.get_ref())], wait) == [false]
        {
            remind();
        }
        let mut reply = String::new();
        let length = self.replies.read_line(&mut reply);
        self.live_groups.update();
        ensure!(length.is_ok_and(|length| length > 0), KILLED);
        serde_json::from_str::<Result<T, String>>(&reply)?.map_err(anyhow::Error::msg)
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T> {
        self.send(request)?;
        self.receive()
    }

    /// Runs a job to its end.
    pub fn run(&mut self, job: &Job) -> Result<Finished> {
        announce(job);
        self.ask(&Request::Run(job.clone()))
            .inspect(await_own_signal)
    }

    /// Starts a job with a pipe for its input, and lets it run until it prints a marked line that
    /// begins with `until`. From then on it runs only during exchanges.
    pub fn hold(&mut self, job: &Job, until: &str) -> Result<(Held, Answer)> {
        announce(job);
        self.ask(&Request::Hold {
            job: job.clone(),
            until: until.to_owned(),
        })
    }

    /// Makes the exchanges one after another, with no pause between them. With a `core`, which is
    /// any number, all held children are first put on one core.
    pub fn exchange(
        &mut self,
        exchanges: Vec<Exchange>,
        core: Option<usize>,
    ) -> Result<Vec<Answer>> {
        self.ask(&Request::Exchange { exchanges, core })
    }

    /// Makes the exchanges, each with another child, all at the same time.
    pub fn exchange_at_once(&mut self, exchanges: Vec<Exchange>) -> Result<Vec<Answer>> {
        self.ask(&Request::ExchangeAtOnce(exchanges))
    }

    /// Keeps the supervisor, every thread of its children and all later ones to these processors.
    pub fn confine(&mut self, processors: &[usize]) -> Result<()> {
        self.ask(&Request::Confine(processors.to_vec()))
    }

    pub fn status(&mut self, child: Held) -> Result<ChildStatus> {
        self.ask(&Request::Status(child))
    }

    /// Writes `input` to a held child, closes its standard input, and lets it run to its end.
    pub fn release(&mut self, child: Held, input: &str) -> Result<Finished> {
        self.ask(&Request::Release {
            child,
            input: input.to_owned(),
        })
        .inspect(await_own_signal)
    }
}

/// A scheduler or a shutdown signals every process in turn. If our own signal is on its way, it
/// should arrive before the child's death is acted on.
fn await_own_signal(finished: &Finished) {
    if matches!(
        finished.end,
        End::Signalled(libc::SIGTERM | libc::SIGINT | libc::SIGHUP)
    ) {
        std::thread::sleep(Duration::from_millis(500));
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        // Waiting closes its input, which is its sign to leave.
        self.process.wait().ok();
        self.live_groups.kill();
    }
}

/// Raises the limit on open files to `wanted`, as far as the system allows. macOS starts at 256.
pub fn allow_open_files(wanted: u64) {
    let mut limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < wanted) {
        limit.current = Some(wanted.min(limit.maximum.unwrap_or(u64::MAX)));
        setrlimit(Resource::Nofile, limit).ok();
    }
}

/// Lets a lock outlive [`Job::exec`].
pub fn keep_across_exec(file: &File) {
    rustix::io::fcntl_setfd(file, rustix::io::FdFlags::empty()).ok();
}

/// The executable file called `name` in the folders of `path`.
pub fn find(name: &str, path: &str) -> Option<PathBuf> {
    std::path::absolute(which::which_in(name, Some(path), ".").ok()?).ok()
}
