//! The configured pools: runs their connections, and posts the chosen one's job to the board.

use super::{
    connection, failover,
    failover::Health,
    getwork::GetworkDialler,
    link::{Dialler, Pool},
    solo::Nodes,
    stratum::StratumDialler,
};
use crate::{
    config::{FailoverSettings, PoolConfig, Protocol},
    mining::{
        pow::Algorithm,
        work::{Board, Job},
    },
    status::{PoolState, Stats},
};
use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::{
    sync::{Notify, watch},
    task::JoinHandle,
};
use tracing::{info, warn};

/// A pool that is no longer mined stays connected this long, for the shares still on their way.
const DRAIN: Duration = Duration::from_secs(2);

pub struct PoolSet {
    slots: Vec<Slot>,
    /// Pools that a reload removed, until they have drained.
    leaving: Vec<Slot>,
    nodes: Nodes,
    return_after: Duration,
    cool_down: watch::Sender<Duration>,
    board: Arc<Board>,
    stats: Arc<Stats>,
    changed: Arc<Notify>,
    posted: Option<Arc<Job>>,
    unmineable: BTreeSet<Algorithm>,
}

struct Slot {
    pool: Arc<Pool>,
    connection: Option<Connection>,
}

struct Connection {
    task: JoinHandle<()>,
    started: Instant,
    last_wanted: Instant,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Slot {
    fn health(&self) -> Health {
        let offer = self.pool.offer.lock();
        Health {
            healthy_for: offer.healthy_since.map(|since| since.elapsed()),
            wanted_for: self.connection.as_ref().map(|connection| connection.started.elapsed()),
            has_failed: offer.has_failed,
            fruitless: offer.fruitless,
        }
    }

    fn connect(&mut self, nodes: &mut Nodes, cool_down: &watch::Sender<Duration>) {
        let now = Instant::now();
        let start = || {
            info!("connecting to {}", self.pool.stats.url);
            let dialler: Box<dyn Dialler> = match &self.pool.config.protocol {
                Protocol::Stratum => Box::new(StratumDialler::default()),
                Protocol::Getwork => Box::new(GetworkDialler),
                Protocol::Solo { payout_address } => Box::new(nodes.dialler(&self.pool.config, payout_address)),
            };
            let task = tokio::spawn(connection::keep_connected(self.pool.clone(), dialler, cool_down.subscribe()));
            Connection { task, started: now, last_wanted: now }
        };
        self.connection.get_or_insert_with(start).last_wanted = now;
    }

    fn disconnect_once_drained(&mut self) {
        self.connection.take_if(|connection| connection.last_wanted.elapsed() > DRAIN);
        if self.connection.is_none() {
            self.pool.offer.lock().has_failed = false;
            self.pool.stats.set_state(PoolState::Standby);
        }
    }
}

impl PoolSet {
    pub fn new(board: Arc<Board>, stats: Arc<Stats>, settings: FailoverSettings) -> Self {
        Self {
            slots: Vec::new(),
            leaving: Vec::new(),
            nodes: Nodes::default(),
            return_after: settings.return_after,
            cool_down: watch::Sender::new(settings.cool_down),
            board,
            stats,
            changed: Arc::default(),
            posted: None,
            unmineable: BTreeSet::new(),
        }
    }

    /// Pools whose settings are unchanged keep their connections.
    pub fn configure(&mut self, configs: &[PoolConfig], settings: FailoverSettings) {
        let mut old = std::mem::take(&mut self.slots);
        for config in configs {
            self.slots.push(match old.iter().position(|slot| slot.pool.config == *config) {
                Some(index) => old.remove(index),
                None => Slot { pool: Pool::new(config.clone(), self.changed.clone()), connection: None },
            });
        }
        self.leaving.extend(old);
        self.nodes.configure(configs);
        self.return_after = settings.return_after;
        self.cool_down.send_replace(settings.cool_down);
        *self.stats.pools.lock() = self.slots.iter().map(|slot| slot.pool.stats.clone()).collect();
        self.steer();
    }

    /// Pools of these algorithms count as down, so that the next one is mined.
    pub fn pass_over(&mut self, unmineable: BTreeSet<Algorithm>) {
        for algorithm in unmineable.difference(&self.unmineable) {
            warn!("no device can mine {algorithm} for now, so its pools are passed over");
        }
        self.unmineable = unmineable;
    }

    /// Resolves when [`Self::steer`] has news to act on.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    /// Call it after [`Self::changed`], and a few times a second.
    pub fn steer(&mut self) {
        let is_mined = |slot: &Slot| self.posted.as_ref().is_some_and(|job| Arc::ptr_eq(&job.pool, &slot.pool.stats));
        let mined = self.slots.iter().position(is_mined);
        let health: Vec<_> = self.slots.iter().map(Slot::health).collect();
        let usable = |(slot, health): (&Slot, &Health)| match self.unmineable.contains(&slot.pool.config.algorithm) {
            true => Health { has_failed: true, ..Health::default() },
            false => *health,
        };
        let decision =
            failover::decide(&Vec::from_iter(self.slots.iter().zip(&health).map(usable)), mined, self.return_after);

        for (index, slot) in self.slots.iter_mut().enumerate() {
            if health[index].healthy_for.is_some() {
                slot.pool.stats.set_state(if decision.mine == Some(index) {
                    PoolState::Active
                } else {
                    PoolState::Ready
                });
            }
            if index < decision.connect {
                slot.connect(&mut self.nodes, &self.cool_down)
            } else {
                slot.disconnect_once_drained()
            }
        }
        self.leaving.iter_mut().for_each(Slot::disconnect_once_drained);
        self.leaving.retain(|slot| slot.connection.is_some());

        let pool = decision.mine.map(|index| &self.slots[index].pool);
        match pool {
            _ if decision.mine == mined => {}
            Some(pool) => info!("mining {} on {}", pool.config.algorithm, pool.stats.url),
            None => warn!("no pool has work; the devices are waiting"),
        }
        let job = pool.and_then(|pool| pool.offer.lock().job.clone());
        if job.as_ref().map(Arc::as_ptr) != self.posted.as_ref().map(Arc::as_ptr) {
            self.board.post(job.clone());
            self.posted = job;
        }
    }
}
