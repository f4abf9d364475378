//! The `http` table of a benchmark that is a server: its request, its reply and its load.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::manifest::Benchmark;
use crate::{load::Request, model::digest::Sha256};

/// How long a server is kept busy for, unless its suite says.
pub const BUDGET_MS: u32 = 500;
/// The fewest requests at a fixed rate, which leaves two beyond the 99th percentile.
const MIN_TIMED_REQUESTS: u32 = 200;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HttpTable {
    pub request: Option<String>,
    pub headers: Option<Vec<String>>,
    /// The file that holds the request's body.
    pub body: Option<String>,
    pub status: Option<u16>,
    /// The digest of the reply's body.
    pub sha256: Option<Sha256>,
    pub connections: Option<u32>,
    pub rate: Option<u32>,
    pub threads: Option<u32>,
}

/// A number that shapes the load. A flag of the same name overrides the manifest's, and is then an
/// option of the series, such as `rate=500`.
#[derive(Debug, Clone, Copy)]
pub struct Setting {
    pub name: &'static str,
    usual: u32,
    most: u32,
    key: fn(&mut HttpTable) -> &mut Option<u32>,
}

pub const CONNECTIONS: Setting = Setting {
    name: "connections",
    usual: 16,
    most: 512,
    key: |table| &mut table.connections,
};
pub const RATE: Setting = Setting {
    name: "rate",
    usual: 200,
    most: 1_000_000,
    key: |table| &mut table.rate,
};
pub const THREADS: Setting = Setting {
    name: "threads",
    usual: 1,
    most: 256,
    key: |table| &mut table.threads,
};
const SETTINGS: [Setting; 3] = [CONNECTIONS, RATE, THREADS];

impl Setting {
    pub fn of(self, table: &HttpTable) -> u32 {
        (self.key)(&mut table.clone()).unwrap_or(self.usual)
    }

    pub fn parse(self, text: &str) -> Result<u32> {
        let Self { name, most, .. } = self;
        let number = text.trim().parse().ok();
        number
            .filter(|number| (1..=most).contains(number))
            .with_context(|| format!("`{name}` must be a whole number from 1 to {most}"))
    }

    pub fn option(self, value: u32) -> String {
        format!("{}={value}", self.name)
    }

    /// The setting that an option gives a value, and that value.
    pub fn in_option(option: &str) -> Option<(Self, &str)> {
        let (name, value) = option.split_once('=')?;
        Some((SETTINGS.into_iter().find(|one| one.name == name)?, value))
    }
}

impl HttpTable {
    pub fn or(self, defaults: Self) -> Self {
        Self {
            request: self.request.or(defaults.request),
            headers: self.headers.or(defaults.headers),
            body: self.body.or(defaults.body),
            status: self.status.or(defaults.status),
            sha256: self.sha256.or(defaults.sha256),
            connections: self.connections.or(defaults.connections),
            rate: self.rate.or(defaults.rate),
            threads: self.threads.or(defaults.threads),
        }
    }

    pub fn request_line(&self) -> &str {
        self.request.as_deref().unwrap_or("GET /")
    }

    pub fn expected_status(&self) -> u16 {
        self.status.unwrap_or(200)
    }

    /// How many requests are sent at the fixed rate, to measure latency.
    pub fn timed_requests(&self, budget: Duration) -> u32 {
        let in_budget = f64::from(RATE.of(self)) * budget.as_secs_f64();
        MIN_TIMED_REQUESTS.max(in_budget as u32)
    }

    pub fn request_with(&self, body: Vec<u8>) -> Result<Request> {
        let headers = self.headers.as_deref().unwrap_or_default();
        Request::new(self.request_line(), headers, body)
    }

    pub fn check(&self) -> Result<()> {
        self.request_with(Vec::new())?;
        ensure!(
            (200..600).contains(&self.expected_status()),
            "the status of a reply must be from 200 to 599"
        );
        for setting in SETTINGS {
            setting.parse(&setting.of(self).to_string())?;
        }
        Ok(())
    }

    /// Its part of a series' identity, with the digest of the request's body. The layout is frozen.
    pub fn key(&self, body: Option<String>) -> Value {
        json!({
            "request": self.request_with(Vec::new()).ok().map(|request| request.to_string()),
            "body": body,
            "status": self.expected_status(),
            "sha256": self.sha256,
            "connections": CONNECTIONS.of(self),
            "rate": RATE.of(self),
            "threads": THREADS.of(self),
        })
    }
}

/// Applies the options that are settings to these benchmarks. Gives all the options, less those
/// settings that change nothing, as they must not start a series of their own.
pub fn apply(options: &[String], benchmarks: &mut [Benchmark]) -> Result<Vec<String>> {
    let mut kept = Vec::new();
    for option in options {
        let Some((setting, text)) = Setting::in_option(option) else {
            kept.push(option.clone());
            continue;
        };
        let value = setting.parse(text)?;
        for Benchmark { name, keys, .. } in &mut *benchmarks {
            let table = keys.http.as_mut().with_context(|| {
                format!(
                    "--{} applies only to servers, and `{name}` is none; use --suite http, or \
                     give --module a --request",
                    setting.name
                )
            })?;
            if setting.of(table) != value {
                *(setting.key)(table) = Some(value);
                kept.push(setting.option(value));
            }
        }
    }
    Ok(kept)
}
