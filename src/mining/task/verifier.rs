//! The thread that hashes every find again on the CPU before it is submitted.

use crate::{
    mining::{
        algorithm,
        pow::Target,
        shares::{Account, Outcome},
        work::{Share, Work},
    },
    status::DeviceStatus,
    util::background,
};
use std::{
    io,
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::Duration,
};

const QUEUED_FINDS: usize = 1024;
/// Where verifying is slow, the queue holds only this much work. More finds would go stale in it.
pub const MAX_BACKLOG: Duration = Duration::from_millis(250);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

pub struct Find {
    pub work: Arc<Work>,
    pub nonce: u32,
    /// The target that the device scanned for, which may be easier than the pool's.
    pub target: Target,
    pub device: Arc<DeviceStatus>,
}

/// Each task has its own verifier, so that a pool which takes no shares holds up no other task.
pub struct Verifier {
    queue: mpsc::SyncSender<Find>,
    unfinished: Arc<AtomicUsize>,
}

impl Verifier {
    pub fn start(account: Arc<Account>) -> io::Result<Self> {
        let (queue, finds) = mpsc::sync_channel(QUEUED_FINDS);
        let unfinished = Arc::<AtomicUsize>::default();
        let verifier = Self { queue, unfinished: unfinished.clone() };
        background::thread("verifier", move || {
            for find in finds {
                // A panic is logged, and its share counts itself as lost. The next find may fare better.
                let _ = panic::catch_unwind(AssertUnwindSafe(|| verify(find, &account)));
                unfinished.fetch_sub(1, SeqCst);
            }
        })?;
        Ok(verifier)
    }

    /// Blocks while the queue is full, which slows the device instead of losing finds.
    pub fn check(&self, find: Find) {
        let room = algorithm::implementation(find.work.header.algorithm()).checks_in(MAX_BACKLOG);
        while self.unfinished.load(SeqCst) as f64 > room {
            thread::sleep(POLL_INTERVAL);
        }
        self.unfinished.fetch_add(1, SeqCst);
        let _ = self.queue.send(find);
    }

    pub fn is_idle(&self) -> bool {
        self.unfinished.load(SeqCst) == 0
    }
}

fn verify(Find { work, nonce, target, device }: Find, account: &Arc<Account>) {
    let proof = work.header.with_nonce(nonce).proof();
    let (hash, job) = (proof.hash, work.job.clone());
    if hash.meets(target) && (!hash.meets(job.target) || job.sink.is_surplus(&job)) {
        return;
    }
    let is_block = hash.meets(work.header.network_target());
    let share = || Share::new(work, nonce, proof, device, account.clone());
    if !hash.meets(target) {
        return share().settle(Outcome::HardwareError, Some("the CPU's hash does not meet the target".into()));
    }
    if account.ledger.admits(&job.pool, is_block)
        && let Some(share) = share().unless_stale()
    {
        job.sink.submit(share);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        mining::{
            shares::Ledger,
            work::{Job, ShareSink},
        },
        testing::{SHA256D, job},
    };

    struct Broken(mpsc::Sender<u32>);

    impl ShareSink for Broken {
        fn submit(&self, share: Share) {
            self.0.send(share.nonce).unwrap();
            panic!("a bug");
        }

        fn want_work(&self) {}
    }

    #[test]
    fn a_panic_costs_one_find_and_not_the_verifier() {
        let account = Ledger::new(Default::default()).open_account("test");
        let verifier = Verifier::start(account.clone()).unwrap();
        let (sink, submitted) = mpsc::channel();
        let job = Job { sink: Arc::new(Broken(sink)), ..job(SHA256D, 1, Target::one_in(1), Arc::default()) };
        let work = Arc::new(Work { header: job.template.header, job: Arc::new(job), extranonce: Vec::new() });
        let device = DeviceStatus::new("cpu".into(), String::new(), None);
        for nonce in [1, 2] {
            verifier.check(Find { work: work.clone(), nonce, target: Target::one_in(1), device: device.clone() });
            assert_eq!(submitted.recv_timeout(Duration::from_secs(60)), Ok(nonce));
        }
        assert!(account.tally(None).lost > 0);
    }
}
