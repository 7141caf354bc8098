//! `reaperd vanity` and what it writes.

use super::{
    in_project,
    miner::{reaperd, with_own_cache},
    output_of, text_of,
};
use std::{
    fs,
    path::PathBuf,
    process::{Command, Output},
};
use tempfile::TempDir;

pub const PASSED: &str = "passed the vanity self-test";
/// No test is lucky enough for it, and no CPU would take a century.
pub const ENDLESS: &str = "1Bitcoin";

#[derive(Debug)]
pub struct Entry {
    pub address: String,
    /// With the kind before it.
    pub wif: String,
    pub hex: String,
    pub descriptor: String,
}

/// Reads the four lines of each result, strictly.
pub fn entries(text: &str) -> Vec<Entry> {
    let lines = Vec::from_iter(text.lines());
    let entry = |lines: &[&str]| Entry {
        address: lines[0].strip_prefix("PubAddress: ").unwrap().into(),
        wif: lines[1].strip_prefix("Priv (WIF): ").unwrap().into(),
        hex: lines[2].strip_prefix("Priv (HEX): 0x").unwrap().into(),
        descriptor: lines[3].strip_prefix("Descriptor: ").unwrap().into(),
    };
    lines.chunks(4).map(entry).collect()
}

#[track_caller]
pub fn assert_a_wallet_imports(entries: &[Entry]) {
    let mut python = Command::new(in_project("tests/interop/vendor/venv/bin/python"));
    python
        .arg(in_project("tests/interop/import_keys.py"))
        .args(entries.iter().flat_map(|entry| [&entry.wif, &entry.descriptor]));
    assert!(!entries.is_empty());
    assert_eq!(
        Vec::from_iter(output_of(&mut python).lines()),
        Vec::from_iter(entries.iter().flat_map(|entry| [&entry.address; 2]))
    );
    for Entry { wif, hex, descriptor, .. } in entries {
        assert!(descriptor.contains(wif.split(':').nth(1).unwrap()));
        let payload = bitcoin::base58::decode_check(wif.split(':').nth(1).unwrap()).unwrap();
        assert_eq!(&hex::encode_upper(&payload[1..33]), hex);
    }
}

pub struct Home {
    folder: TempDir,
    has_own_cache: bool,
}

impl Home {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), has_own_cache: false }
    }

    pub fn with_own_cache() -> Self {
        Self { has_own_cache: true, ..Self::new() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = reaperd(self.folder.path());
        command.args(arguments.split(' '));
        if self.has_own_cache {
            with_own_cache(&mut command);
        }
        command
    }

    /// Standard output and standard error of a command that must succeed.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> [String; 2] {
        let output @ Output { status, stdout, stderr } = &self.command(arguments).output().unwrap();
        assert!(status.success(), "{arguments}: {}", text_of(output));
        [stdout, stderr].map(|bytes| String::from_utf8_lossy(bytes).into())
    }

    /// The errors of a command that must exit with this status, and print nothing.
    #[track_caller]
    pub fn refusal(&self, status: i32, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(status), 0), "{}", text_of(&output));
        text_of(&output)
    }
}
