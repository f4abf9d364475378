//! GitHub's releases API.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use serde::Deserialize;

use super::page::{Asset, Listed, Page};
use crate::{
    model::{date::utc_day, pin::Unobtainable},
    runtime::supplier::Upstream,
    sys::{
        http::{Reply, Url, shown},
        progress::Progress,
    },
};

const MAX_PAGES: usize = 100;
const PAGE_SIZE: usize = 100;
/// GitHub can run out of time on a full page of releases that have many assets.
const SMALL_PAGE_SIZE: usize = 20;
/// A secondary rate limit that lifts within this many seconds is waited out, once.
const SHORT_WAIT_S: u64 = 10;

/// Whether GitHub has refused the token, which is the same for the whole process.
static TOKEN_REFUSED: AtomicBool = AtomicBool::new(false);

/// GitHub will answer again, but not yet.
#[derive(Debug, thiserror::Error)]
#[error("GitHub's rate limit is used up and resets {resets}")]
pub struct RateLimited {
    resets: String,
    pub advice: &'static str,
}

#[derive(Deserialize)]
struct WireRelease {
    tag_name: String,
    published_at: Option<Timestamp>,
    #[serde(default)]
    draft: bool,
    #[serde(default)]
    prerelease: bool,
    #[serde(default)]
    assets: Vec<WireAsset>,
}

#[derive(Deserialize)]
struct WireAsset {
    name: String,
    browser_download_url: String,
    size: Option<u64>,
    digest: Option<String>,
}

impl WireAsset {
    fn into_asset(self) -> Asset {
        let sha256 = |digest: String| digest.strip_prefix("sha256:")?.parse().ok();
        Asset {
            name: self.name,
            url: self.browser_download_url,
            size_bytes: self.size,
            sha256: self.digest.and_then(sha256),
        }
    }
}

impl WireRelease {
    /// The release, unless it is a draft.
    fn into_listed(self) -> Option<Listed> {
        Some(Listed {
            tag: self.tag_name,
            published: utc_day(self.published_at.filter(|_| !self.draft)?),
            prerelease: self.prerelease,
            assets: self.assets.into_iter().map(WireAsset::into_asset).collect(),
        })
    }
}

fn first_page(upstream: &Upstream, repository: &str, page_size: usize) -> String {
    let api = upstream.endpoints.github.trim_end_matches('/');
    format!("{api}/repos/{repository}/releases?per_page={page_size}")
}

pub fn address(upstream: &Upstream, repository: &str) -> String {
    first_page(upstream, repository, PAGE_SIZE)
}

fn next_page(reply: &Reply) -> Option<String> {
    let (target, _) = reply
        .header("link")?
        .split('<')
        .filter_map(|link| link.split_once('>'))
        .find(|(_, relation)| relation.contains("rel=\"next\""))?;
    reply.url.join(target).ok().map(String::from)
}

/// The token, if there is one that may be sent to this address.
fn token_for<'a>(upstream: &'a Upstream, url: &str) -> Option<&'a String> {
    let endpoints = &upstream.endpoints;
    let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
    let usable = origin(url) == origin(&endpoints.github) && !TOKEN_REFUSED.load(Ordering::Relaxed);
    endpoints.github_token.as_ref().filter(|_| usable)
}

/// The pause that a secondary rate limit asks for, if it is worth waiting out.
fn short_wait_s(reply: &Reply) -> Option<u64> {
    let seconds = reply.header("retry-after")?.parse().ok()?;
    (matches!(reply.status, 403 | 429) && seconds <= SHORT_WAIT_S).then_some(seconds)
}

fn request(
    upstream: &Upstream,
    progress: &dyn Progress,
    url: &str,
    etag: Option<&String>,
) -> Result<Reply> {
    let send = |token: Option<&String>| {
        let mut headers = vec![("accept", "application/vnd.github+json".to_owned())];
        headers.extend(token.map(|token| ("authorization", format!("Bearer {token}"))));
        headers.extend(etag.map(|etag| ("if-none-match", etag.clone())));
        upstream.http.get(url, &headers)
    };
    let mut token = token_for(upstream, url);
    let mut reply = send(token)?;
    if reply.status == 401 && token.take().is_some() {
        if !TOKEN_REFUSED.swap(true, Ordering::Relaxed) {
            progress.warn(
                "GitHub refused the token in GITHUB_TOKEN or GH_TOKEN, so wasmdig goes on without \
                 it, at a lower rate limit; renew or unset it",
            );
        }
        reply = send(None)?;
    }
    if let Some(seconds) = short_wait_s(&reply) {
        progress.note(&format!("GitHub asks for a pause of {seconds} s"));
        std::thread::sleep(Duration::from_secs(seconds));
        reply = send(token)?;
    }
    Ok(reply)
}

fn rate_limit(reply: &Reply, has_token: bool) -> Option<RateLimited> {
    let spent = reply.header("x-ratelimit-remaining") == Some("0");
    let retry_after = reply.header("retry-after");
    let body = String::from_utf8_lossy(&reply.body).to_lowercase();
    let says_so = spent || retry_after.is_some() || body.contains("rate limit");
    if !(reply.status == 429 || (reply.status == 403 && says_so)) {
        return None;
    }
    let reset = reply
        .header("x-ratelimit-reset")
        .filter(|_| spent)
        .and_then(|seconds| Timestamp::from_second(seconds.parse().ok()?).ok());
    let resets = match (reset, retry_after) {
        (Some(time), _) => format!("at {time}"),
        (None, Some(seconds)) => format!("in {seconds} s"),
        (None, None) => "in a minute or more".to_owned(),
    };
    let advice = if has_token {
        "use another GITHUB_TOKEN"
    } else {
        "set GITHUB_TOKEN for a higher limit"
    };
    Some(RateLimited { resets, advice })
}

fn refusal(upstream: &Upstream, url: &str, reply: &Reply) -> anyhow::Error {
    if let Some(limit) = rate_limit(reply, token_for(upstream, url).is_some()) {
        return limit.into();
    }
    let url = shown(url);
    match reply.status {
        401 => anyhow!("{url} needs a valid token; set GITHUB_TOKEN, or use `--sources package`"),
        404 => {
            anyhow!("{url} was not found; check `github` in the manifest, and WASMDIG_GITHUB_API")
        }
        status => Unobtainable(format!("{url} is unreachable (it answered {status})")).into(),
    }
}

fn parse_page(url: &str, reply: &Reply) -> Result<Page> {
    let releases: Vec<WireRelease> = serde_json::from_slice(&reply.body).map_err(|error| {
        Unobtainable(format!(
            "{} is unreachable (something other than a release list arrived: {error})",
            shown(url)
        ))
    })?;
    let releases = releases.into_iter().filter_map(WireRelease::into_listed);
    Ok(Page {
        url: url.to_owned(),
        etag: reply.header("etag").map(str::to_owned),
        next: next_page(reply),
        releases: releases.collect(),
    })
}

/// Every page of a repository's releases, or an error, since a partial list would resolve wrongly.
/// The pages in `old` are not sent again if they are unchanged.
pub fn fetch(
    upstream: &Upstream,
    progress: &dyn Progress,
    repository: &str,
    old: &[Page],
) -> Result<Vec<Page>> {
    let mut page_size = PAGE_SIZE;
    let mut pages = Vec::new();
    let mut next = Some(first_page(upstream, repository, page_size));
    while let Some(url) = next {
        ensure!(
            pages.len() < MAX_PAGES,
            "{} goes on past the limit of {MAX_PAGES} pages; check WASMDIG_GITHUB_API",
            shown(&address(upstream, repository))
        );
        // An unchanged last page that is full may have gained a successor, which a 304 would hide.
        let cached = old.iter().find(|page| {
            page.url == url && (page.next.is_some() || page.releases.len() < page_size)
        });
        let etag = cached.and_then(|page| page.etag.as_ref());
        let reply = request(upstream, progress, &url, etag)?;
        let page = match (reply.status, cached) {
            (200, _) => parse_page(&url, &reply)?,
            (304, Some(page)) => Page {
                next: next_page(&reply).or(page.next.clone()),
                ..page.clone()
            },
            (502 | 504, _) if page_size == PAGE_SIZE => {
                page_size = SMALL_PAGE_SIZE;
                pages.clear();
                next = Some(first_page(upstream, repository, page_size));
                continue;
            }
            _ => return Err(refusal(upstream, &url, &reply)),
        };
        next = page.next.clone();
        pages.push(page);
    }
    Ok(pages)
}
