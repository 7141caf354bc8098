//! What all devices of one search share: the goals, the outlet, and the count of what has been tried.

use super::MEASURE;
use super::address::Kind;
use super::key_writer::Found;
use super::key_writer::Outlet;
use super::key_writer::Unsaved;
use super::key_writer::{self};
use super::keys::CURVE;
use super::prefix::Form;
use super::prefix::Goals;
use super::prefix::Sweep;
use super::search::Find;
use super::split::Owner;
use crate::status::TaskStatus;
use anyhow::Context;
use anyhow::Result;
use anyhow::anyhow;
use anyhow::ensure;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;
use std::time::Instant;
use tracing::error;
use tracing::info;

const RETRY_EVERY: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub struct Tally {
    pub keys: f64,
    /// When the last of those keys were counted.
    pub counted: Instant,
    pub results: u64,
    /// The results that chance gives on average for all those keys, and for those since the last result.
    pub expected: f64,
    pub expected_since_result: f64,
    /// The prefixes that lack a result.
    pub open: usize,
    /// How many keys the next result takes on average.
    pub difficulty: f64,
}

impl Tally {
    pub(super) fn new(now: Instant, open: usize, difficulty: f64) -> Self {
        Self { keys: 0.0, counted: now, results: 0, expected: 0.0, expected_since_result: 0.0, open, difficulty }
    }
}

pub struct Hunt {
    pub(super) status: Arc<TaskStatus>,
    pub(super) owner: Option<Owner>,
    /// It stays locked while the outlet writes, so a slow disk or reader holds the devices back.
    ledger: Mutex<Ledger>,
    tally: Mutex<Tally>,
    sweeps: Mutex<Vec<Arc<Sweep>>>,
    /// The results that were taken and are not written yet.
    unsaved: AtomicU64,
    unsaved_keys: Option<Arc<Unsaved>>,
    prints_keys: bool,
    /// No more results are taken.
    is_over: AtomicBool,
}

struct Ledger {
    goals: Goals,
    /// A rehearsal has none.
    outlet: Option<Outlet>,
    failure: Option<anyhow::Error>,
}

impl Hunt {
    /// Without an outlet it is a rehearsal, which makes no key and never ends.
    pub fn new(mut goals: Goals, owner: Option<Owner>, outlet: Option<Outlet>) -> Arc<Self> {
        if outlet.is_none() {
            goals.skip_the_easy();
        }
        Arc::new(Self {
            status: TaskStatus::new(MEASURE.name.into(), MEASURE.name),
            owner,
            tally: Tally::new(Instant::now(), goals.open(), goals.difficulty()).into(),
            sweeps: goals.sweeps().into(),
            unsaved_keys: outlet.as_ref().map(|outlet| outlet.unsaved.clone()),
            prints_keys: outlet.as_ref().is_some_and(|outlet| !outlet.has_file()),
            ledger: Ledger { goals, outlet, failure: None }.into(),
            unsaved: 0.into(),
            is_over: false.into(),
        })
    }

    pub fn tally(&self) -> Tally {
        *self.tally.lock()
    }

    pub fn is_over(&self) -> bool {
        self.is_over.load(SeqCst)
    }

    /// Why no further key could be delivered.
    pub fn obstacle(&self) -> Option<&'static str> {
        (self.prints_keys && key_writer::stdout_has_no_reader()).then_some(key_writer::NO_READER)
    }

    pub(super) fn sweeps(&self) -> Vec<Arc<Sweep>> {
        if self.is_over() { Vec::new() } else { self.sweeps.lock().clone() }
    }

    /// Takes the find's key if a prefix lacks it. Call it inside `leaving_no_trace`.
    pub(super) fn offer(&self, form: Form, find: Find) -> Result<()> {
        let ledger = &mut *self.ledger.lock();
        let Ledger { goals, outlet: Some(outlet), .. } = ledger else { return Ok(()) };
        let wanted = Kind::ALL.into_iter().filter(|kind| kind.hashed_as() == form.kind.hashed_as()).find_map(|kind| {
            let address = kind.spell(&find.digest);
            Some((goals.wanting(kind, &address)?, kind, address))
        });
        let Some((goal, kind, address)) = wanted.filter(|_| !self.is_over()) else { return Ok(()) };
        let key = find.into_key()?;
        let is_right = match &self.owner {
            Some(owner) => owner.will_reach(kind, &address, &key),
            None => kind.address(&key.public_key(&CURVE)) == address,
        };
        ensure!(is_right, "a key gave two different addresses on the CPU, so this machine's memory may be faulty");
        let prefix = Some(goals.text(goal));
        outlet.add(&Found { prefix, kind, address: &address, key, is_partial: self.owner.is_some() })?;
        goals.count_result(goal);
        self.unsaved.fetch_add(1, SeqCst);
        if outlet.is_full() {
            self.deliver(ledger);
        }
        Ok(())
    }

    /// Counts a launch's keys, and writes its results.
    pub(super) fn settle(&self, form: Form, keys: u64) {
        let mut ledger = self.ledger.lock();
        let (chance, results) = (ledger.goals.chance_in(form), self.unsaved.load(SeqCst));
        self.deliver(&mut ledger);
        ledger.goals.tidy();
        *self.sweeps.lock() = ledger.goals.sweeps();
        let (tally, expected) = (&mut *self.tally.lock(), keys as f64 * chance);
        tally.keys += keys as f64;
        tally.counted = Instant::now();
        tally.expected += expected;
        tally.expected_since_result = if results > 0 { 0.0 } else { tally.expected_since_result + expected };
        (tally.open, tally.difficulty) = (ledger.goals.open(), ledger.goals.difficulty());
        self.is_over.fetch_or(tally.open == 0, SeqCst);
    }

    /// Saves the keys that cannot be written somewhere else, and says where they are.
    fn rescue(&self) -> Result<String> {
        let path = self.unsaved_keys.as_ref().context("no key was made")?.rescue()?;
        Ok(format!("what was found is saved in {}", path.display()))
    }

    /// As text, because the command line would keep quiet about a broken pipe.
    fn give_up(&self, problem: &str) -> anyhow::Error {
        let loss = |cause| format!("{cause:#}; results lost: {}", self.unsaved.load(SeqCst));
        anyhow!("{problem}; {}", self.rescue().unwrap_or_else(loss))
    }

    /// A key may have taken days, so it is rescued at the first failure. Its own file is tried again until a stop.
    fn deliver(&self, Ledger { outlet, failure, .. }: &mut Ledger) {
        let Some(outlet) = outlet.as_mut().filter(|_| self.unsaved.load(SeqCst) > 0 && failure.is_none()) else {
            return;
        };
        let mut saved = outlet.save();
        if let Err(problem) = &saved
            && let rescued = self.rescue()
            && (outlet.has_file() || rescued.is_err())
            && !self.is_over()
        {
            let place = rescued.unwrap_or_else(|cause| format!("{cause:#}; what was found is kept in memory"));
            error!("{problem:#}; {place}, and is moved as soon as that is put right");
            while saved.is_err() && !self.is_over() {
                thread::sleep(RETRY_EVERY);
                saved = outlet.save().inspect(|()| info!("the file can be written again"));
            }
        }
        *failure = saved.err().map(|problem| self.give_up(&format!("{problem:#}")));
        self.tally.lock().results += if failure.is_none() { self.unsaved.swap(0, SeqCst) } else { 0 };
        self.is_over.fetch_or(failure.is_some(), SeqCst);
    }

    /// Takes no more results, and writes those that were taken.
    pub fn close(&self, time_limit: Duration) -> Result<()> {
        self.is_over.store(true, SeqCst);
        let Some(mut ledger) = self.ledger.try_lock_for(time_limit) else {
            ensure!(
                self.unsaved_keys.as_ref().is_none_or(|keys| keys.is_empty()),
                self.give_up("a write of results is stuck")
            );
            return Ok(());
        };
        self.deliver(&mut ledger);
        self.tally.lock().open = ledger.goals.open();
        ledger.failure.take().map_or(Ok(()), Err)
    }
}
