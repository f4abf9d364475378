//! Keeping a bounded part of an unbounded stream, and picking out its marked lines.

use super::Stream;
use crate::model::digest::Hasher;

const MAX_MARKED_LINES: usize = 20_000;
const MAX_MARKED_BYTES: usize = 512;

pub struct Capture {
    marker: Vec<u8>,
    keep_bytes: usize,
    head: Vec<u8>,
    tail: Vec<u8>,
    total: u64,
    hasher: Option<Hasher>,
    /// The current line while it is, or may yet turn out to be, a marked one.
    line: Option<Vec<u8>>,
    marked: Vec<String>,
}

impl Capture {
    pub fn new(marker: Option<&str>, keep_bytes: usize, digest: bool) -> Self {
        let (line, marker) = (
            marker.map(|_| Vec::new()),
            marker.unwrap_or_default().into(),
        );
        Self {
            marker,
            keep_bytes,
            head: Vec::new(),
            tail: Vec::new(),
            total: 0,
            hasher: digest.then(Hasher::default),
            line,
            marked: Vec::new(),
        }
    }

    pub fn feed(&mut self, mut bytes: &[u8]) {
        let Some(&first) = self.marker.first() else {
            return self.keep(bytes);
        };
        while !bytes.is_empty() {
            let used = match self.line.take() {
                None => {
                    // Skip straight to the next line that starts as the marker does.
                    let used = memchr::memmem::find(bytes, &[b'\n', first])
                        .map_or(bytes.len(), |at| at + 1);
                    self.keep(&bytes[..used]);
                    self.line = (bytes[used - 1] == b'\n').then(Vec::new);
                    used
                }
                Some(line)
                    if line.len() < self.marker.len() && self.marker[line.len()] != bytes[0] =>
                {
                    self.keep(&line);
                    0
                }
                Some(mut line) if line.len() < self.marker.len() => {
                    line.push(bytes[0]);
                    self.line = Some(line);
                    1
                }
                Some(mut line) => {
                    let end = memchr::memchr(b'\n', bytes);
                    let text = &bytes[..end.unwrap_or(bytes.len())];
                    line.extend(
                        text.iter()
                            .take(MAX_MARKED_BYTES.saturating_sub(line.len())),
                    );
                    self.line = Some(if end.is_some() {
                        self.end_line(&line)
                    } else {
                        line
                    });
                    text.len() + usize::from(end.is_some())
                }
            };
            bytes = &bytes[used..];
        }
    }

    fn end_line(&mut self, line: &[u8]) -> Vec<u8> {
        match line.strip_prefix(self.marker.as_slice()) {
            None => self.keep(line),
            Some(text) if self.marked.len() < MAX_MARKED_LINES => {
                self.marked.push(String::from_utf8_lossy(text).into_owned())
            }
            Some(_) => {
                self.marked[MAX_MARKED_LINES - 1] = format!(
                    "fail it printed more than the limit of {MAX_MARKED_LINES} protocol lines"
                )
            }
        }
        Vec::new()
    }

    fn keep(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        if let Some(hasher) = &mut self.hasher {
            hasher.update(bytes);
        }
        let (head, tail) = bytes.split_at(bytes.len().min(self.keep_bytes - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend_from_slice(tail);
        if self.tail.len() > 2 * self.keep_bytes {
            self.tail.drain(..self.tail.len() - self.keep_bytes);
        }
    }

    pub fn finish(mut self) -> Stream {
        if let Some(line) = self.line.take() {
            self.end_line(&line);
        }
        let tail = &self.tail[self.tail.len().saturating_sub(self.keep_bytes)..];
        let lost = self.total - (self.head.len() + tail.len()) as u64;
        if lost > 0 {
            self.head.extend(format!("\n[{lost} bytes cut]\n").bytes());
        }
        self.head.extend_from_slice(tail);
        let text = String::from_utf8_lossy(&self.head).into_owned();
        Stream {
            text,
            cut: lost > 0,
            sha256: self.hasher.map(Hasher::finish),
            marked: self.marked,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::digest::Sha256;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn how_the_stream_is_cut_into_reads_changes_nothing(text in "(@m |@|m|x|\n){0,40}", size in 1usize..9) {
            let mut capture = Capture::new(Some("@m "), 1000, true);
            text.as_bytes().chunks(size).for_each(|chunk| capture.feed(chunk));
            let stream = capture.finish();
            let (marked, rest): (Vec<&str>, Vec<&str>) = text.split_inclusive('\n').partition(|line| line.starts_with("@m "));
            prop_assert_eq!(stream.marked, marked.iter().map(|line| line[3..].trim_end_matches('\n')).collect::<Vec<_>>());
            prop_assert_eq!(stream.sha256, Some(Sha256::of(rest.concat().as_bytes())));
            prop_assert_eq!(stream.text, rest.concat());
        }
    }

    #[test]
    fn a_flood_keeps_its_start_and_end() {
        let mut capture = Capture::new(None, 4, false);
        ["star", "t"]
            .into_iter()
            .chain(["....."; 100])
            .chain(["last"])
            .for_each(|part| capture.feed(part.as_bytes()));
        assert_eq!(capture.finish().text, "star\n[501 bytes cut]\nlast");
    }
}
