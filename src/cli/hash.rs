//! `reaperd hash`

use super::{output::say, pool_flags::WrongUsage};
use crate::mining::pow::{Algorithm, Header};
use anyhow::{Context, Result};
use std::num::ParseIntError;

#[derive(clap::Args)]
pub struct Args {
    /// The proof of work
    #[arg(long, short, visible_alias = "algo", default_value = "rshash", ignore_case = true)]
    algorithm: Algorithm,
    /// For kawpow and firopow: the block's height
    #[arg(long, value_name = "H")]
    height: Option<u32>,
    /// For kawpow and firopow: the nonce, as up to 16 hex digits
    #[arg(long, value_name = "HEX", value_parser = nonce)]
    nonce: Option<u64>,
    /// The header's bytes in order: 128 for rshash, and 80 for sha256d and scrypt. For kawpow and firopow, the 32 bytes of the header's hash
    header_hex: String,
}

fn without_0x(text: &str) -> &str {
    text.trim_start_matches("0x").trim_start_matches("0X")
}

fn nonce(text: &str) -> Result<u64, ParseIntError> {
    u64::from_str_radix(without_0x(text.trim()), 16)
}

pub fn run(Args { algorithm, height, nonce, header_hex }: Args) -> Result<()> {
    let digits = String::from_iter(header_hex.split_whitespace());
    let bytes = hex::decode(without_0x(&digits)).context("the header is not hex")?;
    let header = match (algorithm.dialect.header_from_parts(), height, nonce) {
        (None, None, None) => Header::new(algorithm, &bytes)?,
        (None, ..) => Err(WrongUsage(format!("a {algorithm} header holds its nonce; leave out --height and --nonce")))?,
        (Some(build), Some(height), Some(nonce)) => build(algorithm, &bytes, height, nonce)?,
        (Some(_), ..) => Err(WrongUsage(format!("{algorithm} needs both --height and --nonce")))?,
    };
    let proof = header.proof();
    say!("{}", proof.hash)?;
    proof.mix.map_or(Ok(()), |mix| say!("{}", hex::encode(mix)))
}
