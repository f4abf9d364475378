//! `wasmdig doctor`.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::app::App;
use crate::{
    model::{names::Named, pin::Client},
    report::{table::Table, words},
    runtime::{
        install::toolchain,
        manifest::Runtime,
        sources::{
            listing::{ListQuery, Listing},
            packages,
        },
        supplier::Supplier,
    },
    suite::manifest::Suite,
    sys::{host, host::HostState},
};

/// Above this much variation in a fixed piece of work, intervals will be wide.
const NOISY: f64 = 0.1;

/// Check the clients, sources, manifests, database and this machine's noise
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wasmdig doctor\n  wasmdig doctor --sources package,compile")]
pub struct Args {}

struct Findings(Table);

impl Findings {
    /// `trouble` is the status if `found` is an error. A `warning` limits what can be done, and an
    /// `error` must be mended.
    fn add(&mut self, check: &str, name: &str, trouble: &str, found: Result<String>) {
        let (status, detail) = found.map_or_else(
            |error| (trouble, format!("{error:#}")),
            |detail| ("ok", detail),
        );
        self.0.push([check, name, status, &detail]);
    }
}

fn usable_sources(supplier: &Supplier, runtime: &Runtime) -> Result<String> {
    let silence = || {
        // A cached list is no evidence that upstream answers now.
        let query = ListQuery {
            refresh: true,
            ..ListQuery::through(supplier.policy.today)
        };
        match Listing::load(supplier, runtime, &query) {
            Ok(listing) => listing.silence,
            Err(error) => Some(format!("{error:#}")),
        }
    };
    let mut usable = Vec::new();
    let mut unusable = Vec::new();
    for source in &runtime.spec.sources {
        match source.client {
            _ if !supplier.policy.classes.contains(&source.class) => {
                unusable.push(format!("{} needs --sources {}", source.name, source.class))
            }
            Some(client) if packages::find(supplier, client).is_none() => {
                unusable.push(format!("{} needs {client}", source.name))
            }
            None => match silence() {
                Some(reason) => unusable.push(format!("{}: {reason}", source.name)),
                None => usable.push(source.name.as_str()),
            },
            Some(_) => usable.push(source.name.as_str()),
        }
    }
    ensure!(
        !usable.is_empty(),
        "no usable source: {}",
        unusable.join("; ")
    );
    Ok(if unusable.is_empty() {
        usable.join(", ")
    } else {
        format!("{} ({})", usable.join(", "), unusable.join("; "))
    })
}

fn check_tools(supplier: &Supplier, findings: &mut Findings) -> Result<()> {
    for name in supplier.catalog.library.names("suites", "/suite.toml")? {
        let suite = Suite::find(&supplier.catalog.library, &name);
        findings.add(
            "suite",
            &name,
            "error",
            suite.map(|suite| words::count(suite.runnable().count(), "benchmark")),
        );
    }
    for client in Client::ALL.iter().copied() {
        let missing = || {
            anyhow::anyhow!(
                "{} is not on the PATH, so sources that need it are skipped",
                packages::programs(client).join(" or ")
            )
        };
        findings.add(
            "client",
            client.name(),
            "warning",
            packages::find(supplier, client)
                .map(|path| path.display().to_string())
                .ok_or_else(missing),
        );
    }
    let needs_python = |runtime: &Arc<Runtime>| runtime.uses_placeholder("python");
    if supplier.catalog.runtimes.iter().any(needs_python) {
        findings.add("client", "python", "warning", toolchain::python(supplier));
    }
    for runtime in &supplier.catalog.runtimes {
        findings.add(
            "sources",
            runtime.name(),
            "warning",
            usable_sources(supplier, runtime),
        );
    }
    Ok(())
}

fn check_machine(app: &App, findings: &mut Findings) -> Result<()> {
    let host = app.host()?;
    findings.add(
        "machine",
        &host.host,
        "",
        Ok(format!(
            "{}, {} cores, {} GiB, {}",
            host.cpu, host.cores, host.memory_gib, host.platform
        )),
    );
    let jitter = host::jitter();
    let varies = format!("a fixed piece of work varies by {:.1}%", jitter * 100.0);
    let noise = if jitter <= NOISY {
        Ok(varies)
    } else {
        Err(anyhow::anyhow!(
            "{varies}; stop other work, or use more --rounds"
        ))
    };
    findings.add("machine", "noise", "warning", noise);
    HostState::now().warnings().into_iter().for_each(|warning| {
        findings.add("machine", "state", "warning", Err(anyhow::anyhow!(warning)))
    });
    Ok(())
}

fn check_database(app: &App, findings: &mut Findings) -> Result<()> {
    let counts = app.db_to_read().and_then(|db| db.reading(|| db.counts()));
    let held = counts.map(|(runs, samples)| {
        format!(
            "{} and {}",
            words::count(runs as usize, "run"),
            words::count(samples as usize, "sample")
        )
    });
    findings.add(
        "database",
        &app.db_path()?.display().to_string(),
        "error",
        held,
    );
    Ok(())
}

impl Args {
    pub fn run(self, app: &App) -> Result<()> {
        let mut findings = Findings(Table::new("check, name, status, detail"));
        check_machine(app, &mut findings)?;
        check_database(app, &mut findings)?;
        match app.supplier() {
            Ok(supplier) => {
                findings.add(
                    "manifests",
                    "runtimes",
                    "",
                    Ok(format!("{} are valid", supplier.catalog.runtimes.len())),
                );
                check_tools(&supplier, &mut findings)?;
            }
            Err(error) => findings.add("manifests", "runtimes", "error", Err(error)),
        }
        let errors = findings
            .0
            .rows
            .iter()
            .filter(|row| row[2] == "error")
            .count();
        app.print(findings.0)?;
        ensure!(
            errors == 0,
            "{} to mend, listed above",
            words::count(errors, "error")
        );
        Ok(())
    }
}
