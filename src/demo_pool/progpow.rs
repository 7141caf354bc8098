//! The ProgPoW dialect of the demo pool's Stratum.

use super::chain::{DemoJob, Refusal};
use crate::mining::{algorithm::progpow::seed_of, pow::Header};
use hex::FromHex;
use serde_json::{Value, json};

/// Three bytes, as large pools give, so that a fast card gets to roll the fourth.
pub fn prefix(serial: &[u8; 4]) -> &[u8] {
    &serial[1..]
}

/// Each method, with its parameters.
pub fn announce(job: &DemoJob, clean: bool) -> [(&'static str, Value); 2] {
    let (header, target) = (job.header, job.target.to_string());
    let [header_hash, seed] = [header.header_hash(), &seed_of(header.dataset().epoch)].map(hex::encode);
    let bits = format!("{:08x}", header.bits());
    [
        ("mining.set_target", json!([target])),
        ("mining.notify", json!([job.id.to_string(), header_hash, seed, target, clean, job.height, bits])),
    ]
}

/// The share's header, and the mix hash that it claims.
pub fn rebuild(job: &DemoJob, prefix: &[u8], params: &Value) -> Result<(Header, Option<[u8; 32]>), Refusal> {
    let nonce: [u8; 8] = field(&params[2])?;
    if !nonce.starts_with(prefix) || field::<[u8; 32]>(&params[3])? != job.header.header_hash() {
        return Err(Refusal::Altered);
    }
    Ok((job.header.with_whole_nonce(u64::from_be_bytes(nonce)), Some(field(&params[4])?)))
}

fn field<Bytes: FromHex>(value: &Value) -> Result<Bytes, Refusal> {
    let digits = value.as_str().and_then(|text| text.strip_prefix("0x"));
    digits.and_then(|digits| Bytes::from_hex(digits).ok()).ok_or(Refusal::Malformed)
}
