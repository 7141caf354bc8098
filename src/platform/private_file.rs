//! Keeps other users out of a file before a secret is written to it.

use anyhow::{Context, Result, ensure};
use std::{
    fs::{File, Permissions},
    io,
    os::{
        fd::AsFd,
        unix::fs::{MetadataExt, PermissionsExt},
    },
};
use tracing::warn;

pub const MODE: u32 = 0o600;
const GROUP_AND_OTHERS: u32 = 0o077;
const OTHERS: u32 = 0o007;

/// Sets mode 0600 if others can open the file. A terminal or a pipe is left as it is.
pub fn make_private(file: &File, name: &str) -> Result<()> {
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.mode() & GROUP_AND_OTHERS != 0 {
        file.set_permissions(Permissions::from_mode(MODE)).context("other users can open it")?;
        ensure!(file.metadata()?.mode() & GROUP_AND_OTHERS == 0, "its file system cannot keep other users out of it");
        warn!("other users could open {name}, so its mode is now 0600");
    }
    Ok(())
}

/// Standard output without the standard library's buffer, which would never be wiped.
pub fn stdout() -> io::Result<File> {
    Ok(io::stdout().as_fd().try_clone_to_owned()?.into())
}

pub fn make_stdout_private() -> Result<()> {
    make_private(&stdout()?, "the file on standard output")
        .context("the file on standard output cannot be made private, so create it with `umask 077`")
}

/// As [`make_stdout_private`], but keeps a file that is shared only with a chosen group, as the service's config is.
pub fn protect_config_on_stdout() -> Result<()> {
    let metadata = stdout()?.metadata()?;
    if metadata.mode() & OTHERS == 0 && metadata.gid() != nix::unistd::getegid().as_raw() {
        Ok(())
    } else {
        make_stdout_private()
    }
}
