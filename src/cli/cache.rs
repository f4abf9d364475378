//! `wasmdig cache`.

use anyhow::{Result, ensure};

use super::{app::App, usage::usage};
use crate::{
    commands::{cache, cache::CacheEntry},
    model::{names::Named, selection::RuntimeSpec},
    report::{table::Table, words},
    sys::{
        cache::Bucket,
        progress::{Progress, Size},
    },
};

/// List, verify or prune downloads, installs and builds
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig cache list
  wasmdig cache verify
  wasmdig cache prune --all")]
pub struct Args {
    #[command(subcommand)]
    action: CacheAction,
}

#[derive(clap::Subcommand)]
enum CacheAction {
    /// List the installs, and total the rest
    #[command(after_help = "Examples:\n  wasmdig cache list")]
    List,
    /// Check every download and every installed file against its digest
    #[command(after_help = "Examples:\n  wasmdig cache verify")]
    Verify,
    /// Remove archives, compiled modules and damaged installs; never results, nor anything in use
    #[command(
        after_help = "Examples:\n  wasmdig cache prune --dry-run\n  wasmdig cache prune --all"
    )]
    Prune {
        /// Also remove installs, builds and release lists
        #[arg(long)]
        all: bool,
        /// Show what would be removed
        #[arg(long)]
        dry_run: bool,
    },
    /// Forget the digests learnt on a release's first use, to accept an asset that was replaced
    #[command(after_help = "Examples:\n  wasmdig cache forget wasmtime@22.0.0")]
    Forget {
        #[arg(value_name = "NAME@VERSION")]
        release: RuntimeSpec,
    },
}

/// Installs one by one, and a total for each other kind and state.
fn condensed(entries: &[CacheEntry]) -> Table {
    let total = |alike: &[CacheEntry]| match alike {
        [one] if one.kind == Bucket::Installs => one.clone(),
        _ => CacheEntry {
            name: words::count(alike.len(), "item"),
            size_bytes: alike.iter().map(|entry| entry.size_bytes).sum(),
            path: alike[0].path.with_file_name(""),
            ..alike[0].clone()
        },
    };
    let rows = entries
        .chunk_by(|a, b| a.kind != Bucket::Installs && (a.kind, &a.state) == (b.kind, &b.state))
        .map(total);
    Table::of(
        "kind, name, runtime, version, verified, size_bytes, state, path",
        rows,
    )
}

fn total_size(entries: &[CacheEntry]) -> String {
    words::size(entries.iter().map(|entry| entry.size_bytes).sum::<u64>() as f64)
}

fn list(app: &App) -> Result<()> {
    let entries = cache::list(&app.cache()?, Bucket::ALL);
    app.print(condensed(&entries))?;
    app.terminal
        .note(&format!("{} in all", total_size(&entries)));
    Ok(())
}

fn verify(app: &App) -> Result<()> {
    let task = app.terminal.task("verifying the cache", Size::UsuallyBrief);
    let (entries, damaged) = cache::verify(&app.cache()?);
    drop(task);
    app.print(condensed(&entries))?;
    ensure!(
        damaged == 0,
        "{} damaged; `wasmdig cache prune` removes what is, and the next run fetches it again",
        words::count(damaged, "item")
    );
    Ok(())
}

fn prune(app: &App, all: bool, dry_run: bool) -> Result<()> {
    let task = app.terminal.task("pruning the cache", Size::UsuallyBrief);
    let mut entries = cache::prune(&app.cache()?, all, dry_run)?;
    drop(task);
    app.print(condensed(&entries))?;
    entries.retain(|entry| entry.state.as_deref() != Some(cache::IN_USE));
    let freed = if dry_run { "would be freed" } else { "freed" };
    app.terminal
        .note(&format!("{} {freed}", total_size(&entries)));
    Ok(())
}

fn forget(app: &App, release: &RuntimeSpec) -> Result<()> {
    ensure!(
        release.version.is_some() && release.mode.is_none(),
        usage("name one release, as NAME@VERSION")
    );
    let count = app.first_use()?.forget(&release.to_string())?;
    ensure!(
        count > 0,
        "no first-use digest of {release} is remembered; db/first-use.tsv in the home lists \
         those that are"
    );
    app.terminal.note(&format!(
        "forgot {} of {release}; its next download is taken on trust",
        words::count(count, "digest")
    ));
    Ok(())
}

impl Args {
    pub fn run(self, app: &App) -> Result<()> {
        match self.action {
            CacheAction::List => list(app),
            CacheAction::Verify => verify(app),
            CacheAction::Prune { all, dry_run } => prune(app, all, dry_run),
            CacheAction::Forget { release } => forget(app, &release),
        }
    }
}
