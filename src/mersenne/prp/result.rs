//! An assignment's line of JSON.

use super::{
    Assignment, Kind, ResidueType,
    checkpoint::{ProofSummary, Record},
};
use crate::mersenne::{
    arith::residue::Residue,
    signature::{Attribution, Signature},
};
use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;
use sha3::{Digest, Sha3_256};

/// The res64 is the last 16 hex digits of the res2048.
const RES64_START: usize = (2048 - 64) / 4;

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Test<'a> {
    status: &'static str,
    exponent: u32,
    worktype: &'static str,
    res64: &'a str,
    res2048: &'a str,
    residue_type: u64,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    known_factors: &'a [String],
    #[serde(flatten)]
    method: Method,
    #[serde(skip_serializing_if = "Option::is_none")]
    proof: Option<ProofFields<'a>>,
    #[serde(flatten)]
    signature: Signature,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct LucasLehmer<'a> {
    status: &'static str,
    exponent: u32,
    worktype: &'static str,
    res64: &'a str,
    #[serde(flatten)]
    method: Method,
    error_code: String,
    #[serde(flatten)]
    signature: Signature,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Certification {
    exponent: u32,
    worktype: &'static str,
    sha3_hash: String,
    squarings: u32,
    #[serde(flatten)]
    method: Method,
    error_code: &'static str,
    #[serde(flatten)]
    signature: Signature,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Method {
    errors: Errors,
    shift_count: u32,
    fft_length: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Errors {
    Gerbicz(u32),
    Jacobi(u32),
}

#[derive(Serialize)]
struct ProofFields<'a> {
    version: u32,
    power: u32,
    hashsize: u32,
    md5: &'a str,
}

/// Whether this last residue says that the Mersenne number itself is a prime or a probable prime.
pub fn shows_a_prime(assignment: &Assignment, last: &Residue) -> bool {
    match assignment.kind {
        Kind::Prp(ResidueType::One | ResidueType::Four) => *last == Residue::small(assignment.exponent, 9),
        Kind::LucasLehmer => last.is_zero(),
        Kind::Prp(ResidueType::Five(_)) | Kind::Certification { .. } => false,
    }
}

/// `last` is the residue at the last iteration.
pub fn line(
    assignment: &Assignment,
    last: &Residue,
    record: &Record,
    attribution: Attribution,
    time: Timestamp,
) -> Result<String> {
    let outcome = record.outcome.as_ref().context("the work is not finished")?;
    let method = Method { errors: Errors::Gerbicz(record.errors), shift_count: 0, fft_length: outcome.length };
    let exponent = assignment.exponent;
    let status = if outcome.is_cofactor_prp.unwrap_or_else(|| shows_a_prime(assignment, last)) { "P" } else { "C" };
    let (p, length) = (exponent.to_string(), outcome.length.to_string());
    Ok(match &assignment.kind {
        &Kind::Certification { squarings } => serde_json::to_string(&Certification {
            exponent,
            worktype: "Cert",
            // GIMPS reads the digest as a little-endian number.
            sha3_hash: hex::encode(Vec::from_iter(Sha3_256::digest(last.bytes()).into_iter().rev())),
            squarings,
            method,
            error_code: "00000000",
            signature: Signature::without_checksum(attribution, time),
        }),
        Kind::LucasLehmer => {
            let (res64, shift_count, errors) = (&last.hex(64), record.shift.unwrap_or(0), record.errors);
            let summed = [&p, "LL", "", "", res64, "", &shift_count.to_string(), &length, &format!("jacobi:{errors}")];
            serde_json::to_string(&LucasLehmer {
                status,
                exponent,
                worktype: "LL",
                res64,
                method: Method { errors: Errors::Jacobi(errors), shift_count, ..method },
                // GIMPS counts failed Jacobi checks in the second hex digit from the right.
                error_code: format!("{:08X}", errors.min(15) << 4),
                signature: Signature::new(summed, attribution, time).with_port(),
            })
        }
        Kind::Prp(residue_type) => {
            let res2048 = &match residue_type {
                ResidueType::Four => record.type_4_residue.clone().context("its residue of type 4 was not kept")?,
                _ => last.divided_by_nine().hex(2048),
            };
            let res64 = res2048.get(RES64_START..).context("its residue is cut short")?;
            let (residue_type, factors) = (residue_type.number(), assignment.known_factors());
            let (known, how) = (factors.list().join(","), format!("0_3_{residue_type}"));
            let summed = [&p, "PRP", "", &known, res64, res2048, &how, &length, &format!("gerbicz:{}", record.errors)];
            serde_json::to_string(&Test {
                status,
                exponent,
                worktype: "PRP-3",
                res64,
                res2048,
                residue_type,
                known_factors: factors.list(),
                method,
                proof: outcome.proof.as_ref().map(|ProofSummary { power, md5 }| ProofFields {
                    version: 2,
                    power: *power,
                    hashsize: 64,
                    md5,
                }),
                signature: Signature::new(summed, attribution, time).with_port(),
            })
        }
    }?)
}
