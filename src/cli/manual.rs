//! `wasmdig completions` and `wasmdig man`.

use std::path::PathBuf;

use anyhow::Result;
use clap::CommandFactory;

use super::{Cli, app::App};

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wasmdig completions bash > wasmdig.bash")]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self, app: &App) -> Result<()> {
        // The generator panics if its reader goes away, so it writes to memory.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "wasmdig", &mut script);
        app.write_stdout(|out| Ok(out.write_all(&script)?))
    }
}

/// Print the man page, or write a page per command
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wasmdig man > wasmdig.1\n  wasmdig man --dir man/man1")]
pub struct Man {
    /// Write all the pages into this folder
    #[arg(long)]
    dir: Option<PathBuf>,
}

impl Man {
    pub fn run(self, app: &App) -> Result<()> {
        let Some(folder) = self.dir else {
            let page = clap_mangen::Man::new(Cli::command());
            return app.write_stdout(|out| Ok(page.render(out)?));
        };
        fs_err::create_dir_all(&folder)?;
        Ok(clap_mangen::generate_to(Cli::command(), folder)?)
    }
}
