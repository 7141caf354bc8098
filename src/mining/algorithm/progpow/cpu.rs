//! The search on a CPU. It has no DAG and waits for memory, so it hashes one nonce after another.

use super::reference::{Padding, hash};
use crate::{
    mining::search::Scan,
    simd::vector::{Routine, Vector},
};

pub struct Search<'a>(pub &'a Scan, pub &'a Padding);

impl Routine for Search<'_> {
    type Output = Vec<u32>;

    #[inline(always)]
    fn run<U32: Vector<u32>, U64: Vector<u64>, const OLDER_CORE: bool>(self) -> Vec<u32> {
        let (Self(scan, padding), mut finds) = (self, Vec::new());
        for nonce in (0..scan.count).map(|offset| scan.first_nonce + offset) {
            if hash(&scan.header.with_nonce(nonce), padding).hash.meets(scan.target) {
                finds.push(nonce);
            }
        }
        finds
    }
}
