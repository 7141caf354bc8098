mod butterflies;
mod fields;
mod shapes;

use super::{Arithmetic, Plan, TransformOptions, programs};
use crate::{
    opencl::{Context, Element},
    platform::storage,
    rig::params::Choices,
    testing::opencl_device,
};

fn options(arithmetic: Arithmetic) -> TransformOptions {
    TransformOptions { arithmetic, ..TransformOptions::new(&opencl_device(), &Choices::default()) }
}

/// Runs the kernel `probe` of `text` on this data, with one work-item for each of `items`.
fn run_probe<T: Element>(arithmetic: Arithmetic, text: &str, items: usize, data: &[T]) -> Vec<T> {
    let context = Context::new(&opencl_device(), storage::cache_folder()).unwrap();
    let config = Plan::new(10_007, options(arithmetic)).unwrap().config(&context.device).unwrap();
    let source = programs::common_source(&context.device, &config, programs::whole_points(arithmetic), 1);
    let kernel = source.with(&[text]).build(&context).unwrap().kernel("probe").unwrap();
    let (queue, buffer) = (context.queue().unwrap(), context.allocate(data.len()).unwrap());
    queue.write(&buffer, data).unwrap();
    // SAFETY: each probe stays within the data that its test gives it.
    unsafe { queue.launch(&kernel, items, 1, &[buffer.arg()]) }.unwrap().wait().unwrap();
    queue.read(&buffer, data.len()).unwrap()
}
