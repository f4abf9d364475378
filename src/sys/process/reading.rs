//! What the system tells of a live process: its threads' processor times, and its memory.

use std::{collections::BTreeMap, sync::LazyLock};

pub use self::system::{resident_kib, thread_times};

/// The processor time that each thread of a process has had, in nanoseconds, by the thread's id.
pub type ThreadTimes = BTreeMap<u64, u64>;

/// Some sandboxes and kernels keep no such times.
pub fn tells_thread_times() -> bool {
    static TELLS: LazyLock<bool> = LazyLock::new(|| {
        let own = rustix::process::getpid();
        // A `/proc` from outside a container numbers its processes differently.
        let is_misnumbered = std::fs::read_link("/proc/self")
            .is_ok_and(|name| name.as_os_str() != own.as_raw_pid().to_string().as_str());
        !is_misnumbered && thread_times(own).values().any(|ns| *ns > 0)
    });
    *TELLS
}

#[cfg(not(target_os = "macos"))]
mod system {
    use rustix::process::Pid;

    use super::ThreadTimes;

    pub fn thread_times(pid: Pid) -> ThreadTimes {
        let threads = std::fs::read_dir(format!("/proc/{}/task", pid.as_raw_pid()));
        let time = |thread: std::fs::DirEntry| {
            let text = std::fs::read_to_string(thread.path().join("schedstat")).ok()?;
            let id = thread.file_name().to_str()?.parse().ok()?;
            Some((id, text.split(' ').next()?.parse().ok()?))
        };
        let threads = threads.into_iter().flatten().flatten();
        threads.filter_map(time).collect()
    }

    pub fn resident_kib(pid: Pid) -> Option<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", pid.as_raw_pid())).ok()?;
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix("VmRSS:"))?;
        line.split_whitespace().next()?.parse().ok()
    }
}

#[cfg(target_os = "macos")]
mod system {
    use libc::{PROC_PIDTASKINFO, PROC_PIDTHREADINFO, c_int, proc_taskinfo, proc_threadinfo};
    use rustix::process::Pid;

    use super::ThreadTimes;

    /// From `sys/proc_info.h`. The crate libc lacks it.
    const PROC_PIDLISTTHREADS: c_int = 6;
    const MAX_THREADS: usize = 1024;

    /// Asks the kernel about a process of the same user. What the answer does not fill is zero.
    ///
    /// # Safety
    ///
    /// `T` must hold only integers.
    unsafe fn ask<T>(pid: Pid, question: c_int, argument: u64) -> Option<T> {
        // SAFETY: all zeroes is a valid `T`, and the call writes no more than its size.
        unsafe {
            let mut answer: T = std::mem::zeroed();
            let (buffer, size) = ((&raw mut answer).cast(), size_of::<T>() as c_int);
            let filled = libc::proc_pidinfo(pid.as_raw_pid(), question, argument, buffer, size);
            (filled > 0).then_some(answer)
        }
    }

    pub fn thread_times(pid: Pid) -> ThreadTimes {
        // SAFETY: it is an array of integers.
        let threads: Option<[u64; MAX_THREADS]> = unsafe { ask(pid, PROC_PIDLISTTHREADS, 0) };
        let time = |thread: u64| {
            // SAFETY: it is a C struct of integers.
            let info: proc_threadinfo = unsafe { ask(pid, PROC_PIDTHREADINFO, thread) }?;
            Some((thread, info.pth_user_time + info.pth_system_time))
        };
        let threads = threads.into_iter().flatten().filter(|thread| *thread != 0);
        threads.filter_map(time).collect()
    }

    pub fn resident_kib(pid: Pid) -> Option<u64> {
        // SAFETY: it is a C struct of integers.
        let info: proc_taskinfo = unsafe { ask(pid, PROC_PIDTASKINFO, 0) }?;
        Some(info.pti_resident_size / 1024)
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::mpsc, time::Duration};

    use rustix::time::{ClockId, clock_gettime};

    use super::*;

    #[test]
    fn a_new_thread_s_work_and_the_memory_are_seen() {
        let own = rustix::process::getpid();
        assert!(resident_kib(own) > Some(1024));
        let before = thread_times(own);
        let (has_worked, done) = mpsc::channel();
        let (leave, may_leave) = mpsc::channel::<()>();
        let worker = std::thread::spawn(move || {
            let worked = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
            while worked() < Duration::from_millis(40) {}
            has_worked.send(()).unwrap();
            may_leave.recv().ok();
        });
        done.recv().unwrap();
        let after = thread_times(own);
        drop(leave);
        worker.join().unwrap();
        let has_worked = |(id, ns): (&u64, &u64)| before.get(id) != Some(ns) && *ns > 20_000_000;
        assert_eq!(after.iter().any(has_worked), tells_thread_times());
    }
}
