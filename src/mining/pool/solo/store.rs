//! Blocks on disk. Everything here may block.
//!
//! A node's folder holds `<id>.hex` until the node has judged the block, beside it `<id>.workid` if the
//! template had one, and `<id>.rejected` for the last few that the node refused.

use super::block::Block;
use crate::{mining::pool::PoolConfig, platform::storage};
use blake2::{Blake2s256, Digest};
use std::{
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};
use url::Url;

const MAX_FILE_BYTES: u64 = 64 << 20;
const KEPT_REJECTS: usize = 8;

pub fn root() -> PathBuf {
    storage::state_folder().unwrap_or_default().join("blocks")
}

/// One for each node, so that a block never goes to another chain. The URL's path is there as a digest,
/// because it may hold a key. Behind a proxy, the same URL may be another machine.
pub fn folder(PoolConfig { url, proxy, .. }: &PoolConfig) -> PathBuf {
    let place = format!(
        "{} {}:{} {}?{}",
        proxy.as_ref().map_or("", |proxy| &proxy.address),
        url.host_str().unwrap_or_default(),
        url.port_or_known_default().unwrap_or_default(),
        url.path().trim_end_matches('/'),
        url.query().unwrap_or_default()
    );
    root().join(format!("{}-{}", host_and_port(url), hex::encode(&Blake2s256::digest(place)[..6])))
}

/// Where earlier releases kept the blocks of every node on this host and port. It is only read.
pub fn shared_folder(url: &Url) -> PathBuf {
    root().join(host_and_port(url))
}

fn host_and_port(url: &Url) -> String {
    url.authority().replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-")
}

pub fn save(path: &Path, block: &Block) -> io::Result<()> {
    if let Some(work_id) = &block.work_id {
        storage::write_atomically(&path.with_extension("workid"), work_id.as_bytes())?;
    }
    storage::write_atomically(path, &block.hex)
}

pub fn load(path: &Path) -> io::Result<Block> {
    let work_id = match storage::read_plain_file(&path.with_extension("workid"), MAX_FILE_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        result => Some(result?),
    };
    let hex = storage::read_plain_file(path, MAX_FILE_BYTES)?;
    Block::from_hex(hex.trim(), work_id).ok_or_else(|| io::Error::other("it does not hold a block as hex"))
}

/// The blocks that await a verdict, oldest first.
pub fn undelivered(folder: &Path) -> io::Result<Vec<PathBuf>> {
    files_ending_in(folder, "hex")
}

fn files_ending_in(folder: &Path, ending: &str) -> io::Result<Vec<PathBuf>> {
    let files = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        result => result?.flatten().map(|file| file.path()),
    };
    let mut files = Vec::from_iter(files.filter(|path| path.extension() == Some(ending.as_ref())));
    files.sort_by_cached_key(|path| fs::metadata(path).and_then(|file| file.modified()).ok());
    Ok(files)
}

/// If this fails, the block is sent once more at the next start, which does no harm.
pub fn remove_judged(path: &Path, is_rejected: bool) {
    let removed = if is_rejected { fs::rename(path, path.with_extension("rejected")) } else { fs::remove_file(path) };
    if removed.is_ok() {
        let _ = fs::remove_file(path.with_extension("workid"));
    }
}

pub fn drop_old_rejects(folder: &Path) {
    for path in files_ending_in(folder, "rejected").unwrap_or_default().iter().rev().skip(KEPT_REJECTS) {
        let _ = fs::remove_file(path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    fn folder_of(url: &str, more: &str) -> PathBuf {
        let text = format!("[[pool]]\nurl = '{url}'\nalgorithm = 'scrypt'\nuser = 'a'\npayout_address = 'a'\n{more}");
        folder(&Config::parse(Path::new(""), &text).unwrap().tasks[0].pools()[0])
    }

    #[test]
    fn each_node_has_its_own_folder_and_keeps_it() {
        let own = folder_of("http://node.test/a", "");
        assert_eq!(own.file_name().unwrap(), "node.test-59ba5f9cf9e0");
        assert_eq!(folder_of("http://NODE.test:80/a/", "password = 'changed'"), own);
        for (url, more) in [
            ("http://node.test/b", ""),
            ("http://node.test/a?chain=b", ""),
            ("https://node.test/a", ""),
            ("http://node.test/a", "proxy = 'socks5://127.0.0.1:1080'"),
        ] {
            assert_ne!(folder_of(url, more), own, "{url} {more}");
        }
    }
}
