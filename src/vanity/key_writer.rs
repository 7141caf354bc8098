//! Where keys go: to a private file, or else to standard output. If that fails, they are rescued to the state folder.

use super::{
    address::Kind,
    key_formats::{Descriptor, HexKey, Wif},
    state,
};
use crate::{
    log,
    platform::{private_file, storage},
};
use anyhow::{Context, Result, ensure};
use bitcoin::secp256k1::{PublicKey, SecretKey};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use parking_lot::{Mutex, RwLock};
use std::{
    fs::{self, File},
    io::{self, IsTerminal, Write},
    mem,
    os::{
        fd::AsFd,
        unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
    sync::Arc,
};
use tracing::warn;
use zeroize::{Zeroize, Zeroizing};

const BUFFER_BYTES: usize = 256 << 10;
const MAX_ENTRY: usize = 1024;
pub const NO_READER: &str = "standard output is a pipe that nobody reads";

pub struct Found<'a> {
    pub prefix: Option<&'a str>,
    pub kind: Kind,
    pub address: &'a str,
    pub key: SecretKey,
    pub is_partial: bool,
}

pub struct KeyWriter {
    path: Option<PathBuf>,
    stdout: File,
    is_json: bool,
    pub(super) unsaved: Arc<Unsaved>,
    /// For standard output, once the secrets are safe in the file.
    notices: Vec<u8>,
    has_lost_its_reader: bool,
}

/// The keys that are not written yet. Another thread can still rescue them while a write is stuck.
pub struct Unsaved {
    secrets: RwLock<Zeroizing<Vec<u8>>>,
    rescued_to: Mutex<Option<PathBuf>>,
}

impl Unsaved {
    pub fn is_empty(&self) -> bool {
        self.secrets.read().is_empty()
    }

    /// Saves the keys in the state folder, once, and returns that file.
    pub fn rescue(&self) -> Result<PathBuf> {
        let mut rescued_to = self.rescued_to.lock();
        let path = rescued_to.take().map_or_else(|| state::save_keys(&self.secrets.read()), Ok)?;
        Ok(rescued_to.insert(path).clone())
    }

    /// Wipes keys that have been written to their destination, and deletes their rescue copy.
    fn forget(&self) {
        let mut rescued_to = self.rescued_to.lock();
        if let Some(copy) = rescued_to.take() {
            let _ = fs::remove_file(copy);
        }
        let mut secrets = self.secrets.write();
        secrets[..].zeroize();
        secrets.clear();
    }
}

/// The file is opened anew for each save, so that a key never goes to a file that was deleted meanwhile.
fn open_private(path: &Path) -> Result<File> {
    let file = File::options().read(true).append(true).create(true).mode(private_file::MODE).open(path)?;
    let metadata = file.metadata()?;
    ensure!(metadata.is_file(), "it is not a plain file");
    ensure!(metadata.uid() == nix::unistd::geteuid().as_raw(), "it belongs to another user, who could read the keys");
    private_file::make_private(&file, &path.to_string_lossy()).map(|()| file)
}

fn check_file(path: &Path) -> Result<()> {
    open_private(path)?;
    for stream in [io::stdout().as_fd(), io::stderr().as_fd()] {
        ensure!(
            !storage::is_same_file(&stream.try_clone_to_owned()?.into(), path),
            "standard output or standard error goes there too, and would overwrite them"
        );
    }
    Ok(())
}

fn check_stdout(stdout: &File) -> Result<()> {
    ensure!(!log::is_journal(stdout), "standard output is the journal, which must not hold keys; use --output");
    // A closed stream has become /dev/null by now.
    ensure!(
        !storage::is_same_file(stdout, "/dev/null".as_ref()),
        "standard output leads nowhere, so keys would be lost; use --output"
    );
    ensure!(!stdout_has_no_reader(), "{NO_READER}, so keys would be lost");
    ensure!(
        !storage::is_utf16("/proc/self/fd/1".as_ref()),
        "standard output is a file in UTF-16; use --output to add to it"
    );
    private_file::make_stdout_private()
}

pub fn stdout_has_no_reader() -> bool {
    let Ok(stdout) = private_file::stdout() else { return false };
    // With no event asked for, only an error is reported.
    stdout.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo())
        && poll(&mut [PollFd::new(stdout.as_fd(), PollFlags::empty())], PollTimeout::ZERO) == Ok(1)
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

impl KeyWriter {
    /// Fails if a key would have nowhere to go.
    pub fn open(path: Option<&Path>, is_json: bool) -> Result<Self> {
        let stdout = private_file::stdout()?;
        match path {
            Some(path) => check_file(path).with_context(|| format!("cannot write keys to {}", path.display()))?,
            None => check_stdout(&stdout)?,
        }
        let secrets = RwLock::new(Vec::with_capacity(BUFFER_BYTES).into());
        Ok(Self {
            path: path.map(Into::into),
            stdout,
            is_json,
            unsaved: Arc::new(Unsaved { secrets, rescued_to: Mutex::default() }),
            notices: Vec::new(),
            has_lost_its_reader: false,
        })
    }

    pub fn has_file(&self) -> bool {
        self.path.is_some()
    }

    /// Whether [`Self::save`] must run before another key is added.
    pub fn is_full(&self) -> bool {
        self.unsaved.secrets.read().len() + MAX_ENTRY > BUFFER_BYTES
    }

    /// Call it inside `with_stack_wiped`. No value needs escaping: a prefix has only letters, digits, `?` and `*`.
    pub fn add(&mut self, &Found { prefix, kind, address, key, is_partial }: &Found) -> io::Result<()> {
        let (label, compressed) = (kind.label(), kind != Kind::Uncompressed);
        let (wif, digits) = (Wif { key, compressed }, HexKey(key));
        let (descriptor, secrets) = (Descriptor(kind, &wif), &mut **self.unsaved.secrets.write());
        if self.is_json {
            let prefix = serde_json::to_string(&prefix)?;
            let public =
                format!(r#"{{"prefix":{prefix},"kind":"{label}","compressed":{compressed},"address":"{address}""#);
            writeln!(self.notices, "{public}}}")?;
            match is_partial {
                true => writeln!(secrets, r#"{public},"partial_wif":"{wif}"}}"#),
                false => writeln!(secrets, r#"{public},"wif":"{wif}","hex":"{digits}","descriptor":"{descriptor}"}}"#),
            }
        } else {
            writeln!(self.notices, "PubAddress: {address}")?;
            match is_partial {
                true => writeln!(secrets, "PubAddress: {address}\nPartialPriv: {wif}"),
                false => writeln!(
                    secrets,
                    "PubAddress: {address}\nPriv (WIF): {label}:{wif}\nPriv (HEX): 0x{digits}\nDescriptor: {descriptor}"
                ),
            }
        }
    }

    /// An owner's key for a split search. Call it inside `with_stack_wiped`.
    pub fn add_pair(&mut self, key: SecretKey, public: PublicKey) -> io::Result<()> {
        let (wif, public) = (Wif { key, compressed: true }, hex::encode_upper(public.serialize()));
        if self.is_json {
            writeln!(self.notices, r#"{{"public_key":"{public}"}}"#)?;
            writeln!(self.unsaved.secrets.write(), r#"{{"public_key":"{public}","wif":"{wif}"}}"#)
        } else {
            writeln!(self.notices, "Pub  : {public}")?;
            writeln!(self.unsaved.secrets.write(), "Priv : {wif}\nPub  : {public}")
        }
    }

    /// Writes the keys that were added, and wipes them. After an error they are kept for another try. A file is synced
    /// before its addresses are printed.
    pub fn save(&mut self) -> Result<()> {
        let secrets = self.unsaved.secrets.read();
        match &self.path {
            _ if secrets.is_empty() => return Ok(()),
            Some(path) => append(path, &secrets).with_context(|| format!("cannot write to {}", path.display()))?,
            None => {
                self.notices.clear();
                let sync = |()| if self.stdout.metadata()?.is_file() { self.stdout.sync_all() } else { Ok(()) };
                print(&self.stdout, &secrets).and_then(sync).context("cannot write to standard output")?;
            }
        }
        drop(secrets);
        self.unsaved.forget();
        if let Err(problem) = print(&self.stdout, &mem::take(&mut self.notices))
            && !mem::replace(&mut self.has_lost_its_reader, true)
        {
            warn!("cannot write to standard output ({problem}); the results still go to their file");
        }
        Ok(())
    }
}
