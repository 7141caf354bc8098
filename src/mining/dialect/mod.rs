//! One file for each implementation of [`Dialect`](super::pow::dialect::Dialect), and the parts of Stratum V1 that
//! they share. No other code asks which dialect an algorithm has.

pub mod bitcoin;
pub mod ergo;
pub mod progpow;
pub mod quantus;
pub mod solidcoin;

use super::pow::{
    Algorithm, Header, Layout,
    dialect::{Call, DemoJob, Extranonces, Request, Submission},
    field,
};
use anyhow::anyhow;
use ruint::aliases::U512;
use serde_json::{Value, json};
use std::ops::Range;

const MAX_EXTRANONCE1_BYTES: usize = 64;
const MAX_EXTRANONCE2_BYTES: usize = 32;
const MAX_JOB_ID_BYTES: usize = 256;
pub const DEMO_EXTRANONCE2_BYTES: usize = 4;

/// The header of a job that gives a header's hash and a height, and leaves only a 64-bit nonce to the miner.
const HASH_AND_HEIGHT: Layout = Layout {
    length: 52,
    hashed: 40,
    nonce: 32..36,
    high_nonce: HIGH_NONCE,
    extranonce: HIGH_NONCE,
    height: 40..44,
    dataset: 44..52,
    bits_are_optional: true,
    ..Layout::EMPTY
};
const HIGH_NONCE: Range<usize> = 36..40;

fn job_id(value: &Value) -> Result<String, &'static str> {
    let id = value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string));
    id.filter(|id| id.len() <= MAX_JOB_ID_BYTES).ok_or("the job id is missing or too long")
}

fn is_true(flag: &Value) -> bool {
    flag == true || flag == 1 || flag == "true"
}

fn v1_extranonces(first: &Value, size: &Value) -> Result<Extranonces, String> {
    let first = if first.is_null() { Vec::new() } else { field::bytes(first, "extranonce1")? };
    let second_size = field::number(size)
        .filter(|&size| size <= MAX_EXTRANONCE2_BYTES)
        .ok_or_else(|| format!("the extranonce2 size {size} is not from 0 to {MAX_EXTRANONCE2_BYTES}"))?;
    if first.len() > MAX_EXTRANONCE1_BYTES {
        return Err(format!("extranonce1 is over {MAX_EXTRANONCE1_BYTES} bytes long"));
    }
    Ok(Extranonces { first, second_size })
}

/// The pool's part of a nonce, which may take up to `limit` of the header's extranonce bytes.
fn nonce_prefix(algorithm: Algorithm, prefix: &Value, limit: usize) -> Result<Extranonces, String> {
    let first = if prefix.is_null() { Vec::new() } else { field::bytes(prefix, "the nonce's prefix")? };
    let bytes = first.len();
    if bytes > limit {
        return Err(format!(
            "the nonce's prefix has {bytes} bytes, and {limit} is the limit; check that algorithm = \"{algorithm}\" is what it mines"
        ));
    }
    Ok(Extranonces { first, second_size: algorithm.dialect.layout().extranonce.len() - bytes })
}

fn with_64_bit_nonce(header: Header, nonce: U512) -> anyhow::Result<Header> {
    let too_long = |_| anyhow!("a nonce for {} has at most 16 hex digits", header.algorithm());
    Ok(header.with_whole_nonce(u64::try_from(nonce).map_err(too_long)?))
}

/// For the demo pool, in a dialect whose jobs give only the hash of a header.
fn with_random_header_hash(block: Header) -> Header {
    block.with_bytes(0, &[(); 32].map(|()| fastrand::u8(..)))
}

/// `[user, job_id, extranonce2, ntime, nonce]`, and then any rolled version bits.
fn v1_submit(&Submission { user, job_id, header, extranonce, version_mask, .. }: &Submission) -> Request {
    let time = format!("{:01$x}", header.time(), 2 * header.layout().time.len());
    let nonce = format!("{:08x}", header.whole_nonce());
    let mut params = vec![user.into(), job_id.into(), hex::encode(extranonce), time, nonce];
    params.extend((version_mask != 0).then(|| format!("{:08x}", header.version() & version_mask)));
    ("mining.submit", json!(params))
}

/// `subscription` is the result of `mining.subscribe`.
fn v1_call(method: &str, params: &Value, subscription: Value) -> Call {
    match method {
        "mining.subscribe" => Call::Other(subscription),
        "mining.authorize" => Call::Login(json!(true)),
        "mining.submit" => {
            Call::Submit { job_id: params[1].as_str().and_then(|id| id.parse().ok()), accepted: json!(true) }
        }
        _ => Call::Unknown,
    }
}

fn v1_subscription(serial: [u8; 4]) -> Value {
    json!([[], hex::encode(serial), DEMO_EXTRANONCE2_BYTES])
}

/// The reverse of [`v1_submit`]: the job's header with the share's time and nonce, and both extranonces.
fn v1_share(job: &DemoJob, serial: [u8; 4], params: &Value) -> Option<(Header, Vec<u8>)> {
    let digits = |index: usize, bytes: usize| params[index].as_str().filter(|digits| digits.len() == 2 * bytes);
    let extranonce = [&serial[..], &hex::decode(digits(2, DEMO_EXTRANONCE2_BYTES)?).ok()?].concat();
    let time = u64::from_str_radix(digits(3, job.header.layout().time.len())?, 16).ok()?;
    Some((job.header.with_time(time).with_nonce(u32::from_str_radix(digits(4, 4)?, 16).ok()?), extranonce))
}
