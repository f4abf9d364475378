//! The tools that builds and launchers use: the pinned Zig, and the user's Python.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context as _, Result, ensure};

use super::{Install, install, supply};
use crate::{
    model::{
        pin::{Basis, Class, Pin, Release, Unobtainable},
        version::Version,
    },
    runtime::{
        context::Context,
        resolve,
        resolve::Want,
        sources::listing::{Listing, Need},
    },
    sys::{cache::Bucket, files, process, process::Job},
};

/// Known without installing anything.
pub fn zig_version(context: &Context) -> &str {
    let built_in = || {
        context
            .catalog
            .toolchain
            .dates
            .keys()
            .next()
            .expect("the catalog checked that there is one")
    };
    context
        .pinned_toolchain
        .as_ref()
        .map_or_else(built_in, |pinned| &pinned.version)
}

pub fn zig_want(context: &Context) -> Result<Want> {
    let toolchain = &context.catalog.toolchain;
    if let Some(pinned) = &context.pinned_toolchain {
        return Want::pinned(toolchain, pinned);
    }
    let version = zig_version(context);
    let listing = Arc::new(Listing::load(
        context,
        toolchain,
        &Need {
            through: None,
            versions: vec![version.to_owned()],
        },
    )?);
    // A mirror's index may lack it while a package has it.
    let fallback = || Release {
        version: Version::new(version),
        tag: toolchain.tag_of(version),
        published: toolchain.dates[version],
        basis: Basis::BuiltIn,
    };
    let candidates =
        resolve::named(toolchain, &listing.releases, version).unwrap_or_else(|_| vec![fallback()]);
    Ok(Want::of_release(
        toolchain,
        toolchain.mode(None)?,
        &listing,
        candidates,
    ))
}

struct Installer<'a>(&'a Context);

impl supply::Taker for Installer<'_> {
    type Taken = Install;

    fn take(&self, pin: Pin) -> Result<Install> {
        install(self.0, &self.0.catalog.toolchain, &pin)
    }
}

/// `--sources` chooses what is measured. The compiler is not measured, so its package is always allowed.
pub fn install_zig(context: &Context) -> Result<Install> {
    let (want, classes) = (
        zig_want(context)?,
        [&context.policy.classes[..], &[Class::Package]].concat(),
    );
    let supplied = supply::meet(context, &want, &classes, &Installer(context))?;
    Ok(supplied.map_err(|failure| {
        Unobtainable(format!(
            "Zig {} is needed to build, and cannot be had ({})",
            zig_version(context),
            failure.message
        ))
    })?)
}

fn tool(context: &Context, name: &str, find: impl FnOnce() -> Result<String>) -> Result<String> {
    Ok(context.memo.once(name, || Ok(vec![find()?]))?.remove(0))
}

pub fn zig(context: &Context) -> Result<String> {
    tool(context, "zig", || {
        files::text_of(
            install_zig(context)?
                .programs
                .get("zig")
                .context("the toolchain's manifest declares no program `zig`")?,
        )
    })
}

/// Keeps Zig's caches in ours.
pub fn zig_env(context: &Context) -> Result<BTreeMap<String, String>> {
    let cache = files::text_of(&context.workspace.cache.path(Bucket::Tools, "zig")?)?;
    Ok([
        ("ZIG_GLOBAL_CACHE_DIR".into(), cache.clone()),
        ("ZIG_LOCAL_CACHE_DIR".into(), cache),
    ]
    .into())
}

/// The interpreter itself: a version manager's shim would add its own start-up to every process.
pub fn python(context: &Context) -> Result<String> {
    tool(context, "python", || {
        let shim = process::find("python3", &context.workspace.search_path)
            .ok_or_else(|| Unobtainable("its launcher needs python3 on the PATH".into()))?;
        let argv = vec![
            files::text_of(&shim)?,
            "-I".into(),
            "-c".into(),
            "import sys; print(sys.executable)".into(),
        ];
        let finished = Job::tool(
            argv,
            context.workspace.cache.stage()?.path(),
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
