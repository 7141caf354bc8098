//! Pools, proxies and a faulty driver to run the real binary against. None of it uses the miner's code.

pub mod browser;
pub mod coin_pool;
pub mod driver;
pub mod factoring;
pub mod getwork_pool;
pub mod hashing;
pub mod hive;
pub mod ledger;
pub mod miner;
pub mod mock_node;
pub mod net;
pub mod node;
pub mod pool;
pub mod progpow_pool;
pub mod prp;
pub mod stratum2_pool;
pub mod stratum_pool;
pub mod vanity;

use std::{
    process::{Command, Output},
    thread,
    time::{Duration, Instant},
};

/// Enough for PoCL to build a kernel on a busy machine.
const TIMEOUT: Duration = Duration::from_secs(240);

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < TIMEOUT, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

pub fn pause(seconds: f64) {
    thread::sleep(Duration::from_secs_f64(seconds));
}

pub fn text_of(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into()
}

/// The standard output of a command that must succeed.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; tests/run installs it"));
    assert!(output.status.success(), "{command:?}: {}", text_of(&output));
    String::from_utf8(output.stdout).unwrap()
}

pub fn in_project(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// A text as PowerShell saves it.
pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}
