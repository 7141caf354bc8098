//! The private keys of one slot's lanes. They stay on the host, and this is the only place that holds them.
//!
//! Keys of one lane are neighbours, so that each would give away the others. Hence each lane starts from random bits of
//! its own, and [`Lanes::release`] wipes that start as it hands out one key.

use super::backend::{Geometry, Hit, VARIANTS};
use crate::{
    rig,
    vanity::{
        keys::{CURVE, endomorphism_key, fresh_key, scalar, with_stack_wiped},
        split::Owner,
    },
};
use anyhow::{Context, Result};
use bitcoin::secp256k1::{PublicKey, SecretKey};
use rayon::prelude::*;
use zeroize::{Zeroize, Zeroizing};

/// No key is zero, so this marks a lane that has no start.
const UNSEEDED: [u8; 32] = [0; 32];
/// Fewer lanes are not worth a thread.
const LANES_PER_THREAD: usize = 256;

pub struct Lanes {
    pairs: u32,
    owner: Option<Owner>,
    starts: Zeroizing<Vec<[u8; 32]>>,
    /// The batches that each lane has run since it was seeded.
    batches_done: Vec<u64>,
}

impl Lanes {
    pub fn new(geometry: Geometry, owner: Option<Owner>) -> Self {
        let count = geometry.max_lanes as usize;
        Self { pairs: geometry.pairs, owner, starts: vec![UNSEEDED; count].into(), batches_done: vec![0; count] }
    }

    /// Each of the first `count` lanes that has no start gets one. Returns those lanes, with their centres.
    pub fn reseed(&mut self, count: u32) -> Result<Vec<(u32, PublicKey)>> {
        let unseeded = Vec::from_iter((0..count).filter(|&lane| self.is_unseeded(lane)));
        with_stack_wiped(|| {
            unseeded.iter().try_for_each(|&lane| {
                self.starts[lane as usize] = fresh_key()?.secret_bytes();
                self.batches_done[lane as usize] = 0;
                anyhow::Ok(())
            })
        })?;
        let centres = |lanes: &[u32]| -> Result<Vec<_>> {
            with_stack_wiped(|| lanes.iter().map(|&lane| Ok((lane, self.centre(lane)?))).collect())
        };
        if unseeded.len() <= LANES_PER_THREAD {
            return centres(&unseeded);
        }
        // Unlike rayon's global pool, these threads end, so none stays parked with a key in its registers.
        let pool = rig::thread_pool("vanity-seed", 0, 0)?;
        Ok(pool.install(|| unseeded.par_chunks(LANES_PER_THREAD).map(centres).collect::<Result<Vec<_>>>())?.concat())
    }

    /// For the self-test, whose keys never become results: a lane that starts from this key, and its centre.
    pub fn known(geometry: Geometry, start: SecretKey) -> Result<(KnownLane, PublicKey)> {
        let mut lanes = Self::new(Geometry { max_lanes: 1, ..geometry }, None);
        lanes.starts[0] = start.secret_bytes();
        let centre = lanes.centre(0)?;
        Ok((KnownLane(lanes), centre))
    }

    pub fn is_unseeded(&self, lane: u32) -> bool {
        self.starts[lane as usize] == UNSEEDED
    }

    /// After a launch, once its hits have been dealt with.
    pub fn advance(&mut self, count: u32, batches: u32) {
        self.batches_done[..count as usize].iter_mut().for_each(|batches_done| *batches_done += u64::from(batches));
    }

    /// Call it inside `with_stack_wiped`.
    pub fn public_key(&self, hit: Hit) -> Result<PublicKey> {
        Ok(self.derive(hit)?.1)
    }

    /// The hit's key, or its partial key if there is an owner. Call it inside `with_stack_wiped`.
    pub fn release(&mut self, hit: Hit) -> Result<SecretKey> {
        let (key, _) = self.derive(hit)?;
        self.starts[hit.lane as usize].zeroize();
        Ok(key)
    }

    /// The first centre is 2 * `pairs` past the start, so that no key lies before it.
    fn centre(&self, lane: u32) -> Result<PublicKey> {
        self.point(self.key_at(lane, (2 * self.pairs).into())?, 0)
    }

    fn key_at(&self, lane: u32, offset: u128) -> Result<SecretKey> {
        let start = SecretKey::from_slice(&self.starts[lane as usize]).context("the lane has given its result")?;
        Ok(start.add_tweak(&scalar([0, offset])?)?)
    }

    fn point(&self, key: SecretKey, root: u32) -> Result<PublicKey> {
        let own = key.public_key(&CURVE);
        Ok(self.owner.map_or(Ok(own), |owner| own.combine(&owner.0[root as usize]))?)
    }

    fn derive(&self, Hit { lane, key_index }: Hit) -> Result<(SecretKey, PublicKey)> {
        let (point, root, is_odd) = (key_index / VARIANTS, key_index % VARIANTS / 2, key_index % 2 == 1);
        let (batch, pair, is_negative) = (point / 2 / self.pairs, point / 2 % self.pairs, point % 2 == 1);
        let batches = u128::from(self.batches_done[lane as usize]) + u128::from(batch);
        let (centre, offset) = ((4 * batches + 2) * u128::from(self.pairs), u128::from(2 * pair + 1));
        let key =
            endomorphism_key(self.key_at(lane, if is_negative { centre - offset } else { centre + offset })?, root)?;
        let point = self.point(key, root)?;
        let has_the_sign = (point.serialize()[0] == 3) == is_odd;
        Ok(if has_the_sign { (key, point) } else { (key.negate(), point.negate(&CURVE)) })
    }
}

/// A lane for the self-test, which gives out no private key.
pub struct KnownLane(Lanes);

impl KnownLane {
    pub fn public_key(&self, key_index: u32) -> Result<PublicKey> {
        self.0.public_key(Hit { lane: 0, key_index })
    }
}
