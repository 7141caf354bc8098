//! Scans whose answers the plain CPU code has worked out beforehand.

use super::{Recipe, Scan};
use crate::mining::pow::{Algorithm, Hash, Header, Target};
use anyhow::{Result, bail};
use parking_lot::Mutex;
use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

pub struct KnownAnswer {
    pub scan: Scan,
    nonces: Vec<u32>,
}

/// The hashes of consecutive nonces. Any part of it, at any target, is a new question for free.
struct Table {
    header: Header,
    first_nonce: u32,
    hashes: Vec<Hash>,
}

/// One table starts at nonce 0, and the other ends at the last nonce.
fn tables(recipe: &Recipe) -> Arc<[Table; 2]> {
    type Shared = Arc<OnceLock<Arc<[Table; 2]>>>;
    static TABLES: Mutex<BTreeMap<Algorithm, Shared>> = Mutex::new(BTreeMap::new());
    let &Recipe { algorithm, known_nonces: count, .. } = recipe;
    // The lock is not held while hashing, so no other algorithm waits.
    let shared = TABLES.lock().entry(algorithm).or_default().clone();
    let tables = shared.get_or_init(|| {
        [0, count.wrapping_neg()]
            .map(|first_nonce| {
                let header = Header::from_seed(algorithm, fastrand::u64(..));
                let hashes = (0..count).map(|i| header.with_nonce(first_nonce + i).proof_of_work()).collect();
                Table { header, first_nonce, hashes }
            })
            .into()
    });
    tables.clone()
}

impl Table {
    fn question(&self, skip: usize, count: usize, target: Target) -> KnownAnswer {
        let first_nonce = self.first_nonce + skip as u32;
        let meeting = (0..count).filter(|&i| self.hashes[skip + i].meets(target));
        KnownAnswer {
            scan: Scan { header: self.header, target, first_nonce, count: count as u32 },
            nonces: meeting.map(|i| first_nonce + i as u32).collect(),
        }
    }
}

impl KnownAnswer {
    /// Both ends of the nonce range, and a target that the first and the last nonce meet exactly.
    pub fn edges(recipe: &Recipe) -> [Self; 4] {
        let [low, high] = &*tables(recipe);
        let count = low.hashes.len();
        [
            low.question(0, count, Target::one_in(2)),
            high.question(0, count, Target::one_in(2)),
            low.question(0, 7, low.hashes[0].as_target()),
            high.question(count - 7, 7, high.hashes[count - 1].as_target()),
        ]
    }

    /// At most `count` nonces from anywhere in the tables, at a target that about a quarter meet.
    pub fn random(recipe: &Recipe, count: u32) -> Self {
        let table = &tables(recipe)[fastrand::usize(..2)];
        let count = table.hashes.len().min(count as usize);
        let skip = fastrand::usize(..=table.hashes.len() - count);
        table.question(skip, count, Target::one_in(fastrand::u64(2..=6)))
    }

    pub fn check(&self, finds: &[u32]) -> Result<()> {
        compare(finds, &self.nonces)
    }
}

/// Both lists are in rising order.
pub fn compare(finds: &[u32], expected: &[u32]) -> Result<()> {
    let absent_from = |list: &[u32], others: &[u32]| others.iter().filter(|n| list.binary_search(n).is_err()).count();
    match (absent_from(finds, expected), absent_from(expected, finds)) {
        (0, 0) => Ok(()),
        (missed, wrong) => {
            bail!("it missed {missed} of {} known finds and reported {wrong} wrong ones", expected.len())
        }
    }
}
