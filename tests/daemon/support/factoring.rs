//! A folder of GIMPS work, and `reaperd factor` at work on it.

use super::miner::Miner;
use serde_json::Value;
use std::{fs, path::PathBuf, process::Command};
use tempfile::TempDir;

/// It takes PoCL about a second.
pub const SHORT: &str = "3321931981,59,60";
pub const SHORT_FACTOR: &str = "623234030420949559";
/// It would take PoCL weeks.
pub const ENDLESS: &str = "136279841,76,77";
pub const ID: &str = "0123456789ABCDEF0123456789ABCDEF";
pub const PASSED: &str = "passed the factor self-test";

pub struct WorkFolder(TempDir);

impl WorkFolder {
    pub fn with(lines: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("worktodo.txt", lines);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// By a rename, as AutoPrimeNet does it.
    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path("draft"), text).unwrap();
        fs::rename(self.path("draft"), self.path(name)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn results(&self) -> Vec<Value> {
        self.results_in("results.json.txt")
    }

    pub fn results_in(&self, name: &str) -> Vec<Value> {
        self.read(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn files(&self) -> Vec<String> {
        let files = fs::read_dir(self.0.path()).unwrap();
        let mut names = Vec::from_iter(files.map(|file| file.unwrap().file_name().into_string().unwrap()));
        names.sort();
        names
    }

    pub fn task(&self) -> String {
        format!("[[task]]\nname = 'gimps'\nkind = 'factor'\nfolder = '{}'\n", self.0.path().display())
    }

    /// A factor task and a prp task, each with these keys too.
    pub fn both_tasks(&self, keys: &str) -> String {
        ["factor", "prp"]
            .map(|kind| self.task().replace("'gimps'", "'factor'").replace("'factor'", &format!("'{kind}'")) + keys)
            .concat()
    }

    pub fn start(&self) -> Miner {
        self.start_with("", |_| {})
    }

    /// `gpu_keys` go under `[gpu]` in its config.
    pub fn start_with(&self, gpu_keys: &str, prepare: impl FnOnce(&mut Command)) -> Miner {
        Miner::spawn("factor -c reaperd.toml -d opencl:0:0", &format!("[gpu]\n{gpu_keys}"), |command| {
            command.arg("--folder").arg(self.0.path());
            prepare(command);
        })
    }
}

/// Tries every k.
pub fn divisors(exponent: u64, bitlo: u32, bithi: u32) -> Vec<String> {
    let power = |q: u64| (0..32).rev().fold(1, |x, bit| ((x * x % q) << (exponent >> bit & 1)) % q);
    let candidates = (1..).map(|k| 2 * k * exponent + 1).take_while(|&q| q < 1 << bithi);
    candidates.filter(|&q| q >= 1 << bitlo && power(q) == 1).map(|q| q.to_string()).collect()
}

pub fn exponents() -> impl Iterator<Item = u64> {
    (100_000..).filter(|&number: &u64| (2..=number.isqrt()).all(|divisor| number % divisor != 0))
}

pub fn factors_of(result: &Value) -> Vec<String> {
    result["factors"].as_array().into_iter().flatten().map(|factor| factor.as_str().unwrap().into()).collect()
}
