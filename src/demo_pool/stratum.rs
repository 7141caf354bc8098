//! The demo pool's Stratum.

use super::{DemoPool, chain::code_and_reason};
use crate::mining::pow::dialect::{Call, DemoJob};
use futures_util::StreamExt;
use serde_json::{Value, json};
use std::io;
use tokio::{io::AsyncWriteExt, net::TcpStream};
use tokio_util::codec::{FramedRead, LinesCodec};

const MAX_LINE_BYTES: usize = 4096;

struct Client<'a> {
    pool: &'a DemoPool,
    serial: [u8; 4],
    is_authorized: bool,
    height: Option<u32>,
}

pub async fn serve(pool: &DemoPool, mut stream: TcpStream) -> io::Result<()> {
    let (reader, mut writer) = stream.split();
    let mut lines = FramedRead::new(reader, LinesCodec::new_with_max_length(MAX_LINE_BYTES));
    let serial = pool.chain.lock().next_serial().to_be_bytes();
    let mut client = Client { pool, serial, is_authorized: false, height: None };
    let mut jobs = pool.newest.subscribe();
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
        let (dialect, params) = (self.pool.settings.algorithm.dialect, &call["params"]);
        let result = match dialect.read_call(call["method"].as_str().unwrap_or_default(), params, self.serial) {
            Call::Other(result) => Ok(result),
            Call::Login(result) => {
                self.is_authorized = true;
                Ok(result)
            }
            Call::Submit { .. } if !self.is_authorized => Err((24, "Unauthorized worker")),
            Call::Submit { job_id, accepted } => {
                let verdict =
                    self.pool.chain.lock().judge(job_id, 1, |job| dialect.read_share(job, self.serial, params));
                verdict.map(|_| accepted).map_err(code_and_reason)
            }
            Call::Unknown => Err((20, "Not supported")),
        };
        match result {
            Ok(result) => json!({"id": call["id"], "result": result, "error": null}),
            Err((code, reason)) => {
                json!({"id": call["id"], "result": null, "error": dialect.write_error(code, reason)})
            }
        }
    }

    fn announce(&mut self, job: &DemoJob) -> Vec<Value> {
        let clean = self.height.replace(job.height) != Some(job.height);
        let calls = job.header.algorithm().dialect.announce(job, self.serial, clean).into_iter();
        calls.map(|(method, params)| json!({"id": null, "method": method, "params": params})).collect()
    }
}
