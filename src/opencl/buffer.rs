//! Device memory: typed buffers, and the count of what they take.
//!
//! Drivers accept more than fits and fail at a later launch, or page to the host and crawl. So reaperd
//! keeps its own count, and refuses the allocation that would not fit.

use super::{Error, Result};
use ocl::core::{self, OclPrm};
use std::{
    marker::PhantomData,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
};

/// What a buffer can hold. A kernel may read it in vectors of any width.
pub trait Element: OclPrm {
    /// The type's name in OpenCL C. Bytes have none, because a kernel may read them as any type.
    const TYPE_NAME: Option<&'static str>;
}

impl Element for u8 {
    const TYPE_NAME: Option<&'static str> = None;
}

impl Element for u32 {
    const TYPE_NAME: Option<&'static str> = Some("uint");
}

impl Element for f64 {
    const TYPE_NAME: Option<&'static str> = Some("double");
}

pub struct Buffer<T> {
    pub(super) raw: core::Mem,
    _reservation: Reservation,
    element: PhantomData<T>,
}

impl<T> Buffer<T> {
    pub(super) fn new(raw: core::Mem, reservation: Reservation) -> Self {
        Self { raw, _reservation: reservation, element: PhantomData }
    }
}

/// The bytes that one device's buffers take, in all its contexts. Clones share the count.
#[derive(Clone, Debug, Default)]
pub(super) struct MemoryCount(Arc<AtomicU64>);

pub(super) struct Reservation {
    count: MemoryCount,
    bytes: u64,
}

impl MemoryCount {
    pub fn bytes(&self) -> u64 {
        self.0.load(SeqCst)
    }

    pub fn reserve(&self, bytes: u64, usable: u64) -> Result<Reservation> {
        let add = |taken: u64| taken.checked_add(bytes).filter(|&sum| sum <= usable);
        match self.0.fetch_update(SeqCst, SeqCst, add) {
            Ok(_) => Ok(Reservation { count: self.clone(), bytes }),
            Err(taken) => Err(Error::OutOfMemory { needed: bytes, free: usable.saturating_sub(taken) }),
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.count.0.fetch_sub(self.bytes, SeqCst);
    }
}
