//! Measures what bounds RSHash: the device's rate of dependent random reads over the pad.

use super::{cpu::LANES, pad::pad, reference::PAD_MASK};
use crate::{
    mining::search::{Bound, Operation, bench::operations_per_second},
    opencl::{Arg, Caching, Context, DeviceInfo, Result, cl_file},
    platform::storage,
    rig::Device,
};
use std::{array, hint::black_box, thread, time::Instant};

const CPU_STEPS: usize = 1 << 20;

pub const BOUND: Bound = Bound {
    operation: Operation::RandomRead,
    // Reads that no cache near the core can serve: steps a, b, d and e of about 421 rounds.
    per_hash: 4.0 * 421.0,
    per_second: |device, _| match device {
        Device::Cpu { threads, .. } => Ok(Some(reads_on_cpu(*threads))),
        Device::OpenCl(info) => Ok(Some(reads_on_gpu(info)?)),
    },
};

fn reads_on_gpu(info: &DeviceInfo) -> Result<f64> {
    let context = Context::new(info, storage::cache_folder())?;
    let program = context.build(cl_file!("rshash/ceiling.cl"), &format!("-DPAD_MASK={PAD_MASK}"), Caching::OnDisk)?;
    let (kernel, pad, sink) = (program.kernel("rshash_ceiling")?, context.upload(pad())?, context.allocate::<u32>(1)?);
    let (queue, group, items) = (context.queue()?, info.max_group_size.min(128), info.compute_units * 2048);

    operations_per_second(items, |reads| {
        // SAFETY: the kernel masks its reads of the pad, and writes one word at most.
        unsafe { queue.launch(&kernel, items, group, &[Arg::words(&[reads]), pad.arg(), sink.arg()]) }?.wait()
    })
}

/// With as many chains as the walk has lanes.
fn reads_on_cpu(threads: usize) -> f64 {
    let words = pad().as_chunks::<4>().0;
    let chase = || {
        let mut chains: [u32; LANES] = array::from_fn(|_| fastrand::u32(..));
        for step in 0..CPU_STEPS {
            for at in &mut chains {
                *at = at.wrapping_add(u32::from_le_bytes(words[(*at as usize & PAD_MASK) / 4]) ^ step as u32);
            }
        }
        black_box(chains);
    };
    let start = Instant::now();
    thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(chase))));
    (threads * CPU_STEPS * LANES) as f64 / start.elapsed().as_secs_f64()
}
