//! An assignment's line of JSON.

use super::{Assignment, modular};
use crate::mersenne::signature::{Attribution, Signature};
use jiff::Timestamp;
use serde::Serialize;
use std::collections::BTreeSet;

#[derive(Serialize)]
struct Fields {
    exponent: u32,
    worktype: &'static str,
    status: &'static str,
    bitlo: u32,
    bithi: u32,
    rangecomplete: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    factors: Vec<String>,
    #[serde(flatten)]
    signature: Signature,
}

/// The prime factors of a composite divisor may lie below the assignment's range.
pub fn prime_factors(assignment: Assignment, divisors: &BTreeSet<u128>) -> BTreeSet<u128> {
    divisors.iter().flat_map(|&divisor| modular::split(divisor, assignment.exponent)).collect()
}

/// `assignment` is the range that was searched to its end.
pub fn line(
    assignment @ Assignment { exponent, bitlo, bithi }: Assignment,
    divisors: &BTreeSet<u128>,
    attribution: Attribution,
    time: Timestamp,
) -> serde_json::Result<String> {
    let factors = Vec::from_iter(prime_factors(assignment, divisors).iter().map(u128::to_string));
    let [p, low, high] = [exponent, bitlo, bithi].map(|number| number.to_string());
    let signature = Signature::new([&p, "TF", &factors.join(","), "", &low, &high, "1", "", ""], attribution, time);
    let status = if factors.is_empty() { "NF" } else { "F" };
    serde_json::to_string(&Fields {
        exponent,
        worktype: "TF",
        status,
        bitlo,
        bithi,
        rangecomplete: true,
        factors,
        signature,
    })
}
