//! The download indexes of Node and Zig.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::page::{Asset, Listed, Page};
use crate::{
    model::{date::Date, pin::Unobtainable},
    runtime::{
        manifest::Index,
        supplier::{Endpoints, Upstream},
    },
    sys::http::shown,
};

fn base(upstream: &Upstream, format: Index) -> &str {
    match format {
        Index::Node => &upstream.endpoints.node,
        Index::Zig => &upstream.endpoints.zig,
    }
    .trim_end_matches('/')
}

pub fn address(upstream: &Upstream, format: Index) -> String {
    format!("{}/index.json", base(upstream, format))
}

pub fn fetch(upstream: &Upstream, format: Index, url: &str) -> Result<Vec<Page>> {
    let reply = upstream.http.get(url, &[])?;
    ensure!(
        reply.status == 200,
        Unobtainable(format!(
            "{} is unreachable (it answered {})",
            shown(url),
            reply.status
        ))
    );
    let releases = match format {
        Index::Node => node(&reply.body, base(upstream, format)),
        Index::Zig => zig(&reply.body, base(upstream, format)),
    };
    let releases = releases.map_err(|error| {
        Unobtainable(format!(
            "{} is unreachable (something other than an index arrived: {error})",
            shown(url)
        ))
    })?;
    Ok(vec![Page {
        url: url.to_owned(),
        etag: None,
        next: None,
        releases,
    }])
}

/// Node lists keys, such as `osx-arm64-tar`, from which the files' names follow.
fn node(body: &[u8], base: &str) -> serde_json::Result<Vec<Listed>> {
    #[derive(Deserialize)]
    struct Entry {
        version: String,
        date: Date,
        files: Vec<String>,
    }
    let listed = |entry: Entry| {
        let version = entry.version;
        let platform = |key: &String| match key.strip_prefix("osx-") {
            Some(rest) => Some(format!("darwin-{}", rest.strip_suffix("-tar")?)),
            None => key.starts_with("linux-").then(|| key.clone()),
        };
        let names = entry
            .files
            .iter()
            .filter_map(platform)
            .map(|platform| format!("node-{version}-{platform}.tar.gz"))
            .chain(["SHASUMS256.txt".to_owned()]);
        let assets = names
            .map(|name| Asset {
                url: format!("{base}/{version}/{name}"),
                name,
                size_bytes: None,
                sha256: None,
            })
            .collect();
        Listed {
            tag: version,
            published: entry.date,
            prerelease: false,
            assets,
        }
    };
    Ok(serde_json::from_slice::<Vec<Entry>>(body)?
        .into_iter()
        .map(listed)
        .collect())
}

/// Zig's entries mix strings with an object per platform, and give sizes as strings.
fn zig(body: &[u8], base: &str) -> serde_json::Result<Vec<Listed>> {
    let asset = |value: &Value| {
        let url = value.get("tarball")?.as_str()?;
        // A mirror's copy of the index still points at the original.
        let url = url
            .strip_prefix(Endpoints::ZIG)
            .map_or(url.to_owned(), |path| format!("{base}{path}"));
        let text = |key| value.get(key).and_then(Value::as_str);
        Some(Asset {
            name: url.rsplit('/').next()?.to_owned(),
            url,
            size_bytes: text("size").and_then(|size| size.parse().ok()),
            sha256: text("shasum").and_then(|digest| digest.parse().ok()),
        })
    };
    let listed = |(tag, entry): (String, BTreeMap<String, Value>)| {
        let published = entry.get("date")?.as_str()?.parse().ok()?;
        Some(Listed {
            tag,
            published,
            prerelease: false,
            assets: entry.values().filter_map(asset).collect(),
        })
    };
    Ok(serde_json::from_slice::<BTreeMap<_, _>>(body)?
        .into_iter()
        .filter_map(listed)
        .collect())
}
