//! An assignment's line of JSON.

use super::{
    Assignment,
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

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Test<'a> {
    status: &'static str,
    exponent: u32,
    worktype: &'static str,
    res64: &'a str,
    res2048: &'a str,
    residue_type: u32,
    #[serde(flatten)]
    method: Method,
    #[serde(skip_serializing_if = "Option::is_none")]
    proof: Option<ProofFields<'a>>,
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
struct Errors {
    gerbicz: u32,
}

#[derive(Serialize)]
struct ProofFields<'a> {
    version: u32,
    power: u32,
    hashsize: u32,
    md5: &'a str,
}

/// `last` is the residue at the last iteration.
pub fn line(
    Assignment { exponent, squarings }: Assignment,
    last: &Residue,
    record: &Record,
    attribution: Attribution,
    time: Timestamp,
) -> Result<String> {
    let outcome = record.outcome.as_ref().context("the work is not finished")?;
    let method = Method { errors: Errors { gerbicz: record.errors }, shift_count: 0, fft_length: outcome.length };
    if let Some(squarings) = squarings {
        // GIMPS reads the digest as a little-endian number.
        let sha3_hash = hex::encode(Vec::from_iter(Sha3_256::digest(last.bytes()).into_iter().rev()));
        let (worktype, error_code, signature) = ("Cert", "00000000", Signature::without_checksum(attribution, time));
        return Ok(serde_json::to_string(&Certification {
            exponent,
            worktype,
            sha3_hash,
            squarings,
            method,
            error_code,
            signature,
        })?);
    }
    let result = last.divided_by_nine();
    let (res64, res2048) = (&result.hex(64), &result.hex(2048));
    let (p, length, errors) = (exponent.to_string(), outcome.length.to_string(), format!("gerbicz:{}", record.errors));
    Ok(serde_json::to_string(&Test {
        status: if result == Residue::small(exponent, 1) { "P" } else { "C" },
        exponent,
        worktype: "PRP-3",
        res64,
        res2048,
        residue_type: 1,
        method,
        proof: outcome.proof.as_ref().map(|ProofSummary { power, md5 }| ProofFields {
            version: 2,
            power: *power,
            hashsize: 64,
            md5,
        }),
        signature: Signature::new([&p, "PRP", "", "", res64, res2048, "0_3_1", &length, &errors], attribution, time)
            .with_port(),
    })?)
}
