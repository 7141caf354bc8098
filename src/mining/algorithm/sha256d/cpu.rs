//! SHA-256d, one nonce to a lane.

use crate::{
    mining::search::Scan,
    simd::{
        sha256::{SHA256_INITIAL_STATE, rounds},
        transpose::splat,
        vector::{MAX_LANES, Routine, Vector},
    },
};

pub struct Search<'a>(pub &'a Scan);

impl Routine for Search<'_> {
    type Output = Vec<u32>;

    #[inline(always)]
    fn run<U32: Vector<u32>, U64: Vector<u64>, const OLDER_CORE: bool>(self) -> Vec<u32> {
        search::<U32>(self.0)
    }
}

#[inline(always)]
fn search<V: Vector<u32>>(scan: &Scan) -> Vec<u32> {
    let (header, midstate, top_of_target) = (scan.header.words(), scan.header.midstate(), scan.target.words()[7]);
    let [merkle_end, time, bits] = [header[16], header[17], header[18]].map(u32::swap_bytes);
    let mut finds = Vec::new();
    for done in (0..scan.count).step_by(V::LANES) {
        let nonce = |lane: usize| (scan.first_nonce + done).wrapping_add(lane as u32);
        let mut lanes: [u32; MAX_LANES] = std::array::from_fn(|lane| nonce(lane).swap_bytes());

        let mut tail: [V; 16] = splat([merkle_end, time, bits, 0, 1 << 31, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 80 * 8]);
        tail[3] = V::load(&lanes);
        let first = rounds(splat(midstate), tail);
        let mut block: [V; 16] = splat([0, 0, 0, 0, 0, 0, 0, 0, 1 << 31, 0, 0, 0, 0, 0, 0, 32 * 8]);
        for i in 0..8 {
            block[i] = first[i].add(V::splat(midstate[i]));
        }
        // Only the top word is used, so the compiler drops the last three rounds.
        rounds(splat(SHA256_INITIAL_STATE), block)[7].add(V::splat(SHA256_INITIAL_STATE[7])).store(&mut lanes);

        for (lane, top) in lanes[..V::LANES].iter().enumerate() {
            if top.swap_bytes() <= top_of_target
                && scan.header.with_nonce(nonce(lane)).proof_of_work().meets(scan.target)
            {
                finds.push(nonce(lane));
            }
        }
    }
    finds
}
