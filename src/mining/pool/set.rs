//! One task's pools: runs their connections, and posts the chosen one's job to the nonce allocator.

use super::{
    FailoverSettings, Pool, PoolConfig, connection,
    failover::{self, Health},
    solo::Nodes,
};
use crate::mining::{
    pow::Algorithm,
    shares::{Account, PoolState},
    work::{Job, NonceAllocator},
};
use anyhow::{Result, ensure};
use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::{
    sync::{Notify, watch},
    task::JoinHandle,
};
use tracing::{error, info, warn};

/// A pool that is no longer mined stays connected this long, for the shares still on their way.
const DRAIN: Duration = Duration::from_secs(2);
/// A shorter outage is most likely a reconnection.
const MIN_OUTAGE: Duration = Duration::from_secs(10);

pub struct PoolSet {
    entries: Vec<PoolEntry>,
    /// Pools that a reload removed, until they have drained.
    leaving: Vec<PoolEntry>,
    return_after: Duration,
    cool_down: watch::Sender<Duration>,
    allocator: Arc<NonceAllocator>,
    account: Arc<Account>,
    changed: Arc<Notify>,
    posted: Option<Arc<Job>>,
    unmineable: HashMap<Algorithm, u32>,
    /// Since when every pool has been down, and whether the log has said so.
    outage: Option<(Instant, bool)>,
}

struct PoolEntry {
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

impl PoolEntry {
    fn health(&self) -> Health {
        let work = self.pool.work.lock();
        Health {
            healthy_for: work.healthy_since.map(|since| since.elapsed()),
            wanted_for: self.connection.as_ref().map(|connection| connection.started.elapsed()),
            has_failed: work.has_failed,
            wasted_connections: work.wasted_connections,
        }
    }

    fn epoch(&self) -> u32 {
        self.pool.work.lock().job.as_ref().map_or(0, |job| job.template.header.dataset().epoch)
    }

    fn connect(&mut self, nodes: &mut Nodes, cool_down: &watch::Sender<Duration>) {
        let now = Instant::now();
        let start = || {
            info!("connecting to {}", self.pool.stats.label);
            let connector = connection::connector(&self.pool.config, nodes);
            let task = tokio::spawn(connection::keep_connected(self.pool.clone(), connector, cool_down.subscribe()));
            Connection { task, started: now, last_wanted: now }
        };
        self.connection.get_or_insert_with(start).last_wanted = now;
    }

    fn disconnect_once_drained(&mut self) {
        self.connection.take_if(|connection| connection.last_wanted.elapsed() > DRAIN);
        if self.connection.is_none() {
            self.pool.work.lock().has_failed = false;
            match self.pool.config.is_enabled {
                true => self.pool.stats.set_resting(),
                false => self.pool.stats.set_state(PoolState::Disabled),
            }
        }
    }
}

impl PoolSet {
    /// `changed` is notified when [`Self::update`] has a change to act on.
    pub fn new(allocator: Arc<NonceAllocator>, account: Arc<Account>, changed: Arc<Notify>) -> Self {
        Self {
            entries: Vec::new(),
            leaving: Vec::new(),
            return_after: Duration::ZERO,
            cool_down: watch::Sender::default(),
            allocator,
            account,
            changed,
            posted: None,
            unmineable: HashMap::new(),
            outage: None,
        }
    }

    /// Pools whose settings are unchanged keep their connections. Any change ends a [`Self::prefer`].
    pub fn configure(&mut self, configs: &[PoolConfig], settings: FailoverSettings) {
        if !self.entries.iter().map(|entry| &entry.pool.config).eq(configs) {
            *self.account.switched_to.lock() = None;
        }
        let new_pool = |config: &PoolConfig| Pool::new(config.clone(), self.account.task.clone(), self.changed.clone());
        let mut old = std::mem::take(&mut self.entries);
        for config in configs {
            self.entries.push(match old.iter().position(|entry| entry.pool.config == *config) {
                Some(index) => old.remove(index),
                None => PoolEntry { pool: new_pool(config), connection: None },
            });
        }
        self.leaving.extend(old);
        self.return_after = settings.return_after;
        self.cool_down.send_replace(settings.cool_down);
        *self.account.pools.lock() = self.entries.iter().map(|entry| entry.pool.stats.clone()).collect();
    }

    /// Takes the first epoch of each algorithm that no device can mine. Pools at or past it count as down.
    pub fn pass_over(&mut self, unmineable: HashMap<Algorithm, u32>) {
        let prefix = self.account.task.log_prefix();
        for (algorithm, epoch) in unmineable.iter().filter(|&(key, epoch)| self.unmineable.get(key) != Some(epoch)) {
            let (when, whose) = match algorithm.schedule.as_ref().filter(|_| *epoch > 0) {
                Some(schedule) => (format!("from {} on", schedule.start_of(*epoch)), "such"),
                None => ("for now".into(), "its"),
            };
            warn!("{prefix}no device can mine {algorithm} {when}, so {whose} pools are passed over");
        }
        self.unmineable = unmineable;
    }

    /// The pools that a name, a number from 1 or a URL stands for, as indices.
    pub fn find(&self, typed: &str) -> Vec<usize> {
        let is_named = |&index: &usize| {
            let config = &self.entries[index].pool.config;
            let url = typed.trim_end_matches('/');
            config.name.as_deref() == Some(typed)
                || typed.parse() == Ok(index + 1)
                || url == config.shown_url()
                || url == config.url.as_str()
                || url == config.url.authority()
        };
        (0..self.entries.len()).filter(is_named).collect()
    }

    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.pool.stats.label.as_str())
    }

    /// Puts a pool first, and clears its failures. Mining moves once it has work, and the others stay as backups.
    pub fn prefer(&mut self, index: usize) -> Result<String> {
        let entry = &mut self.entries[index];
        let label = entry.pool.stats.label.clone();
        ensure!(entry.pool.config.is_enabled, "{label} has enabled = false; enable it and reload");
        info!("{}switching to {label}, as asked", self.account.task.log_prefix());
        // A pool that is down is tried at once, and not after its wait.
        if entry.health().healthy_for.is_none() {
            entry.connection = None;
        }
        entry.pool.update(|work| work.has_failed = false);
        *self.account.switched_to.lock() = Some(index);
        Ok(label)
    }

    /// The index of the pool that [`Self::prefer`] has put first.
    pub fn preferred(&self) -> Option<usize> {
        *self.account.switched_to.lock()
    }

    pub fn disconnect(&mut self) {
        self.entries.iter_mut().chain(&mut self.leaving).for_each(|entry| entry.connection = None);
    }

    /// Whether no pool is left, not even one that is draining.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.leaving.is_empty()
    }

    /// Chooses which pools to connect and which to mine. Call it after each change, and a few times a second.
    pub fn update(&mut self, nodes: &mut Nodes) {
        let preferred = self.account.switched_to.lock().map(|index| self.entries[index].pool.clone());
        let is_preferred = |entry: &PoolEntry| preferred.as_ref().is_some_and(|pool| Arc::ptr_eq(pool, &entry.pool));
        let (mut ranked, disabled): (Vec<_>, Vec<_>) =
            self.entries.iter_mut().partition(|entry| entry.pool.config.is_enabled);
        if let Some(index) = ranked.iter().position(|entry| is_preferred(entry)) {
            ranked[..=index].rotate_right(1);
        }

        let is_mined =
            |entry: &&mut PoolEntry| self.posted.as_ref().is_some_and(|job| Arc::ptr_eq(&job.pool, &entry.pool.stats));
        let mined = ranked.iter().position(is_mined);
        let is_unmineable = |entry: &PoolEntry| {
            self.unmineable.get(&entry.pool.config.algorithm).is_some_and(|&first| entry.epoch() >= first)
        };
        let failed = Health { has_failed: true, ..Health::default() };
        let usable = |entry: &&mut PoolEntry| if is_unmineable(entry) { failed } else { entry.health() };
        let decision = failover::decide(&Vec::from_iter(ranked.iter().map(usable)), mined, self.return_after);

        for (index, entry) in ranked.iter_mut().enumerate() {
            if entry.health().healthy_for.is_some() {
                let state = if decision.mine == Some(index) { PoolState::Active } else { PoolState::Ready };
                entry.pool.stats.set_state(state);
            }
            match index < decision.connect {
                true => entry.connect(nodes, &self.cool_down),
                false => entry.disconnect_once_drained(),
            }
        }
        disabled.into_iter().for_each(PoolEntry::disconnect_once_drained);
        self.leaving.iter_mut().for_each(PoolEntry::disconnect_once_drained);
        self.leaving.retain(|entry| entry.connection.is_some());

        let (pool, prefix) = (decision.mine.map(|index| &ranked[index].pool), self.account.task.log_prefix());
        match pool {
            _ if decision.mine == mined => {}
            Some(pool) => info!("{prefix}mining {} on {}", pool.config.algorithm, pool.stats.label),
            None => warn!("{prefix}no pool has work; the devices are waiting"),
        }
        let job = pool.and_then(|pool| pool.work.lock().job.clone());
        if job.as_ref().map(Arc::as_ptr) != self.posted.as_ref().map(Arc::as_ptr) {
            self.allocator.set_job(job.clone());
            self.posted = job;
        }
        self.report_outage();
    }

    fn report_outage(&mut self) {
        let enabled = || self.entries.iter().filter(|entry| entry.pool.config.is_enabled);
        let is_down = |health: Health| health.has_failed && health.healthy_for.is_none();
        if enabled().next().is_none() || !enabled().all(|entry| is_down(entry.health())) {
            return self.outage = None;
        }
        let (since, is_reported) = self.outage.get_or_insert((Instant::now(), false));
        if since.elapsed() >= MIN_OUTAGE && !std::mem::replace(is_reported, true) {
            let cause = |PoolEntry { pool, .. }: &PoolEntry| {
                format!("{}: {}", pool.stats.label, pool.stats.snapshot().last_error.unwrap_or_default())
            };
            let (task, reason) = (&self.account.task, Vec::from_iter(enabled().map(cause)).join("; "));
            let (prefix, seconds) = (task.log_prefix(), MIN_OUTAGE.as_secs());
            error!(event = "pools_down", task = task.name, reason, "{prefix}every pool has been down for {seconds} s");
        }
    }
}
