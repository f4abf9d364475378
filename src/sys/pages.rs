//! Giving code other physical pages. A file's pages stay where they are from one process to the
//! next, and an unlucky set of them can halve a program's speed in every round alike.

use std::{
    collections::VecDeque,
    fs::File,
    io,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::files;

/// How many earlier copies, and how many of their bytes, keep their pages from being used again.
const KEPT_FILES: usize = 64;
const KEPT_BYTES: u64 = 128 << 20;

/// Makes copies of files that share no pages with the recent ones.
#[derive(Default)]
pub struct Copier {
    /// A copy that is open keeps its pages after it has been deleted.
    kept: VecDeque<(File, u64)>,
}

impl Copier {
    /// Fills `folder` anew with a copy of `original` and with links to its siblings.
    pub fn copy(&mut self, original: &Path, folder: &Path) -> Result<PathBuf> {
        files::remove(folder)?;
        fs_err::create_dir(folder)?;
        let copy = folder.join(original.file_name().unwrap_or_default());
        for sibling in fs_err::read_dir(original.with_file_name(""))? {
            let sibling = sibling?;
            if sibling.path() != original {
                fs_err::os::unix::fs::symlink(sibling.path(), folder.join(sibling.file_name()))?;
            }
        }
        // `fs::copy` may only clone the blocks, which the timed process would then have to read.
        let bytes = fs_err::read(original)?;
        fs_err::write(&copy, &bytes)?;
        fs_err::set_permissions(&copy, fs_err::metadata(original)?.permissions())?;
        self.kept
            .push_back((File::open(&copy)?, bytes.len() as u64));
        while self.kept.len() > KEPT_FILES
            || self.kept.iter().map(|(_, size)| size).sum::<u64>() > KEPT_BYTES
        {
            self.kept.pop_front();
        }
        Ok(copy)
    }
}

/// Readies a file for [`renew`], as pages that are not on the disk yet cannot be dropped.
pub fn flush(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_data()
}

/// Has a file that must stay where it is read into other pages. Only Linux drops the old ones.
pub fn renew(path: &Path) -> io::Result<()> {
    let mut file = File::open(path)?;
    #[cfg(target_os = "linux")]
    rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed)?;
    io::copy(
        &mut io::BufReader::with_capacity(1 << 20, &mut file),
        &mut io::sink(),
    )?;
    Ok(())
}
