//! Measures what bounds Quantus on a GPU: its rate of products of two 32-bit words.

use crate::{
    mining::search::{Bound, Operation, bench::operations_per_second},
    opencl::{Arg, Caching, Context, DeviceInfo, Result, cl_file},
    platform::storage,
};

const CHAINS: usize = 8;

pub const BOUND: Bound = Bound {
    operation: Operation::WideProduct,
    // 226 seventh powers of 14 products each, and 44 partial rounds of 12 lanes with 4 each.
    per_hash: 226.0 * 14.0 + 44.0 * 12.0 * 4.0,
    per_second: |device, _| Ok(device.opencl().filter(|info| info.is_gpu).map(products_per_second).transpose()?),
};

fn products_per_second(info: &DeviceInfo) -> Result<f64> {
    let context = Context::new(info, storage::cache_folder())?;
    let options = format!("-DCHAINS={CHAINS} -DNVIDIA_PTX={}", u8::from(info.takes_ptx));
    let program = context.build(cl_file!("quantus/ceiling.cl"), &options, Caching::OnDisk)?;
    let (kernel, sink) = (program.kernel("quantus_ceiling")?, context.allocate::<u32>(1)?);
    let (queue, group, items) = (context.queue()?, info.max_group_size.min(256), info.compute_units * 16_384);
    operations_per_second(items * CHAINS, |steps| {
        // SAFETY: the kernel writes one word at most.
        unsafe { queue.launch(&kernel, items, group, &[Arg::words(&[steps]), sink.arg()]) }?.wait()
    })
}
