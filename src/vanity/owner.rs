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
    io::Write,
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
        outlet.save()?;
        outlet.announce()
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
    fn read(path: &Path, role: &str) -> Result<Self> {
        // Such a name is not quoted, since it may be a key with a typo.
        let name = path.to_string_lossy();
        ensure!(
            path.exists() || name.split(|c: char| !c.is_ascii_alphanumeric()).all(|word| word.len() < 45),
            "give {role} in a file; other users can read a command line, and the shell's history keeps it"
        );
        let text = storage::read_text(path, MOST_BYTES).with_context(|| format!("cannot read {name}"))?;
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
        let (owner, partial) = (Paper::read(owner, "the owner's key")?, Paper::read(partial, "the partial key")?);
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
        if self.owner.addresses().next().is_none()
            && let Err(problem) = self.mark_as_used()
        {
            let name = self.owner.path.display();
            warn!("cannot note in {name} that its key is used ({problem}); never use that key for another address");
        }
        leaving_no_trace(|| {
            outlet.add(&self.found()?)?;
            outlet.save()?;
            outlet.announce()
        })
    }

    fn mark_as_used(&self) -> Result<()> {
        ensure!(self.owner.path.is_file(), "it is not a plain file");
        let mut file = File::options().append(true).open(&self.owner.path)?;
        let start = if self.owner.text.ends_with('\n') { "" } else { "\n" };
        file.write_all(format!("{start}Used : {}\n", self.address).as_bytes())?;
        Ok(file.sync_all()?)
    }
}
