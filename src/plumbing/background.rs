//! Starting threads and async jobs. The work is boxed, because the machinery is compiled once for each type.

use futures_util::future::BoxFuture;
use std::{io, thread};

pub fn thread<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<thread::JoinHandle<T>> {
    let work: Box<dyn FnOnce() -> T + Send> = Box::new(work);
    thread::Builder::new().name(name.into()).spawn(work)
}

pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> tokio::task::JoinHandle<()> {
    let work: BoxFuture<()> = Box::pin(work);
    tokio::spawn(work)
}
