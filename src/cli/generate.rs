//! `reaperd generate`

use anyhow::{Context, Result};
use clap_complete::Shell;
use std::{fs, io, path::PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// Where the files go
    folder: PathBuf,
}

pub fn run(Args { folder }: Args, mut command: clap::Command) -> Result<()> {
    let mut write = || {
        fs::create_dir_all(&folder)?;
        // Completions add `help` under every subcommand, so the pages come first.
        clap_mangen::generate_to(command.clone(), &folder)?;
        for shell in [Shell::Bash, Shell::Fish, Shell::Zsh] {
            clap_complete::generate_to(shell, &mut command, "reaperd", &folder)?;
        }
        io::Result::Ok(())
    };
    write().with_context(|| format!("cannot write to {}", folder.display()))
}
