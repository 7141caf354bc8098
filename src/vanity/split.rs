//! Split keys. The owner keeps a and hands out A = aG, and the searcher walks A + kG.
//!
//! A hit is u(A + kG) for one of the six u = ±lambda^e. The searcher returns the partial key uk, and the owner finds
//! the u for which uk + ua has the address.

use super::{
    address::Kind,
    keys::{CURVE, turn_key, turn_point},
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
        Ok(Self([point, turn_point(point, 1)?, turn_point(point, 2)?]))
    }

    /// Whether the owner will reach this address with this partial key.
    pub fn will_reach(&self, kind: Kind, address: &str, partial: &SecretKey) -> bool {
        let (own, shares) =
            (partial.public_key(&CURVE), self.0.iter().flat_map(|&point| [point, point.negate(&CURVE)]));
        shares.filter_map(|share| share.combine(&own).ok()).any(|point| kind.address(&point) == address)
    }
}

/// The address's kind and its key, unless the partial key was made for another owner.
pub fn combine(owner: SecretKey, partial: SecretKey, address: &str) -> Option<(Kind, SecretKey)> {
    let shares = (0..3).filter_map(|root| turn_key(owner, root).ok()).flat_map(|key| [key, key.negate()]);
    shares.filter_map(|share| share.add_tweak(&partial.into()).ok()).find_map(|key| {
        let kind = Kind::ALL.into_iter().find(|kind| kind.address(&key.public_key(&CURVE)) == address)?;
        Some((kind, key))
    })
}
