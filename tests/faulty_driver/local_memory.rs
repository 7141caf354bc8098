//! Refuses a program whose kernels need more local memory than a card grants, as the card's compiler would.

use crate::{Args, answer, real_driver};
use std::{
    collections::HashMap,
    sync::{LazyLock, Mutex},
};

const BUILD_FAILURE: isize = -11;
const MAX_KERNELS: usize = 16;

/// The log of each program that was refused.
static LOGS: LazyLock<Mutex<HashMap<usize, String>>> = LazyLock::new(Mutex::default);

pub fn refuse_build(program: usize, log: String) -> isize {
    LOGS.lock().unwrap().insert(program, log);
    BUILD_FAILURE
}

/// Answers the call, if it asks for the log of a program that was refused.
pub fn build_log(name: &str, [program, _, _, _, value, size, ..]: Args) -> Option<isize> {
    let log = LOGS.lock().unwrap().get(&program).filter(|_| name == "clGetProgramBuildInfo")?.clone();
    Some(answer(&[log.as_bytes(), &[0]].concat(), value, size))
}

/// Takes the arguments of `clBuildProgram`.
pub fn build_within(kib: usize, args @ [program, _, devices, ..]: Args) -> isize {
    LOGS.lock().unwrap().remove(&program);
    let status = real_driver("clBuildProgram", args);
    if status as i32 != 0 {
        return status;
    }
    let (mut kernels, mut count, device) = ([0usize; MAX_KERNELS], 0u32, unsafe { *(devices as *const usize) });
    let listing = [program, MAX_KERNELS, kernels.as_mut_ptr() as usize, &raw mut count as usize, 0, 0, 0, 0, 0];
    assert_eq!(real_driver("clCreateKernelsInProgram", listing) as i32, 0);
    let bytes_of = |&kernel: &usize| {
        let mut bytes = 0usize;
        real_driver("clGetKernelWorkGroupInfo", [kernel, device, 0x11b2, 8, &raw mut bytes as usize, 0, 0, 0, 0]);
        real_driver("clReleaseKernel", [kernel, 0, 0, 0, 0, 0, 0, 0, 0]);
        bytes
    };
    match kernels[..count as usize].iter().map(bytes_of).max().filter(|&bytes| bytes > kib << 10) {
        Some(bytes) => refuse_build(program, format!("a kernel uses {bytes} bytes of local memory, of {kib} KiB")),
        None => 0,
    }
}
