//! The tools that builds and launchers use: the pinned Zig, the user's Python, and wasmdig.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};

use super::{Install, install, supply};
use crate::{
    model::{
        pin::{Class, DateBasis, Pin, Release, Unobtainable},
        version::Version,
    },
    runtime::{
        resolve,
        resolve::RuntimeRequest,
        sources::listing::{ListQuery, Listing},
        supplier::Supplier,
    },
    sys::{cache::Bucket, files, process, process::Job},
};

/// The version of Zig, which is known without installing anything.
pub fn zig_version(supplier: &Supplier) -> &str {
    if let Some(pinned) = &supplier.pinned_toolchain {
        return &pinned.version;
    }
    let built_in = supplier.catalog.toolchain.dates.keys().next();
    built_in.expect("the catalog checked that there is one")
}

pub fn zig_request(supplier: &Supplier) -> Result<RuntimeRequest> {
    let toolchain = &supplier.catalog.toolchain;
    if let Some(pinned) = &supplier.pinned_toolchain {
        return RuntimeRequest::pinned(toolchain, pinned);
    }
    let version = zig_version(supplier);
    let query = ListQuery {
        versions: vec![version.to_owned()],
        ..ListQuery::default()
    };
    let listing = Arc::new(Listing::load(supplier, toolchain, &query)?);
    // A mirror's index may lack it while a package has it.
    let fallback = || Release {
        version: Version::new(version),
        tag: toolchain.tag_of(version),
        published: toolchain.dates[version],
        basis: DateBasis::BuiltIn,
    };
    let candidates =
        resolve::named(toolchain, &listing.releases, version).unwrap_or_else(|_| vec![fallback()]);
    Ok(RuntimeRequest::of_release(
        toolchain,
        toolchain.mode(None)?,
        &listing,
        candidates,
    ))
}

struct ZigInstaller<'a>(&'a Supplier);

impl supply::Taker for ZigInstaller<'_> {
    type Taken = Install;

    fn take(&self, pin: Pin) -> Result<Install> {
        install(self.0, &self.0.catalog.toolchain, &pin)
    }
}

/// `--sources` chooses what is measured. Zig is not measured, so its package is always allowed.
pub fn install_zig(supplier: &Supplier) -> Result<Install> {
    let request = zig_request(supplier)?;
    let classes = [&supplier.policy.classes[..], &[Class::Package]].concat();
    let supplied = supply::obtain(supplier, &request, &classes, &ZigInstaller(supplier))?;
    Ok(supplied.map_err(|failure| {
        Unobtainable(format!(
            "Zig {} is needed to build, and cannot be had ({})",
            zig_version(supplier),
            failure.message
        ))
    })?)
}

fn tool(supplier: &Supplier, name: &str, find: impl FnOnce() -> Result<String>) -> Result<String> {
    Ok(supplier.memo.once(name, || Ok(vec![find()?]))?.remove(0))
}

pub fn zig(supplier: &Supplier) -> Result<String> {
    tool(supplier, "zig", || {
        files::text_of(
            install_zig(supplier)?
                .programs
                .get("zig")
                .context("the toolchain's manifest declares no program `zig`")?,
        )
    })
}

/// This program, which is also a launcher.
pub fn wasmdig(supplier: &Supplier) -> Result<String> {
    tool(supplier, "wasmdig", || {
        files::text_of(&std::env::current_exe()?)
    })
}

/// The variable that says where Zig keeps the objects that it has compiled.
pub const ZIG_OBJECTS: &str = "ZIG_LOCAL_CACHE_DIR";

/// Keeps Zig's caches in ours.
pub fn zig_env(supplier: &Supplier) -> Result<BTreeMap<String, String>> {
    let cache = files::text_of(&supplier.workspace.cache.path(Bucket::Tools, "zig")?)?;
    Ok([
        ("ZIG_GLOBAL_CACHE_DIR".into(), cache.clone()),
        (ZIG_OBJECTS.into(), cache),
    ]
    .into())
}

/// The interpreter itself: a version manager's shim would add its own start-up to every process.
pub fn python(supplier: &Supplier) -> Result<String> {
    tool(supplier, "python", || {
        let shim = process::find("python3", &supplier.workspace.search_path)
            .ok_or_else(|| Unobtainable("its launcher needs python3 on the PATH".into()))?;
        let argv = vec![
            files::text_of(&shim)?,
            "-I".into(),
            "-c".into(),
            "import sys; print(sys.executable)".into(),
        ];
        let finished = Job::tool(
            argv,
            supplier.workspace.cache.stage()?.path(),
            Duration::from_secs(60),
        )
        .run()?;
        ensure!(
            finished.succeeded(),
            Unobtainable(format!("python3 does not work: {}", finished.summary()))
        );
        Ok(finished.stdout.text.trim().to_owned())
    })
}
