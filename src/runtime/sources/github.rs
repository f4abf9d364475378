//! GitHub's releases API.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use serde::Deserialize;

use super::listing::{Asset, Listed, Page};
use crate::{
    model::{date::utc_day, pin::Unobtainable},
    runtime::supplier::Supplier,
    sys::http::{Reply, Url, shown},
};

const MAX_PAGES: usize = 100;
/// A secondary rate limit that lifts within this many seconds is waited out, once.
const SHORT_WAIT_S: u64 = 10;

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

impl WireRelease {
    fn published(self) -> Option<Listed> {
        let asset = |asset: WireAsset| {
            let sha256 = asset
                .digest
                .and_then(|digest| digest.strip_prefix("sha256:")?.parse().ok());
            Asset {
                name: asset.name,
                url: asset.browser_download_url,
                size_bytes: asset.size,
                sha256,
            }
        };
        let published = utc_day(self.published_at.filter(|_| !self.draft)?);
        Some(Listed {
            tag: self.tag_name,
            published,
            prerelease: self.prerelease,
            assets: self.assets.into_iter().map(asset).collect(),
        })
    }
}

pub fn address(supplier: &Supplier, repository: &str) -> String {
    format!(
        "{}/repos/{repository}/releases?per_page=100",
        supplier.upstream.endpoints.github.trim_end_matches('/')
    )
}

fn next_page(reply: &Reply) -> Option<String> {
    let link = reply
        .header("link")?
        .split('<')
        .filter_map(|link| link.split_once('>'))
        .find(|(_, relation)| relation.contains("rel=\"next\""))?;
    reply.url.join(link.0).ok().map(String::from)
}

fn request(supplier: &Supplier, url: &str, etag: Option<&String>) -> Result<Reply> {
    let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
    let token = supplier
        .upstream
        .endpoints
        .github_token
        .as_ref()
        .filter(|_| origin(url) == origin(&supplier.upstream.endpoints.github));
    let mut headers = vec![("accept", "application/vnd.github+json".to_owned())];
    headers.extend(token.map(|token| ("authorization", format!("Bearer {token}"))));
    headers.extend(etag.map(|etag| ("if-none-match", etag.clone())));
    let reply = supplier.upstream.http.get(url, &headers)?;
    match reply
        .header("retry-after")
        .and_then(|seconds| seconds.parse().ok())
        .filter(|_| matches!(reply.status, 403 | 429))
    {
        Some(seconds @ ..=SHORT_WAIT_S) => {
            supplier
                .workspace
                .progress
                .note(&format!("GitHub asks for a pause of {seconds} s"));
            std::thread::sleep(Duration::from_secs(seconds));
            supplier.upstream.http.get(url, &headers)
        }
        _ => Ok(reply),
    }
}

fn refusal(supplier: &Supplier, url: &str, reply: &Reply) -> anyhow::Error {
    let spent = reply.header("x-ratelimit-remaining") == Some("0");
    let says_so = reply.header("retry-after").is_some()
        || String::from_utf8_lossy(&reply.body)
            .to_lowercase()
            .contains("rate limit");
    if reply.status == 429 || (reply.status == 403 && (spent || says_so)) {
        let reset = reply
            .header("x-ratelimit-reset")
            .filter(|_| spent)
            .and_then(|seconds| Timestamp::from_second(seconds.parse().ok()?).ok());
        let when = reset.map(|reset| format!("at {reset}")).or(reply
            .header("retry-after")
            .map(|seconds| format!("in {seconds} s")));
        let token = if supplier.upstream.endpoints.github_token.is_some() {
            "use another GITHUB_TOKEN"
        } else {
            "set GITHUB_TOKEN for a higher limit"
        };
        return anyhow::anyhow!(
            "GitHub's rate limit is used up and resets {}. Wait, {token}, or use `--sources package`",
            when.unwrap_or("in a minute or more".into())
        );
    }
    match reply.status {
        401 => anyhow::anyhow!(
            "GitHub refused the token in GITHUB_TOKEN or GH_TOKEN; renew or unset it"
        ),
        404 => anyhow::anyhow!(
            "{} was not found; check `github` in the manifest, and WASMDIG_GITHUB_API",
            shown(url)
        ),
        status => Unobtainable(format!(
            "{} is unreachable (it answered {status})",
            shown(url)
        ))
        .into(),
    }
}

/// Every page, or an error: a partial list would resolve wrongly.
pub fn fetch(supplier: &Supplier, first: &str, old: &[Page]) -> Result<Vec<Page>> {
    let (mut pages, mut next) = (Vec::new(), Some(first.to_owned()));
    while let Some(url) = next {
        ensure!(
            pages.len() < MAX_PAGES,
            "{} goes on past the limit of {MAX_PAGES} pages; check WASMDIG_GITHUB_API",
            shown(first)
        );
        // An unchanged last page that is full may since have gained a successor, which a 304 would hide.
        let cached = old
            .iter()
            .find(|page| page.url == url && (page.next.is_some() || page.releases.len() < 100));
        let reply = request(supplier, &url, cached.and_then(|page| page.etag.as_ref()))?;
        let page = match (reply.status, cached) {
            (304, Some(page)) => Page {
                next: next_page(&reply).or(page.next.clone()),
                ..page.clone()
            },
            (200, _) => {
                let releases: Vec<WireRelease> = serde_json::from_slice(&reply.body).map_err(|error| Unobtainable(format!("{} is unreachable (something other than a release list arrived: {error})", shown(&url))))?;
                let releases = releases
                    .into_iter()
                    .filter_map(WireRelease::published)
                    .collect();
                Page {
                    url,
                    etag: reply.header("etag").map(str::to_owned),
                    next: next_page(&reply),
                    releases,
                }
            }
            _ => bail!(refusal(supplier, &url, &reply)),
        };
        next = page.next.clone();
        pages.push(page);
    }
    Ok(pages)
}
