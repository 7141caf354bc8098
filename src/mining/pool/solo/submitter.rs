//! Turns a solo find into a block and starts its delivery. This needs no live connection to the node.

use super::{block::Block, delivery, node::Node, template::BlockTemplate};
use crate::mining::{
    shares::Outcome,
    work::{Job, Share, ShareSink},
};
use futures_util::FutureExt;
use parking_lot::Mutex;
use std::{collections::VecDeque, sync::Arc};

const KEPT_TEMPLATES: usize = 4;

pub struct BlockSubmitter {
    pub node: Arc<Node>,
    recent: Mutex<RecentTemplates>,
}

#[derive(Default)]
struct RecentTemplates {
    last_job: u64,
    parent: String,
    /// Those on `parent`, by job id, the newest first.
    templates: VecDeque<(String, Arc<BlockTemplate>)>,
}

impl BlockSubmitter {
    pub fn new(node: Arc<Node>) -> Arc<Self> {
        Arc::new(Self { node, recent: Mutex::default() })
    }

    /// Returns the id for the template's job.
    pub fn keep(&self, parent: &str, template: BlockTemplate) -> String {
        let mut recent = self.recent.lock();
        let kept = if recent.parent == parent { KEPT_TEMPLATES - 1 } else { 0 };
        recent.templates.truncate(kept);
        recent.parent = parent.into();
        recent.last_job += 1;
        let id = recent.last_job.to_string();
        recent.templates.push_front((id.clone(), template.into()));
        id
    }

    fn template_of(&self, job: &Job) -> Option<Arc<BlockTemplate>> {
        self.recent.lock().templates.iter().find(|(id, _)| *id == job.id).map(|(_, template)| template.clone())
    }
}

impl ShareSink for BlockSubmitter {
    fn admits(&self, job: &Job) -> bool {
        let parent = job.template.header.previous_block_id().to_string();
        !job.generation.is_superseded()
            && self.node.awaits_block_on(&parent).is_none()
            && self.template_of(job).is_some()
    }

    /// Only one block on a parent can count. On a test network, one launch finds hundreds.
    fn is_surplus(&self, job: &Job) -> bool {
        job.generation.note_find() && !self.admits(job)
    }

    fn submit(&self, mut share: Share) {
        let work = share.work.clone();
        let block = self.template_of(&work.job).and_then(|template| {
            let bytes = template.assemble(&share.header(), &work.extranonce);
            Block::from_hex(&hex::encode(bytes), template.work_id.clone())
        });
        let Some((guard, block)) = block.and_then(|block| Some((self.node.begin_delivery(&block)?, block))) else {
            return share.settle(Outcome::Stale, Some("its template is too old".into()));
        };
        work.job.generation.supersede();
        share.mark_sent();
        self.node.runtime.spawn(delivery::deliver_found(guard, block, share).boxed());
    }

    /// The coinbase has room for more headers than any rig can hash.
    fn want_work(&self) {}
}
