//! Upstream's list of releases, in the one form that every kind of upstream is read into.

use serde::{Deserialize, Serialize};

use crate::model::{date::Date, digest::Sha256};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Asset {
    pub name: String,
    pub url: String,
    pub size_bytes: Option<u64>,
    pub sha256: Option<Sha256>,
}

/// A release as upstream lists it, stable or not.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Listed {
    pub tag: String,
    pub published: Date,
    pub prerelease: bool,
    pub assets: Vec<Asset>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Page {
    pub url: String,
    pub etag: Option<String>,
    pub next: Option<String>,
    pub releases: Vec<Listed>,
}
