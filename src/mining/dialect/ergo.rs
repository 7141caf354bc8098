//! Ergo's Stratum, in which the miner changes nothing but a 64-bit nonce.
//!
//! A [`Header`] holds what the job says: the message, the nonce, the height, and the table's epoch and rows. The
//! nonce's high word serves as the extranonce.

use super::{
    HASH_AND_HEIGHT, HIGH_NONCE, is_true, job_id, nonce_prefix, v1_call, with_64_bit_nonce, with_random_header_hash,
};
use crate::mining::pow::{dialect::*, *};
use hex::FromHex;
use ruint::aliases::U256;
use serde_json::{Value, json};

const NONCE_BYTES: usize = 8;
const MAX_TARGET_DIGITS: usize = 78;
/// No pool wants shares more often than once in this many hashes.
const MIN_HASHES_PER_SHARE: f64 = 4.0;
/// Pools ignore the time, but Miningcore refuses an empty one.
const NO_TIME: &str = "undefined";

pub struct Ergo;

impl Dialect for Ergo {
    fn layout(&self) -> &'static Layout {
        &HASH_AND_HEIGHT
    }

    fn getwork(&self) -> Option<&'static Getwork> {
        None
    }

    fn header_from_parts(&self) -> Option<HeaderFromParts> {
        Some(with_64_bit_nonce)
    }
}

impl StratumClient for Ergo {
    /// `size` counts the nonce's bytes after the prefix.
    fn read_extranonces(&self, algorithm: Algorithm, prefix: &Value, size: &Value) -> Result<Extranonces, String> {
        Some(nonce_prefix(algorithm, prefix, HIGH_NONCE.len())?)
            .filter(|both| field::number(size) == Some(NONCE_BYTES - both.first.len()))
            .ok_or_else(|| format!("its nonces do not have {NONCE_BYTES} bytes; check that algorithm = \"{algorithm}\" is what it mines"))
    }

    /// These pools put their latest prefix before each nonce.
    fn applies_extranonce_at_once(&self) -> bool {
        true
    }

    fn drops_old_jobs(&self) -> bool {
        true
    }

    /// From `[job_id, height, message, "", "", version, target, "", clean]`.
    fn read_job(&self, algorithm: Algorithm, params: &Value) -> Result<Notify, String> {
        let id = job_id(&params[0])?;
        let height = field::number(&params[1]).ok_or("the height is missing or not a 32-bit number")?;
        let dataset = DatasetKey::at(algorithm, height).map_err(|error| error.to_string())?;
        let header = Header::at_height(dataset, height).with_bytes(0, &field::array::<32>(&params[2], "the message")?);
        Ok(Notify {
            id,
            template: Template::of_nonces(header),
            clean: is_true(&params[8]),
            target: Some(target(&params[6])?),
            extranonces: None,
            warning: None,
        })
    }

    fn is_reissue(&self, old: &Header, new: &Header) -> bool {
        (old.height(), old.header_hash()) == (new.height(), new.header_hash())
    }

    fn read_target(&self, _: Algorithm, method: &str, value: &Value) -> Option<Result<TargetChange, String>> {
        let factor = field::number(value).filter(|factor: &f64| factor.is_finite() && *factor > 0.0);
        (method == "mining.set_difficulty")
            .then(|| factor.map(TargetChange::Factor).ok_or_else(|| format!("the difficulty {value}")))
    }

    /// Some pools send the network's target and a factor for shares, and others the shares' target and 1. In place of
    /// that 1, Miningcore may send the target's own difficulty, and the product would then admit nearly every hash.
    fn scale_target(&self, of_job: Target, factor: f64) -> Option<Target> {
        Some(of_job.times(factor)).filter(|product| factor <= 1.0 || product.expected_hashes() >= MIN_HASHES_PER_SHARE)
    }

    fn submit(&self, Submission { user, job_id, header, extranonce, .. }: &Submission) -> Request {
        let nonce = header.whole_nonce().to_be_bytes();
        let without_prefix = hex::encode(&nonce[HIGH_NONCE.len() - extranonce.len()..]);
        ("mining.submit", json!([user, job_id, without_prefix, NO_TIME, hex::encode(nonce)]))
    }
}

/// In decimal. A hash must be below it.
fn target(value: &Value) -> Result<Target, &'static str> {
    let is_decimal =
        |text: &&str| (1..=MAX_TARGET_DIGITS).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
    let limit = value.as_str().filter(is_decimal).and_then(|digits| U256::from_str_radix(digits, 10).ok());
    Target::below(limit.ok_or("the target is not a 256-bit number in decimal text")?)
        .ok_or("no hash can meet its target")
}

impl StratumServer for Ergo {
    fn job_header(&self, block: Header, _: u32) -> Header {
        with_random_header_hash(block)
    }

    fn read_call(&self, method: &str, params: &Value, [_, _, prefix @ ..]: [u8; 4]) -> Call {
        v1_call(method, params, json!([null, hex::encode(prefix), NONCE_BYTES - prefix.len()]))
    }

    fn announce(&self, job: &DemoJob, _: [u8; 4], clean: bool) -> Vec<Request> {
        let target = U256::from_le_bytes(job.target.to_le_bytes()).saturating_add(U256::ONE).to_string();
        let message = hex::encode(job.header.header_hash());
        let params = json!([job.id.to_string(), job.height, message, "", "", 2, target, "", clean]);
        vec![("mining.set_difficulty", json!([1])), ("mining.notify", params)]
    }

    fn read_share(&self, job: &DemoJob, [_, _, prefix @ ..]: [u8; 4], params: &Value) -> Result<Solution, Refusal> {
        let nonce = params[4]
            .as_str()
            .and_then(|digits| <[u8; NONCE_BYTES]>::from_hex(digits).ok())
            .ok_or(Refusal::Malformed)?;
        if nonce.strip_prefix(&prefix).is_none_or(|rest| params[2] != hex::encode(rest)) {
            return Err(Refusal::Altered);
        }
        Ok((job.header.with_whole_nonce(u64::from_be_bytes(nonce)), None))
    }
}
