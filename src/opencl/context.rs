//! One device's memory and programs.

use super::{DeviceInfo, Error, Queue, Result, cache, error::During};
use ocl::{
    core,
    core::{ContextProperties, MemFlags, ProgramBuildInfo, ProgramInfo, ProgramInfoResult, ffi},
};
use std::{ffi::CString, path::PathBuf, ptr};

pub struct Context {
    raw: core::Context,
    pub device: DeviceInfo,
    cache_folder: Option<PathBuf>,
}

pub struct Buffer(pub(super) core::Mem);
pub struct Program(core::Program);
pub struct Kernel(pub(super) core::Kernel);

impl Context {
    pub fn new(device: &DeviceInfo, cache_folder: Option<PathBuf>) -> Result<Self> {
        let properties = ContextProperties::new().platform(device.platform_id);
        let raw = core::create_context(Some(&properties), &[device.device_id], None, None);
        Ok(Self { raw: raw.during("clCreateContext")?, device: device.clone(), cache_folder })
    }

    pub fn queue(&self) -> Result<Queue> {
        let queue = core::create_command_queue(&self.raw, self.device.device_id, None);
        queue.during("clCreateCommandQueue").map(Queue)
    }

    pub fn allocate(&self, bytes: usize) -> Result<Buffer> {
        // SAFETY: no host memory is involved.
        let buffer = unsafe { core::create_buffer::<_, u8>(&self.raw, MemFlags::READ_WRITE, bytes, None) };
        buffer.during("clCreateBuffer").map(Buffer)
    }

    pub fn upload(&self, data: &[u8]) -> Result<Buffer> {
        let flags = MemFlags::READ_ONLY | MemFlags::COPY_HOST_PTR;
        // SAFETY: the data is copied before the call returns.
        let buffer = unsafe { core::create_buffer(&self.raw, flags, data.len(), Some(data)) };
        buffer.during("clCreateBuffer").map(Buffer)
    }

    /// Builds through the cache, any fault of which costs only a build from source.
    pub fn build(&self, source: &str, options: &str) -> Result<Program> {
        let DeviceInfo { platform, name, driver, device_id, .. } = &self.device;
        let identity = [source, options, platform, name, driver];
        let entry = self.cache_folder.as_ref().map(|folder| cache::Entry::new(folder, &identity));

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
        Ok(program)
    }

    /// Goes past `ocl`, which takes a failed build for a good one if its log is empty.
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
        Err(Error::Build(if log.is_empty() { "it gives no reason".into() } else { log }))
    }
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::Build("the source holds a zero byte".into()))
}

impl Program {
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        core::create_kernel(&self.0, name).during("clCreateKernel").map(Kernel)
    }

    fn binary(&self) -> Option<Vec<u8>> {
        match core::get_program_info(&self.0, ProgramInfo::Binaries) {
            Ok(ProgramInfoResult::Binaries(mut binaries)) => binaries.pop().filter(|b| !b.is_empty()),
            _ => None,
        }
    }
}
