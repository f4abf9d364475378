//! HTTP: one client, bounded retries, and remembering which servers do not answer.

use std::{
    collections::HashMap,
    io::{Read, Write},
    path::Path,
    sync::{Mutex, OnceLock},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
pub use reqwest::Url;
use reqwest::{
    blocking::{Client, Response},
    header::{HeaderMap, HeaderName, HeaderValue},
};

use super::progress::{Progress, Size};
use crate::model::{
    digest::{Hasher, Sha256},
    pin::Unobtainable,
};

const ATTEMPTS: u32 = 3;
const MAX_DOWNLOAD_GIB: u64 = 4;
const MAX_REPLY_MIB: u64 = 64;
const CONNECT: Duration = Duration::from_secs(4);
/// How long a server may stay silent: briefly for a list, longer in the middle of a download.
const REPLY: Duration = Duration::from_secs(12);
const STALL: Duration = Duration::from_secs(30);

pub struct Http {
    offline: bool,
    /// Built on first use, so that offline commands need no certificates.
    replies: OnceLock<Result<Client, String>>,
    downloads: OnceLock<Result<Client, String>>,
    silent: Mutex<HashMap<String, String>>,
}

pub struct Reply {
    pub status: u16,
    pub body: Vec<u8>,
    /// The address that answered, after any redirects.
    pub url: Url,
    headers: HeaderMap,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

fn client(timeout: Duration) -> Result<Client> {
    // A second client finds the provider already in place.
    #[allow(
        deprecated,
        reason = "it lacks only post-quantum key exchange, and the other provider takes minutes to build"
    )]
    rustls::crypto::ring::default_provider()
        .install_default()
        .ok();
    let mut builder = Client::builder()
        .user_agent(concat!("wasmdig/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT)
        .timeout(timeout);
    // Linux's verifier reads this variable itself; the one on macOS does not.
    if let Some(file) = std::env::var_os("SSL_CERT_FILE").filter(|_| cfg!(target_os = "macos")) {
        builder = builder.tls_certs_merge(reqwest::Certificate::from_pem_bundle(&fs_err::read(
            Path::new(&file),
        )?)?);
    }
    Ok(builder.build()?)
}

fn pause(attempt: u32) {
    std::thread::sleep(Duration::from_millis(250) * attempt);
}

/// A proxy that is down looks like a server that is.
fn proxy_hint(address: &Url) -> String {
    let names = [address.scheme(), "all"]
        .map(|scheme| format!("{scheme}_proxy"))
        .map(|name| [name.to_uppercase(), name]);
    let set = names
        .into_iter()
        .flatten()
        .find(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()));
    set.map_or(String::new(), |name| format!("; check the proxy in {name}"))
}

/// Whether a body that begins so is markup, whatever its stated type.
pub fn is_page(start: &[u8]) -> bool {
    start
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(start)
        .trim_ascii_start()
        .starts_with(b"<")
}

/// An address as it may be shown and stored: a mirror's may carry a password.
pub fn shown(url: &str) -> String {
    let Ok(mut url) = Url::parse(url) else {
        return url.to_owned();
    };
    url.set_password(None).and(url.set_username("")).ok();
    url.into()
}

impl Http {
    pub fn new(offline: bool) -> Self {
        Self {
            offline,
            replies: OnceLock::new(),
            downloads: OnceLock::new(),
            silent: Mutex::default(),
        }
    }

    fn send(
        &self,
        slot: &OnceLock<Result<Client, String>>,
        timeout: Duration,
        url: &str,
        headers: &HeaderMap,
    ) -> Result<Response> {
        ensure!(
            !self.offline,
            Unobtainable(format!(
                "{} is not in the cache, and --offline is set",
                shown(url)
            ))
        );
        let address = Url::parse(url)
            .ok()
            .filter(|address| matches!(address.scheme(), "http" | "https"));
        let address = address.with_context(|| {
            format!(
                "`{}` is not a web address; begin it with https://",
                shown(url)
            )
        })?;
        let origin = address.origin().ascii_serialization();
        if let Some(reason) = self.silent.lock().expect("no holder panics").get(&origin) {
            bail!(Unobtainable(reason.clone()));
        }
        let client = slot.get_or_init(|| client(timeout).map_err(|error| format!("{error:#}")));
        let client = client.as_ref().map_err(|error| {
            anyhow!("cannot set up HTTPS ({error}); install CA certificates or set SSL_CERT_FILE")
        })?;
        let mut attempt = 1;
        loop {
            match client.get(address.clone()).headers(headers.clone()).send() {
                Ok(response) if response.status().is_server_error() && attempt < ATTEMPTS => {}
                Ok(response) => return Ok(response),
                Err(error) if !error.is_connect() && !error.is_timeout() && attempt < ATTEMPTS => {}
                Err(error) => {
                    let cause = anyhow!(error.without_url()).root_cause().to_string();
                    if cause.contains("certificate") {
                        bail!(
                            "{origin} is not trusted ({cause}); if a proxy signs your traffic, name its CA file in SSL_CERT_FILE"
                        );
                    }
                    let reason =
                        format!("{origin} is unreachable ({cause}{})", proxy_hint(&address));
                    self.silent
                        .lock()
                        .expect("no holder panics")
                        .insert(origin, reason.clone());
                    bail!(Unobtainable(reason));
                }
            }
            pause(attempt);
            attempt += 1;
        }
    }

    /// A small reply of any status. `headers` do not follow a redirect to another origin if secret.
    pub fn get(&self, url: &str, headers: &[(&'static str, String)]) -> Result<Reply> {
        let mut map = HeaderMap::new();
        for (name, text) in headers {
            let mut value = HeaderValue::from_str(text).map_err(|_| {
                anyhow!("the value for the {name} header has a line break or control character")
            })?;
            value.set_sensitive(*name == "authorization");
            map.insert(HeaderName::from_static(name), value);
        }
        let response = self.send(&self.replies, REPLY, url, &map)?;
        let mut reply = Reply {
            status: response.status().as_u16(),
            body: Vec::new(),
            url: response.url().clone(),
            headers: response.headers().clone(),
        };
        let read = response
            .take((MAX_REPLY_MIB << 20) + 1)
            .read_to_end(&mut reply.body);
        let length = read.map_err(|error| {
            Unobtainable(format!("the reply from {} broke off ({error})", shown(url)))
        })?;
        ensure!(
            length as u64 <= MAX_REPLY_MIB << 20,
            "the reply from {} is over the limit of {MAX_REPLY_MIB} MiB",
            shown(url)
        );
        Ok(reply)
    }

    /// Streams `url` into the file `to` and gives its digest. A broken transfer starts again from
    /// nothing, which no server can get wrong.
    pub fn download(
        &self,
        url: &str,
        size_bytes: Option<u64>,
        to: &Path,
        label: &str,
        progress: &dyn Progress,
    ) -> Result<Sha256> {
        let within_limit = |bytes: u64| {
            ensure!(
                bytes <= MAX_DOWNLOAD_GIB << 30,
                "{} is over the download limit of {MAX_DOWNLOAD_GIB} GiB",
                shown(url)
            );
            Ok(())
        };
        within_limit(size_bytes.unwrap_or(0))?;
        let mut buffer = vec![0; 1 << 18];
        let mut attempt = 1;
        loop {
            let mut response = self.send(&self.downloads, STALL, url, &HeaderMap::new())?;
            ensure!(
                response.status() == 200,
                Unobtainable(format!("{} answered {}", shown(url), response.status()))
            );
            within_limit(response.content_length().unwrap_or(0))?;
            let task = progress.task(
                &format!("downloading {label}"),
                Size::Bytes(response.content_length().or(size_bytes)),
            );
            let (mut file, mut hasher, mut received) =
                (fs_err::File::create(to)?, Hasher::default(), 0);
            let cause = loop {
                match response.read(&mut buffer) {
                    Ok(count) if received == 0 && is_page(&buffer[..count]) => {
                        bail!(Unobtainable(format!(
                            "a web page arrived from {} instead of an archive; a proxy or a sign-in page may be in the way",
                            shown(url)
                        )))
                    }
                    // A body of another length that the server says is whole is for the digest to judge.
                    Ok(0) => match size_bytes.filter(|listed| {
                        received < *listed && response.headers().get("content-length").is_none()
                    }) {
                        Some(listed) => break format!("{received} of {listed} bytes arrived"),
                        None => return Ok(hasher.finish()),
                    },
                    Ok(count) => {
                        received += count as u64;
                        within_limit(received)?;
                        hasher.update(&buffer[..count]);
                        file.write_all(&buffer[..count])?;
                        task.advance(count as u64);
                    }
                    Err(error) => break anyhow!(error).root_cause().to_string(),
                }
            };
            ensure!(
                attempt < ATTEMPTS,
                Unobtainable(format!(
                    "the download of {} was cut short ({cause})",
                    shown(url)
                ))
            );
            pause(attempt);
            attempt += 1;
        }
    }
}
