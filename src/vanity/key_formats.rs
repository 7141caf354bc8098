//! The text encodings of a private key. Each is written straight to its formatter, so no copy is left on the heap.

use super::address::Kind;
use bitcoin::{base58, secp256k1::SecretKey};
use std::fmt::{self, Write};

const MAIN_NETWORK: u8 = 0x80;
/// BIP 380's characters, in the order that gives each its value.
const DESCRIPTOR_CHARACTERS: &str =
    "0123456789()[],'/*abcdefgh@:$%{}IJKLMNOPQRSTUVWXYZ&+-.;<=>?!^_|~ijklmnopqrstuvwxyzABCDEFGH`#\"\\ ";
const GENERATOR: [u64; 5] = [0xf5dee51989, 0xa9fdca3312, 0x1bab10e32d, 0x3706b1677a, 0x644d626ffd];

pub struct Wif {
    pub key: SecretKey,
    pub compressed: bool,
}

impl fmt::Display for Wif {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut bytes = [MAIN_NETWORK; 34];
        bytes[1..33].copy_from_slice(&self.key.secret_bytes());
        bytes[33] = 1;
        base58::encode_check_to_fmt(f, &bytes[..33 + usize::from(self.compressed)])
    }
}

pub struct HexKey(pub SecretKey);

impl fmt::Display for HexKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.secret_bytes().iter().try_for_each(|byte| write!(f, "{byte:02X}"))
    }
}

/// An output descriptor with its checksum, as Bitcoin Core imports it.
pub struct Descriptor<'a>(pub Kind, pub &'a Wif);

impl fmt::Display for Descriptor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (opening, closing) = match self.0 {
            Kind::P2pkh | Kind::Uncompressed => ("pkh(", ")"),
            Kind::Nested => ("sh(wpkh(", "))"),
            Kind::Bech32 => ("wpkh(", ")"),
        };
        let (text, mut checksum) = (format_args!("{opening}{}{closing}", self.1), Checksum::default());
        checksum.write_fmt(text)?;
        write!(f, "{text}#")?;
        checksum.finish().try_for_each(|character| f.write_char(character))
    }
}

/// BIP 380's checksum. A character's low five bits are one symbol, and the high bits of every three make another.
struct Checksum {
    remainder: u64,
    high_bits: u64,
    characters: u32,
}

impl Default for Checksum {
    fn default() -> Self {
        Self { remainder: 1, high_bits: 0, characters: 0 }
    }
}

impl Checksum {
    fn add(&mut self, symbol: u64) {
        let (top, shifted) = (self.remainder >> 35, (self.remainder << 5 | symbol) % (1 << 40));
        self.remainder = (0..5).filter(|bit| top >> bit & 1 == 1).fold(shifted, |sum, bit| sum ^ GENERATOR[bit]);
    }

    fn finish(mut self) -> impl Iterator<Item = char> {
        if !self.characters.is_multiple_of(3) {
            self.add(self.high_bits);
        }
        (0..8).for_each(|_| self.add(0));
        let symbols = (0..8).rev().map(move |place| (self.remainder ^ 1) >> (5 * place) & 31);
        symbols.map(|symbol| Kind::Bech32.alphabet().as_bytes()[symbol as usize].into())
    }
}

impl Write for Checksum {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars() {
            let value = DESCRIPTOR_CHARACTERS.find(character).ok_or(fmt::Error)? as u64;
            self.add(value & 31);
            (self.high_bits, self.characters) = (3 * self.high_bits + (value >> 5), self.characters + 1);
            if self.characters.is_multiple_of(3) {
                let symbol = std::mem::take(&mut self.high_bits);
                self.add(symbol);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_checksum_is_that_of_the_example_in_bip_380() {
        let mut checksum = Checksum::default();
        checksum.write_str("raw(deadbeef)").unwrap();
        assert_eq!(String::from_iter(checksum.finish()), "89f8spxm");
    }
}
