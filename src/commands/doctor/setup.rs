//! Checking this machine: its noise, its database, its clients and the sources that it can reach.

use anyhow::{Context, Result, ensure};

use super::{Diagnosis, Severity};
use crate::{
    model::{names::Named, pin::Client, record::Host},
    report::words,
    runtime::{
        install::toolchain,
        manifest::Runtime,
        sources::{
            listing::{ListQuery, Listing},
            packages,
        },
        supplier::Supplier,
    },
    store::Db,
    suite::manifest::Suite,
    sys::host::{self, HostState},
};

/// Above this much variation in a fixed piece of work, intervals will be wide.
const NOISY: f64 = 0.1;

pub fn machine(host: &Host) -> Vec<Diagnosis> {
    let diagnosis = |name, status, detail| Diagnosis::new("machine", name, status, detail);
    let Host {
        cpu,
        cores,
        memory_gib,
        platform,
        ..
    } = host;
    let hardware = format!("{cpu}, {cores} cores, {memory_gib} GiB, {platform}");
    let jitter = host::jitter();
    let varies = format!("a fixed piece of work varies by {:.1}%", jitter * 100.0);
    let noise = if jitter <= NOISY {
        diagnosis("noise", Severity::Ok, varies)
    } else {
        let advice = format!("{varies}; stop other work, or use more --rounds");
        diagnosis("noise", Severity::Warning, advice)
    };
    let mut found = vec![diagnosis(&host.host, Severity::Ok, hardware), noise];
    let warnings = HostState::now().warnings().into_iter();
    found.extend(warnings.map(|warning| diagnosis("state", Severity::Warning, warning)));
    found
}

pub fn database(name: &str, db: Result<Db>) -> Diagnosis {
    let counts = db.and_then(|db| db.reading(|| db.counts()));
    let held = counts.map(|(runs, samples)| {
        let runs = words::count(runs as usize, "run");
        format!("{runs} and {}", words::count(samples as usize, "sample"))
    });
    Diagnosis::of("database", name, Severity::Error, held)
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

/// The manifests, the package clients and each runtime's sources.
pub fn supplies(supplier: &Supplier) -> Result<Vec<Diagnosis>> {
    let runtimes = &supplier.catalog.runtimes;
    let valid = format!("{} are valid", runtimes.len());
    let mut found = vec![Diagnosis::new("manifests", "runtimes", Severity::Ok, valid)];
    let library = &supplier.catalog.library;
    for name in library.names("suites", "/suite.toml")? {
        let suite = Suite::find(library, &name);
        let size = suite.map(|suite| words::count(suite.runnable().count(), "benchmark"));
        found.push(Diagnosis::of("suite", &name, Severity::Error, size));
    }
    for client in Client::ALL.iter().copied() {
        let path = packages::find(supplier, client).with_context(|| {
            let programs = packages::programs(client).join(" or ");
            format!("{programs} is not on the PATH, so sources that need it are skipped")
        });
        let path = path.map(|path| path.display().to_string());
        found.push(Diagnosis::of(
            "client",
            client.name(),
            Severity::Warning,
            path,
        ));
    }
    if runtimes.iter().any(|one| one.uses_placeholder("python")) {
        let python = toolchain::python(supplier);
        found.push(Diagnosis::of("client", "python", Severity::Warning, python));
    }
    for runtime in runtimes {
        let usable = usable_sources(supplier, runtime);
        found.push(Diagnosis::of(
            "sources",
            runtime.name(),
            Severity::Warning,
            usable,
        ));
    }
    Ok(found)
}
