//! Why a connection ended, and what the user can do about it.

use super::PoolConfig;
use crate::util::tls;
use std::io;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub enum Failure {
    /// Worth trying again soon.
    Broken(String),
    /// A server accepted the connection and did not speak the protocol. Worth trying again soon, but
    /// if it has never worked, the URL is likely wrong.
    Unintelligible(String),
    /// The pool works but refuses this miner, so the next try waits for `cool_down_seconds`.
    Refused(String),
}

impl Failure {
    /// From the error of a TLS handshake, or of connecting before it.
    pub fn of_handshake(error: String) -> Self {
        let signs = ["corrupt message", "handshake eof", "reset by peer", "in time"];
        match signs.iter().any(|sign| error.contains(sign)) {
            true => Self::Unintelligible(format!("it does not seem to speak TLS on this port ({error})")),
            false => Self::Broken(error.trim_start_matches(tls::ERROR_PREFIX).into()),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Broken(error.to_string())
    }
}

/// What else a port might speak. It never advises giving up TLS.
pub fn advice_on_url(config: &PoolConfig) -> &'static str {
    match (config.url.scheme().starts_with("stratum"), config.uses_tls()) {
        _ if config.stratum2().is_some() => "check url: it must name the pool's V2 port",
        (true, false) if config.algorithm.has_stratum2 => {
            "check url: a node or a getwork pool needs http://, and a TLS port needs stratum+ssl://; \
             a Stratum V2 port needs stratum2+tcp:// and the pool's key"
        }
        (true, false) => "check url: a node or a getwork pool needs http://, and a TLS port needs stratum+ssl://",
        (true, true) => "check url: it must name the pool's TLS port, and a node or a getwork pool needs https://",
        (false, false) => {
            "check url: a Stratum port needs stratum+tcp://, and a TLS port needs stratum+ssl:// or https://"
        }
        (false, true) => "check url: it must name the server's TLS port, and a Stratum pool needs stratum+ssl://",
    }
}
