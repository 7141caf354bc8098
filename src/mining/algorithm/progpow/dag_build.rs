//! Fills a DAG, logs its progress, and then compares a sample with the CPU.

use super::{
    dag::{Dag, Layout},
    light_cache::{DAG_CACHE_ENTRIES, ITEMS_PER_ENTRY, LightCache},
    params::{self, DAG_BUFFERS},
};
use crate::{
    mining::{
        pow::DatasetKey,
        search::gpu::{KernelConfig, Slice, SlicedBuild},
    },
    opencl::{Arg, Buffer, Context, Kernel},
    util::text,
};
use anyhow::{Result, bail};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use tracing::info;

const REPORT_EVERY: Duration = Duration::from_secs(2);

pub struct DagBuild {
    // First, because dropping a queue waits for the kernels that use the buffers.
    slices: SlicedBuild,
    pub dag: Dag,
    cache_buffer: Buffer<u32>,
    device: String,
    group: usize,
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
            slices: SlicedBuild::new(queue, min_entries),
            dag,
            cache_buffer,
            device: context.device.id(),
            group,
            times: None,
        })
    }

    /// Waits for one slice, with the next queued behind it. Returns whether the DAG is complete.
    pub fn advance(&mut self, kernel: &Kernel, cache: &LightCache) -> Result<bool> {
        if self.times.is_none() {
            self.slices.queue.write(&self.cache_buffer, cache.items().as_flattened())?;
            self.times = Some((Instant::now(), Instant::now()));
            self.log_progress(&format!("is building {}", self.name()));
        }
        if self.dag.layout == Layout::OnDemand {
            self.slices.queue.write(&self.dag.entries.buffers[0], &cache.dag_cache)?;
            self.slices.queue.finish()?;
            return Ok(true);
        }
        let is_done =
            self.slices.advance(&self.dag.entries, |queue, Slice { first_row, buffer, first_in_buffer, rows }| {
                let [first_in_dag, first_in_buffer, count] =
                    [first_row, first_in_buffer, rows].map(|entries| entries * ITEMS_PER_ENTRY);
                let slice = [cache.items().len() as u32, first_in_dag, first_in_buffer, count];
                let args = [Arg::words(&slice), self.cache_buffer.arg(), buffer.arg()];
                // SAFETY: the slice ends within its buffer, and the kernel reads the cache modulo its length.
                unsafe { queue.launch(kernel, count as usize, self.group, &args) }
            })?;
        if let Some((_, logged)) = self.times.as_mut().filter(|(_, logged)| logged.elapsed() >= REPORT_EVERY) {
            *logged = Instant::now();
            let percent = 100 * u64::from(self.slices.rows_done()) / u64::from(self.dag.dataset.rows);
            self.log_progress(&format!("has built {percent}% of the DAG of epoch {}", self.dag.dataset.epoch));
        }
        Ok(is_done)
    }

    pub fn finish(self, cache: &LightCache) -> Result<Arc<Dag>> {
        if self.dag.layout == Layout::OnDemand {
            return Ok(Dag { light_cache: Some(self.cache_buffer), ..self.dag }.into());
        }
        // An error in the DAG cache would spoil every hash, so all of it is checked.
        let wrong =
            self.dag.entries.find_wrong_row(&self.slices.queue, DAG_CACHE_ENTRIES, |entry| cache.entry(entry))?;
        if let Some(entry) = wrong {
            bail!("row {entry} of its DAG for epoch {} differs from the CPU's", self.dag.dataset.epoch);
        }
        let seconds = self.times.map_or(0.0, |(began, _)| began.elapsed().as_secs_f64());
        self.log_progress(&format!("has built {} in {seconds:.1} s, and a sample matches the CPU", self.name()));
        Ok(self.dag.into())
    }

    fn name(&self) -> String {
        let Dag { dataset, entries, .. } = &self.dag;
        let (size, split) = (text::bytes(dataset.dag_bytes()), entries.describe_split());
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
