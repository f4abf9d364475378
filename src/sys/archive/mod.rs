//! Reading and writing archives. The format is told from the bytes, never from a name.

mod sparse;
mod tree;

use std::{
    cell::Cell,
    io::{self, BufReader, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};

use self::sparse::Sparse;
pub use self::tree::Tree;
use crate::model::pin::Unobtainable;

/// The most that a tar file may spend on one entry's headers, which are read into memory.
const HEADER_BYTES: u64 = 1 << 20;
const XZ_MEMORY_KIB: u32 = 256 << 10;
/// Enough for a zip's end records and its longest comment.
const ZIP_TAIL_BYTES: u64 = 65 << 10;

/// A fault of the archive rather than of the disk that it is unpacked to.
fn damaged(cause: impl std::fmt::Display) -> anyhow::Error {
    Unobtainable(format!("the archive is damaged or cut short ({cause})")).into()
}

fn is_tar(head: &[u8]) -> bool {
    head.get(257..262) == Some(b"ustar")
}

/// Whether a file is what [`pack`] writes, or that decompressed. A pipe is left unread.
pub fn is_packed(path: &Path) -> bool {
    path.is_file() && head(path).is_ok_and(|head| head.starts_with(&[0x1f, 0x8b]) || is_tar(&head))
}

fn head(path: &Path) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    fs_err::File::open(path)?.take(512).read_to_end(&mut head)?;
    Ok(head)
}

pub fn unpack(archive: &Path, tree: &mut Tree) -> Result<()> {
    let head = head(archive)?;
    let file = BufReader::with_capacity(1 << 18, fs_err::File::open(archive)?);
    match head.as_slice() {
        [0x1f, 0x8b, ..] => untar(flate2::bufread::MultiGzDecoder::new(file), tree),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => untar(
            lzma_rust2::XzReader::new_mem_limit(file, true, XZ_MEMORY_KIB),
            tree,
        ),
        [b'B', b'Z', b'h', ..] => untar(bzip2::bufread::MultiBzDecoder::new(file), tree),
        [b'P', b'K', ..] => unzip(file, tree),
        _ if is_tar(&head) => untar(file, tree),
        [] => Err(damaged("it is empty")),
        _ => bail!(Unobtainable(
            "it is not a tar.gz, tar.xz, tar.bz2 or zip archive".into()
        )),
    }
}

/// A reader that fails once it has given as many bytes as it is allowed.
struct LimitedReader<'a, R> {
    inner: R,
    allowed_bytes: &'a Cell<u64>,
}

impl<R: Read> Read for LimitedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let left = self.allowed_bytes.get().checked_sub(count as u64);
        self.allowed_bytes.set(left.ok_or_else(|| {
            io::Error::other("a header or the padding is over the limit of 1 MiB")
        })?);
        Ok(count)
    }
}

fn untar(reader: impl Read, tree: &mut Tree) -> Result<()> {
    let allowed_bytes = Cell::new(HEADER_BYTES);
    let mut archive = tar::Archive::new(LimitedReader {
        inner: reader,
        allowed_bytes: &allowed_bytes,
    });
    for entry in archive.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let path = entry.path().map_err(damaged)?.into_owned();
        let link = entry
            .link_name()
            .map_err(damaged)?
            .unwrap_or_default()
            .into_owned();
        let kind = entry.header().entry_type();
        if kind.is_file() || kind.is_gnu_sparse() || kind.is_contiguous() {
            let sparse = Sparse::of(&mut entry).map_err(damaged)?;
            let size = entry.size();
            let mode = entry.header().mode().map_err(damaged)?;
            allowed_bytes.set(size.saturating_add(HEADER_BYTES));
            match sparse {
                None => tree.file(&path, size, mode, &mut entry)?,
                Some(sparse) => {
                    let path = sparse.path.as_ref().unwrap_or(&path);
                    tree.file(path, sparse.size, mode, &mut sparse.with_holes(&mut entry))?;
                }
            }
        } else if kind.is_dir() {
            tree.folder(&path)?;
        } else if kind.is_symlink() {
            tree.symlink(&path, &link)?;
        } else if kind.is_hard_link() {
            tree.hard_link(&path, &link)?;
        } else if kind.is_pax_global_extensions() {
            tree.count_entry()?;
        } else {
            bail!(
                "the archive's entry {} is a device or pipe, which is refused",
                path.display()
            );
        }
        allowed_bytes.set(HEADER_BYTES);
    }
    // The decompressor checks its checksum only at the very end.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(damaged)?;
    Ok(())
}

/// How many entries a Zip64 file says it has. Any other zip has too few to matter.
fn stated_entries(reader: &mut (impl Read + Seek)) -> io::Result<Option<u64>> {
    let length = reader.seek(SeekFrom::End(0))?;
    let mut tail = Vec::new();
    reader.seek(SeekFrom::Start(length.saturating_sub(ZIP_TAIL_BYTES)))?;
    reader.read_to_end(&mut tail)?;
    // The Zip64 end record and its locator take the 76 bytes before the plain end record.
    let record =
        memchr::memmem::rfind(&tail, b"PK\x05\x06").and_then(|end| tail[..end].last_chunk::<76>());
    let count = record
        .filter(|record| record.starts_with(b"PK\x06\x06"))
        .and_then(|record| record[32..].first_chunk());
    Ok(count.copied().map(u64::from_le_bytes))
}

fn unzip(mut reader: impl Read + Seek, tree: &mut Tree) -> Result<()> {
    // Opening a zip reads its whole directory into memory.
    tree.expect_entries(stated_entries(&mut reader)?.unwrap_or(0))?;
    let mut archive = zip::ZipArchive::new(reader).map_err(damaged)?;
    tree.expect_entries(archive.len() as u64)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(damaged)?;
        let name = entry.name().map_err(damaged)?.into_owned();
        let path = Path::new(&name);
        if name.starts_with("pkg-") && name.ends_with(".tar.zst") {
            // A conda package is a zip around the tar file of its contents.
            let contents = ruzstd::decoding::StreamingDecoder::new(entry).map_err(damaged)?;
            untar(contents, tree)?;
        } else if entry.is_dir() {
            tree.folder(path)?;
        } else if entry.is_symlink() {
            let mut target = String::new();
            entry
                .take(4096)
                .read_to_string(&mut target)
                .map_err(damaged)?;
            tree.symlink(path, Path::new(&target))?;
        } else {
            let mode = entry.unix_mode().unwrap_or(0o644);
            tree.file(path, entry.size(), mode, &mut entry)?;
        }
    }
    Ok(())
}

/// Writes a tar.gz of `(name, file)` pairs, the same bytes for the same files.
pub fn pack(out: impl Write, files: &[(PathBuf, PathBuf)]) -> Result<()> {
    // What goes in is nearly all compressed already.
    let encoder = flate2::write::GzEncoder::new(out, flate2::Compression::fast());
    let mut builder = tar::Builder::new(encoder);
    builder.mode(tar::HeaderMode::Deterministic);
    for (name, file) in files {
        builder.append_path_with_name(file, name)?;
    }
    builder.into_inner()?.finish()?;
    Ok(())
}
