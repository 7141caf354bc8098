//! Fills a DAG in short slices, so that hangs and heat are noticed, and then compares a sample with the CPU.

use super::{
    dag::{Dag, ENTRY_WORDS, Layout},
    light_cache::{DAG_CACHE_ENTRIES, ITEMS_PER_ENTRY, LightCache},
    params::{self, DAG_BUFFERS},
};
use crate::{
    compute::LaunchSizer,
    mining::{
        pow::{DatasetKey, ROW_BYTES},
        search::gpu::KernelConfig,
    },
    opencl::{Arg, Buffer, Context, Event, Kernel, Queue},
    util::text,
};
use anyhow::{Result, ensure};
use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};
use tracing::info;

const SLICE_TIME: Duration = Duration::from_millis(50);
const QUEUED_SLICES: usize = 2;
const REPORT_EVERY: Duration = Duration::from_secs(2);
const RANDOM_SAMPLES: usize = 128;
/// The first entry that a 32-bit byte offset cannot reach.
const ENTRY_AT_4_GIB: u32 = ((1 << 32) / ROW_BYTES) as u32;

pub struct DagBuild {
    // First, because dropping a queue waits for the kernels that use the buffers.
    queue: Queue,
    pub dag: Dag,
    cache_buffer: Buffer<u32>,
    device: String,
    group: usize,
    sizer: LaunchSizer,
    entries_queued: u32,
    /// The slices in flight: each one's event, its number of entries, and when it was queued.
    slices: VecDeque<(Event, u32, Instant)>,
    /// When the first slice was queued, and when progress was last logged.
    times: Option<(Instant, Instant)>,
}

/// Keccak-512 needs more registers than a larger group would leave it.
pub fn group(config: &KernelConfig) -> usize {
    config.group.min(128)
}

impl DagBuild {
    pub fn new(context: &Context, dataset: DatasetKey, config: &KernelConfig) -> Result<Self> {
        let (queue, group) = (context.queue()?, group(config));
        let (dag, cache_buffer) = Dag::allocate(context, &queue, dataset, params::value(&config.own, &DAG_BUFFERS))?;
        let min_entries = (context.device.compute_units * group).div_ceil(ITEMS_PER_ENTRY as usize) as u32;
        Ok(Self {
            queue,
            dag,
            cache_buffer,
            device: context.device.id(),
            group,
            sizer: LaunchSizer::new(min_entries..=1 << 24),
            entries_queued: 0,
            slices: VecDeque::new(),
            times: None,
        })
    }

    /// Waits for one slice, with the next queued behind it. Returns whether the DAG is complete.
    pub fn advance(&mut self, kernel: &Kernel, cache: &LightCache) -> Result<bool> {
        if self.times.is_none() {
            self.queue.write(&self.cache_buffer, cache.items().as_flattened())?;
            self.times = Some((Instant::now(), Instant::now()));
            self.log_progress(&format!("is building {}", self.name()));
        }
        if self.dag.layout == Layout::OnDemand {
            self.queue.write(&self.dag.buffers[0], &cache.dag_cache)?;
            self.queue.finish()?;
            return Ok(true);
        }
        while self.slices.len() < QUEUED_SLICES && self.entries_queued < self.dag.dataset.rows {
            self.queue_slice(kernel, cache)?;
        }
        if let Some((event, entries, queued)) = self.slices.pop_front() {
            event.wait()?;
            self.sizer.finished(entries, queued, Instant::now());
        }
        if let Some((_, logged)) = self.times.as_mut().filter(|(_, logged)| logged.elapsed() >= REPORT_EVERY) {
            *logged = Instant::now();
            let done = self.entries_queued - self.slices.iter().map(|(_, entries, _)| entries).sum::<u32>();
            let percent = 100 * u64::from(done) / u64::from(self.dag.dataset.rows);
            self.log_progress(&format!("has built {percent}% of the DAG of epoch {}", self.dag.dataset.epoch));
        }
        Ok(self.slices.is_empty() && self.entries_queued == self.dag.dataset.rows)
    }

    /// The buffer that holds an entry, and the entry's index in it.
    fn locate(&self, entry: u32) -> (&Buffer<u32>, u32) {
        let entries_per_buffer = self.dag.layout.entries_per_buffer(self.dag.dataset);
        (&self.dag.buffers[(entry / entries_per_buffer) as usize], entry % entries_per_buffer)
    }

    fn queue_slice(&mut self, kernel: &Kernel, cache: &LightCache) -> Result<()> {
        let (first, dataset) = (self.entries_queued, self.dag.dataset);
        let (buffer, offset) = self.locate(first);
        let left = (dataset.rows - first).min(self.dag.layout.entries_per_buffer(dataset) - offset);
        let entries = self.sizer.size_for(SLICE_TIME).min(left);
        let [first_in_dag, first_in_buffer, count] = [first, offset, entries].map(|entries| entries * ITEMS_PER_ENTRY);
        let slice = [cache.items().len() as u32, first_in_dag, first_in_buffer, count];
        let args = [Arg::words(&slice), self.cache_buffer.arg(), buffer.arg()];
        // SAFETY: the slice ends within its buffer, and the kernel reads the cache modulo its length.
        let event = unsafe { self.queue.launch(kernel, count as usize, self.group, &args) }?;
        self.slices.push_back((event, entries, Instant::now()));
        self.entries_queued += entries;
        Ok(())
    }

    /// The entries to check. An error in the DAG cache would spoil every hash, and a wrong size would show at the ends
    /// of the buffers.
    fn samples(&self) -> impl Iterator<Item = u32> {
        let Dag { dataset, layout, .. } = self.dag;
        let starts = (0..dataset.rows).step_by(layout.entries_per_buffer(dataset) as usize).skip(1);
        let edges = starts.chain([ENTRY_AT_4_GIB, dataset.rows]).flat_map(|start| [start - 1, start]);
        let random = (0..RANDOM_SAMPLES).map(move |_| fastrand::u32(..dataset.rows));
        (0..DAG_CACHE_ENTRIES).chain(edges).chain(random).filter(move |&entry| entry < dataset.rows)
    }

    pub fn finish(self, cache: &LightCache) -> Result<Arc<Dag>> {
        if self.dag.layout == Layout::OnDemand {
            let mut dag = self.dag;
            dag.buffers.push(self.cache_buffer);
            return Ok(dag.into());
        }
        for entry in self.samples() {
            let (buffer, offset) = self.locate(entry);
            let words = offset as usize * ENTRY_WORDS..(offset as usize + 1) * ENTRY_WORDS;
            let is_right = self.queue.read_range(buffer, words)? == cache.entry(entry);
            ensure!(is_right, "row {entry} of its DAG for epoch {} differs from the CPU's", self.dag.dataset.epoch);
        }
        let seconds = self.times.map_or(0.0, |(began, _)| began.elapsed().as_secs_f64());
        self.log_progress(&format!("has built {} in {seconds:.1} s, and a sample matches the CPU", self.name()));
        Ok(self.dag.into())
    }

    fn name(&self) -> String {
        let Dag { dataset, buffers, .. } = &self.dag;
        let size = text::bytes(dataset.dag_bytes());
        let split = if buffers.len() > 1 { format!(" in {} buffers", buffers.len()) } else { String::new() };
        format!("the {} DAG of epoch {} ({size}{split})", dataset.algorithm, dataset.epoch)
    }

    /// Logs nothing for the self-test's short DAG, or for one that is not stored.
    fn log_progress(&self, message: &str) {
        let Dag { dataset, layout, .. } = self.dag;
        if layout != Layout::OnDemand && !dataset.has_dag_of(DatasetKey::trial(dataset.algorithm)) {
            info!(event = "dag", device = self.device, epoch = dataset.epoch, "{} {message}", self.device);
        }
    }
}
