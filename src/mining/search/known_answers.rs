//! Known-answer tests: scans whose finds the reference code has computed beforehand.

use super::Scan;
use crate::mining::pow::{DatasetKey, Hash, Header, Target};
use anyhow::{Result, ensure};
use parking_lot::Mutex;
use std::{
    collections::VecDeque,
    sync::{Arc, OnceLock},
};

/// Tables are cached for this many datasets, so that devices can share them.
const KEPT_DATASETS: usize = 32;
/// The nonces of a test of one end of the range. It is so short that no find may be lost in it.
const EDGE: usize = 7;

pub struct KnownAnswer {
    pub scan: Scan,
    pub(super) nonces: Vec<u32>,
    /// Where a kernel may lose finds: the one nonce that may be missing, once that is known. Such a loss always hits
    /// the same nonce, and a second one is far too unlikely.
    pub(super) excused: Option<Arc<OnceLock<u32>>>,
}

/// The hashes of consecutive nonces. Any subrange, at any target, gives a new test without more hashing.
struct Table {
    header: Header,
    first_nonce: u32,
    hashes: Vec<Hash>,
    excused: Option<Arc<OnceLock<u32>>>,
}

/// Makes known-answer tests for one dataset.
#[derive(Clone, Copy)]
pub struct KnownAnswers {
    pub dataset: DatasetKey,
    /// The nonces in each of the two tables.
    pub nonces: u32,
    pub may_lose_finds: bool,
}

impl Table {
    fn known_scan(&self, skip: usize, count: usize, target: Target) -> KnownAnswer {
        let first_nonce = self.first_nonce + skip as u32;
        let meeting = (0..count).filter(|&i| self.hashes[skip + i].meets(target));
        KnownAnswer {
            scan: Scan { header: self.header, target, first_nonce, count: count as u32 },
            nonces: meeting.map(|i| first_nonce + i as u32).collect(),
            excused: self.excused.clone().filter(|_| count > EDGE),
        }
    }
}

impl KnownAnswers {
    /// One table starts at nonce 0, and the other ends at the last nonce.
    fn tables(self) -> Arc<[Table; 2]> {
        type Shared = Arc<OnceLock<Arc<[Table; 2]>>>;
        static TABLES: Mutex<VecDeque<(DatasetKey, Shared)>> = Mutex::new(VecDeque::new());
        let mut kept = TABLES.lock();
        let known = kept.iter().position(|(dataset, _)| *dataset == self.dataset).and_then(|index| kept.remove(index));
        let shared = known.map(|(_, shared)| shared).unwrap_or_default();
        kept.truncate(KEPT_DATASETS - 1);
        kept.push_front((self.dataset, shared.clone()));
        // The lock is not held while hashing, so other datasets need not wait.
        drop(kept);
        let table = |first_nonce| {
            let header = Header::from_seed(self.dataset, fastrand::u64(..));
            let hashes = (0..self.nonces).map(|i| header.with_nonce(first_nonce + i).proof_of_work()).collect();
            Table { header, first_nonce, hashes, excused: self.may_lose_finds.then(Arc::default) }
        };
        shared.get_or_init(|| [0, self.nonces.wrapping_neg()].map(table).into()).clone()
    }

    /// Both ends of the nonce range, and a target that the first and the last nonce meet exactly.
    pub fn edges(self) -> [KnownAnswer; 4] {
        let [low, high] = &*self.tables();
        let count = low.hashes.len();
        [
            low.known_scan(0, count, Target::one_in(2)),
            high.known_scan(0, count, Target::one_in(2)),
            low.known_scan(0, EDGE, low.hashes[0].as_target()),
            high.known_scan(count - EDGE, EDGE, high.hashes[count - 1].as_target()),
        ]
    }

    /// At most `count` nonces from anywhere in the tables, at a target that about a quarter meet.
    pub fn random(self, count: u32) -> KnownAnswer {
        let table = &self.tables()[fastrand::usize(..2)];
        let count = table.hashes.len().min(count as usize);
        let skip = fastrand::usize(..=table.hashes.len() - count);
        table.known_scan(skip, count, Target::one_in(fastrand::u64(2..=6)))
    }
}

impl KnownAnswer {
    /// The finds are in rising order.
    pub fn check(&self, finds: &[u32]) -> Result<()> {
        let absent_from = |list: &[u32], others: &[u32]| {
            Vec::from_iter(others.iter().copied().filter(|n| list.binary_search(n).is_err()))
        };
        let (missed, wrong) = (absent_from(finds, &self.nonces), absent_from(&self.nonces, finds).len());
        let is_excused =
            |&nonce: &u32| self.excused.as_ref().is_some_and(|excused| *excused.get_or_init(|| nonce) == nonce);
        ensure!(
            wrong == 0 && missed.len() <= 1 && missed.iter().all(is_excused),
            "it missed {} of {} known finds and reported {wrong} wrong ones",
            missed.len(),
            self.nonces.len()
        );
        Ok(())
    }
}
