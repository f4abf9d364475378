//! Starting a process so that neither its time nor its peak memory includes the supervisor's.

use std::{
    ffi::{CString, c_char},
    io::{self, PipeReader, Read, Write},
    os::unix::process::CommandExt,
    process::{Child, Command},
    time::{Duration, Instant},
};

use rustix::io::Errno;

use super::Job;

/// How often a program is tried that someone still has open for writing.
const ATTEMPTS: usize = 100;

/// Starts `command`, which is that of `job`, and gives the moment at which its program began.
pub fn spawn(job: &Job, mut command: Command) -> io::Result<(Child, Instant)> {
    let origin = Instant::now();
    // This covers a supervisor that is killed together with wasmdig.
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Signal, set_parent_process_death_signal};
        let die_with_parent = || Ok(set_parent_process_death_signal(Some(Signal::KILL))?);
        // SAFETY: the closure makes one system call.
        unsafe { command.pre_exec(die_with_parent) };
    }
    let is_given_by_path = job.argv.first().is_some_and(|name| name.contains('/'));
    let moments = (is_given_by_path && !job.inherit_env)
        .then(|| start_from_a_fork(job, &mut command, origin))
        .transpose()?;
    let mut retries = 1..ATTEMPTS;
    loop {
        let began = Instant::now();
        match command.spawn() {
            Err(error)
                if Errno::from_io_error(&error) == Some(Errno::TXTBSY)
                    && retries.next().is_some() =>
            {
                std::thread::sleep(Duration::from_millis(20));
            }
            outcome => {
                let child = outcome?;
                let forked = moments.and_then(last_moment);
                return Ok((child, forked.map_or(began, |elapsed| origin + elapsed)));
            }
        }
    }
}

/// Linux starts a program's peak memory at that of the process which it replaces. `posix_spawn`
/// lends it all of the supervisor's, over 10 MiB. A fork has only the data and the code that it
/// runs, 2 to 4 MiB. Forking is slower, so each fork writes to the returned pipe how long after
/// `origin` it was ready.
fn start_from_a_fork(job: &Job, command: &mut Command, origin: Instant) -> io::Result<PipeReader> {
    let argv = CStrings::new(job.argv.iter().cloned())?;
    let env = CStrings::new(job.env.iter().map(|(key, value)| format!("{key}={value}")))?;
    let (moments, mut writer) = io::pipe()?;
    let become_the_program = move || {
        _ = writer.write(&(origin.elapsed().as_nanos() as u64).to_ne_bytes())?;
        // `Command` would go on to `execvp`, which gives a foreign program to the shell to read.
        // SAFETY: both lists end in null, and `argv` has a first string.
        unsafe { libc::execve(*argv.as_ptr(), argv.as_ptr(), env.as_ptr()) };
        Err(io::Error::last_os_error())
    };
    // SAFETY: the closure takes no lock and allocates nothing.
    unsafe { command.pre_exec(become_the_program) };
    Ok(moments)
}

/// A list of strings as C takes it.
struct CStrings {
    pointers: Vec<*const c_char>,
    _texts: Vec<CString>,
}

// SAFETY: it points only into strings that it owns and never changes.
unsafe impl Send for CStrings {}
// SAFETY: as above.
unsafe impl Sync for CStrings {}

impl CStrings {
    fn new(texts: impl Iterator<Item = String>) -> io::Result<Self> {
        let texts: Vec<CString> = texts.map(CString::new).collect::<Result<_, _>>()?;
        let starts = texts.iter().map(|text| text.as_ptr());
        Ok(Self {
            pointers: starts.chain([std::ptr::null()]).collect(),
            _texts: texts,
        })
    }

    fn as_ptr(&self) -> *const *const c_char {
        self.pointers.as_ptr()
    }
}

/// A fork that was killed before it was ready has written nothing, so this does not wait.
fn last_moment(mut moments: PipeReader) -> Option<Duration> {
    rustix::io::ioctl_fionbio(&moments, true).ok()?;
    let mut bytes = [0; ATTEMPTS * size_of::<u64>()];
    let count = moments.read(&mut bytes).ok()?;
    let nanos = u64::from_ne_bytes(*bytes[..count].last_chunk()?);
    Some(Duration::from_nanos(nanos))
}
