//! What a folder's file system can do, where only a system call tells.

use std::{io, os::fd::AsRawFd, path::Path};

/// Whether other machines may have the same files open.
#[cfg(target_os = "linux")]
pub fn is_networked(folder: &Path) -> bool {
    use std::{ffi::CString, os::unix::ffi::OsStrExt};

    /// NFS, SMB, CIFS, SMB2, Lustre, GPFS, BeeGFS, Ceph and AFS.
    const KINDS: [u32; 9] = [
        0x6969,
        0x517b,
        0xff53_4d42,
        0xfe53_4d42,
        0x0bd0_0bd0,
        0x4750_4653,
        0x1983_0326,
        0x00c3_6400,
        0x5346_414f,
    ];
    let Ok(path) = CString::new(folder.as_os_str().as_bytes()) else {
        return false;
    };
    // SAFETY: `path` ends in a zero; all zeroes is a valid `statfs`, and the call only writes to it.
    unsafe {
        let mut facts: libc::statfs = std::mem::zeroed();
        libc::statfs(path.as_ptr(), &mut facts) == 0 && KINDS.contains(&(facts.f_type as u32))
    }
}

#[cfg(not(target_os = "linux"))]
pub fn is_networked(_folder: &Path) -> bool {
    false
}

/// Whether it refuses byte-range locks. They are tried on a new file, since closing any descriptor
/// of a file drops all of this process's locks on it.
pub fn lacks_locks(folder: &Path) -> bool {
    let Ok(file) = tempfile::tempfile_in(folder) else {
        return false;
    };
    // SAFETY: all zeroes is a valid `flock`, which spans the file, and the descriptor is open.
    let outcome = unsafe {
        let lock = libc::flock {
            l_type: libc::F_WRLCK as _,
            ..std::mem::zeroed()
        };
        libc::fcntl(file.as_raw_fd(), libc::F_SETLK, &lock)
    };
    outcome != 0 && io::Error::last_os_error().kind() != io::ErrorKind::Interrupted
}
