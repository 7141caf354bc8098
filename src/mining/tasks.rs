//! All mining tasks of the daemon. Each has its own pools, nonce allocator and verifier, so none waits for another.

use super::{
    pool::{FailoverSettings, Nodes, PoolConfig, PoolSet},
    shares::Ledger,
    task::Miner,
};
use crate::rig::{Rig, Task, check_task_name};
use anyhow::{Result, bail, ensure};
use std::{io, mem, sync::Arc};
use tokio::sync::Notify;

pub struct MiningTasks {
    ledger: Arc<Ledger>,
    /// Shared, so that a node which two tasks name gets each saved block once.
    nodes: Nodes,
    changed: Arc<Notify>,
    tasks: Vec<MiningTask>,
    /// Tasks that a reload removed. They stay until their shares have verdicts.
    leaving: Vec<MiningTask>,
}

struct MiningTask {
    miner: Arc<Miner>,
    pools: PoolSet,
}

impl MiningTask {
    fn name(&self) -> &str {
        &self.miner.account.task.name
    }
}

impl MiningTasks {
    pub fn new(ledger: Arc<Ledger>) -> Self {
        Self { ledger, nodes: Nodes::default(), changed: Arc::default(), tasks: Vec::new(), leaving: Vec::new() }
    }

    /// Applies each task's name and pools, and returns the tasks in that order. A task whose name stays keeps its
    /// counts.
    pub fn configure(
        &mut self,
        wanted: &[(&str, &[PoolConfig])],
        failover: FailoverSettings,
    ) -> io::Result<Vec<Arc<dyn Task>>> {
        let mut before = mem::take(&mut self.tasks);
        for &(name, pools) in wanted {
            let kept = before.extract_if(.., |task| task.name() == name).next();
            let mut task = kept.map_or_else(|| self.start(name), Ok)?;
            *task.miner.algorithms.lock() =
                pools.iter().filter(|pool| pool.is_enabled).map(|pool| pool.algorithm).collect();
            task.pools.configure(pools, failover);
            self.tasks.push(task);
        }
        before.iter_mut().for_each(|task| task.pools.configure(&[], failover));
        self.leaving.extend(before);
        self.nodes.configure(&Vec::from_iter(wanted.iter().flat_map(|(_, pools)| pools.iter().cloned())));
        *self.ledger.accounts.lock() = self.tasks.iter().map(|task| task.miner.account.clone()).collect();
        self.changed.notify_one();
        Ok(self.tasks.iter().map(|task| task.miner.clone() as _).collect())
    }

    fn start(&self, name: &str) -> io::Result<MiningTask> {
        let miner = Miner::new(self.ledger.open_account(name))?;
        let pools = PoolSet::new(miner.allocator.clone(), miner.account.clone(), self.changed.clone());
        Ok(MiningTask { miner, pools })
    }

    /// Puts a pool first in its task, and returns its label.
    pub fn switch(&mut self, task: Option<&str>, pool: &str) -> Result<String> {
        let names = Vec::from_iter(self.tasks.iter().map(MiningTask::name));
        if let Some(task) = task {
            check_task_name(task, &names)?;
        }
        let searched = Vec::from_iter(
            self.tasks.iter().enumerate().filter(|(_, known)| task.is_none_or(|task| task == known.name())),
        );
        let found = searched
            .iter()
            .flat_map(|&(task, known)| known.pools.find(pool).into_iter().map(move |index| (task, index)));
        // What was typed is not repeated, because a URL may hold a password.
        match Vec::from_iter(found)[..] {
            [(task, index)] => self.tasks[task].pools.prefer(index),
            [] => {
                let labels = Vec::from_iter(searched.iter().flat_map(|(_, known)| known.pools.labels()));
                ensure!(!labels.is_empty(), "there is no pool to switch to");
                bail!("no pool has that name, number or URL; the pools are {}", labels.join(", "))
            }
            [(first, _), .., (last, _)] if first != last => {
                bail!("several tasks have such a pool; add --task {} or --task {}", names[first], names[last])
            }
            _ => bail!("several pools of that task fit; give the pool's number, as `reaperd status` shows it"),
        }
    }

    /// The tasks in which a [`Self::switch`] holds, each with its pool's number.
    pub fn switched(&self) -> Vec<(String, usize)> {
        self.tasks.iter().filter_map(|task| Some((task.name().into(), task.pools.preferred()? + 1))).collect()
    }

    /// Resolves when [`Self::update_pools`] has a change to act on.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    /// Chooses each task's active pool. Call it after [`Self::changed`], and a few times a second.
    pub fn update_pools(&mut self, rig: &Rig) {
        for task in self.tasks.iter_mut().chain(&mut self.leaving) {
            task.pools.pass_over(task.miner.unmineable(&rig.devices_available_to(task.name())));
            task.pools.update(&mut self.nodes);
        }
        self.leaving.retain(|task| !task.pools.is_empty());
    }

    /// Whether every find that a device has reported has ended in a counter.
    pub fn is_settled(&self) -> bool {
        self.tasks.iter().all(|task| task.miner.has_drained()) && self.ledger.is_settled()
    }

    /// Closes every connection, which counts what is still unanswered as lost.
    pub fn disconnect(&mut self) {
        self.tasks.iter_mut().chain(&mut self.leaving).for_each(|task| task.pools.disconnect());
        self.nodes = Nodes::default();
    }
}
