//! Gets a found block to the node: on disk first, then sent until the node answers.

use crate::{
    pool::{
        http::{Call, Http},
        link::{Failure, Pool},
        rpc::{Envelope, Verdict},
    },
    pow::{Hash, sha256d},
    status::Outcome,
    storage,
    sync::Mutex,
};
use serde_json::json;
use std::{collections::BTreeMap, fs, path::PathBuf, sync::Arc, time::Duration};
use tokio::sync::Notify;
use tracing::{error, info, warn};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(15);
const NODE_WARMING_UP: i64 = -28;
const MAX_FILE_BYTES: u64 = 64 << 20;

/// Files that a task is delivering, each with the latest way to its node. A reload may mend the login.
static UNDER_WAY: Mutex<BTreeMap<PathBuf, Http>> = Mutex::new(BTreeMap::new());
static EXITING: Notify = Notify::const_new();

/// Ends every delivery, so that its share is counted before the summary. The files stay.
pub fn postpone_deliveries() {
    EXITING.notify_waiters();
}

pub struct Delivery {
    pool: Arc<Pool>,
    block_hex: String,
    path: PathBuf,
}

/// One for each node, so that a block never goes to another chain.
fn folder(pool: &Pool) -> PathBuf {
    let node = pool.config.url.authority().replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    storage::state_folder().unwrap_or_default().join("blocks").join(node)
}

impl Delivery {
    pub fn save(pool: &Arc<Pool>, http: &Http, block: &[u8]) -> Self {
        let path = folder(pool).join(format!("{}.hex", Hash::from_digest(sha256d(&block[..80]))));
        let block_hex = hex::encode(block);
        if let Err(problem) = storage::write_atomically(&path, block_hex.as_bytes()) {
            error!("cannot save the block to {}: {problem}; sending it all the same", path.display());
        }
        UNDER_WAY.lock().insert(path.clone(), http.clone());
        Self { pool: pool.clone(), block_hex, path }
    }

    /// Sends the blocks that an earlier run could not deliver.
    pub fn resume_saved(pool: &Arc<Pool>, http: &Http) {
        let files = fs::read_dir(folder(pool)).into_iter().flatten().flatten().map(|file| file.path());
        for path in files.filter(|path| path.extension() == Some("hex".as_ref())) {
            if UNDER_WAY.lock().insert(path.clone(), http.clone()).is_some() {
                continue;
            }
            match storage::read_text(&path, MAX_FILE_BYTES) {
                Ok(block_hex) => {
                    let name = path.display().to_string();
                    let delivery = Self { pool: pool.clone(), block_hex, path };
                    tokio::spawn(async move {
                        let outcome = delivery.deliver().await.outcome.name();
                        info!("the saved block {name} was {outcome}");
                    });
                }
                Err(problem) => error!("cannot read the saved block {}: {problem}", path.display()),
            }
        }
    }

    pub async fn deliver(self) -> Verdict {
        let postponed = Verdict::new(Outcome::Lost, format!("the next start sends it from {}", self.path.display()));
        tokio::select! {
            verdict = self.send_until_answered() => verdict,
            () = EXITING.notified() => postponed,
        }
    }

    async fn send_until_answered(&self) -> Verdict {
        let mut delay = FIRST_RETRY;
        let verdict = loop {
            let call = Call::new("submitblock", json!([self.block_hex]), self.pool.config.submit_timeout);
            let Some(http) = UNDER_WAY.lock().get(&self.path).cloned() else {
                return Verdict::new(Outcome::Stale, "the same block was delivered already");
            };
            let problem = match http.call(call).await.map(|reply| read_verdict(&reply.body)) {
                Ok(Ok(verdict)) => break verdict,
                Ok(Err(problem)) | Err(Failure::Broken(problem) | Failure::Refused(problem)) => {
                    self.pool.clean(&problem)
                }
            };
            warn!("the block {} has not reached the node: {problem}; trying again", self.path.display());
            tokio::time::sleep(delay).await;
            delay = LONGEST_RETRY.min(2 * delay);
        };
        // If this fails, the block is sent once more at the next start, which does no harm.
        let _ = match verdict.outcome {
            Outcome::Rejected => fs::rename(&self.path, self.path.with_extension("rejected")),
            _ => fs::remove_file(&self.path),
        };
        UNDER_WAY.lock().remove(&self.path);
        verdict
    }
}

/// BIP 22: null is success, and text is the reason for anything else. An error means no answer yet.
fn read_verdict(reply: &Envelope) -> Result<Verdict, String> {
    Ok(match (reply.error(), reply.get("result").as_str()) {
        (Some(error), _) if error.code == Some(NODE_WARMING_UP) => return Err(error.message),
        (Some(error), _) => Verdict::new(Outcome::Rejected, error.message),
        // An earlier try arrived, and its answer did not.
        (None, Some("duplicate")) => Verdict::ACCEPTED,
        (None, Some(reason)) if reason.contains("inconclusive") => Verdict::new(Outcome::Stale, reason),
        (None, Some(reason)) => Verdict::refused(Some(reason.into())),
        (None, None) if reply.has("result") && reply.get("result").is_null() => Verdict::ACCEPTED,
        (None, None) => return Err("its answer holds no verdict".into()),
    })
}
