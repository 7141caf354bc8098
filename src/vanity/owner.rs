//! The owner's side of a split search: making a key pair, and joining it with the partial key that comes back.

use super::{
    keys::{CURVE, fresh_key, leaving_no_trace},
    outlet::{Found, Outlet},
    split,
};
use crate::plumbing::storage;
use anyhow::{Context, Result, bail, ensure};
use bitcoin::{Address, PrivateKey, address::NetworkUnchecked, secp256k1::SecretKey};
use secrecy::zeroize::Zeroizing;
use std::{
    fs::File,
    path::{Path, PathBuf},
};
use tracing::warn;

const MOST_BYTES: u64 = 64 << 10;
/// No key or address that we make is longer, and decoding takes quadratic time.
const LONGEST_WORD: usize = 52;

pub fn new_owner_key(mut outlet: Outlet) -> Result<()> {
    leaving_no_trace(|| {
        let key = fresh_key()?;
        outlet.add_pair(key, key.public_key(&CURVE))?;
        outlet.save()
    })
}

/// The keys and addresses in a file are known by their checksums, so any labels or JSON around them will do.
struct Paper {
    path: PathBuf,
    text: Zeroizing<String>,
}

fn key_in(word: &str) -> Option<SecretKey> {
    PrivateKey::from_wif(word).ok().map(|key| key.inner)
}

impl Paper {
    fn read(path: &Path) -> Result<Self> {
        let text = storage::read_text(path, MOST_BYTES).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { path: path.into(), text: text.into() })
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| word.len() <= LONGEST_WORD)
    }

    fn addresses(&self) -> impl Iterator<Item = String> {
        self.words()
            .filter_map(|word| Some(word.parse::<Address<NetworkUnchecked>>().ok()?.assume_checked().to_string()))
    }

    /// The same one may stand there several times.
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
}

/// An owner's key file, and the searcher's answer.
pub struct Combination {
    owner: Paper,
    partial: Paper,
    address: String,
}

impl Combination {
    /// Refuses a pair that does not give its address, and an owner's key that has made another address.
    pub fn read(owner: &Path, partial: &Path) -> Result<Self> {
        let (owner, partial) = (Paper::read(owner)?, Paper::read(partial)?);
        ensure!(
            !owner.words().any(|word| word == "PartialPriv" || word == "partial"),
            "the owner's file comes first, and the partial key second"
        );
        let address = partial.only(partial.addresses(), "address")?;
        if let Some(used) = owner.addresses().find(|used| *used != address) {
            bail!(
                "the key in {} has already made {used}, and with a second address either key would give away the \
                 other; make a new one with `reaperd vanity-key new`",
                owner.path.display()
            );
        }
        let combination = Self { owner, partial, address };
        leaving_no_trace(|| combination.found().map(drop))?;
        Ok(combination)
    }

    fn found(&self) -> Result<Found<'_>> {
        let Self { owner, partial, address } = self;
        let (kind, key) = split::combine(owner.key()?, partial.key()?, address).with_context(|| {
            format!("the two keys do not give {address}; the search was made for another public key, or it went wrong")
        })?;
        Ok(Found { prefix: None, kind, address, key, is_partial: false })
    }

    pub fn write(self, mut outlet: Outlet) -> Result<()> {
        let name = self.owner.path.display();
        if !self.owner.path.is_file() {
            warn!("{name} is not a plain file, so its key cannot be marked as used; never use it for another address");
        } else if self.owner.addresses().next().is_none() {
            self.mark_as_used()
                .with_context(|| format!("cannot mark the key in {name} as used; make that file writable"))?;
        }
        leaving_no_trace(|| {
            outlet.add(&self.found()?)?;
            outlet.save()
        })
    }

    fn mark_as_used(&self) -> Result<()> {
        let file = File::options().read(true).append(true).open(&self.owner.path)?;
        storage::append_lines(&file, format!("Used : {}\n", self.address).as_bytes())?;
        Ok(file.sync_all()?)
    }
}
