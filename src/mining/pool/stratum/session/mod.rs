//! One Stratum connection without its socket: it takes lines and the current time, and returns lines.

mod jobs;

use super::submits::Submits;
use crate::mining::{
    pool::{Failure, FollowUp, Link, Redirect, RpcMessage, StratumSession, USER_AGENT, Verdict, rpc, session_io},
    pow::{
        Algorithm, Difficulty, Header, Target,
        dialect::{Extranonces, Login, Request, Submission, TargetChange},
        field,
    },
    shares::Outcome,
    work::{Job, Share},
};
use jobs::CurrentJob;
use serde_json::{Value, json};
use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio_util::bytes::Bytes;

const UNKNOWN_JOB: i64 = 21;
const KEEP_ALIVE_EVERY: Duration = Duration::from_secs(30);

/// The subscription, or the login where there is none.
const FIRST_REQUEST: u64 = 1;
const AUTHORIZE: u64 = 2;
const CONFIGURE: u64 = 3;
/// For requests whose answer changes nothing.
const IGNORED_REPLY: u64 = 4;
const KEEP_ALIVE: u64 = 6;
const FIRST_SUBMIT: u64 = 10;

pub struct Session<'a> {
    link: &'a mut Link,
    pub unsent: Vec<u8>,
    redirect: Option<Redirect>,
    pub has_received_json: bool,
    algorithm: Algorithm,
    uses_extensions: bool,
    /// When the connection began, or its last job was taken away.
    waiting_since: Instant,
    last_received: Instant,
    last_keep_alive: Instant,
    stage: Stage,
    /// Empty until the pool has accepted it.
    login: Login,
    extranonces: Option<Extranonces>,
    /// From `mining.set_extranonce`, for the next job.
    next_extranonces: Option<Extranonces>,
    version_mask: u32,
    /// From the latest `mining.set_difficulty` or `mining.set_target`, for the next job.
    next_target: Option<Target>,
    /// The same, in a dialect where it scales the target of each job.
    target_factor: Option<f64>,
    job: Option<CurrentJob>,
    /// The latest clean job, if it only gave a new id to the work before it.
    reissued: Option<Arc<Job>>,
    submits: Submits,
    next_id: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Subscribing,
    /// With the id and the method of the request.
    LoggingIn(u64, &'static str),
    LoggedIn,
}

impl<'a> Session<'a> {
    /// Without `uses_extensions`, it sends only what every pool knows.
    pub fn new(link: &'a mut Link, uses_extensions: bool, now: Instant) -> Self {
        let mut session = Self {
            algorithm: link.pool.config.algorithm,
            link,
            unsent: Vec::new(),
            redirect: None,
            has_received_json: false,
            uses_extensions,
            waiting_since: now,
            last_received: now,
            last_keep_alive: now,
            stage: Stage::Subscribing,
            login: Login::default(),
            extranonces: None,
            next_extranonces: None,
            version_mask: 0,
            next_target: None,
            target_factor: None,
            job: None,
            reissued: None,
            submits: Submits::default(),
            next_id: FIRST_SUBMIT,
        };
        if session.asks_to_roll() {
            let options = json!({"version-rolling.mask": format!("{:08x}", Header::ROLLABLE_BITS), "version-rolling.min-bit-count": 2});
            session.call(CONFIGURE, ("mining.configure", json!([["version-rolling"], options])));
        }
        match session.algorithm.dialect.has_subscription() {
            true => session.call(FIRST_REQUEST, ("mining.subscribe", json!([USER_AGENT]))),
            false => session.log_in(FIRST_REQUEST),
        }
        session
    }

    fn log_in(&mut self, id: u64) {
        let config = &self.link.pool.config;
        let request = self.algorithm.dialect.authorize(&config.user, config.password.expose(), USER_AGENT);
        self.stage = Stage::LoggingIn(id, request.0);
        self.call(id, request);
    }

    fn asks_to_roll(&self) -> bool {
        self.uses_extensions && self.link.pool.config.version_rolling
    }

    fn call(&mut self, id: u64, (method, params): Request) {
        match self.algorithm.dialect.is_json_rpc_2() {
            true => self.send(&json!({"id": id, "jsonrpc": "2.0", "method": method, "params": params}).to_string()),
            false => self.send(&rpc::request(id, method, params)),
        }
    }

    fn send(&mut self, line: &str) {
        self.unsent.extend(line.bytes().chain(*b"\n"));
    }

    pub fn has_work(&self) -> bool {
        self.stage == Stage::LoggedIn && self.job.is_some()
    }

    fn handle_reply(&mut self, id: u64, reply: &RpcMessage, now: Instant) -> Result<(), Failure> {
        let result = reply.get("result");
        match id {
            FIRST_REQUEST if self.stage == Stage::Subscribing => self.handle_subscription(reply)?,
            _ if matches!(self.stage, Stage::LoggingIn(own, _) if own == id) => self.handle_login(reply, now)?,
            CONFIGURE if result["version-rolling"] == true => self.set_version_mask(&result["version-rolling.mask"]),
            _ => return self.submits.answered(id, now).map_or(Ok(()), |share| self.handle_verdict(share, reply, now)),
        }
        Ok(())
    }

    fn handle_subscription(&mut self, reply: &RpcMessage) -> Result<(), Failure> {
        let result = reply.get("result");
        // ckpool puts its reason, such as "Initialising", in place of the result.
        if let Some(reason) = reply.error().map(|error| error.message).or(result.as_str().map(str::to_owned)) {
            return Err(Failure::Broken(format!("it refused mining.subscribe: {reason}{}", advice(reply))));
        }
        self.extranonces = Some(self.read_extranonces(&result[1], &result[2])?);
        self.log_in(AUTHORIZE);
        if self.uses_extensions {
            self.call(IGNORED_REPLY + 1, ("mining.extranonce.subscribe", json!([])));
        }
        Ok(())
    }

    fn handle_login(&mut self, reply: &RpcMessage, now: Instant) -> Result<(), Failure> {
        match reply.success() {
            Ok(()) => {}
            // P2Pool says neither yes nor no, and sends work.
            Err(None) if reply.get("result").is_null() => {}
            Err(Some(reason)) if rpc::mentions(&reason, &["initialising", "initializing", "try again"]) => {
                return Err(Failure::Broken(format!("it is not ready for a login: {reason}")));
            }
            Err(reason) => {
                let reason = reason.unwrap_or("check user and password".into());
                return Err(Failure::Refused(format!("it refused the login: {reason}{}", advice(reply))));
            }
        }
        self.login = self.algorithm.dialect.read_login(reply.get("result")).map_err(Failure::Refused)?;
        self.stage = Stage::LoggedIn;
        // ckpool drops a suggestion that comes before the login is answered.
        if let Some(Difficulty(difficulty)) = self.link.pool.config.suggest_difficulty {
            // Some pools take whole numbers only as integers.
            let difficulty = if difficulty.fract() == 0.0 { json!(difficulty as u64) } else { json!(difficulty) };
            self.call(IGNORED_REPLY, ("mining.suggest_difficulty", json!([difficulty])));
        }
        // A job that has come before the reply is the newer one.
        match self.login.first_job.take().filter(|_| self.job.is_none()) {
            Some(job) => self.handle_notify(&job, now)?,
            None => self.publish(),
        }
        Ok(())
    }

    fn handle_verdict(&mut self, share: Share, reply: &RpcMessage, now: Instant) -> Result<(), Failure> {
        let mut verdict = reply.success().map_or_else(Verdict::refused, |()| Verdict::ACCEPTED);
        if reply.error().is_some_and(|error| error.code == Some(UNKNOWN_JOB)) {
            verdict.outcome = Outcome::Stale;
        }
        let has_own_target = self.job.as_ref().is_some_and(|job| job.notify.target.is_some());
        let latest = self.next_target.filter(|_| !has_own_target);
        match verdict.settle_under(share, latest, self.job.as_mut().map(|job| &mut job.target)) {
            FollowUp::CountVerdict => self.link.count_verdict(&verdict, now)?,
            FollowUp::Republish => self.publish(),
            FollowUp::Nothing => {}
        }
        Ok(())
    }

    fn handle_call(&mut self, method: &str, call: &RpcMessage, now: Instant) -> Result<(), Failure> {
        let params = call.get("params");
        let (first, mut answer) = (params.get(0).unwrap_or(params), (json!(true), Value::Null));
        let is_job = method == self.algorithm.dialect.job_method();
        match method {
            _ if is_job => self.handle_notify(params, now)?,
            _ if let Some(target) = self.algorithm.dialect.read_target(self.algorithm, method, first) => match target {
                Ok(TargetChange::To(target)) => self.set_target(target),
                Ok(TargetChange::Factor(factor)) => self.set_target_factor(factor),
                Err(what) => self.link.pool.warn(&format!("ignoring {what}")),
            },
            "mining.set_extranonce" => self.set_extranonces(self.read_extranonces(&params[0], &params[1])?, now),
            "mining.set_version_mask" => self.set_version_mask(&params[0]),
            "client.show_message" => self.link.pool.info(&format!(" says: {}", params[0].as_str().unwrap_or_default())),
            "client.reconnect" => {
                let (host, port) = (params[0].as_str().unwrap_or_default(), field::number(&params[1]).unwrap_or(0));
                self.redirect =
                    Some(Redirect::new(host, port, Duration::from_secs(field::number(&params[2]).unwrap_or(0))));
            }
            "client.get_version" => answer.0 = json!(USER_AGENT),
            "mining.ping" => answer.0 = json!("pong"),
            _ => {
                self.link.pool.warn(&format!("ignoring the unknown method {method}"));
                answer = (Value::Null, json!([20, "unknown method", null]));
            }
        }
        // Some pools put an id on notifications too, and do not expect an answer to those.
        let is_notification = is_job || method.starts_with("mining.set_");
        if !call.get("id").is_null() && !is_notification {
            self.send(&json!({"id": call.get("id"), "result": answer.0, "error": answer.1}).to_string());
        }
        Ok(())
    }
}

/// A pool that lacks the first method of a dialect speaks another.
fn advice(reply: &RpcMessage) -> &'static str {
    let is_unknown = |error: rpc::RpcError| error.is_unknown_method() || rpc::mentions(&error.message, &["supported"]);
    if field::number(reply.get("id")) == Some(FIRST_REQUEST) && reply.error().is_some_and(is_unknown) {
        "; check algorithm"
    } else {
        ""
    }
}

impl StratumSession for Session<'_> {
    type Incoming = Bytes;
    type Outgoing = Vec<u8>;

    fn link(&mut self) -> &mut Link {
        self.link
    }

    fn takes_shares(&self, _: Instant) -> bool {
        self.submits.has_room()
    }

    fn submit(&mut self, share: Share, now: Instant) {
        let Some(share) = share.unless_stale().and_then(|share| self.under_valid_id(share)) else { return };
        let request = self.algorithm.dialect.submit(&Submission {
            user: &self.link.pool.config.user,
            session_id: &self.login.session_id,
            job_id: &share.work.job.id,
            header: share.header(),
            extranonce: &share.work.extranonce,
            version_mask: share.work.job.template.version_mask,
            proof: share.proof,
        });
        self.call(self.next_id, request);
        self.submits.sent(self.next_id, share, now);
        self.next_id += 1;
    }

    fn tick(&mut self, now: Instant) -> Result<(), Failure> {
        if !self.has_work() {
            let missing = match self.stage {
                Stage::Subscribing => "answer to mining.subscribe".into(),
                Stage::LoggingIn(_, method) => format!("answer to {method}"),
                Stage::LoggedIn => "usable job".into(),
            };
            session_io::limit_wait_for_work(self.link, now - self.waiting_since, &missing)?;
        }
        if let Some(request) = self.login.keep_alive.clone().filter(|_| now - self.last_keep_alive >= KEEP_ALIVE_EVERY)
        {
            self.last_keep_alive = now;
            self.call(KEEP_ALIVE, request);
        }
        session_io::limit_idling(self.link, self.last_received, now)?;
        self.submits.expire(self.link.pool.config.submit_timeout, now)
    }

    fn receive(&mut self, line: Bytes, now: Instant) -> Result<(), Failure> {
        match RpcMessage::parse(&line) {
            // A pool that only answers these has stopped sending work, and must still count as silent.
            Ok(message)
                if self.login.keep_alive.is_some() && message.get("id") == KEEP_ALIVE && !message.has("params") => {}
            Ok(message) => {
                (self.last_received, self.has_received_json) = (now, true);
                match (message.get("method").as_str(), field::number(message.get("id"))) {
                    // Some pools repeat the method in their replies.
                    (Some(method), _) if message.has("params") || !(message.has("result") || message.has("error")) => {
                        self.handle_call(method, &message, now)?
                    }
                    (_, Some(id)) => self.handle_reply(id, &message, now)?,
                    _ => {
                        let problem =
                            message.error().map_or("it has no method and no id".into(), |error| error.message);
                        self.link.pool.warn(&format!("ignoring a message: {problem}"));
                    }
                }
            }
            Err(_) if line.starts_with(b"HTTP/") && !self.has_received_json => {
                return Err(Failure::Unintelligible("it answers in HTTP, not in Stratum".into()));
            }
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(problem) => self.link.pool.warn(&format!("ignoring a malformed line: {problem}")),
        }
        Ok(())
    }

    fn take_output(&mut self) -> (Vec<u8>, Option<Redirect>) {
        (mem::take(&mut self.unsent), self.redirect.take())
    }
}
