//! Keeping a bounded part of an unbounded stream, and picking out its marked lines.

use std::io::{self, BufWriter, Write};

use super::Stream;
use crate::model::digest::Hasher;

const MAX_MARKED_LINES: usize = 20_000;
const MAX_MARKED_BYTES: usize = 512;
/// A guest that writes a line at a time must not wait for as many writes to a file.
const SPOOL_BUFFER_BYTES: usize = 64 << 10;

pub struct Capture {
    marker: Vec<u8>,
    keep_bytes: usize,
    head: Vec<u8>,
    tail: Vec<u8>,
    total: u64,
    /// A file, and how many bytes of the stream it takes.
    spool: Option<(BufWriter<fs_err::File>, u64)>,
    spool_error: Option<io::Error>,
    /// Takes what the file has no room for.
    overflow: Option<Hasher>,
    /// The current line while it is, or may yet turn out to be, a marked one.
    line: Option<Vec<u8>>,
    marked: Vec<String>,
    /// How many marked lines [`Capture::next_marked`] has passed.
    marked_seen: usize,
}

impl Capture {
    pub fn new(marker: Option<&str>, keep_bytes: usize) -> Self {
        Self {
            marker: marker.unwrap_or_default().into(),
            keep_bytes,
            head: Vec::new(),
            tail: Vec::new(),
            total: 0,
            spool: None,
            spool_error: None,
            overflow: None,
            line: marker.map(|_| Vec::new()),
            marked: Vec::new(),
            marked_seen: 0,
        }
    }

    pub fn spool_to(&mut self, file: fs_err::File, max_bytes: u64) {
        self.spool = Some((
            BufWriter::with_capacity(SPOOL_BUFFER_BYTES, file),
            max_bytes,
        ));
    }

    pub fn marked(&self) -> &[String] {
        &self.marked
    }

    /// The first marked line that begins with `start`, of those that have not been passed yet.
    pub fn next_marked(&mut self, start: &str) -> Option<String> {
        while let Some(line) = self.marked.get(self.marked_seen) {
            self.marked_seen += 1;
            if line.trim_start().starts_with(start) {
                return Some(line.clone());
            }
        }
        None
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
        if let Some((file, max_bytes)) = &mut self.spool {
            let room = max_bytes.saturating_sub(self.total).min(bytes.len() as u64);
            let (spooled, rest) = bytes.split_at(room as usize);
            if let Err(error) = file.write_all(spooled) {
                self.spool_error = Some(error);
            }
            if !rest.is_empty() {
                self.overflow.get_or_insert_default().update(rest);
            }
        }
        self.total += bytes.len() as u64;
        let (head, tail) = bytes.split_at(bytes.len().min(self.keep_bytes - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend_from_slice(tail);
        if self.tail.len() > 2 * self.keep_bytes {
            self.tail.drain(..self.tail.len() - self.keep_bytes);
        }
    }

    pub fn finish(&mut self) -> io::Result<Stream> {
        if let Some(line) = self.line.take() {
            self.end_line(&line);
        }
        self.spool_error.take().map_or(Ok(()), Err)?;
        self.spool
            .iter_mut()
            .try_for_each(|(file, _)| file.flush())?;
        let tail = &self.tail[self.tail.len().saturating_sub(self.keep_bytes)..];
        let lost = self.total - (self.head.len() + tail.len()) as u64;
        let (text, resumes_at) = if lost == 0 {
            (
                String::from_utf8_lossy(&[&self.head, tail].concat()).into_owned(),
                None,
            )
        } else {
            let start = format!(
                "{}\n[{lost} bytes cut]\n",
                String::from_utf8_lossy(&self.head)
            );
            (
                format!("{start}{}", String::from_utf8_lossy(tail)),
                Some(start.len()),
            )
        };
        Ok(Stream {
            text,
            resumes_at,
            total_bytes: self.total,
            overflow: self.overflow.take().map(Hasher::finish),
            marked: std::mem::take(&mut self.marked),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn how_the_stream_is_cut_into_reads_changes_nothing(
            text in "(@m |@|m|x|\n){0,40}",
            size in 1usize..9,
        ) {
            let mut capture = Capture::new(Some("@m "), 1000);
            text.as_bytes().chunks(size).for_each(|chunk| capture.feed(chunk));
            let stream = capture.finish().unwrap();
            let (marked, rest): (Vec<&str>, Vec<&str>) =
                text.split_inclusive('\n').partition(|line| line.starts_with("@m "));
            let marked = marked.iter().map(|line| line[3..].trim_end_matches('\n'));
            prop_assert_eq!(stream.marked, marked.collect::<Vec<_>>());
            prop_assert_eq!(stream.text, rest.concat());
        }
    }

    #[test]
    fn a_flood_keeps_its_start_and_end() {
        let mut capture = Capture::new(None, 4);
        ["star", "t"]
            .into_iter()
            .chain(["....."; 100])
            .chain(["last"])
            .for_each(|part| capture.feed(part.as_bytes()));
        assert_eq!(
            capture.finish().unwrap().text,
            "star\n[501 bytes cut]\nlast"
        );
    }
}
