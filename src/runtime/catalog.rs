//! Every runtime that wasmdig knows, read from its manifest and checked.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::{manifest::Runtime, variant::Definition};
use crate::{
    manifest::ManifestFiles,
    model::{names::unknown, record::NATIVE},
};

const TOOLCHAIN: &str = "toolchain/zig.toml";

pub struct Catalog {
    pub library: ManifestFiles,
    pub runtimes: Vec<Arc<Runtime>>,
    pub toolchain: Arc<Runtime>,
}

impl Catalog {
    pub fn load(library: ManifestFiles) -> Result<Self> {
        let dates = library.text("dates.tsv")?;
        let load = |path: &str| Runtime::load(&library, path, &dates).map(Arc::new);
        let runtimes = library
            .names("runtimes", ".toml")?
            .iter()
            .map(|name| load(&format!("runtimes/{name}.toml")))
            .collect::<Result<_>>()?;
        let toolchain = load(TOOLCHAIN)?;
        ensure!(
            toolchain.dates.len() == 1,
            "manifests/{TOOLCHAIN}: `dates` must hold one version, the one to build with"
        );
        let catalog = Self {
            library,
            runtimes,
            toolchain,
        };
        for (path, _) in catalog.library.given(Definition::FOLDER) {
            catalog.runtime(path.split('/').next().unwrap_or(path))?;
        }
        Ok(catalog)
    }

    pub fn runtime(&self, name: &str) -> Result<&Arc<Runtime>> {
        ensure!(
            name != NATIVE,
            "`native` is no runtime: it is measured beside whichever are chosen"
        );
        let found = self.runtimes.iter().find(|runtime| runtime.name() == name);
        found.ok_or_else(|| {
            unknown(
                "runtime",
                name,
                self.runtimes.iter().map(|runtime| runtime.name()),
            )
        })
    }
}
