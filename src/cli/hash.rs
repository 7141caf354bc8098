//! `reaperd hash`

use super::output::say;
use crate::mining::pow::{Algorithm, Header};
use anyhow::{Context, Result};

#[derive(clap::Args)]
pub struct Args {
    /// The proof of work
    #[arg(long, short, visible_alias = "algo", default_value = "rshash", ignore_case = true)]
    algorithm: Algorithm,
    /// The header's bytes in order: 128 for rshash, 80 for the others
    header_hex: String,
}

pub fn run(args: Args) -> Result<()> {
    let digits = String::from_iter(args.header_hex.split_whitespace());
    let bytes = hex::decode(digits.trim_start_matches("0x")).context("the header is not hex")?;
    say!("{}", Header::new(args.algorithm, &bytes)?.proof_of_work())
}
