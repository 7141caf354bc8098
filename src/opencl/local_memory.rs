//! NVIDIA's driver reports 48 KiB of local memory for every card, but lets a kernel declare as much as the card has.

use super::{Caching, Context, Result, cl_file};

/// What NVIDIA's cards have for one work-group.
const KNOWN_KIB: [usize; 5] = [227, 163, 99, 96, 64];
const GROUP: usize = 32;

/// The KiB that a kernel can really use, if that is known to differ from what the default kernels assume.
pub fn probe_local_kib(context: &Context) -> Option<usize> {
    let info = Some(&context.device).filter(|info| info.takes_ptx)?;
    let reported = info.reported_local_memory >> 10;
    let granted = KNOWN_KIB.into_iter().filter(|&kib| kib > reported).find(|&kib| holds(context, kib).unwrap_or(false));
    Some(granted.unwrap_or(reported)).filter(|&kib| kib << 10 != info.local_memory)
}

fn holds(context: &Context, kib: usize) -> Result<bool> {
    // The driver adds a few bytes of its own.
    let words = (kib << 8) - GROUP;
    let program = context.build(cl_file!("common/local_memory.cl"), &format!("-DWORDS={words}"), Caching::Skip)?;
    let (kernel, sums, queue) = (program.kernel("fill_and_sum")?, context.allocate::<u32>(GROUP)?, context.queue()?);
    // SAFETY: each work-item writes one word of the buffer.
    unsafe { queue.launch(&kernel, GROUP, GROUP, &[sums.arg()]) }?.wait()?;
    Ok(queue.read(&sums, GROUP)?.into_iter().sum::<u32>() as usize == (0..words).sum::<usize>())
}
