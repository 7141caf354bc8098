//! A Stratum V2 pool that misbehaves on request.

pub mod chain;
mod connection;
pub mod wire;

use super::{
    eventually,
    hashing::Algorithm::Sha256d,
    ledger::Ledger,
    net::Server,
    pool::{Pool, Protocol},
};
use bitcoin::Target;
use chain::{Chain, HARD_BITS};
use connection::Connection;
use parsers_sv2::{AnyMessageOwned as Message, MiningOwned as Mining};
use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
};
use tokio::sync::mpsc;
use wire::{Action, SECRET_KEY, authority_key, frame_of};

/// What becomes of a request for an extended channel.
#[derive(Clone, Copy)]
pub enum Extended {
    Offered,
    /// As before 2026.
    OfferedWithoutGroup,
    Refused,
    HungUpOn,
    Ignored,
}

pub struct Rules {
    pub difficulty: f64,
    /// So many valid shares get one answer.
    pub batch: usize,
    pub extended: Extended,
    pub offers_standard: bool,
    pub secret_key: [u8; 32],
    pub clock_lead: i32,
}

impl Rules {
    fn target(&self) -> Target {
        Target::from_le_bytes(Sha256d.target(self.difficulty).to_le_bytes())
    }
}

pub struct State {
    pub rules: Rules,
    pub ledger: Ledger,
    pub received: Vec<Message>,
    pub connections_made: usize,
    connections: Vec<Connection>,
    chain: Chain,
}

pub type Stratum2Pool = Pool<State>;

/// The URL of any pool whose authority is `SECRET_KEY`.
pub fn url_for(address: SocketAddr) -> String {
    format!("stratum2+tcp://{address}/{}", authority_key(&SECRET_KEY))
}

impl Protocol for State {
    type Listener = Server;

    fn listen(shared: Arc<Mutex<Self>>, address: SocketAddr) -> Server {
        Server::start(address, None, move |stream| {
            let ((sender, actions), mut state) = (mpsc::unbounded_channel(), shared.lock().unwrap());
            state.connections_made += 1;
            let (number, shared) = (state.connections_made, shared.clone());
            let connection = Connection::new(number, sender);
            state.connections.retain(Connection::is_open);
            state.connections.push(connection);
            wire::serve(stream, (state.rules.secret_key, state.rules.clock_lead), actions, move |message| {
                let State { rules, ledger, received, connections, chain, .. } = &mut *shared.lock().unwrap();
                received.push(message.clone());
                let connection = connections.iter_mut().find(|connection| connection.number == number).unwrap();
                connection.answer(message, rules, chain, ledger);
            })
        })
    }

    fn url(&self, address: SocketAddr) -> String {
        url_for(address)
    }

    fn algorithm_name(&self) -> String {
        Sha256d.name()
    }

    fn ledger(&mut self) -> &Ledger {
        &self.ledger
    }
}

impl Stratum2Pool {
    pub fn start() -> Self {
        Self::with(|_| {})
    }

    pub fn with(change: impl FnOnce(&mut Rules)) -> Self {
        let mut rules = Rules {
            difficulty: Sha256d.easy(),
            batch: 1,
            extended: Extended::Offered,
            offers_standard: true,
            secret_key: SECRET_KEY,
            clock_lead: 0,
        };
        change(&mut rules);
        Self::serve(State {
            rules,
            ledger: Ledger::default(),
            received: vec![],
            connections_made: 0,
            connections: vec![],
            chain: Chain::new(),
        })
    }

    /// A connection numbers its jobs from 1.
    #[track_caller]
    pub fn expect_shares_of_job(&self, id: u32) {
        let is_of_job = |message: &&Message| match message {
            Message::Mining(Mining::SubmitSharesExtended(share)) => share.job_id == id,
            Message::Mining(Mining::SubmitSharesStandard(share)) => share.job_id == id,
            _ => false,
        };
        eventually("shares of the job", || self.state().received.iter().filter(is_of_job).count() >= 3);
        self.expect_shares(1);
    }

    pub fn is_mined(&self) -> bool {
        self.state().connections.iter().any(Connection::has_channel)
    }

    pub fn act(&self, action: Action) {
        self.state().connections.iter().for_each(|connection| connection.act(action.clone()));
    }

    pub fn notify(&self, message: Message) {
        self.act(Action::Frame(frame_of(message)));
    }

    pub fn set_difficulty(&self, difficulty: f64) {
        let State { rules, connections, .. } = &mut *self.state();
        rules.difficulty = difficulty;
        with_channels(connections).for_each(|connection| connection.set_target(rules.target()));
    }

    pub fn change_prefix(&self) {
        with_channels(&mut self.state().connections).for_each(Connection::change_prefix);
    }

    pub fn send_job(&self, is_new_block: bool) {
        self.send_job_as(is_new_block.then_some(HARD_BITS), Action::Frame);
    }

    /// With `new_bits` it starts a block of that difficulty. `deliver` says how each frame is sent.
    pub fn send_job_as(&self, new_bits: Option<u32>, mut deliver: impl FnMut(Vec<u8>) -> Action) {
        let State { connections, chain, .. } = &mut *self.state();
        let update = new_bits.map_or(Some(chain.update()), |bits| {
            chain.advance(bits);
            None
        });
        for connection in with_channels(connections) {
            let messages = match &update {
                Some(template) => vec![connection.issue(template, false).0],
                None => connection.start_block(chain, false),
            };
            messages.into_iter().for_each(|message| connection.act(deliver(frame_of(Message::Mining(message)))));
        }
    }
}

fn with_channels(connections: &mut [Connection]) -> impl Iterator<Item = &mut Connection> {
    connections.iter_mut().filter(|connection| connection.has_channel())
}
