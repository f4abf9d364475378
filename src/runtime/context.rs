//! What every stage is handed: the services, and the settings that the command line chose.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
    sync::{Arc, Mutex, atomic::AtomicBool},
};

use anyhow::Result;

use super::{first_use::Ledger, recipe::Machine};
use crate::{
    manifest::Catalog,
    model::{
        date::Date,
        pin::{Class, Unobtainable, obtainable},
    },
    snapshot::format::PinnedRuntime,
    sys::{cache::Cache, http::Http, progress::Progress},
};

/// Where upstream is.
#[derive(Debug, Clone)]
pub struct Endpoints {
    pub github: String,
    pub github_token: Option<String>,
    pub node: String,
    pub zig: String,
}

impl Endpoints {
    pub const GITHUB: &str = "https://api.github.com";
    pub const NODE: &str = "https://nodejs.org/dist";
    pub const ZIG: &str = "https://ziglang.org/download";
}

pub struct Context {
    pub catalog: Catalog,
    pub cache: Cache,
    pub ledger: Ledger,
    pub http: Http,
    pub endpoints: Endpoints,
    pub classes: Vec<Class>,
    pub offline: bool,
    pub verbose: bool,
    pub machine: Machine,
    pub today: Date,
    /// The user's `PATH`.
    pub search_path: String,
    pub progress: Arc<dyn Progress>,
    /// A snapshot's toolchain, in place of the manifest's.
    pub pinned_toolchain: Option<PinnedRuntime>,
    pub said_unreachable: AtomicBool,
    pub memo: Memo<Vec<String>>,
}

impl Context {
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

type Answer<T> = Arc<Mutex<Option<Result<T, String>>>>;

/// Answers that are looked for once per process, even if they turn out to be unobtainable.
pub struct Memo<T>(Mutex<HashMap<String, Answer<T>>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Memo<T> {
    pub fn once(&self, key: &str, find: impl FnOnce() -> Result<T>) -> Result<T> {
        let slot = self
            .0
            .lock()
            .expect("no holder panics")
            .entry(key.to_owned())
            .or_default()
            .clone();
        let mut slot = slot.lock().expect("no holder panics");
        let answer = match &*slot {
            Some(answer) => answer,
            None => slot.insert(obtainable(find())?),
        };
        Ok(answer.clone().map_err(Unobtainable)?)
    }
}
