//! `wasmdig cache`.

use anyhow::{Result, ensure};

use super::{app::App, usage};
use crate::{
    commands::{cache, cache::Entry},
    model::{names::Named, selection::RuntimeSpec},
    report::{table::Table, words},
    sys::{cache::Bucket, progress::Progress},
};

/// List, verify or prune downloads, installs and builds
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wasmdig cache list\n  wasmdig cache verify\n  wasmdig cache prune --all"
)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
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
fn condensed(entries: &[Entry]) -> Table {
    let total = |alike: &[Entry]| match alike {
        [one] if one.kind == Bucket::Installs => one.clone(),
        _ => {
            let (name, size_bytes) = (
                words::count(alike.len(), "item"),
                alike.iter().map(|entry| entry.size_bytes).sum(),
            );
            Entry {
                name,
                size_bytes,
                path: alike[0].path.with_file_name(""),
                ..alike[0].clone()
            }
        }
    };
    let rows = entries
        .chunk_by(|a, b| a.kind != Bucket::Installs && (a.kind, &a.state) == (b.kind, &b.state))
        .map(total);
    Table::of(
        "kind, name, runtime, version, verified, size_bytes, state, path",
        rows,
    )
}

impl Args {
    pub fn run(self, app: &App) -> Result<()> {
        let cache = app.cache()?;
        let size = |entries: &[Entry]| {
            words::size(entries.iter().map(|entry| entry.size_bytes).sum::<u64>() as f64)
        };
        match self.action {
            Action::List => {
                let entries = cache::list(&cache, Bucket::ALL);
                app.print(condensed(&entries))?;
                app.terminal.note(&format!("{} in all", size(&entries)));
            }
            Action::Verify => {
                let mut entries = cache::list(&cache, &[Bucket::Downloads, Bucket::Installs]);
                entries
                    .iter_mut()
                    .for_each(|entry| entry.state = cache::damage(entry));
                let damaged = entries.iter().filter(|entry| entry.state.is_some()).count();
                entries
                    .iter_mut()
                    .filter(|entry| entry.state.is_none())
                    .for_each(|entry| entry.state = Some("ok".to_owned()));
                app.print(condensed(&entries))?;
                ensure!(
                    damaged == 0,
                    "{} damaged; `wasmdig cache prune` removes what is, and the next run fetches it again",
                    words::count(damaged, "item")
                );
            }
            Action::Prune { all, dry_run } => {
                let mut entries = cache::prune(&cache, all, dry_run)?;
                app.print(condensed(&entries))?;
                entries.retain(|entry| entry.state.as_deref() != Some(cache::IN_USE));
                app.terminal.note(&format!(
                    "{} {}",
                    size(&entries),
                    if dry_run { "would be freed" } else { "freed" }
                ));
            }
            Action::Forget { release } => {
                ensure!(
                    release.version.is_some() && release.mode.is_none(),
                    usage("name one release, as NAME@VERSION")
                );
                let count = app.first_use()?.forget(&release.to_string())?;
                ensure!(
                    count > 0,
                    "no first-use digest of {release} is remembered; db/first-use.tsv in the home lists those that are"
                );
                app.terminal.note(&format!(
                    "forgot {} of {release}; its next download is taken on trust",
                    words::count(count, "digest")
                ));
            }
        }
        Ok(())
    }
}
