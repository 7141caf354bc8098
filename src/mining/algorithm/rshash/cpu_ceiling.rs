//! Measures the CPU's rate of dependent random reads over the pad, with as many chains as the walk has lanes.

use super::{cpu::LANES, pad::pad, reference::PAD_MASK};
use std::{array, hint::black_box, thread, time::Instant};

const STEPS: usize = 1 << 20;

pub fn random_reads_per_second(threads: usize) -> f64 {
    let words = pad().as_chunks::<4>().0;
    let chase = || {
        let mut chains: [u32; LANES] = array::from_fn(|_| fastrand::u32(..));
        for step in 0..STEPS {
            for at in &mut chains {
                *at = at.wrapping_add(u32::from_le_bytes(words[(*at as usize & PAD_MASK) / 4]) ^ step as u32);
            }
        }
        black_box(chains);
    };
    let start = Instant::now();
    thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(chase))));
    (threads * STEPS * LANES) as f64 / start.elapsed().as_secs_f64()
}
