//! Getwork. The algorithm's dialect has the methods and the format of the work.

use super::{
    Call, Connector, FETCH_TIMEOUT, Failure, Fetched, Fetching, Http, Link, Reply, Verdict, WorkSource, poller,
    rpc::RpcError,
};
use crate::mining::{
    algorithm,
    pow::{Algorithm, dialect::Getwork, field},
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

type Work = Fetched<LongPollAddress>;

pub struct GetworkConnector;

impl Connector for GetworkConnector {
    fn serve<'a>(&'a mut self, link: &'a mut Link) -> BoxFuture<'a, Result<Infallible, Failure>> {
        let (http, salt) = (Http::new(&link.pool.config), fastrand::u32(..).to_le_bytes());
        let getwork = http.config.algorithm.dialect.getwork().expect("the config refuses getwork without it");
        let source = GetworkSource { http, getwork, long_poll: None, salt, jobs: 0, submits: FuturesUnordered::new() };
        Box::pin(poller::serve(source, link))
    }
}

struct GetworkSource {
    http: Arc<Http>,
    getwork: &'static Getwork,
    long_poll: Option<Url>,
    salt: [u8; 4],
    jobs: u64,
    submits: FuturesUnordered<BoxFuture<'static, Verdict>>,
}

impl GetworkSource {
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
        Call::new(self.getwork.fetch_method, json!([]), FETCH_TIMEOUT)
    }

    fn ask(&self, call: Call) -> Fetching<LongPollAddress> {
        let (http, getwork, salt) = (self.http.clone(), self.getwork, self.salt);
        Box::pin(async move {
            let (reply, algorithm) = (http.call(call).await?, http.config.algorithm);
            if let Some(error) = reply.body.error() {
                return Err(Failure::Broken(explain(algorithm, getwork, &error)));
            }
            read_work(algorithm, getwork, &reply, salt)
                .map_err(|problem| Failure::Broken(format!("its work is malformed: {problem}")))
        })
    }

    fn submit(&mut self, mut share: Share) {
        let (http, data) = (self.http.clone(), hex::encode((self.getwork.encode)(&share.header())));
        let call = Call::new(self.getwork.submit_method, json!([data]), http.config.submit_timeout);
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

impl WorkSource for GetworkSource {
    type Extra = LongPollAddress;
    const WATCH_NAME: &str = "long polling";

    fn fetch(&self) -> Fetching<LongPollAddress> {
        self.ask(self.call_for_work())
    }

    fn watch(&self) -> Option<Fetching<LongPollAddress>> {
        let (url, fetch) = (Some(self.long_poll.clone()?), self.call_for_work());
        let body = fetch.body.filter(|_| self.getwork.posts_long_poll);
        Some(self.ask(Call { url, body, time_limit: LONG_POLL_TIMEOUT, ..fetch }))
    }

    fn adopt(&mut self, work: Work, link: &mut Link) {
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

fn explain(algorithm: Algorithm, getwork: &Getwork, error: &RpcError) -> String {
    if !error.is_unknown_method() {
        return format!("it answered: {}", error.message);
    }
    let has_other_method = |theirs: &Getwork| theirs.fetch_method != getwork.fetch_method;
    let others = algorithm::names_where(|other| other.dialect.getwork().is_some_and(has_other_method));
    format!("it answered: {}; {}", error.message, (getwork.advice)(algorithm, &others))
}

pub fn read_work(algorithm: Algorithm, getwork: &Getwork, reply: &Reply, salt: [u8; 4]) -> Result<Work, String> {
    let result = reply.body.get("result");
    let header =
        (getwork.decode)(algorithm, field::bytes(&result["data"], "data")?).map_err(|error| error.to_string())?;
    let has_target = |getwork: &Getwork| !result[getwork.target_key].is_null();
    if !has_target(getwork) && algorithm::all().any(|other| other.dialect.getwork().is_some_and(has_target)) {
        return Err(format!("it is not for {algorithm}; change algorithm"));
    }
    let roll = reply.header("x-roll-ntime").and_then(roll_seconds);
    let (template, target, expires) = (getwork.read_work)(header, &result[getwork.target_key], roll, salt)?;
    Ok(Fetched { template, target, expires, extra: reply.header("x-long-polling").map(str::to_owned) })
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
    use crate::{mining::pow::Header, testing::SHA256D};

    #[test]
    fn time_rolls_only_where_allowed() {
        let headers = ["Y", "yes", "N", "no", "", "expire=5", "Expire=900", "expire=0", "expire=soon"];
        assert_eq!(headers.map(roll_seconds), [Some(60), Some(60), None, None, None, Some(5), Some(60), None, None]);
    }

    #[test]
    fn a_classic_solution_has_the_padding_that_servers_send() {
        let header = Header::zeroed(SHA256D).with_nonce(0x01020304);
        let data = hex::encode((SHA256D.dialect.getwork().unwrap().encode)(&header));
        assert_eq!(data[152..], format!("0102030400000080{}80020000", "00".repeat(40)));
    }
}
