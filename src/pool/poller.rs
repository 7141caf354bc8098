//! The loop behind getwork and solo mining: fetch work, long-poll for new blocks, submit side by side.

use super::{
    http::{Call, Http, Reply},
    link::{Failure, Link},
    rpc::Verdict,
};
use crate::{
    pow::{Header, Target},
    status::Outcome,
    work::{Share, Template},
};
use futures_util::{
    StreamExt,
    future::{BoxFuture, OptionFuture},
    stream::FuturesUnordered,
};
use std::{collections::VecDeque, convert::Infallible, time::Duration};
use tokio::time::{Instant, sleep_until};

pub const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
pub const LONG_POLL_TIMEOUT: Duration = Duration::from_secs(3600);
const CONCURRENT_SUBMITS: usize = 64;
const REFRESH: Duration = Duration::from_secs(2);
const REFRESH_BESIDE_LONG_POLL: Duration = Duration::from_secs(20);
/// The least time between two fetches, or two long polls.
const PAUSE: Duration = Duration::from_millis(100);
const LONGEST_POLL_DELAY: Duration = Duration::from_secs(30);
const REMEMBERED_BLOCKS: usize = 8;
/// One failure may be a kept-alive connection that the server had just closed.
const FAILURES_IN_A_ROW: u32 = 2;

pub struct Fetched {
    pub template: Template,
    pub target: Target,
    pub expires: Option<Duration>,
}

pub trait Source {
    fn http(&self) -> &Http;
    fn fetch(&self) -> Call;
    /// `None` until the server has announced long polling.
    fn long_poll(&self) -> Option<Call>;
    /// Reads the answer to either call, for the job that will have this id.
    fn read(&mut self, id: u64, reply: &Reply, link: &mut Link) -> Result<Fetched, String>;
    /// The future settles the share.
    fn submit(&mut self, share: Share, link: &mut Link) -> BoxFuture<'static, Verdict>;
}

type Pending = Option<BoxFuture<'static, (Instant, Result<Reply, Failure>)>>;

struct Poller<'a, S> {
    source: S,
    link: &'a mut Link,
    jobs: u64,
    header: Option<Header>,
    /// Previous-block hashes that we have moved on from, and when.
    left_blocks: VecDeque<(Vec<u8>, Instant)>,
    next_fetch: Instant,
    earliest_fetch: Instant,
    fetch_failures: u32,
    next_poll: Instant,
    poll_delay: Duration,
    lost_in_a_row: usize,
}

pub async fn serve(source: impl Source, link: &mut Link) -> Result<Infallible, Failure> {
    let now = Instant::now();
    let mut poller = Poller {
        source,
        link,
        jobs: 0,
        header: None,
        left_blocks: VecDeque::new(),
        next_fetch: now,
        earliest_fetch: now,
        fetch_failures: 0,
        next_poll: now,
        poll_delay: Duration::ZERO,
        lost_in_a_row: 0,
    };
    let (mut fetch, mut poll, mut submits): (Pending, Pending, _) = (None, None, FuturesUnordered::new());
    loop {
        let long_poll = poll.is_none().then(|| poller.source.long_poll()).flatten();
        tokio::select! {
            () = sleep_until(poller.next_fetch), if fetch.is_none() => fetch = poller.send(poller.source.fetch()),
            () = sleep_until(poller.next_poll), if long_poll.is_some() => poll = long_poll.and_then(|call| poller.send(call)),
            Some((asked, reply)) = OptionFuture::from(fetch.as_mut()) => {
                fetch = None;
                poller.fetched(asked, reply)?;
            }
            Some((asked, reply)) = OptionFuture::from(poll.as_mut()) => {
                poll = None;
                poller.polled(asked, reply);
            }
            () = poller.link.work_wanted.notified(), if fetch.is_none() => poller.fetch_soon(),
            Some(share) = poller.link.shares.recv(), if submits.len() < CONCURRENT_SUBMITS => {
                submits.extend(share.unless_stale().map(|share| poller.source.submit(share, poller.link)));
            }
            Some(verdict) = submits.next() => poller.judged(&verdict)?,
        }
    }
}

impl<S: Source> Poller<'_, S> {
    fn send(&self, call: Call) -> Pending {
        let (asked, reply) = (Instant::now(), self.source.http().clone().call(call));
        Some(Box::pin(async move { (asked, reply.await) }))
    }

    fn fetch_soon(&mut self) {
        self.next_fetch = self.next_fetch.min(self.earliest_fetch);
    }

    fn fetched(&mut self, asked: Instant, reply: Result<Reply, Failure>) -> Result<(), Failure> {
        (self.next_fetch, self.earliest_fetch) = (asked + PAUSE, asked + PAUSE);
        match self.take_work(asked, reply) {
            Ok(()) => self.fetch_failures = 0,
            Err(Failure::Broken(problem)) if self.header.is_some() && self.fetch_failures + 1 < FAILURES_IN_A_ROW => {
                self.fetch_failures += 1;
                self.link.complain(&format!("fetching work failed: {problem}"));
            }
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    /// A poll that ends at once, with an error or with no news, is not worth repeating at once.
    fn polled(&mut self, asked: Instant, reply: Result<Reply, Failure>) {
        let block_before = self.left_blocks.front().map(|(_, left)| *left);
        let result = self.take_work(asked, reply);
        let had_news = self.left_blocks.front().is_some_and(|(_, left)| *left >= asked || Some(*left) != block_before);
        let was_useful = had_news || asked.elapsed() > REFRESH;
        self.poll_delay =
            if was_useful { Duration::ZERO } else { (2 * self.poll_delay).clamp(PAUSE, LONGEST_POLL_DELAY) };
        self.next_poll = Instant::now() + self.poll_delay;
        if let Err(Failure::Broken(problem) | Failure::Refused(problem)) = result {
            // A fetch tells whether the pool is gone, or has only closed a poll that was idle.
            self.fetch_soon();
            if !was_useful {
                self.link.complain(&format!("long polling failed: {problem}"));
            }
        }
    }

    fn take_work(&mut self, asked: Instant, reply: Result<Reply, Failure>) -> Result<(), Failure> {
        let reply = reply?;
        if let Some(error) = reply.body.error() {
            return Err(Failure::Broken(format!("it answered: {}", error.message)));
        }
        self.jobs += 1;
        let work = self.source.read(self.jobs, &reply, self.link);
        let Fetched { template, target, expires } =
            work.map_err(|problem| Failure::Broken(format!("its work is malformed: {problem}")))?;
        let (now, block) = (Instant::now(), template.header.previous_block());
        // A slow answer may describe the chain as it was before a quicker one.
        if self.left_blocks.iter().any(|(left_block, left)| left_block == block && *left > asked) {
            return Ok(());
        }
        let previous = self.header.replace(template.header);
        if let Some(previous) = previous.filter(|previous| previous.previous_block() != block) {
            self.left_blocks.truncate(REMEMBERED_BLOCKS - 1);
            self.left_blocks.push_front((previous.previous_block().to_vec(), now));
            self.link.void_jobs();
        }
        if previous == self.header {
            self.earliest_fetch = now + REFRESH / 2;
        }
        let polls = self.source.long_poll().is_some();
        self.link.pool.stats.set_long_poll(polls);
        let refresh = if polls && self.poll_delay.is_zero() { REFRESH_BESIDE_LONG_POLL } else { REFRESH };
        self.next_fetch = now + expires.map_or(refresh, |expires| refresh.min(expires.mul_f64(0.9)));
        self.link.publish(self.jobs.to_string(), template, target, now.into_std());
        Ok(())
    }

    fn judged(&mut self, verdict: &Verdict) -> Result<(), Failure> {
        self.lost_in_a_row = if verdict.outcome == Outcome::Lost { self.lost_in_a_row + 1 } else { 0 };
        if self.lost_in_a_row > FAILURES_IN_A_ROW as usize {
            let reason = verdict.reason.as_deref().unwrap_or_default();
            return Err(Failure::Broken(format!("it does not answer submits: {reason}")));
        }
        if verdict.outcome != Outcome::Accepted {
            self.fetch_soon();
        }
        self.link.tally(verdict, std::time::Instant::now())
    }
}
