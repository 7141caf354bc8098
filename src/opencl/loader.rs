//! Defines the `cl*` symbols that `ocl` links to, and forwards them to a library opened at run time.
//!
//! The forwarders also keep from `ocl` the two things it panics on: status codes that it does not
//! know, and failed releases.

use libloading::Library;
use num_traits::FromPrimitive;
use ocl::core::Status;
use std::{ffi::c_void, ptr, sync::LazyLock};

const LIBRARY_NAME: &str = "libOpenCL.so.1";
const UNAVAILABLE: i32 = Status::CL_INVALID_OPERATION as i32;

static LIBRARY: LazyLock<Result<Library, String>> = LazyLock::new(|| {
    // SAFETY: this is the system's OpenCL loader, whose initialisers are meant to run on load.
    unsafe { Library::new(LIBRARY_NAME) }.map_err(|error| {
        let cause = std::error::Error::source(&error).unwrap_or(&error);
        format!("{LIBRARY_NAME} could not be loaded ({cause})")
    })
});

pub fn load() -> Result<(), String> {
    LIBRARY.as_ref().map(drop).map_err(String::clone)
}

fn known_status(call: &str, code: i32) -> i32 {
    if Status::from_i32(code).is_some() {
        return code;
    }
    tracing::warn!("the driver answered {call} with the non-standard code {code}");
    UNAVAILABLE
}

type Ptr = *mut c_void;

/// The driver's function of this name, resolved once.
macro_rules! resolve {
    ($name:ident: $signature:ty) => {{
        static FUNCTION: LazyLock<Option<$signature>> = LazyLock::new(|| {
            // SAFETY: the signature is the one in the OpenCL headers, and the library stays loaded.
            let symbol = unsafe { LIBRARY.as_ref().ok()?.get(stringify!($name)) };
            symbol.ok().map(|symbol: libloading::Symbol<$signature>| *symbol)
        });
        *FUNCTION
    }};
}

macro_rules! forward {
    (status $($name:ident($($arg:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "system" fn $name($($arg: $type),*) -> i32 {
            match resolve!($name: unsafe extern "system" fn($($type),*) -> i32) {
                // SAFETY: the caller's arguments are passed on unchanged.
                Some(function) => known_status(stringify!($name), unsafe { function($($arg),*) }),
                None => UNAVAILABLE,
            }
        }
    )*};
    (create $($name:ident($($arg:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "system" fn $name($($arg: $type,)* status: *mut i32) -> Ptr {
            let mut code = UNAVAILABLE;
            let object = resolve!($name: unsafe extern "system" fn($($type,)* *mut i32) -> Ptr)
                // SAFETY: the caller's arguments are passed on unchanged.
                .map_or(ptr::null_mut(), |function| unsafe { function($($arg,)* &mut code) });
            // SAFETY: OpenCL callers pass null or a place for the status.
            if let Some(status) = unsafe { status.as_mut() } {
                let missing = object.is_null() && code == 0;
                *status = if missing { UNAVAILABLE } else { known_status(stringify!($name), code) };
            }
            object
        }
    )*};
    (count $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "system" fn $name(object: Ptr) -> i32 {
            if let Some(function) = resolve!($name: unsafe extern "system" fn(Ptr) -> i32) {
                // SAFETY: the caller's argument is passed on unchanged.
                unsafe { function(object) };
            }
            0
        }
    )*};
}

forward! { status
    clGetPlatformIDs(capacity: u32, platforms: Ptr, count: Ptr);
    clGetPlatformInfo(platform: Ptr, name: u32, capacity: usize, value: Ptr, size: Ptr);
    clGetDeviceIDs(platform: Ptr, kind: u64, capacity: u32, devices: Ptr, count: Ptr);
    clGetDeviceInfo(device: Ptr, name: u32, capacity: usize, value: Ptr, size: Ptr);
    clGetContextInfo(context: Ptr, name: u32, capacity: usize, value: Ptr, size: Ptr);
    clGetCommandQueueInfo(queue: Ptr, name: u32, capacity: usize, value: Ptr, size: Ptr);
    clGetProgramInfo(program: Ptr, name: u32, capacity: usize, value: Ptr, size: Ptr);
    clGetProgramBuildInfo(program: Ptr, device: Ptr, name: u32, capacity: usize, value: Ptr, size: Ptr);
    clGetKernelInfo(kernel: Ptr, name: u32, capacity: usize, value: Ptr, size: Ptr);
    clGetKernelArgInfo(kernel: Ptr, index: u32, name: u32, capacity: usize, value: Ptr, size: Ptr);
    clGetEventInfo(event: Ptr, name: u32, capacity: usize, value: Ptr, size: Ptr);
    clBuildProgram(program: Ptr, count: u32, devices: Ptr, options: Ptr, notify: Ptr, data: Ptr);
    clSetKernelArg(kernel: Ptr, index: u32, size: usize, value: Ptr);
    clEnqueueNDRangeKernel(queue: Ptr, kernel: Ptr, dimensions: u32, offset: Ptr, global: Ptr,
        local: Ptr, waits: u32, wait_list: Ptr, event: Ptr);
    clEnqueueFillBuffer(queue: Ptr, buffer: Ptr, pattern: Ptr, pattern_size: usize, offset: usize,
        size: usize, waits: u32, wait_list: Ptr, event: Ptr);
    clEnqueueWriteBuffer(queue: Ptr, buffer: Ptr, blocking: u32, offset: usize, size: usize,
        data: Ptr, waits: u32, wait_list: Ptr, event: Ptr);
    clEnqueueReadBuffer(queue: Ptr, buffer: Ptr, blocking: u32, offset: usize, size: usize,
        data: Ptr, waits: u32, wait_list: Ptr, event: Ptr);
    clFlush(queue: Ptr);
    clFinish(queue: Ptr);
}

forward! { create
    clCreateContext(properties: Ptr, count: u32, devices: Ptr, notify: Ptr, data: Ptr);
    clCreateCommandQueue(context: Ptr, device: Ptr, properties: u64);
    clCreateBuffer(context: Ptr, flags: u64, size: usize, data: Ptr);
    clCreateProgramWithSource(context: Ptr, count: u32, sources: Ptr, lengths: Ptr);
    clCreateProgramWithBinary(context: Ptr, count: u32, devices: Ptr, lengths: Ptr, binaries: Ptr,
        statuses: Ptr);
    clCreateKernel(program: Ptr, name: Ptr);
}

forward! { count
    clRetainContext clReleaseContext clRetainCommandQueue clReleaseCommandQueue
    clRetainMemObject clReleaseMemObject clRetainProgram clReleaseProgram
    clRetainKernel clReleaseKernel clRetainEvent clReleaseEvent
}
