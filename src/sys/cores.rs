//! The cores and memory that this process may use, and keeping a thread to some cores. Only Linux
//! tells of cores, or keeps a thread anywhere.

use std::collections::BTreeMap;

use rustix::process::Pid;

use super::host::{self, read};

pub struct Capacity {
    /// The logical processors of each physical core.
    pub cores: Vec<Vec<usize>>,
    /// How many processors' time it may take.
    pub quota: usize,
    /// The machine's memory, or its container's if that is less.
    pub memory_kib: u64,
}

impl Capacity {
    pub fn now() -> Self {
        let mut cores: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for processor in allowed() {
            let path = format!("/sys/devices/system/cpu/cpu{processor}/topology/core_cpus_list");
            let core = read(&path).unwrap_or(processor.to_string());
            cores.entry(core).or_default().push(processor);
        }
        let mut cores: Vec<_> = cores.into_values().collect();
        cores.sort();
        let limit = read("/sys/fs/cgroup/memory.max").and_then(|bytes| bytes.parse::<u64>().ok());
        let of_machine = (host::memory_bytes().unwrap_or(1e9) / 1024.0) as u64;
        Self {
            cores,
            quota: host::threads(),
            memory_kib: limit.map_or(of_machine, |bytes| of_machine.min(bytes >> 10)),
        }
    }
}

/// The logical processors that this thread may run on.
pub fn allowed() -> Vec<usize> {
    #[cfg(target_os = "linux")]
    if let Ok(set) = rustix::thread::sched_getaffinity(None) {
        let all = 0..rustix::thread::CpuSet::MAX_CPU;
        return all.filter(|processor| set.is_set(*processor)).collect();
    }
    Vec::new()
}

/// Keeps this thread, and all that it starts from now on, to these processors.
pub fn confine(processors: &[usize]) {
    confine_thread(None, processors);
}

/// The same for every thread of another process.
pub fn confine_process(process: Pid, processors: &[usize]) {
    let threads = std::fs::read_dir(format!("/proc/{}/task", process.as_raw_pid()));
    for thread in threads.into_iter().flatten().flatten() {
        let id = thread.file_name().to_str().and_then(|id| id.parse().ok());
        if let thread @ Some(_) = id.and_then(Pid::from_raw) {
            confine_thread(thread, processors);
        }
    }
}

/// The same for a process's main thread, or with none for this thread.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub fn confine_thread(thread: Option<Pid>, processors: &[usize]) {
    #[cfg(target_os = "linux")]
    {
        let mut set = rustix::thread::CpuSet::new();
        processors.iter().for_each(|processor| set.set(*processor));
        rustix::thread::sched_setaffinity(thread, &set).ok();
    }
}
