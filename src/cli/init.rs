//! `reaperd init`

use super::{output::say, pool_flags::PoolFlags};
use crate::platform::private_file;
use anyhow::{Context, Result, anyhow, ensure};
use std::{
    fs::File,
    io::{ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::{self, Path, PathBuf},
};

#[derive(clap::Args)]
pub struct Args {
    /// The file to create, or - for standard output
    #[arg(default_value = "reaperd.toml")]
    file: PathBuf,
    /// The file to create, given as a flag
    #[arg(long, short, value_name = "FILE", conflicts_with = "file")]
    config: Option<PathBuf>,
    /// Do the GIMPS work in this folder. If a pool is named too, that work gets the cards whenever the pool has none
    #[arg(long, value_name = "DIR")]
    gimps: Option<PathBuf>,
    #[command(flatten)]
    flags: PoolFlags,
}

/// In a config, a relative path would start from the config's own folder.
fn absolute_folder(folder: &Path) -> Result<String> {
    ensure!(!folder.is_file(), "{} is a file; name the folder that holds it", folder.display());
    let path = path::absolute(folder).with_context(|| format!("cannot find the folder \"{}\"", folder.display()))?;
    Ok(path.to_str().context("the folder's path is not UTF-8, which a config cannot hold")?.into())
}

pub fn run(args: Args) -> Result<()> {
    let path = args.config.unwrap_or(args.file);
    let names_work = args.flags.names_a_pool() || args.gimps.is_some();
    let flags = if names_work { args.flags } else { args.flags.with_demo_pool() };
    let text = flags.draft(args.gimps.as_deref().map(absolute_folder).transpose()?)?.0.commented();
    if path == Path::new("-") {
        private_file::protect_config_on_stdout()?;
        return say!("{}", text.trim_end());
    }
    // The file may hold a password, so only its owner may read it.
    let file = File::options().write(true).create_new(true).mode(private_file::MODE).open(&path);
    let shown = path.display();
    file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => anyhow!("{shown} exists already, and is left as it is; name another file"),
        _ => anyhow!("cannot write {shown}: {error}"),
    })?;
    let pool = if names_work { "" } else { ", which mines at `reaperd demo-pool` until you name your own pool" };
    say!("wrote {shown}{pool}; start it with `reaperd run {shown}`")
}
