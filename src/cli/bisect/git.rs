//! The flags with which `wasmdig bisect` searches the commits of a repository.

use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};

use crate::{
    commands::bisect::{builds::BuildCommand, commits::CommitRange},
    model::selection::RuntimeSpec,
};

/// The program is deleted before each build, so it must lie inside the work tree.
fn program(text: &str) -> Result<PathBuf> {
    let parts = Path::new(text).components();
    let path: PathBuf = parts.filter(|part| *part != Component::CurDir).collect();
    let is_inside =
        |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
    ensure!(
        path.components().all(is_inside) && path.file_name().is_some(),
        "give a path inside the repository, relative to its top, such as target/release/NAME"
    );
    Ok(path)
}

fn command(text: &str) -> Result<String> {
    ensure!(
        !text.trim().is_empty(),
        "give a command, or `true` if there is nothing to build"
    );
    Ok(text.to_owned())
}

fn whole_version(text: &str) -> Result<semver::Version> {
    let version = semver::Version::parse(text.trim_start_matches(['v', 'V'])).ok();
    let version = version.filter(|version| version.pre.is_empty() && version.build.is_empty());
    version.ok_or_else(|| anyhow::anyhow!("give three numbers, such as 13.0.0"))
}

#[derive(clap::Args)]
#[command(next_help_heading = "Down to the commit")]
pub struct GitArgs {
    /// Search this repository's commits; --from and --to are then revisions. It is only read
    #[arg(long, value_name = "DIR", requires_all = ["build", "program"], conflicts_with = "nearest")]
    git: Option<PathBuf>,
    /// The shell command that builds a commit, at the top of wasmdig's own work tree
    #[arg(long, value_name = "COMMAND", value_parser = command, requires = "git")]
    build: Option<String>,
    /// The program, or the folder of programs, that it makes, relative to that top
    #[arg(long, value_name = "PATH", value_parser = program, requires = "git")]
    program: Option<PathBuf>,
    /// Run each commit with the command line of this release [default: the newest]
    #[arg(long, value_name = "VERSION", value_parser = whole_version, requires = "git")]
    like: Option<semver::Version>,
}

impl GitArgs {
    /// None without `--git`.
    pub fn range<'a>(
        &'a self,
        runtime: &'a RuntimeSpec,
        revisions: [&'a str; 2],
    ) -> Option<CommitRange<'a>> {
        Some(CommitRange {
            runtime,
            folder: self.git.as_ref()?,
            revisions,
            build: BuildCommand {
                command: self.build.clone()?,
                program: self.program.clone()?,
                like: self.like.clone(),
            },
        })
    }
}
