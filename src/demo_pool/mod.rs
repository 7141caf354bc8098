//! A strict pool with no coin behind it. One port speaks getwork and both versions of Stratum.

mod chain;
mod getwork;
mod stratum;
mod stratum2;
mod vardiff;

pub use stratum2::url as stratum2_url;

use crate::{
    mining::{
        algorithm,
        pow::{Algorithm, Difficulty, dialect::DemoJob},
    },
    util::server,
};
use chain::Chain;
use parking_lot::Mutex;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
};
use tracing::info;
use vardiff::Vardiff;

const MAX_CLIENTS: usize = 512;
const TICK: Duration = Duration::from_millis(50);
const REPORT_EVERY: Duration = Duration::from_secs(10);
/// Miners disconnect from a pool that stays silent.
const JOB_EVERY: Duration = Duration::from_secs(30);

pub struct DemoSettings {
    pub algorithm: Algorithm,
    /// Of the first job. It must lie in an epoch that can be mined.
    pub height: u32,
    /// `None` aims at one share a second.
    pub difficulty: Option<Difficulty>,
    pub block_every: Duration,
    /// Whether to log the pool's own counts now and then.
    pub reports: bool,
}

pub struct DemoPool {
    settings: DemoSettings,
    chain: Mutex<Chain>,
    newest: watch::Sender<Arc<DemoJob>>,
}

impl DemoPool {
    pub fn new(settings: DemoSettings) -> Arc<Self> {
        let difficulty = settings.difficulty.unwrap_or(settings.algorithm.easy_difficulty);
        let chain = Chain::new(settings.algorithm, settings.height, difficulty);
        Arc::new(Self { settings, newest: watch::Sender::new(chain.newest()), chain: Mutex::new(chain) })
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        while !self.can_judge() {
            tokio::time::sleep(TICK).await;
        }
        let serve_client = |stream| self.clone().serve_client(stream);
        let clients = server::serve_clients(|waker| listener.poll_accept(waker), MAX_CLIENTS, serve_client);
        tokio::join!(clients, self.issue_jobs());
    }

    /// Whether a share would be judged without a long wait. Asking also starts to build the next epoch's cache.
    fn can_judge(&self) -> bool {
        algorithm::implementation(self.settings.algorithm).request_light_cache(self.newest.borrow().header.dataset())
    }

    /// A Stratum V1 client starts with a JSON object, an HTTP client with a method, and a V2 client with 64 random
    /// bytes, which are almost never valid UTF-8.
    async fn serve_client(self: Arc<Self>, stream: TcpStream) {
        let mut start = [0; 64];
        let (Ok(()), Ok(length @ 1..)) = (stream.set_nodelay(true), stream.peek(&mut start).await) else { return };
        let is_binary = str::from_utf8(&start[..length]).is_err_and(|error| error.error_len().is_some());
        match start[0] {
            _ if is_binary && self.settings.algorithm.has_stratum2 => drop(stratum2::serve(&self, stream).await),
            b'{' => drop(stratum::serve(&self, stream).await),
            _ => server::serve_http(stream, |request| getwork::answer(self.clone(), request)).await,
        }
    }

    async fn issue_jobs(&self) {
        let (mut last_block, mut last_report) = (Instant::now(), Instant::now());
        let mut vardiff = Vardiff::new(self.settings.algorithm, Instant::now());
        loop {
            tokio::time::sleep(TICK).await;
            self.can_judge();
            if self.settings.reports && last_report.elapsed() >= REPORT_EVERY {
                last_report = Instant::now();
                self.report();
            }
            let mut chain = self.chain.lock();
            let current = chain.newest();
            let retarget = vardiff.retarget(current.difficulty, chain.counts, Instant::now());
            let retarget = retarget.filter(|_| self.settings.difficulty.is_none());
            let is_new_block = last_block.elapsed() >= self.settings.block_every || chain.is_full();
            if is_new_block {
                last_block = Instant::now();
                chain.next_block();
            }
            if is_new_block || retarget.is_some() || current.issued.elapsed() >= JOB_EVERY {
                chain.issue(retarget.unwrap_or(current.difficulty));
                self.newest.send_replace(chain.newest());
            }
        }
    }

    pub fn report(&self) {
        let chain = self.chain.lock();
        let (chain::Counts { valid, stale, invalid, duplicate, .. }, job) = (chain.counts, chain.newest());
        info!(
            event = "demo_pool",
            valid,
            stale,
            invalid,
            duplicate,
            "demo pool: block {}, difficulty {}; shares: valid {valid}, stale {stale}, invalid {invalid}, duplicate {duplicate}",
            job.height,
            job.difficulty
        );
    }
}
