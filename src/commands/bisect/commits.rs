//! `bisect --git`: the commits from one revision to another, as the candidates of a search.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};

use super::{
    builds::{BuildCommand, CommitBuilder},
    search::{BisectTarget, Candidates, NOT_STARTED, obstacle, search_among},
};
use crate::{
    analysis::finding::{Finding, FoundCommit},
    engine::provision::ResolvedRuntime,
    measure::{
        context::{MeasureContext, Settings},
        experiment::build_ahead,
    },
    model::selection::RuntimeSpec,
    runtime::{
        programs::Programs,
        resolve::{LocalBuild, RuntimeQuery, When},
        supplier::Supplier,
    },
    suite::workload::Workload,
    sys::git::{Commit, Repository},
};

const NOT_BUILT: &str = "did not build";

/// The part of a repository's history to search, as the user gave it.
pub struct CommitRange<'a> {
    pub runtime: &'a RuntimeSpec,
    pub folder: &'a Path,
    pub revisions: [&'a str; 2],
    pub build: BuildCommand,
}

/// The commits from `first` to `last` along first parents, so that a merge is one step. Releases
/// are often tagged on branches of their own: if `last` does not descend from `first`, the second
/// commit is the one at which their histories part, and the flag is set.
fn line(repository: &Repository, first: Commit, last: &Commit) -> Result<(Vec<Commit>, bool)> {
    let range = format!("{}..{}", first.hash, last.hash);
    let mut line = repository.list(&["--first-parent", &range])?;
    let descendants = repository.list(&["--ancestry-path", &range])?;
    let descendants: BTreeSet<String> = descendants.into_iter().map(|commit| commit.hash).collect();
    let oldest = line
        .last()
        .context("--from must be an earlier commit than --to")?;
    if descendants.is_empty() {
        let fork = oldest.parents.first().context(
            "--from and --to have no history in common; in a shallow clone, run `git fetch --unshallow`",
        )?;
        line.push(repository.commit(fork)?);
    } else {
        line.retain(|commit| descendants.contains(&commit.hash));
    }
    line.push(first);
    line.reverse();
    Ok((line, descendants.is_empty()))
}

struct Commits<'a> {
    supplier: &'a Supplier,
    range: &'a CommitRange<'a>,
    builds: CommitBuilder<'a>,
    line: Vec<Commit>,
    has_fork: bool,
    /// What the builds are to run.
    guests: Programs,
    /// Where the program is of each commit that was built, by its index.
    programs: RefCell<BTreeMap<usize, PathBuf>>,
}

impl Commits<'_> {
    fn install(&self, index: usize, build: LocalBuild) -> Result<ResolvedRuntime> {
        self.programs.borrow_mut().insert(index, build.path.clone());
        let query = RuntimeQuery {
            runtimes: vec![RuntimeSpec {
                version: Some(build.label.clone()),
                ..self.range.runtime.clone()
            }],
            local: vec![build],
            when: When::Dates(vec![self.supplier.policy.today]),
            nearest: false,
        };
        ResolvedRuntime::install(
            self.supplier,
            &query.resolve(self.supplier)?[0].to_run(&self.guests),
        )
    }

    /// An end that fails is always built again, as the user will have mended its cause.
    fn end(&self, index: usize) -> Result<ResolvedRuntime> {
        let name = self.name(index);
        let build = match self.builds.get(&self.line[index], true)? {
            Ok(build) => build,
            Err(failure) => bail!(
                "cannot bisect from or to {name}, which does not build: {}\n\
                 Check --build and --program, or choose another end. The build's output is in {}",
                failure.reason,
                failure.log.display()
            ),
        };
        let resolved = self.install(index, build)?;
        if let Some(reason) = obstacle(self.supplier, &resolved)? {
            bail!(
                "cannot bisect from or to {name}: {reason}\n\
                 It runs from a copy. If it needs more files, install them in one folder and give \
                 that as --program. If it takes an older release's command line, add --like VERSION"
            );
        }
        Ok(resolved)
    }
}

impl Candidates for Commits<'_> {
    fn count(&self) -> usize {
        self.line.len()
    }

    fn name(&self, index: usize) -> String {
        self.range.build.label(&self.line[index])
    }

    fn obtain(&self, index: usize) -> Result<Result<ResolvedRuntime, &'static str>> {
        let progress = &self.supplier.workspace.progress;
        let name = self.name(index);
        let resolved = match self.builds.get(&self.line[index], false)? {
            Ok(build) => self.install(index, build)?,
            Err(failure) => {
                progress.note(&format!(
                    "{name} {NOT_BUILT}; see {}",
                    failure.log.display()
                ));
                return Ok(Err(NOT_BUILT));
            }
        };
        if let Some(reason) = obstacle(self.supplier, &resolved)? {
            progress.note(&format!("{name} does not start: {reason}"));
            return Ok(Err(NOT_STARTED));
        }
        Ok(Ok(resolved))
    }

    fn describe(&self, finding: &mut Finding, pair: [usize; 2]) {
        let [before, after] = pair.map(|index| &self.line[index]);
        let is_next = pair[1] == pair[0] + 1;
        finding.commit = Some(FoundCommit {
            hash: after.hash.clone(),
            subject: after.subject.clone(),
            is_fork: self.has_fork && pair[1] == 1,
            merged: (after.parents.iter())
                .filter(|it| is_next && after.parents.len() > 1 && **it != before.hash)
                .cloned()
                .collect(),
            programs: pair.map(|index| self.programs.borrow()[&index].clone()),
        });
    }
}

pub fn bisect(
    context: &MeasureContext,
    workload: &mut Workload,
    range: &CommitRange,
    target: BisectTarget,
    settings: &Settings,
) -> Result<Finding> {
    let supplier = context.supplier;
    // All that can be wrong at once is found before the first long build.
    let runtime = supplier.catalog.runtime(&range.runtime.name)?;
    runtime.mode(range.runtime.mode.as_deref())?;
    let repository = Repository::open(range.folder)?;
    let [first, last] = range
        .revisions
        .map(|typed| repository.commit(range.build.revision(typed)));
    let (line, has_fork) = line(&repository, first?, &last?)?;
    let built = build_ahead(supplier, workload)?;
    let commits = Commits {
        supplier,
        range,
        builds: CommitBuilder::open(supplier, runtime, &repository, &range.build)?,
        line,
        has_fork,
        guests: workload.programs(&built),
        programs: RefCell::default(),
    };
    let count = commits.count();
    let note = format!(
        "searching {count} commits, which takes about {} builds",
        2 + (count - 1).next_power_of_two().ilog2()
    );
    supplier.workspace.progress.note(&note);
    let ends = [commits.end(0)?, commits.end(count - 1)?];
    search_among(context, workload, &built, ends, &commits, target, settings)
}
