//! A job as the pool remembers it, and the header that a submit stands for.

use super::Rules;
use crate::support::hashing::{Algorithm, sha256d, swap_words};
use ruint::aliases::U256;
use serde_json::{Value, json};
use std::time::Instant;

const VERSION: u32 = 0x2000_0000;
const BITS: u32 = 0x1b00_ffff;
const TIME: u64 = 1_700_000_000;

pub struct Job {
    pub block: u64,
    pub target: U256,
    algorithm: Algorithm,
    extranonces: (Vec<u8>, usize),
    /// Both halves of the coinbase. For RSHash, the source of the header's bytes.
    coinbase: Vec<u8>,
    issued: Instant,
}

impl Job {
    pub fn new(rules: &Rules, block: u64, extranonces: (Vec<u8>, usize)) -> Self {
        let (algorithm, coinbase) = (rules.algorithm, (0..rules.coinbase_size).map(|_| fastrand::u8(..)).collect());
        Self {
            block,
            target: algorithm.target(rules.difficulty),
            algorithm,
            extranonces,
            coinbase,
            issued: Instant::now(),
        }
    }

    fn previous_hash(&self) -> [u8; 32] {
        sha256d(&self.block.to_le_bytes())
    }

    fn branch(&self) -> [[u8; 32]; 2] {
        [sha256d(&self.coinbase[..9]), sha256d(&self.coinbase[9..])]
    }

    fn solidcoin_header(&self, time: u64, nonce3: &[u8], nonce4: u32) -> Vec<u8> {
        let start =
            [&1u32.to_le_bytes()[..], &self.previous_hash(), &sha256d(&self.coinbase), &self.block.to_le_bytes()];
        let end =
            [&time.to_le_bytes()[..], &[7; 16], nonce3, &nonce4.to_le_bytes(), b"test pool\0\0\0", &BITS.to_le_bytes()];
        [start.concat(), end.concat()].concat()
    }

    pub fn params(&self, id: &str, clean: bool) -> Value {
        if self.algorithm == Algorithm::Rshash {
            return json!([id, hex::encode(self.solidcoin_header(TIME, &[0; 8], 0)), clean]);
        }
        let [before, after] = [&self.coinbase[..41], &self.coinbase[41..]].map(hex::encode);
        let [version, bits, time] = [VERSION, BITS, TIME as u32].map(|word| format!("{word:08x}"));
        let previous = hex::encode(swap_words(&self.previous_hash()));
        json!([id, previous, before, after, self.branch().map(hex::encode), version, bits, time, clean])
    }

    /// `None` if any field has the wrong width or a value that was not allowed.
    pub fn header(&self, submit: &[String], version_mask: u32) -> Option<Vec<u8>> {
        let number = |index: usize, digits: usize| {
            u64::from_str_radix(submit.get(index).filter(|text| text.len() == digits)?, 16).ok()
        };
        let second = hex::decode(submit.get(2)?).ok().filter(|bytes| bytes.len() == self.extranonces.1)?;
        let extranonce = [&self.extranonces.0[..], &second].concat();
        let time = number(3, if self.algorithm == Algorithm::Rshash { 16 } else { 8 })?;
        let nonce = number(4, 8)? as u32;
        let rolled = if version_mask == 0 { 0 } else { number(5, 8)? as u32 };
        let is_timely = (TIME..=TIME + 1 + self.issued.elapsed().as_secs()).contains(&time);
        if !is_timely || rolled & !version_mask != 0 || submit.len() != 5 + usize::from(version_mask != 0) {
            return None;
        }
        if self.algorithm == Algorithm::Rshash {
            return Some(self.solidcoin_header(time, &extranonce, nonce));
        }
        let leaf = sha256d(&[&self.coinbase[..41], &extranonce, &self.coinbase[41..]].concat());
        let root = self.branch().iter().fold(leaf, |hash, step| sha256d(&[hash, *step].concat()));
        let tail = [time as u32, BITS, nonce].map(u32::to_le_bytes).concat();
        Some([&(VERSION | rolled).to_le_bytes()[..], &self.previous_hash(), &root, &tail].concat())
    }
}
