//! The made-up coinbase of the demo pool's Stratum jobs.

use super::chain::DemoJob;
use crate::mining::pow::sha256d;

pub const EXTRANONCE2_BYTES: usize = 4;
pub const END: &[u8] = b"pays nobody";
pub const MERKLE_STEP: [u8; 32] = [0x5a; 32];

pub fn start(job: &DemoJob) -> Vec<u8> {
    job.id.to_string().into()
}

/// `extranonce` is the pool's part, and then the miner's.
pub fn merkle_root(job: &DemoJob, extranonce: &[u8]) -> [u8; 32] {
    let coinbase = sha256d(&[&start(job), extranonce, END].concat());
    sha256d([coinbase, MERKLE_STEP].as_flattened())
}
