//! The loop behind getwork and solo mining: fetch work, watch for new blocks, and collect verdicts, all at once.

use super::{Failure, Link, Verdict};
use crate::{
    mining::{
        pow::{Header, Target, Template},
        shares::Outcome,
    },
    util::backoff::Backoff,
};
use futures_util::future::{BoxFuture, OptionFuture};
use std::{collections::VecDeque, convert::Infallible, time::Duration};
use tokio::time::{Instant, sleep_until};

pub const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
const REFRESH: Duration = Duration::from_secs(2);
const REFRESH_WHILE_WATCHING: Duration = Duration::from_secs(20);
/// The least time between two fetches, or two watches that brought nothing.
const MIN_INTERVAL: Duration = Duration::from_millis(100);
const MAX_WATCH_DELAY: Duration = Duration::from_secs(30);
const REMEMBERED_BLOCKS: usize = 8;
/// One failure may be a kept-alive connection that the server had just closed.
const FAILURES_IN_A_ROW: u32 = 2;

pub struct Fetched<Extra> {
    pub template: Template,
    pub target: Target,
    pub expires: Option<Duration>,
    /// What else the source keeps of the reply.
    pub extra: Extra,
}

pub type Fetching<Extra> = BoxFuture<'static, Result<Fetched<Extra>, Failure>>;

pub trait WorkSource: Send {
    type Extra: Send + 'static;
    /// What the log calls [`Self::watch`].
    const WATCH_NAME: &str;

    fn fetch(&self) -> Fetching<Self::Extra>;
    /// Resolves with work at the next block. `None` while the server offers no way to wait for one.
    fn watch(&self) -> Option<Fetching<Self::Extra>>;
    /// Receives the latest work, and publishes it if it is to be mined.
    fn adopt(&mut self, work: Fetched<Self::Extra>, link: &mut Link);
    /// Keeps finds going to the server until one is settled. Nothing is lost if the future is dropped.
    fn next_verdict(&mut self, link: &mut Link) -> impl Future<Output = Verdict> + Send;
}

/// A request under way, which ends with the time at which it was made.
type Pending<Extra> = Option<BoxFuture<'static, (Instant, Result<Fetched<Extra>, Failure>)>>;

fn timed<Extra: 'static>(fetching: Fetching<Extra>) -> Pending<Extra> {
    let asked = Instant::now();
    Some(Box::pin(async move { (asked, fetching.await) }))
}

struct Poller<'a, S> {
    source: S,
    link: &'a mut Link,
    header: Option<Header>,
    /// Previous-block hashes that we have moved on from, and when.
    old_blocks: VecDeque<(Vec<u8>, Instant)>,
    next_fetch: Instant,
    earliest_fetch: Instant,
    fetch_failures: u32,
    next_watch: Instant,
    watch_backoff: Backoff,
    last_watch_was_useful: bool,
    lost_in_a_row: usize,
}

pub async fn serve(source: impl WorkSource, link: &mut Link) -> Result<Infallible, Failure> {
    let (now, work_wanted) = (Instant::now(), link.work_wanted.clone());
    let mut poller = Poller {
        source,
        link,
        header: None,
        old_blocks: VecDeque::new(),
        next_fetch: now,
        earliest_fetch: now,
        fetch_failures: 0,
        next_watch: now,
        watch_backoff: Backoff::new(MIN_INTERVAL, MAX_WATCH_DELAY),
        last_watch_was_useful: true,
        lost_in_a_row: 0,
    };
    let (mut fetch, mut watch) = (None, None);
    loop {
        let due_watch = watch.is_none().then(|| poller.source.watch()).flatten();
        tokio::select! {
            () = sleep_until(poller.next_fetch), if fetch.is_none() => fetch = timed(poller.source.fetch()),
            () = sleep_until(poller.next_watch), if due_watch.is_some() => watch = due_watch.and_then(timed),
            Some((asked, work)) = OptionFuture::from(fetch.as_mut()) => {
                fetch = None;
                poller.handle_fetch(asked, work)?;
            }
            Some((asked, work)) = OptionFuture::from(watch.as_mut()) => {
                watch = None;
                poller.handle_watch(asked, work);
            }
            () = work_wanted.notified(), if fetch.is_none() => poller.fetch_soon(),
            verdict = poller.source.next_verdict(poller.link) => poller.handle_verdict(&verdict)?,
        }
    }
}

impl<S: WorkSource> Poller<'_, S> {
    fn fetch_soon(&mut self) {
        self.next_fetch = self.next_fetch.min(self.earliest_fetch);
    }

    fn handle_fetch(&mut self, asked: Instant, work: Result<Fetched<S::Extra>, Failure>) -> Result<(), Failure> {
        (self.next_fetch, self.earliest_fetch) = (asked + MIN_INTERVAL, asked + MIN_INTERVAL);
        let Err(failure) = work.map(|work| self.take_work(asked, work)) else {
            self.fetch_failures = 0;
            return Ok(());
        };
        self.fetch_failures += 1;
        if matches!(failure, Failure::Refused(_)) || self.header.is_none() || self.fetch_failures == FAILURES_IN_A_ROW {
            return Err(failure);
        }
        self.link.pool.warn(&format!("fetching work failed: {failure}"));
        Ok(())
    }

    /// A watch that ends at once, with an error or without a new block, is repeated only after a backoff.
    fn handle_watch(&mut self, asked: Instant, work: Result<Fetched<S::Extra>, Failure>) {
        let block_before = self.old_blocks.front().map(|(_, left)| *left);
        let result = work.map(|work| self.take_work(asked, work));
        let had_new_block =
            self.old_blocks.front().is_some_and(|(_, left)| *left >= asked || Some(*left) != block_before);
        let was_useful = had_new_block || asked.elapsed() > REFRESH;
        self.last_watch_was_useful = was_useful;
        self.next_watch = Instant::now();
        if was_useful {
            self.watch_backoff.reset()
        } else {
            self.next_watch += self.watch_backoff.next_wait()
        }
        if let Err(failure) = result {
            // A fetch tells whether the pool is gone, or has only closed a connection that was idle.
            self.fetch_soon();
            // An idle connection may just be closed, but a refusal is logged however late it comes.
            if !was_useful || matches!(failure, Failure::Refused(_)) {
                self.link.pool.warn(&format!("{} failed: {failure}", S::WATCH_NAME));
            }
        }
    }

    fn take_work(&mut self, asked: Instant, work: Fetched<S::Extra>) {
        let (now, header, expires) = (Instant::now(), work.template.header, work.expires);
        let block = header.previous_block();
        // A slow answer may describe the chain as it was before a quicker one.
        if self.old_blocks.iter().any(|(old_block, left)| old_block == block && *left > asked) {
            return;
        }
        let previous = self.header.replace(header);
        if let Some(previous) = previous.filter(|previous| previous.previous_block() != block) {
            self.old_blocks.truncate(REMEMBERED_BLOCKS - 1);
            self.old_blocks.push_front((previous.previous_block().to_vec(), now));
            self.link.void_jobs();
        }
        if previous == self.header {
            self.earliest_fetch = now + REFRESH / 2;
        }
        self.source.adopt(work, self.link);
        let is_watching = self.source.watch().is_some() && self.last_watch_was_useful;
        let refresh = if is_watching { REFRESH_WHILE_WATCHING } else { REFRESH };
        self.next_fetch = now + expires.map_or(refresh, |expires| refresh.min(expires.mul_f64(0.9)));
    }

    fn handle_verdict(&mut self, verdict: &Verdict) -> Result<(), Failure> {
        self.lost_in_a_row = if verdict.outcome == Outcome::Lost { self.lost_in_a_row + 1 } else { 0 };
        if self.lost_in_a_row > FAILURES_IN_A_ROW as usize {
            let reason = verdict.reason.as_deref().unwrap_or_default();
            return Err(Failure::Broken(format!("it does not answer submits: {reason}")));
        }
        if verdict.outcome != Outcome::Accepted {
            self.fetch_soon();
        }
        self.link.count_verdict(verdict, std::time::Instant::now())
    }
}
