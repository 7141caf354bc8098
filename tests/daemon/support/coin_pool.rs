//! Pools for Quantus and Ergo, which judge each share with the code of the coin's makers.

use super::{
    in_project,
    ledger::{Ledger, Share},
    miner::Process,
    net::{Server, Stream},
    pool::{Pool, Protocol},
};
use ruint::aliases::{U256, U512};
use serde_json::{Value, json};
use std::{
    io::{self, BufRead, Write},
    net::SocketAddr,
    process::{ChildStdout, Command, Stdio},
    sync::{Arc, Mutex},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    sync::broadcast,
};

const SESSION: &str = "7577b955";
const QUANTUS_PREFIX: &str = "0004ee45";
const QUANTUS_DIFFICULTY: u64 = 2000;
const ERGO_PREFIX: &str = "0a3f";
const ERGO_DIFFICULTY: u64 = 64;
/// The network's target is this much harder than a share's.
const ERGO_NETWORK_FACTOR: u64 = 1 << 40;

/// What an Ergo pool means by `mining.set_difficulty`.
#[derive(Clone, Copy)]
pub enum Difficulty {
    /// It is 1, and the job has the shares' target.
    One,
    /// It multiplies the network's target, which is in the job.
    Factor,
    /// It only restates the shares' target.
    Restated,
}

pub struct Ergo {
    difficulty: Difficulty,
    judge: Process,
    answers: io::BufReader<ChildStdout>,
}

pub struct State {
    /// `None` for Quantus.
    ergo: Option<Ergo>,
    /// Each job's height. Its place here is its id, and only the last job is live.
    jobs: Vec<u32>,
    notifications: broadcast::Sender<Value>,
    pub ledger: Ledger,
}

pub type CoinPool = Pool<State>;

impl Protocol for State {
    type Listener = Server;

    fn listen(state: Arc<Mutex<Self>>, address: SocketAddr) -> Server {
        Server::start(address, None, move |stream| serve(stream, state.clone()))
    }

    fn url(&self, address: SocketAddr) -> String {
        format!("stratum+tcp://{address}")
    }

    fn algorithm_name(&self) -> String {
        if self.ergo.is_some() { "autolykos2" } else { "quantus" }.into()
    }

    fn ledger(&mut self) -> &Ledger {
        &self.ledger
    }
}

impl CoinPool {
    pub fn quantus() -> Self {
        Self::start(None, 0)
    }

    pub fn ergo(height: u32, difficulty: Difficulty) -> Self {
        let mut command = Command::new(in_project("tests/interop/vendor/ergo/debug/examples/judge"));
        let mut judge = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("tests/run builds it");
        let answers = io::BufReader::new(judge.stdout.take().unwrap());
        Self::start(Some(Ergo { difficulty, judge: Process(judge), answers }), height)
    }

    fn start(ergo: Option<Ergo>, height: u32) -> Self {
        Self::serve(State {
            ergo,
            jobs: vec![height],
            notifications: broadcast::Sender::new(16),
            ledger: Ledger::default(),
        })
    }

    pub fn send_job(&self, height: u32) {
        self.send_changed_job(height, |_| {});
    }

    /// `change` gets the notification's parameters.
    pub fn send_changed_job(&self, height: u32, change: impl FnOnce(&mut Value)) {
        let mut state = self.state();
        state.jobs.push(height);
        let mut job = state.job();
        change(&mut job["params"]);
        state.notifications.send(job).unwrap();
    }
}

async fn serve(stream: Stream, state: Arc<Mutex<State>>) -> io::Result<()> {
    let ((reader, mut writer), mut notifications) =
        (tokio::io::split(stream), state.lock().unwrap().notifications.subscribe());
    let mut lines = BufReader::new(reader).lines();
    loop {
        let messages = tokio::select! {
            Ok(notification) = notifications.recv() => vec![notification],
            line = lines.next_line() => match line? {
                Some(line) => state.lock().unwrap().answer(&serde_json::from_str(&line)?),
                None => return Ok(()),
            },
        };
        writer.write_all(String::from_iter(messages.iter().map(|message| format!("{message}\n"))).as_bytes()).await?;
    }
}

fn mining_hash(job: usize) -> [u8; 32] {
    qp_poseidon_core::hash_squeeze_twice(&job.to_le_bytes())[..32].try_into().unwrap()
}

fn ergo_network_target() -> U256 {
    U256::MAX / U256::from(ERGO_DIFFICULTY * ERGO_NETWORK_FACTOR)
}

fn ergo_share_target() -> U256 {
    ergo_network_target() * U256::from(ERGO_NETWORK_FACTOR)
}

impl Ergo {
    /// The job's message, and the nonce's hash.
    fn hash(&mut self, height: u32, job: usize, nonce: &str) -> (String, U256) {
        let mut line = String::new();
        writeln!(self.judge.0.stdin.as_ref().unwrap(), "{height} {job} {nonce}").unwrap();
        self.answers.read_line(&mut line).unwrap();
        let (message, hash) = line.trim().split_once(' ').unwrap();
        (message.into(), U256::from_str_radix(hash, 16).unwrap())
    }

    /// The difficulty, and the target in each job.
    fn announced(&self) -> (u64, U256) {
        match self.difficulty {
            Difficulty::One => (1, ergo_share_target()),
            Difficulty::Factor => (ERGO_NETWORK_FACTOR, ergo_network_target()),
            Difficulty::Restated => (ERGO_DIFFICULTY, ergo_share_target()),
        }
    }
}

impl State {
    fn job(&mut self) -> Value {
        let (id, height) = (self.jobs.len() - 1, *self.jobs.last().unwrap());
        let Some(ergo) = &mut self.ergo else {
            let job = json!({
                "job_id": id.to_string(), "mining_hash": hex::encode(mining_hash(id)), "extranonce": QUANTUS_PREFIX,
                "target": format!("{:0128x}", U512::MAX / U512::from(QUANTUS_DIFFICULTY)), "difficulty": QUANTUS_DIFFICULTY,
            });
            return json!({"jsonrpc": "2.0", "method": "job", "params": {"clean_jobs": true, "job": job}});
        };
        let (message, target) = (ergo.hash(height, id, "0").0, ergo.announced().1.to_string());
        let params = json!([id.to_string(), height, message, "", "", "00000002", target, "", true]);
        json!({"id": null, "method": "mining.notify", "params": params})
    }

    fn answer(&mut self, call: &Value) -> Vec<Value> {
        let (params, reply) = (&call["params"], |result| json!({"id": call["id"], "result": result, "error": null}));
        let error =
            |code, message| json!({"id": call["id"], "result": null, "error": {"code": code, "message": message}});
        match (call["method"].as_str().unwrap_or_default(), &self.ergo) {
            ("login", None) if params["login"].is_string() && params["agent"].is_string() => {
                let job = &self.job()["params"]["job"];
                vec![reply(json!({"id": SESSION, "status": "OK", "extensions": ["keepalive"], "job": job}))]
            }
            ("keepalived", None) => vec![reply(json!({"status": "KEEPALIVED"}))],
            ("submit", None) => {
                let is_live = self.judge(&params["job_id"], &params["nonce"], params);
                vec![reply(json!({"status": if is_live { "OK" } else { "OK-STALE" }}))]
            }
            ("mining.subscribe", Some(_)) => vec![reply(json!([null, ERGO_PREFIX, 6]))],
            // The job comes first, as at some real pools.
            ("mining.authorize", Some(ergo)) => {
                let difficulty = json!({"id": null, "method": "mining.set_difficulty", "params": [ergo.announced().0]});
                vec![self.job(), difficulty, reply(json!(true))]
            }
            ("mining.submit", Some(_)) => {
                vec![if self.judge(&params[1], &params[4], params) {
                    reply(json!(true))
                } else {
                    error(21, "job not found")
                }]
            }
            _ => vec![error(-32601, "Method not found")],
        }
    }

    /// Returns whether the share's job is live. A share of an older job must be valid too.
    fn judge(&mut self, job: &Value, nonce: &Value, params: &Value) -> bool {
        let (job, nonce): (usize, _) = (job.as_str().unwrap().parse().unwrap(), nonce.as_str().unwrap());
        let is_valid = match &mut self.ergo {
            Some(ergo) => {
                nonce.len() == 16
                    && nonce.strip_prefix(ERGO_PREFIX) == params[2].as_str()
                    && params[3] != ""
                    && ergo.hash(self.jobs[job], job, nonce).1 < ergo_share_target()
            }
            None => {
                let hash = qp_poseidon_core::hash_squeeze_twice(
                    &[&mining_hash(job)[..], &hex::decode(nonce).unwrap()].concat(),
                );
                (nonce.len() == 128 && nonce.starts_with(QUANTUS_PREFIX))
                    && (params["id"] == SESSION && params["result"] == hex::encode(hash))
                    && U512::from_be_bytes(hash) < U512::MAX / U512::from(QUANTUS_DIFFICULTY)
            }
        };
        let share = Share { job: job.to_string(), header: nonce.into(), ..Share::default() };
        let is_live = job + 1 == self.jobs.len();
        match self.ledger.valid.iter().any(|seen| (&seen.job, &seen.header) == (&share.job, &share.header)) {
            is_duplicate if is_duplicate || !is_valid => {
                drop(self.ledger.violation(&format!("invalid or duplicate: {params}")))
            }
            _ if is_live => self.ledger.valid.push(share),
            _ => self.ledger.stale += 1,
        }
        is_live
    }
}
