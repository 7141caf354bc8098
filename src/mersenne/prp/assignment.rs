//! What a line of the work file asks for.

use super::known_factors::KnownFactors;
use crate::mersenne::{
    primes::ensure_prime,
    queue::{Entry, number, split_known_factors, typed_exponent},
};
use anyhow::{Context, Result, bail, ensure};
use std::{fmt, ops::RangeInclusive};

const EXPONENTS: RangeInclusive<u32> = 10_000..=1_000_000_000;
/// No number in a line is this long.
const MIN_ID_LENGTH: usize = 16;
const TEST_FORM: &str = "PRP=ID,1,2,EXPONENT,-1, where the ID is 32 hex digits, N/A or left out";
const CERT_FORM: &str = "Cert=ID,1,2,EXPONENT,-1,SQUARINGS, where the ID is 32 hex digits";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Assignment {
    pub exponent: u32,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Prp(ResidueType),
    LucasLehmer,
    /// Squares a number from the server, to finish the check of somebody's proof.
    Certification {
        squarings: u32,
    },
}

/// What the result of a probable-prime test reports, by GIMPS's numbers. The iterations are the same for all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ResidueType {
    /// 3^(M-1)
    One,
    /// 3^((M+1)/2), which is the residue before the last.
    Four,
    /// The same residue as type 1, with the verdict on the cofactor that these factors leave.
    Five(KnownFactors),
}

impl ResidueType {
    /// Without factors, type 5 is type 1.
    pub fn new(number: Option<u64>, factors: KnownFactors) -> Result<Self> {
        match (number, factors.is_empty()) {
            (None | Some(1 | 5), true) => Ok(Self::One),
            (Some(4), true) => Ok(Self::Four),
            (None | Some(5), false) => Ok(Self::Five(factors)),
            (Some(other), true) => bail!("it asks for the residue type {other}, and only 1, 4 and 5 are supported"),
            (Some(other), false) => bail!("it asks for the residue type {other}, and a cofactor can have only type 5"),
        }
    }

    pub fn number(&self) -> u64 {
        match self {
            Self::One => 1,
            Self::Four => 4,
            Self::Five(_) => 5,
        }
    }
}

pub fn check_exponent(exponent: u64) -> Result<u32> {
    let (least, most) = (EXPONENTS.start(), EXPONENTS.end());
    let exponent = (u32::try_from(exponent).ok().filter(|exponent| EXPONENTS.contains(exponent)))
        .with_context(|| format!("the exponent {exponent} is out of range: it must be from {least} to {most}"))?;
    ensure_prime(exponent).map(|()| exponent)
}

/// The number is k * b^p + c.
fn exponent_of_number([k, b, exponent, c]: [&str; 4], form: &str) -> Result<u32> {
    ensure!([k, b, c] == ["1", "2", "-1"], "only Mersenne numbers are tested; expected {form}");
    check_exponent(typed_exponent(exponent)?)
}

/// How far the number was factored, and whether P-1 is still wanted, make no difference to a test.
fn after_history<'a>(fields: &'a [&'a str]) -> Result<&'a [&'a str]> {
    let (history, rest) = fields.split_at(fields.len().min(2));
    ensure!(history.iter().all(|field| field.parse::<f32>().is_ok()), "its bits and its saved tests must be numbers");
    Ok(rest)
}

impl Assignment {
    /// From the exponent as people type it.
    pub fn typed(exponent: &str, kind: Kind) -> Result<Self> {
        Ok(Self { exponent: check_exponent(typed_exponent(exponent)?)?, kind })
    }

    pub fn last_iteration(&self) -> u32 {
        match self.kind {
            Kind::Prp(_) => self.exponent,
            Kind::LucasLehmer => self.exponent - 2,
            Kind::Certification { squarings } => squarings,
        }
    }

    pub fn is_prp(&self) -> bool {
        matches!(self.kind, Kind::Prp(_))
    }

    pub fn is_certification(&self) -> bool {
        matches!(self.kind, Kind::Certification { .. })
    }

    pub fn known_factors(&self) -> KnownFactors {
        if let Kind::Prp(ResidueType::Five(factors)) = &self.kind { factors.clone() } else { KnownFactors::default() }
    }

    fn read_prp(fields: &[&str], factors: &[&str]) -> Result<Self> {
        let (exponent, rest) = match *fields {
            [k, b, exponent, c, ref rest @ ..] => (exponent_of_number([k, b, exponent, c], TEST_FORM)?, rest),
            [exponent, ref rest @ ..] if exponent != "1" => (check_exponent(typed_exponent(exponent)?)?, rest),
            _ => bail!("expected {TEST_FORM}"),
        };
        let residue_type = match after_history(rest)? {
            [] | ["3"] => None,
            ["3", residue_type] => Some(number("residue type", residue_type)?),
            ["3", ..] => bail!("it has more fields than a base and a residue type; put any factors in double quotes"),
            _ => bail!("only the base 3 is supported"),
        };
        Ok(Self { exponent, kind: Kind::Prp(ResidueType::new(residue_type, KnownFactors::parse(exponent, factors)?)?) })
    }

    fn read_lucas_lehmer(kind: &str, fields: &[&str]) -> Result<Self> {
        match fields {
            [exponent, rest @ ..] if after_history(rest)?.is_empty() => Self::typed(exponent, Kind::LucasLehmer),
            _ => bail!("expected {kind}=ID,EXPONENT,BITS,1, where the ID is 32 hex digits, N/A or left out"),
        }
    }

    fn read_cert(fields: &[&str]) -> Result<Self> {
        let [k, b, exponent, c, squarings] = *fields else { bail!("expected {CERT_FORM}") };
        let (exponent, squarings) =
            (exponent_of_number([k, b, exponent, c], CERT_FORM)?, number("number of squarings", squarings)?);
        ensure!((1..=exponent.into()).contains(&squarings), "the number of squarings must be from 1 to the exponent");
        Ok(Self { exponent, kind: Kind::Certification { squarings: squarings as u32 } })
    }
}

impl Entry for Assignment {
    const KINDS: &[&str] = &["PRP", "PRPDC", "Test", "DoubleCheck", "Cert"];
    const JOB: &str = "primality testing";

    fn from_fields(kind: &str, fields: &[&str]) -> Result<Self> {
        let (fields, factors) = split_known_factors(fields)?;
        ensure!(fields.first().is_none_or(|first| first.len() < MIN_ID_LENGTH), "its ID is not 32 hex digits");
        match kind {
            "PRP" | "PRPDC" => Self::read_prp(fields, &factors),
            _ if !factors.is_empty() => bail!("only a PRP line can have quoted factors"),
            "Cert" => Self::read_cert(fields),
            _ => Self::read_lucas_lehmer(kind, fields),
        }
    }
}

impl fmt::Display for Assignment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let start = match self.kind {
            Kind::Prp(ResidueType::One) => "",
            Kind::Prp(ResidueType::Four) => "the type 4 test of ",
            Kind::Prp(ResidueType::Five(_)) => "the cofactor of ",
            Kind::LucasLehmer => "the Lucas-Lehmer test of ",
            Kind::Certification { .. } => "the certification of ",
        };
        write!(f, "{start}M{}", self.exponent)
    }
}
