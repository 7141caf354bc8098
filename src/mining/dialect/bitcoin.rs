//! Bitcoin's 80-byte header, whose merkle root comes from a coinbase. Litecoin has the same.

use super::{DEMO_EXTRANONCE2_BYTES, is_true, job_id, v1_call, v1_extranonces, v1_share, v1_submit, v1_subscription};
use crate::mining::pow::{dialect::*, *};
use serde_json::{Value, json};
use std::time::Duration;

const MAX_BRANCH_LENGTH: usize = 32;

pub struct Bitcoin;

impl Dialect for Bitcoin {
    fn layout(&self) -> &'static Layout {
        &Layout {
            length: 80,
            hashed: 80,
            version: 0..4,
            has_rollable_version: true,
            previous_block: Header::PREVIOUS_BLOCK,
            time: 68..72,
            bits: 72..76,
            nonce: 76..80,
            ..Layout::EMPTY
        }
    }

    fn getwork(&self) -> Option<&'static Getwork> {
        Some(&GETWORK)
    }

    fn block_id(&self, header: &Header, _: Hash) -> Hash {
        Hash::from_digest(sha256d(header.bytes()))
    }
}

impl StratumClient for Bitcoin {
    fn read_extranonces(&self, _: Algorithm, first: &Value, size: &Value) -> Result<Extranonces, String> {
        v1_extranonces(first, size)
    }

    /// From `[job_id, previous_hash, coinbase1, coinbase2, merkle_branch, version, nbits, ntime, clean]`.
    fn read_job(&self, algorithm: Algorithm, params: &Value) -> Result<Notify, String> {
        let id = job_id(&params[0])?;
        let previous_block = swap_words(field::array(&params[1], "the previous hash")?);
        let branch = params[4].as_array().filter(|branch| branch.len() <= MAX_BRANCH_LENGTH);
        let branch = branch.ok_or("the merkle branch is missing or too long")?.iter();
        let extranonce = Extranonce::InCoinbase(Coinbase {
            before: field::bytes(&params[2], "the coinbase")?,
            size: 0,
            after: field::bytes(&params[3], "the coinbase")?,
            merkle_branch: branch.map(|step| field::array(step, "a merkle step")).collect::<Result<_, _>>()?,
        });
        let header = Header::zeroed(algorithm)
            .with_previous_block(&previous_block)
            .with_version(field::word(&params[5], "the version")?)
            .with_bits(field::word(&params[6], "nbits")?)
            .with_time(field::word(&params[7], "ntime")?.into());
        let time_rule = TimeRule::WhenNeeded { ahead: 0 };
        let template = Template { header, extranonce, version_mask: Header::ROLLABLE_BITS, time_rule };
        Ok(Notify { id, template, clean: is_true(&params[8]), target: None, extranonces: None, warning: None })
    }

    fn submit(&self, share: &Submission) -> Request {
        v1_submit(share)
    }
}

impl StratumServer for Bitcoin {
    fn read_call(&self, method: &str, params: &Value, serial: [u8; 4]) -> Call {
        v1_call(method, params, v1_subscription(serial))
    }

    fn announce(&self, job: &DemoJob, _: [u8; 4], clean: bool) -> Vec<Request> {
        let (header, Coinbase { before, after, merkle_branch, .. }) = (job.header, demo_coinbase(job));
        let [previous, before, after] = [swap_words(header.previous_block().to_vec()), before, after].map(hex::encode);
        let branch = Vec::from_iter(merkle_branch.iter().map(hex::encode));
        let [version, bits, time] =
            [header.version(), header.bits(), header.time() as u32].map(|word| format!("{word:08x}"));
        let params = json!([job.id.to_string(), previous, before, after, branch, version, bits, time, clean]);
        vec![("mining.set_difficulty", json!([job.difficulty])), ("mining.notify", params)]
    }

    fn read_share(&self, job: &DemoJob, serial: [u8; 4], params: &Value) -> Result<Solution, Refusal> {
        let (header, extranonce) = v1_share(job, serial, params).ok_or(Refusal::Malformed)?;
        Ok((header.with_bytes(Header::MERKLE_ROOT.start, &demo_coinbase(job).merkle_root(&extranonce)), None))
    }
}

/// Arbitrary bytes in place of a transaction, for both versions of Stratum.
pub fn demo_coinbase(job: &DemoJob) -> Coinbase {
    let (before, after) = (job.id.to_string().into(), b"pays nobody".into());
    Coinbase { before, size: DEMO_EXTRANONCE2_BYTES, after, merkle_branch: vec![[0x5a; 32]] }
}

static GETWORK: Getwork = Getwork {
    fetch_method: "getwork",
    submit_method: "getwork",
    posts_long_poll: true,
    target_key: "target",
    encode: getwork_data,
    decode: |algorithm, data| Header::new(algorithm, &swap_words(data.get(..80).unwrap_or(&data).to_vec())),
    read_work: |header, target, roll, _| {
        let time_rule = roll.map_or(TimeRule::Fixed, |ahead| TimeRule::WhenNeeded { ahead });
        let template = Template { header, extranonce: Extranonce::None, version_mask: 0, time_rule };
        Ok((template, Target::from_le_bytes(field::array(target, "target")?), roll.map(Duration::from_secs)))
    },
    advice: |_, others| format!("for a node add payout_address, and for a SolidCoin pool set algorithm = {others}"),
    solo: Ok(()),
    write_work: |header, target| json!({"data": hex::encode(getwork_data(header)), "target": hex::encode(target.to_le_bytes())}),
    write_verdict: |accepted| json!(accepted.is_some()),
    miner_bytes: 0..0,
    time_lead: None,
};

/// The header with SHA-256's padding.
fn getwork_data(header: &Header) -> [u8; 128] {
    swap_words(*header.with_bytes(80, &[0x80]).with_bytes(126, &640u16.to_be_bytes()).padded())
}

/// Reverses the bytes of each 4-byte word, as Stratum and getwork do on the wire.
fn swap_words<Bytes: AsMut<[u8]>>(mut bytes: Bytes) -> Bytes {
    bytes.as_mut().chunks_exact_mut(4).for_each(<[u8]>::reverse);
    bytes
}
