//! `reaperd import`

use super::output::say;
use crate::{config::reaper_import, platform::private_file};
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// Reaper's config, usually reaper.conf
    file: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    let import = reaper_import::import(&args.file)?;
    private_file::protect_config_on_stdout()?;
    for note in import.notes {
        tracing::warn!("{note}");
    }
    say!("{}", import.toml.trim_end())
}
