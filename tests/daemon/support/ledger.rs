//! A test pool's own account of what it was sent.

use super::hashing::Algorithm;
use ruint::aliases::U256;
use std::collections::HashSet;

#[derive(Default)]
pub struct Ledger {
    pub valid: Vec<Share>,
    pub stale: usize,
    /// The ids of the shares that were blocks too.
    pub blocks: Vec<String>,
    /// Invalid and duplicate shares, and messages out of place. A correct miner causes none.
    pub violations: Vec<String>,
    seen: HashSet<Vec<u8>>,
}

/// Its fields stay empty where another project's code is the judge.
#[derive(Default)]
pub struct Share {
    pub job: String,
    pub header: Vec<u8>,
    pub hash: U256,
}

impl Ledger {
    pub fn violation(&mut self, what: &str) -> String {
        self.violations.push(what.into());
        what.into()
    }

    pub fn judge(&mut self, algorithm: Algorithm, job: &str, header: Vec<u8>, target: U256) -> Result<U256, String> {
        let hash = algorithm.hash(&header);
        if hash > target {
            return Err(self.violation("low difficulty"));
        }
        if !self.seen.insert(header.clone()) {
            return Err(self.violation("duplicate"));
        }
        self.valid.push(Share { job: job.into(), header, hash });
        Ok(hash)
    }
}
