//! Measures what bounds ProgPoW on a GPU: the rate at which it reads random entries of a DAG of this size.

use super::{dag::Dag, reference::ROUNDS};
use crate::{
    mining::{
        pow::DatasetKey,
        search::{Bound, Operation},
    },
    opencl::{Context, DeviceInfo},
    platform::storage,
};
use anyhow::Result;

pub const BOUND: Bound = Bound {
    operation: Operation::RandomRead,
    per_hash: ROUNDS as f64,
    per_second: |device, dataset| {
        device.opencl().filter(|info| info.is_gpu).map(|info| entries_per_second(info, dataset)).transpose()
    },
};

fn entries_per_second(info: &DeviceInfo, dataset: DatasetKey) -> Result<f64> {
    let context = Context::new(info, storage::cache_folder())?;
    let queue = context.queue()?;
    let (dag, _) = Dag::allocate(&context, &queue, dataset, 1)?;
    Ok(dag.entries.rows_read_per_second(&context, &queue)?)
}
