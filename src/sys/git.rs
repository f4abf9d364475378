//! Reading a user's Git repository, and checking its commits out in a clone of our own.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};

use super::{files, process::Job};

/// A checkout may have to copy all of a large repository.
const TIMEOUT: Duration = Duration::from_secs(60 * 60);

/// Git sets these for hooks and aliases. With one of them, a command in our clone would act on the
/// user's checkout.
const LOCATING_VARIABLES: [&str; 7] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
];

/// A job in the user's environment, for which Git finds its repository from `folder` alone.
pub fn job(words: &[&str], folder: &Path, timeout: Duration) -> Job {
    let unset = LOCATING_VARIABLES.into_iter().flat_map(|name| ["-u", name]);
    let argv = ["env"]
        .into_iter()
        .chain(unset)
        .chain(words.iter().copied());
    Job::tool(argv.map(str::to_owned).collect(), folder, timeout)
}

fn git(folder: &Path, arguments: &[&str]) -> Result<String> {
    let finished = job(&[&["git"], arguments].concat(), folder, TIMEOUT).run()?;
    finished.check_tool_disk()?;
    ensure!(
        finished.succeeded(),
        "`git {}` failed: {}",
        arguments.join(" "),
        finished.summary()
    );
    Ok(finished.stdout.text.trim_end_matches('\n').to_owned())
}

#[derive(Debug, Clone, PartialEq)]
pub struct Commit {
    pub hash: String,
    pub parents: Vec<String>,
    pub subject: String,
}

/// A repository that is only ever read.
pub struct Repository {
    folder: PathBuf,
    /// Where its objects are, which all of its work trees share.
    pub store: PathBuf,
}

impl Repository {
    pub fn open(folder: &Path) -> Result<Self> {
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        let store = git(folder, &["rev-parse", "--git-common-dir"])
            .with_context(|| format!("cannot read {} as a Git repository", folder.display()))?;
        Ok(Self {
            folder: folder.to_owned(),
            store: fs_err::canonicalize(folder.join(store))?,
        })
    }

    /// The commits that `git rev-list` gives for these arguments, the newest first.
    pub fn list(&self, arguments: &[&str]) -> Result<Vec<Commit>> {
        let arguments = [&["rev-list", "--format=%H %P%x09%s"], arguments, &["--"]].concat();
        let commit = |line: &str| {
            let (hashes, subject) = line.split_once('\t')?;
            let mut hashes = hashes.split_whitespace().map(str::to_owned);
            Some(Commit {
                hash: hashes.next()?,
                parents: hashes.collect(),
                subject: subject.replace(char::is_control, " "),
            })
        };
        Ok(git(&self.folder, &arguments)?
            .lines()
            .filter_map(commit)
            .collect())
    }

    /// The commit that a hash, a tag, a branch or any other revision names.
    pub fn commit(&self, revision: &str) -> Result<Commit> {
        let unknown = || {
            let folder = self.folder.display();
            format!("{folder} has no commit `{revision}`; check the name, or fetch it first")
        };
        let peeled = format!("{revision}^{{commit}}");
        let hash = git(
            &self.folder,
            &["rev-parse", "--verify", "--end-of-options", &peeled],
        );
        let hash = hash
            .ok()
            .filter(|hash| !hash.starts_with('^'))
            .with_context(unknown)?;
        self.list(&["--max-count=1", &hash])?
            .pop()
            .with_context(unknown)
    }

    /// Makes a clone with no files yet, which borrows this repository's objects.
    pub fn clone_to(&self, tree: &Path) -> Result<()> {
        let [from, to] = [files::text_of(&self.store)?, files::text_of(tree)?];
        git(
            &self.store,
            &["clone", "--quiet", "--shared", "--no-checkout", &from, &to],
        )
        .map(drop)
    }

    /// Makes a clone's files those of a commit. Ignored files stay, so builds can be incremental.
    pub fn check_out(&self, commit: &Commit, tree: &Path) -> Result<()> {
        // Unless it is named, Git would pass over a damaged `.git` and use a repository above it.
        let in_clone = |words: &[&str]| git(tree, &[&["--git-dir=.git"], words].concat()).map(drop);
        // A checkout that was killed leaves this behind.
        files::remove(&tree.join(".git/index.lock"))?;
        // A shallow repository does not lend its objects.
        let store = files::text_of(&self.store)?;
        in_clone(&[
            "fetch",
            "--quiet",
            "--update-shallow",
            "--no-recurse-submodules",
            &store,
            &commit.hash,
        ])?;
        in_clone(&["checkout", "--quiet", "--force", "--detach", &commit.hash])?;
        in_clone(&["clean", "--quiet", "--force", "-d"])
    }
}
