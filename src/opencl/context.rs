//! One device's memory and programs.

use super::{Buffer, DeviceInfo, Error, Kernel, Queue, Result, Source, buffer::Element, cache, error::During};
use ocl::core::{self, ContextProperties, MemFlags, ProgramBuildInfo, ProgramInfo, ProgramInfoResult, ffi};
use parking_lot::Mutex;
use std::{collections::HashMap, ffi::CString, path::PathBuf, ptr, sync::Arc};

#[derive(Clone)]
pub struct Context {
    raw: core::Context,
    pub device: DeviceInfo,
    cache_folder: Option<PathBuf>,
    /// By source and options. Clones share them.
    precompiled: Arc<Mutex<HashMap<[String; 2], Program>>>,
}

#[derive(Clone)]
pub struct Program(core::Program);

#[derive(Clone, Copy, PartialEq)]
pub enum Caching {
    OnDisk,
    /// For a program that is used once, and would only push others out of the cache.
    Skip,
}

impl Context {
    pub fn new(device: &DeviceInfo, cache_folder: Option<PathBuf>) -> Result<Self> {
        let properties = ContextProperties::new().platform(device.platform_id);
        let raw = core::create_context(Some(&properties), &[device.device_id], None, None);
        let raw = raw.during("clCreateContext")?;
        Ok(Self { raw, device: device.clone(), cache_folder, precompiled: Arc::default() })
    }

    /// Whether the two can share buffers.
    pub fn is(&self, other: &Self) -> bool {
        self.raw.as_ptr() == other.raw.as_ptr()
    }

    pub fn is_usable(&self) -> bool {
        let clear_a_word = || {
            let (word, queue) = (self.allocate::<u32>(1)?, self.queue()?);
            queue.zero(&word, 1).and_then(|()| queue.finish())
        };
        clear_a_word().is_ok()
    }

    pub fn queue(&self) -> Result<Queue> {
        let queue = core::create_command_queue(&self.raw, self.device.device_id, None);
        queue.during("clCreateCommandQueue").map(Queue)
    }

    pub fn allocate<T: Element>(&self, elements: usize) -> Result<Buffer<T>> {
        self.create_buffer(MemFlags::READ_WRITE, elements, None)
    }

    /// Copies the data to a buffer that kernels may only read.
    pub fn upload<T: Element>(&self, data: &[T]) -> Result<Buffer<T>> {
        self.create_buffer(MemFlags::READ_ONLY | MemFlags::COPY_HOST_PTR, data.len(), Some(data))
    }

    fn create_buffer<T: Element>(&self, flags: MemFlags, elements: usize, data: Option<&[T]>) -> Result<Buffer<T>> {
        let bytes = elements.saturating_mul(size_of::<T>()) as u64;
        let reservation = self.device.memory_taken.reserve(bytes, self.device.usable_memory())?;
        // ROCm would put a buffer that has no room into the host's memory, and report no error.
        if let Some(free) = self.device.free_memory().filter(|&free| free < bytes) {
            return Err(Error::OutOfMemory { needed: bytes, free });
        }
        // SAFETY: any data is copied before the call returns.
        let raw = unsafe { core::create_buffer(&self.raw, flags, elements, data) };
        Ok(Buffer::new(raw.during("clCreateBuffer")?, reservation))
    }

    /// Keeps the program, so that [`Self::build`] returns it at once. Even a cached binary takes a driver seconds.
    pub fn precompile(&self, source: &Source) -> Result<()> {
        let program = source.build(self)?;
        self.precompiled.lock().insert([source.text.clone(), source.options.clone()], program);
        Ok(())
    }

    pub fn forget_precompiled(&self) {
        drop(std::mem::take(&mut *self.precompiled.lock()));
    }

    /// Any fault of the cache costs only a build from source.
    pub fn build(&self, source: &str, options: &str, caching: Caching) -> Result<Program> {
        if let Some(program) = self.precompiled.lock().get(&[source.into(), options.into()]) {
            return Ok(program.clone());
        }
        let options = &format!("{options} -cl-kernel-arg-info");
        let DeviceInfo { platform, name, driver, device_id, .. } = &self.device;
        let identity = [source, options, platform, name, driver];
        let folder = self.cache_folder.as_ref().filter(|_| caching == Caching::OnDisk);
        let entry = folder.map(|folder| cache::Entry::new(folder, &identity));

        if let Some(binary) = entry.as_ref().and_then(cache::Entry::load) {
            let program = core::create_program_with_binary(&self.raw, &[*device_id], &[&binary]);
            match program.during("clCreateProgramWithBinary").and_then(|p| self.compile(p, options)) {
                Ok(program) => return Ok(program),
                Err(error) => tracing::warn!("the driver refused a cached kernel ({error}); building it again"),
            }
        }
        tracing::debug!("building a kernel from source for {name}");
        let program = core::create_program_with_source(&self.raw, &[c_string(source)?]);
        let program = self.compile(program.during("clCreateProgramWithSource")?, options)?;
        if let Some(entry) = entry
            && let Some(binary) = program.binary()
        {
            entry.store(&binary);
        }
        return_freed_memory();
        Ok(program)
    }

    /// Bypasses `ocl`, which treats a failed build as a success if its log is empty.
    fn compile(&self, program: core::Program, options: &str) -> Result<Program> {
        let (device, options) = (self.device.device_id, c_string(options)?);
        // SAFETY: the program, the one device and the options are live, and there is no callback.
        let code = unsafe {
            ffi::clBuildProgram(program.as_ptr(), 1, &device.as_raw(), options.as_ptr(), None, ptr::null_mut())
        };
        if code != ffi::CL_BUILD_PROGRAM_FAILURE {
            return code.during("clBuildProgram").map(|()| Program(program));
        }
        let log = core::get_program_build_info(&program, device, ProgramBuildInfo::BuildLog);
        let log = Vec::from_iter(log.map(|log| log.to_string()).unwrap_or_default().split_whitespace()).join(" ");
        let log = if log.is_empty() { "it gives no reason".into() } else { log };
        Err(Error::Build(self.device.outdated_driver().unwrap_or(log)))
    }
}

/// A compiler frees tens of megabytes, which glibc would keep for each thread that ever ran one.
fn return_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the call has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::Build("the source holds a zero byte".into()))
}

impl Program {
    pub fn kernel(&self, name: &'static str) -> Result<Kernel> {
        Kernel::new(&self.0, name)
    }

    fn binary(&self) -> Option<Vec<u8>> {
        match core::get_program_info(&self.0, ProgramInfo::Binaries) {
            Ok(ProgramInfoResult::Binaries(mut binaries)) => binaries.pop().filter(|b| !b.is_empty()),
            _ => None,
        }
    }
}
