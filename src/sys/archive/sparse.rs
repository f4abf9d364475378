//! Sparse members of a pax archive, which macOS's `tar` writes unasked for any file with holes.
//!
//! The `tar` crate would unpack one without its holes, or under another name. GNU tar's manual
//! defines three versions, under "Storing Sparse Files". 0.0 and 0.1 list the stored regions in pax
//! records, and 1.0 lists them ahead of the member's data.

use std::{
    ffi::OsStr,
    io::{self, Read},
    ops::Range,
    os::unix::ffi::OsStrExt,
    path::PathBuf,
};

use anyhow::{Context, Result, bail};

use super::HEADER_BYTES;

const BLOCK_BYTES: usize = 512;

pub(super) struct Sparse {
    /// The file's own path, where the member's header has a made-up one.
    pub path: Option<PathBuf>,
    /// With its holes.
    pub size: u64,
    /// The parts of the file that are stored, in order. All else is zero.
    regions: Vec<Range<u64>>,
}

fn number(digits: &[u8]) -> Result<u64> {
    let parsed = str::from_utf8(digits)
        .ok()
        .and_then(|text| text.parse().ok());
    parsed.context("a sparse file's map has something other than a number")
}

/// Reads the map of version 1.0: a count of regions, then the offset and length of each, a number to
/// a line, padded to whole blocks.
fn leading_map(data: impl Read) -> Result<Vec<u64>> {
    let mut data = data.take(HEADER_BYTES);
    let mut numbers: Vec<u64> = Vec::new();
    let mut line = Vec::new();
    loop {
        let mut block = [0; BLOCK_BYTES];
        data.read_exact(&mut block)
            .context("a sparse file's map is cut short, or over the limit of 1 MiB")?;
        for byte in block {
            if byte != b'\n' {
                line.push(byte);
                continue;
            }
            numbers.push(number(&line)?);
            line.clear();
            if numbers[0].checked_mul(2) == Some(numbers.len() as u64 - 1) {
                return Ok(numbers.split_off(1));
            }
        }
    }
}

/// `map` holds each region's offset and length in turn.
fn regions(map: &[u64], size: u64) -> Result<Vec<Range<u64>>> {
    let (pairs, []) = map.as_chunks() else {
        bail!("a sparse file's map has an offset with no length");
    };
    let mut regions: Vec<Range<u64>> = Vec::new();
    for &[start, length] in pairs {
        let free_from = regions.last().map_or(0, |region| region.end);
        let end = start
            .checked_add(length)
            .filter(|end| free_from <= start && *end <= size)
            .context("a sparse file's regions overlap, or lie past its end")?;
        regions.push(start..end);
    }
    Ok(regions)
}

impl Sparse {
    /// None for an ordinary member. Of a sparse one, only the stored regions are left to read.
    pub fn of(entry: &mut tar::Entry<impl Read>) -> Result<Option<Self>> {
        let mut is_sparse = false;
        let mut version = [0, 0];
        let mut path = None;
        let mut size = None;
        let mut map = Vec::new();
        for record in entry.pax_extensions()?.into_iter().flatten().flatten() {
            let Some(key) = record.key_bytes().strip_prefix(b"GNU.sparse.") else {
                continue;
            };
            is_sparse = true;
            let value = record.value_bytes();
            match key {
                b"major" => version[0] = number(value)?,
                b"minor" => version[1] = number(value)?,
                b"name" => path = Some(OsStr::from_bytes(value).into()),
                b"size" | b"realsize" => size = Some(number(value)?),
                b"offset" | b"numbytes" | b"map" => {
                    for digits in value.split(|byte| *byte == b',') {
                        map.push(number(digits)?);
                    }
                }
                _ => {}
            }
        }
        if !is_sparse {
            return Ok(None);
        }
        match version {
            [0, 0 | 1] => {}
            [1, 0] => map = leading_map(entry)?,
            [major, minor] => bail!("a sparse file has the unknown version {major}.{minor}"),
        }
        let size = size.context("a sparse file does not state its size")?;
        let regions = regions(&map, size)?;
        Ok(Some(Self {
            path,
            size,
            regions,
        }))
    }

    /// The whole file, from its `stored` regions. It is of another size than it states if more or
    /// fewer bytes are stored than the map says.
    pub fn with_holes(&self, stored: impl Read) -> impl Read {
        WithHoles {
            stored,
            regions: &self.regions,
            size: self.size,
            position: 0,
        }
    }
}

struct WithHoles<'a, R> {
    stored: R,
    /// Those that have not been passed.
    regions: &'a [Range<u64>],
    size: u64,
    position: u64,
}

impl<R: Read> Read for WithHoles<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let [passed, later @ ..] = self.regions
            && passed.end <= self.position
        {
            self.regions = later;
        }
        let zeros_until = |end: u64| io::repeat(0).take(end - self.position);
        let count = match self.regions.first() {
            Some(next) if self.position < next.start => zeros_until(next.start).read(buffer)?,
            Some(region) => {
                let mut rest = self.stored.by_ref().take(region.end - self.position);
                rest.read(buffer)?
            }
            None if self.position < self.size => zeros_until(self.size).read(buffer)?,
            None => self.stored.read(buffer)?,
        };
        self.position += count as u64;
        Ok(count)
    }
}
