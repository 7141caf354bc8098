//! Compiled programs on disk. Drivers crash on damaged binaries, so each file has a checksum.

use crate::platform::storage;
use blake2::{Blake2s256, Digest};
use std::{
    fs,
    path::{Path, PathBuf},
};

const MAX_FILES: usize = 128;

pub struct Entry {
    path: PathBuf,
    key: [u8; 32],
}

impl Entry {
    /// `identity` is everything that the binary depends on.
    pub fn new(folder: &Path, identity: &[&str]) -> Self {
        let key: [u8; 32] = Blake2s256::digest(identity.join("\0")).into();
        let path = folder.join("kernels").join(hex::encode(key) + ".bin");
        Self { path, key }
    }

    fn checksum(&self, binary: &[u8]) -> [u8; 32] {
        Blake2s256::new().chain_update(self.key).chain_update(binary).finalize().into()
    }

    pub fn load(&self) -> Option<Vec<u8>> {
        let file = fs::read(&self.path).ok()?;
        match file.split_first_chunk() {
            Some((checksum, binary)) if *checksum == self.checksum(binary) => Some(binary.to_vec()),
            _ => {
                tracing::warn!("{} is damaged; building the kernel again", self.path.display());
                None
            }
        }
    }

    pub fn store(&self, binary: &[u8]) {
        let contents = [&self.checksum(binary), binary].concat();
        match storage::write_atomically(&self.path, &contents) {
            Ok(()) => self.drop_oldest(),
            Err(error) => tracing::warn!(
                "cannot write {} ({}); the kernel will be built again at the next start. Under \
                 systemd, check CacheDirectory=",
                self.path.display(),
                error.kind()
            ),
        }
    }

    /// Every driver update leaves binaries behind that nothing asks for again.
    fn drop_oldest(&self) {
        let folder = self.path.parent().and_then(|folder| fs::read_dir(folder).ok());
        let files = folder.into_iter().flatten().flatten();
        let mut files: Vec<_> =
            files.filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file.path()))).collect();
        files.sort_unstable();
        for (_, path) in files.iter().rev().skip(MAX_FILES) {
            let _ = fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_intact_file_for_the_same_identity_loads() {
        let folder = tempfile::tempdir().unwrap();
        let entry = Entry::new(folder.path(), &["source", "driver 1"]);
        entry.store(b"machine code");
        assert_eq!(entry.load().unwrap(), b"machine code");

        let other = Entry::new(folder.path(), &["source", "driver 2"]);
        assert_eq!(other.load(), None);
        fs::copy(&entry.path, &other.path).unwrap();
        assert_eq!(other.load(), None);

        let intact = fs::read(&entry.path).unwrap();
        for at in 0..intact.len() {
            let mut flipped = intact.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped[..], &intact[..at]] {
                fs::write(&entry.path, damaged).unwrap();
                assert_eq!(entry.load(), None);
            }
        }
    }

    #[test]
    fn the_cache_stays_bounded() {
        let folder = tempfile::tempdir().unwrap();
        for i in 0..MAX_FILES + 3 {
            Entry::new(folder.path(), &[&i.to_string()]).store(b"code");
        }
        assert_eq!(fs::read_dir(folder.path().join("kernels")).unwrap().count(), MAX_FILES);
    }
}
