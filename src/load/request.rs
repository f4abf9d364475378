//! The request that is sent again and again, and what its reply must be.

use std::{net::SocketAddr, rc::Rc};

use anyhow::{Context, Result, bail, ensure};
use http::{
    HeaderMap, Method, Uri,
    header::{CONNECTION, CONTENT_LENGTH, HOST, HeaderName, HeaderValue, TRANSFER_ENCODING},
};

use super::head::items;

#[derive(Debug, Clone)]
pub struct Request {
    method: Method,
    path: Uri,
    headers: HeaderMap,
    body: Vec<u8>,
}

/// A request as it is sent to one server.
pub(super) struct Prepared {
    pub bytes: Vec<u8>,
    /// Whether its method is HEAD, whose reply has no body.
    pub is_head: bool,
    /// Whether it says `Connection: close`. The server then closes, and need not say so too.
    pub closes: bool,
}

/// Its head in one spelling, however it was typed.
impl std::fmt::Display for Request {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} {}", self.method, self.path)?;
        let mut headers = Vec::from_iter(&self.headers);
        headers.sort_by_key(|(name, _)| name.as_str());
        for (name, value) in headers {
            write!(out, "\n{name}: {}", value.as_bytes().escape_ascii())?;
        }
        Ok(())
    }
}

#[derive(Debug, Clone)]
pub struct Expectation {
    pub status: u16,
    /// With none, any body will do that arrives whole.
    pub body: Option<Rc<[u8]>>,
}

fn header(line: &str) -> Result<(HeaderName, HeaderValue)> {
    let parsed = line.split_once(':').and_then(|(name, value)| {
        let value = HeaderValue::from_bytes(value.trim().as_bytes()).ok()?;
        Some((name.trim().parse::<HeaderName>().ok()?, value))
    });
    let (name, value) = parsed.with_context(|| {
        let line = line.escape_debug();
        format!("`{line}` is not a header such as `Accept: text/plain`")
    })?;
    ensure!(
        name != CONTENT_LENGTH && name != TRANSFER_ENCODING,
        "the header `{name}` follows from the body; leave it out"
    );
    Ok((name, value))
}

impl Request {
    /// `line` is a path, or a method and a path. Each header is `NAME: VALUE`.
    pub fn new(line: &str, headers: &[String], body: Vec<u8>) -> Result<Self> {
        let shown = line.escape_debug();
        let malformed = || format!("`{shown}` is not a request such as `GET /items?id=7`");
        let (method, path) = match line.split_whitespace().collect::<Vec<_>>()[..] {
            [path] => ("GET", path),
            [method, path] => (method, path),
            _ => bail!(malformed()),
        };
        ensure!(
            path.starts_with('/'),
            "{}: give a path and no host, since wasmdig starts the server itself",
            malformed()
        );
        let method: Method = method.to_uppercase().parse().with_context(malformed)?;
        ensure!(
            method != Method::CONNECT,
            "CONNECT asks for a tunnel and gets no reply to time; choose another method"
        );
        let headers = headers.iter().map(|line| header(line));
        Ok(Self {
            method,
            path: path.parse().with_context(malformed)?,
            headers: headers.collect::<Result<_>>()?,
            body,
        })
    }

    pub(super) fn prepared_for(&self, server: SocketAddr) -> Prepared {
        let mut start = format!("{} {} HTTP/1.1\r\n", self.method, self.path);
        if !self.headers.contains_key(HOST) {
            start += &format!("host: {server}\r\n");
        }
        if !self.body.is_empty() || !self.method.is_safe() {
            start += &format!("content-length: {}\r\n", self.body.len());
        }
        let mut parts = vec![start.as_bytes()];
        for (name, value) in &self.headers {
            parts.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"]);
        }
        parts.extend([b"\r\n", &self.body[..]]);
        let options = self.headers.get_all(CONNECTION).into_iter();
        Prepared {
            bytes: parts.concat(),
            is_head: self.method == Method::HEAD,
            closes: options
                .flat_map(|value| items(value.as_bytes()))
                .any(|option| option.eq_ignore_ascii_case(b"close")),
        }
    }
}
