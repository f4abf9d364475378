//! The download indexes of Node and Zig.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::listing::{Asset, Listed, Page};
use crate::{
    model::{date::Date, pin::Unobtainable},
    runtime::{
        manifest::Index,
        supplier::{Endpoints, Supplier},
    },
    sys::http::shown,
};

fn base(supplier: &Supplier, format: Index) -> &str {
    match format {
        Index::Node => &supplier.upstream.endpoints.node,
        Index::Zig => &supplier.upstream.endpoints.zig,
    }
    .trim_end_matches('/')
}

pub fn address(supplier: &Supplier, format: Index) -> String {
    format!("{}/index.json", base(supplier, format))
}

pub fn fetch(supplier: &Supplier, format: Index, url: &str) -> Result<Vec<Page>> {
    let reply = supplier.upstream.http.get(url, &[])?;
    ensure!(
        reply.status == 200,
        Unobtainable(format!(
            "{} is unreachable (it answered {})",
            shown(url),
            reply.status
        ))
    );
    let releases = match format {
        Index::Node => node(&reply.body, base(supplier, format)),
        Index::Zig => zig(&reply.body, base(supplier, format)),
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
    let listed = |Entry {
                      version,
                      date,
                      files,
                  }| {
        let platform = |key: &String| match key.strip_prefix("osx-") {
            Some(rest) => Some(format!("darwin-{}", rest.strip_suffix("-tar")?)),
            None => key.starts_with("linux-").then(|| key.clone()),
        };
        let names = files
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
            published: date,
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
        let (size_bytes, sha256) = (
            text("size").and_then(|size| size.parse().ok()),
            text("shasum").and_then(|digest| digest.parse().ok()),
        );
        Some(Asset {
            name: url.rsplit('/').next()?.to_owned(),
            url,
            size_bytes,
            sha256,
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
