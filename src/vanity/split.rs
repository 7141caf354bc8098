//! Split keys. The owner keeps a and hands out A = aG, and the searcher walks A + kG.
//!
//! A hit is u(A + kG) for one of the six u = ±lambda^e. The searcher returns the partial key uk, and the owner finds
//! the u for which uk + ua has the address.

use super::{
    address::Kind,
    keys::{CURVE, endomorphism_key, endomorphism_point},
};
use anyhow::{Result, bail, ensure};
use bitcoin::secp256k1::{PublicKey, SecretKey};

/// The owner's public key, times each power of lambda.
#[derive(Clone, Copy)]
pub struct Owner(pub [PublicKey; 3]);

impl Owner {
    /// No message quotes the text, which may be a private key that was given by mistake.
    pub fn parse(text: &str) -> Result<Self> {
        let bytes = hex::decode(text.trim().trim_start_matches("0x")).unwrap_or_default();
        ensure!(
            matches!((bytes.first(), bytes.len()), (Some(2 | 3), 33) | (Some(4), 65)),
            "a public key is 66 hex digits that start with 02 or 03, or 130 that start with 04, and this is not one; \
             `reaperd vanity-key new` makes one"
        );
        let Ok(point) = PublicKey::from_slice(&bytes) else {
            bail!("the public key does not lie on the curve secp256k1; look for a typo in it")
        };
        Ok(Self([point, endomorphism_point(point, 1)?, endomorphism_point(point, 2)?]))
    }

    /// Whether the owner will reach this address with this partial key.
    pub fn can_derive(&self, kind: Kind, address: &str, partial: &SecretKey) -> bool {
        let (own, shares) =
            (partial.public_key(&CURVE), self.0.iter().flat_map(|&point| [point, point.negate(&CURVE)]));
        shares.filter_map(|share| share.combine(&own).ok()).any(|point| kind.address(&point) == address)
    }
}

/// The address's kind and its key, unless the partial key was made for another owner.
pub fn combine(owner: SecretKey, partial: SecretKey, address: &str) -> Option<(Kind, SecretKey)> {
    let shares = (0..3).filter_map(|root| endomorphism_key(owner, root).ok()).flat_map(|key| [key, key.negate()]);
    shares.filter_map(|share| share.add_tweak(&partial.into()).ok()).find_map(|key| {
        let kind = Kind::ALL.into_iter().find(|kind| kind.address(&key.public_key(&CURVE)) == address)?;
        Some((kind, key))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vanity::keys::small_key;
    use bitcoin::PrivateKey;

    fn owner_of(key: SecretKey) -> Owner {
        Owner::parse(&key.public_key(&CURVE).to_string()).unwrap()
    }

    #[test]
    fn the_example_in_vanitysearchs_manual_combines() {
        let [owner, partial, whole] = [
            "L4U2Ca2wyo721n7j9nXM9oUWLzCj19nKtLeJuTXZP3AohW9wVgrH",
            "L2hbovuDd8nG4nxjDq1yd5qDsSQiG8xFsAFbHMcThqfjSP6WLg89",
            "L1NHFgT826hYNpNN2qd85S7F7cyZTEJ4QQeEinsCFzknt3nj9gqg",
        ]
        .map(|wif| PrivateKey::from_wif(wif).unwrap().inner);
        let address = "1ALicegohz9YgrLLa4ADCmam7X2Zr6xJZx";
        assert_eq!(combine(owner, partial, address), Some((Kind::P2pkh, whole)));
        assert!(owner_of(owner).can_derive(Kind::P2pkh, address, &partial));
        assert_eq!(combine(whole, partial, address), None);
        assert!(!owner_of(whole).can_derive(Kind::P2pkh, address, &partial));
    }

    #[test]
    fn a_hit_in_the_variant_minus_lambda_combines() {
        let (owner, partial) = (small_key(7).unwrap(), endomorphism_key(small_key(11).unwrap(), 1).unwrap().negate());
        assert_eq!(partial, "6ab78db3bc09e658e75ccbe42735b01c22bff38b579319bd6a2d02de164fe11e".parse().unwrap());
        let whole = "22fdd09a79849034635207d26eb4f1a318dab8f1d29a8ce6d0bfa292f8c23582".parse().unwrap();
        let address = "1ACbhqpDVZsNiK1QJRjPeowwxHwFoZAdYM";
        assert_eq!(combine(owner, partial, address), Some((Kind::P2pkh, whole)));
        assert!(owner_of(owner).can_derive(Kind::P2pkh, address, &partial));
    }

    #[test]
    fn a_public_key_must_lie_on_the_curve_and_is_never_quoted() {
        let point = small_key(7).unwrap().public_key(&CURVE);
        let mut long = point.serialize_uncompressed();
        assert_eq!(Owner::parse(&hex::encode_upper(long)).unwrap().0[0], point);
        long[64] ^= 2;
        for (text, cause) in [
            (hex::encode(long), "does not lie on the curve"),
            (format!("02{:064x}", 5), "does not lie on the curve"),
            (format!("02{}", "f".repeat(64)), "does not lie on the curve"),
            ("00".into(), "66 hex digits"),
            ("7a".repeat(32), "66 hex digits"),
        ] {
            let error_message = Owner::parse(&text).err().unwrap().to_string();
            assert!(error_message.contains(cause) && !error_message.contains(&text), "{error_message}");
        }
    }
}
