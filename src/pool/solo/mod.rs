//! Mining solo against the user's own node, with `getblocktemplate`.

mod delivery;
pub mod template;

pub use delivery::postpone_deliveries;

use super::{
    http::{Call, Http, Reply},
    link::{Failure, Link, Pool},
    poller::{FETCH_TIMEOUT, Fetched, LONG_POLL_TIMEOUT, Source},
    rpc::{self, Verdict},
};
use crate::{pow::Algorithm, status::Outcome, work::Share};
use bitcoin::ScriptBuf;
use delivery::Delivery;
use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use std::{collections::VecDeque, sync::Arc};
use template::BlockTemplate;

/// A full block as hex, with each transaction's details.
const MAX_REPLY_BYTES: usize = 32 << 20;
const KEPT_TEMPLATES: usize = 8;

pub struct Solo {
    pool: Arc<Pool>,
    http: Http,
    payout: ScriptBuf,
    long_poll_id: Option<String>,
    /// By job id, the newest first.
    templates: VecDeque<(String, BlockTemplate)>,
}

impl Solo {
    /// The node judges the address, since only it knows its chain's formats.
    pub async fn connect(pool: &Arc<Pool>, address: &str) -> Result<Self, Failure> {
        let http = Http::new(&pool.config, MAX_REPLY_BYTES)?;
        let reply = http.clone().call(Call::new("validateaddress", json!([address]), FETCH_TIMEOUT)).await?;
        if let Some(error) = reply.body.error() {
            return Err(Failure::Broken(format!("it answered: {}", error.message)));
        }
        let result = reply.body.get("result");
        let script = rpc::bytes(&result["scriptPubKey"], "the script").ok().filter(|script| !script.is_empty());
        let Some(script) = script.filter(|_| result["isvalid"] == true && result["ismweb"] != true) else {
            return Err(Failure::Refused(format!(
                "payout_address {address} is not one that this node's blocks can pay"
            )));
        };
        Delivery::resume_saved(pool, &http);
        Ok(Self { pool: pool.clone(), http, payout: script.into(), long_poll_id: None, templates: VecDeque::new() })
    }

    fn request(&self) -> Value {
        let rules: &[&str] =
            if self.pool.config.algorithm == Algorithm::Scrypt { &["segwit", "mweb"] } else { &["segwit"] };
        json!({"rules": rules, "capabilities": ["longpoll", "coinbasevalue"]})
    }
}

impl Source for Solo {
    fn http(&self) -> &Http {
        &self.http
    }

    fn fetch(&self) -> Call {
        Call::new("getblocktemplate", json!([self.request()]), FETCH_TIMEOUT)
    }

    fn long_poll(&self) -> Option<Call> {
        let mut request = self.request();
        request["longpollid"] = self.long_poll_id.as_deref()?.into();
        Some(Call::new("getblocktemplate", json!([request]), LONG_POLL_TIMEOUT))
    }

    fn read(&mut self, id: u64, reply: &Reply, _: &mut Link) -> Result<Fetched, String> {
        let result = reply.body.get("result");
        let (block, work) = BlockTemplate::read(result, self.pool.config.algorithm, &self.payout)?;
        self.long_poll_id = result["longpollid"].as_str().map(str::to_owned);
        self.templates.truncate(KEPT_TEMPLATES - 1);
        self.templates.push_front((id.to_string(), block));
        Ok(work)
    }

    fn submit(&mut self, mut share: Share, link: &mut Link) -> BoxFuture<'static, Verdict> {
        let template = self.templates.iter().find(|(id, _)| *id == share.work.job.id);
        let block = template.map(|(_, template)| template.assemble(&share.header(), &share.work.extranonce));
        let delivery = block.map(|block| Delivery::save(&self.pool, &self.http, &block));
        // A second block at this height would only compete with the first.
        link.void_jobs();
        share.mark_sent();

        // A task of its own, so that the block outlives this connection.
        let (pool, work_wanted) = (self.pool.clone(), link.work_wanted.clone());
        let task = tokio::spawn(async move {
            let verdict = match delivery {
                Some(delivery) => delivery.deliver().await,
                None => Verdict::new(Outcome::Stale, "its template is too old"),
            };
            pool.settle(share, &verdict);
            work_wanted.notify_one();
            verdict
        });
        Box::pin(async { task.await.unwrap_or_else(|error| Verdict::new(Outcome::Lost, error.to_string())) })
    }
}
