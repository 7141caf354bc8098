//! What a family of coins must define: its header and its messages. `mining::dialect` has the implementations.
//!
//! The traits are here because an [`Algorithm`] names its dialect. They do no I/O and keep no state.

use super::{Algorithm, Difficulty, Hash, Header, Layout, Proof, Target, Template, field};
use anyhow::Result;
use ruint::aliases::U512;
use serde_json::{Value, json};
use std::{
    ops::Range,
    time::{Duration, Instant},
};

pub trait Dialect: StratumClient + StratumServer + Sync {
    fn layout(&self) -> &'static Layout;

    /// `None` if it is mined over Stratum only.
    fn getwork(&self) -> Option<&'static Getwork>;

    /// What a node calls the block.
    fn block_id(&self, _: &Header, proof_of_work: Hash) -> Hash {
        proof_of_work
    }

    /// As pools and the share log know it.
    fn nonce_of(&self, header: &Header) -> U512 {
        U512::from(header.whole_nonce())
    }

    /// For `reaperd hash`. `None` if the command takes a whole header.
    fn header_from_parts(&self) -> Option<HeaderFromParts> {
        None
    }
}

/// Adds the nonce to a header that has all else. Fails if the nonce is too long.
pub type HeaderFromParts = fn(Header, nonce: U512) -> Result<Header>;

/// A JSON-RPC method and its parameters.
pub type Request = (&'static str, Value);

/// The miner's side of Stratum V1.
pub trait StratumClient {
    /// False where the login alone opens a session, each job brings its extranonces, and V1's extensions are unknown.
    fn has_subscription(&self) -> bool {
        true
    }

    fn authorize(&self, user: &str, password: &str, _user_agent: &str) -> Request {
        ("mining.authorize", json!([user, password]))
    }

    /// From the result of a login that succeeded.
    fn read_login(&self, _result: &Value) -> Result<Login, String> {
        Ok(Login::default())
    }

    /// Whether each request says `"jsonrpc": "2.0"`.
    fn is_json_rpc_2(&self) -> bool {
        false
    }

    /// From the reply to `mining.subscribe`, or from `mining.set_extranonce`.
    fn read_extranonces(&self, algorithm: Algorithm, first: &Value, size: &Value) -> Result<Extranonces, String>;

    /// Whether a new extranonce voids the running job, instead of waiting for the next one.
    fn applies_extranonce_at_once(&self) -> bool {
        false
    }

    /// The notification that brings a job.
    fn job_method(&self) -> &'static str {
        "mining.notify"
    }

    /// Whether a job at another height ends the older ones even if it is not clean, as does one that cannot be read.
    fn drops_old_jobs(&self) -> bool {
        false
    }

    fn read_job(&self, algorithm: Algorithm, params: &Value) -> Result<Notify, String>;

    /// Whether a clean job only gives a new id to the old one, whose finds then stay valid.
    fn is_reissue(&self, _old: &Header, _new: &Header) -> bool {
        false
    }

    /// `None` if the method is not one that sets the target. The error names what is ignored.
    fn read_target(&self, algorithm: Algorithm, method: &str, value: &Value) -> Option<Result<TargetChange, String>> {
        (method == "mining.set_difficulty").then(|| field::difficulty(algorithm, value).map(TargetChange::To))
    }

    /// The target for the shares of a job that has its own, under the latest [`TargetChange::Factor`]. `None` if
    /// that cannot be meant as a factor.
    fn scale_target(&self, _of_job: Target, _factor: f64) -> Option<Target> {
        None
    }

    fn submit(&self, share: &Submission) -> Request;
}

#[derive(Default)]
pub struct Login {
    /// What the pool calls this session.
    pub session_id: String,
    /// In the form of a job's notification.
    pub first_job: Option<Value>,
    /// To be sent now and then.
    pub keep_alive: Option<Request>,
}

/// It applies from the next job on.
#[derive(Debug, PartialEq)]
pub enum TargetChange {
    To(Target),
    Factor(f64),
}

#[derive(PartialEq)]
pub struct Extranonces {
    /// The pool's bytes, which Stratum calls extranonce1.
    pub first: Vec<u8>,
    /// How many bytes the miner adds.
    pub second_size: usize,
}

pub struct Notify {
    pub id: String,
    /// Without the connection's extranonces, and with every version bit that a pool could grant.
    pub template: Template,
    pub clean: bool,
    /// It overrides the target that the pool has announced.
    pub target: Option<Target>,
    /// They replace those of the connection.
    pub extranonces: Option<Extranonces>,
    /// The kind and the text of a warning about the job. Each kind is logged once.
    pub warning: Option<(&'static str, String)>,
}

pub struct Submission<'a> {
    pub user: &'a str,
    pub session_id: &'a str,
    pub job_id: &'a str,
    /// With the nonce.
    pub header: Header,
    pub extranonce: &'a [u8],
    pub version_mask: u32,
    pub proof: Proof,
}

/// The pool's side of Stratum V1, for the demo pool. `serial` differs for each connection.
pub trait StratumServer {
    /// Makes a block's header unique to one job. Getwork finds the job again by the id in the merkle root.
    fn job_header(&self, block: Header, id: u32) -> Header {
        block.with_bytes(Header::MERKLE_ROOT.start, &id.to_le_bytes())
    }

    fn read_call(&self, method: &str, params: &Value, serial: [u8; 4]) -> Call;

    fn write_error(&self, code: u8, reason: &str) -> Value {
        json!([code, reason, null])
    }

    fn announce(&self, job: &DemoJob, serial: [u8; 4], clean: bool) -> Vec<Request>;

    fn read_share(&self, job: &DemoJob, serial: [u8; 4], params: &Value) -> Result<Solution, Refusal>;
}

/// What a miner asks of the demo pool, with the result that it gets if all is well.
pub enum Call {
    Other(Value),
    Login(Value),
    Submit { job_id: Option<u32>, accepted: Value },
    Unknown,
}

pub struct DemoJob {
    pub id: u32,
    pub height: u32,
    pub header: Header,
    pub difficulty: Difficulty,
    pub target: Target,
    pub issued: Instant,
}

/// A share's header, and any mix hash that the miner claims for it.
pub type Solution = (Header, Option<[u8; 32]>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    Malformed,
    Stale,
    Duplicate,
    LowDifficulty,
    Time,
    Altered,
    WrongMix,
}

/// A dialect's getwork, and whether its nodes also allow solo mining.
pub struct Getwork {
    pub fetch_method: &'static str,
    pub submit_method: &'static str,
    /// Otherwise a long poll is a GET.
    pub posts_long_poll: bool,
    /// The member of the work that holds the share target.
    pub target_key: &'static str,
    /// Between a header and the bytes of `data`.
    pub encode: fn(&Header) -> [u8; 128],
    pub decode: fn(Algorithm, Vec<u8>) -> Result<Header>,
    pub read_work: ReadWork,
    /// For a server that lacks `fetch_method`. `others` names the algorithms that use another method.
    pub advice: fn(Algorithm, others: &str) -> String,
    /// The error says why `getblocktemplate` cannot be used.
    pub solo: Result<(), &'static str>,

    /// The rest is for the demo pool. These are the results of a fetch and of a submit.
    pub write_work: fn(&Header, Target) -> Value,
    pub write_verdict: fn(accepted: Option<Hash>) -> Value,
    /// What a miner may change, besides the time and the nonce.
    pub miner_bytes: Range<usize>,
    /// How far a share's time may lead the clock, in seconds. `None` leaves that to `X-Roll-NTime`.
    pub time_lead: Option<u64>,
}

/// Returns the work, its target, and when it expires. `roll` is the seconds that `X-Roll-NTime` allows, and `salt` is
/// random for each connection.
pub type ReadWork = fn(
    Header,
    target: &Value,
    roll: Option<u64>,
    salt: [u8; 4],
) -> Result<(Template, Target, Option<Duration>), String>;
