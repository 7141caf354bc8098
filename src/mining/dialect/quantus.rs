//! Quantus's Stratum, which has named parameters and no subscription, a nonce of 64 bytes and a target of 512 bits.
//!
//! A [`Header`] holds the job's hash and the nonce, and then the 32-bit number that a device scans. That number is a
//! place on a *walk* through the nonces, and the header's nonce is combined with that place by exclusive or.

use super::{is_true, job_id, nonce_prefix, with_random_header_hash};
use crate::mining::pow::{dialect::*, *};
use hex::FromHex;
use ruint::aliases::U512;
use serde_json::{Value, json};
use std::{array, ops::Range};

/// What each step adds to the nonce's last eight words. After the first mix, only two lanes have changed.
pub const WALK_STEP: [i32; 8] = [17, -11, 3, -4, -17, 11, -3, 4];
/// No word may wrap, so the walk starts again after this many steps, and counts its legs in the word before.
pub const STEPS_PER_LEG: u32 = 1 << 27;

const NONCE: Range<usize> = 32..96;
/// The walk takes the rest of the nonce.
const EXTRANONCE: Range<usize> = 32..60;
const MAX_PREFIX_BYTES: usize = 24;
const ALGO_NAMES: [&str; 3] = ["qpow", "poseidon", "quantus"];

pub struct Quantus;

/// The nonce that a header stands for.
pub fn nonce_of(header: &Header) -> [u8; 64] {
    let place = header.whole_nonce() as u32;
    let word = |step: i32| {
        (if step < 0 { u32::MAX } else { 0 }).wrapping_add((step as u32).wrapping_mul(place % STEPS_PER_LEG))
    };
    let walked =
        [[0, 0, 0, 0, 0, 0, 0, place / STEPS_PER_LEG], WALK_STEP.map(word)].map(|half| half.map(u32::to_le_bytes));
    array::from_fn(|i| header.bytes()[NONCE][i] ^ walked.as_flattened().as_flattened()[i])
}

/// Whether the header's nonces follow the walk, as those of every job do.
pub fn is_on_walk(header: &Header) -> bool {
    header.bytes()[EXTRANONCE.end..NONCE.end].iter().all(|&byte| byte == 0)
}

fn with_nonce(header: Header, nonce: &[u8; 64]) -> Header {
    let header = header.with_nonce(0).with_bytes(NONCE.start, nonce);
    // The start of the walk cancels when it is combined a second time.
    header.with_bytes(NONCE.start, &nonce_of(&header))
}

impl Dialect for Quantus {
    fn layout(&self) -> &'static Layout {
        &Layout {
            length: 100,
            hashed: EXTRANONCE.end,
            extranonce: EXTRANONCE,
            nonce: 96..100,
            bits_are_optional: true,
            ..Layout::EMPTY
        }
    }

    fn getwork(&self) -> Option<&'static Getwork> {
        None
    }

    fn nonce_of(&self, header: &Header) -> U512 {
        U512::from_be_bytes(nonce_of(header))
    }

    fn header_from_parts(&self) -> Option<HeaderFromParts> {
        Some(|header, nonce| Ok(with_nonce(header, &nonce.to_be_bytes())))
    }
}

impl StratumClient for Quantus {
    fn has_subscription(&self) -> bool {
        false
    }

    fn authorize(&self, user: &str, password: &str, user_agent: &str) -> Request {
        ("login", json!({"login": user, "pass": password, "agent": user_agent}))
    }

    fn read_login(&self, result: &Value) -> Result<Login, String> {
        let session_id =
            job_id(&result["id"]).map_err(|_| "its answer to the login has no usable session id; check algorithm")?;
        let keeps_alive = result["extensions"].as_array().is_some_and(|names| names.contains(&json!("keepalive")));
        Ok(Login {
            first_job: Some(result["job"].clone()).filter(|job| !job.is_null()),
            keep_alive: keeps_alive.then(|| ("keepalived", json!({"id": session_id}))),
            session_id,
        })
    }

    fn is_json_rpc_2(&self) -> bool {
        true
    }

    fn read_extranonces(&self, algorithm: Algorithm, prefix: &Value, _: &Value) -> Result<Extranonces, String> {
        nonce_prefix(algorithm, prefix, MAX_PREFIX_BYTES)
    }

    fn job_method(&self) -> &'static str {
        "job"
    }

    fn drops_old_jobs(&self) -> bool {
        true
    }

    /// From `{"clean_jobs": ..., "job": job}`, or from the job alone.
    fn read_job(&self, algorithm: Algorithm, params: &Value) -> Result<Notify, String> {
        let job = params.get("job").unwrap_or(params);
        let id = job_id(&job["job_id"])?;
        let header = Header::zeroed(algorithm).with_bytes(0, &field::array::<32>(&job["mining_hash"], "mining_hash")?);
        let is_other_algo = |name: &str| !ALGO_NAMES.iter().any(|known| name.to_lowercase().contains(known));
        Ok(Notify {
            id,
            template: Template::of_nonces(header),
            clean: params.get("clean_jobs").is_none_or(is_true),
            target: Some(target(job)?),
            extranonces: Some(self.read_extranonces(algorithm, &job["extranonce"], &Value::Null)?),
            warning: job["algo"]
                .as_str()
                .filter(|name| is_other_algo(name))
                .map(|name| ("algo", format!("its jobs are for {name}"))),
        })
    }

    /// A pool that changes its difficulty may send the same hash again.
    fn is_reissue(&self, old: &Header, new: &Header) -> bool {
        old.header_hash() == new.header_hash()
    }

    fn read_target(&self, _: Algorithm, _: &str, _: &Value) -> Option<Result<TargetChange, String>> {
        None
    }

    fn submit(&self, Submission { session_id, job_id, header, proof, .. }: &Submission) -> Request {
        let nonce = hex::encode(nonce_of(header));
        ("submit", json!({"id": session_id, "job_id": job_id, "nonce": nonce, "result": proof.hex()}))
    }
}

/// A hash must be below the job's 512 bits. It surely is if its top half is below theirs, and a tie is too rare to
/// matter.
fn target(job: &Value) -> Result<Target, String> {
    let limit = match field::number::<u128>(&job["difficulty"]) {
        _ if !job["target"].is_null() => U512::from_be_bytes::<64>(field::array(&job["target"], "the target")?),
        Some(difficulty @ 1..) => U512::MAX / U512::from(difficulty),
        _ => return Err("it has no target, and no difficulty that is a positive integer".into()),
    };
    Target::below((limit >> 256usize).to()).ok_or_else(|| "no hash can meet its target".into())
}

impl StratumServer for Quantus {
    fn job_header(&self, block: Header, _: u32) -> Header {
        with_random_header_hash(block)
    }

    fn read_call(&self, method: &str, params: &Value, serial: [u8; 4]) -> Call {
        match method {
            "login" => Call::Login(
                json!({"id": hex::encode(serial), "status": "OK", "extensions": ["keepalive"], "job": null}),
            ),
            "submit" => Call::Submit {
                job_id: params["job_id"].as_str().and_then(|id| id.parse().ok()),
                accepted: json!({"status": "OK"}),
            },
            "keepalived" => Call::Other(json!({"status": "KEEPALIVED"})),
            _ => Call::Unknown,
        }
    }

    fn write_error(&self, code: u8, reason: &str) -> Value {
        json!({"code": code, "message": reason})
    }

    fn announce(&self, job: &DemoJob, serial: [u8; 4], clean: bool) -> Vec<Request> {
        let job = json!({
            "job_id": job.id.to_string(),
            "mining_hash": hex::encode(job.header.header_hash()),
            "extranonce": hex::encode(serial),
            "target": format!("{:f<128}", job.target.to_string()),
            "difficulty": (job.difficulty.0.round() as u64).max(1),
        });
        vec![("job", json!({"clean_jobs": clean, "job": job}))]
    }

    fn read_share(&self, job: &DemoJob, serial: [u8; 4], params: &Value) -> Result<Solution, Refusal> {
        let nonce =
            params["nonce"].as_str().and_then(|digits| <[u8; 64]>::from_hex(digits).ok()).ok_or(Refusal::Malformed)?;
        if !nonce.starts_with(&serial) || params["id"] != hex::encode(serial) {
            return Err(Refusal::Altered);
        }
        let header = with_nonce(job.header, &nonce);
        match params.get("result").is_none_or(|claimed| *claimed == header.proof().hex()) {
            true => Ok((header, None)),
            false => Err(Refusal::Malformed),
        }
    }
}
