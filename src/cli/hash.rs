//! `reaperd hash`

use super::{output::say, pool_flags::WrongUsage};
use crate::mining::pow::{Algorithm, DatasetKey, Header};
use anyhow::{Context, Result, ensure};
use ruint::aliases::U512;

#[derive(clap::Args)]
pub struct Args {
    /// The proof of work
    #[arg(long, short, visible_alias = "algo", default_value = "rshash", ignore_case = true)]
    algorithm: Algorithm,
    /// For kawpow, firopow and autolykos2: the block's height
    #[arg(long, value_name = "H")]
    height: Option<u32>,
    /// The nonce, as up to 16 hex digits for kawpow, firopow and autolykos2, or 128 for quantus
    #[arg(long, value_name = "HEX", value_parser = nonce)]
    nonce: Option<U512>,
    /// The header's bytes in order: 128 for rshash, and 80 for sha256d and scrypt. For the others, the 32 bytes of the header's hash
    header_hex: String,
}

fn without_0x(text: &str) -> &str {
    text.trim_start_matches("0x").trim_start_matches("0X")
}

fn nonce(text: &str) -> Result<U512, &'static str> {
    let digits = without_0x(text.trim());
    let bytes: [u8; 64] = hex::FromHex::from_hex(format!("{digits:0>128}"))
        .ok()
        .filter(|_| !digits.is_empty())
        .ok_or("it must have from 1 to 128 hex digits")?;
    Ok(U512::from_be_bytes(bytes))
}

pub fn run(Args { algorithm, height, nonce, header_hex }: Args) -> Result<()> {
    let digits = String::from_iter(header_hex.split_whitespace());
    let bytes = hex::decode(without_0x(&digits)).context("the header is not hex")?;
    let header = match (algorithm.dialect.header_from_parts(), height, nonce) {
        (None, None, None) => Header::new(algorithm, &bytes)?,
        (None, ..) => Err(WrongUsage(format!("a {algorithm} header holds its nonce; leave out --height and --nonce")))?,
        (Some(with_nonce), height, Some(nonce)) if height.is_some() == algorithm.schedule.is_some() => {
            ensure!(bytes.len() == 32, "a header's hash has 32 bytes, not {}", bytes.len());
            let height = height.unwrap_or(0);
            let header = Header::at_height(DatasetKey::at(algorithm, height)?, height).with_bytes(0, &bytes);
            with_nonce(header, nonce).map_err(|error| WrongUsage(error.to_string()))?
        }
        _ if algorithm.schedule.is_some() => Err(WrongUsage(format!("{algorithm} needs both --height and --nonce")))?,
        _ => Err(WrongUsage(format!("{algorithm} needs --nonce, and takes no --height")))?,
    };
    let proof = header.proof();
    say!("{}", proof.hex())?;
    proof.mix.map_or(Ok(()), |mix| say!("{}", hex::encode(mix)))
}
