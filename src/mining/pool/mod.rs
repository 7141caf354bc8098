//! Getting work from pools and nodes, and shares back to them. Nothing here knows about devices.

pub mod address;
pub mod authority;
mod connection;
mod failover;
mod failure;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod getwork;
mod http;
mod json;
mod link;
mod log_limiter;
mod placeholder;
mod poller;
mod probe;
mod redirect;
mod rpc;
mod session_io;
mod set;
pub mod settings;
mod solo;
mod stratum;
pub mod stratum2;
mod transport;

pub use failover::FailoverSettings;
pub use set::PoolSet;
pub use settings::PoolConfig;
pub use solo::Nodes;

pub use probe::probe;

const USER_AGENT: &str = concat!("reaperd/", env!("CARGO_PKG_VERSION"));
