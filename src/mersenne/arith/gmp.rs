//! The Jacobi symbol of a residue over its Mersenne number.
//!
//! The schoolbook method would take hours at the size of real work, so this uses GMP. The library is loaded at run
//! time, as OpenCL is, because nothing else in reaperd needs it.

use crate::mersenne::arith::residue::Residue;
use anyhow::{Context, Result};
use libloading::Library;
use std::ffi::c_int;

const LIBRARY: &str = "libgmp.so.10";

/// GMP's `mpz_t`, over limbs that it only reads.
#[repr(C)]
struct Integer {
    allocated: c_int,
    size: c_int,
    limbs: *const usize,
}

pub struct Jacobi {
    function: unsafe extern "C" fn(&Integer, &Integer) -> c_int,
    _library: Library,
}

impl Jacobi {
    pub fn load() -> Result<Self> {
        // SAFETY: loading GMP has no side effects, and the function has had this type in every release of this name.
        let loaded = unsafe {
            Library::new(LIBRARY)
                .and_then(|library| Ok(Self { function: *library.get(b"__gmpz_jacobi\0")?, _library: library }))
        };
        loaded.with_context(|| format!("the Jacobi symbol needs {LIBRARY}; install GMP (libgmp10 on Debian)"))
    }

    pub fn of(&self, residue: &Residue) -> i32 {
        let limb = |bytes: &[u8]| bytes.iter().rev().fold(0, |limb, &byte| limb << 8 | usize::from(byte));
        let number = Vec::from_iter(residue.bytes().chunks(size_of::<usize>()).map(limb));
        let mut modulus = vec![usize::MAX; (residue.exponent() / usize::BITS) as usize];
        modulus.push((1 << (residue.exponent() % usize::BITS)) - 1);
        let integer = |limbs: &[usize]| {
            let size = limbs.iter().rposition(|&limb| limb != 0).map_or(0, |top| top as c_int + 1);
            Integer { allocated: 0, size, limbs: limbs.as_ptr() }
        };
        // SAFETY: both integers point to live limbs whose top one is not zero, and the modulus is odd.
        unsafe { (self.function)(&integer(&number), &integer(&modulus)) }
    }
}
