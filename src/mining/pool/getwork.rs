//! SolidCoin's getwork, and the classic one of Bitcoin and Litecoin.

use super::{
    failure::Failure,
    http::{Call, Http, Reply},
    link::{Connector, Link},
    poller,
    poller::{FETCH_TIMEOUT, Fetched, Fetching, WorkSource},
    rpc::{RpcError, Verdict},
};
use crate::mining::{
    algorithm,
    pow::{Algorithm, Dialect, Extranonce, Header, Target, Template, TimeRule, field},
    shares::Outcome,
    work::Share,
};
use futures_util::{StreamExt, future::BoxFuture, stream::FuturesUnordered};
use serde_json::json;
use std::{
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};
use url::Url;

const DEFAULT_ROLL_SECONDS: u64 = 60;
const LONG_POLL_TIMEOUT: Duration = Duration::from_secs(3600);
const CONCURRENT_SUBMITS: usize = 64;

/// The address for long polls, if the answer announces one.
type LongPollAddress = Option<String>;

pub struct GetworkConnector;

impl Connector for GetworkConnector {
    fn serve<'a>(&'a mut self, link: &'a mut Link) -> BoxFuture<'a, Result<Infallible, Failure>> {
        let http = Http::new(&link.pool.config);
        Box::pin(poller::serve(
            Getwork {
                http,
                long_poll: None,
                salt: fastrand::u32(..).to_le_bytes(),
                jobs: 0,
                submits: FuturesUnordered::new(),
            },
            link,
        ))
    }
}

struct Getwork {
    http: Arc<Http>,
    long_poll: Option<Url>,
    /// Half of nNonce3. It keeps rigs and tasks apart if a node gives them the same work.
    salt: [u8; 4],
    jobs: u64,
    submits: FuturesUnordered<BoxFuture<'static, Verdict>>,
}

impl Getwork {
    fn is_solidcoin(&self) -> bool {
        self.http.config.algorithm.dialect == Dialect::SolidCoin
    }

    /// The login goes with the poll, so it must stay on the configured host and scheme.
    fn learn_long_poll(&mut self, address: &str, link: &Link) {
        let own = &self.http.config.url;
        match own.join(address) {
            Ok(url) if (url.scheme(), url.host(), url.username()) == (own.scheme(), own.host(), "") => {
                self.long_poll = Some(url)
            }
            _ => link.pool.warn("ignoring a long-poll address that is malformed or on another host"),
        }
    }

    fn call_for_work(&self) -> Call {
        Call::new(if self.is_solidcoin() { "sc_getwork" } else { "getwork" }, json!([]), FETCH_TIMEOUT)
    }

    fn ask(&self, call: Call) -> Fetching<LongPollAddress> {
        let (http, salt) = (self.http.clone(), self.salt);
        Box::pin(async move {
            let (reply, algorithm) = (http.call(call).await?, http.config.algorithm);
            if let Some(error) = reply.body.error() {
                return Err(Failure::Broken(explain(algorithm, &error)));
            }
            read_work(algorithm, &reply, salt)
                .map_err(|problem| Failure::Broken(format!("its work is malformed: {problem}")))
        })
    }

    fn submit(&mut self, mut share: Share) {
        let (http, method) = (self.http.clone(), if self.is_solidcoin() { "sc_testwork" } else { "getwork" });
        let call = Call::new(method, json!([hex::encode(share.header().getwork_data())]), http.config.submit_timeout);
        share.mark_sent();
        self.submits.push(Box::pin(async move {
            // Never sent twice: the first may have arrived.
            let verdict = match http.call(call).await {
                Ok(reply) => read_verdict(&reply),
                Err(failure) => Verdict::new(Outcome::Lost, failure.to_string()),
            };
            verdict.settle(share);
            verdict
        }));
    }
}

impl WorkSource for Getwork {
    type Extra = LongPollAddress;
    const WATCH_NAME: &str = "long polling";

    fn fetch(&self) -> Fetching<LongPollAddress> {
        self.ask(self.call_for_work())
    }

    /// Each as its coin's own miners did it.
    fn watch(&self) -> Option<Fetching<LongPollAddress>> {
        let (url, fetch) = (Some(self.long_poll.clone()?), self.call_for_work());
        let body = fetch.body.filter(|_| !self.is_solidcoin());
        Some(self.ask(Call { url, body, time_limit: LONG_POLL_TIMEOUT, ..fetch }))
    }

    fn adopt(&mut self, work: Fetched<LongPollAddress>, link: &mut Link) {
        if let Some(address) = &work.extra {
            self.learn_long_poll(address, link);
        }
        link.pool.stats.set_long_poll(self.long_poll.is_some());
        self.jobs += 1;
        link.publish(self.jobs.to_string(), work.template, work.target, Instant::now());
    }

    async fn next_verdict(&mut self, link: &mut Link) -> Verdict {
        loop {
            tokio::select! {
                Some(share) = link.shares.recv(), if self.submits.len() < CONCURRENT_SUBMITS => {
                    share.unless_stale().into_iter().for_each(|share| self.submit(share));
                }
                Some(verdict) = self.submits.next() => return verdict,
            }
        }
    }
}

fn explain(algorithm: Algorithm, error: &RpcError) -> String {
    let advice = match algorithm.dialect {
        _ if !error.is_unknown_method() => String::new(),
        Dialect::SolidCoin => {
            format!("; it has no {algorithm} work, so change algorithm, and for a node add payout_address")
        }
        Dialect::Bitcoin | Dialect::ProgPow => format!(
            "; for a node add payout_address, and for a SolidCoin pool set algorithm = {}",
            algorithm::names_where(|other| other.dialect == Dialect::SolidCoin)
        ),
    };
    format!("it answered: {}{advice}", error.message)
}

pub fn read_work(algorithm: Algorithm, reply: &Reply, salt: [u8; 4]) -> Result<Fetched<LongPollAddress>, String> {
    let (result, extra) = (reply.body.get("result"), reply.header("x-long-polling").map(str::to_owned));
    let header = Header::from_getwork_data(algorithm, field::bytes(&result["data"], "data")?)
        .map_err(|error| error.to_string())?;
    let (own_target, other_target) =
        if algorithm.dialect == Dialect::SolidCoin { ("target_share", "target") } else { ("target", "target_share") };
    if result[own_target].is_null() && !result[other_target].is_null() {
        return Err(format!("it is not for {algorithm}; change algorithm"));
    }
    if algorithm.dialect == Dialect::SolidCoin {
        let range = Header::extranonce(algorithm);
        let header = header.with_bytes(range.start, &salt);
        let extranonce = Extranonce::InHeader { size: range.len() - salt.len() };
        let template = Template { header, extranonce, version_mask: 0, time_rule: TimeRule::FollowClock };
        let target = Target::from_be_bytes(field::array(&result["target_share"], "target_share")?);
        return Ok(Fetched { template, target, expires: None, extra });
    }
    let roll = reply.header("x-roll-ntime").and_then(roll_seconds);
    let time_rule = roll.map_or(TimeRule::Fixed, |ahead| TimeRule::WhenNeeded { ahead });
    Ok(Fetched {
        template: Template { header, extranonce: Extranonce::None, version_mask: 0, time_rule },
        target: Target::from_le_bytes(field::array(&result["target"], "target")?),
        expires: roll.map(Duration::from_secs),
        extra,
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
    match reply.body.success() {
        _ if reply.body.get("result")["work"][0]["share_valid"] == true => Verdict::ACCEPTED,
        Ok(()) => Verdict::ACCEPTED,
        Err(reason) => Verdict::refused(reply.header("x-reject-reason").map(str::to_owned).or(reason)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::SHA256D;

    #[test]
    fn time_rolls_only_where_allowed() {
        let headers = ["Y", "yes", "N", "no", "", "expire=5", "Expire=900", "expire=0", "expire=soon"];
        assert_eq!(headers.map(roll_seconds), [Some(60), Some(60), None, None, None, Some(5), Some(60), None, None]);
    }

    #[test]
    fn a_classic_solution_has_the_padding_that_servers_send() {
        let data = hex::encode(Header::zeroed(SHA256D).with_nonce(0x01020304).getwork_data());
        assert_eq!(data[152..], format!("0102030400000080{}80020000", "00".repeat(40)));
    }
}
