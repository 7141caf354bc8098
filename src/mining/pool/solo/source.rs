//! Asks a node for templates, and watches its chain.

use super::{
    delivery::UNDECODABLE,
    node::Wait,
    submitter::BlockSubmitter,
    template::{self, BlockTemplate, Payee},
};
use crate::{
    mining::{
        algorithm,
        pool::{
            Call, Connector, FETCH_TIMEOUT, Failure, Fetched, Fetching, Http, Link, Verdict, WorkSource, poller, rpc,
            settings::Payout,
        },
        pow::{Algorithm, Header, field},
    },
    util::blocking_pool::BlockingPool,
};
use bitcoin::ScriptBuf;
use futures_util::future::BoxFuture;
use serde_json::json;
use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};
use tokio::{
    sync::broadcast,
    time::{sleep, timeout},
};

/// A full block as hex, with each transaction's details.
const MAX_TEMPLATE_BYTES: usize = 32 << 20;
/// A long poll would hold one of the node's few RPC threads, even after we have left, and a node
/// without a free thread takes no block. Asking for the tip holds one for microseconds.
const ASK_FOR_TIP_EVERY: Duration = Duration::from_millis(100);
/// How long the first template waits for the saved blocks to be listed, since one may be at the same height.
const RESUME_TIMEOUT: Duration = Duration::from_secs(1);

pub struct SoloConnector {
    pub submitter: Arc<BlockSubmitter>,
    pub payout: Payout,
}

impl Connector for SoloConnector {
    fn serve<'a>(&'a mut self, link: &'a mut Link) -> BoxFuture<'a, Result<Infallible, Failure>> {
        Box::pin(async {
            let http = Http::new(&link.pool.config);
            let payee =
                Payee { script: payout_script(&http, &self.payout.address).await?, tag: self.payout.tag.clone() };
            if let Some(theirs) = other_algorithm_of_tip(&http).await {
                link.pool.warn(&format!("its latest block was mined with {theirs}; check algorithm"));
            }
            let _ = timeout(RESUME_TIMEOUT, self.submitter.node.resumed.wait()).await;
            link.sink = self.submitter.clone();
            let client = TemplateFetcher {
                http,
                payee,
                blocking: BlockingPool::with_threads(1),
                has_getbestblockhash: true.into(),
            };
            let events = self.submitter.node.events.subscribe();
            poller::serve(Solo { client: client.into(), submitter: self.submitter.clone(), events, tip: None }, link)
                .await
        })
    }
}

/// The node validates the address, since only it knows its chain's formats.
async fn payout_script(http: &Http, address: &str) -> Result<ScriptBuf, Failure> {
    let reply = http.call(Call::new("validateaddress", json!([address]), FETCH_TIMEOUT)).await?;
    let result = reply.body.get("result");
    let script = field::bytes(&result["scriptPubKey"], "the script").ok().filter(|script| !script.is_empty());
    Err(match (reply.body.error(), script) {
        (Some(error), _) if error.is_unknown_method() => Failure::Refused(
            "it lacks validateaddress, which solo mining needs; for a getwork pool, remove payout_address".into(),
        ),
        (Some(error), _) => Failure::Broken(format!("it answered: {}", error.message)),
        _ if !result["isvalid"].is_boolean() => Failure::Broken("its answer to validateaddress lacks isvalid".into()),
        _ if result["isvalid"] == false || result["ismweb"] == true => {
            Failure::Refused(format!("payout_address {address} is not one that this node's blocks can pay"))
        }
        (None, Some(script)) => return Ok(script.into()),
        (None, None) => Failure::Refused(
            "its answer to validateaddress lacks scriptPubKey, which solo mining needs; upgrade the node".into(),
        ),
    })
}

/// A wrong algorithm would otherwise show only at the first block. Some chains take several, so it is a hint.
async fn other_algorithm_of_tip(http: &Http) -> Option<Algorithm> {
    let ask = async |method, params| http.call(Call::new(method, params, FETCH_TIMEOUT)).await.ok();
    let tip = ask("getbestblockhash", json!([])).await?.body.get("result").clone();
    let bytes =
        field::bytes(ask("getblockheader", json!([tip, false])).await?.body.get("result"), "the header").ok()?;
    let is_mined_with = |algorithm| {
        let header =
            Header::new(algorithm, &bytes).ok().filter(|header| header.network_target().expected_hashes() > 1e3);
        header.is_some_and(|header| header.proof_of_work().meets(header.network_target()))
    };
    let mut at_nodes = algorithm::all().filter(|algorithm| algorithm.dialect.getwork().is_some());
    at_nodes.find(|&algorithm| is_mined_with(algorithm)).filter(|_| !is_mined_with(http.config.algorithm))
}

struct TemplateFetcher {
    http: Arc<Http>,
    payee: Payee,
    /// Reading a large template takes too long for the runtime's thread.
    blocking: BlockingPool,
    has_getbestblockhash: AtomicBool,
}

impl TemplateFetcher {
    async fn template(self: Arc<Self>) -> Result<Fetched<BlockTemplate>, Failure> {
        let algorithm = self.http.config.algorithm;
        let rules = [&["segwit", "signet"], algorithm.template_rules].concat();
        let request = json!([{"rules": rules, "capabilities": ["coinbasevalue", "workid"]}]);
        let call =
            Call { max_reply_bytes: MAX_TEMPLATE_BYTES, ..Call::new("getblocktemplate", request, FETCH_TIMEOUT) };
        let (reply, payee) = (self.http.exchange(call).await?, self.payee.clone());
        self.run_blocking(move || template::read(reply, algorithm, &payee)).await?
    }

    /// Shows the node a block without its proof of work (BIP 23). That catches any chain rule that we do not know.
    async fn proposed_template(self: Arc<Self>) -> Result<Fetched<BlockTemplate>, Failure> {
        let work = self.clone().template().await?;
        if !work.extra.takes_proposals {
            return Ok(work);
        }
        let proposing = self.run_blocking(move || {
            let (header, extranonce) = work.template.build(0, work.template.header.time());
            let mut proposal = json!({"mode": "proposal"});
            proposal["data"] = hex::encode(work.extra.assemble(&header, &extranonce)).into();
            if let Some(work_id) = &work.extra.work_id {
                proposal["workid"] = work_id.as_str().into();
            }
            (work, Call::new("getblocktemplate", vec![proposal].into(), FETCH_TIMEOUT))
        });
        let (work, call) = proposing.await?;
        let objection = self.http.call(call).await.ok().and_then(|reply| match reply.body.error() {
            Some(error) => (error.code == Some(UNDECODABLE)).then_some(error.message),
            None => reply.body.get("result").as_str().map(str::to_owned),
        });
        match objection.filter(|reason| !rpc::mentions(reason, &["inconclusive", "duplicate", "stale", "prev"])) {
            Some(reason) => Err(Failure::Refused(format!(
                "it would refuse our blocks ({reason}); its chain has a rule that reaperd does not know"
            ))),
            None => Ok(work),
        }
    }

    async fn template_after(self: Arc<Self>, tip: String) -> Result<Fetched<BlockTemplate>, Failure> {
        loop {
            sleep(ASK_FOR_TIP_EVERY).await;
            let reply = self.http.call(Call::new("getbestblockhash", json!([]), FETCH_TIMEOUT)).await?;
            match (reply.body.error(), reply.body.get("result").as_str()) {
                (Some(error), _) if error.is_unknown_method() => {
                    self.has_getbestblockhash.store(false, Relaxed);
                    return Err(Failure::Refused(
                        "it lacks getbestblockhash, so they are noticed up to 2 s late".into(),
                    ));
                }
                (Some(error), _) => return Err(Failure::Broken(format!("it answered: {}", error.message))),
                (None, Some(latest)) if latest.eq_ignore_ascii_case(&tip) => {}
                (None, _) => return self.template().await,
            }
        }
    }

    async fn run_blocking<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T, Failure> {
        let failed = |error| Failure::Broken(format!("reading its template failed: {error}"));
        self.blocking.run(6 * FETCH_TIMEOUT, work).await.map_err(failed)
    }
}

struct Solo {
    client: Arc<TemplateFetcher>,
    submitter: Arc<BlockSubmitter>,
    events: broadcast::Receiver<Option<Verdict>>,
    tip: Option<String>,
}

impl WorkSource for Solo {
    type Extra = BlockTemplate;
    const WATCH_NAME: &str = "watching for new blocks";

    fn fetch(&self) -> Fetching<BlockTemplate> {
        match self.tip {
            None => Box::pin(self.client.clone().proposed_template()),
            Some(_) => Box::pin(self.client.clone().template()),
        }
    }

    fn watch(&self) -> Option<Fetching<BlockTemplate>> {
        let tip = self.tip.clone().filter(|_| self.client.has_getbestblockhash.load(Relaxed))?;
        Some(Box::pin(self.client.clone().template_after(tip)))
    }

    fn adopt(&mut self, work: Fetched<BlockTemplate>, link: &mut Link) {
        let tip = self.tip.insert(work.template.header.previous_block_id().to_string());
        match self.submitter.node.reason_to_wait(tip) {
            None => link.publish(self.submitter.keep(tip, work.extra), work.template, work.target, Instant::now()),
            Some(Wait::ForVerdict) => {}
            Some(Wait::ForNode(reason)) => link.suspend(reason),
        }
    }

    async fn next_verdict(&mut self, link: &mut Link) -> Verdict {
        loop {
            let events = self.events.recv().await;
            link.work_wanted.notify_one();
            // A node that is too stalled to take a block gives no template either.
            if let Some(Wait::ForNode(reason)) =
                self.tip.as_ref().and_then(|tip| self.submitter.node.reason_to_wait(tip))
            {
                link.suspend(reason);
            }
            if let Ok(Some(verdict)) = events {
                return verdict;
            }
        }
    }
}
