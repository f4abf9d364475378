//! What an engine needs for scripts, which use none of its WASI and run outside any sandbox.

use std::{path::Path, sync::Arc};

use anyhow::Result;

use super::{Engine, launch::Guest, probe_modules, twin};
use crate::{
    model::{digest::Sha256, feature::ModuleKind},
    runtime::supplier::Supplier,
    suite::{
        manifest::Blob,
        module::{self, Module},
        script::{self, Script, Source},
    },
    sys::{
        cache::{Bucket, Cache},
        files,
        process::Job,
    },
};

/// Stands where a script would find another runtime, whose work would pass for that of the measured one.
const REFUSING_PROGRAM: &str = "#!/bin/sh\n\
    echo \"Error: the script starts ${0##*/}, which is not the runtime that is measured\" >&2\n\
    exit 127\n";

/// A script on one engine.
#[derive(Debug, Clone)]
pub struct ScriptLaunch {
    pub script: Arc<Script>,
    pub(super) search_path: String,
}

/// The user's `PATH`, on which each JavaScript runtime's name now leads to `program` or to a refusal.
pub(super) fn search_path(supplier: &Supplier, runtime: &str, program: &Path) -> Result<String> {
    let runtimes = supplier.catalog.runtimes.iter();
    let runtimes = runtimes.filter(|one| one.runs_scripts());
    let names: std::collections::BTreeSet<&str> = runtimes.map(|one| one.makers_name()).collect();
    // A wrapper may itself look for its runtime by name, and would find itself for ever.
    let is_wrapper = files::read_limited(program, 1).is_ok_and(|text| text.starts_with(b"#!"));
    let entry = format!("path-{}", Sha256::of_value(&(&names, program)).short());
    let fill = |folder: &Path| {
        for name in &names {
            let path = folder.join(name);
            if *name != runtime {
                fs_err::write(&path, REFUSING_PROGRAM)?;
                files::make_executable(&path)?;
            } else if !is_wrapper {
                fs_err::os::unix::fs::symlink(program, path)?;
            }
        }
        Ok(())
    };
    let workspace = &supplier.workspace;
    let folder = workspace.cache.checked_entry(Bucket::Tools, &entry, fill)?;
    let folder = files::text_of(&folder)?;
    Ok(format!("{folder}:{}", workspace.search_path))
}

impl ScriptLaunch {
    /// The file that the runtime is given.
    pub(super) fn entry(&self, guest: &Guest) -> std::path::PathBuf {
        let own = guest.script_copy.as_ref();
        own.unwrap_or(&self.script.folder.root)
            .join(&self.script.entry)
    }

    /// Gives the job its folders, arguments and variables as a native twin gets them. It starts in
    /// the script's folder, unless it must find one of those folders from where it starts.
    pub(super) fn arrange(&self, job: &mut Job, guest: &Guest, scratch: &Path) -> Result<()> {
        let mut dirs = guest.dirs.iter();
        if !dirs.any(|(host, path)| host == scratch || twin::is_in_working_folder(path)) {
            job.cwd = self.entry(guest).with_file_name("");
        }
        job.env.insert("PATH".to_owned(), self.search_path.clone());
        twin::arrange(job, guest, scratch)
    }
}

impl Engine {
    pub fn is_for_scripts(&self) -> bool {
        self.plain_kind == ModuleKind::Script
    }

    /// The least that it can be given to run. That prints a known answer.
    pub(super) fn smallest_program(&self, cache: &Cache) -> Result<Module> {
        if !self.is_for_scripts() {
            return module::load(cache, &Blob::of(probe_modules::probe_module(None)));
        }
        let source = Source {
            name: "smallest.js",
            blob: &Blob::of(probe_modules::probe_script().into_bytes()),
            adaptation: Default::default(),
            packages: &[],
        };
        script::load(cache, None, &source)
    }
}
