//! What a reply's head says of its body and of its connection, by RFC 9112, sections 6 and 9.

use anyhow::{Context, Result, bail, ensure};

/// After this status the connection no longer carries HTTP.
const SWITCHING_PROTOCOLS: u16 = 101;

/// How the end of a body is known.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Framing {
    Length(u64),
    Chunks,
    Close,
}

pub(super) struct Head {
    pub status: u16,
    pub framing: Framing,
    pub keeps_alive: bool,
}

/// The items of a header's value that is a list, such as `keep-alive, Upgrade`.
pub(super) fn items(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    value.split(|byte| *byte == b',').map(<[u8]>::trim_ascii)
}

/// The items of every header called `name`. Several lines of one name are one list.
fn listed<'a>(reply: &'a httparse::Response, name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    let headers = reply.headers.iter();
    headers
        .filter(|header| header.name.eq_ignore_ascii_case(name))
        .flat_map(|header| items(header.value))
}

/// A reply may state its length more than once, but only as one number.
fn stated_length(reply: &httparse::Response) -> Result<Option<u64>> {
    let mut stated = None;
    for item in listed(reply, "content-length") {
        let length: u64 = str::from_utf8(item)
            .ok()
            .filter(|text| text.bytes().all(|byte| byte.is_ascii_digit()))
            .and_then(|digits| digits.parse().ok())
            .context("the reply's length is not a number")?;
        if let Some(earlier) = stated.replace(length) {
            ensure!(
                earlier == length,
                "the reply states two lengths, {earlier} and {length}"
            );
        }
    }
    Ok(stated)
}

/// A body in any other transfer coding could not be compared with the expected one.
fn is_chunked(reply: &httparse::Response) -> Result<bool> {
    let mut is_chunked = false;
    for coding in listed(reply, "transfer-encoding").filter(|coding| !coding.is_empty()) {
        ensure!(
            coding.eq_ignore_ascii_case(b"chunked"),
            "the reply has the transfer coding `{}`, and wasmdig reads only `chunked`",
            coding.escape_ascii()
        );
        ensure!(!is_chunked, "the reply is chunked twice");
        is_chunked = true;
    }
    Ok(is_chunked)
}

fn framing(reply: &httparse::Response) -> Result<Framing> {
    Ok(match (is_chunked(reply)?, stated_length(reply)?) {
        (true, Some(_)) => bail!("the reply both states a length and is chunked"),
        (true, None) if reply.version == Some(0) => bail!("the reply is chunked in HTTP/1.0"),
        (true, None) => Framing::Chunks,
        (false, Some(length)) => Framing::Length(length),
        (false, None) => Framing::Close,
    })
}

impl Head {
    /// `answers_head` says that the request's method was HEAD.
    pub fn of(reply: &httparse::Response, answers_head: bool) -> Result<Self> {
        let status = reply.code.unwrap_or_default();
        let framing = if answers_head || matches!(status, 100..200 | 204 | 304) {
            Framing::Length(0)
        } else {
            framing(reply)?
        };
        let says = |option: &[u8]| {
            listed(reply, "connection").any(|item| item.eq_ignore_ascii_case(option))
        };
        let persists = !says(b"close") && (reply.version == Some(1) || says(b"keep-alive"));
        Ok(Self {
            status,
            framing,
            keeps_alive: persists && framing != Framing::Close && status != SWITCHING_PROTOCOLS,
        })
    }

    /// Whether another head follows this one, for the same request.
    pub fn is_interim(&self) -> bool {
        matches!(self.status, 100..200) && !self.leaves_http()
    }

    pub fn leaves_http(&self) -> bool {
        self.status == SWITCHING_PROTOCOLS
    }
}
