//! What it takes to obtain a runtime or a tool: the manifests, the network and the user's choices.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, atomic::AtomicBool},
};

use anyhow::Result;

use super::{first_use::FirstUseDigests, recipe::Machine};
use crate::{
    model::{
        date::Date,
        pin::{Class, Unobtainable},
    },
    runtime::{catalog::Catalog, pinned::PinnedRuntime},
    sys::{http::Http, workspace::Workspace},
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

/// The way to the makers' own servers.
pub struct Upstream {
    pub http: Http,
    pub endpoints: Endpoints,
    /// Whether the user has been told that it does not answer.
    pub said_unreachable: AtomicBool,
}

/// What the command line allows and asks for.
pub struct Policy {
    pub classes: Vec<Class>,
    pub offline: bool,
    pub verbose: bool,
    pub today: Date,
}

/// Only the parts that download or install are given one of these. The rest get its [`Workspace`].
pub struct Supplier {
    pub workspace: Workspace,
    pub upstream: Upstream,
    pub policy: Policy,
    pub catalog: Catalog,
    pub machine: Machine,
    pub first_use: FirstUseDigests,
    /// A snapshot's toolchain, in place of the manifest's.
    pub pinned_toolchain: Option<PinnedRuntime>,
    pub memo: Memo<Vec<String>>,
}

#[derive(Clone)]
enum Answer<T> {
    Found(T),
    Unobtainable(String),
}

type Slot<T> = Arc<Mutex<Option<Answer<T>>>>;

/// Answers that are looked for once per process, even if they turn out to be unobtainable.
pub struct Memo<T>(Mutex<HashMap<String, Slot<T>>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Memo<T> {
    pub fn once(&self, key: &str, find: impl FnOnce() -> Result<T>) -> Result<T> {
        let slot = {
            let mut slots = self.0.lock().expect("no holder panics");
            slots.entry(key.to_owned()).or_default().clone()
        };
        let mut slot = slot.lock().expect("no holder panics");
        let answer = match &*slot {
            Some(answer) => answer,
            None => slot.insert(match find() {
                Ok(found) => Answer::Found(found),
                Err(error) if error.is::<Unobtainable>() => {
                    Answer::Unobtainable(format!("{error:#}"))
                }
                Err(error) => return Err(error),
            }),
        };
        match answer.clone() {
            Answer::Found(found) => Ok(found),
            Answer::Unobtainable(reason) => Err(Unobtainable(reason).into()),
        }
    }
}
