//! Keeping a supervisor and its children on one core.

use rustix::process::Pid;

use crate::sys::cores;

/// While it lives, this thread stays on the core that it has put the children on.
pub struct SharedCore {
    allowed: Vec<usize>,
}

impl SharedCore {
    /// Pins each child's main thread to one of the allowed cores. The supervisor joins them, so
    /// that the core never idles between two turns. A virtual core that idles may wake on another
    /// physical one, with cold caches.
    pub fn new(children: &[Pid], choice: usize) -> Option<Self> {
        let allowed = cores::allowed();
        let only = allowed[choice.checked_rem(allowed.len())?];
        for thread in children.iter().copied().map(Some).chain([None]) {
            cores::confine_thread(thread, &[only]);
        }
        Some(Self { allowed })
    }
}

impl Drop for SharedCore {
    fn drop(&mut self) {
        cores::confine(&self.allowed);
    }
}
