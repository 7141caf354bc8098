//! The demo pool's getwork, SolidCoin's or classic.

use super::{
    DemoPool,
    chain::{DemoJob, Refusal},
};
use crate::{
    mining::pow::{Dialect, Hash, Header},
    util::server::{HttpResponse, http_response},
};
use http_body_util::{BodyExt, Limited};
use hyper::{Request, body::Incoming, header::AUTHORIZATION};
use serde_json::{Value, json};
use std::sync::Arc;

const MAX_BODY_BYTES: usize = 4096;
const ROLL_SECONDS: u64 = 10;
/// In the merkle root, after the job's id.
const SERIAL_AT: usize = Header::MERKLE_ROOT.start + 4;
/// SolidCoin's nNonce3 and nNonce4.
const MINERS_BYTES: std::ops::Range<usize> = 100..112;

pub async fn answer(pool: Arc<DemoPool>, request: Request<Incoming>) -> HttpResponse {
    let (head, body) = request.into_parts();
    let body = Limited::new(body, MAX_BODY_BYTES).collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    let call: Value = serde_json::from_slice(&body).unwrap_or_default();
    let reply = |status, header: (&str, &str), result: Value, error: Value| {
        let headers = [("Content-Type", "application/json"), ("X-Long-Polling", "/LP"), header];
        http_response(status, &headers, json!({"result": result, "error": error, "id": call["id"]}).to_string())
    };
    let roll = format!("expire={ROLL_SECONDS}");
    let plain = ("X-Roll-NTime", roll.as_str());
    let fail =
        |status, code: i32, message: &str| reply(status, plain, Value::Null, json!({"code": code, "message": message}));

    let algorithm = pool.settings.algorithm;
    let (fetch, submit) =
        if algorithm.dialect == Dialect::SolidCoin { ("sc_getwork", "sc_testwork") } else { ("getwork", "getwork") };
    match (head.uri.path(), call["method"].as_str(), call["params"][0].as_str()) {
        _ if !head.headers.contains_key(AUTHORIZATION) => fail(401, -32001, "Authorization required"),
        _ if algorithm.dialect == Dialect::ProgPow => {
            fail(404, -32601, &format!("{algorithm} is mined over Stratum only"))
        }
        ("/LP", ..) => {
            let _ = pool.newest.subscribe().changed().await;
            reply(200, plain, work(&pool), Value::Null)
        }
        (_, Some(method), None) if method == fetch => reply(200, plain, work(&pool), Value::Null),
        (_, Some(method), Some(data)) if method == submit => {
            let verdict = judge(&pool, data);
            let header = verdict.err().map_or(plain, |refusal| ("X-Reject-Reason", refusal.code_and_reason().1));
            let hash = verdict.unwrap_or(Hash::from_digest([0; 32])).to_string();
            let solidcoin =
                json!({"work": [{"share_valid": verdict.is_ok(), "block_valid": false, "block_hash": hash}]});
            reply(
                200,
                header,
                if algorithm.dialect == Dialect::SolidCoin { solidcoin } else { json!(verdict.is_ok()) },
                Value::Null,
            )
        }
        _ => fail(404, -32601, &format!("Method not found; this pool mines {algorithm}")),
    }
}

fn work(pool: &DemoPool) -> Value {
    let mut chain = pool.chain.lock();
    let job = chain.newest();
    let header = job.header.with_bytes(SERIAL_AT, &chain.next_serial().to_le_bytes());
    let data = hex::encode(header.getwork_data());
    if header.algorithm().dialect == Dialect::SolidCoin {
        let targets = [job.target, header.network_target()].map(|target| format!("0x{target}"));
        return json!({"data": data, "target_share": targets[0], "target_real": targets[1]});
    }
    json!({"data": data, "target": hex::encode(job.target.to_le_bytes())})
}

fn judge(pool: &DemoPool, data: &str) -> Result<Hash, Refusal> {
    let algorithm = pool.settings.algorithm;
    let share = hex::decode(data).ok().and_then(|data| Header::from_getwork_data(algorithm, data).ok());
    let rebuild = |job: &DemoJob| {
        let share = share.ok_or(Refusal::Malformed)?;
        let mut issued = job.header.with_time(share.time()).with_bytes(SERIAL_AT, &share.bytes()[SERIAL_AT..][..4]);
        if algorithm.dialect == Dialect::SolidCoin {
            issued = issued.with_bytes(MINERS_BYTES.start, &share.bytes()[MINERS_BYTES]);
        }
        if issued.with_nonce(0) == share.with_nonce(0) { Ok((share, None)) } else { Err(Refusal::Altered) }
    };
    let lead = if algorithm.dialect == Dialect::SolidCoin { 1 } else { ROLL_SECONDS };
    pool.chain.lock().judge(share.map(|share| share.words()[Header::MERKLE_ROOT.start / 4]), lead, rebuild)
}
