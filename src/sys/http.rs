//! HTTP: bounded retries, resumed downloads, and remembering which servers do not answer.

use std::{
    collections::HashMap,
    io::{Read, Write},
    path::Path,
    sync::{Mutex, MutexGuard, OnceLock},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
pub use reqwest::Url;
use reqwest::{
    StatusCode,
    blocking::{Client, Response},
    header::{self, HeaderMap, HeaderName, HeaderValue},
};

use super::progress::{Progress, Size};
use crate::model::{
    digest::{Hasher, Sha256},
    pin::Unobtainable,
};

const MAX_ATTEMPTS: u32 = 3;
/// How often a download is resumed, as long as each part adds to it.
const MAX_RESUMES: u32 = 100;
const MAX_DOWNLOAD_GIB: u64 = 4;
const MAX_REPLY_MIB: u64 = 64;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// How long a server may stay silent when it is asked for a list.
const REPLY_TIMEOUT: Duration = Duration::from_secs(12);
/// How long a server may stay silent in the middle of a download.
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Http {
    offline: bool,
    replies: LazyClient,
    downloads: LazyClient,
    /// What is known of each origin.
    servers: Mutex<HashMap<String, Server>>,
}

enum Server {
    /// It has answered, so a later failure concerns one request only.
    Answered,
    /// It has never answered, for this reason, and is not asked again.
    Unreachable(String),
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

    /// Reads at most one byte more than [`MAX_REPLY_MIB`], after decompressing.
    fn read(response: Response) -> std::io::Result<Self> {
        let mut reply = Self {
            status: response.status().as_u16(),
            body: Vec::new(),
            url: response.url().clone(),
            headers: response.headers().clone(),
        };
        let compressed = reply.header("content-encoding") == Some("gzip")
            && response.status() != StatusCode::NOT_MODIFIED;
        let body: Box<dyn Read> = if compressed {
            Box::new(flate2::read::MultiGzDecoder::new(response))
        } else {
            Box::new(response)
        };
        body.take((MAX_REPLY_MIB << 20) + 1)
            .read_to_end(&mut reply.body)?;
        Ok(reply)
    }
}

/// A client that is built on first use, so that offline commands need no certificates.
struct LazyClient {
    timeout: Duration,
    built: OnceLock<Result<Client, String>>,
}

impl LazyClient {
    fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            built: OnceLock::new(),
        }
    }

    fn build(&self) -> Result<Client> {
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
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(self.timeout);
        // Linux's verifier reads this variable itself, but the one on macOS does not.
        if let Some(file) = std::env::var_os("SSL_CERT_FILE").filter(|_| cfg!(target_os = "macos"))
        {
            let bundle = fs_err::read(Path::new(&file))?;
            builder = builder.tls_certs_merge(reqwest::Certificate::from_pem_bundle(&bundle)?);
        }
        Ok(builder.build()?)
    }

    fn get(&self) -> Result<&Client> {
        let built = self
            .built
            .get_or_init(|| self.build().map_err(|error| format!("{error:#}")));
        built.as_ref().map_err(|error| {
            anyhow!("cannot set up HTTPS ({error}); install CA certificates or set SSL_CERT_FILE")
        })
    }
}

fn pause_after(attempt: u32) {
    std::thread::sleep(Duration::from_millis(250) * attempt);
}

fn root_cause(error: impl Into<anyhow::Error>) -> String {
    error.into().root_cause().to_string()
}

/// Names the proxy in use, since a proxy that is down looks like a server that is.
fn proxy_hint(address: &Url) -> String {
    let names = [address.scheme(), "all"]
        .map(|scheme| format!("{scheme}_proxy"))
        .map(|name| [name.to_uppercase(), name]);
    let is_set = |name: &String| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let set = names.into_iter().flatten().find(is_set);
    set.map_or(String::new(), |name| format!("; check the proxy in {name}"))
}

/// Whether a body that begins so is markup, whatever its stated type.
pub fn is_page(start: &[u8]) -> bool {
    let text = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start);
    text.trim_ascii_start().starts_with(b"<")
}

/// An address as it may be shown and stored, without the password that a mirror's may carry.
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
            replies: LazyClient::new(REPLY_TIMEOUT),
            downloads: LazyClient::new(DOWNLOAD_TIMEOUT),
            servers: Mutex::default(),
        }
    }

    fn servers(&self) -> MutexGuard<'_, HashMap<String, Server>> {
        self.servers.lock().expect("no holder panics")
    }

    /// Sends a request, and repeats it a few times while there is no answer or a server error.
    fn send(&self, client: &LazyClient, url: &str, headers: &HeaderMap) -> Result<Response> {
        if self.offline {
            let reason = format!("{} is not in the cache, and --offline is set", shown(url));
            bail!(Unobtainable(reason));
        }
        let address = Url::parse(url)
            .ok()
            .filter(|address| matches!(address.scheme(), "http" | "https"))
            .with_context(|| {
                let url = shown(url);
                format!("`{url}` is not a web address; begin it with https://")
            })?;
        let origin = address.origin().ascii_serialization();
        let mut attempt = 1;
        loop {
            if let Some(Server::Unreachable(reason)) = self.servers().get(&origin) {
                bail!(Unobtainable(reason.clone()));
            }
            let is_last = attempt == MAX_ATTEMPTS;
            let request = client.get()?.get(address.clone()).headers(headers.clone());
            match request.send() {
                Ok(response) => {
                    self.servers().insert(origin.clone(), Server::Answered);
                    if is_last || !response.status().is_server_error() {
                        return Ok(response);
                    }
                }
                Err(error) => {
                    let cause = root_cause(error.without_url());
                    ensure!(
                        !cause.contains("certificate"),
                        "{origin} is not trusted ({cause}); if a proxy signs your traffic, name \
                         its CA file in SSL_CERT_FILE"
                    );
                    if is_last {
                        let hint = proxy_hint(&address);
                        let reason = format!("{origin} is unreachable ({cause}{hint})");
                        let unreachable = Server::Unreachable(reason.clone());
                        self.servers().entry(origin).or_insert(unreachable);
                        bail!(Unobtainable(reason));
                    }
                }
            }
            pause_after(attempt);
            attempt += 1;
        }
    }

    /// A small reply of any status. A secret header does not follow a redirect to another origin.
    pub fn get(&self, url: &str, headers: &[(&'static str, String)]) -> Result<Reply> {
        let mut map = HeaderMap::new();
        map.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        for (name, text) in headers {
            let mut value = HeaderValue::from_str(text).map_err(|_| {
                anyhow!("the value for the {name} header has a line break or control character")
            })?;
            value.set_sensitive(*name == "authorization");
            map.insert(HeaderName::from_static(name), value);
        }
        let mut attempt = 1;
        let reply = loop {
            match Reply::read(self.send(&self.replies, url, &map)?) {
                Ok(reply) => break reply,
                Err(_) if attempt < MAX_ATTEMPTS => pause_after(attempt),
                Err(error) => {
                    let reason = format!("the reply from {} broke off ({error})", shown(url));
                    bail!(Unobtainable(reason));
                }
            }
            attempt += 1;
        };
        ensure!(
            reply.body.len() as u64 <= MAX_REPLY_MIB << 20,
            "the reply from {} is over the limit of {MAX_REPLY_MIB} MiB",
            shown(url)
        );
        Ok(reply)
    }

    /// Streams `url` into the file `to` and gives its digest. A transfer that is cut goes on from
    /// where it stopped if the server can say that the file is unchanged, and otherwise starts again.
    pub fn download(
        &self,
        url: &str,
        size_bytes: Option<u64>,
        to: &Path,
        label: &str,
        progress: &dyn Progress,
    ) -> Result<Sha256> {
        check_download_size(url, size_bytes.unwrap_or(0))?;
        let mut partial = Partial::create(to)?;
        let mut failures = 0;
        let mut resumes = 0;
        loop {
            let mut response = self.send(&self.downloads, url, &partial.headers_for_rest())?;
            let resumed = partial.is_continued_by(&response);
            if !resumed {
                if partial.can_resume() && response.status() != StatusCode::OK {
                    response = self.send(&self.downloads, url, &HeaderMap::new())?;
                }
                ensure!(
                    response.status() == StatusCode::OK,
                    Unobtainable(format!("{} answered {}", shown(url), response.status()))
                );
                partial = Partial::create(to)?;
                partial.validator = validator(response.headers());
                partial.stated_bytes = response.content_length();
            }
            check_download_size(url, partial.stated_bytes.unwrap_or(0))?;
            let total_bytes = partial.stated_bytes.or(size_bytes);
            let task = progress.task(&format!("downloading {label}"), Size::Bytes(total_bytes));
            let before = partial.received_bytes;
            task.advance(before);
            let advance = |bytes| task.advance(bytes);
            let Transfer::Cut(cause) = partial.receive(response, url, total_bytes, advance)? else {
                return Ok(partial.hasher.finish());
            };
            if resumed && partial.received_bytes > before {
                resumes += 1;
            } else {
                failures += 1;
            }
            if failures == MAX_ATTEMPTS || resumes == MAX_RESUMES {
                let reason = format!("the download of {} was cut short ({cause})", shown(url));
                bail!(Unobtainable(reason));
            }
            pause_after(failures);
        }
    }
}

fn check_download_size(url: &str, bytes: u64) -> Result<()> {
    ensure!(
        bytes <= MAX_DOWNLOAD_GIB << 30,
        "{} is over the download limit of {MAX_DOWNLOAD_GIB} GiB",
        shown(url)
    );
    Ok(())
}

/// What names this version of a file in an `If-Range` header. A weak ETag cannot.
fn validator(headers: &HeaderMap) -> Option<HeaderValue> {
    let etag = headers.get(header::ETAG);
    etag.filter(|etag| !etag.as_bytes().starts_with(b"W/"))
        .or(headers.get(header::LAST_MODIFIED))
        .cloned()
}

/// How the body of one response ended.
enum Transfer {
    Complete,
    Cut(String),
}

/// As much of a download as has arrived.
struct Partial {
    file: fs_err::File,
    hasher: Hasher,
    received_bytes: u64,
    /// The length of the whole file, if the server gave it.
    stated_bytes: Option<u64>,
    validator: Option<HeaderValue>,
}

impl Partial {
    fn create(path: &Path) -> Result<Self> {
        Ok(Self {
            file: fs_err::File::create(path)?,
            hasher: Hasher::default(),
            received_bytes: 0,
            stated_bytes: None,
            validator: None,
        })
    }

    fn can_resume(&self) -> bool {
        self.received_bytes > 0 && self.validator.is_some()
    }

    fn headers_for_rest(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        if let Some(validator) = self.validator.clone().filter(|_| self.can_resume()) {
            let range = HeaderValue::try_from(format!("bytes={}-", self.received_bytes));
            headers.insert(header::RANGE, range.expect("digits are valid in a header"));
            headers.insert(header::IF_RANGE, validator);
        }
        headers
    }

    /// Whether the response holds the same file from exactly where this part ends.
    fn is_continued_by(&self, response: &Response) -> bool {
        let start = format!("bytes {}-", self.received_bytes);
        let range = response.headers().get(header::CONTENT_RANGE);
        // Some servers honour `Range` and ignore `If-Range`, so the validator is compared here too.
        self.can_resume()
            && response.status() == StatusCode::PARTIAL_CONTENT
            && range.is_some_and(|range| range.as_bytes().starts_with(start.as_bytes()))
            && validator(response.headers()) == self.validator
    }

    /// Appends the response's body. A length that the server states outranks the listed one in
    /// `total_bytes`, since a whole file of another length is for its digest to judge.
    fn receive(
        &mut self,
        mut response: Response,
        url: &str,
        total_bytes: Option<u64>,
        advance: impl Fn(u64),
    ) -> Result<Transfer> {
        let mut buffer = vec![0; 1 << 18];
        loop {
            let bytes = match response.read(&mut buffer) {
                Ok(0) => break,
                Ok(count) => &buffer[..count],
                Err(error) => return Ok(Transfer::Cut(root_cause(error))),
            };
            if self.received_bytes == 0 && is_page(bytes) {
                bail!(Unobtainable(format!(
                    "a web page arrived from {} instead of an archive; a proxy or a sign-in page \
                     may be in the way",
                    shown(url)
                )));
            }
            self.received_bytes += bytes.len() as u64;
            check_download_size(url, self.received_bytes)?;
            self.hasher.update(bytes);
            self.file.write_all(bytes)?;
            advance(bytes.len() as u64);
        }
        let received = self.received_bytes;
        Ok(match total_bytes.filter(|total| received < *total) {
            Some(total) => Transfer::Cut(format!("{received} of {total} bytes arrived")),
            None => Transfer::Complete,
        })
    }
}
