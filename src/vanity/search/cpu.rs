//! The backend for the `"cpu"` device. It hashes several keys at a time, in the lanes of the CPU's vectors.

use super::{
    backend::{Backend, FIND_CAPACITY, Geometry, Hit, Launch, Report, VARIANTS, coordinates},
    field::Field,
};
use crate::{
    rig,
    simd::{
        dispatch::InstructionSet,
        hash160::{Columns, hash160},
        vector::MAX_LANES,
    },
    vanity::{address::Kind, prefix::Form},
};
use anyhow::Result;
use bitcoin::secp256k1::PublicKey;
use rayon::{ThreadPool, prelude::*};

const PAIRS: usize = 256;
const LANES_PER_THREAD: usize = 16;

#[derive(Clone, Copy, Default)]
struct Point {
    x: Field,
    y: Field,
}

impl Point {
    fn new(point: &PublicKey) -> Self {
        let [x, y] = coordinates(point).map(Field::from_le_bytes);
        Self { x, y }
    }

    /// `inverse` is 1 / (other.x - self.x). The sum's y is zero unless it is wanted.
    fn plus(self, other: Self, inverse: Field, wants_y: bool) -> Self {
        let slope = (other.y - self.y) * inverse;
        let x = slope * slope - self.x - other.x;
        Self { x, y: if wants_y { slope * (self.x - x) - self.y } else { Field::ZERO } }
    }
}

pub struct CpuBackend {
    pool: ThreadPool,
    instructions: InstructionSet,
    table: Vec<Point>,
    centres: Vec<Point>,
}

impl CpuBackend {
    pub fn new(threads: usize, niceness: i32) -> Result<Self> {
        let centres = vec![Point::default(); threads * LANES_PER_THREAD];
        let mut backend = Self {
            pool: rig::thread_pool("vanity", threads, niceness)?,
            instructions: InstructionSet::widest(),
            table: Vec::new(),
            centres,
        };
        backend.table = backend.geometry().table()?.iter().map(Point::new).collect();
        Ok(backend)
    }
}

impl Backend for CpuBackend {
    fn geometry(&self) -> Geometry {
        Geometry { pairs: PAIRS as u32, group: 1, max_lanes: self.centres.len() as u32, slots: 1 }
    }

    fn describe(&self) -> String {
        self.instructions.to_string()
    }

    fn build(&mut self, _: Form) -> Result<()> {
        Ok(())
    }

    fn set_centres(&mut self, _: usize, first: u32, centres: &[PublicKey]) -> Result<()> {
        self.centres[first as usize..].iter_mut().zip(centres).for_each(|(own, centre)| *own = Point::new(centre));
        Ok(())
    }

    /// The work is done in `finish`.
    fn start(&mut self, _: usize, _: &Launch) -> Result<()> {
        Ok(())
    }

    fn finish(&mut self, _: usize, launch: &Launch) -> Result<Report> {
        let cpu_launch = CpuLaunch { launch, table: &self.table, instructions: self.instructions };
        let lanes = self.centres[..launch.lanes as usize].par_iter_mut().enumerate();
        let reports: Vec<_> =
            self.pool.install(|| lanes.map(|(lane, centre)| cpu_launch.walk(lane as u32, centre)).collect());
        let mut report = Report::default();
        for own in reports {
            report.hits.extend(own.hits);
            report.lanes_done += own.lanes_done;
        }
        report.find_count = report.hits.len() as u32;
        report.hits.truncate(FIND_CAPACITY);
        Ok(report)
    }
}

/// One launch, as each of its threads sees it.
struct CpuLaunch<'a> {
    launch: &'a Launch,
    table: &'a [Point],
    instructions: InstructionSet,
}

impl CpuLaunch<'_> {
    fn walk(&self, lane: u32, centre: &mut Point) -> Report {
        let (mut report, mut keys) = (Report::default(), vec![Point::default(); 2 * PAIRS * VARIANTS as usize / 2]);

        let is_done = (0..self.launch.batches).all(|batch| {
            let Some(next) = self.batch(*centre, &mut keys) else { return false };
            *centre = next;
            for (chunk, first) in keys.chunks(MAX_LANES / 2).zip((2 * batch * keys.len() as u32..).step_by(MAX_LANES)) {
                report.hits.extend(self.wanted(chunk).map(|index| Hit { lane, key_index: first + index as u32 }));
            }
            true
        });
        Report { lanes_done: is_done.into(), ..report }
    }

    /// Fills `keys` with each point's three x, and returns the next centre unless a divisor is zero.
    fn batch(&self, centre: Point, keys: &mut [Point]) -> Option<Point> {
        let (wants_y, stride) = (self.launch.set.form.kind == Kind::Uncompressed, self.table[PAIRS]);
        let (mut products, mut product) = ([Field::ZERO; PAIRS], stride.x - centre.x);
        for (kept, point) in products.iter_mut().zip(self.table) {
            *kept = product;
            product = product * (point.x - centre.x);
        }
        let mut inverse = (product != Field::ZERO).then(|| product.inverse())?;
        for ((&point, product), keys) in self.table.iter().zip(products).zip(keys.chunks_mut(6)).rev() {
            let own_inverse = inverse * product;
            inverse = inverse * (point.x - centre.x);
            for (point, keys) in [point, Point { y: -point.y, ..point }].into_iter().zip(keys.chunks_mut(3)) {
                let Point { x, y } = centre.plus(point, own_inverse, wants_y);
                // The three x add up to zero.
                let next = x * Field::BETA;
                keys.copy_from_slice(&[x, next, -x - next].map(|x| Point { x, y }));
            }
        }
        Some(centre.plus(stride, inverse, true))
    }

    /// Each point stands for two keys, of which the first has an even y. Returns the indexes of the keys to report.
    fn wanted(&self, points: &[Point]) -> impl Iterator<Item = usize> {
        let digests = self.digests(points);
        (0..MAX_LANES).filter(move |&index| {
            let word = digests[0][index];
            (self.launch.set.table.may_hold(word) || word == self.launch.canary.word)
                && self.launch.wants(&bytemuck::cast(digests.map(|words| words[index].to_be_bytes())))
        })
    }

    fn digests(&self, points: &[Point]) -> Columns<5> {
        let kind = self.launch.set.form.kind;
        let (mut words, length) = ([[0; MAX_LANES]; 16], if kind == Kind::Uncompressed { 16 } else { 8 });
        let mut first_bytes = [4; MAX_LANES];
        for index in 0..MAX_LANES {
            let (Point { x, y }, is_odd) = (points[index / 2], index % 2);
            let mut write = |first: usize, number: Field| {
                (0..8)
                    .for_each(|word| words[first + 7 - word][index] = (number.0[word / 2] >> (32 * (word % 2))) as u32)
            };
            write(0, x);
            match kind {
                Kind::Uncompressed => write(8, if y.0[0] % 2 == is_odd as u64 { y } else { -y }),
                _ => first_bytes[index] = 2 + is_odd as u32,
            }
        }
        let digests = hash160(self.instructions, first_bytes, 1, &words[..length]);
        // The script is version 0, and a push of 20 bytes.
        if kind == Kind::Nested { hash160(self.instructions, [0x0014; MAX_LANES], 2, &digests) } else { digests }
    }
}
