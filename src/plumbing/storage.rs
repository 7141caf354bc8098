//! Where reaperd keeps files, and how it writes them.

use std::{
    env, fs, io,
    io::{Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

pub const SERVICE_RUNTIME_FOLDER: &str = "/run/reaperd";

fn from_env(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|v| !v.is_empty()).map(Into::into)
}

/// The folder that systemd hands over, or else the user's own.
fn folder(systemd: &str, xdg: &str, under_home: &str) -> Option<PathBuf> {
    from_env(systemd).or_else(|| {
        let base = from_env(xdg).or_else(|| Some(env::home_dir()?.join(under_home)))?;
        Some(base.join("reaperd"))
    })
}

pub fn cache_folder() -> Option<PathBuf> {
    folder("CACHE_DIRECTORY", "XDG_CACHE_HOME", ".cache")
}

pub fn state_folder() -> Option<PathBuf> {
    folder("STATE_DIRECTORY", "XDG_STATE_HOME", ".local/state")
}

pub fn runtime_folder() -> Option<PathBuf> {
    folder("RUNTIME_DIRECTORY", "XDG_RUNTIME_DIR", ".local/state")
}

/// Readers and crashes see the old file or the new one, never a part.
pub fn write_atomically(path: &Path, contents: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o644)).tempfile_in(folder)?;
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    // Until the folder is written too, a power cut can take the new name away. Not every file system can.
    let _ = fs::File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

/// As [`read_text`], but refuses a pipe or a device, which might never answer.
pub fn read_plain_file(path: &Path, limit: u64) -> io::Result<String> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    read_text(path, limit)
}

/// Reads a text file of at most `limit` bytes.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    fs::File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(format!("it is over {limit} bytes long")));
    }
    let text = str::from_utf8(&bytes).map_err(|_| io::Error::other("it has another encoding; save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
