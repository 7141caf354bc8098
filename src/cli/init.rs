//! `reaperd init`

use super::{output::say, pool_flags::PoolFlags};
use crate::platform::private_file;
use anyhow::{Result, anyhow};
use std::{
    fs::File,
    io::{ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

#[derive(clap::Args)]
pub struct Args {
    /// The file to create, or - for standard output
    #[arg(default_value = "reaperd.toml")]
    file: PathBuf,
    /// The file to create, given as a flag
    #[arg(long, short, value_name = "FILE", conflicts_with = "file")]
    config: Option<PathBuf>,
    #[command(flatten)]
    flags: PoolFlags,
}

pub fn run(args: Args) -> Result<()> {
    let path = args.config.unwrap_or(args.file);
    let names_a_pool = args.flags.names_a_pool();
    let text = args.flags.or_demo_pool().draft()?.0.commented();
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
    let pool = if names_a_pool { "" } else { ", which mines at `reaperd demo-pool` until you name your own pool" };
    say!("wrote {shown}{pool}; start it with `reaperd run {shown}`")
}
