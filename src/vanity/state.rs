//! What the vanity commands keep in the state folder: keys that could not be written, and which owners' keys are used.

use crate::platform::storage;
use anyhow::{Context, Result};
use bitcoin::secp256k1::PublicKey;
use sha2::{Digest, Sha256};
use std::{io::ErrorKind, path::PathBuf};

const MAX_MARK_BYTES: u64 = 256;

fn folder() -> Result<PathBuf> {
    Ok(storage::state_folder().context("there is no state folder; set STATE_DIRECTORY")?.join("vanity"))
}

/// Returns the new file.
pub fn save_keys(keys: &[u8]) -> Result<PathBuf> {
    let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    let path = folder()?.join(format!("keys-{time}-{}.txt", std::process::id()));
    storage::create_private(&path, keys).with_context(|| format!("cannot write {}", path.display())).map(|()| path)
}

/// Marks an owner's key as used for this address, unless it has a mark. Returns the address that its mark names.
pub fn mark_as_used(owner: PublicKey, address: &str) -> Result<String> {
    let path = folder()?.join(format!("used-{}", hex::encode(Sha256::digest(owner.serialize()))));
    let marked = match storage::create_private(&path, format!("{address}\n").as_bytes()) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => storage::read_plain_file(&path, MAX_MARK_BYTES),
        created => created.map(|()| address.into()),
    };
    let used =
        marked.with_context(|| format!("cannot mark the key as used in {}; set STATE_DIRECTORY", path.display()))?;
    Ok(used.trim().into())
}
