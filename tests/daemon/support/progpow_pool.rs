//! Another project's pool for KawPow or FiroPoW. No node of either chain is packaged, so its templates come from a
//! stand-in at the height that the test sets. The pool judges every share with its own code.

use super::{
    eventually,
    miner::Process,
    net::{Server, Stream, free_address},
    node::start_foundation_pool,
};
use http_body_util::{BodyExt, Full};
use hyper::{Request, Response, body::Bytes, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use std::{
    fs,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    thread,
    time::UNIX_EPOCH,
};
use tempfile::NamedTempFile;

const HASHES_PER_SHARE: f64 = 16.0;
/// A test-network address whose key hash is all zeros.
const PAYOUT: &str = "mfWxJ45yp2SFn7UciZyNpvDKrzbhyfKrY8";

/// Dropping it asserts that it refused no share, unless that share's job had ended.
pub struct ProgPowPool {
    pub address: SocketAddr,
    algorithm: &'static str,
    height: Arc<AtomicU32>,
    log: NamedTempFile,
    _process: Process,
    _node: Server,
}

impl ProgPowPool {
    pub fn start(algorithm: &'static str, height: u32) -> Self {
        let (height, rpc, address) = (Arc::new(AtomicU32::new(height)), free_address(), free_address());
        let served = height.clone();
        let node = Server::start(rpc, None, move |stream| serve(stream, served.clone()));
        let options = json!({
            "algo": algorithm, "port": address.port(), "difficulty": HASHES_PER_SHARE / 2f64.powi(32),
            "address": PAYOUT, "rpcPort": rpc.port(), "rpcUser": "x", "rpcPassword": "x",
        });
        let log = NamedTempFile::new().unwrap();
        Self { address, algorithm, height, _process: start_foundation_pool(&options, log.path()), log, _node: node }
    }

    /// Its `[[pool]]` section.
    pub fn section(&self) -> String {
        format!("[[pool]]\nurl = 'stratum+tcp://{}'\nalgorithm = '{}'\nuser = 'rig'\n", self.address, self.algorithm)
    }

    /// The pool follows only a chain that grows.
    pub fn grow_to(&self, height: u32) {
        self.height.store(height, Relaxed);
    }

    fn shares(&self) -> Vec<Value> {
        let log = fs::read_to_string(&self.log).unwrap();
        let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        events.filter(|event| event["event"] == "share").collect()
    }

    /// At the present height.
    pub fn valid(&self) -> usize {
        let height = self.height.load(Relaxed);
        self.shares().iter().filter(|share| share["error"].is_null() && share["height"] == height).count()
    }

    #[track_caller]
    pub fn expect_shares(&self, more: usize) {
        let wanted = self.valid() + more;
        eventually("valid shares", || self.valid() >= wanted || self.offence().is_some());
        assert_eq!(self.offence(), None);
    }

    fn offence(&self) -> Option<Value> {
        self.shares().into_iter().find(|share| !share["error"].is_null() && share["error"] != "job not found")
    }
}

impl Drop for ProgPowPool {
    fn drop(&mut self) {
        assert!(thread::panicking() || self.offence().is_none(), "{:?}", self.offence());
    }
}

async fn serve(stream: Stream, height: Arc<AtomicU32>) {
    let reply = async |request: Request<Incoming>| {
        let calls: Value = serde_json::from_slice(&request.collect().await?.to_bytes()).unwrap();
        let answer = |call| answer(call, height.load(Relaxed));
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
