//! Where keys go: to a private file, or else to standard output. No other code writes one.

use super::address::Kind;
use crate::{log, plumbing::storage};
use anyhow::{Context, Result, ensure};
use bitcoin::{
    base58,
    secp256k1::{PublicKey, SecretKey},
};
use secrecy::zeroize::{Zeroize, Zeroizing};
use std::{
    fmt,
    fs::{File, Metadata, Permissions},
    io,
    io::{IsTerminal, Write},
    mem,
    os::{
        fd::AsFd,
        unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt},
    },
    path::{Path, PathBuf},
};
use tracing::warn;

const MAIN_NETWORK: u8 = 0x80;
const PRIVATE: u32 = 0o600;
const OTHERS: u32 = 0o077;
const BUFFER_BYTES: usize = 256 << 10;
const LONGEST_ENTRY: usize = 512;

pub struct Found<'a> {
    pub prefix: Option<&'a str>,
    pub kind: Kind,
    pub address: &'a str,
    pub key: SecretKey,
    pub is_partial: bool,
}

pub struct Outlet {
    path: Option<PathBuf>,
    /// Without the standard library's buffer, which nobody would wipe.
    stdout: File,
    is_json: bool,
    secrets: Zeroizing<Vec<u8>>,
    /// For standard output, once the secrets are safe in the file.
    notices: Vec<u8>,
    has_lost_its_reader: bool,
}

/// It is opened anew for each save, so that a key never goes to a file that was deleted meanwhile.
fn open_private(path: &Path) -> Result<File> {
    let file = File::options().read(true).append(true).create(true).mode(PRIVATE).open(path)?;
    let facts = file.metadata()?;
    ensure!(facts.is_file(), "it is not a plain file");
    ensure!(facts.uid() == nix::unistd::geteuid().as_raw(), "it belongs to another user, who could read the keys");
    if facts.mode() & OTHERS != 0 {
        file.set_permissions(Permissions::from_mode(PRIVATE)).context("other users can open it")?;
        ensure!(file.metadata()?.mode() & OTHERS == 0, "its file system cannot keep other users out of it");
        warn!("other users could open {}, so its mode is now 0600", path.display());
    }
    Ok(file)
}

fn is_same_file(file: &File, path: &Path) -> bool {
    let identity = |facts: Metadata| (facts.dev(), facts.ino());
    file.metadata().is_ok_and(|facts| path.metadata().map(identity).ok() == Some(identity(facts)))
}

fn check_file(path: &Path) -> Result<()> {
    open_private(path)?;
    for stream in [io::stdout().as_fd(), io::stderr().as_fd()] {
        ensure!(
            !is_same_file(&stream.try_clone_to_owned()?.into(), path),
            "standard output or standard error goes there too, and would overwrite them"
        );
    }
    Ok(())
}

fn check_stdout(stdout: &File) -> Result<()> {
    ensure!(!log::is_journal(stdout), "standard output is the journal, which must not hold keys; use --output");
    // A closed stream has become /dev/null by now.
    ensure!(
        !is_same_file(stdout, "/dev/null".as_ref()),
        "standard output leads nowhere, so keys would be lost; use --output"
    );
    if stdout.metadata().is_ok_and(|facts| facts.is_file() && facts.mode() & OTHERS != 0) {
        warn!("the keys go to a file that other users can open; --output would keep it private");
    }
    Ok(())
}

/// A pipe that blocks must not hold up the progress bar, and with it the thread that obeys a stop.
fn print(mut stdout: &File, bytes: &[u8]) -> io::Result<()> {
    if stdout.is_terminal() { log::above_the_bar(|| stdout.write_all(bytes)) } else { stdout.write_all(bytes) }
}

fn append(path: &Path, bytes: &[u8]) -> Result<()> {
    let file = open_private(path)?;
    storage::append_lines(&file, bytes)?;
    file.sync_all()?;
    storage::sync_folder_of(path);
    Ok(())
}

impl Outlet {
    /// Fails if a key would have nowhere to go.
    pub fn open(path: Option<&Path>, is_json: bool) -> Result<Self> {
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        match path {
            Some(path) => check_file(path).with_context(|| format!("cannot write keys to {}", path.display()))?,
            None => check_stdout(&stdout)?,
        }
        let secrets = Vec::with_capacity(BUFFER_BYTES).into();
        Ok(Self {
            path: path.map(Into::into),
            stdout,
            is_json,
            secrets,
            notices: Vec::new(),
            has_lost_its_reader: false,
        })
    }

    pub fn has_file(&self) -> bool {
        self.path.is_some()
    }

    /// It must be saved before anything more is added.
    pub fn is_full(&self) -> bool {
        self.secrets.len() + LONGEST_ENTRY > BUFFER_BYTES
    }

    /// Call it inside `leaving_no_trace`. No value needs escaping: a prefix has only letters, digits, `?` and `*`.
    pub fn add(&mut self, &Found { prefix, kind, address, key, is_partial }: &Found) -> io::Result<()> {
        let (label, compressed) = (kind.label(), kind != Kind::Uncompressed);
        let (wif, digits) = (Wif { key, compressed }, Digits(key));
        let secrets = &mut *self.secrets;
        if self.is_json {
            let prefix = serde_json::to_string(&prefix)?;
            let public =
                format!(r#"{{"prefix":{prefix},"kind":"{label}","compressed":{compressed},"address":"{address}""#);
            writeln!(self.notices, "{public}}}")?;
            match is_partial {
                true => writeln!(secrets, r#"{public},"partial_wif":"{wif}"}}"#),
                false => writeln!(secrets, r#"{public},"wif":"{wif}","hex":"{digits}"}}"#),
            }
        } else {
            writeln!(self.notices, "PubAddress: {address}")?;
            match is_partial {
                true => writeln!(secrets, "PubAddress: {address}\nPartialPriv: {wif}"),
                false => writeln!(secrets, "PubAddress: {address}\nPriv (WIF): {label}:{wif}\nPriv (HEX): 0x{digits}"),
            }
        }
    }

    /// An owner's key for a split search. Call it inside `leaving_no_trace`.
    pub fn add_pair(&mut self, key: SecretKey, public: PublicKey) -> io::Result<()> {
        let (wif, public) = (Wif { key, compressed: true }, hex::encode_upper(public.serialize()));
        if self.is_json {
            writeln!(self.notices, r#"{{"public_key":"{public}"}}"#)?;
            writeln!(self.secrets, r#"{{"public_key":"{public}","wif":"{wif}"}}"#)
        } else {
            writeln!(self.notices, "Pub  : {public}")?;
            writeln!(self.secrets, "Priv : {wif}\nPub  : {public}")
        }
    }

    /// Writes the keys that were added, and wipes them. After an error they are kept for another try. A file is synced
    /// before standard output hears of it.
    pub fn save(&mut self) -> Result<()> {
        match &self.path {
            _ if self.secrets.is_empty() => return Ok(()),
            Some(path) => append(path, &self.secrets).with_context(|| format!("cannot write to {}", path.display()))?,
            None => {
                self.notices.clear();
                print(&self.stdout, &self.secrets).context("cannot write to standard output")?;
            }
        }
        self.secrets[..].zeroize();
        self.secrets.clear();
        if let Err(problem) = print(&self.stdout, &mem::take(&mut self.notices))
            && !mem::replace(&mut self.has_lost_its_reader, true)
        {
            warn!("cannot write to standard output ({problem}); the results still go to their file");
        }
        Ok(())
    }
}

/// The library's own type for this would leave the text on the heap.
struct Wif {
    key: SecretKey,
    compressed: bool,
}

impl fmt::Display for Wif {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut bytes = [MAIN_NETWORK; 34];
        bytes[1..33].copy_from_slice(&self.key.secret_bytes());
        bytes[33] = 1;
        base58::encode_check_to_fmt(f, &bytes[..33 + usize::from(self.compressed)])
    }
}

struct Digits(SecretKey);

impl fmt::Display for Digits {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.secret_bytes().iter().try_for_each(|byte| write!(f, "{byte:02X}"))
    }
}
