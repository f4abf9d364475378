//! What to run, and what came of it.

use std::{
    collections::BTreeMap,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::Supervisor;
use crate::{
    model::{digest::Sha256, record::Usage},
    sys::{file_system, files, pages::Copier},
};

/// A summary keeps this much of the start, and of the end, of what a process said.
const QUOTED_BYTES: usize = 500;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Whether `env` adds to our environment, as for a package client, or is all there is.
    pub inherit_env: bool,
    pub cwd: PathBuf,
    pub stdin: Option<PathBuf>,
    pub timeout: Duration,
    /// Keeps all its threads on one core. Jobs with equal numbers share theirs.
    pub core: Option<usize>,
    pub own_copy: Option<OwnCopy>,
    /// Lines that begin with this are set apart from the rest of the output.
    pub marker: Option<String>,
    /// How much of the start, and of the end, of each stream to keep in memory.
    pub keep_bytes: usize,
    pub stdout_spool: Option<Spool>,
    pub stderr_spool: Option<Spool>,
}

/// A file that a job's command line names. Its process gets a copy in `folder` in its place, and so
/// has physical pages of its own.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OwnCopy {
    pub original: PathBuf,
    pub folder: PathBuf,
}

/// A file that receives a stream, less its marked lines, up to a limit.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Spool {
    pub path: PathBuf,
    pub max_bytes: u64,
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
    /// If the middle was cut, the offset in `text` at which the end begins.
    pub resumes_at: Option<usize>,
    pub total_bytes: u64,
    /// The digest of what its spool had no room for.
    pub overflow: Option<Sha256>,
    /// The lines that began with the marker, without it.
    pub marked: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finished {
    pub end: End,
    /// Whether it was stopped from outside for a while, as by `docker pause`.
    pub was_paused: bool,
    pub usage: Usage,
    pub stdout: Stream,
    pub stderr: Stream,
}

impl Job {
    /// A job in a clean environment.
    pub fn new(argv: Vec<String>, cwd: &Path, timeout: Duration) -> Self {
        Self {
            argv,
            env: BTreeMap::new(),
            inherit_env: false,
            cwd: cwd.to_owned(),
            stdin: None,
            timeout,
            core: None,
            own_copy: None,
            marker: None,
            keep_bytes: 64 << 10,
            stdout_spool: None,
            stderr_spool: None,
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

    /// The job with its [`OwnCopy`] made, and named in place of the original.
    pub(super) fn with_own_copy(mut self, copier: &mut Copier) -> Result<Self> {
        if let Some(OwnCopy { original, folder }) = self.own_copy.take() {
            let copy = copier.copy(&original, &folder)?;
            let (original, copy) = (files::text_of(&original)?, files::text_of(&copy)?);
            for word in &mut self.argv {
                *word = word.replace(&original, &copy);
            }
        }
        Ok(self)
    }

    pub(super) fn command(&self) -> Command {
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
        super::announce(self);
        anyhow::Error::from(self.command().exec())
            .context(format!("cannot start {}", self.argv.join(" ")))
    }
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.end == End::Exited(0)
    }

    /// Whether a signal ended it that a program does not bring on itself by its own instructions.
    /// A wrapper script passes on such a death as the status 128 plus the signal's number.
    pub fn was_killed(&self) -> bool {
        use libc::{SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ};
        match self.end {
            End::Signalled(signal) => {
                [SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ].contains(&signal)
            }
            End::Exited(status) => [SIGKILL, SIGTERM].contains(&(status - 128)),
            _ => false,
        }
    }

    /// Fails if it failed while the disk that holds `folder` is full, which is no fault of its own.
    pub fn check_disk(&self, folder: &Path) -> Result<()> {
        ensure!(
            self.succeeded() || !file_system::is_full(folder),
            self.disk_full()
        );
        Ok(())
    }

    /// Fails if it says that it ran out of disk space. A tool deletes its half-written output and
    /// so frees some again. A guest's words cannot be trusted in this way.
    pub fn check_tool_disk(&self) -> Result<()> {
        let signs = [
            "No space left on device",
            "NoSpaceLeft",
            "ENOSPC",
            "Disk quota exceeded",
        ];
        let says_so = signs.iter().any(|sign| self.stderr.text.contains(sign));
        ensure!(self.succeeded() || !says_so, self.disk_full());
        Ok(())
    }

    fn disk_full(&self) -> String {
        format!(
            "the disk is full ({}); free some space and run the same command again",
            self.summary()
        )
    }

    /// How it ended, and the start and end of what it said, in at most a kilobyte or so.
    pub fn summary(&self) -> String {
        let end = match &self.end {
            End::Exited(code) => format!("exit status {code}"),
            End::Signalled(libc::SIGILL) => {
                "killed by SIGILL: a trap, or more likely code for instructions that this CPU lacks"
                    .to_owned()
            }
            End::Signalled(signal) => {
                let name = signal_hook::low_level::signal_name(*signal);
                format!("killed by {}", name.unwrap_or("a signal"))
            }
            End::TimedOut => {
                let seconds = self.usage.wall_ns as f64 / 1e9;
                format!("timed out after {seconds:.1} s; --timeout allows longer")
            }
            End::NotStarted(cause) => cause.clone(),
        };
        match self.quoted() {
            Some(said) => format!("{end}: {said}"),
            None => end,
        }
    }

    /// The start and end of what it said, if it said anything.
    pub fn quoted(&self) -> Option<String> {
        // Some runtimes print their errors on standard output.
        let streams = [self.stderr.text.trim(), self.stdout.text.trim()];
        let said = streams.into_iter().find(|text| !text.is_empty())?;
        if said.len() <= 2 * QUOTED_BYTES {
            return Some(said.to_owned());
        }
        let first = &said[..said.floor_char_boundary(QUOTED_BYTES)];
        let last = &said[said.ceil_char_boundary(said.len() - QUOTED_BYTES)..];
        Some(format!("{first} […] {last}"))
    }
}
