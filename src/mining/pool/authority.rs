//! The key that signs a pool's certificates, as its URL gives it. Errors never quote it.

use bitcoin::{XOnlyPublicKey, base58};
use std::{fmt, str::FromStr};

const VERSION: [u8; 2] = [1, 0];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AuthorityKey(pub XOnlyPublicKey);

impl FromStr for AuthorityKey {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let wrong = |how: &str| format!("the authority key after the port {how}; copy it from the pool's page again");
        let bytes = base58::decode_check(typed).map_err(|error| match error {
            base58::Error::Decode(_) => wrong("has a character that Base58 lacks"),
            _ => wrong("has a wrong checksum, so it is mistyped or cut short"),
        })?;
        match bytes.strip_prefix(&VERSION).map(XOnlyPublicKey::from_slice) {
            _ if bytes.len() == 32 => Err(wrong("has the form of a secret key, or of a key from an early draft of V2")),
            Some(Ok(key)) => Ok(Self(key)),
            _ => Err(wrong("is not a Stratum V2 public key")),
        }
    }
}

impl fmt::Display for AuthorityKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        base58::encode_check_to_fmt(f, &[&VERSION[..], &self.0.serialize()].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use proptest::{prelude::*, sample::Index};

    /// The example in the specification.
    const KEY: &str = "9bXiEd8boQVhq7WddEcERUL5tyyJVFYdU8th3HfbNXK3Yw6GRXh";

    #[test]
    fn the_specifications_key_is_read_and_written() {
        let key: AuthorityKey = KEY.parse().unwrap();
        let digits = hex::encode(key.0.serialize());
        assert!(digits.starts_with("76637000") && digits.ends_with("b08a7455"), "{digits}");
        assert_eq!(key.to_string(), KEY);
    }

    #[test]
    fn other_things_in_base58_are_named() {
        for (bytes, words) in [
            (&[7; 32][..], "a secret key"),
            (&[0; 21], "not a Stratum V2 public key"),
            (&[&VERSION[..], &[0xff; 32]].concat(), "not a Stratum V2 public key"),
        ] {
            assert!(base58::encode_check(bytes).parse::<AuthorityKey>().unwrap_err().contains(words));
        }
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn no_typo_passes(place: Index, typed in prop::option::of(any::<char>())) {
            let (mut text, at) = (KEY.to_owned(), place.index(KEY.len()));
            text.replace_range(at..=at, &String::from_iter(typed));
            prop_assert_eq!(text.parse::<AuthorityKey>().is_ok(), text == KEY);
        }
    }
}
