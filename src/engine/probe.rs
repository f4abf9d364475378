//! Asking an engine, with tiny real modules, which features it runs and whether it can take turns.

use std::{path::PathBuf, time::Duration};

use anyhow::Result;

use super::{
    Engine,
    failure::{Attempt, failure_of, killed, persist},
    flags::Need,
    launch::{Guest, Launch},
    probe_modules::{ANSWER, echo_module, probe_module},
};
use crate::{
    model::{
        digest::Sha256,
        feature::{Feature, Features, ModuleKind},
        names::Named,
        record::{Failure, MARKER, Status},
    },
    suite::{
        inspect::inspect_bytes,
        manifest::Blob,
        module::{self, Module},
    },
    sys::{
        cache::{Bucket, Cache},
        files, host,
        process::{Exchange, Finished, Job, Supervisor},
        workspace::Workspace,
    },
};

pub(super) const TIMEOUT: Duration = Duration::from_secs(120);
/// An engine that holds back a guest's output shows that only by never answering.
const ECHO_TIMEOUT: Duration = Duration::from_secs(15);
/// Part of each answer's name in the cache. Raise it when a stored answer may no longer be right.
const ANSWER_FORMAT: u32 = 3;
/// The question of whether an engine can take turns.
const TURNS: &str = "turns";

/// Some probes cover one form of their feature only, so a module with another may run all the same.
pub fn is_probed_whole(feature: Feature) -> bool {
    !matches!(feature, Feature::Memory64 | Feature::Exceptions)
}

/// Whether the engine itself brought this failure about, so that asking again would not help.
pub(super) fn is_lasting(failure: &Failure) -> bool {
    !matches!(
        failure.status,
        Status::Timeout | Status::CannotStart | Status::Interrupted
    )
}

/// Runs a probe to its end, and gives what it printed.
pub(super) fn run_to_end(
    workspace: &Workspace,
    launch: &Launch,
    guest: &Guest,
) -> Attempt<Finished> {
    let scratch = workspace.cache.stage()?;
    let job = launch.job(workspace, guest, scratch.path(), TIMEOUT)?;
    let finished = job.run()?;
    finished.check_disk(scratch.path())?;
    Ok(failure_of(&launch.recipe(), &finished, Status::Crash).map_or(Ok(finished), Err))
}

fn run_probe(workspace: &Workspace, launch: &Launch) -> Attempt<()> {
    let finished = run_to_end(workspace, launch, &Guest::default())?;
    Ok(finished.and_then(|finished| {
        if finished.stdout.text.contains(ANSWER) {
            return Ok(());
        }
        let message = format!("it did not run the module: {}", finished.summary());
        Err(Failure::new(Status::Crash, message))
    }))
}

fn run_echo(workspace: &Workspace, launch: &Launch) -> Attempt<()> {
    let scratch = workspace.cache.stage()?;
    let job = Job {
        marker: Some(MARKER.to_owned()),
        ..launch.job(workspace, &Guest::default(), scratch.path(), ECHO_TIMEOUT)?
    };
    let mut supervisor = Supervisor::start()?;
    let (child, _) = supervisor.hold(&job, "ready")?;
    let exchange = Exchange {
        child,
        input: "1\n".to_owned(),
        until: "ready".to_owned(),
        wait: ECHO_TIMEOUT,
    };
    let answers = supervisor.exchange(vec![exchange; 2], None)?;
    let finished = supervisor.release(child, "")?;
    if answers.iter().all(Option::is_some) {
        return Ok(Ok(()));
    }
    let message = "it does not pass a guest's input and output on as they come";
    let failure =
        killed(&finished).or_else(|| failure_of(&launch.recipe(), &finished, Status::Crash));
    Ok(Err(Failure::new(
        failure.map_or(Status::Unsupported, |failure| failure.status),
        message,
    )))
}

impl Engine {
    /// Prepares a probe and runs it with `run`. Gives its failure, if it has one.
    fn probe(
        &self,
        workspace: &Workspace,
        module: &Module,
        run: fn(&Workspace, &Launch) -> Attempt<()>,
    ) -> Result<Option<Failure>> {
        Ok(match self.prepare(workspace, module)? {
            Ok(prepared) => persist(|| run(workspace, &prepared.launch))?.err(),
            Err(failure) => Some(failure),
        })
    }

    pub(super) fn try_module(
        &self,
        workspace: &Workspace,
        feature: Option<Feature>,
    ) -> Result<Option<Failure>> {
        let module = match feature {
            Some(_) => module::load(&workspace.cache, &Blob::of(probe_module(feature)))?,
            None => self.smallest_program(&workspace.cache)?,
        };
        self.probe(workspace, &module, run_probe)
    }

    fn answer_path(&self, workspace: &Workspace, question: &str) -> Result<PathBuf> {
        let key = Sha256::of_value(&(self.identity.id(), host::cpu_key(), question, ANSWER_FORMAT));
        let name = format!("{}-probe-{}.json", self.identity.runtime, key.short());
        workspace.cache.path(Bucket::Compiled, &name)
    }

    /// Has every feature that it once refused asked about again.
    pub fn forget_refusals(&self, workspace: &Workspace) -> Result<()> {
        for question in Feature::ALL
            .iter()
            .map(|feature| feature.name())
            .chain([TURNS])
        {
            let path = self.answer_path(workspace, question)?;
            if let Some(Some(Failure { .. })) = Cache::read_json(&path) {
                files::remove(&path)?;
            }
        }
        Ok(())
    }

    /// Asks once per engine and CPU. A failure that is not `lasting` is asked about again next time.
    pub fn remembered(
        &self,
        workspace: &Workspace,
        question: &str,
        lasting: impl Fn(&Failure) -> bool,
        ask: impl FnOnce() -> Result<Option<Failure>>,
    ) -> Result<Option<Failure>> {
        let path = self.answer_path(workspace, question)?;
        if let Some(answer) = Cache::read_json(&path) {
            return Ok(answer);
        }
        let answer = ask()?;
        if answer.as_ref().is_none_or(lasting) {
            workspace.cache.write_json(&path, &answer)?;
        }
        Ok(answer)
    }

    /// Whether it runs this feature: `unsupported` if it does not, `cannot_start` if it rejects its
    /// manifest's flags for it, and `interrupted` if neither could be found out.
    pub fn refusal_of(&self, workspace: &Workspace, feature: Feature) -> Result<Option<Failure>> {
        let ask = || self.try_module(workspace, Some(feature));
        let Some(failure) = self.remembered(workspace, feature.name(), is_lasting, ask)? else {
            return Ok(None);
        };
        if !is_lasting(&failure) {
            return Ok(Some(Failure::new(Status::Interrupted, failure.message)));
        }
        // A probe gets the flags of the features that its own builds on, too.
        for needed in inspect_bytes(&probe_module(Some(feature)))?.needs {
            if let rejection @ Some(_) = self.rejection(workspace, Need::Feature(needed))? {
                return Ok(rejection);
            }
        }
        Ok(Some(Failure::new(Status::Unsupported, failure.message)))
    }

    /// Whether a program of this kind must hold the variable for turns itself, as the recipe has no
    /// way to give it one.
    pub fn needs_variable_inside(&self, kind: ModuleKind) -> bool {
        kind == ModuleKind::Core && !self.has_flags_for(Need::Variable)
    }

    /// Whether a guest that has `count` variables can be given the one for turns too.
    pub fn has_room_after(&self, count: usize) -> bool {
        let recipe = self.recipe(&Features::new());
        recipe.max_vars.is_none_or(|most| count < most)
    }

    /// Why programs of this kind cannot take turns on it, if they cannot.
    pub fn turn_refusal(&self, workspace: &Workspace, kind: ModuleKind) -> Result<Option<String>> {
        let recipe = self.runtime.recipe_for(self.case(), kind, &Features::new());
        if recipe.unsupported.is_some() || kind == ModuleKind::Script {
            return Ok(None);
        }
        if kind.is_component() && recipe.var.is_none() {
            let reason = "its recipe has no way to set a component's variable";
            return Ok(Some(reason.to_owned()));
        }
        let ask = || {
            let echo = module::load(&workspace.cache, &Blob::of(echo_module()))?;
            self.probe(workspace, &echo, run_echo)
        };
        let failure = self.remembered(workspace, TURNS, is_lasting, ask)?;
        Ok(failure.map(|failure| failure.message))
    }

    /// Why a module with these needs is not worth trying.
    pub fn lacks(&self, workspace: &Workspace, needs: &Features) -> Result<Option<Failure>> {
        for feature in needs.iter().rev() {
            let refusal = if is_probed_whole(*feature) {
                self.refusal_of(workspace, *feature)?
            } else {
                self.rejection(workspace, Need::Feature(*feature))?
            };
            if let Some(Failure { status, message }) = refusal {
                let message = format!("the module needs {feature}: {message}");
                return Ok(Some(Failure::new(status, message)));
            }
        }
        Ok(None)
    }
}
