//! The backend for an OpenCL device: its kernels, tables and buffers.

use super::{
    backend::{Backend, FIND_CAPACITY, Geometry, Hit, Launch, Report, coordinates},
    config::{KernelConfig, PRODUCT_BYTES},
};
use crate::{
    opencl::{Arg, Buffer, Context, Event, Kernel, Queue},
    vanity::{
        keys::CURVE,
        prefix::{Form, Pattern, TargetSet},
    },
};
use anyhow::{Context as _, Result, ensure};
use bitcoin::secp256k1::PublicKey;
use bytemuck::cast_slice;
use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

const CENTRE_BYTES: usize = 64;
const COUNTERS: usize = 2;

pub struct Kernels {
    // First, because dropping a queue waits for the kernels that use the rest.
    slots: Vec<Slot>,
    searches: BTreeMap<Form, Kernel>,
    tables: BTreeMap<Form, Tables>,
    points: Buffer<u8>,
    context: Context,
    config: KernelConfig,
}

/// Each launch in flight has its own queue, so the next one fills the device while the last groups of this one finish.
struct Slot {
    queue: Queue,
    event: Option<Event>,
    centres: Buffer<u8>,
    products: Buffer<u8>,
    report: Buffer<u32>,
}

/// A target set's table on the device: its buckets, region starts, bounds and patterns.
struct Tables {
    of: Weak<TargetSet>,
    buffers: Vec<Buffer<u8>>,
}

impl Kernels {
    pub fn new(context: Context, config: KernelConfig) -> Result<Self> {
        let geometry = config.geometry(&context.device);
        let lanes = geometry.max_lanes as usize;
        let slot = |_| {
            Ok(Slot {
                queue: context.queue()?,
                event: None,
                centres: context.allocate(lanes * CENTRE_BYTES)?,
                products: context.allocate(lanes * config.pairs * PRODUCT_BYTES)?,
                report: context.allocate(COUNTERS + 2 * FIND_CAPACITY)?,
            })
        };
        let points = geometry.table()?.into_iter().flat_map(|point| {
            let ([x, y], [_, negative_y]) = (coordinates(&point), coordinates(&point.negate(&CURVE)));
            [x, y, negative_y].concat()
        });
        Ok(Self {
            slots: (0..geometry.slots).map(slot).collect::<Result<_>>()?,
            searches: BTreeMap::new(),
            tables: BTreeMap::new(),
            points: context.upload(&Vec::from_iter(points))?,
            context,
            config,
        })
    }

    /// Uploads the set's table if it is new. A launch in flight keeps the old buffers alive.
    fn load(&mut self, slot: usize, set: &Arc<TargetSet>) -> Result<()> {
        if self.tables.get(&set.form).is_some_and(|tables| tables.of.as_ptr() == Arc::as_ptr(set)) {
            return Ok(());
        }
        let (table, queue) = (&set.table, &self.slots[slot].queue);
        // A buffer cannot be empty.
        let (region_starts, patterns) =
            (table.region_starts(), Vec::from_iter(table.patterns.iter().flat_map(Pattern::words).chain([0])));
        let mut buffers = Vec::new();
        for bytes in
            [cast_slice(&table.buckets), cast_slice(&region_starts), cast_slice(&table.bounds), cast_slice(&patterns)]
        {
            let buffer = self.context.allocate(bytes.len())?;
            queue.write(&buffer, bytes)?;
            buffers.push(buffer);
        }
        // The other slot's queue reads them too.
        queue.finish()?;
        self.tables.insert(set.form, Tables { of: Arc::downgrade(set), buffers });
        Ok(())
    }
}

impl Backend for Kernels {
    fn geometry(&self) -> Geometry {
        self.config.geometry(&self.context.device)
    }

    fn describe(&self) -> String {
        self.config.to_string()
    }

    fn build(&mut self, form: Form) -> Result<()> {
        let program = self.config.source(&self.context.device, form).build(&self.context)?;
        self.searches.insert(form, program.kernel("search")?);
        Ok(())
    }

    fn set_centres(&mut self, slot: usize, first: u32, centres: &[PublicKey]) -> Result<()> {
        let (slot, bytes) = (&self.slots[slot], Vec::from_iter(centres.iter().flat_map(coordinates)));
        Ok(slot.queue.write_at(&slot.centres, first as usize * CENTRE_BYTES, bytes.as_flattened())?)
    }

    fn start(&mut self, slot: usize, Launch { set, lanes, batches, canary }: &Launch) -> Result<()> {
        let (geometry, table) = (self.geometry(), &set.table);
        ensure!(
            *lanes <= geometry.max_lanes && lanes % geometry.group == 0 && !table.bounds.is_empty(),
            "the launch does not fit its buffers"
        );
        self.load(slot, set)?;
        let search = self.searches.get(&set.form).context("the kernel has not been built")?;
        let Slot { queue, event, centres, products, report } = &mut self.slots[slot];
        let words = [*batches, 32 - table.bucket_bits, table.patterns.len() as u32, canary.word, canary.fingerprint];
        let mut args = vec![Arg::words(&words), self.points.arg()];
        args.extend(self.tables[&set.form].buffers.iter().map(Buffer::arg));
        args.extend([centres.arg(), products.arg(), report.arg()]);
        queue.zero(report, COUNTERS)?;
        // SAFETY: the lanes were just checked against their buffers, the table indexes only itself, and finds are bounded.
        *event = Some(unsafe { queue.launch(search, *lanes as usize, self.config.group, &args) }?);
        Ok(())
    }

    fn finish(&mut self, slot: usize, _: &Launch) -> Result<Report> {
        let Slot { queue, event, report, .. } = &mut self.slots[slot];
        event.take().context("no launch was started")?.wait()?;
        let counters = queue.read(report, COUNTERS)?;
        let (find_count, lanes_done) = (counters[0], counters[1]);
        let words = queue.read(report, COUNTERS + 2 * FIND_CAPACITY.min(find_count as usize))?;
        let hits = words[COUNTERS..].as_chunks().0.iter().map(|&[lane, key_index]| Hit { lane, key_index }).collect();
        Ok(Report { hits, find_count, lanes_done })
    }
}
