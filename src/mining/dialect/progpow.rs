//! KawPow's and FiroPoW's Stratum, in which the miner changes nothing but a 64-bit nonce.
//!
//! The miner never sees the block header, so a [`Header`] holds what the job says: the header's hash, the nonce, the
//! height, the epoch, the DAG's rows and the network's target. The nonce's high word serves as the extranonce.

use super::{
    HASH_AND_HEIGHT, HIGH_NONCE, is_true, job_id, nonce_prefix, v1_call, with_64_bit_nonce, with_random_header_hash,
};
use crate::mining::pow::{dialect::*, *};
use hex::FromHex;
use serde_json::{Value, json};

/// The algorithm supplies the seeds, which take its Keccak to compute.
pub struct ProgPow {
    pub seed_of: fn(epoch: u32) -> [u8; 32],
    pub epoch_of: fn(seed: &[u8; 32]) -> Option<u32>,
}

impl Header {
    pub fn of_progpow(dataset: DatasetKey, height: u32, header_hash: &[u8; 32]) -> Self {
        Self::at_height(dataset, height).with_bytes(0, header_hash)
    }
}

impl Dialect for ProgPow {
    fn layout(&self) -> &'static Layout {
        &Layout { length: 56, bits: 52..56, ..HASH_AND_HEIGHT }
    }

    fn getwork(&self) -> Option<&'static Getwork> {
        None
    }

    fn header_from_parts(&self) -> Option<HeaderFromParts> {
        Some(with_64_bit_nonce)
    }
}

impl StratumClient for ProgPow {
    fn read_extranonces(&self, algorithm: Algorithm, prefix: &Value, _: &Value) -> Result<Extranonces, String> {
        nonce_prefix(algorithm, prefix, HIGH_NONCE.len())
    }

    /// These pools check each nonce against the latest prefix.
    fn applies_extranonce_at_once(&self) -> bool {
        true
    }

    /// From `[job_id, header_hash, seed, target, clean, height, bits]`.
    fn read_job(&self, algorithm: Algorithm, params: &Value) -> Result<Notify, String> {
        let (id, header_hash) = (job_id(&params[0])?, field::array(&params[1], "the header's hash")?);
        let epoch = (self.epoch_of)(&field::array(&params[2], "the seed")?);
        let in_hex = || u32::from_str_radix(params[5].as_str()?.strip_prefix("0x")?, 16).ok();
        let height = field::number(&params[5]).or_else(in_hex).ok_or("the height is missing or not a 32-bit number")?;
        // The seed counts for more than the height, because a chain may change its rule for epochs, as Firo did.
        let dataset = match epoch {
            Some(epoch) => DatasetKey::in_epoch(algorithm, height, epoch),
            None => DatasetKey::at(algorithm, height).map_err(|error| error.to_string())?,
        };
        let header =
            Header::of_progpow(dataset, height, &header_hash).with_bits(field::word(&params[6], "bits").unwrap_or(0));
        Ok(Notify {
            id,
            template: Template::of_nonces(header),
            clean: is_true(&params[4]),
            target: (!params[3].is_null() && params[3] != "").then(|| target(&params[3])).transpose()?,
            extranonces: None,
            warning: seed_warning(algorithm, epoch, height),
        })
    }

    /// Quai sends the same header again and again, as a clean job with a new id.
    fn is_reissue(&self, old: &Header, new: &Header) -> bool {
        (old.dataset(), old.header_hash()) == (new.dataset(), new.header_hash())
    }

    fn read_target(&self, algorithm: Algorithm, method: &str, value: &Value) -> Option<Result<TargetChange, String>> {
        let target = match method {
            "mining.set_difficulty" => field::difficulty(algorithm, value),
            "mining.set_target" => target(value).map_err(|problem| format!("a target: {problem}")),
            _ => return None,
        };
        Some(target.map(TargetChange::To))
    }

    fn submit(&self, Submission { user, job_id, header, proof, .. }: &Submission) -> Request {
        let [nonce, header_hash, mix] =
            [&header.whole_nonce().to_be_bytes(), header.header_hash(), &proof.mix.unwrap_or_default()]
                .map(|bytes| format!("0x{}", hex::encode(bytes)));
        ("mining.submit", json!([user, job_id, nonce, header_hash, mix]))
    }
}

/// Most significant digit first, with or without its leading zeros.
pub fn target(value: &Value) -> Result<Target, String> {
    let digits = field::digits(value).ok_or("the target is missing or not text")?;
    match field::array(&json!(format!("{digits:0>64}")), "the target")? {
        bytes if bytes == [0; 32] => Err("the target is zero".into()),
        bytes => Ok(Target::from_be_bytes(bytes)),
    }
}

fn seed_warning(algorithm: Algorithm, epoch_of_seed: Option<u32>, height: u32) -> Option<(&'static str, String)> {
    let Some(epoch) = epoch_of_seed else {
        return Some(("unknown seed", "its seed is not that of any epoch; taking the epoch from the height".into()));
    };
    let expected = (algorithm.schedule.as_ref()?.epoch_at)(height);
    let text = format!("its seed is of epoch {epoch}, where {algorithm} has epoch {expected} at height {height}");
    (epoch != expected).then(|| ("unexpected seed", text + "; following the seed"))
}

impl StratumServer for ProgPow {
    fn job_header(&self, block: Header, _: u32) -> Header {
        with_random_header_hash(block)
    }

    /// Three bytes of prefix, as large pools give, so that a fast card gets to roll the fourth.
    fn read_call(&self, method: &str, params: &Value, [_, prefix @ ..]: [u8; 4]) -> Call {
        v1_call(method, params, json!([null, hex::encode(prefix)]))
    }

    fn announce(&self, job: &DemoJob, _: [u8; 4], clean: bool) -> Vec<Request> {
        let (header, target) = (job.header, job.target.to_string());
        let [header_hash, seed] = [header.header_hash(), &(self.seed_of)(header.dataset().epoch)].map(hex::encode);
        let bits = format!("{:08x}", header.bits());
        let params = json!([job.id.to_string(), header_hash, seed, target, clean, job.height, bits]);
        vec![("mining.set_target", json!([target])), ("mining.notify", params)]
    }

    fn read_share(&self, job: &DemoJob, [_, prefix @ ..]: [u8; 4], params: &Value) -> Result<Solution, Refusal> {
        let nonce: [u8; 8] = strict_hex(&params[2])?;
        if !nonce.starts_with(&prefix) || strict_hex::<[u8; 32]>(&params[3])? != job.header.header_hash() {
            return Err(Refusal::Altered);
        }
        Ok((job.header.with_whole_nonce(u64::from_be_bytes(nonce)), Some(strict_hex(&params[4])?)))
    }
}

/// It must start with `0x`.
fn strict_hex<Bytes: FromHex>(value: &Value) -> Result<Bytes, Refusal> {
    let digits = value.as_str().and_then(|text| text.strip_prefix("0x"));
    digits.and_then(|digits| Bytes::from_hex(digits).ok()).ok_or(Refusal::Malformed)
}
