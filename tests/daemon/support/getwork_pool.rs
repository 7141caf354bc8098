//! A strict getwork pool, SolidCoin's or the classic one.

use super::{
    hashing::{Algorithm, sha256d, swap_words},
    ledger::Ledger,
    net::{Server, Stream},
    pool::{Pool, Protocol},
};
use http_body_util::{BodyExt, Full};
use hyper::{
    Request, Response,
    body::{Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};
use tokio_rustls::TlsAcceptor;

pub struct State {
    pub algorithm: Algorithm,
    pub difficulty: f64,
    /// Sent with every work but the first.
    pub headers: Vec<(&'static str, String)>,
    pub polls_fail: bool,
    /// Status and body in place of every answer.
    pub broken_reply: Option<(u16, String)>,
    pub reject_reason: Option<String>,
    pub tls: Option<TlsAcceptor>,
    pub block: u64,
    pub ledger: Ledger,
    pub fetches: usize,
    /// The path and query of each long poll.
    pub polls: Vec<String>,
    pub logins: Vec<String>,
    pub connections_made: usize,
    /// By merkle root: the header, its block, and when it went out.
    issued: HashMap<Vec<u8>, (Vec<u8>, u64, Instant)>,
}

pub type GetworkPool = Pool<State>;

impl Protocol for State {
    type Listener = Server;

    fn listen(state: Arc<Mutex<Self>>, address: SocketAddr) -> Server {
        let tls = state.lock().unwrap().tls.clone();
        Server::start(address, tls, move |stream| serve(stream, state.clone()))
    }

    fn url(&self, address: SocketAddr) -> String {
        format!("http://{address}")
    }

    fn algorithm_name(&self) -> String {
        self.algorithm.name()
    }

    fn ledger(&mut self) -> &Ledger {
        &self.ledger
    }
}

impl GetworkPool {
    pub fn with(algorithm: Algorithm, change: impl FnOnce(&mut State)) -> Self {
        let mut state = State {
            algorithm,
            difficulty: algorithm.easy(),
            headers: vec![("X-Long-Polling", "/LP".into())],
            polls_fail: false,
            broken_reply: None,
            reject_reason: None,
            tls: None,
            block: 1,
            ledger: Ledger::default(),
            fetches: 0,
            polls: vec![],
            logins: vec![],
            connections_made: 0,
            issued: HashMap::new(),
        };
        change(&mut state);
        Self::serve(state)
    }
}

async fn serve(stream: Stream, state: Arc<Mutex<State>>) {
    state.lock().unwrap().connections_made += 1;
    let service = service_fn(|request| answer(request, state.clone()));
    let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
}

async fn answer(request: Request<Incoming>, state: Arc<Mutex<State>>) -> hyper::Result<Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let call: Value = serde_json::from_slice(&body.collect().await?.to_bytes()).unwrap_or_default();
    let is_poll = head.uri.path() != "/";
    if is_poll {
        // A test may change the block as soon as it sees the poll.
        let block = state.lock().unwrap().block;
        state.lock().unwrap().polls.push(head.uri.to_string());
        while state.lock().is_ok_and(|state| state.block == block && !state.polls_fail) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
    let mut state = state.lock().unwrap();
    let login = head.headers["authorization"].to_str().unwrap().to_owned();
    if !state.logins.contains(&login) {
        state.logins.push(login);
    }
    let failure = (is_poll && state.polls_fail).then(|| (500, "no".into()));
    if let Some((status, body)) = state.broken_reply.clone().or(failure) {
        return Ok(Response::builder().status(status).body(body.into()).unwrap());
    }
    let is_solidcoin = state.algorithm == Algorithm::Rshash;
    let method =
        [["getwork"; 2], ["sc_getwork", "sc_testwork"]][is_solidcoin as usize][call["params"][0].is_string() as usize];
    if !is_poll && (call["method"] != method || head.headers["content-type"] != "application/json") {
        state.ledger.violation(&format!("a wrong call: {call}"));
    }
    let (result, headers) = match call["params"][0].as_str() {
        None => (state.issue(), if state.fetches > 1 { state.headers.clone() } else { vec![] }),
        Some(data) => {
            let reason = state.judge(data).err().or(state.reject_reason.clone());
            let result = if is_solidcoin {
                json!({"work": [{"share_valid": reason.is_none()}]})
            } else {
                json!(reason.is_none())
            };
            (result, Vec::from_iter(reason.map(|reason| ("X-Reject-Reason", reason))))
        }
    };
    let response =
        headers.into_iter().fold(Response::builder(), |response, (name, value)| response.header(name, value));
    Ok(response.body(format!("\n{}", json!({"result": result, "error": null, "id": call["id"]})).into()).unwrap())
}

impl State {
    fn issue(&mut self) -> Value {
        self.fetches += 1;
        let (root, target) = (sha256d(&fastrand::u64(..).to_le_bytes()), self.algorithm.target(self.difficulty));
        let start = [&1u32.to_le_bytes()[..], &sha256d(&self.block.to_le_bytes()), &root].concat();
        let (time, bits) = (1_700_000_000u64.to_le_bytes(), 0x1b00_ffff_u32.to_le_bytes());
        let (header, work);
        if self.algorithm == Algorithm::Rshash {
            header =
                [&start[..], &self.block.to_le_bytes(), &time, &[7; 16], &[0; 12], b"test pool\0\0\0", &bits].concat();
            work = json!({"data": hex::encode(&header), "target_share": format!("0x{target:064x}")});
        } else {
            header = [&start[..], &time[..4], &bits, &[0; 4]].concat();
            let data = format!("{}00000080{}80020000", hex::encode(swap_words(&header)), "00".repeat(40));
            work = json!({"data": data, "target": hex::encode(target.to_le_bytes::<32>())});
        }
        self.issued.insert(root.into(), (header, self.block, Instant::now()));
        work
    }

    fn judge(&mut self, data: &str) -> Result<(), String> {
        let data = hex::decode(data)
            .ok()
            .filter(|data| data.len() == 128)
            .ok_or_else(|| self.ledger.violation("not 128 bytes"))?;
        let (header, time, nonces) = match self.algorithm {
            Algorithm::Rshash => (data, 76..80, 100..112),
            _ => (swap_words(&data[..80]), 68..72, 76..80),
        };
        let (issued, block, at) =
            self.issued.get(&header[36..68]).ok_or_else(|| self.ledger.violation("unknown work"))?;
        let seconds = |header: &[u8]| u32::from_le_bytes(header[time.clone()].try_into().unwrap());
        let is_rolled_fairly = u64::from(seconds(&header).wrapping_sub(seconds(issued)))
            <= if self.algorithm == Algorithm::Rshash { at.elapsed().as_secs() + 1 } else { 0 };
        let is_kept = |i: usize| header[i] == issued[i] || time.contains(&i) || nonces.contains(&i);
        if !is_rolled_fairly || !(0..header.len()).all(is_kept) {
            return Err(self.ledger.violation("a field was changed"));
        }
        let is_stale = *block != self.block;
        self.ledger.judge(self.algorithm, &block.to_string(), header, self.algorithm.target(self.difficulty))?;
        if is_stale {
            self.ledger.valid.pop();
            self.ledger.stale += 1;
            return Err("Stale or unknown work".into());
        }
        Ok(())
    }
}
