//! SolidCoin's getwork, and the classic one of Bitcoin and Litecoin.

use super::{
    http::{Call, Http, Reply},
    link::{Failure, Link, Pool},
    poller::{FETCH_TIMEOUT, Fetched, LONG_POLL_TIMEOUT, Source},
    rpc::{self, Verdict},
};
use crate::{
    pow::{Algorithm, Header, Target},
    status::Outcome,
    work::{Extranonce, Share, Template, TimeRule},
};
use futures_util::future::BoxFuture;
use serde_json::json;
use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};
use url::Url;

const MAX_REPLY_BYTES: usize = 1 << 20;
const DEFAULT_ROLL_SECONDS: u64 = 60;

/// Half of nNonce3. It keeps rigs apart if a node gives them the same work.
static SALT: LazyLock<[u8; 4]> = LazyLock::new(|| fastrand::u32(..).to_le_bytes());

pub struct Getwork {
    pool: Arc<Pool>,
    http: Http,
    long_poll: Option<Url>,
}

impl Getwork {
    pub fn new(pool: &Arc<Pool>) -> Result<Self, Failure> {
        Ok(Self { pool: pool.clone(), http: Http::new(&pool.config, MAX_REPLY_BYTES)?, long_poll: None })
    }

    fn is_solidcoin(&self) -> bool {
        self.pool.config.algorithm == Algorithm::Rshash
    }

    /// The login goes with the poll, so it must stay on the configured host and scheme.
    fn learn_long_poll(&mut self, address: &str, link: &mut Link) {
        let own = &self.pool.config.url;
        match own.join(address) {
            Ok(url) if (url.scheme(), url.host(), url.username()) == (own.scheme(), own.host(), "") => {
                self.long_poll = Some(url)
            }
            _ => link.complain("ignoring a long-poll address that is malformed or on another host"),
        }
    }
}

impl Source for Getwork {
    fn http(&self) -> &Http {
        &self.http
    }

    fn fetch(&self) -> Call {
        Call::new(if self.is_solidcoin() { "sc_getwork" } else { "getwork" }, json!([]), FETCH_TIMEOUT)
    }

    /// Each as its coin's own miners did it.
    fn long_poll(&self) -> Option<Call> {
        let rpc = self.fetch().rpc.filter(|_| !self.is_solidcoin());
        Some(Call { url: Some(self.long_poll.clone()?), rpc, patience: LONG_POLL_TIMEOUT })
    }

    fn read(&mut self, _: u64, reply: &Reply, link: &mut Link) -> Result<Fetched, String> {
        if let Some(address) = reply.header("x-long-polling") {
            self.learn_long_poll(address, link);
        }
        read_work(self.pool.config.algorithm, reply)
    }

    fn submit(&mut self, mut share: Share, _: &mut Link) -> BoxFuture<'static, Verdict> {
        let (pool, method) = (self.pool.clone(), if self.is_solidcoin() { "sc_testwork" } else { "getwork" });
        let reply = self.http.clone().call(Call::new(
            method,
            json!([hex::encode(share.header().getwork_data())]),
            pool.config.submit_timeout,
        ));
        share.mark_sent();
        Box::pin(async move {
            // Never sent twice: the first may have arrived.
            let verdict = match reply.await {
                Ok(reply) => read_verdict(&reply),
                Err(Failure::Broken(problem) | Failure::Refused(problem)) => Verdict::new(Outcome::Lost, problem),
            };
            pool.settle(share, &verdict);
            verdict
        })
    }
}

pub fn read_work(algorithm: Algorithm, reply: &Reply) -> Result<Fetched, String> {
    let result = reply.body.get("result");
    let header = Header::from_getwork_data(algorithm, rpc::bytes(&result["data"], "data")?)
        .map_err(|error| error.to_string())?;
    if algorithm == Algorithm::Rshash {
        let header = header.with_bytes(Header::EXTRANONCE.start, &*SALT);
        let extranonce = Extranonce::InHeader { size: Header::EXTRANONCE.len() - SALT.len() };
        let template = Template { header, extranonce, version_mask: 0, time_rule: TimeRule::FollowClock };
        let target = Target::from_be_bytes(rpc::array(&result["target_share"], "target_share")?);
        return Ok(Fetched { template, target, expires: None });
    }
    let roll = reply.header("x-roll-ntime").and_then(roll_seconds);
    let time_rule = roll.map_or(TimeRule::Fixed, |ahead| TimeRule::WhenNeeded { ahead });
    Ok(Fetched {
        template: Template { header, extranonce: Extranonce::None, version_mask: 0, time_rule },
        target: Target::from_le_bytes(rpc::array(&result["target"], "target")?),
        expires: roll.map(Duration::from_secs),
    })
}

/// For how long `X-Roll-NTime` allows rolling.
fn roll_seconds(header: &str) -> Option<u64> {
    let header = header.to_lowercase();
    let seconds = match header.strip_prefix("expire=") {
        Some(seconds) => seconds.trim().parse().ok()?,
        None if header.is_empty() || header.starts_with('n') => 0,
        None => DEFAULT_ROLL_SECONDS,
    };
    (seconds > 0).then_some(seconds.min(DEFAULT_ROLL_SECONDS))
}

pub fn read_verdict(reply: &Reply) -> Verdict {
    match reply.body.assent() {
        _ if reply.body.get("result")["work"][0]["share_valid"] == true => Verdict::ACCEPTED,
        Ok(()) => Verdict::ACCEPTED,
        Err(reason) => Verdict::refused(reply.header("x-reject-reason").map(str::to_owned).or(reason)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_rolls_only_where_allowed() {
        let headers = ["Y", "yes", "N", "no", "", "expire=5", "Expire=900", "expire=0", "expire=soon"];
        assert_eq!(headers.map(roll_seconds), [Some(60), Some(60), None, None, None, Some(5), Some(60), None, None]);
    }

    #[test]
    fn a_classic_solution_has_the_padding_that_servers_send() {
        let data = hex::encode(Header::zeroed(Algorithm::Sha256d).with_nonce(0x01020304).getwork_data());
        assert_eq!(data[152..], format!("0102030400000080{}80020000", "00".repeat(40)));
    }
}
