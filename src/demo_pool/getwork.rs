//! The demo pool's getwork.

use super::{DemoPool, chain::code_and_reason};
use crate::{
    mining::pow::{
        Hash, Header,
        dialect::{DemoJob, Getwork, Refusal},
    },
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
    if !head.headers.contains_key(AUTHORIZATION) {
        return fail(401, -32001, "Authorization required");
    }
    let Some(getwork) = algorithm.dialect.getwork() else {
        return fail(404, -32601, &format!("{algorithm} is mined over Stratum only"));
    };
    let send_work = || reply(200, plain, work(&pool, getwork), Value::Null);
    match (head.uri.path(), call["method"].as_str(), call["params"][0].as_str()) {
        ("/LP", ..) => {
            let _ = pool.newest.subscribe().changed().await;
            send_work()
        }
        (_, Some(method), None) if method == getwork.fetch_method => send_work(),
        (_, Some(method), Some(data)) if method == getwork.submit_method => {
            let verdict = judge(&pool, getwork, data);
            let header = verdict.err().map_or(plain, |refusal| ("X-Reject-Reason", code_and_reason(refusal).1));
            reply(200, header, (getwork.write_verdict)(verdict.ok()), Value::Null)
        }
        _ => fail(404, -32601, &format!("Method not found; this pool mines {algorithm}")),
    }
}

fn work(pool: &DemoPool, getwork: &Getwork) -> Value {
    let mut chain = pool.chain.lock();
    let job = chain.newest();
    (getwork.write_work)(&job.header.with_bytes(SERIAL_AT, &chain.next_serial().to_le_bytes()), job.target)
}

fn judge(pool: &DemoPool, getwork: &Getwork, data: &str) -> Result<Hash, Refusal> {
    let share = hex::decode(data).ok().and_then(|data| (getwork.decode)(pool.settings.algorithm, data).ok());
    let rebuild = |job: &DemoJob| {
        let share = share.ok_or(Refusal::Malformed)?;
        let issued = job.header.with_time(share.time()).with_bytes(SERIAL_AT, &share.bytes()[SERIAL_AT..][..4]);
        let issued = issued.with_bytes(getwork.miner_bytes.start, &share.bytes()[getwork.miner_bytes.clone()]);
        if issued.with_nonce(0) == share.with_nonce(0) { Ok((share, None)) } else { Err(Refusal::Altered) }
    };
    let lead = getwork.time_lead.unwrap_or(ROLL_SECONDS);
    pool.chain.lock().judge(share.map(|share| share.words()[Header::MERKLE_ROOT.start / 4]), lead, rebuild)
}
