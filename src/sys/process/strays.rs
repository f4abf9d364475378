//! Leaving no process behind: not when a descendant leaves its group, nor when the supervisor
//! itself is killed.

use std::{
    io::{self, Read, Write},
    process::ChildStderr,
    sync::Mutex,
};

use rustix::process::{Pid, Signal, kill_process_group};

/// The process groups of a supervisor's live children.
static GROUPS: Mutex<Vec<i32>> = Mutex::new(Vec::new());

/// What a line of a supervisor's standard error begins with if it lists those groups.
const PREFIX: &str = "groups:";

/// Changes the list of groups, and tells wasmdig.
fn change_groups(change: impl FnOnce(&mut Vec<i32>)) {
    let mut groups = GROUPS.lock().expect("no holder panics");
    change(&mut groups);
    let ids: String = groups.iter().map(|id| format!(" {id}")).collect();
    io::stderr()
        .write_all(format!("{PREFIX}{ids}\n").as_bytes())
        .ok();
}

pub fn record_start(group: Pid) {
    change_groups(|groups| groups.push(group.as_raw_pid()));
}

pub fn record_end(group: Pid) {
    change_groups(|groups| groups.retain(|id| *id != group.as_raw_pid()));
}

/// wasmdig's side: the groups that a supervisor last said it had.
pub struct LiveGroups {
    reports: ChildStderr,
    groups: Vec<Pid>,
}

impl LiveGroups {
    pub fn new(reports: ChildStderr) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&reports, true)?;
        Ok(Self {
            reports,
            groups: Vec::new(),
        })
    }

    /// Reads what has been reported so far, so that the pipe never fills.
    pub fn update(&mut self) {
        let mut bytes = Vec::new();
        self.reports.read_to_end(&mut bytes).ok();
        let text = String::from_utf8_lossy(&bytes);
        if let Some(ids) = text
            .lines()
            .rev()
            .find_map(|line| line.strip_prefix(PREFIX))
        {
            let ids = ids.split_whitespace().filter_map(|id| id.parse().ok());
            self.groups = ids.filter_map(Pid::from_raw).collect();
        }
    }

    /// Kills those that a supervisor which has ended has left.
    pub fn kill(&mut self) {
        self.update();
        for group in &self.groups {
            kill_process_group(*group, Signal::KILL).ok();
        }
    }
}

/// Makes this supervisor the parent of every descendant whose own parent ends. Only Linux can.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid())).ok();
}

/// Kills the adopted descendants, and theirs. While the supervisor has a live child, they may
/// be that one's, and are spared.
pub fn kill_orphans() {
    use rustix::process::{WaitOptions, kill_process, waitpid};
    while GROUPS.lock().expect("no holder panics").is_empty() {
        let children = std::fs::read_to_string("/proc/thread-self/children").unwrap_or_default();
        let ids = children.split_whitespace().filter_map(|id| id.parse().ok());
        // One that has become another user's cannot be killed, and must not be waited for.
        let is_killed = |orphan: &Pid| kill_process(*orphan, Signal::KILL).is_ok();
        let killed: Vec<Pid> = ids.filter_map(Pid::from_raw).filter(is_killed).collect();
        if killed.is_empty() {
            return;
        }
        for orphan in killed {
            waitpid(Some(orphan), WaitOptions::empty()).ok();
        }
    }
}
