//! The search on a CPU, one nonce after another. It does only the two permutations that the walk changes.

use super::{
    kernel_constants::walk_step,
    reference::{absorbed, add_lanes, finish},
};
use crate::mining::{dialect::quantus::STEPS_PER_LEG, search::Scan};

pub fn search(scan: &Scan) -> Vec<u32> {
    let (mut finds, step) = (Vec::new(), walk_step());
    for leg in scan.split_at_multiples(STEPS_PER_LEG) {
        let mut state = absorbed(&leg.header.with_nonce(leg.first_nonce));
        for offset in 0..leg.count {
            if finish(state).0.hash.meets(scan.target) {
                finds.push(leg.first_nonce + offset);
            }
            state = add_lanes(state, &step);
        }
    }
    finds
}
