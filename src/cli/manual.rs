//! `wasmdig completions` and `wasmdig man`.

use std::{io::Write, path::PathBuf};

use anyhow::Result;
use clap::CommandFactory;

use super::Cli;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wasmdig completions bash > wasmdig.bash")]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        // The generator panics if its reader goes away, so it writes to memory.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "wasmdig", &mut script);
        Ok(std::io::stdout().write_all(&script)?)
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
    pub fn run(self) -> Result<()> {
        let Some(folder) = self.dir else {
            return Ok(clap_mangen::Man::new(Cli::command()).render(&mut std::io::stdout())?);
        };
        fs_err::create_dir_all(&folder)?;
        Ok(clap_mangen::generate_to(Cli::command(), folder)?)
    }
}
