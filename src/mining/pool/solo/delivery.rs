//! Gets one block to its node. Only the node's verdict on the block, or the daemon's exit, ends that.

use super::{
    block::Block,
    node::{DeliveryGuard, Node, OVERDUE},
    store,
};
use crate::{
    mining::{
        pool::{Call, FETCH_TIMEOUT, Http, Reply, Verdict, rpc},
        shares::Outcome,
        work::Share,
    },
    util::{
        backoff::Backoff,
        secret::{self, REASON_CHARS},
    },
};
use serde_json::{Value, json};
use std::{
    future::pending,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use tracing::{error, info, warn};

pub const DISK_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a slow disk may hold up the sending of a block, or the counting of its verdict.
const MAX_DISK_DELAY: Duration = Duration::from_millis(250);
const LAST_SAVE_TIMEOUT: Duration = Duration::from_millis(400);
const SAVE_RETRY: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_millis(250);
/// A new block races other miners' blocks, so it is retried sooner than one from an earlier run.
const MAX_RETRY_OF_FOUND: Duration = Duration::from_secs(2);
const MAX_RETRY_OF_SAVED: Duration = Duration::from_secs(15);
/// After the first few, one failed try in this many is logged.
const LOGGED_RETRIES: usize = 30;
/// The one error of `submitblock` that is about the block.
pub const UNDECODABLE: i64 = -22;

/// Saves and sends a block that was just found, and settles its share.
pub async fn deliver_found(guard: DeliveryGuard, block: Block, share: Share) {
    let node = &*guard.node;
    let file = BlockFile { path: node.folder.join(format!("{}.hex", block.id)), block, is_saved: Arc::default() };
    let tried_saving = Notify::new();
    let sending = async {
        let _ = timeout(MAX_DISK_DELAY, tried_saving.notified()).await;
        let block = &file.block;
        retry(node, &file.path, MAX_RETRY_OF_FOUND, |http| async move { submit(&http, block).await }).await
    };
    let verdict = tokio::select! {
        verdict = sending => verdict,
        never = file.keep_saving(node, &tried_saving) => never,
        () = node.exiting.cancelled() => return share.settle(Outcome::Lost, Some(file.save_at_exit(node).await)),
    };
    remove_judged(&guard.node, file.path, &verdict).await;
    verdict.settle(share);
    guard.end(Some(verdict));
}

/// Sends a block that an earlier run could not deliver.
pub async fn deliver_saved(guard: DeliveryGuard, path: PathBuf) {
    let (node, file) = (&*guard.node, &path);
    let verdict = retry(node, file, MAX_RETRY_OF_SAVED, |http| async move {
        let _guard = node.backlog_lock.lock().await;
        let block = match load(node, file).await {
            // Its own node has had it, or the user has removed it.
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            result => result.map_err(|error| format!("its file cannot be read: {error}"))?,
        };
        if file.starts_with(&node.shared_folder) {
            ensure_parent_is_known(&http, &block).await?;
        }
        submit(&http, &block).await.map(Some)
    });
    let verdict = verdict.await;
    if let Some(verdict @ Verdict { outcome, reason }) = &verdict {
        let reason = reason.as_ref().map_or(String::new(), |words| format!(": {}", secret::scrub(words, REASON_CHARS)));
        info!("the saved block {} was {}{reason}", path.display(), outcome.name());
        remove_judged(&guard.node, path, verdict).await;
    }
    guard.end(verdict);
}

pub async fn load(node: &Node, path: &Path) -> io::Result<Block> {
    let path = path.to_owned();
    node.disk.run(DISK_TIMEOUT, move || store::load(&path)).await?
}

async fn retry<T, Attempt>(node: &Node, path: &Path, longest: Duration, attempt: impl Fn(Arc<Http>) -> Attempt) -> T
where
    Attempt: Future<Output = Result<T, String>>,
{
    let trying = async {
        let mut backoff = Backoff::new(FIRST_RETRY, longest);
        let mut tries = 0;
        loop {
            match attempt(node.client(tries)).await {
                Ok(done) => return done,
                Err(problem) if tries < 3 || tries % LOGGED_RETRIES == 0 => {
                    let problem = secret::scrub(&problem, REASON_CHARS);
                    warn!("the block {} has not reached the node: {problem}; trying again", path.display());
                }
                Err(_) => {}
            }
            sleep(backoff.next_wait()).await;
            tries += 1;
        }
    };
    let overdue_timer = async {
        sleep(OVERDUE).await;
        let _ = node.events.send(None);
        pending().await
    };
    tokio::select! {
        done = trying => done,
        never = overdue_timer => never,
    }
}

async fn submit(http: &Http, block: &Block) -> Result<Verdict, String> {
    let reply = http.call(Call::post(block.request.clone(), http.config.submit_timeout)).await;
    read_verdict(&reply.map_err(|failure| failure.to_string())?)
}

/// BIP 22: null is success, and text is the reason for anything else. An error means no verdict yet.
fn read_verdict(Reply { status, body, .. }: &Reply) -> Result<Verdict, String> {
    match (body.error(), body.get("result")) {
        (Some(error), _) if error.code == Some(UNDECODABLE) => Ok(Verdict::new(Outcome::Rejected, error.message)),
        (Some(error), _) if error.is_unknown_method() => Err("it lacks submitblock, which solo mining needs".into()),
        (Some(error), _) => Err(error.message),
        _ if !status.is_success() => Err(format!("its answer (HTTP {status}) holds no verdict")),
        (_, Value::Null | Value::Bool(true)) if body.has("result") => Ok(Verdict::ACCEPTED),
        (_, Value::String(reason)) => match reason.as_str() {
            // An earlier try arrived, and its answer did not.
            "duplicate" => Ok(Verdict::ACCEPTED),
            // These two are about the node: it is still catching up, or its clock is behind.
            "prev-blk-not-found" | "time-too-new" => Err(format!("it cannot judge it yet ({reason})")),
            _ if rpc::mentions(reason, &["inconclusive"]) => Ok(Verdict::new(Outcome::Stale, reason)),
            _ => Ok(Verdict::refused(Some(reason.clone()))),
        },
        _ => Err("its answer holds no verdict".into()),
    }
}

/// A block in the shared folder may be for another node. Its parent shows which chain it is on.
async fn ensure_parent_is_known(http: &Http, block: &Block) -> Result<(), String> {
    let reply = http.call(Call::new("getblockheader", json!([block.parent]), FETCH_TIMEOUT)).await;
    let answer = reply.map_err(|failure| failure.to_string())?.body;
    let cannot_tell = answer.error().is_some_and(|error| error.is_unknown_method());
    if answer.get("result").is_null() && !cannot_tell {
        return Err("it may be for another node on that port, since this one does not know its parent".into());
    }
    Ok(())
}

async fn remove_judged(node: &Arc<Node>, path: PathBuf, verdict: &Verdict) {
    let (node, is_rejected) = (node.clone(), verdict.outcome == Outcome::Rejected);
    let removing = tokio::spawn(async move {
        let folder = node.folder.clone();
        let clean_up = move || {
            store::remove_judged(&path, is_rejected);
            store::drop_old_rejects(&folder);
        };
        let _ = node.disk.run(DISK_TIMEOUT, clean_up).await;
    });
    let _ = timeout(MAX_DISK_DELAY, removing).await;
}

struct BlockFile {
    path: PathBuf,
    block: Block,
    /// Set by the thread that writes, which may finish after its caller has given up.
    is_saved: Arc<AtomicBool>,
}

impl BlockFile {
    async fn save(&self, node: &Node, time_limit: Duration) -> io::Result<()> {
        if self.is_saved.load(SeqCst) {
            return Ok(());
        }
        let (path, block, is_saved) = (self.path.clone(), self.block.clone(), self.is_saved.clone());
        let write = move || match is_saved.load(SeqCst) {
            true => Ok(()),
            false => store::save(&path, &block).map(|()| is_saved.store(true, SeqCst)),
        };
        node.disk.run(time_limit, write).await?
    }

    /// Saves the block, retrying until that works, and then stays pending.
    async fn keep_saving<T>(&self, node: &Node, tried: &Notify) -> T {
        let first = self.save(node, DISK_TIMEOUT).await;
        tried.notify_one();
        if let Err(problem) = first {
            error!(
                "cannot save the block to {}: {problem}; sending it all the same, and trying again",
                self.path.display()
            );
            while self.save(node, DISK_TIMEOUT).await.is_err() {
                sleep(SAVE_RETRY).await;
            }
            info!("the block is saved to {} now", self.path.display());
        }
        pending().await
    }

    /// Returns the reason to record with the block's share.
    async fn save_at_exit(&self, node: &Node) -> String {
        match self.save(node, LAST_SAVE_TIMEOUT).await {
            Ok(()) => format!("the next start sends it from {}", self.path.display()),
            Err(problem) => {
                error!(
                    "the block {} is lost: the node has not taken it, and it cannot be saved: {problem}",
                    self.block.id
                );
                "it could be neither delivered nor saved".into()
            }
        }
    }
}
