//! Starting threads and async jobs. The work is boxed, because the machinery is compiled once for each type.

use futures_util::future::BoxFuture;
use std::{io, thread};

/// A driver's compiler runs on the caller's stack, and NVIDIA's needs more than the usual 2 MiB for some kernels.
const COMPILER_STACK_BYTES: usize = 32 << 20;

pub fn thread<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<thread::JoinHandle<T>> {
    let work: Box<dyn FnOnce() -> T + Send> = Box::new(work);
    thread::Builder::new().name(name.into()).spawn(work)
}

/// A thread that may build kernels.
pub fn compiler_thread<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<thread::JoinHandle<T>> {
    let work: Box<dyn FnOnce() -> T + Send> = Box::new(work);
    thread::Builder::new().name(name.into()).stack_size(COMPILER_STACK_BYTES).spawn(work)
}

pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> tokio::task::JoinHandle<()> {
    let work: BoxFuture<()> = Box::pin(work);
    tokio::spawn(work)
}
