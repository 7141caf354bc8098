//! The V2 session, under a clock that the tests control.

mod connection;
mod jobs;
mod messages;
mod verdicts;

use super::{frame::Message, session::Session};
use crate::mining::{
    pool::{
        ChannelKind::{self, Extended, Standard},
        Failure, Link, Pool, StratumSession,
        fuzz::{account, any_share, stratum2_pool},
    },
    pow::{Header, Target},
    shares::Account,
    work::{Job, Work},
};
use messages::*;
use parsers_sv2::MiningOwned as Mining;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

struct Harness {
    session: Session<'static>,
    pool: Arc<Pool>,
    account: Arc<Account>,
    now: Instant,
}

impl Harness {
    fn new(more_keys: &str, kind: Option<ChannelKind>) -> Self {
        let (pool, account, now) = (stratum2_pool(more_keys), account(), Instant::now());
        let link = Box::leak(Link::new(pool.clone()).into());
        Self { session: Session::new(link, kind, 1, now), pool, account, now }
    }

    /// With job 1 running on an extended channel.
    fn mining(more_keys: &str) -> Self {
        let mut harness = Self::new(more_keys, None);
        harness.receive([set_up(0), opened(Extended, 16), job(CHANNEL, 1, None), block(CHANNEL, 1)]);
        harness.outgoing();
        harness
    }

    fn try_receive(&mut self, message: Message) -> Result<(), Failure> {
        self.session.receive(Some(message), self.now)
    }

    #[track_caller]
    fn receive(&mut self, messages: impl IntoIterator<Item = Message>) {
        messages.into_iter().try_for_each(|message| self.try_receive(message)).unwrap();
    }

    fn wait(&mut self, seconds: u64) -> Result<(), Failure> {
        self.now += Duration::from_secs(seconds);
        self.session.tick(self.now)
    }

    fn outgoing(&mut self) -> Vec<Mining> {
        let of_mining = |message| if let Message::Mining(message) = message { Some(message) } else { None };
        self.session.take_output().0.into_iter().filter_map(of_mining).collect()
    }

    fn job(&self) -> Option<Arc<Job>> {
        self.pool.work.lock().job.clone().filter(|job| !job.is_void())
    }

    fn job_id(&self) -> Option<u32> {
        self.job().map(|job| job.id.parse().unwrap())
    }

    fn submit(&mut self, count: usize) {
        (0..count).for_each(|_| self.session.submit(any_share(&self.pool, &self.account).unwrap(), self.now));
    }

    /// As when the nonces of the job's first header are used up.
    fn submit_variant(&mut self, variant: u64, time: u64) -> Header {
        let (job, mut share) = (self.job().unwrap(), any_share(&self.pool, &self.account).unwrap());
        let (header, extranonce) = job.template.build(variant, time);
        share.work = Arc::new(Work { job, header, extranonce });
        self.session.submit(share, self.now);
        header
    }

    /// Accepted, rejected, stale and lost.
    fn counts(&self) -> [u64; 4] {
        let tally = self.account.tally(None);
        [tally.accepted, tally.rejected, tally.stale, tally.lost]
    }
}
