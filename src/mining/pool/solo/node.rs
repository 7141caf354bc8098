//! One node, whichever pool entries name it: its undelivered blocks, and the HTTP clients that reach it.

use super::{block::Block, store};
use crate::{
    mining::pool::{Http, PoolConfig, Verdict},
    util::blocking_pool::BlockingPool,
};
use parking_lot::Mutex;
use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::{
    runtime::Handle,
    sync::{SetOnce, broadcast},
};
use tokio_util::sync::CancellationToken;

/// When a block has had no verdict for this long, the next pool is mined.
pub const OVERDUE: Duration = Duration::from_secs(1);
/// With blocks of this many heights undelivered, no more are mined for the node.
const MAX_UNDELIVERED: usize = 16;
const QUEUED_EVENTS: usize = 64;

pub struct Node {
    pub folder: PathBuf,
    pub shared_folder: PathBuf,
    /// One for each pool entry that names it, as of the latest reload, which may have corrected a login.
    pub clients: Mutex<Vec<Arc<Http>>>,
    /// Has one thread, so that a block's file is never removed before it is written.
    pub disk: BlockingPool,
    /// Held while a saved block is read and sent, so that a backlog takes little memory and one RPC thread.
    pub backlog_lock: tokio::sync::Mutex<()>,
    /// Set once the delivery of the saved blocks has begun.
    pub resumed: SetOnce<()>,
    /// A block's verdict, or `None` when a block is overdue or no longer awaits one.
    pub events: broadcast::Sender<Option<Verdict>>,
    pub exiting: CancellationToken,
    pub runtime: Handle,
    /// By block id: its parent, and when its delivery began.
    undelivered: Mutex<HashMap<String, (String, Instant)>>,
}

/// Why a template is not to be mined.
pub enum Wait {
    ForVerdict,
    ForNode(String),
}

/// A block counts as undelivered until this is dropped.
pub struct DeliveryGuard {
    pub node: Arc<Node>,
    id: String,
}

impl Node {
    pub fn new(config: &PoolConfig, exiting: CancellationToken) -> Arc<Self> {
        Arc::new(Self {
            folder: store::folder(config),
            shared_folder: store::shared_folder(&config.url),
            clients: Mutex::new(vec![Http::new(config)]),
            disk: BlockingPool::with_threads(1),
            backlog_lock: Default::default(),
            resumed: SetOnce::new(),
            events: broadcast::Sender::new(QUEUED_EVENTS),
            exiting,
            runtime: Handle::current(),
            undelivered: Mutex::default(),
        })
    }

    /// Retries go through the clients in turn, in case one entry's login is wrong.
    pub fn client(&self, attempt: usize) -> Arc<Http> {
        let clients = self.clients.lock();
        clients[attempt % clients.len()].clone()
    }

    /// `None` if this block is already being delivered.
    pub fn begin_delivery(self: &Arc<Self>, block: &Block) -> Option<DeliveryGuard> {
        let mut undelivered = self.undelivered.lock();
        if undelivered.contains_key(&block.id) {
            return None;
        }
        undelivered.insert(block.id.clone(), (block.parent.clone(), Instant::now()));
        Some(DeliveryGuard { node: self.clone(), id: block.id.clone() })
    }

    /// Since when a block on this parent has been awaiting its verdict.
    pub fn awaits_block_on(&self, parent: &str) -> Option<Instant> {
        self.undelivered
            .lock()
            .values()
            .filter(|(block_parent, _)| block_parent == parent)
            .map(|(_, since)| *since)
            .min()
    }

    /// A second block on one parent would only compete with the first.
    pub fn reason_to_wait(&self, parent: &str) -> Option<Wait> {
        let heights = HashSet::<_>::from_iter(self.undelivered.lock().values().map(|(parent, _)| parent.clone())).len();
        match self.awaits_block_on(parent) {
            Some(since) if since.elapsed() < OVERDUE => Some(Wait::ForVerdict),
            Some(_) => Some(Wait::ForNode("it has yet to take the block that we found at this height".into())),
            None if heights < MAX_UNDELIVERED => None,
            None => Some(Wait::ForNode(format!(
                "it has yet to take our blocks of {MAX_UNDELIVERED} heights, which are in {}",
                self.folder.display()
            ))),
        }
    }
}

impl DeliveryGuard {
    pub fn end(self, verdict: Option<Verdict>) {
        let node = self.node.clone();
        drop(self);
        let _ = node.events.send(verdict);
    }
}

impl Drop for DeliveryGuard {
    fn drop(&mut self) {
        self.node.undelivered.lock().remove(&self.id);
    }
}
