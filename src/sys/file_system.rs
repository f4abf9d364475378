//! What a folder's file system can do, where only a system call or a trial tells.

use std::{
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use rustix::{fs::FlockOperation, io::Errno};

/// Whether other machines may have the same files open.
#[cfg(target_os = "linux")]
pub fn is_networked(folder: &Path) -> bool {
    /// NFS, SMB, CIFS, SMB2, Lustre, GPFS, BeeGFS, Ceph, AFS, FUSE and 9p.
    const KINDS: [u32; 11] = [
        0x6969,
        0x517b,
        0xff53_4d42,
        0xfe53_4d42,
        0x0bd0_0bd0,
        0x4750_4653,
        0x1983_0326,
        0x00c3_6400,
        0x5346_414f,
        0x6573_5546,
        0x0102_1997,
    ];
    rustix::fs::statfs(folder).is_ok_and(|facts| KINDS.contains(&(facts.f_type as u32)))
}

/// Whether other machines may have the same files open.
#[cfg(not(target_os = "linux"))]
pub fn is_networked(folder: &Path) -> bool {
    rustix::fs::statfs(folder).is_ok_and(|facts| facts.f_flags & libc::MNT_LOCAL as u32 == 0)
}

/// Whether it refuses byte-range locks. They are tried on a new file, since closing any descriptor
/// of a file drops all of this process's locks on it.
pub fn lacks_locks(folder: &Path) -> bool {
    let Ok(file) = tempfile::tempfile_in(folder) else {
        return false;
    };
    rustix::fs::fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive)
        .is_err_and(|error| error != Errno::INTR)
}

/// Whether a small file no longer fits there.
pub fn is_full(folder: &Path) -> bool {
    let trial = tempfile::tempfile_in(folder).and_then(|mut file| file.write_all(&[1; 64 << 10]));
    trial.is_err_and(|error| {
        matches!(
            error.kind(),
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded
        )
    })
}

/// A file as it was at one moment, by which a later change to it is noticed.
#[derive(Debug, Clone)]
pub struct Stamp {
    pub path: PathBuf,
    state: Option<(u64, SystemTime)>,
}

fn length_and_time(path: &Path) -> Option<(u64, SystemTime)> {
    let facts = path.metadata().ok()?;
    Some((facts.len(), facts.modified().ok()?))
}

impl Stamp {
    pub fn of(path: PathBuf) -> Self {
        Self {
            state: length_and_time(&path),
            path,
        }
    }

    pub fn has_changed(&self) -> bool {
        length_and_time(&self.path) != self.state
    }
}
