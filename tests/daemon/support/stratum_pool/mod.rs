//! A strict Stratum pool that misbehaves on request.

mod connection;
mod job;

use super::{
    hashing::Algorithm,
    ledger::Ledger,
    net::Server,
    pool::{Pool, Protocol},
};
use connection::Connection;
use serde_json::{Value, json};
use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio_rustls::TlsAcceptor;

#[derive(Clone, Copy, PartialEq)]
pub enum FirstJob {
    AfterLogin,
    BeforeLogin,
    InTheSameWrite,
    ByteByByte,
    Never,
}

#[derive(Clone)]
pub enum Verdicts {
    Honest,
    Delayed(Duration),
    Never,
    /// These replies in turn, whatever the share.
    Scripted(Vec<Value>),
}

/// What a connection is to do next.
#[derive(Clone)]
pub enum Action {
    Write(Vec<u8>),
    /// Neither reads nor writes for this long.
    Stall(Duration),
    Close,
}

pub struct Rules {
    pub algorithm: Algorithm,
    pub difficulty: f64,
    /// Whether a raised difficulty applies to jobs already sent.
    pub enforces_at_once: bool,
    pub extranonce1_size: usize,
    pub extranonce2_size: i64,
    pub coinbase_size: usize,
    pub first_job: FirstJob,
    pub verdicts: Verdicts,
    /// For jobs that the test makes itself.
    pub takes_any_share: bool,
    /// The reply to `mining.configure`, if any.
    pub configure: Option<Value>,
    pub login: Value,
    /// in place of the default reply to `mining.subscribe`.
    pub subscription: Option<Value>,
    pub job_prefix: String,
    pub answers_subscribe: bool,
    pub hangs_up_on_extensions: bool,
    pub redirects_everyone: bool,
    pub tls: Option<TlsAcceptor>,
}

pub struct State {
    pub rules: Rules,
    pub ledger: Ledger,
    /// Every message received.
    pub received: Vec<Value>,
    pub connections_made: usize,
    connections: Vec<Connection>,
    block: u64,
}

pub type StratumPool = Pool<State>;

impl Protocol for State {
    type Listener = Server;

    fn listen(state: Arc<Mutex<Self>>, address: SocketAddr) -> Server {
        let tls = state.lock().unwrap().rules.tls.clone();
        Server::start(address, tls, move |stream| connection::serve(stream, state.clone()))
    }

    fn url(&self, address: SocketAddr) -> String {
        format!("stratum+tcp://{address}")
    }

    fn algorithm_name(&self) -> String {
        self.rules.algorithm.name()
    }

    fn ledger(&mut self) -> &Ledger {
        &self.ledger
    }
}

impl StratumPool {
    pub fn start(algorithm: Algorithm) -> Self {
        Self::with(algorithm, |_| {})
    }

    /// For a test in which shares race a timeout: even a starved CPU finds several each second.
    pub fn low_difficulty(algorithm: Algorithm) -> Self {
        Self::with(algorithm, |rules| rules.difficulty /= 2.0)
    }

    pub fn with(algorithm: Algorithm, change: impl FnOnce(&mut Rules)) -> Self {
        let mut rules = Rules {
            algorithm,
            difficulty: algorithm.easy(),
            enforces_at_once: false,
            extranonce1_size: 4,
            extranonce2_size: 4,
            coinbase_size: 60,
            first_job: FirstJob::AfterLogin,
            verdicts: Verdicts::Honest,
            takes_any_share: false,
            configure: Some(json!({"result": {"version-rolling": true, "version-rolling.mask": "1fffe000"}})),
            login: json!({"result": true}),
            subscription: None,
            job_prefix: String::new(),
            answers_subscribe: true,
            hangs_up_on_extensions: false,
            redirects_everyone: false,
            tls: None,
        };
        change(&mut rules);
        Self::serve(State {
            rules,
            ledger: Ledger::default(),
            received: vec![],
            connections_made: 0,
            connections: vec![],
            block: 1,
        })
    }

    /// The parameters of each call of this method.
    pub fn calls(&self, method: &str) -> Vec<Value> {
        self.state()
            .received
            .iter()
            .filter(|call| call["method"] == method)
            .map(|call| call["params"].clone())
            .collect()
    }

    pub fn act(&self, action: Action) {
        self.state().connections.iter().for_each(|connection| connection.act(action.clone()));
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.act(Action::Write(connection::notification(method, params)));
    }

    pub fn set_difficulty(&self, difficulty: f64) {
        self.state().rules.difficulty = difficulty;
        self.notify("mining.set_difficulty", json!([difficulty]));
    }

    pub fn set_extranonce(&self, first: &[u8], second_size: usize) {
        self.state().connections.iter_mut().for_each(|connection| connection.set_extranonce(first, second_size));
    }

    pub fn send_job(&self, is_new_block: bool) {
        self.send_job_as(is_new_block, |line| vec![Action::Write(line)]);
    }

    /// `deliver` says how the job's line is sent.
    pub fn send_job_as(&self, is_new_block: bool, mut deliver: impl FnMut(Vec<u8>) -> Vec<Action>) {
        let State { rules, connections, block, .. } = &mut *self.state();
        *block += u64::from(is_new_block);
        for connection in connections.iter_mut().filter(|connection| connection.is_logged_in) {
            deliver(connection.issue_job(rules, *block, is_new_block)).into_iter().for_each(|a| connection.act(a));
        }
    }

    pub fn is_mined(&self) -> bool {
        self.state().connections.iter().any(|connection| connection.is_logged_in && connection.is_open())
    }
}
