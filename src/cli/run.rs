//! `reaperd run`, which is also what reaperd does when it is given flags and no command.

use super::{
    output::seconds,
    pool_flags::{BareFile, ConfigChoice},
};
use crate::{
    daemon::{self, Limits},
    mining::shares::Quota,
};
use anyhow::Result;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub file: BareFile,
    #[command(flatten)]
    pub flags: Flags,
}

#[derive(clap::Args)]
pub struct Flags {
    /// Stop after this many seconds
    #[arg(long, value_name = "N", value_parser = seconds)]
    seconds: Option<Duration>,
    /// Stop once this many shares are accepted
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    shares: Option<u64>,
    /// Stop once this many blocks are accepted
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    blocks: Option<u64>,
    #[command(flatten)]
    config: ConfigChoice,
}

impl Args {
    pub fn has_a_config_file(&self) -> bool {
        self.flags.config.is_a_file()
    }
}

pub async fn run(Args { file, flags: Flags { seconds, shares, blocks, config } }: Args) -> Result<()> {
    let (config, origin) = config.load(file)?;
    daemon::run(config, origin, Limits { running: seconds, mining: None, quota: Quota { shares, blocks } }).await
}
