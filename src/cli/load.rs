//! The flags that shape the load on a server.

use crate::suite::http::{CONNECTIONS, RATE, Setting, THREADS};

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
