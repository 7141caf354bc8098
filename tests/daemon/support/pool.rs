//! What every test pool has: an address, a listener that can go down, and a ledger of shares.

use super::{eventually, ledger::Ledger, net::free_address};
use std::{
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
    thread,
};

/// The state of a pool that speaks one protocol. It judges shares with code of its own.
pub trait Protocol: Sized {
    /// Dropping it closes the port and every connection.
    type Listener;

    fn listen(state: Arc<Mutex<Self>>, address: SocketAddr) -> Self::Listener;
    fn url(&self, address: SocketAddr) -> String;
    fn algorithm_name(&self) -> String;
    fn ledger(&mut self) -> &Ledger;
}

/// Dropping it asserts that it saw no violation.
pub struct Pool<P: Protocol> {
    pub address: SocketAddr,
    state: Arc<Mutex<P>>,
    listener: Option<P::Listener>,
}

/// A `[[pool]]` section of a config.
pub fn section(url: &str, algorithm: &str) -> String {
    format!("[[pool]]\nurl = '{url}'\nalgorithm = '{algorithm}'\nuser = 'rig'\n")
}

impl<P: Protocol> Pool<P> {
    pub(super) fn serve(state: P) -> Self {
        let mut pool = Self { address: free_address(), state: Arc::new(Mutex::new(state)), listener: None };
        pool.come_up();
        pool
    }

    pub fn come_up(&mut self) {
        self.listener = Some(P::listen(self.state.clone(), self.address));
    }

    pub fn go_down(&mut self) {
        self.listener = None;
    }

    pub fn state(&self) -> MutexGuard<'_, P> {
        self.state.lock().unwrap()
    }

    pub fn section(&self) -> String {
        let state = self.state();
        section(&state.url(self.address), &state.algorithm_name())
    }

    pub fn valid(&self) -> usize {
        self.state().ledger().valid.len()
    }

    fn violations(&self) -> Vec<String> {
        self.state().ledger().violations.clone()
    }

    #[track_caller]
    pub fn expect_shares(&self, more: usize) {
        let wanted = self.valid() + more;
        eventually("valid shares", || self.valid() >= wanted || !self.violations().is_empty());
        assert_eq!(self.violations(), [""; 0]);
    }
}

impl<P: Protocol> Drop for Pool<P> {
    fn drop(&mut self) {
        self.go_down();
        if !thread::panicking() {
            assert_eq!(self.violations(), [""; 0]);
        }
    }
}
