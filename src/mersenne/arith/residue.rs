//! A number modulo 2^p - 1 on the host, and its conversion to and from the balanced words of the IBDWT.

use anyhow::{Result, ensure};
use std::iter;

/// The bits that one read of 8 bytes gives from any position.
const WINDOW_BITS: u32 = 56;

/// Fully reduced, and little-endian in exactly as many bytes as p bits take.
#[derive(Clone, Debug, PartialEq)]
pub struct Residue {
    exponent: u32,
    bytes: Vec<u8>,
    /// A CRC-32. A checked number waits here for minutes, and no later check would notice that it had changed.
    sum: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("a number has changed in the computer's own memory, which may be faulty")]
pub struct HostMemoryError;

pub fn byte_length(exponent: u32) -> usize {
    exponent.div_ceil(8) as usize
}

/// The bits in each of `length` words, where word j begins at bit ceil(p j / length).
fn widths(exponent: u32, length: usize) -> impl Iterator<Item = u32> {
    let (length, mut lead) = (length as u32, 0);
    let (little, spare) = (exponent / length, exponent % length);
    (0..length).map(move |_| {
        let is_big = u32::from(lead < spare);
        lead = lead + is_big * length - spare;
        little + is_big
    })
}

/// Adds `carry`, and whatever lies past bit p, at the bottom, since 2^p is 1.
fn reduce(exponent: u32, bytes: &mut [u8], mut carry: i64) {
    let (last, top_bits) = (bytes.len() - 1, (exponent - 1) % 8 + 1);
    let (lower, top) = bytes.split_at_mut(last);
    let mask = u8::MAX >> (8 - top_bits);
    while carry != 0 || top[0] > mask {
        for byte in lower.iter_mut() {
            if carry == 0 {
                break;
            }
            carry += i64::from(*byte);
            (*byte, carry) = (carry as u8, carry >> 8);
        }
        carry += i64::from(top[0]);
        (top[0], carry) = (carry as u8 & mask, carry >> top_bits);
    }
    if top[0] == mask && lower.iter().all(|&byte| byte == u8::MAX) {
        bytes.fill(0);
    }
}

impl Residue {
    /// The sum of the bytes and the carry.
    fn reduced(exponent: u32, mut bytes: Vec<u8>, carry: i64) -> Self {
        reduce(exponent, &mut bytes, carry);
        Self { exponent, sum: crc32fast::hash(&bytes), bytes }
    }

    pub fn small(exponent: u32, value: i64) -> Self {
        Self::reduced(exponent, vec![0; byte_length(exponent)], value)
    }

    pub fn plus(&self, small: i64) -> Self {
        Self::reduced(self.exponent, self.bytes.clone(), small)
    }

    /// The product with 2^shift, which is a rotation of the p bits.
    pub fn shifted(&self, shift: u32) -> Self {
        let (exponent, shift) = (self.exponent, shift % self.exponent);
        let mut bytes = vec![0; self.bytes.len() + 8];
        for (from, to, count) in [(0, shift, exponent - shift), (exponent - shift, 0, shift)] {
            for done in (0..count).step_by(WINDOW_BITS as usize) {
                let window = self.bits_from(from + done) & ((1 << WINDOW_BITS.min(count - done)) - 1);
                let place = &mut bytes[(to + done) as usize / 8..].as_chunks_mut().0[0];
                *place = (u64::from_le_bytes(*place) | window << ((to + done) % 8)).to_le_bytes();
            }
        }
        bytes.truncate(self.bytes.len());
        Self::reduced(exponent, bytes, 0)
    }

    /// The same for the same seed.
    pub fn random(exponent: u32, seed: u64) -> Self {
        let mut bytes = vec![0; byte_length(exponent)];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        Self::reduced(exponent, bytes, 0)
    }

    /// For bytes from outside. Zero is refused too: no probable-prime test comes to it, and it would pass every check.
    pub fn from_bytes(exponent: u32, bytes: &[u8]) -> Result<Self> {
        let length = byte_length(exponent);
        ensure!(bytes.len() == length, "it has {} bytes, and not {length}", bytes.len());
        let residue = Self::reduced(exponent, bytes.into(), 0);
        ensure!(residue.bytes == bytes, "it is not below M{exponent}");
        ensure!(!residue.is_zero(), "it is zero");
        Ok(residue)
    }

    /// Takes any words, such as those of a device that has gone wrong.
    pub fn from_words(exponent: u32, words: impl ExactSizeIterator<Item = i64>) -> Self {
        let mut bytes = vec![0; byte_length(exponent) + 8];
        let (mut carry, mut pending, mut position) = (0i64, 0u64, 0);
        for (width, word) in widths(exponent, words.len()).zip(words) {
            carry = carry.wrapping_add(word);
            pending |= (carry as u64 & ((1 << width) - 1)) << (position % 8);
            carry >>= width;
            bytes[position / 8..][..8].copy_from_slice(&pending.to_le_bytes());
            pending >>= (position % 8 + width as usize) & !7;
            position += width as usize;
        }
        bytes.truncate(byte_length(exponent));
        Self::reduced(exponent, bytes, carry)
    }

    /// Balanced words of up to 56 bits: each lies within half of its range on either side of zero. `narrow` gives them
    /// the type that the device has.
    pub fn to_words<W>(&self, length: usize, narrow: impl Fn(i64) -> W) -> Vec<W> {
        let (mut carry, mut position, mut first) = (0, 0, None);
        let mut words = Vec::from_iter(widths(self.exponent, length).map(|width| {
            let word = (self.bits_from(position) & ((1 << width) - 1)) as i64 + carry;
            position += width;
            carry = (word + (1 << (width - 1))) >> width;
            first.get_or_insert(word - (carry << width));
            narrow(word - (carry << width))
        }));
        words[0] = narrow(first.unwrap_or(0) + carry);
        words
    }

    /// At least 56 bits from this position on. Bits past the end are 0.
    pub fn bits_from(&self, position: u32) -> u64 {
        let rest = &self.bytes[position as usize / 8..];
        let padded = || rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        rest.first_chunk().map_or_else(padded, |&bytes| u64::from_le_bytes(bytes)) >> (position % 8)
    }

    /// Turns a test's last residue, 3^(2^p), into the type 1 residue that GIMPS reports.
    pub fn divided_by_nine(&self) -> Self {
        self.divided_by_three().divided_by_three()
    }

    /// M is 1 more than a multiple of 3, so adding it up to twice makes the division exact.
    fn divided_by_three(&self) -> Self {
        let remainder = self.bytes.iter().map(|&byte| u64::from(byte)).sum::<u64>() % 3;
        let times = (3 - remainder as i32) % 3;
        let (mut bytes, mut carry) = ([&self.bytes[..], &[0]].concat(), -times);
        for (index, byte) in bytes.iter_mut().enumerate() {
            carry +=
                i32::from(*byte) + if index == self.exponent as usize / 8 { times << (self.exponent % 8) } else { 0 };
            (*byte, carry) = (carry as u8, carry >> 8);
        }
        bytes.iter_mut().rev().fold(0, |rest, byte| {
            let part = rest << 8 | u32::from(*byte);
            *byte = (part / 3) as u8;
            part % 3
        });
        bytes.pop();
        Self::reduced(self.exponent, bytes, 0)
    }

    /// Call this after copying the bytes, so that it covers the copy too.
    pub fn ensure_intact(&self) -> Result<()> {
        ensure!(crc32fast::hash(&self.bytes) == self.sum, HostMemoryError);
        Ok(())
    }

    pub fn checksum(&self) -> u32 {
        self.sum
    }

    #[cfg(test)]
    pub fn corrupt(&mut self) {
        self.bytes[5] ^= 1;
    }

    pub fn exponent(&self) -> u32 {
        self.exponent
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn is_zero(&self) -> bool {
        self.bytes.iter().all(|&byte| byte == 0)
    }

    /// The lowest bits in hex, with the most significant digit first.
    pub fn hex(&self, bits: usize) -> String {
        let mut lowest = Vec::from_iter(self.bytes.iter().copied().chain(iter::repeat(0)).take(bits / 8));
        lowest.reverse();
        hex::encode(lowest)
    }
}
