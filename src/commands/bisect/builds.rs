//! Building a runtime's commits with the user's command, and keeping what each build made.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};

use crate::{
    model::digest::Sha256,
    runtime::{install, manifest::Runtime, resolve::LocalBuild, supplier::Supplier},
    sys::{
        cache::{Bucket, Cache, WorkLock},
        files,
        git::{self, Commit, Repository},
        host,
        process::{End, Finished},
        progress::Size,
    },
};

const TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);
/// The digits of a hash that stand for a version.
const LABEL_DIGITS: usize = 12;

/// The work tree has the first name only during a build. A program that still loads a library from
/// there then fails to start, where it would have been measured with another commit's code.
const BUILDING: &str = "tree";
const RESTING: &str = "tree-at-rest";

/// The parts of a commit's entry in the cache.
const KEPT: &str = "kept";
const FAILURE: &str = "failure.txt";
const LOG: &str = "build.log";

/// How the user builds any one commit.
pub struct BuildCommand {
    /// A command for the shell, which runs at the top of the work tree.
    pub command: String,
    /// The file or the folder that it makes, relative to there.
    pub program: PathBuf,
    /// The release whose recipe runs the builds, if not the newest.
    pub like: Option<semver::Version>,
}

impl BuildCommand {
    fn label_prefix(&self) -> String {
        self.like
            .as_ref()
            .map_or(String::new(), |version| format!("{version}-"))
    }

    /// The digests of the scripts that the command names by absolute paths. They are outside the
    /// repository, so no commit's hash covers them.
    fn script_digests(&self) -> Vec<Sha256> {
        let words = shlex::split(&self.command).unwrap_or_default();
        let is_script = |path: &&Path| {
            let has_ending = path
                .extension()
                .is_some_and(|ending| ["sh", "py", "mk"].iter().any(|known| ending == *known));
            path.is_absolute() && path.is_file() && (has_ending || files::is_executable(path))
        };
        let paths = words
            .iter()
            .map(|word| Path::new(word.trim_end_matches(';')));
        paths
            .filter(is_script)
            .filter_map(|path| files::digest(path).ok())
            .collect()
    }

    /// How the cache's names begin for the work tree and the builds of this command. What another
    /// command left in a tree, such as its settings, must not reach this one.
    fn cache_prefix(&self, repository: &Repository) -> Result<String> {
        let store = files::text_of(&repository.store)?;
        let key = Sha256::of_value(&(store, &self.command, self.script_digests()));
        Ok(format!("git-{}", key.short()))
    }

    /// Removes this command's builds, and the work tree with whatever it keeps between commits.
    pub fn forget_builds(&self, cache: &Cache, repository: &Repository) -> Result<()> {
        let prefix = self.cache_prefix(repository)?;
        let _only_user = cache.exclusive(&prefix)?;
        for name in cache.entries(Bucket::Builds) {
            if name.starts_with(&prefix) {
                files::remove(&cache.path(Bucket::Builds, &name)?)?;
            }
        }
        Ok(())
    }

    /// What a commit has in place of a version.
    pub fn label(&self, commit: &Commit) -> String {
        self.label_prefix() + &commit.hash[..LABEL_DIGITS]
    }

    /// The revision that a user typed, which may be a label that was printed.
    pub fn revision<'a>(&self, typed: &'a str) -> &'a str {
        let hash = typed.strip_prefix(&self.label_prefix());
        hash.filter(|hash| hash.len() == LABEL_DIGITS)
            .unwrap_or(typed)
    }
}

pub struct CommitBuilder<'a> {
    supplier: &'a Supplier,
    runtime: &'a Runtime,
    repository: &'a Repository,
    build: &'a BuildCommand,
    /// How the names of its entries in the cache begin.
    prefix: String,
    /// The cache's entry that holds the work tree.
    folder: PathBuf,
    _only_user: WorkLock,
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    fs_err::create_dir_all(to.with_file_name(""))?;
    fs_err::copy(from, to)?;
    Ok(())
}

impl<'a> CommitBuilder<'a> {
    pub fn open(
        supplier: &'a Supplier,
        runtime: &'a Runtime,
        repository: &'a Repository,
        build: &'a BuildCommand,
    ) -> Result<Self> {
        let cache = &supplier.workspace.cache;
        let prefix = build.cache_prefix(repository)?;
        let name = format!("{prefix}-work-tree");
        let only_user = cache.exclusive(&prefix)?;
        let has_tree = |entry: &Path, name| entry.join(name).join(".git/HEAD").is_file();
        let folder = cache.entry(
            Bucket::Builds,
            &name,
            |entry| has_tree(entry, RESTING) || has_tree(entry, BUILDING),
            |entry| repository.clone_to(&entry.join(RESTING)),
        )?;
        if has_tree(&folder, BUILDING) {
            fs_err::rename(folder.join(BUILDING), folder.join(RESTING))?;
        }
        Ok(Self {
            supplier,
            runtime,
            repository,
            build,
            prefix,
            folder,
            _only_user: only_user,
        })
    }

    fn local(&self, commit: &Commit, top: &Path) -> LocalBuild {
        LocalBuild {
            runtime: self.runtime.name().to_owned(),
            label: self.build.label(commit),
            path: top.join(&self.build.program),
        }
    }

    fn run_command(&self, commit: &Commit, tree: &Path) -> Result<Finished> {
        let check_out = || {
            self.repository.check_out(commit, tree).with_context(|| {
                let folder = self.folder.display();
                format!(
                    "cannot check out {}; delete {folder} to start afresh",
                    self.build.label(commit)
                )
            })
        };
        // The last commit's program must not pass for this one's. The first checkout makes sure
        // that the path does not lead through a link that an earlier commit had.
        check_out()?;
        let program = tree.join(&self.build.program);
        let parent = program.with_file_name("").canonicalize();
        ensure!(
            parent
                .iter()
                .all(|parent| tree.canonicalize().is_ok_and(|top| parent.starts_with(top))),
            "--program leads out of the work tree through a link; have the build copy it in"
        );
        files::remove(&program)?;
        check_out()?;
        let finished = git::job(&["sh", "-c", &self.build.command], tree, TIMEOUT).run()?;
        finished.check_disk(tree)?;
        finished.check_tool_disk()?;
        ensure!(
            matches!(finished.end, End::Exited(_) | End::Signalled(_)) && !finished.was_killed(),
            "the build of {} was cut short ({}); run the same command again, and it resumes",
            self.build.label(commit),
            finished.summary()
        );
        Ok(finished)
    }

    /// The files to keep: all of a folder, or a program with what `--local` finds beside it.
    fn products(&self, commit: &Commit, tree: &Path) -> Result<Vec<PathBuf>> {
        let local = self.local(commit, tree);
        let program = self.build.program.display();
        ensure!(
            local.path.exists(),
            "the command succeeded, but made no {program}"
        );
        let install = install::local(self.supplier, self.runtime, &local)?;
        if !local.path.is_dir() {
            return Ok([vec![local.path], install.local_files].concat());
        }
        let inner = files::walk(&local.path)?.into_iter();
        let paths = inner.map(|name| local.path.join(name));
        Ok(paths.filter(|path| path.is_file()).collect())
    }

    fn fill(&self, commit: &Commit, tree: &Path, entry: &Path) -> Result<()> {
        let finished = self.run_command(commit, tree)?;
        fs_err::write(
            entry.join(LOG),
            finished.stdout.text.clone() + &finished.stderr.text,
        )?;
        if !finished.succeeded() {
            return Ok(fs_err::write(entry.join(FAILURE), finished.summary())?);
        }
        match self.products(commit, tree) {
            Ok(paths) => {
                for path in paths.into_iter().collect::<BTreeSet<_>>() {
                    copy(&path, &entry.join(KEPT).join(path.strip_prefix(tree)?))?;
                }
            }
            Err(error) => fs_err::write(entry.join(FAILURE), format!("{error:#}"))?,
        }
        Ok(())
    }

    fn build_into(&self, commit: &Commit, entry: &Path) -> Result<()> {
        let progress = &self.supplier.workspace.progress;
        let _task = progress.task(
            &format!("building {}", self.build.label(commit)),
            Size::Unknown,
        );
        let [tree, resting] = [BUILDING, RESTING].map(|name| self.folder.join(name));
        fs_err::rename(&resting, &tree)?;
        let filled = self.fill(commit, &tree, entry);
        fs_err::rename(&tree, &resting)?;
        filled
    }

    /// A commit's build, or why it has none. A failure is remembered too, unless `retries`.
    pub fn get(&self, commit: &Commit, retries: bool) -> Result<Result<LocalBuild, BuildFailure>> {
        let cache = &self.supplier.workspace.cache;
        let program = files::text_of(&self.build.program)?;
        let key = Sha256::of_value(&(self.runtime.name(), &commit.hash, program, host::cpu_key()));
        let name = format!(
            "{}-{}-{}",
            self.prefix,
            &commit.hash[..LABEL_DIGITS],
            key.short()
        );
        if retries && cache.peek(Bucket::Builds, &name).join(FAILURE).exists() {
            files::remove(&cache.path(Bucket::Builds, &name)?)?;
        }
        let entry = cache.checked_entry(Bucket::Builds, &name, |entry| {
            self.build_into(commit, entry)
        })?;
        if !entry.join(FAILURE).exists() {
            return Ok(Ok(self.local(commit, &entry.join(KEPT))));
        }
        Ok(Err(BuildFailure {
            reason: fs_err::read_to_string(entry.join(FAILURE))?,
            log: entry.join(LOG),
        }))
    }
}

pub struct BuildFailure {
    pub reason: String,
    /// The file that holds what the build printed.
    pub log: PathBuf,
}
