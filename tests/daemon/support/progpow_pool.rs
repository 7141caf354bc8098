//! Another project's pool for KawPow or FiroPoW. No node of either chain is packaged, so its templates come from a
//! stand-in at the height that the test sets. The pool judges every share with its own code.

use super::{
    ledger::{Ledger, Share},
    miner::Process,
    net::{Server, Stream, free_address},
    node::start_foundation_pool,
    pool::{Pool, Protocol},
};
use http_body_util::{BodyExt, Full};
use hyper::{Request, Response, body::Bytes, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use std::{
    fs,
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::UNIX_EPOCH,
};
use tempfile::NamedTempFile;

const HASHES_PER_SHARE: f64 = 16.0;
/// A test-network address whose key hash is all zeros.
const PAYOUT: &str = "mfWxJ45yp2SFn7UciZyNpvDKrzbhyfKrY8";

pub struct State {
    algorithm: &'static str,
    height: u32,
    log: NamedTempFile,
    ledger: Ledger,
}

pub type ProgPowPool = Pool<State>;

impl Protocol for State {
    /// The pool and its node.
    type Listener = (Process, Server);

    fn listen(state: Arc<Mutex<Self>>, address: SocketAddr) -> Self::Listener {
        let (rpc, algorithm) = (free_address(), state.lock().unwrap().algorithm);
        let log = state.lock().unwrap().log.path().to_owned();
        let node = Server::start(rpc, None, move |stream| serve(stream, state.clone()));
        let options = json!({
            "algo": algorithm, "port": address.port(), "difficulty": HASHES_PER_SHARE / 2f64.powi(32),
            "address": PAYOUT, "rpcPort": rpc.port(), "rpcUser": "x", "rpcPassword": "x",
        });
        (start_foundation_pool(&options, &log), node)
    }

    fn url(&self, address: SocketAddr) -> String {
        format!("stratum+tcp://{address}")
    }

    fn algorithm_name(&self) -> String {
        self.algorithm.into()
    }

    /// Read from the pool's log. Only shares at the present height count as valid.
    fn ledger(&mut self) -> &Ledger {
        self.ledger = Ledger::default();
        let log = fs::read_to_string(&self.log).unwrap();
        let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        for share in events.filter(|event| event["event"] == "share") {
            match &share["error"] {
                Value::Null if share["height"] == self.height => self.ledger.valid.push(Share::default()),
                Value::Null => {}
                error if error == "job not found" => self.ledger.stale += 1,
                _ => self.ledger.violations.push(share.to_string()),
            }
        }
        &self.ledger
    }
}

impl ProgPowPool {
    pub fn start(algorithm: &'static str, height: u32) -> Self {
        Self::serve(State { algorithm, height, log: NamedTempFile::new().unwrap(), ledger: Ledger::default() })
    }

    /// The pool follows only a chain that grows.
    pub fn grow_to(&self, height: u32) {
        self.state().height = height;
    }
}

async fn serve(stream: Stream, state: Arc<Mutex<State>>) {
    let reply = async |request: Request<Incoming>| {
        let calls: Value = serde_json::from_slice(&request.collect().await?.to_bytes()).unwrap();
        let answer = |call| answer(call, state.lock().unwrap().height);
        let body = calls.as_array().map_or_else(|| answer(&calls), |calls| calls.iter().map(answer).collect());
        hyper::Result::Ok(Response::new(Full::new(Bytes::from(body.to_string()))))
    };
    let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(&reply)).await;
}

fn answer(call: &Value, height: u32) -> Value {
    let result = match call["method"].as_str().unwrap() {
        "getblocktemplate" => json!({
            "height": height, "previousblockhash": format!("{height:064x}"), "version": 0x3000_0000,
            "curtime": UNIX_EPOCH.elapsed().unwrap().as_secs(), "bits": "1b00ffff", "target": format!("{:064x}", 1),
            "coinbasevalue": 5000, "coinbaseaux": {}, "transactions": [],
        }),
        "validateaddress" => json!({"isvalid": true, "address": PAYOUT}),
        "getblockchaininfo" => json!({"chain": "regtest", "difficulty": 1}),
        "getmininginfo" | "getnetworkinfo" => json!({"networkhashps": 0, "connections": 0, "protocolversion": 70028}),
        "getpeerinfo" => json!([]),
        // The pool makes sure that `submitblock` exists by calling it without a block.
        _ => return json!({"id": call["id"], "result": null, "error": {"code": -1}}),
    };
    json!({"id": call["id"], "result": result, "error": null})
}
