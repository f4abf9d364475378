//! The flags for servers: the request that a handler is sent, and the load.

use std::path::PathBuf;

use anyhow::Result;

use super::{modules::file_template, usage};
use crate::suite::http::{CONNECTIONS, HttpTable, RATE, Setting, THREADS};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Servers")]
pub struct RequestArgs {
    /// Serve each --module as a wasi:http handler, and send it this, such as 'GET /items?id=7'
    #[arg(long, value_name = "'[METHOD] PATH'", conflicts_with_all = ["stdin", "timing", "pattern", "expect_status", "args", "invoke"])]
    request: Option<String>,
    /// A header of that request; may be repeated
    #[arg(long, value_name = "'NAME: VALUE'", requires = "request")]
    header: Vec<String>,
    /// A file to send as its body
    #[arg(long, value_name = "FILE", requires = "request")]
    body: Option<PathBuf>,
    /// The status that each reply must have; --expect gives its body [default: 200]
    #[arg(long, value_name = "CODE", requires = "request")]
    status: Option<u16>,
}

impl RequestArgs {
    pub fn is_given(&self) -> bool {
        self.request.is_some()
    }

    pub fn table(&self) -> Result<Option<HttpTable>> {
        let table = HttpTable {
            request: self.request.clone(),
            headers: Some(self.header.clone()),
            body: file_template(self.body.as_ref())?,
            status: self.status,
            ..HttpTable::default()
        };
        table.check().map_err(usage)?;
        Ok(self.is_given().then_some(table))
    }
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Servers")]
pub struct LoadArgs {
    /// How many connections to keep open to a server [default: 16]
    #[arg(long, value_name = "N", value_parser = |text: &str| CONNECTIONS.parse(text))]
    connections: Option<u32>,
    /// The requests a second at which latency is measured [default: the suite's, or 200]
    #[arg(long, value_name = "N", value_parser = |text: &str| RATE.parse(text))]
    rate: Option<u32>,
    /// A server's worker threads; with --copies N, also N servers that share them out [default: 1]
    #[arg(long, value_name = "N", value_parser = |text: &str| THREADS.parse(text))]
    threads: Option<u32>,
}

impl LoadArgs {
    /// As options of the workload, which is how views and snapshots come to hold them.
    pub fn options(&self) -> Vec<String> {
        let given = [
            (CONNECTIONS, self.connections),
            (RATE, self.rate),
            (THREADS, self.threads),
        ];
        let option = |(setting, value): (Setting, Option<u32>)| Some(setting.option(value?));
        given.into_iter().filter_map(option).collect()
    }
}
