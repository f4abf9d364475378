//! Comparing a program's output with the expected one.

use std::path::Path;

use anyhow::Result;

use crate::{model::record::MARKER, sys::files};

const MAX_MIB: u64 = 1024;
/// How much of a line a message quotes.
const QUOTED_CHARS: usize = 120;

/// The output that a benchmark must give. Editors add and remove white space at the end of a line
/// and of a file, so that does not count.
pub struct Expected(Vec<u8>);

/// The lines of some output, less those of the protocol, which a file that was made by running the
/// program has too.
fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes
        .split_inclusive(|byte| *byte == b'\n')
        .map(<[u8]>::trim_ascii_end)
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
            (expected, actual) if expected.unwrap_or_default() == actual.unwrap_or_default() => {}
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

#[cfg(test)]
mod tests {
    use super::*;

    fn difference(expected: &str, actual: &str) -> Option<String> {
        Expected(expected.into()).difference(actual.as_bytes())
    }

    #[test]
    fn white_space_at_the_end_of_a_line_or_of_the_file_does_not_count() {
        for saved in ["a\nb", "a\r\nb\r\n", "a \nb\t\n", "a\nb\n\n  \n"] {
            assert_eq!(difference(saved, "a\nb\n"), None, "{saved:?}");
            assert_eq!(difference("a\nb\n", saved), None, "{saved:?}");
        }
    }

    #[test]
    fn white_space_elsewhere_counts() {
        for (actual, message) in [
            (" a\nb\n", "line 1 of its output is ` a`, not `a`"),
            ("a\n\nb\n", "line 2 of its output is ``, not `b`"),
            ("a\nb\n\nc\n", "line 4 of its output is `c`, not the end"),
            ("a\n", "line 2 of its output is the end, not `b`"),
        ] {
            assert_eq!(difference("a\nb\n", actual).as_deref(), Some(message));
        }
    }
}
