//! The demo pool's Stratum.

use super::{
    DemoPool,
    chain::{DemoJob, Refusal},
    coinbase,
    coinbase::EXTRANONCE2_BYTES,
    progpow,
};
use crate::mining::pow::{Dialect, Header, swap_words};
use futures_util::StreamExt;
use serde_json::{Value, json};
use std::io;
use tokio::{io::AsyncWriteExt, net::TcpStream};
use tokio_util::codec::{FramedRead, LinesCodec};

const MAX_LINE_BYTES: usize = 4096;

struct Client<'a> {
    pool: &'a DemoPool,
    extranonce1: [u8; 4],
    is_authorized: bool,
    height: Option<u64>,
}

pub async fn serve(pool: &DemoPool, mut stream: TcpStream) -> io::Result<()> {
    let (reader, mut writer) = stream.split();
    let mut lines = FramedRead::new(reader, LinesCodec::new_with_max_length(MAX_LINE_BYTES));
    let extranonce1 = pool.chain.lock().next_serial().to_be_bytes();
    let (mut client, mut jobs) =
        (Client { pool, extranonce1, is_authorized: false, height: None }, pool.newest.subscribe());
    jobs.mark_changed();
    loop {
        let messages = tokio::select! {
            line = lines.next() => match line {
                Some(line) => vec![client.answer(&serde_json::from_str(&line.map_err(io::Error::other)?)?)],
                None => return Ok(()),
            },
            _ = jobs.changed(), if client.is_authorized => client.announce(&jobs.borrow_and_update()),
        };
        writer.write_all(String::from_iter(messages.iter().map(|message| format!("{message}\n"))).as_bytes()).await?;
        // Judging a share can take milliseconds, and taking lines from the buffer never yields by itself.
        tokio::task::yield_now().await;
    }
}

impl Client<'_> {
    fn answer(&mut self, call: &Value) -> Value {
        let is_progpow = self.pool.settings.algorithm.dialect == Dialect::ProgPow;
        let result = match call["method"].as_str().unwrap_or_default() {
            "mining.subscribe" if is_progpow => Ok(json!([null, hex::encode(progpow::prefix(&self.extranonce1))])),
            "mining.subscribe" => Ok(json!([[], hex::encode(self.extranonce1), EXTRANONCE2_BYTES])),
            "mining.authorize" => {
                self.is_authorized = true;
                Ok(json!(true))
            }
            "mining.submit" if !self.is_authorized => Err((24, "Unauthorized worker")),
            "mining.submit" => {
                let id = call["params"][1].as_str().and_then(|id| id.parse().ok());
                let verdict = self.pool.chain.lock().judge(id, 1, |job| match is_progpow {
                    true => progpow::rebuild(job, progpow::prefix(&self.extranonce1), &call["params"]),
                    false => Ok((self.rebuild(job, &call["params"]).ok_or(Refusal::Malformed)?, None)),
                });
                verdict.map(|_| json!(true)).map_err(Refusal::code_and_reason)
            }
            _ => Err((20, "Not supported")),
        };
        match result {
            Ok(result) => json!({"id": call["id"], "result": result, "error": null}),
            Err((code, reason)) => json!({"id": call["id"], "result": null, "error": [code, reason, null]}),
        }
    }

    fn announce(&mut self, job: &DemoJob) -> Vec<Value> {
        let clean = self.height.replace(job.height) != Some(job.height);
        let calls = match job.header.algorithm().dialect {
            Dialect::ProgPow => progpow::announce(job, clean),
            _ => [("mining.set_difficulty", json!([job.difficulty])), ("mining.notify", Self::job_params(job, clean))],
        };
        calls.map(|(method, params)| json!({"id": null, "method": method, "params": params})).into()
    }

    fn job_params(job: &DemoJob, clean: bool) -> Value {
        let (id, header) = (job.id.to_string(), job.header);
        let mut previous = header.previous_block().to_vec();
        swap_words(&mut previous);
        let [version, bits, time] =
            [header.version(), header.bits(), header.time() as u32].map(|word| format!("{word:08x}"));
        let [previous, start, end, step] =
            [&previous, &coinbase::start(job), coinbase::END, &coinbase::MERKLE_STEP].map(hex::encode);
        match header.algorithm().dialect {
            Dialect::SolidCoin => json!([id, hex::encode(header.bytes()), clean]),
            _ => json!([id, previous, start, end, [step], version, bits, time, clean]),
        }
    }

    fn rebuild(&self, job: &DemoJob, params: &Value) -> Option<Header> {
        let is_solidcoin = job.header.algorithm().dialect == Dialect::SolidCoin;
        let field = |index: usize, bytes: usize| params[index].as_str().filter(|digits| digits.len() == 2 * bytes);
        let extranonce = [&self.extranonce1[..], &hex::decode(field(2, EXTRANONCE2_BYTES)?).ok()?].concat();
        let time = u64::from_str_radix(field(3, if is_solidcoin { 8 } else { 4 })?, 16).ok()?;
        let header = job.header.with_time(time).with_nonce(u32::from_str_radix(field(4, 4)?, 16).ok()?);
        if is_solidcoin {
            return Some(header.with_bytes(Header::extranonce(header.algorithm()).start, &extranonce));
        }
        Some(header.with_bytes(Header::MERKLE_ROOT.start, &coinbase::merkle_root(job, &extranonce)))
    }
}
