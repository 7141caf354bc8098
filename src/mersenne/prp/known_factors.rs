//! The known factors of a Mersenne number, which leave the cofactor that a test asks about.

use crate::{
    mersenne::arith::residue::{Residue, byte_length},
    util::text,
};
use anyhow::{Context, Result, ensure};
use ruint::aliases::U4096;
use std::sync::Arc;

/// In decimal, in the order given. Their product divides the number, and has at most 4,096 bits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KnownFactors(Arc<[String]>);

impl KnownFactors {
    pub fn parse(exponent: u32, typed: &[impl AsRef<str>]) -> Result<Self> {
        const TOO_LARGE: &str = "the product of its factors has over 4096 bits";
        let divides =
            |divisor: U4096| divisor > U4096::ONE && U4096::from(2).pow_mod(U4096::from(exponent), divisor) == 1;
        let (mut product, mut factors) = (U4096::ONE, Vec::new());
        for typed in typed.iter().map(AsRef::as_ref) {
            let shown = text::printable(typed, 60);
            let is_digits = !typed.is_empty() && typed.bytes().all(|byte| byte.is_ascii_digit());
            ensure!(is_digits, "the factor \"{shown}\" is not a whole number");
            let factor = U4096::from_str_radix(typed, 10).ok().context(TOO_LARGE)?;
            ensure!(divides(factor), "{shown} is not a factor of M{exponent}");
            product = product.checked_mul(factor).context(TOO_LARGE)?;
            ensure!(divides(product), "{shown} repeats an earlier factor, or a part of one");
            factors.push(factor.to_string());
        }
        Ok(Self(factors.into()))
    }

    pub fn list(&self) -> &[String] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// As GIMPS writes it: `M10007/240169`, or `M10007` without factors.
    pub fn number_name(&self, exponent: u32) -> String {
        self.0.iter().fold(format!("M{exponent}"), |name, factor| format!("{name}/{factor}"))
    }

    pub fn product(&self) -> U4096 {
        self.0.iter().filter_map(|factor| U4096::from_str_radix(factor, 10).ok()).product()
    }

    pub fn product_as_residue(&self, exponent: u32) -> Result<Residue> {
        let mut bytes = self.product().to_le_bytes_vec();
        bytes.resize(byte_length(exponent), 0);
        Residue::from_bytes(exponent, &bytes)
    }
}
