//! Comparing a program's output with the expected one.

use std::path::Path;

use anyhow::Result;

use crate::{model::record::MARKER, sys::files};

const MAX_MIB: u64 = 1024;
/// How much of a line a message quotes.
const QUOTED_CHARS: usize = 120;

/// The output that a benchmark must give. Line endings do not count.
pub struct Expected(Vec<u8>);

/// The lines of some output, less those of the protocol, which a file that was made by running the
/// program has too.
fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = bytes.split_inclusive(|byte| *byte == b'\n');
    lines
        .map(|line| {
            line.strip_suffix(b"\r\n")
                .or(line.strip_suffix(b"\n"))
                .unwrap_or(line)
        })
        .filter(|line| !line.starts_with(MARKER.as_bytes()))
}

fn quoted(line: Option<&[u8]>) -> String {
    line.map_or("the end".to_owned(), |line| {
        let start: String = String::from_utf8_lossy(line)
            .chars()
            .take(QUOTED_CHARS)
            .collect();
        format!("`{start}`")
    })
}

fn first_difference(expected: &[u8], actual: &[u8]) -> Option<String> {
    let mut expected = lines(expected);
    let mut actual = lines(actual);
    for number in 1.. {
        match (expected.next(), actual.next()) {
            (None, None) => break,
            (expected, actual) if expected == actual => {}
            (expected, actual) => {
                return Some(format!(
                    "line {number} of its output is {}, not {}",
                    quoted(actual),
                    quoted(expected)
                ));
            }
        }
    }
    None
}

impl Expected {
    pub fn read(path: &Path) -> Result<Self> {
        files::read_limited(path, MAX_MIB).map(Self)
    }

    /// Output that is longer than this differs, whatever its line endings and encoding.
    pub fn max_bytes(&self) -> u64 {
        2 * self.0.len() as u64 + 1024
    }

    /// Where `actual` first differs, if it does. The file may hold the very bytes, or the same text
    /// as an editor saved it.
    pub fn difference(&self, actual: &[u8]) -> Option<String> {
        let in_bytes = first_difference(&self.0, actual)?;
        match files::decode(&self.0, "") {
            Ok(text) => first_difference(text.as_bytes(), actual),
            Err(_) => Some(in_bytes),
        }
    }
}
