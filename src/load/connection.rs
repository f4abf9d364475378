//! One connection to a port of this machine, and the check of each reply that comes over it.

use std::{
    io::ErrorKind,
    net::{Ipv4Addr, SocketAddr},
    rc::Rc,
    time::Duration,
};

use tokio::net::TcpStream;

use super::{Expectation, request::Prepared, wire::Wire};

/// The largest reply that is kept whole.
const MAX_KEPT_BYTES: usize = 256 << 20;

/// Why a request got no good reply.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the server refused a connection")]
    Refused,
    #[error("a request got no reply")]
    Unanswered,
    #[error("a reply's body differs from the first reply's, which was right")]
    WrongBody,
    #[error("a reply has the status {actual}, not {expected}")]
    WrongStatus { actual: u16, expected: u16 },
    #[error("a request failed: {0}")]
    Broken(String),
    /// This machine ran out of ports or descriptors, which says nothing about the server.
    #[error("cannot open a connection: {0}")]
    Exhausted(String),
    #[error("wasmdig was paused, or the machine stood still, while it sent requests")]
    Paused,
}

impl Fault {
    /// Whether no figure could be trusted after it. A busy server may shed a request, but may
    /// never give a wrong answer.
    pub(super) fn ends_load(&self) -> bool {
        !matches!(self, Self::WrongStatus { .. } | Self::Broken(_))
    }
}

fn broken(error: impl Into<anyhow::Error>) -> Fault {
    Fault::Broken(format!("{:#}", error.into()))
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub body: Vec<u8>,
}

pub(super) fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

pub fn is_listening(port: u16) -> bool {
    std::net::TcpStream::connect_timeout(&loopback(port), Duration::from_secs(1)).is_ok()
}

pub(super) struct Connection {
    port: u16,
    request: Rc<Prepared>,
    wire: Option<Wire>,
}

impl Connection {
    pub fn new(port: u16, request: Rc<Prepared>) -> Self {
        Self {
            port,
            request,
            wire: None,
        }
    }

    async fn send(&mut self, receive: impl FnMut(&[u8])) -> Result<u16, Fault> {
        let wire = match &mut self.wire {
            Some(wire) if wire.is_open() => wire,
            closed => {
                let stream = TcpStream::connect(loopback(self.port)).await;
                let stream = stream.map_err(|error| match error.kind() {
                    ErrorKind::ConnectionRefused => Fault::Refused,
                    ErrorKind::ConnectionReset | ErrorKind::TimedOut => broken(error),
                    _ => Fault::Exhausted(error.to_string()),
                })?;
                stream.set_nodelay(true).map_err(broken)?;
                closed.insert(Wire::new(stream, self.request.clone()))
            }
        };
        wire.exchange(receive).await.map_err(broken)
    }

    /// Of a body that is too large to keep, it gives the start.
    pub async fn fetch(&mut self) -> Result<Reply, Fault> {
        let mut body = Vec::new();
        let keep = |piece: &[u8]| {
            if body.len() < MAX_KEPT_BYTES {
                body.extend_from_slice(piece);
            }
        };
        let status = self.send(keep).await?;
        Ok(Reply { status, body })
    }

    /// Sends the request, and checks the reply as it arrives.
    pub async fn exchange(&mut self, expectation: &Expectation) -> Result<(), Fault> {
        let mut awaited = expectation.body.as_deref();
        let compare = |piece: &[u8]| awaited = awaited.and_then(|rest| rest.strip_prefix(piece));
        let (actual, expected) = (self.send(compare).await?, expectation.status);
        if actual != expected {
            Err(Fault::WrongStatus { actual, expected })
        } else if expectation.body.is_some() && awaited != Some(&[]) {
            Err(Fault::WrongBody)
        } else {
            Ok(())
        }
    }
}
