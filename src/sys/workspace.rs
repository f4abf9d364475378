//! What any work on this machine needs, with no way to reach the network.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{cache::Cache, progress::Progress, redact::Redactor};

pub struct Workspace {
    pub cache: Cache,
    pub progress: Arc<dyn Progress>,
    /// The user's `PATH`.
    pub search_path: String,
    /// The cache and the database, which are no part of a user's folder that holds them.
    pub own_files: Vec<PathBuf>,
    /// Whether a guest may report more time than it ran for, as the stubs of tests do.
    pub has_fake_clocks: bool,
}

impl Workspace {
    /// `redactor`, with the folders of this machine that a message is likely to name.
    pub fn with_folders(&self, mut redactor: Redactor) -> Redactor {
        let cache = self.cache.root();
        redactor.add_cache(cache);
        let others = [std::env::current_dir().ok(), std::env::home_dir()];
        let others = others.iter().flatten().map(AsRef::as_ref);
        for folder in others.chain(cache.parent()) {
            redactor.add_folder(folder);
        }
        redactor
    }

    /// The whole environment of a runtime's process, before its manifest adds to it.
    pub fn child_env(&self, scratch: &Path) -> BTreeMap<String, String> {
        let scratch = scratch.to_string_lossy();
        [
            ("PATH", &*self.search_path),
            ("LANG", "C.UTF-8"),
            ("HOME", &scratch),
            ("TMPDIR", &scratch),
        ]
        .map(|(name, value)| (name.into(), value.into()))
        .into()
    }
}
