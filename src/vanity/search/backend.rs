//! How keys are enumerated, and the interface of a device that does it. No private key passes this interface.
//!
//! A lane has a centre C. A batch visits C + T and C - T for each T of G, 3G, 5G and so on, which makes `pairs` pairs,
//! and then moves C on by 4 * `pairs` * G. Each point gives six keys: three values of x, and two signs of y.

use crate::vanity::{
    address::{Digest, Kind},
    keys::{CURVE, small_key},
    prefix::{Form, TargetSet},
};
use anyhow::Result;
use bitcoin::secp256k1::PublicKey;
use std::sync::Arc;

pub const VARIANTS: u32 = 6;
/// Further finds of a launch are counted and dropped. Any key is as good as another, so that costs only time.
pub const FIND_CAPACITY: usize = 1 << 16;

#[derive(Clone, Copy)]
pub struct Geometry {
    pub pairs: u32,
    /// A launch has a multiple of this many lanes.
    pub group: u32,
    pub max_lanes: u32,
    /// How many launches can be under way, each with lanes of its own.
    pub slots: usize,
}

impl Geometry {
    pub fn keys_per_batch(self) -> u32 {
        2 * self.pairs * VARIANTS
    }

    /// The points T, and then the point that is added to the centre after each batch.
    pub fn table(self) -> Result<Vec<PublicKey>> {
        let multiples = (0..self.pairs).map(|pair| 2 * pair + 1).chain([4 * self.pairs]);
        multiples.map(|multiple| Ok(small_key(multiple.into())?.public_key(&CURVE))).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hit {
    pub lane: u32,
    /// Among the lane's keys in the launch: by batch, pair, the sign of T, the power of beta, and the lowest bit of y.
    pub key_index: u32,
}

/// Identifies a key of the launch that the CPU has computed. The device is not told its index, so it can report the
/// canary only by reaching that key, hashing it and, for patterns, encoding its address correctly.
#[derive(Clone, Copy, PartialEq)]
pub struct Canary {
    pub word: u32,
    pub fingerprint: u32,
}

impl Canary {
    pub fn of(Form { kind, has_patterns }: Form, digest: &Digest) -> Self {
        let fingerprint = if has_patterns { fingerprint(kind, &kind.encode(digest)) } else { 0 };
        Self { word: u32::from_be_bytes(digest.as_chunks().0[0]), fingerprint }
    }
}

fn fingerprint(kind: Kind, address: &str) -> u32 {
    kind.symbols(address).fold(0, |sum, symbol| sum.wrapping_mul(59).wrapping_add(symbol as u32 + 1))
}

pub struct Launch {
    pub set: Arc<TargetSet>,
    /// The launch runs this many of the slot's lanes, from lane 0 on.
    pub lanes: u32,
    pub batches: u32,
    pub canary: Canary,
}

impl Launch {
    /// Whether the device must report a key with this digest.
    pub fn wants(&self, digest: &Digest) -> bool {
        self.set.table.holds(self.set.form.kind, digest) || Canary::of(self.set.form, digest) == self.canary
    }
}

/// A device's results for one launch.
#[derive(Default)]
pub struct Report {
    pub hits: Vec<Hit>,
    /// Includes the hits that did not fit.
    pub find_count: u32,
    /// A lane that met a zero divisor is not counted.
    pub lanes_done: u32,
}

pub trait Backend {
    fn geometry(&self) -> Geometry;
    fn describe(&self) -> String;
    fn build(&mut self, form: Form) -> Result<()>;
    /// Gives new centres to the lanes from `first` on. The slot's last launch must be over, here and in `start`.
    fn set_centres(&mut self, slot: usize, first: u32, centres: &[PublicKey]) -> Result<()>;
    fn start(&mut self, slot: usize, launch: &Launch) -> Result<()>;
    /// Waits for the launch that was started.
    fn finish(&mut self, slot: usize, launch: &Launch) -> Result<Report>;
}

/// A point's x and y, each with its least significant byte first.
pub fn coordinates(point: &PublicKey) -> [[u8; 32]; 2] {
    let bytes = point.serialize_uncompressed();
    [32, 64].map(|last| std::array::from_fn(|byte| bytes[last - byte]))
}
