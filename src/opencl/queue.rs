//! Launching kernels, and waiting for them without spinning.

use super::{Arg, Buffer, Call, Error, Kernel, Result, buffer::Element, error::During};
use ocl::core::{self, ffi};
use std::{ops::Range, ptr, thread, time::Duration};

const POLL_INTERVAL: Duration = Duration::from_millis(2);
const NO_WAIT_LIST: Option<&core::Event> = None;
const NO_EVENT: Option<&mut core::Event> = None;

pub struct Queue(pub(super) core::CommandQueue);
pub struct Event(core::Event);

impl Queue {
    /// Queues at least `items` work-items, in whole groups. They may wait for the next [`Self::launch`],
    /// so that a long run of small kernels costs one flush and one event.
    ///
    /// # Safety
    ///
    /// Every work-item, the extra ones too, must stay within the buffers. Some drivers run kernels in this
    /// process's own memory.
    pub unsafe fn enqueue(&self, kernel: &Kernel, items: usize, group: usize, args: &[Arg]) -> Result<()> {
        kernel.set_args(args)?;
        // SAFETY: the caller's promise is the same.
        unsafe { self.enqueue_range(kernel, 0..items, group, None) }
    }

    /// As [`Self::enqueue`], without the time that it takes to set arguments, and with `times` the call's work-items.
    ///
    /// # Safety
    ///
    /// As for [`Self::enqueue`], and the call's buffers must still exist.
    pub unsafe fn enqueue_call(&self, call: &Call, times: usize) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.enqueue_range(&call.kernel, 0..times * call.items, call.group, None) }
    }

    /// # Safety
    ///
    /// As for [`Self::enqueue_call`].
    pub unsafe fn launch_call(&self, call: &Call, times: usize) -> Result<Event> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.send(&call.kernel, 0..times * call.items, call.group) }
    }

    /// Queues a kernel and sends the whole queue to the device. The event ends after all of it.
    ///
    /// # Safety
    ///
    /// As for [`Self::enqueue`].
    pub unsafe fn launch(&self, kernel: &Kernel, items: usize, group: usize, args: &[Arg]) -> Result<Event> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.launch_range(kernel, 0..items, group, args) }
    }

    /// # Safety
    ///
    /// As for [`Self::enqueue`].
    pub unsafe fn launch_range(&self, kernel: &Kernel, ids: Range<usize>, group: usize, args: &[Arg]) -> Result<Event> {
        kernel.set_args(args)?;
        // SAFETY: the caller's promise is the same.
        unsafe { self.send(kernel, ids, group) }
    }

    unsafe fn send(&self, kernel: &Kernel, ids: Range<usize>, group: usize) -> Result<Event> {
        let mut event = core::Event::null();
        // SAFETY: the caller's promise is the same.
        unsafe { self.enqueue_range(kernel, ids, group, Some(&mut event)) }?;
        core::flush(&self.0).during("clFlush")?;
        Ok(Event(event))
    }

    unsafe fn enqueue_range(
        &self,
        kernel: &Kernel,
        ids: Range<usize>,
        group: usize,
        event: Option<&mut core::Event>,
    ) -> Result<()> {
        let offset = (ids.start > 0).then_some([ids.start, 0, 0]);
        let global = [ids.len().next_multiple_of(group), 1, 1];
        // SAFETY: the caller vouches for the kernel, and the driver keeps its buffers alive.
        unsafe {
            core::enqueue_kernel(&self.0, &kernel.raw, 1, offset, &global, Some([group, 1, 1]), NO_WAIT_LIST, event)
        }
        .during("clEnqueueNDRangeKernel")
    }

    /// Clears the buffer's first `elements`.
    pub fn zero<T: Element>(&self, buffer: &Buffer<T>, elements: usize) -> Result<()> {
        core::enqueue_fill_buffer(&self.0, &buffer.raw, T::default(), 0, elements, NO_WAIT_LIST, NO_EVENT, None)
            .during("clEnqueueFillBuffer")
    }

    /// Sets the buffer's first elements. The device may get them at any time until [`Self::finish`] returns.
    pub fn write<T: Element>(&self, buffer: &Buffer<T>, data: &[T]) -> Result<()> {
        self.write_at(buffer, 0, data)
    }

    pub fn write_at<T: Element>(&self, buffer: &Buffer<T>, first: usize, data: &[T]) -> Result<()> {
        // SAFETY: the write is blocking, so the driver is done with the data on return.
        unsafe { core::enqueue_write_buffer(&self.0, &buffer.raw, true, first, data, NO_WAIT_LIST, NO_EVENT) }
            .during("clEnqueueWriteBuffer")
    }

    /// Blocks, and NVIDIA's driver spins meanwhile: wait for the kernel's event first.
    pub fn read<T: Element>(&self, buffer: &Buffer<T>, elements: usize) -> Result<Vec<T>> {
        self.read_range(buffer, 0..elements)
    }

    pub fn read_range<T: Element>(&self, buffer: &Buffer<T>, elements: Range<usize>) -> Result<Vec<T>> {
        let mut data = vec![T::default(); elements.len()];
        // SAFETY: the read is blocking, so the driver is done with `data` on return.
        unsafe {
            core::enqueue_read_buffer(&self.0, &buffer.raw, true, elements.start, &mut data, NO_WAIT_LIST, NO_EVENT)
        }
        .during("clEnqueueReadBuffer")?;
        Ok(data)
    }

    /// Blocks until every command so far is complete.
    pub fn finish(&self) -> Result<()> {
        core::finish(&self.0).during("clFinish")
    }
}

impl Drop for Queue {
    /// PoCL crashes when a program is released while one of its kernels is still queued.
    fn drop(&mut self) {
        let _ = self.finish();
    }
}

impl Event {
    pub fn wait(&self) -> Result<()> {
        self.watch(|| Ok(()))
    }

    /// Polls the event, and calls `meanwhile` between polls, because NVIDIA's own wait keeps a core busy.
    pub fn watch(&self, mut meanwhile: impl FnMut() -> Result<()>) -> Result<()> {
        while !self.is_complete()? {
            meanwhile()?;
            thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    /// Bypasses `ocl`, which hides the error code of a kernel that was aborted.
    pub fn is_complete(&self) -> Result<bool> {
        let (query, mut status) = (ffi::CL_EVENT_COMMAND_EXECUTION_STATUS, 0i32);
        // SAFETY: the event is live, and `status` has the size that is given.
        unsafe { ffi::clGetEventInfo(*self.0.as_ptr_ref(), query, 4, (&raw mut status).cast(), ptr::null_mut()) }
            .during("clGetEventInfo")?;
        if status < 0 { Err(Error::from_code("the kernel", status)) } else { Ok(status == ffi::CL_COMPLETE) }
    }
}
