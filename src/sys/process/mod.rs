//! Child processes. The only module with `unsafe`.
//!
//! Every child is started by a *supervisor*, a second, small copy of this program. That gives a child's
//! peak memory a low floor, since Linux starts the count at the parent's, and it leaves someone to
//! kill the child's process group when wasmdig itself is killed.
#![allow(unsafe_code)]

mod capture;
pub mod file_system;
pub mod supervisor;

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufRead, BufReader, Write},
    os::{fd::AsRawFd, unix::process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::model::{digest::Sha256, record::Usage};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Whether `env` adds to our environment, as for a package client, or is all there is.
    pub inherit_env: bool,
    pub cwd: PathBuf,
    pub stdin: Option<PathBuf>,
    pub timeout: Duration,
    /// Lines that begin with this are set apart from the rest of the output.
    pub marker: Option<String>,
    pub digest_stdout: bool,
    /// How much of the start, and of the end, of each stream to keep.
    pub keep_bytes: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    NotStarted(String),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Stream {
    /// All of it, or its start and end around a note of what was cut.
    pub text: String,
    pub cut: bool,
    pub sha256: Option<Sha256>,
    /// The lines that began with the marker, without it.
    pub marked: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finished {
    pub end: End,
    pub usage: Usage,
    pub stdout: Stream,
    pub stderr: Stream,
}

impl Job {
    /// A job in a clean environment.
    pub fn new(argv: Vec<String>, cwd: &Path, timeout: Duration) -> Self {
        let (env, cwd) = (BTreeMap::new(), cwd.to_owned());
        Self {
            argv,
            env,
            inherit_env: false,
            cwd,
            stdin: None,
            timeout,
            marker: None,
            digest_stdout: false,
            keep_bytes: 64 << 10,
        }
    }

    /// A job for one of the user's own tools, in the user's environment.
    pub fn tool(argv: Vec<String>, cwd: &Path, timeout: Duration) -> Self {
        Self {
            inherit_env: true,
            keep_bytes: 16 << 20,
            ..Self::new(argv, cwd, timeout)
        }
    }

    /// Runs it under a supervisor of its own.
    pub fn run(&self) -> Result<Finished> {
        Supervisor::start()?.run(self)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(self.argv.first().map_or("", String::as_str));
        if !self.inherit_env {
            command.env_clear();
        }
        command
            .args(self.argv.iter().skip(1))
            .envs(&self.env)
            .current_dir(&self.cwd);
        command
    }

    /// Becomes the job, so that streams, signals and status pass through. Returns only on failure.
    pub fn exec(&self) -> anyhow::Error {
        anyhow::Error::from(self.command().exec())
            .context(format!("cannot start {}", self.argv.join(" ")))
    }
}

/// Lets a lock outlive [`Job::exec`].
pub fn keep_across_exec(file: &File) {
    // SAFETY: the descriptor is open for as long as `file` is borrowed.
    unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFD, 0) };
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.end == End::Exited(0)
    }

    /// Fails if it failed for want of disk space, which is not its own fault and must not be stored as such.
    pub fn check_disk(&self) -> Result<()> {
        let signs = [
            "No space left on device",
            "NoSpaceLeft",
            "ENOSPC",
            "Disk quota exceeded",
        ];
        let full = !self.succeeded() && signs.iter().any(|sign| self.stderr.text.contains(sign));
        ensure!(
            !full,
            "the disk is full ({}); free some space and run the same command again",
            self.summary()
        );
        Ok(())
    }

    /// How it ended, and the start and end of what it said, in at most a kilobyte or so.
    pub fn summary(&self) -> String {
        let end = match &self.end {
            End::Exited(code) => format!("exit status {code}"),
            End::Signalled(libc::SIGILL) => {
                "killed by SIGILL: a trap, or more likely code for instructions that this CPU lacks"
                    .to_owned()
            }
            End::Signalled(signal) => format!(
                "killed by {}",
                signal_hook::low_level::signal_name(*signal).unwrap_or("a signal")
            ),
            End::TimedOut => format!(
                "timed out after {:.1} s; --timeout allows longer",
                self.usage.wall_ns as f64 / 1e9
            ),
            End::NotStarted(cause) => cause.clone(),
        };
        // Some runtimes print their errors on standard output.
        let said = [&self.stderr.text, &self.stdout.text]
            .into_iter()
            .map(|text| text.trim())
            .find(|text| !text.is_empty());
        match said {
            None => end,
            Some(said) if said.len() <= 1000 => format!("{end}: {said}"),
            Some(said) => format!(
                "{end}: {} […] {}",
                &said[..said.floor_char_boundary(500)],
                &said[said.ceil_char_boundary(said.len() - 500)..]
            ),
        }
    }
}

/// A handle on a supervisor, which runs one job at a time.
pub struct Supervisor {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Supervisor {
    pub fn start() -> Result<Self> {
        // The link still works after an upgrade has replaced the file.
        let program = if cfg!(target_os = "linux") {
            PathBuf::from("/proc/self/exe")
        } else {
            std::env::current_exe()?
        };
        let mut command = Command::new(program);
        command
            .arg0(supervisor::NAME)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command
            .spawn()
            .context("cannot start a process supervisor")?;
        let replies = BufReader::new(child.stdout.take().expect("it was piped"));
        Ok(Self { child, replies })
    }

    pub fn run(&mut self, job: &Job) -> Result<Finished> {
        let mut request = serde_json::to_vec(job)?;
        request.push(b'\n');
        let mut reply = String::new();
        let requests = self.child.stdin.as_mut().expect("it was piped");
        let answered = requests
            .write_all(&request)
            .and_then(|()| self.replies.read_line(&mut reply))
            .is_ok_and(|length| length > 0);
        ensure!(
            answered,
            "the process supervisor was killed; run the same command again to resume"
        );
        let finished = serde_json::from_str::<Result<Finished, String>>(&reply)?
            .map_err(anyhow::Error::msg)?;
        if matches!(
            finished.end,
            End::Signalled(libc::SIGTERM | libc::SIGINT | libc::SIGHUP)
        ) {
            // A scheduler or shutdown signals every process in turn. If ours is on its way, let it
            // arrive before this is recorded as the runtime's crash.
            std::thread::sleep(Duration::from_millis(500));
        }
        Ok(finished)
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        // Waiting closes its input, which is its sign to leave.
        self.child.wait().ok();
    }
}

/// The executable file called `name` in the folders of `path`.
pub fn find(name: &str, path: &str) -> Option<PathBuf> {
    std::path::absolute(which::which_in(name, Some(path), ".").ok()?).ok()
}
