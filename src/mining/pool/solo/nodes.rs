//! The nodes that the config names, mined or not, and the blocks that earlier runs left for them.

use super::{
    delivery::{self, DISK_TIMEOUT},
    node::Node,
    source::SoloConnector,
    store,
    submitter::BlockSubmitter,
};
use crate::{
    mining::pool::{Http, PoolConfig, settings::Payout},
    util::blocking_pool::BlockingPool,
};
use futures_util::FutureExt;
use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
    time::Duration,
};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::{error, warn};

const LISTING_RETRY: Duration = Duration::from_secs(5);

/// Dropping it ends every delivery, so that its share is counted before the summary. The files stay.
#[derive(Default)]
pub struct Nodes {
    /// By folder. A node that the config no longer names stays while blocks are on their way to it.
    known: HashMap<PathBuf, Arc<Node>>,
    searches: JoinSet<()>,
    exiting: CancellationToken,
}

impl Nodes {
    pub fn configure(&mut self, configs: &[PoolConfig]) {
        let solo = Vec::from_iter(configs.iter().filter(|config| config.is_enabled && config.payout().is_some()));
        let named = HashMap::<_, _>::from_iter(solo.iter().map(|config| (store::folder(config), self.node(config))));
        self.known.retain(|_, node| Arc::strong_count(node) > 1);
        self.searches = JoinSet::new();
        for (folder, node) in &named {
            let entries = solo.iter().filter(|config| store::folder(config) == *folder);
            *node.clients.lock() = entries.map(|config| Http::new(config)).collect();
            self.searches.spawn(resume(node.clone()).boxed());
        }
        let served = self.known.values().flat_map(|node| [node.folder.clone(), node.shared_folder.clone()]);
        self.searches.spawn(report_orphans(served.collect()).boxed());
    }

    pub fn connector(&mut self, config: &PoolConfig, payout: &Payout) -> SoloConnector {
        SoloConnector { submitter: BlockSubmitter::new(self.node(config)), payout: payout.clone() }
    }

    fn node(&mut self, config: &PoolConfig) -> Arc<Node> {
        let new = || Node::new(config, self.exiting.clone());
        self.known.entry(store::folder(config)).or_insert_with(new).clone()
    }
}

impl Drop for Nodes {
    fn drop(&mut self) {
        self.exiting.cancel();
    }
}

/// Starts to deliver each saved block, as soon as the disk lets it be read.
async fn resume(node: Arc<Node>) {
    let mut has_warned = false;
    loop {
        let mut problems = start_saved(&node, &node.shared_folder).await;
        problems.extend(start_saved(&node, &node.folder).await);
        let _ = node.resumed.set(());
        if problems.is_empty() {
            return;
        }
        if !std::mem::replace(&mut has_warned, true) {
            for (path, problem) in problems {
                error!("cannot read {}, so a saved block may be waiting there: {problem}", path.display());
            }
        }
        tokio::time::sleep(LISTING_RETRY).await;
    }
}

/// Returns what cannot be read.
async fn start_saved(node: &Arc<Node>, folder: &Path) -> Vec<(PathBuf, io::Error)> {
    let listed = folder.to_owned();
    let paths = match node.disk.run(DISK_TIMEOUT, move || store::undelivered(&listed)).await.flatten() {
        Ok(paths) => paths,
        Err(error) => return vec![(folder.into(), error)],
    };
    let mut problems = Vec::new();
    for path in paths {
        match delivery::load(node, &path).await {
            Ok(block) => {
                drop(node.begin_delivery(&block).map(|guard| tokio::spawn(delivery::deliver_saved(guard, path))))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => problems.push((path, error)),
        }
    }
    problems
}

async fn report_orphans(served: Vec<PathBuf>) {
    static LISTINGS: LazyLock<BlockingPool> = LazyLock::new(|| BlockingPool::with_threads(1));
    let report = move || {
        let folders = fs::read_dir(store::root()).into_iter().flatten().flatten().map(|folder| folder.path());
        for folder in folders.filter(|folder| !served.contains(folder)) {
            if store::undelivered(&folder).is_ok_and(|blocks| !blocks.is_empty()) {
                warn!(
                    "{} holds a block for a node that no pool entry names; name it again to deliver it",
                    folder.display()
                );
            }
        }
    };
    let _ = LISTINGS.run(DISK_TIMEOUT, report).await;
}
