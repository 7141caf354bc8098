//! A `libOpenCL.so.1` that passes every call to `$REAL_LOADER`, but for the fault named in `$FAULT_FILE`:
//!
//! - `wrong`: finds are replaced by their neighbours
//! - `blind`: there are no finds; they go to `$FAULT_FILE.hidden`
//! - `hang`: no launch ever ends
//! - `lost`: launches fail
//! - `absent`: there is no platform
//! - `stuck`: listing the platforms never ends
//! - `meddling`: every call resets the handlers of SIGHUP, SIGINT and SIGTERM
//! - `updated`: the driver has another version
//! - `miscompile`, a line of kernel source, and a line to put in its place
//!
//! Its device always has a PCI address.

#![allow(non_snake_case)]

use std::{
    env,
    ffi::{CString, c_char, c_void},
    fs,
    io::Write,
    mem, ptr, slice,
    sync::LazyLock,
    thread,
};

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: i32) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn signal(number: i32, handler: usize) -> usize;
}

const NOW_AND_DEEP_BIND: i32 = 2 | 8;

/// No call has more than nine arguments, all of them integers or pointers, and extra ones are ignored.
type Args = [usize; 9];
type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize, usize) -> isize;

fn real(name: &str, [a, b, c, d, e, f, g, h, i]: Args) -> isize {
    static LOADER: LazyLock<usize> = LazyLock::new(|| {
        let path = CString::new(env::var("REAL_LOADER").unwrap()).unwrap();
        unsafe { dlopen(path.as_ptr(), NOW_AND_DEEP_BIND) as usize }
    });
    let name = CString::new(name).unwrap();
    unsafe { mem::transmute::<*mut c_void, Function>(dlsym(*LOADER as _, name.as_ptr()))(a, b, c, d, e, f, g, h, i) }
}

fn fault() -> String {
    fs::read_to_string(env::var("FAULT_FILE").unwrap()).unwrap_or_default()
}

fn call(name: &str, args: Args) -> isize {
    if fault() == "meddling" {
        for number in [1, 2, 15] {
            unsafe { signal(number, 0) };
        }
    }
    match name {
        "clGetPlatformIDs" if fault() == "stuck" => {
            println!("the driver is stuck");
            park_for_ever()
        }
        "clGetPlatformIDs" if fault() == "absent" => -1001,
        "clEnqueueNDRangeKernel" if fault() == "lost" => -5,
        "clGetEventInfo" if fault() == "hang" => park_for_ever(),
        "clGetDeviceInfo" => device_info(args),
        "clCreateProgramWithSource" => create_program(args),
        "clEnqueueReadBuffer" => {
            let status = real(name, args);
            spoil(unsafe { slice::from_raw_parts_mut(args[5] as *mut u32, args[4] / 4) });
            status
        }
        _ => real(name, args),
    }
}

fn park_for_ever() -> ! {
    loop {
        thread::park();
    }
}

fn device_info(args @ [_, query, _, value, size, ..]: Args) -> isize {
    let answer = match query as u32 {
        0x1030 => b"cl_khr_pci_bus_info\0".to_vec(),
        0x410f => [0u32, 0x7e, 0x1f, 0].map(u32::to_le_bytes).concat(),
        0x102d if fault() == "updated" => b"99.1\0".to_vec(),
        _ => return real("clGetDeviceInfo", args),
    };
    if value != 0 {
        unsafe { ptr::copy_nonoverlapping(answer.as_ptr(), value as *mut u8, answer.len()) };
    }
    if size != 0 {
        unsafe { *(size as *mut usize) = answer.len() };
    }
    0
}

fn create_program(mut args: Args) -> isize {
    let source = unsafe { slice::from_raw_parts(*(args[2] as *const *const u8), *(args[3] as *const usize)) };
    let mut source = String::from_utf8_lossy(source).into_owned();
    if let ["miscompile", right, wrong] = Vec::from_iter(fault().lines())[..] {
        source = source.replace(right, wrong);
    }
    let (texts, lengths) = ([source.as_ptr()], [source.len()]);
    (args[2], args[3]) = (texts.as_ptr() as usize, lengths.as_ptr() as usize);
    real("clCreateProgramWithSource", args)
}

/// The first word counts the finds that follow.
fn spoil(words: &mut [u32]) {
    match fault().as_str() {
        "blind" => {
            let hidden = words[1..].iter().take(words[0] as usize).flat_map(|nonce| nonce.to_le_bytes());
            let file = fs::File::options().append(true).create(true).open(env::var("FAULT_FILE").unwrap() + ".hidden");
            file.unwrap().write_all(&Vec::from_iter(hidden)).unwrap();
            words[0] = 0;
        }
        "wrong" => words[1..].iter_mut().for_each(|nonce| *nonce ^= 1),
        _ => {}
    }
}

macro_rules! export {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: usize, i: usize) -> isize {
            call(stringify!($name), [a, b, c, d, e, f, g, h, i])
        }
    )*};
}

export! {
    clGetPlatformIDs clGetPlatformInfo clGetDeviceIDs clGetDeviceInfo clGetContextInfo clGetCommandQueueInfo
    clGetProgramInfo clGetProgramBuildInfo clGetKernelInfo clGetEventInfo clBuildProgram clSetKernelArg
    clEnqueueNDRangeKernel clEnqueueFillBuffer clEnqueueReadBuffer clEnqueueWriteBuffer clFlush clFinish
    clCreateContext clCreateCommandQueue clCreateBuffer clCreateProgramWithSource clCreateProgramWithBinary
    clCreateKernel clRetainContext clReleaseContext clRetainCommandQueue clReleaseCommandQueue clRetainMemObject
    clReleaseMemObject clRetainProgram clReleaseProgram clRetainKernel clReleaseKernel clRetainEvent clReleaseEvent
}
