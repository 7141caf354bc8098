//! What all devices of one search share: the targets, the key writer, and the count of keys tried.

use super::{
    MEASURE,
    address::Kind,
    key_writer::{self, Found, KeyWriter, Unsaved},
    keys::CURVE,
    prefix::{Form, TargetSet, Targets},
    search::Find,
    split::Owner,
};
use crate::status::TaskStatus;
use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::Mutex;
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};
use tracing::{error, info};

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

pub struct VanityTask {
    pub(super) status: Arc<TaskStatus>,
    pub(super) owner: Option<Owner>,
    /// Stays locked while keys are written, so a slow disk or reader holds the devices back.
    results: Mutex<Results>,
    tally: Mutex<Tally>,
    target_sets: Mutex<Vec<Arc<TargetSet>>>,
    /// The results that were taken and are not written yet.
    unsaved: AtomicU64,
    unsaved_keys: Option<Arc<Unsaved>>,
    prints_keys: bool,
    /// No more results are taken.
    is_over: AtomicBool,
}

struct Results {
    targets: Targets,
    /// `None` for `--estimate`.
    writer: Option<KeyWriter>,
    failure: Option<anyhow::Error>,
}

impl VanityTask {
    /// Without a writer, the task only measures the rate: it makes no key and never ends.
    pub fn new(mut targets: Targets, owner: Option<Owner>, writer: Option<KeyWriter>) -> Arc<Self> {
        if writer.is_none() {
            targets.skip_easy_targets();
        }
        Arc::new(Self {
            status: TaskStatus::new(MEASURE.name.into(), MEASURE.name),
            owner,
            tally: Tally::new(Instant::now(), targets.open(), targets.difficulty()).into(),
            target_sets: targets.target_sets().into(),
            unsaved_keys: writer.as_ref().map(|writer| writer.unsaved.clone()),
            prints_keys: writer.as_ref().is_some_and(|writer| !writer.has_file()),
            results: Results { targets, writer, failure: None }.into(),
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
    pub fn stop_reason(&self) -> Option<&'static str> {
        (self.prints_keys && key_writer::stdout_has_no_reader()).then_some(key_writer::NO_READER)
    }

    pub(super) fn target_sets(&self) -> Vec<Arc<TargetSet>> {
        if self.is_over() { Vec::new() } else { self.target_sets.lock().clone() }
    }

    /// Takes the find's key if a prefix still needs it. Call it inside `with_stack_wiped`.
    pub(super) fn offer(&self, form: Form, find: Find) -> Result<()> {
        let results = &mut *self.results.lock();
        let Results { targets, writer: Some(writer), .. } = results else { return Ok(()) };
        let wanted = Kind::ALL.into_iter().filter(|kind| kind.hashed_as() == form.kind.hashed_as()).find_map(|kind| {
            let address = kind.encode(&find.digest);
            Some((targets.open_target_of(kind, &address)?, kind, address))
        });
        let Some((target, kind, address)) = wanted.filter(|_| !self.is_over()) else { return Ok(()) };
        let key = find.into_key()?;
        let is_right = match &self.owner {
            Some(owner) => owner.can_derive(kind, &address, &key),
            None => kind.address(&key.public_key(&CURVE)) == address,
        };
        ensure!(is_right, "a key gave two different addresses on the CPU, so this machine's memory may be faulty");
        let prefix = Some(targets.text(target));
        writer.add(&Found { prefix, kind, address: &address, key, is_partial: self.owner.is_some() })?;
        targets.count_result(target);
        self.unsaved.fetch_add(1, SeqCst);
        if writer.is_full() {
            self.deliver(results);
        }
        Ok(())
    }

    /// Counts a launch's keys, and writes its results.
    pub(super) fn finish_launch(&self, form: Form, keys: u64) {
        let mut results = self.results.lock();
        let (chance, result_count) = (results.targets.chance_in(form), self.unsaved.load(SeqCst));
        self.deliver(&mut results);
        results.targets.rebuild_stale_sets();
        *self.target_sets.lock() = results.targets.target_sets();
        let (tally, expected) = (&mut *self.tally.lock(), keys as f64 * chance);
        tally.keys += keys as f64;
        tally.counted = Instant::now();
        tally.expected += expected;
        tally.expected_since_result = if result_count > 0 { 0.0 } else { tally.expected_since_result + expected };
        (tally.open, tally.difficulty) = (results.targets.open(), results.targets.difficulty());
        self.is_over.fetch_or(tally.open == 0, SeqCst);
    }

    /// Saves the unwritten keys in the state folder, and returns a message that says where.
    fn rescue(&self) -> Result<String> {
        let path = self.unsaved_keys.as_ref().context("no key was made")?.rescue()?;
        Ok(format!("what was found is saved in {}", path.display()))
    }

    /// The error is plain text, because the command line would exit silently on a broken pipe.
    fn give_up(&self, problem: &str) -> anyhow::Error {
        let loss = |cause| format!("{cause:#}; results lost: {}", self.unsaved.load(SeqCst));
        anyhow!("{problem}; {}", self.rescue().unwrap_or_else(loss))
    }

    /// A key may have taken days, so it is rescued at the first failure. The output file is retried until a stop.
    fn deliver(&self, Results { writer, failure, .. }: &mut Results) {
        let Some(writer) = writer.as_mut().filter(|_| self.unsaved.load(SeqCst) > 0 && failure.is_none()) else {
            return;
        };
        let mut saved = writer.save();
        if let Err(problem) = &saved
            && let rescued = self.rescue()
            && (writer.has_file() || rescued.is_err())
            && !self.is_over()
        {
            let place = rescued.unwrap_or_else(|cause| format!("{cause:#}; what was found is kept in memory"));
            error!("{problem:#}; {place}, and is moved as soon as that is put right");
            while saved.is_err() && !self.is_over() {
                thread::sleep(RETRY_EVERY);
                saved = writer.save().inspect(|()| info!("the file can be written again"));
            }
        }
        *failure = saved.err().map(|problem| self.give_up(&format!("{problem:#}")));
        self.tally.lock().results += if failure.is_none() { self.unsaved.swap(0, SeqCst) } else { 0 };
        self.is_over.fetch_or(failure.is_some(), SeqCst);
    }

    /// Takes no more results, and writes those that were taken.
    pub fn close(&self, time_limit: Duration) -> Result<()> {
        self.is_over.store(true, SeqCst);
        let Some(mut results) = self.results.try_lock_for(time_limit) else {
            let is_all_written = self.unsaved_keys.as_ref().is_none_or(|keys| keys.is_empty());
            ensure!(is_all_written, self.give_up("a write of results is stuck"));
            return Ok(());
        };
        self.deliver(&mut results);
        self.tally.lock().open = results.targets.open();
        results.failure.take().map_or(Ok(()), Err)
    }
}
