//! Hides the name and the generation of a real card, and grants its kernels `$GRANTED_KIB` of local memory. No fault
//! applies, so that the card can be timed.

use crate::{Args, answer, local_memory, real_driver};

const INVALID_VALUE: isize = -30;

pub fn call(granted_kib: usize, name: &str, args: Args) -> isize {
    match (name, args[1] as u32) {
        ("clGetDeviceInfo", 0x102b) => answer(b"a card\0", args[3], args[4]),
        ("clGetDeviceInfo", 0x4000 | 0x4001) => INVALID_VALUE,
        ("clBuildProgram", _) => local_memory::build_within(granted_kib, args),
        _ => local_memory::build_log(name, args).unwrap_or_else(|| real_driver(name, args)),
    }
}
