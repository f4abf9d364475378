//! One child of a supervisor: starting it, draining its output, timing it and collecting it.

use std::{
    fs::File,
    io::{self, PipeReader, Read, Write},
    os::{
        fd::AsFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    process::{ChildStdin, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use rustix::{
    event::{PollFd, PollFlags, Timespec},
    io::Errno,
    process::{
        Pid, Signal, WaitId, WaitIdOptions, WaitIdStatus, kill_process, kill_process_group, waitid,
    },
};

use super::{
    Answer, ChildStatus, End, Finished, Job, Spool, Stopped, Stream, capture::Capture, reading,
    spawn::spawn, strays,
};
use crate::model::record::Usage;

/// The supervisor looks at the clock this often while it waits.
const TICK: Duration = Duration::from_millis(100);
/// A longer gap between two looks means that the supervisor itself was paused.
const MAX_GAP: Duration = Duration::from_millis(400);

/// A child whose work is over gets a tenth of its timeout to end in, and at least this.
const MIN_TIME_TO_END: Duration = Duration::from_secs(10);

/// What a supervisor waits for besides output. Signals arrive as readable descriptors, so that one
/// `poll` covers everything.
pub struct Events {
    child_changed: UnixStream,
    stop: UnixStream,
    must_leave: bool,
    was_signalled: bool,
    buffer: Vec<u8>,
}

fn readable_on(signals: &[i32]) -> io::Result<UnixStream> {
    let (read, write) = UnixStream::pair()?;
    for signal in signals {
        signal_hook::low_level::pipe::register(*signal, write.try_clone()?)?;
    }
    Ok(read)
}

impl Events {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            child_changed: readable_on(&[libc::SIGCHLD])?,
            stop: readable_on(&[libc::SIGTERM, libc::SIGINT, libc::SIGHUP])?,
            must_leave: false,
            was_signalled: false,
            buffer: vec![0; 1 << 16],
        })
    }

    /// Whether wasmdig has died or a signal has asked the supervisor to stop.
    pub fn must_leave(&self) -> bool {
        self.must_leave
    }
}

/// Which of `sources` are readable or closed, waiting up to `timeout` for one.
pub(super) fn poll<const N: usize>(
    sources: [Option<&dyn AsFd>; N],
    timeout: Duration,
) -> [bool; N] {
    let present = sources.iter().flatten();
    let mut set: Vec<_> = present
        .map(|source| PollFd::from_borrowed_fd(source.as_fd(), PollFlags::IN))
        .collect();
    // An interrupted call reports nothing as ready.
    rustix::event::poll(&mut set, Timespec::try_from(timeout).ok().as_ref()).ok();
    let mut ready = set.iter().map(|entry| !entry.revents().is_empty());
    sources.map(|source| source.is_some() && ready.next() == Some(true))
}

struct Output {
    pipe: Option<PipeReader>,
    capture: Capture,
}

impl Output {
    /// Also gives the end that the child writes to.
    fn open(job: &Job, spool: Option<&Spool>) -> Result<(Self, Stdio)> {
        let (reader, writer) = io::pipe()?;
        let mut capture = Capture::new(job.marker.as_deref(), job.keep_bytes);
        if let Some(Spool { path, max_bytes }) = spool {
            capture.spool_to(fs_err::File::create(path)?, *max_bytes);
            // Some runtimes leave their output non-blocking, and lose what does not fit in the pipe.
            #[cfg(target_os = "linux")]
            rustix::pipe::fcntl_setpipe_size(&reader, 1 << 20).ok();
        }
        Ok((
            Self {
                pipe: Some(reader),
                capture,
            },
            writer.into(),
        ))
    }

    fn source(&self) -> Option<&dyn AsFd> {
        self.pipe.as_ref().map(|pipe| pipe as &dyn AsFd)
    }

    fn read(&mut self, buffer: &mut [u8]) {
        match self.pipe.as_mut().map(|pipe| pipe.read(buffer)) {
            Some(Ok(count @ 1..)) => self.capture.feed(&buffer[..count]),
            _ => self.pipe = None,
        }
    }

    /// Takes what is already in the pipe. Its closing is not awaited, as a stray process may hold it.
    fn finish(&mut self, buffer: &mut [u8]) -> io::Result<Stream> {
        for _ in 0..64 {
            if poll([self.source()], Duration::ZERO) == [false] {
                break;
            }
            self.read(buffer);
        }
        self.capture.finish()
    }
}

/// Where a child's standard input comes from.
pub enum Input {
    OfJob,
    Pipe,
}

enum State {
    Running(Pid),
    /// Stopped by its supervisor, between two exchanges.
    Stopped(Pid),
    Ended(End),
}

pub struct Child {
    state: State,
    input: Option<ChildStdin>,
    outputs: [Output; 2],
    timeout: Duration,
    /// How long it has run for, without the time that it was stopped or paused.
    elapsed: Duration,
    last_look: Instant,
    was_paused: bool,
    usage: Usage,
}

fn timeout_to_end(timeout: Duration, elapsed: Duration) -> Duration {
    timeout.min(elapsed + MIN_TIME_TO_END.max(timeout / 10))
}

/// Whether the machine was exhausted, which says nothing about the program.
fn is_exhaustion(error: &io::Error) -> bool {
    matches!(
        Errno::from_io_error(error),
        Some(Errno::AGAIN | Errno::NOMEM | Errno::MFILE | Errno::NFILE)
    )
}

/// The change of state that `options` asks about, if the child has had one. The child is left
/// unreaped, so that its id, which also names its group, stays ours.
fn change_of(pid: Pid, options: WaitIdOptions) -> Option<WaitIdStatus> {
    let options = options | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    waitid(WaitId::Pid(pid), options).ok()?
}

fn is_stopped(pid: Pid) -> bool {
    change_of(pid, WaitIdOptions::STOPPED).is_some_and(|change| change.stopped())
}

/// macOS reports a stopped child even when it is asked only for those that have ended.
fn has_ended(pid: Pid) -> bool {
    change_of(pid, WaitIdOptions::EXITED).is_some_and(|change| !change.stopped())
}

/// Kills the child's whole group, then collects the child. The wall time is left at zero.
fn reap(pid: Pid) -> (End, Usage) {
    kill_process_group(pid, Signal::KILL).ok();
    // It may have left the group.
    kill_process(pid, Signal::KILL).ok();
    strays::record_end(pid);
    let mut status = 0;
    // SAFETY: all zeroes is a valid `rusage`.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: the call only writes to `status` and `usage`. rustix has no `wait4`.
    while unsafe { libc::wait4(pid.as_raw_pid(), &mut status, 0, &mut usage) } < 0 {
        if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
            break;
        }
    }
    strays::kill_orphans();
    let ns = |time: libc::timeval| {
        let seconds = Duration::from_secs(time.tv_sec as u64);
        (seconds + Duration::from_micros(time.tv_usec as u64)).as_nanos() as i64
    };
    let units_per_kib = if cfg!(target_os = "macos") { 1024 } else { 1 };
    let usage = Usage {
        wall_ns: 0,
        cpu_ns: ns(usage.ru_utime) + ns(usage.ru_stime),
        max_rss_kib: usage.ru_maxrss / units_per_kib,
    };
    let end = if libc::WIFEXITED(status) {
        End::Exited(libc::WEXITSTATUS(status))
    } else {
        End::Signalled(libc::WTERMSIG(status))
    };
    (end, usage)
}

impl Child {
    pub fn start(job: &Job, input: Input) -> Result<Self> {
        let stdin = match (input, &job.stdin) {
            (Input::Pipe, _) => Stdio::piped(),
            (Input::OfJob, Some(path)) => File::from(fs_err::File::open(path)?).into(),
            (Input::OfJob, None) => Stdio::null(),
        };
        let (output, stdout) = Output::open(job, job.stdout_spool.as_ref())?;
        let (errors, stderr) = Output::open(job, job.stderr_spool.as_ref())?;
        let mut command = job.command();
        command
            .process_group(0)
            .stdin(stdin)
            .stdout(stdout)
            .stderr(stderr);
        let (state, input, last_look) = match spawn(job, command) {
            Ok((mut process, began)) => {
                let pid = Pid::from_child(&process);
                strays::record_start(pid);
                (State::Running(pid), process.stdin.take(), began)
            }
            Err(error) if is_exhaustion(&error) => return Err(error.into()),
            Err(error) => {
                let program = job.argv.first().map_or("", String::as_str);
                let cause = format!("cannot start {program}: {error}");
                (State::Ended(End::NotStarted(cause)), None, Instant::now())
            }
        };
        // A child that never reads its input must not block the supervisor once the pipe is full.
        input
            .iter()
            .try_for_each(|pipe| rustix::io::ioctl_fionbio(pipe, true))?;
        Ok(Self {
            state,
            input,
            outputs: [output, errors],
            timeout: job.timeout,
            elapsed: Duration::ZERO,
            last_look,
            was_paused: false,
            usage: Usage::default(),
        })
    }

    fn look_at_clock(&mut self) {
        let now = Instant::now();
        let gap = now - self.last_look;
        self.last_look = now;
        if gap > MAX_GAP {
            self.was_paused = true;
        } else {
            self.elapsed += gap;
        }
    }

    fn end(&mut self, pid: Pid, timed_out: bool) {
        let (end, usage) = reap(pid);
        self.usage = Usage {
            wall_ns: self.elapsed.as_nanos() as i64,
            ..usage
        };
        self.state = State::Ended(if timed_out { End::TimedOut } else { end });
    }

    /// Lets it run until it prints a marked line that begins with `until`, or until it ends.
    fn run_until(&mut self, until: Option<&str>, events: &mut Events) -> Result<Answer> {
        while let State::Running(pid) = self.state {
            let parent = io::stdin();
            let [stdout, stderr] = self.outputs.each_ref().map(Output::source);
            let sources: [Option<&dyn AsFd>; 5] = [
                stdout,
                stderr,
                Some(&events.child_changed),
                Some(&events.stop),
                Some(&parent),
            ];
            let wait = self.timeout.saturating_sub(self.elapsed).min(TICK);
            let [stdout, stderr, child_changed, stop, orphaned] = poll(sources, wait);
            self.look_at_clock();
            if stop || orphaned {
                events.must_leave = true;
                events.was_signalled |= stop;
                bail!("the supervisor was asked to leave");
            }
            if child_changed {
                _ = (&events.child_changed).read(&mut events.buffer)?;
                self.was_paused |= is_stopped(pid);
            }
            for (output, ready) in self.outputs.iter_mut().zip([stdout, stderr]) {
                if ready {
                    output.read(&mut events.buffer);
                }
            }
            let answer = until.and_then(|until| {
                self.outputs
                    .iter_mut()
                    .find_map(|output| output.capture.next_marked(until))
            });
            if answer.is_some() {
                return Ok(answer);
            }
            // The signal for its end may have been read while another child was running.
            if has_ended(pid) {
                self.end(pid, false);
            } else if self.elapsed >= self.timeout {
                self.end(pid, true);
            }
        }
        Ok(None)
    }

    /// Leaves the time since the last look out of its account.
    pub fn restart_clock(&mut self) {
        self.last_look = Instant::now();
    }

    /// Shortens its timeout, as it has only to end. Some runtimes now and then hang as they exit.
    pub fn expect_end(&mut self) {
        self.timeout = timeout_to_end(self.timeout, self.elapsed);
    }

    /// Sends `input`, and lets it run again.
    pub fn wake(&mut self, input: &str) {
        // A child that has closed its input shows that by how it ends.
        if let Some(pipe) = &mut self.input {
            pipe.write_all(input.as_bytes()).ok();
        }
        if let State::Stopped(pid) = self.state {
            self.restart_clock();
            kill_process_group(pid, Signal::CONT).ok();
            self.state = State::Running(pid);
        }
    }

    /// Awaits a marked line that begins with `until`. The child is then stopped, so that neither a
    /// JIT's threads nor a guest that spins can take time from whoever runs next.
    pub fn await_answer(
        &mut self,
        until: &str,
        wait: Duration,
        events: &mut Events,
    ) -> Result<Answer> {
        let timeout = self.timeout;
        self.timeout = timeout.min(self.elapsed + wait);
        let answer = self.run_until(Some(until), events)?;
        self.timeout = timeout;
        if let State::Running(pid) = self.state {
            kill_process_group(pid, Signal::STOP).ok();
            self.state = State::Stopped(pid);
        }
        Ok(answer)
    }

    pub fn finish(mut self, events: &mut Events) -> Result<Finished> {
        self.input = None;
        self.run_until(None, events)?;
        let State::Ended(end) = &self.state else {
            unreachable!("it has run to its end")
        };
        let [stdout, stderr] = &mut self.outputs;
        Ok(Finished {
            end: end.clone(),
            was_paused: self.was_paused,
            usage: self.usage,
            stdout: stdout.finish(&mut events.buffer)?,
            stderr: stderr.finish(&mut events.buffer)?,
        })
    }

    /// Lets it run until it ends, or until the supervisor's input closes.
    pub fn serve(mut self, events: &mut Events) -> Result<Stopped> {
        let outcome = self.run_until(None, events);
        let mut was_running = false;
        match self.pid() {
            Some(pid) if events.must_leave && !events.was_signalled => {
                // The reply is still wanted, and the closed input ends the supervisor after it.
                events.must_leave = false;
                was_running = !has_ended(pid);
                self.end(pid, false);
            }
            _ => drop(outcome?),
        }
        if was_running {
            self.state = State::Ended(End::Exited(0));
        }
        Ok(Stopped {
            was_running,
            finished: self.finish(events)?,
        })
    }

    pub fn pid(&self) -> Option<Pid> {
        match self.state {
            State::Running(pid) | State::Stopped(pid) => Some(pid),
            State::Ended(_) => None,
        }
    }

    pub fn status(&self) -> ChildStatus {
        let marked = self
            .outputs
            .iter()
            .flat_map(|output| output.capture.marked());
        ChildStatus {
            elapsed: self.elapsed,
            marked: marked.cloned().collect(),
            resident_kib: self.pid().and_then(reading::resident_kib),
            threads: self.pid().map(reading::thread_times).unwrap_or_default(),
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.pid().map(reap);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_that_has_only_to_end_gets_less_time_but_never_more() {
        for (timeout, elapsed, shortened) in [(300, 1, 31), (3000, 1, 301), (60, 2, 12), (5, 1, 5)]
        {
            let [timeout, elapsed] = [timeout, elapsed].map(Duration::from_secs);
            assert_eq!(timeout_to_end(timeout, elapsed).as_secs(), shortened);
        }
    }
}
