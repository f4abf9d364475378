//! What a module really does, as seen in one untimed run of a copy that has been made to tell.
//!
//! That is the module's own doing and not a runtime's, so one engine's answer serves for all.

use std::{collections::BTreeMap, path::Path, time::Duration};

use anyhow::Result;

use super::{task::Task, working_copy::WorkingCopy};
use crate::{
    engine::Engine,
    model::{
        feature::ModuleKind,
        record::{Failure, MARKER, Status},
    },
    runtime::recipe::Recipe,
    suite::{
        adapt::{self, watch},
        manifest::Blob,
        module::{self, Module},
        spec::Clock,
    },
    sys::{process::End, workspace::Workspace},
};

const TIMEOUT: Duration = Duration::from_secs(60);
/// A copy that has come to no good end on this many engines is not tried on more.
const MAX_TRIES: u32 = 2;
/// Enough for a program that repeats its work to go through it.
const BUDGET_NS: u64 = 1_000_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Question {
    Sameness,
    Files,
}

/// The lines that a copy has written so far.
#[derive(Default)]
struct Seen {
    lines: Vec<String>,
    /// Whether it ran to its end, so that a line which is missing says something too.
    is_whole: bool,
    tries: u32,
}

impl Seen {
    fn has(&self, line: &str) -> bool {
        self.lines.iter().any(|one| one == line)
    }
}

pub struct Observer<'a> {
    workspace: &'a Workspace,
    /// By benchmark and module.
    seen: BTreeMap<(String, i64, Question), Seen>,
}

/// The copy of `module` that answers a question, if there is one.
fn copy_for(task: &Task, module: &Module, question: Question) -> Result<Option<Vec<u8>>> {
    Ok(match question {
        Question::Sameness => module
            .sameness_check
            .as_ref()
            .map(fs_err::read)
            .transpose()?,
        Question::Files if module.facts.kind != ModuleKind::Core => None,
        Question::Files => Some(watch::watched(
            &fs_err::read(&module.path)?,
            task.marks_region(),
        )?),
    })
}

impl<'a> Observer<'a> {
    pub fn new(workspace: &'a Workspace) -> Self {
        Self {
            workspace,
            seen: BTreeMap::new(),
        }
    }

    fn observe(
        &mut self,
        task: &Task,
        engine: &Engine,
        module: &Module,
        question: Question,
    ) -> Result<&Seen> {
        let workspace = self.workspace;
        let key = (task.name().to_owned(), module.facts.sha256.id(), question);
        let seen = self.seen.entry(key).or_default();
        if seen.is_whole || seen.tries == MAX_TRIES {
            return Ok(seen);
        }
        let Some(bytes) = copy_for(task, module, question)? else {
            return Ok(seen);
        };
        let copy = module::load(&workspace.cache, &Blob::of(bytes))?;
        let Ok(prepared) = engine.ready(workspace, &copy, &task.needs()?)? else {
            return Ok(seen);
        };
        let scratch = workspace.cache.stage()?;
        let folders: Vec<WorkingCopy> = (task.preopened.iter())
            .map(|(original, _)| WorkingCopy::new(&workspace.cache, original))
            .collect::<Result<_>>()?;
        let paths: Vec<&Path> = folders.iter().map(WorkingCopy::path).collect();
        let guest = task.guest(scratch.path(), &paths, 0, BUDGET_NS)?;
        let mut job = prepared
            .launch
            .job(workspace, &guest, scratch.path(), TIMEOUT)?;
        job.marker = Some(MARKER.to_owned());
        let finished = job.run()?;
        seen.is_whole = finished.end == End::Exited(task.expected_status());
        seen.lines.extend(finished.stderr.marked);
        seen.tries += 1;
        Ok(seen)
    }

    /// Why the time of an invoked function's later calls would not be that of its first.
    pub fn unlike_calls(
        &mut self,
        task: &Task,
        engine: &Engine,
        module: &Module,
    ) -> Result<Option<Failure>> {
        if task.clock() != Clock::Protocol {
            return Ok(None);
        }
        let seen = self.observe(task, engine, module, Question::Sameness)?;
        let how = (seen.lines.iter()).find_map(|line| line.strip_prefix(adapt::DIFFERS));
        Ok(how.map(|how| {
            let message = format!(
                "{how}, so the function cannot be timed by repeating it; `--timing process` times \
                 a single call"
            );
            Failure::new(Status::WrongOutput, message)
        }))
    }

    /// Why this recipe would lose the files that the module makes.
    pub fn lost_files(
        &mut self,
        task: &Task,
        engine: &Engine,
        module: &Module,
        recipe: &Recipe,
    ) -> Result<Option<Failure>> {
        let mut paths = task.preopened.iter().map(|(_, path)| path);
        let is_root = |path: &&String| path.split('/').all(|part| matches!(part, "" | "."));
        let Some(root) = paths.find(is_root) else {
            return Ok(None);
        };
        if recipe.root_in_memory != Some(true) {
            return Ok(None);
        }
        let seen = self.observe(task, engine, module, Question::Files)?;
        Ok(seen.has(watch::CREATES_FILES).then(|| {
            let message = format!(
                "it keeps new files under the guest's path `{root}` in memory and never writes \
                 them; give the folder another path, as in `--dir out::/out`"
            );
            Failure::new(Status::Unsupported, message)
        }))
    }

    /// Whether its time may hold a file call. It may, unless it has been seen not to.
    pub fn may_time_files(
        &mut self,
        task: &Task,
        engine: &Engine,
        module: &Module,
    ) -> Result<bool> {
        let sign = match task.clock() {
            Clock::Http => return Ok(true),
            Clock::Process => watch::USES_FILES,
            Clock::Protocol | Clock::Pattern => watch::TIMES_FILES,
        };
        let seen = self.observe(task, engine, module, Question::Files)?;
        Ok(!seen.is_whole || !seen.has(watch::WATCHING) || seen.has(sign))
    }
}
