//! Telling a flag that a release rejects from a feature that it lacks.
//!
//! A manifest gives a runtime more flags for some features, and for folders and variables. If the
//! smallest module runs without those flags and fails with them, the fault is the manifest's, and
//! says nothing about the runtime.

use anyhow::Result;

use super::{
    Engine,
    failure::persist,
    launch::Guest,
    probe::{is_lasting, run_to_end},
    probe_modules::{FINDS_FOLDER, FINDS_VARIABLE, flags_probe},
};
use crate::{
    model::{
        feature::{Feature, Features},
        names::Named,
        record::{Failure, Status},
    },
    runtime::recipe::Recipe,
    suite::{manifest::Blob, module},
    sys::workspace::Workspace,
};

/// What a recipe may add flags for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Need {
    Feature(Feature),
    Folder,
    Variable,
}

impl Need {
    pub fn name(self) -> &'static str {
        match self {
            Self::Feature(feature) => feature.name(),
            Self::Folder => "folders",
            Self::Variable => "variables",
        }
    }

    /// What a guest needs, apart from its module's features.
    pub fn of(guest: &Guest) -> Vec<Self> {
        let folder = (!guest.dirs.is_empty()).then_some(Self::Folder);
        let variable = (!guest.env.is_empty()).then_some(Self::Variable);
        folder.into_iter().chain(variable).collect()
    }

    /// A module that needs no feature, and traps if a folder or a variable that it needs is missing.
    fn probe(self) -> Vec<u8> {
        let check = match self {
            Self::Feature(_) => "",
            Self::Folder => FINDS_FOLDER,
            Self::Variable => FINDS_VARIABLE,
        };
        flags_probe(self.name(), check)
    }

    fn features(self) -> Features {
        match self {
            Self::Feature(feature) => [feature].into(),
            Self::Folder | Self::Variable => Features::new(),
        }
    }
}

fn commands(recipe: &Recipe) -> Vec<&String> {
    recipe
        .process_templates()
        .chain(recipe.env.keys())
        .collect()
}

impl Engine {
    /// Whether the manifest adds anything to its commands for this need.
    pub fn has_flags_for(&self, need: Need) -> bool {
        let recipe = self.recipe(&need.features());
        match need {
            Need::Feature(_) => {
                recipe.unsupported.is_none()
                    && commands(&recipe) != commands(&self.recipe(&Features::new()))
            }
            Need::Folder => recipe.dir.is_some(),
            Need::Variable => recipe.var.is_some(),
        }
    }

    /// The failure of the smallest module when it is run with the flags for `need`.
    fn try_flags(&self, workspace: &Workspace, need: Need) -> Result<Option<Failure>> {
        let mut module = module::load(&workspace.cache, &Blob::of(need.probe()))?;
        module.facts.needs = need.features();
        let folder = workspace.cache.stage()?;
        let mut guest = Guest::default();
        match need {
            Need::Feature(_) => {}
            Need::Folder => guest
                .dirs
                .push((folder.path().to_owned(), "/data".to_owned())),
            Need::Variable => guest.env.extend([("NAME".to_owned(), "value".to_owned())]),
        }
        Ok(match self.prepare(workspace, &module)? {
            Ok(prepared) => persist(|| run_to_end(workspace, &prepared.launch, &guest))?.err(),
            Err(failure) => Some(failure),
        })
    }

    /// The failure to give if this release rejects the flags that its manifest has for `need`. It is
    /// never remembered, and its status is one that is always tried again.
    pub fn rejection(&self, workspace: &Workspace, need: Need) -> Result<Option<Failure>> {
        if self.is_for_scripts() || !self.has_flags_for(need) {
            return Ok(None);
        }
        let question = format!("flags for {}", need.name());
        // A runtime may know a flag, and answer that its compiler lacks the feature.
        let is_understood = |failure: &Failure| failure.status == Status::Unsupported;
        let ask = || self.try_flags(workspace, need);
        let failure = self.remembered(workspace, &question, is_understood, ask)?;
        let blame = |failure: Failure| {
            if !is_lasting(&failure) {
                return Failure::new(Status::Interrupted, failure.message);
            }
            let message = self.blame_manifest(&format!("the {question}"), &failure.message);
            Failure::new(Status::CannotStart, message)
        };
        Ok(failure.filter(|failure| !is_understood(failure)).map(blame))
    }

    /// The message for `what` that this release has rejected, with its `complaint`.
    pub fn blame_manifest(&self, what: &str, complaint: &str) -> String {
        format!(
            "it rejects {what}, which is the fault of wasmdig's manifest and not of the runtime. \
             Correct manifests/runtimes/{}.toml for version {} ({complaint})",
            self.runtime.name(),
            self.identity.version
        )
    }
}
