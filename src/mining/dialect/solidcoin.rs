//! SolidCoin's 128-byte header, which holds the extranonce itself, as nNonce3. Its Stratum is reaperd's own.

use super::{is_true, job_id, v1_call, v1_extranonces, v1_share, v1_submit, v1_subscription};
use crate::mining::pow::{dialect::*, *};
use serde_json::{Value, json};
use std::ops::Range;

const EXTRANONCE: Range<usize> = 100..108;

pub struct SolidCoin;

impl Dialect for SolidCoin {
    fn layout(&self) -> &'static Layout {
        &Layout {
            length: 128,
            hashed: 128,
            version: 0..4,
            previous_block: Header::PREVIOUS_BLOCK,
            height: 68..76,
            time: 76..84,
            extranonce: EXTRANONCE,
            nonce: 108..112,
            bits: 124..128,
            ..Layout::EMPTY
        }
    }

    fn getwork(&self) -> Option<&'static Getwork> {
        Some(&GETWORK)
    }
}

impl StratumClient for SolidCoin {
    fn read_extranonces(&self, algorithm: Algorithm, first: &Value, size: &Value) -> Result<Extranonces, String> {
        Some(v1_extranonces(first, size)?)
            .filter(|both| both.first.len() + both.second_size == EXTRANONCE.len())
            .ok_or_else(|| {
                format!("the extranonces do not total 8 bytes; check that algorithm = \"{algorithm}\" is what it mines")
            })
    }

    /// From `[job_id, header, clean]`.
    fn read_job(&self, algorithm: Algorithm, params: &Value) -> Result<Notify, String> {
        let (id, bytes) = (job_id(&params[0])?, field::bytes(&params[1], "the header")?);
        let template = template(Header::new(algorithm, &bytes).map_err(|error| error.to_string())?);
        Ok(Notify { id, template, clean: is_true(&params[2]), target: None, extranonces: None, warning: None })
    }

    fn submit(&self, share: &Submission) -> Request {
        v1_submit(share)
    }
}

impl StratumServer for SolidCoin {
    fn read_call(&self, method: &str, params: &Value, serial: [u8; 4]) -> Call {
        v1_call(method, params, v1_subscription(serial))
    }

    fn announce(&self, job: &DemoJob, _: [u8; 4], clean: bool) -> Vec<Request> {
        let params = json!([job.id.to_string(), hex::encode(job.header.bytes()), clean]);
        vec![("mining.set_difficulty", json!([job.difficulty])), ("mining.notify", params)]
    }

    fn read_share(&self, job: &DemoJob, serial: [u8; 4], params: &Value) -> Result<Solution, Refusal> {
        let (header, extranonce) = v1_share(job, serial, params).ok_or(Refusal::Malformed)?;
        Ok((header.with_bytes(EXTRANONCE.start, &extranonce), None))
    }
}

static GETWORK: Getwork = Getwork {
    fetch_method: "sc_getwork",
    submit_method: "sc_testwork",
    posts_long_poll: false,
    target_key: "target_share",
    encode: |header| *header.padded(),
    decode: |algorithm, data| Header::new(algorithm, &data),
    read_work: |header, target, _, salt| {
        // The salt keeps rigs and tasks apart if a node gives them the same work.
        let template = template(header).with_extranonces(&salt, EXTRANONCE.len() - salt.len());
        Ok((template, Target::from_be_bytes(field::array(target, "target_share")?), None))
    },
    advice: |algorithm, _| {
        format!("it has no {algorithm} work, so change algorithm, and for a node add payout_address")
    },
    solo: Err("a SolidCoin node pays its own wallet; remove the line"),
    write_work: |header, target| {
        let [share, real] = [target, header.network_target()].map(|target| format!("0x{target}"));
        json!({"data": hex::encode(header.bytes()), "target_share": share, "target_real": real})
    },
    write_verdict: |accepted| {
        let hash = accepted.unwrap_or(Hash::from_digest([0; 32])).to_string();
        json!({"work": [{"share_valid": accepted.is_some(), "block_valid": false, "block_hash": hash}]})
    },
    miner_bytes: 100..112,
    time_lead: Some(1),
};

fn template(header: Header) -> Template {
    Template { header, extranonce: Extranonce::InHeader { size: 0 }, version_mask: 0, time_rule: TimeRule::FollowClock }
}
