//! What a line of the work file asks for.

use crate::mersenne::{
    primes::ensure_prime,
    queue::{Entry, number, typed_exponent},
};
use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use std::{fmt, ops::RangeInclusive};

const EXPONENTS: RangeInclusive<u32> = 10_000..=1_000_000_000;
/// No number in a line is this long.
const MIN_ID_LENGTH: usize = 16;
const TEST_FORM: &str = "PRP=ID,1,2,EXPONENT,-1, where the ID is 32 hex digits, N/A or left out";
const CERT_FORM: &str = "Cert=ID,1,2,EXPONENT,-1,SQUARINGS, where the ID is 32 hex digits";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Assignment {
    pub exponent: u32,
    /// Set only for a certification, which squares a number from the server to finish the check of somebody's proof.
    pub squarings: Option<u32>,
}

pub fn check_exponent(exponent: u64) -> Result<u32> {
    let (least, most) = (EXPONENTS.start(), EXPONENTS.end());
    let exponent = (u32::try_from(exponent).ok().filter(|exponent| EXPONENTS.contains(exponent)))
        .with_context(|| format!("the exponent {exponent} is out of range: it must be from {least} to {most}"))?;
    ensure_prime(exponent).map(|()| exponent)
}

impl Assignment {
    /// From the exponent as people type it.
    pub fn test_of(exponent: &str) -> Result<Self> {
        Ok(Self { exponent: check_exponent(typed_exponent(exponent)?)?, squarings: None })
    }

    pub fn last_iteration(&self) -> u32 {
        self.squarings.unwrap_or(self.exponent)
    }

    /// The number is k * b^p + c.
    fn test_of_number([k, b, exponent, c]: [&str; 4], form: &str) -> Result<Self> {
        ensure!([k, b, c] == ["1", "2", "-1"], "only Mersenne numbers are tested; expected {form}");
        Self::test_of(exponent)
    }

    fn read_test(fields: &[&str]) -> Result<Self> {
        let is_cofactor = fields.last().is_some_and(|field| field.ends_with('"'));
        ensure!(!is_cofactor, "its quoted factors ask for a test of the cofactor, which reaperd does not do");
        let (test, rest) = match *fields {
            [k, b, exponent, c, ref rest @ ..] => (Self::test_of_number([k, b, exponent, c], TEST_FORM)?, rest),
            [exponent, ref rest @ ..] if exponent != "1" => (Self::test_of(exponent)?, rest),
            _ => bail!("expected {TEST_FORM}"),
        };
        // How far the number was factored, and whether P-1 is still wanted, make no difference to the test.
        let (history, method) = rest.split_at(rest.len().min(2));
        ensure!(
            history.iter().all(|field| field.parse::<f32>().is_ok()),
            "its bits and its saved tests must be numbers"
        );
        ensure!(matches!(method, [] | ["3"] | ["3", "1"]), "only the base 3 and the residue type 1 are supported");
        Ok(test)
    }

    fn read_cert(fields: &[&str]) -> Result<Self> {
        let [k, b, exponent, c, squarings] = *fields else { bail!("expected {CERT_FORM}") };
        let (Self { exponent, .. }, squarings) =
            (Self::test_of_number([k, b, exponent, c], CERT_FORM)?, number("number of squarings", squarings)?);
        ensure!((1..=exponent.into()).contains(&squarings), "the number of squarings must be from 1 to the exponent");
        Ok(Self { exponent, squarings: Some(squarings as u32) })
    }
}

impl Entry for Assignment {
    const KINDS: &[&str] = &["PRP", "PRPDC", "Cert"];
    const JOB: &str = "probable-prime testing";

    fn from_fields(kind: &str, fields: &[&str]) -> Result<Self> {
        // People may leave a comma at the end.
        let fields = fields.strip_suffix(&[""]).unwrap_or(fields);
        ensure!(fields.first().is_none_or(|first| first.len() < MIN_ID_LENGTH), "its ID is not 32 hex digits");
        if kind == "Cert" { Self::read_cert(fields) } else { Self::read_test(fields) }
    }
}

impl fmt::Display for Assignment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}M{}", if self.squarings.is_some() { "the certification of " } else { "" }, self.exponent)
    }
}
