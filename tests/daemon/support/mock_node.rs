//! A SHA-256d node that misbehaves on request. Several can share one port, each under a path of its own.

use super::{
    eventually,
    net::{Server, Stream, free_address},
};
use bitcoin::{Block, BlockHash, consensus::encode::deserialize_hex, hashes::Hash};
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
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

#[derive(Clone)]
pub enum Fault {
    /// This status and body, in place of doing anything.
    Reply(u16, String),
    HangUp,
    /// It keeps the connection, and never answers.
    Stall,
    /// It does what it is asked, and the answer is lost.
    HangUpAfterwards,
}

#[derive(Default)]
pub struct State {
    /// The ids of its blocks, the tip last.
    pub chain: Vec<BlockHash>,
    /// Every valid block that it was sent, on the chain or beside it.
    pub received: Vec<Block>,
    /// The parameters of each `submitblock`, whatever became of it.
    pub submits: Vec<Value>,
    /// By method, or under "*" for every method.
    pub faults: HashMap<&'static str, Fault>,
    /// By method: how long its answer is held back.
    pub delays: HashMap<&'static str, Duration>,
    /// Members of the template beside or in place of the default ones. A null removes one.
    pub template: Value,
    /// JSON text that goes in front of the template's members.
    pub padding: String,
    /// What it says of a proposed block.
    pub proposal_verdict: Option<&'static str>,
}

type Nodes = Arc<Mutex<HashMap<String, Arc<Mutex<State>>>>>;

pub struct MockNode {
    pub address: SocketAddr,
    path: String,
    state: Arc<Mutex<State>>,
    server: Arc<(Server, Nodes)>,
}

impl Fault {
    pub fn error(status: u16, code: i32, message: &str) -> Self {
        Self::Reply(status, json!({"result": null, "error": {"code": code, "message": message}}).to_string())
    }

    pub fn result(result: Value) -> Self {
        Self::Reply(200, json!({"result": result, "error": null}).to_string())
    }
}

impl MockNode {
    pub fn start() -> Self {
        let (address, nodes) = (free_address(), Nodes::default());
        let served = nodes.clone();
        let server = Server::start(address, None, move |stream| serve(stream, served.clone()));
        Self::at(address, "/", Arc::new((server, nodes)))
    }

    /// A node of another chain on the same port.
    pub fn beside(&self, path: &str) -> Self {
        Self::at(self.address, path, self.server.clone())
    }

    fn at(address: SocketAddr, path: &str, server: Arc<(Server, Nodes)>) -> Self {
        let node = Self { address, path: path.into(), state: Arc::default(), server };
        node.state().add_foreign_block();
        node.server.1.lock().unwrap().insert(path.into(), node.state.clone());
        node
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn fail(&self, method: &'static str, fault: Fault) {
        self.state().faults.insert(method, fault);
    }

    pub fn clear_faults(&self) {
        self.state().faults.clear();
    }

    /// Its `[[pool]]` section.
    pub fn section(&self) -> String {
        let Self { address, path, .. } = self;
        format!("[[pool]]\nurl = 'http://{address}{path}'\nalgorithm = 'sha256d'\nuser = 'rig'\npayout_address = 'a'\n")
    }

    /// Waits for this many more calls of `submitblock`, and returns the last one's block.
    #[track_caller]
    pub fn expect_submits(&self, more: usize) -> Block {
        let wanted = self.state().submits.len() + more;
        eventually("submitblock", || self.state().submits.len() >= wanted);
        deserialize_hex(self.state().submits[wanted - 1][0].as_str().unwrap()).unwrap()
    }

    pub fn has_received(&self, id: &str) -> bool {
        self.state().received.iter().any(|block| block.block_hash().to_string() == id)
    }
}

async fn serve(stream: Stream, nodes: Nodes) {
    let service = service_fn(|request| answer(request, nodes.clone()));
    let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
}

async fn answer(request: Request<Incoming>, nodes: Nodes) -> Result<Response<Full<Bytes>>, &'static str> {
    let node = nodes.lock().unwrap()[request.uri().path()].clone();
    let call: Value = serde_json::from_slice(&request.collect().await.map_err(|_| "cut")?.to_bytes()).unwrap();
    let method = call["method"].as_str().unwrap();
    let reply = node.lock().unwrap().react(method, &call["params"]);
    let delay = node.lock().unwrap().delays.get(method).copied();
    if let Some(delay) = delay {
        tokio::time::sleep(delay).await;
    }
    match reply {
        Fault::Reply(status, body) => Ok(Response::builder().status(status).body(body.into()).unwrap()),
        Fault::Stall => std::future::pending().await,
        Fault::HangUp | Fault::HangUpAfterwards => Err("hanging up"),
    }
}

impl State {
    /// Somebody else has mined one.
    pub fn add_foreign_block(&mut self) {
        self.chain.push(BlockHash::hash(&fastrand::u64(..).to_le_bytes()));
    }

    fn react(&mut self, method: &str, params: &Value) -> Fault {
        if method == "submitblock" {
            self.submits.push(params.clone());
        }
        match self.faults.get(method).or(self.faults.get("*")).cloned() {
            Some(Fault::HangUpAfterwards) => {
                self.execute(method, &params[0]);
                Fault::HangUp
            }
            Some(fault) => fault,
            None => self.execute(method, &params[0]),
        }
    }

    fn execute(&mut self, method: &str, first: &Value) -> Fault {
        Fault::result(match method {
            "validateaddress" => json!({"isvalid": true, "scriptPubKey": "51"}),
            "getbestblockhash" => json!(self.chain.last().unwrap().to_string()),
            "getblockheader" if self.chain.iter().any(|id| *first == id.to_string()) => json!({"hash": first}),
            "getblockheader" => return Fault::error(500, -5, "Block not found"),
            "getblocktemplate" if first["mode"] == "proposal" => json!(self.proposal_verdict),
            "getblocktemplate" => {
                let members = &self.issue().to_string()[1..];
                return Fault::Reply(200, format!(r#"{{"result":{{{}{members},"error":null}}"#, self.padding));
            }
            "submitblock" => json!(self.judge(deserialize_hex(first.as_str().unwrap()).unwrap())),
            _ => return Fault::error(404, -32601, "Method not found"),
        })
    }

    fn issue(&self) -> Value {
        // One hash in 2^18 is a block.
        let mut template = json!({
            "version": 0x2000_0000, "previousblockhash": self.chain.last().unwrap().to_string(), "transactions": [],
            "coinbasevalue": 50, "curtime": 1_700_000_000, "bits": "1e3fffff", "height": 100 + self.chain.len(),
            "capabilities": ["proposal"],
        });
        let members = template.as_object_mut().unwrap();
        members.extend(self.template.as_object().cloned().unwrap_or_default());
        members.retain(|_, value| !value.is_null());
        template
    }

    fn judge(&mut self, block: Block) -> Option<&'static str> {
        let (id, parent) = (block.block_hash(), block.header.prev_blockhash);
        if !block.header.target().is_met_by(id) {
            return Some("high-hash");
        } else if !block.check_merkle_root() {
            return Some("bad-txnmrklroot");
        } else if !self.chain.contains(&parent) {
            return Some("prev-blk-not-found");
        } else if self.chain.contains(&id) {
            return Some("duplicate");
        }
        self.received.push(block);
        if self.chain.last() != Some(&parent) {
            return Some("inconclusive");
        }
        self.chain.push(id);
        None
    }
}
