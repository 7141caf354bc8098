//! `reaperd generate`

use anyhow::{Context, Result};
use clap_complete::Shell;
use std::{fs, path::PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// Where the files go
    folder: PathBuf,
}

pub fn run(Args { folder }: Args, mut command: clap::Command) -> Result<()> {
    let mut write = || {
        fs::create_dir_all(&folder)?;
        for shell in [Shell::Bash, Shell::Fish, Shell::Zsh] {
            clap_complete::generate_to(shell, &mut command, "reaperd", &folder)?;
        }
        clap_mangen::generate_to(command.clone(), &folder)
    };
    write().with_context(|| format!("cannot write to {}", folder.display()))
}
