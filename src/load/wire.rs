//! HTTP/1.1 on one socket: sending a prepared request, and finding where its reply ends.
//!
//! `httparse` reads heads and chunk sizes. A full client on top of it, such as hyper's, takes twice
//! the processor time a request, and would be the limit long before a native server is.

use std::{future::poll_fn, mem::MaybeUninit, ops::Range, pin::Pin, rc::Rc, task::Poll};

use anyhow::{Context, Result, ensure};
use httparse::Status::{Complete, Partial};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
};

use super::{
    head::{Framing, Head},
    request::Prepared,
};

/// Also the longest head that a reply may have.
const BUFFER_BYTES: usize = 128 << 10;
const MAX_HEADERS: usize = 128;

pub(super) struct Wire {
    stream: TcpStream,
    request: Rc<Prepared>,
    /// How much of the request has been sent.
    sent: usize,
    buffer: Vec<u8>,
    /// The part of `buffer` that has arrived and has not been used.
    unread: Range<usize>,
    keeps_alive: bool,
}

impl Wire {
    pub fn new(stream: TcpStream, request: Rc<Prepared>) -> Self {
        Self {
            stream,
            request,
            sent: 0,
            buffer: vec![0; BUFFER_BYTES],
            unread: 0..0,
            keeps_alive: false,
        }
    }

    /// Whether it can take another request. A server may close it between two, which is no error.
    pub fn is_open(&self) -> bool {
        let is_quiet = |error: std::io::Error| error.kind() == std::io::ErrorKind::WouldBlock;
        self.keeps_alive && self.stream.try_read(&mut [0]).is_err_and(is_quiet)
    }

    fn unread(&self) -> &[u8] {
        &self.buffer[self.unread.clone()]
    }

    /// Reads more, and says whether there was any. The request is sent meanwhile, since a server
    /// may begin its reply before it has taken all of a large one.
    async fn fill(&mut self) -> Result<bool> {
        self.buffer.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        ensure!(self.unread.end < BUFFER_BYTES, "its head is too long");
        let mut room = ReadBuf::new(&mut self.buffer[self.unread.end..]);
        poll_fn(|context| {
            let mut stream = Pin::new(&mut self.stream);
            while let unsent @ [_, ..] = &self.request.bytes[self.sent..]
                && let Poll::Ready(count) = stream.as_mut().poll_write(context, unsent)?
            {
                self.sent += count;
            }
            stream.poll_read(context, &mut room)
        })
        .await?;
        self.unread.end += room.filled().len();
        Ok(!room.filled().is_empty())
    }

    /// Reads until `parse` is content, and skips the bytes that it says it has used.
    async fn take<T>(&mut self, parse: impl Fn(&[u8]) -> Result<Option<(usize, T)>>) -> Result<T> {
        loop {
            if !self.unread.is_empty()
                && let Some((used, found)) = parse(self.unread())?
            {
                self.unread.start += used;
                return Ok(found);
            }
            ensure!(
                self.fill().await?,
                "the server closed the connection before its reply was whole"
            );
        }
    }

    async fn head(&mut self) -> Result<Head> {
        let is_head = self.request.is_head;
        self.take(|bytes| {
            let mut headers = [const { MaybeUninit::uninit() }; MAX_HEADERS];
            let mut reply = httparse::Response::new(&mut []);
            let parser = httparse::ParserConfig::default();
            let parsed = parser.parse_response_with_uninit_headers(&mut reply, bytes, &mut headers);
            Ok(match parsed.context("the reply is not HTTP")? {
                Complete(used) => Some((used, Head::of(&reply, is_head)?)),
                Partial => None,
            })
        })
        .await
    }

    async fn pass_on(&mut self, mut left: u64, receive: &mut impl FnMut(&[u8])) -> Result<()> {
        while left > 0 {
            self.take(|_| Ok(Some((0, ())))).await?;
            let count = left.min(self.unread.len() as u64);
            receive(&self.unread()[..count as usize]);
            self.unread.start += count as usize;
            left -= count;
        }
        Ok(())
    }

    /// Skips a line, and says whether it was empty.
    async fn skip_line(&mut self) -> Result<bool> {
        let line = |bytes: &[u8]| memchr::memmem::find(bytes, b"\r\n");
        self.take(|bytes| Ok(line(bytes).map(|length| (length + 2, length == 0))))
            .await
    }

    async fn pass_on_chunks(&mut self, receive: &mut impl FnMut(&[u8])) -> Result<()> {
        let size = |bytes: &[u8]| {
            let parsed = httparse::parse_chunk_size(bytes).ok();
            Ok(match parsed.context("a chunk has no size")? {
                Complete(found) => Some(found),
                Partial => None,
            })
        };
        while let size @ 1.. = self.take(size).await? {
            self.pass_on(size, receive).await?;
            ensure!(self.skip_line().await?, "a chunk is longer than it says");
        }
        // Trailers may follow the last chunk.
        while !self.skip_line().await? {}
        Ok(())
    }

    /// Sends the request, gives `receive` the reply's body piece by piece, and gives its status.
    pub async fn exchange(&mut self, mut receive: impl FnMut(&[u8])) -> Result<u16> {
        self.sent = 0;
        self.keeps_alive = false;
        let mut head = self.head().await?;
        while head.is_interim() {
            head = self.head().await?;
        }
        if head.leaves_http() {
            return Ok(head.status);
        }
        match head.framing {
            Framing::Length(length) => self.pass_on(length, &mut receive).await?,
            Framing::Chunks => self.pass_on_chunks(&mut receive).await?,
            Framing::Close => {
                while !self.unread.is_empty() || self.fill().await? {
                    self.pass_on(self.unread.len() as u64, &mut receive).await?;
                }
            }
        }
        ensure!(self.unread.is_empty(), "the reply is longer than it says");
        let is_sent = self.sent == self.request.bytes.len();
        self.keeps_alive = head.keeps_alive && !self.request.closes && is_sent;
        Ok(head.status)
    }
}
