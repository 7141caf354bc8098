//! Launching kernels, and waiting for them without spinning.

use super::{Buffer, Error, Kernel, Result, error::During};
use ocl::{
    core,
    core::{ArgVal, ffi},
};
use std::{ops::Range, ptr, thread, time::Duration};

const LOOK_EVERY: Duration = Duration::from_millis(2);
const NO_WAIT_LIST: Option<&core::Event> = None;

pub struct Queue(pub(super) core::CommandQueue);
pub struct Event(core::Event);

#[derive(Clone, Copy)]
pub enum Arg<'a> {
    Buffer(&'a Buffer),
    /// A `uint`, or a struct of them, by value.
    Words(&'a [u32]),
}

impl Queue {
    /// Runs at least `items` work-items, in whole groups.
    ///
    /// # Safety
    ///
    /// `args` must be of the kinds that the kernel declares, and every work-item, the extra ones too,
    /// must stay within the buffers. Some drivers run kernels in this process's own memory.
    pub unsafe fn launch(&self, kernel: &Kernel, items: usize, group: usize, args: &[Arg]) -> Result<Event> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.launch_range(kernel, 0..items, group, args) }
    }

    /// # Safety
    ///
    /// As for [`Self::launch`].
    pub unsafe fn launch_range(&self, kernel: &Kernel, ids: Range<usize>, group: usize, args: &[Arg]) -> Result<Event> {
        for (index, arg) in (0..).zip(args) {
            let value = match arg {
                Arg::Buffer(buffer) => ArgVal::mem(&buffer.0),
                // SAFETY: pointer and size describe a live slice, which the driver copies.
                Arg::Words(words) => unsafe { ArgVal::from_raw(size_of_val(*words), words.as_ptr().cast(), false) },
            };
            core::set_kernel_arg(&kernel.0, index, value).during("clSetKernelArg")?;
        }
        let offset = (ids.start > 0).then_some([ids.start, 0, 0]);
        let (global, local) = ([ids.len().next_multiple_of(group), 1, 1], Some([group, 1, 1]));
        let mut event = core::Event::null();
        // SAFETY: the caller vouches for the kernel, and the driver keeps its buffers alive.
        unsafe { core::enqueue_kernel(&self.0, &kernel.0, 1, offset, &global, local, NO_WAIT_LIST, Some(&mut event)) }
            .during("clEnqueueNDRangeKernel")?;
        core::flush(&self.0).during("clFlush")?;
        Ok(Event(event))
    }

    pub fn zero(&self, buffer: &Buffer, words: usize) -> Result<()> {
        let no_event = None::<&mut core::Event>;
        core::enqueue_fill_buffer(&self.0, &buffer.0, 0u32, 0, words, NO_WAIT_LIST, no_event, None)
            .during("clEnqueueFillBuffer")
    }

    /// Sets the buffer's first word. It may land at any time until [`Self::finish`] returns.
    pub fn write(&self, buffer: &Buffer, word: u32) -> Result<()> {
        let no_event = None::<&mut core::Event>;
        // SAFETY: the write is blocking, so the driver is done with the word on return.
        unsafe { core::enqueue_write_buffer(&self.0, &buffer.0, true, 0, &[word], NO_WAIT_LIST, no_event) }
            .during("clEnqueueWriteBuffer")
    }

    /// Blocks, and NVIDIA's driver spins meanwhile: wait for the kernel's event first.
    pub fn read(&self, buffer: &Buffer, words: usize) -> Result<Vec<u32>> {
        let mut data = vec![0u32; words];
        let no_event = None::<&mut core::Event>;
        // SAFETY: the read is blocking, so the driver is done with `data` on return.
        unsafe { core::enqueue_read_buffer(&self.0, &buffer.0, true, 0, &mut data, NO_WAIT_LIST, no_event) }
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

    /// Calls `meanwhile` and sleeps between looks, because NVIDIA's own wait keeps a core busy.
    pub fn watch(&self, mut meanwhile: impl FnMut() -> Result<()>) -> Result<()> {
        while !self.is_complete()? {
            meanwhile()?;
            thread::sleep(LOOK_EVERY);
        }
        Ok(())
    }

    /// Goes past `ocl`, which hides the error code of a kernel that was aborted.
    fn is_complete(&self) -> Result<bool> {
        let (query, mut status) = (ffi::CL_EVENT_COMMAND_EXECUTION_STATUS, 0i32);
        // SAFETY: the event is live, and the answer has a place of the size that is given.
        unsafe { ffi::clGetEventInfo(*self.0.as_ptr_ref(), query, 4, (&raw mut status).cast(), ptr::null_mut()) }
            .during("clGetEventInfo")?;
        if status < 0 { Err(Error::from_code("the kernel", status)) } else { Ok(status == ffi::CL_COMPLETE) }
    }
}
