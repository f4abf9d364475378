//! The supervisor's side: start a job, drain it, time it, and leave none of its process group behind.

use std::{
    fs::File,
    io::{
        BufRead, Read, Write, {self},
    },
    os::{
        fd::{AsRawFd, OwnedFd, RawFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    process::{Child, Stdio},
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{End, Finished, Job, Stream, capture::Capture};
use crate::model::record::Usage;

/// What a supervisor is started as. It does not contain `wasmdig`, so that killing every wasmdig by
/// name leaves the supervisors to clear up.
pub const NAME: &str = "dig-supervisor";

/// Signals as readable descriptors, so that one `poll` waits for everything.
struct Signals {
    child: UnixStream,
    stop: UnixStream,
}

fn readable_on(signals: &[i32]) -> io::Result<UnixStream> {
    let (read, write) = UnixStream::pair()?;
    for signal in signals {
        signal_hook::low_level::pipe::register(*signal, write.try_clone()?)?;
    }
    Ok(read)
}

/// Raises the limit on open files to Linux's usual one. macOS starts at 256, and a benchmark may open 900.
fn allow_descriptors() {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: both calls only read or write `limit`.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_cur.max(1024).min(limit.rlim_max);
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}

/// Runs the jobs that arrive on standard input until it closes.
pub fn serve() -> Result<()> {
    let signals = Signals {
        child: readable_on(&[libc::SIGCHLD])?,
        stop: readable_on(&[libc::SIGTERM, libc::SIGINT, libc::SIGHUP])?,
    };
    allow_descriptors();
    let mut buffer = vec![0; 1 << 16];
    for line in io::stdin().lock().lines() {
        let finished = supervise(&serde_json::from_str(&line?)?, &signals, &mut buffer);
        let mut reply = serde_json::to_vec(&finished.map_err(|error| format!("{error:#}")))?;
        reply.push(b'\n');
        io::stdout().write_all(&reply)?;
    }
    Ok(())
}

/// Starts the job and the clock, or says why the program cannot start.
fn start(job: &Job) -> Result<Result<(Child, Instant), String>> {
    let mut command = job.command();
    let stdin = job
        .stdin
        .as_ref()
        .map(fs_err::File::open)
        .transpose()?
        .map_or(Stdio::null(), |file| file.into_file().into());
    let (output, stdout) = io::pipe()?;
    // Some runtimes leave their output non-blocking, and then lose what does not fit in the pipe.
    #[cfg(target_os = "linux")]
    if job.digest_stdout {
        // SAFETY: the descriptor is open. A refusal leaves the pipe as it was.
        unsafe { libc::fcntl(output.as_raw_fd(), libc::F_SETPIPE_SZ, 1 << 20) };
    }
    command
        .process_group(0)
        .stdin(stdin)
        .stdout(stdout)
        .stderr(Stdio::piped());
    let mut retries = 0..100;
    loop {
        let began = Instant::now();
        match command.spawn() {
            Ok(mut child) => {
                child.stdout = Some(OwnedFd::from(output).into());
                return Ok(Ok((child, began)));
            }
            // Someone still has the program open for writing.
            Err(error)
                if error.raw_os_error() == Some(libc::ETXTBSY) && retries.next().is_some() =>
            {
                std::thread::sleep(Duration::from_millis(20))
            }
            // The machine is exhausted, which says nothing about the program.
            Err(error)
                if matches!(
                    error.raw_os_error(),
                    Some(libc::EAGAIN | libc::ENOMEM | libc::EMFILE | libc::ENFILE)
                ) =>
            {
                return Err(error.into());
            }
            Err(error) => {
                return Ok(Err(format!(
                    "cannot start {}: {error}",
                    command.get_program().display()
                )));
            }
        }
    }
}

/// Which of `descriptors` are readable or closed, waiting up to `timeout` for one. -1 is skipped.
fn poll<const N: usize>(descriptors: [RawFd; N], timeout: Duration) -> [bool; N] {
    let mut set = descriptors.map(|fd| libc::pollfd {
        fd,
        events: libc::POLLIN,
        revents: 0,
    });
    let milliseconds = timeout.as_micros().div_ceil(1000).min(60_000) as i32;
    // SAFETY: `set` holds N initialised entries. An interrupted call reports nothing ready.
    unsafe { libc::poll(set.as_mut_ptr(), N as libc::nfds_t, milliseconds) };
    set.map(|entry| entry.revents != 0)
}

/// Whether the child has ended. It is left unreaped, so that its id, which names its group, stays ours.
fn has_ended(pid: libc::pid_t) -> bool {
    // SAFETY: all zeroes is a valid `siginfo_t`, and the call only writes to it.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(
            libc::P_PID,
            pid as libc::id_t,
            &mut info,
            libc::WEXITED | libc::WNOHANG | libc::WNOWAIT,
        ) == 0
            && info.si_pid() != 0
    }
}

/// Kills the child's whole group, then collects the child.
fn reap(pid: libc::pid_t, wall: Duration) -> (End, Usage) {
    let mut status = 0;
    // SAFETY: `pid` is our unreaped child; all zeroes is a valid `rusage`, and the call only writes to it.
    let usage = unsafe {
        libc::kill(-pid, libc::SIGKILL);
        // It may have left the group.
        libc::kill(pid, libc::SIGKILL);
        let mut usage: libc::rusage = std::mem::zeroed();
        while libc::wait4(pid, &mut status, 0, &mut usage) < 0
            && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
        {}
        usage
    };
    let ns = |time: libc::timeval| {
        (Duration::from_secs(time.tv_sec as u64) + Duration::from_micros(time.tv_usec as u64))
            .as_nanos() as i64
    };
    let max_rss_kib = if cfg!(target_os = "macos") {
        usage.ru_maxrss / 1024
    } else {
        usage.ru_maxrss
    };
    let end = if libc::WIFEXITED(status) {
        End::Exited(libc::WEXITSTATUS(status))
    } else {
        End::Signalled(libc::WTERMSIG(status))
    };
    (
        end,
        Usage {
            wall_ns: wall.as_nanos() as i64,
            cpu_ns: ns(usage.ru_utime) + ns(usage.ru_stime),
            max_rss_kib,
        },
    )
}

struct Pipe {
    file: Option<File>,
    capture: Capture,
}

impl Pipe {
    fn fd(&self) -> RawFd {
        self.file.as_ref().map_or(-1, File::as_raw_fd)
    }

    fn read(&mut self, buffer: &mut [u8]) {
        match self.file.as_mut().map(|file| file.read(buffer)) {
            Some(Ok(count @ 1..)) => self.capture.feed(&buffer[..count]),
            _ => self.file = None,
        }
    }

    /// Takes what is already in the pipe. Its closing is not awaited: a stray process may hold it.
    fn finish(mut self, buffer: &mut [u8]) -> Stream {
        for _ in 0..64 {
            if self.file.is_none() || poll([self.fd()], Duration::ZERO) == [false] {
                break;
            }
            self.read(buffer);
        }
        self.capture.finish()
    }
}

fn supervise(job: &Job, signals: &Signals, buffer: &mut [u8]) -> Result<Finished> {
    let (mut child, began) = match start(job)? {
        Ok(started) => started,
        Err(cause) => {
            return Ok(Finished {
                end: End::NotStarted(cause),
                usage: Usage::default(),
                stdout: Stream::default(),
                stderr: Stream::default(),
            });
        }
    };
    let pid = child.id() as libc::pid_t;
    let pipe = |fd: Option<OwnedFd>, digest| Pipe {
        file: fd.map(File::from),
        capture: Capture::new(job.marker.as_deref(), job.keep_bytes, digest),
    };
    let mut pipes = [
        pipe(child.stdout.take().map(OwnedFd::from), job.digest_stdout),
        pipe(child.stderr.take().map(OwnedFd::from), false),
    ];

    let timed_out = loop {
        let Some(timeout) = job.timeout.checked_sub(began.elapsed()) else {
            break true;
        };
        let watched = [
            pipes[0].fd(),
            pipes[1].fd(),
            signals.child.as_raw_fd(),
            signals.stop.as_raw_fd(),
            libc::STDIN_FILENO,
        ];
        let [stdout, stderr, child_changed, stop, orphaned] = poll(watched, timeout);
        if stop || orphaned {
            reap(pid, Duration::ZERO);
            std::process::exit(1);
        }
        if child_changed && (&signals.child).read(buffer).is_ok() && has_ended(pid) {
            break false;
        }
        for (pipe, _) in pipes
            .iter_mut()
            .zip([stdout, stderr])
            .filter(|(_, ready)| *ready)
        {
            pipe.read(buffer);
        }
    };
    let (end, usage) = reap(pid, began.elapsed());
    let [stdout, stderr] = pipes.map(|pipe| pipe.finish(buffer));
    Ok(Finished {
        end: if timed_out { End::TimedOut } else { end },
        usage,
        stdout,
        stderr,
    })
}
