//! Starting threads and async jobs. The work is boxed, because the machinery is compiled once for each type.

use futures_util::future::BoxFuture;
use std::{io, thread};

/// A driver's compiler runs on the caller's stack, and NVIDIA's needs more than the usual 2 MiB for some kernels.
const COMPILER_STACK_BYTES: usize = 32 << 20;

pub fn thread<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<thread::JoinHandle<T>> {
    start(thread::Builder::new(), name, Box::new(work))
}

/// A thread that may build kernels.
pub fn compiler_thread<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<thread::JoinHandle<T>> {
    start(thread::Builder::new().stack_size(COMPILER_STACK_BYTES), name, Box::new(work))
}

fn start<T: Send + 'static>(
    builder: thread::Builder,
    name: &str,
    work: Box<dyn FnOnce() -> T + Send>,
) -> io::Result<thread::JoinHandle<T>> {
    builder.name(name.into()).spawn(work)
}

pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> tokio::task::JoinHandle<()> {
    let work: BoxFuture<()> = Box::pin(work);
    tokio::spawn(work)
}
