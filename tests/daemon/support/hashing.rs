//! The three proofs of work written a second time, so that a mistake in the miner is not shared.

#[path = "../../../src/mining/algorithm/rshash/keys.rs"]
mod keys;

use ruint::aliases::U256;
use sha2::{Digest, Sha256};
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Algorithm {
    Rshash,
    Sha256d,
    Scrypt,
}

impl Algorithm {
    pub const ALL: [Self; 3] = [Self::Rshash, Self::Sha256d, Self::Scrypt];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn hash(self, header: &[u8]) -> U256 {
        U256::from_le_bytes(match self {
            Self::Rshash => rshash(header),
            Self::Sha256d => sha256d(header),
            Self::Scrypt => {
                let mut digest = [0; 32];
                scrypt::scrypt(header, header, &scrypt::Params::new(10, 1, 1).unwrap(), &mut digest).unwrap();
                digest
            }
        })
    }

    pub fn target(self, difficulty: f64) -> U256 {
        let unit = match self {
            Self::Rshash => 8_388_607.0 * 2f64.powi(216),
            Self::Sha256d => 65_535.0 * 2f64.powi(208),
            Self::Scrypt => 65_535.0 * 2f64.powi(224),
        };
        U256::saturating_from(unit / difficulty)
    }

    /// The difficulty at which one hash in about this many is a share.
    pub fn one_in(self, hashes: u32) -> f64 {
        f64::from(hashes) / 2f64.powi([17, 32, 16][self as usize])
    }

    /// Some tens of shares a second for the CPU device of `ON_CPU`.
    pub fn easy(self) -> f64 {
        self.one_in([1 << 8, 1 << 15, 1 << 5][self as usize])
    }
}

pub fn sha256d(data: &[u8]) -> [u8; 32] {
    Sha256::digest(Sha256::digest(data)).into()
}

pub fn swap_words(bytes: &[u8]) -> Vec<u8> {
    bytes.chunks(4).flat_map(|word| word.iter().rev().copied()).collect()
}

static PAD: LazyLock<Vec<u8>> = LazyLock::new(|| {
    const PHI: u32 = 0x9e37_79b9;
    let mut lags: Vec<u32> = (0..3).map(|i| PHI.wrapping_mul(i).wrapping_add(0x6970_f271)).collect();
    for i in 3..4096 {
        lags.push(lags[i - 3] ^ lags[i - 2] ^ PHI ^ i as u32);
    }
    let (mut carry, mut pad) = (362_436u32, Vec::new());
    for n in 0..(1 << 20) + 2 {
        let product = 18_782 * u64::from(lags[n % 4096]) + u64::from(carry);
        let (sum, wrapped) = (product as u32).overflowing_add((product >> 32) as u32);
        carry = (product >> 32) as u32 + u32::from(wrapped);
        lags[n % 4096] = 0xffff_fffe_u32.wrapping_sub(sum + u32::from(wrapped));
        pad.extend(lags[n % 4096].to_le_bytes());
    }
    let mut keys = keys::KEYS.map(|key| hex::decode(key).unwrap().into_iter().cycle());
    pad.into_iter().map(|byte| byte ^ keys[usize::from(byte % 4)].next().unwrap()).collect()
});

fn rshash(header: &[u8]) -> [u8; 32] {
    let digest = <blake512_hash::Blake512 as blake512_hash::Digest>::digest(header).to_vec();
    let mut w = vec![digest[15]];
    for x in 1..320 {
        w[x - 1] ^= digest[x % 64];
        let source = if w[x - 1] >= 128 { header } else { &digest };
        w.push(source[(x + usize::from(w[x - 1])) % source.len()]);
    }

    let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |n, &byte| n << 8 | usize::from(byte));
    let pad = |at: usize, plus: u8, size: usize| number(&PAD[(at % (1 << 22) + plus as usize) % (1 << 22)..][..size]);
    let mut q = number(&w[310..318]);
    let (mut x, end) = (1, 512 + pad(q, w[300], 1) / 8);
    while x < end {
        q = q.wrapping_add(pad(q, 0, 4));
        w[q % 320] = w[q % 320].wrapping_add(u8::from(q & 0x8787_8700 > 0));
        q = q.wrapping_sub(pad(q, w[q % 160], 1));
        q = q.wrapping_add(if q >> 31 & 1 == 1 { pad(q & 0xffff, 0, 1) } else { pad(q & 0x20_fafb, 0, 4) });
        q = q.wrapping_add(pad(q, w[q % 160], 4));
        w[q % 320] = w[q % 320].wrapping_add(u8::from(q & 0xf000_0000 > 0));
        q = q.wrapping_add(pad(number(&w[q % 256..][..4]), 0, 4));
        w[x % 320] = digest[x % 64] ^ q as u8;
        q = q.wrapping_add(pad(q >> 32, w[x % 200], 4));
        (0..4).for_each(|i| w[q % 316 + i] ^= (q >> (24 + 8 * i)) as u8);
        x += usize::from(q % 8 == 3);
        q = q.wrapping_sub(pad(x * x, 0, 1));
        x += if q % 8 == 1 { 2 } else { 1 };
    }
    Sha256::digest([header, &digest, &w].concat()).into()
}
