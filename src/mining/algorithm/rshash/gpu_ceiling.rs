//! Measures what bounds RSHash: the device's rate of dependent random reads over the pad.

use super::{pad::pad, reference::PAD_MASK};
use crate::{
    mining::search::gpu::source::cl_file,
    opencl::{Arg, Caching, Context, DeviceInfo, Result},
    plumbing::storage,
};
use std::time::{Duration, Instant};

/// Long enough that the delay in noticing a launch's end does not count.
const LONG_ENOUGH: Duration = Duration::from_millis(150);

pub fn random_reads_per_second(info: &DeviceInfo) -> Result<f64> {
    let context = Context::new(info, storage::cache_folder())?;
    let program = context.build(cl_file!("rshash/ceiling.cl"), &format!("-DPAD_MASK={PAD_MASK}"), Caching::OnDisk)?;
    let (kernel, pad, sink) = (program.kernel("rshash_ceiling")?, context.upload(pad())?, context.allocate::<u32>(1)?);
    let (queue, group, items) = (context.queue()?, info.max_group_size.min(128), info.compute_units * 2048);

    let (mut reads, mut rates) = (64u32, Vec::new());
    while rates.len() < 3 {
        let start = Instant::now();
        // SAFETY: the kernel masks its reads of the pad, and writes one word at most.
        unsafe { queue.launch(&kernel, items, group, &[Arg::words(&[reads]), pad.arg(), sink.arg()]) }?.wait()?;
        match (start.elapsed(), reads.checked_mul(2)) {
            (took, Some(more)) if took < LONG_ENOUGH => reads = more,
            (took, _) => rates.push(items as f64 * f64::from(reads) / took.as_secs_f64()),
        }
    }
    Ok(rates.into_iter().fold(0.0, f64::max))
}
