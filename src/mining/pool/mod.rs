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
pub use probe::probe;
pub use set::PoolSet;
pub use settings::PoolConfig;
pub use solo::Nodes;

// What the protocols share.
use failure::Failure;
use http::{Call, Http, Reply};
use link::{Connector, Link, Pool};
use poller::{FETCH_TIMEOUT, Fetched, Fetching, WorkSource};
use redirect::{Redirect, Redirectable};
use rpc::{FollowUp, RpcMessage, Verdict};
use session_io::StratumSession;
use settings::ChannelKind;

const USER_AGENT: &str = concat!("reaperd/", env!("CARGO_PKG_VERSION"));
