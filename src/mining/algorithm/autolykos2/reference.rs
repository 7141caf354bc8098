//! The hash, written plainly. It computes each row that it needs.

use crate::mining::pow::{Header, Proof};
use blake2::{Blake2b256, Digest};
use ruint::aliases::U256;
use std::{array, sync::LazyLock};

pub const SUMMED_ROWS: usize = 32;

/// A number of 31 bytes, with its least significant word first.
pub type Row = [u32; 8];

/// The numbers 0 to 1,023, which follow a row's index and height.
static FILLER: LazyLock<Vec<u8>> = LazyLock::new(|| (0..1024u64).flat_map(u64::to_be_bytes).collect());

fn blake2b(parts: &[&[u8]]) -> [u8; 32] {
    parts.iter().fold(Blake2b256::new(), Blake2b256::chain_update).finalize().into()
}

/// A row is its digest without the first byte.
pub fn row_from(digest: [u8; 32]) -> U256 {
    U256::from_be_slice(&digest[1..])
}

fn row(index: u32, height: u32) -> U256 {
    row_from(blake2b(&[&index.to_be_bytes(), &height.to_be_bytes(), &FILLER]))
}

pub fn row_words(index: u32, height: u32) -> Row {
    bytemuck::cast(row(index, height).into_limbs())
}

/// The indexes of the rows that a hash adds up.
pub fn indexes(header: &Header) -> [u32; SUMMED_ROWS] {
    let (dataset, message, nonce) = (header.dataset(), header.header_hash(), header.whole_nonce().to_be_bytes());
    let first = u64::from_be_bytes(blake2b(&[message, &nonce]).as_chunks().0[3]) % u64::from(dataset.rows);
    let seed = blake2b(&[&row(first as u32, dataset.first_height()).to_be_bytes::<32>()[1..], message, &nonce]);
    array::from_fn(|k| u32::from_be_bytes(array::from_fn(|byte| seed[(k + byte) % seed.len()])) % dataset.rows)
}

pub fn hash_of_sum(sum: U256) -> Proof {
    Proof::from_be_digest(blake2b(&[&sum.to_be_bytes::<32>()]))
}

pub fn hash(header: &Header) -> Proof {
    let height = header.dataset().first_height();
    hash_of_sum(indexes(header).into_iter().map(|index| row(index, height)).sum())
}
