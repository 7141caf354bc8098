//! The kinds of address. All encoding here is the `bitcoin` crate's, so it is independent of the searches.

use bitcoin::{
    Address, CompressedPublicKey, KnownHrp, NetworkKind, PubkeyHash, ScriptBuf, ScriptHash, WitnessProgram,
    hashes::Hash, secp256k1::PublicKey,
};

const BASE58: &str = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";
const BECH32: &str = "qpzry9x8gf2tvdw0s3jn54khce6mua7l";

/// The 20 bytes that an address encodes.
pub type Digest = [u8; 20];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    P2pkh,
    /// P2PKH of an uncompressed public key.
    Uncompressed,
    /// P2SH-P2WPKH.
    Nested,
    /// P2WPKH.
    Bech32,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::P2pkh, Self::Uncompressed, Self::Nested, Self::Bech32];

    /// The script type that Electrum expects before a key.
    pub fn label(self) -> &'static str {
        match self {
            Self::P2pkh | Self::Uncompressed => "p2pkh",
            Self::Nested => "p2wpkh-p2sh",
            Self::Bech32 => "p2wpkh",
        }
    }

    /// The first kind that has the same digest for a key.
    pub fn hashed_as(self) -> Self {
        if self == Self::Bech32 { Self::P2pkh } else { self }
    }

    /// The fixed text before an address's symbols. A symbol is a character's index in the alphabet.
    pub fn lead(self) -> &'static str {
        if self == Self::Bech32 { "bc1q" } else { "" }
    }

    pub fn alphabet(self) -> &'static str {
        if self == Self::Bech32 { BECH32 } else { BASE58 }
    }

    pub fn symbol(self, character: char) -> Option<usize> {
        self.alphabet().bytes().position(|own| char::from(own) == character)
    }

    pub fn symbols(self, address: &str) -> impl Iterator<Item = usize> {
        address.chars().skip(self.lead().len()).filter_map(move |character| self.symbol(character))
    }

    pub fn digest(self, key: &PublicKey) -> Digest {
        let compressed = CompressedPublicKey(*key);
        match self {
            Self::P2pkh | Self::Bech32 => compressed.pubkey_hash().to_byte_array(),
            Self::Uncompressed => bitcoin::PublicKey::new_uncompressed(*key).pubkey_hash().to_byte_array(),
            Self::Nested => ScriptBuf::new_p2wpkh(&compressed.wpubkey_hash()).script_hash().to_byte_array(),
        }
    }

    pub fn encode(self, digest: &Digest) -> String {
        let address = match self {
            Self::P2pkh | Self::Uncompressed => Address::p2pkh(PubkeyHash::from_byte_array(*digest), NetworkKind::Main),
            Self::Nested => Address::p2sh_from_hash(ScriptHash::from_byte_array(*digest), NetworkKind::Main),
            Self::Bech32 => {
                let program = WitnessProgram::new(bitcoin::WitnessVersion::V0, digest);
                Address::from_witness_program(program.expect("20 bytes are a program"), KnownHrp::Mainnet)
            }
        };
        address.to_string()
    }

    /// As a wallet derives it, without [`Self::digest`] and [`Self::encode`].
    pub fn address(self, key: &PublicKey) -> String {
        let address = match self {
            Self::P2pkh => Address::p2pkh(CompressedPublicKey(*key), NetworkKind::Main),
            Self::Uncompressed => Address::p2pkh(bitcoin::PublicKey::new_uncompressed(*key), NetworkKind::Main),
            Self::Nested => Address::p2shwpkh(&CompressedPublicKey(*key), NetworkKind::Main),
            Self::Bech32 => Address::p2wpkh(&CompressedPublicKey(*key), KnownHrp::Mainnet),
        };
        address.to_string()
    }
}
