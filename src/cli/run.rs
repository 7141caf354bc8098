//! `reaperd run`

use crate::{config::Config, daemon, daemon::Options};
use anyhow::Result;
use std::path::PathBuf;

pub async fn run(path: PathBuf) -> Result<()> {
    daemon::run(Config::load(&path)?, Options { config_path: Some(path), mine_for: None }).await
}
