//! Keeping a supervisor and its children on one core. Only Linux can.

#[cfg(target_os = "linux")]
pub use self::linux::SharedCore;

#[cfg(target_os = "linux")]
mod linux {
    use rustix::{
        process::Pid,
        thread::{CpuSet, sched_getaffinity, sched_setaffinity},
    };

    /// While it lives, this thread stays on the core that it has put the children on.
    pub struct SharedCore {
        allowed: CpuSet,
    }

    impl SharedCore {
        /// Pins each child's main thread to one of the allowed cores. The supervisor joins them, so
        /// that the core never idles between two turns. A virtual core that idles may wake on
        /// another physical one, with cold caches.
        pub fn new(children: &[Pid], choice: usize) -> Option<Self> {
            let allowed = sched_getaffinity(None).ok()?;
            let cores: Vec<usize> = (0..CpuSet::MAX_CPU)
                .filter(|core| allowed.is_set(*core))
                .collect();
            let mut only = CpuSet::new();
            only.set(cores[choice % cores.len()]);
            for thread in children.iter().copied().map(Some).chain([None]) {
                sched_setaffinity(thread, &only).ok();
            }
            Some(Self { allowed })
        }
    }

    impl Drop for SharedCore {
        fn drop(&mut self) {
            sched_setaffinity(None, &self.allowed).ok();
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub struct SharedCore;

#[cfg(not(target_os = "linux"))]
impl SharedCore {
    pub fn new(_children: &[rustix::process::Pid], _choice: usize) -> Option<Self> {
        None
    }
}
