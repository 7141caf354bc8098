//! The owner's side of a split search: making a key pair, and joining it with the partial key that comes back.

use super::{
    address::Kind,
    key_writer::{Found, KeyWriter},
    keys::{CURVE, fresh_key, with_stack_wiped},
    split, state,
};
use crate::platform::storage;
use anyhow::{Context, Result, bail, ensure};
use bitcoin::{
    Address, PrivateKey,
    address::NetworkUnchecked,
    secp256k1::{PublicKey, SecretKey},
};
use std::{
    fs::File,
    path::{Path, PathBuf},
};
use zeroize::Zeroizing;

const MAX_BYTES: u64 = 64 << 10;
/// No key or address that we make is longer, and decoding takes quadratic time.
const MAX_WORD: usize = 52;

pub fn new_owner_key(mut writer: KeyWriter) -> Result<()> {
    with_stack_wiped(|| {
        let key = fresh_key()?;
        writer.add_pair(key, key.public_key(&CURVE))?;
        writer.save()
    })
}

/// The keys and addresses in a file are known by their checksums, so any labels or JSON around them will do.
struct KeyFile {
    path: PathBuf,
    text: Zeroizing<String>,
}

fn key_in(word: &str) -> Option<SecretKey> {
    PrivateKey::from_wif(word).ok().map(|key| key.inner)
}

impl KeyFile {
    fn read(path: &Path) -> Result<Self> {
        let text = storage::read_text(path, MAX_BYTES).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { path: path.into(), text: text.into() })
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| word.len() <= MAX_WORD)
    }

    fn addresses(&self) -> impl Iterator<Item = String> {
        self.words()
            .filter_map(|word| Some(word.parse::<Address<NetworkUnchecked>>().ok()?.assume_checked().to_string()))
    }

    /// The one distinct value in `all`, which may occur several times.
    fn only<T: PartialEq>(&self, mut all: impl Iterator<Item = T>, what: &str) -> Result<T> {
        let name = self.path.display();
        let Some(first) = all.next() else { bail!("{name} holds no valid {what}; look for a typo or a cut line") };
        ensure!(
            all.all(|other| other == first),
            "{name} holds more than one {what}; keep one only, because an owner's key may make just one address"
        );
        Ok(first)
    }

    fn key(&self) -> Result<SecretKey> {
        self.only(self.words().filter_map(key_in), "key in WIF")
    }

    /// Whether an owner's file is marked as used for this address. A mark for another is an error.
    fn is_marked_for(&self, address: &str, owner: &PublicKey) -> Result<bool, AlreadyUsed> {
        // Some programs write a new key's own address beside it.
        let own = Kind::ALL.map(|kind| kind.address(owner));
        let marks = Vec::from_iter(self.addresses().filter(|mark| !own.contains(mark)));
        match marks.iter().find(|mark| *mark != address) {
            Some(other) => Err(AlreadyUsed { path: self.path.clone(), address: other.clone() }),
            None => Ok(!marks.is_empty()),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the key in {} has already made {address}, and with a second address either key would give away the other; \
     make a new one with `reaperd vanity-key new`",
    path.display()
)]
pub struct AlreadyUsed {
    path: PathBuf,
    address: String,
}

/// An owner's key file, and the searcher's answer.
pub struct Combination {
    owner: KeyFile,
    public_key: PublicKey,
    partial: KeyFile,
    address: String,
}

impl Combination {
    /// Refuses a pair that does not give its address, and an owner's key that has made another address.
    pub fn read(owner: &Path, partial: &Path) -> Result<Self> {
        let (owner, partial) = (KeyFile::read(owner)?, KeyFile::read(partial)?);
        ensure!(
            !owner.words().any(|word| word == "PartialPriv" || word == "partial"),
            "the owner's file comes first, and the partial key second"
        );
        let address = partial.only(partial.addresses(), "address")?;
        let public_key = with_stack_wiped(|| owner.key().map(|key| key.public_key(&CURVE)))?;
        // The file may have been marked on another machine, and its copies here must be refused too.
        owner
            .is_marked_for(&address, &public_key)
            .inspect_err(|used| drop(state::mark_as_used(public_key, &used.address)))?;
        let combination = Self { owner, public_key, partial, address };
        with_stack_wiped(|| combination.found().map(drop))?;
        Ok(combination)
    }

    fn found(&self) -> Result<Found<'_>> {
        let Self { owner, partial, address, .. } = self;
        let (kind, key) = split::combine(owner.key()?, partial.key()?, address).with_context(|| {
            format!("the two keys do not give {address}; the search was made for another public key, or it went wrong")
        })?;
        Ok(Found { prefix: None, kind, address, key, is_partial: false })
    }

    pub fn write(self, mut writer: KeyWriter) -> Result<()> {
        self.mark_as_used()?;
        with_stack_wiped(|| {
            writer.add(&self.found()?)?;
            writer.save()
        })
    }

    /// The mark in the file goes with it to other machines, and the one in the state folder covers copies and pipes.
    fn mark_as_used(&self) -> Result<()> {
        let Self { owner, public_key, address, .. } = self;
        let unwritable = || format!("cannot mark the key in {} as used; make that file writable", owner.path.display());
        let mut unmarked = None;
        if owner.path.is_file() && !owner.is_marked_for(address, public_key)? {
            let file = File::options().read(true).append(true).open(&owner.path).with_context(unwritable)?;
            file.lock().with_context(unwritable)?;
            // Another `combine` may have come first, while this one waited for its input.
            unmarked = (!KeyFile::read(&owner.path)?.is_marked_for(address, public_key)?).then_some(file);
        }
        let used_for = state::mark_as_used(*public_key, address)?;
        ensure!(used_for == *address, AlreadyUsed { path: owner.path.clone(), address: used_for });
        let mark = |file: File| {
            storage::append_lines(&file, format!("Used : {address}\n").as_bytes()).and_then(|()| file.sync_all())
        };
        unmarked.map_or(Ok(()), mark).with_context(unwritable)
    }
}
